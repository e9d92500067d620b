"""How many pixels and hectares each class of a map covers."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from landclass._util.jit import compiled
from landclass.geometry.areas import PixelAreas
from landclass.grid import Grid, Window
from landclass.legend import UNCLASSIFIED_COLOUR, Legend
from landclass.outputs.writer import Piece, Reducer


@dataclass(frozen=True)
class Coverage:
    """Pixels and hectares by legend position: the classes, then unclassified, then nodata."""

    pixels: np.ndarray
    hectares: np.ndarray

    @classmethod
    def of(cls, totals: np.ndarray, areas: PixelAreas) -> Coverage:
        """Take the (2, positions) totals that `tally` gives."""
        pixels, hectares = totals
        if areas.uniform is not None:
            hectares = pixels * areas.uniform
        return cls(pixels.astype(int), hectares)

    @property
    def is_empty(self) -> bool:
        """Whether every pixel is nodata."""
        return bool(self.pixels[-1] == self.pixels.sum())

    def entries(self, legend: Legend) -> list[dict[str, Any]]:
        """Describe each position as the `mapped` list of `run.json` does."""
        names = [*legend.names, "unclassified", "nodata"]
        colours = [*(item.colour for item in legend), UNCLASSIFIED_COLOUR, None]
        keys = "code", "name", "colour", "pixels", "hectares"
        rows = zip(legend.values, names, colours, self.pixels, self.hectares)
        return [dict(zip(keys, row)) for row in rows]


def coverage_reducer(legend: Legend, grid: Grid) -> Reducer:
    """Make the reducer that gives the `Coverage` of a map while it is written."""
    areas = PixelAreas(grid)
    return Reducer(
        partial(_tally_piece, legend.values, areas),
        lambda totals: Coverage.of(np.sum(totals, axis=0), areas),
    )


def _tally_piece(wanted: np.ndarray, areas: PixelAreas, piece: Piece) -> np.ndarray:
    codes = piece.stored[0]
    return tally(codes, piece.window, np.iinfo(codes.dtype).max + 1, areas)[:, wanted]


def tally(values: np.ndarray, window: Window, size: int, areas: PixelAreas) -> np.ndarray:
    """Count a window's whole numbers below `size`.

    Returns
    -------
    (2, size)
        The pixels of each value and, where pixels differ in area, its hectares.
    """
    counts = np.zeros((4, size), np.int32)
    _count(values.ravel(), counts)
    totals = np.zeros((2, size))
    totals[0] = counts.sum(axis=0)
    if areas.uniform is None:
        totals[1] = np.bincount(values.ravel(), areas(window).ravel(), size)
    return totals


@compiled
def _count(values: np.ndarray, counts: np.ndarray) -> None:
    """Count into four rows in turn, since equal neighbours would wait on each other in one."""
    for at in range(len(values)):
        counts[at & 3, values[at]] += 1
