"""How many validation points to draw, and from which strata."""

import math
from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike


class Allocation(StrEnum):
    PROPORTIONAL = "proportional"
    EQUAL = "equal"
    NEYMAN = "neyman"


def sample_size(sizes: ArrayLike, expected: ArrayLike, target_se: float) -> int:
    """For overall accuracy, from expected user's accuracies (Olofsson et al. 2014, eq. 13)."""
    return math.ceil((np.sum(_spreads(sizes, expected)) / np.sum(sizes) / target_se) ** 2 - 1e-9)


def _spreads(sizes: ArrayLike, expected: ArrayLike) -> np.ndarray:
    return np.multiply(sizes, np.sqrt(np.multiply(expected, np.subtract(1, expected))))


def allocate(
    total: int, pixels: np.ndarray, expected: ArrayLike, rule: Allocation, minimum: int
) -> np.ndarray:
    """Share out `total` points by `rule`; each stratum gets `minimum`, if it has the pixels."""
    claims = {
        Allocation.PROPORTIONAL: pixels,
        Allocation.EQUAL: pixels > 0,
        Allocation.NEYMAN: _spreads(pixels, expected),
    }[rule].astype(float)
    floor, total = np.minimum(minimum, pixels), min(total, pixels.sum())
    low, high = 0.0, pixels.sum() / claims[claims > 0].min()
    for _ in range(200):  # the rate at which the bounded shares add up
        rate = (low + high) / 2
        low, high = (
            (rate, high) if np.clip(rate * claims, floor, pixels).sum() < total else (low, rate)
        )
    exact = np.clip(high * claims, floor, pixels)
    points = exact.astype(int)
    points[np.argsort(points - exact, kind="stable")[: max(total - points.sum(), 0)]] += 1
    return points
