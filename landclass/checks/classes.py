"""Classes that one Gaussian cannot describe well."""

from collections.abc import Sequence

import numpy as np

from landclass.checks import Finding
from landclass.classifiers.mixture import grow_subclasses
from landclass.errors import listing

_PIXELS_PER_FEATURE = 10
_FEWEST_POLYGONS = 3
_LEAST_GROUP_SHARE = 0.15
_APART = 5  # standard deviations; cutting one Gaussian in two gives 2.7


def too_small(
    pixels: np.ndarray, units: np.ndarray, names: Sequence[str], features: int, noun: str
) -> list[Finding]:
    """Report classes with too few pixels for the number of `features`, or too few units.

    `pixels` and `units` hold a count for each class. `noun` is what the text calls a unit.
    """
    findings = []
    for counts, wanted, what in (
        (pixels, _PIXELS_PER_FEATURE * features, "pixel"),
        (units, _FEWEST_POLYGONS, noun),
    ):
        short = [f"'{name}' ({count})" for name, count in zip(names, counts) if 0 < count < wanted]
        if short:
            text = (
                f"There are too few {what}s of {listing(short, 10)}, so add training data until "
                f"each class has at least {wanted}."
            )
            findings.append(Finding("small", text))
    return findings


def multimodal(values: np.ndarray, name: str, pooled: np.ndarray) -> list[Finding]:
    """Report a class whose samples fall into two distinct groups.

    `values` holds its (samples, features) values, and `pooled` the (features, features)
    within-class covariance of all classes.
    """
    if len(values) < 2 * _PIXELS_PER_FEATURE * values.shape[1]:
        return []
    counts, means, covariances = grow_subclasses(values, 2, pooled)[-1]
    if len(counts) < 2 or counts.min() < _LEAST_GROUP_SHARE * counts.sum():
        return []
    gap = means[0] - means[1]
    spread = covariances.mean(axis=0) + 0.01 * pooled
    if gap @ np.linalg.solve(spread, gap) < _APART**2:
        return []
    text = (
        f"Class '{name}' falls into two distinct groups of pixels, the smaller with "
        f"{counts.min() / counts.sum():.0%}, so use 'classifier: auto' or "
        "'classifier: {method: maximum_likelihood, subclasses: auto}'."
    )
    return [Finding("multimodal", text)]
