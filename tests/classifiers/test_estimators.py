"""Users' own estimators: fitting, saving without pickle, and the permission to run."""

import importlib
import json

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.ensemble import ExtraTreesClassifier, VotingClassifier
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler

from landclass.classifiers import MaximumLikelihood
from landclass.config import load_config
from landclass.errors import LandclassWarning
from landclass.estimators import make_classifier
from tests.support import refused

X, y = load_iris(return_X_y=True)
PIXELS = np.random.default_rng(0).uniform(X.min(axis=0), X.max(axis=0), (300, 4))
NAMES = ["crop", "sand", "water"]
OWN_CODE = """
from pathlib import Path
from sklearn.neighbors import KNeighborsClassifier

Path(__file__).with_name("ran").touch()

class Own(KNeighborsClassifier):
    pass

def make(k):
    return Own(k)
"""


def reloaded(classifier, folder):
    stored = json.loads(json.dumps(classifier.to_dict(), allow_nan=False))
    again = make_classifier({"method": stored["method"], **stored["options"]}, folder)
    return again.load(stored["parameters"], classifier.names_, classifier.features_)


@pytest.mark.parametrize(
    "estimator",
    [
        GaussianNB(priors=np.array([0.1, 0.1, 0.8])),
        RidgeClassifier(),  # it has no probabilities
        ExtraTreesClassifier(5, random_state=3),
        CalibratedClassifierCV(RidgeClassifier(), method="isotonic"),
        VotingClassifier([("a", GaussianNB()), ("b", MaximumLikelihood())], voting="soft"),
        make_pipeline(
            SimpleImputer(missing_values=float("nan")),
            MinMaxScaler((1, 2)),
            SelectKBest(chi2, k=2),
            LogisticRegression(alpha=np.float64(0.2)),
        ),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_estimator_gives_its_own_labels_before_and_after_saving(estimator, tmp_path):
    before = repr(estimator)
    classifier = make_classifier(estimator, None).fit(X, y)
    assert repr(estimator) == before and not hasattr(estimator, "classes_")
    assert classifier.has_probabilities == hasattr(estimator, "predict_proba")
    expected = estimator.fit(X, y).predict(PIXELS)
    assert np.array_equal(classifier.predict(PIXELS), expected)
    assert np.array_equal(reloaded(classifier, tmp_path).predict(PIXELS), expected)


def test_an_unseeded_estimator_is_seeded(tmp_path):
    classifier = make_classifier(
        {"estimator": ExtraTreesClassifier(), "n_estimators": 3}, None
    ).fit(X, y)
    expected = ExtraTreesClassifier(3, random_state=0).fit(X, y).predict(PIXELS)
    assert np.array_equal(reloaded(classifier, tmp_path).predict(PIXELS), expected)


def test_class_weights_go_by_name():
    weighted = make_classifier(RidgeClassifier(class_weight={"sand": 9}), None)
    expected = RidgeClassifier(class_weight={1: 9}).fit(X, y).predict(PIXELS)
    assert np.array_equal(weighted.fit(X, y, names=NAMES).predict(PIXELS), expected)
    with refused("class_weight", "'1' is not a class"):
        make_classifier(RidgeClassifier(class_weight={1: 9}), None).fit(X, y, names=NAMES)


def test_a_saved_estimator_runs_only_when_permitted(tmp_path):
    (tmp_path / "own.py").write_text(OWN_CODE)
    spec = {"estimator": "own.py:make", "k": 1}
    classifier = make_classifier(spec, tmp_path).fit(X, y)
    assert classifier.files() == [str(tmp_path / "own.py")]
    (tmp_path / "ran").unlink()
    (tmp_path / "own.py").write_text(OWN_CODE + "# edited, so that loading it would run it")

    named = reloaded(classifier, None)
    assert named.to_dict() == classifier.to_dict()
    with refused("own.py:make", "--hooks", '"k": 1'):
        named.predict(PIXELS)
    assert not (tmp_path / "ran").exists()

    with refused("differs from the saved model's"):
        named.permitted_by(make_classifier(spec | {"k": 3}, tmp_path))
    assert (tmp_path / "ran").exists()
    permitted = named.permitted_by(make_classifier(json.loads(named.source.entry), tmp_path))
    assert np.array_equal(permitted.predict(PIXELS), classifier.predict(PIXELS))


def test_a_refit_that_differs_is_told(tmp_path):
    (tmp_path / "own.py").write_text(OWN_CODE)
    classifier = make_classifier({"estimator": "own.py:make", "k": 1}, tmp_path).fit(X, y)
    (tmp_path / "own.py").write_text(OWN_CODE.replace("Own(k)", "Own(140)"))
    with pytest.warns(LandclassWarning, match="differently than when it was saved"):
        reloaded(classifier, tmp_path)


def test_an_object_from_the_users_module_can_be_saved_again_after_loading(tmp_path, monkeypatch):
    (tmp_path / "own_neighbours.py").write_text(OWN_CODE)
    monkeypatch.syspath_prepend(tmp_path)
    estimator = importlib.import_module("own_neighbours").Own(3)
    for _ in range(2):
        classifier = make_classifier(estimator, None).fit(X, y)
        again = reloaded(classifier, tmp_path)
        assert np.array_equal(again.predict(PIXELS), classifier.predict(PIXELS))


def test_what_json_cannot_describe_works_but_is_not_saved():
    pipeline = make_pipeline(FunctionTransformer(lambda values: values * 2), GaussianNB())
    classifier = make_classifier(pipeline, None).fit(X, y)
    assert classifier.score(X, y) == GaussianNB().fit(X, y).score(X, y)
    with refused("cannot be saved", "<lambda>", "file.py:function"):
        classifier.to_dict()


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"estimator": "SVC"}, ["no import path"]),
        ({"estimator": "sklearn.svm.SVX"}, ["sklearn.svm:SVX", "no such name"]),
        ({"estimator": "absent_package:Trees"}, ["No module named", "installed"]),
        ({"estimator": "absent.py:make"}, ["absent.py", "FileNotFoundError"]),
        ({"estimator": "sklearn.svm:SVC", "trees": 3}, ["SVC cannot be made", "'trees'"]),
        ({"estimator": "sklearn.svm:SVR"}, ["regressor"]),
        ({"estimator": "sklearn.svm:SVC", "method": "svm"}, ["Keep one"]),
        ({"estimator": "sklearn.svm:SVC", "samples": 1}, ["'samples'"]),
    ],
)
def test_a_bad_estimator_is_refused_with_the_config(spec, words):
    training = {"path": "t.gpkg", "field": "label"}
    with refused("classifier", *words):
        load_config({"scenes": "a.tif", "training": training, "classifier": spec})


def test_a_class_from_a_file_gives_the_same_map_on_threads_and_processes(project):
    (project.folder / "own.py").write_text(OWN_CODE)
    classifier = {"estimator": "own.py:Own", "n_neighbors": 3}
    maps = []
    for scheduler in "threads", "processes":
        compute = {"scheduler": scheduler, "workers": 2, "chunk": 32}
        output = {"directory": scheduler}
        maps.append(project.run(classifier=classifier, compute=compute, output=output))
    assert len(np.unique(maps[0])) > 2
    assert np.array_equal(*maps)
