"""The command that measures areas by class and zone."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

import landclass
from landclass import terminal
from landclass._util.wording import number
from landclass.cli.base import Force, MapFile, MapNodata, Workers, command
from landclass.errors import plural

_MOST_ROWS = 40  # that are printed, if the table goes to a file too


@command("areas classes.tif -o areas.csv --zones districts.gpkg --by name")
def areas(
    class_map: MapFile,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The CSV file to write.")
    ] = None,
    zones: Annotated[str | None, typer.Option(help="Polygons. Default: the whole map.")] = None,
    by: Annotated[str | None, typer.Option(help="The field that names the zones.")] = None,
    layer: Annotated[str | None, typer.Option(help="The zones' layer.")] = None,
    crs: Annotated[str | None, typer.Option(help="Overrides the zones' coordinate system.")] = None,
    where: Annotated[str | None, typer.Option(help='The zones to use, in SQL: "level=2"')] = None,
    encoding: Annotated[str | None, typer.Option(help="Of the zones' shapefile: cp1252")] = None,
    sample: Annotated[
        str | None, typer.Option(help="A labelled probability sample, to estimate true areas.")
    ] = None,
    field: Annotated[str | None, typer.Option(help="The sample's field of classes.")] = None,
    design: Annotated[
        str | None, typer.Option(help="How it was drawn: simple_random or stratified.")
    ] = None,
    strata: Annotated[
        str | None, typer.Option(help="The raster of strata, if it is not the map.")
    ] = None,
    sample_layer: Annotated[str | None, typer.Option(help="As --layer, for the sample.")] = None,
    sample_crs: Annotated[str | None, typer.Option(help="As --crs, for the sample.")] = None,
    sample_encoding: Annotated[
        str | None, typer.Option(help="As --encoding, for the sample.")
    ] = None,
    nodata: MapNodata = None,
    force: Force = False,
    workers: Workers = None,
) -> None:
    """Measure the hectares of each class, for a whole map or each zone."""
    table = landclass.areas(
        class_map,
        output,
        zones=zones,
        by=by,
        layer=layer,
        crs=crs,
        where=where,
        encoding=encoding,
        sample=sample,
        field=field,
        design=design,
        strata=strata,
        sample_layer=sample_layer,
        sample_crs=sample_crs,
        sample_encoding=sample_encoding,
        nodata=nodata,
        force=force,
        workers=workers,
    )
    terminal.notes(table.attrs["notes"])
    if output is None or len(table) <= _MOST_ROWS:
        _print(table)
    if output is not None:
        terminal.say(f"Wrote the areas of {plural(table['zone'].nunique(), 'zone')} to {output}")


def _print(table: Any) -> None:
    heading = ["Zone", "Class", "Pixels", "Mapped ha"]
    if "estimate_ha" in table:
        heading += ["Estimated ha", "95% interval"]
    rows = []
    for row in table.to_dict("records"):
        cells = [str(row["zone"]), row["class"], row["pixels"], _hectares(row["hectares"])]
        if "estimate_ha" in row:
            interval = (
                f"{_hectares(row['estimate_ha_low'])} to {_hectares(row['estimate_ha_high'])}"
            )
            is_known = not math.isnan(row["estimate_ha"])
            cells += [_hectares(row["estimate_ha"]), interval if is_known else ""]
        rows.append(cells)
    terminal.table([heading, *rows])


def _hectares(value: float) -> str:
    return number(None if math.isnan(value) else value, 1)
