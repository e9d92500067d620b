"""The shipped configs, on the real scene."""

import shutil

import geopandas
import numpy as np
import pytest
import rasterio
import spectral
from rasterio.features import rasterize
from rasterio.warp import reproject
from sklearn.metrics import cohen_kappa_score, confusion_matrix

import landclass
from tests.support import ROOT, SAMPLE, load, read


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    shutil.copytree(ROOT / "configs", folder / "configs")
    shutil.copytree(SAMPLE, folder / "sample_scenes")
    for name in "raleigh", "raleigh_rotated", "raleigh_hook":
        landclass.run(folder / "configs" / f"{name}.yaml")
    return folder / "out"


def burnt(name):
    with rasterio.open(SAMPLE / "raleigh.tif") as scene:
        values, polygons = scene.read(), geopandas.read_file(SAMPLE / name)
        codes = rasterize(
            zip(polygons.geometry, polygons["id"]), scene.shape, transform=scene.transform
        )
    return values, codes * values.all(axis=0)


def test_the_map_equals_spectral_pythons(out):
    values, codes = burnt("raleigh_train.gpkg")
    image = np.moveaxis(values, 0, -1).astype(float)
    peer = spectral.GaussianClassifier(spectral.create_training_classes(image, codes))
    expected = peer.classify_image(image) * values.all(axis=0)
    assert np.count_nonzero(expected) == 135_092
    assert np.array_equal(read(out / "raleigh/classes.tif"), expected)


def test_the_accuracy_equals_scikit_learns(out):
    _, codes = burnt("raleigh_test.gpkg")
    mapped, reference = read(out / "raleigh/classes.tif")[codes > 0], codes[codes > 0]
    figures = load(out / "raleigh/accuracy.json")
    assert figures["matrix"] == confusion_matrix(mapped, reference).tolist()
    assert figures["kappa"] == pytest.approx(cohen_kappa_score(mapped, reference))
    assert figures["overall"] > 0.6


def test_every_output_is_there(out):
    names = (
        "accuracy.json classes.qml classes.tif classes.tif.aux.xml error_matrix.csv map.png "
        "model.json report.html run.json"
    )
    assert sorted(path.name for path in (out / "raleigh").iterdir()) == names.split()


def test_the_rotated_copy_lands_on_the_same_ground(out):
    with (
        rasterio.open(out / "raleigh-rotated/classes.tif") as turned,
        rasterio.open(out / "raleigh/classes.tif") as own,
    ):
        assert turned.transform.b == turned.transform.d == 0
        assert turned.res == (28.5, 28.5)
        moved = np.zeros(own.shape, "uint8")
        reproject(rasterio.band(turned, 1), moved, dst_transform=own.transform, dst_crs=turned.crs)
        expected = own.read(1)
    both = (moved > 0) & (expected > 0)

    def agreement(shift):
        return np.mean((np.roll(moved, shift, (0, 1)) == expected)[both])

    assert agreement((0, 0)) > 0.7  # resampled twice, and trained on other pixels
    assert all(
        agreement(shift) < agreement((0, 0)) - 0.03 for shift in [(0, 1), (1, 0), (0, -1), (-1, 0)]
    )


def test_the_example_hook_records_its_haze(out):
    values = read(SAMPLE / "raleigh.tif")
    haze = load(out / "raleigh-hook/run.json")["corrections"][0]["fitted"]["haze"]
    assert haze[0] == np.percentile(values[values > 0], 1)


def test_the_original_data_names_the_swallowed_class():
    with pytest.raises(landclass.InputError, match=r"agriculture.*swir2.*ignore: \[agriculture\]"):
        landclass.train(SAMPLE / "raleigh.tif", SAMPLE / "raleigh_train.gpkg", field="label")
