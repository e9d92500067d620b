"""Whole jobs, which a config describes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from landclass import batch
from landclass._util.paths import locate
from landclass.api.arguments import PathLike, warn
from landclass.config import load_config
from landclass.engine.compute import Compute
from landclass.outputs.destinations import require_free
from landclass.outputs.overwriting import CONFIG
from landclass.outputs.staging import staged
lazy from landclass.workflow.starter import propose


def run(config: PathLike | Mapping[str, Any], force: bool = False) -> list[batch.SceneResult]:
    """Train, map and assess every scene of a config, as ``landclass run`` does.

    Parameters
    ----------
    config
        A YAML file, or a mapping with the same keys. In a mapping, a scene may be a georeferenced
        array, and the `path` of `training`, `test` or `aoi` a GeoDataFrame.
    force
        Whether to redo scenes that have not changed since their last run.

    Returns
    -------
    list of SceneResult
        One for each scene, then those of the mosaic, `change` and `areas` if they were asked for.

    Raises
    ------
    BatchError
        After the last scene of a batch, if any of them failed.

    Examples
    --------
    >>> import tempfile
    >>> import landclass
    >>> training = {"path": "sample_scenes/raleigh_train.gpkg", "field": "label"}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     (result,) = landclass.run(
    ...         {
    ...             "scenes": "sample_scenes/raleigh.tif",
    ...             "training": {**training, "ignore": ["agriculture"]},
    ...             "output": {"directory": folder, "report": False},
    ...         }
    ...     )
    >>> result.accuracy.validation
    'cross_validation'
    """
    results = batch.run(load_config(config), force)
    for result in results:
        warn(f"{result.name}: {note}" for note in result.record.get("warnings", ()))
    return results


def init(
    scene: PathLike,
    truth: PathLike,
    output: PathLike | None = None,
    *,
    field: str | None = None,
    layer: str | None = None,
    crs: str | int | None = None,
    where: str | None = None,
    encoding: str | None = None,
    offset: float | None = None,
    force: bool = False,
) -> str:
    """Propose a first config for a scene and its training data.

    Parameters
    ----------
    scene
        A raster, a downloaded product, a STAC item, or a pattern that matches a series' dates.
    truth
        Training polygons, points or a label raster.
    output
        The YAML file to write, if any. Paths in the config start from its folder.
    field
        The column that holds the classes. By default the likeliest is taken.
    layer
        The layer of `truth`, if it has several.
    crs
        The coordinate system of `truth`, if its file states none or a wrong one.
    where
        An SQL condition that chooses the rows of `truth`, such as ``"year = 2020"``.
    encoding
        That of a shapefile or a text table, such as ``"cp1252"``.
    offset
        Overrides a product's reflectance offset, as in `open_scene`.
    force
        Whether to replace an existing `output`.

    Returns
    -------
    str
        The config's text.

    Examples
    --------
    >>> import landclass
    >>> text = landclass.init("sample_scenes/raleigh.tif", "sample_scenes/raleigh_train.gpkg")
    >>> "field: label" in text
    True
    """
    path = Path(output or "landclass.yaml").absolute()
    scene_path, truth_path = locate(scene, Path()), locate(truth, Path())
    if output:
        require_free({Path(output): CONFIG}, [scene_path, truth_path], force)
    stated = None if crs is None else str(crs)
    text = propose(
        scene_path,
        truth_path,
        field,
        layer,
        path.parent,
        Compute(),
        stated,
        where,
        encoding,
        offset,
    )
    if output:
        with staged(path.parent, [scene_path, truth_path]) as stage:
            (stage / path.name).write_text(text, encoding="utf-8")
    return text


def check(config: PathLike | Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Judge the inputs and training data of a config without mapping, as ``landclass check`` does.

    Parameters
    ----------
    config
        A YAML file, or a mapping with the same keys.

    Returns
    -------
    dict
        For each scene's name, its `findings`, the pixels of its `classes`, their `separability`
        and more.

    Examples
    --------
    >>> import landclass
    >>> landclass.check("configs/raleigh.yaml")["raleigh"]["findings"][0]["kind"]
    'mislabelled'
    """
    return dict(batch.check(load_config(config)))


def compare(
    config: PathLike | Mapping[str, Any], methods: Sequence[Any] | None = None
) -> dict[str, list[dict[str, Any]]]:
    """Rank classifiers by cross-validation, as ``landclass compare`` does.

    Parameters
    ----------
    config
        A YAML file, or a mapping with the same keys.
    methods
        Names, mappings with `method` and options, or estimators. By default all methods.

    Returns
    -------
    dict
        For each scene's name, one row for each method, the most accurate first.

    Examples
    --------
    >>> import landclass
    >>> rows = landclass.compare("configs/raleigh.yaml", ["box", "mahalanobis"])["raleigh"]
    >>> sorted(row["method"] for row in rows)
    ['box', 'mahalanobis']
    """
    return dict(batch.compare(load_config(config), methods))
