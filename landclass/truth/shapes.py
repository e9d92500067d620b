"""Bringing shapes from any coordinate system into a raster's pixel coordinates."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, cast

import numpy as np
import shapely
from rasterio.crs import CRS
lazy import pandas

from landclass.errors import InputError, NoPixels, listing
from landclass.geometry.placement import TURN, Placement, near, reproject
from landclass.grid import Points, apply, crs_name
from landclass.legend import Label, label_key
from landclass.truth.reading import Truth, are_coordinates, as_shapes
lazy from landclass.geometry.longitudes import around, the_short_way, unwrapped
lazy from landclass.geometry.points import image_coordinates

type ShapesCrs = CRS | Literal["pixel"] | None

_SHAPES_AT_ONCE = 20_000
_SEGMENT_PIXELS = 16  # an edge is cut into pieces this long, so that it can bend
_MARGIN = 0.05  # of the raster's size: how far beyond it a shape counts as near
_CONTINENTAL = 90  # degrees of longitude: no projection need hold the outline of a wider raster
_METRES_A_DEGREE = 111_320
_LONGEST_SEGMENT_METRES = 10_000  # on a coarse lon/lat raster, whose pixels narrow toward a pole


def to_pixels(shapes: np.ndarray, crs: ShapesCrs, placement: Placement) -> np.ndarray:
    """Convert shapes from `crs` to a raster's columns and rows.

    A shape that is far from the raster may come back cut short or empty.
    """
    grid = placement.image or placement.grid
    nothing_is_placed = crs is None and placement.crs is None and grid.transform.is_identity
    if isinstance(crs, str) or nothing_is_placed:  # the shapes were drawn on the image
        return _moved(
            shapes, lambda x, y: apply(placement.from_image, *image_coordinates(x, y, grid))
        )
    if crs is None and placement.crs is not None:
        raise InputError(
            "has no coordinate system (a shapefile's is in its .prj file), but the raster is in "
            f"{crs_name(placement.crs)}. State the file's with 'crs' (--crs). For a mask or --aoi, "
            "save its file with a coordinate system."
        )
    if crs is not None and placement.crs is None:
        raise InputError(
            f"is in {crs_name(crs)}, but the raster has no coordinate system. Save the raster with "
            "one, or give the scene 'crs' or 'gcps' in a config. If the shapes were drawn on the "
            "image, give them 'crs: pixel' (--crs pixel)."
        )
    if crs is not None and crs.is_geographic:
        shapes = the_short_way(shapes)
    if crs != placement.crs or placement.control:
        shapes = _ready_to_bend(shapes, crs, placement)
    if crs is not None and placement.crs is not None and placement.crs.is_geographic:
        centre, _ = placement.centre()
        shapes = around(_in_degrees(shapes, crs, placement.crs), centre)
        crs = placement.crs
    return _moved(shapes, lambda x, y: placement.to_pixel(x, y, crs))


def bounds_after(place: Callable[[np.ndarray], np.ndarray], geometry: np.ndarray) -> np.ndarray:
    """Give the (rows, 4) bounds of a `Truth.geometry` as `place` moves it, a few rows at a time.

    They are NaN for a shape that comes back empty.
    """
    bounds = np.empty((len(geometry), 4))
    for start in range(0, len(geometry), _SHAPES_AT_ONCE):
        some = slice(start, start + _SHAPES_AT_ONCE)
        bounds[some] = shapely.bounds(place(as_shapes(geometry[some])))
    return bounds


def single_parts(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each polygon or point of a `Truth.geometry`, and its row. Single ones are shared."""
    if are_coordinates(shapes):
        return shapes, np.arange(len(shapes))
    counts = shapely.get_num_geometries(shapes)
    owners = np.repeat(np.arange(len(shapes)), counts)
    is_multi = shapely.get_type_id(shapes) >= shapely.GeometryType.MULTIPOINT
    parts = shapes[owners]
    parts[is_multi[owners]] = shapely.get_parts(shapes[is_multi])
    return parts, owners


def _ready_to_bend(shapes: np.ndarray, crs: CRS | None, placement: Placement) -> np.ndarray:
    """Keep what is near the raster, and cut its edges into short pieces.

    Far from the raster a projection or a polynomial can fold back onto it. Near it, a straight
    edge becomes a curve.
    """
    if crs is not None and crs.is_projected and _is_continental(placement):
        _, metres_a_unit = crs.units_factor
        metres = _SEGMENT_PIXELS * placement.pixel_size() * _METRES_A_DEGREE
        length = min(metres, _LONGEST_SEGMENT_METRES) / metres_a_unit
    else:
        shapes = _near_raster(shapes, crs, placement)
        length = _SEGMENT_PIXELS * placement.pixel_size(crs)
    if shapely.is_empty(shapes).all():
        return shapes
    return shapely.segmentize(shapes, length)


def _is_continental(placement: Placement) -> bool:
    if placement.crs is None or not placement.crs.is_geographic:
        return False
    west, _, east, _ = placement.bounds()
    return east - west > _CONTINENTAL


def _in_degrees(shapes: np.ndarray, source: CRS, target: CRS) -> np.ndarray:
    """Convert shapes to a lon/lat system, with no jump in the longitudes along their edges."""
    if source == target:
        return shapes
    if not source.is_geographic:
        return unwrapped(_moved(shapes, partial(reproject, source=source, target=target)))

    def shift_datum(x: np.ndarray, y: np.ndarray) -> Points:
        longitudes, latitudes = reproject(x, y, source, target)
        return near(longitudes, x), latitudes

    return _moved(shapes, shift_datum)


def _near_raster(shapes: np.ndarray, crs: CRS | None, placement: Placement) -> np.ndarray:
    """Cut off the parts of shapes that lie far from the raster."""
    try:
        west, south, east, north = placement.bounds(crs)
    except InputError:
        return np.full(len(shapes), shapely.Polygon())
    margin = _MARGIN * max(east - west, north - south)
    if crs is not None and crs.is_geographic:
        if placement.poles():  # every longitude is near, however it is counted
            west, east, margin = -2 * TURN, 2 * TURN, _MARGIN * (north - south)
        else:
            shapes = around(shapes, (west + east) / 2)
    nearby = shapely.box(west - margin, south - margin, east + margin, north + margin)
    shapely.prepare(nearby)
    crossing = ~shapely.contains(nearby, shapes)
    shapes = shapes.copy()
    shapes[crossing] = shapely.intersection(shapes[crossing], nearby)
    return shapes


def _moved(shapes: np.ndarray, move: Callable[[np.ndarray, np.ndarray], Points]) -> np.ndarray:
    return shapely.transform(shapes, lambda xy: np.column_stack(move(*xy.T)) if len(xy) else xy)


def no_overlap(shapes: np.ndarray, crs: ShapesCrs, placement: Placement) -> NoPixels:
    """Build the error for shapes that miss a raster, which states the extent of both."""

    def extent(bounds: np.ndarray | tuple[float, ...]) -> str:
        west, south, east, north = bounds
        return f"x {west:.8g} to {east:.8g}, y {south:.8g} to {north:.8g}"

    own = shapely.total_bounds(shapes)
    theirs = f"{extent(own)} ({crs if isinstance(crs, str) else crs_name(crs)})"
    if not isinstance(crs, str) and crs != placement.crs:
        x, y = reproject(own[::2], own[1::2], crs, placement.crs)
        theirs += f", which is {extent((x[0], y[0], x[1], y[1]))} in the raster's system"
    return NoPixels(
        f"does not overlap the raster. Its extent is {theirs}; the raster's is "
        f"{extent(placement.bounds())} ({crs_name(placement.crs)}). Check the two files, and "
        "'crs' (--crs)."
    )


def combined(truths: Sequence[Truth], crs: CRS | None) -> Truth:
    """Join several files' truth in one coordinate system. A row that is in two counts once."""
    if len(truths) == 1:
        return truths[0]
    parts = [
        _moved(truth.shapes, partial(reproject, source=cast(CRS, truth.crs), target=crs))
        for truth in truths
    ]
    shapes = np.concatenate(parts)
    labels: list[Label] = []
    ids = []
    for truth in truths:
        labels += truth.labels
        ids += [f"{os.path.basename(truth.name)} {row}" for row in truth.table.index]
    keys = pandas.Series(zip(shapely.to_wkb(shapely.normalize(shapes)), map(label_key, labels)))
    whole = Truth(
        listing((truth.name for truth in truths), 3),
        shapes,
        labels,
        pandas.DataFrame(index=ids),
        crs,
        truths[0].field,
    )
    return whole.only(~keys.duplicated().to_numpy())
