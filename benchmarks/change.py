"""`change` on synthetic tile-sized maps, against reading both maps and writing one."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine

from benchmarks.timing import COMMAND, heading, in_turn, row
from landclass.legend import Legend
from landclass.outputs.sidecars import map_layout

TILE = 10980
_PATCH, _ROWS = 16, 512
_LEGEND = Legend.from_labels(["bare", "built", "crop", "forest", "grass", "shrub", "water"])
# The least that any program must do, with two threads for GDAL. It writes the second map again.
_READ_AND_WRITE = """
import sys, rasterio
first, second, output, level = sys.argv[1:]
with rasterio.Env(GDAL_NUM_THREADS=2), rasterio.open(first) as a, rasterio.open(second) as b:
    with rasterio.open(output, "w", zlevel=int(level), **b.profile) as out:
        for top in range(0, a.height, 512):
            window = (top, min(top + 512, a.height)), (0, a.width)
            a.read(1, window=window)
            out.write(b.read(1, window=window), 1, window=window)
"""


def write_maps(folder: Path, side: int, named: bool) -> list[Path]:
    """Two maps of the same square patches, each with 5% of its pixels drawn at random."""
    paths = [folder / "before.tif", folder / "after.tif"]
    patches = np.random.default_rng(0).integers(1, 8, (side // _PATCH + 1,) * 2, np.uint8)
    profile = {"height": side, "width": side, "count": 1, "dtype": "uint8", "nodata": 0}
    profile |= {"crs": "EPSG:32617", "transform": Affine(10, 0, 450_000, 0, -10, 4_000_000)}
    profile |= {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "deflate"}
    for seed, path in enumerate(paths, start=1):
        random = np.random.default_rng(seed)
        with rasterio.open(path, "w", zlevel=1, **profile) as file:
            if named:
                file.update_tags(**map_layout(_LEGEND).tags)
            for top in range(0, side, _ROWS):
                rows = np.arange(top, min(top + _ROWS, side))
                codes = patches[rows // _PATCH].repeat(_PATCH, axis=1)[:, :side]
                noise = random.integers(1, 141, codes.shape, np.uint8)
                window = (top, top + len(rows)), (0, side)
                file.write(np.where(noise < 8, noise, codes), 1, window=window)
    return paths


def change() -> None:
    """Two maps of 7 classes, as whole processes."""
    heading("Maps", "change", "Read and write, DEFLATE 6", "Ratio", "DEFLATE 1", "Ratio")
    for side, named in (TILE // 2, True), (TILE, True), (TILE, False):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            maps = write_maps(folder, side, named)
            copying = [sys.executable, "-c", _READ_AND_WRITE, *maps, folder / "copy.tif"]
            ours, usual, fastest = in_turn(
                [COMMAND, "change", *maps, "-o", folder / "change"],
                [*copying, 6],  # GDAL's default
                [*copying, 1],  # its fastest; we write overviews too
                rounds=1,
            )
        kind = "with a legend" if named else "without a legend"
        ratios = [f"{ours.seconds / floor.seconds:.1f}" for floor in (usual, fastest)]
        row(f"{side} x {side}, {kind}", ours, usual, ratios[0], fastest, ratios[1])


BENCHMARKS = (change,)
