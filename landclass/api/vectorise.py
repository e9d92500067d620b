"""Turning a finished map into polygons."""

from pathlib import Path
from typing import Any

import numpy as np
lazy import geopandas

from landclass.api.arguments import PathLike, Raster, class_map_of, compute_of, files_of
from landclass.assessment.sampling import require_sample_free
from landclass.errors import InputError
from landclass.maps.vector_files import NO_POLYGON, POLYGONS, is_untouched, save_polygons
from landclass.maps.vectors import Polygons, polygons_of
from landclass.outputs.destinations import require_free


def vectorise(
    class_map: Raster,
    output: PathLike | None = None,
    *,
    nodata: float | str | None = None,
    legend: Any = None,
    force: bool = False,
    workers: int | None = None,
    chunk: int | str | None = None,
    scheduler: str | None = None,
) -> geopandas.GeoDataFrame | Path:
    """Make a valid polygon of each region of a map, with its `code`, `label` and `hectares`.

    Parameters
    ----------
    class_map
        A map's file or array, ours or not.
    output
        A GeoPackage to write the polygons and their QGIS style to, without holding them all.
    nodata
        As in `assess`.
    legend, force
        As in `write`.
    workers, chunk, scheduler
        Where the work runs, as in `open_scene`.

    Returns
    -------
    geopandas.GeoDataFrame or pathlib.Path
        The polygons or, if they went to `output`, its path.

    Examples
    --------
    >>> import landclass
    >>> list(landclass.vectorise("tests/format1/gaussian.tif").columns)
    ['code', 'label', 'hectares', 'geometry']
    """
    compute = compute_of(workers, chunk, scheduler)
    if output is not None:
        _require_free(Path(output), files_of(class_map), force)
    opened = class_map_of(class_map, compute, legend, nodata)
    batches = polygons_of(opened, compute)
    if output is not None:
        save_polygons(batches, opened, Path(output))
        return Path(output)

    by_column = [np.concatenate(parts) for parts in zip(*batches)]
    if not by_column:
        raise InputError(NO_POLYGON)
    columns = Polygons(*by_column)._asdict()
    geometry, crs = columns.pop("geometry"), opened.grid.crs
    return geopandas.GeoDataFrame(columns, geometry=geometry, crs=crs.to_wkt() if crs else None)


def _require_free(path: Path, inputs: list[str], force: bool) -> None:
    untouched = is_untouched(path)
    require_free({path: POLYGONS}, inputs, force or untouched)
    if not untouched:
        require_sample_free(path, inputs, force)  # not even `force` replaces a sample's labels
