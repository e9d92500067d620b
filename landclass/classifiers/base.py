"""What every classifier offers: `fit` and `predict` on tables, and `score_pixels` on planes."""

import dataclasses
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from sklearn.exceptions import NotFittedError
lazy from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

from landclass.classifiers.method import Method, Seed
from landclass.classifiers.packing import packed, unpacked
from landclass.classifiers.scores import Scores, Verdict
from landclass.classifiers.tables import column_names, feature_table, label_column
from landclass.errors import InputError, LandclassWarning, listing, plural

__all__ = ["Classifier", "Method", "Scores", "Seed", "Verdict", "spreads", "thinned"]

_ROWS_AT_ONCE = 1 << 14


class NoProbabilities(InputError, AttributeError):
    """Being an `AttributeError`, it makes ``hasattr(classifier, "predict_proba")`` false."""


def spreads(X: np.ndarray, standardise: bool) -> np.ndarray:
    """Return what to divide each feature by: its standard deviation, or 1."""
    if not standardise:
        return np.ones(X.shape[1])
    varies = np.ptp(X, axis=0) > 0
    return np.where(varies, X.std(axis=0), 1)


def thinned(y: np.ndarray, most: np.ndarray, seed: int) -> np.ndarray:
    """Draw at most ``most[k]`` random samples of each class k, and return their rows in order."""
    rng = np.random.default_rng(seed)
    drawn = [rng.permutation(np.flatnonzero(y == k))[:count] for k, count in enumerate(most)]
    return np.sort(np.concatenate(drawn))


@dataclasses.dataclass(kw_only=True, eq=False)
class Classifier(Method):
    """A rule that is learned from a table of samples. It is a scikit-learn estimator too.

    Subclasses write `_fit`, `_decide` and, if the state needs preparing, `_restore`.

    Attributes
    ----------
    classes_ : (classes,) array
        The sorted labels.
    features_ : list of str
        The features' names.
    state_ : dict of arrays
        What was learned, as `model.json` stores it.
    notes_ : list of str
        Sentences about anything that was adjusted.

    Examples
    --------
    >>> from landclass.classifiers import MinimumDistance
    >>> classifier = MinimumDistance().fit([[1], [2], [8], [9]], ["water", "water", "sand", "sand"])
    >>> classifier.predict([[3], [7]]).tolist()
    ['water', 'sand']
    """

    _estimator_type = "classifier"  # read by scikit-learn before 1.6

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
        """Learn from samples, and return the classifier itself.

        Parameters
        ----------
        X : (samples, features) array
            A row with a NaN is nodata: it is left out, with a warning.
        y : (samples,) array
            Each sample's label.
        names : sequence of str, optional
            The classes' names, in the order of the sorted labels.
        features : sequence of str, optional
            The features' names, for messages.
        whole : sequence of int, optional
            An ascending class number for each sorted label. Labels that share one are merged.
        """
        fitted = self.checked()  # the user's own options must stay as they were given
        columns = column_names(X)
        table = feature_table(X).astype(np.float64, copy=False)
        fitted.classes_, positions = np.unique(label_column(y, len(table)), return_inverse=True)
        fitted.names_ = list(names or map(str, fitted.classes_))
        numbered = [f"feature {number + 1}" for number in range(table.shape[1])]
        fitted.features_ = list(features or columns or numbered)
        fitted.notes_ = []
        fitted.whole_ = np.arange(len(fitted.classes_))
        if whole is not None:
            fitted.classes_, fitted.whole_ = np.unique(whole, return_inverse=True)
        if len(fitted.classes_) < 2:
            raise InputError(
                "a classifier needs at least two classes, and the samples hold "
                f"{plural(len(fitted.classes_), 'class')}. Add samples of another."
            )
        fitted.state_ = fitted._fit(*fitted._without_nodata(table, positions))
        fitted._restore()
        self._adopt(fitted)
        vars(self).pop("feature_names_in_", None)
        if columns:
            self.feature_names_in_ = np.array(columns, object)
        return self

    def _without_nodata(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        valid = np.isfinite(X).all(axis=1)
        if valid.all():
            return X, y
        if lost := [self.names_[position] for position in np.setdiff1d(y, y[valid])]:
            raise InputError(
                f"every sample of {listing(lost)} holds NaN or infinity. Remove those rows."
            )
        note = f"Left out {plural(int(np.sum(~valid)), 'sample')} with NaN or infinity."
        self.notes_.append(note)
        warnings.warn(note, LandclassWarning, stacklevel=3)
        return X[valid], y[valid]

    def _adopt(self, fitted: Self) -> None:
        """Take over all that a checked copy has learned, but not its converted options."""
        vars(self).update(vars(fitted) | self.get_params())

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
            scores.winner[:] = classes + 1
            scores.probabilities[:] = np.nan
            scores.distance[:] = np.nan
            self._settle(pixels, np.flatnonzero(valid), scores)
        return scores

    def distance_to(self, pixels: np.ndarray, index: np.ndarray) -> np.ndarray:
        """Measure from (features, n) pixels to the classes in `index`, coded as `Scores.winner`."""
        distances = np.full(len(index), np.nan)
        valid = index <= len(self.classes_)
        if valid.any():
            distances[valid] = self._verdict(pixels[:, valid]).distance_to(index[valid])
        return distances

    def _verdict(self, pixels: np.ndarray) -> Verdict:
        """Decide (features, n) pixels, and bring the parts of merged classes together."""
        verdict = self._decide(pixels.astype(np.float64, order="C").T)
        classes = len(self.classes_)
        has_parts = len(self.whole_) > classes
        if has_parts and classes not in verdict.class_counts:  # Gaussian rules merge by themselves
            return verdict.merged(self.whole_)
        return verdict

    def _settle(self, pixels: np.ndarray, which: np.ndarray | slice, scores: Scores) -> None:
        """Fill in the scores of some valid pixels, in float64."""
        pixels = pixels[:, which]
        if not pixels.size:
            return
        verdict = self._verdict(pixels)
        index = verdict.winner
        if verdict.rejected is not None:
            index = np.where(verdict.rejected, len(self.classes_), index)
        scores.winner[which] = index
        if scores.probabilities.size:
            scores.probabilities[:, which] = verdict.probabilities
        if scores.distance.size:
            scores.distance[which] = verdict.distance_to(index)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Label (samples, features). An unclassified or NaN row gets -1, or "" among text."""
        index = np.concatenate([scores.winner for scores in self._score_rows(X, False)])
        if (index < len(self.classes_)).all():
            return self.classes_[index]
        no_label: Any = "" if self.classes_.dtype.kind in "OU" else -1
        return np.concatenate([self.classes_, [no_label, no_label]])[index]

    @property
    def predict_proba(self) -> Callable[[ArrayLike], np.ndarray]:
        """``predict_proba(X)`` gives (samples, classes) probabilities, in the order of `classes_`.

        A method without probabilities lacks the attribute, which is how scikit-learn tells.
        """
        if not self.has_probabilities:
            raise NoProbabilities(f"{self.method} gives no probabilities. Use another method.")

        def predict_proba(X: ArrayLike) -> np.ndarray:  # scikit-learn's scorers read this name
            return np.hstack([scores.probabilities for scores in self._score_rows(X, True)]).T

        return predict_proba

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the share of the rows of `X` that get their label in `y`, from 0 to 1."""
        predicted = self.predict(X)
        right = predicted == label_column(y, len(predicted))
        return float(np.average(right, weights=sample_weight))  # type: ignore[arg-type]

    def _score_rows(self, X: ArrayLike, probabilities: bool) -> list[Scores]:
        table = self._table_to_predict(X)
        dtype = np.result_type(table.dtype, np.float32)
        scores = []
        for start in range(0, max(len(table), 1), _ROWS_AT_ONCE):
            pixels = np.ascontiguousarray(table[start : start + _ROWS_AT_ONCE].T, dtype)
            scores.append(self.score_pixels(pixels, probabilities))
        return scores

    def _table_to_predict(self, X: ArrayLike) -> np.ndarray:
        name = type(self).__name__
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {name} is not fitted yet. Call 'fit' first.")
        columns, expected = column_names(X), list(getattr(self, "feature_names_in_", ()))
        if columns and expected and columns != expected:
            raise InputError(
                f"X has the columns {listing(columns)}. Give those that were fitted, in their "
                f"order: {listing(expected)}."
            )
        table = feature_table(X)
        if table.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {table.shape[1]} features, but {name} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return table

    @property
    def n_features_in_(self) -> int:
        """How many features it was fitted to."""
        return len(self.features_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "state_")

    def __sklearn_tags__(self) -> Any:
        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(allow_nan=True),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return its method, its options and the parameters that it learned, as JSON values."""
        state = {name: packed(array) for name, array in self.state_.items()}
        return {
            "method": self.method,
            "options": self.options(),
            "parameters": state | {"whole": self.whole_.tolist()},
        }

    def load(self, parameters: Mapping[str, Any], names: list[str], features: list[str]) -> Self:
        """Take back the parameters of `to_dict`, for classes and features with these names."""
        loaded = self.checked()
        loaded._take_state(parameters, names, features)
        loaded._restore()
        verdict = loaded._verdict(np.ones((len(features), 1)))
        if verdict.winner[0] >= len(names) or verdict.class_counts - {len(names)}:
            raise ValueError("the parameters and the legend hold different classes")
        self._adopt(loaded)
        return self

    def _take_state(
        self, parameters: Mapping[str, Any], names: list[str], features: list[str]
    ) -> None:
        self.classes_: np.ndarray = np.arange(len(names))
        self.names_, self.features_ = names, features
        self.notes_: list[str] = []
        self.state_ = {name: unpacked(values) for name, values in parameters.items()}
        if not all(np.isfinite(array).all() for array in self.state_.values()):
            raise ValueError("a parameter is not finite")
        self.whole_ = self.state_.pop("whole")
