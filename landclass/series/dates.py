"""The dates of a series on its grid, and reading them together in bounded memory."""

import datetime
import itertools
import math
import tempfile
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from landclass.classifiers.simd import WIDTH
from landclass.corrections.base import Correction
from landclass.errors import concerning
from landclass.grid import Shape, Window
from landclass.scenes.scene import Reader, Request, Scene
from landclass.series.packing import Packing
from landclass.series.pages import needing_room

#: What one worker keeps of a cell's packed dates. The rest waits on disk.
LOADED_BYTES = 80 << 20
_DATE_STRIP_VALUES = 3 * 2**17


@dataclass(frozen=True)
class Tile:
    """One acquisition. A date has several if it is cut into tiles."""

    name: str
    date: datetime.date
    #: It lies on the pixels of `window` of the series' grid.
    scene: Scene
    window: Window
    #: The scene's own name for each band of the series.
    names: Mapping[str, str]
    #: The row and column of its file at which `scene` starts.
    corner: Shape = (0, 0)
    #: Corrections that are still due, in place of the series' own.
    corrections: Sequence[Correction] | None = None

    @property
    def title(self) -> str:
        """What messages call it."""
        return f"date {self.date} ({self.name})"

    def scaling(self, bands: Sequence[str]) -> np.ndarray:
        """Give the (bands, 2) gains and offsets that were applied to its stored numbers."""
        pairs = [self.scene.info.scaling.get(self.names[band], (1, 0)) for band in bands]
        return np.array(pairs, np.float32).reshape(-1, 2)

    def load(self, part: Window, bands: Sequence[str]) -> Reader:
        """Load a part of the series' grid. If that is all masked, no band is read."""
        corner = -self.window.top, -self.window.left
        with concerning(self.title):
            read = self.scene.load(part.moved(*corner), [self.names[band] for band in bands])
        return lambda strip: read(strip.moved(*corner))


def padded_width(strip: Window) -> int:
    """Round a strip's width up to the whole packs of pixels that the kernels take."""
    return math.ceil(strip.shape[1] / WIDTH) * WIDTH


class Room(threading.local):
    """Each thread's memory for packed dates. Clearing a new one for every cell would be slow."""

    _words: np.ndarray | None = None

    def take(self) -> np.ndarray:
        """Give this thread's words, which take memory only as they fill."""
        if self._words is None:
            self._words = np.empty(LOADED_BYTES // 2, np.uint16)
        return self._words

    def release(self) -> None:
        """Hand this thread's memory back."""
        self._words = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Room, ()


class LoadedDates:
    """Some bands of the dates that reach into a cell, packed and ready to be read strip by strip.

    Close it when done, since what does not fit in memory waits in a temporary file.

    Attributes
    ----------
    strips : list of Window
        The parts of the cell that `read` takes, of at most the given `strip` shape.
    dates : list of date
        Those that `read` gives, in order.
    """

    def __init__(self, cell: Window, strip: Shape, bands: Sequence[str], room: Room) -> None:
        self._cell, self._bands = cell, bands
        # One date is read several strips at a time, as many as fit in the processor's cache.
        together = max(_DATE_STRIP_VALUES // (len(bands) * math.prod(strip)), 1)
        self._parts = {
            part: list(part.tiles(*strip)) for part in cell.tiles(together * strip[0], strip[1])
        }
        self.strips = [*strips for strips in self._parts.values()]
        self.dates: list[datetime.date] = []
        self._packings: list[Packing] = []
        #: By strip and then by date: the packed words, or their place and count in the file.
        self._words: dict[Window, list[np.ndarray | tuple[int, int]]] = defaultdict(list)
        self._room = room.take()
        self._file: Any = None

    def load(self, tiles: Sequence[Tile]) -> None:
        """Do the file reading, for tiles in order of date."""
        reaching = [tile for tile in tiles if self._cell.clipped(tile.window).size]
        for date, of_date in itertools.groupby(reaching, key=lambda tile: tile.date):
            own = list(of_date)
            covered = [self._cell.clipped(tile.window) for tile in own]
            readers = [tile.load(window, self._bands) for tile, window in zip(own, covered)]
            packing = Packing(self._bands, 0, 1, own[0].scaling(self._bands), tight=False)
            self.dates.append(date)
            self._packings.append(packing)
            for part in self._parts:
                self._keep(part, packing, _joined(part, len(self._bands), covered, readers))

    def _keep(self, part: Window, packing: Packing, values: np.ndarray) -> None:
        # As one tall slab, the lines follow each other row by row, and so do the strips.
        slab = values.reshape(len(values), -1, WIDTH)
        fits = packing.most_words(slab) <= len(self._room)
        words, (starts,) = packing.pack(slab, room=self._room if fits else None)
        if fits:
            self._room = self._room[len(words) :]
        row_starts = starts[:: padded_width(part) // WIDTH]
        for strip in self._parts[part]:
            own = words[row_starts[strip.top - part.top] : row_starts[strip.bottom - part.top]]
            self._words[strip].append(own if fits else self._park(own))

    def _park(self, words: np.ndarray) -> tuple[int, int]:
        with needing_room():
            self._file = self._file or tempfile.TemporaryFile()
            start = self._file.tell()
            self._file.write(words.data.cast("B"))
            self._file.flush()
        return start, len(words)

    def _unpark(self, start: int, count: int) -> np.ndarray:
        words = np.empty(count, np.uint16)
        self._file.seek(start)
        self._file.readinto(words.data.cast("B"))
        return words

    def read(self, strip: Window, out: np.ndarray) -> None:
        """Fill contiguous (bands x dates, y, `padded_width`) float32: band by band, all dates."""
        lines = strip.shape[0] * padded_width(strip) // WIDTH
        shape = len(self._bands), len(self.dates) * lines, WIDTH
        values = out.reshape(shape)
        # All dates have the same bands, so one plan serves them.
        chosen = self._packings[0].select([Request(self._bands, Window(0, 0, *shape[1:]), values)])
        for at, (kept, packing) in enumerate(zip(self._words[strip], self._packings)):
            words = kept if isinstance(kept, np.ndarray) else self._unpark(*kept)
            packing.unpack(words, chosen, Window(at * lines, 0, (at + 1) * lines, WIDTH))

    def close(self) -> None:
        """Delete the temporary file, if there is one."""
        if self._file:
            with suppress(OSError):  # what could not be written is of no use now
                self._file.close()


def _joined(
    part: Window, bands: int, covered: Sequence[Window], readers: Sequence[Reader]
) -> np.ndarray:
    """Read one date as float32 (band, y, `padded_width`), from the readers of its tiles.

    The first tile that is valid gives a pixel its value.
    """
    if len(readers) == 1 and part.clipped(covered[0]) == part and not part.shape[1] % WIDTH:
        return np.ascontiguousarray(readers[0](part), np.float32)
    values = np.full((bands, part.shape[0], padded_width(part)), np.nan, np.float32)
    for window, read in zip(covered, readers):
        inside = part.clipped(window)
        if inside.size:
            target = values[:, *inside.within(part)]
            np.copyto(target, read(inside), "same_kind", where=np.isnan(target))
    return values
