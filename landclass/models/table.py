"""Training pixels as rows, with the surroundings of some."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from landclass.engine.compute import Compute
from landclass.scenes.probe import values_at
from landclass.scenes.scene import Scene
from landclass.truth.pixels import LabelledPixels

#: How far the surroundings reach.
RADIUS = 3
_MOST_TARGETS = 2000
_MOST_VALUES = 10_000_000


@dataclass(frozen=True)
class Surroundings:
    """A capped sample of a table's rows, each with the square of pixels around it."""

    rows: np.ndarray
    #: How many of the table's rows each stands for.
    weights: np.ndarray
    #: (rows, side²) positions in `values`, which is (pixels, planes); -1 where invalid.
    squares: np.ndarray
    values: np.ndarray


def read_with_surroundings(
    scene: Scene, pixels: LabelledPixels, seed: int, share: float, compute: Compute
) -> tuple[np.ndarray, Surroundings]:
    """Read the (pixels, planes) values of labelled pixels, and in the same pass some squares.

    The rows of the surroundings count among the valid pixels. `share` scales their cap.
    """
    rows = _in_turns(pixels.unit, seed)[: max(int(_MOST_TARGETS * share), 100)]
    down, across = np.indices((2 * RADIUS + 1,) * 2).reshape(2, -1) - RADIUS
    height, width = scene.grid.shape
    while True:
        y, x = pixels.row[rows, None] + down, pixels.column[rows, None] + across
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        places, at = np.unique((y * width + x)[inside], return_inverse=True)
        if len(places) * len(scene.bands) <= _MOST_VALUES * share or len(rows) <= 100:
            break
        rows = rows[: len(rows) // 2]

    wanted = np.r_[pixels.row, places // width], np.r_[pixels.column, places % width]
    own, around = np.split(values_at(scene, *wanted, compute), [len(pixels)])
    squares = np.full(inside.shape, -1, np.int32)
    squares[inside] = np.where(np.isnan(around).any(axis=1)[at], -1, at)

    valid = ~np.isnan(own).any(axis=1)
    rows, squares = rows[valid[rows]], squares[valid[rows]]
    unit = pixels.unit[rows]
    weights = np.bincount(pixels.unit[valid])[unit] / np.bincount(unit)[unit]
    return own, Surroundings(np.cumsum(valid)[rows] - 1, weights, squares, around.copy())


def _in_turns(units: np.ndarray, seed: int) -> np.ndarray:
    """Shuffle pixels so that every unit gives one before any gives a second."""
    order = np.random.default_rng(seed).permutation(len(units))
    by_unit = np.argsort(units[order], kind="stable")
    ordered = units[order][by_unit]
    turn = np.empty(len(order), int)
    turn[by_unit] = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    return order[np.argsort(turn, kind="stable")]


@dataclass(frozen=True)
class Table:
    """`values` is (rows, planes). `part` tells apart the labels that a class merges."""

    planes: Sequence[str]
    values: np.ndarray
    label: np.ndarray
    part: np.ndarray
    unit: np.ndarray
    #: (rows, 2): each pixel's row and column, on one grid for all scenes of a pool.
    place: np.ndarray
    surroundings: Surroundings | None = None

    def only(self, planes: Sequence[str]) -> Table:
        """Keep some of the planes."""
        columns = [self.planes.index(plane) for plane in planes]
        if len(columns) == len(self.planes):
            return self
        return replace(self, planes=planes, values=self.values[:, columns], surroundings=None)

    @classmethod
    def joined(cls, tables: Sequence[Table], unit: np.ndarray, place: np.ndarray) -> Table:
        """Put the rows of some tables one after another, with units and places across them all."""
        near = [table.surroundings for table in tables if table.surroundings]
        rows = np.cumsum([0, *(len(table.label) for table in tables)])
        starts = np.cumsum([0, *(len(own.values) for own in near)])
        surroundings = near and Surroundings(
            np.concatenate([own.rows + start for own, start in zip(near, rows)]),
            np.concatenate([own.weights for own in near]),
            np.vstack(
                [
                    np.where(own.squares < 0, -1, own.squares + start)
                    for own, start in zip(near, starts)
                ]
            ),
            np.vstack([own.values for own in near]),
        )
        values, label, part = (
            np.concatenate([getattr(table, name) for table in tables])
            for name in ("values", "label", "part")
        )
        return cls(tables[0].planes, values, label, part, unit, place, surroundings or None)
