"""Landsat products: MSS, TM, ETM+ and OLI, at Levels 1 and 2."""

import re

from landclass.scenes.downloads.contents import described, present, stated_date
from landclass.scenes.downloads.flags import SATURATION_BAND
from landclass.scenes.downloads.mtl import read_metadata
from landclass.scenes.downloads.package import Package
from landclass.scenes.product import Product
from landclass.scenes.scene import SceneInfo, Units

_QUALITY = {
    0: ("bqa", "pre-collection"),
    1: ("bqa", "collection 1"),
    2: ("qa_pixel", "collection 2"),
}


# Surface reflectance before Collection 2, which its metadata does not describe
_EARLY_SURFACE_SCALING = 1e-4, 0
_EARLY_SURFACE_FILL = -9999


def open_landsat(package: Package, mtl: str) -> Product:
    """Open the product that the metadata file `mtl` of a package describes.

    Level 2 is scaled to surface reflectance. Level 1 stays in digital numbers, and keeps its
    gains and offsets for the `toa` correction.
    """
    metadata = read_metadata(package.read(mtl))
    sensor = metadata.sensor
    level = metadata.level
    files = {sensor.bands[number]: name for number, name in metadata.files.items()}
    scaling = {sensor.bands[number]: pair for number, pair in metadata.scaling.items()}
    quality_band, layout = _QUALITY[min(max(metadata.collection, 0), 2)]
    quality_file = metadata.quality
    fill = 0
    stem = re.sub(r"(?i)_?MTL\.\w+$", "", mtl.rpartition("/")[2])

    if not any(package.find(mtl, name) for name in files.values()):
        # Before Collection 2, surface reflectance came with the Level-1 MTL.
        names = {band: f"{stem}_sr_band{number}.tif" for number, band in sensor.bands.items()}
        surface = {band: name for band, name in names.items() if package.find(mtl, name)}
        if surface:
            files = surface
            level = 2
            scaling = dict.fromkeys(surface, _EARLY_SURFACE_SCALING)
            fill = _EARLY_SURFACE_FILL
            quality_file = f"{stem}_pixel_qa.tif"
            quality_band, layout = "qa_pixel", "collection 1 level 2"
    if quality_file:
        files[quality_band] = quality_file
    if metadata.saturation:
        files[SATURATION_BAND] = metadata.saturation

    sources = package.sources(mtl, files.values())
    info = SceneInfo(stem, (), sources=sources, sensor=sensor.name, sun=metadata.sun)
    info = info.but(date=stated_date(metadata.acquired))
    if level == 2:
        info = info.but(units=Units.SURFACE)
    else:
        info = info.but(units=Units.DN, calibration=scaling)
        scaling = {}
    layers = present(package, mtl, files, fill)
    return described(layers, files, sensor, info, scaling, (quality_band, layout))
