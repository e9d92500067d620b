"""A run's map.png: the map with its legend, scale bar and coordinates."""

import numpy as np

from landclass.legend import Legend
from landclass.report.canvas import canvas, encode
from landclass.report.map_drawing import draw_image, legend_entries
from landclass.report.map_layout import lay_out
from landclass.report.views import View

_DPI = 150


def map_picture(
    image: np.ndarray, view: View, legend: Legend, pixels: np.ndarray, title: str
) -> bytes:
    """Draw a map as a PNG file.

    `image` is the (y, x, RGBA) map in `view`. `pixels` counts the map by
    legend position: the classes, then unclassified and nodata.
    """
    *_, unclassified, nodata = pixels
    entries = legend_entries(legend, unclassified > 0, nodata > 0)
    with canvas(1, 1, dpi=_DPI) as figure:
        axes = lay_out(figure, view, entries, title)
        draw_image(axes, image, view)
        return encode(figure, _DPI)
