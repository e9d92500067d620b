"""What the makers of each family of products publish, and their STAC items often leave out."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from landclass.scenes.downloads.items import Json
from landclass.scenes.scene import Units
from landclass.scenes.sensors import EARLY_MSS, MSI, MSS, OLI, Sensor, find_sensor

UNKNOWN_SENSOR = Sensor("", {}, ())
#: Sentinel-2's gain, and its offset from baseline 04.00 on
SENTINEL2_GAIN, SENTINEL2_OFFSET = 1e-4, -0.1
SENTINEL2_SATURATED = 65535

_LEVEL_KEYS = "s2:product_type", "product:type", "landsat:correction", "processing:level"
# A word of its own, so that the "l2" in "sentinel2" is none.
_LEVEL = re.compile(r"(?i)(?:(?<![a-z0-9])(?:c\d)?l(?:evel-?)?|msil?)([123])[a-z]{0,2}(?![a-z0-9])")
_HLS = re.compile(r"(?i)\bHLS2?[._-]?([LS])30")
_DEA_NAMES = {
    "coastal_aerosol": "coastal",
    "panchromatic": "pan",
    "swir_1": "swir1",
    "swir_2": "swir2",
}
_DEA_SENTINEL2_NAMES = {
    "red_edge_1": "rededge1",
    "red_edge_2": "rededge2",
    "red_edge_3": "rededge3",
    "nir_1": "nir",
    "nir_2": "nir08",
    "swir_2": "swir1",
    "swir_3": "swir2",
}


@dataclass(frozen=True)
class Family:
    """How a family of products stores its pixels. What an item itself states comes first."""

    sensor: Sensor
    units: Units | None = None
    #: The gain and offset that give reflectance, and those that give kelvin.
    reflectance: tuple[float, float] | None = None
    temperature: tuple[float, float] | None = None
    fill: float | None = None
    saturated: float | None = None
    #: The layout of each quality band that it may have, by name.
    quality: dict[str, str] = field(
        default_factory=lambda: {"scl": "scl", "qa_pixel": "collection 2", "bqa": "collection 1"}
    )
    #: Common names for the maker's own.
    names: dict[str, str] = field(default_factory=dict)

    def scaling(self, band: str) -> tuple[float, float] | None:
        """Give a band's gain and offset, if the family has them."""
        return self.temperature if band.startswith("thermal") else self.reflectance


def hls_family(letter: str) -> Family:
    """Describe Harmonized Landsat and Sentinel-2: "L" for L30, or "S" for S30."""
    return Family(
        OLI if letter.upper() == "L" else MSI,
        Units.SURFACE,
        reflectance=(1e-4, 0),
        temperature=(0.01, 273.15),  # stored in hundredths of a degree Celsius
        fill=-9999,
        quality={"fmask": "hls"},
    )


def family_of(item: Json) -> Family:
    """Recognise the family of a STAC item."""
    properties = item["properties"]
    if hls := _HLS.search(f"{item.get('id')} {item.get('collection')}"):
        return hls_family(hls[1])
    sensor = _sensor(properties)
    if any(key.startswith(("nbart_", "nbar_")) for key in item["assets"]):
        return _digital_earth_australia(sensor)
    level = _level(item)
    if sensor is MSI:
        return _sentinel2(item, level)
    if sensor is UNKNOWN_SENSOR:
        return Family(sensor, Units.SURFACE if level == 2 else None)
    return _landsat(properties, sensor, level)


def _sensor(properties: Json) -> Sensor:
    platform = properties.get("platform") or properties.get("eo:platform")
    hints = [
        *(properties.get("instruments") or ()),
        properties.get("eo:instrument"),
        platform,
        properties.get("constellation"),
    ]
    sensors = [find_sensor(hint) for hint in hints if hint]
    if MSS in sensors and EARLY_MSS in sensors:  # Landsat 1 to 3 numbered the bands from 4
        return EARLY_MSS
    return next(filter(None, sensors), UNKNOWN_SENSOR)


def _level(item: Json) -> int | None:
    """Find the processing level: as stated, or else in the item's or its collection's name."""
    stated = [item["properties"].get(key) for key in _LEVEL_KEYS]
    for text in [*stated, item.get("id"), item.get("collection")]:
        if found := _LEVEL.search(str(text)):
            return int(found[1])
    return None


def _digital_earth_australia(sensor: Sensor) -> Family:
    names = _DEA_NAMES | _DEA_SENTINEL2_NAMES if sensor is MSI else _DEA_NAMES
    return Family(
        sensor, Units.SURFACE, (1e-4, 0), fill=-999, quality={"oa_fmask": "fmask"}, names=names
    )


def _sentinel2(item: Json, level: int | None) -> Family:
    if item["properties"].get("product:type") == "S2MSI_L3__MCQ":  # Copernicus's quarterly mosaics
        return Family(MSI, Units.SURFACE, (SENTINEL2_GAIN, 0), fill=-32768)
    units = {1: Units.TOA, 2: Units.SURFACE}.get(level or 0)
    family = Family(MSI, units, fill=0, saturated=SENTINEL2_SATURATED)
    baseline = _baseline(item)
    if baseline is None:
        return family
    return replace(family, reflectance=(SENTINEL2_GAIN, SENTINEL2_OFFSET if baseline >= 4 else 0))


def _baseline(item: Json) -> float | None:
    """Find Sentinel-2's processing baseline: as stated, or else in the product's name."""
    properties = item["properties"]
    for key in "s2:processing_baseline", "sentinel:processing_baseline":
        if key in properties:
            return float(properties[key])
    names: list[Any] = [properties.get(key) for key in ("s2:product_uri", "sentinel:product_id")]
    found = re.search(r"_N(\d{4})_", " ".join(map(str, [*names, item.get("id")])))
    return int(found[1]) / 100 if found else None


def _landsat(properties: Json, sensor: Sensor, level: int | None) -> Family:
    if level == 1:
        return Family(sensor, Units.DN, fill=0)
    if level != 2:
        return Family(sensor, fill=0)
    if int(properties.get("landsat:collection_number", 2)) < 2:
        return Family(
            sensor,
            Units.SURFACE,
            (1e-4, 0),
            fill=-9999,
            quality={"pixel_qa": "collection 1 level 2"},
        )
    return Family(sensor, Units.SURFACE, (2.75e-5, -0.2), (0.00341802, 149), fill=0)
