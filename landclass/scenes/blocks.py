"""Decoding each block of a compressed raster once, although samples and halos cut through it."""

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from landclass._util.scratch import ScratchFile
from landclass.grid import Shape, Window

#: Decodes some bands of a window, counted from 0, as (band, y, x) in any memory order.
type Decoder = Callable[[Window, Sequence[int]], np.ndarray]

_RING_BYTES = 1500 << 20
_MOST_OF_FREE_DISK = 0.25


def blocks_under(window: Window, block: Shape, shape: Shape) -> list[Window]:
    """List the blocks that a window touches, each cut to a raster of `shape`."""
    whole = Window(0, 0, *shape)
    return [cell.clipped(whole) for cell in window.cells(block)]


def cuts_blocks(window: Window, blocks: Sequence[Window]) -> bool:
    """Tell whether a window takes only a part of some of the `blocks` under it."""
    return blocks[0][:2] != window[:2] or blocks[-1][2:] != window[2:]


def joined(window: Window, blocks: Sequence[Window], values: Iterable[np.ndarray]) -> np.ndarray:
    """Put a window together from the (band, y, x) `values` of its blocks, in their memory order."""
    out = None
    for block, found in zip(blocks, values):
        if block == window:
            return found
        if out is None:
            out = _empty_like(found, window.shape)
        part = block.clipped(window)
        out[:, *part.within(window)] = found[:, *part.within(block)]
    assert out is not None
    return out


def _empty_like(values: np.ndarray, shape: Shape) -> np.ndarray:
    """Allocate the same bands, interleaved alike. NumPy cannot tell the order of a single row."""
    if values.strides[0] < values.strides[2]:
        return np.empty((*shape, len(values)), values.dtype).transpose(2, 0, 1)
    return np.empty((len(values), *shape), values.dtype)


class _Kept(NamedTuple):
    """Where an array lies in the ring."""

    #: How many bytes had passed through the ring before it.
    position: int
    #: Its shape in memory, and the axes that turn that into its own.
    shape: tuple[int, ...]
    axes: tuple[int, ...]
    dtype: np.dtype


class _Ring:
    """A temporary file of bounded size, in which new arrays overwrite the oldest."""

    def __init__(self) -> None:
        self._file = ScratchFile()
        self._position = 0
        self._turn = threading.Lock()

    @cached_property
    def _size(self) -> int:
        free = shutil.disk_usage(tempfile.gettempdir()).free
        return min(_RING_BYTES, int(free * _MOST_OF_FREE_DISK))

    def put(self, values: np.ndarray) -> _Kept | None:
        """Keep an array, or return None if there is no room for it."""
        order = np.argsort(values.strides)[::-1]
        plain = np.ascontiguousarray(values.transpose(order))
        with self._turn, suppress(OSError):
            if plain.nbytes > self._size:
                return None
            room_before_end = self._size - self._position % self._size
            if plain.nbytes > room_before_end:
                self._position += room_before_end
            kept = _Kept(self._position, plain.shape, tuple(np.argsort(order)), plain.dtype)
            self._position += plain.nbytes
            self._file.write_at(plain.data, kept.position % self._size)
            return kept
        return None

    def get(self, kept: _Kept) -> np.ndarray | None:
        """Read an array back, or return None if it has been overwritten."""
        plain = np.empty(kept.shape, kept.dtype)
        with self._turn, suppress(OSError):
            if self._position - kept.position <= self._size:
                self._file.read_into(plain.data, kept.position % self._size)
                return plain.transpose(kept.axes)
        return None


# Each process has one ring, for as long as a raster uses it. A forked one needs its own.
_rings: weakref.WeakValueDictionary[int, _Ring] = weakref.WeakValueDictionary()


class KeptBlocks:
    """The decoded blocks of one raster that are likely to be read again.

    A window that cuts through blocks is a sample, a probe or a halo, so the rest of those blocks
    will be wanted too. They wait in a temporary file. A window of whole blocks keeps nothing.

    Parameters
    ----------
    shape, block : (rows, columns)
        The size of the raster and of its blocks.
    """

    def __init__(self, shape: Shape, block: Shape) -> None:
        self._shape, self._block = shape, block
        self._pid = os.getpid()
        self._ring = _rings.setdefault(self._pid, _Ring())
        self._kept: dict[tuple[Window, tuple[int, ...]], _Kept] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return KeptBlocks, (self._shape, self._block)

    def read(self, window: Window, indexes: Sequence[int], decode: Decoder) -> np.ndarray:
        """Read some bands of a window as (band, y, x), decoding only what is not kept."""
        if os.getpid() != self._pid:  # a fork would share the file's position with its parent
            return decode(window, indexes)
        bands = tuple(indexes)
        blocks = blocks_under(window, self._block, self._shape)
        keeping = cuts_blocks(window, blocks)
        if not keeping and not any((block, bands) in self._kept for block in blocks):
            return decode(window, indexes)

        def read_block(block: Window) -> np.ndarray:
            kept = self._kept.get((block, bands))
            values = self._ring.get(kept) if kept else None
            if values is None:
                values = decode(block, indexes)
                if keeping and (kept := self._ring.put(values)):
                    self._kept[block, bands] = kept
            return values

        return joined(window, blocks, map(read_block, blocks))
