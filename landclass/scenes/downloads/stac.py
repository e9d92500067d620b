"""STAC items, 1.0 and 1.1, whose assets are local files or COGs on a server."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from landclass._util.paths import is_remote
from landclass.errors import InputError
from landclass.scenes.downloads.contents import described
from landclass.scenes.files import RasterFile
from landclass.scenes.product import Product
from landclass.scenes.raster import Layer
from landclass.scenes.remote import download
from landclass.scenes.scene import SceneInfo, Sun, Units
from landclass.scenes.sensors import COMMON_NAMES, MSI, Sensor, band_number, find_sensor

_NAMES = {
    "swir16": "swir1",
    "swir22": "swir2",
    "lwir": "thermal",
    "lwir11": "thermal",
    "lwir12": "thermal2",
    "rededge071": "rededge1",
    "rededge075": "rededge2",
    "rededge078": "rededge3",
}
_QUALITY = {"scl": "scl", "qa_pixel": "collection 2", "bqa": "collection 1"}
_UNKNOWN = Sensor("", {}, ())


def open_item(path: str) -> Product:
    """Open the STAC item at a path or address. Its assets are opened only when wanted."""
    import pystac

    try:
        content = download(path) if is_remote(path) else Path(path).read_bytes()
        # Not migrated, so that the fields stay as the catalogue wrote them.
        item = pystac.Item.from_dict(json.loads(content), href=path, migrate=False)
        return replace(_product(item, path), catalogued=True)
    except InputError:
        raise
    except (
        pystac.STACError,
        pystac.STACTypeError,
        OSError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
    ) as error:
        raise InputError(
            f"is not a STAC item ({type(error).__name__}: {str(error)[:100]}). "
            "Give one item's JSON, not a collection or a search result."
        ) from None


def _product(item: Any, path: str) -> Product:
    facts = item.properties
    hints = [*(facts.get("instruments") or ()), facts.get("platform"), facts.get("constellation")]
    sensor = next(filter(None, (find_sensor(hint) for hint in hints if hint)), _UNKNOWN)
    opened = cache(RasterFile)
    layers: dict[str, Callable[[], Layer]] = {}
    scaling, addresses = {}, []
    for key, asset, number, fields in _bands(item):
        name = _name(key, fields, sensor)
        if name is None or name in layers:
            continue
        nodata = fields.get("nodata", 0 if sensor.name else None)
        addresses.append(_address(asset, path))
        layers[name] = partial(_layer, opened, addresses[-1], number, nodata, sensor is MSI)
        if name not in _QUALITY and (gain_and_offset := _gain_and_offset(fields, facts, sensor)):
            scaling[name] = gain_and_offset
    if "nir" not in layers and "nir08" in layers:  # Landsat's, by the other convention
        layers = {"nir" if name == "nir08" else name: layer for name, layer in layers.items()}
        scaling = {
            "nir" if name == "nir08" else name: gain_and_offset
            for name, gain_and_offset in scaling.items()
        }
    if not layers.keys() - _QUALITY.keys():
        raise InputError(
            "no asset names its spectral band (eo:bands). Give the assets' addresses under 'files'."
        )
    level = " ".join(
        str(facts.get(key)) for key in ("s2:product_type", "landsat:correction", "processing:level")
    )
    level += f" {item.id} {item.collection_id}"
    units = None
    if re.search(r"(?i)L2|2A\b", level):
        units = Units.SURFACE
    elif sensor is MSI and "1C" in level.upper():
        units = Units.TOA
    elevation, zenith = facts.get("view:sun_elevation"), facts.get("s2:mean_solar_zenith")
    elevation = 90 - zenith if elevation is None and zenith is not None else elevation
    azimuth = facts.get("view:sun_azimuth", facts.get("s2:mean_solar_azimuth"))
    sun = None if elevation is None else Sun(float(elevation), azimuth)
    info = SceneInfo(
        item.id,
        (),
        sources=(path, *addresses),
        sensor=sensor.name or None,
        sun=sun,
        units=units if scaling else None,
    )
    quality = next((pair for pair in _QUALITY.items() if pair[0] in layers), ("", ""))
    return described(layers, {name: name for name in layers}, sensor, info, scaling, quality)


def _bands(item: Any) -> Iterator[tuple[str, Any, int, dict[str, Any]]]:
    """Each raster band's asset and fields, without prefixes; the best copies come first."""

    def rank(pair: tuple[str, Any]) -> tuple[Any, ...]:
        key, asset = pair
        return "jp2" in key + str(asset.media_type), (re.findall(r"[_-](\d+)m$", key) or ["0"])[0]

    for key, asset in sorted(item.assets.items(), key=rank):
        kind, own = asset.media_type or asset.href.split("?")[0], asset.extra_fields
        pictures = {"visual", "overview", "thumbnail"} & {
            key.split("_")[0].split("-")[0],
            *(asset.roles or ()),
        }
        if pictures or not re.search(r"(?i)tif|jp2|vrt", kind):
            continue
        lists = [own.get(name) or [] for name in ("bands", "eo:bands", "raster:bands")]
        for number in range(max(*map(len, lists), 1)):
            scopes = [
                item.properties,
                own,
                *(bands[number] for bands in lists if number < len(bands)),
            ]
            yield (
                key,
                asset,
                number,
                {re.sub(r"^(eo|raster):", "", k): v for scope in scopes for k, v in scope.items()},
            )


def _name(key: str, fields: Mapping[str, Any], sensor: Sensor) -> str | None:
    plain = re.sub(r"[_-](\d+m|jp2)$", "", key.lower())
    if plain in _QUALITY:
        return plain
    common = str(fields.get("common_name") or "").lower()
    numbered = [
        sensor.bands.get(band_number(str(text)) or "") for text in (fields.get("name"), key)
    ]
    # Numbers first: `rededge` names three bands, and some catalogues call B8A that too.
    for name in (*(numbered if sensor is MSI else ()), common, plain, *numbered):
        if name and _NAMES.get(name, name) in COMMON_NAMES:
            return _NAMES.get(name, name)
    return (plain if common == "rededge" else common) or None


def _gain_and_offset(
    fields: Mapping[str, Any], facts: Mapping[str, Any], sensor: Sensor
) -> tuple[float, float] | None:
    if "scale" in fields or "offset" in fields:
        return float(fields.get("scale", 1)), float(fields.get("offset", 0))
    if sensor is MSI and "s2:processing_baseline" in facts:
        return 1e-4, -0.1 if float(facts["s2:processing_baseline"]) >= 4 else 0
    return None


def _address(asset: Any, path: str) -> str:
    address = str(asset.get_absolute_href())
    if is_remote(path) and not is_remote(address):
        raise InputError(
            "is on a server but names a file on this computer. Download the item to use it."
        )
    return address.removeprefix("file://")


def _layer(
    opened: Callable[[str], RasterFile], address: str, number: int, nodata: Any, saturates: bool
) -> Layer:
    file = opened(address)
    if number >= len(file.dtypes):
        raise InputError(
            f"{file.name}: has fewer bands than the STAC item lists. Correct the item."
        )
    own = file.nodata[number]
    return Layer(
        file, number, own if nodata is None else float(nodata), also=65535 if saturates else own
    )
