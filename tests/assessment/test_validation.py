import numpy as np

import landclass
from landclass.models.folds import assign_folds
from tests.support import box, frame, refused, stripe_boxes, write_raster

NAMES = "crop", "forest", "water"


def test_test_pixels_that_were_trained_on_are_left_out(project):
    project.truth(stripe_boxes(NAMES, (18,)), "test")  # half of each lies on a training polygon
    project.run()
    assert project.file("accuracy")["matrix"] == (40 * np.eye(3)).tolist()
    assert project.file("accuracy")["left_out"]["trained"] == 120
    with refused("every test pixel was also trained on"):
        project.run(test={"path": "train.gpkg"})


def test_cross_validation_holds_out_whole_polygons(project):
    # One crop polygon looks like nothing else, so only training on it would get it right.
    project.values[:, 26:34, 4:14] = project.values[:, 26:34, 24:34] + 90
    project.scene(project.values)
    project.truth([*stripe_boxes(NAMES), ("crop", box(26, 4, 8, 10))])
    project.run(test=None)
    figures = project.file("accuracy")
    assert figures["validation"] == "cross_validation"
    assert figures["producers"][0] == 2 / 3
    assert "cross-validation" in project.notes


def test_a_class_with_one_polygon(project):
    project.truth([*stripe_boxes(NAMES)[:5], ("water", box(4, 46, 8, 10))])  # the two overlap
    assert np.array_equal(project.run(test=None), project.planted + 1)
    figures = project.file("accuracy")
    assert figures["producers"] == figures["users"] == [1, 1, None]
    assert "cannot be cross-validated: water" in project.notes


def test_every_class_with_one_polygon(project):
    project.truth(stripe_boxes(NAMES, (2,)))
    assert np.array_equal(project.run(test=None, output={"report": True}), project.planted + 1)
    assert project.file("accuracy")["overall"] is None


def test_every_fold_trains_on_every_class():
    rng = np.random.default_rng(0)
    for _ in range(50):
        owner = rng.integers(0, 6, 14)
        units = rng.integers(0, 14, 200)
        fold = assign_folds(owner[units], units)
        assert all(len(set(fold[units == unit])) == 1 for unit in units)
        assert all(set(owner[units][fold != number]) == set(owner[units]) for number in range(5))


def test_a_class_that_only_the_test_has_counts_as_errors(project):
    project.truth([*stripe_boxes(NAMES, (34,)), ("urban", box(46, 4, 8, 10))], "test")
    project.run()
    assert project.file("accuracy")["overall"] == 0.75
    assert "no class urban" in project.notes
    project.truth([("x", box(46, 4, 8, 10))], "test")
    with refused("none of the labels", "crop"):
        project.run()


def test_another_programs_map(tmp_path):
    path = write_raster(tmp_path / "map.tif", np.array([[1, 1, 3, 3, -1]], "int16"), nodata=-1)
    accuracy = landclass.assess(
        path, frame([(1, box(0, 0, 1, 3)), (2, box(0, 3, 1, 2))]), field="label"
    )
    order = np.argsort([item["code"] for item in accuracy["classes"]])
    assert accuracy.matrix[np.ix_(order, order)].tolist() == [[2, 0, 0], [0, 0, 0], [1, 1, 0]]
    assert [accuracy["users"][at] for at in order] == [1, None, 0]
    assert [accuracy["producers"][at] for at in order] == [2 / 3, 0, None]
    assert accuracy["left_out"]["nodata"] == 1
