"""Test data is independent of training, and close neighbours count once."""

import json
from dataclasses import replace

import numpy as np
import pandas
import pytest
import rasterio
import shapely

import landclass
from landclass.geometry.placement import Placement
from landclass.grid import Grid
from landclass.models.folds import make_folds
from landclass.truth import pixels as labelling
from landclass.truth.footprint import Footprint, _unit_hashes
from landclass.truth.reading import read_truth
from tests.support import TRANSFORM, box, frame, load, point, refused, stripe_boxes

NAMES = "crop", "forest", "water"
PLACE = Placement(Grid((300, 300), TRANSFORM, rasterio.CRS.from_epsg(32617)))


def located(features):
    truth = read_truth(frame(features), "label")
    labels = np.array([NAMES.index(label) for label in truth.labels])
    return labelling.label_pixels(truth, labels, 3, PLACE)


def as_points(tops=(2, 14), step=1):
    """The pixels of `stripe_boxes`, each as a point."""
    return [
        (name, point(top + down, 20 * at + 4 + across))
        for at, name in enumerate(NAMES)
        for top in tops
        for down in range(0, 8, step)
        for across in range(0, 10, step)
    ]


@pytest.mark.parametrize("step", [1, 2, 3])
def test_the_pixels_of_a_polygon_are_one_unit_as_points_too(project, step):
    project.truth(as_points((2, 20, 40), step))
    project.run(test=None)
    assert project.file("accuracy")["units"] == 9
    assert project.file("accuracy")["unit"] == "cluster"


@pytest.mark.parametrize("count", [30, 300, 3000])
def test_scattered_points_stay_apart(count):
    for seed in range(5):
        places = np.random.default_rng(seed).integers(0, 300, (count, 2))
        pixels = located([(NAMES[column // 100], point(row, column)) for row, column in places])
        assert len(set(pixels.unit)) > 0.85 * count


def test_the_parts_of_a_feature_are_units_of_their_own(project):
    project.run(test=None)
    separate = project.file("accuracy")
    project.truth(frame(stripe_boxes(NAMES)).dissolve("label").reset_index())
    project.run(test=None)
    assert project.file("accuracy") == separate
    assert separate["units"] == 6


@pytest.mark.parametrize("count", [40, 2000])
def test_no_fold_trains_within_reach_of_what_it_tests(count):
    rng = np.random.default_rng(0)
    places, labels = rng.integers(0, 200, (count, 2)), rng.integers(0, 3, count)
    folds = make_folds(labels, np.arange(count), places, reach=6)
    for trained, tested in folds:
        assert np.abs(places[trained, None] - places[tested]).max(axis=2).min() > 6
        assert len(trained) > count / 2
    assert sorted(np.concatenate([fold.tested for fold in folds])) == list(range(count))


def test_smoothing_cannot_carry_memorised_labels_into_a_fold(project):
    """On pure noise, only the neighbours that a model has memorised could beat chance."""
    project.scene(np.random.default_rng(0).normal(size=(4, 60, 60)).astype("float32"))
    cells = [(row, column) for row in range(60) for column in range(60) if (row + column) % 2]
    project.truth([(NAMES[column // 20], point(row, column)) for row, column in cells])
    nearest = {"method": "nearest_neighbour", "k": 1}
    project.run(test=None, classifier=nearest, spatial={"smooth": 1})
    assert project.file("accuracy")["overall"] < 0.45


def test_a_pool_leaves_out_what_any_scene_trained_on(project):
    project.scene(project.values, name="other")
    project.truth(stripe_boxes(NAMES, (34,)), "second")
    pooled = {"field": "label", "scope": "batch"}
    project.run(
        training=None,
        scenes=[
            {"path": "scene.tif", "training": {"path": "train.gpkg", **pooled}},
            {"path": "other.tif", "training": {"path": "second.gpkg", **pooled}},
        ],
    )
    assert project.file("accuracy")["left_out"]["trained"] == 240
    assert project.file("accuracy")["pixels"] == 240


@pytest.mark.parametrize(
    "copy",
    [
        frame(stripe_boxes(NAMES)),
        frame(stripe_boxes(NAMES)).to_crs(4326).iloc[::-1],
        frame(stripe_boxes(NAMES)).dissolve("label").reset_index(),
        frame(as_points()),
    ],
    ids=["same", "reprojected", "dissolved", "points"],
)
def test_a_saved_model_and_its_map_know_their_training_data(project, copy):
    project.run()
    path = project.truth(copy, "copy")
    with refused("every test pixel was also trained on"):
        landclass.assess(project.out / "classes.tif", path, "label")
    with refused("every test pixel was also trained on"):
        project.run(
            training=None,
            model="out/scene/model.json",
            test={"path": "copy.gpkg"},
            output={"directory": "again"},
        )


def test_a_map_leaves_out_the_training_polygons_among_the_test(project):
    project.run()
    mixed = frame(stripe_boxes(NAMES, (2, 14, 34)))
    accuracy = landclass.assess(project.out / "classes.tif", mixed, "label")
    assert (accuracy.pixels, accuracy.left_out["trained"]) == (240, 480)


def test_redrawn_training_polygons_are_recognised():
    corners = [(top, left) for top in range(0, 300, 30) for left in range(0, 300, 30)]
    footprint = Footprint.of([(located([("crop", box(*at, 10, 10)) for at in corners]), PLACE)])
    for shift, expected in (3, True), (12, False):
        moved = located([("crop", box(top + shift, left, 10, 10)) for top, left in corners])
        assert footprint.recognise(moved, PLACE)[1] == expected


def test_a_footprint_does_not_single_out_a_plot():
    """Someone who asks it about every pixel gets far more wrong places than right ones."""
    places = np.random.default_rng(0).integers(0, 300, (30, 2))
    footprint = Footprint.of([(located([("crop", point(*at)) for at in places]), PLACE)])
    everywhere = located([("crop", box(0, 0, 300, 300))])
    everywhere = replace(everywhere, unit=np.arange(len(everywhere)))
    anchors = _unit_hashes((everywhere, PLACE), footprint.crs, footprint.cell)[1]
    assert footprint.anchors.hold(anchors).sum() > 15 * len(places)
    assert len(json.dumps(footprint.to_dict()["anchors"])) < 200


def labelled_sample(project, size, seed):
    points = landclass.sample(project.out / "classes.tif", size=size, seed=seed)
    columns = ((points.geometry.x - TRANSFORM.c) // 30).astype(int)
    return points.assign(label=np.array(NAMES)[columns // 20])


@pytest.mark.parametrize(("used", "radius"), [(12, 0), (240, 0), (60, 40)])
def test_a_probability_sample_that_was_trained_on_is_refused(project, used, radius):
    project.run()
    sample = labelled_sample(project, 300, 1)
    project.truth(sample, "sample")
    taken = sample.iloc[:used][["label", "geometry"]]
    taken.geometry = shapely.buffer(taken.geometry.values, radius) if radius else taken.geometry
    project.truth(pandas.concat([frame(stripe_boxes(NAMES)), taken], ignore_index=True))
    with refused("also used for training", "new sample"):
        project.run(test={"path": "sample.gpkg"})


def test_overlap_by_chance_stays_in_a_probability_sample(project):
    project.run()
    project.truth(labelled_sample(project, 300, 1), "sample")
    project.truth(labelled_sample(project, 300, 2))
    project.run(test={"path": "sample.gpkg"}, spatial={"smooth": 1})
    accuracy = project.file("accuracy")
    assert (
        accuracy["pixels"] == accuracy["estimates"]["points"] == np.sum(accuracy["matrix"]) == 300
    )
    assert landclass.assess(project.out / "classes.tif", project.folder / "sample.gpkg", "label")


def test_numbers_are_not_matched_to_invented_codes(project):
    project.truth(stripe_boxes((3, 2, 1), (34, 46)), "test")
    with refused("numbered itself", "1 crop", "'classes'"):
        project.run()
    project.run(test=None)
    with refused("numbered itself"):
        landclass.assess(project.out / "classes.tif", project.folder / "test.gpkg", "label")
    with refused("numbered itself"):
        project.run(training=None, model="out/scene/model.json", output={"directory": "again"})
    project.run(classes={"crop": {"code": 3}, "forest": {"code": 2}, "water": {"code": 1}})
    assert project.file("accuracy")["overall"] == 1


def test_a_sample_may_be_labelled_by_the_maps_codes_but_not_by_others(project):
    project.run()
    sample, path = labelled_sample(project, 90, 0), project.out / "classes.tif"
    assert landclass.assess(path, sample.assign(label=sample["stratum"]), "label").overall == 1
    with refused("numbered itself"):
        landclass.assess(path, sample.assign(label=4 - sample["stratum"]), "label")


def test_only_large_polygons_are_thinned(project, monkeypatch):
    monkeypatch.setattr(labelling, "MAX_PIXELS", 400)
    small = stripe_boxes(NAMES[:2], (2,))
    project.truth([*small, ("water", box(0, 40, 30, 20))])
    # Half of the large test polygon lies on forest, and is wrong.
    project.truth([*stripe_boxes(NAMES[:1], (40,)), ("water", box(36, 20, 24, 40))], "test")
    project.run()
    assert project.file("model")["training"]["pixels"] == [80, 80, 150]
    assert project.file("accuracy")["overall"] == (80 + 480) / (80 + 960)


def test_a_pool_is_checked_as_a_whole(project):
    """Each tile holds one polygon of a class, and the pool six."""
    tops = range(1, 60, 10)
    for top in tops:
        moved = TRANSFORM * TRANSFORM.translation(0, top - 1)
        project.scene(project.values[:, top - 1 : top + 9], name=f"tile{top}", transform=moved)
    project.truth(stripe_boxes(NAMES, tops))
    config = project.config(scenes="tile*.tif", training={"scope": "batch"}, test=None)
    for result in landclass.check(config).values():
        assert [item["polygons"] for item in result["classes"]] == [6, 6, 6]
        assert not result["findings"]
    landclass.run(config)
    assert "outside" not in load(project.folder / "out/tile1/model.json")["training"]["dropped"]


def test_no_fold_learns_a_class_from_scraps_alone():
    units = np.r_[np.zeros(1000, int), 1, 1, np.repeat(np.arange(2, 12), 10)]
    labels = (units > 1).astype(int)
    places = np.column_stack([100 * units, np.arange(len(units))])
    folds = make_folds(labels, units, places, reach=2)
    assert all(np.count_nonzero(labels[fold.trained] == 0) == 1002 for fold in folds)
    assert sum(len(fold.tested) for fold in folds) == 100
