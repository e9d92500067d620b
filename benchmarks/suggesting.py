"""Whether suggested points teach more than random ones, on sets that are labelled wall to wall.

A model starts from a few random points of each class. The label raster then answers for 50 more
points, suggested or random. Both maps are scored on the labelled pixels that neither trained on.
"""

import warnings

import geopandas
import numpy as np
import pandas
import rasterio
from sklearn.metrics import f1_score

import landclass
from benchmarks.real_sets import SHARED, labelled_sets

_FIRST_POINTS, _MORE_POINTS = 5, 50
_LEAST_PIXELS = 50  # a smaller class would have next to none left to test on
_LABELS = {"slovenia": "slovenia_s2_series/labels.tif", "pines": "indian_pines/labels.tif"}
#: The rules were developed on seeds from 100.
_SEEDS = range(10)


def wall_to_wall():
    """Yield each set's name, its scene without the unlabelled ground, and its (y, x) labels."""
    for found in labelled_sets():
        if found.name in _LABELS:
            with rasterio.open(SHARED / _LABELS[found.name]) as file:
                labels = file.read(1)
            labels[np.bincount(labels.ravel())[labels] < _LEAST_PIXELS] = 0
            scene = found.scene().astype("float32")
            yield found.name, scene.copy(data=np.where(labels > 0, scene, np.nan)), labels


def _points(scene, labels, pixels):
    rows, columns = np.divmod(pixels, labels.shape[1])
    shapes = geopandas.points_from_xy(scene.x.values[columns], scene.y.values[rows])
    return geopandas.GeoDataFrame(
        {"label": labels.flat[pixels]}, geometry=shapes, crs=scene.rio.crs
    )


def trial(scene, labels, classifier, seed):
    """Give the macro F1 at the start, with random points, and with suggested points."""
    rng = np.random.default_rng(seed)
    codes, labelled = np.unique(labels[labels > 0]), np.flatnonzero(labels)
    first = np.concatenate(
        [rng.choice(np.flatnonzero(labels == code), _FIRST_POINTS, False) for code in codes]
    )
    random = rng.choice(np.setdiff1d(labelled, first), _MORE_POINTS, False)
    training = {"path": _points(scene, labels, first), "field": "label"}
    config = {"scenes": [{"path": scene}], "training": training, "classifier": classifier}
    places = landclass.suggest(config, n=_MORE_POINTS, seed=seed).places.geometry
    rows, columns = rasterio.transform.rowcol(scene.rio.transform(), places.x, places.y)
    suggested = np.ravel_multi_index((rows, columns), labels.shape)

    tested = np.setdiff1d(labelled, np.concatenate([first, random, suggested]))
    scores = []
    for more in first[:0], random, suggested:
        points = _points(scene, labels, np.concatenate([first, more]))
        model = landclass.train(scene, points, "label", classifier=classifier)
        mapped = landclass.classify(scene, model).values.flat[tested]
        scores.append(f1_score(labels.flat[tested], mapped, labels=codes, average="macro"))
    return scores


def suggestions(seeds=_SEEDS, classifiers=("maximum_likelihood", "random_forest")):
    """Macro F1 after 50 suggested points, and after 50 random ones."""
    print("| Set | Method | Start | Random | Suggested | Lead ± standard error | Seeds won |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    with warnings.catch_warnings(action="ignore", category=landclass.LandclassWarning):
        for name, scene, labels in wall_to_wall():
            for classifier in classifiers:
                scores = np.array([trial(scene, labels, classifier, seed) for seed in seeds])
                leads = pandas.Series(scores[:, 2] - scores[:, 1])
                means = " | ".join(f"{mean:.3f}" for mean in scores.mean(axis=0))
                print(
                    f"| {name} | `{classifier}` | {means} | {leads.mean():+.3f} ± "
                    f"{leads.sem():.3f} | {(leads > 0).sum()} of {len(leads)} |",
                    flush=True,
                )


BENCHMARKS = [suggestions]
