"""Cross-validation folds that never split a unit, and keep their distance from what they test."""

from typing import NamedTuple

import numpy as np
lazy from scipy.spatial import KDTree

FOLDS = 5
ALWAYS_TRAINED = -1

_ENOUGH_EVIDENCE = 0.8  # of what the folds would give with no buffer
_LEAST_OF_A_CLASS = 0.25
_SCRAP_SAMPLES, _SCRAP_SHARE = 50, 0.02


class Fold(NamedTuple):
    """The positions of the samples that one fold trains on, and of those that it tests."""

    trained: np.ndarray
    tested: np.ndarray


def assign_folds(
    labels: np.ndarray, units: np.ndarray, folds: int = FOLDS, seed: int = 0
) -> np.ndarray:
    """Give each sample a fold. A class's units are dealt out in turn, so every fold trains on it.

    A class with a single unit cannot be both trained and tested: it is `ALWAYS_TRAINED`.
    """
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    owner = labels[first]
    order = np.lexsort((np.random.default_rng(seed).random(len(first)), owner))
    fold = np.empty(len(first), int)
    fold[order] = np.arange(len(first)) % folds
    fold[np.bincount(owner)[owner] == 1] = ALWAYS_TRAINED
    return fold[unit]


def make_folds(
    labels: np.ndarray, units: np.ndarray, places: np.ndarray, reach: int, seed: int = 0
) -> list[Fold]:
    """Split samples into folds, none of which trains within `reach` pixels of what it tests.

    Units are dealt out at random. Where they lie so densely that the buffers would then take
    much of the training data, the folds are strips of ground instead.

    Parameters
    ----------
    labels, units : (samples,)
    places : (samples, 2)
        Rows and columns.
    """
    units = _without_scraps(labels, units)
    fold = assign_folds(labels, units, seed=seed)
    unbuffered = _buffered(fold, labels, places, None)
    # In a pool of years, one place may be in several units, since its label changes.
    if not reach and not _has_repeats(places):
        return unbuffered
    dealt = _buffered(fold, labels, places, reach)
    if _evidence(dealt) >= _ENOUGH_EVIDENCE * _evidence(unbuffered):
        return dealt
    strips = _buffered(_assign_strips(labels, units, places), labels, places, reach)
    return max(dealt, strips, key=_evidence)


def within_reach(places: np.ndarray, others: np.ndarray, reach: float) -> np.ndarray:
    """Tell which of (n, 2) places have one of the (m, 2) others within a square of `reach`."""
    tree = KDTree(others, balanced_tree=False)
    return tree.query(places, p=np.inf, distance_upper_bound=reach + 1)[0] <= reach


def _has_repeats(places: np.ndarray) -> bool:
    in_order = places[np.lexsort(places.T)]
    return bool((in_order[1:] == in_order[:-1]).all(axis=1).any())


def _without_scraps(labels: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Make one unit of a class that has only scraps beside its largest.

    The fold that tested the large unit would train on the scraps, and so be unlike the model.
    """
    units = units.copy()
    for label in np.unique(labels):
        own = labels == label
        numbers, sizes = np.unique(units[own], return_counts=True)
        rest = sizes.sum() - sizes.max()
        if rest < min(_SCRAP_SAMPLES, _SCRAP_SHARE * sizes.sum()):
            units[own] = numbers[sizes.argmax()]
    return units


def _evidence(folds: list[Fold]) -> int:
    """Count the tested samples, each by how many samples its fold trains on."""
    return sum(len(fold.trained) * len(fold.tested) for fold in folds)


def _assign_strips(labels: np.ndarray, units: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Cut each class's units into runs along the longer side of the ground."""
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    owner, along = labels[first], places[first, np.ptp(places, axis=0).argmax()]
    fold = np.full(len(first), ALWAYS_TRAINED)
    for label in np.flatnonzero(np.bincount(owner) > 1):
        own = np.flatnonzero(owner == label)
        middles = (np.arange(len(own)) + 0.5) / len(own)
        fold[own[np.argsort(along[own], kind="stable")]] = (FOLDS * middles).astype(int)
    return fold[unit]


def _buffered(
    fold: np.ndarray, labels: np.ndarray, places: np.ndarray, reach: int | None
) -> list[Fold]:
    """Take the samples within `reach` of a fold's test data out of its training data."""
    folds = []
    for number in np.unique(fold[fold != ALWAYS_TRAINED]):
        trained, tested = np.flatnonzero(fold != number), np.flatnonzero(fold == number)
        if reach is not None:
            near = within_reach(places[trained], places[tested], reach)
            classes = labels[trained]
            starved = np.bincount(classes, ~near) < _LEAST_OF_A_CLASS * np.bincount(classes)
            # A class that cannot spare them keeps its samples, and the test gives way instead.
            spared = near & starved[classes]
            if spared.any():
                tested = tested[~within_reach(places[tested], places[trained[spared]], reach)]
            trained = trained[~near | spared]
        if len(tested):
            folds.append(Fold(trained, tested))
    return folds
