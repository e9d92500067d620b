"""The command that divides a scene into superpixels."""

from pathlib import Path
from typing import Annotated

import typer

from landclass import terminal
from landclass.cli.base import Force, Masks, Offset, SceneNodata, Workers, command, words
lazy from landclass.api.arguments import given, scene_of
lazy from landclass.config import mask_from_text
lazy from landclass.engine.compute import Compute
lazy from landclass.opening.recipe import Recipe
lazy from landclass.workflow import segmenting


@command("segment spring.tif --size 50 -o segments.tif")
def segment(
    scene: Annotated[str, typer.Argument(help="A raster, product or STAC item.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The GeoTIFF to write.")],
    size: Annotated[int, typer.Option(help="The mean size of a segment, in pixels.")] = 50,
    use: Annotated[
        str | None, typer.Option(help="The bands to follow. Default: all spectral ones.")
    ] = None,
    bands: Annotated[
        str | None, typer.Option(help="The raster's band names, in order: blue,green,...")
    ] = None,
    sensor: Annotated[
        str | None, typer.Option(help="Maps names such as B4 to common names.")
    ] = None,
    nodata: SceneNodata = None,
    offset: Offset = None,
    mask: Masks = None,
    aoi: Annotated[Path | None, typer.Option(help="Polygons to crop to.")] = None,
    force: Force = False,
    workers: Workers = None,
) -> None:
    """Divide a scene into superpixels that follow its edges."""
    compute = Compute(workers)
    masks = [mask_from_text(text) for text in mask or ()]
    keys = given(
        bands=words(bands), sensor=sensor, nodata=nodata, offset=offset, mask=masks, aoi=aoi
    )
    opened = scene_of(scene, Recipe(), compute, **keys)
    made = segmenting.segment(opened, output, size, compute, use=words(use), force=force)
    terminal.say(
        f"Made {made.count:,} segments of {made.pixels / made.count:.1f} pixels on average."
    )
    terminal.notes(made.notes)
    terminal.say(f"Wrote {made.path}")
