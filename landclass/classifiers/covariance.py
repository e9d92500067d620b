"""Class statistics that stay usable when samples are few or features redundant."""

from typing import NamedTuple

import numpy as np

PIXELS_PER_FEATURE = 4
_LEAST_SHRINKAGE = 0.1
_ROWS_AT_ONCE = 1 << 16


class Moments(NamedTuple):
    """The (K,) counts, (K, p) means and (K, p, p) covariances of K classes in p features."""

    counts: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    @property
    def pooled(self) -> np.ndarray:
        """The within-class covariance, made invertible if it is not."""
        freedom = self.counts - 1
        pooled = np.tensordot(freedom, self.covariances, 1) / max(freedom.sum(), 1)
        spread = np.diag(pooled) + self.means.var(axis=0)
        if is_singular(pooled, spread):
            within = np.diag(pooled)
            return pooled + np.diag(0.05 * within + 1e-4 * spread)
        return pooled


def moments(X: np.ndarray, y: np.ndarray) -> Moments:
    """Measure each class's count, mean and covariance, with the n - 1 divisor."""
    counts = np.bincount(y)
    means, scatter = [], []
    for rows in np.split(np.argsort(y, kind="stable"), np.cumsum(counts)[:-1]):
        group = X[rows]  # one class at a time, since the samples may be millions
        means.append(group.mean(axis=0))
        gaps = group - means[-1]
        scatter.append(gaps.T @ gaps)
    return Moments(counts, np.array(means), scatter / np.maximum(counts - 1, 1)[:, None, None])


def is_singular(covariance: np.ndarray, variances: np.ndarray) -> bool:
    """Whether some direction has no spread, next to `variances` or to the class's own."""
    own = np.diag(covariance)
    if (own <= 1e-14 * variances).any():
        return True
    return bool(np.linalg.eigvalsh(covariance / np.sqrt(np.outer(own, own)))[0] < 1e-9)


def needed_shrinkage(count: float, covariance: np.ndarray, pooled: np.ndarray) -> float:
    """Return the pooled covariance's share: 0 if the class can stand alone, more if it is small."""
    wanted = PIXELS_PER_FEATURE * len(pooled)
    if count >= wanted and not is_singular(covariance, np.diag(pooled)):
        return 0.0
    return max(1 - (count - 1) / wanted, _LEAST_SHRINKAGE)


def independent_features(X: np.ndarray) -> np.ndarray:
    """Find the columns that are neither constant nor, to float32 rounding, a mix of others."""
    mean, gram = X.mean(axis=0), np.zeros((X.shape[1], X.shape[1]))
    for start in range(0, len(X), _ROWS_AT_ONCE):
        centred = X[start : start + _ROWS_AT_ONCE] - mean
        gram += centred.T @ centred / len(X)
    spread = np.sqrt(np.diag(gram))
    size = np.hypot(spread, mean)
    kept: list[int] = []
    for column in np.flatnonzero([(values != values[0]).any() for values in X.T]):
        # With few samples any column looks like a mix of the others.
        if kept and len(X) > len(kept) + 3:
            scale = spread[kept]
            correlation = gram[np.ix_(kept, kept)] / np.outer(scale, scale)
            mix = np.linalg.solve(correlation, gram[kept, column] / scale) / scale
            residual = np.sqrt(max(gram[column, column] - mix @ gram[kept, column], 0))
            rounding = 5e-7 * (size[column] + np.abs(mix) @ size[kept])
            if residual <= min(rounding, 1e-3 * spread[column]):
                continue
        kept.append(int(column))
    return np.array(kept, int)
