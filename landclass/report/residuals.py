"""The control points' residuals as arrows on the image."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
lazy from matplotlib.transforms import Bbox

from landclass.grid import Shape
from landclass.report.canvas import INK, canvas, encode, literal_text
from landclass.report.labelling import text_width, wrapped

_MOST_LABELS = 40
_LABELS_IN_A_CROWD = 5
_NAME_SIZE, _NAME_WIDTH = 7, 14  # in points, and in font sizes
_ARROW_SHARE = 0.08  # the longest arrow, as a share of the image's longer side
_BLUNDER_COLOUR, _POINT_COLOUR = "#c62828", "#2b6cb0"


def residual_picture(fit: Mapping[str, Any], shape: Shape) -> bytes:
    """Draw a `ControlFit.report` on an image of `shape` pixels, as a PNG.

    A spline passes through every point, so its leave-one-out misses are shown instead.
    """
    points = fit["points"]
    if fit["order"] == "tps":
        miss_key, title = "leave_one_out", "Spline: leave-one-out misses"
    else:
        miss_key, title = "residual", f"Order {fit['order']}: residuals"
    if not fit["verified"]:
        title += " (unverified)"
    places = np.array([(point["column"], point["row"]) for point in points])
    misses = np.array([point[miss_key] for point in points])
    colours = [_BLUNDER_COLOUR if point["blunder"] else _POINT_COLOUR for point in points]

    height, width = shape
    tallness = np.clip(height / width, 0.45, 1.2)
    with canvas(6.4, 6.4 * tallness, layout="constrained") as figure:
        axes = figure.subplots()
        axes.fill([0, width, width, 0], [0, 0, height, height], color="#f0f2f5")
        axes.scatter(*places.T, s=10, c=colours)
        _draw_arrows(axes, places, misses, colours, _ARROW_SHARE * max(shape))
        axes.margins(0.08)
        axes.invert_yaxis()
        axes.set(aspect="equal", xlabel="column", ylabel="row")
        axes.set_title(title, loc="left")
        figure.get_layout_engine().execute(figure)  # names need to know where the points end up
        axes.apply_aspect()
        _name_points(axes, points, places, misses)
        return encode(figure)


def _draw_arrows(
    axes: Any, places: np.ndarray, misses: np.ndarray, colours: Sequence[str], length: float
) -> None:
    """Draw the (n, 2) misses so enlarged that the worst is about `length` pixels long."""
    worst = max(np.linalg.norm(misses, axis=1).max(), 0.01)
    key = float(f"{worst:.1g}")  # one significant digit
    arrows = axes.quiver(
        *places.T,
        *misses.T,
        color=colours,
        angles="xy",
        scale_units="xy",
        scale=key / length,
        width=0.004,
    )
    axes.quiverkey(arrows, 0.92, 1.025, key, f"{key:g} px", labelpos="W", color=INK)


def _name_points(
    axes: Any, points: Sequence[Mapping[str, Any]], places: np.ndarray, misses: np.ndarray
) -> None:
    """Name every point or, if there are many, the worst few.

    A name goes to a free corner of its point. Blunders choose first, then the worst of the rest,
    and a name that has no room is left out.
    """
    is_sound = [not point["blunder"] for point in points]
    worst_first = np.lexsort((-np.linalg.norm(misses, axis=1), is_sound))
    if len(points) > _MOST_LABELS:
        worst_first = worst_first[:_LABELS_IN_A_CROWD]
    to_points = 72 / axes.figure.dpi
    frame = Bbox(axes.bbox.get_points() * to_points)
    taken: list[Bbox] = []
    for index in worst_first:
        name, _, _ = points[index]["name"].partition(" (line")  # without its place in the file
        lines = wrapped(name, _NAME_WIDTH)
        width, height = _NAME_SIZE * max(map(text_width, lines)), 1.3 * _NAME_SIZE * len(lines)
        x, y = axes.transData.transform(places[index]) * to_points
        for across, up in (3, 3), (3, -3 - height), (-3 - width, 3), (-3 - width, -3 - height):
            box = Bbox.from_bounds(x + across, y + up, width, height)
            if frame.count_contains(box.corners()) == 4 and not box.count_overlaps(taken):
                taken.append(box)
                axes.annotate(
                    "\n".join(lines),
                    places[index],
                    (math.copysign(3, across), up + height / 2),
                    textcoords="offset points",
                    horizontalalignment="left" if across > 0 else "right",
                    verticalalignment="center",
                    fontsize=_NAME_SIZE,
                    in_layout=False,
                    **literal_text(name),
                )
                break
