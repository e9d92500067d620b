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
    """`bins` equal steps span each feature's training range. An empty cell is unclassified."""

    method = "histogram"

    bins: Annotated[Whole, Field(ge=2, le=4096)] | None = None
    priors: Priors = "equal"

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        features, counts = X.shape[1], np.bincount(y)
        bins = self.bins or int(
            np.clip(2 * len(X) ** (1 / (features + 2)), 3, min(64, MAX_CELLS ** (1 / features)))
        )
        if features > MAX_FEATURES or bins**features > MAX_CELLS:
            raise InputError(
                f"a histogram takes at most {MAX_FEATURES} features and {MAX_CELLS:,} cells, not "
                f"{features} features in {bins} bins. Lower 'bins', or use 'features: "
                f"[{{fisher: 3}}]'."
            )
        state = {"bins": np.array(bins), "low": X.min(axis=0), "high": X.max(axis=0)}
        cells, cell = np.unique(_cells(X, state), return_inverse=True)
        table = np.bincount(y * len(cells) + cell, minlength=len(counts) * len(cells)).reshape(
            len(counts), -1
        )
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
        self._posteriors, self._winners = (
            (joint / joint.sum(axis=0)).astype(np.float32),
            joint.argmax(axis=0),
        )

    def _decide(self, X: np.ndarray) -> Verdict:
        column = self._column[_cells(X, self.state_)]
        return Verdict(
            self._winners[column], self._posteriors.take(column, axis=1), None, column == 0
        )


def _cells(X: np.ndarray, state: dict[str, np.ndarray]) -> np.ndarray:
    """Each row's cell, or -1 outside the training range."""
    bins, cells, inside = int(state["bins"]), np.zeros(len(X)), np.ones(len(X), bool)
    for values, low, high in zip(X.T, state["low"], state["high"], strict=True):
        inside &= (values >= low) & (values <= high)
        cells = cells * bins + np.floor((values - low) * (bins / (high - low or 1))).clip(
            0, bins - 1
        )
    return np.where(inside, cells, -1).astype(int)
