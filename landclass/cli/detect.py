"""The command that finds spectral change between two scenes."""

from pathlib import Path
from typing import Annotated

import typer

from landclass import terminal
from landclass.cli.base import Force, Workers, command, words
from landclass.errors import InputError
lazy from landclass.api.arguments import given, scene_of
lazy from landclass.config import mask_from_text
lazy from landclass.engine.compute import Compute
lazy from landclass.opening.recipe import Recipe
lazy from landclass.workflow import detecting


@command("detect 2019.tif 2024.tif -o detected")
def detect(
    before: Annotated[str, typer.Argument(help="A raster, product or STAC item.")],
    after: Annotated[str, typer.Argument(help="The same ground later, on any grid.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write into.")],
    use: Annotated[
        str | None, typer.Option(help="The bands to compare. Default: all shared spectral ones.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The magnitude to cut at. Default: chosen from the scenes.")
    ] = None,
    bands: Annotated[
        list[str] | None,
        typer.Option(help="Band names in order: blue,green,... Give it twice if they differ."),
    ] = None,
    sensor: Annotated[
        list[str] | None,
        typer.Option(help="Maps names such as B4 to common names. Give it twice if they differ."),
    ] = None,
    nodata: Annotated[str | None, typer.Option(help="Overrides the rasters' nodata value.")] = None,
    offset: Annotated[
        list[float] | None,
        typer.Option(help="Overrides a product's offset. Give it twice if they differ."),
    ] = None,
    mask: Annotated[
        list[str] | None,
        typer.Option(help='For both: a raster, polygons, a band or "{band: qa, keep: [0]}".'),
    ] = None,
    aoi: Annotated[Path | None, typer.Option(help="Polygons to crop to.")] = None,
    force: Force = False,
    workers: Workers = None,
) -> None:
    """Find where two scenes' spectra changed, without labels."""
    compute = Compute(workers)
    masks = [mask_from_text(text) for text in mask or ()]
    scenes = []
    for path, names, own_sensor, own_offset in zip(
        (before, after),
        _for_each_scene("--bands", bands),
        _for_each_scene("--sensor", sensor),
        _for_each_scene("--offset", offset),
    ):
        keys = given(bands=words(names), sensor=own_sensor, offset=own_offset)
        keys |= given(nodata=nodata, mask=masks, aoi=aoi)
        scenes.append(scene_of(path, Recipe(), compute, **keys))
    first, second = scenes
    found = detecting.detect(
        first, second, output, compute, use=words(use), threshold=threshold, force=force
    )
    changed = found.pixels["changed"]
    compared = changed + found.pixels["unchanged"]
    terminal.say(f"Compared {', '.join(found.bands)}, and cut at magnitude {found.threshold:.2f}.")
    terminal.say(f"{changed:,} of {compared:,} pixels changed ({changed / compared:.1%}).")
    terminal.notes(found.notes)
    terminal.say(f"Wrote {found.changed} and {found.magnitude}")


def _for_each_scene[Value](option: str, values: list[Value] | None) -> tuple[Value | None, ...]:
    if not values:
        return None, None
    if len(values) > 2:
        raise InputError(f"{option}: give it once for both scenes, or once for each.")
    return values[0], values[-1]
