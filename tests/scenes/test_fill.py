"""Undeclared fill is left out and counted, and real extremes are kept. All scenes are synthetic."""

import numpy as np
import pytest
import rasterio
import rioxarray

import landclass
from landclass.grid import Window
from landclass.scenes.arrays import to_scene
from tests.support import BANDS, ROOT, stripes, write_raster


def gaps(path, **keys):
    return np.isnan(landclass.open_scene(path, **keys).values).all(axis=0)


@pytest.mark.parametrize(
    ("dtype", "fill", "declared"),
    [
        ("uint16", 0, None),
        ("uint16", 0, 65535),
        ("uint16", 65535, 0),
        ("int16", -9999, 0),
        ("float32", -9999, np.nan),
    ],
)
def test_fill_inside_is_neither_trained_on_nor_mapped(project, dtype, fill, declared):
    values = project.values.astype(dtype)
    values[:, 4:6, 2:58] = fill  # through the training polygons
    project.scene(values, nodata=declared)
    classes = project.run()
    assert np.array_equal(classes, np.where(values[0] == fill, 0, project.planted + 1))
    (cause,) = project.file("run")["unmapped"]["causes"]
    assert (cause["cause"], cause["pixels"]) == ("fill by an undeclared value", 112)
    assert "Left out 60 training pixels" in project.notes


def test_one_band_of_impossible_values_is_enough(project):
    values = project.values.astype("int16")
    values[2, 30:32] = -9999
    assert np.array_equal(gaps(project.scene(values)), values[2] == -9999)


@pytest.mark.parametrize("chunk", [16, 512])
def test_dark_water_and_saturated_roofs_stay_beside_fill(project, chunk):
    values = project.values.copy()
    values[:, 30:, 40:] = np.random.default_rng(0).integers(0, 2, (4, 30, 20))
    values[:, 20:26, 5:11] = 65535
    fill = np.zeros((60, 60), bool)
    fill[10:13, 8:50] = True
    values[:, fill] = 0
    assert (values[:, 30:] == 0).all(axis=0).any()
    assert np.array_equal(gaps(project.scene(values), chunk=chunk), fill)


@pytest.mark.parametrize("chunk", [16, 512])
def test_a_white_surround_goes_and_a_white_roof_stays(project, chunk):
    values = (project.values[:3] // 16).astype("uint8")
    values[:, 20:40, 20:40] = 255
    assert not gaps(project.scene(values, None), chunk=chunk).any()
    rows, columns = np.indices((60, 60))
    surround = np.hypot(rows - 29.5, columns - 29.5) > 28
    values[:, surround] = 255
    assert np.array_equal(gaps(project.scene(values, None), chunk=chunk), surround)


def test_fill_that_the_probe_misses_is_found_whichever_bands_are_read(tmp_path):
    values, _ = stripes(height=300, width=100)
    values[:, 7, 7] = 0
    values[0, 8, 8] = 0
    scene = to_scene(landclass.open_scene(write_raster(tmp_path / "a.tif", values, BANDS)))
    assert not scene.info.notes
    for bands in ["blue"], ["nir"], BANDS:
        found = np.isnan(scene.read(Window(0, 0, 20, 20), bands)[0])
        assert np.argwhere(found).tolist() == [[7, 7]]


def test_fill_is_not_blended_into_coarser_pixels(project):
    values = project.values.copy()
    values[:, 11:13] = 0
    coarse = landclass.open_scene(project.scene(values), resolution=60).values
    assert np.isnan(coarse[:, 5:7]).all()
    assert np.nanmin(coarse) >= project.values.min()


def test_an_array_loses_its_fill_as_its_file_does(project):
    model = landclass.train(project.folder / "scene.tif", project.folder / "train.gpkg", "label")
    values = project.values.copy()
    values[:, 30:33, 5:50] = 0
    classes = landclass.classify(rioxarray.open_rasterio(project.scene(values)), model)
    assert np.array_equal(classes == 0, values[0] == 0)


@pytest.mark.parametrize("chunk", [16, 512])
def test_an_enclosed_white_hole_goes_unless_the_ground_fades_to_white(project, chunk):
    values = (project.values[:3] // 16).clip(max=200).astype("uint8")
    rows, columns = np.indices((60, 60))
    hole = np.hypot((rows - 20) / 9, (columns - 30) / 20) < 1
    values[:, hole] = 255
    values[:, 40:50, 10:30] = 255  # a roof
    assert np.array_equal(gaps(project.scene(values, None), chunk=chunk), hole)
    values[:, 52, 10:30] = 243  # as at the edge of snow
    assert not gaps(project.scene(values, None), chunk=chunk).any()


def staggered(values):
    """Give each band a slanted and toothed edge of zeros of its own, on both sides."""
    rows, columns = np.indices(values.shape[1:])
    for number, band in enumerate(values):
        band[columns < 2 + rows // 12 + 2 * number + rows // 4 % 2] = 0
        band[columns > 50 + 2 * number] = 0
    return (values == 0).any(axis=0)


@pytest.mark.parametrize("chunk", [16, 512])
def test_staggered_edges_are_neither_trained_on_nor_mapped(project, chunk):
    values = project.values.copy()
    fill = staggered(values)
    project.scene(values)
    classes = project.run(compute={"chunk": chunk})
    assert np.array_equal(classes, np.where(fill, 0, project.planted + 1))
    (cause,) = project.file("run")["unmapped"]["causes"]
    assert (cause["cause"], cause["pixels"]) == ("fill by an undeclared value", fill.sum())


@pytest.mark.parametrize("side", [7, 60])
def test_a_staggered_edge_counts_only_in_the_bands_that_are_read(project, side):
    values = project.values.copy()
    staggered(values)
    scene = to_scene(landclass.open_scene(project.scene(values)))
    for window in scene.grid.window.tiles(side, side):
        found = np.isnan(scene.read(window, BANDS[1:3])).all(axis=0)
        expected = (values[1:3] == 0).any(axis=0)
        assert np.array_equal(found, expected[window.within(scene.grid.window)])


@pytest.mark.parametrize("chunk", [16, 512])
def test_water_that_is_0_in_one_band_stays_beside_fill(project, chunk):
    values = project.values.copy()
    values[3, :20, :30] = 0  # a sea
    values[3, 25:40, :12] = np.random.default_rng(0).integers(0, 3, (15, 12))  # a noisy bay
    values[3, 25:40, 12] = 5
    values[3, 45:50, 10:15] = 0  # a pond
    values[:, :, :4] = 0
    assert np.array_equal(gaps(project.scene(values), chunk=chunk), values[0] == 0)


@pytest.mark.parametrize("chunk", [64, 512])
def test_the_samples_narrower_band_is_found_without_its_nodata_value(tmp_path, chunk):
    with rasterio.open(ROOT / "sample_scenes/raleigh.tif") as file:
        values, declared = file.read(), (file.read_masks() == 0).any(axis=0)
    assert np.array_equal(gaps(write_raster(tmp_path / "a.tif", values), chunk=chunk), declared)
