"""Named polygons from any vector file, laid on a map's grid."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import shapely
from rasterio.crs import CRS
lazy from pyproj import Proj

from landclass._util.notes import Remark
from landclass.config.schema import ZonesConfig
from landclass.errors import InputError, concerning, listing, plural
from landclass.geometry.longitudes import unwrapped
from landclass.geometry.placement import Placement, reproject
from landclass.truth.formats import is_raster, read_frame
from landclass.truth.reading import (
    find_column,
    frame_crs,
    require_decoded,
    require_in_every_file,
    source_name,
    tidy_shapes,
)
from landclass.truth.shapes import ShapesCrs, no_overlap, to_pixels
from landclass.truth.where import matching

_PIECES_AN_OUTLINE = 1000  # into which a shape's outline is cut, so that it can bend
_SQUARE_METRES_A_HECTARE = 1e4


@dataclass(frozen=True)
class Zones:
    """Polygons with a name each. They may overlap.

    Attributes
    ----------
    source
        What messages call the file.
    names
        Each zone's name as the file has it: text, or a whole number.
    shapes : (zones,) array of shapely geometries
        Valid polygons in `crs`. A zone without a geometry has an empty one.
    crs
        The coordinate system, "pixel" for shapes drawn on the image, or None if it is unknown.
    notes
        Sentences for the user about how the rows were read.
    """

    source: str
    names: list[str | int]
    shapes: np.ndarray
    crs: ShapesCrs
    notes: tuple[str, ...] = ()

    def on(self, placement: Placement) -> np.ndarray:
        """Give the shapes in a raster's columns and rows. Parts far from it may be cut off."""
        with concerning(self.source):
            return to_pixels(self.shapes, self.crs, placement)

    def require_on(self, placements: Sequence[Placement]) -> None:
        """Refuse zones of which none touches any of these rasters."""
        # Every raster is tried, so that one which cannot take the zones is refused too.
        reached = [reach(self.on(placement), placement) for placement in placements]
        if not any(reached):
            with concerning(self.source):
                raise no_overlap(self.shapes, self.crs, placements[0])


def read_zones(config: ZonesConfig) -> Zones:
    """Read zones in the file's order. Rows that share a name are one zone."""
    source = source_name(config.path)
    file, notes = os.path.basename(source), list[str]()
    with concerning(source):
        if is_raster(config.path):
            raise InputError(
                "is a raster, but zones are polygons. Make some with `landclass vectorise`."
            )
        frame = read_frame(config.path, config.layer, config.encoding, config.crs)
        about = {} if frame is config.path else frame.attrs
        columns = [column for column in frame.columns if column != frame.geometry.name]
        if config.by or config.where:
            undecoded = about.get("undecoded", ())
            by = config.by or frame.geometry.name
            require_decoded(undecoded, by, list(frame.columns), config.where, config.encoding)
        if config.where:
            chosen = matching(frame[columns], config.where)
            counts = f"{chosen.sum():,} of {plural(len(frame), 'feature')}"
            notes.append(Remark(f"{file}: 'where' kept {counts}."))
            frame = frame[chosen]
        shapes = tidy_shapes(frame)
        _require_polygons(shapes, frame.index)
        if config.by:
            field = find_column(config.by, columns)
            require_in_every_file(field, about.get("fields", {}))
            names, unnamed = _names(frame[field])
            if unnamed:
                notes.append(
                    f"{file}: {plural(len(unnamed), 'feature')} without a '{field}' went by id "
                    f"({listing(unnamed, 8)})."
                )
        else:
            names = [_as_name(row) for row in frame.index.tolist()]
            notes.append(Remark(f"{file}: zones go by feature id. Name them with 'by' (--by)."))

        names, shapes, shared = _joined_by_name(names, shapes)
        if shared:
            notes.append(
                f"{file}: features that share a name count as one zone ({listing(shared, 8)}). "
                "To keep them apart, give 'by' (--by) a field that differs."
            )
        return Zones(source, names, shapes, frame_crs(frame, config.crs), tuple(notes))


def _require_polygons(shapes: np.ndarray, ids: Any) -> None:
    present = ~shapely.is_empty(shapes)
    if not present.any():
        raise InputError("holds no polygon. Give a file with one for each zone.")
    points = present & (shapely.get_dimensions(shapes) < 2)
    if points.any():
        raise InputError(
            f"feature {ids[points][0]} is a point, which has no area. Buffer points into "
            "polygons, or remove them."
        )


def _as_name(value: Any) -> str | int:
    """Keep text as it is, so that district "007" is not district 7."""
    if isinstance(value, float) and value.is_integer():  # whole numbers beside an empty cell
        return int(value)
    return value if type(value) is int else str(value)


def _names(column: Any) -> tuple[list[str | int], list[Any]]:
    """Name each row by its cell or, if that is empty, by its id. Also list those ids."""
    names, unnamed = list[str | int](), []
    for row, value, is_missing in zip(column.index.tolist(), column.tolist(), column.isna()):
        if is_missing or not str(value).strip():
            names.append(f"(feature {row})")
            unnamed.append(row)
        else:
            names.append(_as_name(value))
    return names, unnamed


def _joined_by_name(
    names: Sequence[str | int], shapes: np.ndarray
) -> tuple[list[str | int], np.ndarray, list[str | int]]:
    """Unite the shapes of each name. Returns the names, their shapes, and the shared names."""
    rows_by_name: dict[str | int, list[int]] = {}
    for row, name in enumerate(names):
        rows_by_name.setdefault(name, []).append(row)
    joined = shapes[[rows[0] for rows in rows_by_name.values()]]
    shared = []
    for at, (name, rows) in enumerate(rows_by_name.items()):
        if len(rows) > 1:
            joined[at] = shapely.union_all(shapes[rows])
            shared.append(name)
    return list(rows_by_name), joined, shared


def reach(placed: np.ndarray, placement: Placement) -> bool:
    """Tell whether any of the zones, given in a raster's pixels, touches the raster."""
    height, width = placement.grid.shape
    return bool(shapely.intersects(shapely.box(0, 0, width, height), placed).any())


def pixels_beyond(
    zones: Zones, placed: np.ndarray, placement: Placement, pixel_hectares: float | None
) -> np.ndarray:
    """Measure the part of each zone that lies beyond a map, in pixels of `pixel_hectares`.

    `placed` holds the zones in the map's pixels. Without `pixel_hectares` the zones are measured
    on the map's plane, which suits those that are in its own, undistorted system.
    """
    height, width = placement.grid.shape
    left, top, right, bottom = shapely.bounds(placed).T
    within = (left >= 0) & (top >= 0) & (right <= width) & (bottom <= height)
    # A zone in another system may have lost a far part, and so only seem to lie within.
    whole = within & (shapely.get_num_geometries(zones.shapes) == 1)
    reaching = ~whole & ~shapely.is_empty(zones.shapes)
    on_map = placed[reaching]
    broken = ~shapely.is_valid(on_map)
    on_map[broken] = shapely.make_valid(on_map[broken], method="structure", keep_collapsed=False)
    on_map = shapely.intersection(on_map, shapely.box(0, 0, width, height))

    beyond = np.zeros(len(placed))
    if pixel_hectares is None or not isinstance(zones.crs, CRS):
        beyond[reaching] = shapely.area(placed[reaching]) - shapely.area(on_map)
    else:
        on_map = shapely.transform(on_map, lambda xy: np.column_stack(placement.to_map(*xy.T)))
        hectares = _true_hectares(zones.shapes[reaching], zones.crs)
        hectares -= _true_hectares(on_map, placement.crs)
        beyond[reaching] = hectares / pixel_hectares
    return np.nan_to_num(beyond, posinf=0).clip(0)


def _true_hectares(shapes: np.ndarray, crs: CRS | None) -> np.ndarray:
    """Measure shapes on the ellipsoid, by way of an equal-area projection of the whole globe."""
    assert crs is not None
    hectares = np.zeros(len(shapes))
    solid = shapely.area(shapes) > 0
    if not solid.any():
        return hectares
    shapes = shapely.segmentize(shapes[solid], shapely.length(shapes[solid]) / _PIECES_AN_OUTLINE)
    if not crs.is_geographic:
        to_degrees = partial(reproject, source=crs, target=CRS.from_epsg(4326))
        shapes = shapely.transform(shapes, lambda xy: np.column_stack(to_degrees(*xy.T)))
        shapes = unwrapped(shapes)
    equal_area = Proj("+proj=cea +ellps=WGS84")
    metres_a_degree, _ = equal_area(1, 0)

    def flatten(degrees: np.ndarray) -> np.ndarray:
        longitudes, latitudes = degrees.T  # longitudes may run past 180, and must not wrap
        _, y = equal_area(np.zeros(len(latitudes)), latitudes.clip(-90, 90))
        return np.column_stack([longitudes * metres_a_degree, y])

    hectares[solid] = shapely.area(shapely.transform(shapes, flatten)) / _SQUARE_METRES_A_HECTARE
    return hectares
