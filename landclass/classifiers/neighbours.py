"""The vote of the nearest samples."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
lazy from scipy.spatial import KDTree

from landclass._util.notes import Remark
from landclass._util.settings import Count
from landclass.classifiers.library import Screened
from landclass.errors import InputError
lazy from landclass.classifiers.neighbours_index import SampleIndex

_LEAF_SAMPLES = 32  # it decides between samples that are equally near, so stored models need it


@dataclass(kw_only=True, eq=False)
class NearestNeighbour(Screened):
    """Choose by a vote of the nearest samples.

    Parameters
    ----------
    k : int, optional
        How many neighbours vote: 5 by default, or 1 with `condense`.
    condense : bool
        Keep only as many samples as the nearest one needs to get all of them right.
    standardise : bool
        Whether to divide each feature by its standard deviation first.
    samples : int
        Past this many training samples, a random share of each class is used.
    seed : int
        Seeds all that is random.

    Examples
    --------
    >>> from landclass.classifiers import NearestNeighbour
    >>> X = [[1, 8], [2, 9], [3, 7], [8, 1], [9, 3], [7, 2]]
    >>> y = ["crop", "crop", "crop", "sand", "sand", "sand"]
    >>> NearestNeighbour(k=3).fit(X, y).predict([[2, 8], [8, 2]]).tolist()
    ['crop', 'sand']
    """

    method = "nearest_neighbour"

    k: Annotated[Count, Field(le=1000)] | None = None
    condense: bool = False
    standardise: bool = True

    def _check_options(self) -> None:
        if self.condense and (self.k or 1) > 1:
            raise InputError(
                "condensed samples keep the boundaries for 'k: 1' only. Remove 'k' or 'condense'."
            )
        self.k = self.k or (1 if self.condense else 5)

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        state = super()._fit(X, y)
        if (self.k or 1) > len(state["y"]):
            raise InputError(
                f"'k' is {self.k}, but there are only {len(state['y'])} samples. Lower it."
            )
        if self.condense:
            kept = _condensed(self._standard(state["X"], state), state["y"], self.seed)
            self.notes_.append(Remark(f"Condensed {len(state['y']):,} samples to {len(kept):,}."))
            state |= {"X": state["X"][kept], "y": state["y"][kept]}
        return state

    def _restore(self) -> None:
        X, y, k = self._standard(self.state_["X"], self.state_), self.state_["y"], self.k or 1
        # The kernel checks no bounds, and these may come from a file.
        labels = self.whole_[y]
        has_classes = np.isin(labels, range(len(self.classes_))).all()
        if X.shape != (len(y), len(self.features_)) or y.ndim > 1 or k > len(y) or not has_classes:
            raise ValueError("the samples' shapes disagree")
        self._tree = KDTree(X, _LEAF_SAMPLES)
        has_parts = len(self.whole_) > len(self.classes_)
        self._index = SampleIndex(X, labels, len(self.classes_), k, first_wins_ties=not has_parts)

    def _screen(self, X: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        return self._index.vote(X, probabilities)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        k = self._index.k  # the option may be None
        # A few bands of bytes leave many ties to settle, but their pixels repeat too.
        distinct, copy_of = _distinct_rows(X)
        _, nearest = self._tree.query(distinct, k)
        count, parts = len(distinct), len(self.whole_)
        cells = self.state_["y"][nearest].reshape(count, -1) + parts * np.arange(count)[:, None]
        votes = np.bincount(cells.ravel(), minlength=count * parts).reshape(count, parts)
        return votes[copy_of] / k


def _distinct_rows(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the distinct rows and each row's place among them, far faster than `np.unique`."""
    order = np.lexsort(X.T)
    is_new = np.r_[True, np.diff(X[order], axis=0).any(axis=1)]
    copy_of = np.empty(len(X), int)
    copy_of[order] = np.cumsum(is_new) - 1
    return X[order[is_new]], copy_of


def _condensed(X: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    """Hart's rule: keep adding a sample that the kept ones get wrong."""
    order = np.random.default_rng(seed).permutation(len(y))
    planes, y = np.ascontiguousarray(X[order].T), y[order]
    least, wrong, kept = np.full(len(y), np.inf), np.ones(len(y), bool), np.zeros(len(y), bool)
    while (waiting := wrong & ~kept).any():
        new = waiting.argmax()
        kept[new] = True
        gaps = planes - planes[:, new, None]
        squares = np.einsum("pn,pn->n", gaps, gaps)
        nearer = squares < least
        least[nearer], wrong[nearer] = squares[nearer], y[nearer] != y[new]
    return np.sort(order[kept])
