"""Sentinel-2 products in the SAFE format: L1C and L2A."""

import re
from dataclasses import dataclass
from xml.etree import ElementTree as xml

from landclass.errors import InputError
from landclass.scenes.downloads.contents import described, present
from landclass.scenes.downloads.package import Package
from landclass.scenes.product import Product
from landclass.scenes.scene import SceneInfo, Sun, Units
from landclass.scenes.sensors import MSI, band_number

_SATURATED = 65535
_REMEDY = "Download the product again."


@dataclass(frozen=True)
class Metadata:
    """Bands go by common name. Each has its files, finest first."""

    units: Units
    files: dict[str, list[str]]
    lines: dict[str, tuple[float, float]]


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
    lines = {
        band: (1 / quantification, offsets.get(str(at), 0) / quantification)
        for at, band in enumerate(MSI.bands.values())
    }
    images = [
        element.text.strip()
        for element in root.iter()
        if element.tag.startswith("IMAGE_FILE") and element.text
    ]
    files: dict[str, list[str]] = {band: [] for band in [*lines, "scl"]}
    for image in sorted(images):  # R10m, R20m, R60m
        stem = image.rpartition("/")[2]
        if band := "scl" if "_SCL" in stem else MSI.bands.get(band_number(stem) or ""):
            files[band] += [image + ".jp2", image + ".tif"]
    return Metadata(
        Units.SURFACE if surface else Units.TOA,
        {band: names for band, names in files.items() if names},
        lines,
    )


def read_sun(content: bytes) -> Sun:
    """From a granule's MTD_TL.xml."""
    root = _parse(content)
    zenith, azimuth = (
        _number(root.find(f".//Mean_Sun_Angle/{name}"), name)
        for name in ("ZENITH_ANGLE", "AZIMUTH_ANGLE")
    )
    return Sun(90 - zenith, azimuth)


def open_sentinel2(package: Package, name: str) -> Product:
    metadata = read_metadata(package.read(name))
    files = {
        band: next((file for file in names if package.find(name, file)), names[0])
        for band, names in metadata.files.items()
    }
    granule = next(iter(files.values()), "").partition("IMG_DATA")[0]
    tile = package.find(name, granule + "MTD_TL.xml")
    sun = read_sun(package.read(tile)) if tile else None
    sources = package.sources(name, [*files.values(), granule + "MTD_TL.xml"])
    info = SceneInfo(name, (), sources=sources, sensor=MSI.name, sun=sun, units=metadata.units)
    layers = present(package, name, files, 0, _SATURATED)
    return described(layers, files, MSI, info, metadata.lines, ("scl", "scl"))
