import math

import numpy as np
import pytest
import rasterio
from scipy.ndimage import gaussian_filter

import landclass
from tests import products
from tests.support import (
    BANDS,
    SAMPLE,
    TRANSFORM,
    box,
    frame,
    read,
    refused,
    shared,
    stripes,
    write_raster,
)


def test_scale_takes_numbers_lists_and_mappings(project):
    options = {"gain": [1, 2, 3, 4], "offset": {"red": -5}}
    scene = landclass.open_scene(project.folder / "scene.tif", corrections=[{"scale": options}])
    assert np.array_equal(scene.T, project.values.T * [1, 2, 3, 4] - [0, 0, 5, 0])
    with refused("gain", "2 values"):
        project.run(corrections=[{"scale": {"gain": [1, 2]}}])


@pytest.mark.parametrize(
    ("correction", "words"),
    [("toa", "no calibration"), ("cost", "sun:"), ({"terrain": "absent.tif"}, "no such file")],
)
def test_what_a_correction_lacks_is_named(project, correction, words):
    with refused(words):
        project.run(corrections=[correction])


def test_an_empirical_line_recovers_planted_reflectance(project):
    truth = project.values * 1e-4 - 0.02
    targets = frame([("target", box(5, left, 10, 10)) for left in (5, 25, 45)])
    for band, plane in zip(BANDS, truth):
        targets[band.upper()] = [plane[5:15, left : left + 10].mean() for left in (5, 25, 45)]
    steps = [{"empirical_line": str(project.truth(targets, "targets"))}]
    np.testing.assert_allclose(
        landclass.open_scene(project.folder / "scene.tif", corrections=steps), truth, atol=1e-6
    )
    project.truth(targets.assign(RED=targets["RED"] * 100), "targets")
    with refused("RED", "percent"):
        project.run(corrections=steps)
    project.truth(targets[:1], "targets")
    with refused("two or more targets"):
        project.run(corrections=steps)


def test_terrain_flattens_a_planted_illumination(tmp_path):
    rows, columns = np.mgrid[:80, :90]
    east, north = columns * 30.0, rows * -30.0
    heights = 120 * np.sin(east / 400) * np.cos(north / 500)
    to_east, to_north = (
        0.3 * np.cos(east / 400) * np.cos(north / 500),
        -0.24 * np.sin(east / 400) * np.sin(north / 500),
    )
    slope, aspect = np.arctan(np.hypot(to_east, to_north)), np.arctan2(-to_east, -to_north)
    zenith, azimuth = math.radians(55), math.radians(140)
    cosine = math.cos(zenith) * np.cos(slope) + math.sin(zenith) * np.sin(slope) * np.cos(
        azimuth - aspect
    )
    path = write_raster(
        tmp_path / "s.tif", np.array([200 * (cosine + 0.4), 100 * (cosine + 1)], "float32")
    )
    options = {
        "sun": {"elevation": 35, "azimuth": 140},
        "corrections": [{"terrain": write_raster(tmp_path / "dem.tif", heights)}],
    }
    whole, split = (
        landclass.open_scene(path, chunk=chunk, **options).values for chunk in (100, 13)
    )
    assert np.array_equal(whole, split)
    np.testing.assert_allclose(
        whole.T / [200 * (math.cos(zenith) + 0.4), 100 * (math.cos(zenith) + 1)], 1, atol=0.015
    )


def test_normalise_finds_the_line_in_spite_of_change(tmp_path):
    rng = np.random.default_rng(0)
    ground = gaussian_filter(rng.normal(0, 2000, (4, 150, 150)), (0, 2, 2)) + 2000
    later = (
        ground * np.reshape([0.8, 0.9, 1.1, 1.3], (4, 1, 1)) + 300 + rng.normal(0, 8, ground.shape)
    )
    later[:, :50] = later[:, 100:][::-1] + 500
    reference, path = (
        write_raster(tmp_path / name, v.astype("float32"))
        for name, v in (("a.tif", ground), ("b.tif", later))
    )
    whole, split = (
        landclass.open_scene(path, chunk=chunk, corrections=[{"normalise": reference}]).values
        for chunk in (150, 37)
    )
    assert np.array_equal(whole, split)
    assert np.abs(whole - ground)[:, 50:].mean() < 8
    write_raster(reference, rng.permutation(ground, axis=1).astype("float32"))
    with refused("do not follow"):
        landclass.open_scene(path, corrections=[{"normalise": reference}])


@pytest.mark.parametrize("remedy", ["dos1", "normalise"])
def test_a_model_recovers_its_labels_on_a_hazed_copy(tmp_path, remedy):
    clear = SAMPLE / "raleigh.tif"
    with rasterio.open(clear) as file:
        values = file.read(masked=True).astype("float32")
        gain = 1 if remedy == "dos1" else 0.8
        hazed = (values.T * gain + [45, 35, 28, 15, 6, 3]).T.filled(np.nan).astype("float32")
        hazy = write_raster(
            tmp_path / "hazy.tif", hazed, file.descriptions, crs=file.crs, transform=file.transform
        )
    training = SAMPLE / "raleigh_train.gpkg", "label"
    steps = ["dos1" if remedy == "dos1" else {"normalise": clear}]
    landclass.train(clear, *training, ignore="agriculture", corrections=steps).save(
        tmp_path / "m.json"
    )
    before, after = (landclass.classify(path, tmp_path / "m.json").values for path in (clear, hazy))
    assert (before == after)[before > 0].mean() >= 0.99
    plain = landclass.train(clear, *training, ignore="agriculture")
    with refused("does not match", "normalise", "allow_mismatch"):
        landclass.classify(hazy, plain)
    assert (before == landclass.classify(hazy, plain, allow_mismatch=True).values)[
        before > 0
    ].mean() < 0.7


def test_a_model_uses_each_scenes_own_sun_and_refuses_other_units(project):
    values, planted = stripes(bands=7)
    high = products.landsat(project.folder / "high", values + 5000, elevation=90)
    low = products.landsat(project.folder / "low", values // 2 + 5000, elevation=30)
    model = landclass.train(high, project.folder / "train.gpkg", "label", corrections="toa")
    classes = landclass.classify(low, model)
    assert (classes == planted + 1).all()
    assert classes.rio.transform() == TRANSFORM
    surface = products.landsat(
        project.folder / "l2", ((values * 2e-5 + 0.2) / 2.75e-5).astype("uint16"), level=2
    )
    with refused("holds surface reflectance", "trained on top-of-atmosphere"):
        landclass.classify(surface, model)
    other = project.scene(values[1:] * 2e-5, None)
    with refused("is from TM", "trained on OLI"):
        landclass.classify(
            landclass.open_scene(other, sensor="tm"),
            landclass.train(
                landclass.open_scene(high, corrections="toa"),
                project.folder / "train.gpkg",
                "label",
            ),
        )


def test_the_1999_model_is_refused_on_the_2002_scene(tmp_path, command):
    folder = shared("data/chiapas_l7")
    first, second = sorted(folder.glob("*_stack.gtif"))
    landclass.train(first, folder / "training_data.shp", "class").save(tmp_path / "m.json")
    outcome = command("classify", tmp_path / "m.json", second, "-o", tmp_path / "map.tif")
    assert (outcome.status, "--allow-mismatch" in outcome.err) == (2, True)
    with refused("resemble no class"):
        landclass.classify(landclass.open_scene(second, mask={"band": "b8"}), tmp_path / "m.json")
    assert command("classify", tmp_path / "m.json", first, "-o", tmp_path / "map.tif").status == 0
    assert read(tmp_path / "map.tif").all()
