"""`output.features` writes what the classifier saw."""

import numpy as np
import pytest
import rasterio

import landclass
from tests.support import frame, read, refused, stripe_boxes, stripes, write_raster


@pytest.fixture
def config(tmp_path):
    values, _ = stripes()
    write_raster(tmp_path / "s.tif", values, ["blue", "green", "red", "nir"])
    frame(stripe_boxes("abc")).to_file(tmp_path / "train.gpkg")
    return {
        "scenes": [{"path": str(tmp_path / "s.tif")}],
        "training": {"path": str(tmp_path / "train.gpkg"), "field": "label"},
        "features": ["red", "ndvi"],
        "output": {"directory": str(tmp_path / "out"), "features": True, "report": False},
        "compute": {"chunk": 32},
    }


def test_bands_are_named_and_hold_the_features(config, tmp_path):
    landclass.run(config)
    red, nir = read(tmp_path / "s.tif", [3, 4]).astype(float)
    with rasterio.open(tmp_path / "out/s/features.tif") as file:
        assert file.descriptions == ("red", "ndvi")
        np.testing.assert_allclose(file.read(), [red, (nir - red) / (nir + red)], atol=1e-6)


def test_projected_features_give_the_same_map(config, tmp_path):
    landclass.run(config | {"features": [{"pca": 2}]})
    model = landclass.load_model(tmp_path / "out/s/model.json")
    seen = read(tmp_path / "out/s/features.tif", None)
    assert len(seen) == 2
    codes = model.legend.values[model.classifier.predict(seen.reshape(2, -1).T)]
    assert np.array_equal(codes, read(tmp_path / "out/s/classes.tif").ravel())
    lazy = landclass.classify(tmp_path / "s.tif", model, features=True)
    np.testing.assert_allclose(lazy["features"], seen, rtol=1e-5)


def test_it_goes_when_turned_off_and_spares_the_users_own(config, tmp_path):
    path = tmp_path / "out/s/features.tif"
    landclass.run(config)
    landclass.run(config | {"output": config["output"] | {"features": False}})
    assert not path.exists()
    write_raster(path, np.ones((4, 4), np.uint8))
    with refused("features.tif", "not written by a landclass run"):
        landclass.run(config)
    assert read(path).shape == (4, 4)
