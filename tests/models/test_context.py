"""Spatial steps, merged classes and `auto`, through whole runs."""

import numpy as np
import pytest

import landclass
from landclass.classifiers import METHODS
from tests.support import box, read, refused, stripe_boxes, stripes

NAMES = "crop", "forest", "water"
EVERYTHING = {"confidence": True, "probabilities": True, "distance": True}


@pytest.fixture
def noisy(project):
    """A third of the pixels are wrong on their own, and some are nodata."""
    project.values = (
        stripes(noise=0)[0] / 5 + np.random.default_rng(1).normal(3000, 250, (4, 60, 60))
    ).astype("uint16")
    project.values[:, 28:31, 10:50] = 0
    project.scene(project.values, nodata=0)
    project.truth(stripe_boxes(NAMES, (0, 9, 18)))
    return project


@pytest.mark.parametrize(
    "spatial",
    [{"smooth": 1.5}, {"majority": 5}, {"sieve": 9}, {"smooth": 0.6, "majority": 3, "sieve": 4}],
)
def test_chunks_change_nothing_and_nodata_stays(noisy, spatial):
    features = ["red", "nir", {"pca": 1}, {"texture": "entropy", "band": "nir", "size": 3}]
    settings = {"features": features, "classifier": {"reject": 0.02}, "output": EVERYTHING}
    plain, results = noisy.run(**settings), []
    for chunk in 100, 13:
        noisy.run(**settings, spatial=spatial, compute={"chunk": chunk})
        results.append([read(noisy.out / f"{name}.tif", None) for name in ("classes", *EVERYTHING)])
        (noisy.out / "classes.tif").unlink()
    assert all(np.array_equal(*pair, equal_nan=True) for pair in zip(*results))
    (classes,), (confidence,), probabilities, _ = results[0]
    assert np.array_equal(classes == 0, plain == 0) and np.array_equal(classes == 255, plain == 255)
    assert np.mean(classes == noisy.planted + 1) > np.mean(plain == noisy.planted + 1) + 0.03
    rows, columns = np.nonzero((classes > 0) & (classes < 255))
    assert np.array_equal(
        confidence[rows, columns], probabilities[classes[rows, columns] - 1, rows, columns]
    )


def test_distance_follows_the_final_class(project):
    project.values[:, 50, 8] = project.values[:, 50, 30]
    project.scene(project.values)
    assert project.run(spatial={"majority": 3}, output={"distance": True})[50, 8] == 1
    assert read(project.out / "distance.tif")[50, 8] > 20


def test_cross_validation_applies_the_spatial_steps(noisy):
    scores = [
        (noisy.run(test=None, spatial=spatial), noisy.file("accuracy")["overall"])[1]
        for spatial in (None, {"smooth": 2})
    ]
    assert scores[0] < 0.8 and scores[1] > 0.97


def test_cross_validation_refits_the_projection(project):
    """On pure noise in many bands, a projection that had seen the held-out labels would score."""
    project.scene(np.random.default_rng(0).normal(size=(80, 60, 60)).astype("float32"), None)
    project.truth([(NAMES[n % 3], box(3 * (n // 15), 4 * (n % 15), 1, 2)) for n in range(60)])
    project.run(test=None, features=[{"fisher": 2}])
    assert project.file("accuracy")["overall"] < 0.55


def test_the_buffer_follows_the_windows(project):
    project.truth([(name, box(22, 20 * at + 4, 8, 10)) for at, name in enumerate(NAMES)], "test")
    project.run(
        spatial={"smooth": 1}, features=["red", "nir", {"texture": "std", "band": "nir", "size": 3}]
    )
    assert project.file("accuracy")["left_out"]["buffer"] == 4 * 30


def test_merged_classes(project):
    classes = project.run(
        classes={"land": {"from": ["Crop", "forest"], "code": 9}}, output={"probabilities": True}
    )
    assert np.array_equal(classes, np.array([9, 9, 1])[project.planted])
    assert project.file("accuracy")["matrix"] == [[160, 0], [0, 320]]
    assert len(project.file("model")["classifier"]["parameters"]["means"]) == 3
    assert (
        landclass.assess(project.out / "classes.tif", project.folder / "test.gpkg", "label").overall
        == 1
    )
    assert np.array_equal(
        landclass.classify(project.folder / "scene.tif", project.out / "model.json"), classes
    )
    with refused("'pine'", "no training label"):
        project.run(classes={"land": {"from": ["crop", "pine"]}})


def test_merged_codes_with_priors(project):
    project.truth(stripe_boxes((11, 12, 20)))
    classes = project.run(
        test=None, classes={"land": {"from": [11, 12]}}, classifier={"priors": {"land": 2, "20": 1}}
    )
    assert np.array_equal(classes, np.array([11, 11, 20])[project.planted])


def test_auto_keeps_clear_edges(project):
    assert np.array_equal(project.run(classifier="auto"), project.planted + 1)
    assert sum(project.file("run")["selection"]["weights"].values()) == pytest.approx(1, abs=0.01)


def test_auto_smooths_noise_and_never_sees_the_test(noisy):
    first = noisy.run(classifier="auto", test={"buffer": 0})
    assert noisy.file("accuracy")["overall"] > 0.97
    assert np.array_equal(
        landclass.classify(noisy.folder / "scene.tif", noisy.out / "model.json"), first
    )
    noisy.truth(stripe_boxes(NAMES[::-1], (46,)), "test")
    assert np.array_equal(noisy.run(classifier="auto", compute={"chunk": 20, "workers": 1}), first)


def test_auto_spares_a_thin_rare_class(noisy):
    noisy.values[:, 40, 2:18] += 1500
    noisy.scene(noisy.values, nodata=0)
    noisy.truth([*stripe_boxes(NAMES, (0, 9, 18)), ("road", box(40, 2, 1, 16))])
    assert np.mean(noisy.run(classifier="auto", test=None)[40, 2:18] == 3) >= 0.5


def test_auto_does_not_flatter_itself_on_noise(project):
    """Context makes neighbours alike, so folds that ignored its reach would beat chance."""
    places = [(top, left) for top in range(0, 150, 25) for left in range(0, 150, 25)]
    labels = np.random.default_rng(0).permutation([*NAMES[:2]] * 18)
    project.truth(
        [
            (label, box(top + shift, left, 3, 3))
            for label, (top, left) in zip(labels, places)
            for shift in (0, 4)
        ]
    )
    project.scene(np.random.default_rng(0).normal(size=(4, 150, 150)).astype("float32"))
    project.run(classifier="auto", test=None, output={"confidence": True})
    assert project.file("accuracy")["overall"] < 0.7
    assert read(project.out / "confidence.tif").mean() < 0.7


def test_compare_ranks_every_method(noisy, command):
    rows = landclass.compare(noisy.config())["scene"]
    assert {row["method"] for row in rows} == set(METHODS) and rows[0]["method"] == "auto"
    assert all(row["low"] <= row["overall"] <= row["high"] for row in rows)
    noisy.run(test=None)
    assert (
        next(row for row in rows if row["method"] == "maximum_likelihood")["overall"]
        == noisy.file("accuracy")["overall"]
    )
    assert (
        "not smoothed"
        in command(
            "compare", noisy.config(spatial={"smooth": 1}), "--methods", "box,mahalanobis"
        ).out
    )


def test_compare_does_not_depend_on_the_configs_own_method(noisy):
    scores = []
    for own in "auto", "box":
        rows = landclass.compare(noisy.config(classifier=own), ["auto", "mahalanobis"])["scene"]
        scores.append({row["method"]: row["overall"] for row in rows})
    assert scores[0] == scores[1] and scores[0]["auto"] > scores[0]["mahalanobis"]
