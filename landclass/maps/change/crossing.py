"""One pass over several maps, which counts their transitions and writes the change map."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from landclass._util.jit import compiled
from landclass.engine.compute import Compute
from landclass.errors import concerning
from landclass.geometry.areas import PixelAreas
from landclass.grid import Grid, Window
from landclass.legend import MAX_CODE
from landclass.maps.change.ground import aligned, no_common_ground
from landclass.maps.change.transitions import NODATA, Transitions
from landclass.maps.class_map import ClassMap
from landclass.maps.coverage import tally
from landclass.outputs.draft import Draft
from landclass.outputs.layout import Layout
from landclass.outputs.sidecars import write_sidecars
from landclass.outputs.tiles import Cuttings, Tiler

#: The position of a pixel that is unclassified or nodata.
NO_CLASS = 255
#: The positions in a mask of change.
UNCHANGED, CHANGED = 0, 1
_UNKNOWN = -1
_THUMBNAIL_SIDE = 700  # pixels
_WORKING_BYTES = 4  # for each pixel of a window, besides the maps' own


class Member:
    """A map on the common grid, read as positions in the shared legend.

    `positions` gives the shared position of each of the map's own classes.
    """

    def __init__(
        self, class_map: ClassMap, title: str, positions: Sequence[int], grid: Grid
    ) -> None:
        self.class_map, self.title = class_map, title
        with concerning(title):
            self.scene = aligned(class_map, grid)
        self._table = np.full(MAX_CODE + 1, _UNKNOWN, np.int16)
        self._table[class_map.legend.values] = [*positions, NO_CLASS, NO_CLASS]

    def read(self, window: Window) -> np.ndarray:
        """Read a window as a (y, x) array of uint8 positions."""
        positions = np.empty(window.shape, np.uint8)
        for strip, values in self.scene.read_strips(window, self.scene.bands[:1]):
            found = np.empty(strip.shape, np.uint8)
            if not _find_positions(values.ravel(), self._table, found.ravel()):
                with concerning(self.title):
                    self.class_map.positions(values)  # it names the stray value
            positions[strip.within(window)] = found
        return positions


@dataclass(frozen=True)
class Crossing:
    """What one pass found. The axis of length 2 holds pixels, then hectares."""

    #: (2, from, to): from the first map to the last.
    overall: np.ndarray
    #: (maps - 1, 2, from, to): from each map to the next.
    steps: np.ndarray
    #: (maps, 2): where each map has a class but is not compared.
    unshared: np.ndarray
    #: (2,): where the first and the last map differ although the mask shows no change.
    rejected: np.ndarray
    #: (maps, y, x): the positions of every `thumbnail_step`-th pixel, and (y, x) its code.
    thumbnails: np.ndarray
    change_thumbnail: np.ndarray
    thumbnail_step: int


class _Counts(NamedTuple):
    """A window's share of the totals. Only the cells that are not zero are kept."""

    cells: np.ndarray
    totals: np.ndarray


class _Crosser:
    """Compares the maps in one window. It runs on the workers."""

    def __init__(self, members: Sequence[Member], mask: Member | None, codes: np.ndarray) -> None:
        self.members, self.mask = members, mask
        self.grid = members[0].scene.grid
        self.areas = PixelAreas(self.grid)
        self.step = math.ceil(max(self.grid.shape) / _THUMBNAIL_SIDE)
        self.classes = len(codes)
        #: The code of each cell of the matrix, and last of a pixel that is left out.
        self.codes = np.append(codes, NODATA).astype(codes.dtype)

    def __call__(self, tiler: Tiler, window: Window) -> tuple[Cuttings, np.ndarray, _Counts]:
        """Give a window's codes as tiles, its part of the thumbnails, and its counts."""
        maps = [member.read(window) for member in self.members]
        thumbnails = [self._thinned(positions, window) for positions in maps]
        is_common = np.logical_and.reduce([positions != NO_CLASS for positions in maps])
        is_rejected = np.zeros(window.shape, bool)
        if self.mask is not None:
            mask = self.mask.read(window)
            is_common &= mask != NO_CLASS
            is_held = is_common & (mask == UNCHANGED)
            is_rejected = is_held & (maps[0] != maps[-1])
            for later in maps[1:]:
                np.copyto(later, maps[0], where=is_held)

        cells = self._cells(maps[0], maps[-1], is_common)
        totals = [self._matrix(cells, window)]
        if len(maps) > 2:
            for before, after in pairwise(maps):
                totals.append(self._matrix(self._cells(before, after, is_common), window))
        for positions in maps:
            totals.append(self._size((positions != NO_CLASS) & ~is_common, window))
        totals.append(self._size(is_rejected, window))

        codes = np.empty(window.shape, self.codes.dtype)
        _look_up(cells.ravel(), self.codes, codes.ravel())
        joined = np.concatenate(totals, axis=1)
        present = np.flatnonzero(joined[0])
        small = np.stack([*thumbnails, self._thinned(codes, window)])
        return tiler.cut(window, codes[None]), small, _Counts(present, joined[:, present])

    def shrunk(self, window: Window) -> Window:
        """Find the thumbnails' pixels that lie in a window."""
        return Window(*(math.ceil(edge / self.step) for edge in window))

    def summed(self, counts: Sequence[_Counts], thumbnails: np.ndarray) -> Crossing:
        """Add up the counts of all windows, and take them apart as `__call__` joined them."""
        maps, classes = len(self.members), self.classes
        matrix_count = maps if maps > 2 else 1
        matrix_cells = matrix_count * classes**2
        totals = np.zeros((2, matrix_cells + maps + 1))
        for part in counts:
            totals[:, part.cells] += part.totals
        if self.areas.uniform is not None:
            totals[1] = totals[0] * self.areas.uniform
        matrices = totals[:, :matrix_cells].reshape(2, -1, classes, classes).swapaxes(0, 1)
        return Crossing(
            overall=matrices[0],
            steps=matrices[1:] if maps > 2 else matrices,
            unshared=totals[:, matrix_cells:-1].T,
            rejected=totals[:, -1],
            thumbnails=thumbnails[:-1],
            change_thumbnail=thumbnails[-1],
            thumbnail_step=self.step,
        )

    def _thinned(self, values: np.ndarray, window: Window) -> np.ndarray:
        step = self.step
        return values[-window.top % step :: step, -window.left % step :: step].astype(np.uint16)

    def _cells(self, before: np.ndarray, after: np.ndarray, is_common: np.ndarray) -> np.ndarray:
        cells = np.empty(before.shape, np.uint16)
        _pair(before.ravel(), after.ravel(), is_common.ravel(), self.classes, cells.ravel())
        return cells

    def _matrix(self, cells: np.ndarray, window: Window) -> np.ndarray:
        size = self.classes**2
        return tally(cells, window, size + 1, self.areas)[:, :size]

    def _size(self, chosen: np.ndarray, window: Window) -> np.ndarray:
        """Give the (2, 1) pixels and, where pixels differ in area, hectares that are chosen."""
        pixels, hectares = np.count_nonzero(chosen), 0.0
        if pixels and self.areas.uniform is None:
            hectares = self.areas(window)[chosen].sum()
        return np.array([[pixels], [hectares]])


def write_change_map(
    members: Sequence[Member],
    mask: Member | None,
    transitions: Transitions,
    path: Path,
    compute: Compute,
) -> Crossing:
    """Compare the maps and write their change map, into a folder that nobody else sees yet.

    With a `mask`, ground that it shows as unchanged keeps the class of the first map.
    """
    crosser = _Crosser(members, mask, transitions.codes)
    grid, everything = crosser.grid, [*members, *filter(None, [mask])]
    lead = next((member for member in members if member.scene.aligned), members[0])
    shape = lead.scene.window_shape(compute, extra_bytes=len(everything) + _WORKING_BYTES)
    windows = list(grid.window.tiles(*shape))
    small = crosser.shrunk(grid.window)
    thumbnails = np.empty((len(members) + 1, *small.shape), np.uint16)
    counts = {}

    # The legend lists the transitions that occur, so the draft gets it only after the pass.
    bare = Layout(["class"], transitions.codes.dtype, NODATA, palette={NODATA: (0, 0, 0, 0)})
    tiler = Tiler(grid.shape, bare, shape)
    with closing(Draft(path, grid, tiler, compute.cores)) as draft:

        def store(window: Window, result: tuple[Cuttings, np.ndarray, _Counts]) -> None:
            cuttings, thinned, counts[window] = result
            thumbnails[:, *crosser.shrunk(window).within(small)] = thinned
            draft.add(cuttings)

        compute.each(partial(crosser, tiler), windows, store, "Comparing")
        crossing = crosser.summed([counts[window] for window in windows], thumbnails)
        pixels, _ = crossing.overall
        if not pixels.any():
            raise no_common_ground([member.title for member in everything])
        legend = transitions.legend(pixels)
        footprints = [*member.class_map.footprints for member in members]
        draft.publish(ClassMap(lead.scene, legend, footprints).layout)

    by_code = np.bincount(transitions.codes.ravel(), pixels.ravel(), MAX_CODE + 1)
    write_sidecars(path, legend, by_code[legend.values].astype(int))
    return crossing


@compiled
def _find_positions(values: np.ndarray, table: np.ndarray, out: np.ndarray) -> bool:
    """Look up float codes in `table`, with `NO_CLASS` for NaN. Tell whether all were in it."""
    all_known = True
    for at in range(len(values)):
        value = values[at]
        if value >= 0 and value <= MAX_CODE:
            code = np.uint32(value)
            position = table[code]
            all_known &= (position != _UNKNOWN) & (code == value)
            out[at] = position
        else:
            all_known &= np.isnan(value)
            out[at] = NO_CLASS
    return all_known


@compiled
def _pair(
    before: np.ndarray, after: np.ndarray, is_common: np.ndarray, classes: int, out: np.ndarray
) -> None:
    """Give each pixel its cell of the matrix, row by row, or one more if it is left out."""
    width, left_out = np.uint16(classes), np.uint16(classes * classes)
    for at in range(len(out)):
        cell = np.uint16(before[at] * width + after[at])
        out[at] = cell if is_common[at] else left_out


@compiled
def _look_up(cells: np.ndarray, codes: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(cells)):
        out[at] = codes[cells[at]]
