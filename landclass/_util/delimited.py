"""Tables of text as people save them: any common separator, and a title above the header."""

import csv
import itertools
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from landclass.errors import InputError

X_NAMES = {"mapx", "x", "easting", "east", "lon", "long", "lng", "longitude", "xcoord", "pointx"}
Y_NAMES = {"mapy", "y", "northing", "north", "lat", "latitude", "ycoord", "pointy"}

_SEPARATORS = ",;\t| "
# A spreadsheet's error, such as #N/A or #REF!, starts no comment.
_COMMENT = re.compile(r"#(?!(N/A|N/D|NV|[^\s!?]+[!?])$)")
_LINES_SEARCHED = 100  # for the header
_ROWS_AT_ONCE = 10_000
_LARGEST_COORDINATE = 1e12
_LONGEST_CELL = 1 << 30  # characters: a cell may hold a polygon


def read_text(path: str, encoding: str | None = None, remedy: str = "") -> str:
    """Read a file, by default as UTF-8. The caller puts its name before any `InputError`.

    `remedy` ends the message about text in another encoding.
    """
    try:
        return Path(path).read_text(encoding=encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(f"is not {encoding or 'UTF-8'} text. Save it as UTF-8.{remedy}") from None
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the path.") from None


def heading_key(cell: str) -> str:
    """Reduce a heading to its lower-case letters, so that "Map_X" matches "mapx"."""
    return re.sub(r"[^a-z]", "", cell.lower())


class Delimited:
    """A table of text, found by its header.

    Parameters
    ----------
    text : str
        The whole file.
    required : mapping
        For each column that must be there, the headings that it may have, as from `heading_key`.
    example : str
        A good header, for the message if none is found.

    Attributes
    ----------
    header : list of str
        The headings as written.
    at : dict
        The index of each required column.

    Examples
    --------
    >>> table = Delimited("Survey\\nEast;North\\n5;7", {"x": X_NAMES, "y": Y_NAMES}, "x,y")
    >>> table.at, list(table.rows())
    ({'x': 0, 'y': 1}, [(3, ['5', '7'])])
    """

    def __init__(self, text: str, required: Mapping[str, set[str]], example: str) -> None:
        self._lines = text.splitlines(keepends=True)
        for number, line in enumerate(self._lines[:_LINES_SEARCHED], start=1):
            for separator in _SEPARATORS:
                self._header_line, self.separator = number, separator
                _, self.header = next(self._split(line.splitlines()), (0, []))
                found = {key: self.columns(names) for key, names in required.items()}
                if all(found.values()):
                    self.at = {key: self._only(columns) for key, columns in found.items()}
                    return
        raise InputError(f"has no header that names the columns. Start it with {example}.")

    def _only(self, columns: list[int]) -> int:
        if len(columns) > 1:
            raise InputError(
                f"line {self._header_line}: two columns could hold the same coordinate, "
                f"'{self.header[columns[0]]}' and '{self.header[columns[1]]}'. Rename the one "
                "that is not meant."
            )
        return columns[0]

    def columns(self, names: set[str]) -> list[int]:
        """Find the indexes of the columns whose heading is one of `names`."""
        return [index for index, cell in enumerate(self.header) if heading_key(cell) in names]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's line number and its cells, padded to the header's length.

        Empty rows, comments and repeats of the header are left out.
        """
        for lines_below, cells in self._split(self._lines[self._header_line :]):
            if not any(cells) or _COMMENT.match(cells[0]) or cells == self.header:
                continue
            line = self._header_line + lines_below
            if heading_key(cells[0]) in ("total", "sum"):
                raise InputError(f"line {line} is a row of totals. Remove it.")
            padding = [""] * (len(self.header) - len(cells))
            yield line, cells + padding

    def require_fit(self, line: int, cells: list[str]) -> None:
        """Refuse a row that has values beyond the header's last column."""
        if any(cells[len(self.header) :]):
            raise InputError(f"line {line} has more cells than the header. Check its separators.")

    def _split(self, lines: list[str]) -> Iterator[tuple[int, list[str]]]:
        if self.separator == " ":
            lines = [" ".join(line.split()) + "\n" for line in lines]
        reader = csv.reader(
            lines, delimiter=self.separator, skipinitialspace=True, strict=len(lines) > 1
        )
        while rows := _next_rows(reader):
            yield from rows


def _next_rows(reader: Any) -> list[tuple[int, list[str]]]:
    """Take some rows from a `csv.reader`, each with the number of its last line."""
    usual_limit = csv.field_size_limit(_LONGEST_CELL)
    try:
        some = itertools.islice(reader, _ROWS_AT_ONCE)
        return [(reader.line_num, [cell.strip() for cell in cells]) for cells in some]
    except csv.Error as error:
        raise InputError(
            f"is not a table of text ({error}). Check its quotes, or export it again."
        ) from None
    finally:
        csv.field_size_limit(usual_limit)


def coordinate(text: str, line: int, separator: str = " ") -> float:
    """Read a number from a cell, or refuse it by its `line`.

    Examples
    --------
    >>> coordinate("632735,5", line=2, separator=";")
    632735.5
    """
    number = text.replace("−", "-")
    if separator != ",":  # where commas do not separate cells, they are decimal marks
        number = number.replace(",", ".")
    try:
        value = float(number)
    except ValueError:
        value = float("nan")
    if math.isnan(value) or abs(value) >= _LARGEST_COORDINATE:
        raise InputError(
            f"line {line}: {text[:40]!r} is not a coordinate. Write a plain number: 632735.5."
        )
    return value
