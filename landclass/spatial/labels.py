"""Filters on (y, x) uint16 labels. Labels of `classes` and above neither vote nor change."""

import numpy as np

from landclass._util.jit import compiled, inlined

_UNKNOWN, _SMALL, _LARGE, _NO_CLASS = range(4)


@compiled
def majority(labels: np.ndarray, classes: int, radius: int) -> np.ndarray:
    """Give each pixel the commonest class within `radius` rows and columns of it.

    In a tie a pixel keeps its own class, or else takes the first.
    """
    height, width = labels.shape
    out = labels.copy()
    alike = np.empty(width, np.uint16)  # along a row: the pixels of each square like its centre
    votes = np.zeros(classes + 2, np.int32)
    for y in range(height):
        top, bottom = max(y - radius, 0), min(y + radius + 1, height)
        alike[:] = 0
        for row in range(top, bottom):
            for shift in range(max(-radius, 1 - width), min(radius + 1, width)):
                start, end = max(-shift, 0), min(width - shift, width)
                own = labels[y, start:end]
                other = labels[row, start + shift : end + shift]
                count = alike[start:end]
                for x in range(len(count)):
                    count[x] += own[x] == other[x]
        votes[:] = 0
        left = right = 0  # the columns that `votes` counts
        for x in range(width):
            if 2 * alike[x] >= (2 * radius + 1) ** 2 or labels[y, x] >= classes:
                continue  # nearly all pixels: their own class holds over half of the square
            start, end = max(x - radius, 0), min(x + radius + 1, width)
            for row in range(top, bottom):
                for column in range(left, min(right, start)):
                    votes[labels[row, np.uint64(column)]] -= 1
                for column in range(max(right, start), end):
                    votes[labels[row, np.uint64(column)]] += 1
            left, right = start, end
            best = labels[y, x]
            for label in range(classes):
                if votes[label] > votes[best]:
                    best = np.uint16(label)
            out[y, x] = best
    return out


def sieve(labels: np.ndarray, classes: int, size: int) -> np.ndarray:
    """Let regions of at least `size` pixels, joined by their sides, grow into smaller ones.

    They grow by one ring of pixels at a time, for at most `size` rings.
    """
    padded = np.pad(labels, 1, constant_values=classes)
    state = (padded >= classes).astype(np.uint8) * _NO_CLASS
    arguments = padded.ravel(), state.ravel(), padded.shape[1], size
    _mark_regions(*arguments)
    _grow(*arguments, np.flatnonzero(state == _SMALL))
    return padded[1:-1, 1:-1]


@compiled
def _mark_regions(labels: np.ndarray, state: np.ndarray, width: int, size: int) -> None:
    """Mark pixels small or large, by a flood fill that stops once a region is large."""
    region = np.empty(size + 4, np.int64)
    for at in range(len(labels)):
        if state[at] != _UNKNOWN:
            continue
        if labels[at] == labels[at - 1] or labels[at] == labels[at - width]:
            state[at] = _LARGE  # a small region would have been filled whole
            continue
        region[0] = at
        state[at] = _SMALL
        done, found = 0, 1
        large = False
        while done < found and not large:
            for step in -width, -1, 1, width:
                near = region[done] + step
                if labels[near] == labels[at]:
                    large |= state[near] == _LARGE
                    if state[near] == _UNKNOWN:
                        region[found] = near
                        state[near] = _SMALL
                        found += 1
            done += 1
            large |= found >= size
        if large:
            for member in range(found):
                state[region[member]] = _LARGE


@inlined
def _commonest_large(labels: np.ndarray, state: np.ndarray, at: int, width: int) -> int:
    """Return the commonest label of the four neighbours in large regions, or -1."""
    best, most = -1, 0
    for step in -width, -1, 1, width:
        if state[at + step] == _LARGE:
            label, votes = np.int64(labels[at + step]), 0
            for other in -width, -1, 1, width:
                votes += (state[at + other] == _LARGE) & (labels[at + other] == label)
            if votes > most or (votes == most and label < best):
                best, most = int(label), votes
    return best


@compiled
def _grow(
    labels: np.ndarray, state: np.ndarray, width: int, rings: int, waiting: np.ndarray
) -> None:
    """Relabel the `waiting` pixels in place, ring by ring, from their large neighbours."""
    taken = np.empty(len(waiting), np.int32)
    for _ in range(rings):
        for n in range(len(waiting)):
            taken[n] = _commonest_large(labels, state, waiting[n], width)
        left = 0
        for n in range(len(waiting)):
            if taken[n] < 0:
                waiting[left] = waiting[n]
                left += 1
            else:
                labels[waiting[n]] = taken[n]
                state[waiting[n]] = _LARGE
        if left == len(waiting):
            return
        waiting = waiting[:left]
