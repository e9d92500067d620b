"""A record of the training ground that recognises it again, but cannot be turned into places.

Whatever answers "was this pixel trained on?" gives every plot away, since one can ask it of every
pixel. So a footprint keeps only a few bits for each unit, which one place in 128 matches by
chance. A single plot hides among those. Test data that holds several training units matches far
more often than chance allows, and only then are its matches believed.
"""

import base64
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from rasterio.crs import CRS
lazy from scipy.special import bdtrc

from landclass.geometry.placement import Placement
from landclass.truth.pixels import LabelledPixels

_ANCHOR_ODDS = 128
_OUTLINE_ODDS = 16
_MOST_MARKS = 2**24
_SIGNIFICANCE = 1e-4
_OFF_CENTRE = 0.382  # of a cell, so that pixel centres do not fall on the edges of cells

#: Labelled pixels, with the placement of their grid.
type Ground = tuple[LabelledPixels, Placement]


@dataclass(frozen=True)
class _Marks:
    """A set of hashes, cut so short that one other hash in `odds` seems to belong to it."""

    size: int
    marks: np.ndarray

    @classmethod
    def of(cls, hashes: np.ndarray, odds: int) -> _Marks:
        distinct = _distinct(hashes)
        size = odds * max(len(distinct), 1)
        return cls(size, _distinct(distinct % np.uint64(size)))

    def hold(self, hashes: np.ndarray) -> np.ndarray:
        return np.isin(hashes % np.uint64(self.size), self.marks)

    def to_dict(self) -> dict[str, Any]:
        return {"size": self.size, "gaps": self._packed}

    @cached_property
    def _packed(self) -> str:
        """The gaps between the marks as text, which every scene of a pool stores twice."""
        gaps = np.diff(self.marks, prepend=np.uint64(0)).astype("<u4")
        return base64.b64encode(zlib.compress(gaps.data)).decode()

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> _Marks:
        try:
            gaps = zlib.decompressobj().decompress(base64.b64decode(data["gaps"]), 4 * _MOST_MARKS)
        except zlib.error as error:
            raise ValueError(f"the footprint is damaged: {error}") from None
        return cls(max(int(data["size"]), 1), np.frombuffer(gaps, "<u4").cumsum(dtype=np.uint64))


@dataclass(frozen=True)
class Footprint:
    """Marks of the training units, on square cells of side `cell` in `crs`.

    A unit's anchor is the least hash among its cells, which another unit shares as often as the
    two overlap. Its outline is the sum of those hashes, which only the same pixels give.
    """

    crs: CRS | None
    cell: float
    anchors: _Marks
    outlines: _Marks

    @classmethod
    def of(cls, grounds: Sequence[Ground]) -> Footprint:
        """Record the labelled pixels of one scene or several."""
        _, first_placement = grounds[0]
        crs = first_placement.crs
        cell = first_placement.pixel_size()
        _, anchors, outlines = zip(*(_unit_hashes(ground, crs, cell) for ground in grounds))
        return cls(
            crs,
            cell,
            _Marks.of(np.concatenate(anchors), _ANCHOR_ODDS),
            _Marks.of(np.concatenate(outlines), _OUTLINE_ODDS),
        )

    def recognise(self, pixels: LabelledPixels, placement: Placement) -> tuple[np.ndarray, bool]:
        """Compare test pixels with the training ground.

        Returns
        -------
        same : (pixels,) bool
            Which belong to a unit that was trained on as it is.
        overlapping
            Whether the other units too lie on training ground more often than by chance.
        """
        unit, anchors, outlines = _unit_hashes((pixels, placement), self.crs, self.cell)
        # Where training points are dense, a test point shares a pixel with one now and then.
        crowding = 4 * len(self.anchors.marks) / placement.grid.window.size
        chance = 1 / _ANCHOR_ODDS + min(crowding, 0.25)
        matched = self.anchors.hold(anchors)
        if not beyond_chance(matched.sum(), len(matched), chance):
            return np.zeros(len(pixels), bool), False
        same = matched & self.outlines.hold(outlines)
        return same[unit], beyond_chance(matched[~same].sum(), (~same).sum(), chance)

    def to_dict(self) -> dict[str, Any]:
        """Convert the footprint to JSON values, as a model file stores it."""
        return {
            "crs": self.crs.to_wkt() if self.crs else None,
            "cell": self.cell,
            "anchors": self.anchors.to_dict(),
            "outlines": self.outlines.to_dict(),
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Footprint:
        """Rebuild a footprint from `to_dict`'s result. A damaged one raises `ValueError`."""
        if not 0 < float(data["cell"]) < np.inf:
            raise ValueError("the footprint's cells have no size")
        return cls(
            CRS.from_wkt(data["crs"]) if data["crs"] else None,
            float(data["cell"]),
            _Marks.from_dict(data["anchors"]),
            _Marks.from_dict(data["outlines"]),
        )


def beyond_chance(hits: int, trials: int, chance: float) -> bool:
    """Tell whether so many hits would come about less than once in 10,000 by chance."""
    if hits <= max(trials * chance, 1):
        return False
    return bool(bdtrc(hits - 1, trials, chance) < _SIGNIFICANCE)


def _unit_hashes(
    ground: Ground, crs: CRS | None, cell: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each pixel's unit, numbered from 0, and each unit's anchor and outline."""
    pixels, placement = ground
    centres = np.array(placement.to_map(pixels.column + 0.5, pixels.row + 0.5, crs))
    cells = np.floor(np.nan_to_num(centres / cell + _OFF_CENTRE, posinf=0, neginf=0))
    x, y = cells.astype(np.int64).view(np.uint64)
    hashes = _scrambled(_scrambled(x) + y)

    units, unit = np.unique(pixels.unit, return_inverse=True)
    anchors = np.full(len(units), np.iinfo(np.uint64).max, np.uint64)
    outlines = np.zeros(len(units), np.uint64)
    np.minimum.at(anchors, unit, hashes)
    np.add.at(outlines, unit, hashes)
    return unit, anchors, _scrambled(outlines)


def _distinct(hashes: np.ndarray) -> np.ndarray:
    """Sort hashes and drop repeats. `np.unique` takes fifty times as long if few repeat."""
    hashes = np.sort(hashes)
    return np.delete(hashes, np.flatnonzero(np.diff(hashes) == 0))


def _scrambled(values: np.ndarray) -> np.ndarray:
    """Mix the bits of uint64 values, as SplitMix64 does. Stored footprints depend on this."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))
