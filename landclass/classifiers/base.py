"""What every classifier offers: `fit` and `predict` on tables, `score_pixels` on planes of pixels."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from landclass._util.settings import Settings, Whole
from landclass.errors import InputError


class Scores(NamedTuple):
    """For n pixels and K classes.

    `winner` is (n,) uint16: a class's position, K if unclassified, K + 1 if invalid. The others
    are float32, NaN where invalid, and empty unless asked for: `probabilities` is (K, n) and
    `distance` (n,), to the winning class.
    """

    winner: np.ndarray
    probabilities: np.ndarray
    distance: np.ndarray

    @classmethod
    def blank(cls, count: int, classes: int, probabilities: bool, distance: bool) -> "Scores":
        return cls(
            np.empty(count, np.uint16),
            np.empty((classes * probabilities, count), np.float32),
            np.empty(count * distance, np.float32),
        )


class Verdict(NamedTuple):
    """A rule's float64 answer for n valid pixels: (n,), (K, n), (K, n) and (n,) booleans."""

    winner: np.ndarray
    probabilities: np.ndarray | None = None
    distances: np.ndarray | None = None
    rejected: np.ndarray | None = None


Seed = Annotated[Whole, Field(ge=0, lt=1 << 32)]


def spreads(X: np.ndarray, standardise: bool) -> np.ndarray:
    """What to divide each feature by."""
    return np.where(standardise & (np.ptp(X, axis=0) > 0), X.std(axis=0), 1)


def thinned(y: np.ndarray, most: np.ndarray, seed: int) -> np.ndarray:
    """The ascending positions of at most ``most[k]`` random samples of each class k."""
    rng = np.random.default_rng(seed)
    return np.sort(
        np.concatenate([rng.permutation(np.flatnonzero(y == k))[:n] for k, n in enumerate(most)])
    )


@dataclasses.dataclass(kw_only=True, eq=False)
class Method(Settings):
    """A way of learning, as a config's `classifier` names it. Its fields are its options."""

    method: ClassVar[str]
    has_probabilities = True
    has_distance = False

    def files(self) -> list[str]:
        """List the files of user's code that its results depend on."""
        return []


@dataclasses.dataclass(kw_only=True, eq=False)
class Classifier(Method):
    """Subclasses write `_fit`, `_decide` and, if the state needs preparing, `_restore`.

    After fitting, `classes_` holds the labels, `state_` the arrays that `model.json` stores, and
    `notes_` sentences about anything that was adjusted.
    """

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        """Learn the state from float64 (samples, features) and class positions."""
        raise NotImplementedError

    def _restore(self) -> None:
        """Derive from `state_` whatever `_decide` needs."""

    def _decide(self, X: np.ndarray) -> Verdict:
        """Apply the rule to finite float64 (samples, features)."""
        raise NotImplementedError

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        names: Sequence[str] | None = None,
        features: Sequence[str] | None = None,
        whole: Sequence[int] | None = None,
    ) -> Self:
        """Learn from (samples, features) and one label a sample.

        `names`, in the order of the sorted labels, and `features` are used in messages. `whole`
        gives each of those labels an ascending class number; labels that share one are merged.
        """
        X, y = np.asarray(X, np.float64), np.asarray(y)
        if X.ndim != 2 or y.shape != X.shape[:1]:
            raise InputError(
                f"X should be (samples, features) and y (samples,): {X.shape}, {y.shape}."
            )
        if not np.isfinite(X).all():
            raise InputError("the samples hold NaN or infinity. Remove those rows.")
        self.classes_, positions = np.unique(y, return_inverse=True)
        self.names_ = list(names or map(str, self.classes_))
        self.features_ = list(features or (f"feature {n + 1}" for n in range(X.shape[1])))
        self.notes_: list[str] = []
        self.whole_ = np.arange(len(self.classes_))
        if whole is not None:
            self.classes_, self.whole_ = np.unique(whole, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("a classifier needs at least two classes. Add samples of another.")
        self.state_ = self._fit(X, positions)
        self._restore()
        return self

    def score_pixels(
        self, pixels: np.ndarray, probabilities: bool = False, distance: bool = False
    ) -> Scores:
        """Score (features, n) pixels, of which those with a NaN are invalid."""
        classes = len(self.classes_)
        scores = Scores.blank(pixels.shape[1], classes, probabilities, distance)
        valid = np.isfinite(pixels).all(axis=0)
        if valid.all():
            self._settle(pixels, slice(None), scores)
        else:
            scores.winner[:], scores.probabilities[:], scores.distance[:] = (
                classes + 1,
                np.nan,
                np.nan,
            )
            self._settle(pixels, np.flatnonzero(valid), scores)
        return scores

    def distance_to(self, pixels: np.ndarray, index: np.ndarray) -> np.ndarray:
        """From (features, n) pixels to given classes; for an unclassified one, as in `score_pixels`."""
        found, valid = np.full(len(index), np.nan), index <= len(self.classes_)
        if valid.any():
            found[valid] = _distance(self._verdict(pixels[:, valid]), index[valid])
        return found

    def _verdict(self, pixels: np.ndarray) -> Verdict:
        """`_decide`, with the parts of merged classes brought together."""
        winner, shares, distances, rejected = verdict = self._decide(
            pixels.astype(np.float64, order="C").T
        )
        tables = [table for table in (shares, distances) if table is not None]
        if len(self.whole_) == len(self.classes_) or any(
            len(table) == len(self.classes_) for table in tables
        ):
            return verdict
        first = np.searchsorted(self.whole_, range(len(self.classes_)))
        shares = None if shares is None else np.add.reduceat(shares, first)
        distances = None if distances is None else np.minimum.reduceat(distances, first)
        return Verdict(
            self.whole_[winner] if shares is None else shares.argmax(axis=0),
            shares,
            distances,
            rejected,
        )

    def _settle(self, pixels: np.ndarray, which: np.ndarray | slice, scores: Scores) -> None:
        if not (pixels := pixels[:, which]).size:
            return
        verdict = self._verdict(pixels)
        index = verdict.winner
        if verdict.rejected is not None:
            index = np.where(verdict.rejected, len(self.classes_), index)
        scores.winner[which] = index
        if scores.probabilities.size:
            scores.probabilities[:, which] = verdict.probabilities
        if scores.distance.size:
            scores.distance[which] = _distance(verdict, index)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each row's label. An unclassified or NaN row gets -1, or "" among text labels."""
        other: Any = "" if self.classes_.dtype.kind in "OU" else -1
        index = np.concatenate([scores.winner for scores in self._score_rows(X, False)])
        if (index < len(self.classes_)).all():
            return self.classes_[index]
        return np.concatenate([self.classes_, [other, other]])[index]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """(samples, classes) posterior probabilities, in the order of `classes_`."""
        if not self.has_probabilities:
            raise InputError(f"{self.method} gives no probabilities. Use another method.")
        return np.hstack([scores.probabilities for scores in self._score_rows(X, True)]).T

    def _score_rows(self, X: ArrayLike, probabilities: bool) -> list[Scores]:
        X = np.asarray(X)
        if X.ndim != 2 or X.shape[1] != len(self.features_):
            raise InputError(f"X should be (samples, {len(self.features_)}), but is {X.shape}.")
        kind, rows = np.result_type(X.dtype, np.float32), 1 << 14
        return [
            self.score_pixels(np.ascontiguousarray(X[start : start + rows].T, kind), probabilities)
            for start in range(0, max(len(X), 1), rows)
        ]

    def to_dict(self) -> dict[str, Any]:
        state = {name: array.tolist() for name, array in self.state_.items()}
        return {
            "method": self.method,
            "options": self.options(),
            "parameters": state | {"whole": self.whole_.tolist()},
        }

    def load(self, parameters: Mapping[str, Any], names: list[str], features: list[str]) -> Self:
        """Take back the parameters of `to_dict`."""
        self.classes_, self.names_, self.features_ = np.arange(len(names)), names, features
        self.notes_ = []
        self.state_ = {name: np.array(values) for name, values in parameters.items()}
        if not all(np.isfinite(array).all() for array in self.state_.values()):
            raise ValueError("a parameter is not finite")
        self.whole_ = self.state_.pop("whole")
        self._restore()
        winner, *tables, _ = self._verdict(np.ones((len(features), 1)))
        if winner[0] >= len(names) or any(
            table is not None and len(table) != len(names) for table in tables
        ):
            raise ValueError("the parameters and the legend hold different classes")
        return self


def _distance(verdict: Verdict, index: np.ndarray) -> np.ndarray:
    """To the classes in `index`, or where that says unclassified to the one that was rejected."""
    assert verdict.distances is not None
    chosen = np.where(index < len(verdict.distances), index, verdict.winner)
    return verdict.distances[chosen, np.arange(len(index))]
