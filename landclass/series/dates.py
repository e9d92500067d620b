"""The dates of a series on its grid, and reading them together in bounded memory."""

import datetime
import math
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO

import numpy as np

from landclass.classifiers.simd import WIDTH
from landclass.corrections.base import Correction
from landclass.errors import concerning
from landclass.grid import Shape, Window
from landclass.scenes.scene import Reader, Scene
from landclass.series.store import needing_room

#: What one worker keeps of a window's dates, as they are stored. The rest waits on disk.
LOADED_BYTES = 96 << 20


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

    def load(self, part: Window, bands: Sequence[str]) -> Reader:
        """Load a part of the series' grid. If that is all masked, no band is read."""
        corner = -self.window.top, -self.window.left
        with concerning(self.title):
            read = self.scene.load(part.moved(*corner), [self.names[band] for band in bands])
        return lambda strip: read(strip.moved(*corner))


class LoadedDates:
    """The dates that reach into a window, ready to be read strip by strip.

    Attributes
    ----------
    dates : list of date
        Those that `read` gives, in order.
    """

    def __init__(self, readers: Sequence[tuple[datetime.date, Window, Reader]], bands: int) -> None:
        self._readers, self._bands = readers, bands
        self.dates = sorted({date for date, _, _ in readers})
        self._positions = {date: at for at, date in enumerate(self.dates)}
        self._buffer = np.empty(0, np.float32)

    def read(self, strip: Window) -> np.ndarray:
        """Read (bands, dates, pixels), in rows of `padded_width`. The array is reused.

        Of the tiles of one day, the first that is valid gives a pixel its value.
        """
        height, width = strip.shape
        shape = self._bands, len(self.dates), height, padded_width(strip)
        if len(self._buffer) < math.prod(shape):
            self._buffer = np.empty(math.prod(shape), np.float32)
        values = self._buffer[: math.prod(shape)].reshape(shape)
        values[..., width:] = np.nan
        images = values[..., :width]
        begun = set()
        for date, covered, read in self._readers:
            image, part = images[:, self._positions[date]], strip.clipped(covered)
            if date not in begun and part == strip:
                image[:] = read(strip)
            else:
                if date not in begun:
                    image[:] = np.nan
                if part.size:
                    target = image[:, *part.within(strip)]
                    np.copyto(target, read(part), "same_kind", where=np.isnan(target))
            begun.add(date)
        return values.reshape(*shape[:2], -1)


def padded_width(strip: Window) -> int:
    """Round a strip's width up to the whole packs of pixels that the kernels take."""
    return math.ceil(strip.shape[1] / WIDTH) * WIDTH


@contextmanager
def loaded_dates(
    tiles: Sequence[Tile], window: Window, strips: Sequence[Window], bands: Sequence[str]
) -> Iterator[LoadedDates]:
    """Do the file reading for some bands of all dates in a window, which is cut into `strips`."""
    readers, held = [], 0
    with ExitStack() as cleanup:
        overflow = None
        for tile in tiles:
            part = window.clipped(tile.window)
            if not part.size:
                continue
            read = tile.load(part, bands)
            # A file whose bands are interleaved gives them all.
            held += part.size * tile.scene.weight(tile.scene.bands)
            if held > LOADED_BYTES:
                overflow = overflow or cleanup.enter_context(tempfile.TemporaryFile())
                read = _parked(
                    read, [strip.clipped(part) for strip in strips], len(bands), overflow
                )
            readers.append((tile.date, part, read))
        yield LoadedDates(readers, len(bands))


def _parked(read: Reader, parts: Sequence[Window], bands: int, file: IO[bytes]) -> Reader:
    """Move some parts of a date to the end of a file, and give a reader of just those."""
    starts = {}
    for part in parts:
        if part.size:
            starts[part], values = file.tell(), np.ascontiguousarray(read(part), np.float32)
            with needing_room():
                file.write(values.data.cast("B"))
                file.flush()

    def read_parked(part: Window) -> np.ndarray:
        values = np.empty((bands, *part.shape), np.float32)
        file.seek(starts[part])
        file.readinto(values.data.cast("B"))  # type: ignore[attr-defined]
        return values

    return read_parked
