"""Tracing the regions of a map row by row, holding only those that are still unfinished.

Each place where an outline turns, or meets another, is a vertex in a table. A vertex is linked to
the next one of its ring and, through a union-find, to its region's first vertex. Once the rows
have passed a region, its rings are read out and its vertices dropped. No polygon is ever cut, so
there are no seams to mend.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from landclass._util.jit import compiled, inlined

#: The label of a pixel that belongs to no polygon.
GAP = 65535

# The columns of the table. A twin is the other vertex where two pixels of a class touch by corners.
_X, _Y, _NEXT, _TWIN, _REGION, _LABEL = range(6)
# What is kept for each column of the map: the region of the last pixel, and the loose ends of
# the outlines that run down and up its left side.
_ABOVE, _DOWN, _UP = range(3)
_NORTH, _EAST, _SOUTH, _WEST = range(4)
_NONE = -1
_VERTICES = 1 << 19  # the table's first size


class Regions(NamedTuple):
    """Finished regions, in the ragged form that shapely takes."""

    #: The (column, row) of each ring's corners, shaped (points, 2). The rings are closed.
    points: np.ndarray
    #: Where each ring starts in `points`, and each region in the rings; then the ends.
    ring_starts: np.ndarray
    region_starts: np.ndarray
    labels: np.ndarray
    #: The sum of the weights of each region's pixels.
    weights: np.ndarray


class Tracer:
    """Takes a map's rows from top to bottom, and gives its regions, joined by their sides.

    Regions come in the order in which they end, however the rows are handed in. Outer rings run
    clockwise on a screen, or the other way with `reverse`.
    """

    def __init__(self, width: int, reverse: bool) -> None:
        self._reverse = reverse
        self._table = np.empty((max(_VERTICES, 16 * (width + 1)), 6), np.int32)
        self._weights = np.zeros(len(self._table), np.int64)
        self._count = self._row = 0
        self._last_labels = np.full(width + 1, GAP, np.uint16)
        self._columns = np.full((3, width + 1), _NONE, np.int32)

    def add(self, labels: np.ndarray, weights: np.ndarray) -> Iterator[Regions]:
        """Trace further (y, x) uint16 `labels`. With no rows of `weights`, each pixel weighs 1."""
        while len(labels):
            state = self._table, self._weights, self._count, self._columns, self._last_labels
            rows, self._count = _scan(labels, weights, self._row, *state)
            self._row += rows
            labels, weights = labels[rows:], weights[rows:]
            if len(labels):
                yield self._harvest()

    def finish(self) -> Iterator[Regions]:
        """Give all the regions that are left."""
        width = len(self._last_labels) - 1
        yield from self.add(np.full((1, width), GAP, np.uint16), np.empty((0, width), np.int64))
        yield self._harvest()

    def _harvest(self) -> Regions:
        table, weights = self._table[: self._count], self._weights[: self._count]
        is_open = _settle(table, weights, self._columns[_ABOVE])
        regions = Regions(*_read_rings(table, weights, is_open, self._reverse))
        self._count = _drop_finished(table, weights, is_open, self._columns)
        if 2 * self._count > len(self._table):
            self._table = np.concatenate([self._table, np.empty_like(self._table)])
            self._weights = np.concatenate([self._weights, np.zeros_like(self._weights)])
        return regions


@inlined
def _root(table: np.ndarray, vertex: int) -> int:
    while table[vertex, _REGION] != vertex:
        table[vertex, _REGION] = table[table[vertex, _REGION], _REGION]
        vertex = table[vertex, _REGION]
    return vertex


@compiled
def _scan(
    labels: np.ndarray,
    pixel_weights: np.ndarray,
    top: int,
    table: np.ndarray,
    weights: np.ndarray,
    count: int,
    columns: np.ndarray,
    above: np.ndarray,
) -> tuple[int, int]:
    """Add rows while the table has room. Return how many, and the new number of vertices."""
    height, width = labels.shape
    has_weights = len(pixel_weights) > 0
    for y in range(height):
        if count + 4 * (width + 1) > len(table):
            return y, count
        # The four pixels around the top-left corner of pixel x, and their regions
        nw = sw = np.int64(GAP)
        nw_region = sw_region = np.int64(_NONE)
        eastward = westward = _NONE  # the loose ends along this row's top
        for x in range(width + 1):
            ne, ne_region = np.int64(above[x]), np.int64(columns[_ABOVE, x])
            se = np.int64(labels[y, x]) if x < width else np.int64(GAP)
            if se == GAP:
                region = np.int64(_NONE)
            elif se == ne:
                region = ne_region
                if se == sw and se != nw:
                    one, other = _root(table, int(ne_region)), _root(table, int(sw_region))
                    table[max(one, other), _REGION] = min(one, other)
            elif se == sw:
                region = sw_region
            else:
                region = np.int64(count)  # named after the vertex that is made next

            is_straight = (nw == ne and sw == se) or (nw == sw and ne == se)
            if not is_straight:
                # Clockwise: an outline that arrives from the north has `nw` on its right, etc.
                around, regions = (nw, ne, se, sw), (nw_region, ne_region, region, sw_region)
                from_north, to_north = columns[_DOWN, x], columns[_UP, x]
                from_west, to_west = eastward, westward
                first = count
                for arrival in _SOUTH, _WEST, _NORTH, _EAST:
                    label = around[arrival]
                    if label == GAP or label == around[(arrival + 1) & 3]:
                        continue
                    departure = (arrival - 1) & 3
                    while around[departure] == label:
                        departure = (departure - 1) & 3
                    vertex = table[count]
                    vertex[_X], vertex[_Y] = x, top + y
                    vertex[_REGION], vertex[_LABEL] = regions[arrival], label
                    vertex[_NEXT] = vertex[_TWIN] = _NONE
                    weights[count] = 0
                    for other in range(first, count):
                        if table[other, _LABEL] == label:
                            vertex[_TWIN], table[other, _TWIN] = other, count

                    if arrival == _NORTH:
                        table[from_north, _NEXT] = count
                    elif arrival == _WEST:
                        table[from_west, _NEXT] = count
                    elif arrival == _EAST:
                        westward = count
                    else:
                        columns[_UP, x] = count
                    if departure == _NORTH:
                        vertex[_NEXT] = to_north
                    elif departure == _WEST:
                        vertex[_NEXT] = to_west
                    elif departure == _EAST:
                        eastward = count
                    else:
                        columns[_DOWN, x] = count
                    count += 1

            if se != GAP:
                weights[region] += pixel_weights[y, x] if has_weights else 1
            above[x], columns[_ABOVE, x] = se, region
            nw, nw_region, sw, sw_region = ne, ne_region, se, region
    return height, count


@compiled
def _settle(table: np.ndarray, weights: np.ndarray, last_regions: np.ndarray) -> np.ndarray:
    """Point vertices and weights at their regions' first vertices. Mark the regions that go on."""
    for vertex in range(len(table)):
        root = table[table[vertex, _REGION], _REGION]  # an earlier vertex, so settled already
        table[vertex, _REGION] = root
        if root != vertex:
            weights[root] += weights[vertex]
            weights[vertex] = 0
    is_open = np.zeros(len(table), np.bool_)
    for region in last_regions:
        if region != _NONE:
            is_open[table[region, _REGION]] = True
    return is_open


@compiled
def _read_rings(
    table: np.ndarray, weights: np.ndarray, is_open: np.ndarray, reverse: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Read out the finished regions, as the fields of `Regions`."""
    # Chain each region's vertices in order. Going backwards meets the regions as they end.
    head = np.full(len(table), _NONE, np.int32)
    later = np.empty(len(table), np.int32)
    roots = np.empty(len(table), np.int32)
    found = vertices = 0
    for vertex in range(len(table) - 1, -1, -1):
        root = table[vertex, _REGION]
        if not is_open[root]:
            if head[root] == _NONE:
                roots[found] = root
                found += 1
            later[vertex], head[root] = head[root], vertex
            vertices += 1

    most_rings = vertices // 4
    points = np.empty((vertices + most_rings, 2), np.int32)
    ring_starts = np.zeros(most_rings + 1, np.int64)
    region_starts = np.zeros(found + 1, np.int64)
    labels, totals = np.empty(found, np.int64), np.empty(found, np.int64)
    seen = np.zeros(len(table), np.bool_)
    end = rings = 0
    for number in range(found):
        root = roots[found - 1 - number]
        labels[number], totals[number] = table[root, _LABEL], weights[root]
        start = root  # the first vertex lies on the outer ring
        while start != _NONE:
            if not seen[start]:
                vertex = start
                while True:
                    points[end, 0], points[end, 1] = table[vertex, _X], table[vertex, _Y]
                    end += 1
                    if seen[vertex]:
                        break
                    seen[vertex] = True
                    # A valid ring never touches itself: where a region does, change sides.
                    twin = table[vertex, _TWIN]
                    if twin != _NONE and table[twin, _REGION] == root:
                        vertex = twin
                    vertex = table[vertex, _NEXT]
                if reverse:
                    _reverse(points, ring_starts[rings], end - 1)
                rings += 1
                ring_starts[rings] = end
            start = later[start]
        region_starts[number + 1] = rings
    return points[:end], ring_starts[: rings + 1], region_starts, labels, totals


@inlined
def _reverse(points: np.ndarray, first: int, last: int) -> None:
    for step in range((last - first + 1) // 2):
        one, other = first + step, last - step
        for axis in range(2):
            points[one, axis], points[other, axis] = points[other, axis], points[one, axis]


@compiled
def _drop_finished(
    table: np.ndarray, weights: np.ndarray, is_open: np.ndarray, columns: np.ndarray
) -> int:
    """Move the vertices of unfinished regions to the table's start, and return their number."""
    moved_to = np.full(len(table) + 1, _NONE, np.int32)  # the last entry keeps _NONE as it is
    kept = 0
    for vertex in range(len(table)):
        if is_open[table[vertex, _REGION]]:
            moved_to[vertex] = kept
            for column in range(table.shape[1]):
                table[kept, column] = table[vertex, column]
            weights[kept] = weights[vertex]
            kept += 1
    for vertex in range(kept):
        for link in _NEXT, _TWIN, _REGION:
            table[vertex, link] = moved_to[table[vertex, link]]
    for row in columns:
        for x in range(len(row)):
            row[x] = moved_to[row[x]]
    return kept
