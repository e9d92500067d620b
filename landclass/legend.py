"""Classes with their codes, names and colours, and the two values that are no class."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from landclass._util.colours import parse_colour as parse_colour
from landclass._util.colours import pick_colour
from landclass._util.colours import rgb as rgb
from landclass.errors import InputError, choices

#: What a truth file calls a class: an integer is its code, text its name.
Label = int | str

MAX_CLASSES = 1000
MAX_CODE = 65535
_MAX_BYTE = 255
UNCLASSIFIED_COLOUR = "#1a1a1a"
_STOPS = ". \u3002"
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff]"
)


def tidy_text(text: str) -> str:
    """Remove stray spaces, and the control characters that XML cannot hold."""
    text = re.sub(r"\x1b\[[\d;]*m", "", text)  # a terminal's colour codes
    return re.sub("[\x00-\x1f\x7f-\x9f\ufffe\uffff]", "", " ".join(text.split()))


def _visible(text: str) -> str:
    """Remove what has no width, such as a zero-width space, a soft hyphen or a byte-order mark."""
    if text.isascii():
        return text
    return tidy_text(_INVISIBLE.sub("", text))


def _spelling(label: object) -> str:
    return unicodedata.normalize("NFKC", tidy_text(str(label))).casefold()


def label_key(label: object) -> str:
    """Return what all spellings of a label share.

    Case, stray spaces, invisible characters and a trailing stop do not count.

    Examples
    --------
    >>> label_key("Forest. ") == label_key("for\\u200best")
    True
    """
    key = _visible(_spelling(label))
    return key.rstrip(_STOPS) or key


def as_label(value: Any) -> Label:
    """Read a whole number, however it is stored or spelt, as a code, and the rest as text.

    Examples
    --------
    >>> as_label("3.0"), as_label(" open  water")
    (3, 'open water')
    """
    text = tidy_text(str(value))
    visible = _visible(text)
    if re.fullmatch(r"-?\d{1,18}(\.0*)?", visible, re.ASCII):
        return int(visible.split(".")[0])
    return text if visible else ""


@dataclass(frozen=True)
class MapClass:
    """One class of a legend: its value in a map, its name, and its colour as ``#rrggbb``."""

    code: int
    name: str
    colour: str
    #: The labels that it merges.
    parts: tuple[Label, ...] = ()


@dataclass(frozen=True)
class ClassSettings:
    """What a config sets for one class. A code or colour that is None is chosen for it."""

    code: int | None = None
    colour: str | None = None
    parts: tuple[Label, ...] = ()


@dataclass(frozen=True)
class Legend:
    """The classes of a map, in order of code.

    Stages pass classes around as positions in this order. Position ``len(legend)`` stands for an
    unclassified pixel and the next one for nodata; `values` turns positions into map values.

    Examples
    --------
    >>> legend = Legend.from_labels(["water", "forest"], {"water": ClassSettings(code=10)})
    >>> legend.names
    ['forest', 'water']
    >>> legend.position("Water")
    1
    >>> legend.values.tolist()  # the classes, unclassified, nodata
    [1, 10, 255, 0]
    """

    classes: tuple[MapClass, ...]
    nodata: int
    unclassified: int
    #: The codes that landclass chose itself, and that no file of the user's can therefore mean.
    invented: frozenset[int] = field(default=frozenset(), compare=False)

    @classmethod
    def of(cls, classes: Iterable[MapClass]) -> Legend:
        """Make a legend of these classes, with free values for nodata and unclassified."""
        ordered = tuple(sorted(classes, key=lambda item: item.code))
        _check(ordered)
        codes = {item.code for item in ordered}
        fits_in_a_byte = max(codes) <= _MAX_BYTE and len(codes) + 2 <= _MAX_BYTE + 1
        top = _MAX_BYTE if fits_in_a_byte else MAX_CODE
        free = (value for value in range(top, 0, -1) if value not in codes)
        nodata = next(free) if 0 in codes else 0
        return cls(ordered, nodata, next(free))

    @classmethod
    def from_labels(
        cls, labels: Iterable[Label], settings: Mapping[str, ClassSettings] | None = None
    ) -> Legend:
        """Make a legend from training labels and the class settings, which are keyed by name.

        An integer keeps its value as its code. Text gets the free codes in alphabetical order.
        """
        labels, settings = _merged(list(labels), settings or {})
        twins = _twins(settings)
        twin_keys = set(map(label_key, twins))
        distinct = [label for label in _distinct(labels) if label_key(label) not in twin_keys]
        check_class_count(len(distinct))
        others = {name: own for name, own in settings.items() if name not in twins}
        entries = [*_pair_with_settings(distinct, others), *twins.items()]
        taken = {own.code for _, own in entries} | {own.code for own in settings.values()}
        free = (code for code in itertools.count(1) if code not in taken)
        used_colours = {own.colour for _, own in entries if own.colour}
        classes = []
        for name, own in entries:
            code = next(free) if own.code is None else own.code
            colour = own.colour or pick_colour(name, used_colours)
            used_colours.add(colour)
            classes.append(MapClass(code, name, colour, own.parts))
        invented = frozenset({item.code for item in classes} - taken)
        return replace(cls.of(classes), invented=invented)

    def __len__(self) -> int:
        return len(self.classes)

    def __iter__(self) -> Iterator[MapClass]:
        return iter(self.classes)

    @property
    def names(self) -> list[str]:
        """The classes' names, by position."""
        return [item.name for item in self]

    @cached_property
    def values(self) -> np.ndarray:
        """The map value of each position, shaped (classes + 2,), as uint8 or uint16."""
        values = [*(item.code for item in self), self.unclassified, self.nodata]
        return np.array(values, np.uint8 if max(values) <= _MAX_BYTE else np.uint16)

    @cached_property
    def parts(self) -> list[tuple[str, int]]:
        """The name and class position of all that is trained apart: classes and merged labels."""
        parts = []
        for position, item in enumerate(self):
            names = dict.fromkeys([item.name, *map(str, item.parts)])
            parts += [(name, position) for name in names]
        return parts

    @cached_property
    def _part_by_label(self) -> dict[Label, int]:
        by_name: dict[Label, int] = {label_key(name): at for at, (name, _) in enumerate(self.parts)}
        by_name |= {_spelling(name): at for at, (name, _) in enumerate(self.parts)}
        by_code = {item.code: by_name[_spelling(item.name)] for item in self}
        merged: dict[Label, int] = {}
        for item in self:
            merged |= {part: by_name[str(part)] for part in item.parts if isinstance(part, int)}
        return by_name | by_code | merged

    def part(self, label: Label) -> int | None:
        """Find a code or a name in `parts`, and return its index or None."""
        if isinstance(label, int):
            return self._part_by_label.get(label)
        exact = self._part_by_label.get(_spelling(label))
        return self._part_by_label.get(label_key(label)) if exact is None else exact

    def position(self, label: Label) -> int | None:
        """Return the position of the class that a code or a name means, or None."""
        part = self.part(label)
        if part is None:
            return None
        _, position = self.parts[part]
        return position

    def positions(self, labels: Iterable[Label]) -> np.ndarray:
        """Return an array of the positions of labels, which must all be in the legend."""
        return np.array([self.position(label) for label in labels], int)

    def to_dict(self) -> dict[str, Any]:
        """Return the legend as JSON values, as maps and models store it."""
        classes = []
        for item in self:
            entry: dict[str, Any] = {"code": item.code, "name": item.name, "colour": item.colour}
            if item.parts:
                entry["from"] = list(item.parts)
            classes.append(entry)
        return {
            "classes": classes,
            "nodata": self.nodata,
            "unclassified": self.unclassified,
            "invented_codes": sorted(self.invented),
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Legend:
        """Read and check a legend that `to_dict` wrote."""
        classes = tuple(
            MapClass(
                int(item["code"]),
                tidy_text(str(item["name"])),
                parse_colour(item["colour"]),
                tuple(map(as_label, item.get("from", ()))),
            )
            for item in data["classes"]
        )
        _check(classes)
        others = int(data["nodata"]), int(data["unclassified"])
        values = {*others, *(item.code for item in classes)}
        if len(values) != len(classes) + 2 or min(values) < 0 or max(values) > MAX_CODE:
            raise InputError("nodata, unclassified and the class codes are not all different.")
        invented = data.get("invented_codes", _alphabetical_codes(classes))
        return cls(classes, *others, frozenset(map(int, invented)))


def _alphabetical_codes(classes: tuple[MapClass, ...]) -> list[int]:
    """Tell the invented codes of a legend that does not list them: 1, 2, 3 by name."""
    codes = [item.code for item in classes]
    names = [label_key(item.name) for item in classes]
    by_name = names == sorted(names) and not any(name.isdigit() for name in names)
    return codes if by_name and codes == list(range(1, len(codes) + 1)) else []


def check_class_count(count: int) -> None:
    """Refuse more classes than a map can sensibly have."""
    if count > MAX_CLASSES:
        raise InputError(
            f"there are {count:,} classes and the limit is {MAX_CLASSES:,}. "
            "Check that 'field' holds classes, not feature ids or measurements."
        )


def _check(classes: tuple[MapClass, ...]) -> None:
    check_class_count(len(classes))
    seen: dict[int, str] = {}
    for item in classes:
        if not 0 <= item.code <= MAX_CODE:
            raise InputError(
                f"class '{item.name}' has code {item.code}, but a map holds 0 to {MAX_CODE}. "
                "Recode it, or list it under 'ignore'."
            )
        if item.code in seen:
            raise InputError(
                f"classes '{seen[item.code]}' and '{item.name}' both have code {item.code}. "
                "Give each its own under 'classes'."
            )
        seen[item.code] = item.name


def _merged(
    labels: list[Label], settings: Mapping[str, ClassSettings]
) -> tuple[list[Label], dict[str, ClassSettings]]:
    """Replace each merged label by its class. Merged codes give the class their lowest."""
    known = set(map(label_key, labels))
    owners: dict[str, str] = {}
    settled = dict(settings)
    for name, own in settings.items():
        for part in own.parts:
            if label_key(part) not in known:
                raise InputError(
                    f"classes: '{name}' is made from '{part}', which is no training label. "
                    f"{choices(part, _distinct(labels))}"
                )
            if owners.setdefault(label_key(part), name) != name:
                raise InputError(
                    f"classes: '{part}' is merged into both '{owners[label_key(part)]}' and "
                    f"'{name}'. Keep one."
                )
        codes = [part for part in own.parts if isinstance(part, int)]
        if own.code is None and codes:
            settled[name] = replace(own, code=min(codes))
    return [owners.get(label_key(label), label) for label in labels], settled


def _twins(settings: Mapping[str, ClassSettings]) -> dict[str, ClassSettings]:
    """Find the classes that have codes of their own, though their names differ only by a stop.

    They stay apart, since a saved model may hold both.
    """
    coded = {name: own for name, own in settings.items() if own.code is not None}
    keys = Counter(map(label_key, set(map(_spelling, coded))))
    return {name: own for name, own in coded.items() if keys[label_key(name)] > 1}


def _distinct(labels: Iterable[Label]) -> list[Label]:
    """Keep one label for each class, in its commonest spelling, whatever the rows' order."""
    counts = Counter(labels)

    def preference(label: Label) -> tuple[bool, int, bool, str]:
        has_stray_marks = _spelling(label) != label_key(label)
        return has_stray_marks, -counts[label], str(label).isupper(), str(label)

    def names_then_numbers(key: str) -> tuple[int, str]:
        digits = len(key) if key.isdigit() else 0
        return digits, key

    best: dict[str, Label] = {}
    for label in sorted(counts, key=preference):
        best.setdefault(label_key(label), label)
    return [best[key] for key in sorted(best, key=names_then_numbers)]


def _pair_with_settings(
    labels: list[Label], settings: Mapping[str, ClassSettings]
) -> list[tuple[str, ClassSettings]]:
    """Pair each label with the class settings that name it, or that name its code."""
    entries, unused = [], dict(settings)
    for label in labels:
        names = [
            name
            for name, own in settings.items()
            if label_key(name) == label_key(label) or (isinstance(label, int) and own.code == label)
        ]
        if len(names) > 1:
            raise InputError(
                f"classes '{names[0]}' and '{names[1]}' both stand for the label {label!r}. "
                "Give each its own name and code under 'classes'."
            )
        name = names[0] if names else str(label)
        own = unused.pop(name, ClassSettings())
        if isinstance(label, int):
            if own.code not in (None, label):
                raise InputError(
                    f"classes: '{name}' is an integer label, which keeps its value as its code. "
                    f"Remove 'code: {own.code}', or name it: NAME: {{code: {label}}}."
                )
            own = replace(own, code=label)
        entries.append((tidy_text(name), own))
    if unused:
        name = next(iter(unused))
        raise InputError(f"classes: no training label matches '{name}'. {choices(name, labels)}")
    return entries
