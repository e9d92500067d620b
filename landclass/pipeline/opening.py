"""From a scene's entry in a config to its pixels, placed on the ground."""

from collections.abc import Sequence
from dataclasses import replace

from landclass.compute import Compute
from landclass.config.schema import GcpsConfig, SourceConfig
from landclass.corrections import correct
from landclass.corrections.base import Correction
from landclass.errors import InputError, concerning
from landclass.features import FeatureScene, bands_used, bind, make_feature
from landclass.features.base import Feature
from landclass.geometry.control import ControlFit
from landclass.geometry.points import embedded_points, read_points
from landclass.grid import parse_crs
from landclass.scenes.files import RasterFile
from landclass.scenes.plain import band_layers, file_layers
from landclass.scenes.raster import RasterScene
from landclass.scenes.scene import Scene, SceneInfo, Selected


def open_source(source: SourceConfig, name: str) -> Scene:
    layers = (
        band_layers(source.files) if source.files else file_layers(str(source.path), source.bands)
    )
    if source.nodata is not None:
        nodata = None if source.nodata == "none" else source.nodata
        layers = {band: layer._replace(nodata=nodata) for band, layer in layers.items()}
    first = next(iter(layers.values())).file
    for band, layer in layers.items():
        if layer.file.grid != first.grid:
            raise InputError(f"band '{band}' is not on the grid of {first.path}.")
    scene = RasterScene(layers, SceneInfo(name, tuple(layers)))
    if source.crs:
        scene.grid = replace(scene.grid, crs=parse_crs(source.crs))
    if source.gcps or (first.gcps[0] and first.grid.transform.is_identity):
        gcps = source.gcps or GcpsConfig()
        control = fit_control(gcps, first, source.crs)
        sources = (*scene.info.sources, *filter(None, [gcps.path]))
        scene.info = scene.info.but(*control.notes, control=control, sources=sources)
    return scene


def fit_control(gcps: GcpsConfig, file: RasterFile, crs: str | None = None) -> ControlFit:
    with concerning(gcps.path or file.path):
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
                "State it with 'crs' under 'gcps'."
            )
        return ControlFit(points, file.grid.shape, gcps.order, gcps.max_rmse)


def choose_features(scene: Scene, features: Sequence[Feature] | None) -> list[Feature]:
    """Those given, or the scene's spectral bands; checked against the scene."""
    return bind(features or [make_feature(band) for band in scene.info.spectral], scene.bands)


def prepare(
    scene: Scene, features: Sequence[Feature], corrections: Sequence[Correction], compute: Compute
) -> FeatureScene:
    """Fit the corrections and compute the features: what both training and mapping read."""
    if not any(correction.mixes_bands for correction in corrections):
        named = [
            band for correction in corrections for band in getattr(correction, "bands", None) or ()
        ]
        scene = Selected(scene, [*bands_used(bind(features, scene.bands)), *map(scene.band, named)])
    return FeatureScene(correct(scene, corrections, compute), features)
