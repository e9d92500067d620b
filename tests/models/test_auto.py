"""`auto` and its context features, on synthetic scenes."""

import copy
import json
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
from scipy import ndimage

import landclass
from landclass.classifiers.network import WhitenedNetwork
from landclass.classifiers.packing import packed, unpacked
from landclass.features.context import Context
from landclass.models.auto import _balanced_draw
from landclass.spatial.windows import local_sums
from tests.support import box, read, stripe_boxes

NAMES = "crop", "forest", "water"


def context_planes(values):
    basis = [[0, 0], [0.1, 0.1], [0, 1, 0], [0, 0, 1]]  # the components are the logarithms
    context = Context(context=[1.5], basis=basis).bind(["a", "b"], ["a", "b"])
    return np.array(list(context.compute_parts(dict(zip("ab", values))))), context.halo


def test_context_equals_scipy_on_the_valid_pixels():
    values = np.random.default_rng(0).uniform(1, 9, (2, 30, 40)).astype("float32")
    values[0, 10:14, 5:20] = np.nan
    valid = np.isfinite(values[0])

    def mean(plane):
        planes = np.where(valid, plane, 0), valid.astype(float)
        total, weight = (ndimage.gaussian_filter(p, 1.5, mode="constant", radius=3) for p in planes)
        return np.where(valid, total / weight, np.nan)

    logs = np.log(values.astype(float))
    variations = [np.log(mean(log**2) - mean(log) ** 2 + 1e-3) for log in logs]
    expected = [*map(mean, logs), *variations]
    assert np.allclose(context_planes(values)[0], expected, atol=1e-3, equal_nan=True)


def test_context_reaches_exactly_its_halo():
    values = np.ones((2, 21, 21), "float32")
    before, halo = context_planes(values)
    values[:, 10, 10] = 50
    changed = np.argwhere((context_planes(values)[0] != before).any(axis=0))
    assert np.abs(changed - 10).max() == halo == 3


def test_means_of_the_logarithms_equal_scipy():
    values = np.random.default_rng(0).uniform(1, 9, (2, 30, 40)).astype("float32")
    basis = [[0, 0], [0.1, 0.1], [0, 1, 1], [0, 1, -1]]
    context = Context(context=[0], logs=2, basis=basis).bind(["a", "b"], ["a", "b"])
    planes = dict(zip(context.outputs, context.compute_parts(dict(zip("ab", values)))))
    expected = ndimage.gaussian_filter(np.log(values[1]), 2, radius=4)
    assert context.halo == 4
    assert np.allclose(planes["b_log_mean2"][4:-4, 4:-4], expected[4:-4, 4:-4], atol=1e-5)


@pytest.mark.parametrize(("planes", "shape"), [(1, (2, 70)), (2, (9, 3)), (3, (12, 66))])
def test_guided_smoothing_equals_its_definition(planes, shape):
    rng, weights = np.random.default_rng(0), np.float32([0.1, 0.3, 0.8, 1, 0.8, 0.3, 0.1])
    shares = rng.random((2, *shape), "float32")
    guide = rng.random((planes, *shape), "float32") * 1.2
    valid = rng.random(shape) > 0.1
    shares[:, ~valid] = np.nan

    def along_rows(values, guide, valid):
        sums = np.zeros(values.shape)
        for y, x in np.argwhere(valid):
            for other in range(max(x - 3, 0), min(x + 4, valid.shape[1])):
                near = 1 - np.sum((guide[:, y, x] - guide[:, y, other]) ** 2)
                if valid[y, other] and near > 0:
                    sums[:, y, x] += weights[other - x + 3] * near**2 * values[:, y, other]
        return sums

    expected = along_rows(along_rows(shares, guide, valid).mT, guide.mT, valid.T).mT
    expected = np.where(valid, expected / (weights.sum() * 2.6), np.nan)
    found = local_sums(shares.reshape(2, -1), shape, weights, guide.reshape(planes, -1))
    assert np.allclose(found.reshape(shares.shape), expected, atol=1e-3, equal_nan=True)


def test_whitening_finds_a_faint_contrast_under_strong_brightness():
    rng, y = np.random.default_rng(0), np.arange(2000) % 2
    X = rng.normal(0, 20, (2000, 1)) + rng.normal(size=(2000, 4)) + np.outer(y, [2, -2, 2, -2])
    for hidden in [], [8]:
        fitted = WhitenedNetwork(hidden=hidden).fit(X[:1000], y[:1000])
        assert np.mean(fitted.predict(X[1000:]) == y[1000:]) > 0.96  # the best possible is 0.977


def test_a_pixel_has_more_say_where_the_labels_are_fine_grained(project):
    project.run(classifier="auto", test=None)
    assert project.file("run")["selection"]["chosen"]["pixel_share"] == 0
    project.truth([(NAMES[at % 3], box(5, 2 * at, 20, 2)) for at in range(30)])
    project.run(classifier="auto", test=None)
    assert project.file("run")["selection"]["chosen"]["pixel_share"] == 0.6


def test_confidence_is_low_where_labels_cannot_be_learned(project):
    corners = [(y, x) for y in range(0, 60, 10) for x in range(0, 60, 10)]
    labels = np.random.default_rng(0).choice(NAMES, len(corners))
    project.truth([(label, box(y, x, 3, 3)) for label, (y, x) in zip(labels, corners)])
    project.run(classifier="auto", test=None, output={"probabilities": True})
    with rasterio.open(project.out / "probabilities.tif") as file:
        probabilities = file.read()
    assert np.allclose(probabilities.sum(axis=0), 1, atol=1e-4)
    assert probabilities.max(axis=0).mean() < 0.6  # a guess is right one time in three


def test_a_point_is_drawn_little_more_than_a_pixel_of_a_small_polygon():
    unit = np.r_[np.zeros(30, int), 1]
    drawn = _balanced_draw(SimpleNamespace(part=0 * unit, unit=unit), np.arange(31))
    assert 1 / 31 <= np.mean(drawn == 30) < 2 / 31


def test_the_buffer_follows_the_context(project):
    project.truth([(name, box(22, 20 * at + 4, 8, 10)) for at, name in enumerate(NAMES)], "test")
    project.run(features=["red", {"context": [1.5]}])
    assert project.file("accuracy")["left_out"]["buffer"] == 3 * 30


def test_thin_lines_of_a_distinct_class_are_kept(project):
    planted = project.planted.copy()
    lines = np.zeros((60, 60), bool)
    lines[40, :40] = lines[50:52, :40] = lines[26:, 10] = lines[26:, 30:32] = True
    planted[lines] = 2
    means = np.array([[900, 1000, 500], [1200, 1100, 600], [1300, 1150, 400], [2500, 2700, 300]])
    project.scene(np.random.default_rng(0).normal(means[:, planted], 60).astype("float32"))
    assert np.mean(project.run(classifier="auto", test=None)[lines] == 3) >= 0.95


def test_distance_and_reject_under_any_chunks_and_after_loading(project):
    project.values[:, 50, 8] += 900
    project.values[:, 28:31, 10:50] = 0
    scene = project.scene(project.values, nodata=0)
    classes = project.run(classifier={"method": "auto", "reject": 1e-6}, output={"distance": True})
    distance = read(project.out / "distance.tif")
    assert np.argwhere(classes == 255).tolist() == [[50, 8]]
    assert np.array_equal(classes == 0, project.values[0] == 0)
    assert distance[50, 8] > 20 and 1.5 < np.nanmedian(distance) < 2.2  # chi with 4 degrees
    assert np.array_equal(landclass.classify(scene, project.out / "model.json", chunk=17), classes)


@pytest.mark.parametrize(
    "features",
    [
        ["red", "nir", {"texture": "std", "band": "nir", "size": 3}],
        ["red", "nir", {"context": [1]}],
        [{"context": [1]}],
        ["red"],
        [{"pca": 2}],
    ],
    ids=str,
)
def test_other_features(project, features):
    classes = project.run(classifier="auto", features=features)
    assert np.mean(classes == project.planted + 1) > 0.9
    saved = landclass.classify(project.folder / "scene.tif", project.out / "model.json")
    assert np.array_equal(saved, classes)


def test_merged_classes(project):
    classes = project.run(
        classifier="auto", classes={"land": {"from": ["crop", "water"], "code": 9}}
    )
    assert np.mean(classes == np.array([9, 1, 9])[project.planted]) > 0.99


@pytest.mark.parametrize("scope", ["scene", "batch"])
def test_every_scene_of_a_batch_has_the_same_scale(project, scope):
    noise = np.random.default_rng(0).integers(0, 200, project.values.shape, "uint16")
    project.scene(project.values + noise, name="noisy")
    project.run(classifier="auto", scenes=["scene.tif", "noisy.tif"], training={"scope": scope})
    scales = []
    for result in project.results:
        assert np.mean(read(result.folder / "classes.tif") == project.planted + 1) > 0.97
        chosen = json.loads((result.folder / "run.json").read_text())["selection"]["chosen"]
        scales.append((chosen["context"], chosen["smooth"]))
    assert len(scales) == 2 and scales[0] == scales[1]


def test_it_cross_validates_if_its_reach_covers_the_test(project):
    project.truth(stripe_boxes(NAMES, (2, 44)))
    project.truth(stripe_boxes(NAMES, (11,)), "test")
    project.run(classifier="auto")
    assert "The test data was not used" in project.notes


def test_malformed_models_are_refused(project):
    project.run(classifier="auto")
    sound, rng = project.file("model"), np.random.default_rng(0)
    damaged = []

    def damage(*keys, to):
        model = part = copy.deepcopy(sound)
        for key in keys[:-1]:
            part = part[key]
        part[keys[-1]] = to
        damaged.append((keys, model))

    for member in "trees", "network", "logistic regression":
        keys = "classifier", "parameters", member
        damage(*keys, to={})
        for name, stored in sound["classifier"]["parameters"][member].items():
            array = unpacked(stored)
            for wrong in array[:-1], array[None], np.full(array.shape, np.nan):
                damage(*keys, name, to=packed(wrong))
            damage(*keys, name, to="text")
            if isinstance(stored, dict):
                cut = rng.integers(len(stored["zlib_base64"]) - 8)
                damage(*keys, name, "zlib_base64", to=stored["zlib_base64"][:cut])
                damage(*keys, name, "shape", to=[10**12])
            if array.dtype == np.int16:
                for value in [-2] if name == "vote_size" else [-2, 30_000]:
                    array = unpacked(stored)
                    array[rng.integers(len(array))] = value
                    damage(*keys, name, to=packed(array))
            if name == "whole":
                for wrong in [0, 2, 1], [0, 0, 2], [-1, 1, 2], [0, 1, 7]:
                    damage(*keys, name, to=wrong)
    for name in "own", "logs":
        for value in 0, 1, 500:
            damage("classifier", "options", name, to=value)
    for wrong in [], [1.0], [1.0, 0.0, 1.0], [1.0, np.nan, 1.0], "text", None:
        damage("classifier", "parameters", "edges", to=wrong)
    basis = sound["features"][-1]["basis"]
    for wrong in basis[:-1], [row[:-1] for row in basis], "text", None:
        damage("features", -1, "basis", to=wrong)

    path, accepted = project.folder / "damaged.json", []
    for keys, model in damaged:
        path.write_text(json.dumps(model))
        try:
            landclass.load_model(path)
        except landclass.InputError:
            continue
        accepted.append(keys)
    assert not accepted, str(accepted)
