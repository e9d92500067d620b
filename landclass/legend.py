"""Classes with their codes, names and colours, and the two values that are no class."""

from __future__ import annotations

import colorsys
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from landclass.errors import InputError, choices

#: What a truth file calls a class: an integer is its code, text its name.
Label = int | str

MAX_CLASSES = 1000
MAX_CODE = 65535
UNCLASSIFIED_COLOUR = "#1a1a1a"

# The first pattern that matches a name gives its colour; a later class takes the next shade.
_CONVENTIONAL = {
    r"wetland|marsh|swamp|mangrove|\bbog|\bfen\b": ["#4aa79b", "#86cfc4", "#24706a"],
    r"water|lake|river|\bsea\b|ocean|pond|reservoir": ["#2b6cb0", "#6aaede", "#173f73"],
    r"snow|\bice\b|glacier|cloud": ["#e8f1f8", "#c3d4e3"],
    r"shadow": ["#454552"],
    r"burn|deforest|clear": ["#8a4b2a", "#c98f6b"],
    r"non.?forest": ["#d9cf9c"],
    r"shrub|scrub|heath|bush": ["#9a9a3c", "#6f7328"],
    r"forest|wood|tree|conifer|decid|evergreen|pine|\boak": ["#1f7a3a", "#54a85a", "#0e4a24"],
    r"urban|built|develop|resid|city|village|settle|industr": ["#d03a34", "#f08c82", "#8c1d26"],
    r"road|asphalt|paved|concrete": ["#707078", "#a9a9b0"],
    r"crop|agri|farm|arable|field|orchard|rice": ["#eec643", "#e69a2e", "#f7e59a"],
    r"grass|herb|pasture|meadow|savann|veget": ["#a8d66f", "#d0e8a4", "#7bb545"],
    r"bare|barren|soil|sand|sediment|rock|desert|beach": ["#c9a87c", "#96795a", "#e6d3b3"],
}
_DISTINCT = ["#7b52ab", "#f28e2b", "#17becf", "#e377c2", "#59a14f", "#4e79a7", "#bcbd22", "#8c564b"]


def tidy_text(text: str) -> str:
    """Without stray spaces, or the control characters that XML cannot hold."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ufffe\uffff]", "", " ".join(text.split()))


def label_key(label: object) -> str:
    """What two spellings of one label share: case and stray spaces do not count."""
    return unicodedata.normalize("NFKC", tidy_text(str(label))).casefold()


def as_label(value: Any) -> Label:
    """Whole numbers, however they are stored or spelt, are codes; the rest is tidied text."""
    text = tidy_text(str(value))
    return int(text.split(".")[0]) if re.fullmatch(r"-?\d{1,18}(\.0*)?", text, re.ASCII) else text


def rgb(colour: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(colour[1:])
    return red, green, blue


def parse_colour(text: str) -> str:
    """``#rrggbb`` from that, its short form or a CSS colour name."""
    if re.fullmatch(r"#?[0-9a-fA-F]{6}", text):
        return "#" + text.removeprefix("#").lower()
    from matplotlib.colors import to_hex

    try:
        if re.fullmatch(r"#[0-9a-fA-F]{3}|[A-Za-z ]{3,}", text):
            return to_hex(text.lower().replace(" ", ""))
    except ValueError:
        pass
    raise InputError(f"'{text}' is not a colour. Write \"#2b6cb0\", in quotes, or a name: teal.")


@dataclass(frozen=True)
class MapClass:
    code: int
    name: str
    colour: str
    #: The labels that it merges.
    parts: tuple[Label, ...] = ()


@dataclass(frozen=True)
class ClassSettings:
    """What a user asked of one class."""

    code: int | None = None
    colour: str | None = None
    parts: tuple[Label, ...] = ()


@dataclass(frozen=True)
class Legend:
    """Classes in order of code.

    Stages pass classes around as positions in this order. Position ``len(legend)`` stands for an
    unclassified pixel and the next one for nodata; `values` turns positions into map values.
    """

    classes: tuple[MapClass, ...]
    nodata: int
    unclassified: int
    #: The codes that landclass chose itself, and that no file of the user's can therefore mean.
    invented: frozenset[int] = field(default=frozenset(), compare=False)

    @classmethod
    def of(cls, classes: Iterable[MapClass]) -> Legend:
        ordered = tuple(sorted(classes, key=lambda item: item.code))
        _check(ordered)
        codes = {item.code for item in ordered}
        top = 255 if max(codes) <= 255 and len(codes) <= 254 else MAX_CODE
        free = (value for value in range(top, 0, -1) if value not in codes)
        nodata = next(free) if 0 in codes else 0
        return cls(ordered, nodata, next(free))

    @classmethod
    def from_labels(
        cls, labels: Iterable[Label], wishes: Mapping[str, ClassSettings] | None = None
    ) -> Legend:
        """Integers keep their value as the code; text gets the free codes in alphabetical order."""
        wishes = wishes or {}
        labels, wishes = _merged(list(labels), wishes)
        distinct = _distinct(labels)
        check_class_count(len(distinct))
        entries = _grant(distinct, wishes)
        taken = {wish.code for _, wish in entries} | {wish.code for wish in wishes.values()}
        free = (code for code in itertools.count(1) if code not in taken)
        used = {wish.colour for _, wish in entries if wish.colour}
        legend = cls.of(
            MapClass(
                next(free) if wish.code is None else wish.code,
                name,
                wish.colour or _pick_colour(name, used),
                wish.parts,
            )
            for name, wish in entries
        )
        return replace(legend, invented=frozenset({item.code for item in legend} - taken))

    def __len__(self) -> int:
        return len(self.classes)

    def __iter__(self) -> Iterator[MapClass]:
        return iter(self.classes)

    @property
    def names(self) -> list[str]:
        return [item.name for item in self]

    @cached_property
    def values(self) -> np.ndarray:
        values = [*(item.code for item in self), self.unclassified, self.nodata]
        return np.array(values, np.uint8 if max(values) <= 255 else np.uint16)

    @cached_property
    def parts(self) -> list[tuple[str, int]]:
        """What is trained apart, with its class's position: each class, then what it merges."""
        return [
            (name, at)
            for at, item in enumerate(self)
            for name in dict.fromkeys([item.name, *map(str, item.parts)])
        ]

    @cached_property
    def _parts(self) -> dict[Label, int]:
        by_name: dict[Label, int] = {label_key(name): at for at, (name, _) in enumerate(self.parts)}
        by_code = {item.code: by_name[label_key(item.name)] for item in self}
        merged = {
            part: by_name[str(part)]
            for item in self
            for part in item.parts
            if isinstance(part, int)
        }
        return by_name | by_code | merged

    def part(self, label: Label) -> int | None:
        return self._parts.get(label if isinstance(label, int) else label_key(label))

    def position(self, label: Label) -> int | None:
        return None if (part := self.part(label)) is None else self.parts[part][1]

    def positions(self, labels: Iterable[Label]) -> np.ndarray:
        return np.array([self.position(label) for label in labels], int)

    def to_dict(self) -> dict[str, Any]:
        classes = [
            {"code": item.code, "name": item.name, "colour": item.colour}
            | ({"from": list(item.parts)} if item.parts else {})
            for item in self
        ]
        return {
            "classes": classes,
            "nodata": self.nodata,
            "unclassified": self.unclassified,
            "invented_codes": sorted(self.invented),
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Legend:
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
    codes, names = [item.code for item in classes], [label_key(item.name) for item in classes]
    by_name = names == sorted(names) and not any(name.isdigit() for name in names)
    return codes if by_name and codes == list(range(1, len(codes) + 1)) else []


def check_class_count(count: int) -> None:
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
    labels: list[Label], wishes: Mapping[str, ClassSettings]
) -> tuple[list[Label], dict[str, ClassSettings]]:
    """With each merged label replaced by its class. Merged codes give the class their lowest."""
    known, owners, settled = set(map(label_key, labels)), {}, dict(wishes)  # type: ignore[var-annotated]
    for name, wish in wishes.items():
        for part in wish.parts:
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
        if wish.code is None and (codes := [part for part in wish.parts if isinstance(part, int)]):
            settled[name] = replace(wish, code=min(codes))
    return [owners.get(label_key(label), label) for label in labels], settled


def _distinct(labels: Iterable[Label]) -> list[Label]:
    """One label per class, in its commonest spelling, whatever the order of the rows."""
    counts = Counter(labels)
    best: dict[str, Label] = {}
    for label in sorted(
        counts, key=lambda label: (-counts[label], str(label).isupper(), str(label))
    ):
        best.setdefault(label_key(label), label)
    return [best[key] for key in sorted(best, key=lambda key: (key.isdigit() * len(key), key))]


def _grant(
    labels: list[Label], wishes: Mapping[str, ClassSettings]
) -> list[tuple[str, ClassSettings]]:
    """Pair each label with the wish that names it, or that names its code."""
    entries, unused = [], dict(wishes)
    for label in labels:
        names = [
            name
            for name, wish in wishes.items()
            if label_key(name) == label_key(label)
            or (isinstance(label, int) and wish.code == label)
        ]
        if len(names) > 1:
            raise InputError(
                f"classes '{names[0]}' and '{names[1]}' both stand for the label {label!r}. "
                "Give each its own name and code under 'classes'."
            )
        name = names[0] if names else str(label)
        wish = unused.pop(name, ClassSettings())
        if isinstance(label, int):
            if wish.code not in (None, label):
                raise InputError(
                    f"classes: '{name}' is an integer label, which keeps its value as its code. "
                    f"Remove 'code: {wish.code}', or name it: NAME: {{code: {label}}}."
                )
            wish = replace(wish, code=label)
        entries.append((tidy_text(name), wish))
    for name in unused:
        raise InputError(f"classes: no training label matches '{name}'. {choices(name, labels)}")
    return entries


def _pick_colour(name: str, used: set[str]) -> str:
    shades = next((v for k, v in _CONVENTIONAL.items() if re.search(k, name, re.IGNORECASE)), [])
    spread = (
        colorsys.hsv_to_rgb(n * 0.381966 % 1, 0.4 + 0.25 * (n % 3), 0.95 - 0.17 * (n // 3 % 3))
        for n in itertools.count()
    )
    generated = ("#" + bytes(round(255 * part) for part in parts).hex() for parts in spread)
    colour = next(c for c in itertools.chain(shades, _DISTINCT, generated) if c not in used)
    used.add(colour)
    return colour
