"""Slope and aspect, from a band of elevations."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from landclass._util.settings import Text
from landclass.features.base import Expression, Feature
from landclass.features.expressions import RELIEF_NAMES
from landclass.geometry.placement import Placement
from landclass.grid import Window
from landclass.scenes.scene import Scene
from landclass.scenes.stages import Joined, Warped, onto
lazy from landclass.spatial.gradients import gradients

#: The aspect of level ground, which faces nowhere.
FLAT = -1
_NODES = 9  # along each side of a grid


class PixelSides:
    """A pixel's sides on the ground, which differ over a grid in degrees or a large one."""

    def __init__(self, placement: Placement) -> None:
        # A side is measured to the next pixel, so the last one is no node.
        self._rows, self._columns = (
            np.unique(np.linspace(0, max(size - 2, 0), _NODES).astype(int))
            for size in placement.grid.shape
        )
        self._sides = np.empty((4, len(self._rows), len(self._columns)))
        for i, row in enumerate(self._rows.tolist()):
            for j, column in enumerate(self._columns.tolist()):
                pixel = placement.grid.cropped(Window(row, column, row + 1, column + 1))
                self._sides[:, i, j] = placement.on(pixel).metres_per_pixel().ravel()

    def within(self, window: Window) -> np.ndarray:
        """Give (4, y, x) metres: east for a column and for a row, then north for each."""
        sides = _interpolated(self._sides, self._columns, np.arange(window.left, window.right))
        by_column = sides.astype(np.float32).swapaxes(1, 2)
        rows = np.arange(window.top, window.bottom)
        return _interpolated(by_column, self._rows, rows).swapaxes(1, 2)


def _interpolated(values: np.ndarray, nodes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Interpolate linearly along the last axis, whose entries lie at `nodes`."""
    places = np.interp(wanted, nodes, np.arange(len(nodes)))
    low = places.astype(int)
    high = np.minimum(low + 1, len(nodes) - 1)
    share = (places - low).astype(values.dtype)
    return values[..., low] * (1 - share) + values[..., high] * share


@dataclass(kw_only=True, eq=False)
class Relief(Feature):
    """A measure of the ground's tilt. Its `key` option is a band or an expression in metres."""

    def __post_init__(self) -> None:
        super().__post_init__()
        heights = getattr(self, self.key)
        self.name = self.name or f"{self.key}({heights})"
        self.heights_ = Expression(expression=heights)
        self.sides_: PixelSides | None = None

    @property
    def halo(self) -> int:
        return 1

    @property
    def can_be_undefined(self) -> bool:
        return self.heights_.can_be_undefined

    def bind(self, bands: Sequence[str], spectral: Sequence[str] = ()) -> Self:
        bound = replace(self)
        bound.heights_ = self.expression_of(self.heights_.expression, bands)
        bound.bands_ = bound.heights_.bands_
        return bound

    def compute_window(
        self, by_band: Mapping[str, np.ndarray], window: Window
    ) -> Iterator[np.ndarray]:
        assert self.sides_ is not None
        across, down = gradients(self.heights_.compute(by_band))
        column_east, row_east, column_north, row_north = self.sides_.within(window)
        area = column_east * row_north - row_east * column_north
        east = (across * row_north - down * column_north) / area
        north = (down * column_east - across * row_east) / area
        yield self.measure(east, north)

    def measure(self, east: np.ndarray, north: np.ndarray) -> np.ndarray:
        """Compute the feature from the metres of rise for a metre east, and a metre north."""
        raise NotImplementedError


@dataclass(kw_only=True, eq=False)
class Slope(Relief):
    """The ground's steepness, from 0 to 90 degrees.

    Examples
    --------
    >>> Slope(slope="dem").name
    'slope(dem)'
    """

    key = "slope"
    slope: Text

    def measure(self, east: np.ndarray, north: np.ndarray) -> np.ndarray:
        return np.degrees(np.arctan(np.hypot(east, north)))


@dataclass(kw_only=True, eq=False)
class Aspect(Relief):
    """The way that the ground faces, in degrees clockwise from true north, or -1 if it is level."""

    key = "aspect"
    aspect: Text

    def measure(self, east: np.ndarray, north: np.ndarray) -> np.ndarray:
        downhill = (np.degrees(np.arctan2(east, north)) + 180) % 360
        return np.where((east == 0) & (north == 0), FLAT, downhill)


@dataclass(kw_only=True, eq=False)
class Northness(Relief):
    """The cosine of the aspect, which has no jump at north. It is 0 on level ground."""

    key = "northness"
    northness: Text

    def measure(self, east: np.ndarray, north: np.ndarray) -> np.ndarray:
        return _downhill_share(north, east)


@dataclass(kw_only=True, eq=False)
class Eastness(Relief):
    """The sine of the aspect. It is 0 on level ground."""

    key = "eastness"
    eastness: Text

    def measure(self, east: np.ndarray, north: np.ndarray) -> np.ndarray:
        return _downhill_share(east, north)


def _downhill_share(along: np.ndarray, across: np.ndarray) -> np.ndarray:
    steepness = np.hypot(along, across)
    return -along / np.where(steepness == 0, 1, steepness)


RELIEF_KINDS = Slope, Aspect, Northness, Eastness
_CALL = re.compile(rf"(?i)\s*({'|'.join(RELIEF_NAMES)})\s*\(([^()]+)\)\s*")


def relief_options(text: object) -> dict[str, str] | None:
    """Read a text such as ``slope(dem)`` as a feature's options, or give None for any other."""
    call = _CALL.fullmatch(text) if isinstance(text, str) else None
    if call is None:
        return None
    return {call[1].lower(): call[2].strip()}


def prepare_relief(scene: Scene, features: Sequence[Feature]) -> Scene:
    """Tie bound relief features to a scene's grid, and return the scene for them to read."""
    reliefs = [feature for feature in features if isinstance(feature, Relief)]
    if not reliefs:
        return scene
    sides = PixelSides(scene.placement)
    for feature in reliefs:
        feature.sides_ = sides
    if not isinstance(scene, Joined):
        return scene
    # By nearest neighbour, a DEM from another grid would be terraces and cliffs.
    origins = dict(scene.origins)
    for band in {*feature.bands_ for feature in reliefs} & origins.keys():
        part, name = origins[band]
        if isinstance(part, Warped) and part.warp.resampling == "nearest":
            origins[band] = onto(part.source, scene.placement, "bilinear"), name
    if origins == scene.origins:
        return scene
    return Joined(origins, scene.info)
