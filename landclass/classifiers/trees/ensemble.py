"""Trees as they are stored: plain arrays that any program can walk."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields

import numpy as np

#: In place of a feature, it marks a leaf.
LEAF = -1
MAX_NODES = 20_000_000
_EXACT_IN_FLOAT32 = 1 << 24


@dataclass(frozen=True)
class Ensemble:
    """Binary trees whose leaves give whole-number votes to classes.

    The nodes of all trees stand in one list, in preorder: a split, all of its left branch, then
    all of its right. A pixel goes right if its feature is greater than the threshold, in float32.

    Attributes
    ----------
    feature : (nodes,)
        The feature that each node tests, or `LEAF`.
    threshold : (splits,) float32
    vote_count : (leaves,)
        How many classes each leaf votes for.
    vote_class, vote_size : (votes,)
        Those classes and their votes, leaf after leaf.
    """

    feature: np.ndarray
    threshold: np.ndarray
    vote_count: np.ndarray
    vote_class: np.ndarray
    vote_size: np.ndarray

    @classmethod
    def of_state(cls, state: Mapping[str, np.ndarray]) -> Ensemble:
        """Take the arrays from a classifier's state."""
        return cls(*(state[field.name] for field in fields(cls)))

    @classmethod
    def joined(cls, trees: Iterable[Ensemble]) -> Ensemble:
        """Put several ensembles one after another."""
        return cls(*map(np.concatenate, zip(*(vars(tree).values() for tree in trees))))

    @classmethod
    def of_tree(
        cls,
        left: np.ndarray,
        right: np.ndarray,
        feature: np.ndarray,
        threshold: np.ndarray,
        votes: np.ndarray,
    ) -> Ensemble:
        """Take one tree whose nodes name their children, and whose root is node 0.

        `left` is negative at a leaf, and `votes` is (nodes, classes).
        """
        lefts, rights = left.tolist(), right.tolist()
        order, waiting = [], [0]
        while waiting:
            node = waiting.pop()
            order.append(node)
            if lefts[node] >= 0:
                waiting += rights[node], lefts[node]
        nodes = np.array(order)
        is_leaf = left[nodes] < 0
        votes = votes[nodes[is_leaf]]
        leaves, classes = votes.nonzero()
        return cls(
            feature=np.where(is_leaf, LEAF, feature[nodes]).astype(np.int16),
            threshold=threshold[nodes[~is_leaf]].astype(np.float32),
            vote_count=np.count_nonzero(votes, axis=1).astype(np.int16),
            vote_class=classes.astype(np.int16),
            vote_size=votes[leaves, classes].astype(np.int16),
        )

    @property
    def tree_ends(self) -> np.ndarray:
        """Where each tree ends among the nodes: it has one leaf more than it has splits."""
        surplus = np.cumsum(np.where(self.feature == LEAF, 1, -1))
        record = np.maximum.accumulate(np.r_[0, surplus])
        return np.flatnonzero(np.diff(record)) + 1

    @property
    def most_votes(self) -> int:
        """A bound on the votes that one class can get from all trees."""
        tree_of_leaf = np.searchsorted(
            self.tree_ends, np.flatnonzero(self.feature == LEAF), "right"
        )
        largest = np.zeros((len(self.tree_ends), self.vote_class.max(initial=0) + 1), int)
        at = tree_of_leaf.repeat(self.vote_count), self.vote_class
        np.maximum.at(largest, at, self.vote_size)
        return int(largest.sum(axis=0).max())

    def require_sound(self, features: int, classes: int) -> None:
        """Raise `ValueError` unless these are whole trees: the kernel checks no bounds."""
        whole = self.feature, self.vote_count, self.vote_class, self.vote_size
        if any(array.ndim != 1 or array.dtype != np.int16 for array in whole):
            raise ValueError("the trees are not lists of whole numbers")
        if not 0 < len(self.feature) <= MAX_NODES or len(self.feature) not in self.tree_ends[-1:]:
            raise ValueError("a tree is cut short")
        leaves = np.count_nonzero(self.feature == LEAF)
        shapes = [array.shape for array in (self.threshold, *whole[1:])]
        votes = (int(self.vote_count.sum(dtype=int)),)
        if shapes != [(len(self.feature) - leaves,), (leaves,), votes, votes]:
            raise ValueError("the trees' lists disagree in length")
        if self.feature.min() < LEAF or self.feature.max() >= features:
            raise ValueError("a tree tests a feature that the model lacks")
        if self.threshold.dtype != np.float32 or np.isnan(self.threshold).any():
            raise ValueError("a tree's threshold is no number")
        if min(array.min(initial=0) for array in whole[1:]) < 0:
            raise ValueError("a tree's vote is negative")
        if self.vote_class.max(initial=0) >= classes:
            raise ValueError("a tree votes for a class that the model lacks")
        leaf_of_vote = np.arange(leaves).repeat(self.vote_count)
        if (np.diff(leaf_of_vote * classes + self.vote_class) <= 0).any():
            raise ValueError("a leaf's classes are out of order")
        if self.most_votes >= _EXACT_IN_FLOAT32:
            raise ValueError("the trees hold too many votes")
