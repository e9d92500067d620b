"""Cross-validation folds that never split a polygon."""

import numpy as np

FOLDS = 5
ALWAYS_TRAINED = -1


def assign_folds(
    labels: np.ndarray, units: np.ndarray, folds: int = FOLDS, seed: int = 0
) -> np.ndarray:
    """Each sample's fold. A class's units are dealt out in turn, so every fold trains on it.

    A class with a single unit cannot be both trained and tested: it is `ALWAYS_TRAINED`.
    """
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    owner = labels[first]
    order = np.lexsort((np.random.default_rng(seed).random(len(first)), owner))
    fold = np.empty(len(first), int)
    fold[order] = np.arange(len(first)) % folds
    fold[np.bincount(owner)[owner] == 1] = ALWAYS_TRAINED
    return fold[unit]
