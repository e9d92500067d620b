"""The accuracy of a map of objects: by area, by object, and beside that of its pixels alone."""

from dataclasses import replace
from typing import Any

import numpy as np

from landclass._util.notes import Remark
from landclass._util.wording import percent
from landclass.accuracy.assessment import Assessment
from landclass.assessment.cross_validation import cross_validate
from landclass.assessment.figures import accuracy_figures
from landclass.assessment.independence import Trained, WithinReach, independent
from landclass.assessment.strata import design_of
from landclass.assessment.testing import TestSet, assess_map
from landclass.errors import NoPixels, plural
from landclass.maps.class_map import ClassMap
from landclass.maps.classifying import Classified
from landclass.models.folds import FOLDS
from landclass.models.learner import FittedFold
from landclass.objects.holding_out import joined_units, objects_at, places_on
from landclass.objects.voting import winners
from landclass.truth.pixels import LabelledPixels
from landclass.workflow import steps
from landclass.workflow.objects import Decided

_UNTESTED = -1


def assess_objects(decided: Decided, written: ClassMap) -> tuple[Assessment | None, list[str]]:
    """Do for a map of objects what `steps.assess` does for one of pixels."""
    opened, training, notes = decided.fitted.prepared.opened, decided.fitted.training, []
    if opened.test:
        try:
            accuracy = _test(decided, written, opened.test)
            return accuracy, accuracy.notes
        except WithinReach as error:
            if opened.test.config.buffer is not None and not opened.inputs.test_is_shared:
                raise
            notes.append(f"The test data was not used. {error}")
        except NoPixels:
            if not opened.inputs.test_is_shared:
                raise
            notes.append(steps.NO_TEST_PIXEL)
    if training is None or opened.scene.info.name not in training.samples:
        return None, notes
    accuracy = _cross_validate(decided)
    return accuracy, [*notes, *accuracy.notes]


def _test(decided: Decided, written: ClassMap, test: TestSet) -> Assessment:
    fitted, compute, placement = decided.fitted, decided.compute, written.placement
    trained = Trained(fitted.training.grounds, fitted.reach) if fitted.training else None
    is_sample = bool(design_of(test.truth, test.config))
    if not is_sample:  # whose points stand for the whole map, trained ground included
        test = _apart_from_training(decided, written, test)
    accuracy = assess_map(written, test, compute, trained)

    buffer = test.config.buffer
    pixels = independent(test.truth, test.pixels, written, trained, buffer, is_sample, compute)
    legend, features = written.legend, fitted.prepared.features
    mapped = written.positions_at(pixels.row, pixels.column, compute)
    pixels, mapped = pixels.only(mapped <= len(legend)), mapped[mapped <= len(legend)]
    mapped[mapped == len(legend)] = len(test.classes)  # unclassified matches no test class
    found, rows, columns = places_on(features, pixels, placement)
    alone = Classified(features, fitted.model).positions_at(rows, columns, compute)
    right = (alone == pixels.label[found]) & (alone < len(legend))
    per_pixel = float(np.average(right, weights=pixels.weight[found]))
    numbers = objects_at(decided.objects, pixels, placement, compute)
    return _with_objects(accuracy, decided, pixels, numbers, mapped, per_pixel)


def _apart_from_training(decided: Decided, written: ClassMap, test: TestSet) -> TestSet:
    """Leave out the test pixels of objects that hold training pixels, which voted for them."""
    numbers = objects_at(decided.objects, test.pixels, written.placement, decided.compute)
    shared = decided.trained[numbers]
    if not shared.any():
        return replace(test, pixels=_by_whole_parcels(decided, test.pixels, numbers))
    if shared.all():
        raise WithinReach(
            "Every test pixel lies in an object that was trained on. Draw test data in others."
        )
    count = plural(int(shared.sum()), "test pixel")
    note = f"Left out {count} in objects that also hold training pixels."
    pixels = _by_whole_parcels(decided, test.pixels.only(~shared), numbers[~shared])
    return replace(test, pixels=pixels, notes=(*test.notes, note))


def _by_whole_parcels(
    decided: Decided, pixels: LabelledPixels, numbers: np.ndarray
) -> LabelledPixels:
    """Count polygons in one parcel as one unit, since they are right or wrong together."""
    # Segments stray over borders, and would chain all neighbouring polygons into one.
    if not len(pixels) or decided.fitted.prepared.opened.parcels is None:
        return pixels
    return replace(pixels, unit=joined_units(pixels.unit, numbers))


def _cross_validate(decided: Decided) -> Assessment:
    fitted, compute, training = decided.fitted, decided.compute, decided.fitted.training
    assert training is not None
    opened, features, legend = fitted.prepared.opened, fitted.prepared.features, fitted.model.legend
    name = opened.scene.info.name
    sizes = [len(own.pixels) for own in training.samples.values()]
    start = sum(sizes[: list(training.samples).index(name)])
    samples = training.samples[name]
    end = start + len(samples.pixels)
    numbers = decided.under_samples[start:end]
    folds = [
        FittedFold(rows[(rows >= start) & (rows < end)] - start, predictor)
        for rows, predictor in decided.folds
    ]
    alone = cross_validate(features, samples, legend, folds, opened.grid.crs, compute)

    pixels = _by_whole_parcels(decided, samples.pixels, numbers)
    mapped = np.full(len(pixels), _UNTESTED)
    for at, (rows, predictor) in enumerate(folds):
        if decided.learned:
            mapped[rows] = decided.learned.held_out[rows]
        else:
            voted, shares = decided.fold_votes[at]
            mapped[rows] = winners(shares)[np.searchsorted(voted, numbers[rows])]
        outside = rows[numbers[rows] == 0]
        if len(outside):
            classes = predictor.classifier.classes_.tolist()
            fold_map = Classified(
                features, replace(fitted.model, predictor=predictor, trained=classes)
            )
            mapped[outside] = fold_map.positions_at(
                pixels.row[outside], pixels.column[outside], compute
            )
    tested = (mapped != _UNTESTED) & (mapped <= len(legend))
    untested = np.setdiff1d(pixels.label, pixels.label[tested]).tolist()
    pixels, mapped = pixels.only(tested), mapped[tested]
    figures = accuracy_figures(
        samples.truth,
        pixels,
        mapped,
        legend.classes,
        features.placement,
        opened.grid.crs,
        untested,
        FOLDS / (FOLDS - 1),  # each unit also trains the other folds
    )
    accuracy = Assessment({**alone, **figures, "untested": [legend.names[at] for at in untested]})
    return _with_objects(accuracy, decided, pixels, numbers[tested], mapped, alone["overall"])


def _with_objects(
    accuracy: Assessment,
    decided: Decided,
    pixels: LabelledPixels,
    numbers: np.ndarray,
    mapped: np.ndarray,
    per_pixel: float | None,
) -> Assessment:
    """Add the three figures under `objects`. An object is right if most of its truth agrees."""
    kind = "parcel" if decided.fitted.prepared.opened.parcels else "segment"
    inside = numbers > 0
    present, member = np.unique(numbers[inside], return_inverse=True)
    weight, agrees = pixels.weight[inside], (mapped == pixels.label)[inside]
    right = 2 * np.bincount(member, weight * agrees) > np.bincount(member, weight)
    figures: dict[str, Any] = {
        "kind": kind,
        "tested": len(present),
        "by_object": float(right.mean()) if len(present) else None,
        "by_area": accuracy["overall"],
        "per_pixel": per_pixel,
    }
    notes = list(accuracy["notes"])
    if accuracy["overall"] is not None:
        notes.append(
            Remark(
                f"Accuracy is {percent(figures['by_area'])} by area of the truth, and "
                f"{percent(figures['by_object'])} by {kind}, on {plural(len(present), kind)}. "
                f"Pixel by pixel, without {kind}s, it would be {percent(per_pixel)}."
            )
        )
    return Assessment({**accuracy, "objects": figures, "notes": notes})
