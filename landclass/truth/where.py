"""Choosing the rows of a truth table by an SQL condition, alike for every format."""

import re
from contextlib import closing
from typing import Any
lazy import sqlite3

import numpy as np

from landclass.errors import InputError, listing

_NUMBER = re.compile(r"[-+]?(0|[1-9]\d*)([.,]\d+)?([eE][-+]?\d+)?")
_MISSING = "", "na", "n/a", "#n/a", "nan", "null", "-"
_QUOTED = re.compile(r"""'[^']*'|"([^"]*)\"""")


def matching(table: Any, where: str) -> np.ndarray:
    """Tell which rows of a DataFrame meet a condition, as a (rows,) bool array.

    Examples
    --------
    >>> import pandas
    >>> matching(pandas.DataFrame({"year": ["999", "2020"]}), "year > 2000").tolist()
    [False, True]
    """
    names = [name for name in table.columns if str(name)]
    columns = [_column(table[name]) for name in names]
    declared = [f"{_identifier(name)} {kind}" for name, (kind, _) in zip(names, columns)]
    where = where.replace("\xa0", " ")
    # SQLite would take a misspelt field in double quotes for text.
    condition = _QUOTED.sub(lambda found: _identifier(found[1]) if found[1] else found[0], where)
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute(f"CREATE TABLE truth ({', '.join(declared)})")
            database.executemany(
                f"INSERT INTO truth VALUES ({', '.join('?' for _ in names)})",
                zip(*(values for _, values in columns)),
            )
            found = database.execute(f"SELECT _rowid_ - 1 FROM truth WHERE {condition}").fetchall()
    except sqlite3.Error as error:
        raise InputError(
            f"'where' cannot be applied ({error}). Write SQL with text in single quotes, as in "
            f"year = 2020 AND split = 'train'. The fields are: {listing(names, 40)}."
        ) from None
    if not found:
        raise InputError(f"no row meets 'where: {where}'. Check its values and their letter case.")
    return np.isin(np.arange(len(table)), found)


def _identifier(name: object) -> str:
    return "`" + str(name).replace("`", "``") + "`"


def _column(column: Any) -> tuple[str, list[Any]]:
    """Give a column's SQL type and its values. Numbers compare as such, even if read as text."""
    if column.dtype.kind == "b":
        column = column.astype("Int64")
    # By way of text, a float32 0.1 equals 0.1, and a date equals '2020-06-01'.
    texts = [
        "" if empty else text.strip() for text, empty in zip(column.astype(str), column.isna())
    ]
    stated = [text for text in texts if text.lower() not in _MISSING]
    numbers = {text: text.replace(",", ".") for text in stated if _NUMBER.fullmatch(text)}
    if sum(text in numbers for text in stated) > len(stated) / 2:
        return "NUMERIC", [
            None if text.lower() in _MISSING else numbers.get(text, text) for text in texts
        ]
    return "TEXT", [text or None for text in texts]
