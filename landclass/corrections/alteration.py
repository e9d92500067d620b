"""IR-MAD (Canty and Nielsen): how two dates differ, beyond a linear change of their bands."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import chdtrc

from landclass._util.jit import compiled

_MOST_ITERATIONS = 50
_CONVERGED = 1e-3  # the largest change in a canonical correlation
_LEAST_PIXELS_PER_BAND = 20
# This floor keeps the weights from closing in on pixels that agree by rounding alone.
_LEAST_VARIANCE = 1e-3
_BLOCK = 1024  # pixels, whose values stay in the cache


@dataclass(frozen=True, eq=False)
class Alteration:
    """The MAD variates of two dates: differences that have variance 1 on unchanged ground.

    Parameters
    ----------
    centre : (2 * bands,) array
        The mean of unchanged ground: the first date's bands, and then the second's.
    axes : (bands, 2 * bands) array
        Each variate's weights.
    correlations : (bands,) array
        The canonical correlations between the dates, from the highest down.
    """

    centre: np.ndarray
    axes: np.ndarray
    correlations: np.ndarray

    def squares(self, values: np.ndarray) -> np.ndarray:
        """Sum the squared variates of (2 * bands, pixels) values. NaN in any band gives NaN."""
        squares = np.zeros(values.shape[1])
        _add_squares(np.ascontiguousarray(values), self.centre, self.axes, squares)
        return squares

    def no_change_probability(self, squares: np.ndarray) -> np.ndarray:
        """Give the chance that noise alone exceeds each of the `squares`."""
        return chdtrc(len(self.axes), squares)


@compiled
def _add_squares(
    values: np.ndarray, centre: np.ndarray, axes: np.ndarray, squares: np.ndarray
) -> None:
    # Unlike a matrix product, this adds in one order whatever the number of pixels.
    for start in range(0, len(squares), _BLOCK):
        total = squares[start : start + _BLOCK]
        variate = np.empty(len(total))
        for axis in axes:
            variate[:] = 0
            for band in range(len(values)):
                run, mean, weight = values[band, start : start + _BLOCK], centre[band], axis[band]
                for at in range(len(total)):
                    variate[at] += weight * (run[at] - mean)
            for at in range(len(total)):
                total[at] += variate[at] * variate[at]


def fit_alteration(
    first: np.ndarray, second: np.ndarray, start: np.ndarray | None = None
) -> Alteration:
    """Fit the variates to two (pixels, bands) tables, giving changed pixels ever less weight.

    `start` marks the pixels that count in the first round. The default is all of them.
    """
    bands = first.shape[1]
    values = np.ascontiguousarray(np.hstack([first, second]).T, float)
    spreads = values.std(axis=1)
    spreads[spreads == 0] = 1
    weights = np.ones(len(first)) if start is None else start.astype(float)
    before = np.zeros(bands)
    for _ in range(_MOST_ITERATIONS):
        alteration = _weighted_fit(values, spreads, weights)
        weights = alteration.no_change_probability(alteration.squares(values))
        converged = np.abs(alteration.correlations - before).max() < _CONVERGED
        if converged or weights.sum() < _LEAST_PIXELS_PER_BAND * bands:
            break
        before = alteration.correlations
    return alteration


def _weighted_fit(values: np.ndarray, spreads: np.ndarray, weights: np.ndarray) -> Alteration:
    bands = len(values) // 2
    centre = np.average(values, 1, weights)
    centred = (values - centre[:, None]) / spreads[:, None]
    covariance = (centred * weights) @ centred.T / weights.sum() + 1e-8 * np.eye(2 * bands)
    # Whiten each scene; the singular vectors between them are then the canonical axes.
    own = np.linalg.inv(np.linalg.cholesky(covariance[:bands, :bands]))
    other = np.linalg.inv(np.linalg.cholesky(covariance[bands:, bands:]))
    left, correlations, right = np.linalg.svd(own @ covariance[:bands, bands:] @ other.T)
    deviations = np.sqrt(np.maximum(2 * (1 - correlations), _LEAST_VARIANCE))
    axes = np.hstack([left.T @ own, -right @ other]) / deviations[:, None] / spreads
    return Alteration(centre, axes, correlations)
