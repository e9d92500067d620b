"""Reports, assessment, `auto`, very large scenes, batches and clusters."""

import json
import os
import shutil
import subprocess
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree as xml

import geopandas
import numpy as np
import rasterio.shutil
import shapely
from affine import Affine

from benchmarks import timing
from benchmarks.scenes import CRS, DATA, TILE, TRANSFORM, Synthetic
from benchmarks.timing import heading, row

_SMALL = Synthetic(600, 6, 4)
_LOOPBACK: dict[str, Any] = {
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},  # it serves HTTP even so
    "silence_logs": 50,
}


def report() -> None:
    """What the report and its checks add to the tile."""
    heading("Scene", "Without", "With the report", "Added")
    for scene in TILE, replace(TILE, compress="deflate"):
        plain, full = (
            timing.run(scene.config()),
            timing.run(scene.config("report", output={"report": True})),
        )
        row(
            scene,
            plain,
            full,
            f"{full.seconds - plain.seconds:.1f} s, {full.megabytes - plain.megabytes:.0f} MB",
        )


def assessment() -> None:
    """`landclass assess` on the tile's map, with more and more truth."""
    timing.landclass("run", TILE.config(), repeats=1)
    rng = np.random.default_rng(0)
    heading("Truth", "Cost")
    for kind, counts in ("points", (1000, 10_000, 100_000)), ("polygons", (100, 1000, 10_000)):
        for count in counts:
            x, y = rng.uniform(0, 10 * TILE.side, (2, count)) * [[1], [-1]] + [
                [TRANSFORM.c],
                [TRANSFORM.f],
            ]
            shapes = (
                shapely.points(x, y)
                if kind == "points"
                else shapely.buffer(shapely.points(x, y), 80)
            )
            truth = TILE.folder / f"{kind}{count}.gpkg"
            geopandas.GeoDataFrame(
                {"label": rng.integers(1, 11, count)}, geometry=shapes, crs=CRS
            ).to_file(truth)
            design = ["--design", "simple_random"] * (kind == "points")
            arguments = (
                TILE.folder / "out/plain/classes.tif",
                truth,
                "--field",
                "label",
                "-o",
                truth.with_suffix(""),
            )
            row(f"{count:,} {kind}", timing.landclass("assess", *arguments, *design))


def _tiled_vrt(side: int) -> str:
    """Writes a VRT that repeats the tile."""
    path = TILE.folder / "huge.vrt"
    rasterio.shutil.copy(TILE.files[0], path, driver="VRT")
    root = xml.parse(path).getroot()
    root.attrib |= {"rasterXSize": str(side), "rasterYSize": str(side)}
    for band in root.iter("VRTRasterBand"):
        band.remove(source := band.find("SimpleSource"))
        for top in range(0, side, TILE.side):
            for left in range(0, side, TILE.side):
                source.find("DstRect").attrib |= {"xOff": str(left), "yOff": str(top)}
                band.append(xml.fromstring(xml.tostring(source)))
    path.write_bytes(xml.tostring(root))
    return path.name


def huge() -> None:
    """35,000 x 35,000 x 10 as a VRT of tiles, which is 10.2 times the tile."""
    plain = timing.run(TILE.config())
    full = timing.run(TILE.config("huge", {"path": _tiled_vrt(35_000)}), 1)
    heading("The tile", "The large scene", "Time", "Memory")
    row(
        plain,
        full,
        f"{full.seconds / plain.seconds:.1f}x",
        f"{full.megabytes / plain.megabytes:.2f}x",
    )


def _copies(count: int, report: bool = False, **changes: object) -> Path:
    """Write a config that maps the small scene `count` times."""
    scenes = [{"name": f"s{n}", "path": "scene.tif"} for n in range(count)]
    return _SMALL.config("batch", scenes=scenes, output={"report": report}, **changes)


def _run_afresh(config: Path) -> tuple[float, float]:
    """Give the seconds and the CPU seconds of one run, with those of its own processes."""
    shutil.rmtree(config.parent / "out", ignore_errors=True)
    before, start = os.times(), time.perf_counter()
    subprocess.run([timing.COMMAND, "run", config], check=True, stdout=subprocess.DEVNULL)
    seconds, after = time.perf_counter() - start, os.times()
    used = after.children_user + after.children_system
    return seconds, used - before.children_user - before.children_system


def batch() -> None:
    """Many scenes of 600 x 600 x 6 on one machine, each trained, mapped and assessed."""
    _run_afresh(_copies(2, report=True))
    heading("Scenes", "One worker", "Two threads", "Default, two cores", "Speed-up", "Rerun")
    for count, report in (200, False), (20, True):
        settings = {"workers": 1}, {"workers": 2, "scheduler": "threads"}, {"workers": 2}
        one, threads, default = (
            _run_afresh(_copies(count, report, compute=compute))[0] for compute in settings
        )
        rerun = timing.process(timing.COMMAND, "run", _SMALL.folder / "batch.yaml").seconds
        times = (f"{seconds:.1f} s" for seconds in (one, threads, default))
        title = f"{count}, with reports" if report else count
        row(title, *times, f"{one / default:.2f}x", f"{rerun:.1f} s")


class _Load(NamedTuple):
    """What a run on a cluster took: seconds, each party's CPU seconds, and bytes on the network."""

    seconds: float
    client: float
    scheduler: float
    workers: float
    moved: float


def _on_cluster(workers: Any, config: Path) -> _Load:
    import psutil

    processes = [psutil.Process(nanny.pid) for nanny in workers.workers.values()]

    def meters() -> np.ndarray:
        on_workers = sum(sum(process.cpu_times()[:2]) for process in processes)
        loopback = psutil.net_io_counters(pernic=True)["lo"]
        return np.array([time.process_time(), on_workers, loopback.bytes_sent])

    before = meters()
    seconds, client = _run_afresh(config)
    return _Load(seconds, client, *(meters() - before))


def batch_cluster() -> None:
    """The same scenes on a running cluster on loopback, with one worker and then with two."""
    from distributed import LocalCluster

    heading(
        *("Scenes", "Workers", "Time", "Speed-up", "Client's share of the CPU"),
        *("CPU a further scene: workers", "client", "scheduler", "Bytes a further scene"),
    )
    pooled = {"training": {"path": "train.gpkg", "field": "label", "scope": "batch"}}
    cases = [(1, "200", 200, {}), (2, "200", 200, {})]
    cases += [(2, "200, pooled", 200, pooled), (2, "200, with reports", 200, {"report": True})]
    loads = {}
    with LocalCluster(n_workers=1, **_LOOPBACK) as workers:
        compute = {"scheduler": workers.scheduler_address}
        for size, title, count, changes in cases:
            workers.scale(size)
            workers.wait_for_workers(size)
            for _ in "warming up", "counted":
                few = _on_cluster(workers, _copies(4, compute=compute, **changes))
            load = loads[size, title] = _on_cluster(
                workers, _copies(count, compute=compute, **changes)
            )
            each = _Load(*(np.subtract(load, few) / (count - 4)))
            alone = loads.get((1, title))
            row(
                title,
                size,
                f"{load.seconds:.1f} s",
                f"{alone.seconds / load.seconds:.2f}x" if alone else "",
                f"{load.client / (load.client + load.scheduler + load.workers):.1%}",
                *(f"{1000 * cpu:.1f} ms" for cpu in (each.workers, each.client, each.scheduler)),
                f"{each.moved / 1000:.0f} kB",
            )


def _country(count: int) -> Path:
    """Write tiles of 60 x 60 x 4 side by side, with 50 training and 50 test squares on each."""
    folder = DATA / f"country-{count}"
    if (folder / "test.gpkg").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    planted = np.add.outer(np.arange(60) // 6, np.arange(60) // 6) % 3
    means = rng.uniform(1000, 3000, (4, 3))
    profile = {"count": 4, "height": 60, "width": 60, "dtype": "uint16", "crs": CRS}
    down, across = np.indices((10, 10)).reshape(2, -1)
    squares = []
    for n in range(count):
        west, north = TRANSFORM.c + 600 * (n % 50), TRANSFORM.f - 600 * (n // 50)
        profile |= {"transform": Affine(10, 0, west, 0, -10, north), "photometric": "minisblack"}
        with rasterio.open(folder / f"{n:05}.tif", "w", **profile) as file:
            file.write(rng.normal(means[:, planted], 150).astype("uint16"))
        x, y = west + 60 * across + 10, north - 60 * down - 10
        squares.append(shapely.box(x, y - 40, x + 40, y))
    labels = np.tile((down + across) % 3 + 1, count)
    truth = geopandas.GeoDataFrame({"label": labels}, geometry=np.concatenate(squares), crs=CRS)
    truth[::2].to_file(folder / "train.gpkg")
    truth[1::2].to_file(folder / "test.gpkg")
    return folder


def batch_growth() -> None:
    """CPU time as scenes and polygons grow together. LANDCLASS_SCENES=100,2000 sets the sizes."""
    counts = [int(count) for count in os.environ.get("LANDCLASS_SCENES", "10,80,320").split(",")]
    heading("Scope", "Scenes", "Training polygons", "CPU", "Each further scene")
    for scope in "scene", "batch":
        before = None
        for count in counts:
            config = _country(count) / "country.yaml"
            content = {
                "scenes": "*.tif",
                "training": {"path": "train.gpkg", "field": "label", "scope": scope},
                "test": {"path": "test.gpkg", "field": "label"},
                "output": {"report": False},
                "compute": {"workers": 1},
            }
            config.write_text(json.dumps(content))
            _, cpu = _run_afresh(config)
            further = f"{(cpu - before[1]) / (count - before[0]):.3f} s" if before else ""
            row(scope, f"{count:,}", f"{50 * count:,}", f"{cpu:.1f} s", further)
            before = count, cpu


def cluster() -> None:
    """The tile on two threads, two processes, and a running two-worker cluster on loopback."""
    from distributed import LocalCluster

    plain = timing.run(TILE.config())
    heading("Scheduler", "Cost, with the client's memory", "Ratio")
    row("threads", plain, "")
    with LocalCluster(n_workers=2, **_LOOPBACK) as workers:
        for title, scheduler in ("processes", "processes"), ("cluster", workers.scheduler_address):
            cost = timing.run(TILE.config(title, compute={"scheduler": scheduler}))
            if timing.differing(
                *(TILE.folder / f"out/{name}/classes.tif" for name in ("plain", title))
            ):
                raise SystemExit(f"{title}: the map differs")
            row(title, cost, f"{cost.seconds / plain.seconds:.2f}x")


BENCHMARKS = [report, assessment, huge, batch, batch_cluster, batch_growth, cluster]
