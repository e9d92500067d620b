"""Each sensor's band numbers under common names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from landclass.errors import InputError, choices

_NOT_FOR_LAND = {"coastal", "cirrus", "pan", "thermal", "thermal2"}


class Sensor(NamedTuple):
    """An instrument, with the common name of each of its band numbers."""

    name: str
    bands: dict[str, str]
    #: The band numbers of the usual stacks, by which a file's unnamed bands are known.
    stacks: tuple[str, ...]

    def is_for_land(self, band: str) -> bool:
        """Tell whether a band tells land cover apart well enough to be a feature by default."""
        # Sentinel-2's nir09 measures water vapour.
        return band not in _NOT_FOR_LAND and (band != "nir09" or self.name == "MSS")


def _bands(numbers: str, names: str) -> dict[str, str]:
    return dict(zip(numbers.split(), names.split(), strict=True))


_MSS = "green red nir nir09"
_TM = _bands("1 2 3 4 5 6 7", "blue green red nir swir1 thermal swir2")
_TM_STACKS = "1 2 3 4 5 7", "1 2 3 4 5 6 7"
EARLY_MSS = Sensor("MSS", _bands("4 5 6 7", _MSS), ("4 5 6 7",))
MSS = Sensor("MSS", _bands("1 2 3 4", _MSS), ("1 2 3 4",))
TM = Sensor("TM", _TM, _TM_STACKS)
ETM = Sensor("ETM+", _TM | {"61": "thermal", "62": "thermal2", "8": "pan"}, _TM_STACKS)
OLI = Sensor(
    "OLI",
    _bands(
        "1 2 3 4 5 6 7 8 9 10 11",
        "coastal blue green red nir swir1 swir2 pan cirrus thermal thermal2",
    ),
    ("2 3 4 5 6 7", "1 2 3 4 5 6 7", "1 2 3 4 5 6 7 8 9 10 11"),
)
MSI = Sensor(
    "MSI",
    _bands(
        "1 2 3 4 5 6 7 8 8A 9 10 11 12",
        "coastal blue green red rededge1 rededge2 rededge3 nir nir08 nir09 cirrus swir1 swir2",
    ),
    ("2 3 4 5 6 7 8 8A 11 12", "1 2 3 4 5 6 7 8 8A 9 11 12", "1 2 3 4 5 6 7 8 8A 9 10 11 12"),
)
SENSORS = {
    **dict.fromkeys(["landsat1", "landsat2", "landsat3"], EARLY_MSS),
    "mss": MSS,
    **dict.fromkeys(["landsat4", "landsat5", "tm"], TM),
    **dict.fromkeys(["landsat7", "etm"], ETM),
    **dict.fromkeys(["landsat8", "landsat9", "oli"], OLI),
    **dict.fromkeys(["sentinel2", "msi"], MSI),
}
COMMON_NAMES = {*sensor.bands.values() for sensor in SENSORS.values()}


def find_sensor(text: str) -> Sensor | None:
    """Find the sensor that a spelling such as Landsat-8, ETM+, OLI_TIRS or sentinel-2a means."""
    key = re.sub(r"[^a-z0-9]|tirs", "", text.lower())
    return next((sensor for name, sensor in SENSORS.items() if key.startswith(name)), None)


def sensor_named(text: str) -> Sensor:
    """Find the sensor that a user names, or raise an `InputError` that lists the known ones."""
    if (sensor := find_sensor(text)) is None:
        raise InputError(f"'{text}' is not a known sensor. {choices(text, SENSORS)}")
    return sensor


def band_number(name: str) -> str | None:
    """Extract the band number from a name, or return None if it has none.

    Examples
    --------
    >>> [band_number(name) for name in ("SR_B4", "B04", "B8A", "B6_VCID_1", "red")]
    ['4', '4', '8A', '61', None]
    """
    found = re.search(
        r"(?i)(?:^|[^a-z0-9])b(?:and)?[ _]?0?(\d+a?)(?:_vcid_(\d))?(?![a-z0-9])", name
    )
    if found is None:
        return None
    number, gain_setting = found.groups(default="")
    return number.upper() + gain_setting


def common_names(names: Sequence[str] | int, sensor: Sensor) -> list[str]:
    """Give the common names for a file's own band names or, if it has none, for its band count.

    Examples
    --------
    >>> common_names(["B4", "B5", "slope"], OLI)
    ['red', 'nir', 'slope']
    >>> common_names(4, MSS)
    ['green', 'red', 'nir', 'nir09']
    """
    if not isinstance(names, int):
        return [sensor.bands.get(band_number(name) or "", name) for name in names]
    for stack in map(str.split, sensor.stacks):
        if len(stack) == names:
            return [sensor.bands[number] for number in stack]
    raise InputError(
        f"its {names} bands are unnamed, and are no usual {sensor.name} stack. "
        "Name them in the file's order, as in 'bands: [B2, B3, B4, B5]'."
    )
