"""Writing, drawing, sampling and measuring maps."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

lazy import geopandas
lazy import xarray as xr
lazy from matplotlib.axes import Axes

from landclass.accuracy.assessment import Assessment
from landclass.api.arguments import (
    PathLike,
    Raster,
    Vectors,
    class_map_of,
    compute_of,
    files_of,
    given,
    warn,
)
from landclass.assessment.sampling import draw_sample, require_sample_free
from landclass.config import validate
from landclass.config.schema import SampleConfig, TestConfig
from landclass.engine.compute import Compute
from landclass.outputs.destinations import accuracy_files, require_free
from landclass.truth.reading import source_files
from landclass.workflow.assessing import assess_finished_map
lazy from landclass.maps.array_writing import write_array
lazy from landclass.report.figure import draw_map, save_figure


def write(
    classes: xr.DataArray | xr.Dataset,
    path: PathLike,
    legend: Any = None,
    *,
    force: bool = False,
    workers: int | None = None,
    chunk: int | str | None = None,
    scheduler: str | None = None,
) -> xr.DataArray | xr.Dataset:
    """Write a map, or any scene, as a Cloud-Optimized GeoTIFF.

    Parameters
    ----------
    classes
        A class map, which gets its colours and sidecars; the Dataset of `classify`, whose extras
        go beside the map; or any other georeferenced array.
    path
        The GeoTIFF to write.
    legend
        For a map that was computed from another: names, or (name, colour) pairs, by code; a
        model's legend; or a map's attrs.
    force
        Whether to replace a file that landclass did not write.
    workers, chunk, scheduler
        Where the work runs, as in `open_scene`. By default as was chosen for `classify`.

    Returns
    -------
    xarray.DataArray or xarray.Dataset
        The same, but read from the new files.

    Examples
    --------
    >>> import tempfile
    >>> import landclass
    >>> scene = landclass.open_scene("sample_scenes/raleigh.tif")
    >>> bright = scene.sel(band="nir") > 80
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     stored = landclass.write(bright, f"{folder}/bright.tif", {0: "dark", 1: "bright"})
    ...     names = [item["name"] for item in stored.attrs["legend"]]
    ...     del stored
    >>> names
    ['dark', 'bright']
    """
    is_chosen = bool(given(workers=workers, chunk=chunk, scheduler=scheduler))
    compute = compute_of(workers, chunk, scheduler)
    return write_array(classes, Path(path), legend, force, compute, is_chosen)


def plot(
    classes: Raster,
    output: PathLike | None = None,
    *,
    ax: Axes | None = None,
    title: str | None = None,
    legend: Any = None,
    size: tuple[float, float] | None = None,
    dpi: int = 300,
    nodata: float | str | None = None,
    force: bool = False,
) -> Axes | None:
    """Draw a class map in its colours, with a legend, coordinates and a scale bar.

    Parameters
    ----------
    classes
        A map's file or array, ours or not.
    output
        A .pdf, .svg or .png file to write the figure to, in place of showing it.
    ax
        The matplotlib axes to draw on. By default those of a new figure.
    title
        The text above the map.
    legend
        The names of an array's codes, as in `write`.
    size, dpi
        The width and height of `output` in inches, and its dots an inch.
    nodata
        As in `assess`.
    force
        Whether to replace a file that landclass did not write.

    Returns
    -------
    matplotlib.axes.Axes or None
        The axes that were drawn on, unless the figure went to `output`.

    Examples
    --------
    >>> import landclass
    >>> from matplotlib.figure import Figure
    >>> axes = landclass.plot("tests/format1/gaussian.tif", ax=Figure().subplots())
    >>> axes.get_legend() is not None
    True
    """
    class_map = class_map_of(classes, Compute(), legend, nodata)
    if output is None:
        return draw_map(class_map, ax, title=title)
    inputs = files_of(classes)
    save_figure(
        class_map, Path(output), title=title, size=size, dpi=dpi, inputs=inputs, force=force
    )
    return None


def assess(
    classes: Raster,
    truth: Vectors | Sequence[PathLike],
    field: str | None = None,
    *,
    output: PathLike | None = None,
    report: bool = True,
    layer: str | None = None,
    crs: str | int | None = None,
    where: str | None = None,
    encoding: str | None = None,
    ignore: Sequence[str | int] | str | None = None,
    design: str | None = None,
    strata: PathLike | None = None,
    buffer: float | None = None,
    nodata: float | str | None = None,
    legend: Any = None,
    force: bool = False,
    workers: int | None = None,
    chunk: int | str | None = None,
    scheduler: str | None = None,
) -> Assessment:
    """Measure the accuracy of a class map on test polygons or points.

    Parameters
    ----------
    classes
        A map's file or array, ours or not.
    truth, field
        A file, a pattern or list of files or a GeoDataFrame, and its column of classes.
    output, report
        A folder for the accuracy files, and whether `report.html` is among them.
    layer, crs, ignore
        The layer of `truth`, a coordinate system that overrides its own, and labels to leave out.
    where, encoding
        An SQL condition that chooses rows, and the encoding of a shapefile or a text table.
    design, strata
        For a probability sample: "simple_random" or "stratified", and the raster of strata if
        that is not the map. A file from `sample` declares its own design.
    buffer
        Only 0: keeping a distance takes the training pixels, which only `run` has.
    nodata
        A value of the map that is no class, besides the one that it declares. "none" makes a
        file's declared value a class.
    legend, force
        As in `write`.
    workers, chunk, scheduler
        Where the work runs, as in `open_scene`.

    Returns
    -------
    Assessment
        The content of `accuracy.json`, whose keys are attributes too.

    Examples
    --------
    >>> import landclass
    >>> scene, polygons = "sample_scenes/raleigh.tif", "sample_scenes/raleigh_train.gpkg"
    >>> model = landclass.train(scene, polygons, "label", ignore="agriculture")
    >>> classes = landclass.classify(scene, model)
    >>> accuracy = landclass.assess(classes, "sample_scenes/raleigh_test.gpkg", "label")
    >>> round(accuracy.overall, 3)
    0.605
    """
    compute = compute_of(workers, chunk, scheduler)
    keys = given(field=field, layer=layer, crs=crs, ignore=ignore, where=where, encoding=encoding)
    keys |= given(design=design, strata=strata, buffer=buffer)
    test = validate(TestConfig, {"path": truth, **keys})
    folder = None if output is None else Path(output)
    if folder is not None:
        inputs = [*files_of(classes), *source_files(test.path), *filter(None, [test.strata])]
        require_free(accuracy_files(folder, report), inputs, force)
    class_map = class_map_of(classes, compute, legend, nodata)
    accuracy = assess_finished_map(class_map, test, folder, report, compute)
    warn(accuracy.notes)
    return accuracy


def sample(
    classes: Raster,
    output: PathLike | None = None,
    *,
    size: int | None = None,
    target_se: float = 0.01,
    expected: float | str | Mapping[str, Any] | None = None,
    allocation: str = "proportional",
    minimum: int | None = None,
    seed: int = 0,
    nodata: float | str | None = None,
    legend: Any = None,
    force: bool = False,
    workers: int | None = None,
    chunk: int | str | None = None,
    scheduler: str | None = None,
) -> geopandas.GeoDataFrame:
    """Draw a stratified random sample of a map, ready to label.

    Parameters
    ----------
    classes
        A map's file or array, whose classes are the strata.
    output
        A GeoPackage to write the points to.
    size, target_se
        The number of points, or the standard error of overall accuracy from which it follows.
    expected
        The user's accuracy that is expected: one share, or one for each class's name.
    allocation
        "proportional", "equal" or "neyman".
    minimum
        The least number of points in a class: 50, if `size` allows.
    seed
        The same seed draws the same points.
    nodata
        As in `assess`.
    legend, force
        As in `write`.
    workers, chunk, scheduler
        Where the work runs, as in `open_scene`.

    Returns
    -------
    geopandas.GeoDataFrame
        Pixel centres in random order, with an empty `label` and the columns of the design.

    Examples
    --------
    >>> import landclass
    >>> len(landclass.sample("tests/format1/gaussian.tif", size=120))
    120
    """
    compute = compute_of(workers, chunk, scheduler)
    keys = given(size=size, target_se=target_se, expected=expected, allocation=allocation)
    design = validate(SampleConfig, keys | given(minimum=minimum, seed=seed))
    path = None if output is None else Path(output)
    if path is not None:
        require_sample_free(path, files_of(classes), force)
    return draw_sample(class_map_of(classes, compute, legend, nodata), design, path, compute)
