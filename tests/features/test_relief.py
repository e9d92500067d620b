"""Slope and aspect against gdaldem, and against planes of known tilt."""

import shutil
import subprocess

import numpy as np
import pytest
from affine import Affine
from pyproj import Geod, Transformer
from scipy.ndimage import gaussian_filter

import landclass
from landclass.features import FeatureScene, make_feature
from landclass.scenes.arrays import to_scene
from tests.support import TRANSFORM, box, frame, read, refused, write_raster


def computed(scene, *specs):
    return FeatureScene(to_scene(scene), [make_feature(spec) for spec in specs])


def dem_of(path, heights, **profile):
    return landclass.open_scene(write_raster(path, heights.astype("float32"), ["dem"], **profile))


def hills():
    return 500 + 900 * gaussian_filter(np.random.default_rng(0).normal(size=(50, 70)), 3)


@pytest.mark.skipif(not shutil.which("gdaldem"), reason="gdaldem is not installed")
def test_slope_and_aspect_agree_with_gdaldem(tmp_path):
    dem = dem_of(tmp_path / "dem.tif", hills())
    for kind in "slope", "aspect":
        subprocess.run(["gdaldem", kind, "-q", "dem.tif", "out.tif"], cwd=tmp_path, check=True)
        ours = computed(dem, f"{kind}(dem)").read()[0]
        difference = (ours - read(tmp_path / "out.tif") + 180) % 360 - 180
        # gdaldem takes UTM's metres and north for true ones.
        assert np.abs(difference[1:-1, 1:-1]).max() < 0.05


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:4326", Affine(0.0004, 0, 10, 0, -0.0003, 60)),
        ("EPSG:3857", Affine(40, 0, 1e6, 0, -40, 8e6)),
        ("EPSG:2264", Affine(100, 0, 2e6, 0, -100, 7e5)),  # in feet
        ("EPSG:32617", Affine(24, 18, 700_000, 18, -24, 4e6)),  # rotated
    ],
)
def test_a_plane_keeps_its_tilt_on_any_grid_and_beside_gaps(tmp_path, crs, transform):
    rows, columns = np.mgrid[:30, :40] + 0.5
    x = transform.a * columns + transform.b * rows + transform.c
    y = transform.d * columns + transform.e * rows + transform.f
    lon, lat = Transformer.from_crs(crs, 4326, always_xy=True).transform(x, y)
    origin = np.full_like(lon, lon[15, 20]), np.full_like(lat, lat[15, 20])
    bearing, _, metres = Geod(ellps="WGS84").inv(*origin, lon, lat)
    heights = 900 - np.tan(np.radians(20)) * metres * np.cos(np.radians(bearing - 120))
    heights[10:13, 10:14] = np.nan
    dem = dem_of(tmp_path / "dem.tif", heights, crs=crs, transform=transform)
    found = computed(dem, {"slope": "dem"}, "Aspect( dem )", "northness(dem)", "eastness(dem)")
    for plane, expected in zip(found.read(), [20, 120, -0.5, 0.866]):
        np.testing.assert_allclose(plane, np.where(np.isnan(heights), np.nan, expected), rtol=2e-3)


def test_a_degree_of_longitude_shortens_within_one_scene(tmp_path):
    transform = Affine(0.1, 0, 0, 0, -0.1, 70)
    dem = dem_of(
        tmp_path / "dem.tif",
        np.tile(100.0 * np.arange(1, 6), (300, 1)),
        transform=transform,
        crs="EPSG:4326",
    )
    latitudes = 70 - 0.1 * (np.arange(300) + 0.5)
    *_, widths = Geod(ellps="WGS84").inv(np.zeros(300), latitudes, np.full(300, 0.1), latitudes)
    slopes = computed(dem, "slope(dem)").read()[0, :, 2]
    np.testing.assert_allclose(slopes, np.degrees(np.arctan(100 / widths)), rtol=2e-3)


def test_windows_never_change_the_values(tmp_path):
    heights = hills()
    heights[np.random.default_rng(1).random(heights.shape) < 0.05] = np.nan
    scene = computed(dem_of(tmp_path / "dem.tif", heights), "slope(dem)", "aspect(dem)")
    whole = scene.read()
    for window in scene.grid.window.tiles(7, 23):
        np.testing.assert_array_equal(
            scene.read(window), whole[:, *window.within(scene.grid.window)]
        )


def test_level_ground_is_kept(tmp_path):
    dem = dem_of(tmp_path / "dem.tif", np.tile([5.0] * 9 + [9], (8, 1)))
    found = computed(dem, "slope(dem)", "aspect(dem)", "northness(dem)").read()
    assert found[:, 3, 3].tolist() == [0, -1, 0]


def ramp_stack(folder, size):
    """Noise, and a coarser DEM that rises by 0.1 for 900 m and by 0.5 after that."""
    folder.mkdir()
    shape = 1200 // size, 1800 // size
    noise = np.random.default_rng(0).normal(100, 5, (2, *shape)).astype("float32")
    fine, coarse = (Affine(side, 0, TRANSFORM.c, 0, -side, TRANSFORM.f) for side in (size, 60))
    east = 60 * (np.arange(30) + 0.5)
    heights = np.tile(100 + 0.1 * east + 0.4 * np.maximum(east - 900, 0), (20, 1))
    members = {
        "image": write_raster(folder / "image.tif", noise, ["red", "nir"], transform=fine),
        "dem": write_raster(folder / "dem.tif", heights.astype("float32"), transform=coarse),
    }
    return landclass.open_scene(stack=members)


def test_a_coarser_dem_gives_no_terraces(tmp_path):
    slopes = computed(ramp_stack(tmp_path / "a", 10), "slope(dem)").read()[0]
    np.testing.assert_allclose(slopes[:, 10:80], np.degrees(np.arctan(0.1)), atol=0.02)


def test_a_saved_model_measures_slopes_on_the_new_scenes_grid(tmp_path):
    truth = frame(
        (label, box(top, left, 8, 10))
        for label, left in [("gentle", 8), ("steep", 42)]
        for top in (4, 24)
    )
    model = landclass.train(
        ramp_stack(tmp_path / "a", 30),
        truth,
        field="label",
        features=["image.red", "slope(dem)"],
        classifier="random_forest",
    )
    model.save(tmp_path / "model.json")
    model = landclass.load_model(tmp_path / "model.json")
    codes = landclass.classify(ramp_stack(tmp_path / "b", 10), model).values
    assert (codes[:, 10:80] == 1).mean() > 0.99
    assert (codes[:, 100:170] == 2).mean() > 0.99


@pytest.mark.parametrize("text", ["slope(dem) / 90", "slope"])
def test_other_spellings_get_the_right_one(text):
    with refused("slope(dem)"):
        make_feature(text).bind(["dem"])


def test_min_and_max_take_any_number_of_arguments():
    values = np.random.default_rng(0).normal(size=(4, 5, 6))
    by_band = dict(zip("abcd", values))
    for name, expected in ("min", values.min(axis=0)), ("max", values.max(axis=0)):
        feature = make_feature(f"{name}(a, b, c, d)").bind(list(by_band))
        np.testing.assert_array_equal(feature.compute(by_band), expected)
    with refused("no arguments"):
        make_feature("a + max()").bind(["a"])
