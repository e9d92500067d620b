"""A class map as a figure: on a user's matplotlib axes, or in a file for a paper."""

import math
import os
import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
from rasterio.enums import ColorInterp
lazy from matplotlib import pyplot
lazy from matplotlib.axes import Axes

from landclass.engine.compute import Compute
from landclass.errors import InputError, LandclassWarning, listing
from landclass.geometry.placement import Placement, delivery_grid
from landclass.grid import Grid, Window, compose
from landclass.legend import Legend
from landclass.outputs.overwriting import MAP, Kind, require_writable
from landclass.outputs.staging import staged
from landclass.report.canvas import canvas, fonts_for, reduced
from landclass.report.map_drawing import (
    LegendEntry,
    draw_frame,
    draw_image,
    draw_legend,
    draw_title,
    inches,
    legend_entries,
    space_ticks,
)
from landclass.report.map_layout import USUAL_MAP, Size, lay_out, style_beside
from landclass.report.views import View, class_colours
from landclass.scenes.files import RasterFile
from landclass.scenes.scene import Scene
lazy from landclass.maps.class_map import ClassMap

_CREATOR = "landclass figure"
# With no dates, the same map gives the same bytes.
_METADATA: dict[str, dict[str, str | None]] = {
    ".pdf": {"Creator": _CREATOR, "CreationDate": None},
    ".svg": {"Creator": _CREATOR, "Date": None},
    ".png": {"Software": _CREATOR},
}
# A paper that includes a figure, or a drawing program's copy of it, may keep the creator's name.
# So a file must also start as matplotlib starts it.
FIGURE = Kind(
    "figure",
    tuple(_METADATA),
    (
        rb"^(%PDF-1\.\d\n%\xac\xdc \xab\xba|<\?xml[^>]*>\s*<!DOCTYPE svg|\x89PNG)",
        rb"(/Creator \(|<dc:title>|tEXtSoftware\x00)" + _CREATOR.encode(),
    ),
)

# Pixels along the longer side of the map's image: in a notebook, and at the most.
_NOTEBOOK_PIXELS = 2000
_MOST_PIXELS = 4200
_LARGEST_INCHES = 60
_LARGEST_PNG_PIXELS = 200_000_000
_MEASURING_DPI = 150  # measuring text takes a blank picture as large as the figure
_DPI_RANGE = 30, 2400


def draw_map(
    class_map: ClassMap, ax: Axes | None = None, *, title: str | None = None, legend: bool = True
) -> Axes:
    """Draw a class map north-up in its colours, with coordinates and a scale bar.

    Parameters
    ----------
    class_map : ClassMap
        The map. A large one is thinned to 2,000 pixels a side, and classes are never blended.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new pyplot figure that has room for the legend.
    title : str, optional
        Text above the map.
    legend : bool
        Whether to name the classes to the right of the map.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, whose data coordinates are those of the map's coordinate system.
    """
    view = View(delivery_grid(class_map.placement), _NOTEBOOK_PIXELS)
    codes, placement = _thinned(class_map, view.longest)
    entries = _entries(codes, class_map.legend) if legend else []
    if ax is None:
        ax = lay_out(pyplot.figure(layout="none"), view, entries, title)
    else:
        draw_frame(ax, view)
        space_ticks(ax)
        if title:
            draw_title(ax, title)
        if entries:
            draw_legend(ax, entries, style_beside(ax, entries))
    draw_image(ax, _image(codes, placement, class_map.legend, view), view)
    return ax


def save_figure(
    class_map: ClassMap,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    size: Size | None = None,
    dpi: float = 300,
    inputs: Iterable[str] = (),
    force: bool = False,
) -> None:
    """Write a class map as a figure with a legend, coordinates and a scale bar.

    Parameters
    ----------
    class_map : ClassMap
        The map. It is drawn with at most 4,200 pixels a side, and classes are never blended.
    path : str or path
        A .pdf, .svg or .png file. In the first two, text can be searched and edited.
    title : str, optional
        Text above the map.
    size : (float, float), optional
        The figure's exact width and height in inches. By default the map's longer side is
        7 inches, and the figure is as large as the labels need.
    dpi : float
        Pixels per inch of a PNG, or of the map's image within a PDF or SVG.
    inputs : iterable of str
        Files that must not be overwritten, besides the map's own.
    force : bool
        Whether to replace a file that is not a figure written by landclass.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    _check_options(path, size, dpi)
    inputs = [*inputs, *class_map.info.sources]
    require_writable({path: FIGURE}, inputs, force)
    if size is not None and suffix == ".png":
        # Matplotlib rounds down, and would make 4.1 inches at 100 dpi 409 pixels.
        size = (round(size[0] * dpi) + 1e-6) / dpi, (round(size[1] * dpi) + 1e-6) / dpi

    grid = delivery_grid(class_map.placement)
    longest = min(math.ceil(max(USUAL_MAP if size is None else size) * dpi), _MOST_PIXELS)
    codes, placement = _thinned(class_map, longest)
    entries = _entries(codes, class_map.legend)
    if suffix != ".svg":  # whose fonts are the viewer's
        _warn_of_missing_letters(path, [title or "", *(entry.name for entry in entries)])
    with canvas(1, 1, dpi=min(dpi, _MEASURING_DPI)) as figure:
        axes = lay_out(figure, View(grid), entries, title, size)
        if suffix == ".png":
            _check_png_size(figure.get_size_inches(), dpi)
        longer_side = max(inches(axes, axes.get_window_extent()).size)
        view = View(grid, min(math.ceil(longer_side * dpi), longest))
        draw_image(axes, _image(codes, placement, class_map.legend, view), view)
        with staged(path.parent, inputs) as stage:
            figure.savefig(stage / path.name, dpi=dpi, metadata=_METADATA[suffix])


def _check_options(path: Path, size: Any, dpi: float) -> None:
    if path.suffix.lower() not in FIGURE.extensions:
        raise InputError(
            f"{path}: a figure is written as .pdf, .svg or .png. "
            f"End its name with one of them, as in {path.stem or 'map'}.pdf."
        )
    lowest, highest = _DPI_RANGE
    if not lowest <= dpi <= highest:
        raise InputError(f"dpi: {dpi:g} is out of range. Give {lowest} to {highest}, such as 300.")
    if size is None:
        return
    if np.shape(size) != (2,) or not all(0 < side <= _LARGEST_INCHES for side in size):
        raise InputError(
            f"size: {size} is not a figure's width and height in inches. "
            f"Give two numbers above 0 and up to {_LARGEST_INCHES}, such as 7 and 5."
        )


def _check_png_size(size: Size, dpi: float) -> None:
    width, height = size[0] * dpi, size[1] * dpi
    if width * height > _LARGEST_PNG_PIXELS:
        raise InputError(
            f"dpi: {dpi:g} makes a picture of {width:,.0f} x {height:,.0f} pixels, past the limit "
            f"of {_LARGEST_PNG_PIXELS:,}. Lower the dpi or the size, or write a .pdf."
        )


def _warn_of_missing_letters(path: Path, texts: list[str]) -> None:
    _, missing = fonts_for("".join(texts))
    if missing:
        warnings.warn(
            f"{path}: no installed font has {listing(missing, 8)}, so boxes stand in their place. "
            "Install a font for that script, or write a .svg.",
            LandclassWarning,
            stacklevel=3,
        )


def _thinned(class_map: ClassMap, longest: int) -> tuple[np.ndarray, Placement]:
    """Pick evenly spaced pixels, at most `longest` a side: their (y, x) codes and their place."""
    grid = class_map.grid
    shape = reduced(grid.shape, longest)
    steps = grid.shape[0] / shape[0], grid.shape[1] / shape[1]
    transform = compose(grid.transform, Affine.scale(steps[1], steps[0]))
    placement = class_map.placement.on(Grid(shape, transform, grid.crs))

    if class_map.path is not None and _has_unblended_overviews(class_map.path):
        with RasterFile(class_map.path).handle() as dataset:
            return dataset.read(1, out_shape=shape).astype(np.float32), placement

    rows = ((np.arange(shape[0]) + 0.5) * steps[0]).astype(int)
    columns = ((np.arange(shape[1]) + 0.5) * steps[1]).astype(int)
    codes = np.empty(shape, np.float32)

    def store(window: Window, picked: np.ndarray) -> None:
        codes[_among(rows, columns, window)] = picked

    compute = Compute()
    windows = class_map.windows(compute, class_map.bands[:1])
    compute.each(partial(_pick, class_map, rows, columns), windows, store, "Reading the map")
    return codes, placement


def _has_unblended_overviews(path: str) -> bool:
    """Tell whether the file is as we write maps. Others' overviews may average the codes."""
    # A copy keeps our tags. GDAL blends its overviews by default, unless it has a palette.
    return MAP.describes(Path(path)) and RasterFile(path).roles[0] == ColorInterp.palette


def _among(rows: np.ndarray, columns: np.ndarray, window: Window) -> tuple[slice, slice]:
    """Find which of the sorted rows and columns lie in a window."""
    return (
        slice(*np.searchsorted(rows, (window.top, window.bottom))),
        slice(*np.searchsorted(columns, (window.left, window.right))),
    )


def _pick(scene: Scene, rows: np.ndarray, columns: np.ndarray, window: Window) -> np.ndarray:
    """Read the first band where the rows and columns cross within a window."""
    down, across = _among(rows, columns, window)
    rows, columns = rows[down], columns[across]
    picked = np.empty((len(rows), len(columns)), np.float32)
    for strip, values in scene.read_strips(window, scene.bands[:1]):
        down, across = _among(rows, columns, strip)
        crossings = np.ix_(rows[down] - strip.top, columns[across] - strip.left)
        picked[down, across] = values[0][crossings]
    return picked


def _entries(codes: np.ndarray, legend: Legend) -> list[LegendEntry]:
    unclassified = (codes == legend.unclassified).any()
    nodata = np.isnan(codes).any() or (codes == legend.nodata).any()
    return legend_entries(legend, bool(unclassified), bool(nodata))


def _image(codes: np.ndarray, placement: Placement, legend: Legend, view: View) -> np.ndarray:
    """Colour the codes, as a (y, x, RGBA) image that fills `view`."""
    unknown = ~(np.isnan(codes) | np.isin(codes, legend.values))
    if unknown.any():
        raise InputError(
            f"the map holds the value {codes[unknown][0]:g}, which is not in its legend. "
            "If it was edited, remove its LANDCLASS_LEGEND tag or its 'legend' attribute."
        )
    return class_colours(view.place(codes[None], placement)[0], legend)
