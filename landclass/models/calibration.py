"""Making `auto`'s confidence as true as held-out polygons allow."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from landclass.classifiers.blend import Blend, sharpened
from landclass.models.learner import FittedFold
from landclass.models.predictor import Predictor
from landclass.models.table import RADIUS, Surroundings, Table
from landclass.spatial.windows import local_sums

_POWERS = np.geomspace(0.2, 8, 33)
_DOUBTS = np.linspace(0, 0.9, 91)
# A few polygons tell little, so a fit is held near the usual power, and near no doubt. A series'
# shares are a product of two, and so are sharper to begin with.
_USUAL_POWER, _USUAL_POWER_OF_A_SERIES = 2.5, 1.45
_POWER_PENALTY, _DOUBT_PENALTY = 3, 5  # in squared errors of whole polygons


class Calibration(NamedTuple):
    """How many held-out `units` told, and the `sharpness` and `doubt` of a `Blend`."""

    units: int
    sharpness: float
    doubt: float


def calibrate(table: Table, folds: Sequence[FittedFold], series: bool) -> Calibration:
    """Find the settings that give held-out confidence the least squared error.

    A power alone cannot do that. A blend is too modest where its members partly disagree, and too
    sure of a whole field that is unlike any other of its class.
    """
    near = table.surroundings
    assert near is not None
    usual = _USUAL_POWER_OF_A_SERIES if series else _USUAL_POWER
    costs = _POWER_PENALTY * np.log(_POWERS[:, None] / usual) ** 2 + _DOUBT_PENALTY * _DOUBTS**2
    # Pixels count alike, and all together as much as their units.
    tested_units, weight_of_a_pixel = 0, len(np.unique(table.unit)) / len(table.unit)
    for tested, predictor in folds:
        targets = np.flatnonzero(np.isin(near.rows, tested))
        if not len(targets):
            continue
        rows, shares = near.rows[targets], _probabilities(predictor, near, targets)
        is_right = predictor.classifier.classes_[shares.argmax(axis=0)] == table.label[rows]
        weights = near.weights[targets] * weight_of_a_pixel
        for at, power in enumerate(_POWERS):
            top = sharpened(shares, power).max(axis=0)
            confidence = top + np.outer(_DOUBTS, 1 / len(shares) - top)
            costs[at] += (confidence - is_right) ** 2 @ weights
        tested_units += len(np.unique(table.unit[rows]))
    if not tested_units:
        return Calibration(0, 1.0, 0.0)
    best_power, best_doubt = np.unravel_index(costs.argmin(), costs.shape)
    sharpness, doubt = float(_POWERS[best_power]), float(_DOUBTS[best_doubt])
    return Calibration(tested_units, round(sharpness, 3), round(doubt, 2))


def _probabilities(predictor: Predictor, near: Surroundings, targets: np.ndarray) -> np.ndarray:
    """Give some targets' (classes, targets) probabilities, smoothed within their squares."""
    blend, side = predictor.classifier, 2 * RADIUS + 1
    assert isinstance(blend, Blend)
    squares = near.squares[targets].ravel()
    planes = np.where(squares >= 0, near.values[squares].T, np.nan)
    # The squares stand in one column. With weights that end at `RADIUS`, a centre sees its own.
    weights = np.pad(predictor.spatial.weights, RADIUS)
    weights = weights[len(weights) // 2 - RADIUS :][:side]
    smoother = partial(local_sums, shape=(len(targets) * side, side), weights=weights)
    scores = blend.score_pixels(predictor.features(planes), True, smoother=smoother)
    return scores.probabilities[:, side**2 // 2 :: side**2]
