"""Writing any scene as Cloud-Optimized GeoTIFFs, and summing it up on the way."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from landclass._util.jit import compiled
from landclass._util.stopwatch import Stopwatch
from landclass.engine.compute import Compute
from landclass.grid import Window
from landclass.outputs.geotiff import Draft, Layout
from landclass.scenes.files import RasterFile
from landclass.scenes.raster import Layer, RasterScene
from landclass.scenes.scene import Reader, Scene, SceneInfo

#: The files to write. Each takes as many of the scene's bands as its layout has, in order.
type Rasters = Mapping[Path, Layout]

_BUNDLE_BYTES = 2 << 20  # of results
_LEAST_TASKS_PER_CORE = 32  # so that the last one leaves the other cores little to wait for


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

    On the `stopwatch`, computing the pixels counts as `stage` and compressing them as "write".
    """
    stopwatch = stopwatch or Stopwatch()
    with ExitStack() as cleanup:
        with stopwatch(stage):
            drafts = _new_drafts(scene, rasters, compute, cleanup, to_publish=True)
            results = _fill(scene, drafts, compute, reducers)
        with stopwatch("write"):
            for path, draft in zip(rasters, drafts):
                draft.publish(path, compute.cores)
    return results


@contextmanager
def computed_once(
    scene: Scene, rasters: Rasters, compute: Compute, reducers: Sequence[Reducer] = ()
) -> Iterator[tuple[Scene, list[Any]]]:
    """Keep an expensive scene in temporary files beside `rasters`, for reading it many times.

    Yields the scene as read from those files, and the result of each reducer.
    """
    with ExitStack() as cleanup:
        drafts = _new_drafts(scene, rasters, compute, cleanup, to_publish=False)
        results = _fill(scene, drafts, compute, reducers)
        layers = []
        for draft in drafts:
            file = RasterFile(draft.path)
            layers += [Layer(file, number, nodata) for number, nodata in enumerate(file.nodata)]
        stored = RasterScene(dict(zip(scene.bands, layers)), SceneInfo(scene.info.name, ()))
        yield stored.at(scene.placement), results


def _new_drafts(
    scene: Scene, rasters: Rasters, compute: Compute, cleanup: ExitStack, to_publish: bool
) -> list[Draft]:
    drafts, shape = [], scene.window_shape(compute)
    purpose = "draft" if to_publish else "unwarped"
    for path, layout in rasters.items():
        hidden = path.with_name(f".{purpose}-{path.stem}.tif")
        draft = Draft(hidden, scene.grid, layout, shape, to_publish)
        cleanup.callback(_discard, draft)
        drafts.append(draft)
    return drafts


def _discard(draft: Draft) -> None:
    with suppress(OSError):
        draft.close()
    # After a failure, a worker process may still be reading it. It then goes with its folder.
    with suppress(OSError):
        draft.remove()


def _fill(
    scene: Scene, drafts: Sequence[Draft], compute: Compute, reducers: Sequence[Reducer]
) -> list[Any]:
    measured: dict[Window, list[Any]] = {}

    def store(bundle: list[Window], results: list[tuple[list[np.ndarray], list[Any]]]) -> None:
        for window, result in zip(bundle, results):
            stored, measured[window] = result
            for draft, values in zip(drafts, stored):
                draft.write(window, values)

    layouts, windows = [draft.layout for draft in drafts], scene.windows(compute)
    make_piece = partial(_make_piece, scene, layouts, [reducer.measure for reducer in reducers])
    bundles = _bundles(windows, layouts, compute.cores)
    compute.each(partial(_for_each, make_piece), bundles, store, "Mapping")
    for draft in drafts:
        draft.finish()
    return [
        reducer.combine([measured[window][at] for window in windows])
        for at, reducer in enumerate(reducers)
    ]


def _bundles(windows: list[Window], layouts: Sequence[Layout], cores: int) -> list[list[Window]]:
    """Group small windows, so that fewer tasks have to be started."""
    pixel_bytes = sum(len(layout.bands) * layout.dtype.itemsize for layout in layouts)
    fitting = _BUNDLE_BYTES // (windows[0].size * pixel_bytes)
    size = max(min(fitting, len(windows) // (_LEAST_TASKS_PER_CORE * cores)), 1)
    return [windows[start : start + size] for start in range(0, len(windows), size)]


def _for_each(function: Callable[[Window], Any], windows: list[Window]) -> list[Any]:
    return [function(window) for window in windows]


def _make_piece(
    scene: Scene,
    layouts: Sequence[Layout],
    measures: Sequence[Callable[[Piece], Any]],
    window: Window,
) -> tuple[list[np.ndarray], list[Any]]:
    read = scene.load(window, scene.bands)
    by_file = np.split(read(window), np.cumsum([len(layout.bands) for layout in layouts]))
    stored = [as_stored(values, layout) for values, layout in zip(by_file, layouts)]
    return stored, [measure(Piece(window, stored, read)) for measure in measures]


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
