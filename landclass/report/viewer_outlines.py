"""The training polygons and points in the map's pixel coordinates, packed for the viewer."""

import json
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import shapely
from rasterio.crs import CRS

from landclass.checks.places import describe_numbering
from landclass.geometry.placement import Placement
from landclass.grid import Grid
from landclass.legend import Legend
from landclass.models.training import Training
from landclass.report.viewer_tiles import packed
from landclass.truth.reading import Truth, as_shapes
from landclass.truth.shapes import bounds_after, to_pixels

_PRECISION = 8  # steps to a pixel
_MOST_SHAPES = 120_000
_MOST_VERTICES = 800_000
_SIMPLIFY_FROM = 200_000  # vertices
_TOLERANCE = 0.5  # pixels


def training_outlines(training: Training, scene: str, grid: Grid) -> list[dict[str, Any]]:
    """Pack what each truth file has on the map of a scene, whose name is `scene`."""
    own = training.samples.get(scene)
    truths = {id(samples.truth): samples.truth for samples in training.samples.values()}
    outlines = []
    for truth in truths.values():
        if truth.product:  # its shapes are only blocks
            continue
        if isinstance(truth.crs, CRS) and grid.crs is not None:
            place = partial(to_pixels, crs=truth.crs, placement=Placement(grid))
        elif own is not None and own.truth is truth:
            place = partial(_by_way_of, own.placement, truth, grid)
        else:
            continue
        outlines.append(_pack(place, truth, training.learner.legend, grid, 1 / len(truths)))
    return [item for item in outlines if item["count"]]


def _by_way_of(scene: Placement, truth: Truth, grid: Grid, shapes: np.ndarray) -> np.ndarray:
    """Move shapes that were drawn on a scene's image onto its map."""

    def move(points: np.ndarray) -> np.ndarray:
        x, y = scene.to_map(points[:, 0], points[:, 1])
        return np.column_stack(Placement(grid).to_pixel(x, y, scene.crs))

    return shapely.transform(to_pixels(shapes, truth.crs, scene), move)


def _pack(
    place: Callable[..., np.ndarray], truth: Truth, legend: Legend, grid: Grid, share: float
) -> dict[str, Any]:
    """Pack the shapes that `place` puts on the grid: all, or as many as their `share` allows."""
    height, width = grid.shape
    left, top, right, bottom = bounds_after(place, truth.geometry).T
    rows = np.flatnonzero((right >= 0) & (left <= width) & (bottom >= 0) & (top <= height))
    count = len(rows)
    rows = rows[:: max(math.ceil(count / (share * _MOST_SHAPES)), 1)]
    shapes = place(as_shapes(truth.geometry[rows]))
    is_simplified = shapely.get_num_coordinates(shapes).sum() > share * _SIMPLIFY_FROM
    if is_simplified:
        shapes = _simplified(shapes)
    kept = _within(shapely.get_num_coordinates(shapes), share * _MOST_VERTICES)
    rows, shapes = rows[kept], shapes[kept]

    ring_shapes, ring_sizes, points = _rings(shapes)
    reach = 4 * max(grid.shape)  # keeps a vertex that is far away within 32 bits
    points = np.rint(np.nan_to_num(points).clip(-reach, reach) * _PRECISION).astype("<i4")
    labels = [truth.labels[row] for row in rows]
    return {
        "count": count,
        "shown": len(rows),
        "numbering": describe_numbering(truth),
        "precision": _PRECISION,
        "ids": packed(json.dumps([str(id) for id in truth.table.index[rows]]).encode()),
        "positions": _packed_integers(legend.positions(labels)),
        # Differences from one to the next compress far better.
        "ringShapes": _packed_integers(np.diff(ring_shapes, prepend=0)),
        "ringSizes": _packed_integers(ring_sizes),
        "points": _packed_integers(np.diff(points, axis=0, prepend=0)),
    }


def _simplified(shapes: np.ndarray) -> np.ndarray:
    """Drop needless vertices. A shape that would vanish stays as it is."""
    shapes = shapes.copy()
    is_detailed = shapely.get_num_coordinates(shapes) > 5  # more than a box
    simple = shapely.simplify(shapes[is_detailed], _TOLERANCE, preserve_topology=False)
    shapes[is_detailed] = np.where(shapely.is_empty(simple), shapes[is_detailed], simple)
    return shapes


def _within(vertices: np.ndarray, most: float) -> np.ndarray:
    """Choose shapes from all over the file, until they have `most` vertices in all."""
    order = np.random.default_rng(0).permutation(len(vertices))
    order = order[vertices[order] <= most]
    return np.sort(order[np.cumsum(vertices[order]) <= most])


def _rings(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each ring's shape and size, and all (vertices, 2). A point is a ring of one vertex."""
    is_simple = shapely.get_type_id(shapes) == shapely.GeometryType.POINT
    is_polygon = shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON
    is_simple |= is_polygon & (shapely.get_num_interior_rings(shapes) == 0)
    # Only the others are taken apart, which copies them.
    parts, shape_of_part = shapely.get_parts(shapes[~is_simple], return_index=True)
    owners = np.flatnonzero(~is_simple)[shape_of_part]
    is_point = shapely.get_type_id(parts) == shapely.GeometryType.POINT
    borders, part_of_border = shapely.get_rings(parts, return_index=True)

    rings = np.concatenate([shapes[is_simple], parts[is_point], borders])
    owners = np.concatenate([np.flatnonzero(is_simple), owners[is_point], owners[part_of_border]])
    order = np.argsort(owners, kind="stable")
    rings = rings[order]
    return owners[order], shapely.get_num_coordinates(rings), shapely.get_coordinates(rings)


def _packed_integers(values: np.ndarray | Sequence[int]) -> str:
    return packed(np.ascontiguousarray(values, "<i4"))
