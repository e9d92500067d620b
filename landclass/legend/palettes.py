"""Recognising the legends of CORINE Land Cover, NLCD and WorldCover, which have their own colours.

`palettes.csv` holds their classes. docs/colours.md credits the sources.
"""

import csv
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

_LEAST_SHARE = 0.75  # of a legend's classes: a user may add a few, such as "cloud"
#: How many classes must match: by name and code, by name alone, and by code alone.
_LEAST_WITH_BOTH, _LEAST_NAMES, _LEAST_CODES = 2, 3, 5
#: Names that anyone might choose, and so tell nothing on their own.
_EVERYDAY_NAMES = (
    "shrubland; grassland; cropland; built-up; snow and ice; mangroves; forests; pastures; "
    "wetlands; water bodies; open water; arable land; barren land; herbaceous; vineyards"
)
#: Codes that seldom occur elsewhere. Unnamed classes need one of them to be recognised.
_TELLING_CODES = {"CORINE 3": range(211, 524), "NLCD": (71, 81, 82), "WorldCover": (95,)}
_ALASKA = 51, 72, 73, 74


class _Entry(NamedTuple):
    """One published class."""

    #: Its code, and its value in CORINE's rasters if it has one.
    codes: tuple[int, ...]
    colour: str


class _Palette(NamedTuple):
    """One published legend."""

    by_name: dict[str, _Entry]
    by_code: dict[int, _Entry]
    telling_codes: Sequence[int]


def recognise(names: Sequence[str], codes: Sequence[int | None]) -> tuple[dict[int, str], bool]:
    """Find the published colours of a legend's classes.

    Returns
    -------
    colours
        The colour at each position that matches. It is empty for any other legend.
    is_certain
        Whether this is the published legend itself: it has its codes, or all of its classes.
        Otherwise it only borrows some names.
    """
    split = [_split(name, code) for name, code in zip(names, codes)]
    matches = [_match(palette, split) for palette in _palettes().values()]
    return max(matches, key=lambda match: (len(match[0]), match[1]))


def _match(
    palette: _Palette, classes: Sequence[tuple[str, int | None]]
) -> tuple[dict[int, str], bool]:
    """Compare one palette with the (key, code) of each class. An unnamed class has no key."""
    named, unnamed = {}, {}
    for at, (key, code) in enumerate(classes):
        if key in palette.by_name:
            named[at] = palette.by_name[key]
        elif not key and code in palette.by_code:
            unnamed[at] = palette.by_code[code]
    colours = {at: entry.colour for at, entry in (named | unnamed).items()}
    if len(colours) < _LEAST_SHARE * len(classes):
        return {}, False

    codes_agree = all(classes[at][1] in entry.codes for at, entry in named.items())
    if codes_agree and len(named) >= _LEAST_WITH_BOTH:
        return colours, True
    if len(unnamed) == len(classes) >= _LEAST_CODES and any(
        code in palette.telling_codes for _, code in classes
    ):
        return colours, True
    everyday = set(map(_key, _EVERYDAY_NAMES.split(";")))
    if len(named) >= _LEAST_NAMES and any(classes[at][0] not in everyday for at in named):
        # NLCD's four classes for Alaska are missing from most of its legends.
        usual = {entry for entry in palette.by_code.values() if entry.codes[0] not in _ALASKA}
        return {at: colours[at] for at in named}, usual <= set(named.values())
    return {}, False


def _split(name: str, code: int | None) -> tuple[str, int | None]:
    """Give a class's key and code. A name may begin with the code, as "3.1.1 Broad-leaved" does."""
    if leading := re.match(r"(\d\.\d\.\d|\d\.\d|\d{1,3})(?!\d)(.*)", name):
        name, code = leading[2], int(leading[1].replace(".", ""))
    return _key(name), code


def _key(name: str) -> str:
    """Reduce a name to what its usual spellings share: no case, marks, "and" or plural."""
    words = re.findall(r"[^\W_]+", name.casefold())
    return "".join(word for word in words if word not in ("and", "or")).removesuffix("s")


@cache
def _palettes() -> dict[str, _Palette]:
    palettes: dict[str, _Palette] = {}
    text = Path(__file__).with_suffix(".csv").read_text(encoding="utf-8")
    for row in csv.DictReader(text.splitlines()):
        empty = _Palette({}, {}, _TELLING_CODES.get(row["legend"], ()))
        palette = palettes.setdefault(row["legend"], empty)
        entry = _Entry(tuple(map(int, row["codes"].split())), row["colour"])
        palette.by_code[entry.codes[0]] = entry
        for name in row["names"].split("|"):
            palette.by_name[_key(name)] = entry
    return palettes
