"""Classifiers whose compiled rule gives each class a share of a pixel, in float32."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from landclass._util.jit import compiled
from landclass._util.settings import Whole
from landclass.classifiers.base import Classifier, Scores, Seed, Verdict, thinned
from landclass.errors import plural

SampleLimit = Annotated[Whole, Field(ge=10)]

_FEWEST_OF_A_CLASS = 20
_BATCH = 1024  # pixels that stay in the first cache


@dataclass(kw_only=True, eq=False)
class Sampled(Classifier):
    """A classifier that, past `samples` pixels, learns from a seeded share of each class."""

    samples: SampleLimit = 100_000
    seed: Seed = 0

    def _limited(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if len(y) <= self.samples:
            return X, y
        most = np.maximum(np.bincount(y) * self.samples // len(y), _FEWEST_OF_A_CLASS)
        kept = thinned(y, most, self.seed)
        self.notes_.append(
            f"{self.method} used {len(kept):,} of {plural(len(y), 'training pixel')}. Raise "
            "'samples' to use more."
        )
        return X[kept], y[kept]


@dataclass(kw_only=True, eq=False)
class ByShares(Classifier):
    """Subclasses write `shares`. The class with the largest wins, or in a tie the first."""

    def shares(self, pixels: np.ndarray) -> np.ndarray:
        """Score (features, n) pixels as new (parts, n) float32, in proportion to probability."""
        raise NotImplementedError

    def _take_state(
        self, parameters: Mapping[str, Any], names: list[str], features: list[str]
    ) -> None:
        super()._take_state(parameters, names, features)
        whole = self.whole_
        has_every_class = whole.ndim == 1 and np.array_equal(np.unique(whole), self.classes_)
        if not has_every_class or (np.diff(whole) < 0).any():
            raise ValueError("the parameters and the legend hold different classes")

    def class_shares(self, pixels: np.ndarray) -> np.ndarray:
        """Give the `shares`, with the parts of each merged class summed."""
        shares = self.shares(pixels)
        if len(shares) == len(self.classes_):
            return shares
        return np.add.reduceat(shares, np.searchsorted(self.whole_, np.arange(len(self.classes_))))

    def score_pixels(
        self, pixels: np.ndarray, probabilities: bool = False, distance: bool = False
    ) -> Scores:
        shares = self.class_shares(pixels)
        winner = np.empty(pixels.shape[1], np.uint16)
        pick_winners(shares, np.ascontiguousarray(pixels), probabilities, winner)
        return Scores(winner, shares if probabilities else shares[:0], np.empty(0, np.float32))

    def _decide(self, X: np.ndarray) -> Verdict:
        scores = self.score_pixels(X.T, probabilities=True)
        return Verdict(scores.winner, scores.probabilities)


def softmax(scores: np.ndarray) -> np.ndarray:
    """Turn (classes, n) log odds, in place, into values in proportion to the probabilities."""
    with np.errstate(invalid="ignore"):
        scores -= scores.max(axis=0)
        # Anything less would become a denormal number, which is slow.
        return np.exp(np.maximum(scores, -60, out=scores), out=scores)


@compiled
def pick_winners(
    shares: np.ndarray, pixels: np.ndarray, normalise: bool, winner: np.ndarray
) -> None:
    """Fill `winner` as `Scores.winner`, and with `normalise` turn `shares` into probabilities."""
    best, total = np.empty(_BATCH, np.float32), np.empty(_BATCH, np.float32)
    for start in range(0, len(winner), _BATCH):
        label = winner[start : start + _BATCH]
        count = len(label)
        for at in range(count):
            label[at], best[at], total[at] = 0, -1, 0
        for feature in range(len(pixels)):
            values = pixels[feature, start : start + count]
            for at in range(count):
                total[at] += np.float32(values[at] - values[at])  # NaN unless it is finite
        for k in range(len(shares)):
            own = shares[k, start : start + count]
            # Taking maxima stores whole vectors. Storing only the winners' lanes would be slow.
            for at in range(count):
                share, so_far = own[at], best[at]
                label[at] = max(label[at], np.uint16(k * (share > so_far)))
                best[at] = max(so_far, share)
                total[at] += share
        for at in range(count):
            label[at] = max(label[at], np.uint16((len(shares) + 1) * np.isnan(total[at])))
        for k in range(len(shares) if normalise else 0):
            own = shares[k, start : start + count]
            for at in range(count):
                own[at] /= total[at]
