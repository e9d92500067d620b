"""Landsat products: MSS, TM, ETM+ and OLI, at Levels 1 and 2."""

import re

from landclass.scenes.downloads.contents import described, present
from landclass.scenes.downloads.mtl import read_metadata
from landclass.scenes.downloads.package import Package
from landclass.scenes.product import Product
from landclass.scenes.scene import SceneInfo, Units

_QUALITY = {
    0: ("bqa", "pre-collection"),
    1: ("bqa", "collection 1"),
    2: ("qa_pixel", "collection 2"),
}


def open_landsat(package: Package, mtl: str) -> Product:
    metadata = read_metadata(package.read(mtl))
    sensor, level, quality = (
        metadata.sensor,
        metadata.level,
        _QUALITY[min(max(metadata.collection, 0), 2)],
    )
    files = {sensor.bands[n]: name for n, name in metadata.files.items()}
    lines = {sensor.bands[n]: line for n, line in metadata.lines.items()}
    flags, fill = metadata.quality, 0
    stem = re.sub(r"(?i)_?MTL\.\w+$", "", mtl.rpartition("/")[2])
    if not any(package.find(mtl, name) for name in files.values()):
        # Before Collection 2, surface reflectance came with the Level-1 MTL.
        surface = {band: f"{stem}_sr_band{n}.tif" for n, band in sensor.bands.items()}
        if surface := {band: name for band, name in surface.items() if package.find(mtl, name)}:
            files, lines, level, fill = surface, dict.fromkeys(surface, (1e-4, 0)), 2, -9999
            flags, quality = f"{stem}_pixel_qa.tif", ("qa_pixel", "collection 1 level 2")
    files |= {quality[0]: flags} if flags else {}
    sources = package.sources(mtl, files.values())
    info = SceneInfo(stem, (), sources=sources, sensor=sensor.name, sun=metadata.sun)
    info = (
        info.but(units=Units.SURFACE) if level == 2 else info.but(units=Units.DN, calibration=lines)
    )
    layers = present(package, mtl, files, fill)
    return described(layers, files, sensor, info, lines if level == 2 else {}, quality)
