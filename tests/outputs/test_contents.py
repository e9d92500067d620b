"""What the written tables, sidecars and overviews hold, where no two answers are alike."""

import csv
from xml.etree import ElementTree

import pytest

from landclass.outputs.staging import staged
from landclass.outputs.tables import write_csv
from tests.support import box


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


@pytest.mark.parametrize("ending", [".ovr", ".msk"])
def test_a_replaced_raster_loses_its_stale_sidecars(tmp_path, ending):
    stale = tmp_path / f"map.tif{ending}"
    stale.write_text("of the old map")
    with staged(tmp_path) as stage:
        (stage / "map.tif").write_text("new")
    assert not stale.exists()
