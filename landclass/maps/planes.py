"""Output rasters as functions of a window, and writing them.

Classification, the warp's second pass and plain copies all offer the same few things, so one
writer serves them all.
"""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from landclass.engine.compute import Compute
from landclass.geometry.warp import Warp
from landclass.grid import Grid, Shape, Window
from landclass.outputs.geotiff import Draft, Layout
from landclass.scenes.files import RasterFile
from landclass.workflow.record import Stopwatch

Piece = dict[str, np.ndarray]  # (band, y, x) by raster name


@dataclass(eq=False)
class Planes:
    grid: Grid
    layouts: Mapping[str, Layout]

    def window_shape(self, compute: Compute) -> Shape:
        return compute.window_shape(self.grid.shape, (512, 512), 4 * self.pixel_bytes)

    def compute(self, window: Window) -> Piece:
        raise NotImplementedError

    @property
    def pixel_bytes(self) -> int:
        return sum(len(layout.bands) * layout.dtype.itemsize for layout in self.layouts.values())


class StoredPlanes(Planes):
    def __init__(self, grid: Grid, drafts: Mapping[str, Draft]) -> None:
        super().__init__(grid, {name: draft.layout for name, draft in drafts.items()})
        self.files = {name: RasterFile(draft.path) for name, draft in drafts.items()}

    def compute(self, window: Window) -> Piece:
        return {
            name: file.read(window, range(len(file.dtypes))) for name, file in self.files.items()
        }


class WarpedPlanes(Planes):
    """Every raster follows the same warp, pixel for pixel."""

    def __init__(self, source: Planes, warp: Warp) -> None:
        super().__init__(warp.target, source.layouts)
        self.source, self.warp = source, warp

    def compute(self, window: Window) -> Piece:
        piece = {
            name: np.full((len(layout.bands), *window.shape), layout.nodata, layout.dtype)
            for name, layout in self.layouts.items()
        }
        for part, needed, move in self.warp.plans(window):
            for name, values in self.source.compute(needed).items():
                piece[name][(slice(None), *part.within(window))] = move(
                    values, self.layouts[name].nodata
                )
        return piece


Measure = Callable[[Window, Piece], Any]
#: Receives what a piece holds under `ASIDE`, which is for no raster.
Aside = Callable[[Window, np.ndarray], None]
ASIDE = "aside"


def write_planes(
    planes: Planes,
    paths: Mapping[str, Path],
    compute: Compute,
    warp: Warp | None = None,
    measure: Measure | None = None,
    clock: Stopwatch | None = None,
    aside: Aside | None = None,
) -> Any:
    """Write COGs, through `warp` if given, and return the sum of `measure` over the windows."""
    clock = clock or Stopwatch()
    with ExitStack() as cleanup:
        with clock("classify"):
            drafts, total = _draft(
                planes, paths, "", compute, None if warp else measure, cleanup, aside
            )
        if warp:
            with clock("warp"):
                warped = WarpedPlanes(StoredPlanes(planes.grid, drafts), warp)
                drafts, total = _draft(warped, paths, "warped-", compute, measure, cleanup)
        with clock("write"):
            for name, draft in drafts.items():
                draft.publish(paths[name], compute.cores)
    return total


def _draft(
    planes: Planes,
    paths: Mapping[str, Path],
    prefix: str,
    compute: Compute,
    measure: Measure | None,
    cleanup: ExitStack,
    aside: Aside | None = None,
) -> tuple[dict[str, Draft], Any]:
    shape, drafts, totals = planes.window_shape(compute), {}, {}
    for name, layout in planes.layouts.items():
        drafts[name] = Draft(
            paths[name].with_name(f".{prefix}{name}.tif"), planes.grid, layout, shape
        )
        cleanup.callback(_discard, drafts[name])

    def store(window: Window, result: tuple[Piece, Any]) -> None:
        for name, values in result[0].items():
            (aside if aside and name == ASIDE else drafts[name].write)(window, values)
        totals[window] = result[1]

    windows = list(planes.grid.window.tiles(*shape))
    compute.each(
        partial(_measured, planes, measure), windows, store, "Warping" if prefix else "Mapping"
    )
    for draft in drafts.values():
        draft.finish()
    return drafts, sum(totals[window] for window in windows)  # in one order, so that it repeats


def _measured(planes: Planes, measure: Measure | None, window: Window) -> tuple[Piece, Any]:
    piece = planes.compute(window)
    return piece, measure(window, piece) if measure else 0


def _discard(draft: Draft) -> None:
    with suppress(OSError):
        draft.close()
    draft.path.unlink(missing_ok=True)
