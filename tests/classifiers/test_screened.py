"""The float32 kernels of k-NN and SVM, against scikit-learn and SciPy in float64."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial import KDTree
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from landclass.classifiers import NearestNeighbour, Svm


def clouds(samples, features, classes=4, pixels=700, spread=1):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=samples + pixels)
    X = spread * rng.normal(size=(classes, features))[y] + rng.normal(size=(len(y), features))
    return X[:samples], y[:samples], X[samples:]


def on_boundaries(predict, pixels, steps):
    """Bisect between pixels of two classes, to far nearer a boundary than float32 can tell."""
    first, second = np.split(pixels, 2)
    differ = predict(first) != predict(second)
    first, second = first[differ], second[differ]
    own = predict(first)
    for _ in range(steps):
        middle = (first + second) / 2
        same = (predict(middle) == own)[:, None]
        first, second = np.where(same, middle, first), np.where(same, second, middle)
    return np.vstack([first, second])


def settled_share(classifier, pixels):
    settled, decide = [], classifier._decide
    classifier._decide = lambda X: settled.append(len(X)) or decide(X)
    classifier.predict(pixels)
    return sum(settled) / len(pixels)


@pytest.mark.parametrize(
    ("samples", "features", "k"),
    [(9, 1, 9), (65, 3, 1), (9000, 5, 5), (700, 4, 100), (1000, 40, 5), (300, 30, 70)],
)
def test_neighbours_vote_as_scikit_learns(samples, features, k):
    X, y, pixels = clouds(samples, features, spread=0.3)
    ours = NearestNeighbour(k=k, standardise=False).fit(X, y)
    peer = KNeighborsClassifier(k).fit(X, y)
    assert np.allclose(ours.predict_proba(pixels), peer.predict_proba(pixels))
    assert np.array_equal(ours.predict(pixels), peer.predict(pixels))
    assert (ours._index._samples is not None) == (features >= 30)
    assert settled_share(ours, pixels) < 0.05


@pytest.mark.parametrize(
    ("ours", "peer", "features"),
    [
        (NearestNeighbour(), KNeighborsClassifier(algorithm="kd_tree"), 3),
        (NearestNeighbour(), KNeighborsClassifier(algorithm="kd_tree"), 30),
        (Svm(), SVC(C=10), 3),
        (Svm(c=1000, gamma=2), SVC(C=1000, gamma=2), 2),
        (Svm(), SVC(C=10), 30),
    ],
)
@pytest.mark.parametrize("classes", [2, 5])
def test_pixels_on_a_boundary_get_the_float64_label(ours, peer, features, classes):
    X, y, pixels = clouds(300, features, classes, pixels=160, spread=0.3)
    X, pixels = X + 1000, pixels + 1000
    ours.set_params(standardise=False).fit(X, y)
    peer.fit(X, y)
    close = np.vstack([on_boundaries(peer.predict, pixels, steps) for steps in (17, 23)])
    assert len(close) > 40
    assert np.array_equal(ours.predict(close), peer.predict(close))


def test_svm_settles_few_pixels_in_float64():
    X, y, pixels = clouds(600, 5)
    assert settled_share(Svm().fit(X, y), pixels) < 0.05


@pytest.mark.parametrize("whole", [None, [0, 0, 1, 2]])
def test_equally_near_samples_count_as_in_stored_models(whole):
    X, y, pixels = clouds(2000, 3)
    X, pixels = X.round(), pixels.round()
    ours = NearestNeighbour(k=10, standardise=False).fit(X, y, whole=whole)
    shares = np.eye(4)[y[KDTree(X, 32).query(pixels, 10)[1]]].mean(axis=1)
    if whole:
        shares = np.add.reduceat(shares, [0, 2, 3], axis=1)
    assert np.array_equal(ours.predict(pixels), shares.argmax(axis=1))
    assert np.array_equal(ours.predict_proba(pixels), shares.astype(np.float32))


@pytest.mark.parametrize("features", [3, 30])
@pytest.mark.parametrize("kind", [NearestNeighbour, Svm])
def test_chunks_gaps_and_huge_values_change_nothing(kind, features):
    X, y, pixels = clouds(300, features, pixels=5000)
    pixels = pixels.T.astype(np.float32)
    pixels[0, ::7], pixels[1, 3], pixels[2, 4], pixels[1, 5] = np.nan, np.inf, 3e38, -1e15
    ours = kind().fit(X, y, whole=[0, 1, 1, 2])
    winner = ours.score_pixels(pixels).winner
    parts = np.split(pixels, [1, 64, 129, 1000], axis=1)
    assert np.array_equal(winner, np.hstack([ours.score_pixels(part).winner for part in parts]))
    valid = np.isfinite(pixels).all(axis=0)
    assert (winner[~valid] == 4).all()
    assert np.array_equal(winner[valid], ours._verdict(pixels[:, valid]).winner)


@pytest.mark.parametrize("damage", [{"y": [0, 1, 1]}, {"whole": [0, 7]}, {"X": [[1, 2]] * 4}])
def test_damaged_samples_never_reach_the_kernel(damage):
    stored = NearestNeighbour(k=1).fit([[1], [2], [8], [9]], [0, 0, 1, 1]).to_dict()
    with pytest.raises(ValueError, match="disagree"):
        NearestNeighbour(k=1).load(stored["parameters"] | damage, ["a", "b"], ["red"])


def test_the_kernels_are_right_without_avx_512():
    script = (
        "from landclass.classifiers.simd import WIDTH\n"
        "from tests.classifiers.test_screened import *\n"
        "assert WIDTH == 32\n"
        "test_neighbours_vote_as_scikit_learns(40_000, 3, 5)\n"  # more than a pack of branches
        "test_neighbours_vote_as_scikit_learns(1000, 40, 5)\n"
        "test_pixels_on_a_boundary_get_the_float64_label(Svm(), SVC(C=10), 3, 5)\n"
    )
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-c", script], env=os.environ | generic, check=True)
