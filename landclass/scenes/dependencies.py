"""Which files are read when a raster or a product is read. Only headers are looked at."""

import os
import re
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree as xml

import rasterio
from rasterio.errors import RasterioError

from landclass._util.gdal import quiet_gdal
from landclass._util.paths import is_local, is_remote, locate
from landclass.errors import InputError
from landclass.scenes.downloads import open_download
from landclass.scenes.downloads.items import ItemInMemory, addresses, read_item
from landclass.scenes.downloads.package import ARCHIVE
lazy from landclass.scenes.downloads.assets import named_bands
lazy from landclass.scenes.downloads.families import family_of

# These read from tiles, servers or databases that GDAL does not list.
_INDIRECT_DRIVERS = {"GTI", "STACIT", "STACTA", "WMS", "WMTS", "WCS", "OGCAPI", "PostGISRaster"}
_VRT_SOURCE_TAGS = {"sourcefilename", "sourcedataset", "srcdatasource"}
_INSIDE_ARCHIVE = re.compile(r"(/vsi(zip|tar|gzip|7z|rar)/\{?)+")


def untraceable(name: str) -> str:
    """Name something that is read but is no file. A result that depends on it is always redone."""
    return f"untraceable://{name}"


def product_files(path: str) -> list[str]:
    """List the files of a scene: a download's metadata and bands, or else a raster's files."""
    if isinstance(path, ItemInMemory):
        return [untraceable(path)]
    if not is_local(path):
        return raster_files(path)
    if ARCHIVE.search(path):
        return [path]
    try:
        product = open_download(path)
    except InputError:  # opening the scene says what is wrong
        is_item = path.lower().endswith("json")
        return [path, *asset_files(path)] if is_item else [path, untraceable(path)]
    if product is None:
        return raster_files(path)
    metadata, *parts = product.info.sources
    files = [metadata] if os.path.isdir(path) else [path, metadata]
    for part in parts:
        # A band that was not downloaded joins the list when it appears.
        if not is_local(part) or os.path.exists(part):
            files += raster_files(part)
    return list(dict.fromkeys(files))


def asset_files(path: str) -> list[str]:
    """List the files of a STAC item's bands: all remote ones, and the local ones that are there."""
    try:
        item, base = read_item(path)
        bands = named_bands(item, family_of(item)).values()
        links = [addresses(band.asset, base, fetched=False)[0] for band in bands]
    except OSError, ValueError, LookupError, TypeError, AttributeError:
        return [untraceable(path)]  # opening the scene says what is wrong
    present = [link for link in links if not is_local(link) or os.path.exists(link)]
    return [*raster_files(link) for link in dict.fromkeys(present)]


def raster_files(path: str) -> list[str]:
    """List a raster, the sidecars that GDAL finds now, and the same for all of a VRT's sources."""
    files: list[str] = []
    waiting, seen = [path], set()
    while waiting:
        raster = waiting.pop()
        if raster not in seen:
            seen.add(raster)
            own, sources = _examine(raster)
            files += own
            waiting += sources
    return list(dict.fromkeys(map(file_on_disk, files)))


def _examine(path: str) -> tuple[list[str], list[str]]:
    """Return a raster's own files, and the rasters that it takes its pixels from."""
    if is_remote(path) or re.search(r"https?://|^untraceable://", path):
        return [path], []
    try:
        with quiet_gdal(), rasterio.open(path) as dataset:
            driver, listed = dataset.driver, dataset.files
    except RasterioError:  # a VRT's raw bytes, or a fault that reading will report
        return [path], []
    # A name such as NETCDF:file.nc:band is no file, but GDAL lists the one that it means.
    own = [path] if is_local(path) or not listed else []
    if driver in _INDIRECT_DRIVERS:
        return [*own, *listed, untraceable(path)], []
    if driver != "VRT":
        return [*own, *listed], []
    # GDAL's list leaves out the sources of a mask band, and sources that are missing.
    sources = [*listed, *vrt_sources(path)]
    return [*own, *filter(is_local, listed), file_on_disk(path)], sources


def vrt_sources(path: str) -> list[str]:
    """List the datasets that a raster or vector VRT names."""
    try:
        root = xml.parse(path).getroot()
    except OSError, xml.ParseError, LookupError, ValueError:
        return [untraceable(path)]
    folder = os.path.dirname(os.path.realpath(path) if os.path.islink(path) else path)
    sources = []
    for element in root.iter():
        if element.tag.lower() not in _VRT_SOURCE_TAGS or not element.text:
            continue
        source = element.text.strip()
        attributes = {key.lower(): value.lower() for key, value in element.attrib.items()}
        if attributes.get("relativetovrt", "0") in ("0", "false", "no", "off"):
            sources.append(source)
        elif is_local(source):
            sources.append(locate(source, Path(folder)))
        else:
            sources.append(untraceable(source))
    return sources


def file_on_disk(path: str) -> str:
    """Return the archive that holds a path such as ``/vsizip/a.zip/b.tif``, or else the path."""
    prefix = _INSIDE_ARCHIVE.match(path)
    if prefix is None:
        return path
    inner = Path(path[prefix.end() :].split("}")[0])
    for candidate in (inner, *inner.parents):
        with suppress(OSError):
            if candidate.is_file():
                return str(candidate)
    return path
