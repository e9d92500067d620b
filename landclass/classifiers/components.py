"""Gaussian components ready for scoring, in float64 by definition and in float32 for speed."""

import numpy as np

from landclass.classifiers import kernel
from landclass.classifiers.base import Scores, Verdict

_ROUNDING = float(np.finfo(np.float32).eps) / 2


class Components:
    """A component costs its `bias` plus the squared Mahalanobis distance to its mean.

    Parameters
    ----------
    means, covariances, bias : (m, p), (m, p, p), (m,)
    owner : (m,)
        Each component's class; ascending, with every class present.
    reject : float
        The squared distance beyond which a pixel is left unclassified.
    """

    def __init__(
        self,
        means: np.ndarray,
        covariances: np.ndarray,
        bias: np.ndarray,
        owner: np.ndarray,
        reject: float,
    ) -> None:
        count, features = means.shape
        # The kernel does not check bounds, and these may come from a file.
        shapes = covariances.shape, bias.shape, owner.shape
        shapes_agree = shapes == ((count, features, features), (count,), (count,))
        if not shapes_agree or owner[0] != 0 or not set(np.diff(owner)) <= {0, 1}:
            raise ValueError("the components' shapes disagree")
        self.means, self.bias, self.reject = means, bias - bias.min(), reject
        self.first = np.searchsorted(owner, np.arange(owner[-1] + 2))
        self.owner = owner
        self._is_mixture = count > len(self.first) - 1
        roots = np.linalg.cholesky(covariances)
        self.whiteners = np.tril(np.linalg.inv(roots))

        centre = means.mean(axis=0).astype(np.float32)
        offsets = (means - centre)[..., None]
        with np.errstate(over="ignore"):  # an overflow only sends pixels to float64
            limits = np.array([*self._error_bound(roots, offsets), reject], np.float32)
            weights = kernel.pack_weights(self.whiteners, -(self.whiteners @ offsets)[..., 0])
        self._arguments = centre, weights, self.bias.astype(np.float32), self.first, limits

    def _error_bound(self, roots: np.ndarray, offsets: np.ndarray) -> tuple[float, float]:
        """(a, b) such that rounding moves the lead of a pixel of cost c by less than a + b c.

        With z = W (x - mean), rounding moves z by at most g (A + B |z|), where g is the usual
        factor for a dot product, A = 2 ||W| |mean - centre|| and B = ||W| |W⁻¹||.
        """
        features = self.means.shape[1]
        g = (features + 4) * _ROUNDING
        absolute = np.abs(self.whiteners)
        # Float64 pixels are rounded before they are centred, so the means count in full.
        A = 2 * np.linalg.norm(absolute @ np.abs(offsets), axis=1).max()
        A += np.linalg.norm(absolute @ np.abs(self.means)[..., None], axis=1).max() / (features + 4)
        B = np.linalg.norm(absolute @ np.abs(roots), ord=2, axis=(1, 2)).max()
        typical = np.sqrt(features)  # 2 |z| <= typical + |z|² / typical
        a, b = g * A * typical + 2 * (g * A) ** 2, g * (A / typical + 2 * B + 1) + 2 * (g * B) ** 2
        if b > 0.25:
            return np.inf, 0.0
        if not self._is_mixture:
            # Two costs are compared. The second is larger by the lead, and c is itself rounded.
            both = 2.02 / (1 - 2 * b)
            return both * a, both * b
        # A mixture also sums the costs that are a little behind the best.
        return 3 * (a + 20 * b) + 1e-4, 3 * b

    def squares(self, X: np.ndarray) -> np.ndarray:
        """(m, n) squared distances of (n, p) samples."""
        squares = np.empty((len(self.means), len(X)))
        step = max((1 << 17) // max(X.size, 1), 1)
        for at in range(0, len(squares), step):
            part = slice(at, at + step)
            z = self.whiteners[part] @ (X.T - self.means[part, :, None])
            np.einsum("mpn,mpn->mn", z, z, out=squares[part])
        return squares

    def decide(self, X: np.ndarray) -> Verdict:
        """The rule itself, in float64."""
        squares = self.squares(X)
        costs = squares + self.bias[:, None]
        shares = np.exp((costs.min(axis=0) - costs) / 2)
        if not self._is_mixture:
            index = costs.argmin(axis=0)
        else:
            shares = np.add.reduceat(shares, self.first[:-1])
            squares = np.minimum.reduceat(squares, self.first[:-1])
            index = shares.argmax(axis=0)
        rejected = squares[index, np.arange(len(X))] > self.reject
        return Verdict(index, shares / shares.sum(axis=0), np.sqrt(squares), rejected)

    def score(
        self, pixels: np.ndarray, probabilities: bool, distance: bool
    ) -> tuple[Scores, np.ndarray]:
        """The kernel's scores for (p, n) pixels, and the pixels that `decide` must settle."""
        if len(pixels) != self.means.shape[1]:
            raise ValueError(f"{len(pixels)} features given, {self.means.shape[1]} expected")
        scores = Scores.blank(pixels.shape[1], len(self.first) - 1, probabilities, distance)
        scratch = kernel.workspace(len(pixels), len(self.bias))
        with np.errstate(over="ignore"):
            single = np.ascontiguousarray(pixels, np.float32)
        doubts = kernel.score(single, *self._arguments, scratch, *scores)
        np.sqrt(scores.distance, out=scores.distance)
        unsure = np.flatnonzero(scores.winner == kernel.UNSURE) if doubts else np.empty(0, int)
        return scores, unsure
