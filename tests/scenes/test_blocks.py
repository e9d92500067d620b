"""Large TIFFs are read a block at a time: with GDAL's values, once each, and never if damaged."""

import os
import pickle
from collections import Counter

import numpy as np
import pytest
import rasterio

from landclass.grid import Window
from landclass.scenes import blocks, open_product, tiffs
from landclass.scenes.files import RasterFile
from tests.support import refused, write_raster

VALUES = np.random.default_rng(0).integers(1, 120, (3, 100, 120))
TILES = {"tiled": True, "blockxsize": 32, "blockysize": 48}
STRIPS = {"blockysize": 7}
WHOLE = Window(0, 0, 100, 120)


@pytest.fixture(autouse=True)
def every_tiff_is_large(monkeypatch):
    monkeypatch.setattr(tiffs, "_LEAST_RASTER_BYTES", 0)
    monkeypatch.setattr(tiffs, "_LEAST_BLOCK_BYTES", 0)


@pytest.fixture
def decoded(monkeypatch):
    """Count how often tifffile decodes each block."""
    counts, decode = Counter(), tiffs.TiffBlocks._decode

    def counting(self, file, plane, block):
        values = decode(self, file, plane, block)
        counts[plane, block] += 1
        return values

    monkeypatch.setattr(tiffs.TiffBlocks, "_decode", counting)
    return counts


def written(tmp_path, dtype="uint16", **profile):
    return write_raster(tmp_path / "a.tif", VALUES.astype(dtype), **profile)


def assert_reads_as_gdal(path):
    file, rng = pickle.loads(pickle.dumps(RasterFile(path))), np.random.default_rng(1)
    with rasterio.open(path) as dataset:
        expected = dataset.read()
    windows = [WHOLE, Window(96, 96, 100, 120)]
    for top, left in rng.integers(0, 90, (8, 2)).tolist():
        windows.append(Window(top, left, top + 40, left + 50).clipped(WHOLE))
    for window in [*windows, *windows]:
        for indexes in [0, 1, 2], [2, 0]:
            found = file.read(window, indexes)
            assert found.dtype == expected.dtype
            np.testing.assert_array_equal(found, expected[indexes][:, *window.within(WHOLE)])


@pytest.mark.parametrize("interleave", ["pixel", "band"])
@pytest.mark.parametrize(
    "profile",
    [
        TILES,
        TILES | {"dtype": "float64", "endianness": "big"},
        TILES | {"compress": "deflate", "dtype": "uint8"},
        TILES | {"compress": "deflate", "predictor": 2, "dtype": "int16", "endianness": "big"},
        TILES | {"compress": "deflate", "predictor": 2, "dtype": "float32"},
        TILES | {"compress": "zstd", "predictor": 3, "dtype": "float32", "bigtiff": "yes"},
        STRIPS | {"compress": "deflate", "predictor": 2, "dtype": "int8"},
        STRIPS | {"compress": "deflate", "predictor": 3, "dtype": "float64"},
    ],
)
def test_tifffile_gives_gdals_values(tmp_path, decoded, profile, interleave):
    assert_reads_as_gdal(written(tmp_path, interleave=interleave, **profile))
    assert decoded


@pytest.mark.parametrize(
    "profile",
    [
        {"compress": "lzw"},
        {"compress": "deflate", "nbits": 12},
        {"compress": "deflate", "photometric": "cielab", "dtype": "uint8"},
    ],
)
def test_other_tiffs_are_left_to_gdal(tmp_path, decoded, profile):
    assert_reads_as_gdal(written(tmp_path, **TILES, **profile))
    assert not decoded


@pytest.mark.parametrize(
    ("profile", "in_one_go"),
    [
        ({}, True),
        ({"dtype": "float64", "bigtiff": "yes"}, True),
        ({"endianness": "big"}, True),
        ({"interleave": "band"}, False),
        ({"nbits": 12}, False),
    ],
)
def test_plain_strips_give_gdals_values(tmp_path, monkeypatch, profile, in_one_go):
    path = written(tmp_path, **STRIPS, **profile)
    assert_reads_as_gdal(path)
    monkeypatch.setattr(RasterFile, "_read_through_gdal", lambda *_: None)
    rows = RasterFile(path).read(Window(9, 0, 31, 120), [0, 1, 2])
    assert np.array_equal(rows, VALUES[:, 9:31]) == in_one_go


def test_strips_of_one_row_are_joined_in_their_own_memory_order(tmp_path):
    file = RasterFile(written(tmp_path, compress="deflate", blockysize=1))
    assert file.read(WHOLE, [0, 1, 2]).transpose(1, 2, 0).flags.c_contiguous


@pytest.mark.parametrize("profile", [STRIPS, TILES | {"compress": "deflate"}])
def test_a_file_may_be_written_anew_but_not_changed(tmp_path, profile):
    path = written(tmp_path, **profile)
    file, long_ago = RasterFile(path), (1e9, 1e9)
    os.utime(written(tmp_path, **profile), long_ago)
    np.testing.assert_array_equal(file.read(Window(0, 0, 48, 120), [0]), VALUES[:1, :48])
    write_raster(path, VALUES.astype("uint16") + 1, **profile)
    with refused("replaced or truncated"):
        file.read(WHOLE, [0])


def test_half_floats_give_gdals_values(tmp_path, decoded):
    path = written(tmp_path, "float32", compress="deflate", nbits=16, **TILES)
    assert_reads_as_gdal(path)
    assert decoded and RasterFile(path).dtypes[0] == np.float16
    np.testing.assert_array_equal(open_product(str(path)).scene().read(), VALUES)


def test_blocks_that_a_file_leaves_out_are_nodata(tmp_path):
    values = VALUES.astype("int16")
    values[:, :48, :64] = -5
    path = write_raster(
        tmp_path / "a.tif", values, nodata=-5, sparse_ok=True, compress="deflate", **TILES
    )
    assert_reads_as_gdal(path)


def test_samples_halos_and_masks_decode_each_block_once(tmp_path, decoded):
    file = RasterFile(written(tmp_path, compress="deflate", **TILES))
    file.read(Window(50, 40, 52, 70), [0, 1, 2])
    for window in WHOLE.tiles(48, 64):
        file.read(window.padded(3, WHOLE), [0, 1, 2])
    assert sorted(decoded.values()) == [1] * 12

    decoded.clear()
    file = RasterFile(file.path)
    for window in WHOLE.tiles(48, 64):
        file.read(window, [2])
        file.read(window, [0, 1])
    assert sorted(decoded.values()) == [1] * 12


@pytest.mark.parametrize("room", [0, 10_000, 25_000])
def test_a_full_temporary_file_changes_no_value(tmp_path, monkeypatch, decoded, room):
    monkeypatch.setattr(blocks, "_RING_BYTES", room)
    monkeypatch.setattr(blocks, "_rings", {})
    assert_reads_as_gdal(written(tmp_path, compress="deflate", **TILES))
    assert max(decoded.values()) > 4


@pytest.mark.parametrize("window", [WHOLE, Window(50, 40, 51, 41)])
def test_a_damaged_block_is_refused(tmp_path, window):
    values = np.random.default_rng(0).integers(0, 2**16, VALUES.shape, dtype="uint16")
    path = write_raster(tmp_path / "a.tif", values, compress="deflate", **TILES)
    with rasterio.open(path) as dataset:
        start = int(dataset.get_tag_item("BLOCK_OFFSET_1_1", "TIFF", 1))
    with open(path, "r+b") as file:
        file.seek(start + 200)
        file.write(bytes(8))
    with refused("damaged"):
        RasterFile(path).read(window, [0, 1, 2])


@pytest.mark.parametrize("layout", [TILES, STRIPS])
@pytest.mark.parametrize("profile", [{}, {"compress": "deflate"}, {"interleave": "band"}])
def test_a_truncated_file_is_refused(tmp_path, layout, profile):
    path = written(tmp_path, **layout, **profile)
    os.truncate(path, os.path.getsize(path) * 3 // 4)
    with refused("download it again"):
        RasterFile(path).read(WHOLE, [0, 1, 2])
