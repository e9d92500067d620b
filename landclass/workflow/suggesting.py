"""The places to label next and the doubtful training data, as `landclass suggest` writes them."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio.crs import CRS
lazy import geopandas
lazy import pandas
lazy import pyogrio
lazy from pyogrio.errors import DataSourceError

from landclass.assessment.sampling import require_sample_free
from landclass.assessment.suggestions import GAP, choose_places, find_candidates
from landclass.checks.labels import mislabelled
from landclass.checks.places import Row
from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.geometry.placement import Placement
from landclass.legend import label_key
from landclass.models.training import Training
from landclass.outputs.destinations import require_free
from landclass.outputs.overwriting import Kind
from landclass.outputs.staging import staged
from landclass.report.findings import locate_patch
from landclass.truth.reading import Truth
from landclass.truth.shapes import to_pixels
from landclass.truth.suggested import (
    DOUBTFUL_LAYER,
    PLACES_LAYER,
    REASON_FIELD,
    UNCERTAIN,
    holds_suggestions,
)
from landclass.workflow.steps import Fitted

_KIND = Kind("list of places to label", (".gpkg",), ())  # it is judged by its table
_OWN_FIELDS = REASON_FIELD, "torn_between", "on_scene"


@dataclass(frozen=True)
class Suggestions:
    """What `suggest` found.

    Attributes
    ----------
    places : geopandas.GeoDataFrame
        The points, with an empty field for their labels. `suggested` says why each was chosen, and
        `torn_between` which two classes the model finds likeliest there.
    doubtful : geopandas.GeoDataFrame
        The training polygons and points that look like another class, each with its `finding`.
    field : str
        The field for the labels, which is that of the training data.
    notes : list of str
        What was left out or falls short, and why.
    """

    places: Any
    doubtful: Any
    field: str
    notes: list[str]


def label_field(truth: Truth | None) -> str:
    """Name the field in which the training data expects labels."""
    return truth.field if truth and not truth.is_raster else "label"


def places_on(
    fitted: Fitted, count: int, seed: int, earlier: Sequence[Any], compute: Compute
) -> Any:
    """Suggest up to `count` points on one scene, away from the `earlier` ones of other scenes.

    Returns a GeoDataFrame, or None if the scene has no room for any.
    """
    opened, model = fitted.prepared.opened, fitted.model
    placement, training = opened.scene.placement, opened.inputs.training
    taken = [_known_ground(fitted)]
    for frame in earlier:
        if frame.crs and placement.crs:
            crs = CRS.from_wkt(frame.crs.to_wkt())
            taken.append(to_pixels(frame.geometry.to_numpy(), crs, placement))
    # A label within the features' reach of test data would cost that test data its independence.
    buffer = opened.method.test.buffer if opened.method.test else None
    reach = max(GAP, (max(fitted.reach, buffer or 0) + 1) * np.sqrt(2))
    candidates = find_candidates(
        fitted.prepared.features, model, np.concatenate(taken), reach, seed, compute
    )
    if candidates is None:
        return None
    chosen = choose_places(candidates, count, seed)

    rivals = [
        " or ".join(model.legend.names[position] for position in candidates.rivals[at])
        if reason == UNCERTAIN
        else None
        for at, reason in chosen.items()
    ]
    field = label_field(training)
    own = zip(_OWN_FIELDS, (list(chosen.values()), rivals, opened.scene.info.name))
    columns = {name: values for name, values in own if name != label_key(field)}
    x, y, crs_text = _coordinates(candidates.places[list(chosen)], training, placement)
    return geopandas.GeoDataFrame(
        {field: [""] * len(chosen), **columns},
        geometry=geopandas.points_from_xy(x, y),
        crs=crs_text,
    )


def _known_ground(fitted: Fitted) -> np.ndarray:
    """Give the shapes of the training and test data, in the scene's columns and rows."""
    opened = fitted.prepared.opened
    placement, shapes = opened.scene.placement, [np.empty(0, object)]
    for truth in opened.inputs.training, opened.inputs.test:
        if truth and not truth.product:  # a product covers everything, and is no field data
            placed = truth.placed_on(placement)
            shapes.append(to_pixels(placed.shapes, placed.crs, placement))
    return np.concatenate(shapes)


def _coordinates(
    places: np.ndarray, training: Truth | None, placement: Placement
) -> tuple[np.ndarray, np.ndarray, str | None]:
    """Express (points, 2) columns and rows as the training data does, so that one 'crs' fits."""
    crs = training.crs if training and not training.is_raster else placement.crs
    if isinstance(crs, CRS):
        return *placement.to_map(places[:, 0], places[:, 1], crs), crs.to_wkt()
    # Without a coordinate system, the way from the file to the pixels is affine. Undo it.
    corners = np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]])
    if crs is None and not placement.grid.transform.is_identity:
        return *placement.to_map(places[:, 0], places[:, 1]), None
    origin, *steps = shapely.get_coordinates(to_pixels(shapely.points(corners), crs, placement))
    x, y = np.linalg.solve((steps - origin).T, (places - origin).T)
    return x, y, None


def doubtful_training(training: Training) -> Any:
    """Give the polygons and points that `check` finds mislabelled, as a GeoDataFrame."""
    table, every = training.spectra, list(training.samples.values())
    rows = {}
    sample_ids = []
    for own in every:
        truth = own.truth
        ids = list(map(str, truth.table.index))
        if any(other.truth is not truth for other in every):
            ids = [f"{name} of {os.path.basename(truth.name)}" for name in ids]
        rows.update({name: (truth, at) for at, name in enumerate(ids)})
        sample_ids.append(np.array(ids, object)[own.pixels.feature])
    patch_ids = np.empty(training.patch.max() + 1, object)
    patch_ids[training.patch] = np.concatenate(sample_ids)

    present, labels = np.unique(table.label, return_inverse=True)
    names = [training.learner.legend.names[at] for at in present]
    values = table.values[:, np.ptp(table.values, axis=0) > 0].astype(float)
    noun = "point" if all(own.truth.is_point.all() for own in every) else "polygon"

    def locate(patch: int) -> Row:
        return locate_patch(training, None, patch)._replace(id=patch_ids[patch])

    frames = []
    for finding in mislabelled(values, labels, training.patch, locate, names, noun):
        (feature_id,) = finding.features
        truth, at = rows[str(feature_id)]
        row = {"feature_id": feature_id, "labelled": str(truth.labels[at]), "finding": finding.text}
        crs = truth.crs.to_wkt() if isinstance(truth.crs, CRS) else None
        frames.append(geopandas.GeoDataFrame([row], geometry=[truth.shapes[at]], crs=crs))
    if not frames:
        return geopandas.GeoDataFrame(columns=["feature_id", "labelled", "finding"], geometry=[])
    return pandas.concat([in_system_of(frame, frames[0]) for frame in frames], ignore_index=True)


def in_system_of(frame: Any, other: Any) -> Any:
    """Bring a GeoDataFrame into another's coordinate system."""
    if frame.crs and other.crs:
        return frame.to_crs(other.crs)
    if frame.crs or other.crs:
        raise InputError(
            "only some scenes' training data has a coordinate system, so one file cannot hold "
            "the places of all. Give a config of those scenes alone."
        )
    return frame


def require_suggestions_free(path: Path, inputs: Sequence[str], force: bool) -> None:
    """Refuse unless suggestions may be written to `path`. Labels never go, even with `force`."""
    require_free({path: _KIND}, inputs, force=True)
    require_sample_free(path, inputs, force=True)
    try:
        layers = [name for name, _ in pyogrio.list_layers(path)] if path.is_file() else []
    except DataSourceError:
        layers = []
    for layer in layers:
        table = pyogrio.read_dataframe(path, layer=layer, read_geometry=False)
        entered = table.drop(columns=list(_OWN_FIELDS), errors="ignore")
        if holds_suggestions(table) and (entered.notna() & (entered != "")).any(axis=None):
            raise InputError(
                f"{path}: holds labels, which are never overwritten. Choose another name."
            )
    untouched = PLACES_LAYER in layers and set(layers) <= {PLACES_LAYER, DOUBTFUL_LAYER}
    require_free({path: _KIND}, inputs, force or untouched)


def write_suggestions(found: Suggestions, path: Path, inputs: Sequence[str]) -> None:
    """Write the places and, if there is any, the doubtful training data as a second layer."""
    with staged(path.parent, inputs) as stage, warnings.catch_warnings(action="ignore"):
        found.places.to_file(stage / path.name, layer=PLACES_LAYER, driver="GPKG")
        if len(found.doubtful):
            found.doubtful.to_file(stage / path.name, layer=DOUBTFUL_LAYER, driver="GPKG")
