"""Splitting one class into Gaussian subclasses, by expectation-maximisation."""

import numpy as np

from landclass.classifiers.covariance import Moments

_MOST_PIXELS = 2000
_ROUNDS = 12
_RIDGE = 0.02  # of the pooled covariance; it keeps a subclass from collapsing onto a few values


def find_subclasses(X: np.ndarray, count: int, pooled: np.ndarray) -> Moments:
    """At most `count` subclasses, fewer if the pixels do not support them."""
    return grow_subclasses(X, count, pooled)[-1]


def grow_subclasses(X: np.ndarray, count: int, pooled: np.ndarray) -> list[Moments]:
    """The mixtures of 1, 2, ... `count` subclasses.

    Each comes from the last by cutting its widest subclass in two, so nothing is random.
    """
    total, features = X.shape
    X = X[:: -(-total // max(_MOST_PIXELS, 20 * features))]
    centre = X.mean(axis=0)
    X = np.ascontiguousarray((X - centre).T)
    fewest = max(features // 2 + 2, 8)
    shares = np.ones((1, X.shape[1]))
    found = [_weighted(X, shares)]
    scale = np.sqrt(np.diag(pooled))
    while len(found) < count:
        last = found[-1]
        widths, axes = np.linalg.eigh(last.covariances / np.outer(scale, scale))
        worth = widths[:, -1] * last.counts * (last.counts >= 3 * fewest)
        if worth.max() <= 0:
            break
        cut = int(worth.argmax())
        side = axes[cut, :, -1] / scale @ (X - last.means[cut, :, None]) > 0
        shares = np.vstack([np.delete(shares, cut, 0), shares[cut] * side, shares[cut] * ~side])
        for _ in range(_ROUNDS):
            shares = shares[shares.sum(axis=1) >= fewest]
            shares = _memberships(X, _weighted(X, shares), _RIDGE * pooled)
        found.append(_weighted(X, shares))
    return [
        Moments(counts * total / X.shape[1], means + centre, covariances)
        for counts, means, covariances in found
    ]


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
