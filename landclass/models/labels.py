"""The labels of a config: its truth, less what is ignored, and what it says of each class."""

from collections.abc import Mapping, Sequence

from landclass.config.schema import ClassConfig, TruthConfig
from landclass.errors import InputError, choices
from landclass.legend import ClassSettings, as_label, label_key
from landclass.truth.reading import Truth, read_truth


def load_truth(
    config: TruthConfig,
    ignore: Sequence[str] = (),
    classes: Mapping[str, ClassConfig] | None = None,
) -> Truth:
    """Read labelled polygons or points, without those that are to be ignored.

    `ignore` applies unless the config has its own list; either may use names from `classes`.
    """
    truth = read_truth(config.path, config.field, config.layer, config.crs)
    codes = {
        label_key(name): entry.code
        for name, entry in (classes or {}).items()
        if entry.code is not None
    }
    present = {label_key(label) for label in truth.labels}
    for name in config.ignore or ():
        if not {label_key(as_label(name)), str(codes.get(label_key(name)))} & present:
            raise InputError(
                f"{truth.name}: 'ignore' lists '{name}', which is no label. "
                f"{choices(name, sorted(set(map(str, truth.labels))))}"
            )
    names = ignore if config.ignore is None else config.ignore
    truth = truth.without([*names, *(codes[key] for key in map(label_key, names) if key in codes)])
    if not truth.labels:
        raise InputError(f"{truth.name}: every feature is ignored. Shorten 'ignore'.")
    return truth


def class_settings(
    classes: Mapping[str, ClassConfig], ignored: Sequence[str] = ()
) -> dict[str, ClassSettings]:
    """Give the code, colour and parts that the config asks for each class that is not ignored."""
    skipped = set(map(label_key, ignored))
    return {
        name: ClassSettings(entry.code, entry.colour, tuple(map(as_label, entry.parts or ())))
        for name, entry in classes.items()
        if not {label_key(name), str(entry.code)} & skipped
    }
