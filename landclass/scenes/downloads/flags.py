"""Quality layers beyond a product's main one: Landsat's saturation, and Level-1C clouds."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from xml.etree import ElementTree as xml

import numpy as np
from affine import Affine
lazy import shapely
lazy from rasterio.features import rasterize

from landclass.errors import InputError
from landclass.geometry.placement import Placement
from landclass.grid import Grid, Window, compose
from landclass.scenes.files import RasterFile
from landclass.scenes.masks import Mask, Masked, by_values
from landclass.scenes.product import coded
from landclass.scenes.raster import Layer
from landclass.scenes.scene import Reader, Scene, SceneInfo, Stage
from landclass.scenes.sensors import ETM, Sensor

SATURATION_BAND = "qa_radsat"
# QA_RADSAT's bit for each band number; the pan band and OLI's thermal bands have none.
_SATURATION_BITS = {"1": 0, "2": 1, "3": 2, "4": 3, "5": 4, "6": 5, "7": 6, "9": 8}
_ETM_THERMAL_BITS = {"61": 5, "62": 8}


def without_saturated(
    open_flags: Callable[[], Layer], sensor: Sensor, scene: Scene, used: Sequence[str]
) -> Scene:
    """Leave out each band's values that Landsat's QA_RADSAT flags as saturated."""
    by_number = _SATURATION_BITS | _ETM_THERMAL_BITS if sensor is ETM else _SATURATION_BITS
    bits = {sensor.bands[n]: bit for n, bit in by_number.items() if n in sensor.bands}
    used_bits = [bits[band] for band in used if band in bits]
    if not used_bits:
        return scene
    layer, place = open_flags(), Placement(scene.grid)

    def flagged(chosen: list[int]) -> Scene:
        return coded(layer, partial(by_values, None, None, chosen), place)

    by_band = {band: flagged([bits[band]]) for band in scene.bands if band in bits}
    in_use = Mask(f"the {SATURATION_BAND} band", flagged(used_bits), ("saturated",))
    return _Unsaturated(scene, flagged(list(bits.values())), by_band, in_use)


class _Unsaturated(Stage):
    """A stage in which a band is NaN where it is saturated. `in_use` serves to count the loss."""

    def __init__(
        self, source: Scene, any_band: Scene, by_band: Mapping[str, Scene], in_use: Mask
    ) -> None:
        info = source.info
        sources = (*info.sources, *any_band.info.sources)
        super().__init__(source, info.but(masks=(*info.masks, in_use), sources=sources))
        self.any_band, self.by_band = any_band, by_band

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        read = self.source.load(window, bands)
        strips = self.any_band.read_strips(window, self.any_band.bands)
        if not any((codes > 0).any() for _, codes in strips):  # as in most windows
            return read
        saturated = {
            index: self.by_band[band].read(window)[0] > 0
            for index, band in enumerate(bands)
            if band in self.by_band
        }

        def unsaturated(part: Window) -> np.ndarray:
            values = read(part)
            for index, flagged in saturated.items():
                values[index][flagged[part.within(window)]] = np.nan
            return values

        return unsaturated


def without_classified_clouds(
    open_mask: Callable[[], RasterFile], scene: Scene, used: Sequence[str]
) -> Scene:
    """Apply Level 1C's MSK_CLASSI, whose bands flag opaque cloud, cirrus and snow."""
    file = open_mask()
    rule = partial(by_values, None, None, None)
    masks = []
    for number, kind in enumerate(["cloud", "cirrus"][: len(file.dtypes)]):
        codes = coded(Layer(file, number, None), rule, Placement(scene.grid))
        masks.append(Mask(f"the Level-1C {kind} mask", codes, (kind,)))
    return Masked(scene, masks)


def without_outlined_clouds(
    read_gml: Callable[[], bytes], scene: Scene, used: Sequence[str]
) -> Scene:
    """Apply Level 1C's MSK_CLOUDS, which outlines cloud and cirrus before baseline 04.00."""
    clouds = _Outlines(scene.grid, _polygons(read_gml()))
    return Masked(scene, [Mask("the Level-1C cloud mask", clouds, ("cloud",))])


def _polygons(gml: bytes) -> list[list[np.ndarray]]:
    """Read each polygon as its rings of (x, y), the outer one first."""
    try:
        return [
            [_ring(ring) for ring in polygon.iterfind(".//{*}posList")]
            for polygon in xml.fromstring(gml).iterfind(".//{*}Polygon")
        ]
    except (xml.ParseError, ValueError) as error:
        raise InputError(
            f"its cloud mask is damaged ({error}). "
            "Download the product again, or set 'quality: false' in a config."
        ) from None


def _ring(positions: xml.Element) -> np.ndarray:
    numbers = np.array((positions.text or "").split(), float)
    return numbers.reshape(-1, int(positions.get("srsDimension", 2)))[:, :2]


class _Outlines(Scene):
    """A one-band scene that is 1 inside polygons in the grid's own coordinates, and else 0."""

    def __init__(self, grid: Grid, polygons: list[list[np.ndarray]]) -> None:
        super().__init__(grid, ("mask",), SceneInfo("clouds", ()))
        self._tree = shapely.STRtree([shapely.Polygon(outer, holes) for outer, *holes in polygons])

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        transform = compose(self.grid.transform, Affine.translation(window.left, window.top))
        height, width = window.shape
        left, top = transform.c, transform.f
        extent = shapely.box(left, top + transform.e * height, left + transform.a * width, top)
        near = self._tree.geometries[self._tree.query(extent)]
        inside = np.zeros(window.shape, np.uint8)
        if len(near):
            rasterize(near, out=inside, transform=transform)
        return lambda part: inside[part.within(window)][None].astype(np.float32)
