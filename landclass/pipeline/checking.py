"""Everything that `landclass check` and the report say about training data."""

from typing import Any

import numpy as np

from landclass.accuracy.assessment import plain
from landclass.checks import Finding, classes, labels, scene, separability
from landclass.classifiers import MaximumLikelihood
from landclass.compute import Compute
from landclass.legend import Legend
from landclass.pipeline.overview import Overview
from landclass.pipeline.training import Samples
from landclass.scenes.probe import probe
from landclass.scenes.scene import Scene

_MOST_PAIRS = 1000


def check(
    samples: Samples | None, legend: Legend, source: Scene, overview: Overview, compute: Compute
) -> dict[str, Any]:
    """`source` is the corrected scene. Findings come in the order in which to act on them."""
    result, findings = _of_training(samples, legend) if samples else ({}, [])
    valid = ~np.isnan(overview.strange)
    share = float(overview.strange[valid].mean()) if valid.any() else 0.0
    places = scene.places_to_label(overview.strange == 1, overview.placement)
    findings += scene.unrepresented(share, places, overview.placement)
    if source.info.spectral and not source.info.units:
        findings += scene.offset_left_in(probe(source, source.info.spectral, compute))
    result |= {"unrepresented": share, "places": places}
    return dict(plain(result | {"findings": [finding._asdict() for finding in findings]}))


def _of_training(samples: Samples, legend: Legend) -> tuple[dict[str, Any], list[Finding]]:
    pixels, truth = samples.pixels, samples.truth
    counts, units = pixels.counts(), pixels.units()
    noun = "point" if truth.is_point.all() else "polygon"
    result: dict[str, Any] = {
        "classes": [
            {
                "name": name,
                "polygons": units[at],
                "pixels": counts[at],
                "lost": {cause: lost[at] for cause, lost in pixels.lost.items()},
            }
            for at, name in enumerate(legend.names)
        ]
    }
    fields = labels.disagreeing_fields(truth)
    present, label = np.unique(pixels.label, return_inverse=True)
    if len(present) < 2:
        return result, fields
    names = [legend.names[at] for at in present]
    state = MaximumLikelihood().fit(samples.table.values, label).state_
    values = samples.table.values[:, state["kept"]].astype(float)
    gaussians = state["means"], state["covariances"]
    pairs = separability.pairwise(*gaussians, names)
    result["separability"] = pairs[:_MOST_PAIRS]
    result["subsets"] = separability.best_subsets(
        *gaussians, [samples.table.planes[at] for at in state["kept"]]
    )
    pooled = state["covariances"].mean(axis=0)
    ids = truth.table.index.to_numpy()
    return result, [
        *labels.mislabelled(values, label, pixels.feature, ids, names, noun),
        *fields,
        *classes.too_small(counts, units, legend.names, values.shape[1], noun),
        *separability.overlapping(pairs),
        *(
            found
            for at, name in enumerate(names)
            for found in classes.multimodal(values[label == at], name, pooled)
        ),
    ]
