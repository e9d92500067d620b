"""Random forests, extra trees and gradient boosting."""

import warnings
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field
lazy from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)

from landclass._util.settings import Count, Positive, Whole
from landclass.classifiers.priors import Priors, prior_shares
from landclass.classifiers.shares import ByShares, Sampled, softmax
from landclass.classifiers.trees import fitting
lazy from landclass.classifiers.trees.ensemble import Ensemble
lazy from landclass.classifiers.trees.kernel import count_votes
lazy from landclass.classifiers.trees.program import lay_out

Leaves = Annotated[Whole, Field(ge=2, le=1_000_000)]

_FEW_SAMPLES = 5000  # not worth threads of their own
_VOTES_A_TREE = 16
_FINE_VOTES_A_TREE = 2520  # divides evenly among up to ten samples


@dataclass(kw_only=True, eq=False)
class Trees(Sampled, ByShares):
    """Subclasses write `_grow`. The state holds an `Ensemble` and each class's `weights`."""

    trees: Annotated[Count, Field(le=5000)] = 100
    depth: Count | None = None
    priors: Priors = "samples"

    #: How many thresholds the features share.
    threshold_budget: ClassVar[int] = fitting.ALL_THRESHOLDS

    def _grow(self, bins: np.ndarray, y: np.ndarray) -> tuple[Ensemble, dict[str, np.ndarray]]:
        """Fit trees to binned samples. Returns them with any further state."""
        raise NotImplementedError

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        priors = prior_shares(self.priors, np.bincount(y), self.names_)
        X, y = self._limited(X, y)
        weights = priors * len(y) / np.bincount(y)
        if self.priors == "samples":
            weights = np.ones(len(priors))  # so that rounding breaks no tie
        thresholds = fitting.choose_thresholds(X, y, self.threshold_budget)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            trees, state = self._grow(fitting.binned(X, thresholds), y)
        return {**vars(fitting.with_thresholds(trees, thresholds)), "weights": weights, **state}

    def _restore(self) -> None:
        parts, weights = len(self.whole_), self.state_["weights"]
        if weights.shape != (parts,) or not ((weights > 0) & (weights < 1e30)).all():
            raise ValueError("the classes' weights do not fit the trees")
        self.ensemble_ = Ensemble.of_state(self.state_)
        self.ensemble_.require_sound(len(self.features_), parts)
        self._program = lay_out(self.ensemble_, len(self.features_), parts)

    def _weighted(self, shares: np.ndarray) -> np.ndarray:
        weights = self.state_["weights"]
        if (weights != 1).any():
            shares *= weights.astype(np.float32)[:, None]
        return shares


@dataclass(kw_only=True, eq=False)
class Forest(Trees):
    """Trees that vote. Subclasses name the scikit-learn class that grows them."""

    leaves: Leaves | None = 512

    def _forest(self, **options: Any) -> Any:
        raise NotImplementedError

    def _grow(self, bins: np.ndarray, y: np.ndarray) -> tuple[Ensemble, dict[str, np.ndarray]]:
        cores = -1 if len(y) > _FEW_SAMPLES else 1
        forest = self._forest(max_leaf_nodes=self.leaves, n_jobs=cores).fit(bins, y)
        #: Each feature's share of what the splits achieved. It is not stored.
        self.importance_ = forest.feature_importances_
        return fitting.from_forest(forest, _VOTES_A_TREE), {}

    @property
    def votes_a_pixel(self) -> int:
        """How many votes all trees give a pixel: every leaf holds as many as the first."""
        first_leaf = self.ensemble_.vote_size[: self.ensemble_.vote_count[0]]
        return max(int(first_leaf.sum()), 1) * (len(self._program.segment_ends) - 1)

    def _common_options(self) -> dict[str, Any]:
        return {"n_estimators": self.trees, "max_depth": self.depth, "random_state": self.seed}

    def shares(self, pixels: np.ndarray) -> np.ndarray:
        return self._weighted(count_votes(self._program, pixels))


@dataclass(kw_only=True, eq=False)
class RandomForest(Forest):
    """Choose by the vote of trees that each saw a random draw of the samples.

    Parameters
    ----------
    trees : int
        How many trees vote.
    leaves, depth : int or None
        The most leaves and the most levels in a tree.
    priors : {"samples", "equal", "root"} or dict
        Reweights the classes' votes, as if they were that common.
    samples : int
        Past this many training samples, a random share of each class is used.
    seed : int
        Seeds all that is random.

    Examples
    --------
    >>> from landclass.classifiers import RandomForest
    >>> X = [[1, 8], [2, 9], [3, 7], [8, 1], [9, 3], [7, 2]]
    >>> y = ["crop", "crop", "crop", "sand", "sand", "sand"]
    >>> RandomForest(trees=20).fit(X, y).predict([[2, 8], [8, 2]]).tolist()
    ['crop', 'sand']
    """

    method = "random_forest"

    def _forest(self, **options: Any) -> Any:
        return RandomForestClassifier(**self._common_options(), **options)

    def _restore(self) -> None:
        if "X" in self.state_:  # format 1 stored the samples, so its forest is grown once more
            forest = self._forest().fit(self.state_["X"].astype(np.float32), self.state_["y"])
            trees = fitting.from_forest(forest, _FINE_VOTES_A_TREE)
            self.state_ = {**vars(trees), "weights": np.ones(len(self.whole_))}
        super()._restore()


@dataclass(kw_only=True, eq=False)
class ExtraTrees(Forest):
    """Choose by the vote of trees whose thresholds are drawn at random.

    Its borders between classes are smoother than a random forest's. The options are those of
    `RandomForest`.

    Examples
    --------
    >>> from landclass.classifiers import ExtraTrees
    >>> X = [[1, 8], [2, 9], [3, 7], [8, 1], [9, 3], [7, 2]]
    >>> y = ["crop", "crop", "crop", "sand", "sand", "sand"]
    >>> ExtraTrees(trees=20).fit(X, y).predict([[2, 8], [8, 2]]).tolist()
    ['crop', 'sand']
    """

    method = "extra_trees"

    def _forest(self, **options: Any) -> Any:
        return ExtraTreesClassifier(**self._common_options(), **options)


@dataclass(kw_only=True, eq=False)
class GradientBoosting(Trees):
    """Choose by the summed scores of small trees, each fitted to the errors of those before.

    Parameters
    ----------
    trees : int
        How many trees each class gets.
    rate : float
        The share of each tree's score that counts.
    leaves, depth, priors, samples, seed
        As for `RandomForest`.

    Examples
    --------
    >>> from landclass.classifiers import GradientBoosting
    >>> X = [[1, 8], [2, 9], [3, 7], [8, 1], [9, 3], [7, 2]]
    >>> y = ["crop", "crop", "crop", "sand", "sand", "sand"]
    >>> GradientBoosting(trees=20).fit(X, y).predict([[2, 8], [8, 2]]).tolist()
    ['crop', 'sand']
    """

    method = "gradient_boosting"

    leaves: Leaves | None = 31
    rate: Annotated[Positive, Field(le=1)] = 0.1

    def _grow(self, bins: np.ndarray, y: np.ndarray) -> tuple[Ensemble, dict[str, np.ndarray]]:
        counts = np.bincount(y)
        boosting = HistGradientBoostingClassifier(
            max_iter=self.trees,
            learning_rate=self.rate,
            max_leaf_nodes=self.leaves,
            max_depth=self.depth,
            min_samples_leaf=int(np.clip(counts.min() // 2, 1, 20)),  # so that a rare class fits
            l2_regularization=1,
            max_features=0.5,
            early_stopping=False,
            random_state=self.seed,
        )
        trees, base = fitting.from_boosting(boosting.fit(bins, y), len(counts))
        return trees, {"base": base}

    def _restore(self) -> None:
        super()._restore()
        if self.state_["base"].shape != self.state_["weights"].shape:
            raise ValueError("the classes' log odds do not fit the trees")

    def shares(self, pixels: np.ndarray) -> np.ndarray:
        scores = count_votes(self._program, pixels)
        scores /= fitting.STEPS_A_LOGIT
        scores += self.state_["base"].astype(np.float32)[:, None]
        return self._weighted(softmax(scores))
