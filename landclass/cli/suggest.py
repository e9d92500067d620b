"""The command that finds the places to label next."""

from pathlib import Path
from typing import Annotated

import typer

import landclass
from landclass import terminal
from landclass.cli.base import ConfigFile, Force, command
from landclass.errors import plural


@command("suggest job.yaml -n 50 -o next.gpkg")
def suggest(
    config: ConfigFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="The GeoPackage to write.")],
    n: Annotated[int, typer.Option("--number", "-n", help="How many places.")] = 50,
    seed: Annotated[int, typer.Option(help="The same seed gives the same places.")] = 0,
    force: Force = False,
) -> None:
    """Find the places whose labels would improve the map most."""
    found = landclass.suggest(config, output, n=n, seed=seed, force=force)
    terminal.notes(found.notes)
    terminal.say(f"Wrote {plural(len(found.places), 'place')} to {output}")
    if len(found.doubtful):
        doubtful = plural(len(found.doubtful), "training label")
        terminal.say(f"Its layer doubtful_training holds {doubtful} to check.")
    terminal.say(
        f"Fill in '{found.field}' where you can tell the class, and add the file to the list "
        "under the 'path' of 'training'."
    )
