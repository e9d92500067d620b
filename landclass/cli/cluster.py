"""The command that maps a scene's clusters."""

from pathlib import Path
from typing import Annotated

import typer

import landclass
from landclass import terminal
from landclass.cli.base import Force, Offset, SceneNodata, Workers, command, words
lazy from landclass.config import mask_from_text


@command("cluster scene.tif -k 20 -o clusters.tif")
def cluster(
    scene: Annotated[
        str, typer.Argument(help='A raster, product or STAC item, or a series: "dates/*.tif".')
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The GeoTIFF to write.")],
    k: Annotated[int, typer.Option("--clusters", "-k", help="How many clusters.")] = 20,
    method: Annotated[str, typer.Option(help="kmeans, or mixture for Gaussians.")] = "kmeans",
    seed: Annotated[int, typer.Option(help="The same seed gives the same map.")] = 0,
    features: Annotated[
        str | None, typer.Option(help="Bands and indices: red,nir,ndvi. Default: the bands.")
    ] = None,
    bands: Annotated[str | None, typer.Option(help="Band names in order: blue,green,...")] = None,
    sensor: Annotated[
        str | None, typer.Option(help="Maps names such as B4 to common names.")
    ] = None,
    nodata: SceneNodata = None,
    offset: Offset = None,
    mask: Annotated[
        list[str] | None,
        typer.Option(help='A raster, polygons, a band or "{band: qa, keep: [0]}".'),
    ] = None,
    aoi: Annotated[Path | None, typer.Option(help="Polygons to crop to.")] = None,
    every: Annotated[str | None, typer.Option(help='A series\' period: "16 days".')] = None,
    composite: Annotated[str | None, typer.Option(help="A series' composite: median.")] = None,
    force: Force = False,
    workers: Workers = None,
) -> None:
    """Map the clusters of pixels that look alike, without labels."""
    found = landclass.cluster(
        scene,
        output,
        k=k,
        method=method,
        seed=seed,
        features=words(features),
        bands=words(bands),
        sensor=sensor,
        nodata=nodata,
        offset=offset,
        mask=[mask_from_text(text) for text in mask or ()],
        aoi=aoi,
        every=every,
        composite=composite,
        force=force,
        workers=workers,
    )
    rows = [
        [item.name, f"{pixels:,}", f"{pixels / found.pixels.sum():.1%}"]
        for item, pixels in zip(found.legend, found.pixels)
    ]
    terminal.table([["class", "pixels", "share"], *rows])
    terminal.notes(found.notes)
    terminal.say(f"Wrote {found.path} and {found.report}")
    terminal.say("Name and merge the clusters with `landclass recode`.")
