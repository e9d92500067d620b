"""The control points' residuals as arrows on the image."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from landclass.grid import Shape
from landclass.report.canvas import INK, canvas, png, shortened

_MOST_LABELS = 40


def residual_picture(fit: Mapping[str, Any], shape: Shape) -> bytes:
    """`fit` is a `ControlFit.report`.

    A spline has no residuals, so its left-out misses are shown.
    """
    points, spline = fit["points"], fit["order"] == "tps"
    places = np.array([(point["column"], point["row"]) for point in points])
    misses = np.array([point["leave_one_out" if spline else "residual"] for point in points])
    lengths = np.hypot(*misses.T)
    longest = float(f"{max(lengths.max(), 0.01):.1g}")
    colours = ["#c62828" if point["blunder"] else "#2b6cb0" for point in points]
    with canvas(6.4, 6.4 * np.clip(shape[0] / shape[1], 0.45, 1.2), layout="constrained") as figure:
        axes = figure.subplots()
        axes.fill([0, shape[1], shape[1], 0], [0, 0, shape[0], shape[0]], color="#f0f2f5")
        axes.scatter(*places.T, 10, colours)
        scale = longest / (0.08 * max(shape))
        arrows = axes.quiver(
            *places.T,
            *misses.T,
            color=colours,
            angles="xy",
            scale_units="xy",
            scale=scale,
            width=0.004,
        )
        axes.quiverkey(arrows, 0.92, 1.025, longest, f"{longest:g} px", labelpos="W", color=INK)
        for at in np.argsort(-lengths)[: _MOST_LABELS if len(points) <= _MOST_LABELS else 5]:
            name = shortened(points[at]["name"].split(" (line")[0], 12)
            axes.annotate(name, places[at], (3, 3), textcoords="offset points", fontsize=7)
        axes.margins(0.08)
        axes.invert_yaxis()
        axes.set(aspect="equal", xlabel="column", ylabel="row")
        title = "Spline: leave-one-out misses" if spline else f"Order {fit['order']}: residuals"
        axes.set_title(title + ("" if fit["verified"] else " (unverified)"), loc="left")
        return png(figure)
