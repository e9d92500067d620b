"""Rasters as small north-up images that lie exactly over one another."""

import math
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
lazy from PIL import Image

from landclass.geometry.placement import Placement
from landclass.geometry.warp import Warp
from landclass.grid import Grid, Window, compose
from landclass.legend import UNCLASSIFIED_COLOUR, Legend, rgb
from landclass.report.canvas import reduced
from landclass.scenes.files import RasterFile


class View:
    """The frame of a map, `longest` pixels along its longer side."""

    def __init__(self, grid: Grid, longest: int = 1000) -> None:
        self.longest = longest
        west, south, east, north = Placement(grid).bounds()
        geographic = grid.crs is not None and grid.crs.is_geographic
        #: Ground length of a unit of y, in units of x.
        self.stretch = (
            1 / max(math.cos(math.radians((south + north) / 2)), 0.05) if geographic else 1
        )
        sides = (north - south) * self.stretch, east - west
        height, width = (max(round(side / max(sides) * longest), 1) for side in sides)
        top, bottom = (south, north) if grid.transform.is_identity else (north, south)
        transform = Affine((east - west) / width, 0, west, 0, (bottom - top) / height, top)
        self.grid = Grid((height, width), transform, grid.crs)

    def place(self, values: np.ndarray, placement: Placement) -> np.ndarray:
        """Float (band, y, x) values moved into the frame, with NaN around them."""
        return moved(values, placement, self.grid)

    def read(self, path: str | Path) -> np.ndarray:
        """A file's first band, from its overviews."""
        file = RasterFile(path)
        grid, shape = file.grid, reduced(file.grid.shape, self.longest)
        with file.handle() as dataset:
            values = dataset.read([1], out_shape=(1, *shape))
        step = Affine.scale(grid.shape[1] / shape[1], grid.shape[0] / shape[0])
        return self.place(values, Placement(Grid(shape, compose(grid.transform, step), grid.crs)))[
            0
        ]

    def fractions(self, points: Sequence[Sequence[float]]) -> list[list[float]]:
        """Map coordinates as shares of the frame's width and height."""
        pixels = np.array(self.grid.to_pixel(*np.reshape(points, (-1, 2)).T)).T
        return (pixels / self.grid.shape[::-1]).round(4).tolist()


def moved(values: np.ndarray, placement: Placement, grid: Grid) -> np.ndarray:
    """Move float (band, y, x) values from their `placement` onto a grid, with NaN around them."""
    warp, whole = Warp(placement, Placement(grid)), placement.grid.window

    def read(window: Window) -> np.ndarray:
        return values[:, *window.within(whole)].astype(np.float32)

    return warp.resample(grid.window, read, len(values))


def class_colours(values: np.ndarray, legend: Legend) -> np.ndarray:
    """(y, x, RGBA), transparent wherever there is no class."""
    table = np.zeros((int(legend.values.max()) + 2, 4), np.uint8)
    colours = [*(item.colour for item in legend), UNCLASSIFIED_COLOUR]
    table[legend.values[:-1]] = [(*rgb(colour), 255) for colour in colours]
    return table[np.nan_to_num(values, nan=-1).clip(-1, len(table) - 1).astype(int)]


def stretch_limits(planes: np.ndarray) -> np.ndarray:
    """Find the 2nd and the 98th percentile of three (band, y, x) planes, shaped (2, 3)."""
    values = planes[:, ~np.isnan(planes).any(axis=0)].T
    if not len(values):
        return np.zeros((2, 3))
    return np.percentile(values[:: len(values) // 50_000 + 1], (2, 98), axis=0)


def stretched(planes: np.ndarray, limits: np.ndarray | None = None) -> np.ndarray:
    """(y, x, RGB) from three bands, each stretched between its `stretch_limits`."""
    valid = ~np.isnan(planes).any(axis=0)
    image = np.full((*valid.shape, 3), 255, np.uint8)
    bounds = stretch_limits(planes) if limits is None else limits
    for band, (low, high) in enumerate(bounds.T.tolist()):
        share = (planes[band][valid] - low) / max(high - low, 1e-30)
        image[..., band][valid] = 255 * share.clip(0, 1) ** 0.8
    return image


def encoded(image: np.ndarray) -> bytes:
    """PNG for an image with transparency, JPEG for a photograph."""
    buffer = BytesIO()
    if image.shape[2] == 3:
        Image.fromarray(image).save(buffer, "jpeg", quality=85)
    else:
        _with_palette(image).save(buffer, "png", compress_level=3)
    return buffer.getvalue()


def _with_palette(image: np.ndarray) -> Any:
    """Make a Pillow image of (y, x, RGBA), with a palette if it can: that halves its file."""
    picture = Image.fromarray(image)
    counted = picture.getcolors(256)
    if counted is None:
        return picture
    colours = np.sort(np.array([colour for _, colour in counted], np.uint8).view(np.uint32)[:, 0])
    indexes = np.searchsorted(colours, np.ascontiguousarray(image).view(np.uint32)[..., 0])
    picture = Image.fromarray(indexes.astype(np.uint8))
    picture.putpalette(colours.tobytes(), "RGBA")
    return picture


def thumbnail(path: Path, legend: Legend) -> bytes:
    return encoded(class_colours(View(RasterFile(path).grid, 128).read(path), legend))
