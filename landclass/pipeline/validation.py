"""Measuring accuracy: on the written map against test truth, or by cross-validation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from rasterio.crs import CRS

from landclass.accuracy.assessment import FORMAT, Assessment, measure
from landclass.compute import Compute
from landclass.config.schema import TestConfig
from landclass.errors import InputError, NoPixels, concerning, listing
from landclass.geometry.placement import Placement
from landclass.grid import Window
from landclass.learning.predictor import INDEX, Predictor
from landclass.legend import UNCLASSIFIED_COLOUR, Legend, MapClass, check_class_count, label_key
from landclass.pipeline.class_map import ClassMap
from landclass.pipeline.strata import area_estimates, design_of
from landclass.pipeline.training import Samples, loss_notes
from landclass.scenes.probe import by_cell
from landclass.scenes.scene import Scene
from landclass.truth.folds import ALWAYS_TRAINED
from landclass.truth.pixels import LabelledPixels, label_pixels
from landclass.truth.reading import Truth

_MOST_ERRORS = 300


@dataclass(frozen=True)
class TestSet:
    """Test pixels on the map's grid. `classes` is the legend, then any that only the test has."""

    __test__ = False  # not for pytest
    truth: Truth
    config: TestConfig
    pixels: LabelledPixels
    #: Before any are left out for being near training pixels, which would bias an area estimate.
    drawn: LabelledPixels
    classes: tuple[MapClass, ...]
    notes: tuple[str, ...]


def locate_test(truth: Truth, config: TestConfig, legend: Legend, placement: Placement) -> TestSet:
    design_of(truth, config)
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
    notes = truth.notes
    if missed := [item.name for item, count in zip(extra, pixels.counts()[len(legend) :]) if count]:
        notes += (
            f"The map has no class {listing(missed)}, so those test pixels count as errors. "
            "Train it, correct the label, or list it under 'ignore'.",
        )
    return TestSet(truth, config, pixels, pixels, legend.classes + extra, notes)


def without_trained(
    test: TestSet, placement: Placement, trained: LabelledPixels, scene: Placement, reach: int
) -> TestSet:
    """Drop the test pixels whose place on the scene was trained on, or lies within the buffer.

    `placement` is the test pixels' grid. The buffer is `reach` unless the config sets one.
    """
    pixels = test.pixels
    if not len(trained) or not len(pixels):
        return test
    columns, rows = scene.pixels_under(placement, pixels.column, pixels.row)
    # Where only a lattice of pixels was trained on, those between them are no more independent.
    step = trained.step
    known = np.sort((trained.row // step << 32) + trained.column // step)
    places = (rows // step << 32) + columns // step
    seen = known[np.searchsorted(known, places).clip(max=len(known) - 1)] == places
    if seen.all():
        raise InputError(
            f"{test.truth.name}: every test pixel was also trained on. Give separate polygons "
            "as 'test', or remove 'test' to cross-validate."
        )
    pixels = pixels.only(~seen, "trained")
    if buffer := reach if test.config.buffer is None else test.config.buffer:
        from scipy.spatial import KDTree

        tree = KDTree(np.c_[trained.row, trained.column], balanced_tree=False)
        gaps = tree.query(np.c_[rows, columns][~seen], p=np.inf, distance_upper_bound=buffer + 1)[0]
        if (gaps <= buffer).all():
            raise NoPixels(
                f"{test.truth.name}: every test pixel lies within {buffer:g} pixels of a training "
                "pixel. Draw test data farther away, or lower 'buffer' under 'test'."
            )
        pixels = pixels.only(gaps > buffer, "buffer")
    return replace(test, pixels=pixels)


def assess_map(class_map: ClassMap, test: TestSet, compute: Compute) -> Assessment:
    def on_the_map(pixels: LabelledPixels) -> np.ndarray:
        found, count = (
            class_map.positions_at(pixels.row, pixels.column, compute),
            len(class_map.legend),
        )
        found[found >= count] += (
            len(test.classes) - count
        )  # past the classes that only the test has
        return found

    mapped = on_the_map(test.pixels)
    on_map = mapped <= len(test.classes)
    pixels = test.pixels.only(on_map, "nodata")
    if not len(pixels):
        raise NoPixels(
            f"{test.truth.name}: no test pixel remains: all are on nodata, were trained on, or "
            "are claimed by two classes. Add test data where the map is valid."
        )

    notes = [*test.notes, *loss_notes("test", pixels, [item.name for item in test.classes])]
    figures = _figures(test.truth, pixels, mapped[on_map], test.classes, class_map.scene.placement)
    if design_of(test.truth, test.config):
        every = mapped if test.drawn is test.pixels else on_the_map(test.drawn)
        figures["estimates"], doubts = area_estimates(
            class_map, test.truth, test.config, test.drawn, every, compute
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
    figures = measure(classes, mapped, pixels.label, pixels.unit, untested)
    return figures | {"unit": "point" if truth.is_point.all() else "polygon", "errors": errors}


def _held_out(
    scene: Scene, predictors: Mapping[int, Predictor], item: tuple[np.ndarray, ...]
) -> np.ndarray:
    """For some pixels, the index that their folds' predictors would put on the map."""
    rows, columns, fold = item
    widest = max(predictors.values(), key=lambda predictor: predictor.spatial.reach)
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
    fold: np.ndarray,
    predictors: Mapping[int, Predictor],
    crs: CRS | None,
    compute: Compute,
) -> Assessment:
    """`fold` and `predictors` are from `Learner.fit_folds`. Errors are located in `crs`."""
    pixels, mapped = samples.pixels, np.zeros(len(fold), int)
    in_context = any(predictor.spatial.reach for predictor in predictors.values())
    if in_context:
        at = np.flatnonzero(fold != ALWAYS_TRAINED)
        groups = [
            at[cell]
            for cell in by_cell(pixels.row[at], pixels.column[at], scene.window_shape(compute))
        ]
        items = [(pixels.row[group], pixels.column[group], fold[group]) for group in groups]
        for group, index in zip(
            groups, compute.map(partial(_held_out, scene, predictors), items, "Cross-validating")
        ):
            mapped[group] = index
    for number, predictor in predictors.items():
        held = fold == number
        index = mapped[held] if in_context else predictor.score(samples.table.values[held].T).winner
        mapped[held] = np.append(predictor.classifier.classes_, len(legend))[index]
    tested = fold != ALWAYS_TRAINED
    untested = tuple(np.unique(pixels.label[~tested]).tolist())
    notes = ["There is no 'test' data, so accuracy comes from cross-validation by whole polygon."]
    if untested:
        notes.append(
            "A class with one polygon cannot be cross-validated: "
            f"{listing(legend.names[at] for at in untested)}. "
            "It is mapped but has no accuracy figures. Draw a second polygon."
        )
    figures = _figures(
        samples.truth,
        pixels.only(tested),
        mapped[tested],
        legend.classes,
        scene.placement,
        crs,
        untested,
    )
    return Assessment(
        {
            "format": FORMAT,
            "validation": "cross_validation",
            **figures,
            "left_out": {},
            "notes": notes,
        }
    )
