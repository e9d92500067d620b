"""`method: auto`: fitting a blend with context, and calibrating it on held-out polygons."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from landclass.classifiers.blend import Blend, plausibility, sharpened
from landclass.classifiers.trees.classifiers import Forest
from landclass.features import Feature, make_feature, outputs_of
from landclass.features.base import Expression
from landclass.features.context import Context
from landclass.models.learner import FittedFold, Learner
from landclass.models.predictor import Predictor
from landclass.models.table import Table
from landclass.spatial import Spatial

#: In pixels, and the same for every scene, so that the maps of two dates can be compared.
CONTEXT_SIGMAS = 1.5, 5.0
SMOOTHING = 1.0

_MOST_SAMPLES = 4000
_LEAST_SAMPLES_A_CLASS = 20
# The weight of context falls as there come to be many features for each polygon of a class.
_FEATURES_A_UNIT, _CONTEXT_SHARES = (3, 7), (0.65, 0.1)
_POWERS = np.geomspace(0.2, 8, 33)
_USUAL_POWER, _ITS_WORTH = 1.2, 2  # what is assumed before any polygon is seen, in polygons
_MOST_NAMED = 10


def with_context(features: Sequence[Feature]) -> list[Feature]:
    """End some features with the context that `auto` needs. A user's own gives the sigmas."""
    own = [feature for feature in features if not isinstance(feature, Context)]
    asked = next((feature for feature in features if isinstance(feature, Context)), None)
    if asked is None:
        texts = [feature.expression for feature in own if isinstance(feature, Expression)]
        asked = Context(context=list(CONTEXT_SIGMAS), of=texts or None)
    sigmas = [0, *(sigma for sigma in asked.context if sigma)]
    own = own or [make_feature(text) for text in asked.of or ()]
    return [*own, replace(asked, context=sigmas, logs=True)]


@dataclass(frozen=True)
class AutoLearner(Learner):
    """Learns a `Blend` from features that `with_context` has completed."""

    needs_surroundings = True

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
        return replace(predictor, selection=self._describe(blend, units))

    def _fit(self, table: Table, rows: np.ndarray) -> Predictor:
        *own, context = self.features
        assert isinstance(context, Context)
        own_count = len(outputs_of(own))
        units_a_class = len(np.unique(table.unit[rows])) / len(np.unique(table.label[rows]))
        blend = Blend(
            own=own_count,
            logs=len(context.inputs_),
            context_share=float(
                np.interp(own_count / units_a_class, _FEATURES_A_UNIT, _CONTEXT_SHARES)
            ),
            reject=self.classifier.reject,
            seed=self.classifier.seed,
        )
        plain = Learner(self.legend, self.features, blend, self._spatial, self.compute)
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
            mixture = blend.evidence(predictor.features(table.values[rows].T)).mixture
            shares = shares * plausibility(mixture.probabilities)
            shares /= shares.sum(axis=0)
            is_right = blend.classes_[shares.argmax(axis=0)] == table.label[rows]
            weights = near.weights[targets] * weight_of_a_pixel
            costs += [weights @ (sharpened(shares, p).max(axis=0) - is_right) ** 2 for p in _POWERS]
            tested_units += len(np.unique(table.unit[rows]))
        return tested_units, round(float(_POWERS[costs.argmin()]), 3)

    def _describe(self, blend: Blend, calibrated_on: int) -> dict[str, Any]:
        """Record what was done, for `run.json` and the report."""
        context, trees = self.features[-1], blend.members_["trees"]
        assert isinstance(context, Context) and isinstance(trees, Forest)
        importance = trees.importance_
        ranked = np.argsort(-importance, kind="stable")[:_MOST_NAMED]
        return {
            "chosen": {
                "context": [sigma for sigma in context.context if sigma],
                "smooth": self._spatial.smooth,
                "context_share": round(blend.context_share, 3),
                "sharpness": blend.sharpness,
            },
            "weights": {name: round(weight, 3) for name, weight in blend.weights.items()},
            "calibrated_on": calibrated_on,
            "importance": {trees.features_[at]: round(float(importance[at]), 4) for at in ranked},
        }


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
