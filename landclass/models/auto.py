"""`method: auto`: fitting a blend with context, and calibrating it on held-out polygons."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from landclass.classifiers.blend import Blend, sharpened
from landclass.classifiers.trees.classifiers import Forest
from landclass.features import Feature, make_feature, outputs_of, pixel_planes
from landclass.features.base import Expression
from landclass.features.context import Context
from landclass.models.learner import FittedFold, Learner
from landclass.models.predictor import Predictor
from landclass.models.table import RADIUS, Table
from landclass.spatial import Spatial

#: In pixels, and the same for every scene, so that the maps of two dates can be compared.
CONTEXT_SIGMAS = 1.5, 5.0
SMOOTHING = 1.0

_MOST_SAMPLES = 4000
_LEAST_SAMPLES_A_CLASS = 20
# The weight of context falls as there come to be many features for each polygon of a class.
_FEATURES_A_UNIT, _CONTEXT_SHARES = (3, 7), (0.65, 0.1)
_POWERS = np.geomspace(0.2, 8, 33)
_USUAL_POWER, _ITS_WORTH = 1.45, 8  # what is assumed before any polygon is seen, in polygons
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
        asked = Context(context=list(CONTEXT_SIGMAS), of=texts or None)
    sigmas = [0, *(sigma for sigma in asked.context if sigma)]
    own = own or [make_feature(text) for text in asked.of or ()]
    return [*own, replace(asked, context=sigmas, logs=True)]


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
            return replace(self.spatial, smooth=SMOOTHING)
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
        units, blend.sharpness = self._calibrate(table, self.fit_folds(table, halo + self.reach))
        return replace(predictor, selection=self._describe(blend, predictor.spatial, units))

    def _fit(self, table: Table, rows: np.ndarray) -> Predictor:
        *own, context = self.features
        assert isinstance(context, Context)
        own_count = len(outputs_of(own))
        units_a_class = len(np.unique(table.unit[rows])) / len(np.unique(table.label[rows]))
        share = float(np.interp(own_count / units_a_class, _FEATURES_A_UNIT, _CONTEXT_SHARES))
        spatial = self._spatial
        if self.series:
            share = 1
            if _coherence(table, rows, pixel_planes(self.features)) < _LEAST_COHERENCE:
                share, spatial = 0, replace(spatial, smooth=self.spatial.smooth or 0)
        blend = Blend(
            own=own_count,
            logs=len(context.inputs_),
            context_share=share,
            series=self.series,
            reject=self.classifier.reject,
            seed=self.classifier.seed,
        )
        plain = Learner(self.legend, self.features, blend, spatial, self.compute)
        return plain.fit(table, _balanced_draw(table, rows))

    def _calibrate(self, table: Table, folds: Sequence[FittedFold]) -> tuple[int, float]:
        """Find the power that makes held-out probabilities truest, and how many units told."""
        near = table.surroundings
        assert near is not None
        costs = _ITS_WORTH * 0.05 * np.log(_POWERS / _USUAL_POWER) ** 2
        # Pixels count alike, and all together as much as their units.
        tested_units, weight_of_a_pixel = 0, len(np.unique(table.unit)) / len(table.unit)
        for tested, predictor in folds:
            targets = np.flatnonzero(np.isin(near.rows, tested))
            if not len(targets):
                continue
            blend, rows = predictor.classifier, near.rows[targets]
            assert isinstance(blend, Blend)
            planes, smoothing = near.smoothing(targets, predictor.spatial.weights)
            shares = (smoothing @ blend.evidence(predictor.features(planes)).shares.T).T
            own = blend.evidence(predictor.features(table.values[rows].T))
            shares = shares * blend.own_say(own)
            shares /= shares.sum(axis=0)
            is_right = blend.classes_[shares.argmax(axis=0)] == table.label[rows]
            weights = near.weights[targets] * weight_of_a_pixel
            costs += [weights @ (sharpened(shares, p).max(axis=0) - is_right) ** 2 for p in _POWERS]
            tested_units += len(np.unique(table.unit[rows]))
        return tested_units, round(float(_POWERS[costs.argmin()]), 3)

    def _describe(self, blend: Blend, spatial: Spatial, calibrated_on: int) -> dict[str, Any]:
        """Record what was done, for `run.json` and the report."""
        context, trees = self.features[-1], blend.members_["trees"]
        assert isinstance(context, Context) and isinstance(trees, Forest)
        importance = trees.importance_
        ranked = np.argsort(-importance, kind="stable")[:_MOST_NAMED]
        return {
            "chosen": {
                "context": [sigma for sigma in context.context if sigma],
                "smooth": spatial.smooth,
                "context_share": round(blend.context_share, 3),
                "sharpness": blend.sharpness,
            },
            "series": blend.series,
            "weights": {name: round(weight, 3) for name, weight in blend.weights.items()},
            "calibrated_on": calibrated_on,
            "importance": {trees.features_[at]: round(float(importance[at]), 4) for at in ranked},
        }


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


def _balanced_draw(table: Table, rows: np.ndarray) -> np.ndarray:
    """Draw rows in proportion to the root of a class's size, and in it to that of a unit's size.

    The draw is systematic, so that a few more samples change it little. A row may come twice.
    """
    drawn, counts = [], np.bincount(table.part[rows])
    shares = np.sqrt(counts) / np.sqrt(counts).sum()
    total = min(3 * len(rows), _MOST_SAMPLES)
    for part in np.flatnonzero(counts):
        own = rows[table.part[rows] == part]
        _, unit, sizes = np.unique(table.unit[own], return_inverse=True, return_counts=True)
        running = np.cumsum(sizes[unit] ** -0.5)
        count = max(round(total * shares[part]), min(len(own), _LEAST_SAMPLES_A_CLASS))
        drawn.append(own[np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1])])
    return np.concatenate(drawn)
