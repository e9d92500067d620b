"""Ranking classifiers on the same folds."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from landclass.assessment.cross_validation import cross_validate
from landclass.classifiers import METHODS, Auto
from landclass.engine.compute import Compute
from landclass.engine.schedulers import one_blas_thread
from landclass.errors import InputError
from landclass.estimators import make_classifier
from landclass.features import FeatureScene, bind
from landclass.models.auto import with_context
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
    samples = steps.read_samples(prepared, own)
    if samples is None:
        raise InputError("comparing methods takes training data. Replace 'model' by 'training'.")
    table = samples.table
    if not make_folds(table.label, table.unit, table.place, reach=0):
        raise InputError(
            f"{samples.truth.name}: no class has two separate polygons to cross-validate on. "
            "Draw more."
        )

    # Features and samples are read once for `auto`, and once for all other methods.
    shared = {isinstance(own.classifier, Auto): (prepared, samples)}
    rows = []
    for spec in methods or METHODS:
        classifier = (
            own.classifier if spec == own.classifier.method else make_classifier(spec, Path())
        )
        is_auto, spatial = isinstance(classifier, Auto), own.spatial
        row = {"method": classifier.method, **dict.fromkeys(_FIGURES), "note": None}
        if spatial.smooth and not classifier.has_probabilities:
            spatial = replace(spatial, smooth=None)
            row["note"] = "not smoothed, since it gives no probabilities"
        try:
            scene = (
                shared[is_auto][0] if is_auto in shared else _for_method(prepared, is_auto, compute)
            )
            features, is_series = scene.features.asked, steps.has_periods(scene.opened.scene)
            learner = make_learner(own.legend, features, classifier, spatial, compute, is_series)
            if is_auto not in shared:
                shared[is_auto] = scene, steps.read_samples(scene, learner) or samples
            row |= _measure(learner, *shared[is_auto])
        except InputError as error:
            row["note"] = str(error)
        rows.append(row)
    return sorted(rows, key=lambda row: -(row["overall"] or -1))


def _for_method(prepared: steps.Prepared, is_auto: bool, compute: Compute) -> steps.Prepared:
    """Add the context of `auto` to a scene's features, or go back to those of the config."""
    source, features = prepared.features.source, prepared.features.asked
    if is_auto:
        features = with_context(features, steps.has_periods(prepared.opened.scene))
    else:
        features = list(prepared.opened.method.features or features[:-1])
    bound = bind(features, source.bands, source.info.spectral)
    measured = [feature.measured(source, compute) for feature in bound]
    return replace(prepared, features=FeatureScene(source, measured))


def _measure(learner: Learner, prepared: steps.Prepared, samples: Samples) -> dict[str, Any]:
    start = time.perf_counter()
    folds = learner.fit_folds(samples.table, samples.halo + learner.reach)
    seconds = time.perf_counter() - start
    if not folds:
        raise InputError("the polygons lie too close together for how far the model reaches.")
    scene = prepared.features
    accuracy = cross_validate(scene, samples, learner.legend, folds, None, learner.compute)
    low, high = accuracy.overall_interval
    pixels = (
        samples.probe
        if len(samples.probe) and samples.probe.shape[1] == len(scene.bands)
        else samples.table.values
    )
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
