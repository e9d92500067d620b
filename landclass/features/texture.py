"""Local texture, over the valid pixels of a square window."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from landclass._util.jit import compiled
from landclass._util.settings import Number, Text, Whole
from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.features.base import Expression, Feature
from landclass.scenes.probe import probe
from landclass.scenes.scene import Scene
from landclass.spatial.windows import window_sum

# Right, down, down-right and down-left: the two ends of every pair, as slices of a plane
_ALL, _HEAD, _TAIL = slice(None), slice(None, -1), slice(1, None)
_PAIRS = (
    ((_ALL, _HEAD), (_ALL, _TAIL)),
    ((_HEAD, _ALL), (_TAIL, _ALL)),
    ((_HEAD, _HEAD), (_TAIL, _TAIL)),
    ((_HEAD, _TAIL), (_TAIL, _HEAD)),
)
_UNIT = 1 << 32  # sums are kept in fixed point, so that sliding leaves no rounding behind


@dataclass(kw_only=True, eq=False)
class Texture(Feature):
    """Co-occurrence counts neighbours in all eight directions, on `levels` steps across `range`."""

    key = "texture"

    texture: Literal["mean", "std", "contrast", "homogeneity", "entropy"]
    band: Text
    size: Annotated[Whole, Field(ge=3, le=51)] = 5
    levels: Annotated[Whole, Field(ge=2, le=256)] = 32
    range: tuple[Number, Number] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.name = self.name or f"{self.band}_{self.texture}{self.size}"
        self.source_ = Expression(expression=self.band)
        if self.size % 2 == 0:
            raise InputError(f"'size' is a window's side, which must be odd. Use {self.size + 1}.")
        if self.range and self.range[0] >= self.range[1]:
            raise InputError("'range' runs from low to high. Swap its ends.")
        if self.texture in ("mean", "std") and (self.range or self.levels != Texture.levels):
            raise InputError(f"{self.texture} takes no 'levels' or 'range'. Remove them.")

    @property
    def halo(self) -> int:
        return self.size // 2

    def bind(self, bands: Sequence[str], spectral: Sequence[str] = ()) -> Self:
        bound = replace(self)
        bound.source_ = self.source_.bind(bands)
        bound.bands_ = bound.source_.bands_
        return bound

    def measured(self, scene: Scene, compute: Compute) -> Self:
        if self.range or self.texture in ("mean", "std"):
            return self
        values = probe(scene, self.bands_, compute)
        if not len(values):
            raise InputError(
                f"feature '{self.name}': its band has no valid pixel. Check the masks."
            )
        low, high = np.percentile(
            self.source_.compute(dict(zip(self.bands_, values.T))), (1, 99)
        ).tolist()
        return replace(self, range=(low, high if high > low else low + 1)).bind(scene.bands)

    def compute(self, planes: Mapping[str, np.ndarray]) -> np.ndarray:
        values = self.source_.compute(planes)
        valid = ~np.isnan(values)
        found = (
            self._moment(values, valid)
            if self.range is None
            else self._cooccurrence(values, valid, *self.range)
        )
        found[~valid] = np.nan
        return found

    def _moment(self, values: np.ndarray, valid: np.ndarray) -> np.ndarray:
        def summed(plane: np.ndarray) -> np.ndarray:
            ones, out = np.ones(self.size, plane.dtype), np.empty_like(plane)
            window_sum(plane, ones, out)
            return out

        count, known = (
            np.maximum(summed(valid.astype(np.float32)), 1),
            np.where(valid, values, 0).astype(float),
        )
        mean = summed(known) / count
        return (
            mean
            if self.texture == "mean"
            else np.sqrt((summed(known * known) / count - mean * mean).clip(0))
        )

    def _cooccurrence(
        self, values: np.ndarray, valid: np.ndarray, low: float, high: float
    ) -> np.ndarray:
        levels, reach = self.levels, self.halo
        steps = ((values - low) * (levels / (high - low))).clip(0, levels - 1)
        grey = np.pad(np.where(valid, steps, -1).astype(np.int32), reach, constant_values=-1)
        # Each pair as a cell in the upper triangle of the matrix; the last cell takes the invalid.
        cells = np.full((len(_PAIRS), *grey.shape), levels**2, np.uint32)
        for plane, (one, other) in zip(cells, _PAIRS):
            lower, higher = np.minimum(grey[one], grey[other]), np.maximum(grey[one], grey[other])
            plane[: len(lower), : lower.shape[1]] = np.where(
                lower < 0, levels**2, lower * levels + higher
            )
        gaps = np.subtract(*np.divmod(np.arange(levels**2), levels))
        counts = np.arange(4 * self.size**2 + 1.0)
        # Entropy is ln N - sum(n ln n) / N over those cells, and ln 2 for each pair off the
        # diagonal.
        by_cell, by_count = {
            "contrast": (gaps**2, 0 * counts),
            "homogeneity": (1 / (1 + gaps**2), 0 * counts),
            "entropy": ((gaps != 0) * np.log(2), -counts * np.log(counts.clip(1))),
        }[self.texture]
        tables = (
            np.rint(table * float(_UNIT)).astype(np.int64)
            for table in (np.r_[by_cell, 0], by_count)
        )
        sums, pairs = _slide(cells, self.size, *tables)
        pairs = np.maximum(pairs, 1)
        mean = sums / (pairs * float(_UNIT))
        return (mean + np.log(pairs)).clip(0) if self.texture == "entropy" else mean


@compiled
def _slide(
    cells: np.ndarray, size: int, by_cell: np.ndarray, by_count: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each window, its number of pairs, and `by_cell` over those plus `by_count` over cells."""
    shape = cells.shape[1] - size + 1, cells.shape[2] - size + 1
    sums, pairs = np.empty(shape, np.int64), np.empty(shape, np.int32)
    counts, gain = np.zeros(len(by_cell), np.uint32), np.diff(by_count)
    every = 2 * (size - 1) * (2 * size - 1)
    for y in range(shape[0]):
        counts[:] = 0
        total = 0
        for x in range(1 - size, shape[1]):
            for way in range(4):
                height, width = size - (way != 0), size - (way != 1)
                for row in range(y, y + height):
                    if x > 0:
                        cell = cells[way, np.uint64(row), np.uint64(x - 1)]
                        counts[cell] -= 1
                        total -= by_cell[cell] + gain[counts[cell]]
                    if x + width > 0:
                        cell = cells[way, np.uint64(row), np.uint64(x + width - 1)]
                        total += by_cell[cell] + gain[counts[cell]]
                        counts[cell] += 1
            if x >= 0:
                sums[y, x], pairs[y, x] = total - by_count[counts[-1]], every - counts[-1]
    return sums, pairs
