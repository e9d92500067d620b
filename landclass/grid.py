"""Pixel grids and rectangular windows on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.errors import CRSError

from landclass.errors import InputError

type Shape = tuple[int, int]
type Points = tuple[np.ndarray, np.ndarray]


class Window(NamedTuple):
    """A rectangle of pixels: rows `top` to `bottom` and columns `left` to `right`, ends excluded.

    Examples
    --------
    >>> scene = Window(top=0, left=0, bottom=100, right=200)
    >>> Window(0, 50, 10, 80).padded(2, scene)
    Window(top=0, left=48, bottom=12, right=82)
    >>> [tile.shape for tile in scene.tiles(100, 128)]
    [(100, 128), (100, 72)]
    """

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def around(cls, rows: np.ndarray, columns: np.ndarray) -> Window:
        """Return the smallest window that holds the pixels at these rows and columns."""
        return cls(int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1)

    @property
    def shape(self) -> Shape:
        """The height and width, in pixels."""
        return self.bottom - self.top, self.right - self.left

    @property
    def size(self) -> int:
        """The number of pixels, which is 0 if clipping left nothing."""
        return max(self.bottom - self.top, 0) * max(self.right - self.left, 0)

    @property
    def ranges(self) -> tuple[Shape, Shape]:
        """The row range and the column range, in the form that rasterio takes."""
        return (self.top, self.bottom), (self.left, self.right)

    def within(self, outer: Window) -> tuple[slice, slice]:
        """Return the row and column slices of this window in an array that holds `outer`."""
        return (
            slice(self.top - outer.top, self.bottom - outer.top),
            slice(self.left - outer.left, self.right - outer.left),
        )

    def clipped(self, outer: Window) -> Window:
        """Return the part inside `outer`. Its `size` is 0 if the two do not overlap."""
        return Window(
            max(self.top, outer.top),
            max(self.left, outer.left),
            min(self.bottom, outer.bottom),
            min(self.right, outer.right),
        )

    def padded(self, halo: int, outer: Window) -> Window:
        """Grow the window by `halo` pixels on every side, but not beyond `outer`."""
        grown = Window(self.top - halo, self.left - halo, self.bottom + halo, self.right + halo)
        return grown.clipped(outer)

    def moved(self, down: int, across: int) -> Window:
        """Shift the window by `down` rows and `across` columns."""
        return Window(self.top + down, self.left + across, self.bottom + down, self.right + across)

    def tiles(self, height: int, width: int) -> Iterator[Window]:
        """Cut the window into tiles, row by row. Those at the far edges may be smaller."""
        for top in range(self.top, self.bottom, height):
            for left in range(self.left, self.right, width):
                bottom, right = min(top + height, self.bottom), min(left + width, self.right)
                yield Window(top, left, bottom, right)

    def cells(self, shape: Shape) -> Iterator[Window]:
        """Yield the whole cells that this window touches, of a lattice that starts at (0, 0)."""
        height, width = shape
        top, left = self.top // height * height, self.left // width * width
        for y in range(top, self.bottom, height):
            for x in range(left, self.right, width):
                yield Window(y, x, y + height, x + width)

    def centres(self) -> Points:
        """Return the pixel centres' columns, shaped (1, width), and rows, shaped (height, 1)."""
        columns, rows = np.arange(self.left, self.right), np.arange(self.top, self.bottom)
        return columns[None] + 0.5, rows[:, None] + 0.5


@dataclass(frozen=True)
class Grid:
    """A raster's shape and its place on the ground.

    Pixel coordinates count from the top-left corner, so the first pixel's centre is (0.5, 0.5).

    Attributes
    ----------
    shape : tuple of int
        The height and width, in pixels.
    transform : Affine
        It turns (column, row) into (x, y) in map units.
    crs : CRS or None
        The coordinate system, if the raster has one.

    Examples
    --------
    >>> from affine import Affine
    >>> grid = Grid((100, 200), Affine(30, 0, 500_000, 0, -30, 4_000_000), parse_crs("EPSG:32617"))
    >>> grid.resolution
    (30.0, 30.0)
    >>> grid.to_map(0.5, 0.5)
    (500015.0, 3999985.0)
    """

    shape: Shape
    transform: Affine
    crs: CRS | None

    @property
    def window(self) -> Window:
        """The window that covers the whole grid."""
        return Window(0, 0, *self.shape)

    @property
    def resolution(self) -> tuple[float, float]:
        """A pixel's width and height in map units."""
        t = self.transform
        return float(np.hypot(t.a, t.d)), float(np.hypot(t.b, t.e))

    @property
    def north_up(self) -> bool:
        """Whether columns run east and rows run south, with no rotation."""
        t = self.transform
        return bool(t.b == t.d == 0 and t.a > 0 > t.e)

    def to_map(self, columns: np.ndarray, rows: np.ndarray) -> Points:
        """Convert pixel coordinates to (x, y) in map units."""
        return apply(self.transform, columns, rows)

    def to_pixel(self, x: np.ndarray, y: np.ndarray) -> Points:
        """Convert map coordinates to fractional (columns, rows)."""
        return apply(~self.transform, x, y)

    def cropped(self, window: Window) -> Grid:
        """Return the grid of a window, whose pixels stay where they are on the ground."""
        corner = Affine.translation(window.left, window.top)
        return Grid(window.shape, compose(self.transform, corner), self.crs)

    def outline(self, steps: int = 128) -> Points:
        """Return (columns, rows) clockwise around the grid, with `steps` steps along each edge."""
        run = np.linspace(0, 1, steps + 1)
        ones, zeros = np.ones_like(run), np.zeros_like(run)
        return (
            np.concatenate([run, ones, run[::-1], zeros]) * self.shape[1],
            np.concatenate([zeros, run, ones, run[::-1]]) * self.shape[0],
        )


def apply(transform: Affine, x: np.ndarray, y: np.ndarray) -> Points:
    """Apply an affine transform to arrays of coordinates that broadcast together."""
    t = transform
    return t.a * x + t.b * y + t.c, t.d * x + t.e * y + t.f


def compose(outer: Affine, inner: Affine) -> Affine:
    """Return the transform that applies `inner` and then `outer`."""
    product = np.reshape(tuple(outer), (3, 3)) @ np.reshape(tuple(inner), (3, 3))
    return Affine(*product[:2].ravel().tolist())


def parse_crs(text: object) -> CRS:
    """Read a coordinate system from an authority's code, a bare EPSG number or WKT."""
    try:
        if isinstance(text, str) and text.isdigit():
            return CRS.from_user_input(int(text))
        return CRS.from_user_input(text)
    except CRSError, ValueError:
        raise InputError(
            f"'{text}' is not a coordinate system. Write a code such as EPSG:32617, or WKT."
        ) from None


# To find a system's code may search all of PROJ's database, and every place in a report asks.
@lru_cache(32)
def crs_name(crs: CRS | None) -> str:
    """Name a coordinate system for a message: by its code, or else by its name in WKT."""
    if crs is None:
        return "no coordinate system"
    code = crs.to_authority()
    return ":".join(code) if code else str(crs.to_wkt().split('"')[1])
