"""Training a model, and applying it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

lazy import xarray as xr

from landclass.api.arguments import (
    Entries,
    PathLike,
    Raster,
    Vectors,
    compute_of,
    given,
    scene_of,
    warn,
)
from landclass.config import validate
from landclass.config.schema import GridConfig, Learning, Method, OutputConfig
from landclass.errors import concerning
from landclass.legend import Legend
from landclass.maps.classifying import EXTRAS
from landclass.models.labels import class_settings, load_truth, with_raster_legends
from landclass.models.model import Model
from landclass.truth.reading import source_files
from landclass.workflow import steps
lazy from landclass.maps.arrays import map_array, map_dataset
lazy from landclass.workflow.objects import decide


def train(
    scene: Raster,
    truth: Vectors | Sequence[PathLike],
    field: str | None = None,
    *,
    classifier: Any = None,
    features: Entries | None = None,
    corrections: Entries | None = None,
    spatial: Mapping[str, Any] | None = None,
    classes: Mapping[str, Any] | None = None,
    layer: str | None = None,
    crs: str | int | None = None,
    where: str | None = None,
    encoding: str | None = None,
    ignore: Sequence[str | int] | str | None = None,
    erode: float | None = None,
    scope: str | None = None,
    workers: int | None = None,
    chunk: int | str | None = None,
    scheduler: str | None = None,
) -> Model:
    """Fit a model to the pixels of a scene that some polygons or points label.

    Parameters
    ----------
    scene
        A file, or a georeferenced (band, y, x) array.
    truth
        A file or GeoDataFrame of polygons or points, a pattern or list of files, or a label raster.
    field
        The column that holds class names or integer codes. A label raster needs none.
    classifier
        A method's name, a mapping with `method` and options, or any scikit-learn-compatible
        estimator. The default is "maximum_likelihood".
    features
        What the classifier sees: bands, indices, expressions and more. By default the spectral
        bands.
    corrections
        Radiometric steps, which travel with the model.
    spatial
        `smooth`, `majority` and `sieve`, in pixels. `sieve` also takes an area, such as "0.5 ha".
    classes
        The `code`, `colour` and merged labels (`from`) of each class, by name.
    layer, crs
        The layer of `truth`, and a coordinate system that overrides its own.
    where, encoding
        An SQL condition that chooses rows, and the encoding of a shapefile or a text table.
    ignore
        Labels to leave out.
    erode
        How many pixels to strip from the edges of polygons.
    scope
        "scene" allows classes that have no pixel on this scene.
    workers, chunk, scheduler
        Where the work runs, as in `open_scene`.

    Returns
    -------
    Model
        The whole recipe from a scene to its map.

    Examples
    --------
    >>> import landclass
    >>> scene, polygons = "sample_scenes/raleigh.tif", "sample_scenes/raleigh_train.gpkg"
    >>> landclass.train(scene, polygons, "label", ignore="agriculture")
    <Model: maximum_likelihood, 6 classes, 6 features>
    """
    compute = compute_of(workers, chunk, scheduler)
    training = given(field=field, layer=layer, crs=crs, ignore=ignore, erode=erode, scope=scope)
    training |= given(where=where, encoding=encoding)
    keys = given(classifier=classifier, features=features, corrections=corrections)
    keys |= given(spatial=spatial, classes=classes, training={"path": truth, **training})
    method = validate(Learning, keys)
    assert method.training is not None

    recipe = steps.recipe_for(method, None)
    stored = scene_of(scene, recipe, compute)
    labels = load_truth(method.training, classes=method.classes, scene=stored.placement)
    with concerning(labels.name):
        settings = class_settings(method.classes, method.training.ignore or ())
        settings = with_raster_legends(settings, [labels])
        inputs = steps.Inputs(Legend.from_labels(labels.labels, settings), training=labels)
    opened = steps.check_scene(stored, recipe, method, inputs, GridConfig())
    fitted = steps.fit(steps.prepare(opened, compute), compute)
    warn(fitted.notes)
    sources = *stored.info.sources, *source_files(method.training.path), *opened.recipe.files
    return replace(fitted.model, sources=sources)


def load_model(path: PathLike, hooks: PathLike | None = None) -> Model:
    """Read a `model.json`. That never runs code unasked.

    Parameters
    ----------
    path
        The file that `Model.save`, ``landclass train`` or a run wrote.
    hooks
        The folder of the model's hooks. Giving one permits them, and any estimator that the
        model names, to run.

    Examples
    --------
    >>> import landclass
    >>> landclass.load_model("tests/format1/gaussian.json").classifier.method
    'maximum_likelihood'
    """
    return Model.load(path, hooks)


def classify(
    scene: Raster,
    model: Model | PathLike,
    *,
    confidence: bool = False,
    probabilities: bool | Literal["percent"] = False,
    distance: bool = False,
    features: bool = False,
    spatial: Mapping[str, Any] | None = None,
    objects: Mapping[str, Any] | None = None,
    allow_mismatch: bool = False,
    mask: Entries | None = None,
    bands: Sequence[str] | None = None,
    sensor: str | None = None,
    nodata: float | str | None = None,
    crs: str | int | None = None,
    resolution: float | None = None,
    like: PathLike | None = None,
    workers: int | None = None,
    chunk: int | str | None = None,
    scheduler: str | None = None,
) -> xr.DataArray | xr.Dataset:
    """Apply a model to a scene. Nothing is computed until the result is written or read.

    Parameters
    ----------
    scene
        A file, or a georeferenced (band, y, x) array. Bands are matched by name.
    model
        A model, or the path of a saved one.
    confidence, probabilities, distance
        Whether to give the probability of each pixel's class, that of every class, and the
        distance to its class too. `probabilities="percent"` gives bytes from 0 to 100, and 255
        for nodata.
    features
        Whether to give what the classifier saw too.
    spatial
        `smooth`, `majority` and `sieve`, in place of the model's own.
    objects
        `parcels` (a file or a GeoDataFrame) or `segments`, whose pixels then vote for one class
        each. The votes are counted at once.
    allow_mismatch
        Whether to map a scene that the model plainly does not fit.
    mask, bands, sensor, nodata
        Describe the scene as in `open_scene`, in place of what the model remembers.
    crs, resolution, like
        The map's coordinate system and pixel size in map units, or a raster whose grid to take.
    workers, chunk, scheduler
        Where the work runs, as in `open_scene`.

    Returns
    -------
    xarray.DataArray or xarray.Dataset
        The (y, x) class codes, with the legend in their attributes. With any extra, a Dataset of
        those `classes`, `confidence` and `distance` (y, x), and `probabilities` and `features`
        (band, y, x).

    Examples
    --------
    >>> import landclass
    >>> scene, polygons = "sample_scenes/raleigh.tif", "sample_scenes/raleigh_train.gpkg"
    >>> model = landclass.train(scene, polygons, "label", ignore="agriculture")
    >>> result = landclass.classify(scene, model, confidence=True)
    >>> list(result), result["classes"].shape
    (['classes', 'confidence'], (443, 489))
    """
    compute = compute_of(workers, chunk, scheduler)
    asked = given(spatial=spatial, objects=objects, allow_mismatch=allow_mismatch)
    method = validate(Method, asked)
    delivery = validate(GridConfig, given(crs=crs, resolution=resolution, like=like))
    wanted = {"confidence": confidence, "probabilities": probabilities, "distance": distance}
    output = validate(OutputConfig, given(features=features, **wanted))
    extras = [extra for extra in EXTRAS if getattr(output, extra)]
    saved = model if isinstance(model, Model) else Model.load(model)

    keys = given(mask=mask, bands=bands, sensor=sensor, nodata=nodata)
    stored = scene_of(scene, saved.recipe, compute, **keys)
    fitted = steps.apply_saved(saved, stored, method, delivery, extras, compute)
    warn(fitted.notes)
    class_map = steps.classify(fitted)
    if method.objects:
        class_map = decide(fitted, compute).paint(class_map)
    grid = fitted.prepared.opened.grid
    if not extras:
        return map_array(class_map, grid, compute)
    return map_dataset(class_map, grid, compute, output.probabilities == "percent")
