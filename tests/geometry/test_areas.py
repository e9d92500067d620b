"""Ground areas of pixels."""

import pytest
from affine import Affine
from rasterio.crs import CRS

from landclass.geometry.areas import PixelAreas
from landclass.grid import Grid


def test_a_pixel_in_feet_is_measured_in_hectares():
    grid = Grid((10, 10), Affine(100, 0, 2_000_000, 0, -100, 700_000), CRS.from_epsg(2264))
    survey_foot = 1200 / 3937
    assert PixelAreas(grid).uniform == pytest.approx((100 * survey_foot) ** 2 / 10_000)
