import csv
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
import rasterio.shutil

import landclass
from landclass.legend import Legend, rgb
from tests.support import Project, frame, read, refused, stripe_boxes, stripes


def test_gdal_reads_names_and_palette(project):
    project.run(classes={"water": {"code": 5}})
    rasterio.shutil.copy(project.out / "classes.tif", project.folder / "seen.vrt", driver="VRT")
    seen = ElementTree.parse(project.folder / "seen.vrt")
    assert [item.text for item in seen.iter("Category")] == [
        None,
        "crop",
        "forest",
        None,
        None,
        "water",
    ]
    assert [[cell.text for cell in row][:3] for row in seen.iter("Row")][2] == [
        "5",
        "1200",
        "water",
    ]
    style = ElementTree.parse(project.out / "classes.qml")
    assert [(entry.get("value"), entry.get("label")) for entry in style.iter("paletteEntry")] == [
        ("1", "crop"),
        ("2", "forest"),
        ("5", "water"),
    ]


def test_a_large_map_is_a_cog_whose_overviews_hold_only_codes(tmp_path):
    project = Project(tmp_path, (1, 5, 9))
    project.scene(np.tile(stripes()[0], (1, 19, 21))[..., :1237])
    classes = project.run()
    with rasterio.open(project.out / "classes.tif") as file:
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert file.overviews(1) == [2, 4]
    with rasterio.open(project.out / "classes.tif", overview_level=1) as file:
        assert set(np.unique(file.read())) == {1, 5, 9}
    counts = [entry["pixels"] for entry in project.file("run")["mapped"]]
    assert counts == [*np.bincount(classes.ravel())[[1, 5, 9]], 0, 0]


def test_colours_follow_names_and_never_repeat():
    legend = Legend.from_labels(
        ["Open water", "pine forest", "oak forest", *(f"class {n}" for n in range(200))]
    )
    colours = {item.name: rgb(item.colour) for item in legend}
    assert np.argmax(colours["Open water"]) == 2
    assert np.argmax(colours["pine forest"]) == np.argmax(colours["oak forest"]) == 1
    assert len(set(colours.values())) == 203


def test_users_text_stays_text(tmp_path):
    names = ["<b>&amp;</b>", "=1+1", "$x^{$ _é"]
    project = Project(tmp_path, names)
    project.run(output={"report": True})
    assert {
        entry.get("label")
        for entry in ElementTree.parse(project.out / "classes.qml").iter("paletteEntry")
    } == set(names)
    assert "'=1+1" in next(csv.reader((project.out / "error_matrix.csv").open()))
    assert "<b>&amp;" not in (project.out / "report.html").read_text("utf-8")


def test_a_failed_run_leaves_the_last_result(project, monkeypatch):
    project.run()
    before = {path.name: path.read_bytes() for path in project.out.iterdir()}
    project.truth(frame(stripe_boxes(["water", "crop", "forest"])))
    monkeypatch.setattr("landclass.workflow.scene_run.write_accuracy", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        project.run()
    assert {path.name: path.read_bytes() for path in project.out.iterdir()} == before


def test_an_input_is_never_overwritten(project):
    scene = project.folder / "scene.tif"
    classes = landclass.classify(
        scene, landclass.train(scene, project.folder / "train.gpkg", "label")
    )
    with refused("is an input"):
        landclass.write(classes, scene)
    assert np.array_equal(read(scene), project.values[0])
