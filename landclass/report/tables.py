"""Tables of figures that stay whole on screen, on paper and on the clipboard.

A page shows a table in one piece, which scrolls. Paper cannot scroll, so there it comes in blocks
of columns, each with the names of the rows. Widths are in ems, and allow for a wide typeface.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from landclass._util.wording import number

_PAGE = 63.0  # A4 within its margins, in the 8 pt type of style.css
_LINES_A_PAGE = 55
_LETTER, _BOLD_LETTER, _DIGIT, _SEPARATOR = 0.62, 0.74, 0.7, 0.4
_PADDING = 0.9
_WIDEST_NAMES = 20.0
_HEADING_LINES = 5
_LONGEST_TURNED = 24  # letters
_TURNED_WIDTH = 1.5


class Cell(NamedTuple):
    """A figure as it is shown. `kind` is its style, and `share` its shading, from 0 to 1."""

    text: str
    kind: str = ""
    share: float | None = None


# Most cells of a large matrix are this one, which has no style so that the page stays small.
_ZERO = Cell("0")


class Name(NamedTuple):
    """The heading of a row or a column.

    With a `code`, a row shows it before the name, and a column shows it in place of the name.
    """

    text: str
    colour: str | None = None
    code: int | None = None
    turned: bool = False


class Row(NamedTuple):
    """A name and its figures. `kind` is its style."""

    name: Name
    cells: Sequence[Cell]
    kind: str = ""


@dataclass(frozen=True)
class Table:
    """Rows of figures under headings. `corner` heads the names of the rows."""

    corner: str
    columns: Sequence[Name]
    rows: Sequence[Row]
    kind: str = ""

    @property
    def is_coded(self) -> bool:
        """Whether columns go by their codes, to which the rows are the key."""
        return any(column.code is not None for column in self.columns)

    @property
    def names_width(self) -> float:
        """The width of the names of the rows. Longer names take several lines."""
        longest = max((len(row.name.text) for row in self.rows), default=0)
        beside = 3  # a swatch or a code
        return round(min(_LETTER * max(longest, 8) + beside, _WIDEST_NAMES), 1)

    @property
    def fits_a_page(self) -> bool:
        """Whether all its rows go on one sheet of paper."""
        width = self.names_width
        lines = sum(math.ceil(_LETTER * len(row.name.text) / width) for row in self.rows)
        return lines <= _LINES_A_PAGE

    def column_widths(self) -> list[float]:
        """Estimate the least width in which each column shows whole."""
        widths = []
        for at, heading in enumerate(self.columns):
            texts = {row.cells[at].text for row in self.rows}
            figures = max(map(_figure_width, texts), default=0)
            widths.append(round(max(figures, _heading_width(heading)) + _PADDING, 1))
        return widths

    def split_for_print(self) -> list[Table]:
        """Split the columns into as few blocks as fit across a page, of like widths."""
        widths, room = self.column_widths(), _PAGE - self.names_width
        fewest = len(_blocks(widths, room))
        # The narrowest room that needs no more blocks leaves no stray column to the last.
        while room > max(widths) and len(_blocks(widths, room - 1)) == fewest:
            room -= 1
        return [self._only(columns) for columns in _blocks(widths, room)]

    def _only(self, columns: slice) -> Table:
        rows = [row._replace(cells=row.cells[columns]) for row in self.rows]
        return replace(self, columns=self.columns[columns], rows=rows)


def plain_table(titles: Sequence[str], rows: Sequence[tuple[Name, Sequence[str]]]) -> Table:
    """Make a table of unshaded figures. The first title heads the names of the rows."""
    corner, *headings = titles
    return Table(
        corner,
        [Name(heading) for heading in headings],
        [Row(name, [Cell(text) for text in texts]) for name, texts in rows],
    )


def class_by_class(table: Table, codes: Sequence[int]) -> Table:
    """Head the columns of a matrix so that it is narrow, and yet no name is cut.

    The first rows and the first columns are the classes of `codes`. Their names stand level if
    the matrix then fits a page, and are turned if they are short. Otherwise the columns go by code.
    """
    table = replace(table, kind="matrix")
    if len(table.split_for_print()) == 1:
        return table
    count = len(codes)
    columns, rows = list(table.columns), list(table.rows)
    if max(len(column.text) for column in columns[:count]) <= _LONGEST_TURNED:
        return replace(table, columns=[column._replace(turned=True) for column in columns])
    for at, code in enumerate(codes):
        columns[at] = columns[at]._replace(code=code)
        rows[at] = rows[at]._replace(name=rows[at].name._replace(code=code))
    return replace(table, columns=columns, rows=rows)


def shaded(value: float, whole: float, on_diagonal: bool, digits: int) -> Cell:
    """Make a cell of a matrix, shaded by its share of `whole`."""
    if not value:
        return _ZERO
    return Cell(amount(value, digits), "right" if on_diagonal else "wrong", round(value / whole, 2))


def amount(value: float | None, digits: int) -> str:
    """Write a number with `digits` decimals, or with more if it would read as zero.

    Examples
    --------
    >>> amount(1234.56, 1), amount(0.004, 1), amount(0, 1)
    ('1,234.6', '0.004', '0.0')
    """
    if value and round(value, digits) == 0:
        first_digit = -math.floor(math.log10(abs(value)))
        if first_digit <= 6:  # less is the noise of floating point
            digits = first_digit
        else:
            value = 0
    return number(value, digits)


def _figure_width(text: str) -> float:
    narrow = text.count(",") + text.count(".") + text.count(" ")
    return _DIGIT * (len(text) - narrow + text.count("%") / 2) + _SEPARATOR * narrow


def _heading_width(heading: Name) -> float:
    if heading.code is not None:
        return _figure_width(str(heading.code))
    if heading.turned:
        return _TURNED_WIDTH
    longest_word = max(map(len, heading.text.split()), default=0)
    letters = max(longest_word, len(heading.text) / _HEADING_LINES)
    return min(_BOLD_LETTER * letters, _WIDEST_NAMES)


def _blocks(widths: Sequence[float], room: float) -> list[slice]:
    blocks, start, used = [], 0, 0.0
    for at, width in enumerate(widths):
        if at > start and used + width > room:
            blocks.append(slice(start, at))
            start, used = at, 0.0
        used += width
    return [*blocks, slice(start, len(widths))]
