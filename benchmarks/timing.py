"""Timing whole processes, and printing the results as Markdown."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio

from benchmarks.scenes import Synthetic

COMMAND = Path(sys.executable).with_name("landclass")
# A child starts with its parent's peak memory, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def process(*arguments: object, repeats: int = 1, env: dict | None = None) -> Cost:
    """The median over `repeats` runs."""
    command = [sys.executable, "-c", _MEASURE, *map(str, arguments)]
    runs = [subprocess.check_output(command, env=env).split() for _ in range(repeats)]
    return Cost(*np.median(np.array(runs, float), axis=0))


def landclass(*arguments: object, repeats: int = 3, env: dict | None = None) -> Cost:
    """A command of ours, after one warm-up."""
    command = [COMMAND, *arguments]
    process(*command, env=env)
    return process(*command, repeats=repeats, env=env)


def in_turn(*commands: Sequence[object], rounds: int = 5) -> list[Cost]:
    """Medians after one warm-up round. Taking turns spreads the machine's moods over all."""
    costs = [[process(*command) for command in commands] for _ in range(rounds + 1)]
    return [Cost(*cost) for cost in np.median(costs[1:], axis=0)]


def running(config: Path) -> list[object]:
    return [COMMAND, "run", config, "--force"]


def run(config: Path, repeats: int = 3) -> Cost:
    return landclass("run", config, "--force", repeats=repeats)


def peer(name: str, scene: Synthetic) -> Cost:
    script = Path(__file__).with_name("peers.py")
    return process(
        sys.executable,
        script,
        name,
        scene.folder / "train.gpkg",
        scene.folder / f"{name}.tif",
        *scene.files,
    )


def result(config: Path, name: str = "run") -> dict:
    return json.loads((config.parent / "out" / config.stem / f"{name}.json").read_text())


def differing(first: Path, second: Path) -> int:
    with rasterio.open(first) as a, rasterio.open(second) as b:
        return int(np.count_nonzero(a.read(1) != b.read(1)))


def best(function: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def heading(*columns: str) -> None:
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
