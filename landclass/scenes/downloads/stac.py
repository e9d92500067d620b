"""STAC items, from 0.7 to 1.1, whose assets are local files or lie on a server."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from landclass._util.environment import gdal_env, unless_set
from landclass._util.paths import is_remote
from landclass.errors import InputError
from landclass.scenes.downloads.assets import Band, named_bands
from landclass.scenes.downloads.contents import described, stated_date
from landclass.scenes.downloads.families import SENTINEL2_OFFSET, Family, family_of
from landclass.scenes.downloads.flags import SATURATION_BAND
from landclass.scenes.downloads.items import Json, addresses, read_file, read_item
from landclass.scenes.downloads.mtl import read_metadata
from landclass.scenes.files import RasterFile
from landclass.scenes.product import Product
from landclass.scenes.raster import Layer
from landclass.scenes.remote import NO_SIDECARS
from landclass.scenes.scene import SceneInfo, Sun, Units

type Scaling = dict[str, tuple[float, float]]

_OFFSET_APPLIED = "earthsearch:boa_offset_applied", "sentinel:boa_offset_applied"
_AS_STORED = 1, 0


def open_item(path: str) -> Product:
    """Open the STAC item at a path or address, or an `ItemInMemory`."""
    try:
        item, base = read_item(path)
        return replace(_product(item, path, base), catalogued=True)
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"is not a STAC item ({type(error).__name__}: {str(error)[:100]}). "
            "Give one item's JSON, not a collection or a search result."
        ) from None


def _product(item: Json, path: str, base: str | None) -> Product:
    properties = item["properties"]
    family = family_of(item)
    bands = named_bands(item, family)
    measured = [name for name in bands if name not in (*family.quality, SATURATION_BAND)]
    if not any(map(family.sensor.is_for_land, measured)):
        raise InputError(
            "no asset names a spectral band for land cover (eo:bands). "
            "Give the assets' addresses under 'files' in a config."
        )
    origin = getattr(path, "origin", None) or path
    links = partial(addresses, base=base, fetched=is_remote(origin))
    opened = cache(partial(_first_that_opens, renew=getattr(path, "renew", None)))
    layers: dict[str, Callable[[], Layer]] = {}
    sources = [path]
    for name, band in bands.items():
        choices = tuple(links(band.asset))
        sources.append(choices[0])
        is_cog = "cloud-optimized" in str(band.asset.get("type"))
        layers[name] = partial(_layer, partial(opened, choices, is_cog), band, family)

    info = SceneInfo(
        item["id"],
        (),
        sources=tuple(sources),
        sensor=family.sensor.name or None,
        sun=_sun(properties),
        date=stated_date(properties.get("datetime") or properties.get("start_datetime")),
    )
    scaling: Scaling = {}
    if family.units is Units.DN:  # as in a download; an item's own scale would give radiance
        info = info.but(units=Units.DN, calibration=_calibration(item, links))
    else:
        for name in measured:
            if pair := _gain_and_offset(name, bands[name], family):
                scaling[name] = pair
        if not scaling:
            scaling = _scaling_in_files({name: layers[name] for name in measured}, family)
        if any(pair != _AS_STORED for pair in scaling.values()):
            info = info.but(units=family.units)
    quality = next((pair for pair in family.quality.items() if pair[0] in layers), ("", ""))
    return described(layers, {name: name for name in layers}, family.sensor, info, scaling, quality)


def _sun(properties: Json) -> Sun | None:
    def first(*keys: str) -> float | None:
        stated = [properties[key] for key in keys if properties.get(key) is not None]
        return float(stated[0]) if stated else None

    elevation = first("view:sun_elevation", "eo:sun_elevation")
    zenith = first("s2:mean_solar_zenith")
    if elevation is None and zenith is not None:
        elevation = 90 - zenith
    if elevation is None:
        return None
    return Sun(elevation, first("view:sun_azimuth", "eo:sun_azimuth", "s2:mean_solar_azimuth"))


def _gain_and_offset(name: str, band: Band, family: Family) -> tuple[float, float] | None:
    pair = family.scaling(name)
    if "scale" in band.fields or "offset" in band.fields:
        pair = float(band.fields.get("scale", 1)), float(band.fields.get("offset", 0))
    # Earth Search took the offset off as it made its COGs, and lists it all the same.
    applied = any(band.fields.get(key) is True for key in _OFFSET_APPLIED)
    if pair and pair[1] == SENTINEL2_OFFSET and applied and not band.is_jpeg2000:
        return pair[0], 0
    return pair


def _scaling_in_files(layers: Mapping[str, Callable[[], Layer]], family: Family) -> Scaling:
    """Read the scale and offset tags of an item's files. Only the bands for land are opened."""
    scaling = {}
    for name in filter(family.sensor.is_for_land, layers):
        layer = layers[name]()
        pair = layer.file.scales[layer.number], layer.file.offsets[layer.number]
        if pair != _AS_STORED:
            scaling[name] = pair
    return scaling


def _calibration(item: Json, links: Callable[[Json], list[str]]) -> Scaling:
    """Read what the `toa` correction needs from a Level-1 item's MTL, if that can be had."""
    for key, asset in item["assets"].items():
        if key.lower() != "mtl.txt":
            continue
        for address in links(asset):
            with suppress(InputError, OSError):  # only `toa` needs it, and says so
                metadata = read_metadata(read_file(address))
                return {metadata.sensor.bands[n]: pair for n, pair in metadata.scaling.items()}
    return {}


def _first_that_opens(
    choices: tuple[str, ...], is_cog: bool, renew: Callable[[str], str] | None
) -> RasterFile:
    failures = []
    for address in choices:
        # A COG holds all that is known of it, which spares the requests for sidecars.
        options = unless_set(NO_SIDECARS) if is_cog and is_remote(address) else {}
        try:
            with gdal_env(options):
                return RasterFile(address, renew=renew if "?" in address else None)
        except InputError as error:
            failures.append(str(error))
    raise InputError(" Its alternate: ".join(failures))


def _layer(open_file: Callable[[], RasterFile], band: Band, family: Family) -> Layer:
    file = open_file()
    if band.number >= len(file.dtypes):
        raise InputError(
            f"{file.name}: has fewer bands than the STAC item lists. Correct the item."
        )
    own = file.nodata[band.number]
    stated = band.fields.get("nodata", family.fill)
    nodata = own if stated is None else float(stated)
    if own in (None, nodata) and family.saturated is not None:
        return Layer(file, band.number, nodata, also=family.saturated)
    return Layer(file, band.number, nodata, also=own)
