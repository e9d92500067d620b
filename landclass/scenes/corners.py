"""Telling whether an array's coordinates are pixel corners, as stackstac's are by default.

odc-stac and rioxarray give centres. Slicing and coarsening change the coordinates and leave the
carried transform as it was, so it shows only where the coordinates lie within its pixels.
"""

import numpy as np
import xarray as xr
from affine import Affine

_TOLERANCE = 0.01  # in pixels
_AMBIGUOUS = (
    "The array was thinned or coarsened by an even step, which hides whether its coordinates are "
    "pixel corners or centres. They were taken as corners, which is stackstac's default. If it was "
    "stacked with xy_coords='center', give "
    "array.rio.write_transform(array.rio.transform(recalc=True)) instead."
)


def corner_transform(array: xr.DataArray, guess: Affine) -> tuple[Affine | None, list[str]]:
    """Return the transform that an array carries, if its coordinates are that one's corners.

    `guess` is the transform that results from taking the coordinates as centres. The second result
    holds a note if the coordinates cannot tell.
    """
    from_stackstac = "spec" in array.attrs or "epsg" in array.coords
    carried = _carried(array, from_stackstac)
    if carried is None or carried.b or carried.d or carried.is_degenerate:
        return None, []
    axes = (guess.c, guess.a, carried.c, carried.a), (guess.f, guess.e, carried.f, carried.e)
    verdicts = []
    for edge, step, carried_edge, carried_step in axes:
        first = (edge + step / 2 - carried_edge) / carried_step
        verdicts.append(_on_corners(first, abs(step / carried_step)))
    if False in verdicts:
        return None, []
    if True in verdicts:
        return carried, []
    return (carried, [_AMBIGUOUS]) if from_stackstac else (None, [])


def _carried(array: xr.DataArray, from_stackstac: bool) -> Affine | None:
    if "transform" in array.attrs:
        return Affine(*tuple(array.attrs["transform"])[:6])
    mapping = array.coords.get(array.rio.grid_mapping)
    if from_stackstac and mapping is not None and "GeoTransform" in mapping.attrs:
        return Affine.from_gdal(*map(float, mapping.attrs["GeoTransform"].split()))
    return None


def _on_corners(first: float, step: float) -> bool | None:
    """Judge an axis by its first coordinate and its step, both in the carried transform's pixels.

    The result is None where corners and centres would give the same coordinates.
    """
    if not _is_whole(step) or not _is_whole(2 * first) or round(step) == 0:
        return False  # it was resampled
    if round(step) % 2:
        return _is_whole(first)
    # The mean of an even number of corners lies on a centre, and that of centres on a corner.
    return None


def _is_whole(number: float) -> bool:
    return bool(np.abs(number - np.round(number)) < _TOLERANCE)
