"""The tables of an `accuracy.json`: matrices, accuracies by class and error-adjusted areas."""

from collections.abc import Mapping, Sequence
from typing import Any

from landclass._util.wording import between, number, percent, small_percent
from landclass.report.tables import (
    Cell,
    Name,
    Row,
    Table,
    amount,
    class_by_class,
    plain_table,
    shaded,
)

_BLANK = Cell("")


def count_matrix(accuracy: Mapping[str, Any]) -> Table:
    """Lay out the error matrix in sample counts."""
    return _matrix(accuracy["classes"], accuracy, scale=1, digits=0)


def area_matrix(accuracy: Mapping[str, Any]) -> Table:
    """Lay out the error matrix of a probability sample, in per cent of the area."""
    return _matrix(accuracy["classes"], accuracy["estimates"], scale=100, digits=2)


def class_accuracies(accuracy: Mapping[str, Any], figures: Mapping[str, Any]) -> Table:
    """List each class's accuracies in `figures`: the accuracy itself, or its estimates."""
    rows = []
    for at, item in enumerate(accuracy["classes"]):
        texts = []
        for key in "users", "producers":
            texts += [percent(figures[key][at]), between(figures[f"{key}_interval"][at], 100)]
        rows.append((Name(item["name"]), [*texts, number(figures["f1"][at], 2)]))
    titles = ["Class", "User's", "95% interval", "Producer's", "95% interval", "F1"]
    return plain_table(titles, rows)


def estimated_areas(accuracy: Mapping[str, Any], mapped: Sequence[Mapping[str, Any]]) -> Table:
    """List each class's error-adjusted area before its area in `mapped`, from `run.json`."""
    estimates = accuracy["estimates"]
    on_map = {item["name"]: item for item in mapped}
    rows = []
    for at, item in enumerate(accuracy["classes"]):
        entry = on_map.get(item["name"], {"colour": None, "hectares": 0})  # only the test has it
        texts = [
            amount(estimates["area_ha"][at], 1),
            between(estimates["area_ha_interval"][at]),
            small_percent(estimates["area_proportion"][at]),
            amount(entry["hectares"], 1),
        ]
        rows.append((Name(item["name"], entry["colour"]), texts))
    titles = ["Class", "Estimated area, ha", "95% interval", "Share", "Mapped area, ha"]
    return plain_table(titles, rows)


def _matrix(
    classes: Sequence[Mapping[str, Any]], figures: Mapping[str, Any], scale: int, digits: int
) -> Table:
    names = [Name(item["name"]) for item in classes]
    lines = [
        (name, values, Cell(percent(users), "rate"))
        for name, values, users in zip(names, figures["matrix"], figures["users"])
    ]
    if any(figures["unclassified"]):
        lines.append((Name("unclassified"), figures["unclassified"], _BLANK))
    totals = [sum(column) for column in zip(figures["unclassified"], *figures["matrix"])]

    def total(value: float) -> Cell:
        return Cell(amount(scale * value, digits), "total")

    rows = []
    for row, (name, values, users) in enumerate(lines):
        cells = [
            shaded(scale * value, scale * totals[column], row == column, digits)
            for column, value in enumerate(values)
        ]
        rows.append(Row(name, [*cells, total(sum(values)), users]))
    rows.append(Row(Name("Total"), [*map(total, totals), total(sum(totals)), _BLANK], "totals"))
    producers = [Cell(percent(share), "rate") for share in figures["producers"]]
    rows.append(Row(Name("Producer's"), [*producers, _BLANK, _BLANK]))

    columns = [*names, Name("Total"), Name("User's")]
    table = Table("Map (rows) \\ reference (columns)", columns, rows)
    return class_by_class(table, [item["code"] for item in classes])
