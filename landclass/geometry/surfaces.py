"""Smooth functions from one plane to another, fitted to pairs of points."""

from typing import Literal

import numpy as np

Order = Literal[1, 2, 3, "tps"]


def minimum_points(order: Order) -> int:
    return 3 if order == "tps" else (order + 1) * (order + 2) // 2


class Surface:
    """A polynomial, fitted by least squares, or a thin-plate spline.

    `source` and `target` are (n, 2). `left_out` holds each point's miss under the fit to all the
    others, NaN where those cannot fix the surface.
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
            misses, spare = -self._weights[:count], np.diag(inverse)[:count]  # Rippa's rule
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
        terms = np.column_stack(
            [x ** (n - k) * y**k for n in range(degree + 1) for k in range(n + 1)]
        )
        if self.order != "tps":
            return terms
        squares = (x[:, None] - self._knots[:, 0]) ** 2 + (y[:, None] - self._knots[:, 1]) ** 2
        return np.hstack([squares * np.log(np.maximum(squares, 1e-300)), terms])

    def __call__(self, points: np.ndarray) -> np.ndarray:
        step = max((1 << 18) // len(self._weights), 1)
        starts = range(0, max(len(points), 1), step)
        return np.vstack([self._terms(points[at : at + step]) @ self._weights for at in starts])

    def magnification(self, points: np.ndarray) -> float:
        """How many times an error in the fitted points shows at the worst of `points`."""
        if np.linalg.matrix_rank(
            self._terms(self._knots * self._scale + self._centre), 1e-9
        ) < minimum_points(self.order):
            return np.inf
        return float(np.linalg.norm(self._terms(points) @ self._solver, axis=1).max())

    def jacobian(self, points: np.ndarray) -> np.ndarray:
        """(n, 2, 2): the change of each output with each input."""
        steps = np.eye(2) * self._scale * 1e-5
        slopes = [
            (self(points + step) - self(points - step)) / (2e-5 * self._scale) for step in steps
        ]
        return np.stack(slopes, axis=2)

    def invert(self, targets: np.ndarray, guesses: np.ndarray) -> np.ndarray:
        """The points that give `targets`, by Newton's method; NaN where there is none near."""
        points = guesses
        for _ in range(30):
            misses = self(points) - targets
            found = np.abs(misses).max(axis=1) < 1e-6
            if found.all():
                break
            steps = (np.linalg.pinv(self.jacobian(points)) @ misses[..., None])[..., 0]
            points = points - np.clip(steps, -self._scale, self._scale)
        return np.where(found[:, None], points, np.nan)
