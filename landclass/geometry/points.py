"""Reading control points: QGIS .points, ENVI .pts, CSV with named columns, or a raster's own."""

import csv
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.crs import CRS

from landclass._util.delimited import X_NAMES, Y_NAMES, Delimited, coordinate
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
_SPREADSHEET_ERROR = re.compile(r'\s*"?(#(N/A|NAME\?|[A-Z]+(/0)?!))"?[,;\s|]')
_ENVI_COLUMNS = re.compile(
    r"^\s*;\s*(?P<file>ImageFile#\s*,\s*)?Map\s*\(x,\s*y(?P<elevation>,\s*(elev\w*|z))?\)",
    re.MULTILINE | re.IGNORECASE,
)
_ENVI_METRES = {
    "meters": 1.0,
    "km": 1000.0,
    "feet": 0.3048,
    "us feet": 1200 / 3937,
    "yards": 0.9144,
    "miles": 1609.344,
    "nautical miles": 1852.0,
}


def embedded_points(gcps: Sequence[Any], crs: CRS | None) -> ControlPoints:
    """Convert the control points that rasterio reads from a raster. They are named 1, 2, ..."""
    table = np.array([(point.col, point.row, point.x, point.y) for point in gcps], float)
    names = tuple(str(number) for number in range(1, len(gcps) + 1))
    return ControlPoints(table[:, :2], table[:, 2:], names, crs or None)


def read_points(
    path: str, grid: Grid, envi_header: Mapping[str, str] | None = None
) -> ControlPoints:
    """Read the enabled control points of a file, which were marked on the raster of `grid`.

    `envi_header` holds the raster's tags of GDAL's ENVI domain, which say where a subset starts.
    """
    with concerning(path):
        text = _read_text(path)
        if columns := _ENVI_COLUMNS.search(text):
            points = _envi_points(text, columns, envi_header or {})
        else:
            table, names = _named_columns(text)
            pixels = np.column_stack(image_coordinates(table[:, 0], table[:, 1], grid))
            points = ControlPoints(pixels, table[:, 2:], names, None)
        return replace(points, crs=_stated_crs(text) or points.crs)


def _read_text(path: str) -> str:
    """Read a file as UTF-8. QGIS and ENVI write comments in a code page, which does no harm."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the path.") from None
    for number, line in enumerate(text.splitlines(), 1):
        if "\N{REPLACEMENT CHARACTER}" in line and not _is_comment(line):
            raise InputError(f"line {number} is not UTF-8 text. Save the file as UTF-8.")
        if cell := _SPREADSHEET_ERROR.match(line):  # it would pass for a comment
            raise InputError(
                f"line {number}: '{cell[1]}' is a spreadsheet's error. Correct or remove the row."
            )
    return text


def _is_comment(line: str) -> bool:
    return line.lstrip(' \t"').startswith(("#", ";"))


def _stated_crs(text: str) -> CRS | None:
    """Read the line `#CRS: ...`, also after a spreadsheet has split it into cells."""
    stated = re.search(r'^[ \t]*"?#\s*CRS:(.*)', text, re.MULTILINE | re.IGNORECASE)
    wkt = stated[1].strip(' \t\r,;|"') if stated else ""
    if re.match(r'\w+\[""', wkt):  # its quotes were doubled
        line = stated[0].strip() if stated else ""
        separator = re.search(r'""" *([,;\t|])', line)
        cells = next(csv.reader([line], delimiter=separator[1] if separator else ","))
        wkt = ",".join(cells).partition(":")[2].strip(" \t,;|")
    return parse_crs(wkt) if wkt else None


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


def _envi_points(text: str, columns: re.Match[str], header: Mapping[str, str]) -> ControlPoints:
    # A row is: [image file,] map x, map y, [elevation,] image x, image y.
    first = 1 if columns["file"] else 0
    width = first + (5 if columns["elevation"] else 4)
    rows, names = [], []
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip() or _is_comment(line):
            continue
        row = [coordinate(cell, number) for cell in line.split()]
        if len(row) != width:
            raise InputError(
                f"line {number} has {len(row)} numbers, but the header names {width}. Correct it."
            )
        rows.append(row)
        names.append(f"{len(rows)} (line {number})")
    table = np.array(rows).reshape(-1, width)
    if columns["file"] and len(set(table[:, 0])) > 1:
        raise InputError("holds the points of several images. Keep only the rows of this one.")

    # ENVI's top-left corner is (1, 1), or in a subset its place in the whole image.
    start = [_subset_start(header, key) for key in ("x_start", "y_start")]
    found = re.search(r"^\s*;\s*projection info\s*=\s*\{([^}]*)", text, re.MULTILINE | re.I)
    projection = found[1] if found else ""
    return ControlPoints(
        table[:, -2:] - start,
        table[:, first : first + 2],
        tuple(names),
        _envi_crs(projection),
        _envi_unit(projection),
    )


def _subset_start(header: Mapping[str, str], key: str) -> float:
    try:
        return float(header.get(key, 1))
    except ValueError:
        raise InputError(
            f"the raster's '{key.replace('_', ' ')}' is no number. Correct its .hdr file."
        ) from None


def _envi_unit(projection: str) -> float | None:
    """Give the metres in the unit that ENVI's projection info states, if that is a length."""
    stated = re.search(r"units\s*=\s*([^,]*)", projection, re.IGNORECASE)
    unit = stated[1].strip().lower() if stated else ""
    if unit in ("", "degrees"):
        return None
    if unit not in _ENVI_METRES:
        raise InputError(f"its units, '{unit}', are unknown. Save the points in metres or degrees.")
    return _ENVI_METRES[unit]


def _envi_crs(projection: str) -> CRS | None:
    """Recognise the two commonest systems in an ENVI header. For others the user gives `crs`."""
    utm = re.match(r"\s*UTM,\s*([1-9]|[1-5]\d|60),\s*(North|South),\s*WGS-84", projection)
    if utm:
        zone, hemisphere = utm.groups()
        return CRS.from_epsg(_UTM_EPSG[hemisphere] + int(zone))
    if re.match(r"\s*Geographic Lat/Lon,\s*WGS-84", projection):
        return CRS.from_epsg(_LONGITUDE_LATITUDE_EPSG)
    return None
