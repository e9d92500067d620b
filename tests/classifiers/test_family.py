import json

import numpy as np
import pandas as pd
import pytest
import spectral
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from landclass.classifiers import METHODS, MaximumLikelihood, make_classifier
from tests.support import refused, shared

SPECS = [
    *(name for name in METHODS if name != "auto"),
    {"method": "minimum_distance", "metric": "manhattan"},
    {"method": "nearest_neighbour", "condense": True},
    {"subclasses": 3, "shrinkage": 0.1},
]


@pytest.fixture
def clouds():
    rng = np.random.default_rng(0)
    y = np.arange(3).repeat(80)
    X = (rng.uniform(5, 12, (3, 3))[y] + rng.normal(size=(240, 3))) * [1, 10, 100]
    return X, y, X.mean(axis=0) + rng.normal(size=(500, 3)) * X.std(axis=0)


def fitted(X, y, **spec):
    return make_classifier(spec).fit(X, y)


@pytest.mark.parametrize("spec", SPECS, ids=str)
def test_every_method_survives_json_and_ignores_units(spec, clouds):
    X, y, pixels = clouds
    model = make_classifier(spec).fit(X, y)
    stored = json.loads(json.dumps(model.to_dict()))
    again = make_classifier({"method": stored["method"], **stored["options"]}).load(
        stored["parameters"], model.names_, model.features_
    )
    assert np.mean(model.predict(X) == y) > 0.8
    assert np.array_equal(again.predict(pixels), model.predict(pixels))
    units = np.array([64, 1, 1 / 64])
    assert np.array_equal(
        make_classifier(spec).fit(X * units, y).predict(pixels * units), model.predict(pixels)
    )
    assert model.predict([[np.nan, 1, 1]]).tolist() == [-1]


@pytest.mark.parametrize("spec", SPECS, ids=str)
def test_merged_classes_sum_their_parts(spec, clouds):
    X, y, pixels = clouds
    parts, whole = make_classifier(spec).fit(X, y), make_classifier(spec).fit(X, y, whole=[0, 0, 1])
    if parts.has_probabilities:
        expected = np.add.reduceat(parts.predict_proba(pixels), [0, 2], axis=1)
        assert np.allclose(whole.predict_proba(pixels), expected, atol=1e-4)
    else:
        assert np.array_equal(whole.predict(pixels), np.array([0, 0, 1, -1])[parts.predict(pixels)])


def test_the_raw_textbook_rules(clouds):
    X, y, pixels = clouds
    groups = [X[y == k] for k in range(3)]
    means = np.array([group.mean(axis=0) for group in groups])
    gaps = cdist(pixels, means)

    def nearest_of(inside):
        return np.where(inside.any(axis=1), np.where(inside, gaps, np.inf).argmin(axis=1), -1)

    radii = [cdist(group, [mean]).max() for group, mean in zip(groups, means)]
    boxes = np.array(
        [((pixels >= group.min(0)) & (pixels <= group.max(0))).all(1) for group in groups]
    ).T
    for spec, expected in (
        (
            {"method": "minimum_distance", "metric": "manhattan"},
            cdist(pixels, means, "cityblock").argmin(1),
        ),
        ({"method": "spectral_angle"}, spectral.spectral_angles(pixels[None], means)[0].argmin(1)),
        ({"method": "hypersphere"}, nearest_of(gaps <= radii)),
        ({"method": "box"}, nearest_of(boxes)),
        ({"method": "nearest_neighbour", "k": 1}, y[cdist(pixels, X).argmin(1)]),
    ):
        assert np.array_equal(fitted(X, y, **spec, standardise=False).predict(pixels), expected), (
            spec
        )


def test_a_histogram_follows_any_shape():
    X = np.array([0, 0.5, 1, 1.1, 2.2, 2.4, 2.6, 5])[:, None]
    model = fitted(X, [1, 1, 2, 2, 1, 2, 2, 1], method="histogram", bins=5)
    assert model.predict([[0.2], [1.5], [2.9], [3.5], [4.5], [5.1]]).tolist() == [
        1,
        2,
        2,
        -1,
        1,
        -1,
    ]
    with refused("at most 8 features", "fisher"):
        fitted(np.eye(9), np.arange(9) % 2, method="histogram")


def test_condensing_keeps_every_sample_right(clouds):
    X, y, _ = clouds
    model = fitted(X, y, method="nearest_neighbour", condense=True)
    assert len(model.state_["y"]) < 60 and np.array_equal(model.predict(X), y)


def test_subclasses_find_planted_modes():
    rng = np.random.default_rng(0)
    corners = np.array([[0, 0], [12, 0], [6, 0], [18, 0]])
    mode = rng.integers(4, size=2000)
    X, y = corners[mode] + rng.normal(size=(2000, 2)), mode // 2
    model = MaximumLikelihood(subclasses="auto").fit(X, y)
    state = model.state_
    assert (
        state["owner"].tolist() == [0, 0, 1, 1]
        and cdist(corners, state["means"]).min(axis=1).max() < 0.2
    )
    weights = np.exp((np.linalg.slogdet(state["covariances"])[1] - state["bias"]) / 2)
    pixels = rng.uniform(-3, (21, 3), (5000, 2)).astype("float32")
    densities = [
        w * multivariate_normal(m, c).pdf(pixels)
        for w, m, c in zip(weights, state["means"], state["covariances"])
    ]
    assert np.array_equal(model.predict(pixels), np.add.reduceat(densities, [0, 2]).argmax(axis=0))
    assert len(MaximumLikelihood(subclasses="auto").fit(X, mode).state_["owner"]) == 4


@pytest.mark.parametrize(
    ("spec", "low", "high"),
    [
        ({"method": "linear_discriminant", "priors": "samples"}, 17.14, 17.16),
        ("nearest_neighbour", 8.4, 10.4),
        (
            {"subclasses": 12, "shrinkage": 0.5, "priors": "samples"},
            0,
            10,
        ),  # as the benchmark tunes it
    ],
)
def test_statlog(spec, low, high):
    table = pd.read_csv(shared("data/statlog/satellite.csv"))
    X, y = table.iloc[:, :36].to_numpy(), table.iloc[:, 36].to_numpy()
    assert (
        low
        <= 100
        * np.mean(make_classifier(spec).fit(X[:4435], y[:4435]).predict(X[4435:]) != y[4435:])
        <= high
    )


@pytest.mark.parametrize(
    ("settings", "word"),
    [
        ({"classifier": {"method": "box", "priors": "samples"}}, "priors"),
        ({"classifier": {"method": "random_forest", "reject": 0.01}}, "reject"),
        ({"classifier": "svm", "spatial": {"smooth": 1}}, "smooth"),
        ({"classifier": "spectral_angle", "output": {"confidence": True}}, "confidence"),
        ({"classifier": "random_forest", "output": {"distance": True}}, "distance"),
    ],
)
def test_an_option_that_a_method_cannot_honour(project, settings, word):
    with refused(word):
        project.run(**settings)


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(
    ("method", "peer"), [("svm", SVC(C=10)), ("nearest_neighbour", KNeighborsClassifier())]
)
def test_the_faster_predictions_equal_scikit_learns(method, peer, classes):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=300)
    X, pixels = (
        rng.normal(size=(classes, 4))[y] + rng.normal(size=(300, 4)),
        rng.normal(size=(2000, 4)),
    )
    assert np.array_equal(
        fitted(X, y, method=method, standardise=False).predict(pixels),
        peer.fit(X, y).predict(pixels),
    )


def test_a_class_too_small_to_split_does_not_swallow_the_others():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [1500, 1500, 60])
    mixing = np.eye(60) + 2  # strongly correlated bands
    X, pixels = (rng.normal(0, 0.4, (3, 60))[y] + rng.normal(size=(2, len(y), 60))) @ mixing
    plain, split = (
        np.mean(fitted(X, y, subclasses=count).predict(pixels) == 2) for count in (1, 2)
    )
    assert split < plain + 0.05
