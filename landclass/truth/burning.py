"""The pixel-centre rule, for many polygons at once."""

from collections.abc import Iterator

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from landclass.grid import Window

Claims = tuple[np.ndarray, np.ndarray, np.ndarray]

_SHEET = 1024
# Like a real map, so that a centre exactly on an edge falls to the same side as in GDAL.
_NORTH_UP = Affine(1, 0, 0, 0, -1, _SHEET)


def centres_inside(polygons: np.ndarray, whole: Window, step: int = 1) -> Iterator[Claims]:
    """Rows, columns and polygon numbers, for polygons in pixel coordinates, which may overlap.

    Only rows and columns that are multiples of `step` count. A call to GDAL costs more than a
    small polygon does, so those are laid side by side on sheets and burnt together.
    """
    if step > 1:
        polygons = shapely.transform(polygons, lambda xy: (xy - 0.5) / step + 0.5)
        whole = Window(*(-(-edge // step) for edge in whole))
    bounds = shapely.bounds(polygons).clip(-2, max(whole) + 2)
    boxes = np.c_[np.floor(bounds[:, 1::-1]), np.ceil(bounds[:, :1:-1])].astype(int)
    heights, widths = (boxes[:, 2:] - boxes[:, :2]).T
    on_sheet = (
        (np.maximum(heights, widths) <= _SHEET // 4)
        & (bounds > -2).all(axis=1)
        & (bounds < max(whole) + 2).all(axis=1)
    )

    def found(owner: np.ndarray, shifts: np.ndarray, shape: tuple[int, int]) -> Claims:
        moved = np.repeat(shifts[:, ::-1], shapely.get_num_coordinates(polygons[owner]), axis=0)
        placed = shapely.transform(polygons[owner], lambda xy: (xy + moved) * (1, -1) + (0, _SHEET))
        sheet = rasterize(
            zip(placed, range(1, len(owner) + 1)), shape, transform=_NORTH_UP, dtype=np.int32
        )
        rows, columns = sheet.nonzero()
        which = sheet[rows, columns] - 1
        rows, columns = rows - shifts[which, 0], columns - shifts[which, 1]
        on = (rows >= 0) & (rows < whole.bottom) & (columns >= 0) & (columns < whole.right)
        return rows[on] * step, columns[on] * step, owner[which[on]]

    small = np.flatnonzero(on_sheet)[np.argsort(-heights[on_sheet], kind="stable")]
    for members, corners, height in _sheets(heights[small], widths[small]):
        owner = small[members]
        yield found(owner, corners - boxes[owner, :2], (height, _SHEET))
    for at in np.flatnonzero(~on_sheet):
        for tile in Window(*boxes[at]).clipped(whole).tiles(_SHEET, _SHEET):
            yield found(np.array([at]), -np.array([tile[:2]]), tile.shape)


def _sheets(heights: np.ndarray, widths: np.ndarray) -> Iterator[tuple[list[int], np.ndarray, int]]:
    """Shelves of boxes, tallest first: each sheet's members, their corners, and its height."""
    members: list[int] = []
    corners: list[tuple[int, int]] = []
    top = left = bottom = 0
    for at, (height, width) in enumerate(zip(heights.tolist(), widths.tolist())):
        if left + width > _SHEET:
            top, left = bottom, 0
        if top > _SHEET:
            yield members, np.array(corners), bottom
            members, corners, top, bottom = [], [], 0, 0
        members.append(at)
        corners.append((top, left))
        left, bottom = left + width, max(bottom, top + height)
    if members:
        yield members, np.array(corners), bottom
