"""The shapes of a flow diagram: a column of classes for each map, and ribbons between them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from landclass.report.labelling import text_width, wrapped

_WIDTH = 1000
_BAR_WIDTH = 14
_BARS_HEIGHT = 360  # of all the bars in a column together
_GAP = 6
_THINNEST = 0.02
_FONT_SIZE, _LINE_HEIGHT = 13, 15
_NAME_WIDTH = 20  # font sizes
_NAME_GAP = 6  # from a bar to its name
_LEAST_MARGIN = 130


class Bar(NamedTuple):
    """One class in one map."""

    position: int
    column: int
    x: float
    y: float
    height: float
    size: float


class Ribbon(NamedTuple):
    """The ground that went from one class to another, as an SVG path."""

    start: int
    end: int
    size: float
    path: str


class Name(NamedTuple):
    """The name of a class or of a map."""

    lines: list[str]
    x: float
    #: The first line's baseline.
    y: float
    #: Its SVG text-anchor.
    anchor: str = "middle"


class Flow(NamedTuple):
    """A whole diagram. The maps' titles take up `head` above y = 0."""

    bars: list[Bar]
    ribbons: list[Ribbon]
    names: list[Name]
    titles: list[Name]
    head: float
    height: float
    width: float = _WIDTH
    bar_width: float = _BAR_WIDTH
    font_size: float = _FONT_SIZE
    line_height: float = _LINE_HEIGHT


def flow_diagram(
    matrices: Sequence[np.ndarray], names: Sequence[str], titles: Sequence[str]
) -> Flow:
    """Lay out the (from, to) matrices of successive periods, which all have the same total.

    The diagram grows until it has room for the `names` of the classes and `titles` of the maps.
    """
    columns = np.array([matrices[0].sum(axis=1), *(matrix.sum(axis=0) for matrix in matrices)])
    lines = [wrapped(name, _NAME_WIDTH) for name in names]
    widest = _FONT_SIZE * max(text_width(line) for name in lines for line in name)
    margin = max(widest + 2 * _NAME_GAP, _LEAST_MARGIN)
    lefts = np.linspace(margin, _WIDTH - margin - _BAR_WIDTH, len(columns))
    scale = _BARS_HEIGHT / columns[0].sum()

    bars, tops, height = [], np.zeros(columns.shape), 0.0
    for column, sizes in enumerate(columns):
        y = 0.0
        for position in np.flatnonzero(sizes).tolist():
            size = sizes[position]
            room = max(size * scale, _LINE_HEIGHT * len(lines[position]))  # for the bar or its name
            tops[column, position] = top = y + (room - size * scale) / 2
            bars.append(Bar(position, column, lefts[column], top, size * scale, size))
            y += room + _GAP
        height = max(height, y)

    # The outer columns are named, and the inner ones only where a class is in neither of those.
    is_named = np.ones(columns.shape, bool)
    is_named[1:-1] = (columns[0] == 0) & (columns[-1] == 0)
    labels = [_name(bar, lines[bar.position]) for bar in bars if is_named[bar.column, bar.position]]

    headings = _titles(titles, lefts + _BAR_WIDTH / 2)
    head = _LINE_HEIGHT - min(title.y for title in headings)
    return Flow(bars, _ribbons(matrices, tops, lefts, scale), labels, headings, head, height)


def _name(bar: Bar, lines: list[str]) -> Name:
    """Put a name beside its bar: to the left of the first column, and to the right of others."""
    baseline = bar.y + bar.height / 2 - _LINE_HEIGHT * (len(lines) - 1) / 2 + _FONT_SIZE / 3
    if bar.column == 0:
        return Name(lines, bar.x - _NAME_GAP, baseline, "end")
    return Name(lines, bar.x + _BAR_WIDTH + _NAME_GAP, baseline, "start")


def _titles(titles: Sequence[str], centres: np.ndarray) -> list[Name]:
    """Put each map's title above its column."""
    room = min(centres[1] - centres[0], 2 * centres[0])
    bold_size = 1.15 * _FONT_SIZE
    names = []
    for title, x in zip(titles, centres):
        lines = wrapped(title, room / bold_size)
        names.append(Name(lines, x, -_LINE_HEIGHT * len(lines)))
    return names


def _ribbons(
    matrices: Sequence[np.ndarray], tops: np.ndarray, lefts: np.ndarray, scale: float
) -> list[Ribbon]:
    """Join the bars, whose upper edges are the (columns, classes) `tops`."""
    ribbons = []
    for column, matrix in enumerate(matrices):
        leaving, arriving = tops[column].copy(), tops[column + 1].copy()
        for start, end in np.argwhere(matrix).tolist():
            height = matrix[start, end] * scale
            if height >= _THINNEST:
                left, right = lefts[column] + _BAR_WIDTH, lefts[column + 1]
                path = _ribbon(left, leaving[start], right, arriving[end], height)
                ribbons.append(Ribbon(start, end, matrix[start, end], path))
            leaving[start] += height
            arriving[end] += height
    # Change is drawn last, on top of the stable ground.
    return sorted(ribbons, key=lambda ribbon: ribbon.start != ribbon.end)


def _ribbon(left: float, left_top: float, right: float, right_top: float, height: float) -> str:
    middle = (left + right) / 2
    left_bottom, right_bottom = left_top + height, right_top + height
    return (
        f"M{left:.0f},{left_top:.2f} "
        f"C{middle:.0f},{left_top:.2f} {middle:.0f},{right_top:.2f} {right:.0f},{right_top:.2f} "
        f"V{right_bottom:.2f} C{middle:.0f},{right_bottom:.2f} {middle:.0f},{left_bottom:.2f} "
        f"{left:.0f},{left_bottom:.2f} Z"
    )
