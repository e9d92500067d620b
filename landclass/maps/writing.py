"""Classifying a scene window by window, and writing the map."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from landclass._util.jit import compiled
from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.geometry.areas import PixelAreas
from landclass.geometry.placement import Placement
from landclass.geometry.warp import Warp
from landclass.grid import Grid, Shape, Window
from landclass.legend import UNCLASSIFIED_COLOUR, Legend
from landclass.maps.planes import ASIDE, Aside, Piece, Planes, write_planes
from landclass.models.model import Model
from landclass.models.predictor import INDEX, require_able
from landclass.outputs.geotiff import Layout
from landclass.outputs.sidecars import map_layout, write_sidecars
from landclass.report.thumbnail import Glimpse
from landclass.scenes.scene import Scene
from landclass.workflow.record import Stopwatch

CLASSES = "classes"
FOOTPRINT_TAG = "LANDCLASS_FOOTPRINTS"
EXTRAS = "confidence", "probabilities", "distance"


@compiled
def _look_up(table: np.ndarray, index: np.ndarray, out: np.ndarray) -> None:
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            out[y, x] = table[index[y, x]]


@compiled
def _count(values: np.ndarray, counts: np.ndarray) -> None:
    """Into four rows in turn, since neighbours are mostly equal and would wait on each other."""
    for at in range(len(values)):
        counts[at & 3, values[at]] += 1


def with_footprints(layout: Layout, footprints: Iterable[str]) -> Layout:
    """Add to a map's tags what its models were trained on, each as JSON."""
    if not (text := ", ".join(footprints)):
        return layout
    return replace(layout, tags={**layout.tags, FOOTPRINT_TAG: f"[{text}]"})


class Classified(Planes):
    """The map on the scene's own pixels, with any of confidence, probabilities and distance."""

    def __init__(
        self, scene: Scene, model: Model, extras: Sequence[str] = (), glimpse: Glimpse | None = None
    ) -> None:
        require_able(model.classifier, model.predictor.spatial, extras)
        self.extras, self.glimpse = extras, glimpse
        self.scene, self.model = scene, model
        names = [model.legend.names[at] for at in model.trained]
        layouts = {
            extra: Layout(
                names if extra == "probabilities" else [extra], np.dtype(np.float32), np.nan
            )
            for extra in extras
        }
        footprints = [json.dumps(model.footprint.to_dict())] if model.footprint else []
        classes = with_footprints(map_layout(model.legend), footprints)
        super().__init__(scene.grid, {CLASSES: classes, **layouts})
        self._values = model.legend.values[model.positions]

    def window_shape(self, compute: Compute) -> Shape:
        predictor = self.model.predictor
        held = 4 * len(self.model.trained) * predictor.keeps_probabilities(self.extras) + 8 * bool(
            predictor.spatial.label_reach
        )
        return self.scene.window_shape(
            compute, extra_bytes=max(self.pixel_bytes + 2, held), halo=predictor.spatial.reach
        )

    def compute(self, window: Window) -> Piece:
        predictor = self.model.predictor
        read = predictor.load(self.glimpse.scene if self.glimpse else self.scene, window)
        piece = predictor.label(
            self.scene, lambda part: read(part)[: len(self.scene.bands)], window, self.extras
        )
        if self.glimpse:
            piece[ASIDE] = self.glimpse.take(read, window)
        piece[CLASSES] = np.empty((1, *window.shape), self._values.dtype)
        _look_up(self._values, np.ascontiguousarray(piece.pop(INDEX)[0]), piece[CLASSES][0])
        return piece


@dataclass(frozen=True)
class Coverage:
    """Pixels and hectares by legend position: the classes, unclassified, nodata."""

    pixels: np.ndarray
    hectares: np.ndarray

    def entries(self, legend: Legend) -> list[dict[str, Any]]:
        names = *legend.names, "unclassified", "nodata"
        colours = *(item.colour for item in legend), UNCLASSIFIED_COLOUR, None
        keys = "code", "name", "colour", "pixels", "hectares"
        return [
            dict(zip(keys, row))
            for row in zip(legend.values, names, colours, self.pixels, self.hectares)
        ]

    @classmethod
    def of(cls, totals: np.ndarray, areas: PixelAreas) -> "Coverage":
        return cls(
            totals[0].astype(int), totals[1] if areas.uniform is None else totals[0] * areas.uniform
        )


def tally(values: np.ndarray, window: Window, size: int, areas: PixelAreas) -> np.ndarray:
    """(2, size): the pixels of each value and, where pixels differ in area, the hectares."""
    counts = np.zeros((4, size), np.int32)
    _count(values.ravel(), counts)
    totals = np.zeros((2, size))
    totals[0] = counts.sum(axis=0)
    if areas.uniform is None:
        totals[1] = np.bincount(values.ravel(), areas(window).ravel(), size)
    return totals


def _tally_piece(wanted: np.ndarray, areas: PixelAreas, window: Window, piece: Piece) -> np.ndarray:
    values = piece[CLASSES]
    return tally(values, window, np.iinfo(values.dtype).max + 1, areas)[:, wanted]


def warp_to(placement: Placement, grid: Grid) -> Warp | None:
    return (
        None
        if placement.control is None and grid == placement.grid
        else Warp(placement, Placement(grid))
    )


def write_map(
    planes: Planes,
    legend: Legend,
    warp: Warp | None,
    path: Path,
    compute: Compute,
    clock: Stopwatch | None = None,
    aside: Aside | None = None,
) -> Coverage:
    """Write the map with its sidecars, and beside it the extras: confidence.tif for
    classes.tif, but m_confidence.tif for m.tif."""
    prefix = "" if path.stem == CLASSES else path.stem + "_"
    paths = {name: path.with_name(f"{prefix}{name}.tif") for name in planes.layouts} | {
        CLASSES: path
    }
    areas = PixelAreas(warp.target if warp else planes.grid)
    totals = write_planes(
        planes, paths, compute, warp, partial(_tally_piece, legend.values, areas), clock, aside
    )
    coverage = Coverage.of(totals, areas)
    if not coverage.pixels[:-1].any():
        raise InputError(
            "the map would hold no valid pixel. Check 'nodata', the masks and the output grid."
        )
    write_sidecars(path, legend, coverage.pixels)
    return coverage
