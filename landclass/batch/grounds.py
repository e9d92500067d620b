"""Which scenes of a pool have training pixels near one scene's test data."""

import hashlib
from collections import defaultdict
from typing import Any

import numpy as np
import shapely

from landclass.geometry.placement import Placement
from landclass.truth.footprint import Ground
from landclass.truth.shape_index import ShapeIndex

_SLACK_PIXELS = 2


class Grounds:
    """The training pixels of a pool's scenes, by where they lie. `reach` is in their pixels."""

    def __init__(self, grounds: list[Ground], reach: float) -> None:
        by_crs: dict[Any, dict[Any, Ground]] = defaultdict(dict)
        self._anywhere = []
        for pixels, placement in grounds:
            if placement.control:  # a fit says nothing far from its points
                self._anywhere.append((pixels, placement))
                continue
            # The years of one place often have the very same ground.
            content = np.array([pixels.row, pixels.column, pixels.label, pixels.patch, pixels.step])
            key = placement.grid, hashlib.sha256(content.data).digest()
            by_crs[placement.crs].setdefault(key, (pixels, placement))
        self._groups = []
        for crs, group in by_crs.items():
            members = list(group.values())
            outlines = np.array([_outline(ground, reach) for ground in members])
            self._groups.append((crs, members, ShapeIndex(outlines)))

    def near(self, placement: Placement) -> list[Ground]:
        """List the grounds that may be within reach of a map."""
        found = list(self._anywhere)
        for crs, members, index in self._groups:
            found += [members[at] for at in index.near(placement, crs)]
        return found


def _outline(ground: Ground, reach: float) -> shapely.Geometry:
    """Draw a rectangle on the map that holds some pixels and all within their reach."""
    pixels, placement = ground
    margin = reach + pixels.step.max() + _SLACK_PIXELS
    columns = pixels.column.min() - margin, pixels.column.max() + margin
    rows = pixels.row.min() - margin, pixels.row.max() + margin
    x, y = placement.to_map(*np.meshgrid(columns, rows))
    return shapely.box(x.min(), y.min(), x.max(), y.max())
