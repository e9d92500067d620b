"""The classes of a change map: single transitions, or the groups of them that a user names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from landclass._util.colours import rgb
from landclass._util.distinct_colours import MANY, distinct_colours
from landclass.errors import InputError, choices, listing
from landclass.legend import MAX_CLASSES, MAX_CODE, Legend, MapClass, as_label, label_key, tidy_text
from landclass.legend.colours import BACKGROUNDS

#: Rules such as "forest loss=forest>*", or the transitions of each group by its name.
Groups = str | Sequence[str] | Mapping[str, str | Sequence[str]]

NODATA = 0
_OTHER = "other change"
_OTHER_COLOUR = "#707078"
_GROUP_COLOURS = "#d6001c", "#1f5fa8", "#f28e2b", "#7b52ab", "#17becf", "#e377c2"
_EXAMPLE = '"forest loss=forest>*"'
_WHITE = "#ffffff"
_MAX_BYTE = 255


class Transitions(NamedTuple):
    """How a change map stores each transition."""

    #: (from, to): the code of each pair of positions.
    codes: np.ndarray
    #: Every class that the map could hold, by code, in the colour that it prefers.
    classes: dict[int, MapClass]
    #: The codes of the groups that the user named.
    groups: list[int]
    notes: list[str]

    def legend(self, pixels: np.ndarray) -> Legend:
        """Make the legend of the groups, and of what occurs in a (from, to) matrix of pixels."""
        present = sorted({*self.groups, *self.codes[pixels > 0].tolist()})
        if len(present) > MAX_CLASSES:
            raise InputError(
                f"the maps show {len(present):,} transitions, and a map holds {MAX_CLASSES:,} "
                f"classes. Name those that matter, as in --group {_EXAMPLE}."
            )
        unclassified = int(np.iinfo(self.codes.dtype).max)
        # Where all transitions can be told apart, each has one colour whichever of them occur.
        colours = self._colours(list(self.classes) if len(self.classes) <= MANY else present)
        classes = (replace(self.classes[code], colour=colours[code]) for code in present)
        return Legend(tuple(classes), NODATA, unclassified)

    def _colours(self, codes: Sequence[int]) -> dict[int, str]:
        """Choose distinct colours: pale for stable ground, and strong for change."""
        stable = set(self.codes.diagonal().tolist()) - set(self.groups)
        in_turn = sorted(codes, key=lambda code: (code not in self.groups, code not in stable))
        colours = distinct_colours(
            [self.classes[code].colour for code in in_turn],
            backgrounds=BACKGROUNDS,
            pale=[code in stable for code in in_turn],
        )
        return dict(zip(in_turn, colours))


def plan_transitions(legend: Legend, groups: Groups = ()) -> Transitions:
    """Give a code, a name and a colour to every transition between the classes of a legend.

    Examples
    --------
    >>> legend = Legend.from_labels(["crop", "forest"])
    >>> [item.name for item in plan_transitions(legend).classes.values()]
    ['stable crop', 'crop > forest', 'forest > crop', 'stable forest']
    >>> plan_transitions(legend, "forest loss=forest>*").codes.tolist()
    [[3, 2], [1, 4]]
    """
    members = _read_groups(groups, legend)
    notes: list[str] = []
    if members:
        codes, titles, notes = _grouped(legend, members)
    else:
        codes, titles = _one_by_one(legend)

    # A reference point may be labelled with its transition, whichever class holds that.
    labels: dict[int, list[str]] = {code: [] for code in titles}
    for (start, end), code in np.ndenumerate(codes):
        for arrow in " > ", ">":
            label = legend.classes[start].name + arrow + legend.classes[end].name
            if label != titles[code][0]:
                labels[code].append(label)

    classes = {}
    for code, (name, colour) in titles.items():
        classes[code] = MapClass(code, name, colour, tuple(labels[code]))
    highest = _MAX_BYTE if max(classes) < _MAX_BYTE else MAX_CODE
    group_codes = list(range(1, len(members) + 1))
    return Transitions(codes.astype(np.min_scalar_type(highest)), classes, group_codes, notes)


def _one_by_one(legend: Legend) -> tuple[np.ndarray, dict[int, tuple[str, str]]]:
    """Number the transitions row by row. Change prefers the colour of what the ground became."""
    size = len(legend)
    codes = np.arange(1, size * size + 1).reshape(size, size)
    titles = {}
    for (start, end), code in np.ndenumerate(codes):
        before, after = legend.classes[start], legend.classes[end]
        if start == end:
            titles[int(code)] = _stable(before)
        else:
            titles[int(code)] = f"{before.name} > {after.name}", after.colour
    return codes, titles


def _grouped(
    legend: Legend, members: Mapping[str, np.ndarray]
) -> tuple[np.ndarray, dict[int, tuple[str, str]], list[str]]:
    """Number the groups, then all other change, then each stable class."""
    other = len(members) + 1
    codes = np.full((len(legend), len(legend)), other)
    np.fill_diagonal(codes, other + 1 + np.arange(len(legend)))
    rest = {other: (_OTHER, _OTHER_COLOUR)}
    rest |= {other + 1 + position: _stable(item) for position, item in enumerate(legend)}

    titles: dict[int, tuple[str, str]] = {}
    notes = []
    for code, (name, chosen) in enumerate(members.items(), start=1):
        taken = chosen & (codes < other)
        if taken.any():
            shared = [f"{legend.names[a]} > {legend.names[b]}" for a, b in np.argwhere(taken)]
            earlier = [f"'{titles[code][0]}'" for code in np.unique(codes[taken])]
            notes.append(
                f"The group '{name}' leaves out {listing(shared, 5)}, which an earlier group holds "
                f"({listing(earlier)}): a pixel has one class. Reorder the groups to change that."
            )
        codes[chosen & ~taken] = code
        titles[code] = name, _GROUP_COLOURS[(code - 1) % len(_GROUP_COLOURS)]

    rest = {code: title for code, title in rest.items() if code in codes}
    reserved = {label_key(name) for name, _ in rest.values()}
    for name in members:
        if label_key(name) in reserved:
            raise InputError(f"group: the change map has a class '{name}' already. Rename it.")
    return codes, titles | rest, notes


def _stable(item: MapClass) -> tuple[str, str]:
    """Name and colour ground that kept its class: pale, so that change stands out."""
    return f"stable {item.name}", _mixed(item.colour, _WHITE, 0.72)


def _mixed(colour: str, other: str, share: float) -> str:
    channels = (1 - share) * np.array(rgb(colour)) + share * np.array(rgb(other))
    return "#" + channels.round().astype(np.uint8).tobytes().hex()


def _read_groups(groups: Groups, legend: Legend) -> dict[str, np.ndarray]:
    """Mark the (from, to) transitions of each group. Rules that share a name add up."""
    rules = []
    if isinstance(groups, Mapping):
        for name, patterns in groups.items():
            listed = [patterns] if isinstance(patterns, str) else patterns
            rules += [(str(name), pattern) for pattern in listed]
    else:
        for rule in [groups] if isinstance(groups, str) else groups:
            name, _, pattern = rule.partition("=")
            if not pattern:
                raise InputError(f"group: '{rule}' is not NAME=FROM>TO. Write it as {_EXAMPLE}.")
            rules.append((name, pattern))

    members: dict[str, np.ndarray] = {}
    spellings: dict[str, str] = {}
    for name, pattern in rules:
        if not isinstance(as_label(name), str) or not as_label(name):
            raise InputError(f"group: '{name}={pattern}' needs a name in words, as in {_EXAMPLE}.")
        name = spellings.setdefault(label_key(name), tidy_text(name))
        members[name] = members.get(name, False) | _chosen(pattern, legend)
    return members


def _chosen(pattern: str, legend: Legend) -> np.ndarray:
    """Mark the transitions of FROM>TO, or of several such with commas between them."""
    # A class's own name may hold ">" or ",", so every ">" is tried as the arrow first.
    arrows = [at for at, letter in enumerate(pattern) if letter == ">"]
    for at in arrows:
        start, end = pattern[:at].strip(), pattern[at + 1 :].strip()
        rows, columns = _side(start, legend), _side(end, legend)
        if rows.any() and columns.any():
            chosen = np.outer(rows, columns)
            if "*" in (start, end):
                np.fill_diagonal(chosen, False)
            return chosen
    if len(arrows) > 1 and "," in pattern:
        return np.any([_chosen(part, legend) for part in pattern.split(",")], axis=0)
    if len(arrows) != 1:
        raise InputError(f"group: '{pattern}' is not FROM>TO. Write a group as {_EXAMPLE}.")
    unknown = end if rows.any() else start
    raise InputError(f"group: the maps have no class '{unknown}'. {choices(unknown, legend.names)}")


def _side(text: str, legend: Legend) -> np.ndarray:
    """Mark the classes that a name, a code or * means."""
    marked = np.full(len(legend), text == "*")
    position = legend.position(as_label(text))
    if position is not None:
        marked[position] = True
    return marked
