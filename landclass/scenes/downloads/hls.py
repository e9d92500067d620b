"""Harmonized Landsat and Sentinel-2 (HLS) granules, which are one GeoTIFF for each band."""

import posixpath
import re
from datetime import date, timedelta

from landclass.errors import InputError, listing
from landclass.scenes.downloads.contents import described, present
from landclass.scenes.downloads.families import hls_family
from landclass.scenes.downloads.package import Package
from landclass.scenes.product import Product
from landclass.scenes.scene import SceneInfo
from landclass.scenes.sensors import OLI

_BAND_FILE = re.compile(
    r"(?i)(?P<granule>HLS\.(?P<letter>[LS])30\.T\w{5}\.(?P<year>\d{4})(?P<day>\d{3})(T\d{6})?"
    r"\.v\d\.\d)\.B\d[\dA]\.tif"
)


def open_hls(package: Package) -> Product | None:
    """Open the one HLS granule in a package, or give None if it holds none."""
    granules = {}
    for name in sorted({*package.names(""), *package.names()}):
        if found := _BAND_FILE.fullmatch(posixpath.basename(name)):
            granules[found["granule"]] = name, found
    if not granules:
        return None
    if len(granules) > 1:
        raise InputError(
            f"holds {len(granules)} HLS granules: {listing(granules, 4)}. "
            "Put each granule's files into a folder of their own."
        )
    ((granule, (one_band, found)),) = granules.items()
    family = hls_family(found["letter"])
    files = {
        band: f"{granule}.B{number.zfill(2)}.tif"
        for number, band in family.sensor.bands.items()
        if not (family.sensor is OLI and band == "pan")
    }
    scaling = {band: pair for band in files if (pair := family.scaling(band))}
    files["fmask"] = f"{granule}.Fmask.tif"
    info = SceneInfo(
        granule,
        (),
        sources=package.sources(one_band, files.values()),
        sensor=family.sensor.name,
        units=family.units,
        date=date(int(found["year"]), 1, 1) + timedelta(int(found["day"]) - 1),
    )
    layers = present(package, one_band, files, family.fill)
    return described(layers, files, family.sensor, info, scaling, ("fmask", "hls"))
