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

_WIDEST_MATRIX = 12


def printable(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def table(rows: Sequence[Sequence[Any]]) -> None:
    """The first row is the heading and the first column is text."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    for row in cells:
        line = [
            row[0].ljust(widths[0]),
            *(cell.rjust(width) for cell, width in zip(row[1:], widths[1:])),
        ]
        say("  " + "  ".join(line).rstrip())


def notes(sentences: Iterable[str]) -> None:
    for sentence in sentences:
        say(f"- {sentence}")


def unmapped(record: Mapping[str, Any]) -> None:
    """Say how much ground has no class and why, if any. `record` has `unmapped` or `mapped`."""
    gaps = wording.unmapped(record)
    if gaps["causes"]:
        say(wording.unmapped_summary(gaps))


def accuracy(figures: Mapping[str, Any]) -> None:
    """The content of `accuracy.json`."""
    if figures["overall"] is None:
        say("Accuracy could not be measured.")
        return
    names = [item["name"] for item in figures["classes"]]
    users, producers = (
        [percent(share) for share in figures[key]] for key in ("users", "producers")
    )
    if len(names) > _WIDEST_MATRIX:
        table([["class", "user's", "producer's"], *zip(names, users, producers)])
    else:
        rows = [["map \\ reference", *(name[:12] for name in names), "user's"]]
        rows += [[name, *row, share] for name, row, share in zip(names, figures["matrix"], users)]
        rows += [["unclassified", *figures["unclassified"], ""]] * any(figures["unclassified"])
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
    for rank, finding in enumerate(check["findings"], 1):
        say(f"{rank}. {finding['text']}")


def check(result: Mapping[str, Any]) -> None:
    findings(result)
    if not result["findings"]:
        say("No findings.")
    if classes := result.get("classes"):
        say()
        heading = [
            "Class",
            "Polygons",
            "Pixels",
            *(LOSSES[cause][0] for cause in classes[0]["lost"]),
        ]
        table(
            [
                heading,
                *([c["name"], c["polygons"], c["pixels"], *c["lost"].values()] for c in classes),
            ]
        )
    for key, heading in (
        ("separability", ["Least separable, of 2", "Jeffries-Matusita", "Transformed divergence"]),
        ("subsets", ["Best features", "Mean Jeffries-Matusita", "Least"]),
    ):
        if rows := [entry.values() for entry in result.get(key, ())[:15]]:
            say()
            table([heading, *([", ".join(names), f"{a:.2f}", f"{b:.2f}"] for names, a, b in rows)])
    say(f"\nNo class resembles {percent(result['unrepresented'])} of the scene.")


def control_points(fit: Mapping[str, Any], each: bool = False) -> None:
    """A `ControlFit.report`; with `each`, the points of largest error too."""

    if each and fit["verified"]:
        worst = worst_points(fit)
        keys = "residual_pixels", "residual_map", "leave_one_out_pixels"
        rows = [
            [point["name"], *("-" if point[key] is None else f"{point[key]:.3g}" for key in keys)]
            for point in worst[:30]
        ]
        table([["point", "residual, px", "map units", "left out, px"], *rows])
    say(fit_summary(fit))


def comparison(rows: Sequence[Mapping[str, Any]]) -> None:
    lines = [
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
    table(
        [
            ["Method", "Accuracy", "95% interval", "Mean recall", "Training, s", "Mpx/s a core"],
            *lines,
        ]
    )
    notes(f"{row['method']}: {row['note']}" for row in rows if row["note"])
