"""The error matrix and the figures that follow from it. An undefined figure is NaN."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


def ratio(top: ArrayLike, bottom: ArrayLike) -> np.ndarray:
    top, bottom = np.broadcast_arrays(np.asarray(top, float), np.asarray(bottom, float))
    return np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom != 0)


@dataclass(frozen=True)
class ErrorMatrix:
    """Rows are map classes and columns reference classes, as counts or as shares of area.

    `unclassified` is one more row: reference pixels that the map rejected, which are errors.
    """

    cells: np.ndarray
    unclassified: np.ndarray

    @classmethod
    def of(
        cls,
        mapped: np.ndarray,
        reference: np.ndarray,
        classes: int,
        weights: np.ndarray | None = None,
    ) -> "ErrorMatrix":
        """From class positions; a mapped position of `classes` means unclassified."""
        pairs = mapped.astype(int) * classes + reference
        table = np.bincount(pairs, weights, (classes + 1) * classes).reshape(-1, classes)
        return cls(table[:-1], table[-1])

    @property
    def map_totals(self) -> np.ndarray:
        return self.cells.sum(axis=1)

    @property
    def reference_totals(self) -> np.ndarray:
        return self.cells.sum(axis=0) + self.unclassified

    @property
    def total(self) -> float:
        return float(self.reference_totals.sum())

    @property
    def overall(self) -> float:
        return float(ratio(self.cells.trace(), self.total))

    @property
    def users(self) -> np.ndarray:
        return ratio(self.cells.diagonal(), self.map_totals)

    @property
    def producers(self) -> np.ndarray:
        return ratio(self.cells.diagonal(), self.reference_totals)

    @property
    def f1(self) -> np.ndarray:
        return ratio(2 * self.cells.diagonal(), self.map_totals + self.reference_totals)

    @property
    def kappa(self) -> float:
        chance = ratio(self.map_totals, self.total) @ ratio(self.reference_totals, self.total)
        return float(ratio(self.overall - chance, 1 - chance))

    @property
    def quantity(self) -> float:
        """The disagreement that comes from wrong class totals (Pontius and Millones 2011)."""
        gaps = np.abs(self.map_totals - self.reference_totals).sum() + self.unclassified.sum()
        return float(ratio(gaps / 2, self.total))

    @property
    def allocation(self) -> float:
        """The rest of the disagreement, which comes from classes in wrong places."""
        spare = np.minimum(self.map_totals, self.reference_totals) - self.cells.diagonal()
        return float(ratio(spare.sum(), self.total))

    @property
    def exchange(self) -> float:
        """The part of `allocation` in which two classes trade places."""
        traded = np.minimum(self.cells, self.cells.T).sum() - self.cells.trace()
        return float(ratio(traded, self.total))

    def kappa_variance(self, mapped: np.ndarray, reference: np.ndarray, unit: np.ndarray) -> float:
        """Estimate kappa's variance from the samples behind the counts, and their units.

        With one sample a unit, this is the textbook variance for a simple random sample.
        """
        p = np.pad(np.vstack([self.cells, self.unclassified]), ((0, 0), (0, 1))) / self.total
        rows, columns = p.sum(axis=1), p.sum(axis=0)
        miss, rest = 1 - p.trace(), 1 - rows @ columns
        # The delta method: kappa's slope with respect to each cell
        slopes = ratio(np.eye(len(p)) * rest - miss * (columns[:, None] + rows), rest**2)
        influence = np.bincount(unit, slopes[mapped, reference] - np.sum(p * slopes))
        return float(influence @ influence / len(unit) ** 2)
