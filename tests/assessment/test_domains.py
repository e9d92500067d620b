"""Estimates for a map that covers less, or more, than its sample. The ground is synthetic."""

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine

import landclass
from tests.support import TRANSFORM, box, frame, write_raster

PIXEL = 0.09  # hectares


class Ground:
    """The truth, and two maps of it with errors. The west differs from the east."""

    def __init__(self, folder):
        rng = np.random.default_rng(0)
        self.folder = folder
        west = rng.choice([1, 2, 3], (120, 40), p=[0.2, 0.7, 0.1])
        self.truth = np.hstack([west, rng.choice([1, 2, 3], (120, 80), p=[0.8, 0.1, 0.1])])
        wrong = rng.random((2, 120, 120)) < np.where(np.arange(120) < 40, 0.3, 0.1)
        self.first, self.second = np.where(wrong, rng.integers(1, 4, wrong.shape), self.truth)
        self.strata = self.write(self.first, "strata")

    def write(self, values, name="map", left=0):
        transform = Affine(30, 0, TRANSFORM.c + 30 * left, 0, -30, TRANSFORM.f)
        path = self.folder / f"{name}.tif"
        return write_raster(path, values.astype("uint8"), nodata=0, transform=transform)

    def sample(self, source=None, size=600, seed=0):
        points = landclass.sample(source or self.strata, size=size, seed=seed)
        at = rasterio.transform.rowcol(TRANSFORM, points.geometry.x, points.geometry.y)
        points["label"] = self.truth[at].astype(str)
        points["west"] = np.array(at[1]) < 40
        return points

    def areas(self, columns):
        return PIXEL * np.bincount(self.truth[:, columns].ravel())[1:]


@pytest.fixture
def ground(tmp_path):
    return Ground(tmp_path)


def estimates(path, points, **options):
    return landclass.assess(path, points, "label", **options).estimates


def assert_near(found, areas):
    assert (np.abs(found["area_ha"] - areas) < 3 * np.array(found["area_ha_se"])).all()


@pytest.mark.parametrize("which", ["first", "second"])
def test_clipping_and_masking_agree_whatever_states_the_strata(ground, which):
    values, points = getattr(ground, which), ground.sample()
    clipped = ground.write(values[:, :40], "clipped")
    masked = ground.write(np.where(np.arange(120) < 40, values, 0), "masked")
    found = estimates(clipped, points)
    assert_near(found, ground.areas(slice(40)))
    assert sum(found["area_ha"]) == pytest.approx(120 * 40 * PIXEL) == found["hectares"]
    assert found["points"] == points["west"].sum()
    for other in (
        estimates(masked, points),
        estimates(clipped, points[["label", "geometry"]], strata=ground.strata),
        estimates(clipped, points.to_crs(4326)),
        estimates(clipped, points.assign(label=points["label"].where(points["west"], ""))),
        estimates(
            clipped, points.assign(label=points["label"].where(points["west"], "9")), ignore=["9"]
        ),
    ):
        for key in "overall", "area_ha", "area_ha_se":
            assert other[key] == pytest.approx(found[key])


def test_a_clipped_sample_serves_its_own_map_only(ground):
    points = ground.sample().query("west")
    assert_near(estimates(ground.write(ground.first[:, :40]), points), ground.areas(slice(40)))
    accuracy = landclass.assess(ground.write(ground.second[:, :40], "other"), points, "label")
    assert accuracy.headline == (None, None) and "whole sample" in accuracy.notes[-1]


@pytest.mark.parametrize("deleted", [False, True])
def test_a_stratum_beyond_the_map_voids_nothing(ground, deleted):
    ground.first[:, 40:] = 4
    points = ground.sample(ground.write(ground.first, "four"))
    points = points.query("west") if deleted else points
    assert_near(estimates(ground.write(ground.first[:, :40]), points), ground.areas(slice(40)))


def test_a_speck_without_points_widens_the_intervals(ground):
    points = ground.sample()[["label", "geometry"]]
    before = estimates(ground.strata, points, design="stratified")
    at = rasterio.transform.rowcol(TRANSFORM, points.geometry.x, points.geometry.y)
    speckled = ground.first.copy()
    speckled[0] = 4
    speckled[at] = ground.first[at]
    after = estimates(ground.write(speckled), points, design="stratified")
    assert after["overall"] == pytest.approx(before["overall"], abs=0.002)
    assert np.ptp(after["overall_interval"]) > np.ptp(before["overall_interval"]) + 0.005
    assert after["area_ha_interval"][3][1] > PIXEL * np.sum(speckled == 4)


@pytest.mark.parametrize(("left", "right"), [(0, 120), (30, 90)])
def test_a_map_beyond_the_sampled_area_says_what_is_estimated(ground, tmp_path, left, right):
    points = ground.sample(ground.write(ground.first[:, :60], "half"))
    found = estimates(
        ground.write(ground.second[:, left:right], left=left), points, output=tmp_path / "a"
    )
    assert_near(found, ground.areas(slice(left, 60)))
    assert found["map_share"] == pytest.approx(0.5, abs=0.05)
    assert "of the map that was sampled" in (tmp_path / "a/report.html").read_text("utf-8")


def test_the_report_shows_one_sample_and_weighted_confusions(ground, tmp_path, command):
    ground.sample().to_file(tmp_path / "points.gpkg")
    arguments = ground.write(ground.second[:, :40]), tmp_path / "points.gpkg", "--field", "label"
    shown = command("assess", *arguments, "-o", tmp_path / "a").out
    page = (tmp_path / "a/report.html").read_text("utf-8")
    accuracy = landclass.assess(*arguments[:2], "label")
    assert accuracy.matrix.sum() == accuracy.estimates["points"]
    wrong = np.array(accuracy.estimates["matrix"]) * (1 - np.eye(3))
    assert f"</b>: {wrong.max():.1%} of the area" in page
    low, high = accuracy.estimates["overall_interval"]
    for text in page, shown:
        assert f"{low:.1%} to {high:.1%}" in text and "±" not in text


def cut_by_an_aoi(project, draws, size):
    """How often the intervals cover the truth, for a map of a noisy scene within a triangle."""
    noise = np.random.default_rng(0).normal(0, 600, project.values.shape)
    project.scene((project.values + noise + 3000).astype("uint16"))
    project.run(test=None, features=["red", "nir"])
    strata = (project.out / "classes.tif").rename(project.folder / "strata.tif")
    corners = box(0, 0, 60, 60).exterior.coords
    project.truth(frame([("aoi", shapely.Polygon(corners[:3]))]), "aoi")
    values = project.run(test=None, aoi="aoi.gpkg")
    inside, names = values > 0, np.array(["crop", "forest", "water"])
    overall = np.mean((values == project.planted + 1)[inside])
    areas = PIXEL * np.bincount(project.planted[inside])
    covered = []
    for seed in range(draws):
        points = landclass.sample(strata, size=size, seed=seed)
        at = rasterio.transform.rowcol(TRANSFORM, points.geometry.x, points.geometry.y)
        points["label"] = names[project.planted[at]]
        found = estimates(project.out / "classes.tif", points)
        ends = [found["overall_interval"], *found["area_ha_interval"]]
        covered.append([low <= true <= high for true, (low, high) in zip([overall, *areas], ends)])
    return np.mean(covered, axis=0)


def test_intervals_cover_the_truth_within_an_aoi(project):
    covered = cut_by_an_aoi(project, 80, 200)
    assert 0.9 <= covered[0] <= 0.99 and 0.9 <= covered[1:].mean() <= 0.99
