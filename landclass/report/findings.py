"""Everything that `landclass check` and the report say about training data."""

from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from rasterio.crs import CRS

from landclass._util.json_values import to_json
from landclass.checks import Finding, classes, labels, scene, separability
from landclass.checks.places import Row, sampled_row, unsampled_row
from landclass.engine.compute import Compute
from landclass.features import FeatureScene
from landclass.models.scene_training import SceneTraining
from landclass.models.training import Training
from landclass.report.thumbnail import Thumbnail
from landclass.scenes.probe import probe
from landclass.truth.reading import Truth

_MOST_PAIRS = 1000


type _Judgement = tuple[dict[str, Any], list[Finding]]

# The scenes of a pool share their training data, which is judged once for each coordinate system.
_JUDGED: WeakKeyDictionary[Training, dict[CRS | None, _Judgement]] = WeakKeyDictionary()


def check_training(
    training: Training | None,
    features: FeatureScene,
    thumbnail: Thumbnail,
    crs: CRS | None,
    compute: Compute,
) -> dict[str, Any]:
    """Judge the training data, and how well it describes a scene whose map is in `crs`.

    The findings come in the order in which to act on them.
    """
    result: dict[str, Any] = {}
    findings: list[Finding] = []
    if training is not None:
        if isinstance(training, SceneTraining):  # its pool was judged as a whole
            judged = training.judged
        else:
            judged = _JUDGED.setdefault(training, {})
        if crs not in judged:
            judged[crs] = judge_training(training, crs)
        figures, of_training = judged[crs]
        result |= figures
        findings += of_training

    outliers = thumbnail.outliers[~np.isnan(thumbnail.outliers)]
    share = float(outliers.mean()) if len(outliers) else 0.0
    places = scene.places_to_label(thumbnail.outliers == 1, thumbnail.placement, crs)
    findings += scene.unrepresented(share, places, crs)
    corrected = features.source
    if corrected.info.spectral and not corrected.info.units:
        findings += scene.offset_left_in(probe(corrected, corrected.info.spectral, compute))
    result |= {"unrepresented": share, "places": places}
    return dict(to_json(result | {"findings": [_entry(finding) for finding in findings]}))


def _entry(finding: Finding) -> dict[str, Any]:
    return finding._asdict() | {"places": [place._asdict() for place in finding.places]}


def judge_training(training: Training, crs: CRS | None) -> _Judgement:
    """Give the figures and findings of the training data, with their places in `crs`."""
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
    fields = []
    for truth in truths:
        fields += labels.disagreeing_fields(truth, partial(_locate_row, training, crs, truth))
    present, label = np.unique(table.label, return_inverse=True)
    if len(present) < 2:
        return result, fields
    names = [legend.names[at] for at in present]
    state = training.model.mismatch_test.gaussians.state_  # they were fitted to this table
    values = table.values[:, state["kept"]].astype(float)
    gaussians = state["means"], state["covariances"]
    pairs = separability.pairwise(*gaussians, names)
    result["separability"] = pairs[:_MOST_PAIRS]
    result["subsets"] = separability.best_subsets(
        *gaussians, [table.planes[at] for at in state["kept"]]
    )
    pooled = state["covariances"].mean(axis=0)
    locate = partial(locate_patch, training, crs)
    return result, [
        *labels.mislabelled(values, label, training.patch, locate, names, noun),
        *fields,
        *classes.too_small(counts, units, legend.names, values.shape[1], noun),
        *separability.overlapping(pairs),
        *(
            found
            for at, name in enumerate(names)
            for found in classes.multimodal(values[label == at], name, pooled)
        ),
    ]


def locate_patch(training: Training, crs: CRS | None, patch: int) -> Row:
    """Find a patch on the first scene that has samples of it, in `crs` or else that scene's."""
    ends = np.cumsum([len(own.pixels) for own in training.samples.values()])
    by_scene = np.split(training.patch == patch, ends[:-1])
    first = next(at for at, chosen in enumerate(by_scene) if chosen.any())
    name, own = list(training.samples.items())[first]
    return sampled_row(own.truth, own.pixels.only(by_scene[first]), name, own.placement, crs)


def _locate_row(training: Training, crs: CRS | None, truth: Truth, row: int) -> Row:
    """Find a truth's row by its samples or, if it gave none, by its shape."""
    scenes = {name: own for name, own in training.samples.items() if own.truth is truth}
    for name, own in scenes.items():
        chosen = own.pixels.feature == row
        if chosen.any():
            return sampled_row(truth, own.pixels.only(chosen), name, own.placement, crs)
    return unsampled_row(truth, row, next(iter(scenes.values())).placement, crs)
