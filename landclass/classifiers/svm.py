"""Support vector machines: fitted by scikit-learn, and scored by a kernel."""

import warnings
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
lazy from sklearn.svm import SVC

from landclass._util.settings import Positive, Whole
from landclass.classifiers.library import Screened
lazy from landclass.classifiers.svm_kernel import Machines


@dataclass(kw_only=True, eq=False)
class Svm(Screened):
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
    batch = 128
    has_probabilities = False

    samples: Annotated[Whole, Field(ge=10)] = 10_000
    c: Positive = 10
    gamma: Positive | None = None
    standardise: bool = True

    def _restore(self) -> None:
        X = self._standard(self.state_["X"], self.state_)
        gamma = self.gamma or 1 / (len(self.features_) * (X.var() or 1))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            self.estimator_ = SVC(C=self.c, gamma=gamma).fit(X, self.state_["y"])
        self._machines = Machines(self.estimator_, self.whole_)

    def _screen(self, X: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        return self._machines.winners(X)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        """Count the votes of `SVC.predict` by matrix products, since that is slow."""
        svc = self.estimator_
        # Far from the origin, the products would round away the distances.
        centre = svc.support_vectors_[0]
        X, vectors = X - centre, svc.support_vectors_ - centre
        kernel = vectors @ (2 * svc.gamma * X.T) - svc.gamma * np.sum(X * X, axis=1)
        kernel -= svc.gamma * np.sum(vectors**2, axis=1)[:, None]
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
