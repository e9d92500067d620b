"""CSV files that a spreadsheet opens safely."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from landclass.accuracy.assessment import Assessment
from landclass.outputs.staging import write_json


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 6)
    # A spreadsheet would run such text as a formula.
    return (
        "'" + value
        if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        else value
    )


def write_csv(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([_cell(value) for value in row] for row in rows)


def write_accuracy(folder: Path, assessment: Assessment) -> None:
    figures, errors = assessment.to_dict(), assessment.errors
    write_json(folder / "accuracy.json", figures)
    names = [item.name for item in assessment.classes]
    rows: list[list[Any]] = [
        ["map (rows) \\ reference (columns)", *names, "total", "user's accuracy"]
    ]
    rows += [
        [name, *row, sum(row), users]
        for name, row, users in zip(names, figures["matrix"], figures["users"])
    ]
    if errors.unclassified.any():
        rows.append(["unclassified", *figures["unclassified"], sum(figures["unclassified"]), None])
    rows.append(["total", *errors.reference_totals.tolist(), figures["pixels"], None])
    rows.append(["producer's accuracy", *figures["producers"], None, figures["overall"]])
    write_csv(folder / "error_matrix.csv", rows)
