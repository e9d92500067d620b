"""`decide: features`: a classifier that is fitted to whole objects, and gives each its shares."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from landclass._util.notes import Remark
from landclass.classifiers import Auto, ExtraTrees
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning, listing, plural
from landclass.features import FeatureScene, pixel_planes
from landclass.features.base import Feature
from landclass.legend import Legend
from landclass.models.folds import ALWAYS_TRAINED, assign_folds
from landclass.models.learner import Learner
from landclass.models.predictor import Predictor
from landclass.models.samples import Samples
from landclass.models.table import Table
from landclass.objects.base import Decision
from landclass.objects.describing import Description, describe
from landclass.objects.shape import SHAPE, on_even_scales
from landclass.scenes.probe import values_at
from landclass.scenes.scene import Scene
from landclass.spatial import Spatial
from landclass.truth.pixels import LabelledPixels

_LEAST_AGREEMENT = 2 / 3  # of an object's labelled pixels
_ROWS_AT_ONCE = 2**14


@dataclass(frozen=True)
class Learned:
    """The shares of all objects, with what is needed to assess them.

    Attributes
    ----------
    trained : (count + 1,) bool array
        The objects that the classifier was fitted to.
    numbers : (samples,) array of int
        The object under each training pixel, or 0.
    held_out : (samples,) array of int
        The legend position that each training pixel's object gets in the fold that held the pixel
        out: the number of classes if it is unclassified, and -1 if no fold tests it.
    """

    decision: Decision
    trained: np.ndarray
    numbers: np.ndarray
    held_out: np.ndarray
    notes: list[str]


def decide_by_features(
    objects: Scene,
    count: int,
    features: FeatureScene,
    samples: Samples,
    legend: Legend,
    classifier: Any,
    with_folds: bool,
    compute: Compute,
) -> Learned:
    """Fit the config's `classifier` to the objects that the samples label, and score them all."""
    description = describe(objects, count, features, pixel_planes(features.asked), compute)
    pixels = samples.pixels
    numbers = np.nan_to_num(values_at(objects, pixels.row, pixels.column, compute)[:, 0])
    numbers = numbers.astype(np.int64)
    teaches, mixed = labelling_pixels(numbers, pixels, description.pixels)
    _require_every_class(samples, teaches, legend)
    table, rows = _training_table(description, samples, numbers, teaches)
    columns = [Feature(name=name) for name in table.planes]
    learner = Learner(legend, columns, _for_objects(classifier), Spatial(), compute)
    with concerning(f"'decide: features', with {plural(len(rows), 'training object')}"):
        predictor = learner.fit(table)
        shares = np.full((count + 1, len(legend)), np.nan, np.float32)
        _score(predictor, description, np.flatnonzero(description.pixels), shares)
        held_shares, held_out = None, np.full(len(pixels), -1)
        if with_folds:
            held_shares = shares.copy()
            held_out = _hold_out(
                learner, table, rows, description, pixels, numbers, teaches, held_shares
            )

    trained = np.zeros(count + 1, bool)
    trained[rows] = True
    notes: list[str] = [
        Remark(
            f"Objects were classified as wholes, by {predictor.classifier.method} fitted to "
            f"{plural(len(rows), 'object')}. model.json holds only the model of pixels, and "
            "cannot make this map again."
        ),
        *(f"For objects: {note}" for note in predictor.classifier.notes_),
    ]
    if mixed:
        notes.append(
            f"Did not train on {plural(mixed, 'object')} in which the training data shows several "
            "classes. Correct the labels, or use smaller objects."
        )
    return Learned(
        Decision(shares, description.pixels, held_shares), trained, numbers, held_out, notes
    )


def labelling_pixels(
    numbers: np.ndarray, pixels: LabelledPixels, sizes: np.ndarray
) -> tuple[np.ndarray, int]:
    """Find the training pixels that pass their label on to their object.

    A class claims an object if it labels half of its pixels, or if half of one of its polygons or
    points lies in it. So a polygon that strays over a border does not label the neighbour. Of the
    pixels behind such claims, one class has to hold two thirds.

    Parameters
    ----------
    numbers : (samples,) array
        The object under each pixel, or 0.
    sizes : (count + 1,) array
        The valid pixels of each object.

    Returns
    -------
    teaches : (samples,) bool array
    mixed : int
        How many objects are left without a label because classes contest them.
    """
    weight = pixels.weight
    covers_object = 2 * _totals(weight, numbers, pixels.label) >= sizes[numbers]
    holds_patch = 2 * _totals(weight, numbers, pixels.patch) >= _totals(weight, pixels.patch)
    claims = (numbers > 0) & (covers_object | holds_patch)
    claimed = np.where(claims, weight, 0)
    agrees = _totals(claimed, numbers, pixels.label) >= _LEAST_AGREEMENT * _totals(claimed, numbers)
    teaches = claims & agrees
    return teaches, len(np.setdiff1d(numbers[claims], numbers[teaches]))


def _totals(weight: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    """Give each pixel the summed weight of all that share its keys."""
    key = np.ravel_multi_index(keys, [int(own.max()) + 1 for own in keys])
    group = np.unique(key, return_inverse=True)[1]
    return np.bincount(group, weight)[group]


def _require_every_class(samples: Samples, teaches: np.ndarray, legend: Legend) -> None:
    lacking = np.setdiff1d(samples.pixels.label, samples.pixels.label[teaches])
    if len(lacking):
        raise InputError(
            f"{samples.truth.name}: no object takes the label of "
            f"{listing(legend.names[at] for at in lacking)}, so 'decide: features' cannot learn "
            "that. Add training data inside an object of that class, or use 'decide: vote'."
        )


def _for_objects(classifier: Any) -> Any:
    """Choose trees unless the user has chosen: objects are few, and their measures not normal."""
    if classifier is None:
        return ExtraTrees()
    if not isinstance(classifier, Auto):
        return classifier
    if classifier.reject is not None:
        raise InputError(
            "'auto' cannot 'reject' whole objects. Remove 'reject', or use 'decide: vote'."
        )
    return ExtraTrees(seed=classifier.seed)


def _columns(description: Description, rows: np.ndarray) -> np.ndarray:
    """Give the (rows, features) that the classifier sees of some objects."""
    shape = on_even_scales(description.shape[rows].astype(float))
    return np.hstack([description.mean[rows], description.spread[rows], shape], dtype=np.float32)


def _training_table(
    description: Description, samples: Samples, numbers: np.ndarray, teaches: np.ndarray
) -> tuple[Table, np.ndarray]:
    """Make a table with one row for each labelled object, and give those objects' numbers."""
    own = np.flatnonzero(teaches)
    rows, first, row = np.unique(numbers[own], return_index=True, return_inverse=True)
    # Objects that one unit labels count as one, as do the units that label one object.
    unit = len(rows) + samples.pixels.unit[own]
    links = coo_array((np.ones(len(own)), (row, unit)), shape=(unit.max() + 1,) * 2)
    group = connected_components(links, directed=False)[1][: len(rows)]
    names = [
        *(f"mean of {plane}" for plane in description.planes),
        *(f"spread of {plane}" for plane in description.planes),
        *SHAPE,
    ]
    source, at = samples.table, own[first]
    values = _columns(description, rows)
    return Table(names, values, source.label[at], source.part[at], group, source.place[at]), rows


def _score(
    predictor: Predictor, description: Description, rows: np.ndarray, shares: np.ndarray
) -> None:
    """Fill in some rows of the (count + 1, classes) shares. A rejected object gets none."""
    classifier = predictor.classifier
    classes = classifier.classes_
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = rows[start : start + _ROWS_AT_ONCE]
        scores = predictor.score(_columns(description, part).T, classifier.has_probabilities)
        if classifier.has_probabilities:
            own = np.where(scores.winner < len(classes), scores.probabilities, 0)
        else:
            own = scores.winner == np.arange(len(classes))[:, None]
        shares[part] = 0
        shares[part[:, None], classes] = own.T


def _hold_out(
    learner: Learner,
    table: Table,
    rows: np.ndarray,
    description: Description,
    pixels: LabelledPixels,
    numbers: np.ndarray,
    teaches: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    """Cross-validate by groups of whole objects, and give `Learned.held_out`.

    The `shares` of the training objects, whose numbers are `rows`, become their held-out ones.
    """
    fold = assign_folds(table.label, table.unit)
    of_object = np.full(len(shares), ALWAYS_TRAINED)
    of_object[rows] = fold
    # A pixel is held out with its object or, if that trains no fold, with its own unit.
    of_unit = np.full(pixels.unit.max() + 1, fold.max())
    of_unit[pixels.unit[teaches]] = of_object[numbers[teaches]]
    of_pixel = np.where(np.isin(numbers, rows), of_object[numbers], of_unit[pixels.unit])

    shares[rows] = np.nan
    held_out, scored = np.full(len(pixels), -1), np.empty_like(shares)
    for number in np.unique(fold[fold != ALWAYS_TRAINED]):
        with concerning("in a cross-validation fold"):
            predictor = learner.fit(table, np.flatnonzero(fold != number))
        tested = (of_pixel == number) & (numbers > 0)
        _score(predictor, description, np.unique(numbers[tested]), scored)
        shares[rows[fold == number]] = scored[rows[fold == number]]
        own = scored[numbers[tested]]
        held_out[tested] = np.where(own.any(axis=1), own.argmax(axis=1), shares.shape[1])
    return held_out
