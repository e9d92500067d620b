"""The commands that write or read a config."""

import json
from pathlib import Path
from typing import Annotated

import typer

import landclass
from landclass import terminal
from landclass._util.windows import command_line
from landclass.cli.base import ConfigFile, Force, Offset, command, words
lazy from landclass import batch
lazy from landclass.config import load_config
lazy from landclass.config.json_schema import json_schema


@command("run configs/raleigh.yaml")
def run(
    config: ConfigFile,
    force: Annotated[
        bool, typer.Option("--force", help="Redo scenes that are unchanged too.")
    ] = False,
) -> None:
    """Train, map and assess every scene of a config."""

    def show(result: batch.SceneResult) -> None:
        if result.error:
            terminal.say(f"{result.name}: failed")
            return
        skipped = " (unchanged, so skipped)" if result.skipped else ""
        terminal.say(f"{result.name}: {result.folder}{skipped}")
        terminal.notes(result.record["notes"])
        if "check" in result.record:
            terminal.findings(result.record["check"])
        if fit := result.record.get("control_points"):
            terminal.control_points(fit)
        if "mapped" in result.record:  # the folders of change and areas hold no scene
            terminal.unmapped(result.record)
        if result.accuracy:
            terminal.accuracy(result.accuracy)

    batch.run(load_config(config), force, show)


@command("init scene.tif polygons.gpkg")
def init(
    scene: Annotated[str, typer.Argument(help="A raster, product, item or pattern of dates.")],
    truth: Annotated[str, typer.Argument(help="Training polygons, points or a label raster.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The config to write.")] = Path(
        "landclass.yaml"
    ),
    field: Annotated[
        str | None, typer.Option(help="The class field. Default: the likeliest.")
    ] = None,
    layer: Annotated[str | None, typer.Option(help="The truth file's layer.")] = None,
    crs: Annotated[
        str | None, typer.Option(help="Overrides the truth file's coordinate system.")
    ] = None,
    where: Annotated[str | None, typer.Option(help='The rows to use, in SQL: "year=2020"')] = None,
    encoding: Annotated[str | None, typer.Option(help="Of a shapefile or CSV: cp1252")] = None,
    offset: Offset = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite the config.")] = False,
) -> None:
    """Write a commented, runnable config from real files."""
    text = landclass.init(
        scene,
        truth,
        output,
        field=field,
        layer=layer,
        crs=crs,
        where=where,
        encoding=encoding,
        offset=offset,
        force=force,
    )
    terminal.say(text)
    terminal.say(f"Wrote {output}. Next: {command_line(['landclass', 'run', str(output)])}")


@command("check configs/raleigh.yaml")
def check(config: ConfigFile) -> None:
    """Check inputs and training data, without mapping."""
    for name, result in batch.check(load_config(config)):
        terminal.say(f"{name}:")
        terminal.check(result)
        terminal.notes(result["notes"])


@command("compare configs/raleigh.yaml --methods auto,maximum_likelihood,random_forest")
def compare(
    config: ConfigFile,
    methods: Annotated[str | None, typer.Option(help="Default: all of them.")] = None,
) -> None:
    """Rank classifiers by cross-validation on the same polygon folds."""
    for name, rows in batch.compare(load_config(config), words(methods)):
        terminal.say(f"{name}:")
        terminal.comparison(rows)


@command("train configs/raleigh.yaml")
def train(
    config: ConfigFile,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: in the scene's folder.")
    ] = None,
    force: Force = False,
) -> None:
    """Write model.json only."""
    for path, model in batch.train(load_config(config), output, force):
        terminal.notes(model.notes)
        terminal.say(f"Wrote {path}")


@command("schema > landclass.schema.json")
def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    print(json.dumps(json_schema(), indent=1))
