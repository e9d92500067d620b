"""How fast heights rise from pixel to pixel."""

from collections.abc import Sequence

import numpy as np

_HORN_TOTAL = 8  # four weights, over a distance of two pixels


def horn_gradients(heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the rise for a step of one column, and of one row, by Horn's weights.

    The (y, x) `heights` have a rim of one pixel, which the two results lack.
    """
    across = heights[:, 2:] - heights[:, :-2]
    down = heights[2:] - heights[:-2]
    across = across[:-2] + 2 * across[1:-1] + across[2:]
    down = down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    return across / _HORN_TOTAL, down / _HORN_TOTAL


def continued(heights: np.ndarray, rim: int | Sequence[Sequence[int]] | np.ndarray) -> np.ndarray:
    """Add a `rim` to (y, x) heights, as in `numpy.pad`, by continuing their slope outwards."""
    return np.pad(heights, rim, "reflect", reflect_type="odd")


def gradients(heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give Horn's gradients at every valid pixel of (y, x) heights, also at edges and gaps.

    Examples
    --------
    >>> import numpy as np
    >>> across, down = gradients(np.array([[0.0, 2, 4], [1, 3, np.nan]]))
    >>> across
    array([[ 2.,  2.,  2.],
           [ 2.,  2., nan]])
    """
    rimmed = continued(heights, 1)
    across, down = horn_gradients(rimmed)
    gaps = np.isnan(heights)
    if not gaps.any():
        return across, down
    rows, columns = np.nonzero(np.isnan(across + down) & ~gaps)
    y, x = rows + 1, columns + 1
    across[rows, columns] = _mean_step(rimmed[y, x - 1], rimmed[y, x], rimmed[y, x + 1])
    down[rows, columns] = _mean_step(rimmed[y - 1, x], rimmed[y, x], rimmed[y + 1, x])
    across[gaps] = down[gaps] = np.nan
    return across, down


def _mean_step(before: np.ndarray, centre: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Average the steps to those of two neighbours that are valid. With neither, give 0."""
    steps = np.array([centre - before, after - centre])
    return np.nansum(steps, axis=0) / np.maximum(np.isfinite(steps).sum(axis=0), 1)
