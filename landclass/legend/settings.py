"""What a config sets for classes, and which labels each setting means."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from landclass.errors import InputError, choices
from landclass.legend.labels import Label, label_key, spelling, tidy_text


@dataclass(frozen=True)
class ClassSettings:
    """What a config sets for one class. A code or colour that is None is chosen for it."""

    code: int | None = None
    colour: str | None = None
    parts: tuple[Label, ...] = ()


def merge_labels(
    labels: list[Label], settings: Mapping[str, ClassSettings]
) -> tuple[list[Label], dict[str, ClassSettings]]:
    """Replace each merged label by its class. Merged codes give the class their lowest."""
    keys = {label: label_key(label) for label in set(labels)}
    known = set(keys.values())
    owners: dict[str, str] = {}
    settled = dict(settings)
    for name, own in settings.items():
        for part in own.parts:
            if label_key(part) not in known:
                raise InputError(
                    f"classes: '{name}' is made from '{part}', which is no training label. "
                    f"{choices(part, distinct_labels(labels))}"
                )
            if owners.setdefault(label_key(part), name) != name:
                raise InputError(
                    f"classes: '{part}' is merged into both '{owners[label_key(part)]}' and "
                    f"'{name}'. Keep one."
                )
        codes = [part for part in own.parts if isinstance(part, int)]
        if own.code is None and codes:
            settled[name] = replace(own, code=min(codes))
    return [owners.get(keys[label], label) for label in labels], settled


def coded_twins(settings: Mapping[str, ClassSettings]) -> dict[str, ClassSettings]:
    """Find the classes that have codes of their own, though their names differ only by a stop.

    They stay apart, since a saved model may hold both.
    """
    coded = {name: own for name, own in settings.items() if own.code is not None}
    keys = Counter(map(label_key, set(map(spelling, coded))))
    return {name: own for name, own in coded.items() if keys[label_key(name)] > 1}


def distinct_labels(labels: Iterable[Label]) -> list[Label]:
    """Keep one label for each class, in its commonest spelling, whatever the rows' order."""
    counts = Counter(labels)

    def preference(label: Label) -> tuple[bool, int, bool, str]:
        has_stray_marks = spelling(label) != label_key(label)
        return has_stray_marks, -counts[label], str(label).isupper(), str(label)

    def names_then_numbers(key: str) -> tuple[int, str]:
        digits = len(key) if key.isdigit() else 0
        return digits, key

    best: dict[str, Label] = {}
    for label in sorted(counts, key=preference):
        best.setdefault(label_key(label), label)
    return [best[key] for key in sorted(best, key=names_then_numbers)]


def pair_with_settings(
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
