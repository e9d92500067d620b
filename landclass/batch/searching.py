"""Searching a catalogue once for a run, over the `aoi` or else around the labelled data."""

import numpy as np
import shapely
lazy import geopandas

from landclass._util.notes import Remark
from landclass.config.schema import SceneConfig, TruthConfig
from landclass.config.sources import AoiConfig
from landclass.errors import InputError, concerning
from landclass.grid import parse_crs
from landclass.models.labels import load_truth
from landclass.opening.search import find_items, in_degrees
from landclass.truth.formats import is_raster
from landclass.truth.reading import source_name

#: The map reaches so many metres beyond the labelled data.
_MARGIN = 1000


def searched(entry: SceneConfig) -> SceneConfig:
    """Return a copy of a scene's entry that holds the items found, and the area to map."""
    assert entry.series is not None
    notes = []
    with concerning("series"):
        if entry.aoi is None:
            entry = entry.model_copy(update={"aoi": _surroundings(entry)})
            notes.append(
                Remark(
                    f"The map covers the labelled data and {_MARGIN} m around it. "
                    "Give an 'aoi' to map other ground."
                )
            )
        found = find_items(entry)
    found.notes.extend(notes)
    assert entry.series is not None
    return entry.model_copy(update={"series": entry.series.with_found(found)})


def _surroundings(entry: SceneConfig) -> AoiConfig:
    """Draw a rectangle around the training and test data, upright in their UTM zone."""
    truths = [truth for truth in (entry.training, entry.test) if truth]
    if not truths:
        raise InputError("a search needs to know where. Give the scene an 'aoi'.")
    shapes = geopandas.GeoSeries(np.concatenate([_shapes_of(truth) for truth in truths]), crs=4326)
    points = shapes.representative_point()
    middle = points.iloc[[np.argsort(points.x.to_numpy())[len(points) // 2]]]
    zone = middle.estimate_utm_crs()
    west, south, east, north = shapes.to_crs(zone).total_bounds
    if not np.isfinite([west, south, east, north]).all():
        raise InputError("the labelled data is too far apart for one map. Give the scene an 'aoi'.")
    outline = shapely.box(west - _MARGIN, south - _MARGIN, east + _MARGIN, north + _MARGIN)
    return AoiConfig(path=geopandas.GeoDataFrame(geometry=[outline], crs=zone))


def _shapes_of(config: TruthConfig) -> np.ndarray:
    """Give the shapes of labelled data, or a label raster's outline, in longitude and latitude."""
    if is_raster(config.path):
        raise InputError(
            f"{source_name(config.path)} is a raster, which may cover far more than you mean to "
            "map. Give the scene an 'aoi' to search over."
        )
    truth = load_truth(config)
    crs = truth.crs
    in_range = (np.abs(shapely.get_coordinates(truth.shapes)) <= (180, 90)).all()
    if crs is None and truth.is_table and in_range:
        crs = parse_crs("EPSG:4326")
    with concerning(truth.name):
        return in_degrees(truth.shapes, crs)
