"""The application, and the options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from landclass import __version__, terminal

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="The YAML config.")]
MapFile = Annotated[str, typer.Argument(metavar="MAP", help="A class map, ours or not.")]
Force = Annotated[
    bool, typer.Option("--force", help="Replace files that landclass did not write, but no input.")
]
MapNodata = Annotated[
    str | None,
    typer.Option(help="A further value that is no class, or none to ignore the map's own."),
]
Masks = Annotated[
    list[str] | None,
    typer.Option(help='A raster, polygons, a band, "{band: qa, keep: [0]}", or none.'),
]
Offset = Annotated[
    float | None, typer.Option(help="Overrides a product's offset: 0 if it was applied already.")
]
SceneNodata = Annotated[str | None, typer.Option(help="Overrides the raster's nodata value.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Cores to use. Default: all.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        terminal.say(f"landclass {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Land-use maps and accuracy reports from multispectral satellite scenes."""


def command(example: str) -> Any:
    """Make a function a command, whose help ends with `example`."""
    return app.command(epilog=f"\b\nExample:\n  landclass {example}")


def words(text: str | None) -> list[str] | None:
    """Split an option's text at its commas."""
    return None if text is None else [word.strip() for word in text.split(",")]
