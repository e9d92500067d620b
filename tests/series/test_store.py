"""What a series keeps on disk: every value as it was, in little room, and no longer than due."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from landclass.classifiers.simd import WIDTH
from landclass.grid import Window
from landclass.scenes.scene import Request
from landclass.series import pages as pages_module
from landclass.series import scene as scene_module
from landclass.series import store as store_module
from landclass.series.packing import Packing
from landclass.series.scene import Series
from landclass.series.store import CellStore
from tests.series.cloudy import days_from, opened, periods_of, write_series

SHAPE = 3, 2 * WIDTH
WHOLE = Window(0, 0, 160, 48)


def kept_and_read(values, scaling, window):
    """Give a window of some planes as the store returns them, and the bytes that a value took."""
    names = [str(at) for at in range(len(values))]
    packing = Packing(names, 0, 1, np.tile(np.float32(scaling), (len(values), 1)))
    cell, store = Window(0, 0, *SHAPE), CellStore(across=1)
    store.keep(cell, packing, [(cell, packing.pack(values))])
    out = np.empty((len(values), *window.shape), np.float32)
    assert store.read(cell, [Request(names, window, out)])
    return out, packing.pack(values)[0].nbytes / values.size


@pytest.mark.parametrize(
    ("low", "high", "gain", "offset"),
    [(-2000, 16000, 1, 0), (1, 20000, 1e-4, -0.1), (7273, 43636, 2.75e-5, -0.2)],
)
def test_stored_numbers_take_two_bytes_and_gaps_none(low, high, gain, offset):
    stored = np.random.default_rng(0).integers(low, high, (4, *SHAPE)).astype(np.float32)
    values = stored * np.float32(gain) + np.float32(offset)
    values[0, :, ::3] = values[2:] = np.nan
    found, size = kept_and_read(values, (gain, offset), Window(0, 0, *SHAPE))
    assert np.array_equal(found, values, equal_nan=True)
    assert 1 < size < 1.1  # half of the planes are gaps


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("low", [-16384, 0, 1600])
@pytest.mark.parametrize(
    ("span", "bits"),
    [(0, 8), (254, 8), (255, 10), (1022, 10), (1023, 12), (4094, 12), (4095, 16), (47550, 16)],
)
def test_a_run_takes_the_bits_that_its_span_needs(span, bits, low, gaps):
    rng = np.random.default_rng(span)
    values = rng.integers(low, low + span + 1, (2, *SHAPE)).astype(np.float32)
    values[..., 3::WIDTH], values[..., WIDTH - 2 :: WIDTH] = low, low + span
    if gaps:
        values[..., ::4] = np.nan
    found, size = kept_and_read(values, (1, 0), Window(0, 0, *SHAPE))
    assert np.array_equal(found, values, equal_nan=True)
    assert size == bits / 8 + 2 / WIDTH  # and its form


@pytest.mark.parametrize("scaling", [(1, 0), (1e-4, -0.1), (0, 0), (np.nan, 0)])
@pytest.mark.parametrize("odd", [0.5, -16385, 49151, 65535, 1e30, np.inf, -np.inf, 1e-40])
def test_any_other_value_comes_back_as_it_was(odd, scaling):
    values = np.random.default_rng(0).integers(0, 5000, (3, *SHAPE)).astype(np.float32)
    values[1, 1, WIDTH - 1] = values[2] = odd
    window = Window(1, 5, 3, WIDTH + 7)
    found, _ = kept_and_read(values, scaling, window)
    assert np.array_equal(found, values[:, 1:, 5 : WIDTH + 7])


@pytest.fixture
def tall(tmp_path, monkeypatch):
    """A series of 10 x 3 cells, the list of those that were computed, and its true values."""
    monkeypatch.setattr(scene_module, "_CELL_PIXELS", 16 * 16)
    monkeypatch.setattr(pages_module, "_PAGE_BYTES", 1 << 16)  # which holds a cell
    monkeypatch.setattr(store_module.os, "cpu_count", lambda: 1)
    tiled = {"tiled": True, "blockxsize": 16, "blockysize": 16}
    cube = write_series(tmp_path, days_from("2021-03-01", [0, 10, 20]), WHOLE.shape, **tiled)
    computed, compute = [], Series._compute

    def counted(series, cell, summaries):
        computed.append(cell)
        return compute(series, cell, summaries)

    monkeypatch.setattr(Series, "_compute", counted)
    return opened(tmp_path, every="10 days"), computed, periods_of(cube, np.arange(3), 3, "mean")


def map_with_halo(series, expected):
    for window in WHOLE.tiles(16, 16):
        padded = window.padded(2, WHOLE)
        np.testing.assert_allclose(series.read(padded), expected[:, *padded.within(WHOLE)], 1e-6)


def test_a_map_keeps_only_the_cells_that_its_halos_still_need(tall, monkeypatch):
    monkeypatch.setattr(store_module, "_SMALL_BYTES", 0)
    series, computed, expected = tall
    map_with_halo(series, expected)
    assert len(computed) == 30
    assert series._store.size <= 12 << 16


def test_threads_read_true_values_while_cells_give_way(tall, monkeypatch):
    monkeypatch.setattr(store_module, "_MOST_BYTES", 0)
    monkeypatch.setattr(store_module, "_ROWS_IN_USE", 1)
    series, computed, expected = tall
    windows = [window.padded(2, WHOLE) for window in WHOLE.tiles(40, 24)] * 3
    with ThreadPoolExecutor(4) as pool:
        for window, found in zip(windows, pool.map(series.read, windows)):
            np.testing.assert_allclose(found, expected[:, *window.within(WHOLE)], 1e-6)
    assert len(computed) > 30


def test_samples_beyond_the_limit_leave_the_first_cells_for_the_map(tall, monkeypatch):
    monkeypatch.setattr(store_module, "_MOST_BYTES", 24 << 16)
    series, computed, expected = tall
    for top, left, _, _ in WHOLE.tiles(16, 16):
        series.read(Window(top, left, top + 2, left + 2))
    map_with_halo(series, expected)
    assert series._store.size == 24 << 16
    assert 36 <= len(computed) <= 45  # a cache that drops its oldest would compute all 30 twice
