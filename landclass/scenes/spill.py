"""Blocks that are dear to fetch or decode, kept in a temporary file so that each is read once."""

import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

import numpy as np

from landclass.grid import Shape, Window

_LEAST_PIXELS = 1 << 16


class Spill:
    def __init__(self, shape: Shape, block: Shape, count: int, dtype: np.dtype) -> None:
        self._layout = shape, block, count, dtype
        self._cell = block[0] * max(_LEAST_PIXELS // (block[0] * block[1]), 1), block[1]
        self._file: IO[bytes] | None = None
        self._offsets: dict[Window, int] = {}
        self._fetching: dict[Window, threading.Lock] = {}
        self._seeking = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Spill, self._layout  # each process keeps its own

    def read(self, window: Window, fetch: Callable[[Window], np.ndarray]) -> np.ndarray:
        """All bands of `window`. `fetch` gives those of a whole block."""
        shape, _, count, dtype = self._layout
        out = np.empty((count, *window.shape), dtype)
        cells = [cell.clipped(Window(0, 0, *shape)) for cell in window.cells(self._cell)]
        while cells:
            # Rather than wait for a block that another thread is fetching, take the next.
            cell = next((cell for cell in cells if not self._lock(cell).locked()), cells[0])
            cells.remove(cell)
            part = cell.clipped(window)
            out[:, *part.within(window)] = self._block(cell, fetch)[:, *part.within(cell)]
        return out

    def _lock(self, cell: Window) -> threading.Lock:
        return self._fetching.setdefault(cell, threading.Lock())

    def _block(self, cell: Window, fetch: Callable[[Window], np.ndarray]) -> np.ndarray:
        with self._lock(cell):
            if cell not in self._offsets:
                values = fetch(cell)
                with suppress(OSError):  # with no room for it, it is only fetched again
                    self._keep(cell, values)
                return values
        values = np.empty((self._layout[2], *cell.shape), self._layout[3])
        with self._seeking:
            self._file.seek(self._offsets[cell])  # type: ignore[union-attr]
            self._file.readinto(values.data)  # type: ignore[union-attr]
        return values

    def _keep(self, cell: Window, values: np.ndarray) -> None:
        with self._seeking:
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)
                weakref.finalize(self, self._file.close)
            offset = self._file.seek(0, 2)
            if self._file.write(np.ascontiguousarray(values).data) == values.nbytes:
                self._offsets[cell] = offset
