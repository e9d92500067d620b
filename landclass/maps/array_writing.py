"""Writing whatever array the Python interface is given: a map, its extras, or any scene."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from landclass import __version__
from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.geometry.placement import delivery_grid
from landclass.maps.arrays import (
    CLASSES,
    MapOrigin,
    holds_classes,
    map_array,
    map_origin,
    sources_of,
    to_class_map,
)
from landclass.maps.writing import extra_path, save_map
from landclass.outputs.destinations import map_files, require_free
from landclass.outputs.layout import Layout
from landclass.outputs.overwriting import RASTER, RASTER_TAG
from landclass.outputs.staging import staged
from landclass.outputs.writer import write_scene
from landclass.scenes.arrays import to_array, to_scene
from landclass.scenes.files import RasterFile
from landclass.scenes.raster import Layer, RasterScene
from landclass.scenes.scene import Scene, SceneInfo
from landclass.scenes.stages import on_grid


def write_array(
    array: Any, path: Path, legend: Any, force: bool, compute: Compute, insist: bool
) -> xr.DataArray | xr.Dataset:
    """Write an array, and return it backed by the new files.

    An unchanged map is computed as its `classify` was told to, unless `insist` is set.
    """
    if not isinstance(array, xr.DataArray | xr.Dataset):
        raise InputError(f"a {type(array).__name__} is not a map. Give a georeferenced DataArray.")
    if isinstance(array, xr.Dataset) and CLASSES in array:
        return _write_dataset(array, path, legend, force, compute, insist)
    if isinstance(array, xr.Dataset) or (legend is None and not holds_classes(array, compute)):
        require_free({path: RASTER}, sources_of(array), force)
        return _write_raster(to_scene(array), path, compute)

    require_free(map_files(path), sources_of(array), force)
    origin = map_origin(array) if legend is None else None
    if origin is None or origin.class_map.path:
        class_map = to_class_map(array, compute, legend)
        origin = MapOrigin(class_map, class_map.grid, compute)
    return _write_map(origin, path, sources_of(array), compute if insist else origin.compute)


def _write_map(origin: MapOrigin, path: Path, inputs: list[str], compute: Compute) -> xr.DataArray:
    written = save_map(origin.class_map, origin.grid, path, inputs, compute, origin.percent)
    return map_array(written, written.grid, compute)


def _write_dataset(
    dataset: xr.Dataset, path: Path, legend: Any, force: bool, compute: Compute, insist: bool
) -> xr.Dataset:
    """Write the result of `classify` in one pass if it is unchanged, and else one by one."""
    extras = {str(name): dataset[name] for name in dataset.data_vars if name != CLASSES}
    paths = {name: extra_path(path, name) for name in extras}
    origin = _common_origin(dataset) if legend is None else None
    if origin is None:
        require_free(dict.fromkeys(paths.values(), RASTER), sources_of(dataset), force)
        classes = write_array(dataset[CLASSES], path, legend, force, compute, insist)
        stored = {
            name: _write_raster(to_scene(extras[name]), paths[name], compute) for name in extras
        }
    else:
        inputs, names = sources_of(dataset), origin.class_map.legend.names
        require_free(map_files(path, extras, names), inputs, force)
        classes = _write_map(origin, path, inputs, compute if insist else origin.compute)
        stored = {name: _open_raster(paths[name], compute) for name in extras}
    for name, extra in extras.items():
        if extra.ndim == 2:
            stored[name] = stored[name].squeeze("band", drop=True)
    return xr.Dataset({CLASSES: classes, **stored})


def _common_origin(dataset: xr.Dataset) -> MapOrigin | None:
    """Find the map with extras that a Dataset stands for, if no variable has been changed."""
    origins = {name: map_origin(variable) for name, variable in dataset.data_vars.items()}
    of_classes = origins.pop(CLASSES)
    if of_classes is None or not origins:
        return None
    first = next(iter(origins.values()))
    if first is None or set(first.class_map.extras) != set(origins):
        return None
    features = of_classes.class_map.source
    for name, origin in origins.items():
        if origin is None or origin.raster != name or origin.class_map.source is not features:
            return None
        if origin.percent != first.percent:
            return None
    return first


def _write_raster(scene: Scene, path: Path, compute: Compute) -> xr.DataArray:
    """Keep whole numbers in their type if they have a nodata value, and else write floats."""
    dtype, nodata = np.dtype(scene.info.dtype), scene.info.fill
    if nodata is None or dtype.kind not in "iu":
        dtype, nodata = np.result_type(dtype, np.float32), np.nan
    layout = Layout(scene.bands, dtype, nodata, tags={RASTER_TAG: __version__})
    delivered = on_grid(scene, delivery_grid(scene.placement))
    with staged(path.parent, scene.info.sources) as stage:
        write_scene(delivered, {stage / path.name: layout}, compute)
    return _open_raster(path, compute)


def _open_raster(path: Path, compute: Compute) -> xr.DataArray:
    file = RasterFile(path)
    layers = {name: Layer(file, at, file.nodata[at]) for at, name in enumerate(file.descriptions)}
    return to_array(RasterScene(layers, SceneInfo(path.stem, tuple(layers))), compute)
