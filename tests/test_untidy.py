"""Files as people save them give the map of the clean ones, or a message that names the cause."""

import os
import zipfile

import numpy as np
import pytest
import rasterio.shutil
import shapely
from affine import Affine

import landclass
from landclass.grid import compose
from tests.support import (
    BANDS,
    CRS,
    TRANSFORM,
    Project,
    box,
    frame,
    load,
    on_map,
    read,
    refused,
    stripe_boxes,
    write_raster,
)

NAMES = "crop", "forest", "water"
POINTS = [
    (name, *on_map(20 * at + 3.5 + n % 12, 1.5 + n))
    for at, name in enumerate(NAMES)
    for n in range(24)
]


def assert_planted(project, **changes):
    assert np.array_equal(project.run(**changes), project.planted + 1)


@pytest.mark.parametrize("name", ["t.shp", "t.geojson", "t.kml", "t.fgb"])
def test_vector_formats(project, name):
    table = frame(stripe_boxes(NAMES)).rename(columns={"label": "Name"}).to_crs(4326)
    table.set_geometry(table.force_3d(12)).to_file(
        project.folder / name, driver="KML" if "kml" in name else None
    )
    assert_planted(project, training={"path": name, "field": "name"})
    assert project.file("model")["training"]["pixels"] == [160] * 3


@pytest.mark.parametrize("inside", ["", "my polygons/"])
def test_a_zipped_shapefile(project, inside):
    frame(stripe_boxes(NAMES)).to_file(project.folder / "t.shp")
    with zipfile.ZipFile(project.folder / "truth.zip", "w") as archive:
        for file in project.folder.glob("t.*"):
            archive.write(file, inside + file.name)
        archive.writestr("__MACOSX/._t.shp", "x")
    assert_planted(project, training={"path": "truth.zip"})


def test_odd_geometries(project):
    bow_tie = shapely.Polygon([on_map(*corner) for corner in ((4, 2), (14, 12), (14, 2), (4, 12))])
    both = shapely.MultiPolygon([box(2, 24, 8, 10), box(14, 24, 8, 10)])
    mixed = shapely.GeometryCollection(
        [box(2, 44, 8, 10), shapely.LineString([on_map(0, 0), on_map(9, 9)])]
    )
    project.truth(
        [
            ("crop", bow_tie),
            ("forest", both),
            ("water", mixed),
            ("crop", None),
            ("water", shapely.Polygon()),
        ]
    )
    assert_planted(project)
    assert "2 features with no geometry" in project.notes


@pytest.mark.parametrize(
    ("top", "line"),
    [
        ("label,x,y\n", "{},{},{}\n"),
        ("\ufeffField survey\r\n\r\n Label ; Easting ; Northing \r\n", " {} ; {} ; {} \r\n;;\r\n"),
        ('"LABEL"\t"X"\t"Y"\n', '"{}"\t{}\t{}\t\n'),
    ],
)
def test_csv_points(project, top, line):
    body = "".join(line.format(*point) for point in POINTS)
    (project.folder / "p.csv").write_bytes(
        (top + (body.replace(".", ",") if ";" in top else body)).encode()
    )
    assert_planted(project, training={"path": "p.csv", "crs": CRS})
    assert project.file("model")["training"]["pixels"] == [24] * 3
    with refused("p.csv", "'crs'"):
        project.run(training={"path": "p.csv"})


def test_csv_points_in_degrees(project):
    table = frame([(name, shapely.Point(x, y)) for name, x, y in POINTS]).to_crs(4326)
    table.assign(Latitude=table.geometry.y, Longitude=table.geometry.x).drop(
        columns="geometry"
    ).to_csv(project.folder / "p.csv")
    assert_planted(project, training={"path": "p.csv"})
    (project.folder / "p.csv").write_text("lon,lat,label\n-81,36,a\n81°W,36,b\n", "utf-8")
    with refused("line 3", "81°W"):
        project.run(training={"path": "p.csv"})


@pytest.mark.parametrize(
    ("dtype", "nodata"), [("uint8", 0), ("uint8", None), ("float32", np.nan), ("uint32", 9)]
)
def test_a_label_raster_on_its_own_grid(project, dtype, nodata):
    labels = np.full((30, 30), nodata or 0, dtype)
    for at in range(3):
        labels[[1, 2, 3, 6, 7], 10 * at + 2 : 10 * at + 7] = at + 1
    write_raster(
        project.folder / "labels.tif",
        labels,
        nodata=nodata,
        transform=compose(TRANSFORM, Affine.scale(2)),
    )
    assert_planted(project, training={"path": "labels.tif", "field": None}, test=None)
    assert project.file("model")["training"]["polygons"] == [2] * 3


def test_a_label_raster_whose_zero_is_unclear(project):
    write_raster(project.folder / "labels.tif", project.planted.astype("uint8"))
    with refused("labels.tif", "0 may be a class"):
        project.run(training={"path": "labels.tif"})


def test_spellings_of_one_label_and_an_empty_code(project):
    project.truth(
        [
            (spelling, shape)
            for (_, shape), spelling in zip(
                stripe_boxes(NAMES), ("crop", "crop", "Forest", "forest ", "water", "WATER")
            )
        ]
    )
    assert_planted(project)
    project.truth([*stripe_boxes((20, 40, 70)), (None, box(30, 4, 2, 2))])
    assert np.array_equal(project.run(test=None), np.array([20, 40, 70])[project.planted])
    assert "1 feature with no 'label' (id 7)" in project.notes


def test_what_a_file_leaves_open_is_asked_for(project):
    table = frame(stripe_boxes(NAMES))
    table.to_file(project.folder / "train.gpkg", layer="second")
    with refused("train, second", "'layer'"):
        project.run()
    table.to_file(project.folder / "t.shp")
    (project.folder / "t.prj").unlink()
    with refused("t.shp", "'crs'"):
        project.run(training={"path": "t.shp"})
    with refused("training", "'field'"):
        project.run(training={"path": "t.shp", "field": None})
    assert_planted(project, training={"path": "t.shp", "crs": CRS})


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("s.dat", {"driver": "ENVI", "interleave": "bil"}),
        ("s.img", {"driver": "HFA"}),
        ("s.jp2", {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}),
        ("s.vrt", {"driver": "VRT"}),
    ],
)
def test_raster_formats(project, name, options):
    rasterio.shutil.copy(project.folder / "scene.tif", project.folder / name, **options)
    assert_planted(project, scenes=name)


def test_a_vrt_depends_on_its_sources(project):
    rasterio.shutil.copy(project.folder / "scene.tif", project.folder / "inner.vrt", driver="VRT")
    inner = (project.folder / "inner.vrt").read_text()
    (project.folder / "s.vrt").write_text(inner.replace("scene.tif", "inner.vrt"))
    project.run(scenes="s.vrt")
    assert str(project.folder / "scene.tif") in project.results[0].record["inputs"]
    (project.folder / "scene.tif").unlink()
    with refused("s.vrt", "scene.tif"):
        project.run(scenes="s.vrt")


@pytest.mark.parametrize("turn", [Affine(1, 0, 0, 0, -1, 60), Affine.rotation(30, (30, 30))])
def test_south_up_and_rotated_scenes(project, turn):
    transform = compose(TRANSFORM, turn)
    project.scene(project.values, transform=transform)
    project.truth(
        [
            (name, box(top, 20 * at + 4, 8, 10, transform))
            for at, name in enumerate(NAMES)
            for top in (2, 14)
        ]
    )
    assert_planted(project, test=None, output={"report": True})
    with rasterio.open(project.out / "classes.tif") as file:
        assert file.transform.almost_equals(transform)


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("transform", [TRANSFORM, Affine.identity()])
def test_a_scene_with_no_coordinate_system(project, transform):
    project.scene(project.values, crs=None, transform=transform)
    with refused("no coordinate system", "'crs'"):
        project.run()
    project.truth(
        [
            (name, box(top, 20 * at + 4, 8, 10, transform))
            for at, name in enumerate(NAMES)
            for top in (2, 14)
        ],
        crs=None,
    )
    assert_planted(project, test=None, output={"report": True})
    assert project.file("run")["mapped"][0]["hectares"] is None


def test_init_in_a_folder_with_spaces_and_accents(tmp_path, command, monkeypatch):
    folder = tmp_path / "São Tomé #2 [x]"
    folder.mkdir()
    project = Project(folder, ("no", "forêt: dense", "044"))
    scene = project.scene(project.values, None, "été 2024")
    table = frame([*stripe_boxes(("no", "forêt: dense", "null")), ("cloud", box(90, 0, 2, 2))])
    table.assign(id=range(7), area=table.area + 0.5, code=[5, 5, 7, 7, 9, 9, 1]).to_file(
        folder / "vérité.shp"
    )
    monkeypatch.chdir(tmp_path)
    assert command("init", scene, folder / "vérité.shp").status == 0
    assert f"bands: [{', '.join(BANDS)}]" in (tmp_path / "landclass.yaml").read_text()
    assert command("run", "landclass.yaml").status == 0
    assert np.array_equal(read("out/été 2024/classes.tif"), np.array([5, 7, 9])[project.planted])
    assert [item["name"] for item in load("out/été 2024/accuracy.json")["classes"]] == [
        "no",
        "forêt: dense",
        "null",
    ]
    assert "--force" in command("init", scene, folder / "vérité.shp").err


def test_limits_are_refused(project):
    bomb = "a0: &a0 [1, 1]\n" + "".join(
        f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 28)
    )
    for text, word in (
        (bomb, "aliases"),
        ("#" * (2 << 20), "larger"),
        ("a: " + "[" * 5000, "deeper"),
    ):
        (project.folder / "big.yaml").write_text(text)
        with refused(word):
            landclass.run(project.folder / "big.yaml")
    for changes, word in (
        ({"features": ["-" * 200 + "red"]}, "deeper than 100"),
        ({"features": [f"red + {n}" for n in range(1001)]}, "1,000"),
        ({"output": {"resolution": 1e-4}}, "limit"),
    ):
        with refused(word):
            project.run(**changes)
    project.truth([(n, box(n // 60, n % 60, 1, 1)) for n in range(1001)])
    with refused("1,001 classes"):
        project.run()
    assert not os.path.exists(project.out)


def test_a_geojson_feature_is_never_lost_silently(project):
    path = project.folder / "t.geojson"
    frame(stripe_boxes(NAMES)).to_file(path)
    path.write_text(path.read_text().replace('"Feature"', '"feature"', 1))
    with refused("t.geojson", "1 of its features"):
        project.run(training={"path": "t.geojson"})


def test_a_row_of_totals_is_no_point(project):
    (project.folder / "p.csv").write_text("label,x,y\na,1,2\nTotal,1,2\n")
    with refused("line 3", "totals"):
        project.run(training={"path": "p.csv"})
