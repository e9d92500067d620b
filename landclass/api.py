"""The Python interface. Keyword options are the config's keys, and are checked in the same way."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from landclass import batch
from landclass.accuracy.assessment import Assessment
from landclass.compute import Compute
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
from landclass.errors import InputError, choices
from landclass.geometry.warp import Resampling
from landclass.imports import import_quickly
from landclass.outputs.staging import staged
from landclass.paths import locate
from landclass.pipeline import rectifying, tasks
from landclass.pipeline.class_map import ClassMap
from landclass.pipeline.delivery import output_grid
from landclass.pipeline.mapping import warp_to
from landclass.pipeline.model import Model
from landclass.pipeline.sampling import draw_sample
from landclass.pipeline.sources import Recipe, complete, corrected, open_source
from landclass.scenes.scene import Scene

if TYPE_CHECKING:
    import xarray as xr

PathLike = str | os.PathLike[str]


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
    from landclass.pipeline.starter import propose

    path = Path(output or "landclass.yaml").absolute()
    if output and path.exists() and not force:
        raise InputError(f"{output}: exists already. Choose another name with -o, or add --force.")
    inputs = [locate(file, Path()) for file in (scene, truth)]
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
    from landclass.scenes.arrays import to_array

    compute = _compute(options)
    recipe = Recipe(
        corrections=validate(Learning, {"corrections": options.pop("corrections", [])}).corrections
        or ()
    )
    scene = _open(path, options, compute)
    return to_array(corrected(scene, complete(recipe, scene), scene.bands, compute), compute)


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
    """
    from landclass.pipeline.map_arrays import lazy_map

    compute = _compute(options)
    grid = validate(GridConfig, options)
    model = model if isinstance(model, Model) else Model.load(model)
    model = model.with_spatial(validate(Learning, {"spatial": spatial}).spatial)
    source = _scene(scene, compute, model.recipe)
    warp = warp_to(source.placement, output_grid(source.placement, grid))
    return lazy_map(tasks.classify(source, model, (), allow_mismatch, compute), warp, compute)


def write(classes: xr.DataArray, path: PathLike, **options: Any) -> xr.DataArray:
    """Write a map as a COG with its sidecars, and return it backed by that file."""
    from landclass.pipeline.map_arrays import plan_of, stored_map

    plan = plan_of(classes)
    compute = _compute(options) if options else plan.compute
    _no_more(options)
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
    **options: Any,
) -> Assessment:
    """Compare a map with test truth. Options are the keys of `test`; `output` is a folder."""
    compute = _compute(options)
    test = validate(TestConfig, {"path": truth, "field": field, **options})
    folder = None if output is None else Path(output)
    return tasks.assess(_class_map(classes, compute), test, folder, report, compute)


def sample(classes: xr.DataArray | PathLike, output: PathLike | None = None, **options: Any) -> Any:
    """A stratified random sample of a map, as a GeoDataFrame and, with `output`, a GeoPackage.

    Options: `size`, `target_se`, `expected`, `allocation`, `minimum` and `seed`.
    """
    compute = _compute(options)
    design = validate(SampleConfig, options)
    path = None if output is None else Path(output)
    return draw_sample(_class_map(classes, compute), design, path, compute)


def rectify(
    raster: PathLike,
    gcps: PathLike | Mapping[str, Any] | None,
    output: PathLike,
    *,
    resampling: Resampling = "nearest",
    report: bool = True,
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
        os.fspath(raster), points, Path(output), grid, resampling, report, compute
    )


def _compute(options: dict[str, Any]) -> Compute:
    """Takes `workers`, `chunk` and `scheduler` out of the options."""
    chosen = {key: options.pop(key) for key in ComputeConfig.model_fields if key in options}
    return Compute.of(validate(ComputeConfig, chosen))


def _class_map(classes: xr.DataArray | PathLike, compute: Compute) -> ClassMap:
    if isinstance(classes, str | os.PathLike):
        return ClassMap.open(classes, compute)
    from landclass.pipeline.map_arrays import to_class_map

    return to_class_map(classes, compute)


def _no_more(options: Mapping[str, Any]) -> None:
    for key in options:
        raise InputError(f"'{key}' is not an option here. Remove it.")


def _open(
    path: Any, options: Mapping[str, Any], compute: Compute, recipe: Recipe | None = None
) -> Scene:
    source = validate(
        SourceConfig, {"files" if isinstance(path, Mapping) else "path": path, **options}
    )
    return open_source(source, source.default_name, compute, recipe)


def _scene(scene: Any, compute: Compute, recipe: Recipe) -> Scene:
    if isinstance(scene, str | os.PathLike):
        return _open(scene, {}, compute, recipe)
    if isinstance(scene, np.ndarray) or not hasattr(scene, "dims"):
        raise InputError(
            f"a {type(scene).__name__} is not a scene. Give a path, or a georeferenced DataArray."
        )
    from landclass.scenes.arrays import to_scene

    return to_scene(scene)
