"""Dark-object subtraction: the darkest pixels of a band show its haze."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from landclass._util.settings import Number, Share
from landclass.corrections.base import MAX_REFLECTANCE, LinearCorrection, as_fitted, require_sun
from landclass.corrections.calibration import Toa
from landclass.engine.compute import Compute
from landclass.errors import InputError, listing
from landclass.grid import Window
from landclass.scenes.scene import Scene, SceneInfo, Units
from landclass.scenes.sensors import COMMON_NAMES

_DARK_REFLECTANCE = 0.01
_WAVE_GROWTH = 4
_MERGED_AT_ONCE = 32  # windows
type Tally = tuple[np.ndarray, np.ndarray]  # ascending values, and how often each occurs


@dataclass(kw_only=True, eq=False)
class Dos1(LinearCorrection):
    """Remove haze by shifting each band so that its darkest pixels look like a dark object.

    Parameters
    ----------
    percentile : float
        The percentile, from 0 to 10, of a band's valid pixels that gives its dark value.
    dark_reflectance : float, optional
        What a dark object reflects. The default is 0.01, or 0 in other units than reflectance.

    Examples
    --------
    >>> Dos1(percentile=0.1).spec()
    {'dos1': {'bands': None, 'percentile': 0.1, 'dark_reflectance': None}}
    """

    name = "dos1"
    percentile: Annotated[Number, Field(ge=0, le=10)] = 0.01
    dark_reflectance: Share | None = None

    def needless(self, info: SceneInfo) -> str | None:
        if info.units == Units.SURFACE:
            return f"the scene is already {info.units}"
        return "haze has been removed already" if info.has("dos1", "cost") else None

    def fit(self, scene: Scene, compute: Compute) -> dict[str, Any]:
        dark = low_percentile(scene, self.chosen(scene), self.percentile, compute)
        floor = self._floor(scene.info.is_reflectance)
        units = Units.SURFACE if scene.info.is_reflectance else scene.info.units
        scaling = {band: (1, floor - value) for band, value in dark.items()}
        return as_fitted(scaling, dark=dark, units=units)

    def _floor(self, is_reflectance: bool) -> float:
        """Return the value that a dark object should have after the correction."""
        if self.dark_reflectance is not None:
            return self.dark_reflectance
        return _DARK_REFLECTANCE if is_reflectance else 0.0


@dataclass(kw_only=True, eq=False)
class Cost(Dos1):
    """Remove haze as `Dos1` does, and also make up for the light that the air absorbs.

    Below 1 µm, the air is taken to let through the sine of the sun's elevation (Chavez 1996).
    The scene must give that elevation, and its bands must have common names.

    Examples
    --------
    >>> Cost(dark_reflectance=0.02).spec()
    {'cost': {'bands': None, 'percentile': 0.01, 'dark_reflectance': 0.02}}
    """

    name = "cost"

    def check(self, scene: Scene) -> None:
        super().check(scene)
        require_sun(scene)
        unknown = [band for band in self.chosen(scene) if band.lower() not in COMMON_NAMES]
        if unknown:
            raise InputError(
                f"it must know the wavelength of {listing(unknown)}. "
                "Give the scene 'sensor', or common names under 'bands'."
            )

    def fit(self, scene: Scene, compute: Compute) -> dict[str, Any]:
        bands = self.chosen(scene)
        sine = math.sin(math.radians(require_sun(scene).elevation))
        gains = dict.fromkeys(bands, 1.0)
        if scene.info.units == Units.DN:  # `toa` was not asked for, but this needs it
            gains = Toa(bands=bands).fit(scene, compute)["gain"]
        dark = low_percentile(scene, bands, self.percentile, compute)
        if max(gains[band] * dark[band] for band in bands) > MAX_REFLECTANCE:
            raise InputError(
                "the scene does not hold reflectance from 0 to 1. Put 'scale' before it."
            )
        floor = self._floor(is_reflectance=True)
        scaling = {}
        for band, gain in gains.items():
            if not band.lower().startswith(("swir", "cirrus")):
                gain = gain / sine
            scaling[band] = gain, floor - gain * dark[band]
        return as_fitted(scaling, dark=dark, units=Units.SURFACE)


def low_percentile(
    scene: Scene, bands: Sequence[str], percentile: float, compute: Compute
) -> dict[str, float]:
    """Find each band's value of rank ``ceil(valid pixels * percentile / 100)``, exactly.

    Once enough dark values have been seen, no brighter one can matter. Windows are therefore
    read in growing waves, each of which keeps only what is darker than that bound.
    """

    def rank(count: int) -> int:
        return max(math.ceil(count * percentile / 100 - 1e-9), 1)

    most = rank(scene.grid.window.size)
    tallies: list[Tally] = [(np.empty(0), np.empty(0, int))] * len(bands)
    valid = np.zeros(len(bands), int)

    pending: list[list[Tally]] = []

    def add(_: Window, result: tuple[np.ndarray, list[Tally]]) -> None:
        valid_in_window, darkest = result
        valid[:] += valid_in_window
        pending.append(darkest)
        if len(pending) == _MERGED_AT_ONCE:
            merge()

    def merge() -> None:
        for at, found in enumerate(zip(tallies, *pending)):
            values, counts = map(np.concatenate, zip(*found))
            values, where = np.unique(values, return_inverse=True)
            counts = np.bincount(where, counts).astype(int)
            end = np.searchsorted(counts.cumsum(), most) + 1
            tallies[at] = values[:end], counts[:end]
        pending.clear()

    windows = scene.windows(compute, bands)
    # Shuffled, so that the first waves meet dark ground wherever it is.
    windows = [windows[at] for at in np.random.default_rng(0).permutation(len(windows))]
    done, wave = 0, compute.cores
    while done < len(windows):
        bounds = [values[-1] if counts.sum() >= most else np.inf for values, counts in tallies]
        task = partial(_darker_than, scene, bands, np.array(bounds), most)
        compute.each(task, windows[done : done + wave], add, "Measuring haze")
        merge()
        done += wave
        wave *= _WAVE_GROWTH

    dark = {}
    for band, count, (values, counts) in zip(bands, valid, tallies):
        if not count:
            raise InputError(f"band '{band}' has no valid pixel. Check 'nodata' and the masks.")
        dark[band] = float(values[np.searchsorted(counts.cumsum(), rank(count))])
    return dark


def _darker_than(
    scene: Scene, bands: Sequence[str], bounds: np.ndarray, most: int, window: Window
) -> tuple[np.ndarray, list[Tally]]:
    """Count each band's valid pixels in a window, and tally up to `most` below its bound."""
    valid = np.full(len(bands), window.size)
    found: list[list[np.ndarray]] = [[np.empty(0)] for _ in bands]
    for _, values in scene.read_strips(window, bands):
        values = values.reshape(len(bands), -1)
        for at in np.flatnonzero(~(values.min(axis=1) >= bounds)):  # darker, or with a NaN
            valid[at] -= np.count_nonzero(np.isnan(values[at]))
            found[at].append(values[at][values[at] < values.dtype.type(bounds[at])])
    darkest = (np.sort(np.concatenate(parts))[:most] for parts in found)
    return valid, [np.unique(values, return_counts=True) for values in darkest]
