import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from landclass.classifiers import Mahalanobis, MaximumLikelihood, MinimumDistance, make_classifier
from tests.support import refused, shared, textbook_costs

# J. G. Campbell, Image Processing course notes, chapter 8, University of Ulster, 1995
TRAIN = [
    [0.4, 1.5],
    [1, 0.5],
    [1, 1.5],
    [1, 2.5],
    [1.6, 1.5],
    [1.4, 3],
    [2, 2],
    [2, 3],
    [2, 4],
    [2.6, 3],
]
TEST = [
    [0.8, 2],
    [1.2, 1.8],
    [1.4, 2.2],
    [1.6, 2.4],
    [1.8, 2.6],
    [1.6, 2.6],
    [2.2, 3.2],
    [2.4, 3.4],
    [2.6, 3.6],
    [2.8, 3.8],
]
LABELS = [1] * 5 + [2] * 5


def clouds(features, classes=4, seed=0, offset=2000, count=None):
    """Overlapping, correlated classes, and pixels from all of them."""
    rng = np.random.default_rng(seed)
    count = count or 8 * features + 20
    shapes = rng.normal(size=(classes, features, features)) + 3 * np.eye(features)
    centres = offset + rng.normal(size=(classes, 1, features))
    X, pixels = (
        (rng.normal(size=(classes, n, features)) @ shapes + centres).reshape(-1, features)
        for n in (count, 1001)
    )
    return X, np.arange(classes).repeat(count), pixels


def test_campbells_nearest_mean():
    model = MinimumDistance(standardise=False).fit(TRAIN, LABELS)
    assert np.allclose(model.state_["means"], [[1, 1.5], [2, 3]])
    assert model.predict(TRAIN).tolist() == LABELS
    assert model.predict(TEST).tolist() == [1, 1, 1, 2, 2, 2, 2, 2, 2, 2]
    squares = (
        model.components_.squares(np.array([[1.4, 2.2], [1.6, 2.4]]))
        * model.state_["covariances"][0, 0, 0]
    )
    assert np.allclose(squares.T, [[0.65, 1.0], [1.17, 0.52]])


def test_mahalanobis_distance_in_two_dimensions():
    X, y, pixels = clouds(2, classes=2)
    model = Mahalanobis().fit(X, y)
    own = X[y == 0]
    u1, u2 = ((pixels - own.mean(axis=0)) / own.std(axis=0, ddof=1)).T
    rho = np.corrcoef(own.T)[0, 1]
    scores = model.score_pixels(pixels.T, distance=True)
    expected = (u1**2 + u2**2 - 2 * rho * u1 * u2) / (1 - rho**2)
    assert np.allclose(
        scores.distance[scores.winner == 0] ** 2, expected[scores.winner == 0], atol=1e-3
    )


@pytest.mark.parametrize("features", [*range(1, 14), 20, 33, 60])
def test_labels_equal_the_float64_rule(features):
    X, y, pixels = clouds(features, seed=features)
    for model, determinant in (MaximumLikelihood(), True), (Mahalanobis(), False):
        expected = textbook_costs(X, y, pixels, determinant=determinant).argmin(axis=0)
        assert np.array_equal(model.fit(X, y).predict(pixels), expected)


@pytest.mark.parametrize("offset", [0, 1e4, 1e8])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e25])
def test_pixels_a_hair_from_the_boundary(offset, scale):
    X, y, pixels = clouds(6, classes=2, offset=offset)
    X, pixels = X * scale, pixels * scale
    side = textbook_costs(X, y, pixels).argmin(axis=0)
    a, b = pixels[side == 0][:300], pixels[side == 1][:300]
    for _ in range(12 if offset > 1e6 else 26):
        middle = (a + b) / 2
        second = textbook_costs(X, y, middle).argmin(axis=0)[:, None] == 1
        a, b = np.where(second, a, middle), np.where(second, middle, b)
    near = np.vstack([a, b])
    costs = textbook_costs(X, y, near)
    clear = np.abs(costs[0] - costs[1]) > 1e-10 + offset * 1e-13
    assert clear.mean() > 0.9
    assert np.array_equal(
        MaximumLikelihood().fit(X, y).predict(near)[clear], costs.argmin(axis=0)[clear]
    )


def test_posteriors_and_priors():
    X, y, pixels = clouds(5)
    X, y = X[30:], y[30:]
    given = {"0": 1, "1": 2, "2": 3, "3": 4}
    for priors, shares in ("equal", None), ("samples", np.bincount(y)), (given, [1, 2, 3, 4]):
        model = MaximumLikelihood(priors=priors).fit(X, y)
        costs = textbook_costs(X, y, pixels, shares)
        assert np.array_equal(model.predict(pixels), costs.argmin(axis=0))
        assert np.allclose(
            model.predict_proba(pixels), special.softmax(-costs.T / 2, axis=1), atol=2e-4
        )


def test_rejection_follows_the_chi_square_tail():
    X, y, pixels = clouds(4)
    winner = textbook_costs(X, y, pixels).argmin(axis=0)
    squares = textbook_costs(X, y, pixels, determinant=False)[winner, np.arange(len(pixels))]
    expected = np.where(squares > stats.chi2.isf(0.01, 4), -1, winner)
    assert 0 < (expected == -1).sum() < 200
    assert np.array_equal(MaximumLikelihood(reject=0.01).fit(X, y).predict(pixels), expected)


def test_invalid_pixels_get_no_label_and_no_probability():
    X, y, pixels = clouds(3)
    pixels[:200], pixels[300, 2], pixels[301, 1] = np.nan, np.nan, np.inf
    invalid = ~np.isfinite(pixels).all(axis=1)
    model = MaximumLikelihood().fit(X, y)
    assert np.array_equal(model.predict(pixels) == -1, invalid)
    assert np.array_equal(np.isnan(model.predict_proba(pixels)).all(axis=1), invalid)


def test_pooled_mahalanobis_equals_spectral_python():
    import spectral

    X, y, pixels = clouds(5)
    X, y = X[35:], y[35:]
    peer = spectral.MahalanobisDistanceClassifier(
        spectral.create_training_classes(X[:, None], y[:, None] + 1)
    )
    expected = peer.classify_image(pixels[:, None])[:, 0] - 1
    assert np.array_equal(Mahalanobis(covariance="pooled").fit(X, y).predict(pixels), expected)


@pytest.mark.parametrize(("spec", "error"), [({"priors": "samples"}, 15.20), ({}, 14.30)])
def test_statlog(spec, error):
    table = pd.read_csv(shared("data/statlog/satellite.csv"))
    X, y = table.iloc[:, :36].to_numpy(), table.iloc[:, 36].to_numpy()
    predicted = make_classifier(spec).fit(X[:4435], y[:4435]).predict(X[4435:])
    assert 100 * np.mean(predicted != y[4435:]) == pytest.approx(error, abs=0.01)


def test_a_small_class_is_shrunk_and_the_others_stay_textbook():
    X, y, _ = clouds(6, count=40)
    X, y = X[36:], y[36:]
    model = MaximumLikelihood().fit(X, y, names=["pond", "a", "b", "c"])
    assert len(model.notes_) == 1
    assert "'pond' has 4 pixels" in model.notes_[0]
    assert np.allclose(model.state_["covariances"][1], np.cov(X[y == 1].T))
    with refused("pond", "4 pixels", "at least 7"):
        MaximumLikelihood(shrinkage=0).fit(X, y, names=["pond", "a", "b", "c"])


@pytest.mark.parametrize("constant_in", [[0], [0, 1]])
def test_a_band_that_is_constant_within_a_class(constant_in):
    X, y, _ = clouds(3, classes=2)
    X[y == 0] -= 40
    for label in constant_in:
        X[y == label, 1] = 1960 + 40 * label
    model = MaximumLikelihood().fit(X, y)
    assert "singular" in model.notes_[0]
    assert np.array_equal(model.predict(X + np.array([0, 0.5, 0])), y)


@pytest.mark.parametrize("kind", [MaximumLikelihood, Mahalanobis, MinimumDistance])
def test_a_sum_of_features_changes_nothing(kind):
    X, y, pixels = clouds(2)
    X, pixels = X.astype("float32"), pixels.astype("float32")
    summed = kind().fit(np.c_[X, X.sum(axis=1)], y, features=["red", "nir", "sum"])
    assert "Dropped sum" in summed.notes_[0]
    assert np.array_equal(
        summed.predict(np.c_[pixels, pixels.sum(axis=1)]), kind().fit(X, y).predict(pixels)
    )


def test_parameters_survive_json():
    X, y, pixels = clouds(4)
    model = MaximumLikelihood(reject=0.05, priors="samples").fit(X, y)
    stored = json.loads(json.dumps(model.to_dict()))
    again = make_classifier({"method": stored["method"], **stored["options"]})
    again.load(stored["parameters"], model.names_, model.features_)
    assert np.array_equal(again.predict(pixels), model.predict(pixels))


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("max_likelihood", ["maximum_likelihood"]),
        ({"reject": 5}, ["'reject'", "less than 1"]),
        ({"prior": "equal"}, ["Did you mean 'priors'"]),
        ({"method": "minimum_distance", "priors": "samples"}, ["no option 'priors'"]),
        ({"priors": {"0": 1, "1": 1, "2": 1}}, ["none is given for 3"]),
    ],
)
def test_bad_settings(spec, words):
    with refused(*words):
        make_classifier(spec).fit(*clouds(2)[:2])
