"""Drawing a stratified random sample of a map."""

import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
lazy import geopandas
lazy import pyogrio
lazy from pyogrio.errors import DataSourceError

from landclass.accuracy.design import allocate, sample_size
from landclass.config.schema import SampleConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError, choices, plural
from landclass.grid import Window
from landclass.legend import as_label
from landclass.maps.class_map import ClassMap
from landclass.outputs.overwriting import SAMPLE
from landclass.outputs.staging import staged
lazy from landclass.outputs.destinations import require_free

#: What a sample file holds besides `label`. The names fit a shapefile too.
DESIGN_FIELDS = "design", "stratum", "stratum_px", "stratum_ha", "total_px"
MAX_POINTS = 1_000_000
_CELL = 512, 4096  # fixed, so that a seed means the same points on any machine
_EXPECTED = 0.8  # the user's accuracy that is assumed of a class
_USUAL_MINIMUM = 50  # points in each stratum


def draw_sample(
    class_map: ClassMap, options: SampleConfig, path: Path | None, compute: Compute
) -> Any:
    """Draw a stratified random sample of a map's pixels, for someone to label.

    Parameters
    ----------
    class_map
        The map. Each class is a stratum, and so are its unclassified pixels.
    options
        The sample's size, its allocation to the strata and the seed.
    path
        A GeoPackage to write the sample to, if any.
    compute
        The settings for reading the map. They do not change which points are drawn.

    Returns
    -------
    geopandas.GeoDataFrame
        Pixel centres in random order, with an empty `label` and the `DESIGN_FIELDS`.
    """
    legend = class_map.legend
    grid = class_map.grid
    coverage = class_map.coverage(compute)
    stratum_count = len(legend) + 1  # the classes and the unclassified pixels, but not nodata
    pixels = coverage.pixels[:stratum_count]
    points = _allocation(pixels, class_map, options)
    rng = np.random.default_rng(options.seed)
    cells = list(grid.window.tiles(*_CELL))
    counts = np.array(compute.map(partial(_count, class_map), cells, "Counting classes"))
    wanted: dict[Window, list[tuple[int, np.ndarray]]] = {}
    for stratum in np.flatnonzero(points).tolist():
        # A pixel's rank is its place among those of its stratum, counted cell by cell.
        ranks = np.sort(rng.choice(pixels[stratum], points[stratum], replace=False))
        ends = counts[:, stratum].cumsum()
        starts = ends - counts[:, stratum]
        ranks_by_cell = np.split(ranks, np.searchsorted(ranks, ends))
        for cell, start, cell_ranks in zip(cells, starts, ranks_by_cell):
            if len(cell_ranks):
                wanted.setdefault(cell, []).append((stratum, cell_ranks - start))
    found = compute.map(partial(_find, class_map), list(wanted.items()), "Drawing points")
    rows, columns, strata = rng.permutation(np.vstack(found)).T
    design = (
        "stratified",
        legend.values[strata].astype(int),
        pixels[strata],
        coverage.hectares[strata],
        pixels.sum(),
    )
    table = geopandas.GeoDataFrame(
        {"label": [""] * len(rows), **dict(zip(DESIGN_FIELDS, design))},
        geometry=geopandas.points_from_xy(*grid.to_map(columns + 0.5, rows + 0.5)),
        crs=grid.crs and grid.crs.to_wkt(),
    )
    if path is not None:
        with (
            staged(path.parent, class_map.info.sources) as stage,
            warnings.catch_warnings(action="ignore"),
        ):
            table.to_file(stage / path.name, driver="GPKG")
    return table


def _allocation(pixels: np.ndarray, class_map: ClassMap, options: SampleConfig) -> np.ndarray:
    """Decide how many points each stratum gets, from the `pixels` that each has."""
    legend, given = class_map.legend, options.expected
    expected = np.full(len(pixels), given if isinstance(given, float) else _EXPECTED)
    if isinstance(given, dict):
        for name, share in given.items():
            position = legend.position(as_label(name))
            if position is None:
                raise InputError(
                    f"expected: '{name}' is no class of the map. {choices(name, legend.names)}"
                )
            expected[position] = share
    total = options.size or sample_size(pixels, expected, options.target_se)
    strata = int(np.count_nonzero(pixels))
    if options.minimum:
        minimum = options.minimum
    elif options.size:
        half_an_equal_share = total // (2 * strata)
        minimum = min(_USUAL_MINIMUM, max(half_an_equal_share, 2))
    else:
        minimum = _USUAL_MINIMUM
    needed = np.minimum(minimum, pixels).sum()
    if options.size and options.size < needed:
        raise InputError(
            f"{plural(options.size, 'point')} cannot give each of {strata} classes {minimum}. "
            f"Raise 'size' to {needed}, or lower 'minimum'."
        )
    points = allocate(total, pixels, expected, options.allocation, minimum)
    if points.sum() > MAX_POINTS:
        raise InputError(
            f"the sample would hold {points.sum():,} points, and the limit is {MAX_POINTS:,}. Ask "
            "for fewer."
        )
    return points


def require_sample_free(path: Path, inputs: Sequence[str], force: bool) -> None:
    """Raise an `InputError` unless a new sample may be written to `path`.

    A sample that nobody has labelled may be replaced. One with labels never is, even with `force`.
    """
    layers = _tables(path)
    samples = [table for table in layers if {"stratum", "stratum_px"} <= set(table.columns)]
    for table in samples:
        # Labels may have been entered in a column of the user's own.
        entered = table.drop(columns=list(DESIGN_FIELDS), errors="ignore")
        if (entered.notna() & (entered != "")).any(axis=None):
            raise InputError(
                f"{path}: is no unlabelled sample, and labels are never overwritten. "
                "Choose another name."
            )
    untouched = len(samples) == len(layers) == 1
    require_free({path: SAMPLE}, inputs, force or untouched)


def _tables(path: Path) -> list[Any]:
    """Read the attribute table of each layer, if the file is a GeoPackage."""
    if not path.is_file() or path.suffix.lower() not in SAMPLE.extensions:
        return []
    try:
        names = [name for name, _ in pyogrio.list_layers(path)]
    except DataSourceError:
        return []
    return [pyogrio.read_dataframe(path, layer=name, read_geometry=False) for name in names]


def _positions(class_map: ClassMap, cell: Window) -> np.ndarray:
    return class_map.positions(class_map.read(cell)).ravel()


def _count(class_map: ClassMap, cell: Window) -> np.ndarray:
    return np.bincount(_positions(class_map, cell), minlength=len(class_map.legend) + 2)


def _find(class_map: ClassMap, item: tuple[Window, Sequence[tuple[int, np.ndarray]]]) -> np.ndarray:
    """Find the pixels of the given ranks in a cell, as (points, 3) row, column and stratum."""
    cell, wanted = item
    positions = _positions(class_map, cell)
    at = np.concatenate([np.flatnonzero(positions == stratum)[ranks] for stratum, ranks in wanted])
    rows, columns = np.divmod(at, cell.shape[1])
    return np.column_stack([rows + cell.top, columns + cell.left, positions[at]])
