"""Sentinel-2 products in the SAFE format: L1C and L2A."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from xml.etree import ElementTree as xml

from landclass.errors import InputError
from landclass.scenes.downloads.contents import described, present, stated_date
from landclass.scenes.downloads.families import SENTINEL2_SATURATED
from landclass.scenes.downloads.flags import without_classified_clouds, without_outlined_clouds
from landclass.scenes.downloads.package import Package
from landclass.scenes.product import Product
from landclass.scenes.scene import Scene, SceneInfo, Sun, Units
from landclass.scenes.sensors import MSI, band_number

# Level 1C's cloud masks within a granule: from baseline 04.00 on, and before
_CLOUD_MASKS = (
    "QI_DATA/MSK_CLASSI_B00.jp2",
    "QI_DATA/MSK_CLASSI_B00.tif",
    "QI_DATA/MSK_CLOUDS_B00.gml",
)
_REMEDY = "Download the product again."


@dataclass(frozen=True)
class Metadata:
    """What a product's metadata states, keyed by common band name.

    `files` lists the possible files of each band, finest first. `scaling` has the gain and offset
    that give reflectance.
    """

    units: Units
    files: dict[str, list[str]]
    scaling: dict[str, tuple[float, float]]
    acquired: str | None


def _parse(content: bytes) -> xml.Element:
    try:
        return xml.fromstring(content)
    except (xml.ParseError, LookupError, ValueError) as error:
        raise InputError(f"its metadata is not whole XML ({error}). {_REMEDY}") from None


def _number(element: xml.Element | None, name: str) -> float:
    text = "" if element is None else (element.text or "").strip()
    if not re.fullmatch(r"-?\d{1,9}(\.\d*)?([eE][-+]?\d)?", text, re.ASCII):
        raise InputError(f"its metadata gives no number for {name}. {_REMEDY}")
    return float(text)


def read_metadata(content: bytes) -> Metadata:
    """Read the content of MTD_MSIL1C.xml or MTD_MSIL2A.xml."""
    root = _parse(content)
    surface = "2A" in root.findtext(".//PRODUCT_TYPE", "")
    tags = {element.tag.removeprefix("L2A_"): element for element in root.iter()}
    name = "BOA_QUANTIFICATION_VALUE" if surface else "QUANTIFICATION_VALUE"
    quantification = _number(tags.get(name), name) or 1
    name = "BOA_ADD_OFFSET" if surface else "RADIO_ADD_OFFSET"
    offsets = {element.get("band_id"): _number(element, name) for element in root.iter(name)}
    if len(offsets) < len(MSI.bands) and (
        offsets or _number(tags.get("PROCESSING_BASELINE"), "the baseline") >= 4
    ):
        raise InputError(
            f"its metadata lacks {name}, which baseline 04.00 and later need. {_REMEDY}"
        )
    scaling = {
        band: (1 / quantification, offsets.get(str(at), 0) / quantification)
        for at, band in enumerate(MSI.bands.values())
    }
    images = [
        element.text.strip()
        for element in root.iter()
        if element.tag.startswith("IMAGE_FILE") and element.text
    ]
    files: dict[str, list[str]] = {band: [] for band in [*scaling, "scl"]}
    for image in sorted(images):  # R10m, R20m, R60m
        stem = image.rpartition("/")[2]
        band = "scl" if "_SCL" in stem else MSI.bands.get(band_number(stem) or "")
        if band:
            files[band] += [image + ".jp2", image + ".tif"]
    return Metadata(
        Units.SURFACE if surface else Units.TOA,
        {band: names for band, names in files.items() if names},
        scaling,
        root.findtext(".//PRODUCT_START_TIME"),
    )


def read_sun(content: bytes) -> Sun:
    """Read the mean position of the sun from the content of a granule's MTD_TL.xml."""
    root = _parse(content)
    zenith = _number(root.find(".//Mean_Sun_Angle/ZENITH_ANGLE"), "ZENITH_ANGLE")
    azimuth = _number(root.find(".//Mean_Sun_Angle/AZIMUTH_ANGLE"), "AZIMUTH_ANGLE")
    return Sun(90 - zenith, azimuth)


def open_sentinel2(package: Package, name: str) -> Product:
    """Open the product that the metadata file `name` of a package describes."""
    metadata = read_metadata(package.read(name))
    files = {}
    for band, candidates in metadata.files.items():
        found = (file for file in candidates if package.find(name, file))
        files[band] = next(found, candidates[0])
    granule = next(iter(files.values()), "").partition("IMG_DATA")[0]
    tile = package.find(name, granule + "MTD_TL.xml")
    sun = read_sun(package.read(tile)) if tile else None
    cloud_masks = []
    if metadata.units is Units.TOA:
        cloud_masks = [granule + mask for mask in _CLOUD_MASKS]
    info = SceneInfo(
        name,
        (),
        sources=package.sources(name, [*files.values(), granule + "MTD_TL.xml", *cloud_masks]),
        sensor=MSI.name,
        sun=sun,
        units=metadata.units,
        date=stated_date(metadata.acquired),
    )
    layers = present(package, name, files, fill=0, saturated=SENTINEL2_SATURATED)
    clouds = _cloud_screen(package, name, cloud_masks)
    return described(layers, files, MSI, info, metadata.scaling, ("scl", "scl"), clouds)


def _cloud_screen(
    package: Package, metadata: str, candidates: list[str]
) -> Callable[[Scene, Sequence[str]], Scene] | None:
    """Make the function that masks a scene by the first of the cloud masks that is there."""
    for candidate in candidates:
        found = package.find(metadata, candidate)
        if found and candidate.endswith(".gml"):
            return partial(without_outlined_clouds, partial(package.read, found))
        if found:
            return partial(without_classified_clouds, partial(package.raster, found))
    return None
