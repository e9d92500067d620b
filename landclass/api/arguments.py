"""Turning the arguments of the Python interface into the values that the steps take."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

lazy import geopandas
lazy import xarray as xr

from landclass._util.notes import cautions
from landclass.config import validate
from landclass.config.schema import ComputeConfig, SourceConfig
from landclass.config.sources import is_series
from landclass.engine.compute import Compute
from landclass.errors import InputError, LandclassWarning
from landclass.maps.class_map import ClassMap, as_nodata
from landclass.opening.sources import Recipe, open_source
from landclass.scenes.downloads.items import is_item
from landclass.scenes.scene import Scene
lazy from landclass.maps.arrays import sources_of, to_class_map
lazy from landclass.opening.arrays import scene_of as scene_of_array

type PathLike = str | os.PathLike[str]
#: A file, or a georeferenced array.
type Raster = PathLike | xr.DataArray | xr.Dataset
#: A file of polygons or points, or a GeoDataFrame.
type Vectors = PathLike | geopandas.GeoDataFrame
#: A section of a config: a name or a path, or keys with values.
type Entry = PathLike | Mapping[str, Any]
#: One such entry, or a list of them.
type Entries = Entry | Sequence[Any]


def given(**keywords: Any) -> dict[str, Any]:
    """Keep the keywords that have a value."""
    return {key: value for key, value in keywords.items() if value is not None}


def compute_of(workers: int | None, chunk: int | str | None, scheduler: str | None) -> Compute:
    """Check the three keywords that say where the work runs."""
    chosen = given(workers=workers, chunk=chunk, scheduler=scheduler)
    return Compute.of(validate(ComputeConfig, chosen))


def warn(notes: Iterable[str]) -> None:
    """Issue the notes that a user must not miss, as from the line that called landclass."""
    for note in cautions(notes):
        warnings.warn(note, LandclassWarning, stacklevel=3)


def source_of(path: Any, keys: Mapping[str, Any]) -> SourceConfig:
    """Make a scene's entry from a path, or from paths by band name, and further keys."""
    by_band = isinstance(path, Mapping) and not is_item(path) and not is_series(path)
    kind = "files" if by_band and not hasattr(path, "dims") else "path"
    return validate(SourceConfig, {kind: path, **keys})


def scene_of(scene: Raster, recipe: Recipe, compute: Compute, **keys: Any) -> Scene:
    """Open a file, or take an array, as the `keys` say and else as the recipe remembers."""
    if isinstance(scene, str | os.PathLike) or is_item(scene) or is_series(scene):
        source = source_of(scene, keys)
        return open_source(source, source.default_name, compute, recipe)
    if not hasattr(scene, "dims"):
        raise InputError(
            f"a {type(scene).__name__} is not a scene. Give a path, or a georeferenced DataArray."
        )
    return scene_of_array(scene, keys, recipe, compute)


def class_map_of(
    classes: Raster, compute: Compute, legend: Any = None, nodata: float | str | None = None
) -> ClassMap:
    """Open a map's file, or take an array as a map. `nodata` is a further value for gaps."""
    gap = as_nodata(nodata)
    if isinstance(classes, str | os.PathLike):
        if legend is not None:
            raise InputError("'legend' is for an array; a file has its own. Remove 'legend'.")
        return ClassMap.open(classes, compute, nodata=gap)
    if gap == "none":
        raise InputError("nodata='none' is for a file. Remove the array's '_FillValue' attribute.")
    if gap is not None and hasattr(classes, "where"):
        classes = classes.where(classes != gap)
    return to_class_map(classes, compute, legend)


def files_of(raster: Raster) -> list[str]:
    """List the files that a raster is read from, which no output may replace."""
    if isinstance(raster, str | os.PathLike):
        return [os.fspath(raster)]
    return sources_of(raster)
