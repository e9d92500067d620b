"""The true ground area of pixels, in any coordinate system."""

import numpy as np

from landclass.grid import Grid, Window

# Within this, as in a UTM zone, an area is pixels times pixel size, as every GIS reports it.
_NEGLIGIBLE_DISTORTION = 0.005
_NODES = 65


class PixelAreas:
    """`uniform` is the hectares of any pixel, NaN if unknown, or None if they differ."""

    def __init__(self, grid: Grid) -> None:
        self.shape = grid.shape
        self.uniform: float | None = np.nan
        if grid.crs is None:
            return
        nominal = abs(grid.transform.determinant) * grid.crs.units_factor[1] ** 2 / 1e4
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
        """Each pixel's hectares, where they differ."""
        columns, rows = window.centres()
        across, down = (np.linspace(0.5, size - 0.5, _NODES) for size in self.shape[::-1])
        lines = np.array([np.interp(columns[0], across, line) for line in self._nodes])
        at = np.interp(rows, down, np.arange(_NODES))
        upper = np.minimum(at[:, 0].astype(int), _NODES - 2)
        return lines[upper] + (at - upper[:, None]) * np.diff(lines, axis=0)[upper]


def _ellipsoidal_hectares(grid: Grid) -> np.ndarray:
    """On a lattice of pixels: the cross product of their sides in Earth-centred coordinates."""
    from pyproj import CRS, Transformer

    crs = CRS.from_wkt(grid.crs.to_wkt())  # type: ignore[union-attr]
    geodetic, ellipsoid = crs.geodetic_crs, crs.ellipsoid
    assert geodetic is not None and ellipsoid is not None
    to_angles = Transformer.from_crs(crs, geodetic, always_xy=True)
    squashing = 1 - (ellipsoid.semi_minor_metre / ellipsoid.semi_major_metre) ** 2
    columns, rows = np.meshgrid(
        *(np.linspace(0.5, size - 0.5, _NODES) for size in grid.shape[::-1])
    )

    def position(across: float, down: float) -> np.ndarray:
        angles = to_angles.transform(*grid.to_map(columns + across, rows + down))
        longitude, latitude = np.array(angles) * geodetic.axis_info[0].unit_conversion_factor
        radius = ellipsoid.semi_major_metre / np.sqrt(1 - squashing * np.sin(latitude) ** 2)
        ring = radius * np.cos(latitude)
        return np.stack(
            [
                ring * np.cos(longitude),
                ring * np.sin(longitude),
                radius * (1 - squashing) * np.sin(latitude),
            ],
            -1,
        )

    with np.errstate(invalid="ignore"):
        sides = position(0.5, 0) - position(-0.5, 0), position(0, 0.5) - position(0, -0.5)
        hectares = np.linalg.norm(np.cross(*sides), axis=-1) / 1e4
    known = np.isfinite(hectares)  # corners of a world map lie off the globe
    return np.where(known, hectares, np.median(hectares[known]) if known.any() else np.nan)
