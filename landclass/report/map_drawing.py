"""Drawing a map on matplotlib axes: the image, coordinates, scale bar, title and legend."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib.font_manager import FontProperties
lazy from matplotlib.patches import Patch
lazy from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from landclass.errors import InputError
from landclass.geometry.placement import Placement
from landclass.grid import Grid, Window, crs_name
from landclass.legend import UNCLASSIFIED_COLOUR, Legend
from landclass.report.canvas import GREY, INK, literal_text
from landclass.report.views import View

_MOST_IN_LEGEND = 60
_INCHES_PER_TICK = 0.8
_MOST_TICKS = 5
_TICK_STEPS = 1, 2, 2.5, 4, 5, 10
_SCALE_TOLERANCE = 0.05  # a scale that varies more over the map is labelled as the centre's


class LegendEntry(NamedTuple):
    """One line of a legend. With no colour it is a remark, and has no swatch."""

    name: str
    colour: str | None


@dataclass(frozen=True)
class LegendStyle:
    """How a legend is set: its columns, its font size in points and its longest line."""

    columns: int = 1
    font_size: float = 9
    line_length: int = 80


def legend_entries(legend: Legend, unclassified: bool, nodata: bool) -> list[LegendEntry]:
    """List the classes, then unclassified and nodata pixels if the map has any."""
    entries = [LegendEntry(item.name, item.colour) for item in legend.classes[:_MOST_IN_LEGEND]]
    if len(legend) > _MOST_IN_LEGEND:
        entries.append(LegendEntry(f"and {len(legend) - _MOST_IN_LEGEND} more", None))
    if unclassified:
        entries.append(LegendEntry("unclassified", UNCLASSIFIED_COLOUR))
    if nodata:
        entries.append(LegendEntry("no data", "none"))
    return entries


def draw_frame(axes: Any, view: View) -> None:
    """Give the axes the map's extent and proportions, coordinates and a scale bar."""
    left, right, bottom, top = _extent(view.grid)
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect=view.stretch)
    axes.grid(False)
    axes.ticklabel_format(style="plain", useOffset=False)
    axes.tick_params(axis="y", labelrotation=90)
    crs = view.grid.crs
    if crs is None:
        axes.set(xlabel="x (no coordinate system)", ylabel="y")
        return
    across, up = ("Longitude", "Latitude") if crs.is_geographic else ("Easting", "Northing")
    unit = crs.units_factor[0]
    axes.set_xlabel(f"{across} ({unit}), {crs_name(crs)}", parse_math=False)
    axes.set_ylabel(f"{up} ({unit})")
    _draw_scale_bar(axes, view.grid)


def draw_image(axes: Any, image: np.ndarray, view: View) -> None:
    """Show a (y, x, RGBA) image that fills `view`, without blending its colours."""
    axes.imshow(
        image, extent=_extent(view.grid), origin="upper", aspect=view.stretch, interpolation="none"
    )


def draw_title(axes: Any, title: str) -> Any:
    """Put a title above the map's left corner, and return its matplotlib Text."""
    return axes.set_title(title, loc="left", fontweight="bold", **literal_text(title))


def draw_legend(axes: Any, entries: Sequence[LegendEntry], style: LegendStyle) -> Any:
    """Put a legend to the right of the map, in place of any earlier one, and return it."""
    swatches = [
        Patch(facecolor=colour, edgecolor=GREY, linewidth=0.4, visible=colour is not None)
        for _, colour in entries
    ]
    legend = axes.legend(
        swatches,
        ["name"] * len(entries),
        loc="upper left",
        bbox_to_anchor=(1.03, 1),
        ncols=style.columns,
        fontsize=style.font_size,
        frameon=False,
        borderpad=0,
        borderaxespad=0,
        handlelength=1.4,
        handletextpad=0.5,
        columnspacing=1.2,
    )
    # The names are set afterwards, since matplotlib leaves out a label that starts with "_".
    for text, entry in zip(legend.get_texts(), entries):
        name = textwrap.fill(entry.name, style.line_length, break_on_hyphens=False)
        text.set(text=name, **literal_text(name))
    return legend


def space_ticks(axes: Any) -> None:
    """Keep as many coordinates as have room along the map at its present size."""
    box = inches(axes, axes.get_position().transformed(axes.figure.transSubfigure))
    for name, length in ("x", box.width), ("y", box.height):
        intervals = int(np.clip(length / _INCHES_PER_TICK, 1, _MOST_TICKS))
        axes.locator_params(
            axis=name, nbins=intervals, min_n_ticks=min(intervals, 2), steps=_TICK_STEPS
        )
    axes.locator_params(axis="y", prune="lower")  # two labels would meet in the corner
    for label in axes.get_yticklabels():
        label.set_verticalalignment("center")


def inches(axes: Any, box: Any) -> Any:
    """Convert a box from the display pixels of the axes' figure to inches."""
    return box.transformed(axes.figure.dpi_scale_trans.inverted())


def _extent(grid: Grid) -> tuple[float, float, float, float]:
    """Return the coordinates of an upright grid's left, right, bottom and top edges."""
    height, width = grid.shape
    (left, right), (top, bottom) = grid.to_map(np.array([0, width]), np.array([0, height]))
    return left, right, bottom, top


def _metres_across(grid: Grid) -> float:
    """Measure a pixel's width on the ground at the grid's centre; NaN if it has none there."""
    assert grid.crs is not None
    if not (grid.crs.is_geographic or grid.crs.is_projected):
        return grid.resolution[0] * grid.crs.units_factor[1]
    try:
        east, north = Placement(grid).metres_per_pixel()[:, 0]
    except InputError:  # a system that cannot be related to the Earth
        return math.nan
    return math.hypot(east, north)


def _scale_varies(grid: Grid) -> bool:
    """Tell whether the top or the bottom of the map has another scale than its centre."""
    height, width = grid.shape
    edges = Window(0, 0, 1, width), Window(height - 1, 0, height, width)
    ratios = np.array([_metres_across(grid.cropped(edge)) for edge in edges]) / _metres_across(grid)
    return not np.allclose(ratios, 1, rtol=0, atol=_SCALE_TOLERANCE)


def _draw_scale_bar(axes: Any, grid: Grid) -> None:
    """Draw a bar of a round length, at most a quarter as wide as the map."""
    pixel_metres = _metres_across(grid)
    if math.isnan(pixel_metres) or pixel_metres == 0:
        return
    room = grid.shape[1] * pixel_metres / 4
    power = 10 ** math.floor(math.log10(room))
    metres = max((step * power for step in (2, 5) if step * power <= room), default=power)
    label = f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"
    if _scale_varies(grid):
        label += " at the centre"
    # Its length is in map units, so that it stays true when a user zooms.
    bar = AnchoredSizeBar(
        axes.get_xaxis_transform(),
        metres / pixel_metres * grid.resolution[0],
        label,
        "lower left",
        pad=0.4,
        borderpad=0.6,
        sep=3,
        color=INK,
        fontproperties=FontProperties(size=8),
    )
    bar.size_bar.get_children()[0].set(linewidth=2, joinstyle="miter")
    bar.patch.set(facecolor="white", alpha=0.85, edgecolor="none")
    axes.add_artist(bar)
