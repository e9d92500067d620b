"""Faults that other tools have had with classes and training data."""

import numpy as np
import pytest
import rasterio
import shapely

import landclass
from tests.support import BANDS, Project, box, frame, point, read, refused, stripe_boxes

NAMES = "crop", "forest", "water"


@pytest.mark.parametrize(
    ("codes", "dtype"),
    [((20, 70), "uint8"), ((0, 1), "uint8"), ((0, 255), "uint8"), ((55, 311), "uint16")],
)
def test_codes_survive_into_every_output(tmp_path, codes, dtype):
    project = Project(tmp_path, codes)
    project.values[:, 59] = 0
    project.scene(project.values, nodata=0)
    classes = project.run(classes={"low": {"code": codes[0], "color": "#010203"}, "high": codes[1]})
    assert classes.dtype == dtype
    assert np.array_equal(classes[:59], np.array(codes)[project.planted[:59]])
    legend = project.file("model")["legend"]
    assert len({*codes, legend["nodata"], legend["unclassified"]}) == 4
    with rasterio.open(project.out / "classes.tif") as file:
        assert file.colormap(1)[codes[0]] == (1, 2, 3, 255)
        assert (classes[59] == file.nodata).all()
    assert project.file("accuracy")["classes"] == [
        {"code": codes[0], "name": "low"},
        {"code": codes[1], "name": "high"},
    ]
    assert project.file("accuracy")["matrix"] == [[160, 0], [0, 160]]


def test_one_code_for_two_classes(project):
    with refused("'crop'", "'water'", "code 4"):
        project.run(classes={"crop": 4, "water": 4})


def test_a_misspelt_class(project):
    with refused("'watr'", "Did you mean 'water'"):
        project.run(classes={"watr": "blue"})


def test_a_model_finds_its_bands_by_name(project):
    expected = project.run()
    model = project.out / "model.json"
    shuffled = project.scene(project.values[::-1], BANDS[::-1], "shuffled")
    assert np.array_equal(landclass.classify(shuffled, model), expected)
    with refused("no band 'nir'"):
        landclass.classify(project.scene(project.values[:3], BANDS[:3], "short"), model)


def test_a_class_that_lies_in_one_bands_nodata(project):
    project.values[2, :30, 40:] = 0
    project.scene(project.values, nodata=0)
    with refused("'water'", "band red", "ignore: [water]"):
        project.run()
    assert set(np.unique(project.run(training={"ignore": ["Water"]}))) == {0, 1, 2}
    assert project.file("accuracy")["overall"] == 1
    # A band that no feature uses masks nothing.
    assert np.array_equal(project.run(features=["blue", "nir"]), project.planted + 1)


def test_polygons_in_longitude_and_latitude(project):
    project.run()
    expected = project.file("model")
    project.truth(frame(stripe_boxes(NAMES)).to_crs(4326))
    project.run()
    assert project.file("model") == expected


@pytest.mark.parametrize("crs", ["EPSG:32617", "EPSG:4326"])
def test_no_overlap_prints_both_extents(project, crs):
    project.truth([("a", shapely.box(10, 20, 11, 21)), ("b", shapely.box(12, 22, 13, 23))], crs=crs)
    with refused("train.gpkg", "x 10 to 13, y 20 to 23", "x 500000 to 501800"):
        project.run()


def test_a_polygon_half_on_nodata(project):
    project.values[0, 2:4] = 0
    project.scene(project.values, nodata=0)
    project.truth(
        [("crop", box(2, 4, 4, 4)), ("forest", box(10, 24, 8, 8)), ("water", box(10, 44, 8, 8))]
    )
    project.run()
    model = project.file("model")
    assert model["training"]["pixels"][0] == model["training"]["dropped"]["nodata"][0] == 8
    assert np.allclose(
        model["classifier"]["parameters"]["means"][0], project.values[:, 4:6, 4:8].mean(axis=(1, 2))
    )
    assert "8 training pixels on nodata" in project.notes


def test_overlaps_and_row_order(project):
    features = [
        ("crop", box(0, 10, 10, 11)),
        ("crop", box(5, 10, 10, 5)),
        ("forest", box(0, 20, 10, 10)),
        ("water", box(0, 44, 8, 8)),
    ]
    models = []
    for ordered in features, features[::-1]:
        project.truth(ordered)
        project.run()
        models.append(project.file("model"))
    assert models[0] == models[1]
    assert models[0]["training"]["pixels"] == [125, 90, 64]
    assert models[0]["training"]["dropped"]["overlap"] == [10, 10, 0]
    assert models[0]["training"]["polygons"] == [1, 1, 1]


def test_a_polygon_across_the_edge(project):
    project.truth(
        [
            ("crop", box(-5, -5, 10, 10)),
            ("forest", box(55, 24, 10, 10)),
            ("water", box(0, 55, 8, 50)),
        ]
    )
    project.run()
    assert project.file("model")["training"]["pixels"] == [25, 50, 40]


def test_only_pixel_centres_count(project):
    sliver = box(2.6, 4.4, 5.8, 5.2)  # rows 3 to 7, columns 4 to 9
    project.truth([("crop", sliver), *stripe_boxes(NAMES)[2:]])
    project.run()
    assert project.file("model")["training"]["pixels"][0] == 30


def test_an_internal_mask(project):
    mask = np.ones(project.planted.shape, bool)
    mask[0] = False
    project.values[:, 0] = 1
    project.scene(project.values, mask=mask)
    project.truth(stripe_boxes(NAMES, (0,)))
    classes = project.run(corrections=["dos1"])
    assert not classes[0].any()
    assert classes[1:].all()
    assert project.file("model")["training"]["pixels"] == [70] * 3
    dark = project.file("run")["corrections"][0]["fitted"]["dark"]
    assert list(dark.values()) == project.values[:, 1:].min(axis=(1, 2)).tolist()


def test_points_as_truth(project):
    project.truth(
        [(name, point(row, 20 * at + 3)) for at, name in enumerate(NAMES) for row in range(30)]
    )
    assert np.array_equal(project.run(), project.planted + 1)


def test_priors_by_name_or_code(project):
    project.run(classifier={"priors": {"Crop": 1, "2": 2, "water": 5}}, classes={"forest": 2})
    parameters = project.file("model")["classifier"]["parameters"]
    shares = np.exp((np.linalg.slogdet(parameters["covariances"])[1] - parameters["bias"]) / 2)
    assert np.allclose(shares, [1 / 8, 2 / 8, 5 / 8])


def test_rejected_pixels_are_neither_class_nor_nodata(project):
    project.values[:, 36, 6] = 60_000
    project.scene(project.values)
    classes = project.run(
        classifier={"reject": 1e-12}, output={"confidence": True, "probabilities": True}
    )
    assert classes[36, 6] == 255
    assert project.file("accuracy")["unclassified"] == [1, 0, 0]
    assert project.file("accuracy")["overall"] == 479 / 480
    with rasterio.open(project.out / "probabilities.tif") as file:
        assert file.descriptions == NAMES
        probabilities = file.read()
    assert np.allclose(probabilities.sum(axis=0), 1)
    assert np.array_equal(read(project.out / "confidence.tif"), probabilities.max(axis=0))
