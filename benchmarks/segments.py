"""Segments against scikit-image's SLIC, on the real sample."""

import time
from collections.abc import Callable

import numpy as np
import xarray as xr
from skimage.segmentation import slic

import landclass
from benchmarks.timing import heading, row
from landclass.api.arguments import scene_of
from landclass.engine.compute import Compute
from landclass.objects.segments import Segments
from landclass.opening.recipe import Recipe
from landclass.scenes.scene import Scene


def variance_left(values: np.ndarray, labels: np.ndarray) -> float:
    """The share of the variance of (band, y, x) values that lies within segments."""
    _, segment, sizes = np.unique(labels.ravel(), return_inverse=True, return_counts=True)
    bands = values.reshape(len(values), -1).astype(float)
    within = [band - (np.bincount(segment, band) / sizes)[segment] for band in bands]
    return float(np.var(within, axis=1).sum() / bands.var(axis=1).sum())


def standardised(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=(1, 2), keepdims=True)
    return centred / centred.std(axis=(1, 2), keepdims=True)


def slic_of(values: np.ndarray, seeds: float, compactness: float) -> np.ndarray:
    image = np.ascontiguousarray(values.transpose(1, 2, 0))
    return slic(image, round(seeds), compactness, convert2lab=False)


def least_slic_variance(values: np.ndarray, count: int) -> float:
    """What SLIC leaves with `count` segments, at the best of several compactnesses.

    Its seeds lie a whole number of pixels apart, so the count is met by interpolating between
    the two nearest spacings.
    """
    left = []
    pixels = values[0].size
    for compactness in 0.06, 0.12, 0.18, 0.25:
        counts, variances = [], []
        spacing = int(np.sqrt(pixels / count)) + 1
        while spacing > 1 and (not counts or counts[-1] < count):
            labels = slic_of(values, pixels / spacing**2, compactness)
            counts.append(len(np.unique(labels)))
            variances.append(variance_left(values, labels))
            spacing -= 1
        left.append(np.interp(np.log(count), np.log(counts), variances))
    return float(min(left))


def _cpu_seconds(function: Callable[[], object], repeats: int) -> float:
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        seconds.append(time.process_time() - start)
    return min(seconds)


def segments() -> None:
    """Six bands on one core. Times are for the sample mirrored to 1,500 x 1,500, in memory."""
    compute = Compute(1)
    whole = landclass.open_scene("sample_scenes/raleigh.tif")
    sample = whole[:, 60:360, 60:360].compute()
    values = standardised(sample.values)
    large_values = np.pad(values, ((0, 0), (0, 1200), (0, 1200)), "symmetric")
    small, large = (_scene(array, compute) for array in (values, large_values))
    heading("Size", "Variance left", "SLIC's", "Ratio", "CPU seconds", "SLIC's", "Speed-up")
    for size in 50, 200:
        numbers = Segments(small, size, compute).read()[0]
        ours = variance_left(values, numbers)
        theirs = least_slic_variance(values, len(np.unique(numbers)))
        fast = _cpu_seconds(lambda size=size: Segments(large, size, compute).read(), 3)
        slow = _cpu_seconds(lambda size=size: slic_of(large_values, 1500**2 / size, 0.18), 1)
        variances = f"{ours:.1%}", f"{theirs:.1%}", f"{ours / theirs:.2f}"
        row(size, *variances, f"{fast:.2f}", f"{slow:.2f}", f"{slow / fast:.1f}")


def _scene(values: np.ndarray, compute: Compute) -> Scene:
    _, height, width = values.shape
    coords = {"y": -30.0 * np.arange(height), "x": 30.0 * np.arange(width)}
    return scene_of(xr.DataArray(values, dims=("band", "y", "x"), coords=coords), Recipe(), compute)


BENCHMARKS = (segments,)
