"""The main job against its peers."""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import timing
from benchmarks.scenes import TILE, Synthetic
from benchmarks.timing import heading, row
from landclass.classifiers import MaximumLikelihood

SHAPES = [
    Synthetic(32000, 3, 2, "uint8", "striped"),
    Synthetic(22000, 4, 5, "uint8", "tiled", "deflate"),
    Synthetic(15500, 6, 8, "int16", "files", "deflate"),
    Synthetic(15000, 7, 7, "uint16", "striped", "deflate"),
    Synthetic(8000, 6, 40, "int16", "band"),
    Synthetic(10000, 13, 12, "float32", "files"),
    Synthetic(6000, 30, 16, "float32", "striped"),
    Synthetic(5000, 60, 9, "int16", "band"),
    Synthetic(2500, 60, 40, "uint16", "tiled"),
]

STEP_BY_STEP = """
import sys, landclass
folder = sys.argv[1]
scene = landclass.open_scene(f"{folder}/scene.tif")
model = landclass.train(scene, f"{folder}/train.gpkg", field="label")
classes = landclass.write(landclass.classify(scene, model), f"{folder}/api.tif")
landclass.assess(classes, f"{folder}/test.gpkg", field="label")
"""


def _against_peers(scenes: list[Synthetic], peers: dict[str, str]) -> None:
    heading("Scene", "landclass", *peers.values(), "Ratio", "Pixels that differ")
    for scene in scenes:
        # Ours is timed before and after the first peer, since a machine's speed drifts.
        config, (first, *others) = scene.config(), peers
        before, costs, after = timing.run(config), [timing.peer(first, scene)], timing.run(config)
        ours = timing.Cost(*np.mean([before, after], axis=0))
        costs += [timing.peer(name, scene) for name in others]
        differ = [
            timing.differing(scene.folder / "out/plain/classes.tif", scene.folder / f"{name}.tif")
            for name in peers
        ]
        if max(differ) > 1e-4 * scene.side**2:
            raise SystemExit(f"{scene}: the maps disagree on {differ} pixels")
        ratio = min(costs).seconds / ours.seconds
        row(scene, ours, *costs, f"{ratio:.1f}x", " and ".join(map(str, differ)))


def tile() -> None:
    """A Sentinel-2-sized tile against the peers."""
    peers = {"spectral_python": "Spectral Python", "scikit_learn": "scikit-learn"}
    _against_peers([TILE, replace(TILE, compress="deflate")], peers)


def shapes() -> None:
    """Other band counts, class counts, types and layouts against the faster peer."""
    _against_peers(SHAPES, {"spectral_python": "Spectral Python"})


def probabilities() -> None:
    """The tile with the probability of every class, as floats and as percents."""
    heading("`probabilities`", "Cost", "Of a plain run")
    values = False, "percent", True
    configs = (TILE.config(f"p{value}", output={"probabilities": value}) for value in values)
    costs = timing.in_turn(*map(timing.running, configs), rounds=2)
    for value, cost in zip(values, costs):
        row(f"`{str(value).lower()}`", cost, f"{cost.seconds / costs[0].seconds:.1f}x")


def _fitted(
    rng: np.random.Generator, classes: int, features: int, count: int
) -> tuple[MaximumLikelihood, np.ndarray]:
    """Give a model, and the (features, count) random pixels that it was fitted to."""
    y = rng.integers(classes, size=count)
    X = rng.normal(2000, 200, (classes, features))[y] + rng.normal(0, 150, (count, features))
    return MaximumLikelihood().fit(X, y), np.ascontiguousarray(X.T, "float32")


def _kernel_alone(threads: int) -> float:
    """Time the kernel on about a tile's pixels, which shows what a second core can give at most."""
    model, pixels = _fitted(np.random.default_rng(0), TILE.classes, TILE.bands, 1 << 18)
    score = partial(model.score_roughly, probabilities=False, distance=False)
    score(pixels)
    with ThreadPoolExecutor(threads) as pool:
        return timing.best(lambda: list(pool.map(score, [pixels] * 460)), 1)


def kernel() -> None:
    """The kernel on one core, as a share of the multiply-adds that sgemm does."""
    rng, classes, count = np.random.default_rng(0), 10, 1 << 15
    heading("Features", "Mpx/s", "Share of the sgemm limit")
    with threadpool_limits(1):
        square = rng.random((2048, 2048), "float32")
        rate = 2048**3 / timing.best(lambda: square @ square)
        for features in [*range(3, 21), 30, 60, 100, 200]:
            model, pixels = _fitted(rng, classes, features, count)
            speed = count / timing.best(partial(model.score_pixels, pixels), 20)
            work = classes * (features * (features + 1) / 2 + features)
            row(features, f"{speed / 1e6:.3g}", f"{speed * work / rate:.0%}")


def scaling() -> None:
    """Memory, workers, extra stages, the Python API and start-up."""
    features = [*TILE.names, "ndvi", "ndwi", "nbr"]
    whole = f"import landclass; landclass.run({str(TILE.config())!r}, force=True)"
    plain, tenth, extra, called, stepped = timing.in_turn(
        timing.running(TILE.config()),
        timing.running(replace(TILE, side=3472).config()),
        timing.running(TILE.config("extra", corrections=["dos1"], features=features)),
        [sys.executable, "-c", whole],
        [sys.executable, "-c", STEP_BY_STEP, TILE.folder],
    )
    heading("Measure", "Result", "Ratio")
    row("The tile", plain, "")
    row(
        "A tenth of the tile",
        tenth,
        f"the tile takes {plain.megabytes / tenth.megabytes:.2f}x the memory",
    )
    row("`dos1` and three indices", extra, f"{extra.seconds / plain.seconds:.2f}x the tile's time")
    for title, cost in ("Python, `landclass.run`", called), ("Python, step by step", stepped):
        row(title, cost, f"{cost.seconds / plain.seconds:.2f}x the command line")

    def classifying(workers: int) -> float:
        config = TILE.config(f"workers{workers}", compute={"workers": workers})
        timing.process(*timing.running(config))
        return timing.result(config)["seconds"]["classify"]

    stages = {"Classify stage": classifying, "The kernel alone": _kernel_alone}
    rounds = [[(stage(1), stage(2)) for stage in stages.values()] for _ in range(5)]
    for title, (one, two) in zip(stages, np.median(rounds, axis=0)):
        row(f"{title}, 1 and 2 workers", f"{one:.2f} s and {two:.2f} s", f"{one / two:.2f}x")
    row("`landclass --help`", timing.landclass("--help"), "")
    small = Synthetic(1000).config()
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"NUMBA_CACHE_DIR": cache}
        cold, warm = (
            timing.process(sys.executable, "-m", "landclass", "run", small, "--force", env=env)
            for _ in "12"
        )
    row("First-run compilation", f"{cold.seconds - warm.seconds:.1f} s", "")


BENCHMARKS = [tile, shapes, probabilities, kernel, scaling]
