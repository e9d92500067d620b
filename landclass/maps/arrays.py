"""Class maps as xarray objects, and xarray objects as class maps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.grid import Grid, Window
from landclass.maps.array_legends import Classes, with_legend
from landclass.maps.class_map import CheckedCodes, ClassMap, footprints_in
from landclass.maps.classifying import Classified, extra_band
from landclass.maps.writing import extra_layout
from landclass.outputs.layout import Layout
from landclass.outputs.writer import as_stored
from landclass.scenes.arrays import ArrayScene, files_behind, lazy_array, origin_of
from landclass.scenes.probe import probe
from landclass.scenes.scene import Scene
from landclass.scenes.stages import on_grid

CLASSES = "classes"

_MOST_UNNAMED_CLASSES = 255


@dataclass(frozen=True)
class MapOrigin:
    """What a lazy array stands for: a map, or one of its extras, on the grid of delivery."""

    class_map: ClassMap
    grid: Grid
    compute: Compute
    raster: str = CLASSES
    #: Whether probabilities are whole percents.
    percent: bool = False

    @property
    def delivered(self) -> ClassMap:
        return self.class_map.with_pixels(on_grid(self.class_map, self.grid))


def map_array(class_map: ClassMap, grid: Grid, compute: Compute) -> xr.DataArray:
    """Make a lazy (y, x) array of a map's codes on `grid`, with its legend in the attributes."""
    if isinstance(class_map, Classified) and class_map.extras:
        class_map = Classified(class_map.source, class_map.model)
    origin, legend = MapOrigin(class_map, grid, compute), class_map.legend
    delivered, sources = origin.delivered, class_map.info.sources
    # Once it is in memory, a stored map may be edited and written back to its file.
    protected = () if class_map.path else sources
    array = lazy_array(
        origin,
        partial(_read_codes, delivered, class_map.layout),
        grid,
        delivered.window_shape(compute),
        legend.values.dtype,
        None,
        sources,
        legend=Classes(delivered, protected),
        unclassified=legend.unclassified,
        _FillValue=legend.values.dtype.type(legend.nodata),
    )
    return array.rename(CLASSES)


def map_dataset(
    class_map: ClassMap, grid: Grid, compute: Compute, percent: bool = False
) -> xr.Dataset:
    """Make a lazy Dataset of a map's `classes` and of each of its extras."""
    arrays = {CLASSES: map_array(class_map, grid, compute)}
    for extra, titles in class_map.extras.items():
        origin = MapOrigin(class_map, grid, compute, extra, percent)
        layout = extra_layout(extra, titles, percent)
        bands = [extra_band(extra, title) for title in titles]
        by_class = extra in ("probabilities", "features")
        arrays[extra] = lazy_array(
            origin,
            partial(_read_extra, origin.delivered, bands, layout, by_class),
            grid,
            origin.delivered.window_shape(compute),
            layout.dtype,
            titles if by_class else None,
            class_map.info.sources,
            _FillValue=layout.dtype.type(layout.nodata),
        )
    return xr.Dataset(arrays)


def _read_codes(class_map: ClassMap, layout: Layout, window: Window) -> np.ndarray:
    return as_stored(class_map.read(window), layout)[0]


def _read_extra(
    scene: Scene, bands: Sequence[str], layout: Layout, by_class: bool, window: Window
) -> np.ndarray:
    values = as_stored(scene.read(window, bands), layout)
    return values if by_class else values[0]


def map_origin(array: xr.DataArray) -> MapOrigin | None:
    """Find the map that an array stands for, unless it has been changed since."""
    origin = origin_of(array)
    return origin if isinstance(origin, MapOrigin) else None


def to_class_map(array: Any, compute: Compute, legend: Any = None) -> ClassMap:
    """Take an array, or a Dataset's `classes`, as a map: under `legend` if one is given."""
    if isinstance(array, xr.Dataset) and CLASSES in array:
        array = array[CLASSES]
    if not isinstance(array, xr.DataArray):
        raise InputError(
            f"a {type(array).__name__} is not a map. Give a path, or a georeferenced DataArray."
        )
    origin = map_origin(array)
    if legend is None and origin and origin.raster == CLASSES:
        return origin.delivered
    named = with_legend(array, legend, compute)
    # What the original map was trained on holds whatever the edit.
    is_ours = isinstance(array.attrs.get("legend"), Classes)
    footprints = (
        array.attrs["legend"].original.footprints if is_ours else footprints_in(array.attrs)
    )
    return ClassMap(CheckedCodes(named), named.legend, footprints)


def holds_classes(array: xr.DataArray, compute: Compute) -> bool:
    """Tell a class map from any other scene: by its legend, or else by holding a few codes."""
    if origin := map_origin(array):
        return origin.raster == CLASSES
    if "legend" in array.attrs or array.dtype == bool:
        return True
    scene = ArrayScene(array)
    is_named_band = "band" in array.coords and array["band"].dtype.kind in "OU"
    if len(scene.bands) > 1 or is_named_band:
        return False
    values = np.unique(probe(scene, scene.bands, compute))
    return len(values) <= _MOST_UNNAMED_CLASSES and bool((values % 1 == 0).all())


def sources_of(array: Any) -> list[str]:
    """List the files that an array or a Dataset is made from."""
    if isinstance(array, xr.Dataset):
        return [*sources_of(variable) for variable in array.data_vars.values()]
    if not isinstance(array, xr.DataArray):
        return []
    classes = array.attrs.get("legend")
    return [*files_behind(array), *(classes.sources if isinstance(classes, Classes) else ())]
