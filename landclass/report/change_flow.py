"""The shapes of a flow diagram: a column of classes for each map, and ribbons between them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

WIDTH, HEIGHT = 1000, 420
BAR_WIDTH = 14
_MARGIN = 190  # for the classes' names
_GAP = 14
_MOST_GAPS = 0.4  # of the height
_THINNEST = 0.02
_LINE_HEIGHT = 13


class Bar(NamedTuple):
    """One class in one map."""

    position: int
    column: int
    x: float
    y: float
    height: float
    size: float
    #: False where its name would run into the one above.
    has_room: bool


class Ribbon(NamedTuple):
    """The ground that went from one class to another, as an SVG path."""

    start: int
    end: int
    size: float
    path: str


def flow_shapes(matrices: Sequence[np.ndarray]) -> tuple[list[Bar], list[Ribbon]]:
    """Lay out the (from, to) matrices of successive periods, which all have the same total."""
    columns = [matrices[0].sum(axis=1), *(matrix.sum(axis=0) for matrix in matrices)]
    most_bars = max(np.count_nonzero(sizes) for sizes in columns)
    gap = min(_GAP, _MOST_GAPS * HEIGHT / most_bars)
    scale = (HEIGHT - gap * (most_bars - 1)) / columns[0].sum()
    lefts = np.linspace(_MARGIN, WIDTH - _MARGIN - BAR_WIDTH, len(columns))

    bars, tops = [], np.zeros((len(columns), len(columns[0])))
    for column, sizes in enumerate(columns):
        y, last_name = 0.0, -np.inf
        for position in np.flatnonzero(sizes).tolist():
            height = sizes[position] * scale
            has_room = y + height / 2 - last_name >= _LINE_HEIGHT
            if has_room:
                last_name = y + height / 2
            bars.append(Bar(position, column, lefts[column], y, height, sizes[position], has_room))
            tops[column, position] = y
            y += height + gap

    ribbons = []
    for column, matrix in enumerate(matrices):
        leaving, arriving = tops[column].copy(), tops[column + 1].copy()
        for start, end in np.argwhere(matrix).tolist():
            height = matrix[start, end] * scale
            if height >= _THINNEST:
                left, right = lefts[column] + BAR_WIDTH, lefts[column + 1]
                path = _ribbon(left, leaving[start], right, arriving[end], height)
                ribbons.append(Ribbon(start, end, matrix[start, end], path))
            leaving[start] += height
            arriving[end] += height
    # Change is drawn last, on top of the stable ground.
    return bars, sorted(ribbons, key=lambda ribbon: ribbon.start != ribbon.end)


def _ribbon(left: float, left_top: float, right: float, right_top: float, height: float) -> str:
    middle = (left + right) / 2
    left_bottom, right_bottom = left_top + height, right_top + height
    return (
        f"M{left:.0f},{left_top:.2f} "
        f"C{middle:.0f},{left_top:.2f} {middle:.0f},{right_top:.2f} {right:.0f},{right_top:.2f} "
        f"V{right_bottom:.2f} C{middle:.0f},{right_bottom:.2f} {middle:.0f},{left_bottom:.2f} "
        f"{left:.0f},{left_bottom:.2f} Z"
    )
