"""Thin adapters on scikit-learn. Their state is their samples, from which they are fitted anew."""

import warnings
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from landclass._util.notes import Remark
from landclass._util.settings import Count, Positive, Whole
from landclass.classifiers.base import Verdict, spreads
from landclass.classifiers.shares import Sampled
from landclass.errors import InputError

_MOST_TREE_FEATURES = 15  # past that, a tree prunes too little to beat brute force


@dataclass(kw_only=True, eq=False)
class Library(Sampled):
    """A classifier that a scikit-learn estimator scores."""

    precision: ClassVar[type] = np.float32
    #: Rows a call: few enough for the processor's cache.
    batch: ClassVar[int] = 1 << 15

    def _estimator(self) -> Any:
        raise NotImplementedError

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        X, y = self._limited(X, y)
        scaled = getattr(self, "standardise", False)
        centre = X.mean(axis=0) if scaled else np.zeros(X.shape[1])
        return {"X": X, "y": y, "centre": centre, "scale": spreads(X, scaled)}

    def _standard(self, X: np.ndarray, state: dict[str, np.ndarray]) -> np.ndarray:
        return ((X - state["centre"]) / state["scale"]).astype(self.precision, order="C")

    def _restore(self) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Stochastic Optimizer|The number of unique classes")
            self.estimator_ = self._estimator().fit(
                self._standard(self.state_["X"], self.state_), self.state_["y"]
            )
        if "n_jobs" in self.estimator_.get_params():
            self.estimator_.set_params(n_jobs=1)  # from here on, the windows are the parallelism

    def _decide(self, X: np.ndarray) -> Verdict:
        X = self._standard(X, self.state_)
        scores = np.vstack(
            [self._scores(X[at : at + self.batch]) for at in range(0, len(X), self.batch)]
        )
        return Verdict(scores.argmax(axis=1), scores.T if self.has_probabilities else None)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        """(rows, classes) probabilities or votes."""
        return self.estimator_.predict_proba(X)


@dataclass(kw_only=True, eq=False)
class Svm(Library):
    """Choose by support vector machines with a Gaussian kernel, one for each pair of classes.

    Parameters
    ----------
    c : float
        The penalty on samples that lie on the wrong side of the margin.
    gamma : float, optional
        The kernel is ``exp(-gamma d²)``. The default is 1 / (features x variance).
    standardise : bool
        Whether to divide each feature by its standard deviation first.
    samples : int
        Past this many training samples, a random share of each class is used.
    seed : int
        Seeds all that is random.

    Examples
    --------
    >>> from landclass.classifiers import Svm
    >>> X = [[1, 8], [2, 9], [3, 7], [8, 1], [9, 3], [7, 2]]
    >>> y = ["crop", "crop", "crop", "sand", "sand", "sand"]
    >>> Svm().fit(X, y).predict([[2, 8], [8, 2]]).tolist()
    ['crop', 'sand']
    """

    method = "svm"
    precision, batch = np.float64, 128
    has_probabilities = False

    samples: Annotated[Whole, Field(ge=10)] = 10_000
    c: Positive = 10
    gamma: Positive | None = None
    standardise: bool = True

    def _estimator(self) -> Any:
        from sklearn.svm import SVC

        spread = self._standard(self.state_["X"], self.state_).var() or 1
        return SVC(C=self.c, gamma=self.gamma or 1 / (len(self.features_) * spread))

    def _scores(self, X: np.ndarray) -> np.ndarray:
        """The votes of `SVC.predict`, by matrix products: that takes one pixel at a time."""
        svc = self.estimator_
        kernel = svc.support_vectors_ @ (2 * svc.gamma * X.T) - svc.gamma * np.sum(X * X, axis=1)
        kernel -= svc.gamma * np.sum(svc.support_vectors_**2, axis=1)[:, None]
        ends = np.cumsum(svc.n_support_)[:-1]
        parts = zip(
            np.split(svc.dual_coef_, ends, axis=1), np.split(np.exp(kernel, out=kernel), ends)
        )
        sums = np.array([weights @ own for weights, own in parts])  # (class, opponent, row)
        first, second = np.triu_indices(len(sums), 1)
        margins = sums[first, second - 1] + sums[second, first] + svc.intercept_[:, None]
        wins = margins > 0 if len(sums) > 2 else margins < 0  # it turns the sign for two classes
        classes = np.eye(len(sums))
        return wins.T @ classes[first] + ~wins.T @ classes[second]


@dataclass(kw_only=True, eq=False)
class NearestNeighbour(Library):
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
    precision = np.float64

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

    def _estimator(self) -> Any:
        from sklearn.neighbors import KNeighborsClassifier

        return KNeighborsClassifier(self.k, algorithm="brute")

    def _restore(self) -> None:
        from scipy.spatial import KDTree

        super()._restore()
        self._tree = KDTree(self._standard(self.state_["X"], self.state_), 32)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        if X.shape[1] > _MOST_TREE_FEATURES:
            return super()._scores(X)
        nearest = self._tree.query(X, [*range(1, self.estimator_.n_neighbors + 1)])[1]
        return np.eye(len(self.whole_))[self.state_["y"][nearest]].mean(axis=1)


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
