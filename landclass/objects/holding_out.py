"""Cross-validation folds that keep every object whole."""

import warnings
from functools import partial

import numpy as np
import shapely
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from landclass.engine.compute import Compute
from landclass.errors import concerning
from landclass.geometry.placement import Placement
from landclass.grid import Window
from landclass.models.folds import Fold, make_folds
from landclass.models.learner import FittedFold
from landclass.models.training import Training
from landclass.objects.base import read_numbers
from landclass.scenes.probe import by_cell
from landclass.scenes.scene import Scene
from landclass.truth.pixels import LabelledPixels
from landclass.truth.shapes import to_pixels

_CELL = 512, 512
_LEAST_OF_A_CLASS = 0.25


def places_on(
    scene: Scene, pixels: LabelledPixels, placement: Placement
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find which pixels of another `placement` lie on a scene, and their rows and columns there."""
    own = scene.placement
    if placement.grid == own.grid and placement.control is own.control:
        return np.arange(len(pixels)), pixels.row, pixels.column
    x, y = placement.to_map(pixels.column + 0.5, pixels.row + 0.5)
    points = to_pixels(np.asarray(shapely.points(x, y)), placement.crs, own)
    places, owner = shapely.get_coordinates(points, return_index=True)
    inside = ((places >= 0) & (places < scene.grid.shape[::-1])).all(axis=1)
    columns, rows = places[inside].astype(int).T
    return owner[inside], rows, columns


def objects_at(
    objects: Scene, pixels: LabelledPixels, placement: Placement, compute: Compute
) -> np.ndarray:
    """Give the number of the object under each labelled pixel, or 0."""
    found, rows, columns = places_on(objects, pixels, placement)
    numbers = np.zeros(len(pixels), np.int64)
    if not len(found):
        return numbers
    groups = list(by_cell(rows, columns, _CELL))
    items = [(rows[group], columns[group]) for group in groups]
    results = compute.map(partial(_numbers_at, objects), items, "Finding objects")
    for group, result in zip(groups, results):
        numbers[found[group]] = result
    return numbers


def sample_objects(training: Training, name: str, objects: Scene, compute: Compute) -> np.ndarray:
    """Give the object under each row of a training table, whichever scene of a pool it is from."""
    numbers = []
    for own_name, own in training.samples.items():
        if own_name == name or (own.placement.crs and objects.placement.crs):
            numbers.append(objects_at(objects, own.pixels, own.placement, compute))
        else:
            numbers.append(np.zeros(len(own.pixels), np.int64))
    return np.concatenate(numbers)


def joined_units(units: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Join the units that share an object. Both arrays have one entry a sample."""
    _, unit = np.unique(units, return_inverse=True)
    inside = np.flatnonzero(numbers)
    _, first, member = np.unique(numbers[inside], return_index=True, return_inverse=True)
    ends = unit[inside], unit[inside[first[member]]]
    count = unit.max() + 1
    graph = coo_array((np.ones(len(inside), bool), ends), shape=(count, count))
    return connected_components(graph, directed=False)[1][unit]


def fit_object_folds(training: Training, numbers: np.ndarray, compute: Compute) -> list[FittedFold]:
    """Fit folds that never train on an object that they test. `numbers` is each sample's object."""
    table, learner = training.table, training.learner
    reach = max(own.halo for own in training.samples.values()) + learner.reach
    usual = make_folds(table.label, table.unit, table.place, reach)
    folds = [_with_whole_objects(fold, table.label, numbers) for fold in usual]
    if all(map(_same_size, folds, usual)):
        return learner.fit_folds(table, reach)  # `auto` has fitted these already

    folds = [fold for fold in folds if len(fold.tested)]
    threads = Compute(compute.workers, progress=compute.progress)
    rows = [fold.trained for fold in folds]
    with concerning("in a cross-validation fold"), warnings.catch_warnings(action="ignore"):
        predictors = threads.map(partial(learner.fit, table), rows, "Fitting folds")
    return [FittedFold(fold.tested, fitted) for fold, fitted in zip(folds, predictors)]


def _with_whole_objects(fold: Fold, labels: np.ndarray, numbers: np.ndarray) -> Fold:
    """Take the samples in the objects that a fold tests out of its training data."""
    trained, tested = fold
    shared = (numbers[trained] > 0) & np.isin(numbers[trained], numbers[tested])
    classes = labels[trained]
    starved = np.bincount(classes, ~shared) < _LEAST_OF_A_CLASS * np.bincount(classes)
    # A class that cannot spare them keeps its samples, and the test gives way instead.
    spared = numbers[trained[shared & starved[classes]]]
    keeps = ~shared | np.isin(numbers[trained], spared)
    return Fold(trained[keeps], tested[~np.isin(numbers[tested], spared)])


def _same_size(fold: Fold, other: Fold) -> bool:
    return len(fold.trained) == len(other.trained) and len(fold.tested) == len(other.tested)


def _numbers_at(objects: Scene, item: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    rows, columns = item
    window = Window.around(rows, columns)
    return read_numbers(objects, window)[rows - window.top, columns - window.left]
