"""Splitting one class into Gaussian subclasses, by expectation-maximisation."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from landclass.classifiers.covariance import Moments

_MOST_PIXELS = 2000

_MOST_AXES = 12
_ROUNDS = 12
_SETTLED = 0.02
_RIDGE = 0.02  # of the pooled covariance; it keeps a subclass from collapsing onto a few values


def grow_subclasses(X: np.ndarray, count: int, pooled: np.ndarray) -> list[Moments]:
    """Fit mixtures of 1, 2, ... `count` subclasses, as far as the pixels support them."""
    total, features = X.shape
    step = math.ceil(total / max(_MOST_PIXELS, 20 * features))
    X = X[::step]
    centre, scale = X.mean(axis=0), np.sqrt(np.diag(pooled))
    X = np.ascontiguousarray((X - centre).T)
    # Subclasses differ along a few leading axes; the others would only be fitted to noise.
    axes = np.diag(1 / scale)
    if features > _MOST_AXES:
        axes = np.linalg.eigh(axes @ X @ X.T @ axes)[1][:, -_MOST_AXES:].T @ axes
    memberships = _divided(
        axes @ X, count, _RIDGE * axes @ pooled @ axes.T, max(features // 2 + 2, 8)
    )
    return [
        Moments(counts * total / X.shape[1], means + centre, covariances)
        for counts, means, covariances in (_weighted(X, shares) for shares in memberships)
    ]


def _divided(X: np.ndarray, count: int, ridge: np.ndarray, fewest: int) -> Iterator[np.ndarray]:
    """Ever finer (subclasses, pixels) memberships. The widest is cut in two: nothing is random."""
    shares = np.ones((1, X.shape[1]))
    yield shares
    for _ in range(count - 1):
        last = _weighted(X, shares)
        widths, axes = np.linalg.eigh(last.covariances)
        can_split = last.counts >= 3 * fewest
        worth = np.where(can_split, widths[:, -1] * last.counts, 0)
        if worth.max() <= 0:
            return
        cut = int(worth.argmax())
        side = _halves(X - last.means[cut, :, None], shares[cut], axes[cut])
        shares = np.vstack([np.delete(shares, cut, 0), shares[cut] * side, shares[cut] * ~side])
        for _ in range(_ROUNDS):
            before = shares[shares.sum(axis=1) >= fewest]
            shares = _memberships(X, _weighted(X, before), ridge)
            if np.abs(shares - before).sum() < _SETTLED * X.shape[1]:
                break
        yield shares


def shrunk_subclasses(mixtures: Sequence[Moments], shrinkage: float | None) -> list[Moments]:
    """Shrink toward the pooled covariance with its correlations halved; small subclasses more."""
    pooled = Moments(*map(np.concatenate, zip(*mixtures))).pooled
    target = (pooled + np.diag(np.diag(pooled))) / 2
    shrunk = []
    for counts, means, covariances in mixtures:
        weights = np.maximum(shrinkage or 0, len(target) / (len(target) + counts))[:, None, None]
        shrunk.append(Moments(counts, means, (1 - weights) * covariances + weights * target))
    return shrunk


def _halves(gaps: np.ndarray, shares: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Find the cut, across a principal axis or a feature, that removes most of the spread."""
    sides = np.vstack([axes[:, -3:].T @ gaps, gaps]) > 0
    weights = sides * shares
    sizes = weights.sum(axis=1)
    balance = np.maximum(sizes * (shares.sum() - sizes), 1)
    return sides[np.argmax(np.sum((weights @ gaps.T) ** 2, axis=1) / balance)]


def _weighted(X: np.ndarray, shares: np.ndarray) -> Moments:
    counts = shares.sum(axis=1)
    means = shares @ X.T / counts[:, None]
    gaps = X - means[..., None]
    scatter = gaps * shares[:, None] @ gaps.transpose(0, 2, 1)
    return Moments(counts, means, scatter / np.maximum(counts - 1, 1)[:, None, None])


def _costs(X: np.ndarray, mixture: Moments, ridge: np.ndarray) -> np.ndarray:
    """(subclasses, pixels): -2 ln of weight times density, but for a constant."""
    covariances = mixture.covariances + ridge
    z = np.linalg.inv(np.linalg.cholesky(covariances)) @ (X - mixture.means[..., None])
    bias = np.linalg.slogdet(covariances)[1] - 2 * np.log(mixture.counts / mixture.counts.sum())
    return np.einsum("mpn,mpn->mn", z, z) + bias[:, None]


def _memberships(X: np.ndarray, mixture: Moments, ridge: np.ndarray) -> np.ndarray:
    costs = _costs(X, mixture, ridge)
    shares = np.exp(np.maximum(costs.min(axis=0) - costs, -100) / 2)
    return shares / shares.sum(axis=0)
