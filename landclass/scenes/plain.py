"""Ordinary rasters: one multiband file, or one file a band."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from rasterio.enums import ColorInterp

from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning, listing, plural
from landclass.scenes.files import RasterFile
from landclass.scenes.probe import probe
from landclass.scenes.product import Product
from landclass.scenes.raster import Layer, RasterScene
from landclass.scenes.scene import SceneInfo
from landclass.scenes.sensors import COMMON_NAMES, Sensor, common_names
from landclass.scenes.tags import tagged_layers, tagged_scaling

_QUALITY_NAME = re.compile(
    r"(?i)(^|[^a-z])(b?qa|quality|scl|c?f?mask|clouds?|cld|msk|flags?)([^a-z]|$)"
)
#: A quality band has at most so many distinct values, and spectral bands so many times more.
_FEW_VALUES = 12
_TIMES_MORE_VALUES = 6
#: A true alpha band is opaque in more than this share of the pixels where it is not 0.
_OPAQUE_SHARE = 0.9
_OPAQUE = 255, 65535
_KNOWN_RULES = {"scl": "drop: [0, 1, 3, 8, 9, 10]", "qa_pixel": "bits: [0, 1, 2, 3, 4]"}


def file_layers(
    path: str, names: Sequence[str] | None = None, sensor: Sensor | None = None
) -> dict[str, Layer]:
    """Open a multiband file's bands under `names`, its own descriptions, or b1, b2, ...

    An alpha band serves as a mask, unless `names` has a name for it too.
    """
    file = RasterFile(path)
    alpha = _alpha_band(file)
    numbers = [n for n in range(len(file.dtypes)) if n != alpha]
    with concerning(path):
        if names and sensor:
            names = common_names(names, sensor)
        if names is None:
            names = _own_names([file.descriptions[n] for n in numbers], sensor)
        elif len(names) == len(file.dtypes):
            numbers = list(range(len(names)))
            alpha = None
        elif len(names) != len(numbers):
            raise InputError(
                f"has {plural(len(numbers), 'band')}, but 'bands' lists {len(names)}. "
                "Name every band in the file's order, and choose among them with 'features'."
            )
        require_distinct(names)
    layers = tagged_layers(file, alpha)
    return {name: layers[n] for name, n in zip(names, numbers)}


def band_layers(paths: Mapping[str, str], sensor: Sensor | None = None) -> dict[str, Layer]:
    """Open one single-band file for each band name in `paths`."""
    names = common_names(list(paths), sensor) if sensor else list(paths)
    require_distinct(names)
    layers = {}
    for name, path in zip(names, paths.values()):
        found = list(file_layers(path).values())
        if len(found) != 1:
            raise InputError(
                f"{path}: has {len(found)} bands, but 'files' takes one band a file. "
                "Give a multiband file as 'path'."
            )
        layers[name] = found[0]
    return layers


def plain_product(layers: Mapping[str, Layer], sensor: Sensor | None = None) -> Product:
    """Make a product of open layers. With a `sensor`, only its bands for land are spectral."""
    spectral = [band for band in layers if sensor is None or sensor.is_for_land(band)]
    info = SceneInfo("", tuple(spectral or layers), sensor=sensor.name if sensor else None)
    openers = {band: partial(Layer, *layer) for band, layer in layers.items()}
    return Product(openers, info, tagged_scaling(layers), plain=True)


def require_distinct(names: Sequence[str]) -> None:
    """Raise an `InputError` if two band names are the same but for their case."""
    counts = Counter(name.lower() for name in names)
    twice = [name for name, count in counts.items() if count > 1]
    if twice:
        raise InputError(f"more than one band is named {listing(twice)}. Give each its own name.")


def _own_names(descriptions: Sequence[str | None], sensor: Sensor | None) -> list[str]:
    """Name a file's bands by their descriptions, or else by the sensor or by number."""
    numbered = [f"b{n + 1}" for n in range(len(descriptions))]
    given = [(text or "").strip() for text in descriptions]
    names = [text or number for text, number in zip(given, numbered)]
    unnamed = len({name.lower() for name in names}) < len(names)
    # Band_1, Band_2, ... count the file's bands, which need not be the sensor's numbers.
    counting = all(re.fullmatch(rf"(?i)(band[ _]?0?{n})?", text) for n, text in enumerate(given, 1))
    if sensor is None:
        return numbered if unnamed else names
    if unnamed or counting:
        return common_names(len(names), sensor)
    return [
        common if text else name
        for text, name, common in zip(given, names, common_names(names, sensor))
    ]


def _alpha_band(file: RasterFile) -> int | None:
    """GDAL calls the fourth of four 8-bit bands alpha, even if it is infrared: go by its values."""
    if ColorInterp.alpha not in file.roles or len(file.roles) == 1:
        return None
    number = int(file.roles.index(ColorInterp.alpha))
    band = RasterScene({"alpha": Layer(file, number, None)}, SceneInfo(file.path, ()))
    values = probe(band, band.bands, Compute(progress=False))
    seen = values[values > 0]
    opaque = np.isin(seen, _OPAQUE)
    return number if seen.size and opaque.mean() > _OPAQUE_SHARE else None


def has_quality_name(band: str) -> bool:
    """Tell whether a band is named as quality layers are."""
    return _QUALITY_NAME.search(band) is not None


def quality_bands(probed: Mapping[str, np.ndarray]) -> dict[str, str]:
    """Find the bands that are plainly quality layers, each with a config line to mask by it.

    `probed` holds each band's values at the same pixels, with NaN where they are invalid.
    """
    bands = list(probed)
    if len(bands) < 2 or (COMMON_NAMES - {"pan"}).issuperset(bands):
        return {}
    values = np.array(list(probed.values()))
    gaps = np.isnan(values)
    gaps[gaps.all(axis=1)] = False  # an empty band must not hide the others
    ordered = np.sort(values[:, ~gaps.any(axis=0)])
    distinct = np.count_nonzero(np.diff(ordered), axis=1) + 1
    usual = np.median(distinct[distinct >= np.median(distinct)])  # among the richer half
    far_fewer = _TIMES_MORE_VALUES * np.maximum(distinct, 4) <= usual
    whole_numbers = (ordered % 1 == 0).all(axis=1)
    holds_flags = (distinct <= _FEW_VALUES) & far_fewer & whole_numbers
    found = {}
    for band, band_values, has_flags in zip(bands, ordered, holds_flags):
        if band in COMMON_NAMES and band != "pan":
            continue
        if has_flags or has_quality_name(band):
            found[band] = _mask_line(band, band_values)
    return found if len(found) < len(bands) else {}


def _mask_line(band: str, values: np.ndarray) -> str:
    seen, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    clear = 0
    # A band named for clouds is 0 where it is clear, even on a date that has no such pixel.
    is_cloud_band = re.search("cloud|clm|cld", band, re.IGNORECASE)
    if len(seen) and 0 not in seen and not is_cloud_band:
        clear = seen[counts.argmax()]
    rule = _KNOWN_RULES.get(band.lower(), f"keep: [{clear:g}]")
    name = band if band.isidentifier() else repr(band)
    return f"mask: {{band: {name}, {rule}}}"
