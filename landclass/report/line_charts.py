"""A line for each class: in one plot for a few classes, and in a small plot each for more.

Lengths are in points.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib.ticker import MaxNLocator

from landclass.legend import MapClass
from landclass.report.canvas import GREY, canvas, encode, literal_text
from landclass.report.class_marks import (
    FONT_SIZE,
    LINE_HEIGHT,
    POINTS_PER_INCH,
    NameColumn,
    add_plot,
    class_marks,
    line_colour,
    write,
)
from landclass.report.labelling import text_width, wrapped

#: More lines than this are a tangle in one plot.
MOST_LINES = 8
#: More classes than this are drawn as a heat map.
_MOST_PLOTS = 48
_MOST_ROW_NAMES = 100
_MOST_MARKERS = 30
_WIDTH, _WIDE = 420, 540  # of a chart with one plot, and of the others
_LEFT, _MARGIN = 54, 8
_PLOT_HEIGHT, _SMALL_HEIGHT = 170, 46
_COLUMNS, _GAP = 4, 10
_TICK_WIDTH = 20  # font sizes
_DPI = 150


class Lines(NamedTuple):
    """What a line chart shows."""

    classes: Sequence[MapClass]
    #: (steps,): where each step lies along the x axis.
    x: np.ndarray
    #: What each step is called.
    steps: Sequence[str]
    #: (classes, steps): the lower edge of each class's shading, its line, and the upper edge.
    low: np.ndarray
    middle: np.ndarray
    high: np.ndarray
    #: What the lines show, and what the shading does.
    title: str
    shading: str


def line_chart(lines: Lines) -> bytes:
    """Draw the lines as a PNG, in the form that suits their number."""
    if len(lines.classes) <= MOST_LINES:
        return _one_plot(lines)
    if len(lines.classes) <= _MOST_PLOTS:
        return _small_plots(lines)
    return _heat_map(lines)


class _Ticks:
    """The names of as many steps as fit under a plot that is `width` wide."""

    def __init__(self, lines: Lines, width: float) -> None:
        x_from, x_to = _padded(lines.x)
        spacing = (
            width * np.diff(lines.x.astype(float)).min(initial=x_to - x_from) / (x_to - x_from)
        )
        self._upright = FONT_SIZE * max(map(text_width, lines.steps)) + 4 > spacing
        names = [wrapped(name, _TICK_WIDTH) for name in lines.steps]
        thickness = LINE_HEIGHT * max(map(len, names))
        every = math.ceil(1.3 * thickness / spacing) if self._upright else 1
        self.x, self.names = lines.x[::every], names[::every]
        longest = max(text_width(line) for name in self.names for line in name)
        #: The room that they need below the plot.
        self.height = 12 + (FONT_SIZE * longest if self._upright else thickness)
        self.style = {"rotation": 90 if self._upright else 0}

    def draw(self, axes: Any) -> None:
        """Put them on the x axis."""
        names = ["\n".join(name) for name in self.names]
        axes.set_xticks(self.x, names, **self.style, **literal_text("".join(names)))


def _one_plot(lines: Lines) -> bytes:
    marks = class_marks(lines.classes)
    names = NameColumn(marks)
    width, height = _WIDTH - _LEFT - names.width, max(_PLOT_HEIGHT, names.height)
    ticks = _Ticks(lines, width)
    title = wrapped(f"{lines.title}. Shaded: {lines.shading}.", (_WIDTH - _LEFT) / FONT_SIZE)
    total = ticks.height + height + LINE_HEIGHT * len(title) + _MARGIN
    marker_size = 4 if len(lines.x) < _MOST_MARKERS else 0
    with canvas(_WIDTH / POINTS_PER_INCH, total / POINTS_PER_INCH) as figure:
        axes = add_plot(figure, _LEFT, ticks.height, width, height)
        for mark, low, middle, high in zip(marks, lines.low, lines.middle, lines.high):
            axes.fill_between(lines.x, low, high, color=mark.line, alpha=0.14, linewidth=0)
            style = {"color": mark.line, "linestyle": mark.dashes, **mark.marker_style}
            axes.plot(lines.x, middle, markersize=marker_size, **style)
        ticks.draw(axes)
        write(axes, 0, 1 + 4 / height, title, verticalalignment="bottom", transform=axes.transAxes)
        names.draw(axes, np.array([(lines.x[-1], last) for last in lines.middle[:, -1]]))
        return encode(figure, _DPI)


def _small_plots(lines: Lines) -> bytes:
    """Draw a plot for each class, all on the same scales.

    They share one matplotlib axes, measured from the top left, since each further one is slow.
    """
    width = (_WIDE - _LEFT) / _COLUMNS - _GAP
    ticks = _Ticks(lines, width)
    key = f"Shaded: {lines.shading}. Dashed: the mean of all classes."
    title = wrapped(f"{lines.title}. {key}", (_WIDE - _LEFT) / FONT_SIZE)
    names = [wrapped(item.name, width / FONT_SIZE) for item in lines.classes]
    tops, bottom = [], LINE_HEIGHT * len(title) + _MARGIN
    for first in range(0, len(names), _COLUMNS):
        name_lines = max(map(len, names[first : first + _COLUMNS]))
        tops.append(bottom + _GAP + LINE_HEIGHT * name_lines)
        bottom = tops[-1] + _SMALL_HEIGHT
    total = bottom + ticks.height

    x_span, y_span = _padded(lines.x), _padded(np.array([lines.low, lines.high]))
    levels = _round_levels(*y_span)
    with canvas(_WIDE / POINTS_PER_INCH, total / POINTS_PER_INCH) as figure:
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, _WIDE), ylim=(total, 0))
        axes.set_axis_off()
        write(axes, _LEFT, _MARGIN / 2, title, verticalalignment="top")
        for at, item in enumerate(lines.classes):
            row, column = divmod(at, _COLUMNS)
            left, top = _LEFT + column * (width + _GAP), tops[row]
            across, up = (left, left + width), (top + _SMALL_HEIGHT, top)
            x = np.interp(lines.x, x_span, across)
            values = lines.low[at], lines.middle[at], lines.high[at], lines.middle.mean(axis=0)
            low, middle, high, mean = np.interp(np.array(values), y_span, up)

            axes.fill(np.repeat(across, 2), [*up, *up[::-1]], color="#f4f5f7", linewidth=0)
            axes.fill([*x, *x[::-1]], [*low, *high[::-1]], color=item.colour, alpha=0.3, lw=0)
            axes.plot(x, mean, color=GREY, linewidth=0.6, linestyle="--")
            marker = "o" if len(x) == 1 else ""
            axes.plot(x, middle, color=line_colour(item.colour), linewidth=1.4, marker=marker)
            write(axes, left, top - 2, names[at], verticalalignment="bottom")
            if column == 0:
                for level, y in zip(levels, np.interp(levels, y_span, up)):
                    write(axes, left - 3, y, [f"{level:g}"], ha="right", va="center")
            if row == len(tops) - 1:
                for name, place in zip(ticks.names, np.interp(ticks.x, x_span, across)):
                    write(axes, place, bottom + 4, name, ha="center", va="top", **ticks.style)
        return encode(figure, _DPI)


def _heat_map(lines: Lines) -> bytes:
    """Draw a row for each class, coloured by how far it lies from the mean of all classes."""
    spread = lines.middle.std(axis=0)
    standardised = (lines.middle - lines.middle.mean(axis=0)) / np.where(spread > 0, spread, 1)
    every = math.ceil(len(lines.classes) / _MOST_ROW_NAMES)
    names = [wrapped(item.name, _WIDE / 2 / FONT_SIZE) for item in lines.classes[::every]]
    left = FONT_SIZE * max(text_width(line) for name in names for line in name) + 2 * _MARGIN
    width = _WIDE - left - _LEFT
    height = len(names) * (LINE_HEIGHT * max(map(len, names)) + 1)
    ticks = _Ticks(lines._replace(x=np.arange(len(lines.x))), width)
    title = wrapped(lines.title, width / FONT_SIZE)
    total = ticks.height + height + LINE_HEIGHT * len(title) + _MARGIN
    with canvas(_WIDE / POINTS_PER_INCH, total / POINTS_PER_INCH) as figure:
        axes = add_plot(figure, left, ticks.height, width, height)
        cells = axes.imshow(
            standardised, cmap="RdBu_r", vmin=-2.5, vmax=2.5, aspect="auto", interpolation="none"
        )
        rows = ["\n".join(name) for name in names]
        axes.set_yticks(range(0, len(lines.classes), every), rows, **literal_text("".join(rows)))
        ticks.draw(axes)
        write(axes, 0, 1 + 4 / height, title, verticalalignment="bottom", transform=axes.transAxes)
        top = ticks.height + height
        bar = add_plot(figure, left + width + _MARGIN, top - _PLOT_HEIGHT, _MARGIN, _PLOT_HEIGHT)
        figure.colorbar(cells, bar, label="standard deviations from all classes' mean")
        return encode(figure, _DPI)


def _padded(values: np.ndarray) -> tuple[float, float]:
    """Find a range that holds all values, with a small margin."""
    low, high = float(values.min()), float(values.max())
    margin = 0.05 * (high - low) if high > low else 0.5
    return low - margin, high + margin


def _round_levels(low: float, high: float) -> list[float]:
    """Choose two or three round values within a range."""
    return [level for level in MaxNLocator(3).tick_values(low, high) if low <= level <= high]
