"""Matching the classes of several maps: by name where they have names, and otherwise by code."""

from collections.abc import Sequence
from itertools import combinations, count
from typing import NamedTuple

from landclass._util.notes import Remark
from landclass.errors import InputError, listing
from landclass.legend import Legend, MapClass, label_key
from landclass.legend.colours import choose_colours

#: With one more for "no class", a pair of positions then fits in 16 bits.
MAX_SHARED_CLASSES = 255


class SharedClasses(NamedTuple):
    """The classes of all maps in one legend."""

    legend: Legend
    #: For each map, the position in `legend` of each of its own classes.
    positions: list[list[int]]
    notes: list[str]


def match_classes(legends: Sequence[Legend], titles: Sequence[str]) -> SharedClasses:
    """Join the legends of maps, which messages call by their `titles`.

    A class keeps the code, spelling and colour that it has in the first map that names it.

    Examples
    --------
    >>> before = Legend.from_labels(["forest", "water"])
    >>> after = Legend.from_labels(["crop", "Forest", "water"])
    >>> shared = match_classes([before, after], ["2000", "2020"])
    >>> shared.legend.names, shared.positions
    (['forest', 'water', 'crop'], [[0, 1], [2, 0, 1]])
    """
    named = [_named_classes(legend) for legend in legends]
    for first, second in combinations(range(len(legends)), 2):
        _require_no_conflict(named[first], named[second], titles[first], titles[second])

    keys = []
    for legend, title in zip(legends, titles):
        own = [_key_of(item, title, named, titles) for item in legend]
        _require_distinct(own, legend, title)
        keys.append(own)

    classes: dict[str, MapClass] = {}
    for by_key in named:
        for key, item in by_key.items():
            classes.setdefault(key, item)
    for legend, own in zip(legends, keys):
        for key, item in zip(own, legend):
            classes.setdefault(key, item)
    if len(classes) > MAX_SHARED_CLASSES:
        raise InputError(
            f"the maps have {len(classes):,} classes, and at most {MAX_SHARED_CLASSES} can be "
            "compared. Check that they are class maps, or merge classes with `landclass recode`."
        )

    classes = _with_own_codes_and_colours(classes)
    legend = Legend.of(classes.values())
    position_of_code = {item.code: position for position, item in enumerate(legend)}
    positions = [[position_of_code[classes[key].code] for key in own] for own in keys]
    return SharedClasses(legend, positions, _notes(legends, titles, named, legend, positions))


def has_name(item: MapClass) -> bool:
    """Tell whether a class has a name, and not just its code in place of one."""
    return item.name != str(item.code)


def _named_classes(legend: Legend) -> dict[str, MapClass]:
    named = [item for item in legend if has_name(item)]
    return {label_key(item.name): item for item in named}


def _require_no_conflict(
    first: dict[str, MapClass], second: dict[str, MapClass], first_title: str, second_title: str
) -> None:
    """Refuse names that may be two words for one class, which would all count as change."""
    only_first = {item.code: item.name for key, item in first.items() if key not in second}
    only_second = {item.code: item.name for key, item in second.items() if key not in first}
    conflicts = [
        f"code {code} is '{name}' in {first_title} but '{only_second[code]}' in {second_title}"
        for code, name in only_first.items()
        if code in only_second
    ]
    if conflicts:
        raise InputError(
            f"the maps' classes conflict: {listing(conflicts, 5)}. With `landclass recode`, give "
            "them one name if they are one class, or different codes if they are two."
        )
    if first and second and not first.keys() & second.keys():
        raise InputError(
            f"{first_title} and {second_title} share no class name: the first has "
            f"{listing(only_first.values(), 5)}, the second {listing(only_second.values(), 5)}. "
            "Give them the same names with `landclass recode`."
        )


def _key_of(
    item: MapClass, title: str, named: Sequence[dict[str, MapClass]], titles: Sequence[str]
) -> str:
    """Tell which class is meant. One without a name is what its code means in the other maps."""
    if has_name(item):
        return label_key(item.name)
    meanings = {}
    for by_key, other_title in zip(named, titles):
        for key, other in by_key.items():
            if other.code == item.code:
                meanings[key] = f"'{other.name}' in {other_title}"
    if len(meanings) > 1:
        raise InputError(
            f"{title}: its code {item.code} has no name, and the other maps conflict: it is "
            f"{' but '.join(meanings.values())}. Name its classes with `landclass recode`."
        )
    return next(iter(meanings), item.name)


def _require_distinct(keys: Sequence[str], legend: Legend, title: str) -> None:
    seen: dict[str, MapClass] = {}
    for key, item in zip(keys, legend):
        if key in seen:
            raise InputError(
                f"{title}: its codes {seen[key].code} and {item.code} would both be the class "
                f"'{key}'. Merge them, or name them apart, with `landclass recode`."
            )
        seen[key] = item


def _with_own_codes_and_colours(classes: dict[str, MapClass]) -> dict[str, MapClass]:
    """Give a new code or colour to each class whose own an earlier class has taken."""
    highest = max(item.code for item in classes.values())
    spare_codes = count(highest + 1)
    kept: list[str | None] = []
    for item in classes.values():
        kept.append(None if item.colour in kept else item.colour)
    colours = choose_colours([item.name for item in classes.values()], kept)

    codes: set[int] = set()
    settled = {}
    for (key, item), colour in zip(classes.items(), colours):
        code = next(spare_codes) if item.code in codes else item.code
        codes.add(code)
        settled[key] = MapClass(code, item.name, colour)
    return settled


def _notes(
    legends: Sequence[Legend],
    titles: Sequence[str],
    named: Sequence[dict[str, MapClass]],
    shared: Legend,
    positions: Sequence[Sequence[int]],
) -> list[str]:
    notes: list[str] = []
    unnamed = [title for title, by_key in zip(titles, named) if not by_key]
    if unnamed and any(legend.invented for legend in legends):
        meanings = listing(f"{item.code} {item.name}" for item in shared)
        notes.append(
            f"Classes were matched by code, since {listing(unnamed)} has no names. landclass chose "
            f"the other codes itself, so check that they mean the same there: {meanings}."
        )
    elif unnamed:
        notes.append(Remark(f"Classes were matched by code: no names in {listing(unnamed)}."))
    for title, own in zip(titles, positions):
        absent = [name for position, name in enumerate(shared.names) if position not in own]
        if absent:
            notes.append(
                f"{title} has no class {listing(absent)}. If its legend only lacks that class, or "
                "calls it otherwise, the change to or from it is not real."
            )
    return notes
