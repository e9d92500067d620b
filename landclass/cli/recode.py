"""The command that changes the classes of a finished map."""

from pathlib import Path
from typing import Annotated

import typer

import landclass
from landclass import terminal
from landclass.cli.base import Force, MapFile, MapNodata, Workers, command, words
from landclass.errors import InputError


@command('recode classes.tif -o simple.tif --merge "green=forest,grass" --sieve 0.5ha')
def recode(
    class_map: MapFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="The GeoTIFF to write.")],
    classes: Annotated[
        Path | None,
        typer.Option(help="A YAML file with a config's 'classes', or a CSV file: from,to."),
    ] = None,
    merge: Annotated[
        list[str] | None, typer.Option(metavar="NEW=OLD,OLD", help="Merge classes. Repeatable.")
    ] = None,
    rename: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="A new name or code. Repeatable.")
    ] = None,
    colour: Annotated[
        list[str] | None,
        typer.Option("--colour", "--color", metavar="CLASS=COLOUR", help="Repeatable."),
    ] = None,
    majority: Annotated[int | None, typer.Option(help="The odd side of a majority filter.")] = None,
    sieve: Annotated[
        str | None, typer.Option(help="The smallest region: pixels, or an area such as 0.5ha.")
    ] = None,
    nodata: MapNodata = None,
    force: Force = False,
    workers: Workers = None,
) -> None:
    """Merge, rename and recolour a map's classes, and apply a majority filter or a sieve."""
    groups: dict[str, list[str]] = {}
    for text in merge or ():
        new, old = _pair(text, "--merge", "green=forest,grass")
        groups.setdefault(new, []).extend(words(old) or ())
    result = landclass.recode(
        class_map,
        output,
        classes=classes,
        merge=groups,
        rename=_by_class(rename, "--rename", "developed=town"),
        colour=_by_class(colour, "--colour", "water=navy"),
        majority=majority,
        sieve=sieve,
        nodata=nodata,
        force=force,
        workers=workers,
    )
    rows = [[item["name"], item["code"], item["colour"]] for item in result.attrs["legend"]]
    terminal.table([["class", "code", "colour"], *rows])
    terminal.say(f"Wrote {output}")


def _pair(text: str, option: str, example: str) -> tuple[str, str]:
    left, _, right = (part.strip() for part in text.partition("="))
    if not left or not right:
        raise InputError(f'{option} {text}: cannot be read. Write it as in {option} "{example}".')
    return left, right


def _by_class(texts: list[str] | None, option: str, example: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for text in texts or ():
        name, value = _pair(text, option, example)
        if "=" in value:
            raise InputError(f"{option} {text}: holds several. Repeat {option} for each class.")
        if values.setdefault(name, value) != value:
            raise InputError(f"{option}: '{name}' is given twice. Keep one.")
    return values
