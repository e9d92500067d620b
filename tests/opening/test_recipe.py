"""A model maps a scene as its run did, however the scene is handed to it."""

import numpy as np
import pytest
import rioxarray

import landclass
from tests import products
from tests.support import BANDS, box, frame, load, read, refused, write_raster

MASK = {"band": "fmask", "keep": [0]}


@pytest.fixture
def cloudy(project):
    """The last four rows are flagged as cloud, in a band whose clear value is the nodata value."""
    flags = np.zeros((1, 60, 60), "uint16")
    flags[:, 56:] = 4
    project.stacked = np.vstack([project.values, flags])
    project.path = project.scene(project.stacked, [*BANDS, "fmask"], nodata=0)
    project.expected = project.planted + 1
    project.expected[56:] = 0
    project.model = project.out / "model.json"
    return project


def test_a_band_mask_travels_to_paths_arrays_and_configs(cloudy):
    assert np.array_equal(cloudy.run(mask=MASK), cloudy.expected)
    assert load(cloudy.model)["format"] == 2
    for scene in (
        cloudy.path,
        landclass.open_scene(cloudy.path),
        landclass.open_scene(cloudy.path, mask=MASK).compute(),
        rioxarray.open_rasterio(cloudy.path),
        rioxarray.open_rasterio(cloudy.path, masked=True),
    ):
        assert np.array_equal(landclass.classify(scene, cloudy.model), cloudy.expected)
    again = cloudy.run(training=None, test=None, model=str(cloudy.model), output={"directory": "b"})
    assert np.array_equal(again, cloudy.expected)


@pytest.mark.parametrize("rows", [None, 58])
def test_a_mask_travels_from_open_scene(cloudy, rows):
    scene = landclass.open_scene(cloudy.path, mask=MASK)
    scene = scene[:, :rows] if rows else scene
    model = landclass.train(scene, cloudy.folder / "train.gpkg", "label")
    assert model.to_dict()["bands"] == BANDS
    assert np.array_equal(landclass.classify(cloudy.path, model), cloudy.expected)


def test_a_missing_mask_band_is_refused_and_each_remedy_works(cloudy, command):
    cloudy.run(mask=MASK)
    bare, out = cloudy.scene(cloudy.values, name="bare"), cloudy.folder / "m.tif"
    with refused("'fmask'", "--mask none"):
        landclass.classify(bare, cloudy.model)
    clouds = write_raster(cloudy.folder / "clouds.tif", cloudy.stacked[4])
    outline = cloudy.truth(frame([("cloud", box(56, 0, 4, 60))]), "outline")
    for mask, expected in [
        ("none", cloudy.planted + 1),
        (clouds, cloudy.expected),
        (outline, cloudy.expected),
    ]:
        assert command("classify", cloudy.model, bare, "-o", out, "--mask", mask).status == 0
        assert np.array_equal(read(out), expected)
    array = rioxarray.open_rasterio(bare)
    assert np.array_equal(landclass.classify(array, cloudy.model, mask=clouds), cloudy.expected)
    assert landclass.classify(array, cloudy.model, mask="none").values.all()
    unmasked = landclass.open_scene(bare, mask="none").compute()
    assert landclass.classify(unmasked, cloudy.model).values.all()
    saved = {"training": None, "test": None, "model": str(cloudy.model)}
    assert cloudy.run(scenes="bare.tif", mask="none", **saved).all()


def test_a_stated_band_mask_replaces_the_models(cloudy, command):
    cloudy.run(mask=MASK)
    out, mask = cloudy.folder / "m.tif", "{band: fmask, drop: [9]}"
    assert command("classify", cloudy.model, cloudy.path, "-o", out, "--mask", mask).status == 0
    assert read(out).all()


def test_band_names_travel_but_never_against_the_file(project):
    path = project.scene(project.values, None)
    expected = project.run(scenes={"path": "scene.tif", "bands": BANDS})
    reordered = project.scene(project.values[::-1], BANDS[::-1], "reordered")
    for scene in path, reordered, rioxarray.open_rasterio(path), rioxarray.open_rasterio(reordered):
        assert np.array_equal(landclass.classify(scene, project.out / "model.json"), expected)


def test_a_sensor_and_a_resolution_travel(project):
    path = project.scene(project.values, ["B2", "B3", "B4", "B5"])
    expected = project.run(scenes={"path": "scene.tif", "sensor": "oli", "resolution": 60})
    assert expected.shape == (30, 30)
    for scene in path, rioxarray.open_rasterio(path):
        assert np.array_equal(landclass.classify(scene, project.out / "model.json"), expected)


def test_nodata_travels_unless_the_file_states_another(project):
    project.values[:, 56:] = 7
    path = project.scene(project.values, nodata=65535)
    expected = project.run(scenes={"path": "scene.tif", "nodata": 7})
    assert not expected[56:].any()
    model = project.out / "model.json"
    for scene in path, rioxarray.open_rasterio(path), project.scene(project.values, name="bare"):
        assert np.array_equal(landclass.classify(scene, model), expected)
    project.values[:, :1] = 9
    classes = landclass.classify(project.scene(project.values, name="other", nodata=9), model)
    assert classes.values.all(axis=1).tolist() == [False] + [True] * 59


def test_a_stacks_members_keep_their_masks(cloudy):
    cloudy.scene(cloudy.values // 2, name="sep")
    members = {"may": {"path": "scene.tif", "mask": MASK}, "sep": "sep.tif"}
    assert np.array_equal(cloudy.run(scenes={"name": "scene", "stack": members}), cloudy.expected)
    stack = landclass.open_scene(stack={"may": cloudy.path, "sep": cloudy.folder / "sep.tif"})
    assert np.array_equal(landclass.classify(stack, cloudy.model), cloudy.expected)


def test_what_belongs_to_one_scene_stays_behind(project):
    project.truth(frame([("cloud", box(56, 0, 4, 60))]), "outline")
    assert not project.run(mask={"polygons": "outline.gpkg"}).all()
    assert project.file("model")["format"] == 1
    assert landclass.classify(project.folder / "scene.tif", project.out / "model.json").values.all()


def test_scaling_travels_from_open_scene_and_applies_once(project):
    path = project.folder / "scene.tif"
    scaled = landclass.open_scene(path, corrections=[{"scale": {"gain": 0.0001}}])
    landclass.train(scaled, project.folder / "train.gpkg", "label").save(project.folder / "m.json")
    for scene in path, scaled, scaled.compute(), landclass.open_scene(path):
        classes = landclass.classify(scene, project.folder / "m.json")
        assert np.array_equal(classes, project.planted + 1)


def test_an_offset_travels_only_to_products_that_declare_the_same(project):
    values = np.vstack([project.values, project.values[:2] + 50]) // 4
    (project.folder / "a").mkdir()
    item = products.stac_item(project.folder / "a", values)
    scene = landclass.open_scene(item, offset=0)
    model = landclass.train(scene, project.folder / "train.gpkg", "label", features=BANDS)
    assert np.array_equal(landclass.classify(item, model), project.planted + 1)
    (project.folder / "b").mkdir()
    other = products.stac_item(project.folder / "b", values + 2000, offset=-0.2)
    assert np.array_equal(landclass.classify(other, model), project.planted + 1)
