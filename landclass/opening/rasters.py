"""From a scene's entry in a config to its pixels: masked, placed on the ground and cropped."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from landclass.config.sources import DateConfig, GcpsConfig, MaskConfig, MemberConfig, RasterConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning, listing
from landclass.geometry.control import ControlFit
from landclass.geometry.placement import Placement
from landclass.grid import Grid, parse_crs
from landclass.opening.registration import Registration, register
from landclass.opening.tidying import plain_scene
from landclass.scenes import open_product
from landclass.scenes.files import RasterFile
from landclass.scenes.masks import AOI_REASONS, Mask, Masked, Rule, by_values
from landclass.scenes.plain import band_layers, plain_product
from landclass.scenes.probe import probe
from landclass.scenes.product import Product, coded
from landclass.scenes.raster import Layer
from landclass.scenes.scene import Scene, Sun
from landclass.scenes.sensors import sensor_named
from landclass.scenes.stages import Cropped, onto
lazy from landclass.geometry.points import embedded_points, read_points
lazy from landclass.scenes.buffers import BUFFER_REASON, MASKED_OR_FILL, widened, with_likely_fill
lazy from landclass.truth.regions import Region

_SENTINEL2_SCALING = 1e-4, -0.1  # the gain and offset from baseline 04.00 on
#: Noise does not put more than this share of a band's pixels below this reflectance.
_NEGATIVE_SHARE = 0.05
_CLEARLY_NEGATIVE = -0.02


def describe(source: RasterConfig, name: str) -> Product:
    """Describe the bands that a source offers, with the config's overrides, as scene `name`."""
    sensor = sensor_named(source.sensor) if source.sensor else None
    if source.files:
        product = plain_product(band_layers(source.files, sensor), sensor)
    else:
        product = open_product(str(source.path), source.bands, sensor)
    product.info = product.info.but(name=name)
    if source.sun:
        product.info = product.info.but(sun=Sun(source.sun.elevation, source.sun.azimuth))
    if source.offset is not None:
        if not product.scaling:
            raise InputError(
                f"scene '{name}': 'offset' overrides a product's own, and this has none. "
                "Use the 'scale' correction."
            )
        scaling = {}
        for band, (gain, offset) in product.scaling.items():
            is_thermal = band.startswith("thermal")
            scaling[band] = gain, (offset if is_thermal else source.offset)
        product.scaling = scaling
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
    if source.nodata == "none":
        return layer._replace(nodata=None, also=None, valid=None)
    return layer._replace(nodata=source.nodata, also=None)


def assemble(
    product: Product,
    source: RasterConfig,
    used: Sequence[str],
    compute: Compute,
    reference: Scene | None = None,
    registrations: dict[str, Registration] | None = None,
) -> Scene:
    """Build the scene that a config's entry describes: masked, placed on the ground and cropped.

    Parameters
    ----------
    product
        What the source offers, from `describe`.
    source
        The scene's entry in the config.
    used
        The bands that the features read. If it is empty, they read the spectral ones.
    compute
        The settings for any pixels that must be read to decide how the scene is built.
    reference
        The scene to register to, if it is open already.
    registrations
        Those already measured, by scene name. A new one is added, so that none is measured twice.
    """
    with concerning(f"scene '{product.info.name}'"):
        flags = [product.band(str(mask.band)) for mask in source.mask if mask.by_own_band]
        product.info = product.info.but(
            spectral=tuple(b for b in product.info.spectral if b not in flags)
        )
        resampling = source.resampling or "nearest"
        buffer = shared_buffer(source.mask)
        if product.plain:
            scene = plain_scene(
                product,
                used,
                source.resolution,
                resampling,
                find_fill=source.nodata != "none",
                in_stack=isinstance(source, MemberConfig),
                in_series=isinstance(source, DateConfig),
                compute=compute,
            )
        else:
            quality = source.quality is not False
            scene = product.scene(used, source.resolution, resampling, quality, buffer)
        first = product.layers[(used or scene.info.spectral)[0]]()
        if source.offset is None and product.catalogued:
            bands = scene.info.spectral
            if isinstance(source, DateConfig) and "red" in bands:
                bands = ("red",)  # a series would otherwise fetch every band of every date
            _require_single_offset(scene, bands, compute)
        embedded, _ = first.file.gcps
        if source.gcps or (embedded and first.file.grid.transform.is_identity):
            gcps = source.gcps or GcpsConfig()
            control = fit_control(gcps, first.file, source.crs)
            sources = scene.info.sources
            if gcps.path:
                sources = (*sources, gcps.path)
            scene.info = scene.info.but(*control.notes, control=control, sources=sources)
        by_raster = raster_masks(source.mask)
        masks = [raster_mask(mask, product, scene, first.file.grid) for mask in by_raster]
        if masks:
            scene = Masked(scene, masks)
        if buffer and not any(BUFFER_REASON in mask.reasons for mask in scene.info.masks):
            scene.info = scene.info.but(
                "'buffer' widens nothing, since the scene has no cloud mask. Name one, as in "
                "'mask: {band: SCL, drop: [3, 8, 9, 10], buffer: 2}'."
            )
        if source.register_to:
            with concerning("register"):
                known = {} if registrations is None else registrations
                name = product.info.name
                if name not in known:
                    reference = reference or open_product(source.register_to.to).scene()
                    known[name] = register(scene, reference, source.register_to.model, compute)
                scene = known[name].applied_to(scene)
        return within_polygons(scene, source)


def _require_single_offset(scene: Scene, bands: Sequence[str], compute: Compute) -> None:
    """Some catalogues declare Sentinel-2's offset for pixels that already had it taken off."""
    shifted = [
        band
        for band in bands
        if np.allclose(scene.info.scaling.get(band, (1, 0)), _SENTINEL2_SCALING)
    ]
    if not shifted:
        return
    values = probe(scene, shifted, compute, across=3)
    if not len(values):
        return
    shares = (values < _CLEARLY_NEGATIVE).mean(axis=0)
    if shares.max() > _NEGATIVE_SHARE:
        negative = np.array(shifted)[shares > _NEGATIVE_SHARE]
        raise InputError(
            f"with its declared offset of -0.1, {shares.max():.0%} of the pixels have a clearly "
            f"negative reflectance in {listing(negative, 4)}, so the "
            "offset seems to have been applied already. "
            "Set 'offset: 0' on the scene (--offset 0; in Python, open_scene(path, offset=0)), "
            "or 'offset: -0.1' to insist."
        )


def shared_buffer(masks: Sequence[MaskConfig]) -> float:
    """Give the `buffer` that stands alone among masks, or 0. A scene's own comes first."""
    return next((mask.buffer or 0 for mask in masks if mask.only_widens), 0)


def raster_masks(masks: Sequence[MaskConfig]) -> list[MaskConfig]:
    """List the masks by a band or a raster, each with its own `buffer` or else the shared one."""
    buffer = shared_buffer(masks)
    return [
        mask.model_copy(update={"buffer": buffer}) if mask.buffer is None else mask
        for mask in masks
        if mask.band or mask.path
    ]


def mask_by_values(
    mask: MaskConfig,
    name: str,
    codes_by: Callable[[Rule], Scene],
    nodata: float | None,
    ground: Scene,
) -> Mask:
    """Build a mask by its entry's rule, widened by its `buffer`.

    `codes_by` applies a rule to the mask's band, whose declared nodata value is `nodata`. `ground`
    is the scene before any mask, which shows where there is only fill.
    """
    rule = partial(by_values, mask.drop, mask.keep, mask.bits)
    if not mask.buffer:
        return Mask(name, codes_by(rule), beyond=bool(mask.keep))
    codes = codes_by(partial(with_likely_fill, rule, nodata, 0 in (mask.bits or ())))
    narrow = Mask(name, codes, MASKED_OR_FILL, beyond=bool(mask.keep))
    return widened(narrow, mask.buffer, ground)


def raster_mask(mask: MaskConfig, product: Product | None, scene: Scene, image: Grid) -> Mask:
    """Build a scene's mask from another raster, or from a band of the scene's own `product`.

    `image` is the grid on which the scene is stored, before any resampling.
    """
    own = open_product(mask.path) if mask.path else product
    assert own is not None
    name = os.path.basename(mask.path) if mask.path else f"band '{mask.band}'"
    with concerning(f"mask {name}"):
        if not mask.band and len(own.layers) > 1:
            raise InputError(
                f"has {len(own.layers)} bands. Name one with 'band', as in "
                '"{path: FILE, band: b1}", in a config or after --mask.'
            )
        band = own.band(mask.band or next(iter(own.layers)))
        layer = own.layers[band]()
        place = scene.placement
        if not mask.path or layer.file.grid == image:  # it shares the image's distortion
            place = Placement(scene.grid)
        ground = scene
        if mask.buffer and product and not product.plain:  # `scene` has lost its clouds already
            ground = product.scene(scene.info.spectral[:1], quality=False)
            ground = onto(ground, Placement(scene.grid))
        return mask_by_values(mask, name, partial(coded, layer, place=place), layer.nodata, ground)


def within_polygons(scene: Scene, source: RasterConfig) -> Scene:
    """Apply an entry's polygon masks to a scene, and crop it to the entry's area of interest."""
    masks = []
    for mask in source.mask:
        if mask.polygons:
            region = Region(mask.polygons, None, None, scene.placement, outside=False)
            masks.append(widened(Mask(os.path.basename(mask.polygons), region), mask.buffer or 0))
    if not source.aoi:
        return Masked(scene, masks) if masks else scene
    area = Region(source.aoi.path, source.aoi.layer, source.aoi.crs, scene.placement, outside=True)
    crop = partial(Cropped, window=area.extent)
    cropped = crop(Masked(scene, [*masks, Mask("the area of interest", area, AOI_REASONS)]))
    cropped.info = cropped.info.but(masks=tuple(mask.moved(crop) for mask in cropped.info.masks))
    return cropped


def fit_control(gcps: GcpsConfig, file: RasterFile, crs: str | None = None) -> ControlFit:
    """Fit the control points of the file that `gcps` names, or else those in the raster itself.

    Their coordinate system is the one under `gcps`, or else their own, or else the scene's `crs`.
    """
    with concerning(gcps.path or file.name):
        if gcps.path:
            with file.handle() as dataset:
                envi_header = dataset.tags(ns="ENVI")
            points = read_points(gcps.path, file.grid, envi_header)
        elif file.gcps[0]:
            points = embedded_points(*file.gcps)
        else:
            raise InputError(
                "holds no control points. Give a file of them as 'gcps: {path: ...}', or to "
                "`landclass rectify` after the raster."
            )
        if gcps.crs:
            points = replace(points, crs=parse_crs(gcps.crs))
        elif points.crs is None and crs:
            points = replace(points, crs=parse_crs(crs))
        if points.crs is None:
            raise InputError(
                "does not say which coordinate system its points are in. "
                "Add a first line such as '#CRS: EPSG:32617' to a file of points, or state it "
                "with 'crs' under 'gcps' (--crs of `landclass rectify`)."
            )
        return ControlFit(points, file.grid.shape, gcps.order, gcps.max_rmse)
