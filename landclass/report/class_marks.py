"""How a chart marks each class, and names it beside its mark. Lengths are in points."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from landclass._util.colour_distance import channels_of, to_lab
from landclass._util.distinct_colours import has_twins
from landclass.legend import MapClass
from landclass.report.canvas import GREY, literal_text
from landclass.report.labelling import moved_apart, text_width, wrapped

POINTS_PER_INCH = 72
FONT_SIZE = 8
LINE_HEIGHT = 1.25 * FONT_SIZE
_NAME_WIDTH = 17  # font sizes
_NAME_GAP = 3
_LEADER, _NAME_START = 14, 22  # from the plot's right edge
_LIGHTEST_LINE = 74  # lighter lines fade into the page
_MARKERS = "osD^vPX*"
_DASHES = "-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2))


class Mark(NamedTuple):
    """How one class is drawn."""

    name: str
    fill: str
    #: The class's colour, darkened if it would be too pale for a line.
    line: str
    marker: str
    dashes: Any

    @property
    def marker_style(self) -> dict[str, Any]:
        """The matplotlib properties of its marker."""
        return {
            "marker": self.marker,
            "markerfacecolor": self.fill,
            "markeredgecolor": self.line,
            "markeredgewidth": 0.7,
        }


def class_marks(classes: Sequence[MapClass]) -> list[Mark]:
    """Give each class a marker, and dashes if its line's colour is the twin of an earlier one's."""
    marks: list[Mark] = []
    for at, item in enumerate(classes):
        line = line_colour(item.colour)
        taken = [mark.dashes for mark in marks if has_twins([mark.line, line])]
        dashes = min(_DASHES, key=taken.count)
        marker = _MARKERS[at % len(_MARKERS)]
        marks.append(Mark(item.name, item.colour, line, marker, dashes))
    return marks


def line_colour(colour: str) -> str:
    """Darken a colour, if need be, until a thin line of it shows on white."""
    channels = channels_of([colour])
    lightness = float(to_lab(channels)[0, 0])
    if lightness <= _LIGHTEST_LINE:
        return colour
    return "#" + (channels * (_LIGHTEST_LINE / lightness)).astype(np.uint8).tobytes().hex()


def add_plot(figure: Any, left: float, bottom: float, width: float, height: float) -> Any:
    """Add axes at a place that is measured in points."""
    across, up = figure.get_size_inches() * POINTS_PER_INCH
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def write(axes: Any, x: float, y: float, lines: Sequence[str], **style: Any) -> None:
    """Write the lines of a user's text as they are."""
    text = "\n".join(lines)
    axes.text(x, y, text, fontsize=FONT_SIZE, **literal_text(text), **style)


class NameColumn:
    """The classes' whole names, to the right of a plot, each joined to its class by a line."""

    def __init__(self, marks: Sequence[Mark]) -> None:
        self._marks = marks
        self._names = [wrapped(mark.name, _NAME_WIDTH) for mark in marks]
        self._heights = [LINE_HEIGHT * len(lines) + _NAME_GAP for lines in self._names]
        widest = max(text_width(line) for lines in self._names for line in lines)
        self.width = _NAME_START + FONT_SIZE * widest + _NAME_GAP
        #: The plot must be at least this tall.
        self.height = sum(self._heights)

    def draw(self, axes: Any, anchors: np.ndarray) -> None:
        """Name the (classes, 2) places in a plot whose limits are set."""
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
        width, height = axes.bbox.size * POINTS_PER_INCH / axes.figure.dpi
        places = axes.transLimits.transform(anchors).clip(0, 1)
        centres = moved_apart(places[:, 1] * height, self._heights, height) / height
        end, start = 1 + _LEADER / width, 1 + _NAME_START / width
        beside = {"transform": axes.transAxes, "clip_on": False}
        for mark, lines, (x, y), centre in zip(self._marks, self._names, places, centres):
            axes.plot([x, 1, end], [y, y, centre], color=GREY, linewidth=0.5, zorder=1.9, **beside)
            axes.plot([end], [centre], markersize=5.5, **mark.marker_style, **beside)
            write(axes, start, centre, lines, verticalalignment="center", **beside)
