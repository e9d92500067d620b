"""A message's remedy is tried through the command that shows it, and `init` trusts the file."""

import re

import numpy as np
import pandas
import pytest
import rasterio
import yaml
from rasterio.enums import ColorInterp

import landclass
from tests.support import (
    CRS,
    assert_says,
    frame,
    read,
    refused,
    stripe_boxes,
    stripes,
    write_raster,
)

LABELS = ["crop", "forest", "water"]


def proposed_bands(project, scene):
    text = landclass.init(scene, project.folder / "train.gpkg")
    return yaml.safe_load(text)["scenes"][0].get("bands")


@pytest.mark.parametrize(
    ("file", "stated", "proposed"),
    [
        ("x", "B4 B3 B2 B8", "red green blue nir"),
        ("x", "B11 B12 B2 B3 B4 B8", "swir1 swir2 blue green red nir"),
        ("LC08_x", "SR_B5 SR_B4 SR_B3 ndvi", "nir red green ndvi"),
        ("LC08_x", "B1 B2 B3 B4 B5 B6", "coastal blue green red nir swir1"),
        ("x", "B5 B4 B3 B2", "B5 B4 B3 B2"),
        ("x", "VV VH angle", "VV VH angle"),
        ("x", "Band_1 Band_2 Band_3 Band_4", "blue green red nir"),
    ],
)
def test_init_keeps_or_translates_band_names(project, file, stated, proposed):
    values, _ = stripes(bands=len(stated.split()))
    assert proposed_bands(project, project.scene(values, stated.split(), file)) == proposed.split()


def test_init_follows_colour_tags(project):
    scene = project.scene(project.values, None)
    with rasterio.open(scene, "r+") as file:
        file.colorinterp = [ColorInterp[name] for name in ("red", "green", "blue", "undefined")]
    assert proposed_bands(project, scene) == ["red", "green", "blue", "nir"]


@pytest.mark.parametrize(("epsg", "is_plain"), [(32617, True), (4326, True), (3857, False)])
def test_init_on_truth_without_a_coordinate_system(project, command, epsg, is_plain):
    frame(stripe_boxes(LABELS)).to_crs(epsg).to_file(project.folder / "t.shp")
    (project.folder / "t.prj").unlink()
    config = project.folder / "first.yaml"
    init = "init", project.folder / "scene.tif", project.folder / "t.shp", "-o", config
    outcome = command(*init)
    if not is_plain:
        assert_says(outcome.err, "do not fit", "--crs")
        outcome = command(*init, "--crs", epsg)
    assert outcome.status == 0
    assert str(epsg) in yaml.safe_load(config.read_text())["training"]["crs"]
    assert command("check", config).status == 0


@pytest.mark.parametrize("name", ["assess", "sample", "plot"])
@pytest.mark.parametrize(("dtype", "fill"), [("int16", -999), ("float32", -3.4e38)])
def test_a_map_with_an_undeclared_background(project, command, name, dtype, fill):
    codes = (project.planted + 1).astype(dtype)
    codes[0], codes[1] = fill, -32768
    path = write_raster(project.folder / "map.tif", codes, nodata=-32768)
    rest = {
        "assess": [project.truth(stripe_boxes([1, 2, 3]), "codes"), "--field", "label"],
        "sample": ["-o", project.folder / "points.gpkg", "--size", 30],
        "plot": ["-o", project.folder / "map.svg"],
    }[name]
    remedy = re.search(r"--nodata \S+", command(name, path, *rest).err)[0].split()
    outcome = command(name, path, *rest, *remedy)
    assert outcome.status == 0, outcome.err
    if name == "sample":
        assert "1160" in outcome.out.replace(",", "")
        assert " ".join(remedy) in outcome.out.replace('"', "")  # Windows quotes it


def test_nodata_of_an_array_and_none(project):
    path = write_raster(project.folder / "map.tif", project.planted.astype("uint8"), nodata=0)
    assert set(landclass.sample(path, size=30, nodata="none")["stratum"]) == {0, 1, 2}
    array = landclass.open_scene(path).squeeze("band")
    assert set(landclass.sample(array, size=30, nodata=2)["stratum"]) == {1}


def test_another_season_leads_to_one_model_for_both(project):
    project.run()
    model = str((project.out / "model.json").rename(project.folder / "model.json"))
    noise = np.random.default_rng(1).normal(0, 15, project.values.shape)
    autumn = np.array([[4000, 3500, 5000], [5000, 4000, 3500]] * 2)[:, project.planted] + noise
    project.scene(autumn.astype("uint16"), name="autumn")
    saved = {"scenes": "autumn.tif", "model": model, "training": None}
    with refused("season", "Train on this scene", "scope: batch"):
        project.run(**saved)
    with refused("season", "scope: batch") as caught:
        project.run(**saved, corrections=[{"normalise": {"reference": "scene.tif"}}])
    assert "dos1" not in str(caught.value)
    project.run(scenes=["scene.tif", "autumn.tif"], training={"scope": "batch"})
    assert (read(project.folder / "out/autumn/classes.tif") == project.planted + 1).all()


def test_other_light_leads_to_normalise(project):
    project.run(corrections=["dos1"])
    model = str((project.out / "model.json").rename(project.folder / "model.json"))
    project.scene(project.values * 2 + 300, name="bright")
    saved = {"scenes": "bright.tif", "model": model, "training": None}
    with refused("normalise: {reference:", "'corrections: [dos1]'"):
        project.run(**saved)
    remedy = {"normalise": {"reference": "scene.tif", "corrections": ["dos1"]}}
    assert (project.run(**saved, corrections=[remedy]) == project.planted + 1).all()


def test_classify_takes_the_coordinate_system_from_a_line_of_the_points(project, command):
    project.run()
    points = project.folder / "points.csv"
    corners = [(0, 0), (60, 0), (0, 60), (60, 60)]
    rows = "".join(f"{c},{r},{500_000 + 30 * c},{4_000_000 - 30 * r}\n" for c, r in corners)
    points.write_text("col,row,x,y\n" + rows)
    output = project.folder / "map.tif"
    classify = "classify", project.out / "model.json", project.folder / "scene.tif", "-o", output
    line = re.search("'(#CRS.*?)'", command(*classify, "--gcps", points).err)[1]
    points.write_text(f"{line}\n{points.read_text()}")
    assert command(*classify, "--gcps", points).status == 0
    assert (read(output) == project.planted + 1).all()


@pytest.mark.parametrize("suffix", ["shp", "csv"])
def test_init_takes_an_encoding_and_a_condition(project, command, suffix):
    rows = frame(stripe_boxes(["blé", "forêt", "étang"])).assign(année=2020)
    outdated = rows.assign(label="marée", année=2010)
    both, path = pandas.concat([rows, outdated]), project.folder / f"t.{suffix}"
    if suffix == "shp":
        both.to_file(path, encoding="cp1252")
        path.with_suffix(".cpg").unlink()
    else:
        both.rename_geometry("WKT").to_csv(path, encoding="cp1252", index=False)
    config = project.folder / "first.yaml"
    init = "init", project.folder / "scene.tif", path, "-o", config, "--where", '"année" = 2020'
    assert_says(command(*init).err, "--encoding", "cp1252")
    assert_says(command(*init, "--encoding", "windows").err, "is no encoding")
    assert command(*init, "--encoding", "cp1252").status == 0
    written = yaml.safe_load(config.read_text(encoding="utf-8"))
    assert written["training"]["where"] == '"année" = 2020'
    assert written["training"]["encoding"] == "cp1252"
    assert set(written["classes"]) == {"blé", "forêt", "étang"}
    assert command("check", config).status == 0


@pytest.mark.parametrize(("encoding", "label"), [("cp1251", "лес"), ("gbk", "森林")])
def test_the_name_of_an_encoding_serves_in_a_cpg_file(project, encoding, label):
    path = project.folder / "t.shp"
    frame(stripe_boxes(["crop", label, "water"])).to_file(path, encoding=encoding)
    path.with_suffix(".cpg").unlink()
    with refused(encoding, ".cpg"):
        landclass.init(project.folder / "scene.tif", path)
    path.with_suffix(".cpg").write_text(encoding)
    assert label in landclass.init(project.folder / "scene.tif", path)


def test_areas_names_the_encoding_option_of_its_sample(project, command):
    path = write_raster(project.folder / "map.tif", (project.planted + 1).astype("uint8"))
    points = landclass.sample(path, size=30).rename_geometry("WKT")
    table = project.folder / "points.csv"
    points.assign(label=points["stratum"], note="é").to_csv(table, encoding="cp1252", index=False)
    areas = "areas", path, "--sample", table, "--field", "label", "--sample-crs", CRS
    option = re.search(r"--[\w-]*encoding", command(*areas).err)[0]
    assert command(*areas, option, "cp1252").status == 0


def test_a_sample_of_a_label_raster_trains(project):
    path = write_raster(project.folder / "map.tif", (project.planted + 1).astype("uint8"))
    landclass.sample(path, project.folder / "points.gpkg", size=150)
    classes = project.run(training={"path": "points.gpkg", "field": "stratum"}, test=None)
    assert (classes == project.planted + 1).all()


def test_the_advice_to_ignore_a_class_survives_its_comma(project):
    project.truth(stripe_boxes(["crop", "forest", "Water, open: deep"]), "train")
    project.scene(np.where(project.planted == 2, 0, project.values).astype("uint16"), nodata=0)
    with refused("ignore:") as caught:
        project.run(test=None)
    advice = yaml.safe_load(re.search("'(ignore: .*)' under", str(caught.value))[1])
    assert set(np.unique(project.run(test=None, training=advice))) == {0, 1, 2}


def test_the_advice_on_two_groups_fits_any_classifier(project):
    project.truth(stripe_boxes(["land", "land", "water"]), "train")
    findings = landclass.check(project.config(test=None, classifier="minimum_distance"))
    advice = re.findall(
        "'(classifier: .*?)'", " ".join(map(str, findings.values())).replace("\\", "")
    )
    assert len(advice) == 2
    for line in advice:
        assert "scene" in landclass.check(project.config(test=None, **yaml.safe_load(line)))


def test_open_scene_says_where_an_array_goes(project):
    with refused("open already", "classify"):
        landclass.open_scene(landclass.open_scene(project.folder / "scene.tif") + 0)


def test_a_pattern_reaches_the_command_whole(project, command, monkeypatch):
    """On Windows, typer would expand it."""
    for day in "2020-05-01", "2020-06-01":
        project.scene(project.values, name=f"day_{day}")
    monkeypatch.chdir(project.folder)
    outcome = command("init", "day_*.tif", "train.gpkg")
    assert outcome.status == 0, outcome.err
    assert "2 scenes" in outcome.out
