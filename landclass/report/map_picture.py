"""The map as a picture, with legend, scale bar and coordinates."""

import math
from typing import Any

import numpy as np

from landclass.grid import Grid, crs_name
from landclass.legend import UNCLASSIFIED_COLOUR, Legend
from landclass.report.canvas import INK, canvas, png, shortened
from landclass.report.views import View

_MOST_IN_LEGEND = 60


def map_picture(
    image: np.ndarray, view: View, grid: Grid, legend: Legend, pixels: np.ndarray, title: str
) -> bytes:
    """`image` is the map in `view`, and `pixels` counts it by legend position."""
    from matplotlib.patches import Patch

    height, width = view.grid.shape
    (west, east), (top, bottom) = view.grid.to_map(np.array([0, width]), np.array([0, height]))
    geographic, stretch = grid.crs is not None and grid.crs.is_geographic, view.stretch
    tallness = min(max(height / width, 0.3), 1.3)
    with canvas(7, 7 * tallness) as figure:
        axes = figure.add_axes((0, 0, 1, 1))
        axes.imshow(
            image, extent=(west, east, bottom, top), aspect=stretch, interpolation="nearest"
        )
        axes.set_title(shortened(title, 70), loc="left", fontsize=12, fontweight="bold")
        _label_axes(axes, grid)
        if grid.crs is not None:
            metres = 111_320 / stretch if geographic else _ground_metres(grid)
            _scale_bar(axes, east - west, metres)
        entries = [(item.name, item.colour) for item in legend][:_MOST_IN_LEGEND]
        entries += [(f"and {len(legend) - len(entries)} more", "none")] * (
            len(legend) > len(entries)
        )
        entries += [("unclassified", UNCLASSIFIED_COLOUR)] * bool(pixels[-2])
        entries += [("no data", "white")] * bool(pixels[-1])
        key = axes.legend(
            [Patch(facecolor=colour, edgecolor="#8a9099", linewidth=0.4) for _, colour in entries],
            [" " + shortened(name) for name, _ in entries],  # a leading "_" would hide an entry
            loc="upper left",
            bbox_to_anchor=(1.01, 1),
            ncols=math.ceil(len(entries) / max(28 * tallness, 16)),
            handletextpad=0.3,
        )
        key.set_in_layout(True)
        return png(figure, 150, tight=True)


def _label_axes(axes: Any, grid: Grid) -> None:
    axes.locator_params(nbins=5)
    axes.tick_params(axis="y", labelrotation=90)
    for label in axes.get_yticklabels():
        label.set_verticalalignment("center")
    if grid.crs is None:
        axes.set(xlabel="x (no coordinate system)", ylabel="y")
        return
    across, up = ("Longitude", "Latitude") if grid.crs.is_geographic else ("Easting", "Northing")
    unit = grid.crs.units_factor[0]
    axes.set(xlabel=f"{across} ({unit}), {crs_name(grid.crs)}", ylabel=f"{up} ({unit})")


def _ground_metres(grid: Grid) -> float:
    """Metres on the ground in one map unit, at the centre."""
    from landclass.geometry.areas import PixelAreas

    areas = PixelAreas(grid)
    row, column = (size // 2 for size in grid.shape)
    centre = grid.window._replace(top=row, left=column, bottom=row + 1, right=column + 1)
    hectares = areas.uniform or areas(centre).item()
    return math.sqrt(hectares * 1e4 / abs(grid.transform.determinant))


def _scale_bar(axes: Any, width: float, metres: float) -> None:
    from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

    room = width * metres / 4
    power = 10 ** math.floor(math.log10(room))
    length = max(step * power for step in (1, 2, 5) if step * power <= room)
    text = f"{length / 1000:g} km" if length >= 1000 else f"{length:g} m"
    bar = AnchoredSizeBar(
        axes.transAxes,
        length / metres / width,
        text,
        "lower left",
        pad=0.4,
        borderpad=0.8,
        sep=3,
        size_vertical=0.006,
        color=INK,
    )
    bar.patch.set(alpha=0.85, edgecolor="none")
    axes.add_artist(bar)
