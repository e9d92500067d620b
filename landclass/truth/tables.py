"""Truth in text tables and spreadsheets: points in two columns, or shapes in one."""

import json
import os
import re
from array import array
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import shapely
lazy import geopandas
lazy from pyproj import CRS
lazy from pyproj.exceptions import CRSError

from landclass._util.delimited import X_NAMES, Y_NAMES, Delimited, coordinate, heading_key
from landclass.errors import InputError

WGS84 = "EPSG:4326"
_GEOMETRY_NAMES = {"geo", "wkt", "geometry", "geom", "thegeom", "wktgeom", "geojson"}
_MOST_SHARED_TEXTS = 4096
_EXAMPLE = "'lon,lat,label', 'x,y,label' or 'WKT,label'"


def read_table(text: str) -> Any:
    """Read a table of text as a GeoDataFrame. A row's id is its line number."""
    try:
        table = Delimited(text, {"geometry": _GEOMETRY_NAMES}, _EXAMPLE)
    except InputError:
        return _points(text)
    try:
        frame = _shapes(table)
    except InputError:
        if table.columns(X_NAMES) and table.columns(Y_NAMES):
            return _points(text)
        raise
    has_polygons = (shapely.area(frame.geometry.values) > 0).any()
    if table.columns(X_NAMES) and table.columns(Y_NAMES) and not has_polygons:
        return _points(text)
    return frame


def has_header(text: str) -> bool:
    """Tell whether a table names the columns that place its rows."""
    for required in {"x": X_NAMES, "y": Y_NAMES}, {"geometry": _GEOMETRY_NAMES}:
        with suppress(InputError):
            Delimited(text, required, _EXAMPLE)
            return True
    return False


def crs_beside(path: str) -> str | None:
    """Read the coordinate system in a table's .prj file, if it has one."""
    sidecar = os.path.splitext(path)[0] + ".prj"
    # A shapefile of the same name owns the .prj, and may be in another system.
    if not os.path.isfile(sidecar) or os.path.exists(os.path.splitext(path)[0] + ".shp"):
        return None
    with suppress(CRSError), open(sidecar, encoding="utf-8-sig", errors="replace") as file:
        return CRS.from_wkt(file.read()).to_wkt()
    return None


def _points(text: str) -> Any:
    table = Delimited(text, {"x": X_NAMES, "y": Y_NAMES}, _EXAMPLE)
    fields, coordinates = _Fields(table), array("d")
    for line, cells in table.rows():
        fields.add(line, cells)
        x, y = cells[table.at["x"]], cells[table.at["y"]]
        if x or y:
            coordinates.append(coordinate(x, line, table.separator))
            coordinates.append(coordinate(y, line, table.separator))
        else:
            coordinates.extend((np.nan, np.nan))
    places = np.reshape(coordinates, (-1, 2))
    points = np.where(np.isnan(places[:, 0]), None, shapely.points(places))
    in_degrees = heading_key(table.header[table.at["y"]]).startswith("lat")
    return fields.frame(points, WGS84 if in_degrees else None)


def _shapes(table: Delimited) -> Any:
    fields, shapes, systems = _Fields(table), [], set()
    for line, cells in table.rows():
        fields.add(line, cells)
        text = cells[table.at["geometry"]]
        shape = None
        if text:
            shape, crs = _shape(text, line)
            if not shape.is_empty:
                systems.add(crs)
        shapes.append(shape)
    if len(systems) > 1:
        raise InputError("its rows are in several coordinate systems. Export them in one.")
    return fields.frame(shapes, next(iter(systems), None))


def _shape(text: str, line: int) -> tuple[Any, str | None]:
    """Read GeoJSON or WKT, with the coordinate system that it states."""
    try:
        if text.startswith("{"):
            content = json.loads(text)
            crs = content["crs"]["properties"]["name"] if content.get("crs") else WGS84
            return shapely.geometry.shape(content), crs
        if extended := re.match(r"SRID=(\d+);", text):
            return shapely.from_wkt(text[extended.end() :]), f"EPSG:{extended[1]}"
        return shapely.from_wkt(text), None
    except shapely.errors.ShapelyError, ValueError, LookupError, TypeError, AttributeError:
        raise InputError(
            f"line {line}: {text[:40]!r} is no whole geometry. Write WKT or GeoJSON, in quotes."
        ) from None


class _Fields:
    """The columns of a table that do not place its rows, gathered row by row."""

    def __init__(self, table: Delimited) -> None:
        self.table, self.lines = table, array("q")
        self.columns: dict[int, list[str]] = {
            index: []
            for index, name in enumerate(table.header)
            if index not in table.at.values() and name != "geometry"
        }
        self._shared = lru_cache(_MOST_SHARED_TEXTS)(str)  # one copy of a text that repeats

    def add(self, line: int, cells: list[str]) -> None:
        self.table.require_fit(line, cells)
        self.lines.append(line)
        for index, column in self.columns.items():
            column.append(self._shared(cells[index]))

    def frame(self, shapes: Any, crs: str | None) -> Any:
        """Make the GeoDataFrame, with one of `shapes` for each row."""
        fields: dict[str, list[str]] = {}
        for index, column in self.columns.items():
            name = self.table.header[index]
            if name and fields.get(name, column) != column:
                raise InputError(f"has two columns named '{name}'. Rename one.")
            fields[name] = column
        try:
            ids = np.array(self.lines, int)
            frame = geopandas.GeoDataFrame(fields, geometry=shapes, index=ids, crs=crs)
        except CRSError:
            raise InputError(
                f"its coordinate system, {crs}, is unknown. Export it again."
            ) from None
        frame.attrs["is_table"] = True
        return frame
