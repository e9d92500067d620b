"""A finding says where its polygon is, in words that cannot be mistaken."""

import pytest
import shapely
from pyproj import Transformer

import landclass
from tests.support import CRS, box, frame, stripe_boxes

NAMES = "crop", "forest", "water"


def first_finding(project, **changes):
    return landclass.check(project.config(**changes))["scene"]["findings"][0]


@pytest.fixture
def polygons():
    """Nine polygons, of which the fifth has the wrong label."""
    table = frame(stripe_boxes(NAMES, (2, 12, 22)))
    table.loc[4, "label"] = "water"
    return table


def test_the_terminal_gives_the_file_the_numbering_and_the_place(project, polygons, command):
    polygons.assign(id=range(20, 29)).to_file(project.folder / "t.shp")
    out = command("check", project.config(training={"path": "t.shp"})).out
    assert "feature id 4 (GDAL's numbering, $id in QGIS, not the field 'id', which holds 24)" in out
    assert "It is in t.shp, at (500855, 3999535) in EPSG:32617." in out


def test_one_of_several_files_is_named(project, polygons):
    project.truth(polygons[:3], "part a")
    project.truth(polygons[3:], "part b")
    finding = first_finding(project, training={"path": "part*.gpkg"})
    assert "feature id 2 is" in finding["text"] and finding["places"][0]["file"] == "part b.gpkg"


def test_a_table_goes_by_its_lines(project, polygons):
    polygons.to_csv(project.folder / "t.csv", index=False)
    finding = first_finding(project, training={"path": "t.csv", "crs": str(CRS)})
    assert "with line number 6 is" in finding["text"]


def test_the_place_lies_inside_a_hollow_polygon(project, polygons):
    hollow = box(11, 22, 10, 16) - box(13, 24, 6, 12)
    polygons.loc[4, "geometry"] = hollow
    project.truth(polygons)
    (place,) = first_finding(project, output={"crs": "EPSG:4326"})["places"]
    x, y = Transformer.from_crs(4326, 32617, always_xy=True).transform(place["x"], place["y"])
    assert place["crs"] == "EPSG:4326" and hollow.contains(shapely.Point(x, y))


def test_a_row_beyond_the_scene_has_a_place_too(project):
    far = box(500, 500, 4, 4)
    table = frame([*stripe_boxes(NAMES, (2, 12, 22)), ("crop", far)])
    project.truth(table.assign(code=[1, 1, 1, 2, 2, 2, 3, 3, 3, 2]).to_crs(4326))
    finding = first_finding(project)
    (place,) = finding["places"]
    assert (finding["kind"], place["feature"]) == ("fields", 10)
    assert far.contains(shapely.Point(place["x"], place["y"]))
