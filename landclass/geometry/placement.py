"""Where a raster's pixels lie on the ground, and the grid on which to deliver them."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from landclass.errors import InputError
from landclass.geometry.control import ControlFit
from landclass.grid import Grid, Points, apply, compose

MAX_PIXELS = 20_000_000_000
MAX_SIDE = 1_000_000


@lru_cache(32)
def _transformer(source: str, target: str) -> Any:
    from pyproj import Transformer
    from pyproj.exceptions import ProjError

    try:
        return Transformer.from_crs(source, target, always_xy=True)
    except ProjError as error:
        raise InputError(
            f"the coordinate systems cannot be related ({error}). Set 'crs'."
        ) from None


def reproject(x: np.ndarray, y: np.ndarray, source: CRS | None, target: CRS | None) -> Points:
    """Coordinates in another system; infinite where it has no place for them."""
    if source is None or target is None or source == target:
        return x, y
    east, north = _transformer(source.to_wkt(), target.to_wkt()).transform(x, y)
    return np.asarray(east), np.asarray(north)


@dataclass(frozen=True)
class Placement:
    """A grid, and the control points that overrule its transform if there are any."""

    grid: Grid
    control: ControlFit | None = None
    #: If `grid` is a crop or a resampling: the raster's own grid, on which control points and
    #: truth are marked, and the step from its pixels to `grid`'s.
    image: Grid | None = None
    from_image: Affine = field(default_factory=Affine.identity)

    def on(self, grid: Grid) -> "Placement":
        """The same ground on other pixels."""
        step = compose(compose(~grid.transform, self.grid.transform), self.from_image)
        return Placement(grid, self.control, self.image or self.grid, step)

    @property
    def crs(self) -> CRS | None:
        return (self.control or self.grid).crs

    def to_pixel(self, x: np.ndarray, y: np.ndarray, crs: CRS | None = None) -> Points:
        x, y = reproject(x, y, crs, self.crs)
        if self.crs is not None and self.crs.is_geographic:
            x = _near(x, float(self.centre()[0]))
        with np.errstate(invalid="ignore"):
            if self.control is None:
                return self.grid.to_pixel(x, y)
            return apply(self.from_image, *self.control.to_pixel(x, y))

    def to_map(self, columns: np.ndarray, rows: np.ndarray, crs: CRS | None = None) -> Points:
        if self.control:
            columns, rows = apply(~self.from_image, columns, rows)
        return reproject(*(self.control or self.grid).to_map(columns, rows), self.crs, crs)

    def pixels_under(self, other: "Placement", columns: np.ndarray, rows: np.ndarray) -> Points:
        """The columns and rows here that hold the centres of `other`'s pixels; -1 for none."""
        at = self.to_pixel(*other.to_map(columns + 0.5, rows + 0.5), other.crs)
        columns, rows = np.floor(np.nan_to_num(at, nan=-1, posinf=-1, neginf=-1) + 1e-6).astype(int)
        return columns, rows

    def overlaps(self, other: "Placement") -> bool:
        for a, b in (self, other), (other, self):
            lattice = np.meshgrid(
                *(np.linspace(0.5, size - 0.5, 40) for size in a.grid.shape[::-1])
            )
            columns, rows = b.to_pixel(*a.to_map(*lattice), a.crs)
            if (
                (columns >= 0)
                & (columns <= b.grid.shape[1])
                & (rows >= 0)
                & (rows <= b.grid.shape[0])
            ).any():
                return True
        return False

    def metres_per_pixel(self) -> np.ndarray:
        """At the centre: metres east (first row) and north for a step of a column and of a row."""
        if self.crs is None:
            raise InputError(
                "the scene has no coordinate system, so its pixels have no size. Give it 'crs'."
            )
        steps = np.array([[0, 1, 0], [0, 0, 1]]) + np.array(self.grid.shape)[::-1, None] / 2
        if not (self.crs.is_geographic or self.crs.is_projected):
            x, y = self.to_map(*steps)
            return np.array([x[1:] - x[0], y[1:] - y[0]])
        from pyproj import Geod

        x, y = self.to_map(steps[0], steps[1], CRS.from_epsg(4326))
        bearings, _, lengths = Geod(ellps="WGS84").inv(x[[0, 0]], y[[0, 0]], x[1:], y[1:])
        return np.array([np.sin(np.radians(bearings)), np.cos(np.radians(bearings))]) * lengths

    def centre(self) -> tuple[float, float]:
        if self.control:
            x, y = self.control.points.ground.mean(axis=0)
        else:
            x, y = self.grid.to_map(*np.array(self.grid.shape[::-1]) / 2)
        return float(x), float(y)

    def bounds(self, crs: CRS | None = None) -> tuple[float, float, float, float]:
        """West, south, east and north, of the whole outline rather than of its corners."""
        x, y = self.to_map(*self.grid.outline(), crs)
        if not np.isfinite([x, y]).all():
            raise InputError(
                "the scene lies outside that coordinate system's range. Choose another."
            )
        if crs is not None and crs.is_geographic and crs != self.crs:
            x = np.unwrap(x, period=360)  # across the antimeridian
        return float(x.min()), float(y.min()), float(x.max()), float(y.max())

    def pixel_size(self, crs: CRS | None = None) -> float:
        """The side of a square pixel that loses no detail, in the units of `crs`."""
        rows, columns = (
            v.ravel() for v in np.meshgrid(*(np.linspace(0, n - 1, 5) for n in self.grid.shape))
        )
        here = np.array(self.to_map(columns, rows, crs))
        steps = [
            np.array(self.to_map(columns + a, rows + b, crs)) - here for a, b in ((1, 0), (0, 1))
        ]
        sides = np.linalg.svd(
            np.nan_to_num(np.transpose(steps, (2, 1, 0)), posinf=0, neginf=0), compute_uv=False
        )
        typical = float(np.median(np.sqrt(sides.prod(axis=1))))
        return float(f"{max(sides.min(), typical / 2):.4g}")


def _near(longitudes: np.ndarray, centre: float) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return longitudes - 360 * np.round((longitudes - centre) / 360)


def delivery_grid(
    placement: Placement, crs: CRS | None = None, resolution: float | None = None
) -> Grid:
    """The scene's own grid if it will do, else a north-up one that covers the scene."""
    if crs is not None and placement.crs is None:
        raise InputError(
            "a scene with no coordinate system cannot be reprojected. Give it 'crs' or 'gcps'."
        )
    crs = crs or placement.crs
    own = placement.control is None and crs == placement.crs
    if own and resolution is None:
        return placement.grid
    bounds = placement.bounds(crs)
    return covering_grid(
        bounds, resolution or placement.pixel_size(crs), crs, aligned=bool(resolution) and not own
    )


def covering_grid(
    bounds: tuple[float, ...], size: float, crs: CRS | None, aligned: bool = False
) -> Grid:
    """`aligned` puts the edges on multiples of the size, so that neighbouring maps fit together."""
    west, south, east, north = bounds
    if aligned:
        west, north = math.floor(west / size + 1e-6) * size, math.ceil(north / size - 1e-6) * size
    spans = (north - south) / size, (east - west) / size
    require_size(*spans, size, crs)
    height, width = (max(math.ceil(span - 1e-3), 1) for span in spans)
    return Grid((height, width), Affine(size, 0, west, 0, -size, north), crs)


def require_size(height: float, width: float, size: float, crs: CRS | None) -> None:
    units = "degrees" if crs is not None and crs.is_geographic else "map units"
    if max(height, width) > MAX_SIDE or height * width > MAX_PIXELS:
        raise InputError(
            f"pixels of {size:g} {units} make a grid of {width:,.0f} x {height:,.0f}, past the "
            f"limit of {MAX_PIXELS:,} pixels or {MAX_SIDE:,} a side. Raise 'resolution'."
        )
    if max(height, width) < 1:
        raise InputError(
            f"one pixel of {size:g} {units} is larger than the scene. Lower 'resolution'."
        )
