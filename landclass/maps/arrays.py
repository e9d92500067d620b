"""Class maps as xarray objects, for the Python API."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.geometry.warp import Warp
from landclass.grid import Window
from landclass.legend import Legend
from landclass.maps.array_legends import Classes, with_legend
from landclass.maps.class_map import ClassMap
from landclass.maps.planes import Piece, Planes, WarpedPlanes
from landclass.maps.writing import CLASSES, FOOTPRINT_TAG, Classified, with_footprints
from landclass.outputs.sidecars import map_layout
from landclass.scenes.arrays import ArrayScene, files_behind, lazy_array, origin_of
from landclass.truth.footprint import Footprint


@dataclass(frozen=True)
class MapPlan:
    """All that writing a map takes."""

    planes: Planes
    legend: Legend
    warp: Warp | None
    sources: Sequence[str]
    compute: Compute


class _Copied(Planes):
    def __init__(self, class_map: ClassMap) -> None:
        footprints = [json.dumps(footprint.to_dict()) for footprint in class_map.footprints]
        layout = with_footprints(map_layout(class_map.legend), footprints)
        super().__init__(class_map.scene.grid, {CLASSES: layout})
        self.class_map = class_map

    def compute(self, window: Window) -> Piece:
        source = self.class_map
        return {CLASSES: source.legend.values[source.positions(source.scene.read(window))]}


def _labels(planes: Planes, window: Window) -> np.ndarray:
    return planes.compute(window)[CLASSES][0]


def _array(origin: MapPlan | ClassMap, planes: Planes, compute: Compute) -> xr.DataArray:
    legend = origin.legend
    if isinstance(origin, MapPlan):
        sources = scene_files = origin.sources
    else:  # once in memory, a stored map may be edited and written back
        sources, scene_files = origin.scene.info.sources, ()
    attrs = {
        "legend": Classes(legend, planes, scene_files),
        "unclassified": legend.unclassified,
        "_FillValue": legend.values[-1],
    }
    shape = planes.window_shape(compute)
    return lazy_array(
        origin,
        partial(_labels, planes),
        planes.grid,
        shape,
        legend.values.dtype,
        None,
        sources,
        **attrs,
    ).rename(CLASSES)


def lazy_map(planes: Classified, warp: Warp | None, compute: Compute) -> xr.DataArray:
    plan = MapPlan(planes, planes.model.legend, warp, planes.scene.info.sources, compute)
    return _array(plan, WarpedPlanes(planes, warp) if warp else planes, compute)


def stored_map(class_map: ClassMap, compute: Compute) -> xr.DataArray:
    return _array(class_map, _Copied(class_map), compute)


def to_class_map(array: xr.DataArray, compute: Compute, legend: Any = None) -> ClassMap:
    """An array as a map, under `legend` if one is given."""
    if not isinstance(array, xr.DataArray):
        raise InputError(
            f"a {type(array).__name__} is not a map. Give a path, or a georeferenced DataArray."
        )
    origin = origin_of(array) if legend is None else None
    if isinstance(origin, ClassMap):
        return origin
    if isinstance(origin, MapPlan):
        class_map = ClassMap(ArrayScene(array), origin.legend)
    else:
        class_map = with_legend(array, legend, compute)
    return replace(class_map, footprints=_footprints(array))


def _footprints(array: xr.DataArray) -> tuple[Footprint, ...]:
    """What the map that an array comes from was trained on. That holds whatever the edit."""
    classes = array.attrs.get("legend")
    tags = classes.planes.layouts[CLASSES].tags if isinstance(classes, Classes) else array.attrs
    return tuple(map(Footprint.from_dict, json.loads(tags.get(FOOTPRINT_TAG, "[]"))))


def sources_of(array: xr.DataArray) -> list[str]:
    """The files that a map is made from."""
    if not isinstance(array, xr.DataArray):
        return []
    classes = array.attrs.get("legend")
    return [*files_behind(array), *(classes.sources if isinstance(classes, Classes) else ())]


def plan_of(array: xr.DataArray, legend: Any, compute: Compute) -> MapPlan:
    """How to write an array, under `legend` if one is given."""
    unchanged = isinstance(array, xr.DataArray) and legend is None
    if unchanged and isinstance(origin := origin_of(array), MapPlan):
        return origin
    class_map = to_class_map(array, compute, legend)
    return MapPlan(_Copied(class_map), class_map.legend, None, sources_of(array), compute)
