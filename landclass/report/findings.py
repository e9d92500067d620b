"""Everything that `landclass check` and the report say about training data."""

import os
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from landclass._util.json_values import to_json
from landclass.checks import Finding, classes, labels, scene, separability
from landclass.classifiers import MaximumLikelihood
from landclass.engine.compute import Compute
from landclass.features import FeatureScene
from landclass.models.samples import Samples
from landclass.models.training import Training
from landclass.report.thumbnail import Thumbnail
from landclass.scenes.probe import probe

_MOST_PAIRS = 1000


# The scenes of a pool share their training data, which is judged once.
_JUDGED: WeakKeyDictionary[Training, tuple[dict[str, Any], list[Finding]]] = WeakKeyDictionary()


def check_training(
    training: Training | None, features: FeatureScene, thumbnail: Thumbnail, compute: Compute
) -> dict[str, Any]:
    """Judge the training data, and how well it describes a scene.

    The findings come in the order in which to act on them.
    """
    result: dict[str, Any] = {}
    findings: list[Finding] = []
    if training is not None:
        if training not in _JUDGED:
            _JUDGED[training] = _of_training(training)
        result |= _JUDGED[training][0]
        findings += _JUDGED[training][1]

    outliers = thumbnail.outliers[~np.isnan(thumbnail.outliers)]
    share = float(outliers.mean()) if len(outliers) else 0.0
    places = scene.places_to_label(thumbnail.outliers == 1, thumbnail.placement)
    findings += scene.unrepresented(share, places, thumbnail.placement)
    corrected = features.source
    if corrected.info.spectral and not corrected.info.units:
        findings += scene.offset_left_in(probe(corrected, corrected.info.spectral, compute))
    result |= {"unrepresented": share, "places": places}
    return dict(to_json(result | {"findings": [finding._asdict() for finding in findings]}))


def _of_training(training: Training) -> tuple[dict[str, Any], list[Finding]]:
    table, legend, every = training.spectra, training.learner.legend, training.samples.values()
    truths = {id(own.truth): own.truth for own in every}.values()
    counts, units = (np.array(training.model.training[key]) for key in ("pixels", "polygons"))
    noun = "point" if all(truth.is_point.all() for truth in truths) else "polygon"
    losses = training.model.training["dropped"]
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
