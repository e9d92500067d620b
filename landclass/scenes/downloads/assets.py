"""Which band each raster asset of a STAC item holds."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from landclass.scenes.downloads.families import Family
from landclass.scenes.downloads.flags import SATURATION_BAND
from landclass.scenes.downloads.items import Json
from landclass.scenes.sensors import COMMON_NAMES, MSI, band_number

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
_PICTURES = {"visual", "overview", "thumbnail", "preview", "tci"}


class Band(NamedTuple):
    """One band of an asset."""

    key: str
    asset: Json
    #: Its place in the asset's file, from 0.
    number: int
    #: All that the item states about it, without the extensions' prefixes.
    fields: Json

    @property
    def is_jpeg2000(self) -> bool:
        """Whether it is ESA's own file, and no catalogue's conversion."""
        return "jp2" in f"{self.key} {self.asset.get('type')}"


def named_bands(item: Json, family: Family) -> dict[str, Band]:
    """Find the best copy of each spectral and quality band, under its common name."""
    bands: dict[str, Band] = {}
    for band in sorted(_raster_bands(item), key=_rank):
        if name := _name(band, family):
            bands.setdefault(name, band)
    if "nir" in bands:
        return bands
    # Landsat's near infrared, by the other convention
    return {"nir" if name == "nir08" else name: band for name, band in bands.items()}


def _rank(band: Band) -> tuple[bool, bool, int]:
    """Put GeoTIFF before JPEG 2000, terrain-corrected before not, and fine before coarse."""
    metres = re.search(r"[_-](\d+)m$", band.key)
    return band.is_jpeg2000, band.key.startswith("nbar_"), int(metres[1]) if metres else 0


def _raster_bands(item: Json) -> Iterator[Band]:
    properties = item["properties"]
    for key, asset in item["assets"].items():
        kind = asset.get("type") or asset["href"].split("?")[0]
        roles = {re.split("[_-]", key.lower())[0], *(asset.get("roles") or ())}
        if roles & _PICTURES or not re.search(r"(?i)tif|jp2|vrt", kind):
            continue
        lists = [asset.get(name) or [] for name in ("bands", "eo:bands", "raster:bands")]
        for number in range(max(*map(len, lists), 1)):
            scopes = [properties, asset]
            for entries in lists:
                if number < len(entries):
                    scopes.append(_entry(entries[number], properties))
            fields = {
                re.sub(r"^(eo|raster):", "", name): value
                for scope in scopes
                for name, value in scope.items()
                if value is not None
            }
            yield Band(key, asset, number, fields)


def _entry(entry: Any, properties: Json) -> Json:
    """Before STAC 1.0, an asset gave only the place of its band in the item's own list."""
    if isinstance(entry, int):
        return properties["eo:bands"][entry] if "eo:bands" in properties else {}
    return entry


def _name(band: Band, family: Family) -> str | None:
    key = re.sub(r"^nbart?_|[_-](\d+m|jp2)$|\.tiff?$", "", band.key.lower())
    if key in family.quality or key == SATURATION_BAND:
        return key
    if key in family.names:
        return family.names[key]
    common = str(band.fields.get("common_name", "")).lower()
    texts = str(band.fields.get("name")), band.key
    numbered = [family.sensor.bands.get(band_number(text) or "") for text in texts]
    candidates = [common, key, *numbered]
    if family.sensor is MSI:  # `rededge` names three bands, and some catalogues call B8A that too
        candidates = [*numbered, common, key]
    for name in filter(None, candidates):
        if _NAMES.get(name, name) in COMMON_NAMES:
            return _NAMES.get(name, name)
    if common == "rededge" and band.number == 0:
        return key
    return common or None
