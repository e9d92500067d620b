"""Writing a Cloud-Optimized GeoTIFF window by window."""

import errno
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.enums import Resampling

from landclass._util.gdal import GDAL_ERRORS, quiet_gdal
from landclass.grid import Grid, Window
from landclass.scenes.files import limit_block_cache
from landclass.scenes.integrity import block_place

_TILE = 512
#: A larger raster has no overview at half size, which would take a fifth of the time to write.
_MOST_PIXELS_HALVED = 4096**2


@dataclass(frozen=True)
class Layout:
    """What an output raster holds, besides pixels.

    Parameters
    ----------
    bands : sequence of str
        The bands' names.
    dtype : numpy.dtype
        The type of the stored values.
    nodata : float or None
        With None, each window that is written has one more layer: its mask, 0 where invalid.
    palette : mapping, optional
        The (red, green, blue, alpha) of each code, from 0 to 255.
    tags : mapping, optional
        Metadata of the whole file.
    properties : mapping, optional
        Further properties of the rasterio dataset, such as `scales`.
    gain : float
        What the scene's values are multiplied by before they are stored.
    saturates : bool
        Whether most values are one of two extremes, as probabilities are.
    """

    bands: Sequence[str]
    dtype: np.dtype
    nodata: float | None
    palette: Mapping[int, tuple[int, ...]] | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    properties: Mapping[str, Any] = field(default_factory=dict)
    gain: float = 1
    saturates: bool = False

    @property
    def compression(self) -> dict[str, Any]:
        """GDAL's options for the finished file."""
        if self.saturates:
            # Zstandard is twice as fast here, and a predictor only adds noise. Apart, each band
            # has long runs of one value.
            return {"compress": "zstd", "level": 1, "interleave": "band"}
        predictor = "yes" if self.palette is None else "no"
        return {"compress": "deflate", "level": 1, "predictor": predictor}


@contextmanager
def _gdal_writing(**options: Any) -> Iterator[None]:
    """Apply GDAL options, and raise GDAL's failures as the `OSError` that they are."""
    try:
        with quiet_gdal(), rasterio.Env(**options):
            yield
    except GDAL_ERRORS as error:
        raise OSError(errno.EIO, str(error.__cause__ or error)) from error


class Draft:
    """An uncompressed GeoTIFF that takes windows in any order, from one thread at a time.

    Call `write` for each window, then `finish`, then `publish`.

    Parameters
    ----------
    path : Path
        Where the draft goes, in a temporary folder.
    grid : Grid
        The raster's size and place.
    layout : Layout
        Its bands and their type.
    piece : (rows, columns)
        The shape of the windows to come, which the file's blocks follow.
    """

    def __init__(self, path: Path, grid: Grid, layout: Layout, piece: tuple[int, int]) -> None:
        limit_block_cache()
        self.path, self.layout = path, layout
        with _gdal_writing():
            self._dataset = rasterio.open(
                path,
                "w",
                driver="GTiff",
                height=grid.shape[0],
                width=grid.shape[1],
                count=len(layout.bands),
                dtype=layout.dtype,
                nodata=layout.nodata,
                crs=grid.crs,
                transform=None if grid.transform.is_identity else grid.transform,
                interleave="band",
                photometric="palette" if layout.palette else "minisblack",
                bigtiff="if_safer",
                **_block_options(grid, piece),
            )
            self._dataset.descriptions = tuple(layout.bands)
            self._dataset.update_tags(**layout.tags)
            for name, value in layout.properties.items():
                setattr(self._dataset, name, value)
            if layout.palette:
                self._dataset.write_colormap(1, layout.palette)

    def write(self, window: Window, values: np.ndarray) -> None:
        """Store the (band, y, x) `values` of one window."""
        with _gdal_writing(GDAL_TIFF_INTERNAL_MASK=True):
            self._dataset.write(values[: len(self.layout.bands)], window=window.ranges)
            if self.layout.nodata is None:
                self._dataset.write_mask(values[-1] != 0, window=window.ranges)

    def close(self) -> None:
        """Close the file, whether or not it is complete."""
        with _gdal_writing():
            self._dataset.close()

    def finish(self) -> None:
        """Close the file, and raise `OSError` unless all of it reached the disk."""
        self.close()
        _require_complete(self.path)

    def publish(self, path: Path, cores: int) -> None:
        """Copy the finished draft to a COG, whose overviews pick pixels and never blend them."""
        with _gdal_writing(GDAL_TIFF_OVR_BLOCKSIZE=_TILE), rasterio.open(self.path, "r+") as draft:
            if factors := _overview_factors(draft.shape):
                draft.build_overviews(factors, Resampling.nearest)
        for level in range(len(factors)):
            _require_complete(self.path, overview_level=level)
        with _gdal_writing():
            rasterio.shutil.copy(
                self.path,
                path,
                driver="COG",
                overviews="force_use_existing",
                num_threads=cores,
                bigtiff="if_safer",
                **self.layout.compression,
            )
        _require_complete(path)


def _overview_factors(shape: tuple[int, int]) -> list[int]:
    """Choose how much each overview reduces a raster. The last one fits in a tile.

    >>> _overview_factors((600, 1237)), _overview_factors((10980, 10980))
    ([2, 4], [4, 8, 16, 32])
    """
    factors, factor = [], 1
    while max(shape) > factor * _TILE:
        factor *= 2
        factors.append(factor)
    return factors if shape[0] * shape[1] <= _MOST_PIXELS_HALVED else factors[1:]


def _block_options(grid: Grid, window_shape: tuple[int, int]) -> dict[str, Any]:
    """Choose blocks that windows fill, since others are written and read back many times."""
    rows, columns = window_shape
    width = grid.shape[1]
    if columns >= width and width > 4 * _TILE and rows < _TILE // 4:  # long, thin windows
        return {"blockysize": rows}
    whole_tiles = rows % _TILE == 0 and columns % _TILE == 0
    side = _TILE if whole_tiles else _TILE // 2
    return {"tiled": True, "blockysize": side, "blockxsize": side}


def _require_complete(path: Path, **options: Any) -> None:
    """Check that every block is there. GDAL only logs a write that fails as a file is closed."""
    size = path.stat().st_size
    with _gdal_writing(), rasterio.open(path, **options) as dataset:
        height, width = dataset.block_shapes[0]
        for band in dataset.indexes:
            for block in Window(0, 0, *dataset.shape).tiles(height, width):
                row, column = block.top // height, block.left // width
                offset = block_place(dataset, "OFFSET", row, column, band)
                length = block_place(dataset, "SIZE", row, column, band)
                if not length or offset + length > size:
                    raise OSError(errno.ENOSPC, "the raster was cut short")
