"""How far apart Gaussian classes lie. Both measures run from 0 to 2."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from landclass.checks import Finding

POOR = 1.5
_MOST_FINDINGS = 3
_LARGEST_SUBSET = 5
_MOST_PAIRS = 1000
_WORK = 20_000  # class pairs compared for each size of subset


def _squares(gaps: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Return the squared Mahalanobis lengths of (..., features) gaps."""
    return np.sum(gaps * np.linalg.solve(covariances, gaps[..., None])[..., 0], axis=-1)


def jeffries_matusita(means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Return ``2 (1 - exp(-Bhattacharyya distance))`` for pairs of classes.

    Parameters
    ----------
    means : ndarray of shape (..., 2, features)
        The means of each pair.
    covariances : ndarray of shape (..., 2, features, features)
        Their covariances.

    Examples
    --------
    >>> import numpy as np
    >>> print(jeffries_matusita(np.array([[0.0], [4.0]]), np.ones((2, 1, 1))).round(3))
    1.729
    """
    middle = covariances.mean(axis=-3)
    shapes = np.linalg.slogdet(middle)[1] - np.linalg.slogdet(covariances)[1].mean(axis=-1)
    distance = _squares(means[..., 0, :] - means[..., 1, :], middle) / 8 + shapes / 2
    return -2 * np.expm1(-distance)


def transformed_divergence(means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Return ``2 (1 - exp(-divergence / 8))``, for the arguments of `jeffries_matusita`."""
    crossed = np.linalg.solve(covariances, covariances[..., ::-1, :, :]).trace(axis1=-2, axis2=-1)
    squares = _squares(means - means[..., ::-1, :], covariances)
    divergence = np.sum(crossed - means.shape[-1] + squares, axis=-1) / 2
    return -2 * np.expm1(-divergence / 8)


def pairwise(
    means: np.ndarray, covariances: np.ndarray, names: Sequence[str]
) -> list[dict[str, Any]]:
    """Measure both distances for every pair of classes, and list the least separable first.

    `means` is shaped (classes, features), and `covariances` (classes, features, features).
    """
    rows: list[tuple[float, float, list[int]]] = []
    for first in range(len(means) - 1):
        pairs = np.array([(first, second) for second in range(first + 1, len(means))])
        both = means[pairs], covariances[pairs]
        rows += zip(jeffries_matusita(*both), transformed_divergence(*both), pairs.tolist())
    return [
        {
            "classes": [names[at] for at in pair],
            "jeffries_matusita": jm,
            "transformed_divergence": td,
        }
        for jm, td, pair in sorted(rows)
    ]


def best_subsets(
    means: np.ndarray, covariances: np.ndarray, features: Sequence[str]
) -> list[dict[str, Any]]:
    """Find, for each size, the features of highest mean Jeffries-Matusita distance.

    The shapes are those of `pairwise`. The beam search tries every subset unless there are many.
    """
    pairs = np.array([*itertools.combinations(range(len(means)), 2)])
    step = math.ceil(len(pairs) / _MOST_PAIRS)
    pairs = pairs[::step]
    width = max(_WORK // (len(pairs) * len(features)), 1)

    def distances(subset: tuple[int, ...]) -> np.ndarray:
        at = list(subset)
        return jeffries_matusita(means[:, at][pairs], covariances[:, at][:, :, at][pairs])

    beam: list[tuple[int, ...]] = [()]
    best = []
    for _ in range(min(_LARGEST_SUBSET, len(features))):
        grown: set[tuple[int, ...]] = set()
        for old in beam:
            grown |= {tuple(sorted((*old, new))) for new in range(len(features)) if new not in old}
        candidates = sorted(grown)  # so that ties always fall the same way
        beam = sorted(candidates, key=lambda subset: -distances(subset).mean())[:width]
        found = distances(beam[0])
        best.append(
            {
                "features": [features[at] for at in beam[0]],
                "mean": found.mean(),
                "least": found.min(),
            }
        )
    return best


def overlapping(pairs: Sequence[dict[str, Any]]) -> list[Finding]:
    """Report the first few of the pairs from `pairwise`, if they are hard to tell apart."""
    findings = []
    for pair in pairs[:_MOST_FINDINGS]:
        first, second = pair["classes"]
        distance = pair["jeffries_matusita"]
        if distance < POOR:
            text = (
                f"Classes '{first}' and '{second}' overlap (Jeffries-Matusita {distance:.2f} of "
                "2), so add a second season or texture, or merge them."
            )
            findings.append(Finding("overlapping", text))
    return findings
