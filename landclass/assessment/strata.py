"""The strata behind a probability sample, and the estimates that they allow."""

from dataclasses import replace
from typing import Any

import numpy as np

from landclass.accuracy.estimates import Strata, estimate
from landclass.assessment.drawn import (
    members_off_the_map,
    other_points,
    positions_at,
    positions_under,
)
from landclass.assessment.sampling import DESIGN_FIELDS
from landclass.config.schema import TestConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning, listing
from landclass.maps.class_map import ClassMap
from landclass.truth.pixels import LabelledPixels
from landclass.truth.reading import Truth

#: Areas that differ by less than this share count as equal: grids and projections differ so much.
_SAME_AREA = 0.01
#: A sample lacks its points beyond the map if it overstates the map's area by this factor.
_OVERSTATED = 1.1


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
    """Estimate accuracies and class areas for the ground that is both mapped and sampled.

    `points` are those on the map's grid, and `mapped` is the position of each among the test's
    classes, unclassified and nodata. Returns the `estimates` of `accuracy.json`, and notes.
    """
    design, classes = design_of(truth, config), points.classes
    on_map = mapped <= classes
    by_map, map_names = _of_map(
        class_map, np.minimum(mapped[on_map], len(class_map.legend)), compute
    )
    if not (config.strata or _states_its_design(truth)):
        if design == "simple_random" and _is_thin(by_map):
            # Too few to stratify by the map after the draw
            by_map = Strata(
                np.zeros(on_map.sum(), int),
                by_map.pixels.sum(keepdims=True),
                by_map.hectares.sum(keepdims=True),
                finite=True,
            )
            map_names = ["of the whole map"]
        return _within_map(design, by_map, map_names, mapped[on_map], points.only(on_map))

    strata, names = _of_sample(class_map, truth, config, points, on_map, compute)
    beyond = len(strata.member) - on_map.sum()
    all_mapped = np.r_[mapped[on_map], np.full(beyond, classes + 1)]
    reference = np.r_[points.label[on_map], np.zeros(beyond, int)]
    covered = all_mapped <= classes
    strata = replace(strata, finite=not _correspond(strata.member, all_mapped))

    # The map's size as a share of the sampled area: as it is, and as the sample makes it out
    known = _size_against(by_map, strata)
    seen = strata.share(covered)
    chance = _chance_gap(strata, known)
    unsampled = strata.weights[~strata.sampled].sum()
    is_larger = known > 1 + _SAME_AREA or known > seen + unsampled + chance + _SAME_AREA
    is_cut = seen > max(known + chance, known * _OVERSTATED)
    is_smaller = known < 1 - _SAME_AREA or not covered.all()

    # For a part of the map that the sample was drawn from, the strata's parts are known.
    is_part = is_smaller and not is_larger and _correspond(strata.member[covered], mapped[on_map])
    if is_part and (is_cut or unsampled or not _is_thin(by_map)):
        return _within_map(design, by_map, map_names, mapped[on_map], points.only(on_map))

    hectares = None if is_larger else by_map.hectares.sum()
    figures = estimate(all_mapped, reference, classes, strata, hectares, usable=not is_cut)
    notes = _thin_notes(strata, names, covered)
    if is_cut:
        notes.append(
            f"The map covers {known:.0%} of the sampled area, but {seen:.0%} of the sample lies "
            "on it, so the points' weights are unknown and nothing can be estimated. Give the "
            "whole sample: its points beyond the map need no label."
        )
    if is_larger:
        notes.append(
            f"The map is {known / seen - 1:.0%} larger than the part of it that was sampled, and "
            "the estimates hold for that part alone. Draw a sample of this map for the whole."
        )
    return {"design": design, **figures, "map_share": seen / known if is_larger else 1}, notes


def _within_map(
    design: str | None, strata: Strata, names: list[str], mapped: np.ndarray, points: LabelledPixels
) -> tuple[dict[str, Any], list[str]]:
    """The estimates from strata that divide up the mapped area itself."""
    figures = estimate(mapped, points.label, points.classes, strata)
    notes = _thin_notes(strata, names, np.ones(len(mapped), bool))
    return {"design": design, **figures, "map_share": 1}, notes


def _is_thin(strata: Strata) -> bool:
    return bool((strata.points < np.minimum(strata.pixels, 2)).any())


def _correspond(member: np.ndarray, mapped: np.ndarray) -> bool:
    """Whether, at these points, each stratum is one class of the map."""
    return len({*zip(member, mapped)}) == len(set(mapped)) == len(set(member))


def _size_against(part: Strata, whole: Strata) -> float:
    share = part.hectares.sum() / whole.hectares.sum()
    if np.isnan(share):
        share = part.pixels.sum() / whole.pixels.sum()
    return float(share)


def _chance_gap(strata: Strata, share: float) -> float:
    """By how much a sample can misjudge this share of its area: four standard errors or so."""
    inverse_size = (strata.weights[strata.sampled] ** 2 / strata.points[strata.sampled]).sum()
    variance = max(share * (1 - share), 0) * inverse_size
    return float(4 * np.sqrt(variance))


def _thin_notes(strata: Strata, names: list[str], covered: np.ndarray) -> list[str]:
    if strata.leave_gaps(covered):
        without_points = "nothing can be estimated"
    else:
        without_points = "the intervals allow for any class there"
    notes = []
    for count, lack, loss in (
        (0, "no usable point", without_points),
        (1, "only one point", "the estimates have no standard errors"),
    ):
        short = (strata.points == count) & (strata.pixels > count)
        if short.any():
            notes.append(
                f"The sample has {lack} in the stratum {listing(np.array(names)[short])}, so "
                f"{loss}. Label at least two points in each."
            )
    return notes


def _of_map(
    class_map: ClassMap, positions: np.ndarray, compute: Compute
) -> tuple[Strata, list[str]]:
    coverage = class_map.coverage(compute)
    names = [*class_map.legend.names, "unclassified"]
    return Strata(positions, coverage.pixels[:-1], coverage.hectares[:-1]), names


def _of_sample(
    class_map: ClassMap,
    truth: Truth,
    config: TestConfig,
    points: LabelledPixels,
    on_map: np.ndarray,
    compute: Compute,
) -> tuple[Strata, list[str]]:
    """The strata of the draw. Their members are the `points` on the map, then those off it."""
    with concerning(truth.name):
        others = other_points(truth, config, points)
        if config.strata:
            raster = ClassMap.open(config.strata, compute)
            others = others.only(positions_under(raster, others, compute) <= len(raster.legend))
            strata, names = _of_raster(raster, class_map, points, others, compute)
        else:
            others = others.only(others.table["stratum"].notna().to_numpy())
            strata, names = _of_file(truth, points, others)
        others_on_map = positions_under(class_map, others, compute) <= len(class_map.legend)
    usable = np.r_[on_map, np.zeros(len(others_on_map), bool)]
    off = members_off_the_map(strata.member, np.r_[on_map, others_on_map], usable, len(names))
    return replace(strata, member=np.r_[strata.member[usable], off]), names


def _of_raster(
    raster: ClassMap, class_map: ClassMap, points: LabelledPixels, others: Truth, compute: Compute
) -> tuple[Strata, list[str]]:
    place = raster.scene.placement
    columns, rows = place.pixels_under(class_map.scene.placement, points.column, points.row)
    positions = positions_at(raster, rows, columns, compute)
    if strays := np.count_nonzero(positions > len(raster.legend)):
        raise InputError(
            f"{strays:,} of its points lie in no stratum of 'strata'. Give the raster that the "
            "sample was drawn from."
        )
    return _of_map(raster, np.r_[positions, positions_under(raster, others, compute)], compute)


def _of_file(truth: Truth, points: LabelledPixels, others: Truth) -> tuple[Strata, list[str]]:
    blank = truth.table[["stratum", "stratum_px", "total_px"]].isna().any(axis=1)
    if blank.any():
        raise InputError(
            f"feature {listing(truth.table.index[blank], 8)} has no stratum. Points that were "
            "added by hand are no part of the sample: remove them."
        )

    def column(field: str) -> np.ndarray:
        return np.r_[truth.table[field].to_numpy()[points.feature], others.table[field].to_numpy()]

    codes, first, member = np.unique(column("stratum"), return_index=True, return_inverse=True)
    pixels = column("stratum_px")[first].astype(float)
    hectares = column("stratum_ha")[first].astype(float)
    # Strata whose points were all deleted show only in the total.
    rest = max(float(column("total_px")[0]) - pixels.sum(), 0)
    sizes = np.r_[pixels, rest], np.r_[hectares, rest * hectares.sum() / pixels.sum()]
    return Strata(member, *sizes), [*map(str, codes), "whose points were all deleted"]
