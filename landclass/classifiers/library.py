"""Classifiers whose state is their samples, from which they are fitted anew on loading."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from landclass.classifiers.base import Scores, Verdict, spreads
from landclass.classifiers.kernel import UNSURE
from landclass.classifiers.shares import Sampled

_SCREENED_AT_ONCE = 4096


@dataclass(kw_only=True, eq=False)
class Library(Sampled):
    """A classifier that a library scores, in float64. Subclasses write `_scores`."""

    #: Rows a call: few enough for the processor's cache.
    batch: ClassVar[int] = 1 << 15

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        X, y = self._limited(X, y)
        scaled = getattr(self, "standardise", False)
        centre = X.mean(axis=0) if scaled else np.zeros(X.shape[1])
        return {"X": X, "y": y, "centre": centre, "scale": spreads(X, scaled)}

    def _standard(self, X: np.ndarray, state: dict[str, np.ndarray]) -> np.ndarray:
        return np.ascontiguousarray((X - state["centre"]) / state["scale"], np.float64)

    def _decide(self, X: np.ndarray) -> Verdict:
        X = self._standard(X, self.state_)
        scores = np.vstack(
            [self._scores(X[at : at + self.batch]) for at in range(0, len(X), self.batch)]
        )
        return Verdict(scores.argmax(axis=1), scores.T if self.has_probabilities else None)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        """Give (rows, parts) probabilities or votes for standardised (rows, features)."""
        raise NotImplementedError


@dataclass(kw_only=True, eq=False)
class Screened(Library):
    """A float32 kernel decides most pixels, and leaves to `_scores` those that it is unsure of."""

    def _screen(self, X: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Give the class of standardised (n, features), or `UNSURE`, as (n,) uint16.

        It also fills the (classes, n) `probabilities`, unless they are empty.
        """
        raise NotImplementedError

    def _settle(self, pixels: np.ndarray, which: np.ndarray | slice, scores: Scores) -> None:
        if len(pixels) != len(self.features_):  # the kernels check no bounds
            raise ValueError(f"{len(pixels)} features given, {len(self.features_)} expected")
        valid = np.arange(pixels.shape[1])[which]
        for start in range(0, len(valid), _SCREENED_AT_ONCE):
            part = valid[start : start + _SCREENED_AT_ONCE]
            X = self._standard(pixels.take(part, axis=1).T, self.state_)
            probabilities = np.empty((len(scores.probabilities), len(part)), np.float32)
            scores.winner[part] = self._screen(X, probabilities)
            scores.probabilities[:, part] = probabilities
        super()._settle(pixels, np.flatnonzero(scores.winner == UNSURE), scores)
