"""What a plain raster's tags say about its values: their scaling, and which are invalid."""

import math
import re
from collections.abc import Mapping

from rasterio.enums import MaskFlags

from landclass.scenes.files import RasterFile
from landclass.scenes.raster import Layer

#: The valid range of a band that is marked as bad. No value lies in it.
NOTHING_VALID = math.inf, -math.inf
#: A range of stored integers is wider than this. A narrower one speaks of the scaled values.
_NARROWEST_STORED_RANGE = 2


def tagged_layers(file: RasterFile, alpha: int | None) -> list[Layer]:
    """Describe each band of a file, with all that the file marks as invalid in it."""
    with file.handle() as dataset:
        band_tags = [dataset.tags(index) for index in dataset.indexes]
        good_bands = _numbers(dataset.tags(ns="ENVI").get("bbl"))
    layers = []
    for number, own in enumerate(band_tags):
        tags = {key.lower(): text for key, text in (file.tags | own).items()}
        layer = Layer(file, number, _nodata(file, number), alpha)
        missing = _numbers(tags.get("missing_value")) + _numbers(tags.get("_fillvalue"))
        others = [value for value in missing if value != layer.nodata]
        listed_as_bad = len(good_bands) == len(band_tags) and good_bands[number] == 0
        if listed_as_bad or _numbers(tags.get("bbl")) == [0]:
            layers.append(layer._replace(valid=NOTHING_VALID))
        else:
            also = others[0] if others else None
            layers.append(layer._replace(also=also, valid=_valid_range(tags, layer)))
    return layers


def tagged_scaling(layers: Mapping[str, Layer]) -> dict[str, tuple[float, float]]:
    """Give the gain and offset of each band whose tags change its values."""
    scaling = {}
    for band, layer in layers.items():
        gain, offset = layer.file.scales[layer.number], layer.file.offsets[layer.number]
        if changes_values(gain, offset):
            scaling[band] = gain, offset
    return scaling


def changes_values(gain: float, offset: float) -> bool:
    """Tell whether a gain and an offset are usable, and do more than keep each value."""
    return gain != 0 and math.isfinite(gain + offset) and (gain, offset) != (1, 0)


def _nodata(file: RasterFile, number: int) -> float | None:
    """GDAL drops the fraction of an integer band's nodata value."""
    nodata = file.nodata[number]
    honoured = nodata is not None and MaskFlags.nodata in file.mask_flags[number]
    if honoured and file.dtypes[number].kind in "iu" and math.isfinite(nodata):
        return float(math.trunc(nodata))
    return nodata


def _valid_range(tags: Mapping[str, str], layer: Layer) -> tuple[float, float] | None:
    """Read the CF conventions' range of valid stored values."""
    bounds = _numbers(tags.get("valid_range"))
    if len(bounds) != 2:
        lowest = _numbers(tags.get("valid_min")) or [-math.inf]
        highest = _numbers(tags.get("valid_max")) or [math.inf]
        bounds = [lowest[0], highest[0]]
    low, high = bounds
    if not low < high or (low, high) == (-math.inf, math.inf):
        return None
    gain, offset = layer.file.scales[layer.number], layer.file.offsets[layer.number]
    if layer.dtype.kind in "iu" and changes_values(gain, offset):
        fractional = any(math.isfinite(bound) and bound % 1 for bound in bounds)
        if fractional or high - low <= _NARROWEST_STORED_RANGE:
            low, high = sorted((bound - offset) / gain for bound in bounds)
    return low, high


def _numbers(text: str | None) -> list[float]:
    """Read a tag such as "{1, 0, 1}". One that is no list of numbers says nothing."""
    try:
        return [float(word) for word in re.findall(r"[^\s,{}\[\]()]+", text or "")]
    except ValueError:
        return []
