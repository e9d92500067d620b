"""Superpixels on arrays: SLIC (Achanta et al., 2012), changed so that its reach is bounded.

Each cell of a grid holds one seed, and a pixel chooses among the seeds of the four nearest cells.
So a round carries influence one cell further. Coordinates are the scene's, sums run in reading
order and every pass sees only the pass before, so all windows agree on the pixels that they share.
"""

import math

import numpy as np

from landclass._util.jit import compiled, inlined
from landclass.grid import Shape, Window

#: How many planes pixels are compared in. A constant lets the compiler unroll the loops.
PLANES = 6
_ROUNDS = 4
#: What lying one cell from a seed costs, where the planes' variances sum to 1.
_COMPACTNESS = 0.25
#: Loose pixels first join only segments that cost less than this, which then doubles each pass.
_FIRST_TOLERANCE = 0.5
_CHOOSY_PASSES = 2
#: A seed is its planes' means, then its row and column.
_ROW, _COLUMN, _COUNT = PLANES, PLANES + 1, PLANES + 2
_NONE = -1


def seed_grid(shape: Shape, size: float) -> Shape:
    """Count the rows and columns of cells of about `size` pixels that fill a scene."""
    height, width = shape
    short, long = sorted(shape)
    few = max(round(short / math.sqrt(size)), 1)
    many = min(max(round(height * width / size / few), 1), long)
    return (few, many) if height <= width else (many, few)


def reach(shape: Shape, size: float) -> int:
    """Count the pixels beyond a window that can affect its segments."""
    rows, columns = seed_grid(shape, size)
    side = max(shape[0] / rows, shape[1] / columns)
    # A cut cell spoils half a cell more than the rounds do. Choosing a seed's largest piece looks
    # one cell further, and a piece that stays loose is up to two cells long.
    return math.ceil((_ROUNDS + 3.5) * side) + 1 + _passes(size)


def _passes(size: float) -> int:
    return _CHOOSY_PASSES + math.ceil(math.sqrt(size))


def superpixels(planes: np.ndarray, window: Window, shape: Shape, size: float) -> np.ndarray:
    """Segment one window of a scene. Pixels within `reach` of a cut edge are not to be used.

    Parameters
    ----------
    planes : (y, PLANES, x) float32 array
        The window's values, with NaN in the first plane where a pixel is invalid.
    window, shape
        Where the window lies, and the rows and columns of the whole scene.
    size
        The mean size of a segment, in pixels.

    Returns
    -------
    (y, x) int32 array
        For each pixel, the flat index in the window of one fixed pixel of its segment, or -1.
    """
    grid = seed_grid(shape, size)
    rows, columns = np.arange(window.top, window.bottom), np.arange(window.left, window.right)
    own_row, first_row = _cells_along(rows, shape[0], grid[0])
    own_column, first_column = _cells_along(columns, shape[1], grid[1])
    down, across = int(first_row[-1]) + 2, int(first_column[-1]) + 2
    # Scaled so that a squared distance is a cost.
    scale = math.sqrt(_COMPACTNESS / size)
    ys, xs = (rows * scale).astype(np.float32), (columns * scale).astype(np.float32)

    seeds = np.full((down * across, _COUNT), np.inf, np.float32)  # no pixel chooses an empty cell
    labels = own_row[:, None] * np.int32(across) + own_column
    labels[np.isnan(planes[:, 0])] = _NONE
    for _ in range(_ROUNDS):
        _move_seeds(planes, ys, xs, labels, seeds)
        _assign(planes, ys, xs, seeds, first_row, first_column, across, labels)

    pieces = _pieces(labels)
    loose = _loosen(labels.ravel(), pieces.ravel(), len(seeds), size / 2)
    loose = _grow(planes, ys, xs, seeds, labels, pieces, loose, _passes(size))
    if len(loose):  # such as pixels that nodata cuts off: they form segments of their own
        left_over = np.full_like(labels, _NONE)
        left_over.flat[loose] = labels.flat[loose]
        pieces.flat[loose] = _pieces(left_over).flat[loose]
    return pieces


def _cells_along(pixels: np.ndarray, length: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Give each pixel's own cell and the first of its two nearest, counted from the window's."""
    halves = (2 * pixels + 1) * count // length
    own, first = halves // 2, (halves - 1) // 2
    return (own - first[0]).astype(np.int32), (first - first[0]).astype(np.int32)


@compiled
def _move_seeds(
    planes: np.ndarray, ys: np.ndarray, xs: np.ndarray, labels: np.ndarray, seeds: np.ndarray
) -> None:
    """Move each seed to the mean of its pixels. One that has none stays."""
    sums = np.zeros((len(seeds), _COUNT + 1))
    for y in range(len(ys)):
        for x in range(len(xs)):
            if labels[y, x] == _NONE:
                continue
            seed = np.uint32(labels[y, x])  # unsigned, which spares the test for negative indices
            for plane in range(PLANES):
                sums[seed, plane] += planes[y, plane, x]
            sums[seed, _ROW] += ys[y]
            sums[seed, _COLUMN] += xs[x]
            sums[seed, _COUNT] += 1
    for at in range(len(seeds)):
        if sums[at, _COUNT] > 0:
            for value in range(_COUNT):
                seeds[at, value] = sums[at, value] / sums[at, _COUNT]


@compiled
def _assign(
    planes: np.ndarray,
    ys: np.ndarray,
    xs: np.ndarray,
    seeds: np.ndarray,
    first_row: np.ndarray,
    first_column: np.ndarray,
    across: int,
    labels: np.ndarray,
) -> None:
    """Give each valid pixel the cheapest of its four seeds."""
    width = len(xs)
    # The seeds are repeated for each column, so that the loop over a row runs on vectors.
    near = np.empty((4, _COUNT, width), np.float32)
    names = np.empty((4, width), np.int32)
    costs = np.empty((4, width), np.float32)
    for y in range(len(ys)):
        if y == 0 or first_row[y] != first_row[y - 1]:
            for corner in range(4):
                start = (first_row[y] + corner // 2) * across + corner % 2
                for x in range(width):
                    seed = np.uint32(start + first_column[x])
                    names[corner, x] = seed
                    for value in range(_COUNT):
                        near[corner, value, x] = seeds[seed, value]
        row = ys[y]
        for corner in range(4):
            for x in range(width):
                down, along = row - near[corner, _ROW, x], xs[x] - near[corner, _COLUMN, x]
                cost = down * down + along * along
                for plane in range(PLANES):
                    difference = planes[y, plane, x] - near[corner, plane, x]
                    cost += difference * difference
                costs[corner, x] = cost
        for x in range(width):  # a loop of its own, or neither would run on vectors
            least, label = np.float32(np.inf), labels[y, x]
            for corner in range(4):
                cost, name = costs[corner, x], names[corner, x]
                is_cheaper = cost < least  # never true of an invalid pixel's NaN
                least, label = cost if is_cheaper else least, name if is_cheaper else label
            labels[y, x] = label


@inlined
def _root(parents: np.ndarray, at: int) -> int:
    while parents[at] != at:
        at = parents[at]
    return at


@compiled
def _pieces(labels: np.ndarray) -> np.ndarray:
    """Name each 4-connected piece of one label by the flat index of its first pixel."""
    height, width = labels.shape
    parents = np.empty(height * width, np.int32)
    for y in range(height):
        for x in range(width):
            at, label = y * width + x, labels[y, x]
            if label == _NONE:
                parents[at] = _NONE
                continue
            joins_left = x > 0 and labels[y, x - 1] == label
            joins_above = y > 0 and labels[y - 1, x] == label
            if joins_left and joins_above and parents[at - 1] != parents[at - width]:
                left, above = _root(parents, at - 1), _root(parents, at - width)
                parents[left] = parents[above] = parents[at] = min(left, above)
            elif joins_left:
                parents[at] = parents[at - 1]
            elif joins_above:
                parents[at] = parents[at - width]
            else:
                parents[at] = at
    for at in range(len(parents)):  # a parent comes first, so it already names its root
        if parents[at] != _NONE:
            parents[at] = parents[parents[at]]
    return parents.reshape(height, width)


@compiled
def _loosen(labels: np.ndarray, pieces: np.ndarray, seeds: int, enough: float) -> np.ndarray:
    """Keep each seed's largest piece and any of `enough` pixels. Clear and list the rest."""
    sizes = np.zeros(len(pieces), np.int32)
    for at in range(len(pieces)):
        if pieces[at] != _NONE:
            sizes[pieces[at]] += 1
    largest = np.full(seeds, _NONE, np.int32)
    for at in range(len(pieces)):
        if sizes[at] > 0:
            rival = largest[labels[at]]
            if rival == _NONE or sizes[at] > sizes[rival]:
                largest[labels[at]] = at
    loose = np.empty(len(pieces), np.int32)
    count = 0
    for at in range(len(pieces)):
        piece = pieces[at]
        if piece != _NONE and piece != largest[labels[at]] and sizes[piece] < enough:
            pieces[at] = _NONE
            loose[count] = at
            count += 1
    return loose[:count]


@compiled
def _grow(
    planes: np.ndarray,
    ys: np.ndarray,
    xs: np.ndarray,
    seeds: np.ndarray,
    labels: np.ndarray,
    pieces: np.ndarray,
    loose: np.ndarray,
    passes: int,
) -> np.ndarray:
    """Let loose pixels join the cheapest segment beside them, and list those that remain."""
    height, width = labels.shape
    flat_labels, flat_pieces = labels.reshape(-1), pieces.reshape(-1)
    joined = np.empty(len(loose), np.int32)
    count = len(loose)
    for done in range(passes):
        tolerance = _FIRST_TOLERANCE * 2**done if done < _CHOOSY_PASSES else np.inf
        for at in range(count):
            y, x = divmod(loose[at], width)
            least = tolerance
            joined[at] = _NONE
            for row, column in (y - 1, x), (y, x - 1), (y, x + 1), (y + 1, x):
                if not (0 <= row < height and 0 <= column < width) or pieces[row, column] == _NONE:
                    continue
                seed = labels[row, column]
                cost = (ys[y] - seeds[seed, _ROW]) ** 2 + (xs[x] - seeds[seed, _COLUMN]) ** 2
                for plane in range(PLANES):
                    cost += (planes[y, plane, x] - seeds[seed, plane]) ** 2
                if cost < least:
                    least = cost
                    joined[at] = row * width + column
        remaining = 0
        for at in range(count):
            if joined[at] == _NONE:
                loose[remaining] = loose[at]
                remaining += 1
            else:
                flat_labels[loose[at]] = flat_labels[joined[at]]
                flat_pieces[loose[at]] = flat_pieces[joined[at]]
        count = remaining
    return loose[:count]


@compiled
def project(values: np.ndarray, centre: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Turn (band, y, x) values into (y, PLANES, x) planes along (PLANES, band) axes.

    Unlike a matrix product, this rounds alike wherever a pixel lies in its array. A pixel that is
    not finite in every band becomes NaN.
    """
    bands, height, width = values.shape
    planes = np.zeros((height, PLANES, width), np.float32)
    for y in range(height):
        for plane in range(PLANES):
            for band in range(bands):
                weight, middle = axes[plane, band], centre[band]
                for x in range(width):
                    planes[y, plane, x] += weight * (values[band, y, x] - middle)
        for x in range(width):
            planes[y, 0, x] = planes[y, 0, x] if np.isfinite(planes[y, 0, x]) else np.nan
    return planes


@compiled
def renumber(places: np.ndarray, width: int, scene_width: int, first: int, out: np.ndarray) -> None:
    """Turn flat indices in a window into the scene's numbers. Index 0 has the number `first`."""
    place, number = _NONE, np.nan
    for y in range(places.shape[0]):
        for x in range(places.shape[1]):
            if places[y, x] != place:
                place = places[y, x]
                row, column = divmod(place, width)
                number = np.nan if place == _NONE else first + row * scene_width + column
            out[y, x] = number
