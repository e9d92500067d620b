"""Parcels from any vector file, and the scene that says which parcel each pixel belongs to."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from landclass._util.jit import compiled
from landclass._util.notes import Remark
from landclass.config.schema import ParcelsConfig
from landclass.errors import InputError, concerning, plural
from landclass.geometry.placement import Placement
from landclass.grid import Window
from landclass.maps.zones_counting import Edges, row_crossings
from landclass.scenes.scene import Reader, Scene, SceneInfo
from landclass.truth.formats import is_raster, read_frame
from landclass.truth.reading import (
    find_column,
    frame_crs,
    require_decoded,
    source_files,
    source_name,
    tidy_shapes,
)
from landclass.truth.shapes import ShapesCrs, no_overlap, to_pixels
lazy from landclass.maps.zones import reach
lazy from landclass.objects.base import OBJECT
lazy from landclass.truth.where import matching

_AT_ONCE = 20_000  # parcels


@dataclass(frozen=True)
class Placed:
    """Shapes that are brought into a scene's pixels when indexed, so that no copy is kept."""

    shapes: np.ndarray
    crs: ShapesCrs
    placement: Placement

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        return to_pixels(self.shapes[rows], self.crs, self.placement)


def batches(count: int) -> Iterator[slice]:
    """Cut so many parcels into runs, of which there is always one."""
    for start in range(0, max(count, 1), _AT_ONCE):
        yield slice(start, start + _AT_ONCE)


@dataclass(frozen=True)
class Parcels:
    """The rows of a file of parcels. Row i is object number i + 1.

    Attributes
    ----------
    frame : GeoDataFrame
        The parcels' own columns and geometry.
    crs
        Their coordinate system.
    placed : (parcels,) array of shapely geometries, or Placed
        The parcels in a scene's columns and rows.
    declared
        The column of their declared class, if they have one.
    sources
        The files that were read.
    notes
        Sentences for the user about how the rows were read.
    """

    frame: Any
    crs: ShapesCrs
    placed: np.ndarray | Placed
    declared: str | None
    sources: tuple[str, ...]
    notes: tuple[str, ...]


def read_parcels(
    config: ParcelsConfig, placement: Placement, field: str | None = None, may_miss: bool = False
) -> Parcels:
    """Read parcels, and lay them on a scene.

    Parameters
    ----------
    config, placement
        The parcels, and where the scene lies.
    field
        The column that holds the declared class if it exists, and `config` names no other.
    may_miss
        Whether to accept parcels of which none touches the scene, as in a batch.
    """
    source, notes = source_name(config.path), list[str]()
    with concerning(source):
        if is_raster(config.path):
            raise InputError(
                "is a raster, but parcels are polygons. Make some with `landclass vectorise`."
            )
        frame = read_frame(config.path, config.layer, config.encoding, config.crs)
        columns = [column for column in frame.columns if column != frame.geometry.name]
        if frame is not config.path:
            undecoded = frame.attrs.get("undecoded", ())
            for column in undecoded:  # every column is written out again
                require_decoded(undecoded, column, columns, config.where, config.encoding)
        if config.where:
            chosen = matching(frame[columns], config.where)
            counts = f"{chosen.sum():,} of {plural(len(frame), 'parcel')}"
            notes.append(Remark(f"{os.path.basename(source)}: 'where' kept {counts}."))
            frame = frame[chosen]
        declared = field if field in columns else None
        if config.declared:
            declared = find_column(config.declared, columns)

        shapes, crs = tidy_shapes(frame), frame_crs(frame, config.crs)
        if not (shapely.area(shapes) > 0).any():
            raise InputError("holds no polygon. Give a file with one for each parcel.")
        placed = Placed(shapes, crs, placement)
        touches = any(reach(placed[some], placement) for some in batches(len(placed)))
        if not touches and not may_miss:
            raise no_overlap(shapes, crs, placement)
    return Parcels(frame, crs, placed, declared, tuple(source_files(config.path)), tuple(notes))


class ParcelScene(Scene):
    """The number of the parcel that holds each pixel's centre.

    Where parcels overlap, the smallest has the pixel, and of equal ones the first.
    """

    def __init__(
        self, placed: np.ndarray | Placed, like: Scene, sources: Sequence[str] = ()
    ) -> None:
        info = SceneInfo(like.info.name, (OBJECT,), sources=tuple(sources)).at(like.placement)
        super().__init__(like.grid, (OBJECT,), info, like.block, value_bytes=8)
        self.count = len(placed)
        self._edges, self._areas = _edges_and_areas(placed)

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        touching = self._edges.touching(window)
        smallest_first = touching[np.argsort(self._areas[touching], kind="stable")]
        numbers = np.full(window.shape, np.nan)
        ends, first = self._edges.ends, self._edges.first
        _paint(numbers, window.top, window.left, ends, first, smallest_first[::-1].copy())
        return lambda part: numbers[None, *part.within(window)].copy()


def _edges_and_areas(placed: np.ndarray | Placed) -> tuple[Edges, np.ndarray]:
    """Take the parcels apart in batches, since that copies each of them three times."""
    ends, counts, bounds, areas = [], [], [], []
    for some in batches(len(placed)):
        shapes = placed[some]
        edges = Edges.of(shapes)
        ends.append(edges.ends)
        counts.append(np.diff(edges.first))
        bounds.append(edges.bounds)
        areas.append(shapely.area(shapes))
    first = np.cumsum(np.concatenate([[0], *counts]))
    return Edges(np.vstack(ends), first, np.vstack(bounds)), np.concatenate(areas)


@compiled
def _paint(
    numbers: np.ndarray, top: int, left: int, ends: np.ndarray, first: np.ndarray, order: np.ndarray
) -> None:
    height, width = numbers.shape
    for parcel in order:
        crossings = row_crossings(ends[first[parcel] : first[parcel + 1]], top, left, height, width)
        # Along a row, an outline is entered and left in turn.
        for pair in range(0, len(crossings) - 1, 2):
            row, start = divmod(crossings[pair], width + 1)
            for column in range(start, crossings[pair + 1] - row * (width + 1)):
                numbers[row, column] = parcel + 1
