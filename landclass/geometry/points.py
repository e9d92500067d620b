"""Reading control points: QGIS .points, ENVI .pts, CSV with named columns, or a raster's own."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.crs import CRS

from landclass.errors import InputError, concerning
from landclass.geometry.control import ControlPoints
from landclass.grid import Grid, Points, parse_crs

_HEADINGS = {
    "x": {"mapx", "x", "easting", "east", "lon", "long", "longitude"},
    "y": {"mapy", "y", "northing", "north", "lat", "latitude"},
    "column": {"sourcex", "pixelx", "col", "column", "pixel", "imagex", "sample"},
    "row": {"sourcey", "pixely", "row", "line", "imagey"},
    "enable": {"enable", "enabled"},
    "name": {"id", "name", "point"},
}
_COORDINATES = "column", "row", "x", "y"
_YES, _NO = {"", "1", "1.0", "1,0", "true", "yes", "y"}, {"0", "0.0", "0,0", "false", "no", "n"}


def embedded_points(gcps: Sequence[Any], crs: CRS | None) -> ControlPoints:
    table = np.array([(point.col, point.row, point.x, point.y) for point in gcps], float)
    return ControlPoints(
        table[:, :2], table[:, 2:], tuple(map(str, range(1, len(gcps) + 1))), crs or None
    )


def read_points(path: str, grid: Grid) -> ControlPoints:
    """The enabled points of a file, for the raster on `grid`."""
    with concerning(path):
        try:
            text = Path(path).read_text(encoding="utf-8-sig")
        except UnicodeError:
            raise InputError("is not UTF-8 text. Save it as UTF-8.") from None
        except OSError as error:
            raise InputError(f"{error.strerror}. Check the path.") from None
        if re.search(r"^;.*Map \(x,y", text, re.MULTILINE):
            return _envi_points(text)
        table, names = _named_columns(text.splitlines())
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


def _named_columns(lines: list[str]) -> tuple[np.ndarray, tuple[str, ...]]:
    start, separator, at = _find_header(lines)
    table, names, count = [], [], 0
    for number, line in enumerate(lines[start + 1 :], start + 2):
        cells = _split(line, separator)
        if not any(cells) or cells[0].startswith("#"):
            continue
        count += 1
        given = {key: cells[index] for key, index in at.items() if index < len(cells)}
        if (enable := given.get("enable", "").lower()) not in _YES | _NO:
            raise InputError(f"line {number}: 'enable' is {enable!r}. Write 1 or 0.")
        if len(cells) > len(_split(lines[start], separator)) and cells[-1] and "enable" not in at:
            raise InputError(f"line {number} has more cells than the header. Check its separators.")
        if enable in _YES:
            table.append([_number(given.get(key, ""), number, separator) for key in _COORDINATES])
            names.append(given.get("name") or f"{count} (line {number})")
    if not table:
        raise InputError("holds no enabled control points. Add at least three.")
    return np.array(table), tuple(names)


def _find_header(lines: list[str]) -> tuple[int, str, dict[str, int]]:
    for number, line in enumerate(lines[:100]):
        for separator in ",;\t| ":
            cells = [re.sub(r"[^a-z]", "", cell.lower()) for cell in _split(line, separator)]
            found = {
                key: [n for n, c in enumerate(cells) if c in words]
                for key, words in _HEADINGS.items()
            }
            if all(found[key] for key in _COORDINATES):
                if any(len(found[key]) > 1 for key in _COORDINATES):
                    raise InputError(
                        f"line {number + 1}: two columns could hold the same coordinate. "
                        "Name the four to use col, row, mapX and mapY, and rename the others."
                    )
                return number, separator, {key: where[0] for key, where in found.items() if where}
    raise InputError(
        "has no header that names the columns. Start it with 'col,row,x,y', "
        "or QGIS's 'mapX,mapY,sourceX,sourceY,enable'."
    )


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    try:
        return [
            cell.strip()
            for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        ]
    except csv.Error as error:
        raise InputError(f"is not a table of text ({error}). Export the points again.") from None


def _number(text: str, line: int, separator: str = " ") -> float:
    try:
        # Where commas do not separate cells, they are decimal marks.
        value = float((text if separator == "," else text.replace(",", ".")).replace("−", "-"))
    except ValueError:
        value = np.nan
    if not abs(value) < 1e12:
        raise InputError(
            f"line {line}: {text[:40]!r} is not a coordinate. Write a plain number: 632735.5."
        )
    return value


def _envi_points(text: str) -> ControlPoints:
    rows = [
        (number, [_number(cell, number) for cell in line.split()])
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
