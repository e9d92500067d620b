"""Reading a scene at labelled pixels, through the same stages that make the map."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from landclass.compute import Compute
from landclass.grid import Shape, Window
from landclass.scenes.scene import Scene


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


def _read_cell(
    scene: Scene, bands: Sequence[str], pixels: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    rows, columns = pixels
    read = scene.load(Window.around(rows, columns), bands)
    groups = by_cell(rows, columns, (256, 256))
    parts = []
    for group in groups:
        part = Window.around(rows[group], columns[group])
        parts.append(read(part)[:, rows[group] - part.top, columns[group] - part.left].T)
    return np.vstack(parts)[np.argsort(np.concatenate(groups))]
