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
_YES, _NO = {"", "1", "1.0", "1,0", "true", "yes", "y"}, {"0", "0.0", "0,0", "false", "no", "n"}


def embedded_points(gcps: Sequence[Any], crs: CRS | None) -> ControlPoints:
    table = np.array([(point.col, point.row, point.x, point.y) for point in gcps], float)
    return ControlPoints(
        table[:, :2], table[:, 2:], tuple(map(str, range(1, len(gcps) + 1))), crs or None
    )


def read_points(path: str, grid: Grid) -> ControlPoints:
    """The enabled points of a file, for the raster on `grid`."""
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
    """Columns and rows from positions marked on an image, in whichever convention puts them on it.

    QGIS counts y upward from the top edge, or, if the raster has a geotransform, uses that.
    """
    height, width = grid.shape
    readings = [(x, y), (x, -y)]
    if not grid.transform.is_identity:
        readings.insert(0, grid.to_pixel(x, y))
    inside = [
        np.mean((c >= -1) & (c <= width + 1) & (r >= -1) & (r <= height + 1)) for c, r in readings
    ]
    if max(inside) < 0.5:
        raise InputError(
            f"the image positions (x {x.min():g} to {x.max():g}, y {y.min():g} to {y.max():g}) lie "
            f"outside the raster of {width} x {height} pixels. Check that they were marked on it."
        )
    return readings[int(np.argmax(inside))]


def _named_columns(text: str) -> tuple[np.ndarray, tuple[str, ...]]:
    file = Delimited(
        text, _COORDINATES, "'col,row,x,y', or QGIS's 'mapX,mapY,sourceX,sourceY,enable'"
    )
    switches, titles = file.columns({"enable", "enabled"}), file.columns({"id", "name", "point"})
    table, names = [], []
    for count, (line, cells) in enumerate(file.rows(), 1):
        if (enable := cells[switches[0]].lower() if switches else "") not in _YES | _NO:
            raise InputError(f"line {line}: 'enable' is {enable!r}. Write 1 or 0.")
        if not switches:  # QGIS adds residuals that an old header does not name
            file.require_fit(line, cells)
        if enable in _YES:
            table.append([coordinate(cells[at], line, file.separator) for at in file.at.values()])
            names.append((cells[titles[0]] if titles else "") or f"{count} (line {line})")
    if not table:
        raise InputError("holds no enabled control points. Add at least three.")
    return np.array(table), tuple(names)


def _envi_points(text: str) -> ControlPoints:
    rows = [
        (number, [coordinate(cell, number) for cell in line.split()])
        for number, line in enumerate(text.splitlines(), 1)
        if line.strip() and not line.lstrip().startswith(";")
    ]
    first = int("ImageFile#" in text)
    width = first + 4 + ("elev" in text.lower())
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
    """The two commonest systems; for any other the user gives `crs`."""
    if utm := re.search(r"\{\s*UTM,\s*([1-9]|[1-5]\d|60),\s*(North|South),\s*WGS-84", text):
        return CRS.from_epsg((32600 if utm[2] == "North" else 32700) + int(utm[1]))
    return CRS.from_epsg(4326) if re.search(r"\{\s*Geographic Lat/Lon,\s*WGS-84", text) else None
