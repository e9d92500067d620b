"""The commands that assess, sample or draw a class map."""

import re
from pathlib import Path
from typing import Annotated

import typer

import landclass
from landclass import terminal
from landclass._util.windows import command_line
from landclass.cli.base import Force, MapFile, MapNodata, Workers, command, words
from landclass.errors import InputError


@command("assess classes.tif test.gpkg --field label -o accuracy")
def assess(
    class_map: MapFile,
    truth: Annotated[list[str], typer.Argument(help="Test polygons or points: files or a glob.")],
    field: Annotated[
        str | None, typer.Option(help="The field that holds class names or codes.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The folder for the accuracy files.")
    ] = None,
    layer: Annotated[str | None, typer.Option(help="The truth file's layer.")] = None,
    crs: Annotated[
        str | None, typer.Option(help="Overrides the truth file's coordinate system.")
    ] = None,
    where: Annotated[str | None, typer.Option(help='The rows to use, in SQL: "year=2020"')] = None,
    encoding: Annotated[str | None, typer.Option(help="Of a shapefile or CSV: cp1252")] = None,
    ignore: Annotated[str | None, typer.Option(help="Labels to leave out: cloud,shadow")] = None,
    design: Annotated[
        str | None, typer.Option(help="For a probability sample: simple_random or stratified.")
    ] = None,
    strata: Annotated[
        str | None, typer.Option(help="The raster of strata, if it is not the map.")
    ] = None,
    nodata: MapNodata = None,
    report: Annotated[bool, typer.Option(help="Write report.html too.")] = True,
    force: Force = False,
    workers: Workers = None,
) -> None:
    """Measure the accuracy of any class map."""
    accuracy = landclass.assess(
        class_map,
        truth if len(truth) > 1 else truth[0],
        field,
        where=where,
        encoding=encoding,
        output=output,
        layer=layer,
        crs=crs,
        ignore=words(ignore),
        design=design,
        strata=strata,
        nodata=nodata,
        report=report,
        force=force,
        workers=workers,
    )
    terminal.notes(accuracy.notes)
    terminal.unmapped(accuracy)
    terminal.accuracy(accuracy)


@command("sample classes.tif -o points.gpkg --target-se 0.02")
def sample(
    class_map: MapFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="The GeoPackage to write.")],
    size: Annotated[
        int | None, typer.Option("--size", "-n", help="Default: as --target-se needs.")
    ] = None,
    target_se: Annotated[float, typer.Option(help="Standard error of overall accuracy.")] = 0.01,
    expected: Annotated[
        str, typer.Option(help="Expected user's accuracy: one, or water=0.95,crop=0.7")
    ] = "0.8",
    allocation: Annotated[
        str, typer.Option(help="proportional, equal or neyman.")
    ] = "proportional",
    minimum: Annotated[
        int | None, typer.Option(help="Points a class. Default: 50, if --size allows.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed draws the same points.")] = 0,
    nodata: MapNodata = None,
    force: Force = False,
    workers: Workers = None,
) -> None:
    """Draw a stratified random validation sample, ready to label."""
    by_class = dict(word.rpartition("=")[::2] for word in words(expected) or ())
    points = landclass.sample(
        class_map,
        output,
        size=size,
        target_se=target_se,
        expected=by_class if "=" in expected else expected,
        allocation=allocation,
        minimum=minimum,
        seed=seed,
        nodata=nodata,
        force=force,
        workers=workers,
    )
    strata = points.groupby("stratum")["stratum_px"].agg(["first", "size"])
    terminal.table([["map code", "pixels", "points"], *strata.reset_index().values.tolist()])
    terminal.say(f"Wrote {len(points):,} points to {output}. Fill in their 'label', then run:")
    line = ["landclass", "assess", class_map, str(output), "--field", "label", "-o", "accuracy"]
    if nodata is not None:
        line += ["--nodata", nodata]
    terminal.say(command_line(line))


@command('plot classes.tif -o figure.pdf --title "Land use, 2000" --size 7x5')
def plot(
    class_map: MapFile,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The .pdf, .svg or .png to write.")
    ],
    title: Annotated[str | None, typer.Option(help="The text above the map.")] = None,
    size: Annotated[str | None, typer.Option(help="Width and height in inches: 7x5")] = None,
    dpi: Annotated[int, typer.Option(help="Dots an inch.")] = 300,
    nodata: MapNodata = None,
    force: Force = False,
) -> None:
    """Draw a class map as a figure for a paper."""
    inches = _inches(size)
    landclass.plot(class_map, output, title=title, size=inches, dpi=dpi, nodata=nodata, force=force)
    terminal.say(f"Wrote {output}")


def _inches(size: str | None) -> tuple[float, float] | None:
    if size is None:
        return None
    try:
        width, height = map(float, re.split("[xX×,]", size))
    except ValueError:
        raise InputError(
            f"--size {size}: give a width and a height in inches, as in 7x5."
        ) from None
    return width, height
