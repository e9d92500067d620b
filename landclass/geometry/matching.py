"""Tie points between two images of the same ground, and the shift or affine that they agree on."""

from typing import Literal, NamedTuple

import numpy as np
lazy from scipy.ndimage import gaussian_filter
lazy from skimage.registration import phase_cross_correlation

Motion = Literal["auto", "shift", "affine"]

_LEAST_VALID = 0.3
_LEAST_EVIDENCE = 12  # correlation times the root of the pixel count; chance gives up to 9
_AGREEMENT = 0.75  # pixels


def edges(values: np.ndarray) -> np.ndarray:
    """(band, y, x) values as the direction of their edges: one complex plane, 0 where invalid.

    The angle is doubled and the strength levelled, so that neither brightness, nor which side of
    an edge is the brighter, nor a cloud's sharp rim counts for much.
    """
    field = np.zeros(values.shape[1:], complex)
    for plane in values.astype(float):
        across, down = (gaussian_filter(plane, 0.9, order, radius=3) for order in ((0, 1), (1, 0)))
        squared = (across + 1j * down) ** 2
        strengths = np.abs(squared[np.abs(squared) > 0])
        field += squared / (np.median(strengths) if strengths.size else 1)
    return np.nan_to_num(field) / (np.nan_to_num(np.abs(field)) + len(values))


def find_shift(reference: np.ndarray, moving: np.ndarray) -> np.ndarray | None:
    """The columns and rows from a place in `moving` to the same ground in `reference`."""
    if min(np.mean(reference != 0), np.mean(moving != 0)) < _LEAST_VALID:
        return None
    taper = np.outer(*(np.hanning(size + 2)[1:-1] ** 0.5 for size in moving.shape))
    a, b = (np.where(v != 0, v - v[v != 0].mean(), 0) * taper for v in (reference, moving))
    if not (a.any() and b.any()):
        return None
    shift, error, _ = phase_cross_correlation(a, b, upsample_factor=50, normalization=None)
    correlation = np.sqrt(max(1 - error**2, 0))
    pixels = min(np.count_nonzero(a), np.count_nonzero(b))
    return np.array(shift[::-1]) if correlation * np.sqrt(pixels) >= _LEAST_EVIDENCE else None


class Consensus(NamedTuple):
    model: Literal["shift", "affine"]
    #: (3, 2): a place's shift is ``[column, row, 1] @ weights``.
    weights: np.ndarray
    agree: np.ndarray
    rmse: float

    def shifts(self, places: np.ndarray) -> np.ndarray:
        return np.c_[places, np.ones(len(places))] @ self.weights


def consensus(
    places: np.ndarray, shifts: np.ndarray, model: Motion, within: float = _AGREEMENT
) -> Consensus:
    """The fit that most tie points agree with.

    `auto` takes an affine only if it is clearly better.
    """
    terms = np.c_[places, np.ones(len(places))]

    def fitted(kind: Literal["shift", "affine"], chosen: np.ndarray) -> Consensus:
        weights = np.zeros((3, 2))
        if kind == "shift":
            weights[2] = np.median(shifts[chosen], axis=0)
        else:
            weights = np.linalg.lstsq(terms[chosen], shifts[chosen])[0]
        misses = np.hypot(*(terms @ weights - shifts).T)
        agree = misses <= within
        return Consensus(
            kind,
            weights,
            agree,
            float(np.sqrt(np.mean(misses[agree] ** 2))) if agree.any() else np.inf,
        )

    def best(kind: Literal["shift", "affine"], trials: np.ndarray) -> Consensus:
        found = max(
            (fitted(kind, trial) for trial in trials), key=lambda fit: (fit.agree.sum(), -fit.rmse)
        )
        for _ in range(2):
            found = fitted(kind, found.agree) if found.agree.any() else found
        return found

    shift = best("shift", np.arange(len(places))[:, None])
    if model == "shift" or np.linalg.matrix_rank(terms) < 3 or len(places) < 6:
        return shift
    affine = best("affine", np.random.default_rng(0).integers(len(places), size=(200, 3)))
    if affine.agree.sum() < 6 or np.linalg.matrix_rank(terms[affine.agree]) < 3:
        return shift
    left = np.sqrt(np.mean(np.sum((shifts - shift.weights[2])[affine.agree] ** 2, axis=1)))
    return affine if model == "affine" or left > max(2 * affine.rmse, 0.2) else shift
