"""The legend of a map that has been changed in Python.

xarray hands a map's attributes on to whatever is computed from it, ``classes == 3`` included.
So an inherited legend counts only if the pixels show that the codes still mean what they did.
"""

import copy
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning
from landclass.grid import Window
from landclass.legend import (
    MAX_CODE,
    ClassSettings,
    Legend,
    MapClass,
    as_label,
    parse_colour,
    tidy_text,
)
from landclass.maps.class_map import ClassMap
from landclass.scenes.arrays import ArrayScene
from landclass.scenes.scene import Scene
from landclass.scenes.stages import on_grid

_GAP = MAX_CODE + 1  # stands for NaN, and for nodata in the original
_NAME_THEM = "Name its codes, as in legend={0: 'other', 1: 'water'}"
_MARK_GAPS = "make gaps NaN, as in array.where(array != {:g})"

#: Pixels by their code in the original map and their code now.
Changes = Counter[tuple[int, int]]


class Classes(list[dict[str, Any]]):
    """The `legend` attribute of a map. It remembers the map that it was made for."""

    def __init__(self, original: ClassMap, sources: Sequence[str]) -> None:
        super().__init__(original.legend.to_dict()["classes"])
        self.original, self.sources = original, sources

    def __deepcopy__(self, memo: Any) -> Classes:
        twin = copy.copy(self)  # shares the map, which never changes
        twin[:] = copy.deepcopy(list(self))
        return twin


def with_legend(array: xr.DataArray, given: Any, compute: Compute) -> ClassMap:
    """The array as a map: with the `given` legend, else with its own if that still belongs."""
    scene = ArrayScene(array)
    if len(scene.bands) != 1:
        raise InputError(
            f"the array has {len(scene.bands)} bands. Give a class map, which has one."
        )
    fill, scene.nodata = scene.nodata, None
    if whole := _whole_legend(given):
        if array.dtype == bool and whole.nodata == 0:
            raise InputError(f"that legend would make every False a gap. {_NAME_THEM}.")
        return ClassMap(scene, whole)
    if given is None and array.dtype == bool:
        return ClassMap.survey(scene, {}, compute)

    classes = array.attrs.get("legend")
    original = _original(classes, scene)
    if given is not None:
        with concerning("legend"):
            legend = _from_names(given, array.attrs.get("unclassified"))
        if fill not in [item.code for item in legend]:
            scene.nodata = None if fill == 0 else fill  # zeros are looked at first
        _require_named(_changes(scene, original, compute), legend, fill, original is not None)
        return ClassMap(scene, legend)
    if inherited := _whole_legend(array.attrs):
        changes = _changes(scene, original, compute)
        if doubt := _doubt(changes, inherited, original is not None):
            raise InputError(
                f"the array was computed from another map, and {doubt}, so that map's legend may "
                f"not belong to it. {_NAME_THEM}; or, if they mean what they did and "
                f"{inherited.nodata} is nodata, pass that map's attrs: legend=classes.attrs."
            )
        return ClassMap(scene, inherited)

    scene.nodata = fill
    found = ClassMap.survey(scene, {}, compute)
    only_ones = [item.code for item in found.legend] == [1]
    if fill == 0 and only_ones and found.coverage(compute).pixels[-1]:
        raise InputError(
            "the array holds only 0 and 1, and its attributes, which may be inherited, call 0 "
            f"nodata. {_NAME_THEM}; or, if 0 is nodata, name only the 1."
        )
    return found


def _original(classes: Any, scene: ArrayScene) -> ClassMap | None:
    """The map that a `legend` attribute was made for, if it can still be compared."""
    if not isinstance(classes, Classes):
        return None
    if (classes.original.grid.crs is None) != (scene.grid.crs is None):
        return None
    try:
        classes.original.read(Window(0, 0, 1, 1))
    except InputError:  # its file has gone since the array was loaded
        return None
    return classes.original


def _whole_legend(given: Any) -> Legend | None:
    """From a legend, a model, a map or its attrs. These all state their nodata value."""
    if isinstance(given, xr.DataArray):
        given = given.attrs
    if isinstance(given, Mapping) and {"legend", "unclassified", "_FillValue"} <= given.keys():
        others = {"nodata": given["_FillValue"], "unclassified": given["unclassified"]}
        if isinstance(given["legend"], Classes):
            others["invented_codes"] = given["legend"].original.legend.invented
        return Legend.from_dict({"classes": given["legend"], **others})
    if isinstance(given, Classes):
        return Legend.of(_from_names(given, None))
    given = getattr(given, "legend", given)
    return given if isinstance(given, Legend) else None


def _from_names(given: Any, unclassified: int | None) -> Legend:
    """From names by code, or from a list such as a map's `legend` attribute."""
    try:
        entries = _entries(given)
        colours = [entry.get("colour", entry.get("color")) for entry in entries]
        codes = [as_label(int(e["code"]) if e["code"] in (0, 1) else e["code"]) for e in entries]
        wishes = {
            tidy_text(str(entry["name"])): ClassSettings(int(code), colour and parse_colour(colour))
            for entry, code, colour in zip(entries, codes, colours)
        }
    except InputError:
        raise
    except TypeError, ValueError, LookupError, AttributeError:
        wishes = {}
    if not wishes:
        raise InputError(
            "should give names by code, as in {0: 'other', 1: ('water', 'blue')}, or be a "
            "model's legend or a map's attrs."
        )
    if len(wishes) < len(entries):
        raise InputError("two codes have the same name. Give each its own, or merge them first.")
    legend = Legend.from_labels(codes, wishes)
    if legend.nodata == unclassified:  # such pixels must not turn into nodata
        return Legend(legend.classes, legend.unclassified, legend.nodata)
    return legend


def _entries(given: Mapping[Any, Any] | Iterable[Any]) -> list[Mapping[str, Any]]:
    if not isinstance(given, Mapping):
        return [vars(item) if isinstance(item, MapClass) else item for item in given]
    entries: list[Mapping[str, Any]] = []
    for code, value in given.items():
        if isinstance(value, str):
            entries.append({"code": code, "name": value})
        elif isinstance(value, Mapping):
            entries.append({"code": code, **value})
        else:
            name, colour = value
            entries.append({"code": code, "name": name, "colour": colour})
    return entries


def _changes(scene: ArrayScene, original: ClassMap | None, compute: Compute) -> Changes:
    """Without an original, every pixel counts as having been a gap."""
    count = partial(_window_changes, scene, on_grid(original, scene.grid) if original else None)
    return sum(compute.map(count, scene.windows(compute), "Checking the legend"), Counter())


def _window_changes(scene: ArrayScene, original: Scene | None, window: Window) -> Changes:
    values = scene.read(window)[0]
    gaps = np.isnan(values)
    odd = ~gaps & ((values < 0) | (values > MAX_CODE) | (values != np.floor(values)))
    if odd.any():
        value = values[odd][0]
        raise InputError(
            f"the array holds the value {value:g}, but class codes are whole numbers from 0 to "
            f"{MAX_CODE}. Give a class map, and {_MARK_GAPS.format(value)}."
        )
    now = np.where(gaps, _GAP, values).astype(np.int64)
    before = np.full(window.shape, _GAP, np.int64)
    if original:
        codes = original.read(window)[0]
        np.copyto(before, codes, "unsafe", where=~np.isnan(codes))
    pairs, counts = np.unique(before * (_GAP + 1) + now, return_counts=True)
    return Counter({divmod(pair, _GAP + 1): n for pair, n in zip(pairs.tolist(), counts.tolist())})


def _require_named(changes: Changes, legend: Legend, fill: float | None, traced: bool) -> None:
    """Refuse a value that has no name, unless it was nodata all along."""
    named = {_GAP, legend.unclassified, *(item.code for item in legend)}
    for before, now in sorted(changes):
        was_gap = before == _GAP or not traced
        if now not in named and not (now == fill and was_gap):
            raise InputError(
                f"the array holds the value {now}, which 'legend' does not name. Name it too, or "
                f"{_MARK_GAPS.format(now)}."
            )


def _doubt(changes: Changes, legend: Legend, traced: bool) -> str | None:
    """Why the codes may no longer mean what `legend` says, if there is a reason."""
    present = {now for _, now in changes} - {_GAP}
    if strays := present - set(legend.values.tolist()):
        return f"holds the value {min(strays)}, which is not in its legend"
    if not traced:
        return "holds only 0 and 1" if present == {0, 1} and legend.nodata == 0 else None

    compared = {pair: n for pair, n in changes.items() if _GAP not in pair}
    if compared and all(before == now for before, now in compared):
        return None
    for code in sorted(present - {legend.nodata}):
        had_it = sum(n for (before, _), n in compared.items() if before == code)
        have_it = sum(n for (_, now), n in compared.items() if now == code)
        if 2 * changes[code, code] < min(had_it, have_it):
            return f"its code {code} lies on other pixels than it did"
    if present != {legend.nodata} and not any(before == now for before, now in compared):
        return "none of its pixels has the code that it had"
    # A clip blanks places. A formula blanks whole classes, and may mean its 0 as a class.
    blanked = {before for before, now in compared if now == legend.nodata}
    surviving = {before for before, now in compared if now != legend.nodata}
    if blanked and (not blanked & surviving or present == {0, 1}):
        return f"has {legend.nodata} in place of whole classes"
    return None
