"""Downloaded products and geometric correction, against the plain run."""

import sys

import numpy as np
import rasterio

from benchmarks import timing
from benchmarks.scenes import CRS, TILE, TRANSFORM, Synthetic
from benchmarks.timing import heading, row
from tests import products

DECODE = """
import sys, rasterio
from concurrent.futures import ThreadPoolExecutor
def decode(path):
    with rasterio.Env(GDAL_NUM_THREADS=1, GDAL_CACHEMAX=64), rasterio.open(path) as file:
        for _, window in file.block_windows(1):
            file.read(1, window=window)
list(ThreadPoolExecutor(2).map(decode, sys.argv[1:]))
"""
PLACE = {"crs": CRS, "transform": TRANSFORM}


def _planes(scene: Synthetic):
    scene.config()
    for path in scene.files:
        with rasterio.open(path) as file:
            for band in file.indexes:
                yield file.read(band)


def _clouds(side: int) -> np.ndarray:
    """Square clouds over a tenth of the scene."""
    return (
        (np.random.default_rng(0).random((side // 100 + 1,) * 2) < 0.1)
        .repeat(100, 0)
        .repeat(100, 1)[:side, :side]
    )


def landsat() -> None:
    """A full-size Level-1 product with `toa`, `dos1` and its cloud mask."""
    scene = Synthetic(7800, 7)
    folder = scene.folder / "LC08"
    if not (folder / "LC08_MTL.txt").exists():
        scene.config()
        quality = np.where(_clouds(scene.side), products.CLOUD, products.CLEAR)
        products.landsat(
            folder,
            _planes(scene),
            quality,
            compress="deflate",
            predictor=2,
            tiled=True,
            nodata=0,
            **PLACE,
        )
    files = {name: f"LC08/LC08_B{n}.TIF" for n, name in products.OLI.items() if n > 1}
    plain = timing.run(scene.config("bands", {"files": files}))
    full = timing.run(scene.config("product", {"path": "LC08"}, corrections=["toa", "dos1"]))
    heading("Plain run on the same bands", "Product", "Ratio")
    row(plain, full, f"{full.seconds / plain.seconds:.2f}x")


def jpeg2000() -> None:
    """A full-size Sentinel-2 L2A product against decoding it once on both cores."""
    folder = TILE.folder / "S2.SAFE"
    if not (folder / "MTD_MSIL2A.xml").exists():
        bands = dict.fromkeys(["02", "03", "04", "08"], 10) | dict.fromkeys(
            ["05", "06", "07", "8A", "11", "12"], 20
        )
        scl = np.full((TILE.side, TILE.side), 4, "uint8")  # no cloud, so that nothing is skipped
        products.sentinel2(folder, _planes(TILE), scl, bands=bands, origin=TRANSFORM, crs=CRS)
    decoding = timing.process(sys.executable, "-c", DECODE, *sorted(folder.rglob("*.jp2")))
    full = timing.run(TILE.config("safe", {"path": folder.name}), 1)
    heading("Decoding", "Product", "Ratio")
    row(decoding, full, f"{full.seconds / decoding.seconds:.2f}x")


def bent_points(scene: Synthetic) -> str:
    """Writes control points that turn and bend the scene a little, and returns their file."""
    scene.config()
    columns, rows = (v.ravel() for v in np.meshgrid(*[np.linspace(0, scene.side, 5)] * 2))
    u, v = columns / scene.side - 0.5, rows / scene.side - 0.5
    x, y = (
        TRANSFORM.c + 10 * (columns + 12 * v * v + 4 * v),
        TRANSFORM.f - 10 * (rows + 9 * u * v - 4 * u),
    )
    np.savetxt(
        scene.folder / "points.csv",
        np.c_[columns, rows, x, y],
        "%.3f",
        ",",
        header="col,row,x,y",
        comments="",
    )
    return "points.csv"


def control_points() -> None:
    """The tile with order-2 control points."""
    gcps = {"path": bent_points(TILE), "crs": CRS, "order": 2}
    configs = TILE.config(), TILE.config("gcps", {"path": "scene.tif", "gcps": gcps})
    plain, full = timing.in_turn(*map(timing.running, configs), rounds=3)
    heading("Plain run", "With control points", "Ratio")
    row(plain, full, f"{full.seconds / plain.seconds:.2f}x")


BENCHMARKS = [landsat, jpeg2000, control_points]
