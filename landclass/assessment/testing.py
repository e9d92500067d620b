"""Measuring accuracy: on the written map against test truth, or by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from rasterio.crs import CRS

from landclass.accuracy.assessment import FORMAT, Assessment, measure
from landclass.assessment.independence import Trained, independent
from landclass.assessment.sampling import DESIGN_FIELDS
from landclass.assessment.strata import area_estimates, design_of
from landclass.config.schema import TestConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError, NoPixels, concerning, listing, plural
from landclass.geometry.placement import Placement
from landclass.grid import Window
from landclass.legend import UNCLASSIFIED_COLOUR, Legend, MapClass, check_class_count, label_key
from landclass.maps.class_map import ClassMap
from landclass.models.folds import FOLDS
from landclass.models.predictor import INDEX, Predictor
from landclass.models.training import Samples, loss_notes
from landclass.scenes.probe import by_cell
from landclass.scenes.scene import Scene
from landclass.truth.pixels import LabelledPixels, label_pixels
from landclass.truth.reading import Truth

_MOST_ERRORS = 300
# Each unit also trains the other folds, so their errors go together and vary more.
_SHARED_TRAINING = FOLDS / (FOLDS - 1)


@dataclass(frozen=True)
class TestSet:
    """Test pixels on the map's grid. `classes` is the legend, then any that only the test has."""

    __test__ = False  # not for pytest
    truth: Truth
    config: TestConfig
    pixels: LabelledPixels
    classes: tuple[MapClass, ...]
    notes: tuple[str, ...]


def locate_test(truth: Truth, config: TestConfig, legend: Legend, placement: Placement) -> TestSet:
    design = design_of(truth, config)
    found = [legend.position(label) for label in truth.labels]
    strangers = {label_key(label): label for label, at in zip(truth.labels, found) if at is None}
    with concerning(truth.name):
        if all(at is None for at in found):
            raise InputError(
                f"none of the labels in '{truth.field}' ({listing(strangers.values(), 8)}) is a "
                "class of the map "
                f"({listing((f'{item.code} {item.name}' for item in legend), 8)}). "
                "Choose the field that holds those names or codes."
            )
        _require_meant_codes(truth, legend)
        check_class_count(len(legend) + len(strangers))
    keys = sorted(strangers)
    taken = [
        *legend.values[:-2].tolist(),
        *(label for label in strangers.values() if isinstance(label, int)),
    ]
    extra = tuple(
        MapClass(
            label if isinstance(label := strangers[key], int) else max(taken) + 1 + n,
            str(label),
            UNCLASSIFIED_COLOUR,
        )
        for n, key in enumerate(keys)
    )
    labels = [
        len(legend) + keys.index(label_key(label)) if at is None else at
        for label, at in zip(truth.labels, found)
    ]
    pixels = label_pixels(
        truth, np.array(labels), len(legend) + len(extra), placement, every_point=True
    )
    if design:  # its points were drawn one by one, however close they fell
        pixels = replace(pixels, unit=np.arange(len(pixels)))
    notes = truth.notes
    if missed := [item.name for item, count in zip(extra, pixels.counts()[len(legend) :]) if count]:
        notes += (
            f"The map has no class {listing(missed)}, so those test pixels count as errors. "
            "Train it, correct the label, or list it under 'ignore'.",
        )
    return TestSet(truth, config, pixels, legend.classes + extra, notes)


def _require_meant_codes(truth: Truth, legend: Legend) -> None:
    """Refuse integer labels that would be matched to codes that the user never chose."""
    merged = {part for item in legend for part in item.parts}
    doubtful = legend.invented.intersection(truth.labels) - merged
    if not doubtful or _labelled_by_map_codes(truth):
        return
    numbered = listing((f"{item.code} {item.name}" for item in legend), 8)
    raise InputError(
        f"'{truth.field}' holds numbers, but the training labels were names, which landclass "
        f"numbered itself ({numbered}). Choose a field of class names, or map again with your own "
        f"numbers under 'classes', as in '{legend.names[-1]}: {{code: 1}}' for each class."
    )


def _labelled_by_map_codes(truth: Truth) -> bool:
    """Tell whether a sample of the map has labels that follow its strata, as its codes would."""
    if not set(DESIGN_FIELDS) <= set(truth.table.columns):
        return False
    from scipy.optimize import linear_sum_assignment

    pairs = [pair for pair in zip(truth.labels, truth.table["stratum"]) if isinstance(pair[0], int)]
    codes, at = np.unique(pairs, return_inverse=True)
    counts = np.zeros((len(codes), len(codes)))
    np.add.at(counts, tuple(at.reshape(-1, 2).T), 1)
    return bool(counts.trace() >= counts[linear_sum_assignment(counts, maximize=True)].sum())


def assess_map(
    class_map: ClassMap, test: TestSet, compute: Compute, trained: Trained | None = None
) -> Assessment:
    """Compare a map with test pixels. Without `trained`, the map's own record of that is used."""
    design = design_of(test.truth, test.config)
    with concerning(test.truth.name):
        located = independent(
            test.truth, test.pixels, class_map, trained, test.config.buffer, bool(design), compute
        )
    mapped = class_map.positions_at(located.row, located.column, compute)
    # Unclassified and nodata come after the classes that only the test has.
    mapped[mapped >= len(class_map.legend)] += len(test.classes) - len(class_map.legend)
    on_map = mapped <= len(test.classes)
    pixels = located.only(on_map, "nodata")
    if not len(pixels):
        raise NoPixels(
            f"{test.truth.name}: no test pixel remains: all are on nodata, were trained on, or "
            "are claimed by two classes. Add test data where the map is valid."
        )
    notes = [*test.notes, *loss_notes("test", pixels, [item.name for item in test.classes])]
    figures = _figures(test.truth, pixels, mapped[on_map], test.classes, class_map.scene.placement)
    if design:
        figures["estimates"], doubts = area_estimates(
            class_map, test.truth, test.config, located, mapped, compute
        )
        notes += doubts
    left_out = {cause: counts.sum() for cause, counts in pixels.lost.items()}
    return Assessment(
        {"format": FORMAT, "validation": "test", **figures, "left_out": left_out, "notes": notes}
    )


def _figures(
    truth: Truth,
    pixels: LabelledPixels,
    mapped: np.ndarray,
    classes: Sequence[MapClass],
    placement: Placement,
    crs: CRS | None = None,
    untested: Sequence[int] = (),
    inflation: float = 1,
) -> dict[str, Any]:
    """With the features that hold the most errors, and where those lie."""
    wrong, names = mapped != pixels.label, [*(item.name for item in classes), "unclassified"]
    sizes, misses = np.bincount(pixels.feature), np.bincount(pixels.feature[wrong])
    worst = np.argsort(-misses, kind="stable")[: min(_MOST_ERRORS, np.count_nonzero(misses))]
    listed = np.flatnonzero(wrong & np.isin(pixels.feature, worst))
    errors = []
    for feature in worst:
        own = listed[pixels.feature[listed] == feature]
        middle = own[len(own) // 2 :][:1]
        x, y = placement.to_map(pixels.column[middle] + 0.5, pixels.row[middle] + 0.5, crs)
        errors.append(
            {
                "feature": str(truth.table.index[feature]),
                "reference": names[pixels.label[own[0]]],
                "mapped": names[np.bincount(mapped[own]).argmax()],
                "wrong": len(own),
                "pixels": sizes[feature],
                "x": x.item(),
                "y": y.item(),
            }
        )
    figures = measure(
        classes,
        mapped,
        pixels.label,
        pixels.unit,
        untested,
        weight=pixels.weight,
        inflation=inflation,
    )
    if not truth.is_point.all():
        return figures | {"unit": "polygon", "errors": errors, "kappa_variance": None}
    unit = "point" if figures["units"] == len(pixels) else "cluster"
    return figures | {"unit": unit, "errors": errors}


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
    folds: Sequence[tuple[np.ndarray, Predictor]],
    crs: CRS | None,
    compute: Compute,
) -> Assessment:
    """`folds` is from `Learner.fit_folds`. Errors are located in `crs`."""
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
    notes = ["There is no 'test' data, so accuracy comes from cross-validation by whole polygon."]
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
    figures = _figures(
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
