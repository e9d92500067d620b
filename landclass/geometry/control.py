"""The one function from map to pixel that control points define, and how well it fits."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from rasterio.crs import CRS

from landclass.errors import InputError, listing, plural
from landclass.grid import Points, Shape
lazy from landclass.geometry.surfaces import Order, Surface, minimum_points

MAX_POINTS = 5000
_DEGENERATE = 300  # times an error in the points may grow toward the image's corners
_SHAKY = 30  # the same, for an order that nobody asked for
_SPLINE_POINTS = 20  # the fewest for which a spline is considered unasked
_SPLINE_HANDICAP = 1.5
#: An order is as good as the best if its error is within this factor, plus so many pixels.
_CLOSE_FACTOR = 1.2
_CLOSE_PIXELS = 0.02
_MAX_BLUNDERS = 10
_BLUNDER_SIGNIFICANCE = 0.002


@dataclass(frozen=True)
class ControlPoints:
    """Places that are known both in an image and on the ground.

    Attributes
    ----------
    pixels : (points, 2) float array
        Columns and rows, from the image's top-left corner.
    ground : (points, 2) float array
        x and y in `crs`.
    names
        What messages call each point.
    metres_a_unit
        The unit of `ground`, if the file states one. It need not be that of `crs`.
    """

    pixels: np.ndarray
    ground: np.ndarray
    names: tuple[str, ...]
    crs: CRS | None
    metres_a_unit: float | None = None

    def in_crs_units(self) -> ControlPoints:
        """Convert the ground coordinates from the file's unit to that of `crs`."""
        if self.metres_a_unit is None or self.crs is None or self.crs.is_geographic:
            return self
        factor = self.metres_a_unit / self.crs.units_factor[1]
        if math.isclose(factor, 1, rel_tol=1e-5):  # "feet" are the system's own kind of feet
            factor = 1
        return replace(self, ground=self.ground * factor, metres_a_unit=None)


class ControlFit:
    """The function from map to pixel coordinates that fits some control points.

    The same fit serves the truth polygons, the residuals and the warp. Points that cannot give a
    sound fit raise an `InputError`.

    Parameters
    ----------
    points
        The control points.
    shape
        The image's rows and columns.
    order
        A polynomial's order, "tps" for a thin-plate spline, or "auto" to choose by leave-one-out
        error.
    max_rmse
        The largest root-mean-square error to accept, in pixels.

    Attributes
    ----------
    residuals : (points, 2) float array
        Where the fit puts each point, less where it was marked, in pixels.
    left_out : (points, 2) float array
        The same under the fit to all the other points, or NaN where those fix none.
    verified
        Whether there are more points than the order needs, so that its error can be measured.
    blunders
        The index of each point that the others contradict, with its miss in pixels.

    Examples
    --------
    >>> import numpy as np
    >>> pixels = np.array([[0.0, 0.0], [100, 0], [0, 100], [100, 100]])
    >>> ground = pixels * (30, -30) + (500_000, 4_000_000)
    >>> fit = ControlFit(ControlPoints(pixels, ground, tuple("abcd"), None), (100, 100))
    >>> fit.order, round(fit.rmse, 3)
    (1, 0.0)
    >>> np.round(fit.to_pixel(np.array([500_300.0]), np.array([3_999_400.0]))).tolist()
    [[10.0], [20.0]]
    """

    def __init__(
        self,
        points: ControlPoints,
        shape: Shape,
        order: Order | Literal["auto"] = "auto",
        max_rmse: float = 5,
    ) -> None:
        points = points.in_crs_units()
        self.points = points
        self.shape = shape
        self.crs = points.crs
        count = len(points.pixels)
        if count > MAX_POINTS:
            raise InputError(
                f"{count:,} control points pass the limit of {MAX_POINTS:,}. Thin them."
            )
        self._require_layout(1 if order == "auto" else order)
        self.order = self._choose() if order == "auto" else order
        self._surface = Surface(points.ground, points.pixels, self.order)
        self._guess = Surface(points.pixels, points.ground, 1)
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
        """Convert map coordinates to columns and rows of the same shape."""
        found = self._surface(np.column_stack([x.ravel(), y.ravel()]))
        return found[:, 0].reshape(x.shape), found[:, 1].reshape(x.shape)

    def to_map(self, columns: np.ndarray, rows: np.ndarray) -> Points:
        """Convert columns and rows to map coordinates, with NaN where the fit has no inverse."""
        pixels = np.column_stack([columns.ravel(), rows.ravel()])
        found = self._surface.invert(pixels, self._guess(pixels))
        return found[:, 0].reshape(rows.shape), found[:, 1].reshape(rows.shape)

    def pixel_steps(self) -> np.ndarray:
        """Measure the pixels per map unit on a lattice over the image, as (nodes, 2, 2)."""
        ground = np.column_stack(self.to_map(*self._lattice().T))
        if not np.isfinite(ground).all():
            return np.zeros((1, 2, 2))
        return self._surface.jacobian(ground)

    @property
    def rmse(self) -> float | None:
        """The root-mean-square residual in pixels, or None if the fit must meet every point."""
        return _rms(self.residuals) if self.verified and self.order != "tps" else None

    @property
    def left_out_rmse(self) -> float | None:
        """The root-mean-square leave-one-out error in pixels, or None if no point is spare."""
        return _rms(self.left_out) if self.verified else None

    @property
    def notes(self) -> list[str]:
        """Sentences for the user about blunders, and about a fit that cannot be verified."""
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
        """Describe the fit and each point as JSON values, with errors in pixels and map units."""
        to_ground = np.linalg.pinv(self._surface.jacobian(self.points.ground))
        on_map = (to_ground @ self.residuals[..., None])[..., 0]
        left_out_on_map = (to_ground @ self.left_out[..., None])[..., 0]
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
        """Measure how an error in the points grows, in the image or on the ground if worse."""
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
        """Choose the lowest order that leave-one-out error does not clearly speak against."""
        pixels, ground = self.points.pixels, self.points.ground
        errors: dict[Order, float] = {}
        orders: tuple[Order, ...] = 1, 2, 3, "tps"
        for order in orders:
            needed = _SPLINE_POINTS if order == "tps" else minimum_points(order) + 1
            if len(pixels) >= needed and (order == 1 or self._magnification(order) < _SHAKY):
                errors[order] = _rms(Surface(ground, pixels, order).left_out) or 0.0
        if "tps" in errors:
            errors["tps"] *= _SPLINE_HANDICAP
        best = min(errors.values(), default=0)
        for order, error in errors.items():
            if error <= _CLOSE_FACTOR * best + _CLOSE_PIXELS:
                return order
        return 1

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
            f"{listing(named)}. Correct or disable them, or raise 'max_rmse' under 'gcps' "
            "(--max-rmse of `landclass rectify`)."
        )


def _rms(vectors: np.ndarray) -> float | None:
    known = vectors[np.isfinite(vectors).all(axis=1)]
    return float(np.sqrt((known**2).sum(axis=1).mean())) if len(known) else None


def _blunders(points: ControlPoints, order: Order) -> list[tuple[int, float]]:
    """Find the points that the others contradict by a pixel or two, and beyond chance.

    A blunder can hide a bend and the reverse, so higher orders get a say if this one finds none.
    """
    orders: tuple[Literal[1, 2, 3], ...] = 1, 2, 3
    lowest = 3 if order == "tps" else order
    for degree in orders:
        if degree < lowest:
            continue
        least_miss = 1 if degree == order else 2  # pixels
        found: list[tuple[int, float]] = []
        remaining = np.arange(len(points.pixels))
        while len(found) < _MAX_BLUNDERS:
            freedom = len(remaining) - minimum_points(degree) - 1
            if freedom < 1:
                break
            fit = Surface(points.ground[remaining], points.pixels[remaining], degree)
            misses = np.nan_to_num(np.hypot(*fit.left_out.T))
            # The sum of squared residuals, and how much of it goes with each point
            total = ((misses * fit.spare) ** 2).sum()
            removed = misses**2 * fit.spare
            worst = int(removed.argmax())
            if misses[worst] < least_miss:
                break
            # The tail of the F(2, 2 freedom) distribution, times the number of points tried.
            chance = len(remaining) * max(1 - removed[worst] / total, 0) ** freedom
            if chance > _BLUNDER_SIGNIFICANCE:
                break
            found.append((int(remaining[worst]), float(misses[worst])))
            remaining = np.delete(remaining, worst)
        if found:
            return found
    return []
