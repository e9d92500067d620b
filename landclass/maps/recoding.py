"""Merging, renaming and recolouring the classes of a finished map, and filtering it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from landclass._util.jit import compiled
from landclass.errors import InputError, choices
from landclass.grid import Window
from landclass.legend import (
    MAX_CODE,
    ClassSettings,
    Label,
    Legend,
    MapClass,
    as_label,
    label_key,
    tidy_text,
)
from landclass.maps.class_map import ClassMap, code_table
from landclass.models.tidying import Tidier
from landclass.scenes.scene import Reader, Stage
from landclass.spatial import Spatial

#: For each class to be made or changed, its name and its settings. `parts` are the old classes.
type Changes = Mapping[str, ClassSettings]

_NO_POSITION = 65535
#: The names of the two positions after a legend's classes. A class that gets one ceases to be.
_NO_CLASS = "unclassified", "nodata"


class PositionReader:
    """Reads any window of a class map as (y, x) uint16 legend positions."""

    def __init__(self, class_map: ClassMap) -> None:
        self._map = class_map
        values = class_map.legend.values
        self._table = np.full(MAX_CODE + 1, _NO_POSITION, np.uint16)
        self._table[values] = np.arange(len(values))

    def __call__(self, window: Window) -> np.ndarray:
        positions = np.empty(window.shape, np.uint16)
        nodata = len(self._map.legend) + 1
        for strip, values in self._map.read_strips(window, self._map.bands[:1]):
            found = _positions(values.ravel(), self._table, nodata)
            if found.max() == _NO_POSITION:
                self._map.positions(values)  # it refuses the value, and says why
            positions[strip.within(window)] = found.reshape(strip.shape)
        return positions


@compiled
def _positions(values: np.ndarray, table: np.ndarray, nodata: int) -> np.ndarray:
    found = np.empty(len(values), np.uint16)
    for at in range(len(values)):
        value = values[at]
        if 0 <= value <= MAX_CODE and value == int(value):
            found[at] = table[int(value)]
        else:
            found[at] = nodata if np.isnan(value) else _NO_POSITION
    return found


class _Recoded(Stage):
    """The codes of a map, moved to the `positions` of a new legend and then filtered."""

    def __init__(
        self, class_map: ClassMap, legend: Legend, positions: np.ndarray, spatial: Spatial
    ) -> None:
        self._tidier = Tidier.of(spatial, class_map)
        super().__init__(class_map, halo=self._tidier.spatial.label_reach)
        self.bands = class_map.bands[:1]
        self.value_bytes = max(class_map.value_bytes, 8)  # the labels, and the filters' copies
        self._legend, self._positions = legend, positions
        self._read_old = PositionReader(class_map)

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        labels = self._read_labels(self._tidier.outer(window))
        labels = self._tidier.tidy(labels, window, len(self._legend), self._read_labels)
        codes = code_table(self._legend)
        return lambda part: codes[labels[part.within(window)]][None]

    def _read_labels(self, window: Window) -> np.ndarray:
        return self._positions[self._read_old(window)]


def recoded(class_map: ClassMap, steps: Sequence[Changes], spatial: Spatial) -> ClassMap:
    """Apply each step's changes in turn, and then the filters. Nothing is read yet."""
    legend = class_map.legend
    positions = np.arange(len(legend) + 2)
    for changes in steps:
        if changes:
            legend, moves = changed_legend(legend, changes)
            positions = moves[positions]
    stage = _Recoded(class_map, legend, positions.astype(np.uint16), spatial)
    return ClassMap(stage, legend, class_map.footprints)


def find_class(legend: Legend, label: object) -> MapClass | None:
    """Find a class by its code or its name, but not by a label that was merged into it."""
    wanted = as_label(label)
    found = [item for item in legend if wanted in (item.code, item.name)]
    found = found or [item for item in legend if label_key(item.name) == label_key(wanted)]
    return found[0] if found else None


def require_class(legend: Legend, label: object) -> MapClass:
    """Find a class as `find_class` does, or raise an `InputError` that lists the classes."""
    found = find_class(legend, label)
    if found is None:
        raise InputError(f"the map has no class '{label}'. {choices(str(label), legend.names)}")
    return found


def changed_legend(legend: Legend, changes: Changes) -> tuple[Legend, np.ndarray]:
    """Give the new legend, and the new position for each old one. Classes not named stay."""
    members = _members(legend, changes)
    becomes = {item: item for item in legend}
    for name, old in members.items():
        becomes |= dict.fromkeys(old, _new_class(name, changes[name], old))
    kept = [item for item in legend if not any(item in old for old in members.values())]
    made = [becomes[old[0]] for old in members.values()]
    removed = [item for item in made if item.name.lower() in _NO_CLASS]
    classes = [item for item in (*kept, *made) if item not in removed]
    if not classes:
        raise InputError("the map would have no class left. Keep at least one.")
    _require_distinct(classes)

    # Old labels still lead to their class, so that the same test data fits the new map.
    taken = {label_key(label) for item in classes for label in (item.code, item.name)}
    for at, item in enumerate(classes):
        labels = [*_labels(old, legend) for old in legend if becomes[old] == item]
        free = [label for label in dict.fromkeys(labels) if label_key(label) not in taken]
        classes[at] = replace(item, parts=tuple(free))

    new = Legend.of(classes)
    codes = [item.code for item in new]
    if not {legend.nodata, legend.unclassified} & set(codes):
        new = replace(new, nodata=legend.nodata, unclassified=legend.unclassified)
    chosen = {own.code for own in changes.values()}
    new = replace(new, invented=legend.invented.intersection(codes).difference(chosen))
    moves = []
    for old_class in legend:
        item = becomes[old_class]
        if item in removed:
            moves.append(len(new) + _NO_CLASS.index(item.name.lower()))
        else:
            moves.append(codes.index(item.code))
    return new, np.array([*moves, len(new), len(new) + 1])


def _members(legend: Legend, changes: Changes) -> dict[str, list[MapClass]]:
    """List the old classes of each new one. The first lends it its code and colour."""
    owners: dict[MapClass, str] = {}

    def claim(item: MapClass, name: str) -> None:
        if owners.setdefault(item, name) != name:
            raise InputError(
                f"the class '{item.name}' goes into both '{owners[item]}' and '{name}'. Keep one."
            )

    for name, own in changes.items():
        for part in own.parts:
            claim(require_class(legend, part), name)
    members = {}
    for name, own in changes.items():
        namesake = find_class(legend, name)
        if not own.parts:
            # As in a config, ``water: 5`` names the class that has code 5.
            coded = None if own.code is None else find_class(legend, own.code)
            is_unnamed = coded is not None and coded.name == str(coded.code)
            if namesake is None and coded is not None and is_unnamed:
                namesake = coded
            claim(namesake or require_class(legend, name), name)
        elif namesake is not None and namesake not in owners:
            claim(namesake, name)
        old = [item for item in legend if owners.get(item) == name]
        members[name] = sorted(old, key=lambda item: item != namesake)
    return members


def _new_class(name: str, own: ClassSettings, old: list[MapClass]) -> MapClass:
    first, label = old[0], as_label(name)
    if label == "":
        raise InputError(f"the new name of '{first.name}' is empty. Give one.")
    code = own.code
    if code is None:
        code = label if isinstance(label, int) else first.code
    if isinstance(label, int):  # a number is a code, and no name
        has_name = first.name != str(first.code)
        keeps_name = has_name and (first.code == label or len(old) == 1)
        name = first.name if keeps_name else str(code)
    elif not own.parts and label_key(name) == label_key(first.name):
        name = first.name
    return MapClass(code, tidy_text(name), own.colour or first.colour)


def _labels(item: MapClass, legend: Legend) -> list[Label]:
    """List all that a truth file may call a class."""
    labels = [as_label(item.name), *item.parts]
    return labels if item.code in legend.invented else [*labels, item.code]


def _require_distinct(classes: list[MapClass]) -> None:
    codes: dict[int, MapClass] = {}
    for item in classes:
        other = codes.setdefault(item.code, item)
        if other is not item:
            raise InputError(
                f"the classes '{other.name}' and '{item.name}' would both have code {item.code}. "
                "Merge them, or give each its own code."
            )
    names = [item.name.casefold() for item in classes]
    for item in classes:
        if names.count(item.name.casefold()) > 1:
            raise InputError(
                f"two classes would be named '{item.name}'. Merge them, or rename one."
            )
