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
    """Open a download or a plain raster, and describe the bands that it offers.

    Parameters
    ----------
    path
        A raster, a product's folder, archive or metadata file, or a STAC item.
    bands
        For a plain raster, a name for each band. For a download, the spectral bands to use.
    sensor
        The sensor whose band numbers, such as B4, are turned into common names.

    Examples
    --------
    >>> product = open_product("sample_scenes/raleigh.tif")
    >>> product.scene().bands
    ('blue', 'green', 'red', 'nir', 'swir1', 'swir2')
    """
    product = open_download(path)
    if product is None:
        return plain_product(file_layers(path, bands, sensor), sensor)
    if bands:
        with concerning(path):
            sensor = sensor or find_sensor(product.info.sensor or "")
            if sensor:
                bands = common_names(bands, sensor)
            chosen = tuple(product.band(name) for name in bands)
            product.info = product.info.but(spectral=chosen)
    return product
