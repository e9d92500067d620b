"""Weighted sums over windows. A sum is always taken in one order, so chunks never change it."""

import numpy as np

from landclass._util.jit import compiled, in_place, inlined
from landclass.spatial.guided import guided_sums

_NEGLIGIBLE = 1e-12  # tinier probabilities would become denormal numbers, which are slow


@inlined
def _add_taps(
    total: np.ndarray, weights: np.ndarray, values: np.ndarray, start: int, step: int
) -> None:
    """Set `total` to the weighted sum of runs of `values`, each `step` after the last."""
    count, tap = len(total), 0
    for x in range(count):
        total[x] = 0
    while tap + 4 <= len(weights):  # four at a time, so that `total` is seldom stored
        at = start + tap * step
        a, b, c, d = (
            values[at:],
            values[at + step :],
            values[at + 2 * step :],
            values[at + 3 * step :],
        )
        wa, wb, wc, wd = weights[tap], weights[tap + 1], weights[tap + 2], weights[tap + 3]
        for x in range(count):
            total[x] = total[x] + wa * a[x] + wb * b[x] + wc * c[x] + wd * d[x]
        tap += 4
    if tap + 3 == len(weights):
        at = start + tap * step
        a, b, c = values[at:], values[at + step :], values[at + 2 * step :]
        wa, wb, wc = weights[tap], weights[tap + 1], weights[tap + 2]
        for x in range(count):
            total[x] = total[x] + wa * a[x] + wb * b[x] + wc * c[x]
        tap += 3
    for rest in range(tap, len(weights)):
        run, weight = values[start + rest * step :], weights[rest]
        for x in range(count):
            total[x] += weight * run[x]


@in_place
def _sum_rows(flat: np.ndarray, weights: np.ndarray, padded: np.ndarray, out: np.ndarray) -> None:
    height, width = out.shape
    reach = len(weights) // 2
    for y in range(height):
        first, last = max(reach - y, 0), min(len(weights), height + reach - y)
        top = (y + first - reach) * width
        _add_taps(padded[reach : reach + width], weights[first:last], flat, top, width)
        _add_taps(out[y], weights, padded, 0, 1)


@compiled
def window_sum(plane: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Write into `out` the weighted sum around each pixel of a (y, x) array.

    The same odd number of `weights` serves both axes. Beyond the edges, values count as 0.
    """
    padded = np.zeros(plane.shape[1] + len(weights), plane.dtype)
    _sum_rows(plane.ravel(), weights, padded, out)


@compiled
def window_mean(plane: np.ndarray, weights: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Give the weighted mean around each pixel of a (y, x) array, over the valid pixels.

    `total` is the `window_sum` of 1 for each valid pixel, and NaN at the others.
    """
    known, mean = np.empty_like(total), np.empty_like(total)
    values, totals, known_flat, means = plane.ravel(), total.ravel(), known.ravel(), mean.ravel()
    for at in range(len(values)):
        value = values[at]
        known_flat[at] = np.float32(0) if np.isnan(totals[at]) else value
    window_sum(known, weights, mean)
    for at in range(len(means)):
        means[at] /= totals[at]
    return mean


@compiled
def square_moment(plane: np.ndarray, size: int, deviation: bool) -> np.ndarray:
    """Give the mean, or the standard `deviation`, in a square of `size` around each (y, x) pixel.

    NaN lends nothing, and stays. The sums are in float64, since a variance is their difference.
    """
    values = plane.ravel()
    valid, known = np.empty(plane.shape, np.float32), np.empty(plane.shape)
    is_valid, knowns = valid.ravel(), known.ravel()
    for at in range(len(values)):
        is_valid[at] = not np.isnan(values[at])
        knowns[at] = 0 if np.isnan(values[at]) else values[at]
    count, mean = np.empty_like(valid), np.empty_like(known)
    counts, means = count.ravel(), mean.ravel()
    window_sum(valid, np.ones(size, np.float32), count)
    window_sum(known, np.ones(size), mean)
    for at in range(len(means)):
        means[at] = means[at] / counts[at] if is_valid[at] else np.nan
        knowns[at] *= knowns[at]
    if not deviation:
        return mean
    spread = np.empty_like(known)
    spreads = spread.ravel()
    window_sum(known, np.ones(size), spread)
    for at in range(len(means)):
        variance = spreads[at] / counts[at] - means[at] * means[at]
        spreads[at] = np.sqrt(0.0 if variance < 0 else variance)
    return spread


def local_sums(
    shares: np.ndarray,
    shape: tuple[int, ...],
    weights: np.ndarray,
    guide: np.ndarray | None = None,
) -> np.ndarray:
    """Smooth (classes, pixels) shares on a grid of `shape`. NaN lends nothing, and stays.

    With a (planes, pixels) `guide`, the smoothing stops at edges, as in `guided_sums`. The sums
    are then scaled so that a line three pixels wide keeps its shares. A field gets more.
    """
    sums = np.empty_like(shares)
    if guide is not None:
        grids = -1, *shape
        weight_of_a_line = weights.sum() * np.sort(weights)[-3:].sum()
        weights = weights / np.sqrt(weight_of_a_line)
        guided_sums(shares.reshape(grids), guide.reshape(grids), weights, sums.reshape(grids))
        return sums
    invalid = np.isnan(shares[0])
    has_gaps = invalid.any()
    for plane, out in zip(shares, sums):
        known = np.where(invalid, np.float32(0), plane) if has_gaps else plane
        window_sum(known.reshape(shape), weights, out.reshape(shape))
    if has_gaps:
        sums[:, invalid] = np.nan
    return sums


@compiled
def smooth(probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray, keep: bool) -> None:
    """Relabel (y, x) `labels` in place, by smoothed (class, y, x) `probabilities`.

    With `keep`, the smoothed probabilities replace the given ones. Pixels of no class lend nothing
    to their neighbours, and stay as they are.
    """
    classes, count = len(probabilities), labels.size
    own = np.empty(labels.shape, np.float32)
    summed = np.empty(labels.shape, np.float32)
    best = np.zeros(count, np.float32)
    total = np.zeros(count, np.float32)
    winner = np.zeros(count, np.uint16)
    # Loops over flat views, with selects in place of branches, compile to vector instructions.
    label = labels.reshape(-1)
    own_flat = own.reshape(-1)
    summed_flat = summed.reshape(-1)
    planes = probabilities.reshape(classes, count)
    for k in range(classes):
        plane = planes[k]
        for at in range(count):
            share = plane[at]
            own_flat[at] = share if (label[at] < classes) & (share > _NEGLIGIBLE) else np.float32(0)
        window_sum(own, weights, summed)
        for at in range(count):
            share, so_far = summed_flat[at], best[at]
            winner[at] = max(winner[at], np.uint16(k * (share > so_far)))
            best[at] = max(so_far, share)
        if keep:
            for at in range(count):
                total[at] += summed_flat[at]
                plane[at] = summed_flat[at] if label[at] < classes else plane[at]
    for at in range(count):
        label[at] = winner[at] if (label[at] < classes) & (best[at] > 0) else label[at]
    if keep:
        for plane in planes:
            for at in range(count):
                plane[at] = plane[at] / total[at] if label[at] < classes else plane[at]
