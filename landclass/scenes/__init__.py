"""Scenes: opening rasters and products as named bands on a grid."""

from collections.abc import Sequence

from landclass.errors import concerning
from landclass.scenes.downloads import open_download
from landclass.scenes.plain import file_layers, plain_product
from landclass.scenes.product import Product
from landclass.scenes.sensors import Sensor, common_names, find_sensor


def open_product(
    path: str, bands: Sequence[str] | None = None, sensor: Sensor | None = None
) -> Product:
    """`bands` names a plain raster's bands, and chooses among a download's."""
    product = open_download(path)
    if product is None:
        return plain_product(file_layers(path, bands, sensor), sensor)
    if bands:
        with concerning(path):
            own = sensor or find_sensor(product.info.sensor or "")
            chosen = map(product.band, common_names(bands, own) if own else bands)
            product.info = product.info.but(spectral=tuple(chosen))
    return product
