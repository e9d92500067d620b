"""Products as they are downloaded: Landsat, Sentinel-2, HLS and STAC items."""

import os
import re
from pathlib import PurePosixPath
from typing import Any

from landclass._util.paths import is_local, is_remote
from landclass.errors import InputError, concerning, listing
from landclass.scenes.downloads.items import ItemInMemory, is_item
from landclass.scenes.downloads.package import ARCHIVE, Folder, Package, open_package
from landclass.scenes.product import Product
lazy from landclass.scenes.downloads.hls import open_hls
lazy from landclass.scenes.downloads.landsat import open_landsat
lazy from landclass.scenes.downloads.sentinel2 import open_sentinel2
lazy from landclass.scenes.downloads.stac import open_item

_LANDSAT = re.compile(r"(?i)(?!\._).*MTL\.(txt|xml|json)")
_SENTINEL2 = re.compile(r"MTD_MSIL(1C|2A)\.xml")


def open_download(path: Any) -> Product | None:
    """Open a product's folder, archive, metadata file or STAC item; give None for anything else.

    An item may also be given as a `pystac.Item` or its dict.
    """
    if is_item(path):
        path = ItemInMemory.of(path)
    folder, name = os.path.split(path.split("?")[0] if is_remote(path) else path)
    with concerning(path):
        if is_local(path) and not os.path.exists(path):
            return None
        is_json = name.lower().endswith((".json", ".geojson"))
        is_api_item = is_remote(path) and folder.endswith("/items")
        package: Package
        if is_local(path) and _is_metadata(name):
            package = Folder(folder)
        elif is_json or is_api_item or isinstance(path, ItemInMemory):
            return open_item(path)
        elif name == "manifest.safe":
            return open_download(folder)
        elif is_local(path) and (os.path.isdir(path) or ARCHIVE.search(name)):
            package = open_package(path)
            name = _only_metadata(package.names())
            if not name:
                return open_hls(package)
        else:
            return None
        if _SENTINEL2.search(name):
            return open_sentinel2(package, name)
        return open_landsat(package, name)


def _is_metadata(name: str) -> bool:
    return bool(_LANDSAT.fullmatch(name) or _SENTINEL2.fullmatch(name))


def _only_metadata(names: list[str]) -> str:
    """Pick the one product's metadata among file names, or return "" if there is none.

    A Landsat product's metadata comes in up to three forms, of which the text is taken first.
    """
    found = sorted(
        (name for name in names if _is_metadata(PurePosixPath(name).name)),
        key=lambda name: (not name.lower().endswith("txt"), name),
    )
    products = sorted({name.rpartition(".")[0] for name in found})
    if len(products) > 1:
        raise InputError(
            f"holds {len(products)} products: {listing(products, 4)}. "
            "Give one product's metadata file, after unpacking any archive. For all of them, "
            "'scenes' in a config takes a pattern that matches those files."
        )
    return found[0] if found else ""
