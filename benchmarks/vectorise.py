"""`vectorise` against GDAL's polygonize, from a synthetic map's file to a GeoPackage."""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyogrio
import rasterio
from affine import Affine
from scipy import ndimage

from benchmarks.timing import COMMAND, heading, process, row

TILE = 10980
_PATTERN = 1830  # the side of the pattern that is mirrored to fill the map
# GDAL's polygonize through rasterio. It writes nothing, so no peer that does can be faster.
_TRACE_ONLY = """
import sys, rasterio, rasterio.features
with rasterio.open(sys.argv[1]) as file:
    for _ in rasterio.features.shapes(rasterio.band(file, 1)):
        pass
"""


def write_map(path: Path, side: int) -> None:
    """Write six classes in ragged regions of about 300 pixels."""
    noise = np.random.default_rng(0).standard_normal((6, _PATTERN, _PATTERN), np.float32)
    pattern = 1 + ndimage.gaussian_filter(noise, (0, 6, 6)).argmax(axis=0).astype(np.uint8)
    values = np.pad(pattern, (0, max(side - _PATTERN, 0)), "symmetric")[:side, :side]
    place = {"crs": "EPSG:32633", "transform": Affine(10, 0, 400_000, 0, -10, 5_000_000)}
    layout = {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "deflate"}
    with rasterio.open(
        path, "w", "GTiff", side, side, 1, dtype="uint8", nodata=0, **place, **layout
    ) as file:
        file.write(values, 1)


def polygons() -> None:
    """A tile-sized map into a GeoPackage, as whole processes."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        source, small, output = folder / "map.tif", folder / "small.tif", folder / "ours.gpkg"
        write_map(source, TILE)
        write_map(small, 64)
        process(COMMAND, "vectorise", small, "-o", output)  # to compile
        ours = process(COMMAND, "vectorise", source, "-o", output)
        if program := shutil.which("gdal_polygonize.py") or shutil.which("gdal_polygonize"):
            peer, theirs = "`gdal_polygonize`", process(program, "-q", source, folder / "gdal.gpkg")
        else:
            peer, theirs = (
                "GDAL, writing nothing",
                process(sys.executable, "-c", _TRACE_ONLY, source),
            )
        count = pyogrio.read_info(output, "polygons")["features"]
    heading("Polygons", "`vectorise`", peer, "Ratio")
    row(f"{count:,}", ours, theirs, f"{theirs.seconds / ours.seconds:.1f}x")


BENCHMARKS = (polygons,)
