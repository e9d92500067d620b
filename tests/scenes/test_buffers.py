"""Widened masks, against SciPy's distance transform."""

import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

import landclass
from tests.support import BANDS, box, frame, write_raster


def near(flagged, radius):
    return distance_transform_edt(~flagged) <= radius


def gaps(path, **keys):
    return np.isnan(landclass.open_scene(path, **keys).values[0])


@pytest.fixture
def cloudy(project):
    """A scene with an SCL band, specks of cloud and shadow, and fill along its left edge."""
    scl = np.random.default_rng(1).choice([4, 3, 9], (60, 60), p=[0.99, 0.005, 0.005])
    scl[:, :3] = 0
    values = np.concatenate([project.values, scl[None].astype("uint16")])
    values[:, :, :3] = 0
    return project.scene(values, [*BANDS, "SCL"], nodata=0), scl


@pytest.mark.parametrize(("radius", "chunk"), [(1, None), (1.5, 16), (2, 7), (5, 16)])
@pytest.mark.parametrize("rule", [{"drop": [0, 3, 9]}, {"keep": [4]}])
def test_clouds_are_widened_and_fill_is_not_under_any_chunks(cloudy, radius, chunk, rule):
    path, scl = cloudy
    found = gaps(path, mask={"band": "SCL", **rule, "buffer": radius}, chunk=chunk)
    assert np.array_equal(found, near(np.isin(scl, [3, 9]), radius) | (scl == 0))


def test_a_zero_that_means_cloud_is_widened(project):
    clear = np.ones((60, 60), "uint8")
    clear[30, 30] = 0
    mask = {"path": write_raster(project.folder / "clear.tif", clear), "keep": [1], "buffer": 3}
    assert np.array_equal(gaps(project.folder / "scene.tif", mask=mask), near(clear == 0, 3))


def test_polygons_are_widened(project):
    frame([("cloud", box(10, 10, 2, 2))]).to_file(project.folder / "cloud.gpkg")
    inside = np.zeros((60, 60), bool)
    inside[10:12, 10:12] = True
    mask = {"polygons": project.folder / "cloud.gpkg", "buffer": 2}
    assert np.array_equal(gaps(project.folder / "scene.tif", mask=mask), near(inside, 2))


def test_a_buffer_alone_widens_a_products_quality_band(cloudy, project):
    _, scl = cloudy
    assets = {}
    for band, values in {"red": project.values[2], "scl": scl.astype("uint8")}.items():
        assets[band] = {"href": str(write_raster(project.folder / f"{band}.tif", values))}
    item = {"type": "Feature", "id": "a", "properties": {}, "assets": assets}
    expected = near(np.isin(scl, [3, 9]), 2) | (scl == 0)
    assert np.array_equal(gaps(item, mask={"buffer": 2}, chunk=16), expected)


def test_a_buffer_with_nothing_to_widen_warns(project):
    with pytest.warns(landclass.LandclassWarning, match="widens nothing"):
        landclass.open_scene(project.folder / "scene.tif", mask={"buffer": 2})


def test_the_buffer_is_counted_and_travels_with_a_model(cloudy, project):
    _, scl = cloudy
    clouds = np.isin(scl, [3, 9])
    project.run(mask={"band": "SCL", "drop": [0, 3, 9], "buffer": 2})
    shares = project.file("run")["masked"]["band 'SCL'"]
    added = near(clouds, 2) & (scl == 4)
    assert shares == pytest.approx({"masked": clouds.mean(), "fill": 0.05, "buffer": added.mean()})
    model = str(project.out / "model.json")
    again = project.run(model=model, training=None, output={"directory": "again"})
    assert np.array_equal(again == 0, near(clouds, 2) | (scl == 0))


@pytest.mark.parametrize("as_array", [False, True])
def test_a_buffer_alone_travels_with_a_model_to_files_and_arrays(cloudy, project, as_array):
    path, scl = cloudy
    mask = [{"band": "SCL", "drop": [0, 3, 9]}, {"buffer": 2}]
    masked = landclass.open_scene(path, mask=mask)
    model = landclass.train(masked, project.folder / "train.gpkg", field="label")
    model.save(project.folder / "model.json")
    scene = landclass.open_scene(path).load() if as_array else path
    classes = landclass.classify(scene, project.folder / "model.json").values
    assert np.array_equal(classes == 0, near(np.isin(scl, [3, 9]), 2) | (scl == 0))
