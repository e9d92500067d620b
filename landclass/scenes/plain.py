"""Opening ordinary rasters: one multiband file, or one file a band."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from rasterio.enums import ColorInterp

from landclass.compute import Compute
from landclass.errors import InputError, listing, plural
from landclass.scenes.files import RasterFile
from landclass.scenes.probe import probe
from landclass.scenes.raster import Layer, RasterScene
from landclass.scenes.scene import SceneInfo


def file_layers(path: str, names: Sequence[str] | None = None) -> dict[str, Layer]:
    """A multiband file's bands, under `names`, its own descriptions, or b1, b2, ..."""
    file = RasterFile(path)
    alpha = _alpha_band(file)
    numbers = [n for n in range(len(file.dtypes)) if n != alpha]
    if names is None:
        names = _own_names([file.descriptions[n] for n in numbers])
    elif len(names) == len(file.dtypes):
        numbers, alpha = list(range(len(names))), None
    elif len(names) != len(numbers):
        raise InputError(
            f"{path}: has {plural(len(numbers), 'band')}, but 'bands' lists {len(names)}. "
            "Name every band in the file's order, and choose among them with 'features'."
        )
    require_distinct(names)
    return {name: Layer(file, n, file.nodata[n], alpha) for name, n in zip(names, numbers)}


def band_layers(paths: Mapping[str, str]) -> dict[str, Layer]:
    require_distinct(list(paths))
    layers = {}
    for name, path in paths.items():
        found = list(file_layers(path).values())
        if len(found) != 1:
            raise InputError(
                f"{path}: has {len(found)} bands, but 'files' takes one band a file. "
                "Give a multiband file as 'path'."
            )
        layers[name] = found[0]
    return layers


def require_distinct(names: Sequence[str]) -> None:
    if twice := [name for name, n in Counter(name.lower() for name in names).items() if n > 1]:
        raise InputError(f"more than one band is named {listing(twice)}. Give each its own name.")


def _own_names(descriptions: Sequence[str | None]) -> list[str]:
    numbered = [f"b{n + 1}" for n in range(len(descriptions))]
    names = [(text or "").strip() or number for text, number in zip(descriptions, numbered)]
    return names if len({name.lower() for name in names}) == len(names) else numbered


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
