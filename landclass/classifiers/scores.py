"""What a classifier answers: a rule's verdict on valid pixels, and the scores of all pixels."""

from typing import NamedTuple

import numpy as np


class Scores(NamedTuple):
    """The scores of n pixels against K classes.

    Attributes
    ----------
    winner : (n,) uint16
        A class's position, K if the pixel is unclassified, or K + 1 if it is invalid.
    probabilities : (K, n) float32
        NaN where the pixel is invalid. It is empty unless it was asked for.
    distance : (n,) float32
        The distance to the winning class. It is NaN or empty as `probabilities` is.

    Examples
    --------
    >>> from landclass.classifiers import Scores
    >>> Scores.blank(5, 3, probabilities=True, distance=False).probabilities.shape
    (3, 5)
    """

    winner: np.ndarray
    probabilities: np.ndarray
    distance: np.ndarray

    @classmethod
    def blank(cls, count: int, classes: int, probabilities: bool, distance: bool) -> Scores:
        """Allocate the scores of `count` pixels, without filling them."""
        return cls(
            np.empty(count, np.uint16),
            np.empty((classes if probabilities else 0, count), np.float32),
            np.empty(count if distance else 0, np.float32),
        )


class Verdict(NamedTuple):
    """A rule's answer for n valid pixels and K classes.

    Attributes
    ----------
    winner : (n,) int
        The position of each pixel's best class, even if the pixel is rejected.
    probabilities, distances : (K, n) float, optional
        For a rule that has them.
    rejected : (n,) bool, optional
        True where a pixel is to be left unclassified.

    Examples
    --------
    >>> import numpy as np
    >>> from landclass.classifiers.base import Verdict
    >>> distances = np.array([[1.0, 4.0], [3.0, 2.0]])
    >>> Verdict(distances.argmin(axis=0), distances=distances).distance_to(np.array([1, 1]))
    array([3., 2.])
    """

    winner: np.ndarray
    probabilities: np.ndarray | None = None
    distances: np.ndarray | None = None
    rejected: np.ndarray | None = None

    @property
    def class_counts(self) -> set[int]:
        """How many classes its tables have rows for. With no table, the set is empty."""
        return {len(table) for table in (self.probabilities, self.distances) if table is not None}

    def distance_to(self, positions: np.ndarray) -> np.ndarray:
        """Pick each pixel's distance to a class, or if it is unclassified, to its best class."""
        assert self.distances is not None
        chosen = np.where(positions < len(self.distances), positions, self.winner)
        return self.distances[chosen, np.arange(len(positions))]

    def merged(self, whole: np.ndarray) -> Verdict:
        """Bring together the parts of merged classes. `whole` is each part's class, ascending."""
        first_parts = np.searchsorted(whole, np.arange(whole[-1] + 1))
        winner, probabilities, distances = whole[self.winner], None, None
        if self.probabilities is not None:
            probabilities = np.add.reduceat(self.probabilities, first_parts)
            winner = probabilities.argmax(axis=0)
        if self.distances is not None:
            distances = np.minimum.reduceat(self.distances, first_parts)
        return self._replace(winner=winner, probabilities=probabilities, distances=distances)
