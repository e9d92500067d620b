"""Area-weighted accuracy and error-adjusted areas, from a stratified probability sample.

Every figure is a ratio of two indicators (Stehman 2014). Where the strata are the map's classes
and no finite-population correction is made, these are the estimators of Olofsson et al. (2014).
A point where the map has no data stays in the sample, with both indicators 0 (domain estimation).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from landclass.accuracy.bounds import upper_bound
from landclass.accuracy.intervals import Z
from landclass.accuracy.matrix import ErrorMatrix, ratio

#: Strata without a point may make up this share of the map. The intervals then allow for anything
#: in them. Beyond it, nothing is estimated.
MOST_UNSAMPLED = 0.02


class Share(NamedTuple):
    """A share to estimate: the `hits` among the `counted` points, both masks of the points.

    `can_hit` and `can_miss` are masks of the strata that can hold either kind of point.
    """

    hits: np.ndarray
    counted: np.ndarray
    can_hit: np.ndarray
    can_miss: np.ndarray


@dataclass(frozen=True)
class Strata:
    """The design of a stratified sample.

    `member` holds each point's stratum. `pixels` and `hectares` hold each stratum's size.

    Examples
    --------
    >>> import numpy as np
    >>> strata = Strata(np.array([0, 0, 1, 1]), np.array([900, 100]), np.array([81.0, 9.0]))
    >>> round(strata.share(np.array([True, True, True, False])), 2)
    0.95
    """

    member: np.ndarray
    pixels: np.ndarray
    #: NaN where the ground area is unknown.
    hectares: np.ndarray
    #: Whether variances get the finite-population correction: all but the map's own classes do.
    finite: bool = False

    @cached_property
    def points(self) -> np.ndarray:
        """The number of points in each stratum."""
        return np.bincount(self.member, minlength=len(self.pixels))

    @cached_property
    def weights(self) -> np.ndarray:
        """Each stratum's share of the ground area, or of the pixels if that is unknown."""
        sizes = self.hectares if np.isfinite(self.hectares).all() else self.pixels
        return sizes / sizes.sum()

    @cached_property
    def sampled(self) -> np.ndarray:
        """Whether each stratum has both pixels and points."""
        return (self.points > 0) & (self.pixels > 0)

    @cached_property
    def _undrawn(self) -> np.ndarray:
        """The finite-population correction of each sampled stratum."""
        if not self.finite:
            return np.ones(self.sampled.sum())
        return (1 - self.points[self.sampled] / self.pixels[self.sampled]).clip(0)

    def _counts(self, chosen: np.ndarray) -> np.ndarray:
        return np.bincount(self.member[chosen], minlength=len(self.pixels))[self.sampled]

    def share(self, chosen: np.ndarray) -> float:
        """Estimate the share of all the strata's area that the chosen points stand for."""
        means = self._counts(chosen) / self.points[self.sampled]
        return float(self.weights[self.sampled] @ means)

    def leave_gaps(self, on_map: np.ndarray) -> bool:
        """Tell whether too much of the map may lie in strata that have no point."""
        unsampled = self.weights[~self.sampled].sum()
        return bool(unsampled > MOST_UNSAMPLED * (unsampled + self.share(on_map)))

    def ratio(self, y: np.ndarray, x: np.ndarray) -> tuple[float, float]:
        """Estimate the population's ``sum(y) / sum(x)`` and its standard error; y implies x."""
        n = self.points[self.sampled]
        weights = self.weights[self.sampled]
        y_mean, x_mean = self._counts(y) / n, self._counts(x) / n
        value = ratio(weights @ y_mean, weights @ x_mean)
        # The variance of y - value x, given that y² = y = x y and x² = x
        spread = y_mean * (1 - 2 * value) + value**2 * x_mean - (y_mean - value * x_mean) ** 2
        terms = ratio(self._undrawn * spread.clip(0), n - 1)
        census = n == self.pixels[self.sampled]
        terms[census] = np.nan_to_num(terms[census])
        return float(value), float(ratio(np.sqrt(weights**2 @ terms), weights @ x_mean))

    def interval(self, share: Share) -> tuple[float, float] | None:
        """Return the 95% interval of a share, or None if no point counts towards it."""
        base = self.share(share.counted)
        if not base:
            return None
        hits = self._counts(share.hits)
        misses = self._counts(share.counted & ~share.hits)
        design = self.points[self.sampled], self.weights[self.sampled], self._undrawn

        def upper(these: np.ndarray, others: np.ndarray, possible: np.ndarray) -> float:
            end = upper_bound(these, others, *design, possible[self.sampled])
            unknown = self.weights[possible & ~self.sampled].sum()
            return float((end * base + unknown) / (base + unknown))

        value = self.share(share.hits) / base
        low = 1 - upper(misses, hits, share.can_miss)
        high = upper(hits, misses, share.can_hit)
        return min(low, value), max(high, value)


def estimate(
    mapped: np.ndarray,
    reference: np.ndarray,
    classes: int,
    strata: Strata,
    hectares: float | None = None,
    usable: bool = True,
) -> dict[str, Any]:
    """Estimate accuracies and class areas for the part of the strata that the map covers.

    Parameters
    ----------
    mapped, reference : ndarray of shape (points,)
        Class positions. On the map, `classes` is unclassified and anything higher is no data.
    classes : int
        The number of classes.
    strata : Strata
        The design of the whole sample.
    hectares : float, optional
        The area of that part, to which the class areas then add up. By default it is estimated.
    usable : bool
        If false, the points' weights are unknown, and so is every figure.

    Returns
    -------
    dict
        The `estimates` of `accuracy.json`, with NaN or None where a figure is undefined.
    """
    on_map = mapped <= classes
    points = on_map.sum()
    if not usable or strata.leave_gaps(on_map):
        on_map = np.zeros(len(mapped), bool)  # no point counts, so every ratio is undefined
    right = on_map & (mapped == reference)
    weights = ratio(strata.weights, strata.points)[strata.member[on_map]]
    cells = ErrorMatrix.of(mapped[on_map], reference[on_map], classes, weights)
    shares = ErrorMatrix(ratio(cells.cells, cells.total), ratio(cells.unclassified, cells.total))

    anywhere = np.ones(len(strata.pixels), bool)
    overall, overall_error = strata.ratio(right, on_map)
    figures: dict[str, Any] = {
        "points": points,
        "matrix": shares.cells,
        "unclassified": shares.unclassified,
        "overall": overall,
        "overall_se": overall_error,
        "overall_ci95": Z * overall_error,
        "overall_interval": strata.interval(Share(right, on_map, anywhere, anywhere)),
        "f1": shares.f1,
        "quantity": shares.quantity,
        "allocation": shares.allocation,
    }

    area_base = on_map
    if hectares is None:
        hectares = strata.hectares.sum()
        area_base = np.full(len(mapped), on_map.any())
    users, producers, proportions, areas = [], [], [], []
    for at in range(classes):
        shown = on_map & (mapped == at)
        present = on_map & (reference == at)
        with_class, with_others = _strata_showing(strata, shown)
        users.append(Share(shown & present, shown, with_class, with_class))
        producers.append(Share(shown & present, present, with_class, with_others))
        proportions.append(Share(present, on_map, anywhere, anywhere))
        areas.append(Share(present, area_base, anywhere, anywhere))
    figures |= _by_class("users", users, strata)
    figures |= _by_class("producers", producers, strata)
    figures |= _by_class("area_proportion", proportions, strata)
    figures |= _by_class("area_ha", areas, strata, hectares)
    figures["hectares"] = figures["area_ha"].sum()
    return figures


def _strata_showing(strata: Strata, shown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark the strata in which the map can show a class, and those where it can show another."""
    if strata.finite:
        anywhere = np.ones(len(strata.pixels), bool)
        return anywhere, anywhere
    own = np.bincount(strata.member[shown], minlength=len(strata.pixels)) > 0
    if not own.any():
        return ~strata.sampled, ~own
    return own, ~own


def _by_class(name: str, shares: list[Share], strata: Strata, scale: float = 1) -> dict[str, Any]:
    ratios = [strata.ratio(share.hits, share.counted) for share in shares]
    values, errors = scale * np.array(ratios).T
    intervals: list[tuple[float, float] | None] = []
    for share in shares:
        ends = strata.interval(share)
        if ends is None or np.isnan(scale):
            intervals.append(None)
        else:
            intervals.append((scale * ends[0], scale * ends[1]))
    return {
        name: values,
        f"{name}_se": errors,
        f"{name}_ci95": Z * errors,
        f"{name}_interval": intervals,
    }
