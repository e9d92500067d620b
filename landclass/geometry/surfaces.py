"""Smooth functions from one plane to another, fitted to pairs of points."""

from typing import Literal

import numpy as np

Order = Literal[1, 2, 3, "tps"]

_TERMS_AT_ONCE = 2**18  # bounds the memory of an evaluation
_NEWTON_STEPS = 30
_NEWTON_TOLERANCE = 1e-6


def minimum_points(order: Order) -> int:
    """Count the points that a surface of this order needs: one for each polynomial term."""
    return 3 if order == "tps" else (order + 1) * (order + 2) // 2


class Surface:
    """A polynomial, fitted by least squares, or a thin-plate spline.

    Call it with (n, 2) points to get their (n, 2) images.

    Parameters
    ----------
    source, target : (points, 2) float arrays
        The points, and where the surface should take them.
    order
        The polynomial's order, or "tps" for a spline.

    Attributes
    ----------
    left_out : (points, 2) float array
        Each point's miss under the fit to all the others, or NaN where those fix no surface.
    spare : (points,) float array
        For a polynomial, one minus each point's leverage: 0 if the fit cannot do without it.
    """

    def __init__(self, source: np.ndarray, target: np.ndarray, order: Order) -> None:
        self.order = order
        self._centre = source.mean(axis=0)
        self._scale = float(np.abs(source - self._centre).max()) or 1.0
        self._knots = (source - self._centre) / self._scale
        terms = self._terms(source)
        count = len(source)
        if order == "tps":
            border = np.hstack([terms[:, count:].T, np.zeros((3, 3))])
            inverse = np.linalg.pinv(np.vstack([terms, border]), rcond=1e-14, hermitian=True)
            self._solver = inverse[:, :count]
            self._weights = self._solver @ target
            # Rippa's rule gives the leave-one-out misses without refitting.
            misses = -self._weights[:count]
            spare = np.diag(inverse)[:count]
        else:
            self._solver = np.linalg.pinv(terms, rcond=1e-14)
            self._weights = self._solver @ target
            misses = terms @ self._weights - target
            spare = 1 - np.einsum("nt,tn->n", terms, self._solver)
        self.spare = spare
        self.left_out = misses / np.where(spare > 1e-7, spare, np.nan)[:, None]

    def _terms(self, points: np.ndarray) -> np.ndarray:
        x, y = ((points - self._centre) / self._scale).T
        degree = 1 if self.order == "tps" else self.order
        monomials = []
        for total in range(degree + 1):
            monomials += [x ** (total - power) * y**power for power in range(total + 1)]
        terms = np.column_stack(monomials)
        if self.order != "tps":
            return terms
        squares = (x[:, None] - self._knots[:, 0]) ** 2 + (y[:, None] - self._knots[:, 1]) ** 2
        return np.hstack([squares * np.log(np.maximum(squares, 1e-300)), terms])

    def __call__(self, points: np.ndarray) -> np.ndarray:
        step = max(_TERMS_AT_ONCE // len(self._weights), 1)
        starts = range(0, max(len(points), 1), step)
        return np.vstack([self._terms(points[at : at + step]) @ self._weights for at in starts])

    def magnification(self, points: np.ndarray) -> float:
        """Measure how many times an error in the fitted points shows at the worst of `points`."""
        source = self._knots * self._scale + self._centre
        if np.linalg.matrix_rank(self._terms(source), tol=1e-9) < minimum_points(self.order):
            return np.inf
        return float(np.linalg.norm(self._terms(points) @ self._solver, axis=1).max())

    def jacobian(self, points: np.ndarray) -> np.ndarray:
        """Measure the change of each output with each input, as (points, outputs, inputs)."""
        steps = np.eye(2) * self._scale * 1e-5
        slopes = [
            (self(points + step) - self(points - step)) / (2e-5 * self._scale) for step in steps
        ]
        return np.stack(slopes, axis=2)

    def invert(self, targets: np.ndarray, guesses: np.ndarray) -> np.ndarray:
        """Find the (n, 2) points that give `targets`, by Newton's method; NaN if none is near."""
        points = guesses
        for _ in range(_NEWTON_STEPS):
            misses = self(points) - targets
            found = np.abs(misses).max(axis=1) < _NEWTON_TOLERANCE
            if found.all():
                break
            steps = _solved(self.jacobian(points), misses)
            points = points - np.clip(steps, -self._scale, self._scale)
        return np.where(found[:, None], points, np.nan)


def _solved(matrices: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Solve (n, 2, 2) systems for (n, 2) right sides by Cramer's rule. A singular one gives 0.

    NumPy would call LAPACK once for each.
    """
    (a, b), (c, d) = matrices.transpose(1, 2, 0)
    x, y = sides.T
    determinants = (a * d - b * c)[:, None]
    numerators = np.column_stack([d * x - b * y, a * y - c * x])
    return np.divide(numerators, determinants, out=np.zeros(sides.shape), where=determinants != 0)
