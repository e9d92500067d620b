"""Units: the groups of labelled pixels that a fold or an interval may treat as independent."""

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components
lazy from scipy.spatial import KDTree

type Pairs = tuple[np.ndarray, np.ndarray]

#: A polygon of no more pixels than this stands for a point, as a buffered point does.
POINT_LIKE_PIXELS = 9

_LINK_DISTANCES = 1.5, 2, 3, 4, 6, 8, 11, 15, 20  # pixels
_WIDER = 1.5
_NEIGHBOURS = 8
_POINTS_AT_ONCE = 50_000
_FEWEST_CLUSTERS = 3
#: At a gap, linking has made so many times more joins than a wider distance adds, and at least
#: this share of the clusters survives the wider distance.
_GAP_FACTOR = 3
_LEAST_STABILITY = 0.5


def linked(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    """Number the groups of `size` things, of which each `first` and `second` belong together."""
    if not len(first):
        return np.arange(size)
    links = coo_array((np.ones(len(first)), (first, second)), (size, size))
    _, groups = connected_components(links, directed=False)
    return groups


def neighbouring_patches(
    rows: np.ndarray, columns: np.ndarray, labels: np.ndarray, patches: np.ndarray
) -> Pairs:
    """Find the pairs of patches of one class that belong to one unit.

    They do if they share a pixel or a pixel's side, or if they are points of one cluster. Every
    argument has one entry for each labelled pixel.
    """
    first, second = _touching(rows, columns, labels, patches)
    small = np.flatnonzero(np.bincount(patches)[patches] <= POINT_LIKE_PIXELS)
    if np.count_nonzero(np.bincount(patches[small])) > _FEWEST_CLUSTERS:
        near, far = _clustered(np.column_stack([rows[small], columns[small]]))
        first = np.concatenate([first, small[near]])
        second = np.concatenate([second, small[far]])
    joins = (labels[first] == labels[second]) & (patches[first] != patches[second])
    return patches[first[joins]], patches[second[joins]]


def _touching(
    rows: np.ndarray, columns: np.ndarray, labels: np.ndarray, patches: np.ndarray
) -> Pairs:
    """Pair each pixel with the next of its class in its row, and in its column, if they touch."""
    first, second = [], []
    for line, along in (rows, columns), (columns, rows):
        order = np.lexsort((along, line, labels))
        touch = (np.diff(line[order]) == 0) & (np.abs(np.diff(along[order])) <= 1)
        touch &= np.diff(patches[order]) != 0  # within a patch, nearly all pixels do
        first.append(order[:-1][touch])
        second.append(order[1:][touch])
    return np.concatenate(first), np.concatenate(second)


def _clustered(points: np.ndarray) -> Pairs:
    """Pair the neighbours within each cluster of (n, 2) points. Scattered points get no pairs.

    Points form clusters if there is a gap between the distances within groups and those between
    groups: linking at some distance joins many points, and half as much again joins few more.
    """
    count = len(points)
    neighbours, gaps = _nearest(points)
    wider_distances = [_WIDER * distance for distance in _LINK_DISTANCES]

    # How many groups there are at each distance, as ever longer links join them
    groups, shorter = np.arange(count), -1.0
    clusters: dict[float, int] = {}
    for distance in sorted({*_LINK_DISTANCES, *wider_distances}):
        first, rank = np.nonzero((gaps > shorter) & (gaps <= distance))
        so_far = int(groups.max()) + 1
        groups = linked(groups[first], groups[neighbours[first, rank]], so_far)[groups]
        sizes = np.bincount(groups)
        if len(sizes) < _FEWEST_CLUSTERS or sizes.max() > count / 2:
            break  # they are no separate clusters, now or at any longer distance
        clusters[distance], shorter = len(sizes), distance

    best_distance, best_stability = -1.0, 0.0
    for distance, wider in zip(_LINK_DISTANCES, wider_distances):
        if wider not in clusters:
            break
        joins, further_joins = count - clusters[distance], clusters[distance] - clusters[wider]
        stability = clusters[wider] / clusters[distance]
        joins_many = joins >= max(_GAP_FACTOR * (further_joins + 1), count / 4)
        if joins_many and stability >= _LEAST_STABILITY and stability > best_stability:
            best_distance, best_stability = distance, stability
    first, rank = np.nonzero(gaps <= best_distance)
    return first, neighbours[first, rank]


def _nearest(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the indexes of each point's nearest ones, and the gaps, which are infinite if far."""
    tree, shape = KDTree(points, balanced_tree=False), (len(points), _NEIGHBOURS + 1)
    neighbours, gaps = np.empty(shape, np.int32), np.empty(shape, np.float32)
    for start in range(0, len(points), _POINTS_AT_ONCE):
        some = slice(start, start + _POINTS_AT_ONCE)
        gaps[some], neighbours[some] = tree.query(
            points[some], _NEIGHBOURS + 1, distance_upper_bound=_WIDER * _LINK_DISTANCES[-1] + 1
        )
    return neighbours, gaps
