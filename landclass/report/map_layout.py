"""Arranging a map, its title and its legend on a figure. All lengths are in inches."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

lazy from matplotlib.transforms import ScaledTranslation

from landclass.errors import InputError
from landclass.report.map_drawing import (
    LegendEntry,
    LegendStyle,
    draw_frame,
    draw_legend,
    draw_title,
    inches,
    space_ticks,
)
from landclass.report.views import View

#: A width and a height.
type Size = tuple[float, float]

#: The box that a map fills if the figure has no size.
USUAL_MAP = 7.0, 7.0
_BORDER = 0.08  # blank, all around the figure
_COORDINATES = 0.45  # taken by ticks and their labels, left of the map and below it
_GAP = 0.15  # between the map and its legend
_SMALLEST_MAP = 0.75  # along its longer side
_GOOD_SHARE = 0.6  # of the width that the map would have with no legend
_FONT_SIZES = 9, 8, 7, 6, 5
_LINE_LENGTHS = 80, 40, 22
_LEGEND_ROWS = 21  # a column this long is never split


class _Arrangement(NamedTuple):
    map_width: float
    style: LegendStyle
    legend_below: bool = False


def lay_out(
    figure: Any,
    view: View,
    entries: Sequence[LegendEntry],
    title: str | None,
    size: Size | None = None,
) -> Any:
    """Draw all but the map's image on an empty figure, and return the map's axes.

    The figure gets exactly `size`, or with None the size that its content needs.
    """
    axes = figure.add_axes((0, 0, 1, 1))
    draw_frame(axes, view)
    tallness = view.grid.shape[0] / view.grid.shape[1]
    if size is None:
        _grow_around(axes, tallness, entries, title)
    else:
        _fit_within(axes, tallness, entries, title, size)
    return axes


def style_beside(axes: Any, entries: Sequence[LegendEntry]) -> LegendStyle:
    """Choose enough columns that the legend is not much taller than the map."""
    style = LegendStyle()
    height = inches(axes, axes.get_window_extent()).height
    rows = max(height * 72 / (1.5 * style.font_size), _LEGEND_ROWS)
    return replace(style, columns=math.ceil(len(entries) / rows))


def _grow_around(
    axes: Any, tallness: float, entries: Sequence[LegendEntry], title: str | None
) -> None:
    """Draw the map at its usual size, and make the figure as large as everything needs."""
    width = _widest_map(USUAL_MAP, tallness)
    _move(axes, 0, 0, width, tallness)
    if title:
        _draw_wrapped_title(axes, title, USUAL_MAP[0])
    if entries:
        draw_legend(axes, entries, style_beside(axes, entries))
    content = _measure(axes, width, tallness, legend_below=False)
    axes.figure.set_size_inches(content.width + 2 * _BORDER, content.height + 2 * _BORDER)
    _move(axes, _BORDER - content.x0, _BORDER - content.y0, width, tallness)


def _fit_within(
    axes: Any, tallness: float, entries: Sequence[LegendEntry], title: str | None, size: Size
) -> None:
    """Make the map as large as `size` allows, and centre everything."""
    axes.figure.set_size_inches(size)
    free_width, free_height = size[0] - 2 * _BORDER, size[1] - 2 * _BORDER
    room = free_width - _COORDINATES, free_height - _COORDINATES
    if title and room[0] > 0:
        room = room[0], room[1] - _draw_wrapped_title(axes, title, room[0])
    width, legend_below = _widest_map(room, tallness), False
    if entries and width > 0:
        width, style, legend_below = _best_arrangement(axes, entries, room, tallness)
        draw_legend(axes, entries, style)
    # The room was an estimate: labels may stick out beyond the map's corners.
    while max(width, width * tallness) >= _SMALLEST_MAP:
        content = _measure(axes, width, tallness, legend_below)
        if content.width <= free_width and content.height <= free_height:
            left = (size[0] - content.width) / 2 - content.x0
            bottom = (size[1] - content.height) / 2 - content.y0
            _move(axes, left, bottom, width, tallness)
            return
        width *= 0.97
    raise InputError(
        f"size: {size[0]:g} x {size[1]:g} inches is too small for the map with its labels. "
        "Give a larger size, or none."
    )


def _best_arrangement(
    axes: Any, entries: Sequence[LegendEntry], room: Size, tallness: float
) -> _Arrangement:
    """Find the most legible legend that leaves a good map, or else the largest map."""
    good_width = _GOOD_SHARE * _widest_map(room, tallness)
    longest_name = max(len(entry.name) for entry in entries)
    lengths = sorted({min(length, longest_name) for length in _LINE_LENGTHS}, reverse=True)
    best = _Arrangement(0, LegendStyle())
    for font_size in _FONT_SIZES:
        for line_length in lengths:
            style = LegendStyle(1, font_size, max(line_length, 1))
            for arrangement in _arrangements(axes, entries, style, room, tallness):
                if arrangement.map_width > best.map_width:
                    best = arrangement
            if best.map_width >= good_width:
                return best
    return best


def _arrangements(
    axes: Any, entries: Sequence[LegendEntry], style: LegendStyle, room: Size, tallness: float
) -> Iterator[_Arrangement]:
    """Try the legend beside the map in few columns, and below it in many."""
    room_width, room_height = room

    def legend_size(columns: int) -> Size:
        legend = draw_legend(axes, entries, replace(style, columns=columns))
        return inches(axes, legend.get_window_extent()).size

    column_width, column_height = legend_size(1)

    fewest = math.ceil(column_height / room_height)
    for columns in fewest, fewest + 1:
        width, height = legend_size(columns)
        if height <= room_height:
            rest = room_width - width - _GAP, room_height
            yield _Arrangement(_widest_map(rest, tallness), replace(style, columns=columns))
            break

    full_width = room_width + _COORDINATES
    most = min(int(full_width / column_width) + 1, len(entries))
    for columns in range(most, 0, -1):
        width, height = legend_size(columns)
        if width <= full_width:
            rest = room_width, room_height - height - _GAP
            yield _Arrangement(_widest_map(rest, tallness), replace(style, columns=columns), True)
            break


def _widest_map(room: Size, tallness: float) -> float:
    return min(room[0], room[1] / tallness)


def _draw_wrapped_title(axes: Any, title: str, width: float) -> float:
    """Break the title into lines no wider than `width`, and return the height that it takes."""
    text = draw_title(axes, title)
    line_length = len(title)
    while inches(axes, text.get_window_extent()).width > width and line_length > 1:
        line_length = int(0.9 * line_length)
        text.set_text("\n".join(textwrap.fill(line, line_length) for line in title.splitlines()))
    return inches(axes, text.get_window_extent()).height + _BORDER


def _move(axes: Any, left: float, bottom: float, width: float, tallness: float) -> None:
    across, up = axes.figure.get_size_inches()
    axes.set_position((left / across, bottom / up, width / across, width * tallness / up))


def _measure(axes: Any, width: float, tallness: float, legend_below: bool) -> Any:
    """Set everything around a map of this width, and return its box from the map's corner."""
    _move(axes, 0, 0, width, tallness)
    space_ticks(axes)
    legend = axes.get_legend()
    if legend is not None:
        x_labels = inches(axes, axes.xaxis.get_tightbbox())
        y_labels = inches(axes, axes.yaxis.get_tightbbox())
        if legend_below:
            corner = y_labels.x0, min(x_labels.y0, y_labels.y0) - _GAP
        else:
            corner = max(width, x_labels.x1) + _GAP, width * tallness
        to_inches = axes.figure.dpi_scale_trans
        legend.set_bbox_to_anchor(corner, to_inches + ScaledTranslation(0, 0, axes.transAxes))
    return inches(axes, axes.get_tightbbox())
