"""A synthetic cloudy year in DEFLATE COGs, against decoding it and against xarray with a forest.

LANDCLASS_SERIES_SIDE sets the side in pixels, 5000 by default. The peers run in processes of
their own, as ``python -m benchmarks.series decode|xarray FOLDER``. xarray and the forest take
minutes, so they map only the top LANDCLASS_SERIES_PEER_ROWS rows, 2048 by default.
"""

import datetime
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio

SIDE = int(os.environ.get("LANDCLASS_SERIES_SIDE", 5000))
_CLASSES, _CLOUD_SHARE, _PARCEL, _BLOCK = 8, 0.28, 50, 512
_CLEAR, _CLOUD = 4, 9  # as in Sentinel-2's SCL band
#: The peer maps so many rows, and its time is extended to the rest.
_PEER_ROWS = int(os.environ.get("LANDCLASS_SERIES_PEER_ROWS", 4 * _BLOCK))


@dataclass(frozen=True)
class CloudyYear:
    """Parcels whose classes differ by season, with six noisy bands and SCL in each date's file."""

    side: int
    dates: int

    @property
    def folder(self) -> Path:
        from benchmarks.scenes import DATA

        return DATA / f"series-{self.side}-{self.dates}"

    def config(self, name: str, classifier: str, **keys: object) -> Path:
        """Write a config for this series, making the series first if need be."""
        if not (self.folder / "test.gpkg").exists():
            self._generate()
        content = {
            "scenes": [{"name": name, "series": "S2_*.tif", **keys}],
            "mask": {"band": "SCL", "drop": [3, 8, 9, 10]},
            "training": {"path": "train.gpkg", "field": "label"},
            "test": {"path": "test.gpkg", "field": "label"},
            "classifier": classifier,
            "output": {"report": False},
        }
        path = self.folder / f"{name}.yaml"
        path.write_text(json.dumps(content))
        return path

    def _generate(self) -> None:
        from benchmarks.scenes import CRS, TRANSFORM
        from tests.support import box, frame

        self.folder.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(0)
        owner = rng.integers(_CLASSES, size=(-(-self.side // _PARCEL),) * 2)
        level = rng.normal(2000, 120, (_CLASSES, 6))[owner] + rng.normal(0, 40, (*owner.shape, 6))
        swing = rng.normal(0, 300, (_CLASSES, 6))[owner]
        peak = rng.uniform(100, 260, _CLASSES)[owner] + rng.normal(0, 8, owner.shape)

        def write(number: int) -> None:
            day = number * 365 // self.dates
            self._write(day, level + swing * np.cos(2 * np.pi * (day - peak) / 365)[..., None])

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(write, range(self.dates)))
        parcels = rng.permutation(np.argwhere(owner[:-1, :-1] >= 0))[:500]
        polygons = [
            (owner[y, x] + 1, box(y * _PARCEL + 15, x * _PARCEL + 15, 20, 20, TRANSFORM))
            for y, x in parcels
        ]
        frame(polygons[::2], CRS).to_file(self.folder / "train.gpkg")
        frame(polygons[1::2], CRS).to_file(self.folder / "test.gpkg")

    def _write(self, day: int, tones: np.ndarray) -> None:
        from scipy.ndimage import gaussian_filter

        from benchmarks.scenes import CRS, NAMES, TRANSFORM

        rng, side = np.random.default_rng(day), self.side

        def enlarged(values: np.ndarray, times: int) -> np.ndarray:
            return values.repeat(times, 0).repeat(times, 1)[:side, :side]

        sky = gaussian_filter(rng.standard_normal((side // 8 + 1,) * 2), 10)
        cloud = enlarged(sky > np.quantile(sky, 1 - _CLOUD_SHARE), 8)
        values = np.empty((7, side, side), np.uint16)
        for band in range(6):
            ground = enlarged(tones[..., band].astype(np.int16), _PARCEL)
            noise = rng.integers(-150, 150, (2, side, side), np.int16).sum(0, np.int16)
            values[band] = (np.where(cloud, 6000, ground) + noise).clip(1)
        values[6] = np.where(cloud, _CLOUD, _CLEAR)
        path = self.folder / f"S2_{datetime.date(2023, 1, 1) + datetime.timedelta(day)}.tif"
        profile = {"width": side, "height": side, "count": 7, "dtype": "uint16", "nodata": 0}
        profile |= {"crs": CRS, "transform": TRANSFORM, "blocksize": _BLOCK, "overviews": "none"}
        with rasterio.open(path, "w", "COG", compress="deflate", level=1, **profile) as file:
            file.write(values)
            file.descriptions = [*NAMES, "SCL"]


def decode(folder: Path) -> None:
    """Decode every block of every date once, on two threads."""

    def read(path: Path) -> None:
        with rasterio.open(path) as file:
            for _, window in file.block_windows(1):
                file.read(window=window)

    with rasterio.Env(GDAL_CACHEMAX=64 << 20), ThreadPoolExecutor(2) as pool:
        list(pool.map(read, sorted(folder.glob("S2_*.tif"))))


def with_xarray(folder: Path) -> None:
    """Take the median with xarray and dask, then map it with a 100-tree forest.

    It is tuned as the other peers are: two threads with their own file handles, reads of whole
    blocks, batches that fit the cache, and BLAS on one thread. It maps the top rows, trains on the
    polygons in those, and records in xarray.json the seconds that grow with the area.
    """
    import dask
    import geopandas
    import rioxarray
    import xarray as xr
    from rasterio.features import rasterize
    from sklearn.ensemble import RandomForestClassifier
    from threadpoolctl import threadpool_limits

    from benchmarks.peers import BATCH

    chunks = {"band": -1, "y": _BLOCK, "x": _BLOCK}
    paths = sorted(folder.glob("S2_*.tif"))
    dates = [rioxarray.open_rasterio(path, chunks=chunks, lock=False) for path in paths]
    cube = xr.concat(dates, "time", coords="minimal", compat="override")
    cube = cube.isel(y=slice(_PEER_ROWS))
    truth, transform = geopandas.read_file(folder / "train.gpkg"), dates[0].rio.transform()
    start = time.perf_counter()
    clear = ~cube.isel(band=6, drop=True).isin([3, 8, 9, 10])
    bands = cube.isel(band=slice(6)).astype("float32").where(clear)
    with dask.config.set(num_workers=2), rasterio.Env(GDAL_CACHEMAX=64 << 20):
        median = bands.chunk(time=-1).median("time").values  # kept, so no date is decoded twice
    labels = rasterize(zip(truth.geometry, truth["label"]), median.shape[1:], transform=transform)
    forest = RandomForestClassifier(100, n_jobs=2, random_state=0)
    forest.fit(median[:, labels > 0].T, labels[labels > 0])
    forest.set_params(n_jobs=1)
    pixels = median.reshape(6, -1).T
    batches = [pixels[at : at + BATCH] for at in range(0, len(pixels), BATCH)]
    with threadpool_limits(1), ThreadPoolExecutor(2) as pool:
        classes = np.concatenate(list(pool.map(forest.predict, batches)), dtype=np.int64)
    profile = {"height": labels.shape[0], "width": labels.shape[1], "count": 1, "dtype": "uint8"}
    profile |= {"crs": dates[0].rio.crs, "transform": transform}
    with rasterio.open(folder / "xarray.tif", "w", "GTiff", tiled=True, **profile) as file:
        file.write(classes.reshape(labels.shape).astype(np.uint8), 1)
    (folder / "xarray.json").write_text(json.dumps(time.perf_counter() - start))


def _compare(year: CloudyYear, with_peer: bool) -> None:
    from benchmarks import timing

    median = year.config("median", "maximum_likelihood", composite="median")
    defaults = year.config("defaults", "auto")
    peer = [sys.executable, "-m", "benchmarks.series"]
    commands = [*peer, "decode", year.folder], timing.running(median), timing.running(defaults)
    decoding, by_median, by_defaults = timing.in_turn(*commands, rounds=1)
    costs = {
        "decoding once": decoding,
        "median and maximum likelihood": by_median,
        "the defaults and `auto`": by_defaults,
    }
    if with_peer:
        rows = min(_PEER_ROWS, year.side)
        part = timing.process(*peer, "xarray", year.folder)
        # Start-up is not extended. Fewer polygons make smaller trees, which favours the peer.
        growing = json.loads((year.folder / "xarray.json").read_text())
        whole = part._replace(seconds=part.seconds + growing * (year.side / rows - 1))
        name = "xarray's median and a forest"
        if rows < year.side:
            name += f", extended from {part.seconds:.0f} s for {rows:,} rows, with their memory"
        costs[name] = whole
    timing.heading(
        f"{year.dates} dates of {year.side}² x 6", "Cost", "Decodings", "Of the defaults"
    )
    for name, cost in costs.items():
        ratios = (f"{cost.seconds / other.seconds:.2f}x" for other in (decoding, by_defaults))
        timing.row(name, cost, *ratios)


def series() -> None:
    """Whole runs on 24 synthetic cloudy dates, with training polygons in nearly every block."""
    _compare(CloudyYear(SIDE, 24), with_peer=True)


def long_series() -> None:
    """The same on 240 dates of a smaller area, whose memory matters most."""
    _compare(CloudyYear(min(SIDE, 1024), 240), with_peer=False)


BENCHMARKS = [series, long_series]

if __name__ == "__main__":
    {"decode": decode, "xarray": with_xarray}[sys.argv[1]](Path(sys.argv[2]))
