"""Every option and command, on a small and a large scene, as a process and in a warm Python."""

import os
import shutil
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import geopandas
import numpy as np
import rasterio

import landclass
from benchmarks import timing
from benchmarks.products import bent_points
from benchmarks.scenes import CRS, LARGE, SMALL, Synthetic
from benchmarks.timing import heading, row
from landclass.classifiers import METHODS

COLUMNS = "Small, command", "Small, Python", "Large, command", "Large, Python"
#: These are timed on the small scene only.
SLOW = "nearest_neighbour", "svm"


def _variants(scene: Synthetic) -> dict[str, dict]:
    scene.config()
    if not (scene.folder / "targets.gpkg").exists():
        with (
            rasterio.open(scene.files[0]) as file,
            rasterio.open(scene.folder / "dem.tif", "w", **file.profile | {"count": 1}) as dem,
        ):
            wave = np.sin(np.arange(scene.side) / 40)
            dem.write((500 + 100 * np.outer(wave, wave)).astype(scene.dtype), 1)
        targets = geopandas.read_file(scene.folder / "train.gpkg").drop_duplicates("label")
        values = landclass.open_scene(scene.files[0])
        spectra = [
            values.sel(x=p.x, y=p.y, method="nearest").values / 1e4 for p in targets.centroid
        ]
        targets.assign(**dict(zip(scene.names, np.transpose(spectra)))).to_file(
            scene.folder / "targets.gpkg"
        )
    (scene.folder / "hook.py").write_text("def step(piece):\n    return piece - 100\n")
    lit, scale = (
        {"path": "scene.tif", "sun": {"elevation": 50, "azimuth": 150}},
        {"scale": {"gain": 1e-4}},
    )
    named = {**lit, "bands": [*scene.names[:6], "rededge1"]}
    return {
        "plain": {},
        **{name: {"classifier": name} for name in METHODS if name != "maximum_likelihood"},
        "subclasses: 4": {"classifier": {"subclasses": 4}},
        "scale": {"corrections": [scale]},
        "dos1": {"corrections": ["dos1"]},
        "cost": {"scene": named, "corrections": [scale, "cost"]},
        "empirical_line": {"corrections": [{"empirical_line": "targets.gpkg"}]},
        "normalise": {"corrections": [{"normalise": "scene.tif"}]},
        "terrain": {"scene": lit, "corrections": [{"terrain": "dem.tif"}]},
        "hook": {"corrections": ["hook.py:step"]},
        "register": {"scene": {"path": "scene.tif", "register": "scene.tif"}},
        "three indices": {"features": [*scene.names, "ndvi", "evi", "bsi"]},
        **{
            name: {"features": [*scene.names, {"texture": name, "band": "nir"}]}
            for name in ("std", "contrast", "entropy")
        },
        **{name: {"features": [{name: 3}]} for name in ("pca", "fisher")},
        **{
            f"{key}: {value}": {"spatial": {key: value}}
            for key, value in {"smooth": 2, "majority": 3, "sieve": 9}.items()
        },
        **{name: {"output": {name: True}} for name in ("confidence", "probabilities", "distance")},
        "probabilities: percent": {"output": {"probabilities": "percent"}},
        "features: true": {"output": {"features": True}},
        "report": {"output": {"report": True}},
        "context": {"features": [*scene.names, {"context": [1.5, 5]}]},
        "mask with a buffer": {"mask": {"path": "dem.tif", "drop": [590, 591], "buffer": 2}},
        "sieve: 0.5 ha": {"spatial": {"sieve": "0.5 ha"}},
        "parcels": {"objects": {"parcels": "test.gpkg"}},
        "segments": {"objects": {"segments": 50}},
        "segments, by features": {"objects": {"segments": 50, "decide": "features"}},
        "zones": {"zones": {"path": "test.gpkg", "by": "label"}},
        "crs": {"output": {"crs": "EPSG:4326"}},
    }


def _wanted(title: str) -> bool:
    """Tell whether to time a row. The variable ROWS may list a few, with semicolons."""
    return title in os.environ.get("ROWS", title).split(";")


def _both_ways(arguments: list, function: Callable[[], object]) -> list[float]:
    """Time a command and its function, after a warm-up unless that takes long."""
    with warnings.catch_warnings(action="ignore"):
        python = timing.best(function, 1)
        if python < 3:
            python = min(python, timing.best(function, 1))
    return [timing.process(timing.COMMAND, *arguments).seconds, python]


def _print_row(title: str, seconds: list[float]) -> None:
    cells = ["" if np.isnan(value) else f"{value:.2f}" for value in seconds]
    row(title, *cells, *[""] * (len(COLUMNS) - len(cells)))


def runs() -> None:
    """Seconds for a whole run with one thing changed: as a command, and in a warm Python."""
    heading("Change", *COLUMNS)
    variants = {scene: _variants(scene) for scene in (SMALL, LARGE)}
    for title in filter(_wanted, variants[SMALL]):
        seconds = []
        for scene in [SMALL] if title in SLOW else [SMALL, LARGE]:
            config = scene.config("variant", **variants[scene][title])
            seconds += _both_ways(
                ["run", config, "--force"], partial(landclass.run, config, force=True)
            )
        _print_row(f"`{title}`", seconds)


def _commands(scene: Synthetic) -> dict[str, tuple[list, Callable[[], object]]]:
    """List each command's arguments and the call that does the same in Python."""
    config, other = scene.config(), scene.config("other", classifier="minimum_distance")
    first, second = (landclass.run(path)[0].folder for path in (config, other))
    classes, later, model = first / "classes.tif", second / "classes.tif", first / "model.json"
    raster, truth, out = scene.folder / "scene.tif", scene.folder / "train.gpkg", _scratch(scene)
    points, methods = scene.folder / bent_points(scene), ["auto", "maximum_likelihood", "box"]

    def writing(name: str, inputs: list, file: str, **options: object) -> tuple[list, Callable]:
        words = [word for key, value in options.items() for word in (f"--{key}", value)]
        function = partial(getattr(landclass, name), *inputs, output=out / file, force=True)
        return [name, *inputs, "-o", out / file, "--force", *words], partial(function, **options)

    def rectifying(how: str) -> tuple[list, Callable]:
        options = f"--crs {CRS} --order 2 --resampling {how} --no-report".split()
        gcps, path = {"path": points, "crs": CRS, "order": 2}, out / "r.tif"
        function = partial(landclass.rectify, raster, gcps, path, resampling=how, report=False)
        return ["rectify", raster, points, "-o", path, *options], function

    return {
        "init": writing("init", [raster, truth], "c.yaml"),
        "check": (["check", config], partial(landclass.check, config)),
        "train": (
            ["train", config, "-o", out / "m.json"],
            partial(landclass.train, raster, truth, "label"),
        ),
        "classify": (
            ["classify", model, raster, "-o", out / "m.tif"],
            lambda: landclass.write(landclass.classify(raster, model), out / "m.tif"),
        ),
        "compare, 3 methods": (
            ["compare", config, "--methods", ",".join(methods)],
            partial(landclass.compare, config, methods),
        ),
        "assess": writing(
            "assess", [classes, scene.folder / "test.gpkg"], "accuracy", field="label"
        ),
        "sample": writing("sample", [classes], "p.gpkg"),
        "suggest": writing("suggest", [config], "next.gpkg"),
        "change": writing("change", [classes, later], "change"),
        "detect": writing("detect", [raster, _changed(scene)], "detected"),
        "areas": writing("areas", [classes], "areas.csv", zones=truth, by="label"),
        "recode, with a sieve": writing("recode", [classes], "simple.tif", sieve="0.5ha"),
        "vectorise": writing("vectorise", [classes], "polygons.gpkg"),
        "plot": writing("plot", [classes], "figure.pdf"),
        "segment": writing("segment", [raster], "segments.tif"),
        "cluster": writing("cluster", [raster], "clusters.tif"),
        "rectify, nearest": rectifying("nearest"),
        "rectify, cubic": rectifying("cubic"),
    }


def _scratch(scene: Synthetic) -> Path:
    folder = scene.folder / "step"
    folder.mkdir(exist_ok=True)
    return folder


def _changed(scene: Synthetic) -> Path:
    """Write a later date: the scene with some noise, and one strip of it mirrored."""
    path, random = scene.folder / "later.tif", np.random.default_rng(0)
    if not path.exists():
        with rasterio.open(scene.files[0]) as file, rasterio.open(path, "w", **file.profile) as out:
            out.descriptions = file.descriptions
            for band in file.indexes:
                values = file.read(band)
                noise = random.integers(0, 50, values.shape, values.dtype)
                values[-scene.side // 10 :] = values[-scene.side // 10 :, ::-1]
                out.write(np.where(values == 0, 0, values + noise), band)
    return path


def _gdalwarp(scene: Synthetic, how: str) -> float:
    points, out = scene.folder / bent_points(scene), _scratch(scene)
    lines = np.loadtxt(points, delimiter=",", skiprows=1)
    marks = [word for line in lines for word in ("-gcp", *line)]
    placed = out / "g.vrt"
    timing.process("gdal_translate", "-of", "VRT", "-a_srs", CRS, *marks, scene.files[0], placed)
    options = (
        "-overwrite -order 2 -multi -wo NUM_THREADS=2 -of COG -co COMPRESS=DEFLATE -co "
        "LEVEL=1 -co PREDICTOR=YES -co NUM_THREADS=2 -co OVERVIEW_RESAMPLING=NEAREST"
    )
    return timing.process("gdalwarp", *options.split(), "-r", how, placed, out / "g.tif").seconds


def commands() -> None:
    """Seconds for each of the other commands, and for its function in a warm Python."""
    heading("Command", *COLUMNS)
    small, large = _commands(SMALL), _commands(LARGE)
    for title in filter(_wanted, small):
        _print_row(f"`{title}`", [*_both_ways(*small[title]), *_both_ways(*large[title])])
    if shutil.which("gdalwarp") and _wanted("gdalwarp"):
        for how in "near", "cubic":
            seconds = [_gdalwarp(SMALL, how), np.nan, _gdalwarp(LARGE, how)]
            _print_row(f"Peer: `gdalwarp -r {how}` to the same COG", seconds)


BENCHMARKS = [runs, commands]
