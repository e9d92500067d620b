"""Tables of text as people save them: any common separator, and a title above the header."""

import csv
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from landclass.errors import InputError

X_NAMES = {"mapx", "x", "easting", "east", "lon", "long", "lng", "longitude", "xcoord", "pointx"}
Y_NAMES = {"mapy", "y", "northing", "north", "lat", "latitude", "ycoord", "pointy"}


def read_text(path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise InputError("is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the path.") from None


def heading_key(cell: str) -> str:
    return re.sub(r"[^a-z]", "", cell.lower())


class Delimited:
    """Found by its header, which has one column for each of the `required` sets of names."""

    def __init__(self, text: str, required: Mapping[str, set[str]], example: str) -> None:
        self._lines = text.splitlines(keepends=True)
        for start, line in enumerate(text.splitlines()[:100]):
            for separator in ",;\t| ":
                self._start, self.separator = start, separator
                self.header = next(self._split([line]), (0, []))[1]
                found = {key: self.columns(names) for key, names in required.items()}
                for twice in (
                    own for own in found.values() if len(own) > 1 and all(found.values())
                ):
                    raise InputError(
                        f"line {self._start + 1}: two columns could hold the same coordinate, "
                        f"'{self.header[twice[0]]}' and '{self.header[twice[1]]}'. Rename the one "
                        "that is not meant."
                    )
                if all(found.values()):
                    self.at = {key: own[0] for key, own in found.items()}
                    return
        raise InputError(f"has no header that names the columns. Start it with {example}.")

    def columns(self, names: set[str]) -> list[int]:
        return [at for at, cell in enumerate(self.header) if heading_key(cell) in names]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Line numbers and cells, padded to the header's length; no empty rows or comments."""
        for number, cells in self._split(self._lines[self._start + 1 :]):
            if any(cells) and not cells[0].startswith("#") and cells != self.header:
                if heading_key(cells[0]) in ("total", "sum"):
                    raise InputError(
                        f"line {number + self._start + 1} is a row of totals. Remove it."
                    )
                yield number + self._start + 1, cells + [""] * (len(self.header) - len(cells))

    def require_fit(self, line: int, cells: list[str]) -> None:
        if any(cells[len(self.header) :]):
            raise InputError(f"line {line} has more cells than the header. Check its separators.")

    def _split(self, lines: list[str]) -> Iterator[tuple[int, list[str]]]:
        if self.separator == " ":
            lines = [" ".join(line.split()) + "\n" for line in lines]
        reader = csv.reader(
            lines, delimiter=self.separator, skipinitialspace=True, strict=len(lines) > 1
        )
        try:
            for cells in reader:
                yield reader.line_num, [cell.strip() for cell in cells]
        except csv.Error as error:
            raise InputError(
                f"is not a table of text ({error}). Check its quotes, or export it again."
            ) from None


def coordinate(text: str, line: int, separator: str = " ") -> float:
    try:
        # Where commas do not separate cells, they are decimal marks.
        value = float((text if separator == "," else text.replace(",", ".")).replace("−", "-"))
    except ValueError:
        value = float("nan")
    if not abs(value) < 1e12:
        raise InputError(
            f"line {line}: {text[:40]!r} is not a coordinate. Write a plain number: 632735.5."
        )
    return value
