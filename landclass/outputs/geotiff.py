"""Writing a Cloud-Optimized GeoTIFF window by window."""

import errno
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.enums import Resampling

from landclass._util.gdal import GDAL_ERRORS, quiet_gdal
from landclass.grid import Grid, Shape, Window
from landclass.scenes.files import limit_block_cache
from landclass.scenes.integrity import block_place

_TILE = 512
_OVERVIEW_TILE = 128  # of a draft, where windows should fill most of the tiles that they touch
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
    to_publish : bool
        Whether it will be published, and so needs overviews.
    """

    def __init__(
        self, path: Path, grid: Grid, layout: Layout, piece: Shape, to_publish: bool = True
    ) -> None:
        limit_block_cache()
        self.path, self.layout = path, layout
        with _gdal_writing():
            self._dataset = _create(
                path,
                grid.shape,
                layout,
                crs=grid.crs,
                transform=None if grid.transform.is_identity else grid.transform,
                photometric="palette" if layout.palette else "minisblack",
                **_block_options(grid, piece),
            )
            self._dataset.descriptions = tuple(layout.bands)
            self._dataset.update_tags(**layout.tags)
            for name, value in layout.properties.items():
                setattr(self._dataset, name, value)
            if layout.palette:
                self._dataset.write_colormap(1, layout.palette)
        factors = _overview_factors(grid.shape) if to_publish else []
        self._overviews = _Overviews(path, grid.shape, layout, factors) if factors else None

    def write(self, window: Window, values: np.ndarray) -> None:
        """Store the (band, y, x) `values` of one window."""
        with _gdal_writing(GDAL_TIFF_INTERNAL_MASK=True):
            _write(self._dataset, window, values)
            if self._overviews:
                self._overviews.write(window, values)

    def close(self) -> None:
        """Close the file, whether or not it is complete."""
        with _gdal_writing(), ExitStack() as closing:
            closing.callback(self._dataset.close)
            if self._overviews:
                closing.callback(self._overviews.dataset.close)

    def finish(self) -> None:
        """Close the file, and raise `OSError` unless all of it reached the disk."""
        self.close()
        _require_complete(self.path)

    def remove(self) -> None:
        """Delete the closed draft."""
        if self._overviews:
            self._overviews.path.unlink(missing_ok=True)
        self.path.unlink()

    def publish(self, path: Path, cores: int) -> None:
        """Copy the finished draft to a COG, whose overviews pick pixels and never blend them."""
        if self._overviews:
            self._overviews.complete()
        # A user's setting could keep GDAL from seeing the overviews beside the draft.
        with _gdal_writing(GDAL_DISABLE_READDIR_ON_OPEN=False):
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


class _Overviews:
    """A draft's overviews, in the sidecar where GDAL looks for them.

    The largest is picked from the windows as they come, so the draft need not be read for it.
    """

    def __init__(self, draft: Path, shape: Shape, layout: Layout, factors: list[int]) -> None:
        self.path = draft.with_name(f"{draft.name}.ovr")
        self._further = [factor // factors[0] for factor in factors[1:]]
        height, width = (math.ceil(size / factors[0]) for size in shape)
        #: The draft's rows and columns under the centres of the overview's.
        self._rows, self._columns = (
            ((np.arange(count) + 0.5) * size / count).astype(int)
            for count, size in zip((height, width), shape)
        )
        blocks = {"tiled": True, "blockysize": _OVERVIEW_TILE, "blockxsize": _OVERVIEW_TILE}
        with _gdal_writing():
            self.dataset = _create(
                self.path, (height, width), layout, photometric="minisblack", **blocks
            )

    def write(self, window: Window, values: np.ndarray) -> None:
        top, bottom = np.searchsorted(self._rows, window.ranges[0]).tolist()
        left, right = np.searchsorted(self._columns, window.ranges[1]).tolist()
        if top < bottom and left < right:
            rows = values.take(self._rows[top:bottom] - window.top, axis=1)
            picked = rows.take(self._columns[left:right] - window.left, axis=2)
            _write(self.dataset, Window(top, left, bottom, right), picked)

    def complete(self) -> None:
        """Add the smaller overviews to the closed file, and check that all reached the disk."""
        _require_complete(self.path)
        if self._further:
            options = {"GDAL_TIFF_OVR_BLOCKSIZE": _TILE}
            with _gdal_writing(**options), rasterio.open(self.path, "r+") as largest:
                largest.build_overviews(self._further, Resampling.nearest)
        for level in range(len(self._further)):
            _require_complete(self.path, overview_level=level)


def _create(path: Path, shape: Shape, layout: Layout, **options: Any) -> Any:
    return rasterio.open(
        path,
        "w",
        driver="GTiff",
        height=shape[0],
        width=shape[1],
        count=len(layout.bands),
        dtype=layout.dtype,
        nodata=layout.nodata,
        interleave="band",
        bigtiff="if_safer",
        **options,
    )


def _write(dataset: Any, window: Window, values: np.ndarray) -> None:
    """Write a layer for each band, and any further one as the mask."""
    dataset.write(values[: dataset.count], window=window.ranges)
    if len(values) > dataset.count:
        dataset.write_mask(values[-1] != 0, window=window.ranges)


def _overview_factors(shape: Shape) -> list[int]:
    """Choose how much each overview reduces a raster. The last one fits in a tile.

    >>> _overview_factors((600, 1237)), _overview_factors((10980, 10980))
    ([2, 4], [4, 8, 16, 32])
    """
    factors, factor = [], 1
    while max(shape) > factor * _TILE:
        factor *= 2
        factors.append(factor)
    return factors if shape[0] * shape[1] <= _MOST_PIXELS_HALVED else factors[1:]


def _block_options(grid: Grid, window_shape: Shape) -> dict[str, Any]:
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
