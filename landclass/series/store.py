"""Computed cells of a series, kept in a temporary file so that no date is decoded twice.

Samples, probes, halos and the map all meet the same cells, each of which costs a block of every
date. Cells are written and read strip by strip, so memory does not grow with the number of bands.
The file is a ring of bounded size, in which the oldest cells give way.
"""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from landclass.errors import InputError
from landclass.grid import Window

_IN_MEMORY_BYTES = 16 << 20
_MOST_BYTES = 32 << 30
_SHARE_OF_FREE_SPACE = 0.5
#: Whatever their size, so that no cell gives way while the workers still need it.
_LEAST_CELLS = 64
#: A cell is stored as slabs of so many columns, each (y, band, x), so that a halo reads little.
_SLAB = 64


@contextmanager
def needing_room() -> Iterator[None]:
    """Turn a failure to write a temporary file into an error that says what to do."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{tempfile.gettempdir()}: a series' temporary file cannot be written "
            f"({error.strerror}). Make room, or set TMPDIR to another folder."
        ) from None


@dataclass(eq=False)
class _Record:
    cell: Window
    bands: tuple[str, ...]
    start: int
    is_complete: bool = False

    @property
    def end(self) -> int:
        return self.start + 4 * len(self.bands) * self.cell.size

    def pieces(self, part: Window) -> Iterator[tuple[Window, int]]:
        """Yield the rows of `part` in each slab that it touches, with their place in the file."""
        cell = self.cell
        first = part.left - (part.left - cell.left) % _SLAB
        for left in range(first, part.right, _SLAB):
            rows = Window(part.top, left, part.bottom, min(left + _SLAB, cell.right))
            before = (left - cell.left) * cell.shape[0] + (part.top - cell.top) * rows.shape[1]
            yield rows, self.start + 4 * len(self.bands) * before


class CellStore:
    """A cache that many threads can share. A pickled copy starts empty."""

    def __init__(self) -> None:
        self._file: Any = None
        self._capacity = self._next = 0
        self._records: dict[Window, _Record] = {}
        self._locks: dict[Window, threading.Lock] = {}
        self._seeking = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return CellStore, ()

    def lock(self, cell: Window) -> threading.Lock:
        """Give the lock that a thread holds while it computes a cell."""
        return self._locks.setdefault(cell, threading.Lock())

    def bands_of(self, cell: Window) -> tuple[str, ...]:
        """List the bands of a cell that can be read now."""
        record = self._records.get(cell)
        return record.bands if record and record.is_complete else ()

    def read(self, cell: Window, part: Window, bands: Sequence[str], out: np.ndarray) -> bool:
        """Fill `out` with a (band, y, x) part of a cell, and tell whether the store had it."""
        record = self._records.get(cell)
        if record is None or not record.is_complete or not set(bands) <= set(record.bands):
            return False
        chosen: Any = slice(len(bands))
        if tuple(bands) != record.bands[chosen]:
            chosen = [record.bands.index(band) for band in bands]
        for rows, offset in record.pieces(part):
            values = np.empty((rows.shape[0], len(record.bands), rows.shape[1]), np.float32)
            with self._seeking:
                if self._records.get(cell) is not record:  # it has just given way
                    return False
                self._file.seek(offset)
                self._file.readinto(values.data.cast("B"))
            piece = rows.clipped(part)
            _, columns = piece.within(rows)
            out[:, *piece.within(part)] = values[:, chosen, columns].transpose(1, 0, 2)
        return True

    def keep(
        self, cell: Window, bands: Sequence[str], strips: Iterable[tuple[Window, np.ndarray]]
    ) -> None:
        """Store a cell from its strips of whole rows, each with float32 (band, y, x) values."""
        with self._seeking, needing_room():
            record = self._reserve(cell, tuple(bands))
        for strip, values in strips:
            for rows, offset in record.pieces(strip):
                slab = np.ascontiguousarray(values[:, *rows.within(strip)].transpose(1, 0, 2))
                with self._seeking, needing_room():
                    if self._records.get(cell) is not record:  # its place is another's by now
                        return
                    self._file.seek(offset)
                    self._file.write(slab.data.cast("B"))
                    self._file.flush()
        record.is_complete = True

    def _reserve(self, cell: Window, bands: tuple[str, ...]) -> _Record:
        if self._file is None:
            free = shutil.disk_usage(tempfile.gettempdir()).free
            self._capacity = min(int(free * _SHARE_OF_FREE_SPACE), _MOST_BYTES)
            self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)
            weakref.finalize(self, self._file.close)
        record = _Record(cell, bands, self._next)
        self._capacity = max(self._capacity, _LEAST_CELLS * (record.end - record.start))
        if record.end > self._capacity:
            record.start = 0
        if record.end > _IN_MEMORY_BYTES:
            self._file.rollover()
        self._next = record.end
        self._records = {
            other.cell: other
            for other in self._records.values()
            if other.end <= record.start or other.start >= record.end
        } | {cell: record}
        return record
