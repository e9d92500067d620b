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
from landclass.scenes.scene import Scene, SceneInfo
from landclass.scenes.sensors import COMMON_NAMES, Sensor, common_names

_QUALITY_NAME = re.compile(
    r"(?i)(^|[^a-z])(b?qa|quality|scl|c?f?mask|clouds?|cld|msk|flags?)([^a-z]|$)"
)
_FEW_VALUES = 12


def file_layers(
    path: str, names: Sequence[str] | None = None, sensor: Sensor | None = None
) -> dict[str, Layer]:
    """A multiband file's bands, under `names`, its own descriptions, or b1, b2, ..."""
    file = RasterFile(path)
    alpha = _alpha_band(file)
    numbers = [n for n in range(len(file.dtypes)) if n != alpha]
    with concerning(path):
        if names and sensor:
            names = common_names(names, sensor)
        if names is None:
            names = _own_names([file.descriptions[n] for n in numbers], sensor)
        elif len(names) == len(file.dtypes):
            numbers, alpha = list(range(len(names))), None
        elif len(names) != len(numbers):
            raise InputError(
                f"has {plural(len(numbers), 'band')}, but 'bands' lists {len(names)}. "
                "Name every band in the file's order, and choose among them with 'features'."
            )
        require_distinct(names)
    return {name: Layer(file, n, file.nodata[n], alpha) for name, n in zip(names, numbers)}


def band_layers(paths: Mapping[str, str], sensor: Sensor | None = None) -> dict[str, Layer]:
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
    spectral = [band for band in layers if sensor is None or sensor.is_for_land(band)]
    info = SceneInfo("", tuple(spectral or layers), sensor=sensor.name if sensor else None)
    return Product(
        {band: partial(Layer, *layer) for band, layer in layers.items()}, info, plain=True
    )


def require_distinct(names: Sequence[str]) -> None:
    if twice := [name for name, n in Counter(name.lower() for name in names).items() if n > 1]:
        raise InputError(f"more than one band is named {listing(twice)}. Give each its own name.")


def _own_names(descriptions: Sequence[str | None], sensor: Sensor | None) -> list[str]:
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
    opaque = np.isin(seen, (255, 65535))
    return number if seen.size and opaque.mean() > 0.9 else None


def quality_bands(scene: Scene) -> dict[str, str]:
    """The spectral bands that are plainly quality layers, each with a mask that would use it."""
    bands = [band for band in scene.bands if band in scene.info.spectral or band == "pan"]
    if len(bands) < 2 or (COMMON_NAMES - {"pan"}).issuperset(bands):
        return {}
    values = probe(scene, bands, Compute(progress=False), 2, 1 << 13)
    ordered = np.sort(values.T)
    distinct = np.count_nonzero(np.diff(ordered), axis=1) + 1
    few = (distinct <= _FEW_VALUES) & (
        6 * np.maximum(distinct, 4) <= np.median(distinct[distinct >= np.median(distinct)])
    )
    few &= (ordered % 1 == 0).all(axis=1)
    found = {
        band: _mask_line(band, own)
        for band, own, flagged in zip(bands, ordered, few)
        if (band == "pan" or band not in COMMON_NAMES) and (flagged or _QUALITY_NAME.search(band))
    }
    return found if len(found) < len(bands) else {}


def _mask_line(band: str, values: np.ndarray) -> str:
    seen, counts = np.unique(values, return_counts=True)
    rule = f"keep: [{seen[counts.argmax()] if len(seen) and 0 not in seen else 0:g}]"
    known = {"scl": "drop: [0, 1, 3, 8, 9, 10]", "qa_pixel": "bits: [0, 1, 2, 3, 4]"}
    name = band if band.isidentifier() else repr(band)
    return f"mask: {{band: {name}, {known.get(band.lower(), rule)}}}"
