"""Likelihoods read from a histogram of each class, with no assumption about its shape."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from landclass._util.settings import Whole
from landclass.classifiers.base import Classifier, Verdict
from landclass.classifiers.priors import Priors, prior_shares
from landclass.errors import InputError

MAX_FEATURES = 8
MAX_CELLS = 1 << 24


@dataclass(kw_only=True, eq=False)
class Histogram(Classifier):
    """Choose the likeliest class in a pixel's cell of a histogram. An empty cell is unclassified.

    Parameters
    ----------
    bins : int, optional
        How many equal steps span each feature's training range. More samples get more by default.
    priors : "equal", "samples", "root" or dict
        The prior weights: alike, by the sample counts, by the roots of those, or by class name.

    Examples
    --------
    >>> from landclass.classifiers import Histogram
    >>> X = [[1, 8], [2, 9], [3, 7], [8, 1], [9, 3], [7, 2]]
    >>> y = ["crop", "crop", "crop", "sand", "sand", "sand"]
    >>> Histogram(bins=2).fit(X, y).predict([[2, 8], [8, 2]]).tolist()
    ['crop', 'sand']
    """

    method = "histogram"

    bins: Annotated[Whole, Field(ge=2, le=4096)] | None = None
    priors: Priors = "equal"

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        features, counts = X.shape[1], np.bincount(y)
        bins = self.bins or _default_bins(len(X), features)
        if features > MAX_FEATURES or bins**features > MAX_CELLS:
            raise InputError(
                f"a histogram takes at most {MAX_FEATURES} features and {MAX_CELLS:,} cells, not "
                f"{features} features in {bins} bins. Lower 'bins', or use 'features: "
                f"[{{fisher: 3}}]'."
            )
        state = {"bins": np.array(bins), "low": X.min(axis=0), "high": X.max(axis=0)}
        cells, cell = np.unique(_cells(X, state), return_inverse=True)
        table = np.zeros((len(counts), len(cells)), int)
        np.add.at(table, (y, cell), 1)
        weights = prior_shares(self.priors, counts, self.names_) / counts
        return {**state, "cells": cells, "counts": table, "weights": weights}

    def _restore(self) -> None:
        state = self.state_
        if (size := int(state["bins"]) ** len(self.features_)) > MAX_CELLS:
            raise ValueError("the histogram is too large")
        self._column = np.zeros(size + 1, np.int32)  # 0 is for empty cells, and for those outside
        self._column[state["cells"]] = np.arange(len(state["cells"])) + 1
        joint = state["counts"] * state["weights"][:, None]
        joint = np.c_[np.ones(len(joint)), joint]
        self._posteriors = (joint / joint.sum(axis=0)).astype(np.float32)
        self._winners = joint.argmax(axis=0)

    def _decide(self, X: np.ndarray) -> Verdict:
        column = self._column[_cells(X, self.state_)]
        posteriors = self._posteriors.take(column, axis=1)
        return Verdict(self._winners[column], posteriors, rejected=column == 0)


def _default_bins(samples: int, features: int) -> int:
    """Let the bins grow with the samples at the rate of Scott's rule, within the limit on cells."""
    wanted = 2 * samples ** (1 / (features + 2))
    most = min(64, MAX_CELLS ** (1 / features))
    return int(np.clip(wanted, 3, most))


def _cells(X: np.ndarray, state: dict[str, np.ndarray]) -> np.ndarray:
    """Find each row's cell, or -1 outside the training range."""
    bins = int(state["bins"])
    cells, inside = np.zeros(len(X)), np.ones(len(X), bool)
    for values, low, high in zip(X.T, state["low"], state["high"], strict=True):
        inside &= (values >= low) & (values <= high)
        span = high - low if high != low else 1
        step = np.floor((values - low) * (bins / span)).clip(0, bins - 1)
        cells = cells * bins + step
    return np.where(inside, cells, -1).astype(int)
