"""However the work is cut up, the labels are those of the float64 rule."""

import numpy as np
import pytest

import landclass
from tests.support import box, frame, read, stripes, textbook_costs, write_raster

LAYOUTS = [
    {},
    {"tiled": True, "blockxsize": 32, "blockysize": 16},
    {"interleave": "band"},
    {"compress": "deflate"},
]


@pytest.mark.parametrize("seed", range(12))
def test_chunks_and_workers_never_change_a_label(tmp_path, seed):
    rng = np.random.default_rng(seed)
    classes, bands, height = rng.integers(2, 6), rng.integers(1, 9), rng.integers(41, 90)
    values, planted = stripes(classes, bands, height, noise=150, seed=seed)
    values = (values / 4 + rng.normal(2000, 300, values.shape)).astype(
        ["uint16", "float32", "float64"][seed % 3]
    )
    values[rng.random(values.shape) < 0.01] = 0
    path = write_raster(tmp_path / "scene.tif", values, nodata=0, **LAYOUTS[seed % 4])
    truth = frame([(at + 1, box(0, at * 20, 20, 20)) for at in range(classes)])

    valid = values.all(axis=0)
    trained = valid & (np.arange(height) < 20)[:, None]
    expected = np.zeros(planted.shape, int)
    expected[valid] = (
        textbook_costs(values[:, trained].T, planted[trained], values[:, valid].T).argmin(axis=0)
        + 1
    )
    for chunk in None, int(rng.integers(7, 50)):
        compute = {"chunk": chunk, "workers": int(rng.integers(1, 4))}
        lazy = landclass.classify(path, landclass.train(path, truth, "label", **compute), **compute)
        landclass.write(lazy, tmp_path / "map.tif")
        assert np.array_equal(lazy, expected)
        assert np.array_equal(read(tmp_path / "map.tif"), expected)
