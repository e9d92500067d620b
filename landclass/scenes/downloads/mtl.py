"""Landsat's MTL metadata, as text, XML or JSON, from any collection."""

import json
import math
import re
from dataclasses import dataclass
from datetime import date
from xml.etree import ElementTree as xml

from landclass.errors import InputError
from landclass.scenes.scene import Sun
from landclass.scenes.sensors import EARLY_MSS, MSI, MSS, Sensor, find_sensor

type Groups = dict[str, dict[str, str]]

# W/(m² µm) by band number, from Chander et al. 2009, for files without reflectance factors
_ESUN = {
    ("MSS", 1): {"4": 1823, "5": 1559, "6": 1276, "7": 880.1},
    ("MSS", 2): {"4": 1829, "5": 1539, "6": 1268, "7": 886.6},
    ("MSS", 3): {"4": 1839, "5": 1555, "6": 1291, "7": 887.9},
    ("MSS", 4): {"1": 1827, "2": 1569, "3": 1260, "4": 866.4},
    ("MSS", 5): {"1": 1824, "2": 1570, "3": 1249, "4": 853.4},
    ("TM", 4): {"1": 1983, "2": 1795, "3": 1539, "4": 1028, "5": 219.8, "7": 83.49},
    ("TM", 5): {"1": 1983, "2": 1796, "3": 1536, "4": 1031, "5": 220.0, "7": 83.44},
    ("ETM+", 7): {"1": 1997, "2": 1812, "3": 1533, "4": 1039, "5": 230.8, "7": 84.90, "8": 1362},
}
_BAND_FILE_KEY = re.compile(r"FILE_NAME_BAND_(?:ST_B)?(\d+)(?:_VCID_(\d))?|BAND(\d+)_FILE_NAME")
_ORBIT_ECCENTRICITY = 0.01672
_ORBIT_DEGREES_A_DAY = 0.9856
_PERIHELION_DAY = 4
_REMEDY = "Download the MTL file again."


@dataclass(frozen=True)
class Metadata:
    """What an MTL file states. `files` and `scaling` are keyed by band number.

    The gains and offsets in `scaling` give reflectance, which at Level 1 is top-of-atmosphere, or
    kelvin for a Level-2 thermal band.
    """

    sensor: Sensor
    collection: int
    level: int
    sun: Sun
    files: dict[str, str]
    quality: str | None
    scaling: dict[str, tuple[float, float]]
    saturation: str | None
    acquired: str | None


def parse_groups(content: bytes) -> Groups:
    """Parse MTL text, XML or JSON into its groups of keys and values.

    Keys stay in their groups, because a Level-2 file repeats them with Level-1 values.
    """
    text = content.decode("utf-8-sig", errors="replace").replace("\0", "").strip()
    try:
        if text.startswith("<"):
            return {
                group.tag: {item.tag: (item.text or "").strip() for item in group}
                for group in xml.fromstring(text)
            }
        if text.startswith("{"):
            (root,) = json.loads(text).values()
            return {
                name: {key: str(value) for key, value in group.items()}
                for name, group in root.items()
            }
    except (xml.ParseError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"is not whole Landsat metadata ({error}). {_REMEDY}") from None
    groups: Groups = {}
    opened: list[str] = []
    for line in text.splitlines():
        key, equals, value = (part.strip().strip('"') for part in line.partition("="))
        if key == "GROUP":
            opened.append(value)
        elif key == "END_GROUP":
            del opened[-1:]
        elif equals and opened:
            groups.setdefault(opened[-1], {})[key] = value
    if len(opened) > 1:  # the last number may be cut short
        raise InputError(f"ends in the middle of {opened[-1]}. {_REMEDY}")
    return groups


class _Keys:
    """Look-up across the groups that describe one processing level."""

    def __init__(self, groups: Groups, level: int) -> None:
        self.values: dict[str, str] = {}
        for name, keys in reversed(groups.items()):  # so that the first group's value wins
            if level == 1 or not name.startswith("LEVEL1_"):
                self.values |= {key: value for key, value in keys.items() if value != "NULL"}

    def text(self, *keys: str) -> str:
        for key in keys:
            if key in self.values:
                return self.values[key]
        raise InputError(f"has no {keys[0]}, so it is not whole Landsat metadata. {_REMEDY}")

    def number(self, *keys: str) -> float:
        text = self.text(*keys)
        if not re.fullmatch(r"[-+]?\d{1,9}(\.\d*)?([eE][-+]?\d\d?)?", text, re.ASCII):
            raise InputError(f"{keys[0]} is {text[:40]!r}, not a number. {_REMEDY}")
        return float(text)


def read_metadata(content: bytes) -> Metadata:
    """Read the sensor, the sun, the band files and their scaling from an MTL file's content."""
    groups = parse_groups(content)
    processing = groups.get("PRODUCT_CONTENTS", {}).get("PROCESSING_LEVEL", "")
    level = 2 if processing.startswith("L2") else 1
    keys = _Keys(groups, level)
    sensor = find_sensor(keys.text("SENSOR_ID"))
    craft = re.search(r"[1-9]", keys.text("SPACECRAFT_ID"))
    if sensor is None or sensor is MSI or craft is None:
        raise InputError(
            f"its sensor, {keys.text('SENSOR_ID')}, is not MSS, TM, ETM+ or OLI. "
            "Give the bands under 'files' in a config."
        )
    if sensor is MSS and int(craft[0]) <= 3:
        sensor = EARLY_MSS
    files = {}
    for key, name in keys.values.items():
        found = _BAND_FILE_KEY.fullmatch(key)
        if found:
            files["".join(filter(None, found.groups()))] = name
    files = {number: files[number] for number in sensor.bands if number in files}
    sun = Sun(keys.number("SUN_ELEVATION"), keys.number("SUN_AZIMUTH"))
    esun = _ESUN.get((sensor.name, int(craft[0])), {})
    scaling = {}
    for number in files:
        pair = _gain_and_offset(keys, number, level, sun, esun.get(number))
        if pair is not None:
            scaling[number] = pair
    collection = 0
    if "COLLECTION_NUMBER" in keys.values:
        collection = int(keys.number("COLLECTION_NUMBER"))
    quality = keys.values.get("FILE_NAME_QUALITY_L1_PIXEL") or keys.values.get(
        "FILE_NAME_BAND_QUALITY"
    )
    saturation = keys.values.get("FILE_NAME_QUALITY_L1_RADIOMETRIC_SATURATION")
    acquired = keys.values.get("DATE_ACQUIRED") or keys.values.get("ACQUISITION_DATE")
    return Metadata(sensor, collection, level, sun, files, quality, scaling, saturation, acquired)


def _gain_and_offset(
    keys: _Keys, n: str, level: int, sun: Sun, esun: float | None
) -> tuple[float, float] | None:
    """Work out the scaling of band number `n`, or return None if the metadata allows none."""
    sine = 1 if level == 2 else math.sin(math.radians(sun.elevation))
    if sine <= 0:  # a night scene
        return None
    for key in f"REFLECTANCE_{{}}_BAND_{n}", f"TEMPERATURE_{{}}_BAND_ST_B{n}":
        if key.format("MULT") in keys.values:
            return keys.number(key.format("MULT")) / sine, keys.number(key.format("ADD")) / sine
    has_radiance = f"RADIANCE_MAXIMUM_BAND_{n}" in keys.values or f"LMAX_BAND{n}" in keys.values
    if level == 2 or esun is None or not has_radiance:
        return None
    # From the ranges, since old files give RADIANCE_MULT to three decimals only.
    high = keys.number(f"RADIANCE_MAXIMUM_BAND_{n}", f"LMAX_BAND{n}")
    low = keys.number(f"RADIANCE_MINIMUM_BAND_{n}", f"LMIN_BAND{n}")
    top = keys.number(f"QUANTIZE_CAL_MAX_BAND_{n}", f"QCALMAX_BAND{n}")
    bottom = keys.number(f"QUANTIZE_CAL_MIN_BAND_{n}", f"QCALMIN_BAND{n}")
    if top <= bottom:
        raise InputError(f"band {n} has an empty range of values. {_REMEDY}")
    gain = (high - low) / (top - bottom)
    offset = low - gain * bottom
    to_reflectance = math.pi * _sun_distance(keys) ** 2 / (esun * sine)
    return gain * to_reflectance, offset * to_reflectance


def _sun_distance(keys: _Keys) -> float:
    """Give the distance to the sun in astronomical units, as stated or from the date."""
    if "EARTH_SUN_DISTANCE" in keys.values:
        return keys.number("EARTH_SUN_DISTANCE")
    text = keys.text("DATE_ACQUIRED", "ACQUISITION_DATE")
    try:
        day = date.fromisoformat(text).timetuple().tm_yday
    except ValueError:
        raise InputError(f"DATE_ACQUIRED is {text[:40]!r}, not a date. {_REMEDY}") from None
    angle = math.radians(_ORBIT_DEGREES_A_DAY * (day - _PERIHELION_DAY))
    return 1 - _ORBIT_ECCENTRICITY * math.cos(angle)
