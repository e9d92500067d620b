"""Stored values become the same planes of floats, however a file interleaves them."""

import numpy as np
import pytest

from landclass.grid import Window
from landclass.scenes import open_product
from tests.support import write_raster

NODATA = 7


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int32", "float32", "float64"])
@pytest.mark.parametrize("count", [2, 8, 11])
def test_interleaved_bands_are_read_as_numpy_sorts_them(tmp_path, dtype, count):
    rng = np.random.default_rng(count)
    stored = rng.integers(-100, 156, (count, 3, 560)).astype(dtype)
    path = write_raster(tmp_path / "a.tif", stored, nodata=NODATA, interleave="pixel")
    scene, expected = open_product(str(path)).scene(), np.where(stored == NODATA, np.nan, stored)
    whole = scene.grid.window
    for numbers in range(count), range(count - 1, -1, -1), [count - 1]:
        read = scene.load(whole, [scene.bands[number] for number in numbers])
        for part in whole, Window(1, 5, 3, 38), Window(2, 544, 3, 560), Window(2, 559, 3, 560):
            np.testing.assert_array_equal(read(part), expected[numbers][:, *part.within(whole)])
