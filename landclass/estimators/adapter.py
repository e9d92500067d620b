"""A classifier that fits a user's estimator. Its state is its samples, as for `Library`."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
lazy from sklearn.base import clone

from landclass.classifiers import METHODS
from landclass.classifiers.base import Scores
from landclass.classifiers.library import Library
from landclass.errors import InputError, LandclassWarning, choices, listing
from landclass.legend import label_key
lazy from landclass.estimators.description import UNSAVED, describe, from_config, parameters_in
lazy from landclass.estimators.source import Source, blaming

_OWN_OPTIONS = "samples", "seed"
_TRIAL_ROWS = 500


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(Library):
    """Any scikit-learn classifier, as a landclass one. `make_classifier` makes it.

    A clone is fitted to float64 (samples, features), with the classes numbered from 0. If it has
    `predict_proba`, the likeliest class wins. Otherwise `predict` decides.

    Parameters
    ----------
    samples : int
        Past this many training samples, a random share of each class is used.
    seed : int
        Seeds that share, and is given to every `random_state` that is None.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from landclass.estimators import make_classifier
    >>> classifier = make_classifier(GaussianNB(), None)
    >>> classifier = classifier.fit([[1], [2], [8], [9]], ["a", "a", "b", "b"])
    >>> classifier.predict([[7]]).tolist(), classifier.options()["estimator"]
    (['b'], 'sklearn.naive_bayes:GaussianNB')
    """

    @classmethod
    def from_spec(cls, spec: Mapping[str, Any], folder: Path | None) -> Self:
        """Make one from a mapping with `estimator`. With no `folder`, a path is not followed."""
        entry = dict(spec)
        own = {key: entry.pop(key) for key in _OWN_OPTIONS if key in entry}
        made = cls.from_options("an estimator", own)
        made._use(_source_of(entry, folder))
        if made.source.permitted:
            estimator = made.source.make()
            _require_classifier(estimator, made.method)
            made.has_probabilities = hasattr(estimator, "predict_proba")
        return made

    def _use(self, source: Source) -> None:
        self.source = source  # set before anything fitted, so that it is unpickled first
        self.method = source.name  # type: ignore[misc]

    def __sklearn_clone__(self) -> Self:
        unfitted = type(self)(**self.get_params())
        unfitted._use(self.source)
        unfitted.has_probabilities = self.has_probabilities
        return unfitted

    def __repr__(self) -> str:
        return f"Estimator({self.source.entry})"

    def options(self) -> dict[str, Any]:
        """Return the import path, the estimator's parameters, `samples` and `seed`, as JSON."""
        return {"estimator": self.method} | self.source.description | super().options()

    def files(self) -> list[str]:
        """List the files of the estimator's code."""
        return self.source.files()

    def _estimator(self) -> Any:
        estimator = self.source.make()
        changes: dict[str, Any] = {}
        for key, value in _parameters(estimator).items():
            name = key.rpartition("__")[2]
            if name == "random_state" and value is None:
                changes[key] = self.seed  # or a saved model would not give the same map
            elif name == "class_weight" and isinstance(value, Mapping):
                changes[key] = self._by_position(value)
        if changes:
            estimator.set_params(**changes)
        return estimator

    def _by_position(self, weights: Mapping[Any, float]) -> dict[int, float]:
        """Key class weights as the estimator sees the classes. The user knows them by name."""
        positions = {label_key(name): position for position, name in enumerate(self.parts_)}
        for name in weights:
            if label_key(str(name)) not in positions:
                raise InputError(
                    f"class_weight: '{name}' is not a class. {choices(name, self.parts_)}"
                )
        given = {positions[label_key(str(name))]: weight for name, weight in weights.items()}
        return dict.fromkeys(positions.values(), 1.0) | given

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        self.parts_ = self.names_  # a loaded model's `names_` are those of merged classes
        return super()._fit(X, y)

    def _restore(self) -> None:
        with blaming(self.method, "failed to fit"):
            estimator = self._estimator()
            estimator.fit(self.state_["X"].copy(), self.state_["y"].copy())
            # From here on, the windows are the parallelism.
            keys = [key for key in _parameters(estimator) if key.rpartition("__")[2] == "n_jobs"]
            if keys:
                estimator.set_params(**dict.fromkeys(keys, 1))
        self.estimator_ = estimator

    def _scores(self, X: np.ndarray) -> np.ndarray:
        parts = len(self.whole_)
        with blaming(self.method, "failed to predict"):
            if not self.has_probabilities:
                labels = np.asarray(self.estimator_.predict(X)).reshape(len(X))
                votes = labels[:, None] == np.arange(parts)
                if not votes.any(axis=1).all():
                    raise ValueError("it gave a label that it was not trained on")
                return votes
            probabilities = np.zeros((len(X), parts))
            columns = np.asarray(getattr(self.estimator_, "classes_", range(parts)), int)
            probabilities[:, columns] = self.estimator_.predict_proba(X)
            if not np.isfinite(probabilities).all():
                raise ValueError("it gave a probability that is not a number")
            return probabilities

    def score_pixels(
        self, pixels: np.ndarray, probabilities: bool = False, distance: bool = False
    ) -> Scores:
        """Score (features, n) pixels. If its code may not run, refuse, even for no pixels."""
        self.source.require_permitted()
        return super().score_pixels(pixels, probabilities, distance)

    def _trial_labels(self) -> np.ndarray:
        """Label points halfway between samples, where two different fits would disagree."""
        X = self.state_["X"]
        rows = np.linspace(0, len(X) - 1, min(len(X), _TRIAL_ROWS)).astype(int)
        return self._decide((X[rows] + X[rows[::-1]]) / 2).winner

    def require_saveable(self) -> None:
        """Refuse an estimator that cannot be made again from an import path and JSON."""
        if self.source.unsaved:
            raise InputError(
                f"a model with the estimator {self.method} cannot be saved, since JSON and import "
                f"paths cannot describe {listing(self.source.unsaved)}. Use plain values and "
                "unfitted estimators, and define classes and functions at the top of a module, or "
                "make it in a function and give classifier: {estimator: file.py:function}."
            )

    def to_dict(self) -> dict[str, Any]:
        """Return its description and its samples, as JSON values."""
        self.require_saveable()
        stored = super().to_dict()
        trial = self._trial_labels().tolist() if self.source.permitted else self._saved_trial
        stored["parameters"] |= {
            "parts": self.parts_,
            "probabilities": self.has_probabilities,
            "trial": trial,
        }
        return stored

    def load(self, parameters: Mapping[str, Any], names: list[str], features: list[str]) -> Self:
        """Take back the parameters of `to_dict`, and fit anew if the estimator may run."""
        arrays = dict(parameters)
        self.parts_ = [str(name) for name in arrays.pop("parts")]
        self.has_probabilities = bool(arrays.pop("probabilities"))
        self._saved_trial = list(arrays.pop("trial"))
        self._take_state(arrays, names, features)
        X, y = self.state_["X"], self.state_["y"]
        if X.shape != (len(y), len(features)) or set(y) != set(range(len(self.whole_))):
            raise ValueError("the samples' shapes disagree")
        if set(self.whole_) != set(range(len(names))):
            raise ValueError("the parameters and the legend hold different classes")
        if self.source.permitted:
            self._restore()
            self._compare_with_saved()
        return self

    def _compare_with_saved(self) -> None:
        changed = np.sum(self._trial_labels() != np.array(self._saved_trial))
        if changed:
            note = (
                f"{self.method}, fitted anew, labels {changed} of {len(self._saved_trial)} trial "
                "points differently than when it was saved: its code has changed, or it draws "
                "unseeded random numbers. Assess the map anew."
            )
            self.notes_.append(note)
            warnings.warn(note, LandclassWarning, stacklevel=2)

    def permitted_by(self, repeated: Any) -> Self:
        """Return this saved classifier fitted anew, if a config has `repeated` its estimator."""
        is_same = isinstance(repeated, Estimator) and (
            repeated.source.description == self.source.description
        )
        if not is_same:
            raise InputError(
                "'classifier' differs from the saved model's. Train anew, or repeat the model's "
                f"own: classifier: {self.source.entry}"
            )
        for key in _OWN_OPTIONS:
            if getattr(repeated, key) not in (getattr(self, key), getattr(Estimator, key)):
                raise InputError(f"'{key}' is fixed by the saved model. Remove it, or train anew.")
        permitted = self.__sklearn_clone__()
        permitted._use(repeated.source)
        return permitted.load(self.to_dict()["parameters"], self.names_, self.features_)


def _source_of(entry: dict[str, Any], folder: Path | None) -> Source:
    given = entry["estimator"]
    if isinstance(given, str):
        name = given.replace(":", ".").rpartition(".")[2]
    else:
        name = getattr(given, "__name__", type(given).__name__)
    if entry.get("method") == name:  # as a model file or a run's record writes it
        del entry["method"]
    elif isinstance(entry.get("method"), str) and entry["method"] in METHODS:
        raise InputError("'method' and 'estimator' both choose the classifier. Keep one.")
    if isinstance(given, str):
        return Source(from_config(entry), folder)
    if not hasattr(given, "fit"):
        raise InputError(
            f"'estimator' should be an import path such as sklearn.svm:SVC, but is {given!r}."
        )
    parameters = parameters_in(entry)
    with blaming(name, "cannot be made"):
        template = given() if isinstance(given, type) else clone(given, safe=False)
        if parameters:
            template.set_params(**parameters)
        description = describe(template) if hasattr(template, "get_params") else {UNSAVED: name}
    return Source(description, folder, template)


def _parameters(estimator: Any) -> dict[str, Any]:
    """Return an estimator's parameters, with those of the estimators inside it."""
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


def _require_classifier(estimator: Any, name: str) -> None:
    can_label = hasattr(estimator, "predict") or hasattr(estimator, "predict_proba")
    if not hasattr(estimator, "fit") or not can_label:
        raise InputError(f"estimator {name} lacks 'fit' or 'predict'. Give a classifier.")
    kind = getattr(estimator, "_estimator_type", None)  # before scikit-learn 1.6
    with suppress(AttributeError):  # an estimator need have no tags
        kind = estimator.__sklearn_tags__().estimator_type
    if kind not in (None, "classifier"):
        raise InputError(f"estimator {name} is of the kind '{kind}'. Give a classifier.")
