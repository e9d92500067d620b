"""Consecutive numbers for objects whose own numbers have gaps, so that they can index a table."""

from collections.abc import Sequence

import numpy as np

from landclass.engine.compute import Compute
from landclass.grid import Window
from landclass.objects.base import OBJECT, read_numbers
from landclass.objects.members import members
from landclass.scenes.scene import Reader, Scene, Stage
from landclass.scenes.spill import Spill

_CELL = 1024, 1024


class Renumbered(Stage):
    """A scene of objects, numbered from 1 to `count` in the order of their own numbers."""

    def __init__(self, source: Scene, compute: Compute) -> None:
        super().__init__(source)
        self.bands = (OBJECT,)
        self.halo = 0
        # Objects are read in several passes, and are expensive to find.
        self._spill = Spill(self.grid.shape, _CELL, 1, np.dtype(source.info.dtype))
        cells = list(self.grid.window.tiles(*_CELL))
        found = compute.map(self._present, cells, "Finding objects")
        self._own_numbers = np.sort(np.concatenate([[0], members(np.concatenate(found))[0]]))
        self.count = len(self._own_numbers) - 1

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        present, member = self._members(window)
        # The member of a pixel in no object counts from the end.
        numbers = np.append(np.searchsorted(self._own_numbers, present), np.nan)[member]
        return lambda part: numbers[:, *part.within(window)].copy()

    def _present(self, window: Window) -> np.ndarray:
        return self._members(window)[0]

    def _members(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        return members(self._spill.read(window, self._fetch))

    def _fetch(self, cell: Window) -> np.ndarray:
        return read_numbers(self.source, cell)[None].astype(self.source.info.dtype)
