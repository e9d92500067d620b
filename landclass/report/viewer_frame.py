"""How a map lies on the ground, for the viewer's coordinates and scale bar."""

import math
from typing import Any, NamedTuple

import numpy as np
from rasterio.crs import CRS

from landclass.checks.places import moved_if_possible
from landclass.grid import Grid, crs_name
from landclass.report.views import View

_EARTH_RADIUS = 6_371_000  # metres
_FEW_NODES, _MANY_NODES = 17, 65  # along each side of the lattice
_WIDE = 500_000  # metres: a larger map needs many nodes


class ScaleBar(NamedTuple):
    """A scale bar's text, and its width in per cent of the picture's."""

    text: str
    width: float


def geography(grid: Grid) -> dict[str, Any]:
    """Describe a grid for viewer-camera.js."""
    t, view = grid.transform, View(grid)
    is_placed = grid.crs is not None or not t.is_identity
    lattice = _lattice(grid)
    return {
        "shape": grid.shape,
        "transform": [t.a, t.d, t.b, t.e, t.c, t.f],
        #: How far down the screen a unit of y goes, in units of x.
        "upright": math.copysign(view.stretch, view.grid.transform.e),
        "system": crs_name(grid.crs) if is_placed else None,
        "decimals": _decimals(grid),
        "lattice": lattice,
        "unit": _unit(grid) if lattice is None else "m",
    }


def scale_bar(grid: Grid, mapped: Grid) -> ScaleBar | None:
    """Choose a round length for the middle of a north-up picture of the grid `mapped`."""
    height, width = grid.shape
    ends = _directions(grid, width / 2 + np.array([0, 1]), np.full(2, height / 2))
    across, unit = _EARTH_RADIUS * width * float(np.linalg.norm(ends[1] - ends[0])), "m"
    if math.isnan(across):
        across, unit = width * grid.resolution[0], _unit(mapped)
    if not across > 0:
        return None
    power = 10 ** math.floor(math.log10(across / 4))
    length = max((step * power for step in (2, 5) if step * power <= across / 4), default=power)
    text = f"{length / 1000:g} km" if unit == "m" and length >= 1000 else f"{length:g} {unit}"
    return ScaleBar(text, round(100 * length / across, 2))


def extent(grid: Grid) -> str:
    """Give the coordinates of a north-up picture's edges, as a sentence."""
    height, width = grid.shape
    x, y = grid.to_map(np.array([0, width]), np.array([height, 0]))
    digits = max(_decimals(grid) - 2, 0)
    left, right, bottom, top = (f"{edge:.{digits}f}" for edge in (*x, *y))
    system = "" if grid.crs is None else f", in {crs_name(grid.crs)}"
    return f"x runs from {left} to {right}, and y from {bottom} to {top}{system}."


def _decimals(grid: Grid) -> int:
    """Count the decimals that give a pixel's centre to a thousandth of its size."""
    return max(math.ceil(3 - math.log10(min(grid.resolution))), 0)


def _unit(grid: Grid) -> str:
    if grid.crs is not None:
        return str(grid.crs.units_factor[0])
    return "pixels" if grid.transform.is_identity else "map units"


def _directions(grid: Grid, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Give (..., 3) unit vectors from the Earth's centre, or NaN for what is not on the Earth."""
    crs = grid.crs
    if crs is None or not (crs.is_geographic or crs.is_projected):
        return np.full((*columns.shape, 3), np.nan)
    degrees = np.array(moved_if_possible(*grid.to_map(columns, rows), crs, CRS.from_epsg(4326)))
    east, north = np.radians(np.where(np.isfinite(degrees), degrees, np.nan))
    x, y = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east)
    return np.stack([x, y, np.sin(north)], axis=-1)


def _lattice(grid: Grid) -> np.ndarray | None:
    """Give the (rows, columns, 3) directions between which the viewer interpolates."""

    def directions(nodes: int) -> np.ndarray:
        height, width = grid.shape
        columns, rows = np.meshgrid(np.linspace(0, width, nodes), np.linspace(0, height, nodes))
        return _directions(grid, columns, rows)

    lattice = directions(_FEW_NODES)
    if np.isnan(lattice).all():
        return None
    is_small = _EARTH_RADIUS * np.ptp(lattice, axis=(0, 1)).max() <= _WIDE  # not with any NaN
    return (lattice if is_small else directions(_MANY_NODES)).round(10)
