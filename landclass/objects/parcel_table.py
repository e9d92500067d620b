"""The rows of `objects.gpkg`: each parcel's class, and the check of what was declared."""

import re
import shutil
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio.crs import CRS
lazy import pandas

from landclass._util.scratch import TemporaryFolder
from landclass.engine.compute import Compute
from landclass.legend import Legend, as_label
from landclass.maps.classifying import Classified
from landclass.objects.base import Decision
from landclass.objects.object_map import ObjectMap
from landclass.objects.parcels import Parcels, batches
from landclass.objects.voting import winners
from landclass.scenes.probe import values_at
from landclass.scenes.scene import Scene

#: A declaration is flagged if another class's share exceeds its own by this much.
CONFIDENT_LEAD = 0.5

_UNKNOWN = -1


def class_columns(
    parcels: Parcels, pixel_map: Classified, objects: Scene, decision: Decision, compute: Compute
) -> dict[str, Any]:
    """Give every parcel its `code`, `label`, `confidence`, `runner_up`, `pixels` and `status`."""
    legend = pixel_map.legend
    shares, pixels = decision.shares[1:].copy(), decision.pixels[1:]
    positions = winners(shares)
    status = np.full(len(shares), "decided", object)

    lacking = np.flatnonzero(positions > len(legend))
    status[lacking] = "off the scene"
    status[_has_no_shape(parcels)] = "no geometry"
    inside = []
    for some in batches(len(lacking)):
        found, rows, columns = _points_inside(parcels.placed[lacking[some]], objects.grid.shape)
        inside.append((lacking[some][found], rows, columns))
    lacking, rows, columns = map(np.concatenate, zip(*inside))
    if len(lacking):
        positions[lacking], shares[lacking] = _map_at(
            pixel_map, objects, decision, rows, columns, compute
        )
        status[lacking] = np.where(positions[lacking] > len(legend), "no valid pixel", "borrowed")

    codes = pandas.array(legend.values[positions].astype(np.int32), "Int32")
    codes[positions > len(legend)] = pandas.NA
    others = np.nan_to_num(shares)
    classed = np.flatnonzero(positions < len(legend))
    confidence = np.full(len(shares), np.nan)
    confidence[classed] = shares[classed, positions[classed]]
    others[classed, positions[classed]] = 0
    runner_up = np.where(others.max(axis=1) > 0, others.argmax(axis=1), len(legend) + 1)
    return {
        "code": codes,
        "label": _names(legend)[positions],
        "confidence": confidence.round(6),
        "runner_up": _names(legend)[runner_up],
        "pixels": pixels,
        "status": status,
    }


def check_columns(
    parcels: Parcels, legend: Legend, trained: Iterable[int], shares: np.ndarray
) -> dict[str, Any]:
    """Hold the declared classes against (parcels, classes) shares, which are NaN if unknown."""
    member, spellings = parcels.frame[parcels.declared].factorize()
    known = set(trained)
    found = [legend.position(as_label(spelling)) for spelling in spellings]
    # An empty cell is member -1, and so takes the last entry.
    declared = np.array([at if at in known else _UNKNOWN for at in [*found, None]])[member]

    judged = winners(shares)
    checked = (declared != _UNKNOWN) & (judged <= len(legend))
    declared_share = np.where(checked, shares[np.arange(len(shares)), declared], np.nan)
    flagged = (judged < len(legend)) & (shares.max(axis=1) - declared_share >= CONFIDENT_LEAD)
    verdict = np.full(len(shares), "unsure", object)
    verdict[judged == declared] = "agrees"
    verdict[flagged] = "disagrees"
    verdict[~checked] = "unchecked"
    return {
        "verdict": verdict,
        "flagged": flagged,
        "judged_as": _names(legend)[judged],
        "declared_share": declared_share.astype(float).round(6),
    }


def write_parcels(parcels: Parcels, columns: Mapping[str, Any], path: Path) -> dict[str, str]:
    """Write the parcels with more columns. Return the own columns that had to be renamed."""
    frame = parcels.frame.reset_index(drop=True)
    own = [name for name in frame.columns if name != frame.geometry.name]
    # A GeoPackage ignores the case of names.
    everything = {*columns, *(str(name).lower() for name in own)}
    taken, renamed = set(columns), {}
    for name in own:
        if str(name).lower() in taken:
            renamed[name] = _free_name(f"parcel_{name}", everything)
            everything.add(renamed[name].lower())
        taken.add(str(name).lower())
    frame = frame.rename(columns=renamed).assign(**columns)
    crs = parcels.crs.to_wkt() if isinstance(parcels.crs, CRS) else None
    frame = frame.set_crs(crs, allow_override=True)
    options = {
        "FID": _free_name("fid", everything),
        "GEOMETRY_NAME": _free_name("geom", everything),
    }

    # pyogrio reads a path as a URL, so one with these signs is written elsewhere first.
    is_misread = re.search("[!;]", str(path))
    with TemporaryFolder(None if is_misread else path.parent) as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        draft = folder / path.name
        frame.to_file(draft, layer="objects", promote_to_multi=False, layer_options=options)
        shutil.move(draft, path)
    return renamed


def _free_name(name: str, taken: set[str]) -> str:
    while name.lower() in taken:
        name += "_"
    return name


def _names(legend: Legend) -> np.ndarray:
    """Name each legend position. Nodata has no name."""
    return np.array([*legend.names, "unclassified", None], object)


def _has_no_shape(parcels: Parcels) -> np.ndarray:
    shapes = np.array(parcels.frame.geometry.values, object)
    return shapely.is_missing(shapes) | shapely.is_empty(shapes)


def _points_inside(
    placed: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the shapes that lie on a grid, and the row and column of a point inside each."""
    height, width = shape
    scene = shapely.box(0, 0, width, height)
    on_scene = shapely.intersection(shapely.make_valid(placed), scene)
    # A polygon that merely borders on the scene leaves a line.
    whole = shapely.get_dimensions(on_scene) == shapely.get_dimensions(placed)
    found = np.flatnonzero(whole & ~shapely.is_empty(on_scene))
    x, y = shapely.get_coordinates(shapely.point_on_surface(on_scene[found])).T
    return found, y.astype(int).clip(0, height - 1), x.astype(int).clip(0, width - 1)


def _map_at(
    pixel_map: Classified,
    objects: Scene,
    decision: Decision,
    rows: np.ndarray,
    columns: np.ndarray,
    compute: Compute,
) -> tuple[np.ndarray, np.ndarray]:
    """Give the map's positions at some pixels, and their shares if the method has any."""
    model = pixel_map.model
    extras = ["probabilities"] if model.classifier.has_probabilities else []
    final = ObjectMap(Classified(pixel_map.source, model, extras), objects, decision.shares)
    values = values_at(final, rows, columns, compute)
    shares = np.full((len(rows), len(model.legend)), np.nan, np.float32)
    if extras:
        shares[:, model.trained] = values[:, 1:]
    return final.positions(values[:, 0]), shares
