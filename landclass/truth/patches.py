"""The patches of a label raster as polygons, found without holding the raster in memory."""

import itertools
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
import rasterio
import shapely
from rasterio.errors import NotGeoreferencedWarning
from rasterio.features import shapes
lazy from scipy import ndimage

from landclass.grid import Window, apply
from landclass.scenes.files import RasterFile

#: The values of some pixels, and which of them are labelled.
type Labels = tuple[np.ndarray, np.ndarray]

_TILE = 1024, 4096  # pixels that are read at once
_MANY_EDGES = 1_000_000  # between pixels of a row: past these, the patches may be too many
_MOST_COUNTED_CODES = 64
_TRACED_TYPES = "uint8", "uint16", "int16"  # any other is traced as floats


def read_tile(file: RasterFile, tile: Window) -> Labels:
    """Read a window of a label raster, with its pixels that are neither nodata nor NaN."""
    with file.handle() as dataset:
        band = dataset.read(1, window=tile.ranges, masked=True)
    return band.data, ~np.ma.getmaskarray(band) & np.isfinite(band.data)


def count_zeros(file: RasterFile, window: Window) -> tuple[int, int]:
    """Count the valid pixels of a window that are 0, and all its valid pixels."""
    zeros = total = 0
    for tile in window.tiles(*_TILE):
        values, valid = read_tile(file, tile)
        zeros += int(np.count_nonzero(valid & (values == 0)))
        total += int(np.count_nonzero(valid))
    return zeros, total


def trace_patches(
    file: RasterFile, window: Window, zero_is_background: bool, most: int
) -> tuple[list[float], np.ndarray] | None:
    """Give the code and the polygon of each patch in a window, or None if there are over `most`."""

    def read(tile: Window) -> Labels:
        values, valid = read_tile(file, tile)
        if zero_is_background:
            valid &= values != 0
        return np.where(valid, values, 0).astype(dtype), valid

    def to_map(corners: np.ndarray) -> np.ndarray:
        columns, rows = corners[:, 0] + window.left, corners[:, 1] + window.top
        return np.column_stack(apply(file.grid.transform, columns, rows))

    own_type = np.dtype(file.dtypes[0]).name
    dtype = own_type if own_type in _TRACED_TYPES else "float64"
    # GDAL traces a file row by row, so compressed copies of the values and the mask are enough.
    with ExitStack() as stack:
        stack.enter_context(
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning)
        )
        copies = [stack.enter_context(rasterio.MemoryFile()) for _ in range(2)]
        with _create(copies[0], window, dtype) as values, _create(copies[1], window) as mask:
            if not _copy(read, window, values, mask, most):
                return None
        source, labelled = (rasterio.band(stack.enter_context(own.open()), 1) for own in copies)
        codes, polygons = [], []
        for outline, code in itertools.islice(shapes(source, labelled, connectivity=8), most + 1):
            codes.append(code)
            polygons.append(shapely.geometry.shape(outline))
    if len(codes) > most:
        return None
    return codes, shapely.transform(np.array(polygons, object), to_map)


def _create(memory: Any, window: Window, dtype: str = "uint8") -> Any:
    height, width = window.shape
    layout = {"tiled": True, "blockxsize": 512, "blockysize": 32, "sparse_ok": True}
    packing = {"compress": "deflate", "zlevel": 1}
    return memory.open(
        driver="GTiff", height=height, width=width, count=1, dtype=dtype, **layout, **packing
    )


def _copy(
    read: Callable[[Window], Labels], window: Window, values: Any, mask: Any, most: int
) -> bool:
    """Copy a window tile by tile. Give up, and return False, once it has over `most` patches.

    GDAL would hold all of a whole map's patches before it gave the first.
    """
    edges = patches = 0
    for tile in window.tiles(*_TILE):
        own, valid = read(tile)
        if not valid.any():
            continue
        edges += int(np.count_nonzero(own[:, 1:] != own[:, :-1]))
        if edges > _MANY_EDGES:
            patches += _count_inner_patches(own, valid)
        if patches > most:
            return False
        top, left = tile.top - window.top, tile.left - window.left
        ranges = (top, top + tile.shape[0]), (left, left + tile.shape[1])
        values.write(own, 1, window=ranges)
        mask.write(valid.view(np.uint8), 1, window=ranges)
    return True


def _count_inner_patches(values: np.ndarray, valid: np.ndarray) -> int:
    """Count a tile's patches that do not touch its edge, and so are in no other tile."""
    count = 0
    for code in np.unique(values[valid])[:_MOST_COUNTED_CODES]:
        numbers, found = ndimage.label(valid & (values == code), np.ones((3, 3)))
        rim = np.concatenate([numbers[0], numbers[-1], numbers[:, 0], numbers[:, -1]])
        count += found - len(np.unique(rim[rim > 0]))
    return count
