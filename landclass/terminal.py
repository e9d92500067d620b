"""Results as text for a terminal. Users' text is printed as it is, never as markup."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from landclass._util import wording
from landclass._util.wording import (
    LOSSES,
    basis,
    between,
    fit_summary,
    number,
    percent,
    worst_points,
)

_WIDEST_MATRIX = 12  # classes
_LONGEST_HEADING = 12  # characters
_MOST_RANKED_ROWS = 15
_MOST_CONTROL_POINTS = 30


def printable(text: str) -> str:
    """Replace control characters, which a terminal would obey, with spaces."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def say(text: str = "") -> None:
    """Print a line at once, without its control characters."""
    print(printable(text), flush=True)


def table(rows: Sequence[Sequence[Any]]) -> None:
    """Print rows in columns. The first is the heading; all columns but the first align right."""
    cells = []
    for row in rows:
        cells.append([f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row])
    widths = [max(map(len, column)) for column in zip(*cells)]
    for title, *figures in cells:
        line = [title.ljust(widths[0])]
        line += [figure.rjust(width) for figure, width in zip(figures, widths[1:])]
        say("  " + "  ".join(line).rstrip())


def notes(sentences: Iterable[str]) -> None:
    """Print each sentence as an item of a list."""
    for sentence in sentences:
        say(f"- {sentence}")


def unmapped(record: Mapping[str, Any]) -> None:
    """Say how much ground has no class and why, if any. `record` has `unmapped` or `mapped`."""
    gaps = wording.unmapped(record)
    if gaps["causes"]:
        say(wording.unmapped_summary(gaps))


def accuracy(figures: Mapping[str, Any]) -> None:
    """Print the confusion matrix and the accuracies from the content of `accuracy.json`."""
    if figures["overall"] is None:
        say("Accuracy could not be measured.")
        return
    names = [item["name"] for item in figures["classes"]]
    users = [percent(share) for share in figures["users"]]
    producers = [percent(share) for share in figures["producers"]]
    if len(names) > _WIDEST_MATRIX:
        table([["class", "user's", "producer's"], *zip(names, users, producers)])
    else:
        rows = [["map \\ reference", *(name[:_LONGEST_HEADING] for name in names), "user's"]]
        rows += [[name, *row, share] for name, row, share in zip(names, figures["matrix"], users)]
        if any(figures["unclassified"]):
            rows.append(["unclassified", *figures["unclassified"], ""])
        table([*rows, ["producer's", *producers, ""]])
    overall, kappa = percent(figures["overall"]), number(figures["kappa"], 3)
    estimates = figures.get("estimates")
    if estimates is None:
        say(f"Overall accuracy {overall}{_interval(figures['overall_interval'])}, kappa {kappa}.")
    else:
        say(f"Overall accuracy {overall}, kappa {kappa}, from unweighted sample counts.")
        if estimates["overall"] is not None:
            _estimates(names, estimates)
    say(basis(figures))


def _estimates(names: Sequence[str], estimates: Mapping[str, Any]) -> None:
    def column(key: str, scale: float) -> list[str]:
        cells = []
        for value, ends in zip(estimates[key], estimates[f"{key}_interval"]):
            if value is None:
                cells.append(number(None))
            else:
                cells.append(f"{number(scale * value, 1)} ({between(ends, scale)})")
        return cells

    heading = ["area-weighted (95% interval)", "estimated area, ha", "user's, %", "producer's, %"]
    columns = column("area_ha", 1), column("users", 100), column("producers", 100)
    table([heading, *zip(names, *columns)])
    overall, ends = estimates["overall"], estimates["overall_interval"]
    say(f"Area-weighted overall accuracy {percent(overall)}{_interval(ends)}.")


def _interval(ends: Sequence[float] | None) -> str:
    return f" (95% interval {percent(ends[0])} to {percent(ends[1])})" if ends else ""


def findings(check: Mapping[str, Any]) -> None:
    """Print the findings of a check of the training data, numbered from the most serious."""
    for rank, finding in enumerate(check["findings"], 1):
        say(f"{rank}. {finding['text']}")


def check(result: Mapping[str, Any]) -> None:
    """Print a check of the training data: its findings, pixel counts and separability."""
    findings(result)
    if not result["findings"]:
        say("No findings.")
    if result.get("classes"):
        _class_counts(result["classes"])
    _ranking(
        ["Least separable, of 2", "Jeffries-Matusita", "Transformed divergence"],
        result.get("separability", ()),
    )
    _ranking(["Best features", "Mean Jeffries-Matusita", "Least"], result.get("subsets", ()))
    say(f"\nNo class resembles {percent(result['unrepresented'])} of the scene's valid pixels.")


def _class_counts(classes: Sequence[Mapping[str, Any]]) -> None:
    heading = ["Class", "Polygons", "Pixels"]
    for cause in classes[0]["lost"]:
        title, _ = LOSSES[cause]
        heading.append(title)
    rows = [
        [item["name"], item["polygons"], item["pixels"], *item["lost"].values()] for item in classes
    ]
    say()
    table([heading, *rows])


def _ranking(heading: Sequence[str], entries: Sequence[Mapping[str, Any]]) -> None:
    """Print the first entries, each of which holds a list of names and then two figures."""
    rows = []
    for entry in entries[:_MOST_RANKED_ROWS]:
        names, first, second = entry.values()
        rows.append([", ".join(names), f"{first:.2f}", f"{second:.2f}"])
    if rows:
        say()
        table([heading, *rows])


def control_points(fit: Mapping[str, Any], each: bool = False) -> None:
    """Print the summary of a `ControlFit.report` and, with `each`, its worst points."""
    if each and fit["verified"]:
        keys = "residual_pixels", "residual_map", "leave_one_out_pixels"
        rows = []
        for point in worst_points(fit)[:_MOST_CONTROL_POINTS]:
            errors = ["-" if point[key] is None else f"{point[key]:.3g}" for key in keys]
            rows.append([point["name"], *errors])
        table([["point", "residual, px", "map units", "left out, px"], *rows])
    say(fit_summary(fit))


def comparison(rows: Sequence[Mapping[str, Any]]) -> None:
    """Print the accuracy and the speed of each compared classifier, and then any notes."""
    heading = ["Method", "Accuracy", "95% interval", "Mean recall", "Training, s", "Mpx/s a core"]
    measured = [
        [
            row["method"],
            percent(row["overall"]),
            f"{percent(row['low'])} to {percent(row['high'])}",
            percent(row["mean_recall"]),
            number(row["train_seconds"], 2),
            f"{row['megapixels_a_second']:.3g}",
        ]
        for row in rows
        if row["overall"] is not None
    ]
    table([heading, *measured])
    notes(f"{row['method']}: {row['note']}" for row in rows if row["note"])
