"""Which of the bands that a product's metadata lists are really there."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import partial

from landclass.errors import InputError, listing
from landclass.scenes.downloads.flags import SATURATION_BAND, without_saturated
from landclass.scenes.downloads.package import Package
from landclass.scenes.product import Product
from landclass.scenes.raster import Layer
from landclass.scenes.scene import Scene, SceneInfo
from landclass.scenes.sensors import Sensor


def present(
    package: Package,
    metadata: str,
    files: Mapping[str, str],
    fill: float | None,
    saturated: float | None = None,
) -> dict[str, Callable[[], Layer]]:
    """Give a function that opens each band whose file is there.

    `files` are named relative to the `metadata` file. The stored values `fill` and `saturated` mark
    invalid pixels.
    """
    found = {band: package.find(metadata, name) for band, name in files.items()}
    return {
        band: partial(_layer, package, name, fill, saturated)
        for band, name in found.items()
        if name
    }


def _layer(package: Package, name: str, fill: float | None, saturated: float | None) -> Layer:
    file = package.raster(name)
    return Layer(file, 0, fill, also=file.nodata[0] if saturated is None else saturated)


def stated_date(text: str | None) -> date | None:
    """Read the day from an ISO date or time, or give None if it is neither."""
    try:
        return date.fromisoformat((text or "").strip()[:10])
    except ValueError:
        return None


def described(
    layers: Mapping[str, Callable[[], Layer]],
    listed: Mapping[str, str],
    sensor: Sensor,
    info: SceneInfo,
    scaling: Mapping[str, tuple[float, float]],
    quality: tuple[str, str],
    clouds: Callable[[Scene, Sequence[str]], Scene] | None = None,
) -> Product:
    """Make a product of the bands that are there, with notes on those that are not.

    `listed` has the file name of every band in the metadata, `scaling` each band's gain and offset,
    and `quality` the quality band's name and layout. `clouds` masks a product without such a band.
    """
    quality_band, _ = quality
    flags = quality_band, SATURATION_BAND
    land = [band for band in listed if band not in flags and sensor.is_for_land(band)]
    spectral = tuple(band for band in land if band in layers)
    if not spectral:
        raise InputError(
            f"none of its band files is there ({listing(listed.values(), 2)}). "
            "Download the bands, and keep them beside the metadata under their own names."
        )
    absent = [band for band in land if band not in layers]
    if absent:
        info = info.but(
            f"The product lacks the files of {listing(absent)}. Download them for a better map."
        )
    if quality_band not in layers and clouds is None:
        info = info.but(
            "The product has no quality band, so clouds are not masked. Add a 'mask' if it has any."
        )
    screens = [clouds] if clouds else []
    if SATURATION_BAND in layers:
        screens.append(partial(without_saturated, layers[SATURATION_BAND], sensor))
    return Product(
        layers,
        info.but(spectral=spectral),
        scaling,
        quality if quality_band in layers else None,
        screens=screens,
    )
