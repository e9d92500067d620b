"""Gathering the pictures and figures of `report.html`."""

import datetime
import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
lazy from matplotlib import colormaps

from landclass._util.json_values import to_json
from landclass._util.paths import relative_to
from landclass.accuracy.assessment import Assessment
from landclass.config.document import as_yaml
from landclass.engine.compute import Compute
from landclass.features import pixel_planes
from landclass.legend import Legend
from landclass.maps.class_map import ClassMap
from landclass.models.table import Table
from landclass.models.training import Training
from landclass.report import spectra
from landclass.report.canvas import as_svg
from landclass.report.map_picture import map_picture
from landclass.report.pages import write_page
from landclass.report.profiles import profiles
from landclass.report.residuals import residual_picture
from landclass.report.scene_viewer import error_words, linked_findings, named_errors, scene_viewer
from landclass.report.thumbnail import Thumbnail
from landclass.report.verdict import scene_verdict
from landclass.report.views import View, class_colours, encoded, stretched
from landclass.truth.reading import Truth

_MOST_HISTOGRAMS = 6
_SMALL_SIDE = 600  # pixels, of the maps below the viewer


def write_report(
    folder: Path,
    home: Path,
    class_map: ClassMap,
    record: Mapping[str, Any],
    accuracy: Assessment | None,
    compute: Compute,
    tested: Truth | None = None,
    thumbnail: Thumbnail | None = None,
    training: Training | None = None,
    picture: bool = True,
    under_index: bool = False,
) -> None:
    """Write `report.html` and, with `picture`, `map.png`. Sections without data are left out.

    `home` is where the files will end up. Paths are given from there, since reports get published.
    `tested` is the truth on which the accuracy was measured.
    """
    assert class_map.path is not None
    grid, legend = class_map.grid, class_map.legend
    view, run = View(grid), to_json(record)
    classes = class_colours(view.read(class_map.path), legend)
    if picture:
        pixels = np.array([entry["pixels"] for entry in run["mapped"]])
        (folder / "map.png").write_bytes(map_picture(classes, view, legend, pixels, run["scene"]))
    errors = named_errors(accuracy["errors"] if accuracy else [], tested, grid)
    words = error_words(accuracy)
    viewer = scene_viewer(folder, class_map, run, errors, words, thumbnail, training)
    still = viewer.still("The class map", classes, view)

    view = View(grid, _SMALL_SIDE)
    images: dict[str, Any] = {"classes": encoded(class_colours(view.read(class_map.path), legend))}
    if thumbnail:
        planes = view.place(
            np.vstack([thumbnail.colours, [thumbnail.outliers]]), thumbnail.placement
        )
        images["composite"] = encoded(stretched(planes[:3]))
        images["outliers"] = encoded(
            (planes[3] == 1)[..., None] * np.array([255, 0, 200, 220], np.uint8)
        )
        if fit := run["control_points"]:
            shape = (thumbnail.placement.image or grid).shape
            with as_svg():
                images["residuals"] = residual_picture(fit, shape)
    if (folder / "confidence.tif").exists():
        images["confidence"] = encoded(
            colormaps["viridis"](view.read(folder / "confidence.tif"), bytes=True)
        )
    season, clear, courses = run.get("season"), None, []
    if season:
        clear = _clear_counts(view.read(folder / "clear.tif"), len(season["dates"]))
    if season and training:
        starts = [datetime.date.fromisoformat(start) for start in season["starts"]]
        table = training.table.only(pixel_planes(training.learner.features))
        with as_svg():
            courses = profiles(_groups(table, legend), table.planes, starts)
    write_page(
        folder / "report.html",
        "report.html",
        under_index,
        verdict=scene_verdict(run, accuracy),
        run=run,
        accuracy=accuracy,
        images=images,
        frame=view.grid.shape,
        viewer=still,
        findings=linked_findings(run, grid),
        errors=list(zip(errors, view.fractions([(error["x"], error["y"]) for error in errors]))),
        error_words=words,
        places=view.fractions(run.get("check", {}).get("places", [])),
        spectra=training and _spectra(training.spectra, legend, run["check"]),
        clear=clear,
        profiles=courses,
        trained=training and [legend.classes[at] for at in np.unique(training.table.label)],
        settings=as_yaml(relative_to(home, run["config"])),
    )
    viewer.embed(folder / "report.html", compute)


def _clear_counts(counts: np.ndarray, dates: int) -> dict[str, Any]:
    """Colour a view of `clear.tif`, from none to all of the dates, and sum it up."""
    counts = np.where(counts <= dates, counts, np.nan)  # beyond lies its nodata value
    seen = counts[counts > 0]
    least, usual, most = np.percentile(seen, (0, 50, 100)) if seen.size else (0, 0, 0)
    image = encoded(colormaps["viridis"](counts / dates, bytes=True))
    return {"image": image, "least": int(least), "usual": int(usual), "most": int(most)}


def _groups(table: Table, legend: Legend) -> spectra.Groups:
    return [(legend.classes[at], table.values[table.label == at]) for at in np.unique(table.label)]


@as_svg()
def _spectra(table: Table, legend: Legend, check: Mapping[str, Any]) -> dict[str, Any]:
    features, groups = list(table.planes), _groups(table, legend)
    hardest = [*dict.fromkeys([*pair["classes"] for pair in check.get("separability", ())])]
    few = [
        group
        for group in groups
        if group[0].name not in hardest[spectra.MOST_CLASSES :]
        and (group[0].name in hardest or not hardest)
    ]
    best = [*subset["features"] for subset in check.get("subsets", ())]
    ranked = [features.index(name) for name in dict.fromkeys([*best, *features])]
    return {
        "signatures": spectra.signatures(groups, features),
        "all_shown": len(few) == len(groups),
        "histograms": [
            (features[at], spectra.histogram(few, at, features[at]))
            for at in sorted(ranked[:_MOST_HISTOGRAMS])
        ],
        "scatters": [
            (names := [features[at] for at in pair], spectra.scatter(few, pair, names))
            for pair in itertools.combinations(sorted(ranked[:3]), 2)
        ],
    }
