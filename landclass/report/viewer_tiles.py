"""Rasters of whole numbers as compressed tiles, which the viewer unpacks as it needs them.

The values travel as they are, not as colours, so a spot's class is exact. A level of step 3 holds
every third row and column of the grid, starting with the first.
"""

import base64
import math
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from landclass.engine.compute import Compute
from landclass.grid import Window
from landclass.scenes.scene import Scene

TILE = 512  # pixels along a side
_COARSER = 4  # from one level's step to the next
_MOST_PIXELS = 2**27  # in one level, a little more than a Sentinel-2 tile
_READ_PIXELS = 2**21  # at a time
_TRIAL_TILES = 12  # from which a level's size is estimated
_COARSER_SHARE = 0.07  # what the coarser levels add to the finest


class Source(NamedTuple):
    """A scene's first band, and how its float values become whole numbers up to `highest`."""

    scene: Scene
    convert: Callable[[np.ndarray], np.ndarray]
    highest: int

    def read(self, window: Window, step: int) -> np.ndarray:
        """Read every `step`-th row and column of a window, as a (y, x) array."""
        rows = max(_READ_PIXELS // window.shape[1] // step, 1) * step
        parts = []
        for part in window.tiles(rows, window.shape[1]):
            values = self.scene.load(part, self.scene.bands[:1])(part)
            parts.append(self.convert(values[0, ::step, ::step]))
        return np.concatenate(parts)

    def tile(self, window: Window, step: int) -> tuple[str, np.ndarray]:
        """Pack a window as one tile. Also give its part of the next coarser level."""
        values = self.read(window, step)
        return _tile(values, _bits(self.highest)), values[::_COARSER, ::_COARSER].copy()


def packed(data: bytes | np.ndarray) -> str:
    """Compress bytes into text that the viewer's `unpack` reads."""
    return base64.b64encode(zlib.compress(data, 1)).decode()


def tile_array(values: np.ndarray, highest: int, step: int) -> dict[str, Any]:
    """Tile (y, x) values up to `highest`, which are every `step`-th pixel of a grid."""
    bits = _bits(highest)
    return {"bits": bits, "levels": _levels(values, bits, step)}


def tile_sources(sources: Sequence[Source], room: float, compute: Compute) -> list[dict[str, Any]]:
    """Tile rasters of one grid, at the finest step at which they all fit into `room` bytes."""
    whole = sources[0].scene.grid.window
    step = _estimate_step(sources, whole, room)
    while True:
        rasters = [_tile_source(source, step, compute) for source in sources]
        size = sum(map(size_of, rasters))
        if size <= room or max(whole.shape) <= step * TILE:
            return rasters
        step = max(step + 1, math.floor(step * math.sqrt(size / room)))


def size_of(raster: dict[str, Any]) -> int:
    """Count the bytes that a tiled raster takes up in the page."""
    quotes_and_comma = 3
    tiles = (*level["tiles"] for level in raster["levels"])
    return sum(len(tile) + quotes_and_comma for tile in tiles)


def _bits(highest: int) -> int:
    return next(bits for bits in (4, 8, 16) if highest < 2**bits)


def _tile(values: np.ndarray, bits: int) -> str:
    """Pack one tile, filled up to its full size. Of two 4-bit values, the first is the low half."""
    full = np.zeros((TILE, TILE), "<u2" if bits == 16 else np.uint8)
    full[: values.shape[0], : values.shape[1]] = values
    if bits == 4:
        pairs = full.view("<u2")
        return packed((pairs | pairs >> 4).astype(np.uint8))
    return packed(full)


def _level(shape: Sequence[int], step: int, tiles: list[str]) -> dict[str, Any]:
    return {"step": step, "height": shape[0], "width": shape[1], "tiles": tiles}


def _levels(values: np.ndarray, bits: int, step: int) -> list[dict[str, Any]]:
    """Tile an array, and ever coarser copies of it until one fits a screen."""
    whole = Window(0, 0, *values.shape)
    tiles = [_tile(values[part.within(whole)], bits) for part in whole.tiles(TILE, TILE)]
    levels = [_level(values.shape, step, tiles)]
    if max(values.shape) > 2 * TILE:
        levels += _levels(values[::_COARSER, ::_COARSER], bits, step * _COARSER)
    return levels


def _estimate_step(sources: Sequence[Source], whole: Window, room: float) -> int:
    """Find the step that should fit, by packing a few tiles from all over the grid."""
    step = math.ceil(math.sqrt(whole.size / _MOST_PIXELS))
    while True:
        windows = list(whole.tiles(TILE * step, TILE * step))
        if len(windows) <= 2 * _TRIAL_TILES:
            return step  # to try it is about as quick
        chosen = np.random.default_rng(0).choice(len(windows), _TRIAL_TILES, replace=False)
        trials = [windows[at] for at in chosen]
        size = sum(len(source.tile(window, step)[0]) for source in sources for window in trials)
        share_read = sum(window.size for window in trials) / whole.size
        excess = (1 + _COARSER_SHARE) * size / share_read / room
        if excess <= 1:
            return step
        step = max(step + 1, math.floor(step * math.sqrt(excess)))


def _tile_source(source: Source, step: int, compute: Compute) -> dict[str, Any]:
    whole, bits = source.scene.grid.window, _bits(source.highest)
    rows = list(whole.tiles(TILE * step, whole.shape[1]))
    results = compute.map(partial(_tile_row, source, step), rows, "Drawing the map")
    shape = [math.ceil(side / step) for side in whole.shape]
    levels = [_level(shape, step, [*tiles for tiles, _ in results])]
    if max(shape) > 2 * TILE:
        coarser = np.concatenate([part for _, part in results])
        levels += _levels(coarser, bits, step * _COARSER)
    return {"bits": bits, "levels": levels}


def _tile_row(source: Source, step: int, row: Window) -> tuple[list[str], np.ndarray]:
    """Give one row of tiles, and its part of the next coarser level."""
    windows = row.tiles(TILE * step, TILE * step)
    tiles, coarser = zip(*(source.tile(window, step) for window in windows))
    return list(tiles), np.concatenate(coarser, axis=1)
