"""Reading a scene at scattered pixels: given ones, or a fixed sample of the whole."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from landclass.engine.compute import Compute
from landclass.grid import Points, Shape, Window
from landclass.scenes.scene import Scene

_SMALL = 1 << 21  # a scene of no more pixels is sampled all over
_SAMPLE = 1 << 16
_ENOUGH = 1000


def by_cell(rows: np.ndarray, columns: np.ndarray, cell: Shape) -> list[np.ndarray]:
    """The positions of the pixels in each occupied cell of a lattice."""
    key = (rows // cell[0] << 32) + columns // cell[1]
    order = np.argsort(key, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(key[order])) + 1) if len(key) else []


def values_at(
    scene: Scene,
    rows: np.ndarray,
    columns: np.ndarray,
    compute: Compute,
    bands: Sequence[str] | None = None,
) -> np.ndarray:
    """(pixels, bands), with NaN where invalid. Each file block is read once, and in parallel."""
    bands = bands or scene.bands
    groups = by_cell(
        rows, columns, compute.window_shape(scene.grid.shape, scene.block, scene.weight(bands))
    )
    task = partial(_read_cell, scene, bands)
    found = compute.map(
        task, [(rows[group], columns[group]) for group in groups], "Reading samples"
    )
    values = np.empty((len(rows), len(bands)), found[0].dtype if found else np.float32)
    for group, part in zip(groups, found):
        values[group] = part
    return values


def _read_cell(scene: Scene, bands: Sequence[str], pixels: Points) -> np.ndarray:
    rows, columns = pixels
    read = scene.load(Window.around(rows, columns), bands)
    groups = by_cell(rows, columns, (256, 256))
    parts = []
    for group in groups:
        part = Window.around(rows[group], columns[group])
        parts.append(read(part)[:, rows[group] - part.top, columns[group] - part.left].T)
    return np.vstack(parts)[np.argsort(np.concatenate(groups))]


def spread(size: int, count: int, length: int) -> np.ndarray:
    """The starts of `count` runs along an axis; on a long one, each lies within a usual block."""
    starts = ((np.arange(count) + 0.5) * size / count - length / 2).clip(0, max(size - length, 0))
    step = 256 if 256 * count <= size else 1
    return np.unique(starts.astype(int) // step * step)


def spread_windows(whole: Window, across: int, side: int) -> list[Window]:
    tops, lefts = (spread(size, across, side).tolist() for size in whole.shape)
    return [Window(y, x, y + side, x + side).clipped(whole) for y in tops for x in lefts]


def probe_pixels(shape: Shape, across: int, pixels: int = _SAMPLE) -> Points:
    """Rows and columns that depend on the shape alone: a lattice, or `across`² patches of one."""
    if shape[0] * shape[1] <= _SMALL:
        step = math.ceil(math.sqrt(shape[0] * shape[1] / pixels))
        axes = [np.arange(0, size, step) for size in shape]
    else:
        run = np.arange(0, min(2 * math.isqrt(pixels) // across, 256), 2)
        axes = [
            np.unique((spread(size, across, run[-1] + 1)[:, None] + run).clip(max=size - 1))
            for size in shape
        ]
    rows, columns = np.meshgrid(*axes, indexing="ij")
    return rows.ravel(), columns.ravel()


def probe(
    scene: Scene, bands: Sequence[str], compute: Compute, across: int = 4, pixels: int = _SAMPLE
) -> np.ndarray:
    """(pixels, bands) valid values from all over the scene.

    Where few are valid, it looks harder.
    """
    for finer in 1, 4:
        where = probe_pixels(scene.grid.shape, across * finer, pixels * finer**2)
        values = values_at(scene, *where, compute, bands)
        values = values[~np.isnan(values).any(axis=1)]
        if len(values) >= min(_ENOUGH, pixels // 8) or len(where[0]) == scene.grid.window.size:
            break
    return values
