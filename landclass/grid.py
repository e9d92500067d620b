"""Pixel grids and rectangular windows on them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.errors import CRSError

from landclass.errors import InputError

Shape = tuple[int, int]
Points = tuple[np.ndarray, np.ndarray]


class Window(NamedTuple):
    """Rows `top` up to `bottom` and columns `left` up to `right`, ends excluded."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def around(cls, rows: np.ndarray, columns: np.ndarray) -> Window:
        return cls(int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1)

    @property
    def shape(self) -> Shape:
        return self.bottom - self.top, self.right - self.left

    @property
    def size(self) -> int:
        return max(self.bottom - self.top, 0) * max(self.right - self.left, 0)

    @property
    def ranges(self) -> tuple[Shape, Shape]:
        """The form that rasterio takes."""
        return (self.top, self.bottom), (self.left, self.right)

    def within(self, outer: Window) -> tuple[slice, slice]:
        """Where this window lies in an array that holds `outer`."""
        return (
            slice(self.top - outer.top, self.bottom - outer.top),
            slice(self.left - outer.left, self.right - outer.left),
        )

    def clipped(self, outer: Window) -> Window:
        return Window(
            max(self.top, outer.top),
            max(self.left, outer.left),
            min(self.bottom, outer.bottom),
            min(self.right, outer.right),
        )

    def padded(self, halo: int, outer: Window) -> Window:
        grown = Window(self.top - halo, self.left - halo, self.bottom + halo, self.right + halo)
        return grown.clipped(outer)

    def moved(self, down: int, across: int) -> Window:
        return Window(self.top + down, self.left + across, self.bottom + down, self.right + across)

    def tiles(self, height: int, width: int) -> Iterator[Window]:
        for top in range(self.top, self.bottom, height):
            for left in range(self.left, self.right, width):
                yield Window(
                    top, left, min(top + height, self.bottom), min(left + width, self.right)
                )

    def cells(self, shape: Shape) -> Iterator[Window]:
        """The whole cells of a lattice that this window touches."""
        height, width = shape
        top, left = self.top // height * height, self.left // width * width
        for y in range(top, self.bottom, height):
            for x in range(left, self.right, width):
                yield Window(y, x, y + height, x + width)

    def centres(self) -> Points:
        """Column and row coordinates of every pixel's centre, shaped to broadcast."""
        columns, rows = np.arange(self.left, self.right), np.arange(self.top, self.bottom)
        return columns[None] + 0.5, rows[:, None] + 0.5


@dataclass(frozen=True)
class Grid:
    """A raster's shape and place. Pixel coordinates count from the top-left corner."""

    shape: Shape
    transform: Affine
    crs: CRS | None

    @property
    def window(self) -> Window:
        return Window(0, 0, *self.shape)

    @property
    def resolution(self) -> tuple[float, float]:
        """A pixel's width and height in map units."""
        t = self.transform
        return float(np.hypot(t.a, t.d)), float(np.hypot(t.b, t.e))

    @property
    def north_up(self) -> bool:
        t = self.transform
        return bool(t.b == t.d == 0 and t.a > 0 > t.e)

    def to_map(self, columns: np.ndarray, rows: np.ndarray) -> Points:
        return apply(self.transform, columns, rows)

    def to_pixel(self, x: np.ndarray, y: np.ndarray) -> Points:
        return apply(~self.transform, x, y)

    def cropped(self, window: Window) -> Grid:
        corner = Affine.translation(window.left, window.top)
        return Grid(window.shape, compose(self.transform, corner), self.crs)

    def outline(self, steps: int = 128) -> Points:
        """Pixel coordinates along the four edges."""
        run = np.linspace(0, 1, steps + 1)
        ones, zeros = np.ones_like(run), np.zeros_like(run)
        return (
            np.concatenate([run, ones, run[::-1], zeros]) * self.shape[1],
            np.concatenate([zeros, run, ones, run[::-1]]) * self.shape[0],
        )


def apply(t: Affine, x: np.ndarray, y: np.ndarray) -> Points:
    return t.a * x + t.b * y + t.c, t.d * x + t.e * y + t.f


def compose(outer: Affine, inner: Affine) -> Affine:
    """`inner`, then `outer`."""
    return Affine(
        *(np.reshape(tuple(outer), (3, 3)) @ np.reshape(tuple(inner), (3, 3))).ravel()[:6].tolist()
    )


def parse_crs(text: object) -> CRS:
    try:
        return CRS.from_user_input(int(text) if isinstance(text, str) and text.isdigit() else text)
    except (CRSError, ValueError):
        raise InputError(
            f"'{text}' is not a coordinate system. Write a code such as EPSG:32617, or WKT."
        ) from None


def crs_name(crs: CRS | None) -> str:
    if crs is None:
        return "no coordinate system"
    code = crs.to_authority()
    return ":".join(code) if code else str(crs.to_wkt().split('"')[1])
