"""Computed cells of a series, kept in a temporary file so that no date is decoded twice.

Samples, probes, halos and the map all meet the same cells, each of which costs a block of every
date. The file is a ring of bounded size, in which the oldest cells give way.
"""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any, NamedTuple

import numpy as np

from landclass.grid import Window

_IN_MEMORY_BYTES = 16 << 20
_MOST_BYTES = 8 << 30
_SHARE_OF_FREE_SPACE = 0.25
#: A cell is stored as slabs of so many columns, each (y, band, x), so that a halo reads little.
_SLAB = 64


class _Record(NamedTuple):
    start: int
    end: int
    bands: tuple[str, ...]


class CellStore:
    """A cache that many threads can share. A pickled copy starts empty."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._capacity = self._next = 0
        self._records: dict[Window, _Record] = {}
        self._locks: dict[Window, threading.Lock] = {}
        self._seeking = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return CellStore, ()

    def lock(self, cell: Window) -> threading.Lock:
        """Give the lock that a thread holds while it reads or computes a cell."""
        return self._locks.setdefault(cell, threading.Lock())

    def read(self, cell: Window, part: Window, bands: Sequence[str], out: np.ndarray) -> bool:
        """Fill `out` with a (band, y, x) part of a cell, and tell whether the store had it."""
        record = self._records.get(cell)
        if record is None or not set(bands) <= set(record.bands):
            return False
        chosen: Any = slice(len(bands))
        if tuple(bands) != record.bands[chosen]:
            chosen = [record.bands.index(band) for band in bands]
        start = record.start
        for slab in cell.tiles(cell.shape[0], _SLAB):
            row_bytes = 4 * len(record.bands) * slab.shape[1]
            piece = slab.clipped(part)
            if piece.size:
                rows = np.empty((piece.shape[0], len(record.bands), slab.shape[1]), np.float32)
                with self._seeking:
                    if self._records.get(cell) is not record:  # it has just given way
                        return False
                    self._file.seek(start + (piece.top - cell.top) * row_bytes)  # type: ignore[union-attr]
                    self._file.readinto(rows.data.cast("B"))  # type: ignore[union-attr]
                _, columns = piece.within(slab)
                out[:, *piece.within(part)] = rows[:, chosen, columns].transpose(1, 0, 2)
            start += slab.shape[0] * row_bytes
        return True

    def keep(self, cell: Window, bands: Sequence[str], values: np.ndarray) -> None:
        """Store a cell's float32 (band, y, x) values. With no room, it is only computed again."""
        with self._seeking, suppress(OSError):
            file = self._file or self._open()
            if values.nbytes > self._capacity:
                return
            start = self._next if self._next + values.nbytes <= self._capacity else 0
            end = self._next = start + values.nbytes
            self._records = {
                other: record
                for other, record in self._records.items()
                if record.end <= start or record.start >= end
            }
            file.seek(start)
            for left in range(0, cell.shape[1], _SLAB):
                slab = values[:, :, left : left + _SLAB].transpose(1, 0, 2)
                file.write(np.ascontiguousarray(slab).data.cast("B"))
            file.flush()
            self._records[cell] = _Record(start, end, tuple(bands))

    def _open(self) -> IO[bytes]:
        free = shutil.disk_usage(tempfile.gettempdir()).free
        self._capacity = min(int(free * _SHARE_OF_FREE_SPACE), _MOST_BYTES)
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)
        weakref.finalize(self, self._file.close)
        return self._file
