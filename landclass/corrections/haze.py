"""Dark-object subtraction: the darkest pixels of a band show its haze."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from landclass.compute import Compute
from landclass.corrections.base import LinearCorrection
from landclass.errors import InputError
from landclass.grid import Window
from landclass.scenes.scene import Scene
from landclass.settings import Number

Tally = tuple[np.ndarray, np.ndarray]  # ascending values, and how often each occurs


@dataclass(kw_only=True, eq=False)
class Dos1(LinearCorrection):
    name = "dos1"
    percentile: Annotated[Number, Field(ge=0, le=10)] = 0.01

    def fit(self, scene: Scene, compute: Compute) -> dict[str, Any]:
        dark = low_percentile(scene, self.chosen(scene), self.percentile, compute)
        return {"dark": dark, "offset": {band: -value for band, value in dark.items()}}


def low_percentile(
    scene: Scene, bands: Sequence[str], percentile: float, compute: Compute
) -> dict[str, float]:
    """Each band's value of rank ``ceil(valid pixels * percentile / 100)``, exactly, in one pass.

    Once enough dark values have been seen, no brighter one can matter. Windows are therefore
    read in growing waves, each of which keeps only what is darker than that bound.
    """

    def rank(count: int) -> int:
        return max(math.ceil(count * percentile / 100 - 1e-9), 1)

    most = rank(scene.grid.window.size)
    tallies: list[Tally] = [(np.empty(0), np.empty(0, int))] * len(bands)
    valid = np.zeros(len(bands), int)

    def add(_: Window, result: tuple[np.ndarray, list[Tally]]) -> None:
        valid[:] += result[0]
        for at, found in enumerate(result[1]):
            if len(found[0]):
                values, where = np.unique(
                    np.concatenate([tallies[at][0], found[0]]), return_inverse=True
                )
                counts = np.bincount(where, np.concatenate([tallies[at][1], found[1]])).astype(int)
                end = np.searchsorted(counts.cumsum(), most) + 1
                tallies[at] = values[:end], counts[:end]

    windows = scene.windows(compute, bands)
    # Shuffled, so that the first waves meet dark ground wherever it is.
    windows = [windows[at] for at in np.random.default_rng(0).permutation(len(windows))]
    done, wave = 0, compute.cores
    while done < len(windows):
        bounds = [values[-1] if counts.sum() >= most else np.inf for values, counts in tallies]
        task = partial(_darker_than, scene, bands, np.array(bounds), most)
        compute.each(task, windows[done : done + wave], add, "Measuring haze")
        done, wave = done + wave, wave * 4

    dark = {}
    for band, count, (values, counts) in zip(bands, valid, tallies):
        if not count:
            raise InputError(f"band '{band}' has no valid pixel. Check 'nodata' and the masks.")
        dark[band] = float(values[np.searchsorted(counts.cumsum(), rank(count))])
    return dark


def _darker_than(
    scene: Scene, bands: Sequence[str], bounds: np.ndarray, most: int, window: Window
) -> tuple[np.ndarray, list[Tally]]:
    valid = np.full(len(bands), window.size)
    found: list[list[np.ndarray]] = [[np.empty(0)] for _ in bands]
    for _, values in scene.read_strips(window, bands):
        values = values.reshape(len(bands), -1)
        for at in np.flatnonzero(~(values.min(axis=1) >= bounds)):  # darker, or with a NaN
            valid[at] -= np.count_nonzero(np.isnan(values[at]))
            found[at].append(values[at][values[at] < values.dtype.type(bounds[at])])
    darkest = (np.sort(np.concatenate(parts))[:most] for parts in found)
    return valid, [np.unique(values, return_counts=True) for values in darkest]
