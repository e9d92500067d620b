"""Truth in the forms that users have: each gives the rows of the clean file."""

import json
import zipfile

import pandas
import pyogrio
import pytest
import shapely

import landclass
from landclass.legend import ClassSettings, Legend
from landclass.truth.reading import read_truth, source_files
from tests.support import frame, point, refused, stripe_boxes

NAMES = ["crop", "forest", "water"]
BOXES = frame(stripe_boxes(NAMES))
POINTS = frame(
    [(name, point(row, 20 * at + 9)) for at, name in enumerate(NAMES) for row in range(2, 30, 3)]
)


def assert_same(truth, expected=BOXES):
    assert truth.labels == list(expected.label)
    placed = expected.to_crs(truth.crs.to_wkt()).geometry.values
    assert shapely.hausdorff_distance(truth.shapes, placed).max() < (
        1e-6 if truth.crs.is_geographic else 0.01
    )


@pytest.mark.parametrize("heading", [".geo", "WKT"])
def test_a_geometry_column(tmp_path, heading):
    shapes = BOXES.to_crs(4326).geometry.segmentize(2e-6).values  # cells past csv's usual limit
    cells = (
        shapely.to_geojson(shapes)
        if heading == ".geo"
        else ["SRID=4326;" + shape.wkt for shape in shapes]
    )
    pandas.DataFrame({"label": BOXES.label, heading: cells}).to_csv(tmp_path / "t.csv")
    truth = read_truth(tmp_path / "t.csv", "label")
    assert truth.labels == list(BOXES.label) and truth.crs.to_epsg() == 4326
    assert shapely.equals_exact(truth.shapes, shapes, 1e-9).all()


def test_a_sheet_beside_one_of_notes(tmp_path):
    path, degrees = tmp_path / "t.xlsx", POINTS.to_crs(4326).geometry
    pyogrio.write_dataframe(pandas.DataFrame({"about": ["survey"]}), path, layer="notes")
    table = pandas.DataFrame({"Lon": degrees.x, "Lat": degrees.y, "label": POINTS.label})
    pyogrio.write_dataframe(table, path, layer="plots", append=True)
    assert_same(read_truth(path, "label"), POINTS)


def test_a_folder_for_each_class(tmp_path):
    body = ""
    for label, shape in BOXES.to_crs(4326).values:  # so each folder's name comes twice
        ring = " ".join(f"{x},{y}" for x, y in shape.exterior.coords)
        body += (
            f"<Folder><name>{label}</name><Placemark><Polygon><outerBoundaryIs><LinearRing>"
            f"<coordinates>{ring}</coordinates></LinearRing></outerBoundaryIs></Polygon>"
            "</Placemark></Folder>"
        )
    with zipfile.ZipFile(tmp_path / "t.kmz", "w") as archive:
        archive.writestr("doc.kml", f"<kml><Document>{body}</Document></kml>")
    assert_same(read_truth(tmp_path / "t.kmz", "folder"))


def test_odd_paths_and_archives(tmp_path):
    folder = tmp_path / "new! [1]"
    folder.mkdir()
    BOXES.to_file(tmp_path / "t.gpkg")
    BOXES.to_file(tmp_path / "s.shp")
    with zipfile.ZipFile(folder / "t.scp", "w") as archive:
        archive.write(tmp_path / "t.gpkg", "deep/t.gpkg")
    for file in tmp_path.glob("?.*"):
        file.rename(folder / file.name)
    for name in "t.gpkg", "s.shp", "t.scp", "s.*":
        assert_same(read_truth(str(folder / name), "label"))


def test_a_file_for_each_class_in_its_own_system(tmp_path):
    for name, crs in zip(NAMES, (32617, 4326, 3857)):
        BOXES[BOXES.label == name].to_crs(crs).to_file(tmp_path / f"{name}.shp")
    pattern = str(tmp_path / "*.shp")
    assert_same(read_truth(pattern, "file"))
    assert str(tmp_path / "water.dbf") in source_files(pattern)
    (tmp_path / "forest.prj").unlink()
    with refused("forest.shp", "'crs'"):
        read_truth(pattern, "label")
    assert_same(read_truth(pattern, "label", crs="EPSG:4326"))


@pytest.mark.parametrize("path", ["t_*.gpkg", ["t_a.gpkg", "t_[b-z].gpkg"]])
def test_a_new_file_of_a_pattern_makes_a_rerun(project, path):
    project.truth(BOXES[:4], "t_a")
    project.truth(BOXES[4:], "t_b")
    project.run(training={"path": path}, test={"ignore": []})
    assert project.file("model")["training"]["pixels"] == [160] * 3
    project.truth(stripe_boxes(NAMES, (24,)), "t_c")
    project.run(training={"path": path}, test={"ignore": []})
    assert project.file("model")["training"]["pixels"] == [240] * 3


def test_where_splits_one_file(project):
    both = frame(stripe_boxes(NAMES, (2, 14, 34))).assign(year=["999", "999", "2020"] * 3)
    path, scene = project.truth(both, "both"), project.folder / "scene.tif"
    model = landclass.train(scene, [path], "label", where="year < 2000")
    assert model.training["pixels"] == [160] * 3
    project.run(
        training={"path": "both.gpkg", "where": "year < 2000"},
        test={"path": "both.gpkg", "where": '"YEAR" = 2020'},
    )
    assert project.file("accuracy")["overall"] == 1
    for where, cause in ('"yaer" != 1', "yaer"), ("year = 1", "no row"):
        with refused("'where", cause):
            landclass.assess(project.out / "classes.tif", path, "label", where=where)


@pytest.mark.parametrize(
    ("encoding", "word"), [("utf-8", "Río"), ("gbk", "林地"), ("cp1251", "лес")]
)
def test_a_shapefile_that_declares_no_encoding(tmp_path, encoding, word):
    path = tmp_path / "t.shp"
    BOXES.assign(local=word).to_file(path, encoding=encoding)
    assert read_truth(path, "local").labels == [word] * 6
    assert read_truth(path, "local", encoding=encoding).labels == [word] * 6
    path.with_suffix(".cpg").unlink()
    assert_same(read_truth(path, "label"))
    if encoding == "utf-8":
        assert read_truth(path, "local").labels == [word] * 6
    else:
        with refused("'encoding'"):
            read_truth(path, "local")
    assert read_truth(path, "local", encoding=encoding).labels == [word] * 6


def test_a_spreadsheet_error_is_no_comment(tmp_path):
    (tmp_path / "t.csv").write_text("lon,lat,label\n# checked!\n1,2,crop\n#N/A,2,water\n")
    with refused("line 4", "#N/A"):
        read_truth(tmp_path / "t.csv", "label")


def test_no_output_replaces_a_file_of_a_pattern(project):
    project.run()
    table = pandas.DataFrame({"label": POINTS.label, "WKT": POINTS.geometry.to_wkt()})
    folder = project.folder / "accuracy"
    folder.mkdir()
    table.to_csv(folder / "error_matrix.csv")
    with refused("error_matrix.csv"):
        landclass.assess(
            project.out / "classes.tif",
            [folder / "*.csv"],
            "label",
            crs=32617,
            output=folder,
            force=True,
        )


def test_degrees_under_x_and_y(project):
    degrees = POINTS.to_crs(4326).geometry
    table = pandas.DataFrame({"x": degrees.x, "y": degrees.y, "label": POINTS.label})
    table.to_csv(project.folder / "t.csv")
    assert (project.run(training={"path": "t.csv"}) == project.planted + 1).all()


def test_a_sample_saved_as_csv_gives_the_same_estimates(project):
    project.run()
    classes = project.out / "classes.tif"
    points = landclass.sample(classes, size=60)
    points["label"] = [NAMES[code - 1] for code in points.stratum]
    points.loc[0, "label"] = ""
    table = points.assign(x=points.geometry.x, y=points.geometry.y).drop(columns="geometry")
    table.to_csv(project.folder / "p.csv", sep=";", decimal=",", index=False)
    saved = landclass.assess(classes, project.folder / "p.csv", "label", crs=32617)
    direct = landclass.assess(classes, points, "label")
    assert json.dumps(saved["estimates"], default=str) == json.dumps(
        direct["estimates"], default=str
    )


def test_stray_marks_make_no_class_unless_a_model_has_both():
    legend = Legend.from_labels(["forest.", "forest.", "for\u200best", "forest", "water"])
    assert legend.names == ["forest", "water"]
    assert legend.position("\ufeffWater.") == 1
    both = {"forest": ClassSettings(1), "forest.": ClassSettings(2)}
    assert (
        Legend.from_labels(both, both).positions(["forest", "forest.", 1, 2]).tolist() == [0, 1] * 2
    )
