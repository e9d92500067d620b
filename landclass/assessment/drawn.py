"""The points of a probability sample that say nothing about a map's classes, yet set the weights.

How many of a stratum's points fall off the map tells how much of the stratum does. That needs no
label, so unlabelled and ignored points count for it too.
"""

from typing import Any

import numpy as np
import shapely
lazy import pandas

from landclass.config.schema import TestConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.geometry.placement import Placement
from landclass.maps.class_map import ClassMap
from landclass.truth.formats import read_frame
from landclass.truth.pixels import LabelledPixels
from landclass.truth.reading import Truth, tidy_shapes
from landclass.truth.shapes import to_pixels


def with_numeric_design(table: Any) -> Any:
    """Copy a sample's table with numbers in its design's columns, which a CSV file has as text."""
    table = table.copy()
    for field in table.columns.intersection(["stratum", "stratum_px", "stratum_ha", "total_px"]):
        if table[field].dtype.kind in "iuf":
            continue
        texts = table[field].fillna("").astype(str).str.strip().str.replace(",", ".")
        numbers = pandas.to_numeric(texts, errors="coerce")
        wrong = numbers.isna() & (texts != "")
        if field != "stratum_ha":  # a count with a thousands separator looks like a fraction
            wrong |= (numbers % 1 > 0) | texts.str.fullmatch(r"\d{1,3}\.\d{3}")
        if wrong.any():
            raise InputError(
                f"feature {table.index[wrong][0]} has {table[field][wrong].iloc[0]!r} in "
                f"'{field}'. Save the sample with plain numbers, as `landclass sample` wrote them."
            )
        table[field] = numbers
    return table


def other_points(truth: Truth, config: TestConfig, points: LabelledPixels) -> Truth:
    """Return the sample's points that are not in `points`: off the grid, unlabelled or ignored."""
    beyond = truth.only(~np.isin(np.arange(len(truth.labels)), points.feature))
    shapes, table = beyond.shapes, beyond.table
    if truth.notes:  # each row that was left out is noted
        frame = read_frame(config.path, config.layer, config.encoding, config.crs)
        frame = frame[~frame.index.isin(truth.table.index)]
        left_out = tidy_shapes(frame)
        is_point = shapely.get_type_id(left_out) == shapely.GeometryType.POINT
        shapes = np.concatenate([shapes, left_out[is_point]])
        table = pandas.concat([table, frame[is_point].drop(columns=frame.geometry.name)])
    table = with_numeric_design(table)
    return Truth(truth.name, shapes, [""] * len(shapes), table, truth.crs, truth.field)


def positions_under(raster: ClassMap, points: Truth, compute: Compute) -> np.ndarray:
    """Return the legend position under each point, which is that of nodata beyond the raster."""
    columns, rows = _pixels(points, raster.placement)
    return positions_at(raster, rows, columns, compute)


def _pixels(points: Truth, placement: Placement) -> np.ndarray:
    """Locate points as (2, points) columns and rows, with -1 for one far from the raster."""
    found = np.full((len(points.shapes), 2), -1)
    if len(found):
        shapes = to_pixels(points.shapes, points.crs, placement)
        coordinates, owners = shapely.get_coordinates(shapes, return_index=True)
        found[owners] = np.floor(np.nan_to_num(coordinates, nan=-1).clip(-1, 2**31))
    return found.T


def positions_at(
    raster: ClassMap, rows: np.ndarray, columns: np.ndarray, compute: Compute
) -> np.ndarray:
    """Return the legend position of each pixel, which is that of nodata beyond the raster."""
    height, width = raster.grid.shape
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    nodata = len(raster.legend) + 1
    positions = np.full(len(rows), nodata)
    positions[inside] = raster.positions_at(rows[inside], columns[inside], compute)
    return positions


def members_off_the_map(
    member: np.ndarray, on_map: np.ndarray, usable: np.ndarray, strata: int
) -> np.ndarray:
    """Return the stratum of each point that is to stand for the ground off the map.

    Where only some of a stratum's points on the map are labelled, the same share of those off it
    is kept. The ground on the map would otherwise get too little weight.

    Parameters
    ----------
    member : ndarray of int
        The stratum of every point that was drawn.
    on_map, usable : ndarray of bool
        Whether a point is on the map, and whether it is on the map and labelled.
    strata : int
        The number of strata.
    """
    on = np.bincount(member[on_map], minlength=strata)
    off = np.bincount(member[~on_map], minlength=strata)
    labelled = np.bincount(member[usable], minlength=strata)
    kept = np.divide(labelled, on, out=np.ones(strata), where=on > 0)
    return np.arange(strata).repeat(np.round(off * kept).astype(int))
