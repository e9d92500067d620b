"""CSV files that a spreadsheet opens safely."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from landclass.accuracy.assessment import Assessment
from landclass.outputs.staging import write_json


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 6)
    # A spreadsheet would run such text as a formula.
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value
    return value


def write_csv(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    """Write rows as UTF-8, with floats rounded to six places and no text that is a formula."""
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([_cell(value) for value in row] for row in rows)


def write_accuracy(folder: Path, figures: Assessment) -> None:
    """Write `accuracy.json`, the error matrix and, if areas were estimated, the area matrix."""
    write_json(folder / "accuracy.json", figures)
    names = [item["name"] for item in figures["classes"]]
    write_csv(folder / "error_matrix.csv", _matrix_rows(names, figures))
    if figures.get("estimates", {}).get("overall") is not None:
        write_csv(folder / "area_matrix.csv", _matrix_rows(names, figures["estimates"]))


def _matrix_rows(names: list[str], figures: Mapping[str, Any]) -> Iterator[list[Any]]:
    yield ["map (rows) \\ reference (columns)", *names, "total", "user's accuracy"]
    for name, row, users in zip(names, figures["matrix"], figures["users"]):
        yield [name, *row, sum(row), users]
    rejected = figures["unclassified"]
    if any(rejected):
        yield ["unclassified", *rejected, sum(rejected), None]
    totals = [sum(column) for column in zip(rejected, *figures["matrix"])]
    yield ["total", *totals, sum(totals), None]
    yield ["producer's accuracy", *figures["producers"], None, figures["overall"]]
