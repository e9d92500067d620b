"""What `run.json` says of a run, so that it can be repeated."""

import hashlib
import json
import os
import platform
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

lazy import dask
lazy import numba
lazy import numpy
lazy import rasterio

from landclass import __version__
from landclass._util.fingerprints import fingerprint
from landclass._util.json_values import without_secrets
from landclass._util.notes import cautions
from landclass.accuracy.assessment import Assessment
from landclass.engine.compute import Compute
from landclass.errors import redact
from landclass.geometry.control import ControlFit
from landclass.geometry.placement import reproject
from landclass.grid import Grid, crs_name
from landclass.maps.class_map import ClassMap


class Outcome(NamedTuple):
    """What came of one folder: the start of its `run.json`, and its accuracy if it has one."""

    record: dict[str, Any]
    accuracy: Assessment | None


def run_record(
    name: str,
    settings: dict[str, Any],
    class_map: ClassMap,
    notes: Sequence[str],
    compute: Compute,
    **details: Any,
) -> dict[str, Any]:
    """Describe a map and how it came about, for `run.json` and the report."""
    record = {
        "format": 1,
        "scene": name,
        "config": settings,
        "versions": versions(),
        **details,
        "mapped": class_map.coverage(compute).entries(class_map.legend),
        "notes": notes,
        "warnings": cautions(notes),
    }
    return dict(without_secrets(record))


def control_record(fit: ControlFit, settings: dict[str, Any], grid: Grid) -> dict[str, Any]:
    """Describe a scene's control points, with their file and their places on a map's `grid`."""
    (source,) = settings["scenes"]
    member = None
    if source.get("stack"):  # it lies where its first member does
        member, source = next(iter(source["stack"].items()))
    path = source.get("gcps", {}).get("path") or source.get("path")
    file = os.path.basename(path) if isinstance(path, str) else "the scene's own file"

    report = fit.report()
    x, y = reproject(fit.points.ground[:, 0], fit.points.ground[:, 1], fit.crs, grid.crs)
    for point, place in zip(report["points"], zip(x.tolist(), y.tolist())):
        point["on_map"] = place
    return report | {"file": file, "member": member, "crs": crs_name(fit.crs)}


def versions() -> dict[str, str]:
    """Name the versions of landclass and of the libraries that could change a result."""
    libraries = {module.__name__: module.__version__ for module in (numpy, numba, dask, rasterio)}
    return {
        "landclass": __version__,
        "python": platform.python_version(),
        "gdal": rasterio.__gdal_version__,
        **libraries,
    }


def fingerprints(paths: Iterable[str]) -> dict[str, Any]:
    """Return each file's `fingerprint`, under its path without passwords or signatures."""
    return {redact(path): fingerprint(path) for path in sorted(set(paths))}


def digest(content: Any) -> str:
    """Hash JSON values, whatever the order of their keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
