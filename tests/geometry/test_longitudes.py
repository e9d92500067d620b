"""Shapes and grids at the far meridian and the poles, against each pixel centre."""

import numpy as np
import pytest
import shapely
from affine import Affine
from pyproj import Transformer
from rasterio.crs import CRS

from landclass.geometry.areas import PixelAreas
from landclass.geometry.placement import Placement, delivery_grid
from landclass.geometry.warp import Warp
from landclass.grid import Grid
from landclass.truth.regions import Region
from tests.support import frame, stripe_boxes


def place(shape, size, west, north, epsg):
    return Placement(Grid(shape, Affine(size, 0, west, 0, -size, north), CRS.from_epsg(epsg)))


SLOVENIA = place((40, 40), 0.01, 15, 46, 4326)
FIJI = place((40, 40), 0.01, 179.8, -16, 4326)
FIJI_UTM = place((40, 40), 1000, 800_000, 8_230_000, 32760)
WORLD = place((90, 180), 2, -180, 90, 4326)
WORLD_FROM_0 = place((90, 180), 2, 0, 90, 4326)
POLE = place((120, 120), 1000, -60_000, 60_000, 3031)
POLAR_CAP = place((20, 360), 1, -180, -70, 4326)


def centres(placement, epsg):
    grid = placement.grid
    x, y = grid.to_map(*np.broadcast_arrays(*grid.window.centres()))
    return Transformer.from_crs(grid.crs.to_wkt(), epsg, always_xy=True).transform(x, y)


def masked(placement, shape, epsg):
    return Region(frame([("", shape)], epsg), None, None, placement, outside=False).read()[0] == 1


@pytest.mark.parametrize("epsg", [4326, 4269])
@pytest.mark.parametrize(
    ("placement", "west", "south", "east", "north"),
    [
        (SLOVENIA, -170, 30, 15.2, 60),
        (SLOVENIA, -170, 45.8, -160, 50),
        (SLOVENIA, -180, -90, 180, 90),
        (SLOVENIA, -179, -60, 179, 80),
        (SLOVENIA, -180, 45.8, 180, 50),
        (SLOVENIA, 179.9, 45.7, -179.9, 45.9),
        (FIJI, 179.9, -16.3, -179.9, -16.1),
        (FIJI, -180, -16.3, -179.9, -16.1),
        (FIJI_UTM, 179.9, -16.3, -179.9, -16.1),
        (WORLD, 170, 0, 190, 20),
        (WORLD_FROM_0, -10, 0, 10, 20),
        (POLE, -180, -90, 180, -89.7),
        (POLE, 100, -89.9, 250, -89.6),
    ],
)
def test_a_box_in_degrees_masks_what_it_holds(placement, west, south, east, north, epsg):
    x, y = centres(placement, 4326)
    width = (east - west) % 360 or 360
    expected = ((x - west) % 360 < width) & (y > south) & (y < north)
    found = masked(placement, shapely.box(west, south, east, north), epsg)
    assert (found != expected).sum() <= 0.01 * expected.sum()


@pytest.mark.parametrize(
    ("placement", "shape", "epsg"),
    [
        (POLAR_CAP, shapely.box(-9e5, -7e5, 8e5, 6e5), 3031),
        (POLAR_CAP, shapely.Point(0, 0).buffer(15e5) - shapely.Point(0, 0).buffer(7e5), 3031),
        (POLAR_CAP, shapely.box(-5e5, -18e5, 5e5, -6e5), 3031),
        (WORLD, shapely.box(3e5, 7e6, 15e5, 9e6), 32760),
    ],
)
def test_a_projected_polygon_may_ring_the_pole_or_cross_the_seam(placement, shape, epsg):
    expected = shapely.contains_xy(shape, *centres(placement, epsg))
    assert expected.sum() > 30
    assert (masked(placement, shape, epsg) != expected).sum() <= 0.02 * expected.sum()


@pytest.mark.parametrize("scene", [POLE, place((120, 120), 1000, -20_000, 90_000, 3413)])
def test_a_polar_scene_keeps_its_area_in_degrees(scene):
    grid = delivery_grid(scene, CRS.from_epsg(4326), 0.03)
    values = Warp(scene, Placement(grid)).resample(
        grid.window, lambda window: np.ones((1, *window.shape), np.float32), 1
    )
    hectares = PixelAreas(grid)(grid.window)[values[0] == 1].sum()
    assert hectares == pytest.approx(PixelAreas(scene.grid)(scene.grid.window).sum(), rel=0.01)


@pytest.mark.parametrize("bounds", [(-3e4, -2e4, 4e4, 3e4), (-1e4, -5e4, 1e4, -3e4)])
def test_a_polar_polygon_that_was_saved_in_degrees(bounds):
    shape = shapely.box(*bounds)
    saved = frame([("", shape.segmentize(500))], 3031).to_crs(4326).geometry[0]
    assert (masked(POLE, saved, 4326) == shapely.contains_xy(shape, *centres(POLE, 3031))).all()


def test_a_warp_does_not_interpolate_across_the_seam():
    source = place((1800, 3600), 0.1, -180, 90, 4326)
    target = place((100, 100), 1000, 771_300, 8_230_000, 32760)

    def columns(window):
        return np.broadcast_to(np.arange(window.left, window.right, 1.0), (1, *window.shape))

    found = Warp(source, target).resample(target.grid.window, columns, 1)[0]
    assert (found == np.floor((centres(target, 4326)[0] + 180) / 0.1)).mean() > 0.999


def test_truth_in_degrees_is_used_near_a_pole(project):
    transform = Affine(1000, 0, -30_000, 0, -1000, 30_000)
    project.scene(project.values, crs="EPSG:3031", transform=transform)
    truth = frame(stripe_boxes(["crop", "forest", "water"]))
    moved = truth.translate(-500_900, -3_999_100).scale(100 / 3, 100 / 3, origin=(0, 0))
    truth = truth.set_geometry(moved.segmentize(500)).set_crs(3031, allow_override=True)
    project.truth(truth.to_crs(4326))
    assert (project.run(test=None) == project.planted + 1).all()
    assert project.file("run")["training"]["pixels"] == [160, 160, 160]
