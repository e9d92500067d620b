"""Rasters that are put together from tiles, as GDAL reads and judges them."""

import subprocess
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rasterio

from landclass.grid import Grid
from landclass.outputs import cog
from landclass.outputs.draft import Draft
from landclass.outputs.layout import Layout
from landclass.outputs.tiles import Tiler
from tests.support import TRANSFORM, box, frame

SHAPE = 601, 1237
PIECES = [(1, 1237), (97, 301), (512, 512), SHAPE]
PERSPECTIVE = rasterio.CRS.from_string("+proj=tpers +h=9e9 +lat_0=40 +datum=WGS84")
PALETTE = {0: (0, 0, 0, 0), 3: (10, 20, 30, 255)}
LAYOUTS = {
    "map": Layout(["class"], np.dtype("uint8"), 0, PALETTE),
    "wide map": Layout(["class"], np.dtype("uint16"), 0, PALETTE),
    "masked band": Layout(["a"], np.dtype("uint8"), None),
    "masked bands": Layout(["a", "b", "c"], np.dtype("int16"), None),
    "segments": Layout(["a"], np.dtype("uint64"), 0),
    "floats": Layout(["a", "b"], np.dtype("float32"), np.nan),
    "half floats": Layout(["a"], np.dtype("float16"), np.nan),
    "heavy pixels": Layout(list("abcdefghi"), np.dtype("float64"), np.nan),
    "percents": Layout(["a", "b"], np.dtype("uint8"), 255, saturates=True),
}
VALIDATOR = Path("/usr/lib/python3/dist-packages/osgeo_utils/samples")
VALIDATOR /= "validate_cloud_optimized_geotiff.py"


def planes_for(layout, shape=SHAPE):
    return np.random.default_rng(0).integers(0, 5, (layout.planes, *shape)).astype(layout.dtype)


def written(path, layout, planes, piece=(512, 512), crs=None):
    """Write the windows from the last to the first."""
    grid = Grid(planes.shape[1:], TRANSFORM, crs)
    with closing(Draft(path, grid, Tiler(grid.shape, layout, piece), cores=2)) as draft:
        for window in reversed(list(grid.window.tiles(*piece))):
            draft.add(draft.tiler.cut(window, planes[:, *window.within(grid.window)]))
        draft.publish()
    return path


def assert_holds(path, layout, planes):
    """Check the pixels and the mask, and each overview against GDAL's own nearest pixels."""
    with rasterio.open(path, OVERVIEW_LEVEL="NONE") as file:
        assert np.array_equal(file.read(), planes[: len(layout.bands)])
        if layout.nodata is None:
            assert np.array_equal(file.dataset_mask() > 0, planes[-1] > 0)
    with rasterio.open(path) as file:
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        larger, overviews = "NONE", len(file.overviews(1))
    for level in range(overviews):
        with rasterio.open(path, overview_level=level) as file:
            found = file.read(masked=True)
        with rasterio.open(path, OVERVIEW_LEVEL=larger) as file:
            expected = file.read(out_shape=found.shape, masked=True)
        assert np.array_equal(found.data, expected.data)
        assert np.array_equal(found.mask, expected.mask)
        larger = f"{level}only"


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_gdal_reads_back_every_kind_of_raster(tmp_path, layout):
    planes = planes_for(layout)
    assert_holds(written(tmp_path / "r.tif", layout, planes), layout, planes)
    assert [path.name for path in tmp_path.iterdir()] == ["r.tif"]
    with rasterio.open(tmp_path / "r.tif") as file:
        assert file.overviews(1) == [2, 4] and file.descriptions == tuple(layout.bands)


@pytest.mark.parametrize("name", ["map", "masked bands", "floats", "percents"])
def test_a_temporary_raster_has_the_same_pixels_and_no_overviews(tmp_path, name):
    layout, planes = replace(LAYOUTS[name], temporary=True), planes_for(LAYOUTS[name])
    assert_holds(written(tmp_path / "r.tif", layout, planes), layout, planes)
    with rasterio.open(tmp_path / "r.tif") as file:
        assert file.overviews(1) == []


@pytest.mark.skipif(not VALIDATOR.exists(), reason="needs GDAL's Python tools")
@pytest.mark.parametrize("name", ["map", "masked band", "masked bands", "percents"])
def test_gdals_validator_accepts_them(tmp_path, name):
    layout = LAYOUTS[name]
    path = written(tmp_path / "r.tif", layout, planes_for(layout))
    command = ["/usr/bin/python3", VALIDATOR, "--full-check=yes", path]
    said = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    assert "is a valid cloud optimized" in said and "warning" not in said


@pytest.mark.parametrize("name", ["map", "masked band", "masked bands"])
def test_the_windows_and_where_their_scraps_wait_change_no_byte(tmp_path, monkeypatch, name):
    layout, planes = LAYOUTS[name], planes_for(LAYOUTS[name])
    files = {written(tmp_path / "r.tif", layout, planes, piece).read_bytes() for piece in PIECES}
    monkeypatch.setattr("landclass.outputs.draft._MOST_HELD_ROW_BYTES", 0)
    assert files == {written(tmp_path / "r.tif", layout, planes, (97, 301)).read_bytes()}


@pytest.mark.parametrize("shape", [(1, 1), (1, 2049), (70_000, 1), (512, 512), (513, 1025)])
def test_any_shape_is_written(tmp_path, shape):
    layout = LAYOUTS["masked band"]
    planes = planes_for(layout, shape)
    assert_holds(written(tmp_path / "r.tif", layout, planes), layout, planes)


def test_a_large_raster_is_a_bigtiff(tmp_path, monkeypatch):
    monkeypatch.setattr(cog, "_MOST_PLAIN_TIFF_BYTES", 1000)
    layout, planes = LAYOUTS["masked bands"], planes_for(LAYOUTS["masked bands"])
    assert_holds(written(tmp_path / "r.tif", layout, planes), layout, planes)
    assert (tmp_path / "r.tif").read_bytes()[:3] == b"II+"


@pytest.mark.parametrize("name", ["map", "masked bands", "floats", "percents"])
def test_a_users_gdal_settings_change_no_byte(tmp_path, name):
    layout, planes = LAYOUTS[name], planes_for(LAYOUTS[name])
    usual = written(tmp_path / "usual.tif", layout, planes).read_bytes()
    settings = {
        "COMPRESS_OVERVIEW": "LZW",
        "PREDICTOR_OVERVIEW": "2",
        "INTERLEAVE_OVERVIEW": "PIXEL",
        "PHOTOMETRIC_OVERVIEW": "YCBCR",
        "GDAL_TIFF_OVR_BLOCKSIZE": 256,
        "GDAL_TIFF_ENDIANNESS": "BIG",
        "GDAL_TIFF_INTERNAL_MASK": "NO",
        "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    }
    with rasterio.Env(**settings):
        assert written(tmp_path / "r.tif", layout, planes).read_bytes() == usual


def test_the_lowest_float_as_nodata_draws_no_remark(tmp_path, caplog):
    layout = replace(LAYOUTS["floats"], nodata=float(np.finfo("float32").min))
    with rasterio.open(written(tmp_path / "r.tif", layout, planes_for(layout))) as file:
        assert file.nodata == layout.nodata and file.colorinterp[0].name == "gray"
    assert not caplog.records


@pytest.mark.parametrize("name", ["é.v1.tiff", "MAP.TIF"])
def test_a_sidecar_with_the_coordinate_system_follows_any_name(tmp_path, name):
    layout = LAYOUTS["map"]
    path = written(tmp_path / name, layout, planes_for(layout), crs=PERSPECTIVE)
    with rasterio.open(path) as file:
        assert file.crs == PERSPECTIVE and file.colorinterp[0].name == "palette"


def test_a_map_keeps_a_coordinate_system_that_no_geotiff_can_hold(project):
    with rasterio.open(project.folder / "scene.tif", "r+") as file:
        file.crs = PERSPECTIVE
    truth = [(name, box(2, 4 + 20 * n, 20, 8)) for n, name in enumerate("abc")]
    frame(truth, PERSPECTIVE).to_file(project.folder / "train.gpkg")
    for method in "mahalanobis", "maximum_likelihood":  # a rerun must know the sidecars as ours
        project.run(test=None, classifier=method, output={"confidence": True})
    for name in "classes.tif", "confidence.tif":
        with rasterio.open(project.out / name) as file:
            assert file.crs == PERSPECTIVE
    assert "<Category>a<" in (project.out / "classes.tif.aux.xml").read_text()
    assert not list(project.out.glob(".*"))
