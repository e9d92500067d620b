"""Scenes made from other scenes: rescaled, brought onto another grid, or joined."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from affine import Affine

from landclass._util.jit import compiled
from landclass.errors import InputError
from landclass.geometry.placement import Placement
from landclass.geometry.warp import Resampling, Warp
from landclass.grid import Grid, Window, compose, crs_name
from landclass.scenes.scene import Reader, Scene, SceneInfo, Stage

#: Each band's gain and offset.
type Scaling = Mapping[str, tuple[float, float]]

_MOST_SUBPIXELS = 8  # a side


@compiled
def _rescale(planes: np.ndarray, gains: np.ndarray, offsets: np.ndarray) -> None:
    for band in range(len(planes)):
        plane, gain, offset = planes[band], gains[band], offsets[band]
        for at in range(len(plane)):
            plane[at] = plane[at] * gain + offset


class Rescaled(Stage):
    """``gain * value + offset``; a band that has none stays as it is."""

    def __init__(self, source: Scene, scaling: Scaling, info: SceneInfo | None = None) -> None:
        super().__init__(source, (info or source.info).but(fill=None))
        self.scaling = scaling

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        read = self.source.load(window, bands)
        scaling = np.array([self.scaling.get(band, (1, 0)) for band in bands], float).T

        def rescaled(part: Window) -> np.ndarray:
            values = np.ascontiguousarray(read(part))
            _rescale(values.reshape(len(bands), -1), *scaling.astype(values.dtype, order="C"))
            return values

        return rescaled


class Cropped(Stage):
    def __init__(self, source: Scene, window: Window) -> None:
        place = source.placement.on(source.grid.cropped(window))
        super().__init__(source, source.info.at(place))
        self.grid, self.corner = place.grid, (window.top, window.left)
        self.aligned &= not (window.top % self.block[0] or window.left % self.block[1])

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        read = self.source.load(window.moved(*self.corner), bands)
        return lambda part: read(part.moved(*self.corner))


class Warped(Stage):
    """A scene on another grid. Where that is coarser, `combine` merges each pixel's parts."""

    def __init__(
        self, source: Scene, target: Placement, resampling: Resampling, combine: Callable[..., Any]
    ) -> None:
        super().__init__(source, source.info.at(target))
        self.grid, self.combine = target.grid, combine
        self.warp = Warp(source.placement, target, resampling)
        scale = self.warp.scale
        self.parts = n = int(np.clip(round(scale.min()), 1, _MOST_SUBPIXELS))
        if n > 1:
            shape = self.grid.shape[0] * n, self.grid.shape[1] * n
            fine = Grid(shape, compose(self.grid.transform, Affine.scale(1 / n)), self.grid.crs)
            self.warp = Warp(source.placement, target.on(fine), resampling)
        if n > 1 or resampling != "nearest":
            self.info = self.info.but(fill=None)
        self.value_bytes = 4 + round(source.value_bytes * min(scale.prod(), 16))
        self.aligned = False

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        n, read = self.parts, partial(self.source.read_float32, bands=bands)
        values = np.empty((len(bands), *window.shape), np.float32)
        for tile in window.tiles(1024 // n, 2048 // n):
            found = self.warp.resample(Window(*(edge * n for edge in tile)), read, len(bands))
            if n > 1:
                shifted = [found[:, y::n, x::n] for y in range(n) for x in range(n)]
                found = self.combine(shifted, axis=0)
            if tile == window:
                values = found
            else:
                values[:, *tile.within(window)] = found
        return lambda part: values[:, *part.within(window)].copy()


class Resampled(Stage):
    """A scene on the grid on which it is delivered. Unlike `Warped`, it never averages pixels."""

    def __init__(self, source: Scene, grid: Grid, resampling: Resampling = "nearest") -> None:
        super().__init__(source, source.info.at(Placement(grid)))
        self.grid, self.block, self.halo = grid, (512, 512), 0
        self.warp = Warp(source.placement, Placement(grid), resampling)

    def weight(self, bands: Sequence[str]) -> int:
        return 4 * len(bands)

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        read = partial(self.source.read, bands=bands)
        return lambda part: self.warp.resample(part, read, len(bands))


def on_grid(scene: Scene, grid: Grid) -> Scene:
    """Bring a scene onto a grid by nearest neighbour, unless it lies on that grid already."""
    if scene.placement.control is None and scene.grid == grid:
        return scene
    return Resampled(scene, grid)


def onto(
    scene: Scene,
    target: Placement,
    resampling: Resampling = "nearest",
    combine: Callable[..., Any] = np.mean,
) -> Scene:
    """The scene on `target`'s pixels, NaN where it does not reach, by the cheapest means."""
    source = scene.placement
    if (source.crs is None) != (target.crs is None) or (
        source.crs is None
        and source.grid.transform.is_identity != target.grid.transform.is_identity
    ):
        if source.grid.shape != target.grid.shape or not (
            source.grid.transform.is_identity or source.grid.transform == target.grid.transform
        ):
            raise InputError(
                f"has {crs_name(source.crs)}, but the scene has {crs_name(target.crs)}, so the "
                "two cannot be lined up. Give both a coordinate system."
            )
        return scene.at(target)
    if source.control is target.control and source.crs == target.crs:
        step = compose(~source.grid.transform, target.grid.transform)
        window = target.grid.window.moved(round(step.f), round(step.c))
        drift = np.abs([step.a - 1, step.b, step.d, step.e - 1]).max() * max(window.shape)
        if drift + abs(step.c - window.left) + abs(step.f - window.top) < 1e-3:
            if window == source.grid.window:
                return scene.at(target)
            if window == window.clipped(source.grid.window):
                return Cropped(scene, window).at(target)
        if source.grid.transform.is_identity and source.control is None:
            raise InputError(
                "differs in size from the scene, and neither is georeferenced. "
                "Give rasters of one size."
            )
    if not source.overlaps(target):
        raise InputError("does not overlap the scene. Check the file and its coordinate system.")
    return Warped(scene, target, resampling, combine)


class Joined(Scene):
    """Bands from several scenes on one grid. `origins` gives each one's scene and name there."""

    def __init__(self, origins: Mapping[str, tuple[Scene, str]], info: SceneInfo) -> None:
        self.origins = dict(origins)
        parts = [part for part, _ in origins.values()]
        native = [part for part in parts if part.aligned] or parts
        of_parts = [*part.info.sources for part in parts]
        sources = (*info.sources, *of_parts)
        fills = {part.info.fill for part in parts}
        super().__init__(
            parts[0].grid,
            tuple(origins),
            info.but(
                sources=tuple(dict.fromkeys(sources)),
                dtype=np.result_type(*(part.info.dtype for part in parts)).name,
                fill=fills.pop() if len(fills) == 1 else None,
            ),
            block=(max(part.block[0] for part in native), max(part.block[1] for part in native)),
            value_bytes=max(part.value_bytes for part in parts),
            halo=max(part.halo for part in parts),
            aligned=all(part.aligned for part in parts),
        )

    def _by_part(self, bands: Sequence[str]) -> dict[Scene, dict[int, str]]:
        wanted: dict[Scene, dict[int, str]] = {}
        for at, band in enumerate(bands):
            part, name = self.origins[band]
            wanted.setdefault(part, {})[at] = name
        return wanted

    def inputs(self, bands: Sequence[str]) -> Sequence[str]:
        return [*part.inputs([*own.values()]) for part, own in self._by_part(bands).items()]

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        readers = [
            (list(own), part.load(window, [*own.values()]))
            for part, own in self._by_part(bands).items()
        ]
        if len(readers) == 1:
            return readers[0][1]

        def joined(part: Window) -> np.ndarray:
            pieces = [read(part) for _, read in readers]
            values = np.empty((len(bands), *part.shape), np.result_type(*pieces))
            for (positions, _), piece in zip(readers, pieces):
                values[positions] = piece
            return values

        return joined


def side_by_side(first: Scene, second: Scene) -> Joined:
    """For reading two scenes at the same pixels: `first`'s bands, then `second`'s."""
    scenes = {"1": first, "2": second}
    origins = {f"{n}.{band}": (scene, band) for n, scene in scenes.items() for band in scene.bands}
    return Joined(origins, first.info)
