"""Describing each object as a whole: the mean and spread of its features, and its shape.

Every sum is one of whole numbers, so it does not depend on the windows or on their order. For
that, a first pass finds each object's corner and its range of each feature, and a second sums the
pixels' distances from that corner and their steps within those ranges.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from landclass._util.jit import compiled
from landclass.engine.compute import Compute
from landclass.grid import Window
from landclass.objects.base import read_numbers
from landclass.objects.members import NO_OBJECT, members
from landclass.objects.shape import POWERS, SHAPE, measure_shapes
from landclass.scenes.scene import Scene

# An object's range of a feature has this many steps, whose squares int64 sums for 2**31 pixels.
_STEPS = 2**16
_ROWS_AT_ONCE = 2**14
_WORKING_BYTES = 40  # for each pixel of a window: its number and its position, and their hash table
# The columns of the counts.
_AREA, _VALID, _SIDES, _CORNERS = range(4)


@dataclass(frozen=True)
class Description:
    """What is measured of every object. Row n is object number n, and row 0 is empty.

    Attributes
    ----------
    planes
        The features that were summed.
    mean, spread : (count + 1, planes) float32 array
        The mean and standard deviation of the valid pixels, or NaN if there is none.
    shape : (count + 1, 10) float32 array
        The measures in `SHAPE`, from all pixels: a cloud does not change an object's shape.
    pixels : (count + 1,) array of int
        How many pixels are valid in every plane.
    """

    planes: Sequence[str]
    mean: np.ndarray
    spread: np.ndarray
    shape: np.ndarray
    pixels: np.ndarray


def describe(
    objects: Scene, count: int, features: Scene, planes: Sequence[str], compute: Compute
) -> Description:
    """Measure the objects with numbers up to `count`, in some planes of a scene on their grid."""
    size = features.window_shape(compute, planes, _WORKING_BYTES, objects.halo + 1)
    windows = list(features.grid.window.tiles(*size))
    # Each object's top and left, and then its least and greatest value in each plane.
    low = np.full((count + 1, 2 + len(planes)), np.inf, np.float32)
    high = np.full_like(low, -np.inf)
    present: dict[Window, np.ndarray] = {}

    def widen(window: Window, found: tuple[np.ndarray, ...]) -> None:
        numbers, own_low, own_high = found
        low[numbers] = np.minimum(low[numbers], own_low)
        high[numbers] = np.maximum(high[numbers], own_high)
        if len(numbers):
            present[window] = numbers

    compute.each(partial(_ranges, objects, features, planes), windows, widen, "Finding objects")

    counts = np.zeros((count + 1, 4), np.int64)
    moments = np.zeros((count + 1, len(POWERS)))
    steps = np.zeros((count + 1, 2, len(planes)), np.int64)

    def add(item: tuple[Window, np.ndarray, np.ndarray], found: tuple[np.ndarray, ...]) -> None:
        for total, own in zip((counts, moments, steps), found):
            total[present[item[0]]] += own

    items = [
        (window, low[present[window]], high[present[window]])
        for window in windows
        if window in present
    ]
    compute.each(partial(_sums, objects, features, planes), items, add, "Measuring objects")
    del items
    return _describe_sums(planes, low[:, 2:], high[:, 2:], counts, moments, steps)


def _describe_sums(
    planes: Sequence[str],
    low: np.ndarray,
    high: np.ndarray,
    counts: np.ndarray,
    moments: np.ndarray,
    steps: np.ndarray,
) -> Description:
    mean, spread = np.full((2, *low.shape), np.nan, np.float32)
    shape = np.full((len(counts), len(SHAPE)), np.nan, np.float32)
    for start in range(0, len(counts), _ROWS_AT_ONCE):
        rows = start + np.flatnonzero(counts[start : start + _ROWS_AT_ONCE, _AREA])
        borders = counts[rows][:, [_SIDES, _CORNERS]]
        shape[rows] = measure_shapes(counts[rows, _AREA], moments[rows], borders)
        rows = rows[counts[rows, _VALID] > 0]
        step = (high[rows].astype(float) - low[rows]) / _STEPS
        first, second = (steps[rows, power] / counts[rows, _VALID, None] for power in (0, 1))
        mean[rows] = low[rows] + step * first
        spread[rows] = step * np.sqrt(np.maximum(second - first**2, 0))
    return Description(planes, mean, spread, shape, counts[:, _VALID].copy())


def _ranges(
    objects: Scene, features: Scene, planes: Sequence[str], window: Window
) -> tuple[np.ndarray, ...]:
    """Give a window's objects, with their lowest and highest rows, columns and values."""
    present, position = members(read_numbers(objects, window))
    low = np.full((len(present), 2 + len(planes)), np.inf, np.float32)
    high = np.full_like(low, -np.inf)
    if len(present):
        for strip, values in features.read_strips(window, planes):
            own = np.ascontiguousarray(position[*strip.within(window)])
            _widen(own, np.ascontiguousarray(values, np.float32), strip.top, strip.left, low, high)
    return present, low, high


def _sums(
    objects: Scene,
    features: Scene,
    planes: Sequence[str],
    item: tuple[Window, np.ndarray, np.ndarray],
) -> tuple[np.ndarray, ...]:
    """Give the counts, the moments and the sums of steps of a window's objects."""
    window, low, high = item
    framed = Window(window.top - 1, window.left - 1, window.bottom + 1, window.right + 1)
    on_scene = window.padded(1, features.grid.window)
    numbers = np.zeros(framed.shape, np.int64)
    numbers[*on_scene.within(framed)] = read_numbers(objects, on_scene)
    _, position = members(numbers[1:-1, 1:-1])

    counts = np.zeros((len(low), 4), np.int64)
    moments = np.zeros((len(low), len(POWERS)))
    steps = np.zeros((len(low), 2, len(planes)), np.int64)
    _sum_shapes(numbers, position, window.top, window.left, low, counts, moments)
    for strip, values in features.read_strips(window, planes):
        own = np.ascontiguousarray(position[*strip.within(window)])
        _sum_steps(own, np.ascontiguousarray(values, np.float32), low, high, counts, steps)
    return counts, moments, steps


@compiled
def _is_valid(values: np.ndarray, y: int, x: int) -> bool:
    for plane in range(len(values)):  # noqa: SIM110, since numba has no `all` of a generator
        if not np.isfinite(values[plane, y, x]):
            return False
    return True


@compiled
def _widen(
    position: np.ndarray, values: np.ndarray, top: int, left: int, low: np.ndarray, high: np.ndarray
) -> None:
    for y in range(position.shape[0]):
        for x in range(position.shape[1]):
            at = position[y, x]
            if at == NO_OBJECT:
                continue
            low[at, 0] = min(low[at, 0], top + y)
            low[at, 1] = min(low[at, 1], left + x)
            if _is_valid(values, y, x):
                for plane in range(len(values)):
                    low[at, 2 + plane] = min(low[at, 2 + plane], values[plane, y, x])
                    high[at, 2 + plane] = max(high[at, 2 + plane], values[plane, y, x])


@compiled
def _sum_shapes(
    framed: np.ndarray,
    position: np.ndarray,
    top: int,
    left: int,
    low: np.ndarray,
    counts: np.ndarray,
    moments: np.ndarray,
) -> None:
    """`framed` holds the objects' numbers, with one more pixel on every side than `position`."""
    for y in range(position.shape[0]):
        for x in range(position.shape[1]):
            at = position[y, x]
            if at == NO_OBJECT:
                continue
            counts[at, _AREA] += 1
            for down in range(3):
                for across in range(3):
                    if framed[y + down, x + across] != framed[y + 1, x + 1]:
                        counts[at, _SIDES if down == 1 or across == 1 else _CORNERS] += 1
            # float64 holds these whole numbers exactly for an object up to 2,000 pixels across.
            row, column = top + y - np.float64(low[at, 0]), left + x - np.float64(low[at, 1])
            of_row = 1.0, row, row * row, row * row * row
            of_column = 1.0, column, column * column, column * column * column
            for moment in range(len(POWERS)):
                moments[at, moment] += of_row[POWERS[moment][0]] * of_column[POWERS[moment][1]]


@compiled
def _sum_steps(
    position: np.ndarray,
    values: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    counts: np.ndarray,
    steps: np.ndarray,
) -> None:
    for y in range(position.shape[0]):
        for x in range(position.shape[1]):
            at = position[y, x]
            if at == NO_OBJECT or not _is_valid(values, y, x):
                continue
            counts[at, _VALID] += 1
            for plane in range(len(values)):
                least = np.float64(low[at, 2 + plane])
                span = high[at, 2 + plane] - least
                if span > 0:
                    step = np.int64((values[plane, y, x] - least) / span * _STEPS + 0.5)
                    steps[at, 0, plane] += step
                    steps[at, 1, plane] += step * step
