"""`vectorise` against GDAL's polygonize, from a synthetic map's file to a GeoPackage.

Run it as ``python -m benchmarks.vectorise [SIDE]``. The default side is that of a Sentinel-2 tile.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyogrio
import rasterio
from affine import Affine
from scipy import ndimage

from benchmarks.timing import COMMAND

TILE = 10980
_PATTERN = 1830  # the side of the pattern that is mirrored to fill the map
# A child starts with its parent's peak memory, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""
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


def measure(name: str, *command: object) -> None:
    """Run a command once, and print its row of the table."""
    figures = subprocess.check_output([sys.executable, "-c", _MEASURE, *map(str, command)])
    seconds, cpu_seconds, megabytes = map(float, figures.split())
    print(f"| {name} | {seconds:.1f} | {cpu_seconds:.1f} | {megabytes:.0f} |", flush=True)


def main(side: int = TILE) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        source, small, ours = folder / "map.tif", folder / "small.tif", folder / "ours.gpkg"
        write_map(source, side)
        write_map(small, 64)
        warm_up = [COMMAND, "vectorise", small, "-o", ours]
        subprocess.run(warm_up, check=True, stdout=subprocess.DEVNULL)

        print(f"| {side} x {side} pixels | Seconds | CPU seconds | MB |\n|---|---|---|---|")
        measure("`landclass vectorise`", COMMAND, "vectorise", source, "-o", ours)
        if program := shutil.which("gdal_polygonize.py") or shutil.which("gdal_polygonize"):
            measure("`gdal_polygonize`", program, "-q", source, folder / "gdal.gpkg")
        else:
            measure("GDAL's polygonize, writing nothing", sys.executable, "-c", _TRACE_ONLY, source)
        print(f"\n{pyogrio.read_info(ours, 'polygons')['features']:,} polygons")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
