import json

import numpy as np
import pytest

import landclass
from landclass.features import make_feature
from tests.support import load


def value(text, **bands):
    planes = {name: np.full((1, 1), number, np.float32) for name, number in bands.items()}
    return make_feature(text).bind(list(bands)).compute(planes).item()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("log(nir)", np.log(1e-4)),
        ("log10(red)", -4),
        ("sqrt(nir) + 2", 2),
        ("nir ** 0.5 + 2", 2),
        ("nir ** -2", 1e4),
        ("log(nir / green)", np.log(1e-4)),
        ("green / max(nir, 0.001)", 50),
        ("green / red", np.nan),
        ("red / red", np.nan),
        ("nir ** -0.5", np.nan),
        ("log(green / nir)", np.nan),
        ("nd(red / red, green)", np.nan),
        ("exp(1e4 * green)", np.nan),
    ],
)
def test_floors_and_gaps(text, expected):
    assert value(text, nir=-0.01, red=0, green=0.05) == pytest.approx(expected, 1e-5, nan_ok=True)


@pytest.fixture
def dark(project):
    """Reflectance whose water has a strip of negative and of zero nir, outside the truth."""
    values = project.values.astype("float32") / 1e4
    values[3] = np.array([0.25, 0.6, 0.01])[project.planted] * (1 + values[0] % 1e-3 * 50)
    values[3, 56:58, 40:], values[3, 58:, 40:] = -0.002, 0
    project.scene(values)
    return project


def test_dark_water_stays_water(dark):
    found = dark.run(features=["log(nir)"], classifier="minimum_distance")
    assert (found == dark.planted + 1).all()


def test_what_is_left_out_is_counted(dark):
    texture = {"texture": "contrast", "band": "green / nir"}
    found = dark.run(features=["nir", texture])
    assert (found[58:, 40:] == 0).all()
    assert dark.file("run")["unmapped"]["pixels"] == 40


@pytest.mark.parametrize(
    "feature", ["log(nir)", {"pca": 1, "of": ["log(nir)"]}, {"texture": "mean", "band": "log(nir)"}]
)
def test_a_model_of_the_first_release_keeps_its_zeros(dark, feature):
    dark.run(features=[feature], classifier="minimum_distance")
    path, scene = dark.out / "model.json", dark.folder / "scene.tif"
    stored = load(path)
    assert stored["format"] == 2
    assert landclass.classify(scene, landclass.load_model(path))[59, 55] == 3
    del stored["floors"]
    path.write_text(json.dumps(stored | {"format": 1}))
    landclass.load_model(path).save(dark.folder / "again.json")
    # 0 is log(1), which is nearest to the forest.
    assert landclass.classify(scene, landclass.load_model(dark.folder / "again.json"))[59, 55] == 2
