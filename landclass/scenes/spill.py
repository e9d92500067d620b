"""Blocks that are expensive to fetch or decode, kept in a temporary file to be read only once."""

import os
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from landclass._util.scratch import ScratchFile
from landclass.grid import Shape, Window

_LEAST_PIXELS = 1 << 16
_RASTERS_PER_FILE = 256


class _Store:
    """A temporary file that several rasters share, so that a long series keeps few files open.

    It is deleted when the last of them is gone.
    """

    def __init__(self) -> None:
        self.rasters = 0
        self.file = ScratchFile()


# The store that new rasters join. A forked process must not write to its parent's.
_newest: weakref.WeakValueDictionary[int, _Store] = weakref.WeakValueDictionary()


def _shared_store() -> _Store:
    store = _newest.get(os.getpid())
    if store is None or store.rasters >= _RASTERS_PER_FILE:
        store = _newest[os.getpid()] = _Store()
    store.rasters += 1
    return store


class Spill:
    """A cache on disk of one raster's blocks, which many threads can read through.

    Parameters
    ----------
    shape, block : (rows, columns)
        The size of the raster and of its blocks.
    count : int
        The number of bands.
    dtype : numpy.dtype
        The type of all bands.
    """

    def __init__(self, shape: Shape, block: Shape, count: int, dtype: np.dtype) -> None:
        self._shape, self._file_block, self._count, self._dtype = shape, block, count, dtype
        # Small blocks are fetched several at a time, as one cell.
        blocks_per_cell = max(_LEAST_PIXELS // (block[0] * block[1]), 1)
        self._cell = block[0] * blocks_per_cell, block[1]
        self._store = _shared_store()
        self._offsets: dict[Window, int] = {}
        self._fetching: dict[Window, threading.Lock] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        # Each process keeps its own.
        return Spill, (self._shape, self._file_block, self._count, self._dtype)

    def read(self, window: Window, fetch: Callable[[Window], np.ndarray]) -> np.ndarray:
        """Read all bands of `window` as (band, y, x). `fetch` reads those of a whole cell."""
        out = np.empty((self._count, *window.shape), self._dtype)
        cells = [cell.clipped(Window(0, 0, *self._shape)) for cell in window.cells(self._cell)]
        while cells:
            # Rather than wait for a block that another thread is fetching, take the next.
            cell = next((cell for cell in cells if not self._lock(cell).locked()), cells[0])
            cells.remove(cell)
            part = cell.clipped(window)
            out[:, *part.within(window)] = self._read_cell(cell, fetch)[:, *part.within(cell)]
        return out

    def _lock(self, cell: Window) -> threading.Lock:
        return self._fetching.setdefault(cell, threading.Lock())

    def _read_cell(self, cell: Window, fetch: Callable[[Window], np.ndarray]) -> np.ndarray:
        with self._lock(cell):
            if cell not in self._offsets:
                values = fetch(cell)
                with suppress(OSError):  # with no room for it, it is only fetched again
                    self._offsets[cell] = self._store.file.append(np.ascontiguousarray(values).data)
                return values
        values = np.empty((self._count, *cell.shape), self._dtype)
        self._store.file.read_into(values.data, self._offsets[cell])
        return values
