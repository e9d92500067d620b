"""Reading what `recode` is to change: keywords, a config's `classes`, or a table in a file."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from landclass._util.delimited import Delimited, read_text
from landclass.config import validate
from landclass.config.document import Document
from landclass.config.schema import Learning
from landclass.errors import InputError, concerning
from landclass.legend import ClassSettings, as_label
from landclass.maps.recoding import Changes

_COLUMNS = {"from": {"from", "old", "oldcode"}, "to": {"to", "new", "newcode"}}
_OPTIONAL = {"code": {"code"}, "name": {"name", "label"}, "colour": {"colour", "color"}}


def read_changes(classes: Mapping[Any, Any] | str | os.PathLike[str]) -> Changes:
    """Read a mapping like a config's `classes`, a YAML file that holds one, or a CSV table."""
    if not isinstance(classes, str | os.PathLike):
        return _checked(classes)
    path = Path(classes)
    with concerning(path):
        if path.suffix.lower() not in (".yaml", ".yml", ".json"):
            changes = _checked(_table(path))
        else:
            content = Document(path).content
            if isinstance(content, dict):
                content = content.get("classes", content)
            changes = _checked(content)
        if not changes:
            raise InputError("names no class. List the classes to change.")
    return changes


def merges(groups: Iterable[tuple[Any, Any]]) -> Changes:
    """Read pairs of a new class and its old one or ones. A new class may come in several pairs."""
    parts: dict[str, list[Any]] = {}
    for new, old in groups:
        is_several = isinstance(old, Iterable) and not isinstance(old, str)
        parts.setdefault(str(new), []).extend(map(str, old if is_several else [old]))
    return _checked({new: {"from": old} for new, old in parts.items()})


def _checked(classes: Any) -> Changes:
    if isinstance(classes, Mapping):
        classes = {str(name): entry for name, entry in classes.items()}
    entries = validate(Learning, {"classes": classes}).classes
    return {
        name: ClassSettings(entry.code, entry.colour, tuple(map(as_label, entry.parts or ())))
        for name, entry in entries.items()
    }


def _table(path: Path) -> dict[str, dict[str, Any]]:
    """Turn a table with a row for each old class into the form of a config's `classes`."""
    table = Delimited(read_text(str(path)), _COLUMNS, "from,to")
    classes: dict[str, dict[str, Any]] = {}
    for line, cells in table.rows():
        table.require_fit(line, cells)
        old, new = cells[table.at["from"]], cells[table.at["to"]]
        if not old or not new:
            raise InputError(f"line {line} needs a class under both 'from' and 'to'. Fill it in.")
        entry = classes.setdefault(new, {"from": []})
        entry["from"].append(old)
        for key, headings in _OPTIONAL.items():
            for column in table.columns(headings):
                value = cells[column]
                if value and entry.setdefault(key, value) != value:
                    raise InputError(
                        f"line {line} gives '{new}' a second {key}, {value}. Keep one."
                    )

    named = {}
    for new, entry in classes.items():
        name = entry.pop("name", new)
        if name != new and isinstance(as_label(new), int):  # 'to' holds codes
            entry.setdefault("code", as_label(new))
        if name in named:
            raise InputError(f"two classes under 'to' are named '{name}'. Rename one.")
        named[name] = entry
    return named
