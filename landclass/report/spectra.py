"""Pictures of the training pixels: signatures, histograms and feature space."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from landclass.legend import MapClass
from landclass.report.canvas import canvas, png, shortened

#: More classes than this cannot be told apart by colour.
MOST_CLASSES = 8
_MOST_TICKS = 24
_ELLIPSE = 2.448  # standard deviations that hold 95% of a Gaussian in two dimensions

Groups = Sequence[tuple[MapClass, np.ndarray]]  # each class with its (pixels, features)


def signatures(groups: Groups, features: Sequence[str]) -> bytes:
    """Lines for a few classes, a heat table for many."""
    means = np.array([values.mean(axis=0) for _, values in groups])
    spreads = np.array([values.std(axis=0) for _, values in groups])
    centre, scale = means.mean(axis=0), np.sqrt(means.var(axis=0) + np.mean(spreads**2, axis=0))
    scale[scale == 0] = 1
    many, at = len(groups) > MOST_CLASSES, np.arange(len(features))
    with canvas(
        5.6, min(1.4 + 0.17 * len(groups), 12) if many else 3.2, layout="constrained"
    ) as figure:
        axes = figure.subplots()
        if many:
            cells = axes.imshow(
                (means - centre) / scale, cmap="RdBu_r", vmin=-2.5, vmax=2.5, aspect="auto"
            )
            every = len(groups) // 64 + 1
            axes.set_yticks(
                range(0, len(groups), every),
                [shortened(item.name, 22) for item, _ in groups[::every]],
            )
            figure.colorbar(cells, label="class mean, standardised", aspect=40)
        else:
            mixed = scale.max() > 20 * scale.min()  # as with bands beside indices
            lines = ((means - centre) / scale, spreads / scale) if mixed else (means, spreads)
            for (item, _), mean, spread in zip(groups, *lines):
                axes.fill_between(
                    at, mean - spread, mean + spread, color=item.colour, alpha=0.14, lw=0
                )
                axes.plot(at, mean, color=item.colour, marker="o" * (len(at) < 30), markersize=3)
            axes.set_ylabel("mean ± standard deviation" + ", standardised" * bool(mixed))
        every = len(features) // _MOST_TICKS + 1
        slant: Any = {"rotation": 45, "ha": "right"} if sum(map(len, features)) > 40 else {}
        axes.set_xticks(at[::every], [shortened(name, 16) for name in features[::every]], **slant)
        return png(figure, 150)


def _panel(figure: Any) -> Any:
    axes = figure.add_axes((0.17, 0.17, 0.8, 0.8))
    axes.locator_params(nbins=4)
    return axes


def _span(groups: Groups, feature: int) -> tuple[float, float]:
    ends = np.array([np.percentile(values[:, feature], (1, 99)) for _, values in groups])
    margin = 0.05 * np.ptp(ends) or 0.5
    return ends.min() - margin, ends.max() + margin


def histogram(groups: Groups, feature: int, name: str) -> bytes:
    low, high = _span(groups, feature)
    edges = np.linspace(low, high, 41)
    if all((values[:, feature] % 1 == 0).all() for _, values in groups):  # no comb of empty bins
        width = np.ceil((high - low) / 40)
        edges = np.arange(np.floor(low) - 0.5, high + width, width)
    with canvas(3.4, 2.4) as figure:
        axes = _panel(figure)
        for item, values in groups:
            shares = np.histogram(values[:, feature], edges)[0] / len(values)
            axes.stairs(
                shares, edges, fill=True, facecolor=item.colour + "30", edgecolor=item.colour, lw=1
            )
        axes.set(xlabel=shortened(name), ylabel="share of the class")
        return png(figure, 150)


def scatter(groups: Groups, pair: Sequence[int], names: Sequence[str]) -> bytes:
    turn = np.linspace(0, 2 * np.pi, 60)
    with canvas(3.4, 3.0) as figure:
        axes = _panel(figure)
        for item, values in groups:
            points = values[:, list(pair)].astype(float)
            axes.plot(
                *points[:: len(points) // 250 + 1].T,
                ".",
                color=item.colour,
                markersize=3,
                alpha=0.55,
                mew=0,
            )
            widths, directions = np.linalg.eigh(np.cov(points.T, bias=True))
            outline = directions * np.sqrt(widths.clip(0)) @ [np.cos(turn), np.sin(turn)]
            axes.plot(
                *(points.mean(axis=0)[:, None] + _ELLIPSE * outline), color=item.colour, lw=1.1
            )
        axes.set(xlim=_span(groups, pair[0]), ylim=_span(groups, pair[1]))
        axes.set(xlabel=shortened(names[0]), ylabel=shortened(names[1]))
        return png(figure, 150)
