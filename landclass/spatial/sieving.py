"""The sieve, on (y, x) uint16 labels. Labels of `classes` and above neither vote nor change."""

from collections.abc import Sequence

import numpy as np

from landclass._util.jit import compiled, inlined

#: The label of a pixel whose outcome depends on pixels beyond the array.
UNDECIDED = 65535

_MOST_RINGS = 1000
#: Areas add up as whole numbers, so that their order never matters. This many make a large region.
_LARGE_AREA = 1 << 30
_UNKNOWN, _SMALL, _LARGE, _NO_CLASS, _QUEUED = range(5)


def sieve(
    labels: np.ndarray,
    classes: int,
    size: int,
    shares: np.ndarray | None = None,
    cut: Sequence[bool] = (False, False, False, False),
) -> np.ndarray:
    """Let large regions, joined by their sides, grow into smaller ones.

    They grow by one ring of pixels at a time, for at most `size` rings and never more than 1,000.

    Parameters
    ----------
    labels, classes
        The (y, x) labels, and the number of them that are classes.
    size
        A region of this many pixels is large.
    shares
        Each pixel's share of the area that also makes a region large, shaped (y, x).
    cut
        Whether the map goes on beyond the top, left, bottom and right edge. Pixels that this
        could change come back as `UNDECIDED`.
    """
    padded = np.pad(labels, 1, constant_values=classes)
    state = (padded >= classes).astype(np.uint8) * _NO_CLASS
    areas = np.empty(0, np.int32)
    if shares is not None:
        areas = np.pad(np.ceil(np.minimum(shares, 1) * _LARGE_AREA).astype(np.int32), 1).ravel()
    height, width = padded.shape
    flat = padded.ravel(), state.ravel(), width
    _mark_regions(*flat, size, areas)

    along, down = np.arange(width), np.arange(height) * width
    edges = along + width, down + 1, along + (height - 2) * width, down + width - 2
    for edge, is_cut in zip(edges, cut):
        if is_cut:
            _mark_undecided(*flat, size, edge)
    _grow(*flat, min(size, _MOST_RINGS), np.flatnonzero(state == _SMALL))
    return padded[1:-1, 1:-1]


@compiled
def _mark_regions(
    labels: np.ndarray, state: np.ndarray, width: int, size: int, areas: np.ndarray
) -> None:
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
        done, found, area = 0, 1, 0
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
            if len(areas):
                area += areas[region[done]]
            done += 1
            large |= found >= size or area >= _LARGE_AREA
        if large:
            for member in range(found):
                state[region[member]] = _LARGE


@compiled
def _mark_undecided(
    labels: np.ndarray, state: np.ndarray, width: int, size: int, edge: np.ndarray
) -> None:
    """Label the small regions on an edge `UNDECIDED`. They then grow as large ones do."""
    region = np.empty(size + 4, np.int64)
    for at in edge:
        if state[at] != _SMALL:
            continue
        label = labels[at]
        region[0] = at
        labels[at] = UNDECIDED
        done, found = 0, 1
        while done < found:
            state[region[done]] = _LARGE
            for step in -width, -1, 1, width:
                near = region[done] + step
                if labels[near] == label:
                    labels[near] = UNDECIDED
                    region[found] = near
                    found += 1
            done += 1


@inlined
def _commonest_large(labels: np.ndarray, state: np.ndarray, at: int, width: int) -> int:
    """Return the commonest label of the four neighbours in large regions, or -1."""
    best, most = -1, 0
    for step in -width, -1, 1, width:
        if state[at + step] == _LARGE:
            label, votes = np.int64(labels[at + step]), 0
            for other in -width, -1, 1, width:
                votes += (state[at + other] == _LARGE) & (labels[at + other] == label)
            if label == UNDECIDED:
                votes = 5  # more than any class can get
            if votes > most or (votes == most and label < best):
                best, most = int(label), votes
    return best


@compiled
def _grow(labels: np.ndarray, state: np.ndarray, width: int, rings: int, small: np.ndarray) -> None:
    """Relabel the `small` pixels in place, ring by ring. That array is reused as the queue."""
    queue, start, end = small, 0, 0
    for at in small:
        touches_large = False
        for step in -width, -1, 1, width:
            touches_large |= state[at + step] == _LARGE
        if touches_large:
            state[at] = _QUEUED
            queue[end] = at
            end += 1
    for _ in range(rings):
        ring = queue[start:end]
        start = end
        for at in ring:
            labels[at] = _commonest_large(labels, state, at, width)
        for at in ring:
            state[at] = _LARGE
            for step in -width, -1, 1, width:
                if state[at + step] == _SMALL:
                    state[at + step] = _QUEUED
                    queue[end] = at + step
                    end += 1
