"""Truth in text tables and spreadsheets: points in two columns, or shapes in one."""

import json
import os
import re
from contextlib import suppress
from typing import Any

import shapely

from landclass._util.delimited import X_NAMES, Y_NAMES, Delimited, coordinate, heading_key
from landclass.errors import InputError

WGS84 = "EPSG:4326"
_GEOMETRY_NAMES = {"geo", "wkt", "geometry", "geom", "thegeom", "wktgeom", "geojson"}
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
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    sidecar = os.path.splitext(path)[0] + ".prj"
    # A shapefile of the same name owns the .prj, and may be in another system.
    if not os.path.isfile(sidecar) or os.path.exists(os.path.splitext(path)[0] + ".shp"):
        return None
    with suppress(CRSError), open(sidecar, encoding="utf-8-sig", errors="replace") as file:
        return CRS.from_wkt(file.read()).to_wkt()
    return None


def _points(text: str) -> Any:
    table = Delimited(text, {"x": X_NAMES, "y": Y_NAMES}, _EXAMPLE)
    rows = dict(table.rows())
    points = []
    for line, cells in rows.items():
        table.require_fit(line, cells)
        texts = [cells[at] for at in table.at.values()]
        point = None
        if any(texts):
            point = shapely.Point([coordinate(text, line, table.separator) for text in texts])
        points.append(point)
    in_degrees = heading_key(table.header[table.at["y"]]).startswith("lat")
    return _frame(table, rows, points, WGS84 if in_degrees else None)


def _shapes(table: Delimited) -> Any:
    rows = dict(table.rows())
    shapes, systems = [], set()
    for line, cells in rows.items():
        table.require_fit(line, cells)
        text = cells[table.at["geometry"]]
        shape = None
        if text:
            shape, crs = _shape(text, line)
            if not shape.is_empty:
                systems.add(crs)
        shapes.append(shape)
    if len(systems) > 1:
        raise InputError("its rows are in several coordinate systems. Export them in one.")
    return _frame(table, rows, shapes, next(iter(systems), None))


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
    except (shapely.errors.ShapelyError, ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            f"line {line}: {text[:40]!r} is no whole geometry. Write WKT or GeoJSON, in quotes."
        ) from None


def _frame(table: Delimited, rows: dict[int, list[str]], shapes: list[Any], crs: str | None) -> Any:
    import geopandas
    from pyproj.exceptions import CRSError

    fields: dict[str, list[str]] = {}
    for index, name in enumerate(table.header):
        if index in table.at.values() or name == "geometry":
            continue
        column = [cells[index] for cells in rows.values()]
        if name and fields.get(name, column) != column:
            raise InputError(f"has two columns named '{name}'. Rename one.")
        fields[name] = column
    try:
        frame = geopandas.GeoDataFrame(fields, geometry=shapes, index=list(rows), crs=crs)
    except CRSError:
        raise InputError(f"its coordinate system, {crs}, is unknown. Export it again.") from None
    frame.attrs["is_table"] = True
    return frame
