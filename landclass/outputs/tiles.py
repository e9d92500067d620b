"""Cutting a raster's windows into compressed tiles, at full size and for each overview."""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from landclass.grid import Shape, Window
from landclass.outputs.layout import Layout
from landclass.scenes.blocks import blocks_under

_TILE = 512
_MOST_PIXEL_BYTES = 64  # heavier pixels get tiles of half the side, which take less memory
_WIDE_PANEL_BYTES = 4 << 20
#: A larger raster has no overview at half size, which would add a quarter to its size.
_MOST_PIXELS_HALVED = 4096**2


class Place(NamedTuple):
    """Where a tile belongs. Level 0 is the raster itself, and a plane is a band or the mask."""

    level: int
    plane: int
    top: int
    left: int


class Tile(NamedTuple):
    """One plane of one tile, as the file will hold it."""

    place: Place
    content: bytes


class Scrap(NamedTuple):
    """The (plane, y, x) `values` of a `window` that fills only a part of its `panel`."""

    level: int
    panel: Window
    window: Window
    values: np.ndarray


#: What a window is cut into.
type Cuttings = list[Tile | Scrap]


class Tiler:
    """Cuts windows along a lattice of panels, which are runs of whole tiles. It can be pickled.

    Each overview picks, from the level before it, the pixel under each of its centres.

    Parameters
    ----------
    shape : (rows, columns)
        The raster's size.
    layout : Layout
        Its bands and their type.
    piece : (rows, columns)
        The shape of the windows to come.

    Examples
    --------
    >>> layout = Layout(["class"], np.dtype("uint8"), nodata=0)
    >>> Tiler((600, 1237), layout, piece=(512, 512)).levels
    [(600, 1237), (300, 619), (150, 310)]
    """

    def __init__(self, shape: Shape, layout: Layout, piece: Shape) -> None:
        self.layout = layout
        self.side = _TILE if layout.pixel_bytes <= _MOST_PIXEL_BYTES else _TILE // 2
        factors = [1] if layout.temporary else [1, *_overview_factors(shape)]
        #: The shape of the raster, and then of each overview.
        self.levels = [(math.ceil(shape[0] / by), math.ceil(shape[1] / by)) for by in factors]
        across = 1
        if piece[0] < self.side:  # long, thin windows would fall into very many scraps
            fitting = _WIDE_PANEL_BYTES // (self.side**2 * layout.pixel_bytes)
            across = max(min(piece[1] // self.side, fitting), 1)
        self.panel = self.side, across * self.side

    def cut(self, window: Window, values: np.ndarray, level: int = 0) -> Cuttings:
        """Cut (plane, y, x) values into tiles where they fill a panel, and into scraps elsewhere.

        A filled panel also gives its share of the next overview.
        """
        cuttings: Cuttings = []
        for panel in blocks_under(window, self.panel, self.levels[level]):
            part = panel.clipped(window)
            own = values[:, *part.within(window)]
            if part != panel:
                cuttings.append(Scrap(level, panel, part, np.ascontiguousarray(own)))
                continue
            cuttings += self._tiles(panel, own, level)
            if level + 1 < len(self.levels):
                cuttings += self._cut_overview(panel, own, level)
        return cuttings

    def tiles_of(self, level: int) -> list[Window]:
        """List the tiles of one level, row by row."""
        return list(Window(0, 0, *self.levels[level]).tiles(self.side, self.side))

    def _tiles(self, panel: Window, values: np.ndarray, level: int) -> Iterator[Tile]:
        for tile in panel.tiles(self.side, self.side):
            for plane, own in enumerate(values[:, *tile.within(panel)]):
                if tile.shape != (self.side, self.side):  # a TIFF's edge tiles are whole too
                    own = np.pad(own, [(0, self.side - size) for size in tile.shape])
                content = self.layout.compress(np.ascontiguousarray(own), plane)
                yield Tile(Place(level, plane, tile.top, tile.left), content)

    def _cut_overview(self, panel: Window, values: np.ndarray, level: int) -> Cuttings:
        """Pick a panel's pixels for the next level, and cut those."""
        (top, rows), (left, columns) = map(_picks, panel.ranges, *self.levels[level : level + 2])
        window = Window(top, left, top + len(rows), left + len(columns))
        if not window.size:
            return []
        return self.cut(window, values.take(rows, axis=1).take(columns, axis=2), level + 1)


@lru_cache(1024)
def _picks(span: Shape, size: int, reduced: int) -> tuple[int, np.ndarray]:
    """Find the pixels of a `reduced` axis whose centres lie in a `span` of an axis of `size`.

    Returns the first of them, and the place within the span of the pixel under each.

    Examples
    --------
    >>> _picks((4, 10), size=12, reduced=3)
    (1, array([2]))
    """
    first, end = (math.ceil(Fraction(2 * edge * reduced - size, 2 * size)) for edge in span)
    return first, (2 * np.arange(first, end) + 1) * size // (2 * reduced) - span[0]


def _overview_factors(shape: Shape) -> list[int]:
    """Choose how much each overview reduces a raster. The last one is no larger than `_TILE`.

    >>> _overview_factors((600, 1237)), _overview_factors((10980, 10980))
    ([2, 4], [4, 8, 16, 32])
    """
    factors, factor = [], 1
    while max(shape) > factor * _TILE:
        factor *= 2
        factors.append(factor)
    return factors if shape[0] * shape[1] <= _MOST_PIXELS_HALVED else factors[1:]
