"""A quick, repeatable look at a scene that reads only a few of its blocks."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from landclass.compute import Compute
from landclass.grid import Window
from landclass.scenes.scene import Scene

_WHOLE = 1 << 20  # a scene of no more pixels is looked at in full


def spread_windows(scene: Scene, across: int, side: int) -> list[Window]:
    """`across` x `across` windows, evenly spread, each at a block's corner so that it costs one."""
    starts = []
    for size, block in zip(scene.grid.shape, scene.block):
        corners = (np.arange(across) + 0.5) * size / across - side / 2
        step = block if block * across <= size else 1
        starts.append(np.unique(np.maximum(corners, 0).astype(int) // step * step).tolist())
    whole = scene.grid.window
    return [Window(y, x, y + side, x + side).clipped(whole) for y in starts[0] for x in starts[1]]


def probe(scene: Scene, bands: Sequence[str], compute: Compute, across: int = 3) -> np.ndarray:
    """(bands, n) values from all over the scene, invalid ones included."""
    whole = scene.grid.window
    small = whole.size * len(bands) <= 8 * _WHOLE and whole.size <= _WHOLE
    windows = list(whole.tiles(256, whole.right)) if small else spread_windows(scene, across, 128)
    return np.hstack(compute.map(partial(_flat, scene, bands), windows, "Looking at the scene"))


def _flat(scene: Scene, bands: Sequence[str], window: Window) -> np.ndarray:
    return scene.read(window, bands).reshape(len(bands), -1)
