"""The command that turns a finished map into polygons."""

from pathlib import Path
from typing import Annotated

import typer

import landclass
from landclass import terminal
from landclass.cli.base import Force, MapFile, MapNodata, Workers, command


@command("vectorise classes.tif -o polygons.gpkg")
def vectorise(
    class_map: MapFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="The GeoPackage to write.")],
    nodata: MapNodata = None,
    force: Force = False,
    workers: Workers = None,
) -> None:
    """Turn a map into polygons with their code, label and hectares, styled for QGIS."""
    landclass.vectorise(class_map, output, nodata=nodata, force=force, workers=workers)
    terminal.say(f"Wrote {output}")
