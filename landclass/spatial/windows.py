"""Weighted sums over windows. A sum is always taken in one order, so chunks never change it."""

import numpy as np

from landclass._util.jit import compiled, inlined

_NEGLIGIBLE = 1e-12  # tinier probabilities would become denormal numbers, which are slow


@inlined
def _add(total: np.ndarray, weight: float, values: np.ndarray) -> None:
    for x in range(len(total)):
        total[x] += weight * values[x]


@compiled
def window_sum(plane: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Write into `out` the weighted sum around each pixel of a (y, x) array.

    The same odd number of `weights` serves both axes. Beyond the edges, values count as 0.
    """
    height, width = plane.shape
    reach = len(weights) // 2
    padded = np.zeros(width + len(weights), plane.dtype)
    column_sums = padded[reach : reach + width]
    for y in range(height):
        column_sums[:] = 0
        for tap in range(max(reach - y, 0), min(len(weights), height + reach - y)):
            _add(column_sums, weights[tap], plane[y + tap - reach])
        out[y] = 0
        for tap in range(len(weights)):
            _add(out[y], weights[tap], padded[tap : tap + width])


def local_sums(shares: np.ndarray, shape: tuple[int, ...], weights: np.ndarray) -> np.ndarray:
    """Smooth (classes, pixels) shares on a grid of `shape`. NaN lends nothing, and stays."""
    invalid = np.isnan(shares[0])
    has_gaps = invalid.any()
    sums = np.empty_like(shares)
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
            wins = (summed_flat[at] > best[at]) & (label[at] < classes)
            label[at] = np.uint16(k) if wins else label[at]
            best[at] = summed_flat[at] if wins else best[at]
        if keep:
            for at in range(count):
                total[at] += summed_flat[at]
                plane[at] = summed_flat[at] if label[at] < classes else plane[at]
    if keep:
        for plane in planes:
            for at in range(count):
                plane[at] = plane[at] / total[at] if label[at] < classes else plane[at]
