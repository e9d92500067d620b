"""Measuring accuracy: on the written map against test truth, or by cross-validation."""

from dataclasses import dataclass

import numpy as np

from landclass.accuracy.assessment import Assessment
from landclass.classifiers import Classifier
from landclass.compute import Compute
from landclass.errors import InputError, concerning, listing
from landclass.geometry.placement import Placement
from landclass.legend import UNCLASSIFIED_COLOUR, Legend, MapClass, check_class_count, label_key
from landclass.pipeline.class_map import ClassMap
from landclass.pipeline.training import Samples, fit_classifier, loss_notes
from landclass.truth.folds import ALWAYS_TRAINED, assign_folds, splits
from landclass.truth.pixels import LabelledPixels, label_pixels
from landclass.truth.reading import Truth


@dataclass(frozen=True)
class TestSet:
    """Test pixels on the map's grid. `classes` is the legend, then any that only the test has."""

    __test__ = False  # not for pytest
    truth: Truth
    pixels: LabelledPixels
    classes: tuple[MapClass, ...]
    notes: tuple[str, ...]


def locate_test(truth: Truth, legend: Legend, placement: Placement) -> TestSet:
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
    return TestSet(truth, pixels, legend.classes + extra, notes)


def without_trained(test: TestSet, placement: Placement, samples: Samples) -> TestSet:
    """Drop the test pixels whose place on the scene was trained on."""
    pixels, scene, trained = test.pixels, samples.scene, samples.pixels
    x, y = placement.to_map(pixels.column + 0.5, pixels.row + 0.5)
    columns, rows = np.floor(
        np.nan_to_num(scene.placement.to_pixel(x, y, placement.crs), posinf=-1, neginf=-1) + 1e-6
    ).astype(int)
    # Where only a lattice of pixels was trained on, those between them are no more independent.
    step = trained.step
    known = np.sort((trained.row // step << 32) + trained.column // step)
    places = (rows // step << 32) + columns // step
    seen = known[np.searchsorted(known, places).clip(max=len(known) - 1)] == places
    if len(pixels) and seen.all():
        raise InputError(
            f"{test.truth.name}: every test pixel was also trained on. Give separate polygons "
            "as 'test', or remove 'test' to cross-validate."
        )
    return TestSet(test.truth, pixels.only(~seen, "trained"), test.classes, test.notes)


def assess_map(class_map: ClassMap, test: TestSet, compute: Compute) -> Assessment:
    count = len(class_map.legend)
    mapped = class_map.positions_at(test.pixels.row, test.pixels.column, compute)
    pixels = test.pixels.only(mapped <= count, "nodata")
    if not len(pixels):
        raise InputError(
            f"{test.truth.name}: no test pixel remains: all are on nodata, were trained on, or "
            "are claimed by two classes. Add test data where the map is valid."
        )
    mapped = mapped[mapped <= count]
    mapped[mapped == count] = len(test.classes)
    notes = (*test.notes, *loss_notes("test", pixels, [item.name for item in test.classes]))
    left_out = {cause: int(counts.sum()) for cause, counts in pixels.lost.items()}
    return Assessment(
        "test", test.classes, mapped, pixels.label, pixels.unit, left_out=left_out, notes=notes
    )


def cross_validate(samples: Samples, legend: Legend, template: Classifier | None) -> Assessment:
    pixels, values = samples.pixels, samples.values
    fold = assign_folds(pixels.label, pixels.unit)
    mapped = np.empty(len(pixels), int)
    for held in splits(fold):
        with concerning("in a cross-validation fold"):
            classifier = fit_classifier(
                template, values[~held], pixels.label[~held], legend, samples.scene.bands
            )
        index = classifier.score(np.ascontiguousarray(values[held].T)).winner
        mapped[held] = np.append(classifier.classes_, len(legend))[index]
    tested = fold != ALWAYS_TRAINED
    untested = tuple(np.unique(pixels.label[~tested]).tolist())
    notes = ["There is no 'test' data, so accuracy comes from cross-validation by whole polygon."]
    if untested:
        notes.append(
            "A class with one polygon cannot be cross-validated: "
            f"{listing(legend.names[at] for at in untested)}. "
            "It is mapped but has no accuracy figures. Draw a second polygon."
        )
    return Assessment(
        "cross_validation",
        legend.classes,
        mapped[tested],
        pixels.label[tested],
        pixels.unit[tested],
        untested,
        notes=tuple(notes),
    )
