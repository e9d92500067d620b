"""Our classifiers as scikit-learn estimators."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from landclass import classifiers
from landclass.classifiers import METHODS, Classifier, MaximumLikelihood, make_classifier
from landclass.errors import LandclassWarning
from tests.support import ROOT, refused

X, y = load_iris(return_X_y=True)
QUICK = {
    "random_forest": {"trees": 5},
    "extra_trees": {"trees": 5},
    "gradient_boosting": {"trees": 5},
    "neural_network": {"epochs": 30},
}
EXCUSED = {"histogram": {"check_dtype_object": "it fits 10 features, and a histogram takes 8"}}
CLASSIFIERS = [
    *(
        kind(**QUICK.get(name, {}))
        for name, kind in METHODS.items()
        if issubclass(kind, Classifier)
    ),
    classifiers.MinimumDistance(metric="manhattan"),
    MaximumLikelihood(subclasses=2),
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=lambda classifier: classifier.method)
def test_check_estimator(classifier):
    pytest.importorskip("sklearn", minversion="1.6")  # which brought the tags that it reads
    results = check_estimator(classifier, on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 40
    assert failed.keys() == EXCUSED.get(classifier.method, {}).keys(), failed


@pytest.mark.parametrize("scoring", [None, "roc_auc_ovr"])
def test_cross_validation_in_a_pipeline_equals_scikit_learns_own(scoring):
    ours = make_pipeline(StandardScaler(), classifiers.LinearDiscriminant())
    expected = cross_val_score(LinearDiscriminantAnalysis(), X, y, scoring=scoring)
    assert np.allclose(cross_val_score(ours, X, y, scoring=scoring), expected)


def test_a_grid_search_finds_the_better_option():
    search = GridSearchCV(MaximumLikelihood(), {"reject": [0.9, None, 0.5]}).fit(X, y)
    assert search.best_params_ == {"reject": None}
    assert search.score(X, y) == pytest.approx(147 / 150)  # the published figure for this rule


def test_options_are_converted_for_the_fit_but_stay_as_given():
    priors = {0: 1, 1: 1, 2: 1000}
    classifier = MaximumLikelihood(priors=priors).fit(X, y)
    assert classifier.priors is priors and clone(classifier).priors == priors
    assert np.sum(classifier.predict(X) == 2) > 55
    assert classifiers.NearestNeighbour().fit(X, y).k is None


def test_a_bad_option_is_refused_by_fit_and_by_a_config():
    with refused("'reject'", "less than 1"):
        MaximumLikelihood(reject=5).fit(X, y)
    with refused("'reject'", "less than 1"):
        make_classifier(MaximumLikelihood(reject=5))
    with refused("Did you mean 'priors'"):
        MaximumLikelihood().set_params(prior="equal")


def test_columns_in_another_order_are_refused():
    frame = pd.DataFrame(X, columns=list("abcd"))
    with refused("a, b, c, d"):
        MaximumLikelihood().fit(frame, y).predict(frame[list("dcba")])


def test_nodata_rows_are_left_out_and_counted():
    holed = X.copy()
    holed[:3, 1] = np.nan
    with pytest.warns(LandclassWarning, match="3 samples"):
        fitted = MaximumLikelihood().fit(holed, y)
    expected = MaximumLikelihood().fit(X[3:], y[3:])
    assert np.array_equal(fitted.predict_proba(X), expected.predict_proba(X))
    holed[:50, 1] = np.nan
    with refused("every sample of 0"):
        MaximumLikelihood().fit(holed, y)


def test_a_gaussian_run_does_not_import_scikit_learn(project):
    config = project.config(classifier={"subclasses": "auto"})
    code = "import sys, landclass; landclass.run(sys.argv[1]); assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, config], check=True, cwd=ROOT)
