"""Smoothing that stops at edges. A sum is always taken in one order, so chunks never change it."""

import numpy as np

from landclass._util.jit import compiled, in_place, inlined

_PLANES = 3
_RUN = 64  # rows are padded to a multiple of this, so that loops are vector instructions throughout
_LEAST_LIKENESS = np.float32(0.01)  # tinier weights would make denormal numbers, which are slow


@compiled
def guided_sums(
    shares: np.ndarray, guide: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """Write into `out` the weighted sums of (classes, y, x) `shares` over like neighbours.

    The sums run along the rows and then down the columns, with the same odd number of `weights`.
    Each time, a neighbour's weight is multiplied by ``(1 - d²)²``, where d is its distance in the
    (planes, y, x) `guide`, which has up to three planes. From a distance of 1 on it lends nothing.
    Nor does a pixel whose shares are NaN, and it stays NaN.
    """
    classes, height, width = shares.shape
    taps, reach = len(weights), len(weights) // 2
    padded = -(-width // _RUN) * _RUN
    # One row between margins that lend nothing
    row = np.zeros((classes, padded + taps), np.float32)
    row_guide = np.full((_PLANES, padded + taps), np.nan, np.float32)
    row_guide[len(guide) :] = 0
    # The sums along the latest rows, in a ring
    ring = np.zeros((classes, taps * padded), np.float32)
    ring_guide = np.zeros((_PLANES, taps * padded), np.float32)
    result = np.empty((classes, padded), np.float32)
    likeness = np.empty((taps, padded), np.float32)
    beside = np.arange(taps)
    for y in range(height + reach):
        if y < height:
            slot = y % taps * padded
            for k in range(classes):
                _copy(shares[k, y], shares[0, y], 0, row[k, reach:])
            for plane in range(len(guide)):
                _copy(guide[plane, y], shares[0, y], np.nan, row_guide[plane, reach:])
                _copy(guide[plane, y], shares[0, y], np.nan, ring_guide[plane, slot:])
            _weigh(row_guide, beside, reach, weights, likeness)
            _add_runs(row, beside, likeness, ring, slot)
        middle = y - reach
        if middle >= 0:
            top, bottom = max(middle - reach, 0), min(y + 1, height)
            starts = np.arange(top, bottom) % taps * padded
            _weigh(ring_guide, starts, middle - top, weights[top - middle + reach :], likeness)
            _add_runs(ring, starts, likeness, result, 0)
            for k in range(classes):
                _copy(result[k], shares[0, middle], np.nan, out[k, middle])


@inlined
def _copy(source: np.ndarray, mask: np.ndarray, fill: float, target: np.ndarray) -> None:
    """Copy as many values as `mask` has, with `fill` where that is NaN."""
    for at in range(len(mask)):
        value = source[at]
        target[at] = np.float32(fill) if np.isnan(mask[at]) else value


@in_place
def _weigh(
    guide: np.ndarray, starts: np.ndarray, middle: int, weights: np.ndarray, likeness: np.ndarray
) -> None:
    """Fill (taps, x) `likeness` for the runs of `guide` at `starts`, against the `middle` one."""
    own = starts[middle]
    own_a, own_b, own_c = guide[0, own:], guide[1, own:], guide[2, own:]
    for tap in range(len(starts)):
        at, weight, found = starts[tap], weights[tap], likeness[tap]
        a, b, c = guide[0, at:], guide[1, at:], guide[2, at:]
        for x in range(len(found)):
            gap_a, gap_b, gap_c = a[x] - own_a[x], b[x] - own_b[x], c[x] - own_c[x]
            near = np.float32(1) - gap_a * gap_a - gap_b * gap_b - gap_c * gap_c
            near = near if near > _LEAST_LIKENESS else np.float32(0)  # which NaN is not
            found[x] = weight * near * near


@in_place
def _add_runs(
    rows: np.ndarray, starts: np.ndarray, likeness: np.ndarray, out: np.ndarray, first: int
) -> None:
    """Sum each class's runs at `starts`, weighted by `likeness`, into `out` from `first` on."""
    count = likeness.shape[1]
    for k in range(len(rows)):
        total, row, tap = out[k, first:], rows[k], 0
        for x in range(count):
            total[x] = 0
        while tap + 3 <= len(starts):  # three at a time, so that `total` is seldom stored
            a, b, c = row[starts[tap] :], row[starts[tap + 1] :], row[starts[tap + 2] :]
            wa, wb, wc = likeness[tap], likeness[tap + 1], likeness[tap + 2]
            for x in range(count):
                total[x] = total[x] + wa[x] * a[x] + wb[x] * b[x] + wc[x] * c[x]
            tap += 3
        for rest in range(tap, len(starts)):
            run, weight = row[starts[rest] :], likeness[rest]
            for x in range(count):
                total[x] += weight[x] * run[x]
