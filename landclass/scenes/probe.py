"""Reading a scene at scattered pixels: given ones, or a fixed probe of the whole."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from landclass.engine.compute import Compute, for_each
from landclass.grid import Points, Shape, Window
from landclass.scenes.scene import Reader, Scene

_SMALL_SCENE = 2**21  # a scene of no more pixels is probed all over
_PROBE_PIXELS = 2**16
_ENOUGH_VALID = 1000
_RUNS_A_CORE = 2
_BLOCK = 256  # the side of a usual file block
_MANY_BANDS = 64  # a whole block of more would take much memory


def by_cell(rows: np.ndarray, columns: np.ndarray, cell: Shape) -> list[np.ndarray]:
    """Group pixels by the cell of a lattice that they lie in, as one array of indices a cell."""
    if not len(rows):
        return []
    cell_rows, cell_columns = rows // cell[0], columns // cell[1]
    cell_rows -= cell_rows.min()
    cell_columns -= cell_columns.min()
    key = cell_rows * (cell_columns.max() + 1) + cell_columns  # sorts by row, then by column
    key = key.astype(np.min_scalar_type(key.max()))  # NumPy sorts short numbers much faster
    order = np.argsort(key, kind="stable")
    starts = np.flatnonzero(np.diff(key[order])) + 1
    return np.split(order, starts)


def values_at(
    scene: Scene,
    rows: np.ndarray,
    columns: np.ndarray,
    compute: Compute,
    bands: Sequence[str] | None = None,
) -> np.ndarray:
    """Read a scene at the given pixels. Each file block is read once, and in parallel.

    Returns
    -------
    (pixels, bands) float array
        The values in the order of `rows` and `columns`, with NaN where they are invalid.
    """
    bands = bands or scene.bands
    cell = compute.window_shape(scene.grid.shape, scene.block, scene.weight(bands))
    bundles = _apart(compute.bundled(by_cell(rows, columns, cell)), _RUNS_A_CORE * compute.cores)
    if not bundles:
        return np.empty((0, len(bands)), np.float32)
    pixels = [[(rows[group], columns[group]) for group in bundle] for bundle in bundles]
    read = partial(read_pixels, scene, bands)
    found = compute.map(partial(for_each, read), pixels, "Reading samples")
    return _in_order([*own for own in found], [*bundle for bundle in bundles])


def _apart[Item](items: list[Item], runs: int) -> list[Item]:
    """Cut a list into `runs`, and take from each in turn.

    Neighbouring windows share the blocks under their halos, so one would wait for the other.
    """
    length = max(math.ceil(len(items) / runs), 1)
    return [*items[first::length] for first in range(length)]


def read_pixels(scene: Scene, bands: Sequence[str], pixels: Points) -> np.ndarray:
    """Read (pixels, bands) values by loading the one window around them."""
    rows, columns = pixels
    window = Window.around(rows, columns)
    read = scene.load(window, bands)
    side = _BLOCK // 2 if len(bands) > _MANY_BANDS else _BLOCK
    if window.size <= side**2:
        return _picked(read, rows, columns)
    groups = by_cell(rows, columns, (side, side))
    parts = [_picked(read, rows[group], columns[group]) for group in groups]
    return _in_order(parts, groups)


def _picked(read: Reader, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Read the window around some pixels, and give their (pixels, bands) values."""
    part = Window.around(rows, columns)
    places = (rows - part.top) * part.shape[1] + columns - part.left
    return read(part).reshape(-1, part.size).take(places, axis=1).T


def _in_order(parts: Sequence[np.ndarray], groups: Sequence[np.ndarray]) -> np.ndarray:
    """Put the (pixels, bands) values of some groups of pixels back in the pixels' own order."""
    values = np.empty((sum(map(len, groups)), parts[0].shape[1]), parts[0].dtype)
    for group, part in zip(groups, parts):
        values[group] = part
    return values


def spread(size: int, count: int, length: int) -> np.ndarray:
    """Spread `count` runs of `length` pixels along an axis of `size`, and return their starts.

    On a long axis, each run starts at the edge of a usual file block.
    """
    centres = (np.arange(count) + 0.5) * size / count
    starts = (centres - length / 2).clip(0, max(size - length, 0))
    step = _BLOCK if _BLOCK * count <= size else 1
    return np.unique(starts.astype(int) // step * step)


def spread_windows(whole: Window, across: int, side: int) -> list[Window]:
    """Spread up to `across` by `across` square windows of `side` pixels over `whole`."""
    height, width = whole.shape
    tops = spread(height, across, side).tolist()
    lefts = spread(width, across, side).tolist()
    return [Window(y, x, y + side, x + side).clipped(whole) for y in tops for x in lefts]


def probe_pixels(shape: Shape, across: int, pixels: int = _PROBE_PIXELS) -> Points:
    """Choose the rows and columns of about `pixels` pixels from all over a grid.

    They depend on the shape alone. A small grid gets one lattice, and a large one `across` by
    `across` small lattices, so that few file blocks are read.
    """
    if shape[0] * shape[1] <= _SMALL_SCENE:
        step = math.ceil(math.sqrt(shape[0] * shape[1] / pixels))
        axes = [np.arange(0, size, step) for size in shape]
    else:
        run = np.arange(0, min(2 * math.isqrt(pixels) // across, _BLOCK), 2)
        axes = []
        for size in shape:
            starts = spread(size, across, run[-1] + 1)
            places = starts[:, None] + run
            axes.append(np.unique(places.clip(max=size - 1)))
    rows, columns = np.meshgrid(*axes, indexing="ij")
    return rows.ravel(), columns.ravel()


def probe(
    scene: Scene,
    bands: Sequence[str],
    compute: Compute,
    across: int = 4,
    pixels: int = _PROBE_PIXELS,
) -> np.ndarray:
    """Read valid pixels from all over a scene, as a (pixels, bands) array.

    `across` and `pixels` are those of `probe_pixels`. If few pixels are valid, a finer probe is
    read instead.
    """
    for finer in 1, 4:
        rows, columns = probe_pixels(scene.grid.shape, across * finer, pixels * finer**2)
        values = values_at(scene, rows, columns, compute, bands)
        values = values[~np.isnan(values).any(axis=1)]
        if len(values) >= min(_ENOUGH_VALID, pixels // 8) or len(rows) == scene.grid.window.size:
            break
    return values
