"""Reading control points: QGIS .points, ENVI .pts, CSV with named columns, or a raster's own."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from rasterio.crs import CRS

from landclass._util.delimited import X_NAMES, Y_NAMES, Delimited, coordinate, read_text
from landclass.errors import InputError, concerning
from landclass.geometry.control import ControlPoints
from landclass.grid import Grid, Points, parse_crs

_COORDINATES = {
    "column": {"sourcex", "pixelx", "col", "column", "pixel", "imagex", "sample"},
    "row": {"sourcey", "pixely", "row", "line", "imagey"},
    "x": X_NAMES,
    "y": Y_NAMES,
}
_YES = {"", "1", "1.0", "1,0", "true", "yes", "y"}
_NO = {"0", "0.0", "0,0", "false", "no", "n"}
# EPSG codes on WGS 84. A UTM zone's is the hemisphere's plus its number.
_UTM_EPSG = {"North": 32600, "South": 32700}
_LONGITUDE_LATITUDE_EPSG = 4326


def embedded_points(gcps: Sequence[Any], crs: CRS | None) -> ControlPoints:
    """Convert the control points that rasterio reads from a raster. They are named 1, 2, ..."""
    table = np.array([(point.col, point.row, point.x, point.y) for point in gcps], float)
    names = tuple(str(number) for number in range(1, len(gcps) + 1))
    return ControlPoints(table[:, :2], table[:, 2:], names, crs or None)


def read_points(path: str, grid: Grid) -> ControlPoints:
    """Read the enabled control points of a file, which were marked on the raster of `grid`."""
    with concerning(path):
        text = read_text(path)
        if re.search(r"^;.*Map \(x,y", text, re.MULTILINE):
            return _envi_points(text)
        table, names = _named_columns(text)
        stated = re.search(r"^\"?#\s*CRS:(.*)", text, re.MULTILINE | re.IGNORECASE)
        wkt = stated[1].strip(' \t\r,;"') if stated else ""
        pixels = np.column_stack(image_coordinates(table[:, 0], table[:, 1], grid))
        return ControlPoints(pixels, table[:, 2:], names, parse_crs(wkt) if wkt else None)


def image_coordinates(x: np.ndarray, y: np.ndarray, grid: Grid) -> Points:
    """Convert places marked on an image to columns and rows, by the convention that fits best.

    QGIS counts y upward from the top edge, or, if the raster has a geotransform, uses that.
    """
    height, width = grid.shape
    candidates = [(x, y), (x, -y)]
    if not grid.transform.is_identity:
        candidates.insert(0, grid.to_pixel(x, y))
    inside = []
    for columns, rows in candidates:
        on_image = (columns >= -1) & (columns <= width + 1) & (rows >= -1) & (rows <= height + 1)
        inside.append(on_image.mean())
    if max(inside) < 0.5:
        raise InputError(
            f"the image positions (x {x.min():g} to {x.max():g}, y {y.min():g} to {y.max():g}) lie "
            f"outside the raster of {width} x {height} pixels. Check that they were marked on it."
        )
    return candidates[int(np.argmax(inside))]


def _named_columns(text: str) -> tuple[np.ndarray, tuple[str, ...]]:
    """Read a table with a header as (points, 4) column, row, x and y, with the points' names."""
    file = Delimited(
        text, _COORDINATES, "'col,row,x,y', or QGIS's 'mapX,mapY,sourceX,sourceY,enable'"
    )
    switches = file.columns({"enable", "enabled"})
    titles = file.columns({"id", "name", "point"})
    table, names = [], []
    for count, (line, cells) in enumerate(file.rows(), 1):
        enable = cells[switches[0]].lower() if switches else ""
        if enable not in _YES | _NO:
            raise InputError(f"line {line}: 'enable' is {enable!r}. Write 1 or 0.")
        if not switches:  # QGIS adds residuals that an old header does not name
            file.require_fit(line, cells)
        if enable in _YES:
            table.append([coordinate(cells[at], line, file.separator) for at in file.at.values()])
            title = cells[titles[0]] if titles else ""
            names.append(title or f"{count} (line {line})")
    if not table:
        raise InputError("holds no enabled control points. Add at least three.")
    return np.array(table), tuple(names)


def _envi_points(text: str) -> ControlPoints:
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.lstrip().startswith(";"):
            rows.append((number, [coordinate(cell, number) for cell in line.split()]))
    # A row is: [image file,] map x, map y, [elevation,] image x, image y.
    first = 1 if "ImageFile#" in text else 0
    width = first + 4
    if "elev" in text.lower():
        width += 1
    for number, row in rows:
        if len(row) != width:
            raise InputError(
                f"line {number} has {len(row)} numbers, but the header names {width}. Correct it."
            )
    table = np.array([row for _, row in rows]).reshape(-1, width)
    names = tuple(f"{count} (line {number})" for count, (number, _) in enumerate(rows, 1))
    # ENVI's top-left corner is (1, 1).
    return ControlPoints(table[:, -2:] - 1, table[:, first : first + 2], names, _envi_crs(text))


def _envi_crs(text: str) -> CRS | None:
    """Recognise the two commonest systems in an ENVI header. For others the user gives `crs`."""
    utm = re.search(r"\{\s*UTM,\s*([1-9]|[1-5]\d|60),\s*(North|South),\s*WGS-84", text)
    if utm:
        zone, hemisphere = utm.groups()
        return CRS.from_epsg(_UTM_EPSG[hemisphere] + int(zone))
    if re.search(r"\{\s*Geographic Lat/Lon,\s*WGS-84", text):
        return CRS.from_epsg(_LONGITUDE_LATITUDE_EPSG)
    return None
