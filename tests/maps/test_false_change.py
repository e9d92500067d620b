"""`change --where` on the sample scene, with synthetic change planted in a noisy copy."""

import numpy as np
import pytest
import rasterio

import landclass
from tests.support import SAMPLE, read, write_raster


@pytest.mark.filterwarnings("ignore::landclass.LandclassWarning")
def test_where_removes_false_change_and_keeps_the_true(tmp_path):
    with rasterio.open(SAMPLE / "raleigh.tif") as file:
        bands, names = file.read().astype("float32"), file.descriptions
        place = {"crs": file.crs, "transform": file.transform}
    bands[bands == 0] = np.nan
    model = landclass.train(
        SAMPLE / "raleigh.tif",
        SAMPLE / "raleigh_train.gpkg",
        "label",
        ignore=["agriculture"],
        classifier="maximum_likelihood",
    )
    random = np.random.default_rng(0)

    def scene_and_map(name, values):
        noisy = (values + random.normal(0, 2, values.shape)).astype("float32")
        scene = write_raster(tmp_path / f"{name}.tif", noisy, names, **place)
        landclass.write(landclass.classify(scene, model), tmp_path / f"{name}_map.tif")
        return scene, tmp_path / f"{name}_map.tif"

    before, first_map = scene_and_map("before", bands)
    # Blocks take the ground of another place, so the change is of all kinds and strengths.
    later, planted = bands.copy(), np.zeros(bands.shape[1:], bool)
    for top, left, other_top, other_left in random.integers(70, 350, (25, 4)):
        block = np.s_[top : top + 20, left : left + 20]
        later[:, *block] = bands[:, other_top : other_top + 20, other_left : other_left + 20]
        planted[block] = True
    after, last_map = scene_and_map("after", later)

    found = landclass.detect(before, after, tmp_path / "detected")
    figures = landclass.change([first_map, last_map], output=tmp_path / "out", where=found.changed)

    first, last = read(first_map), read(last_map)
    differs = first != last
    codes = read(tmp_path / "out" / "change.tif")
    stable_codes = np.unique(codes[~differs])
    accepted = differs & ~np.isin(codes, stable_codes)
    pixels = np.array(figures["pixels"])
    assert pixels.sum() - np.trace(pixels) == accepted.sum()
    assert (differs & ~planted).sum() > 10_000
    assert accepted[differs & ~planted].mean() <= 0.2
    assert accepted[differs & planted].mean() >= 0.9
