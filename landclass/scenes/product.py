"""What a download or a plain raster offers, and the scene that is put together from it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from affine import Affine

from landclass.errors import InputError, choices, concerning
from landclass.geometry.placement import Placement, require_size
from landclass.geometry.warp import Resampling
from landclass.grid import Grid, compose
from landclass.scenes.masks import QUALITY_REASONS, Coded, Mask, Masked, Rule, by_quality
from landclass.scenes.raster import Layer, RasterScene
from landclass.scenes.scene import Scene, SceneInfo, find_band
from landclass.scenes.sensors import band_number
from landclass.scenes.stages import Joined, Lines, Rescaled, onto


@dataclass
class Product:
    #: Opens each band's file, which waits until the band is wanted.
    layers: Mapping[str, Callable[[], Layer]]
    info: SceneInfo
    #: From stored values to reflectance or kelvin.
    lines: Lines = field(default_factory=dict)
    #: The quality band's name and layout.
    quality: tuple[str, str] | None = None
    #: A plain raster's scene has all its bands; a download's, the spectral and the wanted ones.
    plain: bool = False
    #: Whether the lines come from a catalogue, which may be wrong about the pixels.
    catalogued: bool = False

    def band(self, name: str) -> str:
        found = find_band(name, list(self.layers))
        if found is None and self.plain:  # as the file itself calls it, before `sensor` or `bands`
            layers = {band: opened() for band, opened in self.layers.items()}
            own = {
                layer.file.descriptions[layer.number] or f"b{layer.number + 1}": band
                for band, layer in layers.items()
            }
            numbered = {f"b{band_number(text)}": band for text, band in own.items()}
            found = (numbered | own).get(find_band(name, [*own, *numbered]) or "")
        if found is None:
            raise InputError(f"has no band '{name}'. {choices(name, self.layers)}")
        return found

    def scene(
        self,
        used: Sequence[str] = (),
        resolution: float | None = None,
        resampling: Resampling = "nearest",
        quality: bool = True,
    ) -> Scene:
        """On the finest grid among the `used` bands, or on one of `resolution`."""
        used = used or self.info.spectral
        layers = {
            name: opened()
            for name, opened in self.layers.items()
            if self.plain or name in used or name in self.info.spectral
        }
        groups: dict[Grid, dict[str, Layer]] = {}
        for name, layer in layers.items():
            groups.setdefault(layer.file.grid, {})[name] = layer
        place = placement_at(
            [layers[name].file.grid for name in layers if name in used], list(groups), resolution
        )
        origins: dict[str, tuple[Scene, str]] = {}
        for group in groups.values():
            with concerning(f"band '{next(iter(group))}'"):
                part = onto(RasterScene(group, self.info), place, resampling)
            origins |= {name: (part, name) for name in group}
        scene = (
            part
            if len(groups) == 1
            else Joined({name: origins[name] for name in layers}, self.info.at(place))
        )
        if lines := {name: line for name, line in self.lines.items() if name in layers}:
            scene = Rescaled(scene, lines, scene.info.but(scaling=lines))
        if quality and self.quality:
            band, layout = self.quality
            codes = coded(self.layers[band](), partial(by_quality, layout), place)
            scene = Masked(scene, [Mask(f"the {band} band", codes, QUALITY_REASONS)])
        return scene


def coded(layer: Layer, rule: Rule, place: Placement) -> Scene:
    """A mask's codes on `place`. Its values count as stored, even its nodata value."""
    bare = RasterScene(
        {"mask": Layer(layer.file, layer.number, None)}, SceneInfo(layer.file.name, ())
    )
    return onto(Coded(bare, rule), place, combine=np.max)


def placement_at(
    used: Sequence[Grid], every: Sequence[Grid], resolution: float | None
) -> Placement:
    """The finest of the `used` grids, or one of `resolution`: among `every`, if it is there."""
    comparable = [grid for grid in used if grid.crs == used[0].crs]
    # Rounded, so that of grids that are nearly alike the first is taken.
    finest = min(comparable, key=lambda grid: float(f"{abs(grid.transform.determinant):.2g}"))
    if resolution is None:
        return Placement(finest)
    for grid in finest, *every:
        if grid.crs == finest.crs and np.allclose(grid.resolution, resolution, 1e-6, 0):
            return Placement(finest).on(grid)
    across, down = (resolution / size for size in finest.resolution)
    height, width = finest.shape[0] / down, finest.shape[1] / across
    require_size(height, width, resolution, finest.crs)
    shape = max(math.floor(height + 1e-6), 1), max(math.floor(width + 1e-6), 1)
    return Placement(finest).on(
        Grid(shape, compose(finest.transform, Affine.scale(across, down)), finest.crs)
    )
