"""A first config, proposed from a scene and its truth."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio.crs import CRS

from landclass._util.paths import relative_to, stem
from landclass.config import validate
from landclass.config.patterns import is_pattern
from landclass.config.schema import SourceConfig, TrainingConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning, listing, plural
from landclass.geometry.placement import Placement
from landclass.grid import crs_name
from landclass.legend import MAX_CODE, Legend, as_label, label_key, tidy_text
from landclass.models.labels import with_raster_legends
from landclass.models.samples import locate_training
from landclass.opening.rasters import describe
from landclass.opening.series_listing import list_dates
from landclass.opening.sources import open_source
from landclass.scenes.probe import values_at
from landclass.scenes.scene import Scene
from landclass.scenes.sensors import COMMON_NAMES
from landclass.truth.formats import is_raster, read_frame
from landclass.truth.reading import Truth, read_truth, require_decoded
from landclass.truth.shapes import to_pixels
from landclass.truth.where import matching
from landclass.workflow.band_names import proposed_names
from landclass.workflow.starter_masks import cloud_mask

_FIELD_WORDS = "class|label|cover|landuse|land_use|lulc|categ|type|name|folder"
_MOST_CLASSES = 250
_DATES_LOOKED_AT = 8
_YAML_KEYWORDS = "true", "false", "null"


def propose(
    scene_path: str,
    truth_path: str,
    field: str | None,
    layer: str | None,
    folder: Path,
    compute: Compute,
    crs: str | None = None,
    where: str | None = None,
    encoding: str | None = None,
    offset: float | None = None,
) -> str:
    """Write the text of a first config for a scene and its training data.

    Parameters
    ----------
    scene_path, truth_path
        The scene or a pattern of a series' dates, and the labelled polygons, points or raster.
    field
        The column of labels. If it is None, the likeliest is chosen.
    layer
        The layer of the truth file, if it has several.
    folder
        Where the config will lie, since its paths are relative to that.
    compute
        The settings for reading the labelled pixels.
    crs
        The truth's coordinate system, if its file states none or a wrong one.
    where, encoding
        The rows of the truth to use, in SQL, and the encoding of a shapefile or a text table.
    offset
        Overrides a product's reflectance offset.
    """
    reading = {"where": where, "encoding": encoding}
    validate(TrainingConfig, {"path": truth_path, "field": "any", **reading})  # as `run` will
    if is_pattern(scene_path):
        scene, scene_lines = _series_entry(scene_path, offset, folder, compute)
    else:
        scene, scene_lines = _scene_entry(scene_path, offset, folder, compute)
    if offset is not None:
        scene_lines.append(f"    offset: {offset:g}")
    with concerning(truth_path):
        fields = []
        if not is_raster(truth_path):
            fields = _class_fields(_rows(read_frame(truth_path, layer, encoding, crs), **reading))
        if not (field or fields or is_raster(truth_path)):
            raise InputError(
                "has no field that looks like classes. Add one, or name it with --field."
            )
    field = field or next(iter(fields), None)
    read = partial(read_truth, truth_path, field, layer, scene=scene.placement)
    truth = read(crs, where=where, encoding=encoding)
    crs_comment = ""
    if truth.crs is None and scene.placement.crs is not None:
        crs, crs_comment = _likely_crs(truth, scene.placement)
        truth = read(crs, where=where, encoding=encoding)
    legend = Legend.from_labels(truth.labels, with_raster_legends({}, [truth]))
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

    lines = [
        "# Run it with `landclass run`; `landclass check` judges the training data first.",
        "# Paths are relative to this file.",
        "scenes:",
        *scene_lines,
        "training:",
        _line("path", relative_to(folder, truth_path), plural(len(truth.labels), "feature"), 2),
    ]
    if layer:
        lines.append(_line("layer", layer, indent=2))
    alternatives = f"or: {listing(others, 5)}" if others else ""
    lines.append(_line("field", truth.field, alternatives, indent=2))
    if crs:
        lines.append(_line("crs", crs, crs_comment, indent=2))
    lines += [_line(key, value, indent=2) for key, value in reading.items() if value]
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


def _scene_entry(
    path: str, offset: float | None, folder: Path, compute: Compute
) -> tuple[Scene, list[str]]:
    """Open one scene, and write its entry under `scenes`."""
    source = validate(SourceConfig, {"path": path, "offset": offset})
    scene = open_source(source, source.default_name, compute)
    first = _line("- path", relative_to(folder, source.path), _about(scene), indent=2)
    return scene, [first, *_band_lines(scene, source)]


def _series_entry(
    pattern: str, offset: float | None, folder: Path, compute: Compute
) -> tuple[Scene, list[str]]:
    """Open the series that a pattern matches, and write its entry under `scenes`."""
    listed = list_dates(validate(SourceConfig, {"series": pattern}))
    step = math.ceil(len(listed) / _DATES_LOOKED_AT)
    paths = [own.entry.path for own in listed[::step]]
    sources = [validate(SourceConfig, {"path": path, "offset": offset}) for path in paths]
    dates = [open_source(source, source.default_name, compute) for source in sources]
    is_plain = describe(sources[0], sources[0].default_name).plain  # a product masks itself
    mask = cloud_mask(dates, compute) if is_plain else None
    keys = {"series": pattern, "offset": offset, "mask": [mask] if mask else []}
    source = validate(SourceConfig, keys)
    about = f"{plural(len(listed), 'scene')}, {_about(dates[0])}"
    lines = [
        _line("- series", relative_to(folder, pattern), about, indent=2),
        f"    dates: [{listed[0].date}, {listed[-1].date}]   # the first and the last day to use",
        *_band_lines(dates[0], sources[0], with_masks=False),
    ]
    if mask:
        (_, band), (rule, values) = mask.items()
        lines.append(f"    mask: {{band: {_scalar(band)}, {rule}: {values}}}   # for each date")
    elif is_plain:
        lines.append("    # No band plainly marks clouds. If one does, add a 'mask'.")
    return open_source(source, source.default_name, compute), lines


def _about(scene: Scene) -> str:
    height, width = scene.grid.shape
    bands = plural(len(scene.bands), "band")
    return f"{width} x {height} pixels, {bands}, {crs_name(scene.placement.crs)}"


def _likely_crs(truth: Truth, place: Placement) -> tuple[str, str]:
    """Choose a system in which truth that states none lies on the scene, and say why."""
    assert place.crs is not None
    west, south, east, north = shapely.total_bounds(truth.shapes)
    like_degrees = west >= -180 and east <= 360 and south >= -90 and north <= 90
    height, width = place.grid.shape
    crs, reason = place.crs, "this is the scene's"
    if like_degrees and place.crs.is_projected:
        crs, reason = CRS.from_epsg(4326), "its numbers are degrees that lie on the scene"
    if like_degrees or not crs.is_geographic:
        shapes = to_pixels(shapely.get_parts(truth.shapes), crs, place)
        if shapely.intersects(shapely.box(0, 0, width, height), shapes).any():
            return crs.to_string(), f"the file states none; {reason}"
    raise InputError(
        f"{truth.name}: states no coordinate system, and its coordinates (x {west:.8g} to "
        f"{east:.8g}, y {south:.8g} to {north:.8g}) do not fit the scene, which is in "
        f"{crs_name(place.crs)}. State its own with --crs (in Python, crs=), or give --crs pixel "
        "if it was drawn on the image."
    )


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


def _rows(frame: Any, where: str | None, encoding: str | None) -> Any:
    """Keep the rows that meet `where`, since only those say which field holds classes."""
    if not where:
        return frame
    shapes = frame.geometry.name
    require_decoded(frame.attrs.get("undecoded", ()), shapes, list(frame.columns), where, encoding)
    return frame[matching(frame.drop(columns=shapes), where)]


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


def _band_lines(scene: Scene, source: SourceConfig, with_masks: bool = True) -> Iterator[str]:
    bands = list(scene.bands)
    masks = [mask[0] for note in scene.info.notes if (mask := re.search(r"mask: .*", note))]
    product = describe(source, source.default_name)
    if not product.plain or COMMON_NAMES & {band.lower() for band in bands}:
        yield f"    # Its bands: {tidy_text(listing(bands))}"
    else:
        layers = {band: opened() for band, opened in product.layers.items()}
        quality = [
            band
            for band in layers
            if any(f"band: {band}," in mask or f"band: {band!r}," in mask for mask in masks)
        ]
        renamed, comment = proposed_names(layers, stem(str(source.path)), quality)
        yield _line("bands", [renamed.get(band, band) for band in layers], comment)
    if with_masks:
        for line in masks:
            yield f"    # {tidy_text(line)}   # this band looks like a quality layer"
