"""What a config asks to be learned, and fitting that to any rows of a table."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from landclass._util.memory import release_freed_memory
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning
from landclass.features import Feature, outputs_of
from landclass.features.projection import learn_projection, project
from landclass.legend import Legend, as_label
from landclass.models.predictor import Predictor
from landclass.models.table import Table
from landclass.spatial import Spatial
lazy from landclass.models.folds import make_folds

# A fit holds several float64 copies of its samples, so those of a larger table take turns.
_MOST_VALUES_SIDE_BY_SIDE = 4_000_000


class FittedFold(NamedTuple):
    """The rows of a table that one fold tests, and the predictor that never saw them."""

    tested: np.ndarray
    predictor: Predictor


@dataclass(frozen=True)
class Learner:
    """All that is learned from labels, and so must be learned anew in every fold."""

    legend: Legend
    features: Sequence[Feature]
    #: The config's `classifier`, not yet fitted.
    classifier: Any
    spatial: Spatial
    compute: Compute

    #: Whether it must be given the pixels around its samples too.
    needs_surroundings: ClassVar[bool] = False

    @property
    def _draws_few(self) -> bool:
        """Whether the classifier is fitted to a bounded share of the samples."""
        return self.needs_surroundings or hasattr(self.classifier, "samples")

    @property
    def reach(self) -> int:
        """How many pixels the spatial steps of what it learns may reach."""
        return self.spatial.window_reach

    def fit(self, table: Table, rows: np.ndarray | None = None) -> Predictor:
        """Fit some rows of a table, by default all. The classes are legend positions."""
        rows = np.arange(len(table.label)) if rows is None else rows
        if len(np.unique(table.label[rows])) < 2:
            raise InputError(
                "fewer than two classes have usable pixels. Add training data of another."
            )
        return self._fit(table, rows)

    def _fit_large(self, table: Table, rows: np.ndarray | None = None) -> Predictor:
        release_freed_memory()  # or what earlier steps have freed adds to this one's peak
        return self.fit(table, rows)

    def _fit(self, table: Table, rows: np.ndarray) -> Predictor:
        values, part = table.values[rows], table.part[rows]
        projection = learn_projection(self.features, list(table.planes), values, part)
        if projection is not None:
            values = project(projection, np.ascontiguousarray(values.T)).T
        present, classifier = np.unique(part), copy.copy(self.classifier)
        if isinstance(priors := getattr(classifier, "priors", None), dict):
            classifier.priors = self._priors_by_part(priors, present)
        names, whole = zip(*(self.legend.parts[at] for at in present))
        classifier.fit(values, part, names=names, features=outputs_of(self.features), whole=whole)
        return Predictor(classifier, self.spatial, projection)

    def _priors_by_part(self, priors: dict[str, float], present: np.ndarray) -> dict[str, float]:
        """A merged class's prior is divided evenly among its parts."""
        shares, parts = {}, self.legend.parts
        for key, share in priors.items():
            if (part := self.legend.part(as_label(key))) is None:
                shares[key] = share  # for the classifier to refuse
                continue
            name, whole = parts[part]
            is_whole = name == self.legend.names[whole]
            own = [at for at in present if (parts[at][1] == whole if is_whole else at == part)]
            shares |= {parts[at][0]: share / len(own) for at in own}
        return shares

    def fit_model(self, table: Table, halo: int) -> Predictor:
        """Fit the predictor that is to make the map. `halo` is how far the features reach."""
        return self.fit(table)

    def fit_folds(self, table: Table, reach: int) -> list[FittedFold]:
        """Fit the folds side by side, each more than `reach` pixels from what it tests."""
        folds = make_folds(table.label, table.unit, table.place, reach)
        fit, workers = self.fit, self.compute.workers
        if table.values.size > _MOST_VALUES_SIDE_BY_SIDE and not self._draws_few:
            fit, workers = self._fit_large, 1
        threads = Compute(workers, progress=self.compute.progress)
        rows = [fold.trained for fold in folds]
        # Threads that each hide a warning would otherwise leave their filters behind. Recording
        # also holds back what one of them warns of while scikit-learn resets those on another.
        silenced = warnings.catch_warnings(record=True, action="ignore")
        with concerning("in a cross-validation fold"), silenced:
            predictors = threads.map(partial(fit, table), rows, "Fitting folds")
        return [FittedFold(fold.tested, fitted) for fold, fitted in zip(folds, predictors)]
