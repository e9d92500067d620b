"""`auto` against a random forest, on whole polygons that neither was trained on."""

import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import geopandas
import numpy as np
import pandas
import rasterio.features
import shapely
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

import landclass
from benchmarks.scenes import DATA
from benchmarks.timing import heading, row
from landclass.classifiers import MaximumLikelihood, NearestNeighbour
from tests.support import CRS, ROOT, SAMPLE, TRANSFORM, write_raster

SHARED = ROOT.parent / "shared" / "data"
SPLITS = 20
FOREST = {"method": "random_forest", "trees": 100, "samples": 10_000_000}
COLUMNS = "Maximum likelihood", "`auto`", "Forest", "Forest, smoothed alike"
REAL = {
    "rstoolbox_tm": ("", "training_polygons.gpkg", "class"),
    "rstoolbox_s2": ("sen2.tif", "training_polygons.gpkg", "class"),
    "chiapas_l7": ("LE70220491999322EDC01_stack.gtif", "training_data.shp", "class"),
    "museo_historical": ("map_compress.tif", "train.gpkg", "Type"),
}


def _sample_polygons():
    parts = [geopandas.read_file(SAMPLE / f"raleigh_{role}.gpkg") for role in ("train", "test")]
    polygons = pandas.concat(parts, ignore_index=True)
    return polygons[polygons["label"] != "agriculture"]


def _real_scenes() -> Iterator[tuple]:
    yield "The sample", SAMPLE / "raleigh.tif", _sample_polygons()
    for name, (scene, truth, field) in REAL.items():
        if (SHARED / name).exists():
            polygons = geopandas.read_file(SHARED / name / truth)
            yield name, SHARED / name / scene, polygons.assign(label=polygons[field])


def _hard_scene(polygons: int, bands: int, seed: int) -> tuple:
    """Uneven, overlapping classes of several kinds each, in parcels with mixed edges."""
    rng, side, classes = np.random.default_rng(seed), 400, 7
    seeds = KDTree(rng.uniform(0, side, (900, 2)))
    parcel = seeds.query(np.indices((side, side)).reshape(2, -1).T)[1].reshape(side, side)
    label = rng.choice(classes, 900, p=(shares := 0.7 ** np.arange(classes)) / shares.sum())
    kinds = rng.normal(0, 1, (classes, 1, bands)) + rng.normal(0, 1.2, (classes, 3, bands))
    tones = kinds[label, rng.integers(3, size=900)] + rng.normal(0, 0.6, (900, bands))
    values = gaussian_filter(tones[parcel], (0.7, 0.7, 0))
    noise = rng.standard_t(5, values.shape) + 4 * gaussian_filter(
        rng.normal(size=values.shape), (1.5, 1.5, 0)
    )
    values += noise * rng.uniform(0.6, 1.4, (classes, bands))[label[parcel]] * (bands / 6) ** 0.5
    values = values @ (rng.normal(0, 0.3, (bands, bands)) + np.eye(bands) + 0.3)
    DATA.mkdir(parents=True, exist_ok=True)
    path = write_raster(DATA / f"hard-{polygons}.tif", values.transpose(2, 0, 1).astype("float32"))
    shapes = {
        int(at): shapely.geometry.shape(shape)
        for shape, at in rasterio.features.shapes(parcel.astype("int32"), transform=TRANSFORM)
    }
    two_each = [
        at
        for k in range(classes)
        for at in shapes
        if label[at] == k and np.sum(label[:at] == k) < 2
    ]
    chosen = [*dict.fromkeys([*two_each, *rng.permutation(list(shapes))])][:polygons]
    truth = geopandas.GeoDataFrame(
        {"label": label[chosen] + 1}, geometry=[shapes[at] for at in chosen], crs=CRS
    )
    return f"{polygons} polygons, {bands} bands", path, truth


def _run(scene: Path, train, test, **method) -> object:
    with tempfile.TemporaryDirectory() as folder:
        config = {
            "scenes": str(scene),
            "training": {"path": train, "field": "label"},
            "test": {"path": test, "field": "label", "buffer": 0},  # the same pixels for all
            "output": {"directory": folder, "report": False},
        }
        return landclass.run(config | method)[0]


def _scores(scene: Path, train, test) -> np.ndarray:
    """(methods, 2): overall accuracy and mean class recall."""
    auto = _run(scene, train, test, classifier="auto")
    smooth = {"smooth": auto.record["selection"]["chosen"]["smooth"]}
    forests = (
        _run(scene, train, test, classifier=FOREST, spatial=spatial) for spatial in (None, smooth)
    )
    results = _run(scene, train, test), auto, *forests
    return np.array([(r.accuracy.overall, np.nanmean(r.accuracy.producers)) for r in results])


def _halves(scene: Path, polygons, splits: int) -> Iterator[tuple]:
    """Each class's usable polygons, shuffled and dealt to training and test in turn."""
    values = landclass.open_scene(scene)
    valid = (values.notnull() & (values != (values.rio.nodata or np.nan))).all("band").values
    shapes = zip(polygons.to_crs(values.rio.crs).geometry, itertools.count(1))
    burnt = rasterio.features.rasterize(shapes, valid.shape, transform=values.rio.transform())
    polygons = polygons.iloc[np.unique(burnt[valid & (burnt > 0)]) - 1]
    for seed in range(splits):
        shuffled = polygons.sample(frac=1, random_state=seed)
        turn = shuffled.groupby("label").cumcount() % 2
        yield shuffled[turn == 0], shuffled[turn == 1]


def _show(title: str, scores: np.ndarray) -> None:
    row(title, *(f"{100 * overall:.1f} ({100 * recall:.1f})" for overall, recall in scores))


def _compare(scenes: Iterator[tuple], splits: int = SPLITS) -> None:
    heading("Overall accuracy (mean class recall), %", *COLUMNS)
    means = []
    for name, scene, polygons in scenes:
        means.append(
            np.mean([_scores(scene, *split) for split in _halves(scene, polygons, splits)], axis=0)
        )
        _show(name, means[-1])
    _show("**Mean**", np.mean(means, axis=0))


def accuracy() -> None:
    """Real scenes, each the mean of repeated splits; then the sample's independent points."""
    _compare(_real_scenes())
    points = geopandas.read_file(SAMPLE / "raleigh_points.gpkg")
    points = points[points["label"] != "agriculture"]
    _show("The sample's points", _scores(SAMPLE / "raleigh.tif", _sample_polygons(), points))


def hard() -> None:
    """Synthetic scenes with overlapping, multimodal classes."""
    _compare(itertools.starmap(_hard_scene, [(30, 6, 1), (80, 4, 2), (200, 12, 3), (500, 6, 4)]), 5)


def statlog() -> None:
    """Statlog's 2,000 test rows. The mixture is tuned by five-fold cross-validation on the rest."""
    if not (path := SHARED / "statlog" / "satellite.csv").exists():
        return
    table = pandas.read_csv(path)
    X, y = table.iloc[:, :36].to_numpy(), table.iloc[:, 36].to_numpy()
    train, test = np.arange(4435), np.arange(4435, len(y))

    def error(classifier, fitted, held) -> float:
        return np.mean(classifier.fit(X[fitted], y[fitted]).predict(X[held]) != y[held])

    folds = np.array_split(np.random.default_rng(0).permutation(train), 5)
    grid = [
        MaximumLikelihood(subclasses=count, shrinkage=weight, priors="samples")
        for count, weight in itertools.product((2, 4, 8, 12), (0.05, 0.2, 0.5))
    ]
    best = min(
        grid, key=lambda model: sum(error(model, np.setdiff1d(train, held), held) for held in folds)
    )
    heading("Method", "Test error")
    for title, classifier in {
        "Maximum likelihood": MaximumLikelihood(),
        f"Mixture: {best.subclasses} subclasses, shrinkage {best.shrinkage}": best,
        "Mixture: `subclasses: auto`": MaximumLikelihood(subclasses="auto", priors="samples"),
        "Nearest neighbours, defaults": NearestNeighbour(),
    }.items():
        row(title, f"{error(classifier, train, test):.2%}")


BENCHMARKS = [accuracy, hard, statlog]
