import numpy as np
import pytest
import shapely
from affine import Affine
from rasterio.features import rasterize

from landclass.grid import Window
from landclass.truth.burning import centres_inside


@pytest.mark.parametrize("step", [1, 3])
@pytest.mark.parametrize("snapped", [False, True])
def test_each_polygon_gets_the_pixels_that_gdal_gives_it(step, snapped):
    rng = np.random.default_rng(0)
    corners = rng.uniform(-20, 420, (300, 1, 2)) + rng.normal(size=(300, 5, 2)) * rng.choice(
        [1, 8, 60, 200], (300, 1, 1)
    )
    polygons = shapely.convex_hull(
        shapely.multipoints(np.round(corners * 2) / 2 if snapped else corners)
    )
    rows, columns, owner = map(
        np.concatenate, zip(*centres_inside(polygons, Window(0, 0, 380, 400), step))
    )
    wrong = 0
    for at, polygon in enumerate(polygons):
        flipped = shapely.transform(polygon, lambda xy: xy * (1, -1))
        expected = rasterize([flipped], (380, 400), transform=Affine(1, 0, 0, 0, -1, 0))[
            ::step, ::step
        ]
        found = np.zeros_like(expected)
        np.add.at(found, (rows[owner == at] // step, columns[owner == at] // step), 1)
        wrong += np.count_nonzero(found != expected)
    # Thinning rescales the polygons, so a centre exactly on an edge may change sides.
    assert wrong <= (len(rows) // 1000 if snapped and step > 1 else 0)
