"""A thumbnail of a whole scene: a colour composite, and where no class resembles it."""

import math
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
from affine import Affine

from landclass.engine.compute import Compute
from landclass.features import FeatureReader, FeatureScene, make_feature, pixel_planes
from landclass.geometry.placement import Placement
from landclass.grid import Grid, Window, compose
from landclass.maps.classifying import LabelReader
from landclass.models.mismatch import MismatchTest
from landclass.outputs.writer import Piece, Reducer
from landclass.scenes.scene import Reader, find_band
from landclass.series.scene import Series

_LONGEST = 1000  # pixels
_BATCH = 1 << 13  # pixels
_COMPOSITES = ("red", "green", "blue"), ("nir", "red", "green")

#: A window of the thumbnail, and its (4, y, x) values.
_Part = tuple[Window, np.ndarray]


@dataclass(frozen=True)
class Thumbnail:
    """Every so many pixels of a scene, with NaN where it is invalid."""

    #: The (3, y, x) values of the three `bands`.
    colours: np.ndarray
    bands: list[str]
    #: (y, x): 1 where no class resembles the pixel, else 0.
    outliers: np.ndarray
    placement: Placement


class ThumbnailMaker:
    """Makes a scene's `Thumbnail`: while it is mapped, as a reducer, or by a survey of its own.

    `scene` is what must be loaded for that: the features, then any further colour bands.
    """

    def __init__(self, features: FeatureScene, mismatch_test: MismatchTest) -> None:
        judged = pixel_planes(features.asked)
        self._mismatch_test, self._feature_count = mismatch_test, len(judged)
        self._bands = _composite_bands(features)
        self._step = math.ceil(max(features.grid.shape) / _LONGEST)
        asked, self._planes = list(features.asked), list(judged)
        bare = {getattr(features.features[name], "tree_", None): name for name in judged}
        for band in self._bands:
            if band not in bare:
                bare[band] = f" {band}"
                asked.append(make_feature({"name": bare[band], "expression": band}).bind([band]))
                self._planes.append(bare[band])
        self._colours = [self._planes.index(bare[band]) for band in self._bands]
        self.scene = FeatureScene(features.source, asked)
        self._has_halo = any(self.scene.features[name].maker_.halo for name in judged)

    @property
    def reducer(self) -> Reducer:
        """The reducer for a map that is classified from `scene`."""
        return Reducer(self._take_from_piece, self._combine)

    def survey(self, compute: Compute) -> Thumbnail:
        """Read the scene through for its thumbnail alone."""
        task = partial(ThumbnailMaker._load_and_take, self)
        return self._combine(compute.map(task, self.scene.windows(compute), "Surveying the scene"))

    def _take_from_piece(self, piece: Piece) -> _Part:
        features = cast(FeatureReader, cast(LabelReader, piece.read).features)
        return self._take(features.only(self._planes), piece.window)

    def _load_and_take(self, window: Window) -> _Part:
        return self._take(self.scene.load(window, self._planes), window)

    def _shrunk(self, window: Window) -> Window:
        """Find the thumbnail's pixels that lie in a window of the scene."""
        return Window(*(math.ceil(edge / self._step) for edge in window))

    def _take(self, read: Reader, window: Window) -> _Part:
        small = self._shrunk(window)
        out = np.empty((4, *small.shape), np.float32)
        if not small.size:
            return small, out
        width = small.shape[1]
        for rows in small.tiles(max(_BATCH // width, 1), width):
            values = self._read_spaced(read, rows)
            features = values[: self._feature_count].reshape(self._feature_count, -1)
            invalid = np.isnan(features).any(axis=0)
            outliers = np.where(invalid, np.nan, self._mismatch_test.outliers(features.T))
            out[:, *rows.within(small)] = [*values[self._colours], outliers.reshape(rows.shape)]
        return small, out

    def _read_spaced(self, read: Reader, small: Window) -> np.ndarray:
        step = self._step
        # Row by row if that skips much; strips otherwise, which have less overhead.
        rows = 1 if step > 4 and not self._has_halo else max(64 // step, 1)
        strips = (
            Window(top * step, left * step, (bottom - 1) * step + 1, (right - 1) * step + 1)
            for top, left, bottom, right in small.tiles(rows, small.shape[1])
        )
        return np.concatenate([read(strip)[:, ::step, ::step].copy() for strip in strips], axis=1)

    def _combine(self, parts: list[_Part]) -> Thumbnail:
        grid, step = self.scene.grid, self._step
        whole = self._shrunk(grid.window)
        values = np.full((4, *whole.shape), np.nan, np.float32)
        for window, part in parts:
            values[:, *window.within(whole)] = part
        corner = Affine(step, 0, (1 - step) / 2, 0, step, (1 - step) / 2)
        small = Grid(whole.shape, compose(grid.transform, corner), grid.crs)
        return Thumbnail(values[:3], self._bands, values[3], self.scene.placement.on(small))


def _composite_bands(scene: FeatureScene) -> list[str]:
    bands = scene.source.bands
    member, dot, _ = bands[0].rpartition(".")
    if isinstance(scene.source, Series) and dot:
        periods, spectral = len(scene.source.starts), scene.source.date_spectral
        member = f"t{periods // 2 + 1}"  # the height of the season, and the least filled
        if len(spectral) < 3:  # one band in three seasons
            return [f"t{periods * sixth // 6 + 1}.{spectral[0]}" for sixth in (1, 3, 5)]
    for names in _COMPOSITES:
        found = [band for name in names if (band := find_band(member + dot + name, bands))]
        if len(found) == 3:
            return found
    spectral = scene.info.spectral or bands
    order = (0, 1, 2) if len(spectral) == 3 else (3, 2, 1)
    return [spectral[min(at, len(spectral) - 1)] for at in order]
