import math

import numpy as np
import pytest

import landclass
from landclass.corrections import correct, make_correction
from landclass.corrections.haze import low_percentile
from landclass.engine.compute import Compute
from landclass.scenes.arrays import to_scene
from tests.support import write_raster


def scene_of(path, values, **profile):
    return to_scene(landclass.open_scene(write_raster(path / "scene.tif", values, **profile)))


def test_the_dark_pixel_stays_valid(tmp_path):
    scene = scene_of(tmp_path, np.array([[0, 50, 80]], "uint8"), nodata=0)
    values = correct(scene, [make_correction("dos1", None)], Compute()).read()
    assert np.array_equal(values.ravel(), [np.nan, 0, 30], equal_nan=True)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("percentile", [0, 0.01, 1, 10])
def test_the_dark_object_is_exact_for_any_chunks(tmp_path, dtype, percentile):
    values = np.random.default_rng(1).normal(120, 25, (2, 150, 170)).clip(1, 255).astype(dtype)
    values[:, :20], values[1, :, :90] = 0, 0
    scene = scene_of(tmp_path, values, nodata=0)
    valid = [np.sort(band[band > 0]) for band in values]
    expected = [band[max(math.ceil(len(band) * percentile / 100), 1) - 1] for band in valid]
    for chunk in None, 23:
        assert (
            list(low_percentile(scene, scene.bands, percentile, Compute(chunk=chunk)).values())
            == expected
        )
