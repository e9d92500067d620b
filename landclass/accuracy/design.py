"""How many validation points to draw, and from which strata."""

import math
from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike

_BISECTIONS = 200


class Allocation(StrEnum):
    """How points are shared among strata: by size, equally, or by size and expected error."""

    PROPORTIONAL = "proportional"
    EQUAL = "equal"
    NEYMAN = "neyman"


def sample_size(sizes: ArrayLike, expected: ArrayLike, target_se: float) -> int:
    """Return the number of points that overall accuracy needs (Olofsson et al. 2014, eq. 13).

    Parameters
    ----------
    sizes : array-like of shape (strata,)
        The strata's areas, in any unit.
    expected : array-like of shape (strata,)
        The user's accuracies that are expected, from 0 to 1.
    target_se : float
        The standard error to reach, as a share.

    Examples
    --------
    >>> sample_size([0.02, 0.015, 0.32, 0.645], [0.7, 0.6, 0.9, 0.95], target_se=0.01)
    641
    """
    spread = np.sum(_spreads(sizes, expected)) / np.asarray(sizes).sum()
    return math.ceil((spread / target_se) ** 2 - 1e-9)  # rounding error must not add a point


def _spreads(sizes: ArrayLike, expected: ArrayLike) -> np.ndarray:
    return np.multiply(sizes, np.sqrt(np.multiply(expected, np.subtract(1, expected))))


def allocate(
    total: int, pixels: np.ndarray, expected: ArrayLike, rule: Allocation, minimum: int
) -> np.ndarray:
    """Share out `total` points by `rule`. Each stratum gets `minimum`, if it has the pixels.

    `pixels`, the `expected` user's accuracies and the result have one entry a stratum.

    Examples
    --------
    >>> import numpy as np
    >>> allocate(100, np.array([9000, 1000]), 0.8, Allocation.PROPORTIONAL, minimum=30).tolist()
    [70, 30]
    """
    claims = {
        Allocation.PROPORTIONAL: pixels,
        Allocation.EQUAL: pixels > 0,
        Allocation.NEYMAN: _spreads(pixels, expected),
    }[rule].astype(float)
    floor = np.minimum(minimum, pixels)
    total = min(total, pixels.sum())
    low, high = 0.0, pixels.sum() / claims[claims > 0].min()
    for _ in range(_BISECTIONS):  # the rate at which the bounded shares add up
        rate = (low + high) / 2
        if np.clip(rate * claims, floor, pixels).sum() < total:
            low = rate
        else:
            high = rate
    exact = np.clip(high * claims, floor, pixels)
    points = exact.astype(int)
    left_over = max(total - points.sum(), 0)
    largest_remainders = np.argsort(points - exact, kind="stable")
    points[largest_remainders[:left_over]] += 1
    return points
