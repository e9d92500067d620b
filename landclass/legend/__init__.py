"""Classes with their codes, names and colours, and the two values that are no class."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from landclass._util.colours import parse_colour as parse_colour
from landclass._util.colours import rgb as rgb
from landclass.errors import InputError
from landclass.legend.colours import UNCLASSIFIED_COLOUR as UNCLASSIFIED_COLOUR
from landclass.legend.colours import choose_colours
from landclass.legend.labels import Label as Label
from landclass.legend.labels import as_label as as_label
from landclass.legend.labels import label_key as label_key
from landclass.legend.labels import spelling
from landclass.legend.labels import tidy_text as tidy_text
from landclass.legend.settings import ClassSettings as ClassSettings
from landclass.legend.settings import coded_twins, distinct_labels, merge_labels, pair_with_settings

MAX_CLASSES = 1000
MAX_CODE = 65535
_MAX_BYTE = 255


@dataclass(frozen=True)
class MapClass:
    """One class of a legend: its value in a map, its name, and its colour as ``#rrggbb``."""

    code: int
    name: str
    colour: str
    #: The labels that it merges.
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
        labels, settings = merge_labels(list(labels), settings or {})
        twins = coded_twins(settings)
        twin_keys = set(map(label_key, twins))
        distinct = [label for label in distinct_labels(labels) if label_key(label) not in twin_keys]
        check_class_count(len(distinct))
        others = {name: own for name, own in settings.items() if name not in twins}
        entries = [*pair_with_settings(distinct, others), *twins.items()]
        taken = {own.code for _, own in entries} | {own.code for own in settings.values()}
        free = (code for code in itertools.count(1) if code not in taken)
        colours = choose_colours(
            [name for name, _ in entries],
            [own.colour for _, own in entries],
            [own.code for _, own in entries],
        )
        classes = []
        for (name, own), colour in zip(entries, colours):
            code = next(free) if own.code is None else own.code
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
        by_name |= {spelling(name): at for at, (name, _) in enumerate(self.parts)}
        by_code = {item.code: by_name[spelling(item.name)] for item in self}
        merged: dict[Label, int] = {}
        for item in self:
            merged |= {part: by_name[str(part)] for part in item.parts if isinstance(part, int)}
        return by_name | by_code | merged

    def part(self, label: Label) -> int | None:
        """Find a code or a name in `parts`, and return its index or None."""
        if isinstance(label, int):
            return self._part_by_label.get(label)
        exact = self._part_by_label.get(spelling(label))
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
