"""Comparing class maps of several dates."""

import datetime
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from landclass.api.arguments import PathLike, Raster, class_map_of, compute_of, files_of, warn
from landclass.errors import InputError
from landclass.workflow.changing import compare_maps, require_change_free


def change(
    *maps: Raster | Sequence[Raster],
    output: PathLike,
    group: str | Sequence[str] | Mapping[str, str | Sequence[str]] | None = None,
    where: Raster | None = None,
    dates: Sequence[int | str | datetime.date] | None = None,
    accuracy: Sequence[float | str] | None = None,
    nodata: float | str | None = None,
    force: bool = False,
    workers: int | None = None,
    chunk: int | str | None = None,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Map and measure the change between class maps, on the ground that all of them cover.

    Parameters
    ----------
    *maps
        Two or more maps from the earliest to the latest, or a list of them. Each is a file or an
        array, ours or not.
    output
        The folder for `change.tif`, `transitions.csv`, `change.json` and `report.html`.
    group
        The transitions that matter, as ``"forest loss=forest>*"``, a list of such rules, or
        ``{"forest loss": "forest>*"}``. They become the classes of the change map.
    where
        The `changed.tif` of `detect`. Ground that it shows as unchanged keeps its first class.
    dates
        The year or the day of each map, for yearly rates. By default those that the maps state.
    accuracy
        The overall accuracy of each map, from 0 to 1. By default that of the run that made it.
    nodata
        As in `assess`, for all the maps.
    force
        Whether to replace files that landclass did not write.
    workers, chunk, scheduler
        Where the work runs, as in `open_scene`.

    Returns
    -------
    dict
        The content of `change.json`. Its `pixels` and `hectares` lead from the first map (rows)
        to the last (columns), in the order of its `classes`.

    Examples
    --------
    >>> import tempfile
    >>> import landclass
    >>> same = "tests/format1/gaussian.tif"
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     figures = landclass.change(same, same, output=folder)
    >>> figures["changed"]["pixels"]
    0
    """
    compute = compute_of(workers, chunk, scheduler)
    rasters = _listed(maps)
    inputs = [*files_of(raster) for raster in rasters]
    if where is not None:
        inputs += files_of(where)
    require_change_free(Path(output), inputs, force)
    figures = compare_maps(
        [class_map_of(raster, compute, nodata=nodata) for raster in rasters],
        Path(output),
        compute,
        groups=group or (),
        where=None if where is None else class_map_of(where, compute),
        dates=dates,
        accuracy=accuracy,
    )
    warn(figures["notes"])
    return figures


def _listed(maps: Sequence[Any]) -> list[Raster]:
    rasters: list[Raster] = []
    for item in maps:
        rasters += item if isinstance(item, list | tuple) else [item]
    for raster in rasters:
        if not isinstance(raster, str | os.PathLike) and not hasattr(raster, "dims"):
            raise InputError(
                f"a {type(raster).__name__} is not a map. Give a path, or a georeferenced array."
            )
    return rasters
