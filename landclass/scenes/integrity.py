"""Checks for the damage that GDAL lets through without a word."""

import math
import os
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from rasterio.enums import Compression, Interleaving

from landclass._util.jit import compiled
from landclass.errors import InputError
from landclass.grid import Window

_ADLER_MODULUS = 65521
_NO_PREDICTOR, _FLOAT_PREDICTOR = "1", "3"  # by TIFF's numbers
_EMPTY_STREAM_BYTES = 6  # zlib's header and checksum
_LARGEST_CHECKED_BLOCK = 1 << 23  # pixels
_STAMPED_BYTES = 1 << 16


class Stamp:
    """Tells one version of a file from another by its size and its start.

    The start of a map lists the size of each compressed block. Times only spare reading that
    again, since a copy on another machine, or the same map written anew, is as good as the first.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._last_seen, self._content = self._status(), self._read()

    def still_holds(self) -> bool:
        """Tell whether the file is the same. What cannot be read is left for GDAL to refuse."""
        status = self._status()
        if status == self._last_seen or self._content is None:
            return True
        content = self._read()
        if content == self._content:
            self._last_seen = status
        return content in (None, self._content)

    def _status(self) -> tuple[int, ...] | None:
        with suppress(OSError, ValueError):
            status = os.stat(self._path)
            return status.st_ino, status.st_size, status.st_mtime_ns
        return None

    def _read(self) -> tuple[int, int] | None:
        with suppress(OSError, ValueError), open(self._path, "rb", buffering=0) as file:
            return os.fstat(file.fileno()).st_size, zlib.crc32(file.read(_STAMPED_BYTES))
        return None


def require_size(path: str, size: int) -> None:
    """Refuse a file that is shorter than `size` bytes."""
    actual = os.path.getsize(path)
    if actual < size:
        raise InputError(
            f"{path}: is truncated: it has {actual:,} of at least {size:,} bytes. "
            "Copy or download it again."
        )


def _pixel_bytes(dataset: Any) -> int:
    return sum(np.dtype(kind).itemsize for kind in dataset.dtypes)


def _on_disk(dataset: Any) -> tuple[str, int]:
    """Find the file that holds a dataset's bytes, and where they start: later, inside a tar."""
    part = re.fullmatch(r"/vsisubfile/(\d+)_\d+,(.*)", dataset.name)
    return (part[2], int(part[1])) if part else (dataset.name, 0)


def _is_local_tiff(dataset: Any) -> bool:
    packed = "NBITS" in dataset.tags(1, ns="IMAGE_STRUCTURE")
    return dataset.driver == "GTiff" and not packed and os.path.isfile(_on_disk(dataset)[0])


def block_place(dataset: Any, item: str, row: int, column: int, band: int = 1) -> int:
    """Return the "OFFSET" or "SIZE" of a TIFF block in bytes, or 0 if the file leaves it out."""
    return int(dataset.get_tag_item(f"BLOCK_{item}_{column}_{row}", "TIFF", band) or 0)


def check_envi(dataset: Any) -> None:
    """Refuse a truncated ENVI file, past whose end GDAL would read zeros."""
    if dataset.driver == "ENVI" and os.path.isfile(dataset.name):
        header = dataset.tags(ns="ENVI")
        if header.get("file_compression", "0") == "0":
            pixels = dataset.height * dataset.width * _pixel_bytes(dataset)
            require_size(dataset.name, int(header.get("header_offset", 0)) + pixels)


def direct_size(dataset: Any) -> int:
    """Return the bytes that a file must keep to be read past GDAL's cache, or 0 if it cannot be.

    That is three times as fast for plain, pixel-interleaved TIFFs, but blind to truncation.
    """
    if not _is_local_tiff(dataset) or dataset.compression is not None or dataset.count == 1:
        return 0
    _, start_in_archive = _on_disk(dataset)
    if start_in_archive or dataset.interleaving != Interleaving.pixel:
        return 0
    height, width = dataset.block_shapes[0]
    row_bytes, end = width * _pixel_bytes(dataset), 0
    for block in Window(0, 0, *dataset.shape).tiles(height, width):
        offset = block_place(dataset, "OFFSET", block.top // height, block.left // width)
        if not offset:
            return 0
        end = max(end, offset + block.shape[0] * row_bytes)
    require_size(dataset.name, end)
    return end


@compiled
def _row_sums(rows: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(rows)):
        total, row = np.uint32(0), rows[at]
        for x in range(len(row)):
            total = np.uint32(total + row[x])
        out[at] = total


class DeflateCheck:
    """Holds each block of a DEFLATE TIFF against its own checksum, the first time that it is read.

    libtiff stops inflating once a block is full and so never reaches the checksum: most damage
    comes out as wrong pixels. Half of that checksum is the plain sum of the block's bytes, which
    the pixels give at little cost. Only a block that fails this is inflated again, by zlib.
    """

    def __init__(self, dataset: Any, name: str) -> None:
        self.name = name
        self.block = dataset.block_shapes[0]
        self.predictor = dataset.tags(ns="IMAGE_STRUCTURE").get("PREDICTOR", _NO_PREDICTOR)
        self.together = dataset.interleaving == Interleaving.pixel
        self._extent = Window(0, 0, *dataset.shape)
        self._passed: set[tuple[int, int, int]] = set()

    @classmethod
    def of(cls, dataset: Any, name: str) -> DeflateCheck | None:
        """Make the check for a local DEFLATE TIFF. Return None for any other raster."""
        if not _is_local_tiff(dataset) or dataset.compression != Compression.deflate:
            return None
        if math.prod(dataset.block_shapes[0]) > _LARGEST_CHECKED_BLOCK:
            return None
        return cls(dataset, name)

    def read(self, dataset: Any, window: Window, bands: Sequence[int]) -> np.ndarray:
        """Read and check a window as (band, y, x), with bands counted from 1."""
        height, width = self.block
        rows = range(window.top // height, math.ceil(window.bottom / height))
        columns = range(window.left // width, math.ceil(window.right / width))
        blocks = [
            (band, row, column)
            for band in ([1] if self.together else bands)
            for row in rows
            for column in columns
        ]
        if self._passed.issuperset(blocks):
            return dataset.read(bands, window=window.ranges)
        outer = Window(
            rows.start * height, columns.start * width, rows.stop * height, columns.stop * width
        )
        inner = outer.clipped(Window(0, 0, *dataset.shape))
        stored = list(dataset.indexes if self.together else bands)
        values = np.empty((len(stored), inner.shape[0], outer.shape[1]), dataset.dtypes[0])
        values[..., inner.shape[1] :] = 0  # the usual padding of a tile
        dataset.read(stored, window=inner.ranges, out=values[..., : inner.shape[1]])
        with open(_on_disk(dataset)[0], "rb", buffering=0) as file:
            for block, total in zip(blocks, self._sums(values).ravel().tolist()):
                if block not in self._passed:
                    _verify(dataset, self.name, file, block, total)
        self._passed.update(blocks)
        values = values[(slice(None), *window.within(outer))]
        return values if stored == list(bands) else values[[stored.index(band) for band in bands]]

    def verify(
        self, opened: Callable[[], Any], window: Window, known: Mapping[int, np.ndarray | None]
    ) -> None:
        """Check the blocks under a window that was read by other means, such as through a VRT.

        Parameters
        ----------
        opened : callable
            It returns the open dataset, and is called only if a block is still to be checked.
        window : Window
            The pixels that were read.
        known : mapping
            For each band that was read, counted from 1, its (y, x) values or None. They only
            spare decoding a block again: wrong values cannot make a sound block fail.
        """
        if not window.size:
            return
        height, width = self.block
        waiting = [
            ((band, cell.top // height, cell.left // width), cell.clipped(self._extent))
            for cell in window.cells(self.block)
            for band in ([1] if self.together else known)
        ]
        waiting = [(block, cell) for block, cell in waiting if block not in self._passed]
        if not waiting:
            return
        dataset = opened()
        indexes, dtype = list(dataset.indexes), np.dtype(dataset.dtypes[0])
        with open(_on_disk(dataset)[0], "rb", buffering=0) as file:
            for block, cell in waiting:
                bands = indexes if self.together else [block[0]]
                planes = [plane for band in bands if (plane := known.get(band)) is not None]
                values = np.zeros((len(bands), cell.shape[0], width), dtype)  # padded as a tile is
                pixels = values[..., : cell.shape[1]]
                all_known = len(planes) == len(bands) and planes[0].dtype == dtype
                if all_known and cell.clipped(window) == cell:
                    np.stack([plane[cell.within(window)] for plane in planes], out=pixels)
                else:
                    dataset.read(bands, window=cell.ranges, out=pixels)
                _verify(dataset, self.name, file, block, self._sums(values).item())
                self._passed.add(block)

    def _sums(self, values: np.ndarray) -> np.ndarray:
        """Sum each block's bytes, as the predictor leaves them."""
        rows = values.reshape(-1, self.block[1])
        if self.predictor == _FLOAT_PREDICTOR:
            # It stores a row's highest bytes first, then the next highest, and so on.
            value_bytes = rows.view(np.uint8).reshape(*rows.shape, -1)
            highest_first = value_bytes[..., ::-1]
            rows = highest_first.transpose(0, 2, 1).reshape(len(rows), -1)
        if self.predictor != _NO_PREDICTOR:  # each value is stored less its left neighbour
            plain = rows.view(f"u{rows.itemsize}")
            rows = np.empty_like(plain)
            rows[:, 0] = plain[:, 0]
            np.subtract(plain[:, 1:], plain[:, :-1], out=rows[:, 1:])
        sums = np.empty(len(rows), np.int64)
        _row_sums(rows.view(np.uint8), sums)
        sums = np.add.reduceat(
            sums.reshape(*values.shape[:2], -1), range(0, values.shape[1], self.block[0]), axis=1
        )
        return sums.sum(axis=0) if self.together else sums


def _verify(dataset: Any, name: str, file: Any, block: tuple[int, int, int], total: int) -> None:
    """Compare a block's sum of bytes with the last two bytes of its Adler-32 checksum."""
    band, row, column = block
    offset, size = (block_place(dataset, item, row, column, band) for item in ("OFFSET", "SIZE"))
    offset += _on_disk(dataset)[1]
    if size < _EMPTY_STREAM_BYTES:
        return
    file.seek(offset + size - 2)
    if int.from_bytes(file.read(2)) == (1 + total) % _ADLER_MODULUS:
        return
    file.seek(offset)
    try:
        zlib.decompress(file.read(size))
    except zlib.error:
        raise InputError(
            f"{name}: is damaged: "
            f"block {row}, {column} of band {band} fails its checksum. Copy or download it again."
        ) from None
