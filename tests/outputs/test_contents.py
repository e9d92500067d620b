"""What the written tables, sidecars and overviews hold, where no two answers are alike."""

import csv
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio

from landclass.grid import Grid
from landclass.outputs.geotiff import Draft, Layout
from landclass.outputs.staging import staged
from landclass.outputs.tables import write_csv
from tests.support import TRANSFORM, box


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_no_text_becomes_a_spreadsheet_formula(tmp_path):
    formulas = ["=A1", "+A1", "-A1", "@A1", " =A1"]
    write_csv(tmp_path / "t.csv", [formulas, ["crop", -1]])
    assert rows_of(tmp_path / "t.csv") == [["'" + text for text in formulas], ["crop", "-1"]]


def test_the_error_matrix_has_the_map_in_its_rows(project):
    # 20 pixels of reference crop lie in the forest stripe.
    test = [("crop", 4, 8), ("crop", 22, 2), ("forest", 28, 6), ("water", 44, 5)]
    project.truth([(label, box(40, left, 10, width)) for label, left, width in test], "test")
    project.run()
    assert rows_of(project.out / "error_matrix.csv")[1:] == [
        ["crop", "80", "0", "0", "80", "1.0"],
        ["forest", "20", "60", "0", "80", "0.75"],
        ["water", "0", "0", "50", "50", "1.0"],
        ["total", "100", "60", "50", "210", ""],
        ["producer's accuracy", "0.8", "1.0", "1.0", "", "0.904762"],
    ]


def test_the_attribute_table_counts_each_class(project):
    project.scene(project.values[:, :, 3:])
    project.truth([(name, box(2, 4 + 20 * n, 20, 8)) for n, name in enumerate("abc")])
    project.run(test=None)
    table = ElementTree.parse(project.out / "classes.tif.aux.xml")
    assert [int(row[1].text) for row in table.iter("Row")] == [17 * 60, 20 * 60, 20 * 60]


def test_overviews_pick_pixels_and_never_blend_them(tmp_path):
    values = np.random.default_rng(0).choice(np.array([1, 9], "uint8"), (1, 600, 600))
    grid = Grid((600, 600), TRANSFORM, None)
    draft = Draft(tmp_path / "draft.tif", grid, Layout(["class"], values.dtype, 0), grid.shape)
    draft.write(grid.window, values)
    draft.finish()
    draft.publish(tmp_path / "map.tif", 1)
    with rasterio.open(tmp_path / "map.tif", overview_level=0) as file:
        assert set(np.unique(file.read())) == {1, 9}


@pytest.mark.parametrize("nodata", [0, None])
@pytest.mark.parametrize("piece", [(1, 1237), (97, 301), (512, 512)])
def test_overviews_show_the_pixel_under_each_centre_however_they_are_written(
    tmp_path, piece, nodata
):
    grid = Grid((601, 1237), TRANSFORM, None)
    layers = np.random.default_rng(0).integers(
        0, 5, (2 if nodata == 0 else 3, *grid.shape), "uint8"
    )
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"):
        draft = Draft(tmp_path / "draft.tif", grid, Layout(["a", "b"], layers.dtype, nodata), piece)
        for window in reversed(list(grid.window.tiles(*piece))):
            draft.write(window, layers[:, *window.within(grid.window)])
        draft.finish()
        draft.publish(tmp_path / "map.tif", 1)
        draft.remove()
    assert [path.name for path in tmp_path.iterdir()] == ["map.tif"]
    with rasterio.open(tmp_path / "map.tif", OVERVIEW_LEVEL="NONE") as file:
        expected = file.read(out_shape=(301, 619), masked=True)  # GDAL's own nearest pixels
    with rasterio.open(tmp_path / "map.tif", overview_level=0) as file:
        found = file.read(masked=True)
    assert np.array_equal(found.data, expected.data)
    assert np.array_equal(found.mask, expected.mask) and found.mask.any()
    with rasterio.open(tmp_path / "map.tif", overview_level=1) as file:
        assert file.shape == (151, 310)
        assert file.read(masked=True).mask.mean() == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("ending", [".ovr", ".msk"])
def test_a_replaced_raster_loses_its_stale_sidecars(tmp_path, ending):
    stale = tmp_path / f"map.tif{ending}"
    stale.write_text("of the old map")
    with staged(tmp_path) as stage:
        (stage / "map.tif").write_text("new")
    assert not stale.exists()
