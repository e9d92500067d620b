"""The viewer of a scene's report, and the links that lead to places on it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from landclass.accuracy.assessment import Assessment
from landclass.checks.places import describe_numbering, place_at
from landclass.errors import plural
from landclass.grid import Grid, crs_name
from landclass.maps.class_map import ClassMap
from landclass.models.training import Training
from landclass.report.thumbnail import Thumbnail
from landclass.report.viewer import ErrorWords, Viewer
from landclass.report.viewer_outlines import training_outlines
from landclass.scenes.files import RasterFile
from landclass.scenes.raster import Layer, RasterScene
from landclass.scenes.scene import Scene, SceneInfo
from landclass.truth.reading import Truth

#: A larger confidence.tif takes too long to read again, so the thumbnail's values stand in.
_MOST_CONFIDENCE_PIXELS = 16_000_000


class Phrase(NamedTuple):
    """A part of a sentence. With a `place`, it is a link that also turns on a `layer`."""

    text: str
    place: Mapping[str, Any] | None = None
    layer: str = ""


def scene_viewer(
    folder: Path,
    class_map: ClassMap,
    run: Mapping[str, Any],
    errors: Sequence[Mapping[str, Any]],
    words: ErrorWords,
    thumbnail: Thumbnail | None,
    training: Training | None,
) -> Viewer:
    """Gather the layers of a map whose files are in `folder`. `errors` are `named_errors`."""
    grid, check = class_map.grid, run.get("check", {})
    named = [*finding["places"] for finding in check.get("findings", ())]
    spots = [*(place for place in named if _is_on(place, grid, run["scene"])), *errors]
    return Viewer(
        {"Map": class_map},
        thumbnail,
        confidence=_confidence_file(folder, grid),
        no_confidence=_how_to_get_confidence(thumbnail),
        outlines=training_outlines(training, run["scene"], grid) if training else (),
        errors=errors,
        error_words=words,
        places=check.get("places"),
        close_ups=[(spot["x"], spot["y"]) for spot in spots],
    )


def linked_findings(run: Mapping[str, Any], grid: Grid) -> list[list[Phrase]]:
    """Cut each finding's text into phrases, so that the places on this map become links."""
    findings = []
    for finding in run.get("check", {}).get("findings", ()):
        layer = "outliers" if finding["kind"] == "unrepresented" else "training"
        phrases, rest = [], finding["text"]
        for place in finding["places"]:
            if _is_on(place, grid, run["scene"]):
                before, text, rest = rest.partition(place["text"])
                phrases += [Phrase(before), Phrase(text, place, layer)]
        findings.append([*phrases, Phrase(rest)])
    return findings


def named_errors(
    errors: Sequence[Mapping[str, Any]], tested: Truth | None, grid: Grid
) -> list[dict[str, Any]]:
    """Give an assessment's errors a `text`, and a `place` with the words for their coordinates."""
    numbering = describe_numbering(tested) if tested else {"noun": "feature id"}
    after_id = f" in {file}" if (file := numbering.get("file")) else ""
    if caution := numbering.get("caution"):
        after_id += f" ({caution})"
    named = []
    for error in errors:
        text = f"{_mistake(error)}: {numbering['noun']} {error['feature']}{after_id}"
        place = place_at(error["x"], error["y"], grid.crs)._asdict()
        named.append({**error, "text": text, "place": place})
    return named


def _mistake(error: Mapping[str, Any]) -> str:
    """Say what the map has on a polygon or point. Its wrong pixels may be of several classes."""
    reference, mapped = error["reference"], error["mapped"]
    if error["pixels"] == 1:
        return f"'{reference}' is mapped as '{mapped}'"
    how = "as" if error["wrong"] == 1 else "most often as"
    share = f"{error['wrong']:,} of {error['pixels']:,} pixels"
    return f"'{reference}' is mapped wrongly on {share}, {how} '{mapped}'"


def error_words(accuracy: Assessment | None) -> ErrorWords:
    """Name an assessment's list of errors, and say how much of all that is wrong it holds."""
    if not accuracy or not accuracy["errors"]:
        return ErrorWords()
    errors = accuracy["errors"]
    kind = "Test error" if accuracy["validation"] == "test" else "Cross-validation error"
    matrix = np.array(accuracy["matrix"])
    wrong = int(matrix.sum() - matrix.trace() + np.sum(accuracy["unclassified"]))
    is_whole = sum(error["wrong"] for error in errors) >= wrong
    if accuracy["unit"] == "polygon":
        listed = plural(len(errors), "polygon")
        if is_whole:
            return ErrorWords(kind, f"{listed} with wrong pixels")
        return ErrorWords(kind, f"the {listed} with most wrong pixels")
    # No point is worse than another, so those that are listed are merely the first.
    if is_whole:
        return ErrorWords(kind, plural(wrong, "wrong point"))
    return ErrorWords(kind, f"the first {len(errors):,} of {wrong:,} wrong points")


def _is_on(place: Mapping[str, Any], grid: Grid, scene: str) -> bool:
    """Tell whether a place is on a scene's map. One from a pool may be on another's."""
    if grid.crs is None and (place["crs"] or place["scene"] not in (None, scene)):
        return False
    if grid.crs is not None and place["crs"] != crs_name(grid.crs):
        return False
    column, row = grid.to_pixel(place["x"], place["y"])
    return bool(0 <= row < grid.shape[0] and 0 <= column < grid.shape[1])


def _confidence_file(folder: Path, grid: Grid) -> Scene | None:
    path = folder / "confidence.tif"
    if not path.exists() or grid.window.size > _MOST_CONFIDENCE_PIXELS:
        return None
    file = RasterFile(path)
    return RasterScene({"confidence": Layer(file, 0, file.nodata[0])}, SceneInfo(path.stem, ()))


def _how_to_get_confidence(thumbnail: Thumbnail | None) -> str:
    if thumbnail is None:
        return "not known from a finished map. The report of the run that made it has it."
    if thumbnail.has_probabilities:
        return "not computed for so large a map. Set 'output: {confidence: true}' to get it."
    return "not known, since this method gives no probabilities. Choose another to get it."
