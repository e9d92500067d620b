"""Pictures of the samples: signatures, histograms and feature space."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from landclass.legend import MapClass
from landclass.report.canvas import canvas, png, shortened

#: More classes than this cannot be told apart by colour.
MOST_CLASSES = 8
_MOST_FEATURE_TICKS = 24
_MOST_CLASS_TICKS = 64
_MOST_MARKERS = 30
_MOST_DOTS = 250  # of one class
_BINS = 40
_ELLIPSE = 2.448  # standard deviations that hold 95% of a Gaussian in two dimensions
_DPI = 150

#: Each class with its (samples, features) values.
Groups = Sequence[tuple[MapClass, np.ndarray]]


def signatures(groups: Groups, features: Sequence[str]) -> bytes:
    """Draw each class's mean features as a PNG: lines for a few classes, a heat map for many."""
    classes = [item for item, _ in groups]
    means = np.array([values.mean(axis=0) for _, values in groups])
    spreads = np.array([values.std(axis=0) for _, values in groups])
    # A feature's standard deviation if all classes were equally common.
    scale = np.sqrt(means.var(axis=0) + np.mean(spreads**2, axis=0))
    scale[scale == 0] = 1
    standardised = (means - means.mean(axis=0)) / scale

    many_classes = len(classes) > MOST_CLASSES
    mixed_scales = scale.max() > 20 * scale.min()  # as with bands beside indices
    height = min(1.4 + 0.17 * len(classes), 12) if many_classes else 3.2
    with canvas(5.6, height, layout="constrained") as figure:
        axes = figure.subplots()
        if many_classes:
            _draw_heat_map(axes, classes, standardised)
        elif mixed_scales:
            _draw_lines(axes, classes, standardised, spreads / scale)
            axes.set_ylabel("mean ± standard deviation, standardised")
        else:
            _draw_lines(axes, classes, means, spreads)
            axes.set_ylabel("mean ± standard deviation")
        _name_features(axes, features)
        return png(figure, _DPI)


def histogram(groups: Groups, feature: int, name: str) -> bytes:
    """Draw each class's histogram of the feature in column `feature`, as a PNG."""
    edges = _bin_edges(groups, feature)
    with canvas(3.4, 2.4) as figure:
        axes = _panel(figure)
        for item, values in groups:
            counts, _ = np.histogram(values[:, feature], edges)
            translucent = item.colour + "30"
            axes.stairs(
                counts / len(values),
                edges,
                fill=True,
                facecolor=translucent,
                edgecolor=item.colour,
                linewidth=1,
            )
        axes.set(xlabel=shortened(name), ylabel="share of the class")
        return png(figure, _DPI)


def scatter(groups: Groups, pair: Sequence[int], names: Sequence[str]) -> bytes:
    """Draw the samples in the two columns of `pair`, with each class's 95% ellipse, as a PNG."""
    with canvas(3.4, 3.0) as figure:
        axes = _panel(figure)
        for item, values in groups:
            points = values[:, list(pair)].astype(float)
            step = len(points) // _MOST_DOTS + 1
            x, y = points[::step].T
            axes.plot(x, y, ".", color=item.colour, markersize=3, alpha=0.55, markeredgewidth=0)
            x, y = _ellipse(points)
            axes.plot(x, y, color=item.colour, linewidth=1.1)
        axes.set(xlim=_span(groups, pair[0]), ylim=_span(groups, pair[1]))
        axes.set(xlabel=shortened(names[0]), ylabel=shortened(names[1]))
        return png(figure, _DPI)


def _draw_heat_map(axes: Any, classes: Sequence[MapClass], standardised: np.ndarray) -> None:
    cells = axes.imshow(standardised, cmap="RdBu_r", vmin=-2.5, vmax=2.5, aspect="auto")
    step = len(classes) // _MOST_CLASS_TICKS + 1
    names = [shortened(item.name, 22) for item in classes[::step]]
    axes.set_yticks(range(0, len(classes), step), names)
    axes.figure.colorbar(cells, label="class mean, standardised", aspect=40)


def _draw_lines(
    axes: Any, classes: Sequence[MapClass], means: np.ndarray, spreads: np.ndarray
) -> None:
    x = np.arange(means.shape[1])
    marker = "o" if len(x) < _MOST_MARKERS else ""
    for item, mean, spread in zip(classes, means, spreads):
        low, high = mean - spread, mean + spread
        axes.fill_between(x, low, high, color=item.colour, alpha=0.14, linewidth=0)
        axes.plot(x, mean, color=item.colour, marker=marker, markersize=3)


def _name_features(axes: Any, features: Sequence[str]) -> None:
    step = len(features) // _MOST_FEATURE_TICKS + 1
    ticks = range(0, len(features), step)
    names = [shortened(name, 16) for name in features[::step]]
    crowded = sum(len(name) for name in features) > 40
    if crowded:
        axes.set_xticks(ticks, names, rotation=45, horizontalalignment="right")
    else:
        axes.set_xticks(ticks, names)


def _panel(figure: Any) -> Any:
    """Add axes with fixed margins, so that pictures side by side line up."""
    axes = figure.add_axes((0.17, 0.17, 0.8, 0.8))
    axes.locator_params(nbins=4)
    return axes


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
