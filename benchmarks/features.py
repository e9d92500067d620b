"""Every command, classifier, correction, feature and filter, beside its obvious peer."""

import shutil
from functools import partial

import geopandas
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
from benchmarks.products import bent_points
from benchmarks.scenes import CRS, Synthetic
from benchmarks.timing import heading, row
from landclass.classifiers import METHODS, make_classifier
from landclass.features import make_feature
from landclass.features.projection import project
from landclass.spatial import Spatial
from landclass.spatial.windows import smooth

SMALL, LARGE = Synthetic(900, 7, 6, "int16", "striped"), Synthetic(7200, 7, 6, "int16", "band")
SLOW = "nearest_neighbour", "neural_network", "svm", "random_forest"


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


def _variants(scene: Synthetic) -> dict[str, dict]:
    scene.config()
    if not (scene.folder / "targets.gpkg").exists():
        with (
            rasterio.open(scene.files[0]) as file,
            rasterio.open(scene.folder / "dem.tif", "w", **file.profile | {"count": 1}) as dem,
        ):
            wave = np.sin(np.arange(scene.side) / 40)
            dem.write((500 + 100 * np.outer(wave, wave)).astype(scene.dtype), 1)
        targets = geopandas.read_file(scene.folder / "train.gpkg").drop_duplicates("label")
        values = landclass.open_scene(scene.files[0])
        spectra = [
            values.sel(x=p.x, y=p.y, method="nearest").values / 1e4 for p in targets.centroid
        ]
        targets.assign(**dict(zip(scene.names, np.transpose(spectra)))).to_file(
            scene.folder / "targets.gpkg"
        )
    (scene.folder / "hook.py").write_text("def step(piece):\n    return piece - 100\n")
    lit, scale = (
        {"path": "scene.tif", "sun": {"elevation": 50, "azimuth": 150}},
        {"scale": {"gain": 1e-4}},
    )
    named = {**lit, "bands": [*scene.names[:6], "rededge1"]}
    return {
        "plain": {},
        **{name: {"classifier": name} for name in METHODS if name != "maximum_likelihood"},
        "subclasses: 4": {"classifier": {"subclasses": 4}},
        "scale": {"corrections": [scale]},
        "dos1": {"corrections": ["dos1"]},
        "cost": {"scene": named, "corrections": [scale, "cost"]},
        "empirical_line": {"corrections": [{"empirical_line": "targets.gpkg"}]},
        "normalise": {"corrections": [{"normalise": "scene.tif"}]},
        "terrain": {"scene": lit, "corrections": [{"terrain": "dem.tif"}]},
        "hook": {"corrections": ["hook.py:step"]},
        "register": {"scene": {"path": "scene.tif", "register": "scene.tif"}},
        "three indices": {"features": [*scene.names, "ndvi", "evi", "bsi"]},
        **{
            name: {"features": [*scene.names, {"texture": name, "band": "nir"}]}
            for name in ("std", "contrast", "entropy")
        },
        **{name: {"features": [{name: 3}]} for name in ("pca", "fisher")},
        **{
            f"{key}: {value}": {"spatial": {key: value}}
            for key, value in {"smooth": 2, "majority": 3, "sieve": 9}.items()
        },
        **{name: {"output": {name: True}} for name in ("confidence", "probabilities", "distance")},
        "crs": {"output": {"crs": "EPSG:4326"}},
    }


def runs() -> None:
    """Seconds for a whole run with one thing changed: as a command, and in a warm Python."""
    heading(
        "Change",
        "Small, command",
        "Small, Python",
        "Large, command",
        "Large, Python",
    )
    variants = {scene: _variants(scene) for scene in (SMALL, LARGE)}
    for title in variants[SMALL]:
        seconds = []
        for scene in (SMALL, LARGE)[: 1 if title in SLOW else 2]:
            config = scene.config("variant", **variants[scene][title])
            python = timing.best(
                partial(landclass.run, config, force=True), 1 if title in SLOW else 2
            )
            seconds += [timing.process(timing.COMMAND, "run", config, "--force").seconds, python]
        row(f"`{title}`", *(f"{value:.2f}" for value in seconds), *[""] * (4 - len(seconds)))


def commands() -> None:
    """Seconds for each of the other commands, and for its function in a warm Python."""
    table: dict[str, list[float]] = {}
    for scene in SMALL, LARGE:
        config, here = scene.config(), scene.folder
        landclass.run(config)
        raster, truth, classes, model = (
            here / name
            for name in ("scene.tif", "train.gpkg", "out/plain/classes.tif", "out/plain/model.json")
        )
        points, out, methods = (
            here / bent_points(scene),
            here / "step",
            ["auto", "maximum_likelihood", "box"],
        )
        steps = {
            "init": (
                ["init", raster, truth, "-o", out / "c.yaml", "--force"],
                partial(landclass.init, raster, truth),
            ),
            "check": (["check", config], partial(landclass.check, config)),
            "train": (
                ["train", config, "-o", out / "m.json"],
                partial(landclass.train, raster, truth, "label"),
            ),
            "classify": (
                ["classify", model, raster, "-o", out / "m.tif"],
                lambda r=raster, m=model, o=out: landclass.write(
                    landclass.classify(r, m), o / "m.tif"
                ),
            ),
            "assess": (
                ["assess", classes, truth, "--field", "label", "-o", out],
                partial(landclass.assess, classes, truth, "label", output=out),
            ),
            "sample": (
                ["sample", classes, "-o", out / "p.gpkg"],
                partial(landclass.sample, classes, out / "p.gpkg"),
            ),
            "compare, 3 methods": (
                ["compare", config, "--methods", ",".join(methods)],
                partial(landclass.compare, config, methods),
            ),
        }
        for how in "nearest", "cubic":
            gcps = {"path": points, "crs": CRS, "order": 2}
            arguments = [
                "rectify",
                raster,
                points,
                "-o",
                out / "r.tif",
                "--crs",
                CRS,
                "--order",
                2,
                "--resampling",
                how,
                "--no-report",
            ]
            steps[f"rectify, {how}"] = (
                arguments,
                partial(
                    landclass.rectify, raster, gcps, out / "r.tif", resampling=how, report=False
                ),
            )
        for title, (arguments, function) in steps.items():
            python = timing.best(function, 2)
            table.setdefault(f"`{title}`", []).extend(
                [timing.process(timing.COMMAND, *arguments).seconds, python]
            )
        if shutil.which("gdalwarp"):
            marks = [
                word
                for line in np.loadtxt(points, delimiter=",", skiprows=1)
                for word in ("-gcp", *line)
            ]
            timing.process(
                "gdal_translate", "-of", "VRT", "-a_srs", CRS, *marks, raster, out / "g.vrt"
            )
            options = (
                "-overwrite -order 2 -multi -wo NUM_THREADS=2 -of COG -co COMPRESS=DEFLATE -co "
                "LEVEL=1 -co PREDICTOR=YES -co NUM_THREADS=2 -co OVERVIEW_RESAMPLING=NEAREST"
            )
            for how in "near", "cubic":
                cost = timing.process(
                    "gdalwarp", *options.split(), "-r", how, out / "g.vrt", out / "g.tif"
                )
                table.setdefault(f"Peer: `gdalwarp -r {how}` to the same COG", []).extend(
                    [cost.seconds, np.nan]
                )
    heading("Command", "Small, command", "Small, Python", "Large, command", "Large, Python")
    for title, seconds in table.items():
        row(title, *(f"{value:.2f}".replace("nan", "") for value in seconds))


BENCHMARKS = [classifiers, filters, runs, commands]
