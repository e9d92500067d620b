"""A thumbnail of a whole scene: a colour composite, its confidence, and where no class fits."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
from affine import Affine

from landclass.engine.compute import Compute
from landclass.features import FeatureReader, FeatureScene, make_feature, pixel_planes, planes_of
from landclass.geometry.placement import Placement
from landclass.grid import Grid, Window, compose
from landclass.maps.class_map import ClassMap
from landclass.maps.classifying import Classified, LabelReader
from landclass.models.mismatch import MismatchTest
from landclass.outputs.writer import Piece, Reducer
from landclass.report.confidence import ConfidenceReader, KeepingConfidence, PixelScorer
from landclass.scenes.scene import Reader, Scene, find_band
from landclass.series.scene import Series

_LONGEST = 1000  # pixels
_BATCH = 1 << 13  # pixels
_COMPOSITES = ("red", "green", "blue"), ("nir", "red", "green")
#: Pixels times classes. Each probability costs about two nanoseconds.
_MOST_PROBABILITIES = 1e9
#: From this step on, to score the thumbnail's pixels again is cheaper than to keep all scores.
_RESCORING_STEP = 4
# The planes of a part
_COLOURS, _OUTLIERS, _CONFIDENCE, _PLANES = slice(3), 3, 4, 5

#: A window of the thumbnail, and its (planes, y, x) values.
type _Part = tuple[Window, np.ndarray]


@dataclass(frozen=True)
class Thumbnail:
    """Every so many pixels of a scene, with NaN where it is invalid."""

    #: The (3, y, x) values of the three `bands`.
    colours: np.ndarray
    bands: list[str]
    #: (y, x): 1 where no class resembles the pixel, else 0.
    outliers: np.ndarray
    #: (y, x): the probability of the pixel's class, if that was taken.
    confidence: np.ndarray | None
    #: Whether the method could have given it.
    has_probabilities: bool
    placement: Placement
    #: The scene that has the `bands`, of which this is every `step`-th row and column.
    source: Scene
    step: int


def thumbnail_step(grid: Grid) -> int:
    """Choose how many of a grid's rows and columns make one of its thumbnail's."""
    return math.ceil(max(grid.shape) / _LONGEST)


def thinned(grid: Grid, step: int) -> Grid:
    """Give the grid of every `step`-th row and column, whose pixels keep their centres."""
    height, width = (math.ceil(side / step) for side in grid.shape)
    corner = Affine(step, 0, (1 - step) / 2, 0, step, (1 - step) / 2)
    return Grid((height, width), compose(grid.transform, corner), grid.crs)


class ThumbnailMaker:
    """Makes a scene's `Thumbnail`: while it is mapped, as a reducer, or by a survey of its own.

    `scene` is what must be loaded for that: the features, then any further colour bands. Without
    a `mismatch_test`, no pixel is judged.
    """

    def __init__(self, features: FeatureScene, mismatch_test: MismatchTest | None) -> None:
        judged = pixel_planes(features.asked) if mismatch_test else []
        self._mismatch_test, self._feature_count = mismatch_test, len(judged)
        self._judges_all = judged == list(planes_of(features.asked))
        self._has_probabilities, self._keeps_confidence = False, False
        self._scorer: PixelScorer | None = None
        self._bands = _composite_bands(features)
        self._step = thumbnail_step(features.grid)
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

    def with_confidence(self, classify: Callable[[Sequence[str]], Classified]) -> ClassMap:
        """Give the map to be written, such that the reducer gets its confidence if that is cheap.

        `classify` makes the map from `scene`, with some more extras than the user's.
        """
        plain = classify([])
        model = plain.model
        self._has_probabilities = model.classifier.has_probabilities
        if not self._has_probabilities:
            return plain
        if "confidence" in plain.extras:
            self._keeps_confidence = True
            return KeepingConfidence(plain, plain)
        is_painted_over = type(plain) is not Classified
        has_context = model.predictor.spatial.radius > 0 or not self._judges_all
        if self._step >= _RESCORING_STEP and not has_context and not is_painted_over:
            self._scorer = PixelScorer(model)
            return plain
        if plain.grid.window.size * len(model.trained) > _MOST_PROBABILITIES:
            return plain
        self._keeps_confidence = True
        return KeepingConfidence(plain, classify(["confidence"]))

    def survey(self, compute: Compute) -> Thumbnail:
        """Read the scene through for its thumbnail alone."""
        task = partial(ThumbnailMaker._load_and_take, self)
        return self._combine(compute.map(task, self.scene.windows(compute), "Surveying the scene"))

    def _take_from_piece(self, piece: Piece) -> _Part:
        features = cast(FeatureReader, cast(LabelReader, piece.read).features)
        step, window = self._step, piece.window
        spaced = np.s_[-window.top % step :: step, -window.left % step :: step]
        small, out = self._take(features.only(self._planes), window, piece.stored[0][0][spaced])
        if self._keeps_confidence:
            out[_CONFIDENCE] = cast(ConfidenceReader, piece.read).confidence[spaced]
        return small, out

    def _load_and_take(self, window: Window) -> _Part:
        return self._take(self.scene.load(window, self._planes), window)

    def _shrunk(self, window: Window) -> Window:
        """Find the thumbnail's pixels that lie in a window of the scene."""
        return Window(*(math.ceil(edge / self._step) for edge in window))

    def _take(self, read: Reader, window: Window, codes: np.ndarray | None = None) -> _Part:
        """Take the thumbnail's pixels in a window, at which the map has the (y, x) `codes`."""
        small = self._shrunk(window)
        out = np.full((_PLANES, *small.shape), np.nan, np.float32)
        if not small.size:
            return small, out
        width = small.shape[1]
        for rows in small.tiles(max(_BATCH // width, 1), width):
            values, here = self._read_spaced(read, rows), out[:, *rows.within(small)]
            here[_COLOURS] = values[self._colours]
            features = values[: self._feature_count].reshape(self._feature_count, rows.size)
            if self._mismatch_test:
                invalid = np.isnan(features).any(axis=0)
                outliers = np.where(invalid, np.nan, self._mismatch_test.outliers(features.T))
                here[_OUTLIERS] = outliers.reshape(rows.shape)
            if self._scorer and codes is not None:
                confidence = self._scorer(features, codes[rows.within(small)].ravel())
                here[_CONFIDENCE] = confidence.reshape(rows.shape)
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
        small = thinned(self.scene.grid, self._step)
        values = np.full((_PLANES, *small.shape), np.nan, np.float32)
        for window, part in parts:
            values[:, *window.within(small.window)] = part
        has_confidence = self._keeps_confidence or self._scorer is not None
        return Thumbnail(
            colours=values[_COLOURS],
            bands=self._bands,
            outliers=values[_OUTLIERS],
            confidence=values[_CONFIDENCE] if has_confidence else None,
            has_probabilities=self._has_probabilities,
            placement=self.scene.placement.on(small),
            source=self.scene.source,
            step=self._step,
        )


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
