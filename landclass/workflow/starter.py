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
from landclass.models.training import locate_training
from landclass.opening.sources import open_source
from landclass.scenes.probe import values_at
from landclass.scenes.scene import Scene
from landclass.scenes.sensors import COMMON_NAMES, ETM, MSI, OLI, TM, band_number, common_names
from landclass.truth.formats import is_raster, read_frame
from landclass.truth.reading import Truth, read_truth

_FIELD_WORDS = "class|label|cover|landuse|land_use|lulc|categ|type|name"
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
    """The text of a config that lies in `folder`."""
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
    truth, crs = read_truth(truth_path, field, layer), None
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

    def lines() -> Iterator[str]:
        yield "# Run it with `landclass run`; `landclass check` judges the training data first."
        yield "# Paths are relative to this file.\nscenes:"
        height, width = scene.grid.shape
        about = (
            f"{width} x {height} pixels, {plural(len(scene.bands), 'band')}, "
            f"{crs_name(scene.placement.crs)}"
        )
        yield _line("- path", relative_to(folder, source.path), about, 2)
        yield from _band_lines(scene, scene_path)
        yield "training:"
        yield _line(
            "path", relative_to(folder, truth_path), plural(len(truth.labels), "feature"), 2
        )
        if layer:
            yield _line("layer", layer, indent=2)
        yield _line("field", truth.field, f"or: {listing(others, 5)}" * bool(others), 2)
        if crs:
            yield _line("crs", crs, "the file states none, so this is the scene's", 2)
        if empty := [name for name, count in zip(legend.names, usable.counts()) if not count]:
            yield _line("ignore", empty, "no valid pixel of the scene lies in these", 2)
        yield "# test: {path: test.gpkg, field: label}   # without it, accuracy is cross-validated"
        yield "classes:"
        codes = _codes(truth, legend)
        for item, code, count in zip(legend, codes, usable.counts()):
            if count:
                # A code that is written down counts as the user's own, so only the data's are.
                stated = "" if code is None else f"code: {code}, "
                entry = f'{{{stated}colour: "{item.colour}"}}'
                yield f"  {_scalar(item.name)}: {entry}   # {plural(count, 'pixel')}"
        yield "classifier: auto   # or maximum_likelihood; `landclass compare` ranks them all"
        yield "output: {directory: out}\n"

    return "\n".join(lines())


def _scalar(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_scalar, value))}]"
    plain = re.fullmatch(r"[^\W\d][\w./-]*|\.\./[\w./-]+", value) and value.lower() not in (
        "true",
        "false",
        "null",
    )
    return str(value) if plain else json.dumps(value, ensure_ascii=not value.isprintable())


def _line(key: str, value: Any, comment: str = "", indent: int = 4) -> str:
    return f"{' ' * indent}{key}: {_scalar(value)}" + f"   # {tidy_text(comment)}" * bool(comment)


def _class_fields(frame: Any) -> list[str]:
    """The fields that could hold classes, the likeliest first."""
    ranks = {}
    for name in frame.columns.drop(frame.geometry.name):
        labels = [
            label for value in frame[name].dropna().tolist() if (label := as_label(value)) != ""
        ]
        distinct = len(set(map(label_key, labels)))
        measured = any(
            isinstance(label, str) and re.fullmatch(r"[-\d.,:e +]+", label) for label in labels
        )
        codes = [label for label in labels if isinstance(label, int)]
        if 2 <= distinct <= 250 and not measured and all(0 <= code <= MAX_CODE for code in codes):
            named = re.search(_FIELD_WORDS, name, re.IGNORECASE)
            ranks[name] = (
                len(labels) < len(frame) / 2,
                distinct == len(labels),
                not named,
                bool(codes),
                distinct,
            )
    return sorted(ranks, key=ranks.__getitem__)


def _codes(truth: Truth, legend: Legend) -> Sequence[int | None]:
    """Those of a field that numbers the named classes, if there is one."""
    positions = legend.positions(truth.labels).tolist()
    for name in (
        truth.table.columns if not any(isinstance(label, int) for label in truth.labels) else ()
    ):
        pairs = sorted(
            {*zip(positions, map(as_label, truth.table[name].tolist()))}, key=lambda pair: pair[0]
        )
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
        advice = (
            "a guess: check it before you use indices"
            if names
            else "name them blue, green, red, nir, ... to use indices"
        )
        yield _line("bands", [renamed.get(band, band) for band in bands], advice)
    for note in scene.info.notes:
        if mask := re.search(r"mask: .*", note):
            yield f"    # {tidy_text(mask[0])}   # this band looks like a quality layer"


def _guessed_names(bands: list[str], name: str) -> list[str] | None:
    sensor = next(
        (
            sensor
            for pattern, sensor in _SENSOR_IN_NAME.items()
            if re.search(pattern, name, re.IGNORECASE)
        ),
        None,
    )
    numbers = list(map(band_number, bands))
    sensor = MSI if "8A" in numbers else sensor
    if sensor and all(numbers) and numbers != [str(n + 1) for n in range(len(bands))]:
        names = common_names(bands, sensor)
        return names if len(set(names)) == len(names) else None
    if sensor and any(len(stack.split()) == len(bands) for stack in sensor.stacks):
        return common_names(len(bands), sensor)
    return _USUAL_STACKS.get(len(bands))
