"""Weighted sums over windows. A sum is always taken in one order, so chunks never change it."""

import numpy as np

from landclass._util.jit import compiled, inlined


@inlined
def _add(total: np.ndarray, weight: float, values: np.ndarray) -> None:
    for x in range(len(total)):
        total[x] += weight * values[x]


@compiled
def window_sum(plane: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """The same odd run of weights along both axes; there is nothing beyond the edges."""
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


@compiled
def smooth(probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray, keep: bool) -> None:
    """Relabel (y, x) labels by smoothed (class, y, x) probabilities, and with `keep` store those.

    Pixels of no class lend nothing to their neighbours, and stay as they are.
    """
    classes, count = len(probabilities), labels.size
    own, summed = np.empty(labels.shape, np.float32), np.empty(labels.shape, np.float32)
    best, total = np.zeros(count, np.float32), np.zeros(count, np.float32)
    label, own_flat, summed_flat = labels.reshape(-1), own.reshape(-1), summed.reshape(-1)
    planes = probabilities.reshape(classes, count)
    for k in range(classes):
        plane = planes[k]
        for at in range(count):
            share = plane[at]  # the tiniest would become denormal numbers, which are slow
            own_flat[at] = share if (label[at] < classes) & (share > 1e-12) else np.float32(0)
        window_sum(own, weights, summed)
        for at in range(count):
            wins = (summed_flat[at] > best[at]) & (label[at] < classes)
            label[at] = np.uint16(k) if wins else label[at]
            best[at] = summed_flat[at] if wins else best[at]
        for at in range(count * keep):
            total[at] += summed_flat[at]
            plane[at] = summed_flat[at] if label[at] < classes else plane[at]
    for plane in planes:
        for at in range(count * keep):
            plane[at] = plane[at] / total[at] if label[at] < classes else plane[at]
