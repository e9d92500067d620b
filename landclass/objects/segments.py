"""Superpixels as a scene of segment numbers."""

import math
from collections.abc import Sequence

import numpy as np

from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.grid import Window
from landclass.objects.segments_kernel import PLANES, project, reach, renumber, superpixels
from landclass.scenes.probe import probe
from landclass.scenes.scene import Reader, Scene, Stage

SMALLEST_SIZE, LARGEST_SIZE = 4, 10_000
#: A window is segmented in parts, whose side is this many halos so that those waste little...
_HALOS_ACROSS = 16
#: ...but within these limits, which bound the memory.
_LEAST_SIDE, _MOST_SIDE = 1024, 2048
_NUMBER_BYTES = 8
#: The percentiles within which a band's spread is measured, so that a few outliers do not set it.
_USUAL_RANGE = 1, 99


class Segments(Stage):
    """A scene of one band, "segment", that numbers compact and connected superpixels.

    A segment's number is 1 plus the place, in reading order, of one of its pixels. So numbers are
    unique in the scene but not consecutive. They are read as float64, which holds them exactly,
    with NaN where any of the bands is invalid.

    Parameters
    ----------
    source
        The scene to segment.
    size
        The mean size of a segment, in pixels.
    compute
        Where the probe that standardises the bands is read.
    bands
        The bands whose edges are followed; by default the spectral ones.

    Examples
    --------
    >>> from landclass.scenes import open_product
    >>> scene = open_product("sample_scenes/raleigh.tif").scene()
    >>> Segments(scene, 50, Compute(1)).read(Window(100, 100, 200, 200)).shape
    (1, 100, 100)
    """

    def __init__(
        self, source: Scene, size: float, compute: Compute, bands: Sequence[str] | None = None
    ) -> None:
        if not SMALLEST_SIZE <= size <= LARGEST_SIZE:
            raise InputError(
                f"segments cannot have a mean size of {size} pixels. "
                f"Give a size from {SMALLEST_SIZE} to {LARGEST_SIZE}, such as 50."
            )
        self.size = size
        self.reach = reach(source.grid.shape, size)
        dtype = "uint32" if source.grid.window.size < 2**32 else "float64"
        info = source.info.but(spectral=(), dtype=dtype, fill=None)
        super().__init__(source, info, self.reach)
        self.bands = ("segment",)
        chosen = bands or source.info.spectral or source.bands
        self.used = tuple(dict.fromkeys(source.band(name) for name in chosen))
        self._centre, self._axes = _principal_axes(probe(source, self.used, compute))

    def inputs(self, bands: Sequence[str]) -> Sequence[str]:
        return self.source.inputs(self.used)

    def weight(self, bands: Sequence[str]) -> int:
        return self.source.weight(self.used) + _NUMBER_BYTES

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        read = self.source.load(window.padded(self.reach, self.grid.window), self.used)
        numbers = np.empty((1, *window.shape))
        most = min(max(_HALOS_ACROSS * self.reach, _LEAST_SIDE), _MOST_SIDE)
        height, width = (math.ceil(side / math.ceil(side / most)) for side in window.shape)
        for part in window.tiles(height, width):
            self._segment(read, part, numbers[0][part.within(window)])
        return lambda strip: numbers[:, *strip.within(window)].copy()

    def _segment(self, read: Reader, part: Window, out: np.ndarray) -> None:
        """Fill the (y, x) array `out` with the segment numbers of `part`."""
        padded = part.padded(self.reach, self.grid.window)
        height, width = padded.shape
        planes = np.empty((height, PLANES, width), np.float32)
        for strip in self.source.strips(padded, len(self.used)):
            rows, columns = strip.within(padded)
            values = np.ascontiguousarray(read(strip), np.float32)
            planes[rows, :, columns] = project(values, self._centre, self._axes)
        places = superpixels(planes, padded, self.grid.shape, self.size)
        scene_width = self.grid.shape[1]
        first = padded.top * scene_width + padded.left + 1
        renumber(places[part.within(padded)], width, scene_width, first, out)


def _principal_axes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the centre and the (PLANES, bands) leading axes of a standardised (pixels, bands) probe.

    The axes are scaled so that the variances of all the bands sum to 1.
    """
    bands = values.shape[1]
    axes = np.zeros((PLANES, bands), np.float32)
    values = values[np.isfinite(values).all(axis=1)].astype(float)
    if len(values) == 0:
        values = np.zeros((1, bands))
    usual = values.clip(*np.percentile(values, _USUAL_RANGE, axis=0))
    values = np.where(np.ptp(usual, axis=0) > 0, usual, values)
    centre = values.mean(axis=0)
    spread = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)
    standard = (values - centre) / spread
    _, directions = np.linalg.eigh(standard.T @ standard)
    leading = directions.T[::-1][:PLANES]
    axes[: len(leading)] = leading / spread / math.sqrt(bands)
    return centre.astype(np.float32), axes
