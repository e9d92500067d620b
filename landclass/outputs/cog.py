"""Writing compressed tiles as a Cloud-Optimized GeoTIFF.

GDAL cannot take tiles that are compressed already. So it writes a miniature, with all the metadata
and as many overviews, and tifffile gives that the true sizes and the places of the tiles.
"""

import errno
import io
import itertools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.enums import ColorInterp
from rasterio.io import MemoryFile
lazy import tifffile

from landclass._util.gdal import GDAL_ERRORS, quiet_gdal
from landclass.grid import Grid
from landclass.outputs.layout import Layout
from landclass.outputs.tiles import Place, Tiler
from landclass.scenes.tiffs import quiet_tifffile

_MOST_PLAIN_TIFF_BYTES = 4_000_000_000  # of tiles, which leaves room for the header below 4 GiB
#: GDAL's COGs put a tile's size before it, and repeat its last bytes after it.
_FRAME_BYTES = 4
_MINIATURE_TILE = 128  # the least that GDAL takes
#: A user's own values of these, or of an overview's storage, would misdescribe the tiles.
_FIXED_SETTINGS = {
    "GDAL_TIFF_ENDIANNESS": "NATIVE",
    "GDAL_TIFF_INTERNAL_MASK": True,
    "GDAL_TIFF_OVR_BLOCKSIZE": 64,  # the least, and so the quickest
    "PHOTOMETRIC_OVERVIEW": "",
}


def write_cog(
    path: Path,
    grid: Grid,
    layout: Layout,
    tiler: Tiler,
    sizes: Mapping[Place, int],
    read: Callable[[Place], bytearray],
) -> None:
    """Write the tiles that `tiler` has cut. They have `sizes` in bytes, and `read` gives them."""
    places = _in_file_order(layout, tiler)
    steps = (sizes[place] + 2 * _FRAME_BYTES for place in places)
    *starts, end = itertools.accumulate(steps, initial=_FRAME_BYTES)
    header = _miniature(path, grid, layout, len(tiler.levels) - 1, end > _MOST_PLAIN_TIFF_BYTES)
    _enlarge(header, layout, tiler, sizes, dict(zip(places, starts)))
    with path.open("wb") as file:
        file.write(header.getvalue())
        for content in map(read, places):
            leader = len(content).to_bytes(_FRAME_BYTES, "little")
            file.writelines([leader, content, content[-_FRAME_BYTES:]])


def _in_file_order(layout: Layout, tiler: Tiler) -> list[Place]:
    """List all tiles, from the smallest overview on. A lone band alternates with its mask."""
    places = []
    for level in reversed(range(len(tiler.levels))):
        own = _places(tiler, level, range(layout.planes))
        if len(layout.bands) == 1:
            own.sort(key=lambda place: (place.top, place.left))
        places += own
    return places


def _places(tiler: Tiler, level: int, planes: range) -> list[Place]:
    tiles = tiler.tiles_of(level)
    return [Place(level, plane, tile.top, tile.left) for plane in planes for tile in tiles]


def _miniature(path: Path, grid: Grid, layout: Layout, overviews: int, big: bool) -> io.BytesIO:
    """Have GDAL write a COG whose last overview is one pixel. Any sidecar goes beside `path`."""
    side = 2**overviews
    storage = {
        "compress": layout.compression,
        "predictor": layout.predictor,
        "interleave": "band" if len(layout.bands) > 1 else "pixel",
    }
    settings = {f"{name.upper()}_OVERVIEW": value for name, value in storage.items()}
    settings |= _FIXED_SETTINGS
    try:
        with quiet_gdal(), rasterio.Env(**settings), MemoryFile(ext=path.suffix) as memory:
            with memory.open(
                driver="COG",
                height=side,
                width=side,
                count=len(layout.bands),
                dtype=layout.dtype,
                nodata=layout.nodata,
                crs=grid.crs,
                transform=None if grid.transform.is_identity else grid.transform,
                bigtiff="yes" if big else "no",
                blocksize=_MINIATURE_TILE,
                overview_count=overviews,
                resampling="nearest",
                sparse_ok=True,
                **storage,
            ) as dataset:
                _describe(dataset, layout)
            rasterio.shutil.copyfiles(memory.name, path)
            return io.BytesIO(memory.read())
    except GDAL_ERRORS as error:
        raise OSError(errno.EIO, str(error.__cause__ or error)) from error


def _describe(dataset: Any, layout: Layout) -> None:
    dataset.descriptions = tuple(layout.bands)
    dataset.colorinterp = ColorInterp.gray, *dataset.colorinterp[1:]
    dataset.update_tags(**layout.tags)
    for name, value in layout.properties.items():
        setattr(dataset, name, value)
    if layout.palette:
        dataset.write_colormap(1, layout.palette)
    if layout.nodata is None:
        dataset.write_mask(np.zeros(dataset.shape, bool))


def _enlarge(
    header: io.BytesIO,
    layout: Layout,
    tiler: Tiler,
    sizes: Mapping[Place, int],
    starts: Mapping[Place, int],
) -> None:
    """Make a miniature describe the tiles that are to follow it, at `starts` from its end."""
    bands, waiting = len(layout.bands), []
    with quiet_tifffile(), tifffile.TiffFile(header) as tiff:
        number = "Q" if tiff.is_bigtiff else "I"
        pages: list[Any] = list(tiff.pages)
        for page in pages:
            level = len(tiler.levels) - page.imagewidth.bit_length()
            planes = range(bands, bands + 1) if page.is_mask else range(bands)
            places, (height, width) = _places(tiler, level, planes), tiler.levels[level]
            tile_sizes = [sizes[place] for place in places]
            page.tags["ImageLength"].overwrite(height, dtype="I")
            page.tags["ImageWidth"].overwrite(width, dtype="I")
            if len(planes) > 1:  # GDAL keeps bands apart only from 3.11 on
                page.tags["PlanarConfiguration"].overwrite(tifffile.PLANARCONFIG.SEPARATE)
            page.tags["TileLength"].overwrite(tiler.side)
            page.tags["TileWidth"].overwrite(tiler.side)
            page.tags["TileByteCounts"].overwrite(tile_sizes, dtype="I")
            # The header grows with each list, so the offsets are known only once all have room.
            room = page.tags["TileOffsets"].overwrite([0] * len(places), dtype=number)
            waiting.append((room, places))
        end = header.seek(0, io.SEEK_END)
        for room, places in waiting:
            room.overwrite([end + starts[place] for place in places])
