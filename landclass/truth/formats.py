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
_WGS84 = 4326
_RASTERS = ".tif", ".tiff", ".gtif", ".img", ".vrt", ".jp2", ".png", ".asc", ".dat", ".bsq"


def is_raster(source: Any) -> bool:
    """Tell by its extension whether a truth source is a label raster."""
    return isinstance(source, str) and source.lower().endswith(_RASTERS)


def read_frame(source: Any, layer: str | None = None) -> Any:
    """Read a truth source as a GeoDataFrame that is indexed by feature id.

    Parameters
    ----------
    source
        A vector file, a text table of points, a label raster, or a GeoDataFrame, which is returned
        as it is.
    layer
        The layer to read, if a vector file has several.
    """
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
    if path.lower().endswith((".csv", ".tsv", ".txt")):
        return _points(path)
    return _vectors(path, layer)


def _vectors(path: str, layer: str | None) -> Any:
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        with warnings.catch_warnings(action="ignore"):
            layers = {}
            for file in _members(path):
                for name, geometry_type in pyogrio.list_layers(file):
                    if geometry_type is not None:
                        layers[name] = file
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
        lost = len(json.loads(read_text(path)).get("features", ())) - count
        if lost > 0:
            raise InputError(
                f'{lost} of its features cannot be read. Check that each has "type": "Feature".'
            )


def _members(path: str) -> list[str]:
    """List a zip's shapefiles, even those in folders, which GDAL misses; or else the file."""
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
    """Read a text table of points. A row's id is its line number."""
    import geopandas

    table = Delimited(
        read_text(path), {"x": X_NAMES, "y": Y_NAMES}, "'lon,lat,label' or 'x,y,label'"
    )
    rows = dict(table.rows())
    points = []
    for line, cells in rows.items():
        table.require_fit(line, cells)
        texts = [cells[at] for at in table.at.values()]
        point = None
        if any(texts):
            point = shapely.Point([coordinate(text, line, table.separator) for text in texts])
        points.append(point)
    fields = {}
    for index, name in enumerate(table.header):
        if index not in table.at.values():
            fields[name] = [cells[index] for cells in rows.values()]
    in_degrees = heading_key(table.header[table.at["y"]]).startswith("lat")
    return geopandas.GeoDataFrame(
        fields, geometry=points, index=list(rows), crs=_WGS84 if in_degrees else None
    )


def _patches(path: str) -> Any:
    """Read a label raster as one polygon a patch, with its `code` and any `name` that it has."""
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
        band = dataset.read(1, masked=True)
    values = band.data
    valid = ~np.ma.getmaskarray(band) & np.isfinite(values)
    if file.nodata[0] is None:
        zero = valid & (values == 0)
        if 0 < zero.sum() < valid.sum() / 2:
            raise InputError(
                "declares no nodata value, so 0 may be a class or unlabelled ground. Declare one: "
                "gdal_edit -a_nodata 0, or 255 if 0 is a class."
            )
        valid &= ~zero  # most of the raster: the background
    if values.dtype.name not in ("uint8", "uint16", "int16"):
        values = values.astype(np.float64)
    outlines = shapes(values, valid, connectivity=8, transform=file.grid.transform)
    found = list(itertools.islice(outlines, MAX_PATCHES + 1))
    if len(found) > MAX_PATCHES:
        raise InputError(
            f"has more than {MAX_PATCHES:,} patches. Give fewer, or draw points from it with "
            "`landclass sample`."
        )
    fields = {"code": [code for _, code in found]}
    names = category_names(path)
    if all(code in names for code in fields["code"]):
        fields["name"] = [names[code] for code in fields["code"]]
    geometry = [shapely.geometry.shape(shape) for shape, _ in found]
    crs = file.grid.crs.to_wkt() if file.grid.crs else None
    return geopandas.GeoDataFrame(fields, geometry=geometry, crs=crs)
