import numpy as np
import pytest
from scipy import ndimage
from skimage.feature import graycomatrix, graycoprops
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import landclass
from landclass.features import bind, make_feature
from landclass.features.projection import learn_projection, project
from tests.support import refused


def texture(values, **options):
    return make_feature({"band": "b", **options}).bind(["b"]).compute({"b": values})


@pytest.fixture
def plane():
    values = np.random.default_rng(0).integers(8, size=(12, 14)).astype("float32")
    values[4, 5:8] = np.nan
    return values


@pytest.mark.parametrize(("name", "function"), [("mean", np.nanmean), ("std", np.nanstd)])
def test_moments_use_valid_pixels_only(plane, name, function):
    plane += 30_000
    expected = ndimage.generic_filter(
        plane.astype(float), function, 5, mode="constant", cval=np.nan
    )
    assert np.allclose(texture(plane, texture=name), expected + 0 * plane, 1e-6, equal_nan=True)


@pytest.mark.parametrize("name", ["contrast", "homogeneity", "entropy"])
@pytest.mark.parametrize("size", [3, 7])
def test_cooccurrence_equals_scikit_image(plane, name, size):
    def measured(window):
        matrix = graycomatrix(
            window.reshape(size, size).astype("uint8"),
            [1],
            np.arange(4) * np.pi / 4,
            9,
            symmetric=True,
        )
        matrix = matrix[:8, :8].sum(axis=3, keepdims=True)
        shares = matrix[matrix > 0] / matrix.sum()
        return (
            -np.sum(shares * np.log(shares))
            if name == "entropy"
            else graycoprops(matrix, name).item()
        )

    expected = ndimage.generic_filter(
        np.nan_to_num(plane, nan=8), measured, size, mode="constant", cval=8
    )
    found = texture(plane, texture=name, size=size, levels=8, range=[0, 8])
    assert np.allclose(found, expected + 0 * plane, atol=1e-5, equal_nan=True)


@pytest.mark.parametrize(
    ("key", "peer"), [("pca", PCA(2)), ("fisher", LinearDiscriminantAnalysis(n_components=2))]
)
def test_projections_equal_scikit_learn(key, peer):
    rng = np.random.default_rng(0)
    y = rng.choice(4, 400, p=[0.5, 0.3, 0.1, 0.1])
    X = rng.normal(0, 2, (4, 5))[y] + rng.normal(size=(400, 5)) @ rng.normal(size=(5, 5))
    bands = list("abcde")
    matrix = learn_projection(bind([make_feature({key: 2})], bands, bands), bands, X, y)
    ours, theirs = project(matrix, np.ascontiguousarray(X.T)), peer.fit_transform(X, y).T
    assert np.allclose(np.abs(ours), np.abs(theirs), 0.01, 1e-6)


def test_fitted_features_travel_with_the_model(project):
    features = [
        {"fisher": 2},
        {"pca": 1, "of": ["red", "ndvi"]},
        {"texture": "contrast", "band": "nir", "size": 3},
    ]
    first = project.run(features=features, output={"probabilities": True})
    stored = project.file("model")
    assert len(stored["projection"]) == 4 and stored["features"][2]["range"]
    half = landclass.open_scene(project.folder / "scene.tif")[:, :, :35]
    again = landclass.classify(half, project.out / "model.json").values
    assert np.array_equal(again[:, :33], first[:, :33])


def test_too_many_axes(project):
    with refused("at most 2 Fisher"):
        project.run(features=[{"fisher": 3}])
    with refused("4 bands", "5 axes"):
        project.run(features=[{"pca": 5}])
