"""Every classifier and filter on arrays in memory, beside its obvious peer."""

from functools import partial

import numpy as np
import rasterio
import spectral
from scipy import ndimage
from sklearn import (
    decomposition,
    discriminant_analysis,
    ensemble,
    mixture,
    neighbors,
    neural_network,
    svm,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import landclass
from benchmarks import timing
from benchmarks.scenes import LARGE, Synthetic
from benchmarks.timing import heading, row
from landclass.classifiers import make_classifier
from landclass.features import make_feature
from landclass.features.projection import project
from landclass.spatial import Spatial
from landclass.spatial.windows import smooth


def _pixels(scene: Synthetic, side: int) -> tuple[np.ndarray, np.ndarray]:
    """(bands, y, x) valid values, and their labels on our map."""
    landclass.run(scene.config())
    window = (0, side), (scene.side - side, scene.side)
    with (
        rasterio.open(scene.files[0]) as file,
        rasterio.open(scene.folder / "out/plain/classes.tif") as classes,
    ):
        return file.read(window=window).astype("float32"), classes.read(1, window=window).astype(
            "uint16"
        ) - 1


def _mixtures(X, y):
    fitted = [mixture.GaussianMixture(4, random_state=0).fit(X[y == k]) for k in np.unique(y)]
    return lambda pixels: np.argmax([model.score_samples(pixels) for model in fitted], axis=0)


def _angles(X, y):
    means = np.array([X[y == k].mean(axis=0) for k in np.unique(y)])
    return lambda pixels: spectral.spectral_angles(pixels[None], means)[0].argmin(axis=1)


def _scikit(estimator):
    return lambda X, y: make_pipeline(StandardScaler(), estimator).fit(X, y).predict


def classifiers() -> None:
    """Millions of pixels a second on one core, after training on 8,000."""
    values, labels = _pixels(LARGE, 2000)
    rows = np.random.default_rng(0).permutation(labels.size)
    X, y = values.reshape(len(values), -1).T[rows[:8000]], labels.ravel()[rows[:8000]]
    pixels = np.ascontiguousarray(values.reshape(len(values), -1)[:, : 1 << 16])
    quadratic, centroid = (
        discriminant_analysis.QuadraticDiscriminantAnalysis,
        neighbors.NearestCentroid,
    )
    heading("Method", "landclass", "Peer", "Its speed", "Ratio")
    with threadpool_limits(1):
        for spec, name, peer in (
            ("maximum_likelihood", "QDA", _scikit(quadratic())),
            ({"subclasses": 4}, "GaussianMixture", _mixtures),
            ("mahalanobis", "QDA", _scikit(quadratic())),
            (
                "linear_discriminant",
                "LDA",
                _scikit(discriminant_analysis.LinearDiscriminantAnalysis()),
            ),
            ("minimum_distance", "NearestCentroid", _scikit(centroid())),
            (
                {"method": "minimum_distance", "metric": "manhattan"},
                "NearestCentroid",
                _scikit(centroid(metric="manhattan")),
            ),
            ("spectral_angle", "Spectral Python", _angles),
            ("box", "NearestCentroid", _scikit(centroid())),
            ("hypersphere", "NearestCentroid", _scikit(centroid())),
            ("histogram", "QDA", _scikit(quadratic())),
            (
                "nearest_neighbour",
                "KNeighborsClassifier",
                _scikit(neighbors.KNeighborsClassifier()),
            ),
            (
                "neural_network",
                "MLPClassifier",
                _scikit(
                    neural_network.MLPClassifier([64], learning_rate_init=0.005, random_state=0)
                ),
            ),
            ("svm", "SVC", _scikit(svm.SVC(C=10))),
            (
                "random_forest",
                "RandomForestClassifier",
                _scikit(ensemble.RandomForestClassifier(random_state=0)),
            ),
        ):
            ours = timing.best(partial(make_classifier(spec).fit(X, y).score_pixels, pixels))
            theirs = timing.best(partial(peer(X, y), np.ascontiguousarray(pixels.T)))
            title = (
                spec
                if isinstance(spec, str)
                else ", ".join(f"{key}: {value}" for key, value in spec.items())
            )
            row(
                f"`{title.removeprefix('method: ')}`",
                f"{0.065536 / ours:.3g}",
                name,
                f"{0.065536 / theirs:.3g}",
                f"{theirs / ours:.1f}x",
            )


def filters() -> None:
    """Millions of pixels a second on one core, on arrays in memory."""
    import rasterio.features
    from skimage.feature import graycomatrix, graycoprops
    from skimage.filters import rank

    values, labels = _pixels(LARGE, 512)
    rng, band = np.random.default_rng(0), values[3]
    labels = np.where(
        rng.random(labels.shape) < 0.1, rng.integers(6, size=labels.shape), labels
    ).astype("uint16")
    shares = rng.random((6, *labels.shape), "float32")
    flat, grey = values.reshape(len(values), -1), (band // 200).astype("uint8")
    components = decomposition.PCA(3).fit(flat.T)
    windows = np.lib.stride_tricks.sliding_window_view(grey, (5, 5))[0, :64]

    def texture(name: str):
        levels = {} if name in ("mean", "std") else {"range": (0, 6400)}
        return partial(
            make_feature({"texture": name, "band": "b", **levels}).bind(["b"]).compute, {"b": band}
        )

    def by_window(name: str) -> float:
        def measure():
            return [
                graycoprops(
                    graycomatrix(np.array(w), [1], np.arange(4) * np.pi / 4, 32, True), name
                )
                for w in windows
            ]

        return timing.best(measure) * band.size / len(windows)

    def deviation():
        wide = band.astype(float)
        return np.sqrt(
            (ndimage.uniform_filter(wide * wide, 5) - ndimage.uniform_filter(wide, 5) ** 2).clip(0)
        )

    heading("Step", "landclass", "Peer", "Its speed", "Ratio")
    with threadpool_limits(1):
        for title, ours, name, peer in (
            (
                "`smooth: 2`, 6 classes",
                lambda: smooth(shares, labels.copy(), Spatial(smooth=2).weights, False),
                "scipy.ndimage",
                lambda: ndimage.gaussian_filter(shares, 2, truncate=3, axes=(1, 2)).argmax(0),
            ),
            (
                "`majority: 3`",
                partial(Spatial(majority=3).tidy, labels, 6),
                "scikit-image",
                partial(rank.modal, labels, np.ones((3, 3))),
            ),
            (
                "`majority: 15`",
                partial(Spatial(majority=15).tidy, labels, 6),
                "scikit-image",
                partial(rank.modal, labels, np.ones((15, 15))),
            ),
            (
                "`sieve: 9`",
                partial(Spatial(sieve=9).tidy, labels, 6),
                "GDAL's sieve",
                partial(rasterio.features.sieve, labels, 9),
            ),
            (
                "`texture: mean`",
                texture("mean"),
                "scipy.ndimage",
                partial(ndimage.uniform_filter, band, 5),
            ),
            ("`texture: std`", texture("std"), "scipy.ndimage", deviation),
            *(
                (f"`texture: {key}`", texture(key), "scikit-image", by_window(key))
                for key in ("contrast", "homogeneity", "entropy")
            ),
            (
                "`pca: 3`",
                partial(project, rng.random((3, 8)), flat),
                "scikit-learn",
                partial(components.transform, flat.T),
            ),
        ):
            seconds = timing.best(ours), peer if isinstance(peer, float) else timing.best(peer)
            speeds = [f"{band.size / 1e6 / time:.3g}" for time in seconds]
            row(title, speeds[0], name, speeds[1], f"{seconds[1] / seconds[0]:,.1f}x")


BENCHMARKS = [classifiers, filters]
