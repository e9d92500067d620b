"""From a scene's entry in a config to its pixels: masked, placed on the ground and cropped."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from landclass.config.sources import GcpsConfig, MaskConfig, MemberConfig, RasterConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning, listing
from landclass.geometry.control import ControlFit
from landclass.geometry.placement import Placement
from landclass.geometry.points import embedded_points, read_points
from landclass.grid import Grid, parse_crs
from landclass.opening.registration import register
from landclass.scenes import open_product
from landclass.scenes.files import RasterFile
from landclass.scenes.masks import AOI_REASONS, Mask, Masked, ZeroBorder, by_values
from landclass.scenes.plain import band_layers, plain_product, quality_bands
from landclass.scenes.probe import probe
from landclass.scenes.product import Product, coded
from landclass.scenes.raster import Layer
from landclass.scenes.scene import Scene, Sun
from landclass.scenes.sensors import sensor_named
from landclass.scenes.stages import Cropped
from landclass.truth.regions import Region

_CLEARLY_NEGATIVE = -0.02


def describe(source: RasterConfig, name: str) -> Product:
    """What a source offers, with the config's overrides. No pixel is read yet."""
    sensor = sensor_named(source.sensor) if source.sensor else None
    if source.files:
        product = plain_product(band_layers(source.files, sensor), sensor)
    else:
        product = open_product(str(source.path), source.bands, sensor)
    product.info = product.info.but(name=name)
    if source.sun:
        product.info = product.info.but(sun=Sun(source.sun.elevation, source.sun.azimuth))
    if source.offset is not None:
        if not product.lines:
            raise InputError(
                f"scene '{name}': 'offset' overrides a product's own, and this has none. "
                "Use the 'scale' correction."
            )
        product.lines = {
            band: line if band.startswith("thermal") else (line[0], source.offset)
            for band, line in product.lines.items()
        }
    product.layers = {
        band: partial(_overridden, opened, source) for band, opened in product.layers.items()
    }
    return product


def _overridden(opened: Callable[[], Layer], source: RasterConfig) -> Layer:
    layer = opened()
    if source.crs:
        layer.file.grid = replace(layer.file.grid, crs=parse_crs(source.crs))
    if source.nodata is None:
        return layer
    return layer._replace(nodata=None if source.nodata == "none" else source.nodata, also=None)


def assemble(
    product: Product,
    source: RasterConfig,
    used: Sequence[str],
    compute: Compute,
    reference: Scene | None = None,
) -> Scene:
    """`used` is the bands that the features read; none means the spectral ones."""
    with concerning(f"scene '{product.info.name}'"):
        flags = [product.band(str(mask.band)) for mask in source.mask if mask.by_own_band]
        product.info = product.info.but(
            spectral=tuple(b for b in product.info.spectral if b not in flags)
        )
        scene = product.scene(
            used, source.resolution, source.resampling or "nearest", source.quality is not False
        )
        first = product.layers[(used or scene.info.spectral)[0]]()
        if product.plain:
            scene = _tidied(scene, first, source, used)
        elif source.offset is None and product.catalogued:
            _require_single_offset(scene, compute)
        control = None
        if source.gcps or (first.file.gcps[0] and first.file.grid.transform.is_identity):
            gcps = source.gcps or GcpsConfig()
            control = fit_control(gcps, first.file, source.crs)
            sources = (*scene.info.sources, *filter(None, [gcps.path]))
            scene.info = scene.info.but(*control.notes, control=control, sources=sources)
        if masks := [
            raster_mask(mask, product, scene, first.file.grid)
            for mask in source.mask
            if not mask.polygons
        ]:
            scene = Masked(scene, masks)
        if source.register_to:
            with concerning("register"):
                reference = reference or open_product(source.register_to.to).scene()
                scene = register(scene, reference, source.register_to.model, compute)
        return within_polygons(scene, source)


def _tidied(scene: Scene, first: Layer, source: RasterConfig, used: Sequence[str]) -> Scene:
    """A plain raster without the quality bands and the border that it does not declare."""
    flags = quality_bands(scene)
    notes = [
        f"Band '{band}' looks like a quality layer, so it is not a feature. "
        f"To use it, add to the scene: {line}"
        for band, line in flags.items()
        if not used
    ]
    scene.info = scene.info.but(
        *notes, spectral=tuple(band for band in scene.info.spectral if band not in flags)
    )
    declared = (
        source.nodata is not None
        or first.nodata is not None
        or first.alpha is not None
        or first.file.has_mask(first.number)
    )
    a_layer = isinstance(source, MemberConfig) and len(scene.bands) == 1  # a DEM's 0 is the sea
    return scene if declared or a_layer or not ZeroBorder.shows_in(scene) else ZeroBorder(scene)


def _require_single_offset(scene: Scene, compute: Compute) -> None:
    """Some catalogues declare Sentinel-2's offset for pixels that already had it taken off."""
    shifted = [
        band
        for band in scene.info.spectral
        if np.allclose(scene.info.scaling.get(band, (1, 0)), (1e-4, -0.1))
    ]
    if not shifted or not len(values := probe(scene, shifted, compute, 3)):
        return
    shares = (values < _CLEARLY_NEGATIVE).mean(axis=0)
    if shares.max() > 0.05:
        raise InputError(
            f"with its declared offset of -0.1, {shares.max():.0%} of the pixels have a clearly "
            f"negative reflectance in {listing(np.array(shifted)[shares > 0.05], 4)}, so the "
            "offset seems to have been applied already. "
            "Set 'offset: 0' on the scene, or 'offset: -0.1' to insist."
        )


def raster_mask(mask: MaskConfig, product: Product | None, scene: Scene, image: Grid) -> Mask:
    """A mask by another raster or by a band of `product`. `image` is the scene's stored grid."""
    rule = partial(by_values, mask.drop, mask.keep, mask.bits)
    own = open_product(mask.path) if mask.path else product
    assert own is not None
    name = os.path.basename(mask.path) if mask.path else f"band '{mask.band}'"
    with concerning(f"mask {name}"):
        if not mask.band and len(own.layers) > 1:
            raise InputError(f"has {len(own.layers)} bands. Name one with 'band'.")
        layer = own.layers[own.band(mask.band or next(iter(own.layers)))]()
        place = scene.placement
        if not mask.path or layer.file.grid == image:  # it shares the image's distortion
            place = Placement(scene.grid)
        return Mask(name, coded(layer, rule, place), beyond=bool(mask.keep))


def within_polygons(scene: Scene, source: RasterConfig) -> Scene:
    """The scene without its polygon masks, and cropped to its area of interest."""
    masks = [
        Mask(
            os.path.basename(mask.polygons),
            Region(mask.polygons, None, None, scene.placement, outside=False),
        )
        for mask in source.mask
        if mask.polygons
    ]
    if not source.aoi:
        return Masked(scene, masks) if masks else scene
    area = Region(source.aoi.path, source.aoi.layer, source.aoi.crs, scene.placement, outside=True)
    crop = partial(Cropped, window=area.extent)
    cropped = crop(Masked(scene, [*masks, Mask("the area of interest", area, AOI_REASONS)]))
    cropped.info = cropped.info.but(masks=tuple(mask.moved(crop) for mask in cropped.info.masks))
    return cropped


def fit_control(gcps: GcpsConfig, file: RasterFile, crs: str | None = None) -> ControlFit:
    with concerning(gcps.path or file.name):
        if gcps.path:
            points = read_points(gcps.path, file.grid)
        elif file.gcps[0]:
            points = embedded_points(*file.gcps)
        else:
            raise InputError("holds no control points. Give a file of them as 'gcps: {path: ...}'.")
        if stated := gcps.crs or (points.crs is None and crs):
            points = replace(points, crs=parse_crs(stated))
        if points.crs is None:
            raise InputError(
                "does not say which coordinate system its points are in. "
                "State it with 'crs' under 'gcps', or with --crs."
            )
        return ControlFit(points, file.grid.shape, gcps.order, gcps.max_rmse)
