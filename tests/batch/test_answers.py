"""A batch's change and zones, on two synthetic dates with a planted clearing."""

import json

import geopandas
import numpy as np
import pandas
import pytest
import rasterio
import shapely
from affine import Affine
from typer.testing import CliRunner

import landclass
from landclass import BatchError, InputError
from landclass.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::landclass.LandclassWarning")
CRS = "EPSG:32633"


def box(left, top, right, bottom):
    return shapely.box(5e5 + 10 * left, 5e6 - 10 * bottom, 5e5 + 10 * right, 5e6 - 10 * top)


def write_scene(path, forest, west=5e5):
    values = np.random.default_rng(0).normal(100, 2, (2, 60, 60)) + 60 * forest
    profile = {"crs": CRS, "transform": Affine(10, 0, west, 0, -10, 5e6), "dtype": "float32"}
    with rasterio.open(path, "w", "GTiff", 60, 60, 2, **profile) as file:
        file.write(values)
        file.descriptions = "red", "nir"


def write_shapes(path, **shapes):
    frame = geopandas.GeoDataFrame({"name": list(shapes)}, geometry=list(shapes.values()), crs=CRS)
    frame.to_file(path)


@pytest.fixture
def config(tmp_path):
    forest = np.zeros((60, 60))
    forest[:, :30] = 1
    write_scene(tmp_path / "before.tif", forest)
    forest[40:50, :20] = 0
    write_scene(tmp_path / "after.tif", forest)
    write_shapes(tmp_path / "train.gpkg", forest=box(0, 0, 10, 10), crop=box(50, 0, 60, 10))
    write_shapes(tmp_path / "zones.gpkg", north=box(0, 0, 60, 30), south=box(0, 30, 60, 60))
    return {
        "scenes": [str(tmp_path / "before.tif"), str(tmp_path / "after.tif")],
        "training": {"path": str(tmp_path / "train.gpkg"), "field": "name"},
        "zones": {"path": str(tmp_path / "zones.gpkg"), "by": "name"},
        "change": {"group": ["forest loss=forest>*"]},
        "output": {"directory": str(tmp_path / "out"), "report": False},
    }


def table(tmp_path, name):
    return pandas.read_csv(tmp_path / "out" / "areas" / f"{name}.csv").set_index(["zone", "class"])


def redone(config):
    return [result.name for result in landclass.run(config) if not result.skipped]


def test_forest_loss_by_zone_is_written_and_only_what_changed_is_redone(config, tmp_path):
    assert redone(config) == ["before", "after", "change", "areas"]
    loss = table(tmp_path, "change")["hectares"]
    assert (loss["north", "forest loss"], loss["south", "forest loss"]) == (0, 2)
    assert table(tmp_path, "after")["hectares"]["south", "forest"] == 7
    assert redone(config) == []
    write_shapes(tmp_path / "zones.gpkg", west=box(0, 0, 10, 60))
    assert redone(config) == ["areas"]
    assert redone({**config, "change": True}) == ["change", "areas"]
    assert table(tmp_path, "change")["hectares"]["west", "forest > crop"] == 1


def test_the_command_and_the_index_list_them(config, tmp_path):
    config["output"] |= {"report": True, "mosaic": True}
    config["change"]["dates"] = [2000, 2010]
    (tmp_path / "job.yaml").write_text(json.dumps(config))
    result = CliRunner().invoke(app, ["run", str(tmp_path / "job.yaml")], catch_exceptions=False)
    assert f"areas: {tmp_path / 'out' / 'areas'}" in result.output
    index = (tmp_path / "out" / "index.html").read_text("utf-8")
    for file in "change/report.html", "areas/change.csv", "areas/mosaic.csv":
        assert f'href="{file}"' in index and (tmp_path / "out" / file).exists()
    assert json.loads((tmp_path / "out/change/change.json").read_text())["years"] == 10


def test_the_change_report_leads_back_and_repeats_the_maps_warnings(config, tmp_path):
    report = tmp_path / "out/change/report.html"
    landclass.run(config)
    assert "index.html" not in report.read_text("utf-8")
    config["output"]["report"] = True
    truth = geopandas.read_file(tmp_path / "train.gpkg")
    pandas.concat([truth, truth[:1].assign(name=None)]).to_file(tmp_path / "train.gpkg")
    landclass.run(config)
    page = report.read_text("utf-8")
    assert 'href="../index.html"' in page and "before, after: train.gpkg: left out 1" in page


def test_areas_say_that_they_lack_a_scene_that_was_added_and_failed(config, tmp_path):
    config["change"] = False
    landclass.run(config)
    config["scenes"].append(str(tmp_path / "gone.tif"))
    with pytest.raises(BatchError) as caught:
        landclass.run(config)
    assert "It lacks the scenes that failed: gone." in caught.value.results[-1].record["warnings"]


def test_a_scene_with_a_probability_sample_gets_estimates(config, tmp_path):
    config |= {"scenes": config["scenes"][:1], "change": False}
    landclass.run(config)
    points = landclass.sample(tmp_path / "out/before/classes.tif", size=120)
    points["label"] = np.where(points.geometry.x < 5e5 + 300, "forest", "crop")
    points.to_file(tmp_path / "points.gpkg")
    landclass.run({**config, "test": {"path": str(tmp_path / "points.gpkg"), "field": "label"}})
    assert table(tmp_path, "before")["estimate_ha"].tolist() == [9, 9, 9, 9]


def test_mistakes_are_found_before_any_scene_is_mapped(config, tmp_path):
    write_shapes(tmp_path / "far.gpkg", far=box(900, 0, 910, 10))
    for message, changes in {
        "no class 'wood'": {"change": {"group": "loss=wood>*"}},
        "1 value for 2 maps": {"change": {"dates": [2000]}},
        "two scenes": {"scenes": config["scenes"][:1]},
        "no field 'nom'": {"zones": {**config["zones"], "by": "nom"}},
        "does not overlap": {"zones": str(tmp_path / "far.gpkg")},
        "own output": {"scenes": [{"name": "Areas", "path": "a.tif"}, config["scenes"][0]]},
    }.items():
        with pytest.raises(InputError, match=message):
            landclass.run(config | changes)
    assert not (tmp_path / "out").exists()


def test_a_failed_scene_stops_the_change_but_not_the_other_areas(config, tmp_path):
    (tmp_path / "after.tif").write_text("damaged")
    with pytest.raises(BatchError, match="change: it needs every map, and after failed"):
        landclass.run(config)
    assert [path.name for path in (tmp_path / "out" / "areas").glob("*.csv")] == ["before.csv"]
