"""Judging the probe of two dates on which `detect` measures what unchanged ground is like."""

from operator import itemgetter

import numpy as np

_CANDIDATES = 64
_MOST_PIXELS = 4000
_LEAST_CROWD = 0.15  # of the probe
_MOST_FRINGE = 0.25  # of the crowd, and of the rest
_LEAST_REST = 0.05  # of the probe
_RELATED = 0.5  # a rank correlation between the dates
_KEPT_CROWD = 0.05  # of the rest
_LINE_ROUNDS = 3
_NEAR = 2  # times the upper quartile of the distances


def rank_correlation(values: np.ndarray) -> float:
    """Measure how well any band of one date follows any of the other, in (pixels, 2 * bands).

    IR-MAD's own correlations will not do, since its weights find some agreement in anything.
    """
    ranks = [np.searchsorted(np.sort(band), band) for band in values.T]
    bands = len(ranks) // 2
    with np.errstate(invalid="ignore", divide="ignore"):  # a constant band follows nothing
        correlations = np.atleast_2d(np.corrcoef(ranks))[:bands, bands:]
    return float(np.abs(np.nan_to_num(correlations)).max())


def pixels_to_fit(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Choose IR-MAD's rows of a (pixels, 2 * bands) probe, and mark those that it starts from."""
    rest, crowd = _split_crowd(values)
    rows = np.vstack([rest, crowd])
    half = np.r_[_least_changed_half(rest), np.ones(len(crowd), bool)]
    # The half may hold a single even cover, which gives no line. All rows then give a better one.
    tried = [_near_the_lines(rows, first) for first in (half, np.ones_like(half))]
    _, start = min(tried, key=itemgetter(0))
    start[len(rest) :] = True  # a sea need not follow the land's change of light
    return rows, start


def _least_changed_half(values: np.ndarray) -> np.ndarray:
    """Mark the half of a (pixels, 2 * bands) probe whose dates differ least, band by band.

    Started from all pixels, IR-MAD would take a large area of like change for a part of the scene.
    """
    centred = values - np.median(values, axis=0)
    spreads = np.median(np.abs(centred), axis=0)
    distances = _distances(centred, np.where(spreads > 0, spreads, values.std(axis=0)))
    return distances <= np.median(distances)


def _near_the_lines(values: np.ndarray, near: np.ndarray) -> tuple[float, np.ndarray]:
    """Mark the pixels near each band's line between the dates, first drawn through those `near`.

    Where the covers are few and even, the least changed half may lack one. IR-MAD would never
    give it any weight, and would take all of it for change.

    Returns the median distance of all pixels from the lines, and the marks.
    """
    for _ in range(_LINE_ROUNDS):
        distances = _distances(values - values[near].mean(axis=0), values[near].std(axis=0))
        near = distances <= _NEAR * np.quantile(distances[near], 0.75)
    return float(np.median(distances)), near


def _distances(centred: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Measure how far each pixel's dates lie apart, with each band in units of its spread."""
    first, second = np.hsplit(centred / np.where(spreads > 0, spreads, 1), 2)
    return np.linalg.norm(second - first, axis=1)


def _split_crowd(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split off any crowd of like pixels, such as the sea. Return the rest, and a few of it.

    Such a surface is far steadier than land. If it set the level of noise, all land would seem
    to have changed.
    """
    scaled = values / values.std(axis=0)
    few = scaled[:: len(scaled) // _MOST_PIXELS + 1]
    candidates = few[:: len(few) // _CANDIDATES + 1]
    radii = [np.quantile(np.linalg.norm(few - pixel, axis=1), _LEAST_CROWD) for pixel in candidates]
    distances = np.linalg.norm(scaled - candidates[np.argmin(radii)], axis=1)
    radius = 3 * min(radii)
    crowd, rest = values[distances <= radius], values[distances > radius]
    fringe = np.count_nonzero(distances <= 2 * radius) - len(crowd)
    stands_apart = fringe <= _MOST_FRINGE * min(len(crowd), len(rest))
    if not stands_apart or len(rest) < _LEAST_REST * len(values):
        return values, values[:0]
    # Otherwise the crowd may be the unchanged land, and the rest its clouds or its change.
    only_rest_has_pattern = rank_correlation(crowd) < _RELATED <= rank_correlation(rest)
    if not only_rest_has_pattern:
        return values, values[:0]
    step = int(len(crowd) / (_KEPT_CROWD * len(rest))) + 1
    return rest, crowd[::step]
