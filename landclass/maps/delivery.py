"""The grid on which a raster is delivered."""

from landclass.config.schema import GridConfig
from landclass.errors import InputError, concerning
from landclass.geometry.placement import Placement, delivery_grid, require_size
from landclass.grid import Grid, crs_name, parse_crs
from landclass.scenes.files import RasterFile


def output_grid(placement: Placement, wanted: GridConfig) -> Grid:
    """Choose the grid that `wanted` asks for, or else the scene's own, turned north-up."""
    with concerning("output"):
        if wanted.like is None:
            return delivery_grid(
                placement, parse_crs(wanted.crs) if wanted.crs else None, wanted.resolution
            )
        grid = RasterFile(wanted.like).grid
        require_size(*grid.shape, grid.resolution[0], grid.crs)
        if (grid.crs is None) != (placement.crs is None):
            raise InputError(
                f"{wanted.like} has {crs_name(grid.crs)}, but the scene has "
                f"{crs_name(placement.crs)}. Give both a coordinate system."
            )
        if not placement.overlaps(Placement(grid)):
            raise InputError(
                f"{wanted.like} does not overlap the scene. Choose another raster for 'like'."
            )
        return grid
