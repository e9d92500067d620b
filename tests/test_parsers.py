"""Damaged input to our own parsers gives a result or our own error."""

import contextlib
import copy
import json
import random
import re

import numpy as np
import pytest

import landclass
from landclass.classifiers import METHODS
from landclass.config import load_config
from landclass.features import make_feature
from landclass.geometry.control import ControlFit
from landclass.geometry.points import read_points
from landclass.scenes.downloads.mtl import read_metadata
from landclass.scenes.files import RasterFile
from landclass.truth.reading import read_truth
from tests import products
from tests.support import ROOT, SAMPLE, load, read

SCRAPS = [
    *"()[]{},;:=\"'#*-./\\\n\t\0é",
    "",
    "0",
    "-1",
    "1e999",
    "nan",
    "NULL",
    "9" * 400,
    "END_GROUP",
    "**",
    "&a",
    "null",
]
VALUES = [
    None,
    True,
    -1,
    0,
    2,
    0.5,
    1e308,
    10**30,
    "",
    "x",
    [],
    [[]],
    [1],
    {},
    {"a": 1},
    float("nan"),
]


def mutations(text, count):
    rng, tokens = random.Random(0), re.findall(r"[\w.]+|\W", text)
    for _ in range(count):
        changed = list(tokens)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(changed))
            changed[at : at + rng.choice((0, 1, 1, 5, 500))] = [
                rng.choice(rng.choice((SCRAPS, tokens)))
            ]
        yield "".join(changed)


def survivors(attempt, cases):
    count = 0
    for case in cases:
        with contextlib.suppress(landclass.InputError):
            attempt(case)
            count += 1
    return count


def through_file(path, reader):
    def attempt(text):
        path.write_text(text, encoding="utf-8")
        reader(str(path))

    return attempt


def test_expressions():
    planes = {"red": np.float32([0, 1, -3e38]), "nir": np.float32([0, 2, 3e38])}

    def attempt(text):
        assert not np.isinf(make_feature(text).bind(list(planes)).compute(planes)).any()

    assert (
        0
        < survivors(
            attempt, mutations("clip(sqrt(nir) / -red ** 2, 0, 1.5) + nd(ndvi, 'red')", 3000)
        )
        < 3000
    )


def test_landsat_metadata(tmp_path):
    products.landsat(tmp_path / "LC08", np.ones((7, 2, 2), "uint16"))
    text = (tmp_path / "LC08/LC08_MTL.txt").read_text()
    assert 0 < survivors(lambda text: read_metadata(text.encode()), mutations(text, 1500)) < 1500


ENVI = "; ENVI\n; projection info = {UTM, 17, North, WGS-84}\n; Map (x,y), Image (x,y)\n" + "".join(
    f"{500 + x}.5 {900 - y}.5 {x} {y}\n" for x, y in ((1, 1), (90, 3), (4, 80), (70, 70), (30, 50))
)


@pytest.mark.parametrize(
    "text",
    [ENVI, "\n".join((SAMPLE / "raleigh_rotated.points").read_text().splitlines()[1:])],
    ids=["envi", "qgis"],
)
def test_control_points(tmp_path, text):
    grid = RasterFile(SAMPLE / "raleigh_rotated.tif").grid
    attempt = through_file(
        tmp_path / "p.points",
        lambda path: ControlFit(read_points(path, grid), grid.shape, "auto", 5),
    )
    assert 0 < survivors(attempt, mutations(text, 400)) < 400


def test_csv_truth(tmp_path):
    attempt = through_file(tmp_path / "p.csv", lambda path: read_truth(path, "label"))
    assert (
        0 < survivors(attempt, mutations('lon,lat,label\n1.5,2,"a b"\n3,4,c\n5,6,7\n', 300)) < 300
    )


def test_configs(tmp_path):
    text = (ROOT / "configs/raleigh.yaml").read_text() + (
        "features: [{pca: 2}, {ratio: [a, b]}]\nspatial: {smooth: 1}\ncorrections: [{dos1: "
        "{percentile: 1}}]\n"
    )
    text = re.sub(" *#.*", "", text)
    assert 0 < survivors(through_file(tmp_path / "c.yaml", load_config), mutations(text, 500)) < 500


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "method", [name for name in METHODS if name not in ("auto", "random_forest", "neural_network")]
)
def test_model_files(project, method):
    scene, path = project.folder / "scene.tif", project.folder / "m.json"
    features = ["ndvi", {"fisher": 2}, {"texture": "contrast", "band": "red"}]
    whole = landclass.train(
        scene,
        project.folder / "train.gpkg",
        "label",
        classifier=method,
        features=features,
        corrections="dos1",
    ).to_dict()
    rng, pixels = (
        random.Random(method),
        np.random.default_rng(0).uniform(0, 3000, (6, 70)).astype("float32"),
    )

    def damaged():
        data = parent = copy.deepcopy(whole)
        key = rng.choice(["classifier"] * 8 + list(data))
        while isinstance(child := parent[key], dict | list) and child and rng.random() < 0.8:
            parent, key = (
                child,
                rng.choice(list(child) if isinstance(child, dict) else range(len(child))),
            )
        parent[key] = rng.choice(VALUES)
        if rng.random() < 0.2:
            del parent[key]
        return json.dumps(data)

    def use(path):
        model = landclass.load_model(path)
        planes = pixels[
            : len({plane.name for feature in model.recipe.features for plane in feature.planes})
        ]
        assert model.predictor.score(planes).winner.max() < len(model.positions)
        json.dumps(model.to_dict())

    assert 0 < survivors(through_file(path, use), (damaged() for _ in range(150))) < 150


@pytest.mark.parametrize("name", ["gaussian", "neighbours"])
def test_models_of_format_1_still_give_their_maps(name):
    """These files never change: every later release must open them."""
    stored = ROOT / "tests" / "format1"
    assert load(stored / f"{name}.json")["format"] == 1
    found = landclass.classify(SAMPLE / "raleigh.tif", stored / f"{name}.json").values
    assert np.mean(found != read(stored / f"{name}.tif")) < 1e-4


def test_a_map_and_a_sample_of_format_1_still_open():
    stored = ROOT / "tests" / "format1"
    values = read(stored / "gaussian.tif")
    accuracy = landclass.assess(stored / "gaussian.tif", stored / "sample.gpkg", "stratum")
    assert (
        accuracy.estimates["overall"] == pytest.approx(1 - np.mean(values[values > 0] == 255))
        and {"code": 3, "name": "open"} in accuracy.classes
    )
