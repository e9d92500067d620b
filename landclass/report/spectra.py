"""Pictures of the samples: signatures, histograms and feature space."""

from collections.abc import Sequence

import numpy as np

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
from landclass.report.labelling import wrapped
from landclass.report.line_charts import MOST_LINES, Lines, line_chart

#: More classes than this cannot be told apart in a histogram or in feature space.
MOST_CLASSES = MOST_LINES
_MOST_DOTS = 250  # of one class
_BINS = 40
_ELLIPSE = 2.448  # standard deviations that hold 95% of a Gaussian in two dimensions
_DPI = 150
# Lengths, in points.
_HISTOGRAM_WIDTH, _BAR_HEIGHT = 245, 18
_SCATTER_WIDTH, _SCATTER_HEIGHT = 420, 210
_MARGIN, _X_NUMBERS, _Y_NUMBERS = 12, 24, 46

#: Each class with its (samples, features) values.
type Groups = Sequence[tuple[MapClass, np.ndarray]]


def signatures(groups: Groups, features: Sequence[str]) -> bytes:
    """Draw each class's mean features as a PNG, with their standard deviations."""
    classes = [item for item, _ in groups]
    means = np.array([values.mean(axis=0) for _, values in groups])
    spreads = np.array([values.std(axis=0) for _, values in groups])
    # A feature's standard deviation if all classes were equally common.
    scale = np.sqrt(means.var(axis=0) + np.mean(spreads**2, axis=0))
    scale[scale == 0] = 1
    title = "Mean"
    mixed_scales = scale.max() > 20 * scale.min()  # as with bands beside indices
    if mixed_scales:
        means, spreads = (means - means.mean(axis=0)) / scale, spreads / scale
        title += ", standardised"
    x = np.arange(len(features))
    low, high = means - spreads, means + spreads
    return line_chart(Lines(classes, x, features, low, means, high, title, "± standard deviation"))


def histogram(groups: Groups, feature: int, name: str) -> bytes:
    """Draw the histograms of the feature in column `feature` as a PNG, one class above another.

    Each is scaled to its own tallest bar.
    """
    edges = _bin_edges(groups, feature)
    width = _HISTOGRAM_WIDTH - 2 * _MARGIN
    names = [wrapped(item.name, width / FONT_SIZE) for item, _ in groups]
    rows = [LINE_HEIGHT * len(lines) + _BAR_HEIGHT + 4 for lines in names]
    title = wrapped(name, width / FONT_SIZE)
    bottom = _X_NUMBERS + LINE_HEIGHT * len(title)
    total = bottom + sum(rows) + _MARGIN / 2
    with canvas(_HISTOGRAM_WIDTH / POINTS_PER_INCH, total / POINTS_PER_INCH) as figure:
        axes = add_plot(figure, _MARGIN, bottom, width, sum(rows))
        for (item, values), lines, base in zip(groups, names, sum(rows) - np.cumsum(rows)):
            counts, _ = np.histogram(values[:, feature], edges)
            tops = base + _BAR_HEIGHT * counts / counts.max(initial=1)
            # A polygon, since matplotlib's own stairs are slow to add.
            x, y = np.repeat(edges, 2), [base, *np.repeat(tops, 2), base]
            axes.fill(x, y, facecolor=item.colour, edgecolor=line_colour(item.colour), lw=0.6)
            write(axes, edges[0], base + _BAR_HEIGHT + 1, lines, verticalalignment="bottom")
        axes.set(xlim=(edges[0], edges[-1]), ylim=(0, sum(rows)), yticks=[], axisbelow=True)
        axes.spines[["left", "right", "top"]].set_visible(False)
        axes.locator_params(axis="x", nbins=4)
        axes.grid(axis="x", color=GREY, alpha=0.25, linewidth=0.5)
        axes.set_xlabel("\n".join(title), fontsize=FONT_SIZE, **literal_text(name))
        return encode(figure, _DPI)


def scatter(groups: Groups, pair: Sequence[int], names: Sequence[str]) -> bytes:
    """Draw the samples in the two columns of `pair`, with each class's 95% ellipse, as a PNG."""
    marks = class_marks([item for item, _ in groups])
    column = NameColumn(marks)
    height = max(_SCATTER_HEIGHT, column.height)
    x_title, y_title = (wrapped(name, _SCATTER_HEIGHT / FONT_SIZE) for name in names)
    left = _Y_NUMBERS + LINE_HEIGHT * len(y_title)
    bottom = _X_NUMBERS + LINE_HEIGHT * len(x_title)
    total = bottom + height + _MARGIN
    with canvas(_SCATTER_WIDTH / POINTS_PER_INCH, total / POINTS_PER_INCH) as figure:
        axes = add_plot(figure, left, bottom, _SCATTER_WIDTH - left - column.width, height)
        centres = []
        for mark, (_, values) in zip(marks, groups):
            points = values[:, list(pair)].astype(float)
            step = len(points) // _MOST_DOTS + 1
            x, y = points[::step].T
            axes.plot(x, y, ".", color=mark.line, markersize=3, alpha=0.5, markeredgewidth=0)
            x, y = _ellipse(points)
            axes.plot(x, y, color=mark.line, linestyle=mark.dashes, linewidth=1.1)
            centres.append(points.mean(axis=0))
            style = mark.marker_style | {"markeredgecolor": "black"}
            axes.plot(*centres[-1], markersize=6, zorder=3, **style)
        axes.set(xlim=_span(groups, pair[0]), ylim=_span(groups, pair[1]))
        axes.locator_params(nbins=4)
        axes.set_xlabel("\n".join(x_title), fontsize=FONT_SIZE, **literal_text(names[0]))
        axes.set_ylabel("\n".join(y_title), fontsize=FONT_SIZE, **literal_text(names[1]))
        column.draw(axes, np.array(centres))
        return encode(figure, _DPI)


def _span(groups: Groups, feature: int) -> tuple[float, float]:
    """Find a range that holds all but the outliers of every class."""
    ends = np.array([np.percentile(values[:, feature], (1, 99)) for _, values in groups])
    low, high = ends.min(), ends.max()
    margin = 0.05 * (high - low) if high > low else 0.5
    return low - margin, high + margin


def _bin_edges(groups: Groups, feature: int) -> np.ndarray:
    low, high = _span(groups, feature)
    whole_numbers = all((values[:, feature] % 1 == 0).all() for _, values in groups)
    if not whole_numbers:
        return np.linspace(low, high, _BINS + 1)
    # Bins of a fractional width would leave a comb of empty ones.
    width = np.ceil((high - low) / _BINS)
    return np.arange(np.floor(low) - 0.5, high + width, width)


def _ellipse(points: np.ndarray) -> np.ndarray:
    """Outline 95% of a Gaussian fitted to (n, 2) points, as x and y in two rows."""
    variances, directions = np.linalg.eigh(np.cov(points.T, bias=True))
    semi_axes = _ELLIPSE * directions * np.sqrt(variances.clip(min=0))
    angles = np.linspace(0, 2 * np.pi, 60)
    circle = np.array([np.cos(angles), np.sin(angles)])
    return points.mean(axis=0)[:, None] + semi_axes @ circle
