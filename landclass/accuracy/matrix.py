"""The error matrix and the figures that follow from it. An undefined figure is NaN."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


def ratio(top: ArrayLike, bottom: ArrayLike) -> np.ndarray:
    """Divide element by element, with NaN where `bottom` is 0."""
    top, bottom = np.broadcast_arrays(np.asarray(top, float), np.asarray(bottom, float))
    return np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom != 0)


@dataclass(frozen=True)
class ErrorMatrix:
    """A map's classes against the reference classes, as counts or as shares of area.

    Attributes
    ----------
    cells : ndarray of shape (classes, classes)
        Rows are map classes and columns reference classes.
    unclassified : ndarray of shape (classes,)
        One more row: the reference pixels that the map rejected, which are errors.

    Examples
    --------
    >>> import numpy as np
    >>> mapped, reference = np.array([0, 0, 1, 1]), np.array([0, 1, 1, 1])
    >>> errors = ErrorMatrix.of(mapped, reference, classes=2)
    >>> errors.cells.tolist()
    [[1, 1], [0, 2]]
    >>> errors.overall, errors.users.tolist()
    (0.75, [0.5, 1.0])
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
    ) -> ErrorMatrix:
        """Count (samples,) class positions. A mapped position of `classes` is unclassified."""
        pairs = mapped.astype(int) * classes + reference
        table = np.bincount(pairs, weights, (classes + 1) * classes).reshape(-1, classes)
        return cls(cells=table[:classes], unclassified=table[classes])

    @property
    def map_totals(self) -> np.ndarray:
        """How much the map gives to each class: the row sums."""
        return self.cells.sum(axis=1)

    @property
    def reference_totals(self) -> np.ndarray:
        """How much the reference gives to each class, with what the map left unclassified."""
        return self.cells.sum(axis=0) + self.unclassified

    @property
    def total(self) -> float:
        return float(self.reference_totals.sum())

    @property
    def overall(self) -> float:
        """The share of the total on which map and reference agree."""
        return float(ratio(self.cells.trace(), self.total))

    @property
    def users(self) -> np.ndarray:
        """Each class's user's accuracy: the share of what is mapped as it that is right."""
        return ratio(self.cells.diagonal(), self.map_totals)

    @property
    def producers(self) -> np.ndarray:
        """Each class's producer's accuracy: the share of its reference that the map finds."""
        return ratio(self.cells.diagonal(), self.reference_totals)

    @property
    def f1(self) -> np.ndarray:
        """Each class's harmonic mean of user's and producer's accuracy."""
        return ratio(2 * self.cells.diagonal(), self.map_totals + self.reference_totals)

    @property
    def kappa(self) -> float:
        """Cohen's kappa: the agreement beyond chance, as a share of the most that is possible."""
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
        # The unclassified row gets an empty column, so that the table is square.
        table = np.pad(np.vstack([self.cells, self.unclassified]), ((0, 0), (0, 1)))
        shares = table / self.total
        rows, columns = shares.sum(axis=1), shares.sum(axis=0)
        disagreement = 1 - shares.trace()
        chance_disagreement = 1 - rows @ columns
        # The delta method: kappa's slope with respect to each cell
        diagonal = np.eye(len(shares)) * chance_disagreement
        slopes = ratio(diagonal - disagreement * (columns[:, None] + rows), chance_disagreement**2)
        influence = np.bincount(unit, slopes[mapped, reference] - np.sum(shares * slopes))
        return float(influence @ influence / len(unit) ** 2)
