"""The one abstraction that every stage from file to features shares."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple, Self

import numpy as np
from affine import Affine

from landclass.engine.compute import Compute
from landclass.errors import InputError, choices
from landclass.geometry.control import ControlFit
from landclass.geometry.placement import Placement
from landclass.grid import Grid, Shape, Window

#: Gives any part of a loaded window as a new float (band, y, x) array, with NaN where invalid.
Reader = Callable[[Window], np.ndarray]

_STRIP_VALUES = 3 << 17
_ALIASES = {"swir16": "swir1", "swir22": "swir2", "nir08": "nir"}


class Units(StrEnum):
    DN = "digital numbers"
    TOA = "top-of-atmosphere reflectance"
    SURFACE = "surface reflectance"


class Sun(NamedTuple):
    """In degrees; the azimuth runs clockwise from north."""

    elevation: float
    azimuth: float | None


@dataclass(frozen=True)
class SceneInfo:
    """What is known about a scene besides its pixels."""

    name: str
    #: The bands that serve as features unless others are asked for.
    spectral: tuple[str, ...]
    dtype: str = "float32"
    #: While the values are the stored ones: the nodata value that all bands share.
    fill: float | None = None
    sensor: str | None = None
    units: Units | None = None
    sun: Sun | None = None
    #: Gains and offsets by band: those applied on opening, and those that `toa` would apply.
    scaling: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    calibration: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    masks: tuple[Any, ...] = ()
    #: What a model remembers of how the scene was read; for a stack, by member.
    readings: Mapping[str, Any] = field(default_factory=dict)
    #: The files that were read.
    sources: tuple[str, ...] = ()
    #: Control points, which overrule the grid's own transform.
    control: ControlFit | None = None
    image: Grid | None = None
    from_image: Affine = field(default_factory=Affine.identity)
    registration: Mapping[str, Any] | None = None
    #: What each correction so far measured on this scene.
    fitted: tuple[Mapping[str, Any], ...] = ()
    notes: tuple[str, ...] = field(default=())

    def but(self, *notes: str, **changes: Any) -> SceneInfo:
        return replace(self, notes=self.notes + notes, **changes)

    def at(self, place: Placement) -> SceneInfo:
        return self.but(control=place.control, image=place.image, from_image=place.from_image)

    @property
    def is_reflectance(self) -> bool:
        return self.units in (Units.TOA, Units.SURFACE)

    def has(self, *corrections: str) -> bool:
        """Whether any of these has been applied."""
        return any(name in record["correction"] for record in self.fitted for name in corrections)


@dataclass(eq=False)
class Scene:
    """Named bands on a grid, computed window by window.

    A stage is a scene that wraps another. `load` does all of a window's file reading at once;
    the reader that it returns runs the stages on one cache-sized strip at a time.
    """

    grid: Grid
    bands: tuple[str, ...]
    info: SceneInfo
    #: The shape of the file's blocks, and what a loaded pixel of one band weighs.
    block: Shape = (512, 512)
    value_bytes: int = 4
    #: How far beyond a window its stages read, summed.
    halo: int = 0
    #: Whether windows of whole blocks meet the files' blocks.
    aligned: bool = True

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        raise NotImplementedError

    def inputs(self, bands: Sequence[str]) -> Sequence[str]:
        """The stored bands that `bands` are made from."""
        return bands

    def weight(self, bands: Sequence[str]) -> int:
        """The bytes that a pixel takes while its window is loaded."""
        return len(self.inputs(bands)) * self.value_bytes

    @property
    def placement(self) -> Placement:
        return Placement(self.grid, self.info.control, self.info.image, self.info.from_image)

    def at(self, place: Placement) -> Self:
        """The same pixels, said to lie elsewhere."""
        moved = copy.copy(self)
        moved.grid, moved.info = place.grid, self.info.at(place)
        return moved

    def read(self, window: Window | None = None, bands: Sequence[str] | None = None) -> np.ndarray:
        window = window or self.grid.window
        return self.load(window, self.bands if bands is None else bands)(window)

    def read_float32(self, window: Window, bands: Sequence[str] | None = None) -> np.ndarray:
        return self.read(window, bands).astype(np.float32, copy=False)

    def window_shape(
        self,
        compute: Compute,
        bands: Sequence[str] | None = None,
        extra_bytes: int = 0,
        halo: int = 0,
    ) -> Shape:
        weight = self.weight(bands or self.bands) + extra_bytes
        ragged = bool(self.halo + halo) or not self.aligned
        return compute.window_shape(self.grid.shape, self.block, weight, ragged)

    def windows(self, compute: Compute, bands: Sequence[str] | None = None) -> list[Window]:
        return list(self.grid.window.tiles(*self.window_shape(compute, bands)))

    def strips(self, window: Window, planes: int, halo: int = 0) -> Iterator[Window]:
        """Parts of `window` whose `planes` float32 planes fit in the processor's cache.

        They are tall enough that reading `halo` pixels around each wastes little.
        """
        tall = min(32 * (self.halo + halo), 512)
        pixels = max(_STRIP_VALUES // planes, 1 << 13, tall**2)
        rows = min(max(pixels // window.shape[1], tall, 1), window.shape[0])
        rows = -(-window.shape[0] // -(-window.shape[0] // rows))  # strips of equal height
        return window.tiles(rows, max(pixels // rows, 1) if tall else window.shape[1])

    def read_strips(
        self, window: Window, bands: Sequence[str]
    ) -> Iterator[tuple[Window, np.ndarray]]:
        read = self.load(window, bands)
        return ((strip, read(strip)) for strip in self.strips(window, len(bands)))

    def band(self, name: str) -> str:
        found = find_band(name, self.bands)
        if found is None:
            raise InputError(
                f"scene '{self.info.name}' has no band '{name}'. {choices(name, self.bands)} "
                "If the file's bands are unnamed, name them under 'bands'."
            )
        return found


class Stage(Scene):
    """A scene computed from `source`; as it stands, the same pixels with other `info`."""

    def __init__(self, source: Scene, info: SceneInfo | None = None, halo: int = 0) -> None:
        self.source = source
        self.grid, self.bands, self.info = source.grid, source.bands, info or source.info
        self.block, self.value_bytes = source.block, source.value_bytes
        self.halo, self.aligned = source.halo + halo, source.aligned

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        return self.source.load(window, bands)

    def inputs(self, bands: Sequence[str]) -> Sequence[str]:
        return self.source.inputs(bands)


class Selected(Stage):
    """Only some of a scene's bands."""

    def __init__(self, source: Scene, bands: Sequence[str]) -> None:
        spectral = tuple(band for band in source.info.spectral if band in bands)
        super().__init__(source, source.info.but(spectral=spectral))
        self.bands = tuple(band for band in source.bands if band in bands)


def find_band(name: str, bands: Sequence[str]) -> str | None:
    """The band that `name` means: itself, itself in another case, or a STAC synonym."""

    def common(band: str) -> str:
        member, dot, rest = band.lower().rpartition(".")
        return member + dot + _ALIASES.get(rest, rest)

    for key in (str, str.lower, common):
        if found := [band for band in bands if key(band) == key(name)]:
            return found[0]
    return None
