"""A first config, proposed from a scene and its truth."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from landclass._util.paths import relative_to, stem
from landclass.config import validate
from landclass.config.schema import SourceConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning, listing, plural
from landclass.grid import crs_name
from landclass.legend import MAX_CODE, Legend, as_label, label_key, tidy_text
from landclass.models.samples import locate_training
from landclass.opening.sources import open_source
from landclass.scenes.probe import values_at
from landclass.scenes.scene import Scene
from landclass.scenes.sensors import (
    COMMON_NAMES,
    ETM,
    MSI,
    OLI,
    TM,
    Sensor,
    band_number,
    common_names,
)
from landclass.truth.formats import is_raster, read_frame
from landclass.truth.reading import Truth, read_truth

_FIELD_WORDS = "class|label|cover|landuse|land_use|lulc|categ|type|name"
_MOST_CLASSES = 250
_YAML_KEYWORDS = "true", "false", "null"
_SENSOR_IN_NAME = {
    r"^L[CO]0?[89]": OLI,
    r"^LE0?7": ETM,
    r"^LT0?[45]": TM,
    r"^S2|sentinel|^sen2": MSI,
}
_USUAL_STACKS = {
    3: ["red", "green", "blue"],
    4: ["blue", "green", "red", "nir"],
    6: common_names(6, TM),
    **{count: common_names(count, MSI) for count in (10, 12, 13)},
}


def propose(
    scene_path: str,
    truth_path: str,
    field: str | None,
    layer: str | None,
    folder: Path,
    compute: Compute,
) -> str:
    """Write the text of a first config for a scene and its training data.

    Parameters
    ----------
    scene_path, truth_path
        The scene, and the labelled polygons, points or raster.
    field
        The column of labels. If it is None, the likeliest is chosen.
    layer
        The layer of the truth file, if it has several.
    folder
        Where the config will lie, since its paths are relative to that.
    compute
        The settings for reading the labelled pixels.
    """
    source = validate(SourceConfig, {"path": scene_path})
    scene = open_source(source, source.default_name, compute)
    with concerning(truth_path):
        frame = read_frame(truth_path, layer)
        fields = [] if is_raster(truth_path) else _class_fields(frame)
        if not (field or fields or is_raster(truth_path)):
            raise InputError(
                "has no field that looks like classes. Add one, or name it with --field."
            )
    field = field or next(iter(fields), None)
    truth = read_truth(truth_path, field, layer)
    crs = None
    if truth.crs is None and scene.placement.crs is not None:
        crs = scene.placement.crs.to_string()
        truth = read_truth(truth_path, field, layer, crs)
    legend = Legend.from_labels(truth.labels)
    pixels = locate_training(truth, legend, scene)
    values = values_at(scene, pixels.row, pixels.column, compute, scene.info.spectral)
    usable = pixels.only(~np.isnan(values).any(axis=1))
    if np.count_nonzero(usable.counts()) < 2:
        raise InputError(
            f"{truth.name}: fewer than two classes of '{truth.field}' lie on valid pixels. Add "
            "training data, or choose another --field."
        )
    others = [other for other in fields if other != field]
    counts = usable.counts()
    empty = [name for name, count in zip(legend.names, counts) if not count]
    height, width = scene.grid.shape
    about = (
        f"{width} x {height} pixels, {plural(len(scene.bands), 'band')}, "
        f"{crs_name(scene.placement.crs)}"
    )

    lines = [
        "# Run it with `landclass run`; `landclass check` judges the training data first.",
        "# Paths are relative to this file.",
        "scenes:",
        _line("- path", relative_to(folder, source.path), about, indent=2),
        *_band_lines(scene, scene_path),
        "training:",
        _line("path", relative_to(folder, truth_path), plural(len(truth.labels), "feature"), 2),
    ]
    if layer:
        lines.append(_line("layer", layer, indent=2))
    alternatives = f"or: {listing(others, 5)}" if others else ""
    lines.append(_line("field", truth.field, alternatives, indent=2))
    if crs:
        lines.append(_line("crs", crs, "the file states none, so this is the scene's", indent=2))
    if empty:
        lines.append(_line("ignore", empty, "no valid pixel of the scene lies in these", indent=2))
    lines += [
        "# test: {path: test.gpkg, field: label}   # without it, accuracy is cross-validated",
        "classes:",
        *_class_lines(truth, legend, counts),
        "classifier: auto   # or maximum_likelihood; `landclass compare` ranks them all",
        "output: {directory: out}",
    ]
    return "\n".join(lines) + "\n"


def _class_lines(truth: Truth, legend: Legend, counts: np.ndarray) -> Iterator[str]:
    """Write an entry for each class that has pixels. `counts` has those of every class."""
    for item, code, count in zip(legend, _codes(truth, legend), counts):
        if count:
            # A code that is written down counts as the user's own, so only the data's are.
            stated = "" if code is None else f"code: {code}, "
            entry = f'{{{stated}colour: "{item.colour}"}}'
            yield f"  {_scalar(item.name)}: {entry}   # {plural(count, 'pixel')}"


def _scalar(value: Any) -> str:
    """Write text, or a list of it, as YAML, with quotes only where they may be needed."""
    if isinstance(value, list):
        return f"[{', '.join(map(_scalar, value))}]"
    is_word_or_path = re.fullmatch(r"[^\W\d][\w./-]*|\.\./[\w./-]+", value)
    if is_word_or_path and value.lower() not in _YAML_KEYWORDS:
        return str(value)
    return json.dumps(value, ensure_ascii=not value.isprintable())


def _line(key: str, value: Any, comment: str = "", indent: int = 4) -> str:
    line = f"{' ' * indent}{key}: {_scalar(value)}"
    if comment:
        line += f"   # {tidy_text(comment)}"
    return line


def _class_fields(frame: Any) -> list[str]:
    """List the fields that could hold classes, the likeliest first."""
    ranks = {}
    for name in frame.columns.drop(frame.geometry.name):
        values = frame[name].dropna().tolist()
        labels = [label for label in map(as_label, values) if label != ""]
        distinct = len(set(map(label_key, labels)))
        measured = any(
            isinstance(label, str) and re.fullmatch(r"[-\d.,:e +]+", label) for label in labels
        )
        codes = [label for label in labels if isinstance(label, int)]
        codes_fit = all(0 <= code <= MAX_CODE for code in codes)
        if 2 <= distinct <= _MOST_CLASSES and codes_fit and not measured:
            mostly_empty = len(labels) < len(frame) / 2
            like_an_id = distinct == len(labels)
            oddly_named = not re.search(_FIELD_WORDS, name, re.IGNORECASE)
            # What speaks against the field, the weightiest first
            ranks[name] = mostly_empty, like_an_id, oddly_named, bool(codes), distinct
    return sorted(ranks, key=ranks.__getitem__)


def _codes(truth: Truth, legend: Legend) -> Sequence[int | None]:
    """Find each class's code in the data, as a label or in a field that numbers the labels.

    A class for which the data has no code gets None.
    """
    positions = legend.positions(truth.labels).tolist()
    labels_are_names = not any(isinstance(label, int) for label in truth.labels)
    if labels_are_names:
        for name in truth.table.columns:
            values = map(as_label, truth.table[name].tolist())
            pairs = sorted(set(zip(positions, values)), key=lambda pair: pair[0])
            codes = [code for _, code in pairs if isinstance(code, int) and 0 <= code <= MAX_CODE]
            if len(pairs) == len(set(codes)) == len(legend):
                return codes
    return [None if item.code in legend.invented else item.code for item in legend]


def _band_lines(scene: Scene, path: str) -> Iterator[str]:
    bands, spectral = list(scene.bands), scene.info.spectral
    if scene.info.sensor or COMMON_NAMES & {band.lower() for band in bands}:
        yield f"    # Its bands: {tidy_text(listing(bands))}"
    else:
        names = _guessed_names(list(spectral), stem(path))
        renamed = dict(zip(spectral, names or spectral))
        if names:
            advice = "a guess: check it before you use indices"
        else:
            advice = "name them blue, green, red, nir, ... to use indices"
        yield _line("bands", [renamed.get(band, band) for band in bands], advice)
    for note in scene.info.notes:
        if mask := re.search(r"mask: .*", note):
            yield f"    # {tidy_text(mask[0])}   # this band looks like a quality layer"


def _guessed_names(bands: list[str], name: str) -> list[str] | None:
    """Guess common names from the bands' numbers, the file's `name`, or the count of bands."""
    numbers = [band_number(band) for band in bands]
    sensor = MSI if "8A" in numbers else _sensor_in(name)
    only_counted = numbers == [str(n + 1) for n in range(len(bands))]
    if sensor and all(numbers) and not only_counted:
        names = common_names(bands, sensor)
        return names if len(set(names)) == len(names) else None
    if sensor and any(len(stack.split()) == len(bands) for stack in sensor.stacks):
        return common_names(len(bands), sensor)
    return _USUAL_STACKS.get(len(bands))


def _sensor_in(file_name: str) -> Sensor | None:
    for pattern, sensor in _SENSOR_IN_NAME.items():
        if re.search(pattern, file_name, re.IGNORECASE):
            return sensor
    return None
