"""The true ground area of pixels, in any coordinate system."""

from functools import lru_cache

import numpy as np
lazy from pyproj import CRS, Transformer

from landclass.grid import Grid, Window

# Within this, as in a UTM zone, an area is pixels times pixel size, as every GIS reports it.
_NEGLIGIBLE_DISTORTION = 0.005
_NODES = 65  # along each side of the lattice on which areas are worked out exactly
_SQUARE_METRES_A_HECTARE = 1e4


class PixelAreas:
    """The ground area of a grid's pixels, in hectares.

    Attributes
    ----------
    uniform
        The area that all pixels share, NaN if the grid has no coordinate system, or None if their
        areas differ. In that last case, call the object with a window.
    """

    def __init__(self, grid: Grid) -> None:
        self.shape = grid.shape
        self.uniform: float | None = np.nan
        if grid.crs is None:
            return
        _, metres_a_unit = grid.crs.units_factor
        nominal = abs(grid.transform.determinant) * metres_a_unit**2 / _SQUARE_METRES_A_HECTARE
        if not (grid.crs.is_geographic or grid.crs.is_projected):
            self.uniform = nominal
            return
        self._nodes = _ellipsoidal_hectares(grid)
        close = (
            grid.crs.is_projected
            and np.abs(self._nodes / nominal - 1).max() < _NEGLIGIBLE_DISTORTION
        )
        self.uniform = nominal if close else None

    def __call__(self, window: Window) -> np.ndarray:
        """Interpolate the hectares of each pixel of a window, as a (y, x) array."""
        columns, rows = window.centres()
        height, width = self.shape
        node_columns, node_rows = _node_places(width), _node_places(height)
        along_rows = np.array([np.interp(columns[0], node_columns, row) for row in self._nodes])
        between = np.interp(rows, node_rows, np.arange(_NODES))
        upper = np.minimum(between[:, 0].astype(int), _NODES - 2)
        fraction = between - upper[:, None]
        return along_rows[upper] + fraction * np.diff(along_rows, axis=0)[upper]


def _node_places(size: int) -> np.ndarray:
    """Space the nodes from the centre of an axis's first pixel to that of its last."""
    return np.linspace(0.5, size - 0.5, _NODES)


@lru_cache(4)  # a map's classes and its gaps are measured apart
def _ellipsoidal_hectares(grid: Grid) -> np.ndarray:
    """Measure a lattice of pixels by the cross product of their sides in Earth-centred metres."""
    crs = CRS.from_wkt(grid.crs.to_wkt())  # type: ignore[union-attr]
    geodetic, ellipsoid = crs.geodetic_crs, crs.ellipsoid
    assert geodetic is not None and ellipsoid is not None
    to_angles = Transformer.from_crs(crs, geodetic, always_xy=True)
    eccentricity_squared = 1 - (ellipsoid.semi_minor_metre / ellipsoid.semi_major_metre) ** 2
    height, width = grid.shape
    columns, rows = np.meshgrid(_node_places(width), _node_places(height))

    def position(across: float, down: float) -> np.ndarray:
        angles = to_angles.transform(*grid.to_map(columns + across, rows + down))
        longitude, latitude = np.array(angles) * geodetic.axis_info[0].unit_conversion_factor
        radius = ellipsoid.semi_major_metre / np.sqrt(
            1 - eccentricity_squared * np.sin(latitude) ** 2
        )
        ring = radius * np.cos(latitude)
        z = radius * (1 - eccentricity_squared) * np.sin(latitude)
        return np.stack([ring * np.cos(longitude), ring * np.sin(longitude), z], axis=-1)

    with np.errstate(invalid="ignore"):
        sides = position(0.5, 0) - position(-0.5, 0), position(0, 0.5) - position(0, -0.5)
        hectares = np.linalg.norm(np.cross(*sides), axis=-1) / _SQUARE_METRES_A_HECTARE
    known = np.isfinite(hectares)  # corners of a world map lie off the globe
    return np.where(known, hectares, np.median(hectares[known]) if known.any() else np.nan)
