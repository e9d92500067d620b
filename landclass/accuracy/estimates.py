"""Area-weighted accuracy and error-adjusted areas, from a stratified probability sample.

Every figure is a ratio of two indicators (Stehman 2014). Where the strata are the map's classes
and no finite-population correction is made, these are the estimators of Olofsson et al. (2014).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from landclass.accuracy.intervals import Z
from landclass.accuracy.matrix import ErrorMatrix, ratio


@dataclass(frozen=True)
class Strata:
    """`member` is each point's stratum. The others have one entry a stratum."""

    member: np.ndarray
    pixels: np.ndarray
    #: NaN where the ground area is unknown.
    hectares: np.ndarray
    #: Whether variances get the finite-population correction.
    finite: bool = False

    @property
    def points(self) -> np.ndarray:
        return np.bincount(self.member, minlength=len(self.pixels))

    @property
    def weights(self) -> np.ndarray:
        sizes = self.hectares if np.isfinite(self.hectares).all() else self.pixels
        return sizes / sizes.sum()

    def ratio(self, y: np.ndarray, x: np.ndarray) -> tuple[float, float]:
        """The population's ``sum(y) / sum(x)`` and its standard error; y implies x."""
        used = self.pixels > 0
        n, weights = self.points[used], self.weights[used]
        y_mean, x_mean = (
            ratio(np.bincount(self.member[v], minlength=len(used))[used], n) for v in (y, x)
        )
        value = ratio(weights @ y_mean, weights @ x_mean)
        # The variance of y - value x, given that y² = y = x y and x² = x
        spread = y_mean * (1 - 2 * value) + value**2 * x_mean - (y_mean - value * x_mean) ** 2
        unsampled = (1 - self.finite * n / self.pixels[used]).clip(0)
        terms = ratio(unsampled * spread.clip(0), n - 1)
        terms[n == self.pixels[used]] = np.nan_to_num(terms[n == self.pixels[used]])  # a census
        return float(value), float(ratio(np.sqrt(weights**2 @ terms), weights @ x_mean))


def estimate(
    mapped: np.ndarray, reference: np.ndarray, classes: int, strata: Strata
) -> dict[str, Any]:
    """From class positions. On the map, `classes` is unclassified and anything higher nodata."""
    on_map, right = mapped <= classes, mapped == reference
    weights = ratio(strata.weights, strata.points)[strata.member]
    if not strata.points[strata.pixels > 0].all():
        weights = weights * np.nan
    shares = ErrorMatrix.of(
        mapped[on_map], reference[on_map], classes, ratio(weights[on_map], weights[on_map].sum())
    )
    overall, overall_error = strata.ratio(right, on_map)
    figures: dict[str, Any] = {
        "points": on_map.sum(),
        "matrix": shares.cells,
        "unclassified": shares.unclassified,
        "overall": overall,
        "overall_se": overall_error,
        "overall_ci95": Z * overall_error,
        "f1": shares.f1,
        "quantity": shares.quantity,
        "allocation": shares.allocation,
    }
    by_class = {
        "users": lambda k: (right & (mapped == k), mapped == k),
        "producers": lambda k: (right & (mapped == k), on_map & (reference == k)),
        "area_proportion": lambda k: (on_map & (reference == k), on_map),
        "area_ha": lambda k: (on_map & (reference == k), np.ones(len(mapped), bool)),
    }
    for name, indicators in by_class.items():
        scale = strata.hectares.sum() if name == "area_ha" else 1
        values, errors = scale * np.array([strata.ratio(*indicators(k)) for k in range(classes)]).T
        figures |= {name: values, f"{name}_se": errors, f"{name}_ci95": Z * errors}
    return figures
