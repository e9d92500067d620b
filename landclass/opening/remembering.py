"""Filling in a scene's entry from a model's `Reading`, and recording the entry as a new one."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from landclass.config.sources import RasterConfig
from landclass.corrections.base import Correction
from landclass.errors import InputError, concerning
from landclass.opening.rasters import describe, shared_buffer
from landclass.opening.reading import WHOLE, Reading, as_text, stated_names, unit_of
from landclass.opening.tidying import tags_to_apply
from landclass.scenes.plain import file_layers
from landclass.scenes.product import Product
from landclass.scenes.raster import Layer
from landclass.scenes.scene import TagUse
from landclass.scenes.sensors import find_sensor


def describe_as_trained[Entry: RasterConfig](
    source: Entry,
    name: str,
    trained: Reading,
    tag_use: TagUse = TagUse.ALL,
    corrections: Sequence[Correction] = (),
) -> tuple[Product, Entry]:
    """Describe a source as a model's training scene was read.

    `tag_use` and the scene's `corrections` decide which of a plain raster's tags apply.

    Returns
    -------
    product
        What the source offers. Its info records the reading, for a model that is trained on it.
    source
        The entry, with what the model remembers filled in where the user stated nothing.
    """
    as_stated = describe(source.model_copy(update={"nodata": None, "offset": None}), name)
    remembered = _remembered(source, as_stated, trained)
    unstated = {key: value for key, value in remembered.items() if getattr(source, key) is None}
    source = source.model_copy(update=unstated)
    overridden = source.nodata is not None or source.offset is not None
    renamed = unstated.get("bands") or unstated.get("sensor")
    product = describe(source, name) if overridden or renamed else as_stated
    with concerning(f"scene '{name}'"):
        masks = trained.masks_for(source.mask, lambda band: _has_band(product, band))
        source = source.model_copy(update={"mask": masks})
        reading = _record(source, product, as_stated)
        if product.plain:
            _choose_tags(product, tag_use, corrections)
        floats = product.plain and _first_layer(product).dtype.kind == "f"
        reading.scale_tags = tag_use == TagUse.ALL and (bool(product.scaling) or floats)
        product.info = product.info.but(readings={WHOLE: reading}, tag_use=tag_use)
    return product, source


def _choose_tags(product: Product, tag_use: TagUse, corrections: Sequence[Correction]) -> None:
    """Take from a plain raster's product the tags that must not apply."""
    product.scaling, notes = tags_to_apply(product.scaling, tag_use, corrections)
    product.info = product.info.but(*notes)
    if tag_use == TagUse.NODATA_ONLY:
        product.layers = {
            band: partial(Layer, *opened()._replace(also=None, valid=None))
            for band, opened in product.layers.items()
        }


def _remembered(source: RasterConfig, product: Product, trained: Reading) -> dict[str, Any]:
    """Collect the model's keys, as far as they apply to this file."""
    keys: dict[str, Any] = {"quality": trained.quality, "resampling": trained.resampling}
    if trained.nodata:
        keys["nodata"] = trained.nodata_for(_first_layer(product).nodata)
    if trained.resolution:
        keys["resolution"] = trained.resolution_for(_first_layer(product).file.grid.crs)
    if trained.file_offset == _stated_offset(product):
        keys["offset"] = trained.offset
    if not product.plain:
        if all(_has_band(product, band) for band in trained.product_bands or ()):
            keys["bands"] = trained.product_bands
        return keys
    keys["sensor"] = trained.sensor
    other_sensor = (
        source.sensor
        and trained.sensor
        and find_sensor(source.sensor) != find_sensor(trained.sensor)
    )
    if trained.bands and source.path and not other_sensor:
        layers = list(file_layers(source.path).values())
        keys["bands"] = trained.names_for(_own_names(layers), len(layers))
    return keys


def _record(source: RasterConfig, product: Product, as_stated: Product) -> Reading:
    """Record how a source is read. `as_stated` is its product without the overrides."""
    reading = Reading(quality=source.quality, resampling=source.resampling)
    reading.mask = [
        mask.model_copy(update={"band": product.band(str(mask.band))})
        for mask in source.mask
        if mask.by_own_band
    ]
    reading.buffer = shared_buffer(source.mask) or None
    if product.plain:
        reading.sensor = source.sensor
    if product.plain and source.bands:
        reading.bands = list(source.bands)
        reading.file_bands = _own_names([opened() for opened in product.layers.values()])
    elif source.bands:
        reading.product_bands = list(product.info.spectral)
    if source.nodata is not None:
        reading.nodata = as_text(source.nodata)
        reading.file_nodata = as_text(_first_layer(as_stated).nodata)
    if source.offset is not None:
        reading.offset = source.offset
        reading.file_offset = _stated_offset(as_stated)
    if source.resolution:
        reading.resolution = source.resolution
        reading.resolution_unit = unit_of(_first_layer(product).file.grid.crs)
    return reading


def _first_layer(product: Product) -> Layer:
    return product.layers[product.info.spectral[0]]()


def _own_names(layers: list[Layer]) -> list[str] | None:
    return stated_names([layer.file.descriptions[layer.number] for layer in layers])


def _stated_offset(product: Product) -> str:
    """The reflectance offset that a product declares, and who declares it."""
    offsets = {
        offset for band, (_, offset) in product.scaling.items() if not band.startswith("thermal")
    }
    origin = "catalogue" if product.catalogued else "metadata"
    return f"{origin}: " + ", ".join(f"{offset:g}" for offset in sorted(offsets))


def _has_band(product: Product, band: str) -> bool:
    try:
        product.band(band)
    except InputError:
        return False
    return True
