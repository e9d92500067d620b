"""Areas by class and zone."""

from pathlib import Path
from typing import Any

lazy import pandas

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
from landclass.config import validate
from landclass.config.schema import TestConfig, ZonesConfig
from landclass.errors import InputError, listing
from landclass.maps.zones import read_zones
from landclass.outputs.destinations import require_free
from landclass.outputs.staging import staged
from landclass.truth.reading import source_files
from landclass.workflow.areas import AREAS, measure_areas


def areas(
    classes: Raster,
    output: PathLike | None = None,
    *,
    zones: Vectors | None = None,
    by: str | None = None,
    layer: str | None = None,
    crs: str | int | None = None,
    where: str | None = None,
    encoding: str | None = None,
    sample: Vectors | None = None,
    field: str | None = None,
    design: str | None = None,
    strata: PathLike | None = None,
    sample_layer: str | None = None,
    sample_crs: str | int | None = None,
    sample_encoding: str | None = None,
    nodata: float | str | None = None,
    legend: Any = None,
    force: bool = False,
    workers: int | None = None,
    chunk: int | str | None = None,
    scheduler: str | None = None,
) -> pandas.DataFrame:
    """Measure the hectares of each class, for a whole map or for each zone.

    Parameters
    ----------
    classes
        A map's file or array, ours or not. It may be a change map.
    output
        A CSV file to write the table to.
    zones, by
        Polygons in any coordinate system, and their column of names. A pixel counts in every
        zone that holds its centre. Rows that share a name are one zone.
    layer, crs, where, encoding
        How to read `zones`, as in `assess`.
    sample, field
        The labelled points of a probability sample, and their column of classes.
    design, strata
        How `sample` was drawn, as in `assess`. A file from `sample` declares that itself.
    sample_layer, sample_crs, sample_encoding
        How to read `sample`.
    nodata, legend, force
        As in `assess`.
    workers, chunk, scheduler
        Where the work runs, as in `open_scene`.

    Returns
    -------
    pandas.DataFrame
        A row for each zone and class, with `zone`, `code`, `class`, `pixels` and `hectares`, and
        rows for unmapped ground. A sample adds `estimate_ha`, `estimate_ha_ci95`,
        `estimate_ha_low`, `estimate_ha_high`, `points` and `note`. ``attrs["notes"]`` holds the
        notes.

    Examples
    --------
    >>> import landclass
    >>> table = landclass.areas("tests/format1/gaussian.tif")
    >>> list(table.columns)
    ['zone', 'code', 'class', 'pixels', 'hectares']
    """
    compute = compute_of(workers, chunk, scheduler)
    zone_keys = given(by=by, layer=layer, crs=crs, where=where, encoding=encoding)
    sample_keys = given(field=field, design=design, strata=strata)
    reading = given(layer=sample_layer, crs=sample_crs, encoding=sample_encoding)
    _require_subject("zones", zones, list(zone_keys))
    _require_subject("sample", sample, [*sample_keys, *(f"sample_{key}" for key in reading)])

    inputs = files_of(classes)
    zones_config = test = None
    if zones is not None:
        zones_config = validate(ZonesConfig, {"path": zones, **zone_keys})
        inputs += source_files(zones_config.path)
    if sample is not None:
        test = validate(TestConfig, {"path": sample, **sample_keys, **reading})
        inputs += [*source_files(test.path), *filter(None, [test.strata])]
    if output is not None:
        require_free({Path(output): AREAS}, inputs, force)

    polygons = None if zones_config is None else read_zones(zones_config)
    table = measure_areas(class_map_of(classes, compute, legend, nodata), polygons, test, compute)
    if output is not None:
        with staged(Path(output).parent, inputs) as stage:
            table.write(stage / Path(output).name)
    warn(table.notes)

    frame = pandas.DataFrame(table.rows(), columns=table.columns)
    figures = [name for name in table.columns if name.startswith(("hectares", "estimate"))]
    frame = frame.astype({"code": "Int64", **dict.fromkeys(figures, float)})
    frame.attrs["notes"] = list(table.notes)
    return frame


def _require_subject(name: str, subject: Any, options: list[str]) -> None:
    """Refuse options that describe a file which was not given."""
    if subject is None and options:
        quoted = listing(f"'{option}'" for option in options)
        raise InputError(f"{quoted} needs '{name}' (--{name}). Give that too, or remove {quoted}.")
