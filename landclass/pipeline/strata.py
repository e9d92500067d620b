"""The strata behind a probability sample, and the estimates that they allow."""

from dataclasses import replace
from typing import Any

import numpy as np

from landclass.accuracy.estimates import Strata, estimate
from landclass.compute import Compute
from landclass.config.schema import TestConfig
from landclass.errors import InputError, concerning, listing
from landclass.pipeline.class_map import ClassMap
from landclass.pipeline.sampling import DESIGN_FIELDS
from landclass.truth.pixels import LabelledPixels
from landclass.truth.reading import Truth


def _states_its_design(truth: Truth) -> bool:
    return set(DESIGN_FIELDS) <= set(truth.table.columns)


def design_of(truth: Truth, config: TestConfig) -> str | None:
    """As declared in the config, or by a file from `landclass sample`."""
    drawn = _states_its_design(truth)
    design = config.design or ("stratified" if drawn or config.strata else None)
    with concerning(truth.name):
        if design and not truth.is_point.all():
            raise InputError(
                "holds polygons, but 'design' is for a probability sample of points. Remove "
                "'design', or draw points with `landclass sample`."
            )
        if design == "simple_random" and (drawn or config.strata):
            raise InputError("is a stratified sample. Set 'design: stratified'.")
    return design


def area_estimates(
    class_map: ClassMap,
    truth: Truth,
    config: TestConfig,
    points: LabelledPixels,
    mapped: np.ndarray,
    compute: Compute,
) -> tuple[dict[str, Any], list[str]]:
    """`mapped` is each point's position among the test's classes, unclassified and nodata."""
    design = design_of(truth, config)
    with concerning(truth.name):
        if config.strata:
            strata, names = _of_raster(
                ClassMap.open(config.strata, compute), class_map, points, compute
            )
        elif _states_its_design(truth):
            strata, names = _of_file(truth, points)
        else:
            on_map = mapped <= points.classes
            points, mapped = points.only(on_map), mapped[on_map]
            strata, names = _of_map(class_map, np.minimum(mapped, len(class_map.legend)), compute)
    if design == "simple_random" and (strata.points[strata.pixels > 0] < 2).any():
        # Too few to stratify by the map after the draw
        strata = Strata(
            np.zeros(len(mapped), int),
            strata.pixels.sum(keepdims=True),
            strata.hectares.sum(keepdims=True),
        )
    as_mapped = len({*zip(strata.member, mapped)}) == len(set(mapped)) == len(set(strata.member))
    strata = replace(strata, finite=not as_mapped)
    notes = [
        f"The sample has {lack} in the stratum {listing(np.array(names)[short])}, so {loss}. Label "
        "at least two points in each."
        for count, lack, loss in (
            (0, "no usable point", "nothing can be estimated"),
            (1, "only one point", "the estimates have no intervals"),
        )
        if (short := (strata.points == count) & (strata.pixels > count)).any()
        and len(short) == len(names)
    ]
    outside = class_map.coverage(compute).hectares[:-1].sum() / strata.hectares.sum() - 1
    if outside > 0.01:
        notes.append(
            f"The map is {outside:.0%} larger than the area that was sampled, and the estimates "
            "hold for that area alone."
        )
    figures = estimate(mapped, points.label, points.classes, strata)
    return {"design": design, **figures}, notes


def _of_map(
    class_map: ClassMap, positions: np.ndarray, compute: Compute
) -> tuple[Strata, list[str]]:
    coverage = class_map.coverage(compute)
    names = [*class_map.legend.names, "unclassified"]
    return Strata(positions, coverage.pixels[:-1], coverage.hectares[:-1]), names


def _of_raster(
    raster: ClassMap, class_map: ClassMap, points: LabelledPixels, compute: Compute
) -> tuple[Strata, list[str]]:
    place = raster.scene.placement
    columns, rows = place.pixels_under(class_map.scene.placement, points.column, points.row)
    inside = (
        (rows >= 0)
        & (rows < place.grid.shape[0])
        & (columns >= 0)
        & (columns < place.grid.shape[1])
    )
    positions = raster.positions_at(rows[inside], columns[inside], compute)
    if strays := len(points) - np.count_nonzero(positions <= len(raster.legend)):
        raise InputError(
            f"{strays:,} of its points lie in no stratum of 'strata'. Give the raster that the "
            "sample was drawn from."
        )
    return _of_map(raster, positions, compute)


def _of_file(truth: Truth, points: LabelledPixels) -> tuple[Strata, list[str]]:
    table = truth.table
    blank = table[["stratum", "stratum_px", "total_px"]].isna().any(axis=1)
    if blank.any():
        raise InputError(
            f"feature {listing(table.index[blank], 8)} has no stratum. Points that were added by "
            "hand are no part of the sample: remove them."
        )
    codes, first, member = np.unique(table["stratum"], return_index=True, return_inverse=True)
    pixels, hectares = (
        table[field].to_numpy(float)[first] for field in ("stratum_px", "stratum_ha")
    )
    # Strata whose points are all unlabelled or deleted show only in the total.
    rest = max(float(table["total_px"].iloc[0]) - pixels.sum(), 0)
    sizes = np.r_[pixels, rest], np.r_[hectares, rest * hectares.sum() / pixels.sum()]
    return Strata(member[points.feature], *sizes), [
        *map(str, codes),
        "whose points are all unlabelled",
    ]
