"""The pixel-centre rule, for many polygons at once."""

import math
from collections.abc import Iterator

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from landclass.grid import Window

#: The row, the column and the polygon's index of each of some pixels.
type Claims = tuple[np.ndarray, np.ndarray, np.ndarray]

_SHEET = 1024  # pixels a side
_MARGIN = 2  # pixels beyond the grid, past which a polygon's extent does not matter
# Like a real map, so that a centre exactly on an edge falls to the same side as in GDAL.
_NORTH_UP = Affine(1, 0, 0, 0, -1, _SHEET)


def centres_inside(polygons: np.ndarray, whole: Window, step: int = 1) -> Iterator[Claims]:
    """Find the pixels whose centres lie in each polygon. The polygons may overlap.

    A call to GDAL costs more than a small polygon does, so those are laid side by side on sheets
    and burnt together.

    Parameters
    ----------
    polygons
        Shapes in pixel coordinates.
    whole
        The window of the whole grid.
    step
        Only rows and columns that are multiples of this count.

    Yields
    ------
    rows, columns, owners : (pixels,) int arrays
        A batch of pixels, each with the index of its polygon.
    """
    if step > 1:
        polygons = shapely.transform(polygons, lambda xy: (xy - 0.5) / step + 0.5)
        whole = Window(*(math.ceil(edge / step) for edge in whole))
    low, high = -_MARGIN, max(whole) + _MARGIN
    bounds = shapely.bounds(polygons).clip(low, high)
    left, top, right, bottom = bounds.T
    edges = np.floor(top), np.floor(left), np.ceil(bottom), np.ceil(right)
    boxes = np.column_stack(edges).astype(int)
    heights, widths = (boxes[:, 2:] - boxes[:, :2]).T
    is_small = np.maximum(heights, widths) <= _SHEET // 4
    is_unclipped = ((bounds > low) & (bounds < high)).all(axis=1)
    on_sheet = is_small & is_unclipped

    def burn(owners: np.ndarray, shifts: np.ndarray, shape: tuple[int, int]) -> Claims:
        """Burn polygons on one sheet, each moved by its (rows, columns) in `shifts`."""
        vertices = shapely.get_num_coordinates(polygons[owners])
        moves = np.repeat(shifts[:, ::-1], vertices, axis=0)
        placed = shapely.transform(
            polygons[owners], lambda xy: (xy + moves) * (1, -1) + (0, _SHEET)
        )
        numbered = zip(placed, range(1, len(owners) + 1))
        sheet = rasterize(numbered, shape, transform=_NORTH_UP, dtype=np.int32)
        rows, columns = sheet.nonzero()
        which = sheet[rows, columns] - 1
        rows = rows - shifts[which, 0]
        columns = columns - shifts[which, 1]
        on_grid = (rows >= 0) & (rows < whole.bottom) & (columns >= 0) & (columns < whole.right)
        return rows[on_grid] * step, columns[on_grid] * step, owners[which[on_grid]]

    tallest_first = np.argsort(-heights[on_sheet], kind="stable")
    small = np.flatnonzero(on_sheet)[tallest_first]
    for members, corners, height in _sheets(heights[small], widths[small]):
        owners = small[members]
        yield burn(owners, corners - boxes[owners, :2], (height, _SHEET))
    for index in np.flatnonzero(~on_sheet):
        for tile in Window(*boxes[index]).clipped(whole).tiles(_SHEET, _SHEET):
            yield burn(np.array([index]), np.array([[-tile.top, -tile.left]]), tile.shape)


def _sheets(heights: np.ndarray, widths: np.ndarray) -> Iterator[tuple[list[int], np.ndarray, int]]:
    """Lay boxes side by side on shelves. Yield each sheet's members, their corners and height."""
    members: list[int] = []
    corners: list[tuple[int, int]] = []
    top = left = bottom = 0
    for at, (height, width) in enumerate(zip(heights.tolist(), widths.tolist())):
        if left + width > _SHEET:
            top, left = bottom, 0
        if top > _SHEET:
            yield members, np.array(corners), bottom
            members, corners = [], []
            top = bottom = 0
        members.append(at)
        corners.append((top, left))
        left += width
        bottom = max(bottom, top + height)
    if members:
        yield members, np.array(corners), bottom
