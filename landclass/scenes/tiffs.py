"""Decoding the blocks of plain local TIFFs through tifffile, which is faster than GDAL.

It leaves a block in the file's own order, where GDAL copies it twice to sort it by band, and it
holds each DEFLATE block against its checksum. Whatever it cannot read, GDAL reads or refuses.
"""

import logging
import math
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import numpy as np
from rasterio.enums import Compression, Interleaving
lazy import tifffile

from landclass.grid import Window
from landclass.scenes.blocks import blocks_under, joined

#: Below these, Python's cost for each raster or block outweighs the gain.
_LEAST_RASTER_BYTES, _LEAST_BLOCK_BYTES = 4 << 20, 32 << 10
_MOST_BLOCK_BYTES = 96 << 20
_MOST_WASTED_BYTES = 1 << 20
#: Grey, RGB and palette, by TIFF's numbers. GDAL converts other colour spaces as it reads.
_UNCONVERTED = 1, 2, 3
_NO_PREDICTOR = _HIGH_BIT_FIRST = 1

# Each thread's last window, since a mask band and the spectral bands are often asked for in turn.
_last = threading.local()


@contextmanager
def quiet_tifffile() -> Iterator[None]:
    """Keep tifffile from remarking on tags that only GDAL has to understand."""
    logger, silence = logging.getLogger("tifffile"), logging.Filter("nothing")
    logger.addFilter(silence)
    try:
        yield
    finally:
        logger.removeFilter(silence)


def has_large_blocks(dataset: Any) -> bool:
    """Tell whether a raster is a local TIFF that is worth reading a block at a time."""
    if dataset.driver != "GTiff" or not os.path.isfile(dataset.name):
        return False
    value_bytes = np.dtype(dataset.dtypes[0]).itemsize
    block_bytes = math.prod(dataset.block_shapes[0]) * value_bytes
    if dataset.interleaving == Interleaving.pixel:
        block_bytes *= dataset.count
    raster_bytes = math.prod(dataset.shape) * dataset.count * value_bytes
    if raster_bytes < _LEAST_RASTER_BYTES:
        return False
    return _LEAST_BLOCK_BYTES <= block_bytes <= _MOST_BLOCK_BYTES


class _Unreadable(Exception):
    """A block that is left to GDAL."""


class TiffBlocks:
    """The blocks of one TIFF. No file stays open, and the object can be pickled."""

    def __init__(self, dataset: Any) -> None:
        self._path = dataset.name
        self._shape, self._block = dataset.shape, dataset.block_shapes[0]
        self._count, self._dtype = dataset.count, np.dtype(dataset.dtypes[0])
        self._compressed = dataset.compression is not None
        #: Whether each block holds all bands.
        self.together: bool = dataset.interleaving == Interleaving.pixel or dataset.count == 1

    @classmethod
    def of(cls, dataset: Any) -> TiffBlocks | None:
        """Make the reader for a raster that it reads faster than GDAL. Return None for others."""
        is_known = dataset.compression in (None, Compression.deflate, Compression.zstd)
        return cls(dataset) if is_known and has_large_blocks(dataset) else None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_page"}

    def read(self, window: Window, indexes: Sequence[int]) -> np.ndarray | None:
        """Read a window as (band, y, x), or return None if GDAL has to.

        The bands are counted from 0. Those of a file that stores them `together` come all at once,
        whichever are asked for. The array may be read-only.
        """
        blocks = blocks_under(window, self._block, self._shape) if window.size else []
        if not self._compressed:  # then only the window's own rows have to be read
            rows = Window(window.top, 0, window.bottom, self._shape[1])
            blocks = [block.clipped(rows) for block in blocks]
        if not blocks or not self._is_faster(window, blocks) or self._page is None:
            return None
        try:
            with open(self._path, "rb", buffering=0) as file:
                if self.together:
                    return self._read_together(file, window, blocks)
                return self._read_apart(file, window, blocks, indexes)
        except _Unreadable, OSError:
            return None

    @property
    def _has_raw_strips(self) -> bool:
        return not self._compressed and self._block[1] == self._shape[1]

    def _is_faster(self, window: Window, blocks: list[Window]) -> bool:
        """Of an uncompressed block, GDAL reads only the columns asked for, but starts slowly."""
        if self._has_raw_strips:
            return self.together and window.shape[1] == self._shape[1]
        unwanted = sum(block.size for block in blocks) - window.size
        wasted_bytes = unwanted * self._count * self._dtype.itemsize
        return self._compressed or wasted_bytes <= _MOST_WASTED_BYTES

    def _read_together(self, file: Any, window: Window, blocks: list[Window]) -> np.ndarray:
        if getattr(_last, "key", None) != (self, window):
            _last.key = _last.values = None
            if self._has_raw_strips:
                _last.values = self._read_rows(file, window)
            else:
                _last.values = joined(window, blocks, map(partial(self._decode, file, 0), blocks))
            _last.values.flags.writeable = False
            _last.key = self, window
        return _last.values

    def _read_rows(self, file: Any, window: Window) -> np.ndarray:
        """Read whole rows in one go, if tifffile finds that all strips follow one another."""
        if not self._page.is_final:
            raise _Unreadable
        return self._read_raw(file, self._page.dataoffsets[0], window.top, window.shape[0])

    def _read_raw(self, file: Any, offset: int, first: int, count: int) -> np.ndarray:
        """Read `count` rows of the uncompressed block at `offset`, as (band, y, x)."""
        page = self._page
        if page.predictor != _NO_PREDICTOR or page.fillorder != _HIGH_BIT_FIRST:
            raise _Unreadable
        stored = self._dtype.newbyteorder(page.parent.byteorder)
        rows = np.empty((count, self._block[1], page.shaped[-1]), stored)
        file.seek(offset + first * rows.strides[0])
        if file.readinto(rows) < rows.nbytes:
            raise _Unreadable
        return rows.astype(self._dtype, copy=False).transpose(2, 0, 1)

    def _read_apart(
        self, file: Any, window: Window, blocks: list[Window], indexes: Sequence[int]
    ) -> np.ndarray:
        out = np.empty((len(indexes), *window.shape), self._dtype)
        for plane, index in zip(out, indexes):
            for block in blocks:
                part = block.clipped(window)
                plane[part.within(window)] = self._decode(file, index, block)[
                    0, *part.within(block)
                ]
        return out

    def _decode(self, file: Any, plane: int, block: Window) -> np.ndarray:
        """Decode a block, or some rows of an uncompressed one, as (band, y, x) with no padding."""
        page = self._page
        down, across = (math.ceil(size / side) for size, side in zip(self._shape, self._block))
        row, column = block.top // self._block[0], block.left // self._block[1]
        number = (plane * down + row) * across + column
        offset, size = page.dataoffsets[number], page.databytecounts[number]
        height, width = block.shape
        if not self._compressed:
            if size != math.prod(page.chunks) * self._dtype.itemsize:  # sparse or damaged
                raise _Unreadable
            return self._read_raw(file, offset, block.top % self._block[0], height)[:, :, :width]
        file.seek(offset)
        stored = file.read(size)
        if not size or len(stored) < size:  # a sparse or a truncated file
            raise _Unreadable
        try:
            values = page.decode(stored, number)[0][0]
        except RuntimeError, ValueError:  # what the codecs and tifffile raise
            raise _Unreadable from None
        if len(values) < height or values.shape[1] != self._block[1]:
            raise _Unreadable
        return values[:height, :width].transpose(2, 0, 1)

    @cached_property
    def _page(self) -> Any:
        """The file's first image, or None unless tifffile sees in it just what GDAL does."""
        try:
            with quiet_tifffile(), tifffile.TiffFile(self._path) as file:
                page = file.pages.first
                if not self._agrees(page):
                    return None
                _ = page.decode, page.is_final  # made once, while the file's tags can be read
                return page
        except OSError, ValueError:
            return None

    def _agrees(self, page: Any) -> bool:
        planes, samples = (1, self._count) if self.together else (self._count, 1)
        block = page.rowsperstrip, page.imagewidth
        if page.is_tiled:
            block = page.tilelength, page.tilewidth
        return bool(
            page.shaped == (planes, 1, *self._shape, samples)
            and block == self._block
            and page.dtype == self._dtype
            and page.bitspersample == 8 * self._dtype.itemsize
            and page.photometric in _UNCONVERTED
            and len(page.dataoffsets) == len(page.databytecounts) == math.prod(page.chunked)
        )
