"""Everything that `landclass check` and the report say about training data."""

import os
from functools import lru_cache
from typing import Any

import numpy as np

from landclass._util.json_values import to_json
from landclass.checks import Finding, classes, labels, scene, separability
from landclass.classifiers import MaximumLikelihood
from landclass.engine.compute import Compute
from landclass.models.training import Samples, Training
from landclass.report.thumbnail import Overview
from landclass.scenes.probe import probe
from landclass.scenes.scene import Scene

_MOST_PAIRS = 1000


def check(
    training: Training | None, source: Scene, overview: Overview, compute: Compute
) -> dict[str, Any]:
    """`source` is the corrected scene. Findings come in the order in which to act on them."""
    result, findings = ({}, []) if training is None else _of_training(training)
    findings = list(findings)
    valid = ~np.isnan(overview.strange)
    share = float(overview.strange[valid].mean()) if valid.any() else 0.0
    places = scene.places_to_label(overview.strange == 1, overview.placement)
    findings += scene.unrepresented(share, places, overview.placement)
    if source.info.spectral and not source.info.units:
        findings += scene.offset_left_in(probe(source, source.info.spectral, compute))
    result = result | {"unrepresented": share, "places": places}
    return dict(to_json(result | {"findings": [finding._asdict() for finding in findings]}))


@lru_cache(1)  # the scenes of a pool share it
def _of_training(training: Training) -> tuple[dict[str, Any], list[Finding]]:
    table, legend, every = training.table, training.learner.legend, training.samples.values()
    truths = {id(own.truth): own.truth for own in every}.values()
    counts, units = np.bincount(table.label, minlength=len(legend)), training.units_by_class
    noun = "point" if all(truth.is_point.all() for truth in truths) else "polygon"
    losses = training.lost
    result: dict[str, Any] = {
        "classes": [
            {
                "name": name,
                "polygons": units[at],
                "pixels": counts[at],
                "lost": {cause: lost[at] for cause, lost in losses.items()},
            }
            for at, name in enumerate(legend.names)
        ]
    }
    fields = [found for truth in truths for found in labels.disagreeing_fields(truth)]
    present, label = np.unique(table.label, return_inverse=True)
    if len(present) < 2:
        return result, fields
    names = [legend.names[at] for at in present]
    state = MaximumLikelihood().fit(table.values, label).state_
    values = table.values[:, state["kept"]].astype(float)
    gaussians = state["means"], state["covariances"]
    pairs = separability.pairwise(*gaussians, names)
    result["separability"] = pairs[:_MOST_PAIRS]
    result["subsets"] = separability.best_subsets(
        *gaussians, [table.planes[at] for at in state["kept"]]
    )
    pooled = state["covariances"].mean(axis=0)
    ids = np.empty(training.patch.max() + 1, object)
    ids[training.patch] = np.concatenate([_feature_ids(own, len(truths) > 1) for own in every])
    return result, [
        *labels.mislabelled(values, label, training.patch, ids, names, noun),
        *fields,
        *classes.too_small(counts, units, legend.names, values.shape[1], noun),
        *separability.overlapping(pairs),
        *(
            found
            for at, name in enumerate(names)
            for found in classes.multimodal(values[label == at], name, pooled)
        ),
    ]


def _feature_ids(samples: Samples, with_file: bool) -> np.ndarray:
    """Give the id of each sample's feature, as a finding names it."""
    ids = samples.truth.table.index
    if with_file:
        ids = ids.map(lambda id: f"{id} of {os.path.basename(samples.truth.name)}")
    return ids.to_numpy(object)[samples.pixels.feature]
