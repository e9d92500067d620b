"""The common names that `init` proposes for a raster's bands. What the file states comes first."""

import re
from collections.abc import Collection, Mapping

from landclass.scenes.raster import Layer
from landclass.scenes.sensors import (
    COMMON_NAMES,
    ETM,
    MSI,
    OLI,
    TM,
    Sensor,
    band_number,
    common_names,
)

_SENSOR_IN_NAME = {
    r"^L[CO]0?[89]": OLI,
    r"^LE0?7": ETM,
    r"^LT0?[45]": TM,
    r"^S2|sentinel[-_ ]?2|^sen2": MSI,
}
_USUAL_STACKS = {
    3: ["red", "green", "blue"],
    4: ["blue", "green", "red", "nir"],
    6: common_names(6, TM),
    **{count: common_names(count, MSI) for count in (10, 12, 13)},
}
_SENTINEL2_AT_10_M = {"2", "3", "4", "8"}
_GUESS = "a guess: check it before you use indices"
_UNKNOWN = "name them blue, green, red, nir, ... to use indices"


def proposed_names(
    layers: Mapping[str, Layer], file_name: str, quality: Collection[str]
) -> tuple[dict[str, str], str]:
    """Propose new names by the file's band names, or else its colour tags, or else its band count.

    Parameters
    ----------
    layers
        The raster's bands, under the names that they have without a config.
    file_name
        The raster's name, which may tell the sensor.
    quality
        The bands that are quality layers, and so no part of a usual stack.

    Returns
    -------
    renamed : dict
        The new name of each band that gets one.
    comment : str
        Where the names come from, for the config's reader.
    """
    sensor = _sensor_in(file_name)
    bands = [band for band in layers if band not in quality]
    stated = [band for at, band in enumerate(layers, 1) if _is_stated(band, layers[band], at)]
    if set(stated) - set(quality):
        renamed, comment = _translated(stated, sensor)
    elif tagged := _colour_tags(layers):
        renamed, comment = tagged, "from the file's colour tags"
        if len(bands) == 4 and list(tagged) == bands[:3] and "nir" not in tagged.values():
            renamed[bands[3]] = "nir"
            comment += f", but nir is {_GUESS}"
    else:
        renamed, comment = dict(zip(bands, _usual_stack(len(bands), sensor))), _GUESS
    names = {renamed.get(band, band).lower() for band in layers}
    if not renamed or len(names) < len(layers):
        return {}, _UNKNOWN
    return renamed, comment


def _is_stated(band: str, layer: Layer, position: int) -> bool:
    """Tell whether the file names a band. "Band 3" for the third only counts it."""
    description = (layer.file.descriptions[layer.number] or "").strip()
    if not description:
        return band != f"b{position}"
    return not re.fullmatch(rf"(?i)band[ _]?0?{position}", description)


def _translated(stated: list[str], sensor: Sensor | None) -> tuple[dict[str, str], str]:
    """Translate names such as B4, if they or the file's name leave no doubt about the sensor."""
    numbers = {band: number for band in stated if (number := band_number(band))}
    found = set(numbers.values())
    only_counted = found == {str(n + 1) for n in range(len(found))}
    has_swir2 = "12" in found and found >= _SENTINEL2_AT_10_M and not only_counted
    like_sentinel2 = has_swir2 or found - {"11"} == _SENTINEL2_AT_10_M
    if "8A" in found or (sensor is None and like_sentinel2):
        sensor = MSI
    if sensor is None or not found <= set(sensor.bands):
        return {}, _UNKNOWN
    renamed = {band: sensor.bands[number] for band, number in numbers.items()}
    return renamed, f"the file's {', '.join(renamed)}, as bands of {sensor.name}"


def _colour_tags(layers: Mapping[str, Layer]) -> dict[str, str]:
    tags = {band: layer.file.roles[layer.number].name for band, layer in layers.items()}
    return {band: tag for band, tag in tags.items() if tag in COMMON_NAMES}


def _usual_stack(count: int, sensor: Sensor | None) -> list[str]:
    if sensor and any(len(stack.split()) == count for stack in sensor.stacks):
        return common_names(count, sensor)
    return _USUAL_STACKS.get(count, [])


def _sensor_in(file_name: str) -> Sensor | None:
    for pattern, sensor in _SENSOR_IN_NAME.items():
        if re.search(pattern, file_name, re.IGNORECASE):
            return sensor
    return None
