"""The Python interface. Keyword options are the config's keys, and are checked in the same way."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from landclass import batch
from landclass._util.imports import import_quickly
from landclass._util.paths import locate
from landclass.accuracy.assessment import Assessment
from landclass.assessment.sampling import draw_sample, require_sample_free
from landclass.config import load_config, validate
from landclass.config.schema import (
    ComputeConfig,
    GridConfig,
    Learning,
    SampleConfig,
    SourceConfig,
    TestConfig,
    TrainingConfig,
)
from landclass.config.sources import GcpsConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError, choices
from landclass.geometry.warp import Resampling
from landclass.maps.class_map import ClassMap
from landclass.maps.delivery import output_grid
from landclass.maps.writing import warp_to
from landclass.models.model import Model
from landclass.opening.sources import Recipe, open_source
from landclass.outputs.destinations import accuracy_files, map_files, require_free
from landclass.outputs.overwriting import CONFIG
from landclass.outputs.staging import staged
from landclass.scenes.scene import Scene
from landclass.truth.reading import source_files
from landclass.workflow import rectifying, tasks

if TYPE_CHECKING:
    import xarray as xr

PathLike = str | os.PathLike[str]
_SCENE_KEYS = "mask", "bands", "sensor", "nodata"


def run(config: PathLike | Mapping[str, Any], force: bool = False) -> list[batch.SceneResult]:
    """Do all that a config asks, as ``landclass run`` does, and return each scene's result."""
    return batch.run(load_config(config), force)


def init(
    scene: PathLike,
    truth: PathLike,
    output: PathLike | None = None,
    *,
    field: str | None = None,
    layer: str | None = None,
    force: bool = False,
) -> str:
    """The text of a first config for these files, which is also written to `output`."""
    from landclass.workflow.starter import propose

    path = Path(output or "landclass.yaml").absolute()
    inputs = [locate(file, Path()) for file in (scene, truth)]
    if output:
        require_free({Path(output): CONFIG}, inputs, force)
    text = propose(inputs[0], inputs[1], field, layer, path.parent, Compute())
    if output:
        with staged(path.parent, inputs) as stage:
            (stage / path.name).write_text(text, encoding="utf-8")
    return text


def check(config: PathLike | Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """What ``landclass check`` finds, by scene."""
    return dict(batch.check(load_config(config)))


def compare(
    config: PathLike | Mapping[str, Any], methods: Sequence[Any] | None = None
) -> dict[str, list[dict[str, Any]]]:
    """For each scene, the methods' rows of ``landclass compare``, the most accurate first."""
    return dict(batch.compare(load_config(config), methods))


def open_scene(
    path: PathLike | Mapping[str, PathLike] | None = None, **options: Any
) -> xr.DataArray:
    """A lazy (band, y, x) array. Options are a scene's keys, such as `bands` and `nodata`."""
    import_quickly("landclass.scenes.arrays", "dask.array")
    from landclass.opening.arrays import open_array

    compute = _compute(options)
    method = validate(Learning, {"corrections": options.pop("corrections", [])})
    return open_array(_source(path, options), method.corrections or (), compute)


def train(
    scene: xr.DataArray | PathLike, truth: Any, field: str | None = None, **options: Any
) -> Model:
    """Fit a model to a file or GeoDataFrame of labelled polygons or points.

    Options are the keys of `training`, and any of `corrections`, `features`, `classifier`,
    `spatial` and `classes`.
    """
    compute = _compute(options)
    training = {key: options.pop(key) for key in TrainingConfig.model_fields if key in options}
    method = validate(
        Learning, {**options, "training": {"path": truth, "field": field, **training}}
    )
    return tasks.train(
        _scene(scene, compute, Recipe(method.features or ())), method, method.classes, compute
    )


def load_model(path: PathLike, hooks: PathLike | None = None) -> Model:
    """Read a `model.json`. Its hooks run only if `hooks` names the folder that they are in."""
    return Model.load(path, hooks)


def classify(
    scene: xr.DataArray | PathLike,
    model: Model | PathLike,
    *,
    allow_mismatch: bool = False,
    spatial: Mapping[str, Any] | None = None,
    **options: Any,
) -> xr.DataArray:
    """A lazy (y, x) array of class codes in map coordinates, with the legend in its attrs.

    `crs`, `resolution` and `like` choose its grid, and `spatial` replaces the model's own.
    `mask`, `bands`, `sensor` and `nodata` describe the scene, in place of what the model remembers.
    """
    from landclass.maps.arrays import lazy_map

    compute = _compute(options)
    stated = {key: options.pop(key) for key in _SCENE_KEYS if options.get(key) is not None}
    grid = validate(GridConfig, {key: value for key, value in options.items() if value is not None})
    model = model if isinstance(model, Model) else Model.load(model)
    model = model.with_spatial(validate(Learning, {"spatial": spatial}).spatial)
    source = _scene(scene, compute, model.recipe, **stated)
    warp = warp_to(source.placement, output_grid(source.placement, grid))
    return lazy_map(tasks.classify(source, model, (), allow_mismatch, compute), warp, compute)


def write(
    classes: xr.DataArray,
    path: PathLike,
    legend: Any = None,
    *,
    force: bool = False,
    **options: Any,
) -> xr.DataArray:
    """Write a map as a COG with its sidecars, and return it backed by that file.

    `legend` gives names, or (name, colour) pairs, by code; or it is a model's legend or a map's
    attrs. `force` replaces a file that is no landclass map.
    """
    from landclass.maps.arrays import plan_of, sources_of, stored_map

    chosen = bool(options)
    compute = _compute(options)
    _no_more(options)
    require_free(map_files(Path(path)), sources_of(classes), force)
    plan = plan_of(classes, legend, compute)
    compute = compute if chosen else plan.compute
    coverage = tasks.save_map(
        plan.planes, plan.legend, plan.warp, Path(path), plan.sources, compute
    )
    return stored_map(ClassMap.open(path, compute, coverage), compute)


def assess(
    classes: xr.DataArray | PathLike,
    truth: Any,
    field: str | None = None,
    *,
    output: PathLike | None = None,
    report: bool = True,
    legend: Any = None,
    force: bool = False,
    **options: Any,
) -> Assessment:
    """Compare a map with test truth. Options are the keys of `test`; `output` is a folder.

    `legend` and `force` are those of `write`.
    """
    compute = _compute(options)
    test = validate(TestConfig, {"path": truth, "field": field, **options})
    folder = None if output is None else Path(output)
    if folder is not None:
        inputs = [*_map_sources(classes), *source_files(test.path), *filter(None, [test.strata])]
        require_free(accuracy_files(folder, report), inputs, force)
    return tasks.assess(_class_map(classes, compute, legend), test, folder, report, compute)


def sample(
    classes: xr.DataArray | PathLike,
    output: PathLike | None = None,
    *,
    legend: Any = None,
    force: bool = False,
    **options: Any,
) -> Any:
    """A stratified random sample of a map, as a GeoDataFrame and, with `output`, a GeoPackage.

    Options: `size`, `target_se`, `expected`, `allocation`, `minimum` and `seed`.
    `legend` and `force` are those of `write`.
    """
    compute = _compute(options)
    design = validate(SampleConfig, options)
    path = None if output is None else Path(output)
    if path is not None:
        require_sample_free(path, _map_sources(classes), force)
    return draw_sample(_class_map(classes, compute, legend), design, path, compute)


def rectify(
    raster: PathLike,
    gcps: PathLike | Mapping[str, Any] | None,
    output: PathLike,
    *,
    resampling: Resampling = "nearest",
    report: bool = True,
    force: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Write any raster north-up by control points, and return the fit's residuals.

    `gcps` is as in a config, or None for the raster's own. Options: `crs`, `resolution`, `like`.
    """
    compute = _compute(options)
    if resampling not in get_args(Resampling):
        raise InputError(
            f"'{resampling}' is not a resampling. {choices(resampling, get_args(Resampling))}"
        )
    points = validate(GcpsConfig, dict(gcps) if isinstance(gcps, Mapping) else {"path": gcps})
    grid = validate(GridConfig, options)
    return rectifying.rectify(
        os.fspath(raster), points, Path(output), grid, resampling, report, compute, force
    )


def _compute(options: dict[str, Any]) -> Compute:
    """Takes `workers`, `chunk` and `scheduler` out of the options."""
    chosen = {key: options.pop(key) for key in ComputeConfig.model_fields if key in options}
    return Compute.of(validate(ComputeConfig, chosen))


def _map_sources(classes: xr.DataArray | PathLike) -> list[str]:
    if isinstance(classes, str | os.PathLike):
        return [os.fspath(classes)]
    from landclass.maps.arrays import sources_of

    return sources_of(classes)


def _class_map(classes: xr.DataArray | PathLike, compute: Compute, legend: Any) -> ClassMap:
    if isinstance(classes, str | os.PathLike):
        if legend is not None:
            raise InputError("'legend' is for an array; a file has its own. Remove 'legend'.")
        return ClassMap.open(classes, compute)
    from landclass.maps.arrays import to_class_map

    return to_class_map(classes, compute, legend)


def _no_more(options: Mapping[str, Any]) -> None:
    for key in options:
        raise InputError(f"'{key}' is not an option here. Remove it.")


def _source(path: Any, options: Mapping[str, Any]) -> SourceConfig:
    key = "files" if isinstance(path, Mapping) else "path"
    return validate(SourceConfig, {key: path, **options})


def _scene(scene: Any, compute: Compute, recipe: Recipe, **stated: Any) -> Scene:
    if isinstance(scene, str | os.PathLike):
        source = _source(scene, stated)
        return open_source(source, source.default_name, compute, recipe)
    if isinstance(scene, np.ndarray) or not hasattr(scene, "dims"):
        raise InputError(
            f"a {type(scene).__name__} is not a scene. Give a path, or a georeferenced DataArray."
        )
    from landclass.opening.arrays import scene_of

    return scene_of(scene, stated, recipe, compute)
