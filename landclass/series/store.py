"""Computed cells of a series, kept in a temporary file so that no date is decoded twice.

Samples, probes, halos and the map all meet the same cells, each of which costs a block of every
date. Cells are written and read strip by strip, so memory does not grow with the number of bands.
A cell that has been read through is spent, and soon gives its pages of the file to another.
"""

import os
import shutil
import tempfile
import threading
import weakref
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from landclass.classifiers.simd import WIDTH
from landclass.errors import InputError
from landclass.grid import Window
from landclass.series.packing import Packing

_PAGE_BYTES = 1 << 20
_IN_MEMORY_BYTES = 16 << 20
#: A file this small keeps spent cells too, for passes that follow the map.
_SMALL_BYTES = 1 << 30
_MOST_BYTES = 8 << 30
_SHARE_OF_FREE_SPACE = 0.5
#: A window with a halo reads its own row of cells, and those above and below.
_ROWS_IN_USE = 3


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
    """One cell's packed strips, which follow each other over some pages of the file."""

    cell: Window
    packing: Packing
    pages: list[int] = field(default_factory=list)
    size: int = 0
    #: Each strip, the byte at which it starts, and the starts of its lines from `Packing.pack`.
    strips: list[tuple[Window, int, np.ndarray]] = field(default_factory=list)
    pixels_read: int = 0

    @property
    def is_spent(self) -> bool:
        return self.pixels_read >= self.cell.size

    def pieces(self, part: Window) -> Iterator[tuple[Window, int, int]]:
        """Yield the lines that hold `part`, slab by slab, with their first byte and their words."""
        for strip, start, starts in self.strips:
            top, left, bottom, right = strip.clipped(part)
            if top >= bottom or left >= right:
                continue
            for edge in range(left - (left - strip.left) % WIDTH, right, WIDTH):
                slab = (edge - strip.left) // WIDTH
                first, last = (int(starts[slab, y - strip.top]) for y in (top, bottom))
                lines = Window(top, edge, bottom, min(edge + WIDTH, right))
                yield lines, start + 2 * first, last - first

    def spans(self, start: int, words: np.ndarray) -> Iterator[tuple[int, memoryview]]:
        """Cut the bytes of `words` at the ends of pages. Yield each with its place in the file."""
        rest = words.data.cast("B")
        while rest:
            page, within = divmod(start, _PAGE_BYTES)
            count = min(len(rest), _PAGE_BYTES - within)
            yield self.pages[page] * _PAGE_BYTES + within, rest[:count]
            start, rest = start + count, rest[count:]


class CellStore:
    """A cache that many threads can share. A pickled copy starts empty.

    Parameters
    ----------
    across
        The number of cells in a row of the series.
    """

    def __init__(self, across: int) -> None:
        self._across = across
        # So many cells pass between a window and the one below it, with all workers under way.
        self._row = across + 2 * (os.cpu_count() or 1)
        self._file: Any = None
        self._capacity = self._pages = 0
        self._free_pages: list[int] = []
        #: From the least to the most recently used.
        self._records: OrderedDict[Window, _Record] = OrderedDict()
        self._locks: dict[Window, threading.Lock] = {}
        self._seeking = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return CellStore, (self._across,)

    @property
    def size(self) -> int:
        """The size of the file in bytes, rounded up to whole pages."""
        return self._pages * _PAGE_BYTES

    def lock(self, cell: Window) -> threading.Lock:
        """Give the lock that a thread holds while it computes a cell."""
        return self._locks.setdefault(cell, threading.Lock())

    def bands_of(self, cell: Window) -> Sequence[str]:
        """List the bands of a cell that can be read now."""
        record = self._records.get(cell)
        return record.packing.planes if record else ()

    def read(self, cell: Window, window: Window, bands: Sequence[str], out: np.ndarray) -> bool:
        """Fill in a cell's part of a window's (band, y, x) values, and tell whether it was here."""
        part = cell.clipped(window)
        with self._seeking:
            record = self._records.get(cell)
            if record is None or not record.packing.places.keys() >= set(bands):
                return False
            self._records.move_to_end(cell)
            record.pixels_read += part.size
        chosen = record.packing.select(bands)
        for lines, start, count in record.pieces(part):
            words = np.empty(count, np.uint16)
            with self._seeking:
                if self._records.get(cell) is not record:  # it has just given way
                    return False
                for offset, span in record.spans(start, words):
                    self._file.seek(offset)
                    self._file.readinto(span)
            record.packing.unpack(words, chosen, lines.moved(-window.top, -window.left), out)
        return True

    def keep(
        self, cell: Window, packing: Packing, strips: Iterable[tuple[Window, np.ndarray]]
    ) -> None:
        """Store a cell from its strips, each with the values that `packing` takes."""
        record = _Record(cell, packing)
        for strip, values in strips:
            words, starts = packing.pack(values)
            with self._seeking, needing_room():
                self._append(record, strip, words, starts)
        with self._seeking:
            if cell in self._records:  # with fewer bands
                self._free_pages += self._records.pop(cell).pages
            self._records[cell] = record

    def _append(
        self, record: _Record, strip: Window, words: np.ndarray, starts: np.ndarray
    ) -> None:
        if self._file is None:
            free = shutil.disk_usage(tempfile.gettempdir()).free
            self._capacity = min(int(free * _SHARE_OF_FREE_SPACE), _MOST_BYTES)
            self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)
            weakref.finalize(self, self._file.close)
        while len(record.pages) * _PAGE_BYTES < record.size + words.nbytes:
            record.pages.append(self._take_page())
        for offset, span in record.spans(record.size, words):
            self._file.seek(offset)
            self._file.write(span)
        self._file.flush()
        record.strips.append((strip, record.size, starts))
        record.size += words.nbytes

    def _take_page(self) -> int:
        if not self._free_pages and (record := self._next_to_give_way()):
            self._free_pages += self._records.pop(record.cell).pages
        if self._free_pages:
            return self._free_pages.pop()
        self._pages += 1
        return self._pages - 1

    def _next_to_give_way(self) -> _Record | None:
        """Choose the cell whose pages are to be used again, or None if the file should grow."""
        if self.size < min(_SMALL_BYTES, self._capacity):
            return None
        records = list(self._records.values())
        spent = [record for record in records if record.is_spent]
        if len(spent) > self._row:
            return spent[0]
        idle = records[: -_ROWS_IN_USE * self._row]
        if self.size < self._capacity or not idle:
            return None
        # The next pass starts where this one did, so the cells that came first are needed first.
        return idle[-1]
