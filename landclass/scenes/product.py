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
from landclass.scenes.stages import Joined, Rescaled, onto
lazy from landclass.scenes.buffers import widened


@dataclass
class Product:
    """The bands that a download or a plain raster offers, before they are put on one grid."""

    #: Opens each band's file, which waits until the band is wanted.
    layers: Mapping[str, Callable[[], Layer]]
    info: SceneInfo
    #: Each band's gain and offset, from stored values to reflectance or kelvin.
    scaling: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    #: The quality band's name and layout.
    quality: tuple[str, str] | None = None
    #: A plain raster's scene has all its bands; a download's, the spectral and the wanted ones.
    plain: bool = False
    #: Whether the scaling comes from a catalogue, which may be wrong about the pixels.
    catalogued: bool = False
    #: Further quality layers. Each takes the scene and the bands in use, and masks the scene.
    screens: Sequence[Callable[[Scene, Sequence[str]], Scene]] = ()

    def band(self, name: str) -> str:
        """Find the product's own name for a band, or raise an `InputError` that lists its bands."""
        found = find_band(name, list(self.layers))
        if found is None and self.plain:
            found = self._band_described_as(name)
        if found is None:
            raise InputError(f"has no band '{name}'. {choices(name, self.layers)}")
        return found

    def _band_described_as(self, name: str) -> str | None:
        """Find a band by what its file calls it, before `sensor` or `bands` renamed it."""
        by_description = {}
        for band, open_layer in self.layers.items():
            layer = open_layer()
            description = layer.file.descriptions[layer.number] or f"b{layer.number + 1}"
            by_description[description] = band
        by_number = {f"b{band_number(text)}": band for text, band in by_description.items()}
        match = find_band(name, [*by_description, *by_number])
        if match is None:
            return None
        return (by_number | by_description)[match]

    def scene(
        self,
        used: Sequence[str] = (),
        resolution: float | None = None,
        resampling: Resampling = "nearest",
        quality: bool = True,
        buffer: float = 0,
    ) -> Scene:
        """Put the bands on one grid, scaled and masked as the product states.

        Parameters
        ----------
        used
            The bands that will be read; by default the spectral ones. The finest sets the grid.
        resolution
            Another pixel size for the grid, in map units.
        resampling
            How bands on other grids are resampled.
        quality
            Whether to leave out the pixels that the quality band flags.
        buffer
            By how many pixels to widen the clouds and shadows that it flags.
        """
        used = used or self.info.spectral
        layers = {
            name: opened()
            for name, opened in self.layers.items()
            if self.plain or name in used or name in self.info.spectral
        }
        groups: dict[Grid, dict[str, Layer]] = {}
        for name, layer in layers.items():
            groups.setdefault(layer.file.grid, {})[name] = layer
        used_grids = [layer.file.grid for name, layer in layers.items() if name in used]
        place = placement_at(used_grids, list(groups), resolution)
        origins: dict[str, tuple[Scene, str]] = {}
        for group in groups.values():
            with concerning(f"band '{next(iter(group))}'"):
                part = onto(RasterScene(group, self.info), place, resampling)
            origins |= {name: (part, name) for name in group}
        if len(groups) == 1:
            scene = part
        else:
            scene = Joined({name: origins[name] for name in layers}, self.info.at(place))
        scaling = {name: pair for name, pair in self.scaling.items() if name in layers}
        if scaling:
            scene = Rescaled(scene, scaling, scene.info.but(scaling=scaling))
        if quality and self.quality:
            band, layout = self.quality
            codes = coded(self.layers[band](), partial(by_quality, layout), place)
            mask = Mask(f"the {band} band", codes, QUALITY_REASONS)
            scene = Masked(scene, [widened(mask, buffer)])
        if quality:
            for screen in self.screens:
                screened = screen(scene, used)
                if screened is not scene and isinstance(screened, Masked):
                    screened = Masked(scene, [widened(mask, buffer) for mask in screened.masks])
                scene = screened
        return scene


def coded(layer: Layer, rule: Rule, place: Placement) -> Scene:
    """Turn a layer into mask codes on `place`. The rule sees every stored value, even nodata."""
    bare = RasterScene(
        {"mask": Layer(layer.file, layer.number, None)}, SceneInfo(layer.file.name, ())
    )
    return onto(Coded(bare, rule), place, combine=np.max)


def placement_at(
    used: Sequence[Grid], every: Sequence[Grid], resolution: float | None
) -> Placement:
    """Choose the grid of a scene whose bands lie on several.

    It is the finest of the `used` grids. With a `resolution` in map units, it is the grid among
    `every` that has this pixel size, or else a new one over the same ground.
    """
    comparable = [grid for grid in used if grid.crs == used[0].crs]
    # Rounded, so that of grids that are nearly alike the first is taken.
    finest = min(comparable, key=lambda grid: float(f"{abs(grid.transform.determinant):.2g}"))
    if resolution is None:
        return Placement(finest)
    for grid in finest, *every:
        if grid.crs == finest.crs and np.allclose(grid.resolution, resolution, rtol=1e-6, atol=0):
            return Placement(finest).on(grid)
    across, down = (resolution / size for size in finest.resolution)
    height, width = finest.shape[0] / down, finest.shape[1] / across
    require_size(height, width, resolution, finest.crs)
    shape = max(math.floor(height + 1e-6), 1), max(math.floor(width + 1e-6), 1)
    transform = compose(finest.transform, Affine.scale(across, down))
    return Placement(finest).on(Grid(shape, transform, finest.crs))
