"""Thin adapters on scikit-learn. Their state is their samples, from which they are fitted anew."""

import warnings
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from landclass.classifiers.base import Classifier, Seed, Verdict, spreads, thinned
from landclass.errors import InputError
from landclass.settings import Count, Positive, Whole, as_list


@dataclass(kw_only=True, eq=False)
class Library(Classifier):
    """Past `samples` pixels, a seeded share of each class is used."""

    samples: Annotated[Whole, Field(ge=10)] = 100_000
    seed: Seed = 0

    def _estimator(self) -> Any:
        raise NotImplementedError

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        counts = np.bincount(y)
        if len(y) > self.samples:
            kept = thinned(y, np.maximum(counts * self.samples // len(y), 20), self.seed)
            self.notes_.append(
                f"{self.method} used {len(kept):,} of {len(y):,} training pixels. Raise 'samples' "
                "to use more."
            )
            X, y = X[kept], y[kept]
        scaled = getattr(self, "standardise", False)
        return {"X": X, "y": y, "centre": X.mean(axis=0) * scaled, "scale": spreads(X, scaled)}

    def _standard(self, X: np.ndarray, state: dict[str, np.ndarray]) -> np.ndarray:
        return (X - state["centre"]) / state["scale"]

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
        if not self.has_probabilities:
            return Verdict(self.estimator_.predict(X))
        shares = self.estimator_.predict_proba(X)
        return Verdict(shares.argmax(axis=1), shares.T)


@dataclass(kw_only=True, eq=False)
class RandomForest(Library):
    method = "random_forest"

    trees: Annotated[Count, Field(le=5000)] = 100
    depth: Count | None = None

    def _estimator(self) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(
            self.trees, max_depth=self.depth, random_state=self.seed, n_jobs=-1
        )


@dataclass(kw_only=True, eq=False)
class Svm(Library):
    method = "svm"
    has_probabilities = False

    samples: Annotated[Whole, Field(ge=10)] = 10_000
    c: Positive = 10
    gamma: Positive | None = None
    standardise: bool = True

    def _estimator(self) -> Any:
        from sklearn.svm import SVC

        return SVC(C=self.c, gamma=self.gamma or "scale")


@dataclass(kw_only=True, eq=False)
class NeuralNetwork(Library):
    method = "neural_network"

    samples: Annotated[Whole, Field(ge=10)] = 20_000
    hidden: Annotated[
        list[Annotated[Count, Field(le=2048)]], BeforeValidator(as_list), Field(max_length=8)
    ] = field(default_factory=lambda: [64])
    epochs: Annotated[Count, Field(le=10_000)] = 300
    standardise: bool = True

    def _estimator(self) -> Any:
        from sklearn.neural_network import MLPClassifier

        return MLPClassifier(
            self.hidden, max_iter=self.epochs, learning_rate_init=0.005, random_state=self.seed
        )


@dataclass(kw_only=True, eq=False)
class NearestNeighbour(Library):
    """A vote of the `k` nearest samples: 5, or 1 with `condense`.

    `condense` keeps only as many samples as the nearest one needs to get all of them right.
    """

    method = "nearest_neighbour"

    k: Annotated[Count, Field(le=1000)] | None = None
    condense: bool = False
    standardise: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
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
            self.notes_.append(f"Condensed {len(state['y']):,} samples to {len(kept):,}.")
            state |= {"X": state["X"][kept], "y": state["y"][kept]}
        return state

    def _estimator(self) -> Any:
        from sklearn.neighbors import KNeighborsClassifier

        return KNeighborsClassifier(self.k)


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
