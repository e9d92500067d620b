"""One grid for dates that differ in footprint, pixel size or coordinate system."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from landclass.errors import InputError
from landclass.geometry.placement import Placement, delivery_grid, require_size
from landclass.geometry.warp import Resampling
from landclass.grid import Grid, Shape, Window, crs_name
from landclass.scenes.scene import Scene
from landclass.scenes.stages import Cropped, onto

_ROUNDING = 1e-3  # pixels


def common_placement(places: Sequence[Placement]) -> Placement:
    """Choose the pixels that most dates have, the finest in a tie, and extend them over all."""
    distinct = Counter(place.grid for place in places if place.control is None)
    if len(distinct) == 1 and distinct.total() == len(places):
        return places[0]
    if len({place.crs is None for place in places}) > 1:
        known = next(place.crs for place in places if place.crs is not None)
        raise InputError(
            f"some dates have {crs_name(known)} and others no coordinate system, so they cannot "
            "be lined up. Give those 'crs'."
        )
    grids = [delivery_grid(place) for place in places]
    if any(grid.crs is None and grid.transform.is_identity for grid in grids):
        raise InputError("its dates differ in size and are not georeferenced. Give them one size.")
    kinds = [(grid.crs, tuple(f"{side:.6g}" for side in grid.resolution)) for grid in grids]
    phases = [(kind, _phase(grid)) for kind, grid in zip(kinds, grids)]
    kind_votes, phase_votes = Counter(kinds), Counter(phases)

    def merit(at: int) -> tuple[int, float, int]:
        return kind_votes[kinds[at]], -abs(grids[at].transform.determinant), phase_votes[phases[at]]

    chosen = Placement(grids[max(range(len(grids)), key=merit)])
    tops, lefts, bottoms, rights = zip(*(footprint(place, chosen) for place in places))
    union = Window(min(tops), min(lefts), max(bottoms), max(rights))
    try:
        require_size(*union.shape, chosen.grid.resolution[0], chosen.crs)
    except InputError:
        raise InputError(
            f"its dates lie so far apart that they span {union.shape[1]:,} x {union.shape[0]:,} "
            "pixels. List those of one place, and check their coordinate systems."
        ) from None
    return Placement(chosen.grid.cropped(union))


def _phase(grid: Grid) -> tuple[float, float]:
    """Tell apart grids of one pixel size whose pixels do not coincide."""
    column, row = grid.to_pixel(np.array(0.0), np.array(0.0))
    return round(float(column), 2) % 1, round(float(row), 2) % 1


def footprint(place: Placement, target: Placement) -> Window:
    """Find the window of `target`'s pixels around a raster. It may reach beyond the grid."""
    if place.control is None and place.grid == target.grid:
        return target.grid.window
    columns, rows = target.to_pixel(*place.to_map(*place.grid.outline()), place.crs)
    if not np.isfinite([columns, rows]).all():
        raise InputError(
            f"a date lies outside the range of {crs_name(target.crs)}, which the others have. "
            "List the dates of one place."
        )
    top, left = (math.floor(values.min() + _ROUNDING) for values in (rows, columns))
    bottom, right = (math.ceil(values.max() - _ROUNDING) for values in (rows, columns))
    return Window(top, left, bottom, right)


def placed(
    scene: Scene, target: Placement, resampling: Resampling
) -> tuple[Scene, Window, Shape] | None:
    """Bring a date onto the part of `target` that it covers, or give None if there is none.

    Returns
    -------
    scene, window, corner
        The date, the window that it fills, and the pixel of its file at which it now starts.
    """
    window = footprint(scene.placement, target).clipped(target.grid.window)
    if not window.size:
        return None
    part = target.on(target.grid.cropped(window))
    if not scene.placement.overlaps(part):
        return None
    moved = onto(scene, part, resampling)
    was_cropped = isinstance(moved, Cropped) and moved.source is scene
    return moved, window, moved.corner if was_cropped else (0, 0)  # type: ignore[attr-defined]
