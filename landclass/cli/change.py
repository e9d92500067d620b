"""The command that compares class maps of several dates."""

from pathlib import Path
from typing import Annotated

import typer

import landclass
from landclass import terminal
from landclass._util.wording import number, percent
from landclass.cli.base import Force, MapNodata, Workers, command, words
lazy from landclass.report.change_report import change_summary, ground_size


@command('change 2000.tif 2020.tif -o change --group "forest loss=forest>*"')
def change(
    maps: Annotated[
        list[str], typer.Argument(help="Two or more class maps, from the earliest to the latest.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")],
    group: Annotated[
        list[str] | None,
        typer.Option(help='Transitions that matter: "NAME=FROM>TO", in quotes. May be repeated.'),
    ] = None,
    where: Annotated[
        str | None, typer.Option(help="Accept change only where this changed.tif shows it.")
    ] = None,
    dates: Annotated[
        str | None, typer.Option(help="Each map's year or day, for yearly rates: 2000,2020")
    ] = None,
    accuracy: Annotated[
        str | None, typer.Option(help="Each map's overall accuracy: 0.85,0.9")
    ] = None,
    nodata: MapNodata = None,
    force: Force = False,
    workers: Workers = None,
) -> None:
    """Map and measure the change between class maps."""
    figures = landclass.change(
        maps,
        output=output,
        group=group,
        where=where,
        dates=words(dates),
        accuracy=words(accuracy),
        nodata=nodata,
        force=force,
        workers=workers,
    )
    terminal.notes(figures["notes"])
    unit, digits = ("pixels", 0) if figures["compared"]["hectares"] is None else ("ha", 1)
    keys = "before", "after", "gain", "loss", "net"
    rows = [[f"class ({unit})", *keys, "yearly rate"]]
    for entry in figures["balance"]:
        sizes = [number(entry[f"{key}_{unit}"], digits) for key in keys]
        rows.append([entry["name"], *sizes, percent(entry["yearly_rate"], 2)])
    terminal.table(rows)
    for entry in figures["mapped"]:
        if entry["name"] in figures["groups"]:
            terminal.say(f"{entry['name']}: {ground_size(entry)}")
    for sentence in change_summary(figures):
        terminal.say(sentence)
    terminal.say(f"Report: {output / 'report.html'}")
