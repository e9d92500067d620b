"""Truth files of any kind as a GeoDataFrame, indexed by feature id."""

import itertools
import json
import os
import warnings
import zipfile
from contextlib import suppress
from typing import Any

import numpy as np
import shapely

from landclass._util.delimited import (
    X_NAMES,
    Y_NAMES,
    Delimited,
    coordinate,
    heading_key,
    read_text,
)
from landclass._util.paths import is_local
from landclass.errors import InputError, choices, listing

MAX_LABEL_PIXELS = 500_000_000
MAX_PATCHES = 200_000
_RASTERS = ".tif", ".tiff", ".gtif", ".img", ".vrt", ".jp2", ".png", ".asc", ".dat", ".bsq"


def is_raster(source: Any) -> bool:
    return isinstance(source, str) and source.lower().endswith(_RASTERS)


def read_frame(source: Any, layer: str | None = None) -> Any:
    if not isinstance(source, str | os.PathLike):
        if not hasattr(source, "geometry"):
            raise InputError(
                f"a {type(source).__name__} has no geometry. Give a file or a GeoDataFrame."
            )
        return source
    path = os.fspath(source)
    if is_local(path) and not os.path.exists(path):
        raise InputError("no such file. Check the path.")
    if is_raster(path):
        return _patches(path)
    return (
        _points(path) if path.lower().endswith((".csv", ".tsv", ".txt")) else _vectors(path, layer)
    )


def _vectors(path: str, layer: str | None) -> Any:
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        with warnings.catch_warnings(action="ignore"):
            layers = {
                name: file
                for file in _members(path)
                for name, kind in pyogrio.list_layers(file)
                if kind is not None
            }
            if not layers:
                raise InputError("has no layer with geometry. Give a file of polygons or points.")
            if layer is None and len(layers) > 1:
                raise InputError(f"has several layers: {listing(layers)}. Name one with 'layer'.")
            if layer is not None and layer not in layers:
                raise InputError(f"has no layer '{layer}'. {choices(layer, layers)}")
            layer = layer or next(iter(layers))
            frame = pyogrio.read_dataframe(
                layers[layer], layer, fid_as_index=True, force_2d=True, on_invalid="fix"
            )
    except (DataSourceError, DataLayerError, UnicodeError, zipfile.BadZipFile) as error:
        raise InputError(
            f"cannot be read as polygons or points ({str(error).split(';')[0]}). Save it as a "
            "GeoPackage."
        ) from None
    if path.lower().endswith((".geojson", ".json")) and is_local(path):
        _require_every_feature(path, len(frame))
    return frame


def _require_every_feature(path: str, count: int) -> None:
    """GDAL passes over a GeoJSON feature with a misspelt type, and says nothing."""
    with suppress(json.JSONDecodeError):  # GDAL reads some that are not quite JSON
        if lost := max(len(json.loads(read_text(path)).get("features", ())) - count, 0):
            raise InputError(
                f'{lost} of its features cannot be read. Check that each has "type": "Feature".'
            )


def _members(path: str) -> list[str]:
    """A zip's shapefiles, also those in a folder, which GDAL does not look for; else the file."""
    if not (path.lower().endswith(".zip") and is_local(path)):
        return [path]
    with zipfile.ZipFile(path) as archive:
        names = [
            name
            for name in archive.namelist()
            if name.lower().endswith(".shp") and not name.startswith("__MACOSX")
        ]
    return [f"/vsizip/{{{path}}}/{name}" for name in names] or [path]


def _points(path: str) -> Any:
    """A row's id is its line number."""
    import geopandas

    table = Delimited(
        read_text(path), {"x": X_NAMES, "y": Y_NAMES}, "'lon,lat,label' or 'x,y,label'"
    )
    rows, points = dict(table.rows()), []
    for line, cells in rows.items():
        table.require_fit(line, cells)
        texts = [cells[at] for at in table.at.values()]
        points.append(
            shapely.Point([coordinate(text, line, table.separator) for text in texts])
            if any(texts)
            else None
        )
    fields = {
        name: [cells[at] for cells in rows.values()]
        for at, name in enumerate(table.header)
        if at not in table.at.values()
    }
    in_degrees = heading_key(table.header[table.at["y"]]).startswith("lat")
    return geopandas.GeoDataFrame(
        fields, geometry=points, index=list(rows), crs=4326 if in_degrees else None
    )


def _patches(path: str) -> Any:
    """A label raster as one polygon for each patch, with its `code` and, if it has one, `name`."""
    import geopandas
    from rasterio.features import shapes

    from landclass.outputs.sidecars import category_names
    from landclass.scenes.files import RasterFile

    file = RasterFile(path)
    if len(file.dtypes) > 1 or file.grid.window.size > MAX_LABEL_PIXELS:
        raise InputError(
            f"is no label raster, which has one band and at most {MAX_LABEL_PIXELS:,} pixels. Give "
            "polygons or points."
        )
    with file.handle() as dataset:
        values = dataset.read(1, masked=True)
    values, valid = values.data, ~np.ma.getmaskarray(values) & np.isfinite(values.data)
    if file.nodata[0] is None and (zero := valid & (values == 0)).any():
        if zero.sum() < valid.sum() / 2:
            raise InputError(
                "declares no nodata value, so 0 may be a class or unlabelled ground. Declare one: "
                "gdal_edit -a_nodata 0, or 255 if 0 is a class."
            )
        valid &= ~zero  # most of the raster: the background
    if values.dtype.name not in ("uint8", "uint16", "int16"):
        values = values.astype(np.float64)
    found = list(itertools.islice(shapes(values, valid, 8, file.grid.transform), MAX_PATCHES + 1))
    if len(found) > MAX_PATCHES:
        raise InputError(
            f"has more than {MAX_PATCHES:,} patches. Give fewer, or draw points from it with "
            "`landclass sample`."
        )
    fields = {"code": [code for _, code in found]}
    if (names := category_names(path)).keys() >= set(fields["code"]):
        fields["name"] = [names[code] for code in fields["code"]]
    geometry = [shapely.geometry.shape(shape) for shape, _ in found]
    return geopandas.GeoDataFrame(
        fields, geometry=geometry, crs=file.grid.crs and file.grid.crs.to_wkt()
    )
