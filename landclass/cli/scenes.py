"""The commands that take one scene."""

from pathlib import Path
from typing import Annotated, Any

import typer

import landclass
from landclass import terminal
from landclass.cli.base import Force, Masks, Offset, SceneNodata, Workers, command, words
lazy from landclass.config import mask_from_text, validate
lazy from landclass.config.schema import SourceConfig
lazy from landclass.engine.compute import Compute
lazy from landclass.workflow.applying import classify_to_file


@command("classify out/spring/model.json autumn.tif -o autumn_map.tif")
def classify(
    model: Annotated[Path, typer.Argument(help="A model.json.")],
    scene: Annotated[str, typer.Argument(help="A raster, product or STAC item.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The map to write.")],
    bands: Annotated[
        str | None, typer.Option(help="The raster's band names, in order: blue,green,...")
    ] = None,
    nodata: SceneNodata = None,
    offset: Offset = None,
    mask: Masks = None,
    gcps: Annotated[Path | None, typer.Option(help="A file of control points.")] = None,
    confidence: Annotated[
        bool, typer.Option("--confidence", help="Also write the winner's posterior.")
    ] = False,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Also write every class's posterior.")
    ] = False,
    percent: Annotated[
        bool, typer.Option("--percent", help="Write the probabilities as whole percents.")
    ] = False,
    distance: Annotated[
        bool, typer.Option("--distance", help="Also write the distance to the class.")
    ] = False,
    sensor: Annotated[
        str | None, typer.Option(help="Maps names such as B4 to common names.")
    ] = None,
    allow_mismatch: Annotated[
        bool, typer.Option("--allow-mismatch", help="Map a scene that the model does not fit.")
    ] = False,
    hooks: Annotated[
        Path | None, typer.Option(help="Let the model's hooks run, from this folder.")
    ] = None,
    force: Force = False,
    workers: Workers = None,
) -> None:
    """Apply a saved model to a scene."""
    entry = {
        "path": scene,
        "bands": words(bands),
        "nodata": nodata,
        "offset": offset,
        "gcps": gcps,
        "sensor": sensor,
    }
    source = validate(SourceConfig, entry | {"mask": [mask_from_text(text) for text in mask or ()]})
    probabilities = probabilities or percent
    wanted = {"confidence": confidence, "probabilities": probabilities, "distance": distance}
    extras = [name for name in wanted if wanted[name]]
    terminal.notes(
        classify_to_file(
            model, hooks, source, output, extras, percent, allow_mismatch, Compute(workers), force
        )
    )
    terminal.say(f"Wrote {output}")


@command("rectify raw.tif raw.points -o placed.tif --resampling cubic")
def rectify(
    raster: Annotated[str, typer.Argument(help="Any raster.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The GeoTIFF to write.")],
    gcps: Annotated[
        Path | None, typer.Argument(help="Control points. Default: the raster's own.")
    ] = None,
    order: Annotated[str, typer.Option(help="auto, 1, 2, 3 or tps.")] = "auto",
    resampling: Annotated[str, typer.Option(help="nearest, bilinear or cubic.")] = "nearest",
    crs: Annotated[str | None, typer.Option(help="The control points' coordinate system.")] = None,
    max_rmse: Annotated[float, typer.Option(help="Refuse a worse fit, in pixels.")] = 5,
    output_crs: Annotated[str | None, typer.Option(help="Default: that of the points.")] = None,
    resolution: Annotated[float | None, typer.Option(help="The output's pixel size.")] = None,
    like: Annotated[Path | None, typer.Option(help="Write on this raster's grid.")] = None,
    report: Annotated[bool, typer.Option(help="Write the residuals and their plot.")] = True,
    force: Force = False,
    workers: Workers = None,
) -> None:
    """Put a raster into map coordinates by control points."""
    points = {"path": gcps, "order": order, "crs": crs, "max_rmse": max_rmse}
    options: Any = {
        "crs": output_crs,
        "resolution": resolution,
        "like": like,
        "resampling": resampling,
    }
    fit = landclass.rectify(
        raster, points, output, report=report, force=force, workers=workers, **options
    )
    terminal.control_points(fit, each=True)
    terminal.notes(fit["notes"])
    terminal.say(f"Wrote {output}")
