"""Composites and their filling, against plain NumPy."""

import datetime
import itertools

import numpy as np
import pytest
import rasterio

import landclass
from landclass.grid import Window
from landclass.scenes.files import RasterFile
from landclass.series import dates as dates_module
from landclass.series import pages as pages_module
from landclass.series import scene as scene_module
from landclass.series import store as store_module
from landclass.series.kernels import sorting_network
from tests.series.cloudy import (
    BANDS,
    COMPUTE,
    MASK,
    composite_of,
    days_from,
    opened,
    periods_of,
    write_series,
)
from tests.support import shared

METHODS = "median", "mean", "medoid", "max_ndvi"
OFFSETS = np.array([0, 3, 11, 19, 20, 65, 70, 71, 75, 79, 101])
DATES = days_from("2021-03-01", OFFSETS)
TILED = {"tiled": True, "blockxsize": 16, "blockysize": 16}


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    folder = tmp_path_factory.mktemp("year")
    return folder, write_series(folder, DATES, **TILED)


@pytest.fixture
def small_cells(monkeypatch):
    monkeypatch.setattr(scene_module, "_CELL_PIXELS", 16 * 16)


@pytest.mark.parametrize("count", [*range(1, 12), 24, 37, 240])
def test_the_network_sorts(count):
    rows = np.random.default_rng(0).random((count, 300))
    if count < 12:  # a network that sorts all rows of 0 and 1 sorts anything
        rows = np.array(list(itertools.product([0, 1], repeat=count))).T
    expected = np.sort(rows, axis=0)
    for pair in sorting_network(count):
        rows[pair] = np.sort(rows[pair], axis=0)
    assert np.array_equal(rows, expected)


@pytest.mark.parametrize("method", METHODS)
def test_one_image_has_plain_names_and_equals_numpy(year, method):
    folder, cube = year
    scene = landclass.open_scene(series=str(folder / "*.tif"), mask=MASK, composite=method)
    assert scene.band.values.tolist() == BANDS
    np.testing.assert_allclose(scene.values, composite_of(cube, method), rtol=1e-6)
    assert np.isnan(scene.values[:, 0, 0]).all()


@pytest.mark.parametrize("method", METHODS)
def test_periods_count_from_the_first_of_dates_and_are_filled(year, method):
    folder, cube = year
    series = opened(folder, composite=method, every="20 days", dates=["2021-02-04", "2021-07-20"])
    assert series.bands[:4] == ("t1.green", "t1.red", "t1.nir", "t2.green")
    expected = periods_of(cube, (OFFSETS + 25) // 20, 9, method)
    np.testing.assert_allclose(series.read(), expected, rtol=1e-5)


def test_cells_windows_and_waiting_on_disk_change_nothing(year, monkeypatch):
    folder, cube = year
    whole = opened(folder, every="1 month").read()
    monkeypatch.setattr(scene_module, "_CELL_PIXELS", 16 * 16)
    monkeypatch.setattr(scene_module, "_STRIP_VALUES", 1)
    monkeypatch.setattr(scene_module, "_LEAST_STRIP_PIXELS", 50)
    monkeypatch.setattr(dates_module, "LOADED_BYTES", 5000)
    monkeypatch.setattr(store_module, "_MOST_BYTES", 40_000)  # so cells give way
    monkeypatch.setattr(store_module, "_ROWS_IN_USE", 1)
    monkeypatch.setattr(store_module.os, "cpu_count", lambda: 1)
    monkeypatch.setattr(scene_module, "_STRIP_COLUMNS", 11)
    monkeypatch.setattr(pages_module, "_PAGE_BYTES", 1000)
    monkeypatch.setattr(pages_module, "_FIRST_FILE_PAGES", 7)
    series = opened(folder, every="1 month")
    for window in series.grid.window.tiles(13, 19):
        found = series.read(window, series.bands[::-1])
        assert np.array_equal(found[::-1], whole[:, *window.within(series.grid.window)], True)
    assert np.array_equal(series.clear.read()[0], np.isfinite(cube[:, 0]).sum(axis=0))


def test_overlapping_windows_read_each_block_once(year, small_cells, monkeypatch):
    series = opened(year[0], composite="median")
    reads, read = [], RasterFile.read

    def counted(file, window, indexes):
        reads.append((file.path, window, tuple(indexes)))
        return read(file, window, indexes)

    monkeypatch.setattr(RasterFile, "read", counted)
    for window in series.grid.window.tiles(16, 16):
        series.read(window.padded(3, series.grid.window))
    series.clear.read(Window(5, 5, 30, 30))
    assert len(reads) == 2 * 9 * len(DATES)  # the mask, then the bands, of nine cells


def test_observations_at_pixels(year, small_cells):
    folder, cube = year
    series = opened(folder, composite="median")
    rows, columns = np.array([36, 0, 20, 3]), np.array([44, 0, 2, 30])
    assert series.dates == DATES
    found = series.observations_at(rows, columns, COMPUTE)
    assert np.array_equal(found, cube[:, :, rows, columns].transpose(2, 0, 1), True)


@pytest.mark.parametrize("method", METHODS)
def test_the_slovenian_series_equals_numpy(method, small_cells):
    folder = shared("data/slovenia_s2_scl/series")
    layers, months = [], []
    for path in sorted(folder.glob("*.tif")):
        with rasterio.open(path) as file:
            ndvi, scl, _ = file.read()
            layers.append(np.where(np.isin(scl, MASK["drop"]), np.nan, ndvi * file.scales[0]))
        date = datetime.date.fromisoformat(path.stem[3:13])
        months.append((date.year - 2016) * 12 + date.month - 12)
    cube = np.array(layers)[:, None]
    series = opened(folder, composite=method, every="2 months", dates=["2016-12-01", "2017-12-31"])
    expected = periods_of(cube, np.array(months) // 2, 7, method)
    np.testing.assert_allclose(series.read(bands=series.info.spectral), expected, atol=1e-6)
    statistics = opened(folder, composite=method).read(bands=["p90 of ndvi", "std of NDVI"])
    np.testing.assert_allclose(statistics[0], np.nanpercentile(cube[:, 0], 90, 0), atol=1e-6)
    np.testing.assert_allclose(statistics[1], np.nanstd(cube[:, 0], 0), atol=1e-6)
