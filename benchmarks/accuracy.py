"""`auto` against a random forest, on whole polygons that neither was trained on."""

import itertools
import os
import warnings

import numpy as np
import pandas
from scipy.ndimage import gaussian_filter, maximum_filter
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score

import landclass
from benchmarks.real_sets import SHARED, burnt, labelled_sets, split
from benchmarks.timing import heading, row
from landclass.classifiers import MaximumLikelihood, NearestNeighbour
from tests.support import frame, point

# The defaults were developed on the seeds 100 to 115.
FIRST_SEED = int(os.environ.get("FIRST_SEED", 0))
SPLITS = int(os.environ.get("SPLITS", 16))
_POOLED_SPLITS = 4


def _forest_maps(scene, train, wanted: np.ndarray) -> list[np.ndarray]:
    """Label `wanted` pixels by the default scikit-learn forest, plain and smoothed (sigma 2)."""
    rows, valid = burnt(scene, train), scene.notnull().all("band").values
    labels = train["label"].to_numpy(str)[rows[rows >= 0]]
    forest = RandomForestClassifier(random_state=0, n_jobs=-1)
    forest.fit(scene.values[:, rows >= 0].T, labels)
    shares = np.zeros((len(forest.classes_), *valid.shape), np.float32)
    valid &= wanted
    shares[:, valid] = forest.predict_proba(scene.values[:, valid].T).T
    return [
        forest.classes_[own.argmax(axis=0)] for own in (shares, gaussian_filter(shares, (0, 2, 2)))
    ]


def _auto_map(scene, train) -> tuple[np.ndarray, np.ndarray]:
    """Give `auto`'s class names and its confidence."""
    model = landclass.train(scene, train, "label", classifier="auto", scope="scene")
    result = landclass.classify(scene, model, confidence=True, allow_mismatch=True).compute()
    names = np.full(256, "", object)
    names[[item.code for item in model.legend]] = model.legend.names
    return names[result["classes"].values].astype(str), result["confidence"].values


def _calibration_error(confidence: np.ndarray, is_right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, in ten bins."""
    bins = np.minimum(confidence * 10, 9).astype(int)
    return np.abs(np.bincount(bins, confidence - is_right)).sum() / len(bins)


def accuracy() -> None:
    """Overall accuracy and macro F1 in %, as means over splits into halves."""
    warnings.simplefilter("ignore", landclass.LandclassWarning)
    heading(
        "Set",
        "Forest",
        "Smoothed",
        "`auto`",
        "F1: forest",
        "F1: `auto`",
        "Calibration error",
        "Pooled",
    )
    means, leads = [], []
    for labelled in labelled_sets():
        scene, figures, held_out = labelled.scene(), [], []
        wanted = maximum_filter(burnt(scene, labelled.truth) >= 0, 17)  # as far as smoothing reads
        for seed in range(FIRST_SEED, FIRST_SEED + SPLITS):
            train, rows, columns, truth = split(scene, labelled.truth, seed)
            names, confidence = _auto_map(scene, train)
            found = [own[rows, columns] for own in (*_forest_maps(scene, train, wanted), names)]
            f1 = [
                f1_score(truth, own, labels=np.unique(truth), average="macro") for own in found[::2]
            ]
            held_out.append((confidence[rows, columns], found[2] == truth))
            figures.append(
                [*(np.mean(own == truth) for own in found), *f1, _calibration_error(*held_out[-1])]
            )
        pools = (zip(*pool) for pool in itertools.batched(held_out, _POOLED_SPLITS, strict=False))
        pooled = np.mean([_calibration_error(*map(np.concatenate, pool)) for pool in pools])
        means.append([*np.mean(figures, axis=0), pooled])
        leads.append([[auto - forest, auto - smoothed] for forest, smoothed, auto, *_ in figures])
        _accuracy_row(labelled.name, means[-1])
    _accuracy_row("Mean", np.mean(means, axis=0))
    heading("`auto` leads", "Points", "Standard error over the splits")
    for peer, own in zip(("The forest", "The smoothed forest"), 100 * np.mean(leads, axis=0).T):
        row(peer, f"{own.mean():.1f}", f"{own.std(ddof=1) / np.sqrt(len(own)):.1f}")


def _accuracy_row(title: str, figures) -> None:
    row(title, *(f"{100 * x:.1f}" for x in figures[:5]), *(f"{x:.3f}" for x in figures[5:]))


def stability() -> None:
    """How much of `auto`'s map of chiapas_l7 changes when three training points are added."""
    warnings.simplefilter("ignore", landclass.LandclassWarning)
    heading("Draw", "Changed")
    for labelled in (own for own in labelled_sets() if own.name == "chiapas"):
        scene = labelled.scene()
        before = _auto_map(scene, labelled.truth)[0]
        for seed in range(5):
            places = np.random.default_rng(seed).integers(0, min(before.shape), (3, 2))
            more = [(before[y, x], point(y, x, scene.rio.transform())) for y, x in places]
            truth = pandas.concat(
                [labelled.truth, frame(more, scene.rio.crs).to_crs(labelled.truth.crs)]
            )
            row(seed, f"{np.mean(_auto_map(scene, truth.reset_index(drop=True))[0] != before):.1%}")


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


BENCHMARKS = [accuracy, stability, statlog]
