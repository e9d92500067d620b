import csv
import os
import sys

import numpy as np
import pytest
import rasterio
import rasterio.warp

import landclass
from tests.support import box, load, read, refused, stripe_boxes

YEARS, TILES = "year_*.tif", "tile_*.tif"
POOLED = {"scope": "batch"}


def summary(project):
    with open(project.out / "summary.csv") as file:
        return {row["scene"]: row for row in csv.DictReader(file)}


def redone(project, **changes):
    results = landclass.run(project.config(**{"scenes": YEARS, **changes}))
    return "".join(result.name[-1] for result in results if not result.skipped)


def test_a_bad_scene_fails_alone(years, command):
    damaged = years.folder / "year_b.tif"
    damaged.write_bytes(damaged.read_bytes()[:9000])
    outcome = command("run", years.config(scenes=[YEARS, "gone.tif"], output={"report": True}))
    rows = summary(years)
    assert outcome.status == 1 and "Traceback" not in outcome.err
    assert [row["status"] for row in rows.values()] == ["ok", "failed", "ok", "failed"]
    assert "year_b.tif" in rows["year_b"]["error"] and "no such file" in rows["gone"]["error"]
    page = (years.folder / "out" / "index.html").read_text(encoding="utf-8")
    assert "../gone.tif: no such file" in page and years.folder.name not in page
    assert (rows["year_c"]["overall"], rows["year_c"]["water mapped ha"]) == ("1.0", "108.0")
    assert 'href="year_a/report.html"' in (years.out / "index.html").read_text("utf-8")
    assert sorted(os.listdir(years.out)) == ["index.html", "summary.csv", "year_a", "year_c"]
    with pytest.raises(landclass.BatchError) as caught:
        landclass.run(years.folder / "config.yaml")
    assert [result.skipped for result in caught.value.results] == [True, False, True, False]


def test_tiles_that_see_different_classes_need_a_scope(tiles):
    with refused("scope: batch", "crop", "water"):
        tiles.run(scenes=TILES)
    assert not tiles.out.exists()
    for scope, trained in ("scene", [2, 3]), ("batch", [1, 2, 3]):
        tiles.run(scenes=TILES, training={"scope": scope})
        assert np.array_equal(read(tiles.out / "tile_2/classes.tif"), tiles.planted[:, 20:] + 1)
        assert load(tiles.out / "tile_2/model.json")["trained"] == trained


def test_a_polygon_in_two_scenes_stays_in_one_fold(years):
    # Only training on this crop polygon, in either year, would get it right.
    years.values[:, 26:34, 4:14] = years.values[:, 26:34, 24:34] + 90
    years.truth([*stripe_boxes(("crop", "forest", "water")), ("crop", box(26, 4, 8, 10))])
    scenes = [years.scene(years.values, name=name).name for name in ("one", "two")]
    years.run(scenes=scenes, training=POOLED, test=None)
    assert [result.accuracy.producers[0] for result in years.results] == [2 / 3] * 2
    assert years.results[0].record["training"]["polygons"] == [3, 2, 2]


def test_a_scene_without_test_or_training_data_gets_its_map(tiles):
    tiles.scene(
        tiles.values[:, 56:], name="tile_3", transform=rasterio.Affine(30, 0, 600_000, 0, -30, 4e6)
    )
    tiles.run(scenes=TILES, training=POOLED, classifier="auto", output={"report": True})
    assert np.array_equal(read(tiles.out / "tile_3/classes.tif"), tiles.planted[56:] + 1)
    assert [result.accuracy is None for result in tiles.results] == [False, False, True]


def test_one_legend_serves_scenes_with_their_own_truth_or_model(years):
    years.truth(stripe_boxes(("bare", "forest")), "own")
    landclass.train(years.folder / "scene.tif", years.folder / "train.gpkg", "label").save(
        years.folder / "m.json"
    )
    own = {"path": "year_b.tif", "training": {"path": "own.gpkg", "field": "label"}}
    years.run(scenes=["year_a.tif", own, {"path": "scene.tif", "model": "m.json"}], test=None)
    legends = [load(result.folder / "model.json")["legend"] for result in years.results]
    assert legends[0] == legends[1] == legends[2]
    assert [
        read(result.folder / "classes.tif")[0, [0, 30]].tolist() for result in years.results
    ] == [[1, 2], [4, 2], [1, 2]]


def test_a_pool_has_one_method(years):
    with refused("differ in 'features'"):
        years.run(scenes=["year_a.tif", {"path": "year_b.tif", "features": "red"}], training=POOLED)


@pytest.mark.parametrize("report", [False, True])
def test_the_mosaic_counts_each_place_once(tiles, report):
    west = tiles.values[:, :, :40].copy()
    west[:, 50:, 30:] = 0  # a hole that the other tile fills
    tiles.scene(west, name="tile_1", nodata=0)
    tiles.run(scenes=TILES, training=POOLED, output={"mosaic": True, "report": report})
    mosaic = tiles.results[-1]
    assert np.array_equal(read(mosaic.folder / "classes.tif"), tiles.planted + 1)
    assert mosaic.accuracy.matrix.tolist() == (160 * np.eye(3)).tolist()
    assert summary(tiles)["mosaic"]["forest mapped ha"] == "108.0"
    assert (
        redone(tiles, scenes=TILES, training=POOLED, output={"mosaic": True, "report": report})
        == ""
    )


def test_the_first_scene_wins_in_a_mosaic(years):
    years.truth(stripe_boxes(("water", "crop", "forest")), "other")
    other = {"path": "year_b.tif", "training": {"path": "other.gpkg", "field": "label"}}
    for scenes, row in (["year_a.tif", other], [1, 2, 3]), ([other, "year_a.tif"], [3, 1, 2]):
        years.run(scenes=scenes, output={"mosaic": True})
        assert read(years.out / "mosaic/classes.tif")[0, ::20].tolist() == row


def test_a_mosaic_across_zones(tiles):
    with rasterio.open(tiles.folder / "tile_2.tif") as file:
        values, transform = rasterio.warp.reproject(
            file.read(),
            src_crs=file.crs,
            src_transform=file.transform,
            dst_crs="EPSG:32618",
            dst_nodata=0,
        )
    tiles.scene(values, name="tile_2", crs="EPSG:32618", transform=transform, nodata=0)
    tiles.run(scenes=TILES, training=POOLED, output={"mosaic": True})
    mosaic = tiles.results[-1]
    assert mosaic.accuracy.overall == 1 and mosaic.accuracy.pixels == 480
    assert [entry["hectares"] for entry in mosaic.record["mapped"][:3]] == pytest.approx(
        [108] * 3, 0.05
    )


def test_a_rerun_redoes_exactly_what_changed(years, monkeypatch):
    hook = years.folder / "hook.py"
    hook.write_text("def step(piece):\n    return piece\n")
    scenes = ["year_a.tif", "year_b.tif", {"path": "year_c.tif", "corrections": "hook.py:step"}]
    assert redone(years, scenes=scenes) == "abc"
    before = summary(years)
    assert redone(years, scenes=scenes, compute={"workers": 1}) == "" and summary(years) == before
    years.scene(years.values + 1, name="year_b")
    assert redone(years, scenes=scenes) == "b"
    hook.write_text("def step(piece):\n    return piece + 1\n")
    assert redone(years, scenes=scenes) == "c"
    (years.out / "year_a/accuracy.json").unlink()
    (years.out / "year_b/run.json").unlink()
    assert redone(years, scenes=scenes) == "ab"
    assert redone(years) == "c"
    assert redone(years, classifier={"priors": "samples"}) == "abc"
    assert not any(
        result.skipped for result in landclass.run(years.folder / "config.yaml", force=True)
    )
    monkeypatch.setattr(landclass, "__version__", "99")
    assert redone(years, classifier={"priors": "samples"}) == "abc"


def test_one_scene_of_a_pool_changes_all(years):
    assert [redone(years, training=POOLED) for _ in "12"] == ["abc", ""]
    years.scene(years.values + 1, name="year_b")
    assert redone(years, training=POOLED) == "abc"


def test_a_shapefiles_labels_count_as_an_input(years):
    from tests.support import frame

    for labels in ("crop", "forest", "water"), ("forest", "crop", "water"):
        frame(stripe_boxes(labels)).to_file(years.folder / "train.shp")
        assert redone(years, training={"path": "train.shp"}) == "abc"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_no_handles_pile_up(years):
    from landclass import batch
    from landclass.config import load_config

    scenes, handles = [{"name": f"s{n}", "path": "scene.tif"} for n in range(12)], []
    batch.run(
        load_config(years.config(scenes=scenes, training=POOLED)),
        done=lambda _: handles.append(len(os.listdir("/proc/self/fd"))),
    )
    assert max(handles) <= handles[0]


def test_a_glob_passes_over_earlier_results(years):
    assert [redone(years, scenes="**/[yc]*.tif") for _ in "12"] == ["abc", ""]


def test_shared_test_data_that_misses_every_scene(years):
    years.truth([("crop", box(900, 900, 4, 4))], "test")
    with refused("test.gpkg", "does not overlap"):
        years.run(scenes=YEARS)


def test_a_scene_whose_truth_is_all_on_nodata(years):
    years.values[:, :56] = 0
    years.scene(years.values, name="year_b", nodata=0)
    years.run(scenes=YEARS, training=POOLED, classifier="auto")
    assert np.array_equal(read(years.out / "year_b/classes.tif")[56:], years.planted[56:] + 1)
    with pytest.raises(landclass.BatchError, match=r"year_b: .*fewer than two classes"):
        years.run(scenes=YEARS, training={"scope": "scene"})


def test_a_saved_model_beside_truth_with_codes(years):
    years.truth(stripe_boxes((4, 5, 6)))
    years.run(test=None, classes={"water": 6})
    saved = {"path": "scene.tif", "name": "again", "model": "out/scene/model.json"}
    years.run(scenes=["year_a.tif", saved], test=None, classes={"water": 6})
    assert np.array_equal(read(years.out / "again/classes.tif"), years.planted + 4)
