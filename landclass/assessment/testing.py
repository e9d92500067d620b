"""Measuring a written map against test data."""

from dataclasses import dataclass, replace

import numpy as np
lazy from scipy.optimize import linear_sum_assignment

from landclass.accuracy.assessment import FORMAT, Assessment
from landclass.assessment.figures import accuracy_figures
from landclass.assessment.independence import Trained, independent
from landclass.assessment.sampling import DESIGN_FIELDS
from landclass.assessment.strata import area_estimates, design_of
from landclass.config.schema import TestConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError, NoPixels, concerning, listing
from landclass.geometry.placement import Placement
from landclass.legend import UNCLASSIFIED_COLOUR, Legend, MapClass, check_class_count, label_key
from landclass.maps.class_map import ClassMap
from landclass.models.samples import loss_notes
from landclass.truth.pixels import LabelledPixels, label_pixels
from landclass.truth.reading import Truth
from landclass.truth.suggested import holds_suggestions
lazy from landclass.assessment.drawn import with_numeric_design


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
    truth = truth.placed_on(placement)
    design = design_of(truth, config)
    if design:
        with concerning(truth.name):
            truth = replace(truth, table=with_numeric_design(truth.table))
    found = {label: legend.position(label) for label in dict.fromkeys(truth.labels)}
    strangers = {label_key(label): label for label in truth.labels if found[label] is None}
    with concerning(truth.name):
        if all(at is None for at in found.values()):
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
    positions = {
        label: len(legend) + keys.index(label_key(label)) if at is None else at
        for label, at in found.items()
    }
    labels = np.array([positions[label] for label in truth.labels])
    pixels = label_pixels(truth, labels, len(legend) + len(extra), placement, every_point=True)
    if design:  # its points were drawn one by one, however close they fell
        pixels = replace(pixels, unit=np.arange(len(pixels)))
    notes = truth.notes
    if holds_suggestions(truth.table):
        notes += (
            "The test data holds places from `landclass suggest`, which were chosen for being "
            "hard, so its accuracy is not the map's. Draw test points with `landclass sample`.",
        )
    if missed := [item.name for item, count in zip(extra, pixels.counts()[len(legend) :]) if count]:
        notes += (
            f"The map has no class {listing(missed)}, so those test pixels count as errors. "
            "Train it, correct the label, or list it under 'ignore'.",
        )
    return TestSet(truth, config, pixels, legend.classes + extra, notes)


def _require_meant_codes(truth: Truth, legend: Legend) -> None:
    """Refuse integer labels that would be matched to codes that the user never chose."""
    merged = {*item.parts for item in legend}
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
    mapped = np.empty(len(located), int)
    for some in located.batches():
        mapped[some] = class_map.positions_at(located.row[some], located.column[some], compute)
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
    figures = accuracy_figures(
        test.truth, pixels, mapped[on_map], test.classes, class_map.placement
    )
    if design:
        figures["estimates"], doubts = area_estimates(
            class_map, test.truth, test.config, located, mapped, compute
        )
        notes += doubts
    left_out = {cause: counts.sum() for cause, counts in pixels.lost.items()}
    return Assessment(
        {"format": FORMAT, "validation": "test", **figures, "left_out": left_out, "notes": notes}
    )
