"""The one abstraction that every stage from file to features shares."""

import copy
import datetime
import math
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
type Reader = Callable[[Window], np.ndarray]

_STRIP_VALUES = 3 * 2**18  # 3 MB of float32, which stays in the processor's caches
_MIN_STRIP_PIXELS = 8192
#: A strip is this many times as tall as its halo, but a halo asks for no more than so many rows.
_ROWS_PER_HALO_PIXEL = 32
_MAX_ROWS_FOR_HALO = 512
#: With the many planes of a series, a strip gives up some of that height to stay this small.
_MOST_STRIP_VALUES = 6 * 2**20
_ALIASES = {"swir16": "swir1", "swir22": "swir2", "nir08": "nir"}


class Request(NamedTuple):
    """Some bands of a window, and the contiguous float32 (band, y, x) array that is to get them."""

    bands: Sequence[str]
    window: Window
    out: np.ndarray

    @classmethod
    def of(cls, bands: Sequence[str], window: Window) -> Request:
        """Make a request with a new array."""
        return cls(bands, window, np.empty((len(bands), *window.shape), np.float32))


@dataclass(frozen=True)
class FillingReader:
    """A `Reader` of `bands` that can also `fill` several requests in one pass over its pixels.

    The first request's window must hold those of the others.
    """

    bands: Sequence[str]
    fill: Callable[[Sequence[Request]], None]

    def __call__(self, window: Window) -> np.ndarray:
        request = Request.of(self.bands, window)
        self.fill([request])
        return request.out


class Units(StrEnum):
    """What a scene's values measure."""

    DN = "digital numbers"
    TOA = "top-of-atmosphere reflectance"
    SURFACE = "surface reflectance"


class TagUse(StrEnum):
    """Which of a plain raster's tags count. A model needs its scenes read as it was trained."""

    ALL = "all"
    #: For a model that was trained on stored numbers.
    NO_SCALING = "no scaling"
    #: For a model of the first release, which knew no scaling, valid range or bad bands.
    NODATA_ONLY = "nodata only"


class Sun(NamedTuple):
    """The sun's position in degrees. The azimuth runs clockwise from north."""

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
    #: The day of acquisition in UTC, where a product's metadata states one.
    date: datetime.date | None = None
    #: Gains and offsets by band: those applied on opening, and those that `toa` would apply.
    scaling: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    calibration: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    tag_use: TagUse = TagUse.ALL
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
        """Return a copy with `notes` appended and the fields in `changes` replaced."""
        return replace(self, notes=self.notes + notes, **changes)

    def at(self, place: Placement) -> SceneInfo:
        """Return a copy that has the control points and the image grid of `place`."""
        return self.but(control=place.control, image=place.image, from_image=place.from_image)

    @property
    def is_reflectance(self) -> bool:
        """Whether the values are reflectance, at the surface or at the top of the atmosphere."""
        return self.units in (Units.TOA, Units.SURFACE)

    def has(self, *corrections: str) -> bool:
        """Tell whether any of the named corrections has been applied."""
        return any(name in record["correction"] for record in self.fitted for name in corrections)


@dataclass(eq=False)
class Scene:
    """Named bands on a grid, computed window by window.

    A stage is a scene that wraps another. `load` does all of a window's file reading at once; the
    reader that it returns runs the stages on one cache-sized strip at a time.

    Examples
    --------
    >>> from landclass.grid import Window
    >>> from landclass.scenes import open_product
    >>> scene = open_product("sample_scenes/raleigh.tif").scene()
    >>> window = Window(top=100, left=100, bottom=102, right=103)
    >>> scene.read(window, ["red", "nir"]).shape
    (2, 2, 3)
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
        """Do the file reading for a window. Every kind of scene implements this.

        Returns
        -------
        Reader
            A function that gives any part of `window` as a new float (band, y, x) array, with NaN
            where a pixel is invalid.
        """
        raise NotImplementedError

    def inputs(self, bands: Sequence[str]) -> Sequence[str]:
        """List the stored bands that `bands` are made from."""
        return bands

    def weight(self, bands: Sequence[str]) -> int:
        """Count the bytes that a pixel of `bands` takes while its window is loaded."""
        return len(self.inputs(bands)) * self.value_bytes

    @property
    def placement(self) -> Placement:
        """Where the pixels lie on the ground, allowing for control points."""
        return Placement(self.grid, self.info.control, self.info.image, self.info.from_image)

    def at(self, place: Placement) -> Self:
        """Return a scene of the same pixels that lies at `place`. Nothing is resampled."""
        moved = copy.copy(self)
        moved.grid = place.grid
        moved.info = self.info.at(place)
        return moved

    def read(self, window: Window | None = None, bands: Sequence[str] | None = None) -> np.ndarray:
        """Read a window as a float (band, y, x) array, with NaN where a pixel is invalid.

        By default the whole scene and all its bands are read.
        """
        window = window or self.grid.window
        return self.load(window, self.bands if bands is None else bands)(window)

    def read_float32(self, window: Window, bands: Sequence[str] | None = None) -> np.ndarray:
        """Read a window as a float32 (band, y, x) array, even if that rounds its values."""
        return self.read(window, bands).astype(np.float32, copy=False)

    def window_shape(
        self,
        compute: Compute,
        bands: Sequence[str] | None = None,
        extra_bytes: int = 0,
        halo: int = 0,
    ) -> Shape:
        """Choose the rows and columns of the windows in which to work through the scene.

        Parameters
        ----------
        compute
            The settings that limit a window's size.
        bands
            The bands that will be read; by default all.
        extra_bytes
            The memory that the caller itself needs for each pixel.
        halo
            How many pixels beyond a window the caller itself reads.
        """
        weight = self.weight(bands or self.bands) + extra_bytes
        ragged = bool(self.halo + halo) or not self.aligned
        return compute.window_shape(self.grid.shape, self.block, weight, ragged)

    def windows(self, compute: Compute, bands: Sequence[str] | None = None) -> list[Window]:
        """Divide the scene into windows of a size that suits reading `bands`."""
        return list(self.grid.window.tiles(*self.window_shape(compute, bands)))

    def strips(self, window: Window, planes: int, halo: int = 0) -> Iterator[Window]:
        """Divide a window into strips whose `planes` float32 arrays fit in the processor's cache.

        The strips are tall enough that reading `halo` pixels around each wastes little.
        """
        height, width = window.shape
        min_rows = min(_ROWS_PER_HALO_PIXEL * (self.halo + halo), _MAX_ROWS_FOR_HALO)
        min_rows = min(min_rows, math.isqrt(_MOST_STRIP_VALUES // planes))
        pixels = max(_STRIP_VALUES // planes, _MIN_STRIP_PIXELS, min_rows**2)
        max_rows = min(max(pixels // width, min_rows, 1), height)
        count = math.ceil(height / max_rows)
        rows = math.ceil(height / count)  # strips of equal height
        if min_rows == 0:
            return window.tiles(rows, width)
        return window.tiles(rows, max(pixels // rows, 1))

    def read_strips(
        self, window: Window, bands: Sequence[str]
    ) -> Iterator[tuple[Window, np.ndarray]]:
        """Load a window, and give each of its strips with its float (band, y, x) values."""
        read = self.load(window, bands)
        return ((strip, read(strip)) for strip in self.strips(window, len(bands)))

    def band(self, name: str) -> str:
        """Find the scene's own name for a band, or raise an `InputError` that lists its bands."""
        found = find_band(name, self.bands)
        if found is None:
            raise InputError(
                f"scene '{self.info.name}' has no band '{name}'. {choices(name, self.bands)} "
                "If the file's bands are unnamed, name them under 'bands'."
            )
        return found


class Stage(Scene):
    """A scene that is computed from another. This base class passes the pixels on unchanged.

    Parameters
    ----------
    source
        The scene to read from.
    info
        What is known about the result; by default the source's.
    halo
        How many pixels beyond a window this stage reads.

    Examples
    --------
    >>> from landclass.scenes import open_product
    >>> class Doubled(Stage):
    ...     def load(self, window, bands):
    ...         read = self.source.load(window, bands)
    ...         return lambda strip: 2 * read(strip)
    >>> scene = open_product("sample_scenes/raleigh.tif").scene()
    >>> float(Doubled(scene).read()[0, 200, 200] / scene.read()[0, 200, 200])
    2.0
    """

    def __init__(self, source: Scene, info: SceneInfo | None = None, halo: int = 0) -> None:
        self.source = source
        self.grid = source.grid
        self.bands = source.bands
        self.info = info or source.info
        self.block = source.block
        self.value_bytes = source.value_bytes
        self.halo = source.halo + halo
        self.aligned = source.aligned

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        return self.source.load(window, bands)

    def inputs(self, bands: Sequence[str]) -> Sequence[str]:
        return self.source.inputs(bands)


class Selected(Stage):
    """A stage that keeps only some of a scene's bands, in the scene's order."""

    def __init__(self, source: Scene, bands: Sequence[str]) -> None:
        spectral = tuple(band for band in source.info.spectral if band in bands)
        super().__init__(source, source.info.but(spectral=spectral))
        self.bands = tuple(band for band in source.bands if band in bands)


def find_band(name: str, bands: Sequence[str]) -> str | None:
    """Find the band that `name` means: itself, itself in another case, or a STAC synonym.

    Examples
    --------
    >>> find_band("SWIR16", ["red", "swir1"])
    'swir1'
    >>> find_band("blue", ["red", "swir1"]) is None
    True
    """

    def common(band: str) -> str:
        member, dot, rest = band.lower().rpartition(".")
        return member + dot + _ALIASES.get(rest, rest)

    for spelling in (str, str.lower, common):  # from the strictest match to the loosest
        wanted = spelling(name)
        for band in bands:
            if spelling(band) == wanted:
                return band
    return None
