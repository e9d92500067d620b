"""A scene's thumbnail as layers of the viewer, on the grid of its map."""

import base64
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from landclass.geometry.placement import Placement
from landclass.geometry.warp import Warp
from landclass.grid import Grid, Window
from landclass.report.thumbnail import Thumbnail, thinned, thumbnail_step
from landclass.report.viewer_tiles import tile_array
from landclass.report.views import encoded, moved, stretch_limits, stretched
from landclass.scenes.scene import Scene
from landclass.series.scene import Series

FULL_CONFIDENCE = 100
_NO_CONFIDENCE = 255
_CLOSE_UP_REACH = 96  # pixels
_MOST_CLOSE_UPS = 12
#: A file whose blocks are wider is decoded far beyond a close-up, so it gets only a few.
_WIDE_BLOCK, _FEW_CLOSE_UPS = 2048, 3


def as_percent(confidence: np.ndarray) -> np.ndarray:
    """Turn probabilities into bytes from 0 to `FULL_CONFIDENCE`, and NaN into a higher one."""
    return np.fmin(np.rint(FULL_CONFIDENCE * confidence), _NO_CONFIDENCE).astype(np.uint8)


def thumbnail_layers(
    thumbnail: Thumbnail, grid: Grid, close_ups: Sequence[Sequence[float]]
) -> dict[str, Any]:
    """Give the image, the outliers and any confidence. `close_ups` are (x, y) on the map."""
    step = thumbnail_step(grid)
    onto_map = partial(moved, placement=thumbnail.placement, grid=thinned(grid, step))
    colours = onto_map(thumbnail.colours)
    limits = stretch_limits(colours)
    pictures = [_picture(stretched(colours, limits), grid.window, step)]
    if thumbnail.step > 1:
        for window in _windows_around(close_ups, grid, thumbnail.source):
            image = stretched(_read_colours(thumbnail, grid, window), limits)
            pictures.append(_picture(image, window, 1))

    is_outlier = onto_map(thumbnail.outliers[None])[0] == 1
    layers = {"pictures": pictures, "outliers": tile_array(is_outlier, 1, step)}
    if thumbnail.confidence is not None:
        percent = as_percent(onto_map(thumbnail.confidence[None])[0])
        # A warp takes the nearest of the thumbnail's pixels, which may not be the map's own.
        is_exact = thumbnail.step == 1 or thumbnail.source.placement == Placement(grid)
        layers["confidence"] = tile_array(percent, _NO_CONFIDENCE, step) | {"exact": is_exact}
    return layers


def _picture(image: np.ndarray, window: Window, step: int) -> dict[str, Any]:
    url = f"data:image/jpeg;base64,{base64.b64encode(encoded(image)).decode()}"
    return {"url": url, "step": step, "column": window.left, "row": window.top}


def _windows_around(places: Sequence[Sequence[float]], grid: Grid, source: Scene) -> list[Window]:
    if isinstance(source, Series):  # each would read all dates again
        return []
    windows = []
    for x, y in places:
        column, row = map(int, grid.to_pixel(np.array(x), np.array(y)))
        windows.append(
            Window(row, column, row + 1, column + 1).padded(_CLOSE_UP_REACH, grid.window)
        )
    most = _FEW_CLOSE_UPS if source.block[1] > _WIDE_BLOCK else _MOST_CLOSE_UPS
    return [window for window in windows if window.size][:most]


def _read_colours(thumbnail: Thumbnail, grid: Grid, window: Window) -> np.ndarray:
    """Read the (3, y, x) colour bands under a window of the map."""
    source, bands = thumbnail.source, list(dict.fromkeys(thumbnail.bands))
    warp = Warp(source.placement, Placement(grid))
    values = warp.resample(window, lambda part: source.load(part, bands)(part), len(bands))
    return values[[bands.index(band) for band in thumbnail.bands]]
