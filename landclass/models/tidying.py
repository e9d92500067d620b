"""The majority filter and the sieve on one window of a map, exactly as on the whole map.

A large sieve can depend on pixels that lie thousands away, but seldom does. So a window is first
sieved with a modest halo, which is widened only while a pixel's outcome is undecided.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from affine import Affine

from landclass.errors import InputError
from landclass.geometry.areas import PixelAreas
from landclass.grid import Grid, Window
from landclass.scenes.scene import Scene
from landclass.spatial import LARGEST_SIEVE, Spatial
from landclass.spatial.sieving import UNDECIDED, sieve

#: Gives the (y, x) uint16 labels of any window of a map, before the filters.
type Labeller = Callable[[Window], np.ndarray]

_TILE = 1024  # the side of the windows in which a wider halo is read
_ROUNDING = 1e-9  # so that 0.07 ha is 7 pixels of 0.01 ha, not 8

_pixel_areas = lru_cache(maxsize=8)(PixelAreas)


@dataclass(frozen=True)
class Tidier:
    """The majority filter and the sieve, fitted to the pixels of one scene."""

    #: Its sieve is in pixels: where those differ in area, as many as the smallest need.
    spatial: Spatial
    grid: Grid
    #: The sieve's area, if the pixels differ in theirs.
    hectares: float | None = None

    @classmethod
    def of(cls, spatial: Spatial, scene: Scene) -> Tidier:
        """Turn a sieve in hectares into pixels, or raise an `InputError` that says why not."""
        hectares = spatial.sieve_hectares
        if hectares is None:
            return cls(spatial, scene.grid)
        grid = _ground_grid(scene)
        smallest = _smallest_pixel(grid)
        if not smallest > 0:
            raise InputError(
                f"'sieve' is {spatial.sieve}, but '{scene.info.name}' has no coordinate system, so "
                "its pixels have no area. Give the sieve in pixels."
            )
        pixels = hectares / smallest - _ROUNDING
        if pixels > LARGEST_SIEVE:
            raise InputError(
                f"'sieve' is {spatial.sieve}, or {pixels:,.0f} pixels of '{scene.info.name}', and "
                f"the limit is {LARGEST_SIEVE:,} pixels. Give at most "
                f"{_rounded_down(LARGEST_SIEVE * smallest):g} ha."
            )
        in_pixels = replace(spatial, sieve=math.ceil(pixels))
        is_uniform = _pixel_areas(grid).uniform is not None
        return cls(in_pixels, grid, None if is_uniform else hectares)

    def outer(self, window: Window) -> Window:
        """Give the window whose labels `tidy` starts from."""
        return window.padded(self.spatial.label_reach, self.grid.window)

    def tidy(
        self, labels: np.ndarray, window: Window, classes: int, label_more: Labeller
    ) -> np.ndarray:
        """Give the filtered (y, x) labels of `window`, from the `labels` of its `outer` window."""
        spatial, whole, outer = self.spatial, self.grid.window, self.outer(window)
        size, radius = int(spatial.sieve), spatial.majority // 2
        if size <= 1:
            return spatial.tidy(labels, classes)[window.within(outer)]
        halo = spatial.label_reach - radius
        while True:
            inner = window.padded(halo, whole)
            voted = spatial.vote(labels, classes)[inner.within(outer)]
            shares = None
            if self.hectares is not None:
                shares = _pixel_areas(self.grid)(inner) / self.hectares
            cut = [edge != limit for edge, limit in zip(inner, whole)]
            sieved = sieve(voted, classes, size, shares, cut)[window.within(inner)]
            if sieved.max() != UNDECIDED:
                return sieved
            halo *= 2
            wider = window.padded(halo + radius, whole)
            labels, outer = _widened(labels, outer, wider, label_more), wider


def _widened(labels: np.ndarray, old: Window, new: Window, label_more: Labeller) -> np.ndarray:
    """Add the frame between two windows to the labels of the smaller."""
    widened = np.empty(new.shape, np.uint16)
    widened[old.within(new)] = labels
    above, below = new._replace(bottom=old.top), new._replace(top=old.bottom)
    left = old._replace(left=new.left, right=old.left)
    right = old._replace(left=old.right, right=new.right)
    for side in above, left, right, below:
        for tile in side.tiles(_TILE, _TILE):
            widened[tile.within(new)] = label_more(tile)
    return widened


def _ground_grid(scene: Scene) -> Grid:
    """Give the scene's grid or, if control points place it, the grid that best follows them."""
    if scene.info.control is None:
        return scene.grid
    columns, rows = scene.grid.outline()
    ground = np.column_stack(scene.placement.to_map(columns, rows))
    pixels = np.column_stack([columns, rows, np.ones_like(rows)])
    terms = np.linalg.lstsq(pixels, ground)[0].T.ravel().tolist()
    return Grid(scene.grid.shape, Affine(*terms), scene.placement.crs)


@lru_cache(maxsize=8)
def _smallest_pixel(grid: Grid) -> float:
    """Find the hectares of the smallest pixel, among some rows from the first to the last."""
    areas = _pixel_areas(grid)
    if areas.uniform is not None:
        return areas.uniform
    height, width = grid.shape
    rows = np.linspace(0, height - 1, 9).astype(int)
    return min(float(areas(Window(row, 0, row + 1, width)).min()) for row in rows)


def _rounded_down(value: float) -> float:
    """Keep three significant digits, and never exceed the value."""
    step = 10.0 ** (math.floor(math.log10(value)) - 2)
    return math.floor(value / step + _ROUNDING / 1000) * step
