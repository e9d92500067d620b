"""Measuring accuracy without test data, on the training data that each fold held out."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from rasterio.crs import CRS

from landclass._util.notes import Remark
from landclass.accuracy.assessment import FORMAT, Assessment
from landclass.assessment.figures import accuracy_figures
from landclass.engine.compute import Compute
from landclass.errors import listing, plural
from landclass.grid import Window
from landclass.legend import Legend
from landclass.models.folds import FOLDS
from landclass.models.learner import FittedFold
from landclass.models.predictor import INDEX, Predictor
from landclass.models.samples import Samples
from landclass.scenes.probe import by_cell
from landclass.scenes.scene import Scene

# Each unit also trains the other folds, so their errors go together and vary more.
_SHARED_TRAINING = FOLDS / (FOLDS - 1)


def _held_out(
    scene: Scene, predictors: Sequence[Predictor], item: tuple[np.ndarray, ...]
) -> np.ndarray:
    """For some pixels, the index that their folds' predictors would put on the map."""
    rows, columns, fold = item
    widest = max(predictors, key=lambda predictor: predictor.spatial.reach)
    read, index = widest.load(scene, Window.around(rows, columns)), np.empty(len(rows), int)
    side = max(8 * widest.spatial.reach, 64)
    for number in np.unique(fold):
        own = np.flatnonzero(fold == number)
        for group in by_cell(rows[own], columns[own], (side, side)):
            y, x = rows[own[group]], columns[own[group]]
            part = Window.around(y, x)
            index[own[group]] = predictors[number].label(scene, read, part)[INDEX][
                0, y - part.top, x - part.left
            ]
    return index


def cross_validate(
    scene: Scene,
    samples: Samples,
    legend: Legend,
    folds: Sequence[FittedFold],
    crs: CRS | None,
    compute: Compute,
) -> Assessment:
    """Label each sample by the fold that held it out, and measure that. Errors lie in `crs`."""
    pixels, predictors = samples.pixels, [predictor for _, predictor in folds]
    fold, mapped = np.full(len(pixels), -1), np.zeros(len(pixels), int)
    for number, (rows, _) in enumerate(folds):
        fold[rows] = number
    tested = fold >= 0
    in_context = any(predictor.spatial.reach for predictor in predictors)
    if in_context:
        at = np.flatnonzero(tested)
        groups = [
            at[cell]
            for cell in by_cell(pixels.row[at], pixels.column[at], scene.window_shape(compute))
        ]
        items = [(pixels.row[group], pixels.column[group], fold[group]) for group in groups]
        for group, index in zip(
            groups, compute.map(partial(_held_out, scene, predictors), items, "Cross-validating")
        ):
            mapped[group] = index
    for held, predictor in folds:
        index = mapped[held] if in_context else predictor.score(samples.table.values[held].T).winner
        mapped[held] = np.append(predictor.classifier.classes_, len(legend))[index]

    untested = tuple(np.setdiff1d(pixels.label, pixels.label[tested]).tolist())
    notes: list[str] = [
        Remark("There is no 'test' data, so accuracy comes from cross-validation by whole polygon.")
    ]
    if samples.truth.product:
        notes = [
            "There is no 'test' data, so the figures come from cross-validation by blocks of "
            "ground. They measure agreement with the land-cover product, errors included."
        ]
    if untested:
        notes.append(
            "A class with one polygon, or one group of close ones, cannot be cross-validated: "
            f"{listing(legend.names[at] for at in untested)}. "
            "It is mapped but has no accuracy figures. Draw another, well apart."
        )
    left_out = {}
    if too_near := int(np.count_nonzero(~tested & ~np.isin(pixels.label, untested))):
        left_out["buffer"] = too_near
        notes.append(
            f"Left {plural(too_near, 'pixel')} untested, since the model would reach from them to "
            "pixels that a fold has to train on."
        )
    figures = accuracy_figures(
        samples.truth,
        pixels.only(tested),
        mapped[tested],
        legend.classes,
        scene.placement,
        crs,
        untested,
        _SHARED_TRAINING,
    )
    return Assessment(
        {
            "format": FORMAT,
            "validation": "cross_validation",
            **figures,
            "left_out": left_out,
            "untested": [legend.names[at] for at in untested],
            "notes": notes,
        }
    )
