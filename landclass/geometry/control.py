"""The one function from map to pixel that control points define, and how well it fits."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from rasterio.crs import CRS

from landclass.errors import InputError, listing, plural
from landclass.geometry.surfaces import Order, Surface, minimum_points
from landclass.grid import Points, Shape

MAX_POINTS = 5000
_DEGENERATE = 300  # times an error in the points may grow toward the image's corners
_SHAKY = 30  # the same, for an order that nobody asked for


@dataclass(frozen=True)
class ControlPoints:
    """`pixels` is (n, 2) columns and rows from the top-left corner; `ground` is (n, 2) x and y."""

    pixels: np.ndarray
    ground: np.ndarray
    names: tuple[str, ...]
    crs: CRS | None


class ControlFit:
    """Serves the truth polygons, the residuals and the warp alike."""

    def __init__(
        self,
        points: ControlPoints,
        shape: Shape,
        order: Order | Literal["auto"] = "auto",
        max_rmse: float = 5,
    ) -> None:
        self.points, self.shape, self.crs = points, shape, points.crs
        count = len(points.pixels)
        if count > MAX_POINTS:
            raise InputError(
                f"{count:,} control points pass the limit of {MAX_POINTS:,}. Thin them."
            )
        self._require_layout(1 if order == "auto" else order)
        self.order = self._choose() if order == "auto" else order
        self._surface = Surface(points.ground, points.pixels, self.order)
        self._guess = Surface(points.pixels, points.ground, 1)
        #: (n, 2) in pixels: where the fit puts each point, less where it was marked.
        self.residuals = self._surface(points.ground) - points.pixels
        self.left_out = self._surface.left_out
        self.verified = count > minimum_points(self.order)
        self.blunders = _blunders(points, self.order)
        self._require_accuracy(max_rmse)
        slopes = np.linalg.det(self.pixel_steps())
        if not (np.all(slopes > 0) or np.all(slopes < 0)):
            raise InputError(
                f"a fit of order {self.order} folds the image over. "
                "Add points toward its edges and corners, or lower 'order'."
            )

    def to_pixel(self, x: np.ndarray, y: np.ndarray) -> Points:
        found = self._surface(np.column_stack([x.ravel(), y.ravel()]))
        return found[:, 0].reshape(x.shape), found[:, 1].reshape(x.shape)

    def to_map(self, columns: np.ndarray, rows: np.ndarray) -> Points:
        pixels = np.column_stack([columns.ravel(), rows.ravel()])
        found = self._surface.invert(pixels, self._guess(pixels))
        return found[:, 0].reshape(rows.shape), found[:, 1].reshape(rows.shape)

    def pixel_steps(self) -> np.ndarray:
        """(n, 2, 2): pixels per map unit, on a lattice over the image."""
        ground = np.column_stack(self.to_map(*self._lattice().T))
        return self._surface.jacobian(ground) if np.isfinite(ground).all() else np.zeros((1, 2, 2))

    @property
    def rmse(self) -> float | None:
        """None where the fit passes through every point and so says nothing."""
        return _rms(self.residuals) if self.verified and self.order != "tps" else None

    @property
    def left_out_rmse(self) -> float | None:
        return _rms(self.left_out) if self.verified else None

    @property
    def notes(self) -> list[str]:
        notes = [
            f"Control point {self.points.names[at]} looks like a blunder: the others put it "
            f"{miss:.1f} pixels away. Check it, or disable it."
            for at, miss in self.blunders
        ]
        if not self.verified:
            notes.append(
                f"The geometric fit is unverified: order {self.order} uses up all "
                f"{len(self.residuals)} control points. Add more to measure its error."
            )
        return notes

    def report(self) -> dict[str, Any]:
        to_ground = np.linalg.pinv(self._surface.jacobian(self.points.ground))
        on_map, left_out_on_map = (
            (to_ground @ v[..., None])[..., 0] for v in (self.residuals, self.left_out)
        )
        suspects = {at for at, _ in self.blunders}
        columns = zip(self.points.names, self.points.pixels.tolist(), self.points.ground.tolist())
        return {
            "order": self.order,
            "verified": self.verified,
            "rmse_pixels": self.rmse,
            "rmse_map": None if self.rmse is None else _rms(on_map),
            "leave_one_out_rmse_pixels": self.left_out_rmse,
            "leave_one_out_rmse_map": _rms(left_out_on_map) if self.verified else None,
            "points": [
                {
                    "name": name,
                    "column": pixel[0],
                    "row": pixel[1],
                    "x": ground[0],
                    "y": ground[1],
                    "residual": self.residuals[at].tolist(),
                    "residual_pixels": _rms(self.residuals[[at]]),
                    "residual_map": _rms(on_map[[at]]),
                    "leave_one_out": np.nan_to_num(self.left_out[at]).tolist(),
                    "leave_one_out_pixels": _rms(self.left_out[[at]]),
                    "blunder": at in suspects,
                }
                for at, (name, pixel, ground) in enumerate(columns)
            ],
        }

    def _lattice(self) -> np.ndarray:
        rows, columns = np.meshgrid(*(np.linspace(0, size, 9) for size in self.shape))
        return np.column_stack([columns.ravel(), rows.ravel()])

    def _magnification(self, order: Order) -> float:
        """The worse of the two layouts: in the image, and on the ground."""
        pixels, ground = self.points.pixels, self.points.ground
        order = 1 if order == "tps" else order
        footprint = Surface(pixels, ground, 1)(self._lattice())
        return max(
            Surface(pixels, ground, order).magnification(self._lattice()),
            Surface(ground, pixels, order).magnification(footprint),
        )

    def _require_layout(self, order: Order) -> None:
        count, needed = len(self.points.pixels), minimum_points(order)
        if count < needed:
            remedy = "Add points" + (", or lower 'order'." if needed > 3 else ".")
            raise InputError(
                f"order {order} needs {needed} control points, but there are {count}. {remedy}"
            )
        if self._magnification(order) > _DEGENERATE:
            remedy = "Spread them over the image" + (", or lower 'order'." if needed > 3 else ".")
            raise InputError(
                f"the layout of the {count} control points cannot fix order {order}: they are "
                f"collinear, on too few lines, or bunched together. {remedy}"
            )
        if order == "tps" and len(np.unique(self.points.ground, axis=0)) < count:
            raise InputError(
                "two control points share one place, which a spline cannot fit. Remove one."
            )

    def _choose(self) -> Order:
        """The lowest order that leave-one-out error does not clearly speak against."""
        pixels, ground = self.points.pixels, self.points.ground
        errors: dict[Order, float] = {}
        orders: tuple[Order, ...] = 1, 2, 3, "tps"
        for order in orders:
            enough = len(pixels) >= (20 if order == "tps" else minimum_points(order) + 1)
            if enough and (order == 1 or self._magnification(order) < _SHAKY):
                error = _rms(Surface(ground, pixels, order).left_out) or 0.0
                errors[order] = error * (1.5 if order == "tps" else 1)
        best = min(errors.values(), default=0)
        return next((order for order, error in errors.items() if error <= 1.2 * best + 0.02), 1)

    def _require_accuracy(self, max_rmse: float) -> None:
        error = self.left_out_rmse if self.order == "tps" else self.rmse
        if error is None or error <= max_rmse:
            return
        misses = np.hypot(*(self.left_out if self.order == "tps" else self.residuals).T)
        worst = dict.fromkeys([at for at, _ in self.blunders] + np.argsort(-misses)[:3].tolist())
        named = (f"point {self.points.names[at]} ({misses[at]:.1f} px)" for at in worst)
        raise InputError(
            f"the fit of order {self.order} to {plural(len(misses), 'control point')} has an RMSE "
            f"of {error:.1f} pixels, above 'max_rmse' ({max_rmse:g}). The worst are "
            f"{listing(named)}. Correct or disable them, or raise 'max_rmse'."
        )


def _rms(vectors: np.ndarray) -> float | None:
    known = vectors[np.isfinite(vectors).all(axis=1)]
    return float(np.sqrt((known**2).sum(axis=1).mean())) if len(known) else None


def _blunders(points: ControlPoints, order: Order) -> list[tuple[int, float]]:
    """Points that the others contradict by a pixel or two, and by more than chance allows.

    A blunder can hide a bend and the reverse, so higher orders get a say if this one finds none.
    """
    orders: tuple[Literal[1, 2, 3], ...] = 1, 2, 3
    for degree in orders[2 if order == "tps" else order - 1 :]:
        found: list[tuple[int, float]] = []
        left = np.arange(len(points.pixels))
        while (freedom := len(left) - minimum_points(degree) - 1) >= 1 and len(found) < 10:
            fit = Surface(points.ground[left], points.pixels[left], degree)
            misses = np.nan_to_num(np.hypot(*fit.left_out.T))
            total, removed = ((misses * fit.spare) ** 2).sum(), misses**2 * fit.spare
            worst = int(removed.argmax())
            if misses[worst] < (1 if degree == order else 2):
                break
            # The tail of the F(2, 2 freedom) distribution, times the number of points tried.
            if len(left) * max(1 - removed[worst] / total, 0) ** freedom > 0.002:
                break
            found.append((int(left[worst]), float(misses[worst])))
            left = np.delete(left, worst)
        if found:
            return found
    return []
