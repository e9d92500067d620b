"""Reports, assessment, `auto`, very large scenes, batches and clusters."""

from dataclasses import replace
from xml.etree import ElementTree as xml

import geopandas
import numpy as np
import rasterio.shutil
import shapely

from benchmarks import timing
from benchmarks.scenes import CRS, TILE, TRANSFORM, Synthetic
from benchmarks.timing import heading, row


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


def batch() -> None:
    """Many scenes of 600 x 600 x 6, each trained, mapped and assessed."""
    scene, costs = Synthetic(600, 6, 4), {}
    heading("Scenes", "Cost", "Rerun, all unchanged")
    for count in 20, 200:
        config = scene.config(
            "batch", scenes=[{"name": f"s{n}", "path": "scene.tif"} for n in range(count)]
        )
        costs[count] = timing.run(config, 1)
        row(count, costs[count], timing.landclass("run", config, repeats=1))
    row("Each further one", f"{(costs[200].seconds - costs[20].seconds) / 180:.3f} s", "")


def cluster() -> None:
    """The tile on two threads, two processes, and a running two-worker cluster on loopback."""
    from distributed import LocalCluster

    plain = timing.run(TILE.config())
    heading("Scheduler", "Cost, with the client's memory", "Ratio")
    row("threads", plain, "")
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    ) as workers:
        for title, scheduler in ("processes", "processes"), ("cluster", workers.scheduler_address):
            cost = timing.run(TILE.config(title, compute={"scheduler": scheduler}))
            if timing.differing(
                *(TILE.folder / f"out/{name}/classes.tif" for name in ("plain", title))
            ):
                raise SystemExit(f"{title}: the map differs")
            row(title, cost, f"{cost.seconds / plain.seconds:.2f}x")


BENCHMARKS = [report, assessment, huge, batch, cluster]
