import numpy as np
import pytest

import landclass
from landclass.features import FeatureScene, make_feature
from landclass.scenes.arrays import to_scene
from tests.support import refused, write_raster

PIXEL = {"blue": 0.05, "green": 0.08, "red": 0.06, "nir": 0.4, "swir1": 0.2, "swir2": 0.1}


@pytest.fixture
def value(tmp_path):
    def compute(spec, bands=PIXEL, dtype="float32"):
        values = np.array(list(bands.values()), dtype)[:, None, None]
        scene = to_scene(
            landclass.open_scene(write_raster(tmp_path / "pixel.tif", values, list(bands)))
        )
        return FeatureScene(scene, [make_feature(spec)]).read().item()

    return compute


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("ndvi", 0.34 / 0.46),
        ("NDWI", -0.32 / 0.48),
        ("mndwi", -0.12 / 0.28),
        ("ndbi", -0.2 / 0.6),
        ("nbr", 0.3 / 0.5),
        ("savi", 0.51 / 0.96),
        ("evi", 0.85 / 1.385),
        ("bsi", -0.19 / 0.71),
        ("nir/red", 0.4 / 0.06),
        ({"ratio": ["swir1", "swir2"]}, 2),
        ({"name": "x", "expression": "-sqrt(swir1 * 5) ** 2 + max(ndvi, 3) - 'swir16'"}, 1.8),
    ],
)
def test_formulas(value, spec, expected):
    assert value(spec) == pytest.approx(expected, rel=1e-5)


def test_integers_do_not_wrap(value):
    assert value("ndvi", {"nir": 100, "red": 300}, "uint16") == -0.5


def test_dark_water_is_no_hole(value):
    assert value("ndvi", {"nir": 0.021, "red": -0.02}) == 1
    assert value("ndvi", {"nir": 0, "red": 0, "blue": 0.02}) == 0


@pytest.mark.parametrize("spec", ["ndvi", "nir ** 0", "nir / (red - red)", "max(nir, 1)"])
def test_an_invalid_pixel_stays_invalid(value, spec):
    assert np.isnan(value(spec, {"nir": np.nan, "red": 1}))


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').getcwd()",
        "nir.__class__",
        "nir[0]",
        "(lambda: 1)()",
        "nir if red else 1",
        "nir +",
        "nir ^ 2",
        "7",
        "-" * 3000 + "nir",
        "nir + " * 200 + "1",
    ],
    ids=lambda text: text[:20],
)
def test_only_arithmetic_is_accepted(value, text):
    with refused("feature"):
        value(text)


def test_a_missing_band_is_named(value):
    with refused("ndbi needs a band named 'swir1'", "'bands'"):
        value("ndbi", {"nir": 1, "red": 1})
