"""Ranking classifiers on the same folds."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from landclass.assessment.testing import cross_validate
from landclass.classifiers import METHODS, Auto, Classifier, make_classifier
from landclass.engine.schedulers import one_blas_thread
from landclass.errors import InputError
from landclass.models.folds import make_folds
from landclass.models.learner import Learner
from landclass.models.predictor import Predictor
from landclass.models.training import take_samples
from landclass.workflow.job import Job

_TIMED_PIXELS = 1 << 15


def compare(job: Job, methods: Sequence[Any] | None = None) -> list[dict[str, Any]]:
    """One row a method, the most accurate first. The config's own method keeps its options."""
    if job.inputs.training is None or job.labelled is None:
        raise InputError("comparing methods takes training data. Replace 'model' by 'training'.")
    own = job.learner.classifier
    classifiers = [
        own if spec == own.method else make_classifier(spec) for spec in methods or METHODS
    ]
    sampler = job.learner
    if not isinstance(own, Auto) and any(isinstance(other, Auto) for other in classifiers):
        sampler = replace(sampler, classifier=Auto())  # so that the surroundings are read
    samples = take_samples(job.prepared, job.inputs.training, job.labelled, sampler, not job.scope)
    table = samples.table
    if not make_folds(table.label, table.unit, table.place, 0):
        raise InputError(
            f"{samples.truth.name}: no class has two separate polygons to cross-validate on. "
            "Draw more."
        )
    rows = []
    for classifier in classifiers:
        learner = _learner(job.learner, classifier)
        row: dict[str, Any] = dict.fromkeys(
            [
                "method",
                "overall",
                "low",
                "high",
                "mean_recall",
                "train_seconds",
                "megapixels_a_second",
                "note",
            ]
        )
        row["method"] = classifier.method
        try:
            start = time.perf_counter()
            folds = learner.fit_folds(table, samples.halo + learner.reach)
            row["train_seconds"] = (time.perf_counter() - start) / len(folds)
            accuracy = cross_validate(
                job.prepared, samples, learner.legend, folds, None, job.compute
            )
        except InputError as error:
            row["note"] = str(error)
        else:
            row["overall"], (row["low"], row["high"]) = accuracy.overall, accuracy.overall_interval
            row["mean_recall"] = float(np.nanmean(accuracy.producers))
            pixels = samples.seen if len(samples.seen) else samples.table.values
            row["megapixels_a_second"] = _speed(folds[0][1], pixels)
            if learner.spatial is not job.learner.spatial:
                row["note"] = "not smoothed, since it gives no probabilities"
        rows.append(row)
    return sorted(rows, key=lambda row: -(row["overall"] or -1))


def _learner(base: Learner, classifier: Classifier) -> Learner:
    smoothable = classifier.has_probabilities or not base.spatial.smooth
    return replace(
        base,
        classifier=classifier,
        spatial=base.spatial if smoothable else replace(base.spatial, smooth=None),
    )


def _speed(predictor: Predictor, pixels: np.ndarray) -> float:
    """Of scoring the scene's own pixels on one core."""
    planes = np.ascontiguousarray(np.resize(pixels, (_TIMED_PIXELS, pixels.shape[1])).T)
    with one_blas_thread():
        predictor.score(planes[:, :64])
        start = time.perf_counter()
        predictor.score(planes, predictor.spatial.radius > 0)
        return _TIMED_PIXELS / (time.perf_counter() - start) / 1e6
