"""The labels of a config: its truth, less what is ignored, and what it says of each class."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from landclass.config.schema import ClassConfig, TrainingConfig, TruthConfig
from landclass.errors import InputError, choices
from landclass.geometry.placement import Placement
from landclass.legend import ClassSettings, Label, as_label, label_key
from landclass.truth.reading import Truth, read_truth


def load_truth(
    config: TruthConfig,
    ignore: Sequence[str] = (),
    classes: Mapping[str, ClassConfig] | None = None,
    scene: Placement | None = None,
) -> Truth:
    """Read labelled polygons or points, without those that are to be ignored.

    `ignore` applies unless the config has its own list; either may use names from `classes`.
    A label raster is read only under the `scene`.
    """
    truth = read_truth(
        config.path,
        config.field,
        config.layer,
        config.crs,
        where=config.where,
        encoding=config.encoding,
        scene=scene,
        sample=isinstance(config, TrainingConfig),
    )
    codes = {
        label_key(name): entry.code
        for name, entry in (classes or {}).items()
        if entry.code is not None
    }
    present = set(map(label_key, set(truth.labels)))
    raster_names = truth.names or {}
    present |= set(map(label_key, raster_names.values()))
    for name in config.ignore or ():
        code = codes.get(label_key(name), as_label(name))
        if truth.is_raster and isinstance(code, int):
            continue  # it may occur beyond the scene
        if not {label_key(as_label(name)), str(codes.get(label_key(name)))} & present:
            raise InputError(
                f"{truth.name}: 'ignore' lists '{name}', which is no label. "
                f"{choices(name, sorted(set(map(str, truth.labels))))}"
            )
    names = ignore if config.ignore is None else config.ignore
    ignored = [*names, *(str(codes[key]) for key in map(label_key, names) if key in codes)]
    truth = truth.without(with_synonyms(ignored, raster_names))
    if not truth.labels:
        raise InputError(f"{truth.name}: every feature is ignored. Shorten 'ignore'.")
    return truth


def with_synonyms(labels: Sequence[str], names: Mapping[int, str]) -> list[str]:
    """Add to some labels the name of each code and the code of each name, by a raster's `names`."""
    keys = set(map(label_key, labels))
    found = list(labels)
    for code, name in names.items():
        if str(code) in keys or label_key(name) in keys:
            found += [str(code), name]
    return found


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


def with_raster_legends(
    settings: Mapping[str, ClassSettings], truths: Iterable[Truth]
) -> dict[str, ClassSettings]:
    """Complete the class settings by the codes, names and palettes of any label rasters.

    The user's settings win. They may call a class by its code or by its name, and may cover
    classes that occur only beyond the scenes.
    """
    truths = list(truths)
    rasters = [truth for truth in truths if truth.is_raster]
    if not rasters:
        return dict(settings)
    label_of: dict[int, Label] = {}
    names: dict[int, str] = {}
    colours: dict[int, str] = {}
    for truth in rasters:
        label_of |= dict(zip(map(int, truth.table["code"]), truth.labels))
        names |= truth.names or {}
        colours |= truth.colours or {}
    present = {label_key(label) for truth in truths for label in set(truth.labels)}
    known_names = set(map(label_key, names.values()))

    def lies_elsewhere(label: Label) -> bool:
        is_known = isinstance(label, int) or label_key(label) in known_names
        return is_known and label_key(label) not in present

    complete = {}
    for name, own in settings.items():
        if own.parts:
            codes = [part for part in own.parts if isinstance(part, int)]
            parts = [
                label_of.get(part, part) if isinstance(part, int) else part for part in own.parts
            ]
            parts = [part for part in parts if not lies_elsewhere(part)]
            if parts:
                code = min(codes, default=None) if own.code is None else own.code
                complete[name] = replace(own, code=code, parts=tuple(parts))
        elif label_key(name) in present:
            complete[name] = own
        elif own.code is not None and isinstance(label_of.get(own.code), str):  # renamed
            complete[name] = replace(own, parts=(label_of[own.code],))
        elif not lies_elsewhere(as_label(name) if own.code is None else own.code):
            complete[name] = own

    for code, label in sorted(label_of.items()):
        owners = [name for name, own in complete.items() if _covers(name, own, label)]
        name = owners[0] if owners else names.get(code, str(label))
        if not owners and name in complete:  # two codes of one name
            name = str(label)
        own = complete.get(name, ClassSettings())
        if own.code is None and all(other.code != code for other in complete.values()):
            own = replace(own, code=code)
        complete[name] = replace(own, colour=own.colour or colours.get(code))
    return complete


def _covers(name: str, own: ClassSettings, label: Label) -> bool:
    return own.code == label or label_key(label) in map(label_key, (name, *own.parts))
