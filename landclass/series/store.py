"""Computed cells of a series, kept in a temporary file so that no date is decoded twice.

Samples, probes, halos and the map all meet the same cells, each of which costs a block of every
date. Cells are written and read strip by strip, so memory does not grow with the number of bands.
A cell that has been read through is spent, and soon gives its pages to another.
"""

import os
import shutil
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from landclass.classifiers.simd import WIDTH
from landclass.grid import Window
from landclass.scenes.scene import Request
from landclass.series.packing import Packed, Packing
from landclass.series.pages import Pages, needing_room

#: A file this small keeps spent cells too, for passes that follow the map.
_SMALL_BYTES = 1 << 30
_MOST_BYTES = 8 << 30
_SHARE_OF_FREE_SPACE = 0.5
#: A window with a halo reads its own row of cells, and those above and below.
_ROWS_IN_USE = 3


@dataclass(eq=False)
class _Record:
    """One cell's packed strips, which follow each other over some pages."""

    cell: Window
    packing: Packing
    pages: list[int] = field(default_factory=list)
    size: int = 0
    #: Each strip, the byte at which it starts, and the starts of its lines.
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
        self._pages = Pages()
        #: From the least to the most recently used.
        self._records: OrderedDict[Window, _Record] = OrderedDict()
        self._locks: dict[Window, threading.Lock] = {}
        self._arranging = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return CellStore, (self._across,)

    @property
    def size(self) -> int:
        """The room that it takes on disk, in bytes."""
        return self._pages.size

    @cached_property
    def _capacity(self) -> int:
        with needing_room():
            free = shutil.disk_usage(tempfile.gettempdir()).free
        return min(int(free * _SHARE_OF_FREE_SPACE), _MOST_BYTES)

    def lock(self, cell: Window) -> threading.Lock:
        """Give the lock that a thread holds while it computes a cell."""
        return self._locks.setdefault(cell, threading.Lock())

    def bands_of(self, cell: Window) -> Sequence[str]:
        """List the bands of a cell that can be read now."""
        record = self._records.get(cell)
        return record.packing.planes if record else ()

    def read(self, cell: Window, requests: Sequence[Request]) -> bool:
        """Fill in a cell's part of a `FillingReader`'s requests, and tell whether it was here."""
        part, bands = cell.clipped(requests[0].window), {*request.bands for request in requests}
        with self._arranging:
            record = self._records.get(cell)
            if record is None or not record.packing.places.keys() >= bands:
                return False
            self._records.move_to_end(cell)
            record.pixels_read += part.size
        chosen = record.packing.select(requests)
        for lines, start, count in record.pieces(part):
            words = np.empty(count, np.uint16)
            self._pages.read(record.pages, start, words)
            if self._records.get(cell) is not record:  # it gave way, so the words may be another's
                return False
            record.packing.unpack(words, chosen, lines)
        return True

    def keep(self, cell: Window, packing: Packing, strips: Iterable[tuple[Window, Packed]]) -> None:
        """Store a cell from its strips, each as `packing` has packed it."""
        record = _Record(cell, packing)
        for strip, (words, starts) in strips:
            with self._arranging:
                while len(record.pages) < self._pages.count_for(record.size + words.nbytes):
                    record.pages.append(self._take_page())
            self._pages.write(record.pages, record.size, words)
            record.strips.append((strip, record.size, starts))
            record.size += words.nbytes
        with self._arranging:
            if cell in self._records:  # with fewer bands
                self._pages.give_back(self._records.pop(cell).pages)
            self._records[cell] = record

    def _take_page(self) -> int:
        if not self._pages.free and (record := self._next_to_give_way()):
            self._pages.give_back(self._records.pop(record.cell).pages)
        return self._pages.take()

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
