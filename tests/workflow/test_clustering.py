"""Clusters of synthetic scenes, against planted classes and scikit-learn."""

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import landclass
from tests.support import read, refused, write_raster

PLANTED = np.tile(np.arange(3).repeat(20), (60, 1))


def planted_scene(path, seed=0):
    noise = np.random.default_rng(seed).normal(0, 5, (3, 60, 60))
    values = (100 + 100 * PLANTED + noise).astype("float32")
    values[:, :2] = np.nan
    write_raster(path, values, ["red", "green", "blue"])
    return path


@pytest.mark.parametrize("method", ["kmeans", "mixture"])
def test_planted_classes_are_found_from_dark_to_bright(tmp_path, method):
    scene = planted_scene(tmp_path / "s.tif")
    with pytest.warns(landclass.LandclassWarning, match="120 pixels"):
        found = landclass.cluster(scene, tmp_path / "c.tif", k=3, method=method)
    codes = read(found.path)
    assert (codes[2:] == PLANTED[2:] + 1).all() and (codes[:2] == 0).all()
    assert found.pixels.tolist() == [58 * 20] * 3
    np.testing.assert_allclose(found.means[:, 0], [100, 200, 300], atol=1)
    assert found.report.read_text().count("The spectrum of") == 3


def test_features_are_standardised_and_chunks_do_not_count(tmp_path):
    rng = np.random.default_rng(1)
    values = np.stack(
        [rng.normal(0, 1000, (60, 60)), (PLANTED > 0) + rng.normal(0, 0.01, (60, 60))]
    )
    write_raster(tmp_path / "s.tif", values.astype("float32"))
    first = landclass.cluster(tmp_path / "s.tif", tmp_path / "a.tif", k=2)
    second = landclass.cluster(tmp_path / "s.tif", tmp_path / "b.tif", k=2, chunk=16, workers=2)
    table = values.reshape(2, -1).T
    peer = KMeans(2, n_init=5, random_state=0).fit_predict(table / table.std(axis=0))
    assert adjusted_rand_score(peer, read(first.path).ravel()) == 1
    assert (read(first.path) == read(second.path)).all()


def test_a_series_is_told_apart_by_its_timing(tmp_path):
    rng = np.random.default_rng(0)
    for month in range(3):
        values = 0.2 + 0.6 * (month == PLANTED) + rng.normal(0, 0.02, (1, 60, 60))
        write_raster(tmp_path / f"s_2021-0{month + 4}-01.tif", values.astype("float32"), ["ndvi"])
    found = landclass.cluster(tmp_path / "s_*.tif", tmp_path / "c.tif", k=3)
    assert adjusted_rand_score(PLANTED.ravel(), read(found.path).ravel()) == 1


@pytest.mark.filterwarnings("ignore::landclass.LandclassWarning")
def test_named_clusters_serve_as_training(tmp_path):
    scene = planted_scene(tmp_path / "s.tif")
    found = landclass.cluster(scene, tmp_path / "c.tif", k=3)
    landclass.recode(found.path, tmp_path / "n.tif", merge={"water": [1], "land": [2, 3]})
    model = landclass.train(scene, tmp_path / "n.tif")
    codes = {item.name: item.code for item in model.legend}
    expected = np.where(PLANTED == 0, codes["water"], codes["land"])
    assert (landclass.classify(scene, model).values[2:] == expected[2:]).all()


def test_bad_input_is_refused_and_nothing_is_lost(tmp_path):
    scene, output = tmp_path / "s.tif", tmp_path / "c.tif"
    write_raster(scene, PLANTED[None].astype("float32") + 1)
    with refused("k", "2 to 250"):
        landclass.cluster(scene, output, k=1)
    with refused("method", "kmeans"):
        landclass.cluster(scene, output, method="isodata")
    with refused("3 different pixels", "k to 3"):
        landclass.cluster(scene, output, k=4)
    with refused("is an input"):
        landclass.cluster(scene, scene, k=2, force=True)
    (tmp_path / "c_report.html").write_text("mine")
    with refused("exists already", "--force"):
        landclass.cluster(scene, output, k=2)
    landclass.cluster(scene, output, k=2, force=True)
    assert len(landclass.cluster(scene, output, k=3).legend) == 3
