"""Finding a series' scenes in a STAC catalogue."""

import datetime
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from rasterio.crs import CRS
lazy import geopandas

from landclass._util.notes import Remark
from landclass.config.sources import AoiConfig, SourceConfig
from landclass.errors import InputError, concerning, listing, plural
from landclass.opening.catalogue import Catalogue
from landclass.scenes.downloads.items import ItemInMemory, Json
from landclass.truth.formats import read_frame
from landclass.truth.reading import frame_crs, source_name, tidy_shapes

#: Two items show one acquisition if they are this close in time and share this much ground.
_SAME_PASS = datetime.timedelta(minutes=10)
_SAME_GROUND = 0.9
_TILE_KEYS = "grid:code", "s2:mgrs_tile", "landsat:wrs_path", "landsat:wrs_row"
#: What tells a later processing from an earlier one, from the most telling to the least.
_VERSION_KEYS = "s2:processing_baseline", "s2:generation_time", "processing:datetime"
_LANDSAT_PROCESSED = re.compile(r"^L\w{3}_\w{4}_\d{6}_\d{8}_(\d{8})")


class Found(NamedTuple):
    """The items that a search keeps, and notes on those that it does not."""

    items: list[ItemInMemory]
    notes: list[str]


def find_items(source: SourceConfig, area: Callable[[], Any] | None = None) -> Found:
    """Search a series' catalogue over its `aoi`, or else over the lon/lat shapes from `area`."""
    series = source.series
    assert series and series.catalog and series.collection and source.dates
    if source.aoi:
        shapes = _aoi_shapes(source.aoi)
    elif area:
        shapes = area()
    else:
        raise InputError("a search needs to know where. Give the scene an 'aoi'.")
    shapes = np.asarray(shapes, object).ravel()
    bbox = _bbox(shapes)
    first, last = source.dates
    catalogue = Catalogue(series.catalog)
    pages = catalogue.search(
        collections=series.collection, bbox=bbox, datetime=f"{first}T00:00:00Z/{last}T23:59:59Z"
    )
    items = list({(item.get("collection"), item["id"]): item for item in pages}.values())
    west, _, east, _ = bbox
    if west <= east:  # footprints across the antimeridian are the catalogue's to judge
        items = [item for item in items if _touches(item, shapes)]
    if not items:
        catalogue.require_collections(series.collection)
        raise InputError(
            f"{series.catalog} has no item of {listing(series.collection)} between {first} and "
            f"{last} over {listing(f'{edge:.3f}' for edge in bbox)} (west, south, east, north). "
            "Widen 'dates', or check the area and its coordinate system."
        )
    latest = _latest(items)
    clear = _clear_enough(latest, series.max_cloud)
    note = Remark(
        f"Found {plural(len(items), 'item')} in the catalogue, and left out "
        f"{len(items) - len(latest)} that a later processing replaces and "
        f"{len(latest) - len(clear)} by 'max_cloud'."
    )
    return Found([catalogue.readable(item) for item in clear], [note])


def in_degrees(shapes: np.ndarray, crs: Any) -> np.ndarray:
    """Transform shapes to longitude and latitude."""
    if not isinstance(crs, CRS):
        raise InputError(
            "has no coordinate system, so a catalogue cannot be searched over it. State its 'crs'."
        )
    return np.array(geopandas.GeoSeries(shapes, crs=crs.to_wkt()).to_crs(4326).values, object)


def _aoi_shapes(aoi: AoiConfig) -> np.ndarray:
    with concerning(source_name(aoi.path)):
        frame = read_frame(aoi.path, aoi.layer)
        return in_degrees(tidy_shapes(frame), frame_crs(frame, aoi.crs))


def _bbox(shapes: np.ndarray) -> list[float]:
    """Give west, south, east and north. Across the antimeridian, west is the greater."""
    lon, lat = shapely.get_coordinates(shapes).T
    if not len(lon) or not np.isfinite(lon).all() or np.abs(lat).max() > 90:
        raise InputError("the area to search is not on the Earth. Check its shapes and its 'crs'.")
    west, east = lon.min(), lon.max()
    if east - west > 180 and np.ptp(lon % 360) < 180:
        west, east = lon[lon > 0].min(), lon[lon < 0].max()
    return [float(edge) for edge in (west, lat.min(), east, lat.max())]


def _footprint(item: Json) -> Any:
    """An item that states no footprint is taken to be everywhere."""
    if not item.get("geometry"):
        return shapely.box(-180, -90, 180, 90)
    return shapely.make_valid(shapely.geometry.shape(item["geometry"]))


def _touches(item: Json, shapes: np.ndarray) -> bool:
    return bool(shapely.intersects(_footprint(item), shapes).any())


def _latest(items: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Keep the latest processing of each acquisition. Its parts on other ground all stay."""
    kept: dict[Any, list[dict[str, Any]]] = defaultdict(list)
    for item in sorted(items, key=_version, reverse=True):
        properties = item["properties"]
        tile = tuple(properties.get(key) for key in _TILE_KEYS)
        rivals = kept[str(properties.get("platform")).lower(), tile, _time(item).date()]
        if not any(_same_acquisition(item, rival) for rival in rivals):
            rivals.append(item)
    return [*rivals for rivals in kept.values()]


def _version(item: Json) -> list[str]:
    properties = item["properties"]
    in_name = _LANDSAT_PROCESSED.findall(properties.get("landsat:product_id") or item["id"])
    stated = [str(properties.get(key) or "") for key in (*_VERSION_KEYS, "created", "updated")]
    return ["".join(in_name), *stated, item["id"]]


def _time(item: Json) -> datetime.datetime:
    properties = item["properties"]
    text = properties.get("datetime") or properties.get("start_datetime")
    try:
        return datetime.datetime.fromisoformat(text).replace(tzinfo=None)
    except TypeError, ValueError:
        raise InputError(f"the item {item['id']} has no date. Use another collection.") from None


def _same_acquisition(item: Json, other: Json) -> bool:
    if abs(_time(item) - _time(other)) > _SAME_PASS:
        return False
    own, theirs = _footprint(item), _footprint(other)
    return bool((own & theirs).area >= _SAME_GROUND * own.area)


def _clear_enough(items: list[dict[str, Any]], max_cloud: float | None) -> list[dict[str, Any]]:
    """Filter here, since not every catalogue can. An item that states no cloud cover stays."""
    if max_cloud is None:
        return items
    covers = [item["properties"].get("eo:cloud_cover") or 0 for item in items]
    if min(covers) > max_cloud:
        raise InputError(
            f"all {plural(len(items), 'item')} found have more cloud than {max_cloud:g}%; the "
            f"clearest has {min(covers):g}%. Raise 'max_cloud', or widen 'dates'."
        )
    return [item for item, cover in zip(items, covers) if cover <= max_cloud]
