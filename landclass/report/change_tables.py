"""The tables of a `change.json`. `measure` is "hectares", or "pixels" where those are unknown."""

from collections.abc import Mapping, Sequence
from typing import Any

from landclass._util.wording import percent, small_percent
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

UNITS = {"hectares": "ha", "pixels": "pixels"}
DIGITS = {"hectares": 1, "pixels": 0}

type Entries = Sequence[Mapping[str, Any]]


def transitions(classes: Entries, period: Mapping[str, Any], measure: str) -> Table:
    """Lay out what became what in one period, with totals. Shading is the share of the row."""
    names, matrix, digits = (
        [Name(item["name"]) for item in classes],
        period[measure],
        DIGITS[measure],
    )

    def total(value: float) -> Cell:
        return Cell(amount(value, digits), "total")

    rows = []
    for row, (name, values) in enumerate(zip(names, matrix)):
        before = sum(values)
        cells = [shaded(value, before, row == at, digits) for at, value in enumerate(values)]
        rows.append(Row(name, [*cells, total(before)]))
    after = [sum(column) for column in zip(*matrix)]
    rows.append(Row(Name("Total"), [*map(total, after), total(sum(after))], "totals"))
    table = Table("From (rows) \\ to (columns)", [*names, Name("Total")], rows)
    return class_by_class(table, [item["code"] for item in classes])


def balance(classes: Entries, period: Mapping[str, Any], measure: str) -> Table:
    """List each class's gain and loss in one period, and its rates if the years are known."""
    unit, digits, years = UNITS[measure], DIGITS[measure], period["years"]
    titles = ["Class", "Before", "After", "Gain", "Loss", "Net"]
    if years:
        titles += ["Net a year", "Yearly rate"]
    rows = []
    for item, sizes in zip(classes, period["balance"]):
        texts = [
            amount(sizes[f"{key}_{unit}"], digits) for key in ("before", "after", "gain", "loss")
        ]
        net, rate = sizes[f"net_{unit}"], sizes["yearly_rate"]
        texts.append(_signed(amount(net, digits)))
        if years:
            texts += [_signed(amount(net / years, digits)), _signed(percent(rate, 2))]
        rows.append((Name(item["name"], item["colour"]), texts))
    return plain_table(titles, rows)


def left_out(maps: Entries, measure: str) -> Table:
    """List how much of each map's classified ground was not compared."""
    rows = []
    for entry in maps:
        gap = entry["left_out"]
        texts = [amount(gap[measure], DIGITS[measure]), small_percent(gap["share"])]
        rows.append((Name(entry["name"]), texts))
    return plain_table(["Map", UNITS[measure], "Share"], rows)


def _signed(figure: str) -> str:
    """Give a figure its sign, unless it reads as zero or is unknown."""
    if not any(digit in figure for digit in "123456789"):
        return figure.removeprefix("-")
    return figure if figure.startswith("-") else f"+{figure}"
