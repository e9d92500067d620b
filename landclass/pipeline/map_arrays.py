"""Class maps as xarray objects, for the Python API."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import xarray as xr

from landclass.compute import Compute
from landclass.errors import InputError
from landclass.geometry.warp import Warp
from landclass.grid import Window
from landclass.legend import Legend
from landclass.outputs.sidecars import map_layout
from landclass.pipeline.class_map import ClassMap
from landclass.pipeline.mapping import CLASSES, Classified
from landclass.pipeline.planes import Piece, Planes, WarpedPlanes
from landclass.scenes.arrays import ArrayScene, lazy_array, origin_of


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
        super().__init__(class_map.scene.grid, {CLASSES: map_layout(class_map.legend)})
        self.class_map = class_map

    def compute(self, window: Window) -> Piece:
        source = self.class_map
        return {CLASSES: source.legend.values[source.positions(source.scene.read(window))]}


def _labels(planes: Planes, window: Window) -> np.ndarray:
    return planes.compute(window)[CLASSES][0]


def _array(origin: object, planes: Planes, legend: Legend, compute: Compute) -> xr.DataArray:
    attrs = {
        "legend": legend.to_dict()["classes"],
        "unclassified": legend.unclassified,
        "_FillValue": legend.values[-1],
    }
    shape = planes.window_shape(compute)
    return lazy_array(
        origin, partial(_labels, planes), planes.grid, shape, legend.values.dtype, None, **attrs
    ).rename(CLASSES)


def lazy_map(planes: Classified, warp: Warp | None, compute: Compute) -> xr.DataArray:
    plan = MapPlan(planes, planes.model.legend, warp, planes.scene.info.sources, compute)
    return _array(plan, WarpedPlanes(planes, warp) if warp else planes, plan.legend, compute)


def stored_map(class_map: ClassMap, compute: Compute) -> xr.DataArray:
    return _array(class_map, _Copied(class_map), class_map.legend, compute)


def to_class_map(array: xr.DataArray, compute: Compute) -> ClassMap:
    if not isinstance(array, xr.DataArray):
        raise InputError(
            f"a {type(array).__name__} is not a map. Give a path, or a georeferenced DataArray."
        )
    if isinstance(origin := origin_of(array), ClassMap):
        return origin
    scene = ArrayScene(array)
    if len(scene.bands) != 1:
        raise InputError(
            f"the array has {len(scene.bands)} bands. Give a class map, which has one."
        )
    if not {"legend", "unclassified", "_FillValue"} <= array.attrs.keys():
        return ClassMap.survey(scene, {}, compute)
    stated = {
        "classes": array.attrs["legend"],
        "nodata": array.attrs["_FillValue"],
        "unclassified": array.attrs["unclassified"],
    }
    return ClassMap(scene, Legend.from_dict(stated))


def plan_of(array: xr.DataArray) -> MapPlan:
    if isinstance(array, xr.DataArray) and isinstance(origin := origin_of(array), MapPlan):
        return origin
    class_map = to_class_map(array, Compute())
    return MapPlan(
        _Copied(class_map), class_map.legend, None, class_map.scene.info.sources, Compute()
    )
