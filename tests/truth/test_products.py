"""A synthetic land-cover product as training data."""

import numpy as np
import pytest
import rasterio
from affine import Affine

from landclass.grid import compose
from landclass.truth import rasters
from tests.support import CRS, TRANSFORM, refused

TRAINING = {"path": "cover.tif", "field": None}


@pytest.fixture
def cover(project):
    """A tile of 36,000² pixels that has the scene's stripes, and a class beyond the scene."""
    transform = compose(TRANSFORM, Affine.translation(-20_000, -20_000))
    layout = {"tiled": True, "sparse_ok": True, "nodata": 0, "crs": CRS, "transform": transform}
    path = project.folder / "cover.tif"
    with rasterio.open(path, "w", "GTiff", 36_000, 36_000, 1, dtype="uint8", **layout) as file:
        file.write_colormap(1, {10: (1, 2, 3), 20: (0, 100, 0), 30: (0, 0, 200)})
        file.update_tags(legend="10  crop\n20  forest\n30  water\n70  snow")
        file.write((10 * project.planted + 10).astype("uint8"), 1, window=((20_000, 20_060),) * 2)
        file.write(np.full((9, 9), 70, "uint8"), 1, window=((0, 9),) * 2)
    return project


@pytest.mark.parametrize(("spatial", "lost"), [(None, 2 * 8 * 10), ({"majority": 3}, 2 * 10 * 12)])
def test_training_gives_way_to_the_test(cover, spatial, lost):
    assert (cover.run(training=TRAINING, spatial=spatial) == 10 * cover.planted + 10).all()
    assert cover.file("model")["training"]["pixels"] == [1200 - lost] * 3
    assert not any(cover.file("accuracy")["left_out"].values())
    with rasterio.open(cover.out / "classes.tif") as file:
        assert file.colormap(1)[10][:3] == (1, 2, 3)


def test_a_class_of_one_patch_is_cross_validated_on_a_bounded_sample(cover, monkeypatch):
    monkeypatch.setattr(rasters, "_NODES", 1000)
    cover.run(training=TRAINING, test=None)
    accuracy = cover.file("accuracy")
    assert accuracy["untested"] == [] and accuracy["units"] > 50 and accuracy["overall"] == 1
    assert cover.file("model")["training"]["pixels"] == [300] * 3


def test_the_users_classes_win(cover):
    classes = {"land": {"from": [10, "forest", 70]}, "lake": {"code": 30}, "snow": "white"}
    mapped = cover.run(training=TRAINING | {"erode": 1}, classes=classes)
    assert (mapped == np.array([10, 10, 30])[cover.planted]).all()
    assert [item["name"] for item in cover.file("accuracy")["classes"]] == ["land", "lake"]
    mapped = cover.run(training=TRAINING | {"ignore": [20, "snow"]})
    assert set(np.unique(mapped)) == {10, 30}
    assert cover.file("accuracy")["overall"] == 1


def test_a_pool_keeps_its_blocks_and_lends_to_a_scene_beyond_the_product(cover):
    far = compose(TRANSFORM, Affine.translation(17_000, 0))
    cover.scene(cover.values, name="twin")
    cover.scene(cover.values, name="far", transform=far)
    with refused("cover.tif", "do not overlap"):
        cover.run(scenes="far.tif", training=TRAINING, test=None)
    scenes = ["far.tif", "scene.tif", "twin.tif"]
    mapped = cover.run(scenes=scenes, training=TRAINING | {"scope": "batch"}, test=None)
    assert (mapped == 10 * cover.planted + 10).all()
    assert cover.file("accuracy")["units"] > 50
