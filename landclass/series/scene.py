"""A series as a scene, whose bands are composites of its dates."""

import bisect
import datetime
import math
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from landclass._util.memory import aligned_empty
from landclass.engine.compute import Compute
from landclass.features.temporal import CLEAR
from landclass.grid import Grid, Points, Shape, Window
from landclass.scenes.masks import Mask
from landclass.scenes.probe import by_cell
from landclass.scenes.scene import FillingReader, Reader, Request, Scene, SceneInfo, Stage
from landclass.series.season import Season
lazy from landclass.series.dates import LoadedDates, Room, Tile, padded_width
lazy from landclass.series.packing import Packed, Packing
lazy from landclass.series.store import CellStore
lazy from landclass.series.summaries import Summaries, period_bands

_CELL_PIXELS = 512 * 512
#: Only a larger block than this is cut up, and so decoded more than once.
_MOST_CELL_PIXELS = 2048 * 2048
#: A strip's observations stay near the processor, but a tiny one would spend its time in Python.
_STRIP_VALUES, _LEAST_STRIP_PIXELS = 1 << 21, 4096
#: A wider strip would have so few rows that a window would be unpacked from very many.
_STRIP_COLUMNS = 256


class Series(Scene):
    """Composites of some dates: ``red``, or with periods ``t1.red``, ``t2.red`` and so on.

    Besides its `bands`, it can load ``clear``, the count of each pixel's clear dates, and temporal
    summaries such as ``p90 of ndvi``. It computes whole cells, which follow the files' blocks, and
    keeps them for the next reader.

    Parameters
    ----------
    tiles
        The acquisitions, in order of date.
    season, year
        The periods and their composite, and the year in which they start.
    date_bands, date_spectral
        The bands that all dates share, and the spectral ones among them.
    outside
        The mask of an area of interest.
    extra_features
        The entries of `features` that follow the spectral bands, unless a user lists others.
    planned
        The bands that will be asked for. They are computed together, whichever is read first.

    Attributes
    ----------
    dates : list of date
        The days of acquisition, in order and each once.
    starts : list of date
        The first day of each period.
    """

    def __init__(
        self,
        grid: Grid,
        info: SceneInfo,
        tiles: Sequence[Tile],
        season: Season,
        year: int,
        date_bands: Sequence[str],
        date_spectral: Sequence[str],
        outside: Mask | None = None,
        extra_features: Sequence[Any] = (),
        planned: Sequence[str] = (),
    ) -> None:
        self.tiles, self.season, self.year, self.outside = tiles, season, year, outside
        self.date_bands, self.date_spectral = tuple(date_bands), tuple(date_spectral)
        self.extra_features = extra_features
        self.dates = sorted({tile.date for tile in tiles})
        self.starts = season.starts_in(year)
        bands, spectral = (period_bands(own, season) for own in (date_bands, date_spectral))
        self._counted = Summaries(planned or spectral, season, date_bands, date_spectral).inputs
        self._planned = list(dict.fromkeys([*planned, CLEAR]))
        cell, self._origin = _lattice(tiles, grid.shape)
        across = math.ceil((grid.shape[1] - self._origin[1]) / cell[1])
        # A map reads the count of clear dates by itself too, and need not fetch all planes for it.
        self._store, self._counts = CellStore(across), CellStore(across)
        self._room = Room()
        super().__init__(
            grid,
            bands,
            info.but(spectral=spectral, dtype="float32", fill=None),
            block=cell,
            halo=max(tile.scene.halo for tile in tiles),
            aligned=self._origin == (0, 0),
        )

    def remade(self, tiles: Sequence[Tile], info: SceneInfo, planned: Sequence[str]) -> Series:
        """Give the same series of other tiles, such as corrected ones."""
        return Series(
            self.grid,
            info,
            tiles,
            self.season,
            self.year,
            self.date_bands,
            self.date_spectral,
            self.outside,
            self.extra_features,
            planned,
        )

    @property
    def clear(self) -> Scene:
        """A scene of one band, which counts the dates on which the bands in use are all valid."""
        counts = Stage(self, self.info.but(spectral=(CLEAR,)))
        counts.bands = (CLEAR,)
        return counts

    def summaries(self, bands: Sequence[str]) -> Summaries:
        """Plan the work for some bands, or refuse one that the dates cannot give."""
        return Summaries(bands, self.season, self.date_bands, self.date_spectral, self._counted)

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        cells = self._cells(window)
        is_for_a_map = any(cell.clipped(window) == cell for cell in cells)
        while cells:
            # Rather than wait for a cell that another thread is computing, take the next.
            cell = next((cell for cell in cells if not self._store.lock(cell).locked()), cells[0])
            cells.remove(cell)
            self._prepare(cell, bands)
        if is_for_a_map:  # which needs the memory for its features
            self._room.release()
        return FillingReader(bands, self._fill)

    def _cells(self, window: Window) -> list[Window]:
        top, left = self._origin
        cells = window.moved(-top, -left).cells(self.block)
        return [cell.moved(top, left).clipped(self.grid.window) for cell in cells]

    def _prepare(self, cell: Window, bands: Sequence[str]) -> None:
        with self._store.lock(cell):
            stored = self._store.bands_of(cell)
            if not set(bands) <= set(stored):
                summaries = self.summaries([*self._planned, *stored, *bands])
                self._keep(cell, summaries)

    def _keep(self, cell: Window, summaries: Summaries) -> None:
        packing, counts, at = self._packing(summaries), [], summaries.planes.index(CLEAR)
        of_counts = Packing([CLEAR], 0, 1, np.array([[1, 0]], np.float32))

        def strips() -> Generator[tuple[Window, Packed]]:
            for strip, values, layers in self._compute(cell, summaries):
                counts.append((strip, of_counts.pack(values, layers[[at]])))
                yield strip, packing.pack(values, layers)

        with closing(strips()) as computed:
            self._store.keep(cell, packing, computed)
        self._counts.keep(cell, of_counts, counts)

    def _fill(self, requests: Sequence[Request]) -> None:
        for cell in self._cells(requests[0].window):
            if self._counts.read(cell, requests):
                continue
            while not self._store.read(cell, requests):  # it gave way since it was loaded
                self._prepare(cell, [*request.bands for request in requests])

    def _packing(self, summaries: Summaries) -> Packing:
        """Expect each composite to be scaled as the last date of its period is."""
        periods = self.season.periods
        scaling = np.tile(np.array([1, 0], np.float32), (len(summaries.planes), 1))
        _, tile_periods = self._timing([tile.date for tile in self.tiles])
        for period, tile in dict(zip(tile_periods.tolist(), self.tiles)).items():
            scaling[period : len(summaries.courses) * periods : periods] = tile.scaling(
                summaries.courses
            )
        return Packing(summaries.planes, len(summaries.courses), periods, scaling)

    def _compute(
        self, cell: Window, summaries: Summaries
    ) -> Generator[tuple[Window, np.ndarray, np.ndarray]]:
        """Yield a cell's strips, their (layers, y, padded x) values, and the layer of each plane.

        The values are the planes and then the observations. They are soon reused.
        """
        planes, inputs = summaries.planes, summaries.inputs
        outside = np.zeros(cell.shape, bool)
        if self.outside:
            outside = self.outside.codes.read(cell)[0] > 0
        strip_shape = _strip_shape(cell, max(len(self.dates) * len(inputs), len(planes)))
        with closing(LoadedDates(cell, strip_shape, inputs, self._room)) as loaded:
            if not outside.all():
                loaded.load(self.tiles)
            days, periods = self._timing(loaded.dates)
            first = loaded.strips[0]  # none is larger
            depth = len(planes) + len(inputs) * len(loaded.dates)
            buffer = aligned_empty((depth * first.shape[0] * padded_width(first),))
            for strip in loaded.strips:
                shape = depth, strip.shape[0], padded_width(strip)
                values = buffer[: math.prod(shape)].reshape(shape)
                if loaded.dates:
                    loaded.read(strip, values[len(planes) :])
                    layers = summaries.compute(values.reshape(depth, -1), days, periods)
                else:
                    layers = np.arange(depth)
                    values[:] = np.nan
                    values[planes.index(CLEAR)] = 0
                dropped = outside[strip.within(cell)]
                if dropped.any():
                    np.copyto(values[..., : strip.shape[1]], np.nan, where=dropped)
                yield strip, values, layers

    def _timing(self, dates: Sequence[datetime.date]) -> tuple[np.ndarray, np.ndarray]:
        new_year = datetime.date(self.year, 1, 1)
        days = [(date - new_year).days + 1 for date in dates]
        periods = [max(bisect.bisect(self.starts, date) - 1, 0) for date in dates]
        return np.array(days, float), np.array(periods)

    def observations_at(
        self,
        rows: np.ndarray,
        columns: np.ndarray,
        compute: Compute,
        bands: Sequence[str] | None = None,
    ) -> np.ndarray:
        """Read every date at some pixels. That decodes a block of each date for each cell they hit.

        Returns
        -------
        (pixels, dates, bands) float32 array
            In the order of `dates` and of `bands`, by default `date_bands`. NaN is not clear.
        """
        bands = bands or self.date_bands
        top, left = self._origin
        groups = by_cell(rows - top, columns - left, self.block)
        pixels = [(rows[group], columns[group]) for group in groups]
        found = compute.map(partial(self._observe, bands), pixels, "Reading dates")
        values = np.empty((len(rows), len(self.dates), len(bands)), np.float32)
        for group, part in zip(groups, found):
            values[group] = part
        return values

    def _observe(self, bands: Sequence[str], pixels: Points) -> np.ndarray:
        rows, columns = pixels
        values = np.full((len(rows), len(self.dates), len(bands)), np.nan, np.float32)
        for tile in self.tiles:
            top, left, bottom, right = tile.window
            inside = (top <= rows) & (rows < bottom) & (left <= columns) & (columns < right)
            if not inside.any():
                continue
            part = Window.around(rows[inside], columns[inside])
            image = tile.load(part, bands)(part)
            found = image[:, rows[inside] - part.top, columns[inside] - part.left].T
            at = inside, self.dates.index(tile.date)
            values[at] = np.where(np.isnan(values[at]), found, values[at])
        return values


def _strip_shape(cell: Window, layers: int) -> Shape:
    """Choose the strips in which a cell is computed. Those of a flat cell are wider."""
    height, width = cell.shape
    pixels = max(_STRIP_VALUES // layers, _LEAST_STRIP_PIXELS)
    columns = min(width, _STRIP_COLUMNS * max(pixels // (height * _STRIP_COLUMNS), 1))
    return math.ceil(pixels / columns), columns


def _lattice(tiles: Sequence[Tile], shape: Shape) -> tuple[Shape, Shape]:
    """Choose the cells' shape and a corner of their lattice, to meet most tiles' blocks."""
    lattices = Counter(_blocks_of(tile) for tile in tiles)
    ((height, width), (top, left)), agreeing = lattices.most_common(1)[0]
    # Where cells cut through blocks, larger ones waste less.
    pixels = _CELL_PIXELS if agreeing == len(tiles) else 4 * _CELL_PIXELS
    columns = max(math.isqrt(pixels) // width, 1) * width
    fitting = max(pixels // min(columns, shape[1]), 1)
    rows = max(fitting // height, 1) * height
    while rows > 1 and min(rows, shape[0]) * min(columns, shape[1]) > _MOST_CELL_PIXELS:
        rows = math.ceil(rows / 2)
    # A cell starts at the block in which the grid does.
    return (rows, columns), (-(-top % height), -(-left % width))


def _blocks_of(tile: Tile) -> tuple[Shape, Shape]:
    """Give the shape of a tile's blocks, and the corner of one on the series' grid."""
    height, width = tile.scene.block
    top, left = tile.window.top - tile.corner[0], tile.window.left - tile.corner[1]
    return (height, width), (top % height, left % width)
