"""Counting a map's classes in each of many zones, in one pass over its windows.

A pixel belongs to the zones that hold its centre. No zone is burnt into a raster: its edges give
the runs of pixels inside it, row by row, so overlapping zones need no special care.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import shapely

from landclass._util.jit import compiled
from landclass.engine.compute import Compute
from landclass.geometry.areas import PixelAreas
from landclass.grid import Window
from landclass.maps.class_map import ClassMap
lazy from landclass.maps.zones import Zones, pixels_beyond

# Unequal areas are summed as whole numbers, so that the order of the windows cannot matter.
_STEPS_A_PIXEL = 2**26
_UNKNOWN = -1  # the position of a value that the legend lacks


@dataclass(frozen=True)
class ZoneCoverage:
    """Pixels and hectares, shaped (zones, classes + 3).

    After the classes come unclassified, nodata, and the ground beyond the map. That ground has
    no pixels, and is given as many as would cover it.
    """

    pixels: np.ndarray
    hectares: np.ndarray


class Edges(NamedTuple):
    """The zones' outlines. Zone z has the rows ``first[z]:first[z + 1]`` of `ends`."""

    #: (edges, 4): the column and row of an edge's upper end, then of its lower end.
    ends: np.ndarray
    first: np.ndarray
    #: (zones, 4): left, top, right and bottom, or NaN for an empty zone.
    bounds: np.ndarray

    @classmethod
    def of(cls, shapes: np.ndarray) -> Edges:
        polygons, zone_of_polygon = shapely.get_parts(shapes, return_index=True)
        rings, polygon_of_ring = shapely.get_rings(polygons, return_index=True)
        corners, ring = shapely.get_coordinates(rings, return_index=True)
        ends = np.hstack([corners[:-1], corners[1:]])
        is_edge = (ring[:-1] == ring[1:]) & np.isfinite(ends).all(axis=1)
        ends = ends[is_edge]
        # Two zones then work out the edge that they share in the very same way.
        rising = ends[:, 1] > ends[:, 3]
        ends[rising] = ends[rising][:, [2, 3, 0, 1]]
        zone = zone_of_polygon[polygon_of_ring[ring[:-1][is_edge]]]
        first = np.searchsorted(zone, np.arange(len(shapes) + 1))
        return cls(np.ascontiguousarray(ends), first, shapely.bounds(shapes))

    def touching(self, window: Window) -> np.ndarray:
        """List the zones whose bounds reach into a window."""
        left, top, right, bottom = self.bounds.T
        across = (left < window.right) & (right > window.left)
        return np.flatnonzero(across & (top < window.bottom) & (bottom > window.top))


def count_zones(
    class_map: ClassMap, zones: Zones, placed: np.ndarray, compute: Compute
) -> ZoneCoverage:
    """Count each zone's classes. `placed` holds the zones' shapes in the map's pixels."""
    areas, edges = PixelAreas(class_map.grid), Edges.of(placed)
    pixel_hectares = areas.uniform
    if pixel_hectares is None:
        height, width = class_map.grid.shape
        middle = Window(0, 0, 1, 1).moved(height // 2, width // 2)
        pixel_hectares = float(areas(middle)[0, 0])

    totals = np.zeros((len(placed), 2, len(class_map.legend) + 2), np.int64)

    def add(_: Window, result: tuple[np.ndarray, np.ndarray]) -> None:
        touching, counts = result
        totals[touching] += counts

    windows = [window for window in class_map.windows(compute) if len(edges.touching(window))]
    if windows:
        task = partial(_count_window, class_map, edges, areas, pixel_hectares / _STEPS_A_PIXEL)
        compute.each(task, windows, add, "Counting zones")

    pixels, steps = totals[:, 0], totals[:, 1]
    sizes = steps / _STEPS_A_PIXEL if areas.uniform is None else pixels
    on_plane = areas.uniform is not None and zones.crs == class_map.placement.crs
    beyond = pixels_beyond(zones, placed, class_map.placement, None if on_plane else pixel_hectares)
    beyond[beyond < 0.5] = 0  # as little as rounding leaves
    return ZoneCoverage(
        np.column_stack([pixels, beyond.round().astype(np.int64)]),
        np.column_stack([sizes, beyond]) * pixel_hectares,
    )


def _count_window(
    class_map: ClassMap, edges: Edges, areas: PixelAreas, step_hectares: float, window: Window
) -> tuple[np.ndarray, np.ndarray]:
    """List the zones in a window, with their (zones, 2, positions) pixels and steps of area."""
    legend = class_map.legend
    table = np.full(int(legend.values.max()) + 1, _UNKNOWN, np.int16)
    table[legend.values] = np.arange(len(legend) + 2)
    positions = np.empty(window.shape, np.int16)
    steps = np.empty(window.shape if areas.uniform is None else (0, 0), np.int64)
    for strip, values in class_map.read_strips(window, class_map.bands[:1]):
        place = strip.within(window)
        if not _look_up(values[0], table, len(legend) + 1, positions[place]):
            positions[place] = class_map.positions(values[0])  # which names the unknown value
        if areas.uniform is None:
            steps[place] = np.rint(areas(strip) / step_hectares)

    touching = edges.touching(window)
    counts = np.zeros((len(touching), 2, len(legend) + 2), np.int64)
    _count(positions, steps, window.top, window.left, edges.ends, edges.first, touching, counts)
    return touching, counts


@compiled
def _look_up(values: np.ndarray, table: np.ndarray, nodata: int, positions: np.ndarray) -> bool:
    """Turn codes into positions, far faster than NumPy can. Tell whether all were known."""
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value = values[row, column]
            if np.isnan(value):
                positions[row, column] = nodata
                continue
            if not 0 <= value < len(table):
                return False
            code = np.uint32(value)
            if code != value or table[code] == _UNKNOWN:
                return False
            positions[row, column] = table[code]
    return True


@compiled
def _count(
    positions: np.ndarray,
    steps: np.ndarray,
    top: int,
    left: int,
    ends: np.ndarray,
    first: np.ndarray,
    zones: np.ndarray,
    counts: np.ndarray,
) -> None:
    height, width = positions.shape
    for at, zone in enumerate(zones):
        crossings = row_crossings(ends[first[zone] : first[zone + 1]], top, left, height, width)
        pixels, area = counts[at, 0], counts[at, 1]
        # Along a row, an outline is entered and left in turn.
        for pair in range(0, len(crossings) - 1, 2):
            row, start = divmod(crossings[pair], width + 1)
            stop = crossings[pair + 1] - row * (width + 1)
            run = positions[row, start:stop]
            for column in range(len(run)):
                pixels[run[column]] += 1
            if steps.size:
                for column in range(len(run)):
                    area[run[column]] += steps[row, start + column]


@compiled
def row_crossings(ends: np.ndarray, top: int, left: int, height: int, width: int) -> np.ndarray:
    """Find where edges cross a window's rows of pixel centres, as sorted ``row * (width + 1) + x``.

    A centre on an edge belongs to the zone to the left of it or below it, and so to only one.
    """
    spans = np.empty((len(ends), 2), np.int64)
    for edge in range(len(ends)):
        spans[edge, 0] = min(max(np.ceil(ends[edge, 1] - 0.5) - top, 0), height)
        spans[edge, 1] = min(max(np.ceil(ends[edge, 3] - 0.5) - top, 0), height)
    crossings = np.empty((spans[:, 1] - spans[:, 0]).sum(), np.int64)
    count = 0
    for edge in range(len(ends)):
        x0, y0, x1, y1 = ends[edge, 0], ends[edge, 1], ends[edge, 2], ends[edge, 3]
        for row in range(spans[edge, 0], spans[edge, 1]):
            x = x0 + (top + row + 0.5 - y0) * (x1 - x0) / (y1 - y0)
            column = int(min(max(np.floor(x + 0.5) - left, 0), width))
            crossings[count] = row * (width + 1) + column
            count += 1
    return crossings[np.argsort(crossings, kind="mergesort")]
