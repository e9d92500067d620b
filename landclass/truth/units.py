"""Units: the groups of labelled pixels that a fold or an interval may treat as independent."""

import numpy as np

Pairs = tuple[np.ndarray, np.ndarray]

#: A polygon of no more pixels than this stands for a point, as a buffered point does.
POINT_LIKE_PIXELS = 9

_LINK_DISTANCES = 1.5, 2, 3, 4, 6, 8, 11, 15, 20  # pixels
_WIDER = 1.5
_NEIGHBOURS = 8
_FEWEST_CLUSTERS = 3
#: At a gap, linking has made so many times more joins than a wider distance adds, and at least
#: this share of the clusters survives the wider distance.
_GAP_FACTOR = 3
_LEAST_STABILITY = 0.5


def linked(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    """Number the groups of `size` things, of which each `first` and `second` belong together."""
    if not len(first):
        return np.arange(size)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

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
    first, second = _touching(rows, columns, labels)
    small = np.flatnonzero(np.bincount(patches)[patches] <= POINT_LIKE_PIXELS)
    if len(np.unique(patches[small])) > _FEWEST_CLUSTERS:
        near, far = _clustered(np.column_stack([rows[small], columns[small]]))
        first = np.concatenate([first, small[near]])
        second = np.concatenate([second, small[far]])
    joins = (labels[first] == labels[second]) & (patches[first] != patches[second])
    return patches[first[joins]], patches[second[joins]]


def _touching(rows: np.ndarray, columns: np.ndarray, labels: np.ndarray) -> Pairs:
    """Pair each pixel with the next of its class in its row, and in its column, if they touch."""
    first, second = [], []
    for line, along in (rows, columns), (columns, rows):
        order = np.lexsort((along, line, labels))
        touch = (np.diff(line[order]) == 0) & (np.abs(np.diff(along[order])) <= 1)
        first.append(order[:-1][touch])
        second.append(order[1:][touch])
    return np.concatenate(first), np.concatenate(second)


def _clustered(points: np.ndarray) -> Pairs:
    """Pair the neighbours within each cluster of (n, 2) points. Scattered points get no pairs.

    Points form clusters if there is a gap between the distances within groups and those between
    groups: linking at some distance joins many points, and half as much again joins few more.
    """
    from scipy.spatial import KDTree

    count = len(points)
    gaps, neighbours = KDTree(points, balanced_tree=False).query(
        points, _NEIGHBOURS + 1, distance_upper_bound=_WIDER * _LINK_DISTANCES[-1] + 1
    )
    first, rank = np.nonzero(np.isfinite(gaps))
    second, gaps = neighbours[first, rank], gaps[first, rank]
    tree_first, tree_second, tree_gaps = _spanning_tree(first, second, gaps, count)

    best_distance, best_stability = -1.0, 0.0
    for distance in _LINK_DISTANCES:
        joins = int(np.count_nonzero(tree_gaps <= distance))
        wider = tree_gaps <= _WIDER * distance
        further_joins = int(np.count_nonzero(wider)) - joins
        sizes = np.bincount(linked(tree_first[wider], tree_second[wider], count))
        stability = len(sizes) / (count - joins)
        joins_many = joins >= max(_GAP_FACTOR * (further_joins + 1), count / 4)
        has_gap = joins_many and stability >= _LEAST_STABILITY
        has_groups = len(sizes) >= _FEWEST_CLUSTERS and sizes.max() <= count / 2
        if has_gap and has_groups and stability > best_stability:
            best_distance, best_stability = distance, stability
    close = gaps <= best_distance
    return first[close], second[close]


def _spanning_tree(
    first: np.ndarray, second: np.ndarray, gaps: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Keep only the shortest links that join the same groups, with their lengths."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import minimum_spanning_tree

    # A length of 0 would mean no link, so all are 1 longer while they are in the graph.
    graph = coo_array((gaps + 1, (first.astype(np.int32), second.astype(np.int32))), (count, count))
    tree = minimum_spanning_tree(graph).tocoo()
    return tree.row, tree.col, tree.data - 1
