"""A NetCDF or HDF file with one variable for each band, presented as one multiband raster."""

import re
from typing import Any
from xml.etree import ElementTree as xml

import rasterio
from rasterio.dtypes import dtype_rev, typename_fwd
from rasterio.errors import RasterioError

from landclass._util.gdal import quiet_gdal
from landclass._util.paths import is_local

_CONTAINER = re.compile(r"(?i)\.(nc4?|cdf|h5|hdf5?|he5)$")
_COORDINATES = re.compile(r"(?i)lat(itude)?|lon(gitude)?|[xy]c?|.*_(bnds|bounds)")


def subdatasets(dataset: Any) -> list[str]:
    """List a dataset's parts as GDAL names them. rasterio's own list drops the quotes."""
    tags = dataset.tags(ns="SUBDATASETS")
    return [name for key, name in tags.items() if key.endswith("_NAME")]


def variables_as_bands(path: str) -> str:
    """Give a VRT with a band for each of a file's variables, or else `path` itself.

    The variables must each hold one image, all on the same grid. Coordinates are left out.
    """
    if not (is_local(path) and _CONTAINER.search(path)):
        return path
    try:
        with quiet_gdal():
            with rasterio.open(path) as container:
                parts = [] if container.count else subdatasets(container)
            return _stacked(parts) or path
    except RasterioError:  # opening it as a raster says what is wrong
        return path


def _stacked(parts: list[str]) -> str | None:
    root = xml.Element("VRTDataset")
    grids = []
    for part in parts:
        name = re.split("[:/]", part)[-1].strip('"')
        if _COORDINATES.fullmatch(name):
            continue
        with rasterio.open(part) as variable:
            if variable.count != 1:
                return None
            grids.append((variable.shape, variable.transform, variable.crs))
            root.append(_band(variable, part, name))
    if not grids or any(grid != grids[0] for grid in grids):
        return None
    (height, width), transform, crs = grids[0]
    root.attrib = {"rasterXSize": str(width), "rasterYSize": str(height)}
    if crs:
        xml.SubElement(root, "SRS").text = crs.to_wkt()
    if not transform.is_identity:
        xml.SubElement(root, "GeoTransform").text = ",".join(map(repr, transform.to_gdal()))
    return xml.tostring(root, encoding="unicode")


def _band(variable: Any, part: str, name: str) -> xml.Element:
    band = xml.Element("VRTRasterBand", dataType=typename_fwd[dtype_rev[variable.dtypes[0]]])
    stated = {
        "Description": name,
        "NoDataValue": variable.nodata,
        "Scale": variable.scales[0],
        "Offset": variable.offsets[0],
    }
    for tag, value in stated.items():
        if value is not None:
            xml.SubElement(band, tag).text = str(value)
    source = xml.SubElement(band, "SimpleSource")
    # Not shared, because each thread reads through a handle of its own.
    xml.SubElement(source, "SourceFilename", shared="0").text = part
    xml.SubElement(source, "SourceBand").text = "1"
    return band
