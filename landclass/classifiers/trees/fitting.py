"""From scikit-learn's fitted trees to ours, by way of a limited set of thresholds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

lazy from landclass.classifiers.trees.ensemble import Ensemble

#: A boosted tree's score is rounded to so many steps for each unit of log odds.
STEPS_A_LOGIT = 128

# The kernel's work grows with the number of distinct thresholds, so features share a budget.
ALL_THRESHOLDS = 1536
_FEWEST_THRESHOLDS, _MOST_THRESHOLDS = 24, 127
_WIDEST_SCORE = 16  # log odds


def choose_thresholds(
    X: np.ndarray, y: np.ndarray, budget: int = ALL_THRESHOLDS
) -> list[np.ndarray]:
    """List the ascending float32 values at which each feature of (samples, features) may be split.

    They are spread half by value and half by rank, with every class counting alike. So a gap
    between two classes gets some, and so does a rare class or a crowded range.
    """
    count = int(np.clip(budget // X.shape[1], _FEWEST_THRESHOLDS, _MOST_THRESHOLDS))
    targets = np.arange(1, count + 1) / (count + 1)
    weights = 1 / np.bincount(y)[y]
    thresholds = []
    for column in X.T:
        values, which = np.unique(column, return_inverse=True)
        mass = np.bincount(which, weights)
        rank = np.cumsum(mass) - mass / 2
        low, high = np.interp(np.array([0.002, 0.998]) * mass.sum(), rank, values)
        spread = _from_zero_to_one(rank) + _from_zero_to_one(values.clip(low, high))
        chosen = np.interp(targets * spread[-1], spread, values)
        if (values % 1 == 0).all():
            is_narrow = values[-1] - values[0] <= count
            chosen = np.floor(np.arange(values[0], values[-1] + 1) if is_narrow else chosen) + 0.5
        thresholds.append(np.unique(chosen.astype(np.float32)))
    return thresholds


def _from_zero_to_one(ascending: np.ndarray) -> np.ndarray:
    return (ascending - ascending[0]) / ((ascending[-1] - ascending[0]) or 1)


def binned(X: np.ndarray, thresholds: Sequence[np.ndarray]) -> np.ndarray:
    """Replace each value by the number of its feature's thresholds that it exceeds."""
    bins = [np.searchsorted(own, column) for own, column in zip(thresholds, X.T.astype(np.float32))]
    return np.array(bins, np.float32).T


def with_thresholds(trees: Ensemble, thresholds: Sequence[np.ndarray]) -> Ensemble:
    """Make trees that were fitted to `binned` values work on the values themselves."""
    starts = np.cumsum([0, *map(len, thresholds)])
    tested = trees.feature[trees.feature >= 0]
    at = starts[tested] + np.floor(trees.threshold).astype(int)
    return replace(trees, threshold=np.concatenate(thresholds)[at])


def from_forest(forest: Any, votes_a_tree: int) -> Ensemble:
    """Take a fitted forest. Each leaf divides `votes_a_tree` by the shares of its classes."""
    trees = []
    for estimator in forest.estimators_:
        tree = estimator.tree_
        shares = tree.value[:, 0] / tree.value[:, 0].sum(axis=1, keepdims=True)
        # Rounding the running sum keeps the total, and moves no class by more than one vote.
        votes = np.diff(np.rint(shares.cumsum(axis=1) * votes_a_tree), axis=1, prepend=0)
        links = tree.children_left, tree.children_right
        trees.append(Ensemble.of_tree(*links, tree.feature, _rounded_down(tree.threshold), votes))
    joined = Ensemble.joined(trees)
    # Where every leaf is pure, one vote a tree says as much, and adds up faster.
    return replace(joined, vote_size=joined.vote_size // np.gcd.reduce(joined.vote_size))


def from_boosting(boosting: Any, classes: int) -> tuple[Ensemble, np.ndarray]:
    """Take a fitted `HistGradientBoostingClassifier`.

    Returns the trees, and the (classes,) log odds to which their votes are added.
    """
    # scikit-learn has no public way to its boosted trees. A test holds these against its scores.
    rounds, baseline = boosting._predictors, boosting._baseline_prediction.ravel()
    first = classes - len(baseline)  # with two classes, only the second has trees
    base = np.r_[np.zeros(first), baseline]
    trees = []
    for predictors in rounds:
        for label, predictor in enumerate(predictors, first):
            nodes = predictor.nodes
            is_leaf = nodes["is_leaf"].astype(bool)
            scores = nodes["value"].clip(-_WIDEST_SCORE, _WIDEST_SCORE)
            least = scores[is_leaf].min()
            base[label] += least
            votes = np.zeros((len(nodes), classes))
            votes[:, label] = np.rint((scores - least) * STEPS_A_LOGIT)
            left = np.where(is_leaf, -1, nodes["left"].astype(int))
            threshold = _rounded_down(nodes["num_threshold"])
            feature = nodes["feature_idx"].astype(int)
            trees.append(Ensemble.of_tree(left, nodes["right"], feature, threshold, votes))
    return Ensemble.joined(trees), base


def _rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """Give the float32 thresholds that part float32 values as these float64 ones do."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
