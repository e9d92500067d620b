"""The files that each single step writes, checked before its work starts."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
lazy from xml.sax.saxutils import escape

from landclass.errors import InputError
from landclass.legend import Legend
from landclass.outputs import overwriting as kinds
from landclass.outputs.overwriting import Kind
from landclass.outputs.sidecars import LEGEND_TAG
from landclass.outputs.staging import files_of_run, part_of_run
from landclass.scenes.files import RasterFile
from landclass.truth.reading import source_files

_FILE_EXTENSIONS = ".html", ".htm", ".json", ".csv", ".pdf", ".txt", ".xlsx", ".tif", ".png"


def require_free(outputs: Mapping[Path, Kind], inputs: Iterable[str], force: bool) -> None:
    """Apply the rule of overwriting, with the companions of `inputs` counted as inputs."""
    files = [*source_files(source) for source in inputs]
    kinds.require_writable(outputs, files, force)
    for path, kind in outputs.items():
        finished = files_of_run(path.parent)
        # Training again may give the very same model, which `staged` lets through.
        if path.name in finished and path.exists() and kind is not kinds.MODEL:
            raise part_of_run(path)


def map_files(
    path: Path, extras: Iterable[str] = (), classes: Iterable[str] = ()
) -> dict[Path, Kind]:
    """List a map, its style and its extra rasters, under the names that `write_map` gives them."""
    kinds.require_extension(path, kinds.MAP)
    files = {path: kinds.MAP, path.with_suffix(".qml"): kinds.STYLE}
    prefix = "" if path.stem == "classes" else path.stem + "_"
    for extra in extras:
        kind = kinds.EXTRAS[extra]
        if extra == "probabilities":
            kind = _named_by_classes(kind, [*classes, *_class_names(path)])
        files[path.with_name(f"{prefix}{extra}.tif")] = kind
    return files


def _class_names(path: Path) -> list[str]:
    if not kinds.MAP.describes(path):
        return []
    return Legend.from_dict(json.loads(RasterFile(path).tags[LEGEND_TAG])).names


def _named_by_classes(kind: Kind, names: Iterable[str]) -> Kind:
    """Add the mark that tells our probabilities from other rasters: bands named by class."""
    # GDAL escapes a band's description twice.
    stored = [re.escape(escape(escape(name, {'"': "&quot;"}))) for name in names]
    mark = f'"description">({"|".join(stored)})<'
    return replace(kind, marks=(*kind.marks, mark.encode()))


def accuracy_files(folder: Path, report: bool) -> dict[Path, Kind]:
    """List what `assess` writes into `folder`, or removes from it as out of date."""
    if not folder.is_dir() and (folder.exists() or folder.suffix.lower() in _FILE_EXTENSIONS):
        raise InputError(
            f"{folder}: names a file, but the accuracy files go into a folder. "
            "Give a folder's name, such as accuracy."
        )
    files = {folder / name: kind for name, kind in kinds.ACCURACY_FILES.items()}
    if report:
        files[folder / "report.html"] = kinds.REPORT
    return files


def rectified_files(path: Path, report: bool) -> dict[Path, Kind]:
    """List a rectified raster and, with `report`, its residuals."""
    kinds.require_extension(path, kinds.RECTIFIED)
    residuals = path.with_name(f"{path.stem}_residuals.json")
    rectified_before = kinds.RESIDUALS.describes(residuals)
    files = {path: kinds.RECTIFIED}
    # The first release marked neither file with its name, so its residuals vouch for the raster.
    if rectified_before and b'"landclass":' not in residuals.read_bytes():
        files[path] = kinds.ANY_COG
    if report:
        files[residuals] = kinds.RESIDUALS
        picture = kinds.PICTURE if rectified_before else replace(kinds.PICTURE, marks=())
        files[residuals.with_suffix(".png")] = picture
    return files
