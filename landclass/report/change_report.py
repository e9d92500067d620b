"""The page that `change` writes, and the sentences that it shares with the terminal."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine

from landclass._util.notes import cautions
from landclass._util.wording import number, percent, small_percent
from landclass.engine.compute import Compute
from landclass.errors import plural
from landclass.geometry.placement import Placement
from landclass.grid import Grid, compose
from landclass.legend import Legend
from landclass.maps.change.crossing import NO_CLASS, Crossing
from landclass.maps.class_map import ClassMap
from landclass.report import change_tables
from landclass.report.caveats import from_warnings
from landclass.report.change_flow import flow_diagram
from landclass.report.pages import write_page
from landclass.report.viewer import Viewer
from landclass.report.views import View, class_colours, encoded

_PICTURE_SIDE = 700  # pixels


def ground_size(size: Mapping[str, Any]) -> str:
    """Write a size in hectares, or in pixels if the maps have no coordinate system."""
    if size["hectares"] is None:
        return plural(size["pixels"], "pixel")
    return f"{number(size['hectares'], 1)} ha"


def change_summary(figures: Mapping[str, Any]) -> list[str]:
    """Say how much changed in a `change.json`, and how far that figure can be trusted."""
    first, last, changed = figures["maps"][0], figures["maps"][-1], figures["changed"]
    sentences = [
        f"{small_percent(changed['share'])} of the ground that all maps cover changed class: "
        f"{ground_size(changed)} of {ground_size(figures['compared'])}."
    ]
    if where := figures["where"]:
        sentences.append(
            f"The maps differ on another {ground_size(where['rejected'])}, where {where['name']} "
            f"shows no spectral change. That ground keeps its class from {first['name']}."
        )
    if explained := figures["explained_by_error"]:
        share = explained["share_of_difference"]
        part = "all" if share == 1 else percent(share, 0)
        sentence = (
            f"With overall accuracies of {percent(first['accuracy'])} and "
            f"{percent(last['accuracy'])}, errors alone could make the maps differ on up to "
            f"{percent(explained['share_of_ground'])} of the ground."
        )
        if share:
            sentence += f" That could explain {part} of the difference between them."
        sentences.append(sentence)
    else:
        sentences.append(
            "An error in either map shows as change. To see how much that could explain, give the "
            "maps' overall accuracies with --accuracy."
        )
    sentences.append(
        "These areas are counts of map pixels, errors included. For error-adjusted areas with "
        "intervals, run 'landclass sample' on change.tif, label the points, and run "
        "'landclass assess'."
    )
    return sentences


def write_change_report(
    path: Path,
    figures: Mapping[str, Any],
    crossing: Crossing,
    change_map: ClassMap,
    ends: Sequence[ClassMap],
    legend: Legend,
    compute: Compute,
    under_index: bool = False,
    inherited: Sequence[str] = (),
) -> None:
    """Write the report on a `change.json`, whose maps share `legend`.

    `ends` are the first and the last map, on the grid of the `change_map`.
    `inherited` holds the warnings about the maps themselves, which a batch knows.
    """
    warnings = cautions(figures["notes"])
    has_area = figures["compared"]["hectares"] is not None
    measure = "hectares" if has_area else "pixels"
    flow = flow_diagram(
        [np.array(step[measure]) for step in figures["steps"]],
        legend.names,
        [entry["date"] or entry["name"] for entry in figures["maps"]],
    )

    grid, (before, after) = change_map.grid, ends
    viewer = Viewer({"Change": change_map, "Before": before, "After": after})
    codes = np.full(NO_CLASS + 1, legend.nodata)
    codes[: len(legend)] = [item.code for item in legend]
    thumbnails = np.stack([*codes[crossing.thumbnails], crossing.change_thumbnail])
    small = Grid(
        crossing.change_thumbnail.shape,
        compose(grid.transform, Affine.scale(crossing.thumbnail_step)),
        grid.crs,
    )
    view = View(grid, _PICTURE_SIDE)
    *maps, change = view.place(thumbnails, Placement(small))
    write_page(
        path,
        "change.html",
        under_index,
        caveats=from_warnings([*warnings, *inherited]),
        remarks=[note for note in figures["notes"] if note not in warnings],
        tables=change_tables,
        figures=figures,
        summary=change_summary(figures),
        measure=measure,
        unit=change_tables.UNITS[measure],
        digits=change_tables.DIGITS[measure],
        shape=change.shape[1] / change.shape[0],
        pictures=[encoded(class_colours(values, legend)) for values in maps],
        viewer=viewer.still("The change map", class_colours(change, change_map.legend), view),
        flow=flow,
    )
    viewer.embed(path, compute)
