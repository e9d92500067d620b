"""The map viewer of a page: what it shows, and how that gets into the page's own file.

A page includes `viewer.html`, which takes a `Still`. Once the page is written, `Viewer.embed` adds
the data and the script, with as much of the map's detail as the page still has room for.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from landclass._util.json_values import to_json
from landclass.engine.compute import Compute
from landclass.errors import plural
from landclass.grid import Grid
from landclass.legend import MAX_CODE, UNCLASSIFIED_COLOUR, Legend
from landclass.maps.class_map import ClassMap
from landclass.report import viewer_frame
from landclass.report.thumbnail import Thumbnail
from landclass.report.viewer_images import FULL_CONFIDENCE, as_percent, thumbnail_layers
from landclass.report.viewer_tiles import Source, size_of, tile_sources
from landclass.report.views import View, encoded
from landclass.scenes.scene import Scene

PAGE_BYTES = 14_900_000
_LEAST_ROOM = 500_000  # bytes for the map, however large the rest of the page is
_CONFIDENCE_SHARE = 0.3  # of the room
#: In this order, each needs only those before it.
_SCRIPTS = [f"viewer{job}.js" for job in ("-data", "-camera", "-drawing", "-input", "-spot", "")]
_IMPORT = re.compile(r'^import [^;]*";\n', re.MULTILINE)


class ErrorWords(NamedTuple):
    """What one listed error is called, and which of all errors the list holds."""

    kind: str = ""
    extent: str = ""


class Still(NamedTuple):
    """What `viewer.html` needs: the picture that stands in for the viewer, and its controls."""

    title: str
    picture: bytes
    #: The picture's width over its height.
    shape: float
    bar: viewer_frame.ScaleBar | None
    extent: str
    #: The title of each layer that can be turned on, by its name.
    layers: dict[str, str]


@dataclass
class Viewer:
    """What a page's viewer shows. Coordinates are those of the maps' one grid.

    Attributes
    ----------
    maps
        The class maps, by name. The first is the page's subject.
    thumbnail
        The scene's image, with any confidence.
    confidence
        A raster on the maps' grid, which takes the place of the thumbnail's confidence.
    no_confidence
        What a spot says if neither has any.
    outlines
        From `training_outlines`.
    errors
        The test errors, each with `x`, `y` and `text`.
    error_words
        What the page calls them.
    places
        Where new polygons would help most. With None, unrepresented ground is no layer.
    close_ups
        Places around which the image is to have its full resolution.
    """

    maps: Mapping[str, ClassMap]
    thumbnail: Thumbnail | None = None
    confidence: Scene | None = None
    no_confidence: str | None = None
    outlines: Sequence[Mapping[str, Any]] = ()
    errors: Sequence[Mapping[str, Any]] = ()
    error_words: ErrorWords = field(default_factory=ErrorWords)
    places: Sequence[Sequence[float]] | None = None
    close_ups: Sequence[Sequence[float]] = ()
    grid: Grid = field(init=False)

    def __post_init__(self) -> None:
        self.grid = next(iter(self.maps.values())).grid

    def still(self, title: str, image: np.ndarray, view: View) -> Still:
        """Prepare the viewer's frame. `image` is the (y, x, RGBA) map in `view`."""
        layers = {}
        if self.outlines:
            shown, count = (sum(item[key] for item in self.outlines) for key in ("shown", "count"))
            layers["training"] = "Training data"
            if shown < count:
                layers["training"] += f" ({shown:,} of {plural(count, 'shape')})"
        if self.errors:
            layers["errors"] = f"{self.error_words.kind}s ({self.error_words.extent})"
        if self.places is not None:
            layers["outliers"] = "Unrepresented ground"
        height, width = view.grid.shape
        bar, extent = viewer_frame.scale_bar(view.grid, self.grid), viewer_frame.extent(view.grid)
        return Still(title, encoded(image), width / height, bar, extent, layers)

    def embed(self, path: Path, compute: Compute) -> None:
        """Add the data and the script to a written page, which then has at most `PAGE_BYTES`."""
        data: dict[str, Any] = viewer_frame.geography(self.grid)
        data |= {
            "outlines": self.outlines,
            "errors": [self._located(error) for error in self.errors],
            "errorKind": self.error_words.kind,
            "places": [self.grid.to_pixel(*np.array(place)) for place in self.places or ()],
            "noConfidence": self.no_confidence,
            "pictures": [],
        }
        if self.thumbnail:
            data |= thumbnail_layers(self.thumbnail, self.grid, self.close_ups)
        if self.confidence:
            data["confidence"] = None
        data["maps"] = [
            {"name": name, "classes": _classes(item.legend)} for name, item in self.maps.items()
        ]

        script = f'<script type="module">\n{_script()}</script>\n'
        room = PAGE_BYTES - path.stat().st_size - len(script) - len(_as_script(data))
        room = max(room, _LEAST_ROOM)
        if self.confidence:
            source = Source(self.confidence, as_percent, FULL_CONFIDENCE)
            (raster,) = tile_sources([source], _CONFIDENCE_SHARE * room, compute)
            data["confidence"] = raster | {"exact": True}
            room -= size_of(raster)
        rasters = tile_sources([_source(item) for item in self.maps.values()], room, compute)
        for entry, raster in zip(data["maps"], rasters):
            entry["raster"] = raster
        data["detail"] = self._detail(data)

        start, end, rest = path.read_bytes().rpartition(b"</body>")
        with path.open("wb") as page:
            page.writelines([start, _as_script(data).encode(), script.encode(), end, rest])

    def _located(self, error: Mapping[str, Any]) -> dict[str, Any]:
        column, row = self.grid.to_pixel(error["x"], error["y"])
        return {"column": column, "row": row, "text": error["text"]}

    def _detail(self, data: Mapping[str, Any]) -> str:
        """Say which layers have less than the full resolution."""
        sentences = ["The map is at full resolution."]
        if (step := _step(data["maps"][0]["raster"])) > 1:
            sentences = [
                f"The map is not at full resolution: this page has room for {_one_in(step)}, and "
                "a spot reads the nearest of those. The GeoTIFF has them all."
            ]
        if self.thumbnail:
            sentence = f"The image shows {', '.join(self.thumbnail.bands)}"
            if (step := max(data["pictures"][0]["step"], self.thumbnail.step)) > 1:
                sentence += f", at {_one_in(step)}"
            if len(data["pictures"]) > 1:
                sentence += ", and in full around the first findings"
            sentences.append(f"{sentence}.")
        confidence = data.get("confidence")
        if confidence and (_step(confidence) > 1 or not confidence["exact"]):
            sentences.append(
                "Confidence is held for only some pixels. With 'output: {confidence: true}', "
                "confidence.tif has them all."
            )
        return " ".join(sentences)


def _step(raster: Mapping[str, Any]) -> int:
    return int(raster["levels"][0]["step"])


def _one_in(step: int) -> str:
    return f"one pixel in {step} × {step}"


def _classes(legend: Legend) -> list[dict[str, Any]]:
    """List what each legend position means, but for the last, which is nodata."""
    classes = [{"name": item.name, "code": item.code, "colour": item.colour} for item in legend]
    rejected = {"name": "unclassified", "code": legend.unclassified, "colour": UNCLASSIFIED_COLOUR}
    return [*classes, rejected]


def _source(class_map: ClassMap) -> Source:
    """Read a map as legend positions, which need fewer bits than its codes."""
    values = class_map.legend.values
    nodata = len(values) - 1
    table = np.full(MAX_CODE + 2, nodata, np.min_scalar_type(nodata))
    table[values] = np.arange(len(values))
    return Source(class_map.source, partial(_look_up, table), nodata)


def _look_up(table: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Look up float codes. NaN takes the table's last entry."""
    return table.take(np.fmin(codes, np.float32(len(table) - 1)).astype(np.intp))


def _as_script(data: Mapping[str, Any]) -> str:
    """Write data as JSON in which no text of a user's can end the script element."""
    text = json.dumps(to_json(data), separators=(",", ":")).replace("<", "\\u003c")
    return f'<script type="application/json" id="viewer-data">{text}</script>\n'


def _script() -> str:
    """Join the viewer's modules into one, since a page that stands alone can import nothing."""
    folder = files("landclass.report") / "templates"
    return "".join(_IMPORT.sub("", (folder / name).read_text("utf-8")) for name in _SCRIPTS)
