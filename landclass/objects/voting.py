"""Deciding each object by the pooled evidence of its pixels."""

from functools import partial

import numpy as np

from landclass._util.jit import in_place
from landclass.engine.compute import Compute
from landclass.grid import Window
from landclass.models.predictor import INDEX, Predictor
from landclass.objects.base import Decision, read_numbers
from landclass.objects.members import NO_OBJECT, members
from landclass.scenes.scene import Reader, Scene

#: The weight of a pixel that borders on ground outside its object, and so is likely to be mixed.
EDGE_WEIGHT = 0.25

# Only the cells that hold wanted objects are scored. A fold's objects are few and far apart.
_CELL_SIDE, _CELL_SIDE_FOR_FEW = 512, 128
_WORKING_BYTES = 32  # a pixel's object number and its weight


def vote(
    features: Scene,
    objects: Scene,
    predictor: Predictor,
    wanted: np.ndarray,
    classes: int,
    compute: Compute,
) -> Decision:
    """Give each object the weighted mean of its valid pixels' probabilities.

    A method that has no probabilities gives each pixel's whole weight to its class.

    Parameters
    ----------
    features, objects
        The scene as the predictor sees it, and the object numbers on the same grid.
    predictor
        That of the model, or of a fold.
    wanted : (count + 1,) bool array
        The object numbers to decide.
    classes
        The number of classes in the legend.
    """
    # Probabilities are multiples of 2**-20, so float64 sums them exactly, in any order.
    totals = np.zeros((len(wanted), classes + 2))

    def add(_: Window, found: list[tuple[np.ndarray, np.ndarray]]) -> None:
        for numbers, sums in found:
            totals[numbers] += sums

    reach = predictor.spatial.reach
    shape = features.window_shape(compute, None, _WORKING_BYTES, reach + objects.halo + 1)
    task = partial(_pool_window, features, objects, predictor, wanted, classes)
    compute.each(task, list(features.grid.window.tiles(*shape)), add, "Pooling objects")

    weights, pixels = totals[:, -2:-1], totals[:, -1].astype(np.int64)
    shares = np.full((len(wanted), classes), np.nan, np.float32)
    np.divide(totals[:, :classes], weights, out=shares, where=weights > 0, casting="same_kind")
    return Decision(shares, pixels)


def winners(shares: np.ndarray) -> np.ndarray:
    """Give the legend position that each row of (objects, classes) shares decides on.

    After the classes come unclassified, where more evidence is for no class than for any one, and
    nodata, for a row of NaN.
    """
    classes = shares.shape[1]
    positions = shares.argmax(axis=1)
    positions[1 - shares.sum(axis=1) > shares.max(axis=1)] = classes
    positions[np.isnan(shares[:, 0])] = classes + 1
    return positions


def _pool_window(
    features: Scene,
    objects: Scene,
    predictor: Predictor,
    wanted: np.ndarray,
    classes: int,
    window: Window,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """List, cell by cell, some object numbers and their sums of evidence, weight and pixels."""
    outer = window.padded(1, objects.grid.window)
    numbers = read_numbers(objects, outer)
    on_edge = _on_edge(numbers)[window.within(outer)]
    numbers = numbers[window.within(outer)]
    chosen = (numbers > 0) & wanted[numbers]
    if not chosen.any():
        return []

    read = predictor.load(features, window)
    side = _CELL_SIDE if chosen.mean() > 0.5 else _CELL_SIDE_FOR_FEW
    columns_of_classes = predictor.classifier.classes_.astype(np.uint32)
    found = []
    for cell in window.tiles(side, side):
        in_cell = chosen[cell.within(window)]
        if not in_cell.any():
            continue
        rows, columns = np.flatnonzero(in_cell.any(axis=1)), np.flatnonzero(in_cell.any(axis=0))
        part = Window.around(rows + cell.top, columns + cell.left)
        here = part.within(window)
        evidence, valid = _evidence(features, read, predictor, part)
        present, member = members(numbers[here] * (valid & chosen[here]))
        sums = np.zeros((len(present), classes + 2))
        _add_up(member, on_edge[here].copy(), evidence, columns_of_classes, sums)
        found.append((present, sums))
    return found


def _evidence(
    features: Scene, read: Reader, predictor: Predictor, part: Window
) -> tuple[np.ndarray, np.ndarray]:
    """Give the (trained classes, y, x) evidence of some pixels, and which of them are valid."""
    trained = len(predictor.classifier.classes_)
    if predictor.classifier.has_probabilities:
        found = predictor.label(features, read, part, ["probabilities"])
        index = found[INDEX][0]
        evidence = found["probabilities"]
        evidence[:, index == trained] = 0  # an unclassified pixel speaks for no class
    else:
        index = predictor.label(features, read, part)[INDEX][0]
        evidence = index == np.arange(trained)[:, None, None]
    return np.ascontiguousarray(evidence, np.float32), index <= trained


@in_place
def _add_up(
    member: np.ndarray,
    on_edge: np.ndarray,
    evidence: np.ndarray,
    columns: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each pixel's weighted evidence to some `columns` of its object's row of `sums`.

    The last two columns take its weight and its count.
    """
    for y in range(member.shape[0]):
        for x in range(member.shape[1]):
            if member[y, x] == NO_OBJECT:
                continue
            own, weight = sums[member[y, x]], EDGE_WEIGHT if on_edge[y, x] else 1.0
            for k in range(len(columns)):
                own[columns[k]] += weight * evidence[k, y, x]
            own[-2] += weight
            own[-1] += 1


def _on_edge(numbers: np.ndarray) -> np.ndarray:
    """Tell which pixels have another number above, below or beside them."""
    on_edge = np.zeros(numbers.shape, bool)
    down, across = numbers[1:] != numbers[:-1], numbers[:, 1:] != numbers[:, :-1]
    on_edge[1:] |= down
    on_edge[:-1] |= down
    on_edge[:, 1:] |= across
    on_edge[:, :-1] |= across
    return on_edge
