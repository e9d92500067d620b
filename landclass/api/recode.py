"""Changing the classes of a finished map."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

lazy import xarray as xr

from landclass.api.arguments import PathLike, Raster, class_map_of, compute_of, files_of, given
from landclass.maps.recoding import recoded
from landclass.maps.recoding_tables import merges, read_changes
from landclass.maps.writing import save_map
from landclass.outputs.destinations import map_files, require_free
from landclass.spatial import Spatial
lazy from landclass.maps.arrays import map_array


def recode(
    class_map: Raster,
    output: PathLike | None = None,
    *,
    classes: Mapping[Any, Any] | PathLike | None = None,
    merge: Mapping[Any, Sequence[str | int]] | None = None,
    rename: Mapping[Any, str | int] | None = None,
    colour: Mapping[Any, str] | None = None,
    majority: int | None = None,
    sieve: int | str | None = None,
    nodata: float | str | None = None,
    legend: Any = None,
    force: bool = False,
    workers: int | None = None,
    chunk: int | str | None = None,
    scheduler: str | None = None,
) -> xr.DataArray:
    """Merge, rename and recolour the classes of a map, and filter it.

    The steps run in the order of the keywords. A class is given by its name or its code, and those
    that are not named stay as they are.

    Parameters
    ----------
    class_map
        A map's file or array, ours or not.
    output
        A GeoTIFF to write the new map to.
    classes
        A mapping like a config's `classes`, a YAML file that holds one, or a CSV file with the
        columns `from` and `to`.
    merge
        For each new class, the old ones that it takes in.
    rename
        For each old class, its new name or its new code.
    colour
        For each class, its new colour.
    majority
        The odd side, in pixels, of a majority filter.
    sieve
        The smallest region that stays: a number of pixels, or an area such as "0.5 ha".
    nodata
        As in `assess`.
    legend, force
        As in `write`.
    workers, chunk, scheduler
        Where the work runs, as in `open_scene`.

    Returns
    -------
    xarray.DataArray
        The (y, x) codes: lazy, or read from `output`.

    Examples
    --------
    >>> import landclass
    >>> merged = landclass.recode("tests/format1/gaussian.tif", rename={"developed": "town"})
    >>> merged.attrs["legend"][0]["name"]
    'town'
    """
    compute = compute_of(workers, chunk, scheduler)
    spatial = Spatial.from_options("recode", given(majority=majority, sieve=sieve))
    steps = [
        read_changes({} if classes is None else classes),
        merges((merge or {}).items()),
        merges((new, old) for old, new in (rename or {}).items()),
        read_changes({name: {"colour": value} for name, value in (colour or {}).items()}),
    ]
    inputs = files_of(class_map)
    if isinstance(classes, str | os.PathLike):
        inputs = [*inputs, os.fspath(classes)]
    if output is not None:
        require_free(map_files(Path(output)), inputs, force)
    result = recoded(class_map_of(class_map, compute, legend, nodata), steps, spatial)
    if output is not None:
        result = save_map(result, result.grid, Path(output), inputs, compute)
    return map_array(result, result.grid, compute)
