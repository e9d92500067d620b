"""Writing any scene as Cloud-Optimized GeoTIFFs, and summing it up on the way."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from landclass._util.jit import compiled
from landclass._util.scratch import TemporaryFolder
from landclass._util.stopwatch import Stopwatch
from landclass.engine.compute import Compute, for_each
from landclass.grid import Window
from landclass.outputs.draft import Draft
from landclass.outputs.layout import Layout
from landclass.outputs.tiles import Cuttings, Tiler
from landclass.scenes.files import RasterFile
from landclass.scenes.raster import Layer, RasterScene
from landclass.scenes.scene import Reader, Scene, SceneInfo

#: The files to write. Each takes as many of the scene's bands as its layout has, in order.
type Rasters = Mapping[Path, Layout]

_BUNDLE_BYTES = 2 << 20  # of results


class Piece(NamedTuple):
    """One window on its way to the files, with the reader that gave it."""

    window: Window
    #: For each file, the (band, y, x) values as they will be stored.
    stored: list[np.ndarray]
    read: Reader


class Reducer(NamedTuple):
    """Sums up a scene while it is written, so that it need not be read again."""

    #: Runs on a worker, and returns something small.
    measure: Callable[[Piece], Any]
    #: Gets what was measured in all windows, always in the same order.
    combine: Callable[[list[Any]], Any]


def write_scene(
    scene: Scene,
    rasters: Rasters,
    compute: Compute,
    reducers: Sequence[Reducer] = (),
    stopwatch: Stopwatch | None = None,
    stage: str = "classify",
) -> list[Any]:
    """Write a scene window by window, and return the result of each reducer.

    On the `stopwatch`, the pass over the windows counts as `stage`, and the rest as "write".
    """
    stopwatch, piece = stopwatch or Stopwatch(), scene.window_shape(compute)
    with ExitStack() as cleanup:
        with stopwatch(stage):
            drafts = []
            for path, layout in rasters.items():
                tiler = Tiler(scene.grid.shape, layout, piece)
                drafts.append(Draft(path, scene.grid, tiler, compute.cores))
                cleanup.callback(drafts[-1].close)
            results = _fill(scene, drafts, compute, reducers)
        with stopwatch("write"):
            for draft in drafts:
                draft.publish()
    return results


@contextmanager
def computed_once(
    scene: Scene, rasters: Rasters, compute: Compute, reducers: Sequence[Reducer] = ()
) -> Iterator[tuple[Scene, list[Any]]]:
    """Keep an expensive scene in temporary files beside `rasters`, for reading it many times.

    Yields the scene as read from those files, and the result of each reducer.
    """
    with TemporaryFolder(next(iter(rasters)).parent) as folder:
        kept = {folder / path.name: replace(own, temporary=True) for path, own in rasters.items()}
        results = write_scene(scene, kept, compute, reducers)
        layers = []
        for file in map(RasterFile, kept):
            layers += [Layer(file, number, nodata) for number, nodata in enumerate(file.nodata)]
        stored = RasterScene(dict(zip(scene.bands, layers)), SceneInfo(scene.info.name, ()))
        yield stored.at(scene.placement), results


def _fill(
    scene: Scene, drafts: Sequence[Draft], compute: Compute, reducers: Sequence[Reducer]
) -> list[Any]:
    measured: dict[Window, list[Any]] = {}

    def store(bundle: Sequence[Window], results: list[tuple[list[Cuttings], list[Any]]]) -> None:
        for window, result in zip(bundle, results):
            by_file, measured[window] = result
            for draft, cuttings in zip(drafts, by_file):
                draft.add(cuttings)

    tilers, windows = [draft.tiler for draft in drafts], scene.windows(compute)
    make_piece = partial(_make_piece, scene, tilers, [reducer.measure for reducer in reducers])
    window_bytes = windows[0].size * sum(tiler.layout.pixel_bytes for tiler in tilers)
    bundles = compute.bundled(windows, most=_BUNDLE_BYTES // window_bytes)
    compute.each(partial(for_each, make_piece), bundles, store, "Mapping")
    return [
        reducer.combine([measured[window][at] for window in windows])
        for at, reducer in enumerate(reducers)
    ]


def _make_piece(
    scene: Scene,
    tilers: Sequence[Tiler],
    measures: Sequence[Callable[[Piece], Any]],
    window: Window,
) -> tuple[list[Cuttings], list[Any]]:
    read, layouts = scene.load(window, scene.bands), [tiler.layout for tiler in tilers]
    by_file = np.split(read(window), np.cumsum([len(layout.bands) for layout in layouts]))
    stored = [as_stored(values, layout) for values, layout in zip(by_file, layouts)]
    cuttings = [tiler.cut(window, values) for tiler, values in zip(tilers, stored)]
    return cuttings, [measure(Piece(window, stored, read)) for measure in measures]


def as_stored(values: np.ndarray, layout: Layout) -> np.ndarray:
    """Turn floats (band, y, x) with NaN for gaps into a layout's type and nodata value.

    If the layout has no nodata value, a last plane is added that is 1 where all bands are valid.
    """
    if layout.dtype.kind == "f":
        if layout.gain != 1:
            values = values * layout.gain
        if layout.nodata is not None and not np.isnan(layout.nodata):
            values = np.where(np.isnan(values), layout.nodata, values)
        stored = values.astype(layout.dtype, copy=False)
    else:
        limits, fill = np.iinfo(layout.dtype), layout.nodata or 0
        instead = fill  # of a valid pixel that rounds to the nodata value
        if layout.nodata is not None:
            instead = fill + 1 if fill < limits.max else fill - 1
        rule = np.array([layout.gain, limits.min, limits.max, fill, instead], values.dtype)
        stored = np.empty(values.shape, layout.dtype)
        _round(np.ascontiguousarray(values).reshape(-1), rule, stored.reshape(-1))
    if layout.nodata is None:
        valid = ~np.isnan(values).any(axis=0, keepdims=True)
        return np.concatenate([stored, valid.astype(layout.dtype)])
    return stored


@compiled
def _round(values: np.ndarray, rule: np.ndarray, out: np.ndarray) -> None:
    gain, low, high, fill, instead = rule
    for at in range(len(values)):
        value = np.rint(gain * values[at])
        value = low if value < low else value
        value = high if value > high else value
        value = instead if value == fill else value
        out[at] = fill if np.isnan(value) else value
