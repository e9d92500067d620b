"""Opening and placing scenes."""

import datetime
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

lazy import xarray as xr

from landclass.api.arguments import (
    Entries,
    Entry,
    PathLike,
    Vectors,
    compute_of,
    given,
    source_of,
    warn,
)
from landclass.config import validate
from landclass.config.schema import GridConfig, Method
from landclass.config.series import Composite
from landclass.config.sources import GcpsConfig
from landclass.errors import InputError, choices
from landclass.geometry.warp import Resampling
from landclass.workflow import rectifying
lazy from landclass.opening.arrays import open_array
lazy from landclass.scenes.arrays import to_scene


def open_scene(
    path: PathLike | Mapping[str, PathLike] | None = None,
    *,
    files: Mapping[str, PathLike] | None = None,
    stack: Mapping[str, Entry] | None = None,
    series: Any = None,
    dates: Sequence[str | datetime.date] | None = None,
    composite: Composite | None = None,
    every: str | None = None,
    bands: Sequence[str] | None = None,
    sensor: str | None = None,
    nodata: float | str | None = None,
    crs: str | int | None = None,
    resolution: float | None = None,
    resampling: Resampling | None = None,
    quality: bool | None = None,
    offset: float | None = None,
    sun: Mapping[str, float] | None = None,
    gcps: Entry | None = None,
    register: Entry | None = None,
    mask: Entries | None = None,
    aoi: Vectors | Mapping[str, Any] | None = None,
    corrections: Entries | None = None,
    workers: int | None = None,
    chunk: int | str | None = None,
    scheduler: str | None = None,
) -> xr.DataArray:
    """Open a raster, a product, a stack or a series as a lazy array.

    Parameters
    ----------
    path
        Any raster that GDAL reads, a Landsat or Sentinel-2 download, or a STAC item.
    files, stack
        In place of `path`: one file for each band's name, or an entry for each date or layer.
    series
        In place of `path`: a pattern, a list of paths or of entries with a `date`, a STAC
        ItemCollection, a (time, band, y, x) array, a Dataset with a time axis, or a search such
        as ``{"catalog": URL, "collection": NAME, "max_cloud": 60}``, which needs an `aoi`.
    dates
        The first and the last day of a series.
    composite, every
        How a series' dates are combined ("median", "medoid", "mean" or "max_ndvi"), and over
        which periods, such as "2 months" or "16 days".
    bands
        Names for all of a raster's bands, in order. For a product, the bands to use.
    sensor
        Turns names such as B4 into common names: "landsat8", "sentinel2" and so on.
    nodata, crs, offset
        Override what the file says. A `nodata` of "none" makes every value data.
    resolution, resampling
        The pixel size, in map units, at which the bands meet, and how they get there.
    quality
        False ignores a product's cloud mask.
    sun
        `elevation` and `azimuth` in degrees, for a raster without metadata.
    gcps, register
        Control points, or a raster to co-register onto.
    mask, aoi
        Pixels to leave out, and polygons to crop to.
    corrections
        Radiometric steps, in order. They belong to this array, and not to a model trained on it.
    workers, chunk, scheduler
        The cores to use, the side of a window in pixels, and "threads", "processes" or the
        address of a dask scheduler. They never change a result.

    Returns
    -------
    xarray.DataArray
        (band, y, x), with the bands' names, map coordinates and a coordinate system.

    Examples
    --------
    >>> import landclass
    >>> scene = landclass.open_scene("sample_scenes/raleigh.tif")
    >>> scene.band.values.tolist()
    ['blue', 'green', 'red', 'nir', 'swir1', 'swir2']
    """
    keys = given(files=files, stack=stack, bands=bands, sensor=sensor, nodata=nodata, crs=crs)
    keys |= given(resolution=resolution, resampling=resampling, quality=quality, offset=offset)
    keys |= given(sun=sun, gcps=gcps, register=register, mask=mask, aoi=aoi)
    keys |= given(series=series, dates=dates, composite=composite, every=every)
    steps = validate(Method, given(corrections=corrections)).corrections or ()
    source = source_of(path, keys)
    if source.array is not None:
        raise InputError("an array is open already. Give it straight to `train` or `classify`.")
    array = open_array(source, steps, compute_of(workers, chunk, scheduler))
    warn(to_scene(array).info.notes)
    return array


def rectify(
    raster: PathLike,
    gcps: Entry | None,
    output: PathLike,
    *,
    resampling: Resampling = "nearest",
    crs: str | int | None = None,
    resolution: float | None = None,
    like: PathLike | None = None,
    report: bool = True,
    force: bool = False,
    workers: int | None = None,
    chunk: int | str | None = None,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Write any raster north-up by control points.

    Parameters
    ----------
    raster
        The file to place. Its data type is kept.
    gcps
        A file of control points; a mapping with `path`, `crs`, `order` and `max_rmse`; or None
        for the raster's own points.
    output
        The GeoTIFF to write.
    resampling
        "nearest", "bilinear" or "cubic".
    crs, resolution, like
        The output's coordinate system and pixel size in map units, or a raster whose grid to take.
    report
        Whether to write the residuals and their plot beside the output.
    force
        Whether to replace files that landclass did not write.
    workers, chunk, scheduler
        Where the work runs, as in `open_scene`.

    Returns
    -------
    dict
        The fit's `order`, its errors in pixels and map units, and the residual of each point.

    Examples
    --------
    >>> import tempfile
    >>> import landclass
    >>> image = "sample_scenes/raleigh_rotated"
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit = landclass.rectify(f"{image}.tif", f"{image}.points", f"{folder}/placed.tif")
    >>> fit["order"]
    1
    """
    if resampling not in get_args(Resampling):
        raise InputError(
            f"'{resampling}' is not a resampling. {choices(resampling, get_args(Resampling))}"
        )
    points = validate(GcpsConfig, dict(gcps) if isinstance(gcps, Mapping) else {"path": gcps})
    grid = validate(GridConfig, given(crs=crs, resolution=resolution, like=like))
    compute = compute_of(workers, chunk, scheduler)
    fit = rectifying.rectify(
        os.fspath(raster), points, Path(output), grid, resampling, report, compute, force
    )
    warn(fit["notes"])
    return fit
