"""Finding the shapes of a large file that lie near one scene, without visiting the others."""

import numpy as np
import shapely
from rasterio.crs import CRS

from landclass.errors import InputError
from landclass.geometry.placement import TURN, Placement
from landclass.truth.shapes import ShapesCrs

# Of a scene's size. It exceeds the margin beyond which `to_pixels` cuts shapes off.
_MARGIN = 0.06
# Degrees of longitude. For a wider scene, `to_pixels` cuts nothing off.
_CONTINENTAL = 90
#: Of parcels or zones, a scene of a batch lists no more than this many that lie far from it.
MOST_DISTANT_ROWS = 1000


class ShapeIndex:
    """A spatial index of an array of shapes.

    Examples
    --------
    >>> from affine import Affine
    >>> from landclass.grid import Grid
    >>> utm = CRS.from_epsg(32617)
    >>> scene = Placement(Grid((100, 100), Affine(10, 0, 0, 0, -10, 1000), utm))
    >>> ShapeIndex(shapely.points([[5000, 500], [500, 500]])).near(scene, utm).tolist()
    [1]
    """

    def __init__(self, shapes: np.ndarray) -> None:
        self._tree = shapely.STRtree(shapes)
        self._count = len(shapes)
        west, south, east, north = shapely.bounds(shapes).T
        #: The positions of the shapes that reach farthest in each direction.
        self.outermost = np.zeros(0, int)
        if len(self._tree):
            ends = np.nanargmin(west), np.nanargmin(south), np.nanargmax(east), np.nanargmax(north)
            self.outermost = np.unique(ends)
        # In degrees, these may run either way round the globe, or ring a pole.
        self._wide = np.flatnonzero(east - west > TURN / 2)

    def near(self, placement: Placement, crs: ShapesCrs) -> np.ndarray:
        """List in order the positions of all shapes that may touch a scene, and of a few more.

        `crs` is the system of the shapes. If that cannot tell where the scene lies, all are listed.
        """
        every = range(self._count)
        if not isinstance(crs, CRS) or placement.crs is None:
            return np.array(every, int)
        try:
            if _has_no_simple_outline(placement, crs):
                return np.array(every, int)
            west, south, east, north = placement.bounds(crs)
        except InputError:
            return np.array(every, int)

        margin = _MARGIN * max(east - west, north - south)
        west, south, east, north = west - margin, south - margin, east + margin, north + margin
        if not crs.is_geographic:
            return np.sort(self._tree.query(shapely.box(west, south, east, north)))
        turns = TURN * np.arange(-2, 3)  # a longitude may be counted in several ways
        _, found = self._tree.query(shapely.box(west + turns, south, east + turns, north))
        return np.union1d(found, self._wide)

    def worth_listing(self, placement: Placement, crs: ShapesCrs) -> np.ndarray:
        """Choose the rows for a scene's table: all, unless very many are far from it."""
        near = self.near(placement, crs)
        if self._count - len(near) <= MOST_DISTANT_ROWS:
            return np.arange(self._count)
        return near if len(near) else self.outermost[:1]  # a table is never empty


def _has_no_simple_outline(placement: Placement, crs: CRS) -> bool:
    """Tell whether a scene is too wide, or too near a pole, for a rectangle in `crs` to hold it."""
    assert placement.crs is not None
    if not placement.crs.is_geographic:
        return crs.is_geographic and bool(placement.poles())
    west, _, east, _ = placement.bounds()
    return crs.is_projected and east - west > _CONTINENTAL
