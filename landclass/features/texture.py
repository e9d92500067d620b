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
lazy from landclass.spatial.windows import square_moment

# Right, down, down-right and down-left: the two ends of each pair, as slices of a plane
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
    """A statistic of the valid pixels in a square around each pixel.

    Parameters
    ----------
    texture : {"mean", "std", "contrast", "homogeneity", "entropy"}
        The last three come from the co-occurrence of grey levels in all eight directions.
    band : str
        A band, an index or an expression.
    size : int
        The odd side of the square, in pixels.
    levels : int
        The number of grey levels, for co-occurrence.
    range : tuple of float, optional
        The values that the levels span. The default is the training scene's 1st to 99th percentile.

    Examples
    --------
    >>> import numpy as np
    >>> mean = Texture(texture="mean", band="nir", size=3).bind(["nir"])
    >>> mean.compute({"nir": np.array([[0.0, 3.0, 6.0]])})
    array([[1.5, 3. , 4.5]])
    """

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

    @property
    def can_be_undefined(self) -> bool:
        return self.source_.can_be_undefined

    def bind(self, bands: Sequence[str], spectral: Sequence[str] = ()) -> Self:
        bound = replace(self)
        bound.undefined_is_zero_ = self.undefined_is_zero_
        bound.source_ = self.expression_of(self.band, bands)
        bound.bands_ = bound.source_.bands_
        return bound

    def measured(self, scene: Scene, compute: Compute) -> Self:
        if self.range or self.texture in ("mean", "std"):
            return self
        values = probe(scene, self.bands_, compute)
        if len(values):
            values = self.source_.compute(dict(zip(self.bands_, values.T)))
        if np.isnan(values).all():
            raise InputError(
                f"feature '{self.name}': its band has no valid pixel. Check the masks."
            )
        low, high = np.nanpercentile(values, (1, 99)).tolist()
        if not high > low:
            high = low + 1
        return replace(self, range=(low, high)).bind(scene.bands)

    def compute(self, by_band: Mapping[str, np.ndarray]) -> np.ndarray:
        values = self.source_.compute(by_band)
        if self.range is None:
            return square_moment(np.ascontiguousarray(values), self.size, self.texture == "std")
        valid = ~np.isnan(values)
        found = self._cooccurrence(values, valid, *self.range)
        found[~valid] = np.nan
        return found

    def _cooccurrence(
        self, values: np.ndarray, valid: np.ndarray, low: float, high: float
    ) -> np.ndarray:
        levels, reach = self.levels, self.halo
        steps = ((values - low) * (levels / (high - low))).clip(0, levels - 1)
        grey = np.pad(np.where(valid, steps, -1).astype(np.int32), reach, constant_values=-1)
        # Each pair as a cell in the upper triangle of the matrix; the last cell takes the invalid.
        invalid_cell = levels**2
        cells = np.full((len(_PAIRS), *grey.shape), invalid_cell, np.uint32)
        for direction, (one, other) in zip(cells, _PAIRS):
            lower = np.minimum(grey[one], grey[other])
            higher = np.maximum(grey[one], grey[other])
            height, width = lower.shape
            direction[:height, :width] = np.where(lower < 0, invalid_cell, lower * levels + higher)
        sums, pairs = _slide(cells, self.size, *self._score_tables())
        pairs = np.maximum(pairs, 1)
        mean = sums / (pairs * float(_UNIT))
        if self.texture == "entropy":
            return (mean + np.log(pairs)).clip(0)
        return mean

    def _score_tables(self) -> tuple[np.ndarray, np.ndarray]:
        """Tabulate what a pair adds by its cell, and what a cell adds by its number of pairs."""
        rows, columns = np.divmod(np.arange(self.levels**2), self.levels)
        gaps = rows - columns
        counts = np.arange(len(_PAIRS) * self.size**2 + 1.0)
        by_count = np.zeros_like(counts)
        if self.texture == "contrast":
            by_cell = gaps**2
        elif self.texture == "homogeneity":
            by_cell = 1 / (1 + gaps**2)
        else:
            # Entropy is ln N - sum(n ln n) / N over the cells, and ln 2 a pair off the diagonal.
            by_cell = np.where(gaps != 0, np.log(2), 0)
            by_count = -counts * np.log(counts.clip(1))
        by_cell = np.append(by_cell, 0)  # an invalid pair adds nothing
        return _fixed_point(by_cell), _fixed_point(by_count)


def _fixed_point(values: np.ndarray) -> np.ndarray:
    return np.rint(values * float(_UNIT)).astype(np.int64)


@compiled
def _slide(
    cells: np.ndarray, size: int, by_cell: np.ndarray, by_count: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Slide a square over (direction, y, x) cells, and return its score and its valid pairs.

    The score is the sum of `by_cell` over the pairs, plus that of `by_count` over the cells.
    """
    shape = cells.shape[1] - size + 1, cells.shape[2] - size + 1
    sums = np.empty(shape, np.int64)
    pairs = np.empty(shape, np.int32)
    counts = np.zeros(len(by_cell), np.uint32)
    increment = np.diff(by_count)
    all_pairs = 2 * (size - 1) * (2 * size - 1)
    for y in range(shape[0]):
        counts[:] = 0
        total = 0
        for x in range(1 - size, shape[1]):
            for direction in range(4):
                height = size if direction == 0 else size - 1
                width = size if direction == 1 else size - 1
                for row in range(y, y + height):
                    if x > 0:
                        cell = cells[direction, np.uint64(row), np.uint64(x - 1)]
                        counts[cell] -= 1
                        total -= by_cell[cell] + increment[counts[cell]]
                    if x + width > 0:
                        cell = cells[direction, np.uint64(row), np.uint64(x + width - 1)]
                        total += by_cell[cell] + increment[counts[cell]]
                        counts[cell] += 1
            if x >= 0:
                invalid = counts[-1]
                sums[y, x] = total - by_count[invalid]
                pairs[y, x] = all_pairs - invalid
    return sums, pairs
