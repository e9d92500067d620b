"""Ranking classifiers on the same folds."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from landclass.assessment.cross_validation import cross_validate
from landclass.classifiers import METHODS
from landclass.engine.compute import Compute
from landclass.engine.schedulers import one_blas_thread
from landclass.errors import InputError
from landclass.estimators import make_classifier
from landclass.models.folds import make_folds
from landclass.models.learner import Learner
from landclass.models.predictor import Predictor
from landclass.models.samples import Samples
from landclass.models.training import make_learner
from landclass.workflow import steps

_TIMED_PIXELS = 1 << 15
_FIGURES = "overall", "low", "high", "mean_recall", "train_seconds", "megapixels_a_second"


def compare(
    prepared: steps.Prepared, methods: Sequence[Any] | None, compute: Compute
) -> list[dict[str, Any]]:
    """Give one row for each method, the most accurate first.

    The config's own method keeps its options. Without `methods`, all are compared.
    """
    own = steps.learner_for(prepared, compute)
    learners = [_with_method(own, spec) for spec in methods or METHODS]
    most_demanding = max(learners, key=lambda learner: learner.needs_surroundings)
    samples = steps.read_samples(prepared, most_demanding)
    if samples is None:
        raise InputError("comparing methods takes training data. Replace 'model' by 'training'.")
    table = samples.table
    if not make_folds(table.label, table.unit, table.place, reach=0):
        raise InputError(
            f"{samples.truth.name}: no class has two separate polygons to cross-validate on. "
            "Draw more."
        )

    rows = []
    for learner in learners:
        row = {"method": learner.classifier.method, **dict.fromkeys(_FIGURES), "note": None}
        try:
            row |= _measure(learner, prepared, samples)
        except InputError as error:
            row["note"] = str(error)
        else:
            if learner.spatial is not own.spatial:
                row["note"] = "not smoothed, since it gives no probabilities"
        rows.append(row)
    return sorted(rows, key=lambda row: -(row["overall"] or -1))


def _with_method(own: Learner, spec: Any) -> Learner:
    classifier = own.classifier if spec == own.classifier.method else make_classifier(spec, Path())
    spatial = own.spatial
    if spatial.smooth and not classifier.has_probabilities:
        spatial = replace(spatial, smooth=None)
    return make_learner(own.legend, own.features, classifier, spatial, own.compute)


def _measure(learner: Learner, prepared: steps.Prepared, samples: Samples) -> dict[str, Any]:
    start = time.perf_counter()
    folds = learner.fit_folds(samples.table, samples.halo + learner.reach)
    seconds = time.perf_counter() - start
    if not folds:
        raise InputError("the polygons lie too close together for the reach of its smoothing.")
    scene = prepared.features
    accuracy = cross_validate(scene, samples, learner.legend, folds, None, learner.compute)
    low, high = accuracy.overall_interval
    pixels = samples.probe if len(samples.probe) else samples.table.values
    return {
        "overall": accuracy.overall,
        "low": low,
        "high": high,
        "mean_recall": float(np.nanmean(accuracy.producers)),
        "train_seconds": seconds / len(folds),
        "megapixels_a_second": _measure_speed(folds[0].predictor, pixels),
    }


def _measure_speed(predictor: Predictor, pixels: np.ndarray) -> float:
    """Measure how many millions of the scene's own pixels one core scores in a second."""
    planes = np.ascontiguousarray(np.resize(pixels, (_TIMED_PIXELS, pixels.shape[1])).T)
    with one_blas_thread():
        predictor.score(planes[:, :64])
        start = time.perf_counter()
        predictor.score(planes, predictor.spatial.radius > 0)
        return _TIMED_PIXELS / (time.perf_counter() - start) / 1e6
