"""The grid on which maps are compared, and how much of each map the comparison leaves out."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.geometry.areas import PixelAreas
from landclass.geometry.placement import Placement
from landclass.grid import Grid, Window, crs_name
from landclass.maps.class_map import ClassMap
from landclass.scenes.scene import Scene
from landclass.scenes.stages import on_grid, onto

#: A later map lends its grid only if its pixels are smaller than this share of the first's.
_CLEARLY_FINER = 0.9
_ROUNDING = 1e-3  # of a pixel


def common_grid(maps: Sequence[ClassMap], titles: Sequence[str]) -> Grid:
    """Choose the pixels of the finest map, cut to where all the maps lie."""
    finest = 0
    for at in range(1, len(maps)):
        require_comparable(maps[at].grid, titles[at], maps[0].grid, titles[0])
        if _pixel_area(maps[at].grid) < _CLEARLY_FINER * _pixel_area(maps[finest].grid):
            finest = at
    grid = maps[finest].grid
    window = grid.window
    for class_map in maps:
        window = window.clipped(_extent(class_map.grid, grid))
    if not window.size:
        raise no_common_ground(titles)
    return grid if window == grid.window else grid.cropped(window)


def require_comparable(grid: Grid, title: str, first: Grid, first_title: str) -> None:
    """Refuse two rasters that cannot be laid over one another."""
    if grid == first:
        return
    if (grid.crs is None) != (first.crs is None):
        raise InputError(
            f"{title} has {crs_name(grid.crs)}, but {first_title} has {crs_name(first.crs)}, so "
            "the two cannot be lined up. Give both a coordinate system."
        )
    if grid.crs is None and (grid.transform.is_identity or first.transform.is_identity):
        raise InputError(
            f"{title} and {first_title} lie on different grids, and one is not georeferenced. "
            "Georeference both, or give rasters of one size."
        )
    if not Placement(grid).overlaps(Placement(first)):
        raise no_common_ground([first_title, title])


def no_common_ground(titles: Sequence[str]) -> InputError:
    """Make the refusal of rasters that have no pixel to compare."""
    return InputError(
        f"{' and '.join(titles)} do not overlap: no ground has a class in all of them. Check that "
        "they show one place, and their coordinate systems and nodata values."
    )


def aligned(class_map: ClassMap, grid: Grid) -> Scene:
    """Bring a map onto a grid. Each pixel takes the class under its centre."""
    if shares_pixels(class_map.grid, grid):
        return onto(class_map, Placement(grid))  # which only crops
    return on_grid(class_map, grid)


def shares_pixels(own: Grid, grid: Grid) -> bool:
    """Tell whether the pixels of `grid` are pixels of a map's `own` grid, with no resampling."""
    if own.crs != grid.crs:
        return False
    columns, rows = grid.outline(steps=1)
    shifts = np.subtract(own.to_pixel(*grid.to_map(columns, rows)), [columns, rows])
    return bool(np.abs(shifts - shifts[:, :1].round()).max() < _ROUNDING)


def left_out(
    class_map: ClassMap, grid: Grid, compared: np.ndarray, unshared: np.ndarray, compute: Compute
) -> dict[str, Any]:
    """Measure the classified ground of a map that was not compared, in the map's own pixels.

    `compared` is the pixels and hectares that all maps share on `grid`, and `unshared` those at
    which this map has a class but another has none.
    """
    if class_map.grid == grid:
        pixels, hectares = unshared
        whole_pixels, whole_hectares = compared + unshared
    else:
        coverage, classes = class_map.coverage(compute), slice(len(class_map.legend))
        whole_pixels = coverage.pixels[classes].sum()
        whole_hectares = coverage.hectares[classes].sum()
        compared_pixels, compared_hectares = compared
        own_pixels = compared_pixels * _pixel_area(grid) / _pixel_area(class_map.grid)
        pixels = max(whole_pixels - own_pixels, 0)
        hectares = np.maximum(whole_hectares - compared_hectares, 0)
    share = pixels / whole_pixels if math.isnan(hectares) else hectares / whole_hectares
    return {"pixels": round(pixels), "hectares": float(hectares), "share": float(share)}


def _pixel_area(grid: Grid) -> float:
    """Measure the middle pixel: in hectares, or without a coordinate system in map units."""
    if grid.crs is None:
        return float(abs(grid.transform.determinant))
    areas = PixelAreas(grid)
    if areas.uniform is not None:
        return areas.uniform
    row, column = grid.shape[0] // 2, grid.shape[1] // 2
    return float(areas(Window(row, column, row + 1, column + 1))[0, 0])


def _extent(other: Grid, grid: Grid) -> Window:
    """Find a window of `grid` that holds all of its pixels that `other` covers."""
    if other == grid:
        return grid.window
    is_larger = other.window.size * _pixel_area(other) > 4 * grid.window.size * _pixel_area(grid)
    if other.crs != grid.crs and is_larger:
        return grid.window  # the outline of a world map has no place in a local system
    columns, rows = Placement(grid).to_pixel(*Placement(other).to_map(*other.outline(), grid.crs))
    if not np.isfinite([columns, rows]).all():
        return grid.window
    return Window(
        math.floor(rows.min() + _ROUNDING),
        math.floor(columns.min() + _ROUNDING),
        math.ceil(rows.max() - _ROUNDING),
        math.ceil(columns.max() - _ROUNDING),
    )
