"""A class map as polygons: one for each region of a class, joined by the sides of its pixels."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import shapely

from landclass.engine.compute import Compute
from landclass.geometry.areas import PixelAreas
from landclass.grid import Window
from landclass.maps.class_map import ClassMap
from landclass.maps.recoding import PositionReader
from landclass.maps.vector_tracing import GAP, Regions, Tracer

_MOST_PIXELS = 8 << 20  # that are read at once
_PIXELS_WEIGHED_AT_ONCE = 1 << 19
#: Areas add up as whole numbers, so that chunks never change them. The middle pixel has this many.
_PARTS_OF_A_PIXEL = 1 << 26


class Polygons(NamedTuple):
    """Some of a map's polygons, with the columns of their table."""

    geometry: np.ndarray
    code: np.ndarray
    label: np.ndarray
    hectares: np.ndarray


def polygons_of(class_map: ClassMap, compute: Compute) -> Iterator[Polygons]:
    """Yield all of a map's polygons, in batches. Unclassified ground has them too; nodata not."""
    grid, legend = class_map.grid, class_map.legend
    codes = legend.values.astype(np.int32)
    names = np.array([*legend.names, "unclassified"], object)
    areas = PixelAreas(grid)
    unit = areas.uniform
    if unit is None:
        row, column = grid.shape[0] // 2, grid.shape[1] // 2
        unit = areas(Window(row, column, row + 1, column + 1)).item() / _PARTS_OF_A_PIXEL

    for regions in _regions(class_map, areas, unit, compute):
        if len(regions.labels):
            points = np.column_stack(grid.to_map(*regions.points.T.astype(float)))
            starts = regions.ring_starts, regions.region_starts
            geometry = shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, starts)
            labels = regions.labels
            yield Polygons(geometry, codes[labels], names[labels], regions.weights * unit)


def _regions(
    class_map: ClassMap, areas: PixelAreas, unit: float, compute: Compute
) -> Iterator[Regions]:
    """Trace the map from top to bottom. A pixel's weight is its area in `unit` hectares."""
    grid = class_map.grid
    width = grid.shape[1]
    # On the ground, outer rings run anticlockwise, as the Simple Features standard has it.
    tracer = Tracer(width, reverse=grid.transform.determinant < 0)
    rows, columns = class_map.window_shape(compute)
    rows = min(rows, max(_MOST_PIXELS // width, min(class_map.block[0], 512)))
    read = partial(_read_labels, PositionReader(class_map), len(class_map.legend) + 1)
    for band in grid.window.tiles(rows, width):
        labels = np.hstack(compute.map(read, list(band.tiles(rows, columns)), "Tracing"))
        if areas.uniform is not None:
            yield from tracer.add(labels, np.empty((0, width), np.int64))
            continue
        for strip in band.tiles(max(_PIXELS_WEIGHED_AT_ONCE // width, 1), width):
            weights = np.rint(areas(strip) / unit).astype(np.int64, order="C")
            yield from tracer.add(labels[strip.within(band)], weights)
    yield from tracer.finish()


def _read_labels(reader: PositionReader, nodata: int, window: Window) -> np.ndarray:
    labels = reader(window)
    labels[labels == nodata] = GAP
    return labels
