"""Where the things that a finding names lie: in which file, and on the ground."""

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from rasterio.crs import CRS

from landclass._util.wording import coordinates
from landclass.errors import InputError
from landclass.geometry.placement import Placement, reproject
from landclass.grid import crs_name
from landclass.truth.pixels import LabelledPixels
from landclass.truth.reading import Truth, as_shapes, source_name
from landclass.truth.shapes import to_pixels

#: Of several files read as one, a row's id is its file's name and its id there.
_JOINED_ID = re.compile(r"(?P<file>.*\.\w+) (?P<id>.+)")
_ID_FIELD = re.compile(r"(?i)(.*[_ ])?(id|fid|gid|oid|objectid)")


class Place(NamedTuple):
    """A spot that a finding names, or a row of a truth file with a spot in its shape."""

    #: The finding's own words for the spot, which a report turns into a link.
    text: str
    x: float
    y: float
    #: The name of the coordinate system: the map's, wherever there is a way to it.
    crs: str | None
    #: West, south, east and north of the shape's pixels.
    bounds: Sequence[float] | None = None
    file: str | None = None
    feature: Any = None
    #: The scene that took samples there.
    scene: str | None = None


class Row(NamedTuple):
    """A row of a truth file: its id in the table, what a finding calls it, and its place."""

    id: Any
    name: str
    place: Place


def place_at(x: float, y: float, crs: CRS | None, **details: Any) -> Place:
    """Make a place from its coordinates, with any further fields."""
    name = None if crs is None else crs_name(crs)
    return Place(coordinates(x, y), float(x), float(y), name, **details)


def in_system(place: Place) -> str:
    """Give the words that follow a place's coordinates."""
    return f" in {place.crs}" if place.crs else ""


def describe_numbering(truth: Truth) -> dict[str, str | None]:
    """Say what a truth's ids are called, their file unless they name it, and what they are not."""
    noun, numbering = "feature id", "GDAL's numbering, $id in QGIS"
    if truth.is_table:
        noun, numbering = "line number", "counted in the file"
    elif truth.is_raster:
        noun, numbering = "patch number", "counted by landclass"
    elif truth.name == source_name(None):
        noun, numbering = "index", "of the table"
    field = _id_field(truth)
    return {
        "noun": noun,
        "file": None if _is_joined(truth) else os.path.basename(truth.name),
        "caution": f"{numbering}, not the field '{field}'" if field else None,
    }


def name_row(truth: Truth, row: int) -> tuple[str, str]:
    """Name the `row`-th row of a truth so that it cannot be mistaken, and name its file."""
    numbering = describe_numbering(truth)
    number, file = truth.table.index[row], numbering["file"]
    if file is None and (parts := _JOINED_ID.fullmatch(number)):
        number, file = parts["id"], parts["file"]
    name = f"{numbering['noun']} {number}"
    if field := _id_field(truth):
        value = truth.table[field].iloc[row]
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        holds = "is empty" if truth.table[field].isna().iloc[row] else f"holds {value}"
        name += f" ({numbering['caution']}, which {holds})"
    return name, str(file)


def sampled_row(
    truth: Truth, pixels: LabelledPixels, scene: str, placement: Placement, crs: CRS | None
) -> Row:
    """Locate a row by some of its `pixels` on a scene, in the coordinate system `crs`."""
    columns, rows = pixels.column + 0.5, pixels.row + 0.5
    # The mean of a bent shape may lie outside it.
    middle = np.argmin(np.hypot(columns - columns.mean(), rows - rows.mean()))
    crs = crs if crs and placement.crs else placement.crs
    x, y = placement.to_map(columns, rows, crs)
    bounds = [float(edge) for edge in (x.min(), y.min(), x.max(), y.max())]
    place = place_at(x[middle], y[middle], crs, bounds=bounds, scene=scene)
    return _row(truth, int(pixels.feature[0]), place)


def unsampled_row(truth: Truth, row: int, placement: Placement, crs: CRS | None) -> Row:
    """Locate a row that gave no sample, and may lie far from the scene."""
    point = shapely.point_on_surface(as_shapes(truth.geometry[row : row + 1]))
    if isinstance(truth.crs, CRS):
        own = shapely.get_coordinates(point).T
        x, y = moved_if_possible(own[0], own[1], truth.crs, crs)
        if crs is None or not np.isfinite([x, y]).all():
            (x, y), crs = own, truth.crs
    else:
        columns, rows = shapely.get_coordinates(to_pixels(point, truth.crs, placement)).T
        crs = crs if crs and placement.crs else placement.crs
        x, y = placement.to_map(columns, rows, crs)
    if not len(x):  # drawn on the image, but far beyond it
        (x, y), crs = shapely.get_coordinates(point).T, None
    return _row(truth, row, place_at(x[0], y[0], crs))


def moved_if_possible(
    x: np.ndarray, y: np.ndarray, source: CRS | None, target: CRS | None
) -> tuple[np.ndarray, np.ndarray]:
    """Reproject coordinates, which become NaN if the two systems cannot be related."""
    try:
        return reproject(x, y, source, target)
    except InputError:
        return np.full(np.shape(x), np.nan), np.full(np.shape(y), np.nan)


def _row(truth: Truth, row: int, place: Place) -> Row:
    name, file = name_row(truth, row)
    id = truth.table.index[row]
    return Row(id, name, place._replace(file=file, feature=id))


def _is_joined(truth: Truth) -> bool:
    first = truth.table.index[0]
    has_files = "file" in (str(field).lower() for field in truth.table.columns)
    return has_files and isinstance(first, str) and _JOINED_ID.fullmatch(first) is not None


def _id_field(truth: Truth) -> str | None:
    """Find a field that a reader could take for the feature id. The shortest name is likeliest."""
    fields = [field for field in truth.table.columns if _ID_FIELD.fullmatch(str(field))]
    fields = [field for field in fields if len(field) == 2 or truth.table[field].is_unique]
    return min(fields, key=len, default=None)
