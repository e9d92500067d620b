"""Planted gaps, and what the results say of them. The scenes are synthetic."""

import csv

import numpy as np
import pytest
import shapely
from affine import Affine

from tests.support import TRANSFORM, box, write_raster


def causes(project, at=0):
    gaps = project.results[at].record["unmapped"]
    return {item["cause"]: item["pixels"] for item in gaps["causes"]}


def summary(project):
    with open(project.out.parent / "summary.csv") as file:
        return next(csv.DictReader(file))


def test_a_mostly_masked_scene_says_so_everywhere(project, command):
    project.truth([("cloud", box(22, 0, 38, 60))], "clouds")
    config = project.config(mask={"polygons": "clouds.gpkg"}, test=None, output={"report": True})
    shown = command("run", config).out
    row = summary(project)
    assert row["status"] == "partial" and float(row["unmapped ha"]) == pytest.approx(205.2)
    assert float(row["unmapped share"]) == pytest.approx(38 / 60, abs=1e-6)
    index = (project.out.parent / "index.html").read_text("utf-8")
    verdict = (
        (project.out / "report.html").read_text("utf-8").split('id="verdict"')[1].split("<h2>")[0]
    )
    for text in shown, row["unmapped cause"], index, verdict:
        assert "63.3% masked by clouds.gpkg" in text
    assert "mostly unmapped" in index


def test_each_pixel_has_one_cause_and_none_outside_the_aoi(project):
    project.values[:, 58:], project.values[:, 56:58] = 0, 9000
    project.scene(project.values, nodata=0)
    project.truth([("aoi", box(0, 0, 60, 60) - box(24, 0, 36, 10))], "aoi")
    project.truth([("a", box(24, 0, 4, 60))], "a")
    project.truth([("b", box(26, 0, 4, 60))], "b")
    masks = [{"polygons": "a.gpkg"}, {"polygons": "b.gpkg"}]
    project.run(mask=masks, aoi="aoi.gpkg", classifier={"reject": 1e-9}, compute={"chunk": 17})
    assert causes(project) == {
        "masked by a.gpkg": 200,
        "masked by b.gpkg": 100,
        "nodata in the scene": 100,
        "unclassified": 100,
    }
    assert float(summary(project)["unmapped share"]) == pytest.approx(500 / 3240, abs=1e-6)
    assert summary(project)["status"] == "ok"


def test_the_corners_of_an_aoi_or_a_warped_grid_are_not_unmapped(project):
    project.truth([("aoi", shapely.Point(box(0, 0, 60, 60).centroid).buffer(880))], "aoi")
    for settings in {"aoi": "aoi.gpkg"}, {"output": {"crs": "EPSG:3035"}}:
        assert (project.run(**settings) == 0).mean() > 0.1
        assert causes(project) == {}


def test_a_stack_names_the_member_that_falls_short(project):
    project.scene(project.values[:, :30], name="sep")
    project.scene(project.values + np.random.default_rng(0).integers(0, 40, (4, 60, 60), "uint16"))
    project.run(
        scenes={"name": "scene", "stack": {"may": "scene.tif", "sep": "sep.tif"}}, test=None
    )
    assert causes(project) == {"nodata in sep": 1800}


def test_gaps_in_a_dem_are_told_from_the_scenes(project):
    hills = np.indices((60, 60))[1] * np.pi / 5
    lit = (project.values * (1 + 0.3 * -np.cos(hills))).astype("uint16")
    lit[:, 24:26] = 0
    project.scene(lit, nodata=0)
    write_raster(project.folder / "dem.tif", (20 * np.sin(hills[:50])).astype("float32"))
    scene = {"path": "scene.tif", "sun": {"elevation": 35, "azimuth": 140}}
    found = project.run(scenes=scene, corrections=[{"terrain": "dem.tif"}], features=["red", "nir"])
    gaps = np.sum(found[26:] == 0)
    assert gaps >= 600 and causes(project) == {"nodata in the scene": 120, "gaps in the DEM": gaps}


def test_a_mosaic_counts_the_gaps_that_no_scene_fills(project):
    lower = Affine(30, 0, TRANSFORM.c + 30 * 30, 0, -30, TRANSFORM.f - 30 * 30)
    project.scene(project.values, name="lower", transform=lower)
    project.truth([("cloud", box(56, 0, 4, 60))], "clouds")
    scenes = [{"path": "scene.tif", "mask": {"polygons": "clouds.gpkg"}}, "lower.tif"]
    project.run(scenes=scenes, training={"scope": "batch"}, test=None, output={"mosaic": True})
    assert causes(project) == {"masked by clouds.gpkg": 240}
    assert causes(project, -1) == {"masked by clouds.gpkg": 120}
    assert project.results[-1].record["unmapped"]["share"] == pytest.approx(120 / (7200 - 900))
