"""The tree and network kernels, against a plain walk and against scikit-learn."""

import base64
import json
import os
import subprocess
import sys
import zlib

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.neural_network import MLPClassifier

import landclass
from landclass.classifiers import NeuralNetwork, make_classifier
from landclass.classifiers.trees import fitting
from landclass.classifiers.trees.kernel import count_votes
from landclass.classifiers.trees.program import lay_out
from tests.support import ROOT, read

METHODS = "random_forest", "extra_trees", "gradient_boosting"


def overlapping(classes=3, count=900, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(count) % classes
    return (rng.normal(size=(count, 4)) + y[:, None] * 0.7).astype("float32"), y


def walk(parameters, pixels):
    """Sum the votes for (features, n) pixels from the stored form, as docs/outputs.md tells."""
    stored = {
        name: iter(np.frombuffer(zlib.decompress(base64.b64decode(a["zlib_base64"])), a["type"]))
        for name, a in parameters.items()
        if isinstance(a, dict)
    }
    votes = np.zeros((len(parameters["whole"]), pixels.shape[1]))

    def visit(feature, here):
        if feature == -1:
            for _ in range(next(stored["vote_count"])):
                votes[next(stored["vote_class"]), here] += next(stored["vote_size"])
            return
        right = pixels[feature].astype("float32") > next(stored["threshold"])
        visit(next(stored["feature"]), here & ~right)
        visit(next(stored["feature"]), here & right)

    for root in stored["feature"]:
        visit(root, np.ones(pixels.shape[1], bool))
    return votes


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [{}, {"leaves": None}, {"depth": 1}], ids=str)
def test_votes_equal_a_plain_walk_for_any_number_of_pixels(method, size):
    fitted = make_classifier({"method": method, "trees": 5, **size}).fit(*overlapping())
    pixels = overlapping(count=2100, seed=1)[0].T.copy()
    pixels[:, ::3] = np.resize(fitted.ensemble_.threshold, 700)  # exactly on thresholds
    expected = walk(fitted.to_dict()["parameters"], pixels)
    for count in 0, 1, 33, 1023, 1024, 1025, 2100:
        assert np.array_equal(count_votes(fitted._program, pixels[:, :count]), expected[:, :count])


@pytest.mark.parametrize("method", METHODS)
def test_a_map_equals_a_walk_of_its_model_file_under_any_chunks(project, method):
    values = np.random.default_rng(0).normal(project.planted, 1, (4, 60, 60)).astype("float32")
    values[0, 25:30] = np.nan
    scene = project.scene(values)
    classes = project.run(classifier={"method": method, "trees": 5})
    parameters = project.file("model")["classifier"]["parameters"]
    votes = walk(parameters, values.reshape(4, -1))
    if method == "gradient_boosting":
        votes = votes / 128 + np.array(parameters["base"])[:, None]
    expected = np.where(np.isnan(values[0]), 0, votes.argmax(axis=0).reshape(60, 60) + 1)
    assert np.array_equal(classes, expected)
    for chunk in 17, 50:
        found = landclass.classify(scene, project.out / "model.json", chunk=chunk)
        assert np.array_equal(found, expected)


@pytest.mark.parametrize("method", METHODS)
def test_single_leaf_trees_give_the_commonest_class(method):
    fitted = make_classifier({"method": method, "trees": 5}).fit(np.ones((40, 2)), [0] + [1] * 39)
    assert len(fitted.ensemble_.threshold) == 0
    assert fitted.predict([[0, 5], [1, 1]]).tolist() == [1, 1]


@pytest.mark.parametrize("kind", [ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier])
@pytest.mark.parametrize("leaves", [None, 20])
def test_a_converted_forest_agrees_with_scikit_learn(kind, leaves):
    forest = kind(5, max_leaf_nodes=leaves, random_state=0).fit(*overlapping())
    X = overlapping(seed=1)[0]
    votes = count_votes(lay_out(fitting.from_forest(forest, 2520), 4, 3), X.T)
    assert np.allclose((votes / votes.sum(axis=0)).T, forest.predict_proba(X), atol=1 / 2520)


@pytest.mark.parametrize("classes", [2, 3])
def test_converted_boosting_agrees_with_scikit_learn(classes):
    boosting = ensemble.HistGradientBoostingClassifier(max_iter=8).fit(*overlapping(classes))
    X = overlapping(seed=1)[0]
    trees, base = fitting.from_boosting(boosting, classes)
    scores = count_votes(lay_out(trees, 4, classes), X.T).T / 128 + base
    expected = boosting.decision_function(X)
    assert np.allclose(scores[:, 1] if classes == 2 else scores, expected, atol=8 * 0.5 / 128)


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize(("classes", "hidden"), [(2, [8]), (3, [7, 5]), (5, [1])])
def test_the_network_agrees_with_scikit_learn(classes, hidden):
    X, y = overlapping(classes, 301)
    ours = NeuralNetwork(hidden=hidden, epochs=10).fit(X, y)
    standard = (X - ours.state_["centre"]) / ours.state_["scale"]
    theirs = MLPClassifier(hidden, max_iter=10, learning_rate_init=0.005, random_state=0)
    expected = theirs.fit(standard, y).predict_proba(standard)
    assert np.allclose(ours.predict_proba(X), expected, atol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_priors_reweight_by_bayes_rule(method):
    X, y = overlapping()
    plain = make_classifier({"method": method, "trees": 5})
    weighted = make_classifier({"method": method, "trees": 5, "priors": {0: 1, 1: 2, 2: 5}})
    expected = plain.fit(X, y).predict_proba(X) * [1, 2, 5]
    expected /= expected.sum(axis=1, keepdims=True)
    assert np.allclose(weighted.fit(X, y).predict_proba(X), expected, atol=1e-5)


@pytest.mark.parametrize("method", [*METHODS, "neural_network"])
def test_merged_classes(project, method):
    size = {"epochs": 30} if method == "neural_network" else {"trees": 10}
    classes = project.run(
        classifier={"method": method, **size},
        classes={"land": {"from": ["crop", "water"], "code": 9}},
    )
    assert np.array_equal(classes, np.array([9, 1, 9])[project.planted])


@pytest.mark.parametrize("name", ["forest", "network"])
def test_format_1_gives_the_map_of_its_release(project, name):
    """The files were made from this synthetic scene."""
    values = np.random.default_rng(0).normal(project.planted, 1, (4, 60, 60)).astype("float32")
    stored = ROOT / "tests" / "format1"
    found = landclass.classify(project.scene(values), stored / f"{name}.json")
    assert np.array_equal(found, read(stored / f"{name}.tif"))


def test_loading_does_not_import_scikit_learn(project):
    scene, paths = project.folder / "scene.tif", []
    for spec in {"method": "gradient_boosting", "trees": 3}, {"method": "auto"}:
        paths.append(project.folder / f"{spec['method']}.json")
        model = landclass.train(scene, project.folder / "train.gpkg", "label", classifier=spec)
        model.save(paths[-1])
    code = """import sys, landclass
for model in sys.argv[2:]:
    assert landclass.classify(sys.argv[1], model).values.max() == 3
assert 'sklearn' not in sys.modules"""
    subprocess.run([sys.executable, "-c", code, scene, *paths], check=True, cwd=ROOT)


def test_the_kernel_is_right_without_avx_512(tmp_path):
    fitted = make_classifier({"method": "random_forest", "trees": 5}).fit(*overlapping())
    parameters, pixels = fitted.to_dict()["parameters"], overlapping(count=1100, seed=1)[0].T
    (tmp_path / "trees.json").write_text(json.dumps(parameters))
    np.save(tmp_path / "pixels.npy", pixels)
    code = """import json, pathlib, numpy as np
from landclass.classifiers import RandomForest, simd
assert simd.WIDTH == 32
parameters = json.loads(pathlib.Path('trees.json').read_text())
forest = RandomForest().load(parameters, list('abc'), list('wxyz'))
np.save('votes.npy', forest.shares(np.load('pixels.npy')))"""
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path, env=environment)
    assert np.array_equal(np.load(tmp_path / "votes.npy"), walk(parameters, pixels))
