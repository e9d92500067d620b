"""The command line: it parses and prints. Heavy imports wait until a command needs them."""

import gc
import io
import json
import os
import re
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import landclass
from landclass import __version__, terminal
from landclass._util.imports import import_core
from landclass._util.windows import command_line
from landclass.errors import InputError, LandclassError, LandclassWarning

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


def _example(command: str) -> Any:
    return app.command(epilog=f"\b\nExample:\n  landclass {command}")


def _words(text: str | None) -> list[str] | None:
    return None if text is None else [word.strip() for word in text.split(",")]


@_example("run configs/raleigh.yaml")
def run(
    config: ConfigFile,
    force: Annotated[
        bool, typer.Option("--force", help="Redo scenes that are unchanged too.")
    ] = False,
) -> None:
    """Train, map and assess every scene of a config."""
    from landclass import batch
    from landclass.config import load_config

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
        terminal.unmapped(result.record)
        if result.accuracy:
            terminal.accuracy(result.accuracy.to_dict())

    batch.run(load_config(config), force, show)


@_example("init scene.tif polygons.gpkg")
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
    force: Annotated[bool, typer.Option("--force", help="Overwrite the config.")] = False,
) -> None:
    """Write a commented, runnable config from real files."""
    text = landclass.init(scene, truth, output, field=field, layer=layer, crs=crs, force=force)
    terminal.say(text)
    terminal.say(f"Wrote {output}. Next: {command_line(['landclass', 'run', str(output)])}")


@_example("check configs/raleigh.yaml")
def check(config: ConfigFile) -> None:
    """Check inputs and training data, without mapping."""
    from landclass import batch
    from landclass.config import load_config

    for name, result in batch.check(load_config(config)):
        terminal.say(f"{name}:")
        terminal.check(result)
        terminal.notes(result["notes"])


@_example("compare configs/raleigh.yaml --methods auto,maximum_likelihood,random_forest")
def compare(
    config: ConfigFile,
    methods: Annotated[str | None, typer.Option(help="Default: all of them.")] = None,
) -> None:
    """Rank classifiers by cross-validation on the same polygon folds."""
    from landclass import batch
    from landclass.config import load_config

    for name, rows in batch.compare(load_config(config), _words(methods)):
        terminal.say(f"{name}:")
        terminal.comparison(rows)


@_example("train configs/raleigh.yaml")
def train(
    config: ConfigFile,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: in the scene's folder.")
    ] = None,
    force: Force = False,
) -> None:
    """Write model.json only."""
    from landclass import batch
    from landclass.config import load_config

    for path, model in batch.train(load_config(config), output, force):
        terminal.notes(model.notes)
        terminal.say(f"Wrote {path}")


@_example("classify out/spring/model.json autumn.tif -o autumn_map.tif")
def classify(
    model: Annotated[Path, typer.Argument(help="A model.json.")],
    scene: Annotated[str, typer.Argument(help="A raster, product or STAC item.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The map to write.")],
    bands: Annotated[
        str | None, typer.Option(help="The raster's band names, in order: blue,green,...")
    ] = None,
    nodata: Annotated[str | None, typer.Option(help="Overrides the raster's nodata value.")] = None,
    mask: Annotated[
        list[str] | None,
        typer.Option(help='A raster, polygons, a band, "{band: qa, keep: [0]}", or none.'),
    ] = None,
    gcps: Annotated[Path | None, typer.Option(help="A file of control points.")] = None,
    confidence: Annotated[
        bool, typer.Option("--confidence", help="Also write the winner's posterior.")
    ] = False,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Also write every class's posterior.")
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
    from landclass.config import mask_from_text, validate
    from landclass.config.schema import SourceConfig
    from landclass.engine.compute import Compute
    from landclass.workflow.applying import classify_to_file

    entry = {
        "path": scene,
        "bands": _words(bands),
        "nodata": nodata,
        "gcps": gcps,
        "sensor": sensor,
    }
    source = validate(SourceConfig, entry | {"mask": [mask_from_text(text) for text in mask or ()]})
    wanted = {"confidence": confidence, "probabilities": probabilities, "distance": distance}
    extras = [name for name in wanted if wanted[name]]
    terminal.notes(
        classify_to_file(
            model, hooks, source, output, extras, allow_mismatch, Compute(workers), force
        )
    )
    terminal.say(f"Wrote {output}")


@_example("assess classes.tif test.gpkg --field label -o accuracy")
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
        ignore=_words(ignore),
        design=design,
        strata=strata,
        nodata=nodata,
        report=report,
        force=force,
        workers=workers,
    )
    terminal.notes(accuracy.notes)
    terminal.unmapped(accuracy)
    terminal.accuracy(accuracy.to_dict())


@_example("sample classes.tif -o points.gpkg --target-se 0.02")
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
    by_class = dict(word.rpartition("=")[::2] for word in _words(expected) or ())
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
    words = ["landclass", "assess", class_map, str(output), "--field", "label", "-o", "accuracy"]
    if nodata is not None:
        words += ["--nodata", nodata]
    terminal.say(command_line(words))


@_example('plot classes.tif -o figure.pdf --title "Land use, 2000" --size 7x5')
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


@_example("rectify raw.tif raw.points -o placed.tif --resampling cubic")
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


@_example("schema > landclass.schema.json")
def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from landclass.config.json_schema import json_schema

    print(json.dumps(json_schema(), indent=1))


def main() -> None:
    if sys.argv[1:] and not {"--help", "--version"} & set(sys.argv):
        # The workers are the parallelism; idle BLAS threads would only spin.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        import_core()
        gc.freeze()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class's name must not stop a finished run
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # The commands print all notes themselves.
        with warnings.catch_warnings(action="ignore", category=LandclassWarning):
            app(prog_name="landclass")
    except LandclassError as error:
        print(terminal.printable(f"Error: {error}"), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()  # so that the collector does not walk everything at exit
