"""Spectral change between two scenes, without labels: its magnitude, and where to cut that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.special import chdtri

from landclass.corrections.alteration import Alteration
from landclass.grid import Window
from landclass.legend import Legend, MapClass
from landclass.scenes.scene import Reader, Scene, Stage
from landclass.spatial.windows import window_sum

UNCHANGED = 1
CHANGED = 2
LEGEND = Legend.of(
    [MapClass(UNCHANGED, "unchanged", "#d9d9d9"), MapClass(CHANGED, "changed", "#d7191c")]
)

_SIGMA = 0.7  # pixels
_REACH = 2
_WEIGHTS = np.exp(-0.5 * (np.arange(-_REACH, _REACH + 1) / _SIGMA) ** 2).astype(np.float32)
# With many bands the chi distribution is far narrower than real noise is.
_MOST_DEGREES_OF_FREEDOM = 8
_BLUR_SHARE = 0.5  # of the variance that this smoothing takes from an edge


@dataclass(frozen=True)
class Noise:
    """How far apart two dates of unchanged ground lie.

    Parameters
    ----------
    typical : float
        The chi distance of a typical pixel, which is the unit of magnitude.
    rare, very_rare : float
        The magnitudes that Gaussian noise exceeds in one pixel of 100, and in one of 10,000.
    """

    typical: float
    rare: float
    very_rare: float

    @classmethod
    def of(cls, alteration: Alteration, values: np.ndarray) -> Noise:
        """Measure it on a (pixels, 2 * bands) probe, most of which must be unchanged."""
        bands = len(alteration.axes)
        # Identical copies have a median of 0, for which the model's own stands in.
        median = max(np.median(alteration.squares(values.T)), chdtri(bands, 0.5))
        freedom = min(bands, _MOST_DEGREES_OF_FREEDOM)
        rare, very_rare = np.sqrt(chdtri(freedom, [1e-2, 1e-4]) / chdtri(freedom, 0.5)).tolist()
        return cls(math.sqrt(median), rare, very_rare)

    @property
    def certain(self) -> float:
        """The magnitude beyond which a pixel has changed, wherever the threshold lies."""
        return 3 * self.rare


def choose_threshold(magnitudes: np.ndarray, noise: Noise) -> float:
    """Choose the magnitude above which a pixel has changed, from a probe of magnitudes."""
    # A few clouds would otherwise become Otsu's upper class, and hide all other change.
    cut = otsu_threshold(magnitudes[magnitudes < noise.certain])
    only_splits_noise = cut < (1 + noise.rare) / 2
    if only_splits_noise:
        return noise.very_rare
    return max(cut, noise.rare)


def otsu_threshold(values: np.ndarray) -> float:
    """Find the cut that leaves the most variance between the values below it and those above.

    Examples
    --------
    >>> import numpy as np
    >>> otsu_threshold(np.array([1.0, 2.0, 3.0, 9.0, 10.0]))
    6.0
    """
    if len(values) < 2:
        return 0.0
    ordered = np.sort(values).astype(float)
    below = np.arange(1, len(ordered))
    above = len(ordered) - below
    sums = np.cumsum(ordered)[:-1]
    gaps = (ordered.sum() - sums) / above - sums / below
    best = np.argmax(below * above * gaps**2)
    return float(ordered[best : best + 2].mean())


class Magnitude(Stage):
    """The smoothed chi distance between two dates, in multiples of a typical pixel's.

    `pair` holds the first date's bands, and then the same bands of the second. If the second
    was `resampled`, the blur that this gives an edge counts as noise there.
    """

    def __init__(self, pair: Scene, alteration: Alteration, noise: Noise, resampled: bool) -> None:
        self._reach = 2 * _REACH if resampled else _REACH
        super().__init__(pair, halo=self._reach)
        self.bands = ("magnitude",)
        self.alteration, self.noise, self.resampled = alteration, noise, resampled

    def inputs(self, bands: Sequence[str]) -> Sequence[str]:
        return self.source.inputs(self.source.bands)

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        whole = self.grid.window
        read = self.source.load(window.padded(self._reach, whole), self.source.bands)

        def magnitudes(part: Window) -> np.ndarray:
            out = np.empty((1, *part.shape), np.float32)
            for strip in self.strips(part, len(self.source.bands)):
                outer = strip.padded(self._reach, whole)
                out[0][strip.within(part)] = self._smoothed(read(outer))[strip.within(outer)]
            return out

        return magnitudes

    def _smoothed(self, values: np.ndarray) -> np.ndarray:
        squares = self.alteration.squares(values.reshape(len(values), -1))
        if self.resampled:
            squares /= 1 + _BLUR_SHARE * self._blur_squares(values) / self.noise.typical**2
        distances = (np.sqrt(squares) / self.noise.typical).astype(np.float32)
        distances = distances.reshape(values.shape[1:])
        valid = np.isfinite(distances)
        # A pixel lends only so much to its neighbours, or strong change would spill over its edge.
        lent = np.where(valid, np.minimum(distances, self.noise.certain), np.float32(0))
        return _local_mean(lent, valid) + (distances - lent)

    def _blur_squares(self, values: np.ndarray) -> np.ndarray:
        """Give the squares that blurring the first date would cause on unchanged ground."""
        valid = np.isfinite(values).all(axis=0)
        shifted = np.zeros(values.shape) + self.alteration.centre[:, None, None]
        for band, plane in enumerate(values[: len(values) // 2]):
            shifted[band] += plane - _local_mean(plane, valid)
        return self.alteration.squares(shifted.reshape(len(values), -1))


def _local_mean(plane: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Average the `valid` pixels around each. An invalid pixel gets NaN."""
    sums, weights = np.empty((2, *plane.shape), np.float32)
    window_sum(np.where(valid, plane, 0).astype(np.float32), _WEIGHTS, sums)
    window_sum(valid.astype(np.float32), _WEIGHTS, weights)
    weights[~valid] = np.nan
    return sums / weights


class Changed(Stage):
    """The codes of `LEGEND` by a threshold on the magnitude, and then the magnitude itself."""

    def __init__(self, magnitude: Magnitude, threshold: float) -> None:
        super().__init__(magnitude)
        self.bands = ("class", *magnitude.bands)
        self.threshold = threshold

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        read = self.source.load(window, self.source.bands)

        def changed(part: Window) -> np.ndarray:
            magnitude = read(part)[0]
            codes = np.where(magnitude > self.threshold, np.float32(CHANGED), np.float32(UNCHANGED))
            codes[np.isnan(magnitude)] = np.nan
            planes = {"class": codes, "magnitude": magnitude}
            return np.stack([planes[band] for band in bands])

        return changed
