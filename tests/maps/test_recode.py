import numpy as np
import pytest
from affine import Affine
from scipy import ndimage
from typer.testing import CliRunner

import landclass
from landclass.cli import app
from landclass.spatial import Spatial
from tests.support import box, frame, read, refused, write_raster

VALUES = np.array([[1, 2, 3, 4, 0]], "uint8").repeat(3, 0)
NAMES = {1: "pine", 2: "oak", 3: "water", 4: "town"}


@pytest.fixture
def named(tmp_path):
    source = write_raster(tmp_path / "bare.tif", VALUES, nodata=0)
    landclass.recode(source, tmp_path / "map.tif", rename=NAMES)
    return tmp_path / "map.tif"


def names(array):
    return {item["code"]: item["name"] for item in array.attrs["legend"]}


@pytest.mark.parametrize(
    ("keys", "row", "legend"),
    [
        ({"merge": {"wood": ["oak", "Pine"]}}, [1, 1, 3, 4], {1: "wood", 3: "water", 4: "town"}),
        ({"merge": {"oak": [1]}}, [2, 2, 3, 4], {2: "oak", 3: "water", 4: "town"}),
        ({"rename": {"pine": "oak", "oak": "pine"}}, [1, 2, 3, 4], NAMES | {1: "oak", 2: "pine"}),
        ({"rename": {1: 2, 2: 1}}, [2, 1, 3, 4], NAMES | {1: "oak", 2: "pine"}),
        ({"rename": {1: "nodata", 2: "unclassified"}}, [0, 255, 3, 4], {3: "water", 4: "town"}),
        ({"classes": {"town": 0}}, [1, 2, 3, 0], {0: "town", 1: "pine", 2: "oak", 3: "water"}),
        (
            {"classes": {"land": {"from": [1, 2, 4], "code": 300}}},
            [300, 300, 3, 300],
            {3: "water", 300: "land"},
        ),
    ],
)
def test_classes_change_as_asked(named, tmp_path, keys, row, legend):
    result = landclass.recode(named, tmp_path / "new.tif", **keys)
    assert read(tmp_path / "new.tif")[0].tolist() == [*row, result.rio.nodata]
    assert names(result) == legend


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.yaml", "classes:\n  wood: {from: [pine, oak], code: 9, colour: teal}\n"),
        ("t.yml", "wood: {from: [1, 2], code: 9, colour: teal}\n"),
        ("t.csv", "\ufeffFrom;To;Code;Color\r\npine;wood;9;teal\r\noak;wood;;\r\n"),
        ("t.csv", "old,new,name,colour\n1,9,wood,#008080\n2,9,wood,\n"),
    ],
)
def test_a_file_of_changes(named, tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8", newline="")
    result = landclass.recode(named, classes=tmp_path / name)
    assert result.values[0].tolist() == [9, 9, 3, 4, 0]
    assert {"name": "wood", "colour": "#008080"}.items() <= result.attrs["legend"][-1].items()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"merge": {"wood": ["oka"]}}, ["no class 'oka'", "oak"]),
        ({"colour": {"sea": "blue"}}, ["no class 'sea'"]),
        ({"rename": {7: "x"}}, ["no class '7'"]),
        ({"merge": {"a": [1, 2], "b": [2, 3]}}, ["'oak'", "both"]),
        ({"classes": {"oak": 3}}, ["both have code 3"]),
        ({"sieve": "2 acres"}, ["0.5 ha"]),
        ({"sieve": 10_001}, ["10,000"]),
        ({"sieve": "901 ha"}, ["at most 900 ha"]),
    ],
)
def test_refusals(named, tmp_path, keys, words):
    with refused(*words):
        landclass.recode(named, tmp_path / "new.tif", **keys)
    assert not (tmp_path / "new.tif").exists()


def test_the_old_labels_still_assess_a_merged_map(named):
    merged = landclass.recode(named, merge={"wood": ["pine", "oak"]})
    truth = frame([(name, box(0, code - 1, 3, 1)) for code, name in NAMES.items()])
    assert landclass.assess(merged, truth, "label").overall == 1


def test_the_commands(named, tmp_path):
    new, polygons = str(tmp_path / "new.tif"), str(tmp_path / "new.gpkg")
    options = ["--merge", "wood=pine,oak", "--colour", "wood=teal", "--sieve", "0.5ha"]
    result = CliRunner().invoke(app, ["recode", str(named), "-o", new, *options])
    assert "#008080" in result.output
    assert read(new)[0].tolist() == [1, 1, 1, 1, 0]
    assert CliRunner().invoke(app, ["vectorise", new, "-o", polygons]).exit_code == 0


def blobs(shape, seed=0):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), 2.5)
    return (1 + np.digitize(field, np.quantile(field, [0.3, 0.65]))).astype("uint8")


@pytest.mark.parametrize("majority", [0, 3])
def test_a_large_sieve_is_the_same_in_any_windows(tmp_path, majority):
    values = blobs((90, 1100))
    values[:, :700] = np.where(values[:, :700] == 2, 3, values[:, :700])
    values[39:43, :1000], values[40:42, :800] = 1, 2  # 1,600 pixels, across many windows
    place = Affine(10, 0, 500_000, 0, -10, 4_000_000)
    path = write_raster(tmp_path / "map.tif", values, transform=place)
    whole = 1 + Spatial(majority=majority, sieve=2500).tidy(values.astype("uint16") - 1, 3)
    for chunk in 64, 300:
        result = landclass.recode(path, majority=majority, sieve="25 ha", chunk=chunk)
        assert np.array_equal(result, whole)
    for code in np.unique(whole):
        assert np.bincount(ndimage.label(whole == code)[0].ravel())[1:].min() >= 2500


@pytest.mark.parametrize(
    ("crs", "place", "area", "survivors"),
    [
        ("EPSG:32617", Affine(10, 0, 5e5, 0, -10, 4e6), "0.07 ha", [7, 8, 7, 8]),
        ("EPSG:2264", Affine(100, 0, 2e6, 0, -100, 7e5), "0.7 ha", [8, 8]),  # 0.0929 ha, in feet
        # A pixel has about 6,200 ha at 60° north, and 12,300 ha at the equator.
        ("EPSG:4326", Affine(0.1, 0, 0, 0, -0.1, 60), "80000 ha", [7, 8]),
    ],
)
def test_hectares_are_those_on_the_ground(tmp_path, crs, place, area, survivors):
    values = np.ones((600, 30), "uint8")
    values[[1, -2], 1:7] = values[[1, -2], 9:16] = values[[1, -2], 19:27] = 2
    path = write_raster(tmp_path / "map.tif", values, crs=crs, transform=place)
    regions, _ = ndimage.label(landclass.recode(path, sieve=area) == 2)
    assert np.bincount(regions.ravel())[1:].tolist() == survivors


def test_hectares_need_a_coordinate_system(tmp_path):
    with refused("no coordinate system", "in pixels"):
        landclass.recode(write_raster(tmp_path / "map.tif", VALUES, crs=None), sieve="1 ha")


def test_a_saved_model_carries_its_sieve_in_hectares(tmp_path):
    values = blobs((60, 900))
    values[:8, :8], values[:8, 8:16], values[:8, 16:24] = 1, 2, 3
    values[30, :700] = 1
    noise = np.random.default_rng(0).normal(0, 1, (2, *values.shape))
    scene = write_raster(tmp_path / "scene.tif", (values * 20 + noise).astype("float32"))
    truth = frame([(code, box(0, 8 * code - 8, 8, 8)) for code in (1, 2, 3)])
    landclass.train(scene, truth, "label", spatial={"sieve": "90 ha"}).save(tmp_path / "m.json")
    model = landclass.load_model(tmp_path / "m.json")
    assert "sieve 90 ha" in model._repr_html_()
    result = landclass.classify(scene, model, confidence=True, chunk=64)
    expected = 1 + Spatial(sieve=1000).tidy(values.astype("uint16") - 1, 3)
    assert np.array_equal(result["classes"], expected)
    assert np.array_equal(result["confidence"] > 0.5, expected == values)
    with refused("limit is 10,000 pixels"):
        landclass.classify(scene, model, spatial={"sieve": "1000 ha"})
