"""Writing a class map, with its sidecars and extra rasters."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from landclass._util.stopwatch import Stopwatch
from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.grid import Grid
from landclass.maps.class_map import ClassMap
from landclass.maps.coverage import coverage_reducer
from landclass.outputs.layout import Layout
from landclass.outputs.overwriting import EXTRA_TAG
from landclass.outputs.sidecars import write_sidecars
from landclass.outputs.staging import staged
from landclass.outputs.writer import Piece, Reducer, computed_once, write_scene
from landclass.scenes.stages import on_grid

_NO_COUNT, _NO_PERCENT = 65535, 255


def write_map(
    class_map: ClassMap,
    grid: Grid,
    path: Path,
    compute: Compute,
    reducers: Sequence[Reducer] = (),
    stopwatch: Stopwatch | None = None,
    percent: bool = False,
) -> tuple[ClassMap, list[Any]]:
    """Write a map on `grid`, into a folder that nobody else sees yet. Its extras go beside it.

    With `percent`, probabilities are stored as whole percents.

    Returns
    -------
    written
        The map as read from its file.
    results
        Those of the `reducers`, which see the map on its own pixels, before any warp.
    """
    stopwatch = stopwatch or Stopwatch()
    rasters = {path: class_map.layout}
    for extra, titles in class_map.extras.items():
        rasters[extra_path(path, extra)] = extra_layout(extra, titles, percent)
    counting = coverage_reducer(class_map.legend, grid)

    if on_grid(class_map, grid) is class_map:
        coverage, *results = write_scene(
            class_map, rasters, compute, [counting, *reducers], stopwatch
        )
        has_gaps = coverage.pixels[-1] > 0
    else:
        finding_gaps = Reducer(partial(_holds, class_map.legend.nodata), any)
        # The windows of a warp overlap on the source, whose pixels would be classified twice.
        with ExitStack() as cleanup:
            with stopwatch("classify"):
                unwarped = computed_once(class_map, rasters, compute, [finding_gaps, *reducers])
                stored, (has_gaps, *results) = cleanup.enter_context(unwarped)
            warped = on_grid(stored, grid)
            rasters = {file: replace(layout, gain=1) for file, layout in rasters.items()}
            (coverage,) = write_scene(warped, rasters, compute, [counting], stopwatch, "warp")

    if coverage.is_empty:
        raise InputError(
            "the map would hold no valid pixel. Check 'nodata', the masks and the output grid."
        )
    write_sidecars(path, class_map.legend, coverage.pixels)
    written = ClassMap.open(path, compute, coverage)
    written.may_have_gaps = has_gaps
    return written, results


def extra_layout(extra: str, titles: Sequence[str], percent: bool) -> Layout:
    """Tell how one of a map's extra rasters is stored."""
    floats = Layout(titles, np.dtype(np.float32), np.nan, tags={EXTRA_TAG: extra})
    if extra == "clear":  # a count, of which 0 is a true value
        return replace(floats, dtype=np.dtype(np.uint16), nodata=_NO_COUNT)
    if extra != "probabilities":
        return floats
    layout = replace(floats, saturates=True)
    if not percent:
        return layout
    units = {"units": ["%"] * len(titles)}
    return replace(layout, dtype=np.dtype(np.uint8), nodata=_NO_PERCENT, gain=100, properties=units)


def _holds(code: int, piece: Piece) -> bool:
    return bool((piece.stored[0] == code).any())


def extra_path(path: Path, extra: str) -> Path:
    """Name a map's extra raster: confidence.tif for classes.tif, m_confidence.tif for m.tif."""
    prefix = "" if path.stem == "classes" else f"{path.stem}_"
    return path.with_name(f"{prefix}{extra}.tif")


def save_map(
    class_map: ClassMap,
    grid: Grid,
    path: Path,
    inputs: Sequence[str],
    compute: Compute,
    percent: bool = False,
) -> ClassMap:
    """Write a map whole or not at all, to a place that `require_free` has passed."""
    with staged(path.parent, inputs) as stage:
        staged_map, _ = write_map(class_map, grid, stage / path.name, compute, percent=percent)
    written = ClassMap.open(path, compute, staged_map.coverage(compute))
    written.may_have_gaps = staged_map.may_have_gaps
    return written
