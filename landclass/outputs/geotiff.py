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
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from landclass.grid import Grid, Window
from landclass.scenes.files import limit_block_cache
from landclass.scenes.integrity import block_place

_TILE = 512


@dataclass(frozen=True)
class Layout:
    """What an output raster holds, besides pixels. With no `nodata`, a last plane is its mask."""

    bands: Sequence[str]
    dtype: np.dtype
    nodata: float | None
    palette: Mapping[int, tuple[int, ...]] | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    #: Further properties of the rasterio dataset, such as `scales`.
    properties: Mapping[str, Any] = field(default_factory=dict)


@contextmanager
def _gdal_writing(**options: Any) -> Iterator[None]:
    try:
        with rasterio.Env(**options):
            yield
    except (RasterioError, CPLE_BaseError) as error:
        raise OSError(errno.EIO, str(error.__cause__ or error)) from error


class Draft:
    """An uncompressed GeoTIFF that takes windows in any order, from one thread at a time."""

    def __init__(self, path: Path, grid: Grid, layout: Layout, piece: tuple[int, int]) -> None:
        """`piece` is the shape of the windows to come, which the file's blocks follow."""
        limit_block_cache()
        self.path, self.layout = path, layout
        # Blocks that a window fills only in part would be written and read back many times.
        if piece[1] >= grid.shape[1] > 4 * _TILE and piece[0] < _TILE // 4:
            blocks = {"blockysize": piece[0]}
        else:
            side = _TILE if piece[0] % _TILE == piece[1] % _TILE == 0 else _TILE // 2
            blocks = {"tiled": True, "blockysize": side, "blockxsize": side}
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
                **blocks,
            )
            self._dataset.descriptions = tuple(layout.bands)
            self._dataset.update_tags(**layout.tags)
            for name, value in layout.properties.items():
                setattr(self._dataset, name, value)
            if layout.palette:
                self._dataset.write_colormap(1, layout.palette)

    def write(self, window: Window, values: np.ndarray) -> None:
        with _gdal_writing(GDAL_TIFF_INTERNAL_MASK=True):
            self._dataset.write(values[: len(self.layout.bands)], window=window.ranges)
            if self.layout.nodata is None:
                self._dataset.write_mask(values[-1] != 0, window=window.ranges)

    def close(self) -> None:
        with _gdal_writing():
            self._dataset.close()

    def finish(self) -> None:
        self.close()
        _require_complete(self.path)

    def publish(self, path: Path, cores: int) -> None:
        """Copy the finished draft to a COG, whose overviews pick pixels and never blend them."""
        predictor = "yes" if self.layout.palette is None else "no"
        with _gdal_writing(COG_TMP_COMPRESSION="NONE"):
            rasterio.shutil.copy(
                self.path,
                path,
                driver="COG",
                compress="deflate",
                level=1,
                predictor=predictor,
                overview_resampling="nearest",
                num_threads=cores,
                bigtiff="if_safer",
            )
        _require_complete(path)


def _require_complete(path: Path) -> None:
    """GDAL only logs a write that fails while a file is being closed."""
    size = path.stat().st_size
    with _gdal_writing(), rasterio.open(path) as dataset:
        height, width = dataset.block_shapes[0]
        for band in dataset.indexes:
            for block in Window(0, 0, *dataset.shape).tiles(height, width):
                at = block.top // height, block.left // width, band
                offset, length = (block_place(dataset, item, *at) for item in ("OFFSET", "SIZE"))
                if not length or offset + length > size:
                    raise OSError(errno.ENOSPC, "the raster was cut short")
