"""Where a raster's pixels lie on the ground, and the grid on which to deliver them."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from affine import Affine
from rasterio.crs import CRS
lazy from pyproj import Geod, Transformer
lazy from pyproj.exceptions import ProjError

from landclass.errors import InputError
from landclass.geometry.control import ControlFit
from landclass.grid import Grid, Points, apply, compose

TURN = 360  # degrees of longitude
MAX_PIXELS = 20_000_000_000
MAX_SIDE = 1_000_000
_ROUNDING = 1e-6  # pixels: what floating point may lose of a whole number
_SLIVER = 1e-3  # pixels: too little to add a row or a column for
_OVERLAP_NODES = 40
_SIZE_NODES = 5
_BESIDE_A_POLE = 0.01  # of a grid's size: a pole so close to its edge counts as on it


@lru_cache(32)
def _transformer(source: str, target: str) -> Any:
    try:
        return Transformer.from_crs(source, target, always_xy=True)
    except ProjError as error:
        raise InputError(
            f"the coordinate systems cannot be related ({error}). Set 'crs'."
        ) from None


def reproject(x: np.ndarray, y: np.ndarray, source: CRS | None, target: CRS | None) -> Points:
    """Convert coordinates to another system. They are infinite where it has no place for them.

    If either system is None, they are returned as they are.
    """
    if source is None or target is None or source == target:
        return x, y
    east, north = _transformer(source.to_wkt(), target.to_wkt()).transform(x, y)
    return np.asarray(east), np.asarray(north)


@dataclass(frozen=True)
class Placement:
    """Where a grid's pixels lie: by its transform, or by control points that overrule it.

    Columns and rows count from the top-left corner, so the first pixel's centre is (0.5, 0.5). Map
    coordinates are in the placement's own system, unless a method is given a `crs`.

    Examples
    --------
    >>> import numpy as np
    >>> from affine import Affine
    >>> transform = Affine(30, 0, 500_000, 0, -30, 4_000_000)
    >>> place = Placement(Grid((100, 200), transform, CRS.from_epsg(32617)))
    >>> place.bounds()
    (500000.0, 3997000.0, 506000.0, 4000000.0)
    >>> x, y = place.to_map(np.array([0.5]), np.array([0.5]))
    >>> x.tolist(), y.tolist()
    ([500015.0], [3999985.0])
    """

    grid: Grid
    control: ControlFit | None = None
    #: If `grid` is a crop or a resampling: the raster's own grid, on which control points and
    #: truth are marked, and the step from its pixels to `grid`'s.
    image: Grid | None = None
    from_image: Affine = field(default_factory=Affine.identity)

    def on(self, grid: Grid) -> Placement:
        """Return the placement of a cropped or resampled `grid` over the same ground."""
        step = compose(compose(~grid.transform, self.grid.transform), self.from_image)
        return Placement(grid, self.control, self.image or self.grid, step)

    @property
    def crs(self) -> CRS | None:
        """The coordinate system of the control points if there are any, or else of the grid."""
        return (self.control or self.grid).crs

    def to_pixel(self, x: np.ndarray, y: np.ndarray, crs: CRS | None = None) -> Points:
        """Convert map coordinates to fractional columns and rows of the same shape."""
        x, y = reproject(x, y, crs, self.crs)
        if self.crs is not None and self.crs.is_geographic:
            longitude, _ = self.centre()
            x = near(x, longitude)
        with np.errstate(invalid="ignore"):
            if self.control is None:
                return self.grid.to_pixel(x, y)
            return apply(self.from_image, *self.control.to_pixel(x, y))

    def to_map(self, columns: np.ndarray, rows: np.ndarray, crs: CRS | None = None) -> Points:
        """Convert fractional columns and rows to map coordinates of the same shape."""
        if self.control:
            columns, rows = apply(~self.from_image, columns, rows)
            x, y = self.control.to_map(columns, rows)
        else:
            x, y = self.grid.to_map(columns, rows)
        return reproject(x, y, self.crs, crs)

    def pixels_under(self, other: Placement, columns: np.ndarray, rows: np.ndarray) -> Points:
        """Find the columns and rows here that hold the centres of some of `other`'s pixels.

        They may lie beyond the grid, and are -1 where this system has no place for a centre.
        """
        x, y = other.to_map(columns + 0.5, rows + 0.5)
        places = np.nan_to_num(self.to_pixel(x, y, other.crs), nan=-1, posinf=-1, neginf=-1)
        columns, rows = np.floor(places + _ROUNDING).astype(int)
        return columns, rows

    def overlaps(self, other: Placement) -> bool:
        """Tell whether two grids share any ground, judging by a lattice of pixels of each."""
        return self._reaches(other) or other._reaches(self)

    def _reaches(self, other: Placement) -> bool:
        height, width = self.grid.shape
        lattice = np.meshgrid(
            np.linspace(0.5, width - 0.5, _OVERLAP_NODES),
            np.linspace(0.5, height - 0.5, _OVERLAP_NODES),
        )
        columns, rows = other.to_pixel(*self.to_map(*lattice), self.crs)
        other_height, other_width = other.grid.shape
        inside = (columns >= 0) & (columns <= other_width) & (rows >= 0) & (rows <= other_height)
        return bool(inside.any())

    def metres_per_pixel(self) -> np.ndarray:
        """Measure a pixel's sides on the ground, at the grid's centre.

        Returns
        -------
        (2, 2) float array
            Metres east (first row) and north (second row) for a step of one column (first column)
            and of one row (second column).
        """
        if self.crs is None:
            raise InputError(
                "the scene has no coordinate system, so its pixels have no size. Give it 'crs'."
            )
        # The centre, one column on, and one row on
        height, width = self.grid.shape
        columns = width / 2 + np.array([0, 1, 0])
        rows = height / 2 + np.array([0, 0, 1])
        if not (self.crs.is_geographic or self.crs.is_projected):
            x, y = self.to_map(columns, rows)
            return np.array([x[1:] - x[0], y[1:] - y[0]])
        x, y = self.to_map(columns, rows, CRS.from_epsg(4326))
        bearings, _, lengths = Geod(ellps="WGS84").inv(x[[0, 0]], y[[0, 0]], x[1:], y[1:])
        return np.array([np.sin(np.radians(bearings)), np.cos(np.radians(bearings))]) * lengths

    def centre(self) -> tuple[float, float]:
        """Give x and y of the grid's centre or, with control points, of their mean."""
        if self.control:
            x, y = self.control.points.ground.mean(axis=0)
        else:
            x, y = self.grid.to_map(*np.array(self.grid.shape[::-1]) / 2)
        return float(x), float(y)

    def bounds(self, crs: CRS | None = None) -> tuple[float, float, float, float]:
        """Give west, south, east and north of the whole outline, and of a pole within it."""
        x, y = self.to_map(*self.grid.outline(), crs)
        if not np.isfinite([x, y]).all():
            raise InputError(
                "the scene lies outside that coordinate system's range. Choose another."
            )
        if crs is not None and crs.is_geographic and crs != self.crs:
            x = np.unwrap(x, period=TURN)  # across the antimeridian
            if poles := self.poles():
                x, y = np.array([-TURN / 2, TURN / 2]), np.append(y, poles)
        return float(x.min()), float(y.min()), float(x.max()), float(y.max())

    def poles(self) -> list[float]:
        """List the latitudes of the poles that a grid in a projected system holds."""
        if self.crs is None or not self.crs.is_projected:
            return []
        degrees = CRS.from_epsg(4326)
        try:
            x, y = self.to_map(*self.grid.outline(), degrees)
        except InputError:  # it is not on the Earth
            return []
        if self.control:  # a fit says nothing far from its points, so go by the outline
            x = np.unwrap(x, period=TURN)
            return [math.copysign(90, y.mean())] if abs(x[-1] - x[0]) > TURN / 2 else []
        latitudes = np.array([-90.0, 90.0])
        columns, rows = self.to_pixel(np.zeros(2), latitudes, degrees)
        height, width = self.grid.shape
        from_centre = np.maximum(np.abs(columns / width - 0.5), np.abs(rows / height - 0.5))
        return list(latitudes[from_centre <= 0.5 + _BESIDE_A_POLE])

    def pixel_size(self, crs: CRS | None = None) -> float:
        """Choose the side of a square pixel that loses no detail, in the units of `crs`."""
        height, width = self.grid.shape
        lattice_rows, lattice_columns = np.meshgrid(
            np.linspace(0, height - 1, _SIZE_NODES), np.linspace(0, width - 1, _SIZE_NODES)
        )
        rows, columns = lattice_rows.ravel(), lattice_columns.ravel()
        here = np.array(self.to_map(columns, rows, crs))
        across = np.array(self.to_map(columns + 1, rows, crs)) - here
        down = np.array(self.to_map(columns, rows + 1, crs)) - here
        jacobians = np.nan_to_num(np.transpose([across, down], (2, 1, 0)), posinf=0, neginf=0)
        # The singular values are a pixel's longest and shortest extent on the map.
        sides = np.linalg.svd(jacobians, compute_uv=False)
        typical = float(np.median(np.sqrt(sides.prod(axis=1))))
        return float(f"{max(sides.min(), typical / 2):.4g}")


def near(longitudes: np.ndarray, centre: float | np.ndarray) -> np.ndarray:
    """Shift longitudes by whole turns to within 180 degrees of `centre`."""
    with np.errstate(invalid="ignore"):
        return longitudes - TURN * np.round((longitudes - centre) / TURN)


def delivery_grid(
    placement: Placement, crs: CRS | None = None, resolution: float | None = None
) -> Grid:
    """Choose a map's grid: the scene's own if it will do, or else a north-up one that covers it.

    `crs` and `resolution`, in the units of that system, are what the user asked for, if anything.
    """
    if crs is not None and placement.crs is None:
        raise InputError(
            "a scene with no coordinate system cannot be reprojected. Give it 'crs' or 'gcps' "
            "in the config, or remove 'crs' from 'output'."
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
    """Make a north-up grid of square pixels of `size` that covers (west, south, east, north).

    `aligned` puts the edges on multiples of the size, so that neighbouring maps fit together.
    """
    west, south, east, north = bounds
    if aligned:
        west = math.floor(west / size + _ROUNDING) * size
        north = math.ceil(north / size - _ROUNDING) * size
    spans = (north - south) / size, (east - west) / size
    require_size(*spans, size, crs)
    height, width = (max(math.ceil(span - _SLIVER), 1) for span in spans)
    return Grid((height, width), Affine(size, 0, west, 0, -size, north), crs)


def require_size(height: float, width: float, size: float, crs: CRS | None) -> None:
    """Raise an `InputError` if pixels of `size` make a grid too large, or less than one pixel."""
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
