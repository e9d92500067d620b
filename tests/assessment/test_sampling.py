import geopandas
import numpy as np
import pytest
import rasterio

import landclass
from tests.support import box, frame, load, point, read, refused, write_raster


@pytest.fixture
def lopsided(tmp_path):
    """Nine tenths of the map are class 1, right in 9 of 10 points; the rest is right in 5."""
    values = np.ones((10, 100), "uint8")
    values[:, 90:] = 2
    points = [(1 + (row < 1), point(row, 5)) for row in range(10)]
    points += [(1 + (row < 5), point(row, 95)) for row in range(10)]
    return write_raster(tmp_path / "map.tif", values, nodata=0), frame(points)


@pytest.fixture
def ground(tmp_path):
    """A map of several cells with planted errors, and the truth."""
    rng = np.random.default_rng(0)
    truth = rng.choice([3, 7, 20], (1100, 90), p=[0.8, 0.17, 0.03]).astype("uint8")
    values = np.where(
        rng.random(truth.shape) < 0.15, rng.choice([3, 7, 20], truth.shape), truth
    ).astype("uint8")
    values[:30] = truth[:30] = 0
    return write_raster(tmp_path / "map.tif", values, nodata=0), truth


def under(points, values, path):
    with rasterio.open(path) as file:
        return values[
            rasterio.transform.rowcol(file.transform, points.geometry.x, points.geometry.y)
        ]


def test_counts_and_area_weights_are_both_named(lopsided, tmp_path):
    accuracy = landclass.assess(*lopsided, "label", design="stratified", output=tmp_path / "a")
    assert (accuracy.overall, accuracy.estimates["overall"]) == pytest.approx((0.7, 0.86))
    assert accuracy.estimates["area_ha"] == pytest.approx([0.86 * 90, 0.14 * 90])
    page = (tmp_path / "a/report.html").read_text("utf-8")
    assert (
        "area-weighted overall accuracy 86.0%" in page
        and "unweighted overall accuracy 70.0%" in page
    )
    assert "estimates" not in landclass.assess(*lopsided, "label")


def test_polygons_are_no_probability_sample(lopsided):
    with refused("polygons", "design"):
        landclass.assess(lopsided[0], frame([(1, box(0, 0, 5, 5))]), "label", design="stratified")


def test_a_stratum_without_points(lopsided):
    path, points = lopsided
    accuracy = landclass.assess(path, points[:10], "label", design="stratified")
    assert accuracy.estimates["overall"] is None and "stratum 2" in accuracy.notes[-1]
    accuracy = landclass.assess(path, points[:10], "label", design="simple_random")
    assert accuracy.estimates["overall"] == pytest.approx(0.9)


def test_rejected_pixels_are_a_stratum_of_their_own(project):
    project.values[:, 55:] = 9000
    project.scene(project.values)
    assert (project.run(classifier={"reject": 1e-9})[55:] == 255).all()
    points = landclass.sample(project.out / "classes.tif", size=40)
    points["label"] = under(points, project.planted + 1, project.out / "classes.tif")
    estimates = landclass.assess(project.out / "classes.tif", points, "label").estimates
    assert estimates["overall"] == pytest.approx(55 / 60)
    assert sum(estimates["area_ha"]) == pytest.approx(3600 * 0.09)


def test_a_sample_goes_round(ground, tmp_path, command):
    path, truth = ground
    file = tmp_path / "points.gpkg"
    assert command("sample", path, "-o", file, "--expected", "3=0.9,20=0.6").status == 0
    points = geopandas.read_file(file)
    assert np.array_equal(under(points, read(path), path), points["stratum"])
    assert points.geometry.is_unique and points["stratum"].value_counts().min() >= 50
    points["label"] = under(points, truth, path).astype(str)
    points.to_file(file)
    assert command("assess", path, file, "--field", "label", "-o", tmp_path / "a").status == 0
    estimates = load(tmp_path / "a/accuracy.json")["estimates"]
    true_areas = np.bincount(truth.ravel())[[3, 7, 20]] * 0.09
    assert (
        np.abs(estimates["area_ha"] - true_areas) < 1.5 * np.array(estimates["area_ha_ci95"])
    ).all()
    refusal = command("sample", path, "-o", file)
    assert refusal.status == 2 and geopandas.read_file(file)["label"].all()


def test_the_seed_alone_decides(ground):
    first, again, other = (
        landclass.sample(ground[0], size=90, **options)
        for options in ({}, {"chunk": 37, "workers": 1}, {"seed": 1})
    )
    assert len(first) == 90 and first.equals(again) and not first.equals(other)


def test_a_sample_serves_another_map(ground, tmp_path):
    """With the strata from the file or from their raster, and on a map with more nodata."""
    path, truth = ground
    other = np.where(np.arange(1100)[:, None] < 600, truth, np.where(truth == 7, 3, truth))
    other[900:] = 0
    second = write_raster(tmp_path / "second.tif", other, nodata=0)
    points = landclass.sample(path, size=3000, allocation="equal")
    points["label"] = under(points, truth, path)
    estimates = landclass.assess(second, points, "label").estimates
    assert (
        abs(estimates["overall"] - np.mean((other == truth)[other > 0]))
        < 3 * estimates["overall_se"]
    )
    assert (
        abs(estimates["area_ha"][1] - 0.09 * np.sum(truth[other > 0] == 7))
        < 3 * estimates["area_ha_se"][1]
    )
    bare = landclass.assess(second, points[["label", "geometry"]], "label", strata=path).estimates
    assert bare["area_ha_ci95"] == pytest.approx(estimates["area_ha_ci95"])


def test_a_stratum_left_unlabelled_is_noticed(ground):
    points = landclass.sample(ground[0], size=90)
    points["label"] = np.where(points["stratum"] == 20, "", points["stratum"].astype(str))
    assert landclass.assess(ground[0], points, "label").estimates["overall"] is None


def test_points_on_training_pixels_still_count_for_areas(project):
    names = "crop", "forest", "water"
    points = [
        (names[column // 20], point(row, column)) for row in (5, 50, 55) for column in (8, 28, 48)
    ]
    project.truth([("water", points[0][1]), *points[1:]], "test")
    project.run(test={"design": "stratified"})
    figures = project.file("accuracy")
    assert (figures["pixels"], figures["estimates"]["points"]) == (9, 9)
    assert figures["estimates"]["area_ha"] == pytest.approx([72, 108, 144])
