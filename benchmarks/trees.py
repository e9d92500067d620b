"""Trees and `auto` against scikit-learn's forest, on real pixels."""

import json
import time
import warnings

import geopandas
import numpy as np
import rasterio
import shapely
from sklearn.ensemble import RandomForestClassifier

import landclass
from benchmarks import timing
from benchmarks.scenes import DATA, TILED, Synthetic
from benchmarks.timing import heading, row
from landclass.classifiers.trees import fitting, kernel, program
from tests.support import SAMPLE, box, frame, write_raster

_GROUND = np.s_[:, 60:400, 60:430]  # the part of the sample that is valid in every band


class RealTile:
    """The sample's pixels, mirrored to fill a square, with all of the sample's polygons."""

    def __init__(self, side: int) -> None:
        self.side, self.folder = side, DATA / f"real-{side}"
        self.files = [self.folder / "scene.tif"]
        if not (self.folder / "train.gpkg").exists():
            self._generate()

    def _generate(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with rasterio.open(SAMPLE / "raleigh.tif") as file:
            values, names, crs = file.read()[_GROUND], file.descriptions, file.crs
            transform = file.window_transform(((60, 400), (60, 430)))
        padding = (0, 0), *((0, self.side - size) for size in values.shape[1:])
        tile = np.pad(values, padding, "symmetric")
        write_raster(self.files[0], tile, names, crs=crs, transform=transform, nodata=0, **TILED)
        parts = [geopandas.read_file(SAMPLE / f"raleigh_{role}.gpkg") for role in ("train", "test")]
        inside = box(0, 0, *values.shape[1:], transform)
        kept = [
            (label, shape)
            for part in parts
            for label, shape in zip(part["label"], part.geometry)
            if shapely.contains(inside, shape) and label != "agriculture"
        ]
        truth = frame(kept, parts[0].crs).to_crs(crs)
        truth.assign(label=truth["label"].factorize()[0] + 1).to_file(self.folder / "train.gpkg")

    def config(self, classifier: str):
        path = self.folder / f"{classifier}.yaml"
        content = {
            "scenes": [{"name": classifier, "path": "scene.tif"}],
            "training": {"path": "train.gpkg", "field": "label"},
            "classifier": classifier,
            "output": {"report": False},
        }
        path.write_text(json.dumps(content))
        return path


def _least_seconds(work) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def tree_kernel() -> None:
    """Mpx/s on one core for the same 100 trees. The labels are a noisy map of the sample."""
    warnings.simplefilter("ignore", landclass.LandclassWarning)
    scene = landclass.open_scene(SAMPLE / "raleigh.tif")
    model = landclass.train(scene, SAMPLE / "raleigh_train.gpkg", "label", ignore="agriculture")
    labels = landclass.classify(scene, model, spatial={"majority": 9}).values[_GROUND[1:]].ravel()
    pixels = scene.values[_GROUND].reshape(len(scene), -1)
    valid = labels > 0
    pixels, labels = np.ascontiguousarray(pixels[:, valid]), labels[valid].astype(int) - 1
    heading("Samples", "Leaves a tree", "Splits", "landclass", "scikit-learn", "Ratio")
    for samples, leaves in (1500, 512), (20_000, 512), (20_000, None):
        drawn = np.random.default_rng(0).choice(len(labels), samples, replace=False)
        X, y = pixels[:, drawn].T, labels[drawn]
        thresholds = fitting.choose_thresholds(X, y)
        forest = RandomForestClassifier(max_leaf_nodes=leaves, random_state=0)
        forest.fit(fitting.binned(X, thresholds), y)
        trees = fitting.with_thresholds(fitting.from_forest(forest, 16), thresholds)
        laid_out = program.lay_out(trees, len(pixels), y.max() + 1)
        bins = np.ascontiguousarray(fitting.binned(pixels.T, thresholds))
        ours = _least_seconds(lambda own=laid_out: kernel.count_votes(own, pixels))
        theirs = _least_seconds(lambda own=forest, table=bins: own.predict(table))
        speeds = (f"{len(labels) / seconds / 1e6:.2f}" for seconds in (ours, theirs))
        splits = f"{len(trees.threshold):,}"
        row(f"{samples:,}", leaves or "unbounded", splits, *speeds, f"{theirs / ours:.1f}x")


def tree_tile() -> None:
    """Whole cross-validated runs on a 10980² tile, against a 100-tree forest on both cores."""
    small, large, tile = RealTile(1500), RealTile(3000), RealTile(10_980)
    first, second = (timing.peer("forest", part).seconds for part in (small, large))
    slope = (second - first) / (large.side**2 - small.side**2)
    forest = second + slope * (tile.side**2 - large.side**2)
    heading("Run", "Cost", "Ratio")
    row("scikit-learn, extended from 1500² and 3000² pixels", f"{forest:.0f} s", "")
    for method in "random_forest", "extra_trees", "gradient_boosting", "auto":
        cost = timing.run(tile.config(method), 1)
        row(f"`{method}`", cost, f"{forest / cost.seconds:.1f}x")


def auto_fitting() -> None:
    """`landclass train` with `auto`, with its five folds, on synthetic scenes."""
    heading("Classes", "Bands", "Polygons", "Cost")
    for classes, bands in (10, 10), (10, 100), (100, 10), (300, 10):
        scene = Synthetic(1500, bands, classes, "uint16", "tiled")
        rng, count = np.random.default_rng(0), max(500, 3 * classes)
        plain = landclass.run(scene.config())[0].folder / "classes.tif"
        with rasterio.open(plain) as file:
            labels, transform, crs = file.read(1), file.transform, file.crs
        corners = rng.permutation(np.indices((48, 48)).reshape(2, -1).T * 31)[:count]
        polygons = [(int(labels[y + 4, x + 4]), box(y, x, 8, 8, transform)) for y, x in corners]
        frame(polygons, crs).to_file(scene.folder / "many.gpkg")
        config = scene.config(
            "auto", classifier="auto", test=None, training={"path": "many.gpkg", "field": "label"}
        )
        row(
            classes,
            bands,
            count,
            timing.landclass("train", config, "-o", scene.folder / "auto.json", repeats=1),
        )


BENCHMARKS = [tree_kernel, tree_tile, auto_fitting]
