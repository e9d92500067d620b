"""Shapes in longitude and latitude, where x comes round again every 360 degrees."""

from collections.abc import Callable
from functools import partial

import numpy as np
import shapely
from shapely.affinity import translate

from landclass.geometry.placement import TURN, near

#: A shape that is at most this many degrees wide and tall is read the short way round the globe.
_SMALL_DEGREES = 45
#: A ring round a pole stays beyond this latitude, and no edge of it spans more longitude.
_POLAR_LATITUDE = 45
_LONGEST_POLAR_EDGE = 120
_INSIDE_THE_CUT = 1e-9  # degrees: so that rounding does not take a vertex to the other side


def the_short_way(shapes: np.ndarray) -> np.ndarray:
    """Join up the polygons whose longitudes jump, as from 179.9 to -179.9.

    Those are the small ones, and those that ring a pole. Any other runs as it is written.
    """
    return _each_part(shapes, _wide(shapes), _joined)


def unwrapped(shapes: np.ndarray) -> np.ndarray:
    """Mend finely cut polygons that came from a projection, and so may jump or ring a pole."""
    return _each_part(shapes, _wide(shapes), _unwrapped_polygon)


def around(shapes: np.ndarray, centre: float) -> np.ndarray:
    """Bring shapes within 180 degrees of `centre`, cutting those that cross the far meridian."""
    west, _, east, _ = shapely.bounds(shapes).T
    reach = TURN / 2 - _INSIDE_THE_CUT
    beyond = (west < centre - reach) | (east > centre + reach)
    return _each_part(shapes, beyond, partial(_cut_around, centre=centre))


def polygons_of(shape: shapely.Geometry) -> shapely.Geometry:
    """Make a shape valid, and drop the lines and points that cutting it has left."""
    valid = shapely.make_valid(shape, method="structure", keep_collapsed=False)
    parts = shapely.get_parts(shapely.get_parts(valid))
    return shapely.MultiPolygon([part for part in parts if part.area > 0])


def _wide(shapes: np.ndarray) -> np.ndarray:
    west, _, east, _ = shapely.bounds(shapes).T
    with np.errstate(invalid="ignore"):
        return (east - west > TURN / 2) & (shapely.get_dimensions(shapes) == 2)


def _each_part(
    shapes: np.ndarray, chosen: np.ndarray, mend: Callable[[shapely.Geometry], shapely.Geometry]
) -> np.ndarray:
    shapes = shapes.copy()
    for at in np.flatnonzero(chosen):
        if np.isfinite(shapes[at].bounds).all():
            parts = [mend(part) for part in shapely.get_parts(shapes[at])]
            shapes[at] = shapely.union_all(parts)
    return shapes


def _joined(polygon: shapely.Geometry) -> shapely.Geometry:
    if polygon.is_empty or polygon.geom_type != "Polygon":
        return polygon
    if _rings_a_pole(polygon.exterior):
        return _unwrapped_polygon(polygon)
    x, y = shapely.get_coordinates(polygon).T
    x = near(x, x[0])
    if _INSIDE_THE_CUT < np.ptp(x) <= _SMALL_DEGREES and np.ptp(y) <= _SMALL_DEGREES:
        polygon = shapely.set_coordinates(polygon, np.column_stack([x, y]))
    return polygons_of(polygon)


def _rings_a_pole(ring: shapely.Geometry) -> bool:
    x, y = shapely.get_coordinates(ring).T
    steps = np.diff(x)
    if (np.abs(steps) >= TURN).any():  # a band or a cap, drawn from edge to edge of the map
        return False
    steps = near(steps, 0)
    is_polar = y.min() > _POLAR_LATITUDE or y.max() < -_POLAR_LATITUDE
    goes_round = abs(steps.sum()) > TURN / 2
    return bool(is_polar and goes_round and np.abs(steps).max() <= _LONGEST_POLAR_EDGE)


def _unwrapped_polygon(polygon: shapely.Geometry) -> shapely.Geometry:
    rings = np.array([_inside_of(ring) for ring in shapely.get_rings(polygon)])
    if not len(rings):
        return shapely.Polygon()
    outer, *holes = around(rings, 0)
    return shapely.difference(outer, shapely.union_all(holes)) if holes else outer


def _inside_of(ring: shapely.Geometry) -> shapely.Geometry:
    x, y = shapely.get_coordinates(ring).T
    x = np.unwrap(x, period=TURN)
    corners = list(zip(x, y))
    if abs(x[-1] - x[0]) > TURN / 2:  # it goes round a pole
        pole = np.copysign(90, y.mean())
        corners += [(x[-1], pole), (x[0], pole)]
    return polygons_of(shapely.Polygon(corners))


def _cut_around(shape: shapely.Geometry, centre: float) -> shapely.Geometry:
    if shapely.get_dimensions(shape) == 0:
        return shapely.Point(near(np.array(shape.x), centre), shape.y)
    _, south, _, north = shape.bounds
    reach = TURN / 2 - _INSIDE_THE_CUT
    pieces = []
    for shift in -TURN, 0, TURN:
        moved = translate(shape, shift)
        if not moved.is_empty:
            span = shapely.box(centre - reach, south - 1, centre + reach, north + 1)
            pieces.append(polygons_of(polygons_of(moved) & span))
    return shapely.union_all(pieces)
