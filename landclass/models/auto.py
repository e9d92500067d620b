"""`method: auto`: fitting a blend with context, and calibrating it on held-out polygons."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from landclass.classifiers.blend import Blend
from landclass.classifiers.trees.classifiers import Forest
from landclass.features import Feature, make_feature, outputs_of, pixel_planes
from landclass.features.base import Expression
from landclass.features.context import Context
from landclass.models.calibration import calibrate
from landclass.models.learner import FittedFold, Learner
from landclass.models.predictor import Predictor
from landclass.models.table import RADIUS, Table
from landclass.spatial import Spatial

#: In pixels, and the same for every scene, so that the maps of two dates can be compared.
#: Wide smoothing that stops at edges gave as much as a second scale of context, for less work.
CONTEXT_SIGMAS, SMOOTHING = (1.5,), 3.0
SERIES_CONTEXT_SIGMAS, SERIES_SMOOTHING = (1.5, 5.0), 1.0

_MOST_SAMPLES = 4000
_LEAST_SAMPLES_A_CLASS = 20
_SMALL_UNIT = 50  # pixels
_CONTEXT_SHARE = 0.8
# A pixel's own say grows with the share of adjacent samples that differ in class.
_BORDER_SHARES, _PIXEL_SHARES = (0, 0.15), (0, 0.6)
_FEWEST_PAIRS = 200  # so that two points that happen to touch decide nothing
_MOST_NAMED = 10
_CONTEXT_PLANES_OF_A_SERIES = 12
# Neighbours in an image correlate at 0.7 or more. In a table laid out as a raster they hardly do.
_LEAST_COHERENCE = 0.4


def with_context(features: Sequence[Feature], series: bool = False) -> list[Feature]:
    """End some features with the context that `auto` needs. A user's own gives the sigmas.

    The context of a series comes from a few of its planes, which are spread over its periods.
    """
    own = [feature for feature in features if not isinstance(feature, Context)]
    asked = next((feature for feature in features if isinstance(feature, Context)), None)
    if asked is None:
        texts = [feature.expression for feature in own if isinstance(feature, Expression)]
        if series:
            texts = a_few_of(texts, _CONTEXT_PLANES_OF_A_SERIES)
        usual = SERIES_CONTEXT_SIGMAS if series else CONTEXT_SIGMAS
        asked = Context(context=list(usual), of=texts or None)
    sigmas = [sigma for sigma in asked.context if sigma]
    own = own or [make_feature(text) for text in asked.of or ()]
    if series:
        return [*own, replace(asked, context=[0, *sigmas], logs=0)]
    # The networks take the last features, which are those of the finest scale.
    widest_first = sorted(sigmas, reverse=True)
    return [*own, replace(asked, context=[0, *widest_first], logs=min(sigmas, default=0))]


def a_few_of(planes: Sequence[str], count: int) -> list[str]:
    """Pick up to `count` planes of a series, spread over its periods and its bands alike.

    Examples
    --------
    >>> a_few_of([f"t{n}.{band}" for n in range(1, 7) for band in ("red", "nir")], 3)
    ['t1.red', 't3.nir', 't5.red']
    """
    if len(planes) <= count:
        return list(planes)
    by_band: dict[str, list[str]] = {}
    for plane in planes:
        if period := re.fullmatch(r"t\d+\.(\w+)", plane):
            by_band.setdefault(period[1], []).append(plane)
    courses = list(by_band.values()) or [list(planes)]
    picked = []
    for turn in range(count):
        course = courses[turn % len(courses)]
        picked.append(course[turn * len(course) // count])
    return list(dict.fromkeys(picked))


@dataclass(frozen=True)
class AutoLearner(Learner):
    """Learns a `Blend` from features that `with_context` has completed."""

    needs_surroundings = True

    #: Whether the features are the periods and statistics of a series.
    series: bool = False
    #: Calibration and cross-validation use the same folds.
    _fitted: dict[tuple[int, int], list[FittedFold]] = field(default_factory=dict, init=False)

    @property
    def _spatial(self) -> Spatial:
        if self.spatial.smooth is None:
            return replace(self.spatial, smooth=SERIES_SMOOTHING if self.series else SMOOTHING)
        return self.spatial

    @property
    def reach(self) -> int:
        return self._spatial.window_reach

    def fit_folds(self, table: Table, reach: int) -> list[FittedFold]:
        if (id(table), reach) not in self._fitted:
            self._fitted[id(table), reach] = super().fit_folds(table, reach)
        return self._fitted[id(table), reach]

    def fit_model(self, table: Table, halo: int) -> Predictor:
        predictor = self.fit(table)
        blend = predictor.classifier
        assert isinstance(blend, Blend)
        folds = self.fit_folds(table, halo + self.reach)
        units, blend.sharpness, blend.doubt = calibrate(table, folds, self.series)
        return replace(predictor, selection=self._describe(blend, predictor.spatial, units))

    def _fit(self, table: Table, rows: np.ndarray) -> Predictor:
        *own, context = self.features
        assert isinstance(context, Context)
        share, spatial = _CONTEXT_SHARE, self._spatial
        if self.series:
            share = 1
            if _coherence(table, rows, pixel_planes(self.features)) < _LEAST_COHERENCE:
                share, spatial = 0, replace(spatial, smooth=self.spatial.smooth or 0)
        blend = Blend(
            own=len(outputs_of(own)),
            logs=len(context.inputs_),
            context_share=share,
            pixel_share=float(np.interp(_border_share(table, rows), _BORDER_SHARES, _PIXEL_SHARES)),
            series=self.series,
            reject=self.classifier.reject,
            seed=self.classifier.seed,
        )
        plain = Learner(self.legend, self.features, blend, spatial, self.compute)
        small_unit = 0 if self.series else _SMALL_UNIT  # a series has no networks
        return plain.fit(table, _balanced_draw(table, rows, small_unit))

    def _describe(self, blend: Blend, spatial: Spatial, calibrated_on: int) -> dict[str, Any]:
        """Record what was done, for `run.json` and the report."""
        context, trees = self.features[-1], blend.members_["trees"]
        assert isinstance(context, Context) and isinstance(trees, Forest)
        importance = trees.importance_
        ranked = np.argsort(-importance, kind="stable")[:_MOST_NAMED]
        return {
            "chosen": {
                "context": sorted(sigma for sigma in context.context if sigma),
                "smooth": spatial.smooth,
                "context_share": round(blend.context_share, 3),
                "pixel_share": round(blend.pixel_share, 3),
                "sharpness": blend.sharpness,
                "doubt": blend.doubt,
            },
            "series": blend.series,
            "weights": {name: round(weight, 3) for name, weight in blend.weights.items()},
            "calibrated_on": calibrated_on,
            "importance": {trees.features_[at]: round(float(importance[at]), 4) for at in ranked},
        }


def _border_share(table: Table, rows: np.ndarray) -> float:
    """Measure how many of the samples that lie side by side differ in class.

    That is next to none for polygons drawn inside fields, and many for a fully labelled city.
    """
    place, label = table.place[rows], table.label[rows]
    pairs = borders = 0
    for along, across in (place.T, place.T[::-1]):
        order = np.lexsort((along, across))
        adjacent = (np.diff(along[order]) == 1) & (np.diff(across[order]) == 0)
        pairs += int(adjacent.sum())
        borders += int(np.count_nonzero(np.diff(label[order])[adjacent]))
    return borders / max(pairs, _FEWEST_PAIRS)


def _coherence(table: Table, rows: np.ndarray, planes: Sequence[str]) -> float:
    """Measure how well samples correlate with the four pixels beside them, within their classes.

    The result is the median over `planes`. It is 1 if the samples are too few to tell.
    """
    near = table.surroundings
    assert near is not None
    targets = np.flatnonzero(np.isin(near.rows, rows))
    side = 2 * RADIUS + 1
    beside = near.squares[targets][:, side**2 // 2 + np.array([-side, -1, 1, side])]
    target, direction = np.nonzero(beside >= 0)
    if len(np.unique(target)) < _LEAST_SAMPLES_A_CLASS:
        return 1.0
    columns, own_rows = [table.planes.index(plane) for plane in planes], near.rows[targets[target]]
    own = table.values[own_rows][:, columns].astype(float)
    others = near.values[beside[target, direction]][:, columns].astype(float)
    for label in np.unique(table.label[own_rows]):
        members = table.label[own_rows] == label
        own[members] -= own[members].mean(axis=0)
        others[members] -= others[members].mean(axis=0)
    scale = np.sqrt(np.sum(own**2, axis=0) * np.sum(others**2, axis=0))
    varying = scale > 0
    if not varying.any():
        return 1.0
    return float(np.median(np.sum(own * others, axis=0)[varying] / scale[varying]))


def _balanced_draw(table: Table, rows: np.ndarray, small_unit: int = _SMALL_UNIT) -> np.ndarray:
    """Draw rows in proportion to the root of a class's size, and in it to that of a unit's size.

    A unit under `small_unit` pixels counts more by its size, or a point would sway the networks.
    The draw is systematic, so that a few more samples change it little. A row may come twice.
    """
    drawn, counts = [], np.bincount(table.part[rows])
    shares = np.sqrt(counts) / np.sqrt(counts).sum()
    total = min(3 * len(rows), _MOST_SAMPLES)
    for part in np.flatnonzero(counts):
        own = rows[table.part[rows] == part]
        _, unit, sizes = np.unique(table.unit[own], return_inverse=True, return_counts=True)
        running = np.cumsum((sizes[unit] + small_unit) ** -0.5)
        count = max(round(total * shares[part]), min(len(own), _LEAST_SAMPLES_A_CLASS))
        drawn.append(own[np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1])])
    return np.concatenate(drawn)
