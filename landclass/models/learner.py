"""What a config asks to be learned, and fitting that to any rows of a table."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from landclass.classifiers import Auto, Classifier
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning
from landclass.features import Feature, outputs_of
from landclass.features.projection import learn_projection, project
from landclass.legend import Legend, as_label
from landclass.models.folds import make_folds
from landclass.models.predictor import Predictor
from landclass.models.table import RADIUS, Table
from landclass.spatial import Spatial


@dataclass(frozen=True)
class Learner:
    legend: Legend
    features: Sequence[Feature]
    classifier: Classifier
    spatial: Spatial
    compute: Compute

    def fit(self, table: Table, rows: np.ndarray | None = None) -> Predictor:
        """The predictor's classes are legend positions. `rows` are positions in the table."""
        rows = np.arange(len(table.label)) if rows is None else rows
        if len(np.unique(table.label[rows])) < 2:
            raise InputError(
                "fewer than two classes have usable pixels. Add training data of another."
            )
        if isinstance(self.classifier, Auto):
            from landclass.models.auto import select

            chosen, record = select(self, self.classifier, table, rows)
            return replace(chosen.fit(table, rows), selection=record)
        values, part = table.values[rows], table.part[rows]
        projection = learn_projection(self.features, list(table.planes), values, part)
        if projection is not None:
            values = project(projection, np.ascontiguousarray(values.T)).T
        present, classifier = np.unique(part), copy.copy(self.classifier)
        if isinstance(priors := getattr(classifier, "priors", None), dict):
            classifier.priors = self._priors_by_part(priors, present)  # type: ignore[attr-defined]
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

    @property
    def reach(self) -> int:
        """How far the spatial steps may reach, whatever smoothing is chosen."""
        if isinstance(self.classifier, Auto) and self.spatial.smooth is None:
            return self.spatial.window_reach + RADIUS
        return self.spatial.window_reach

    def fit_folds(self, table: Table, reach: int) -> list[tuple[np.ndarray, Predictor]]:
        """Fit each fold. Returns the rows that it tests, with the predictor that never saw them."""
        folds = make_folds(table.label, table.unit, table.place, reach)
        with concerning("in a cross-validation fold"):
            return [(fold.tested, self.fit(table, fold.trained)) for fold in folds]
