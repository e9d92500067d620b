"""The strata behind a probability sample, and the estimates that they allow."""

from dataclasses import replace
from typing import Any

import numpy as np

from landclass.assessment.sampling import DESIGN_FIELDS
from landclass.config.schema import TestConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning, listing
from landclass.maps.class_map import ClassMap
from landclass.truth.pixels import LabelledPixels
from landclass.truth.reading import Truth
from landclass.truth.suggested import holds_suggestions
lazy from landclass.accuracy.estimates import Strata, estimate
lazy from landclass.assessment.drawn import (
    members_off_the_map,
    other_points,
    positions_at,
    positions_under,
)

#: Areas that differ by less than this share count as equal: grids and projections differ so much.
_SAME_AREA = 0.01
#: A sample lacks its points beyond the map if it overstates the map's area by this factor.
_OVERSTATED = 1.1


def states_its_design(truth: Truth) -> bool:
    return set(DESIGN_FIELDS) <= set(truth.table.columns)


def design_of(truth: Truth, config: TestConfig) -> str | None:
    """Name the sampling design that the config or a file from `landclass sample` declares.

    It is "stratified" or "simple_random", or None if the truth is no probability sample.
    """
    drawn = states_its_design(truth)
    design = config.design or ("stratified" if drawn or config.strata else None)
    with concerning(truth.name):
        if design and holds_suggestions(truth.table):
            raise InputError(
                "holds places from `landclass suggest`, which were chosen for being hard and are "
                "no probability sample. Train on them, and draw a sample with `landclass sample`."
            )
        if design and not truth.is_point.all():
            raise InputError(
                "holds polygons, but 'design' is for a probability sample of points. Remove "
                "'design', or draw points with `landclass sample`."
            )
        if design == "simple_random" and (drawn or config.strata):
            raise InputError(
                "is a stratified sample. Set 'design: stratified' (--design stratified)."
            )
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
    nodata = classes + 1  # its position, after the classes and unclassified
    on_map = mapped < nodata
    map_strata, map_names = strata_of_map(
        class_map, np.minimum(mapped[on_map], len(class_map.legend)), compute
    )
    if not (config.strata or states_its_design(truth)):
        if design == "simple_random" and _is_thin(map_strata):
            # Too few to stratify by the map after the draw
            map_strata = Strata(
                np.zeros(on_map.sum(), int),
                map_strata.pixels.sum(keepdims=True),
                map_strata.hectares.sum(keepdims=True),
                finite=True,
            )
            map_names = ["of the whole map"]
        return _within_map(design, map_strata, map_names, mapped[on_map], points.only(on_map))

    strata, names = strata_of_sample(class_map, truth, config, points, on_map, compute)
    beyond = len(strata.member) - on_map.sum()
    all_mapped = np.concatenate([mapped[on_map], np.full(beyond, nodata)])
    reference = np.concatenate([points.label[on_map], np.zeros(beyond, int)])
    covered = all_mapped < nodata
    strata = replace(strata, finite=not strata_are_classes(strata.member, all_mapped))

    # The map's size as a share of the sampled area: as it is, and as the sample makes it out
    true_share = _size_against(map_strata, strata)
    sampled_share = strata.share(covered)
    chance = _chance_gap(strata, true_share)
    unsampled = strata.weights[~strata.sampled].sum()
    is_larger = (
        true_share > 1 + _SAME_AREA or true_share > sampled_share + unsampled + chance + _SAME_AREA
    )
    is_cut = sampled_share > max(true_share + chance, true_share * _OVERSTATED)
    is_smaller = true_share < 1 - _SAME_AREA or not covered.all()

    # For a part of the map that the sample was drawn from, the strata's parts are known.
    is_part = (
        is_smaller and not is_larger and strata_are_classes(strata.member[covered], mapped[on_map])
    )
    if is_part and (is_cut or unsampled or not _is_thin(map_strata)):
        return _within_map(design, map_strata, map_names, mapped[on_map], points.only(on_map))

    hectares = None if is_larger else map_strata.hectares.sum()
    figures = estimate(all_mapped, reference, classes, strata, hectares, usable=not is_cut)
    notes = _thin_notes(strata, names, covered)
    if is_cut:
        notes.append(
            f"The map covers {true_share:.0%} of the sampled area, but {sampled_share:.0%} of the "
            "sample lies on it, so the points' weights are unknown and nothing can be estimated. "
            "Give the whole sample: its points beyond the map need no label."
        )
    if is_larger:
        notes.append(
            f"The map is {true_share / sampled_share - 1:.0%} larger than the part of it that was "
            "sampled, and the estimates hold for that part alone. Draw a sample of this map for "
            "the whole."
        )
    map_share = sampled_share / true_share if is_larger else 1
    return {"design": design, **figures, "map_share": map_share}, notes


def _within_map(
    design: str | None, strata: Strata, names: list[str], mapped: np.ndarray, points: LabelledPixels
) -> tuple[dict[str, Any], list[str]]:
    """Estimate from strata that divide up the mapped area itself."""
    figures = estimate(mapped, points.label, points.classes, strata)
    notes = _thin_notes(strata, names, np.ones(len(mapped), bool))
    return {"design": design, **figures, "map_share": 1}, notes


def _is_thin(strata: Strata) -> bool:
    """Tell whether a stratum has fewer than the two points that a standard error needs."""
    return bool((strata.points < np.minimum(strata.pixels, 2)).any())


def strata_are_classes(member: np.ndarray, mapped: np.ndarray) -> bool:
    """Tell whether, at these points, each stratum is one class of the map."""
    return len(set(zip(member, mapped))) == len(set(mapped)) == len(set(member))


def _size_against(part: Strata, whole: Strata) -> float:
    """Divide one area by another: in hectares if both are known, or else in pixels."""
    share = part.hectares.sum() / whole.hectares.sum()
    if np.isnan(share):
        share = part.pixels.sum() / whole.pixels.sum()
    return float(share)


def _chance_gap(strata: Strata, share: float) -> float:
    """Estimate by how much a sample can misjudge this share of its area: four standard errors."""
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


def strata_of_map(
    class_map: ClassMap, positions: np.ndarray, compute: Compute
) -> tuple[Strata, list[str]]:
    """Make a stratum of each class of a map, and one of its unclassified pixels."""
    coverage = class_map.coverage(compute)
    names = [*class_map.legend.names, "unclassified"]
    without_nodata = slice(len(names))
    pixels, hectares = coverage.pixels[without_nodata], coverage.hectares[without_nodata]
    return Strata(positions, pixels, hectares), names


def strata_of_sample(
    class_map: ClassMap,
    truth: Truth,
    config: TestConfig,
    points: LabelledPixels,
    on_map: np.ndarray,
    compute: Compute,
) -> tuple[Strata, list[str]]:
    """Recover the strata of the draw. Their members are the `points` on the map, then the rest."""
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
    usable = np.concatenate([on_map, np.zeros(len(others_on_map), bool)])
    off = members_off_the_map(strata.member, np.r_[on_map, others_on_map], usable, len(names))
    return replace(strata, member=np.concatenate([strata.member[usable], off])), names


def _of_raster(
    raster: ClassMap, class_map: ClassMap, points: LabelledPixels, others: Truth, compute: Compute
) -> tuple[Strata, list[str]]:
    place = raster.placement
    columns, rows = place.pixels_under(class_map.placement, points.column, points.row)
    positions = positions_at(raster, rows, columns, compute)
    strays = np.count_nonzero(positions > len(raster.legend))
    if strays:
        raise InputError(
            f"{strays:,} of its points lie in no stratum of 'strata'. Give the raster that the "
            "sample was drawn from."
        )
    other_positions = positions_under(raster, others, compute)
    return strata_of_map(raster, np.concatenate([positions, other_positions]), compute)


def _of_file(truth: Truth, points: LabelledPixels, others: Truth) -> tuple[Strata, list[str]]:
    blank = truth.table[["stratum", "stratum_px", "total_px"]].isna().any(axis=1)
    if blank.any():
        raise InputError(
            f"feature {listing(truth.table.index[blank], 8)} has no stratum. Points that were "
            "added by hand are no part of the sample: remove them."
        )

    def column(field: str) -> np.ndarray:
        return np.concatenate(
            [truth.table[field].to_numpy()[points.feature], others.table[field].to_numpy()]
        )

    codes, first, member = np.unique(column("stratum"), return_index=True, return_inverse=True)
    pixels = column("stratum_px")[first].astype(float)
    hectares = column("stratum_ha")[first].astype(float)
    # Strata whose points were all deleted show only in the total.
    rest = max(float(column("total_px")[0]) - pixels.sum(), 0)
    rest_hectares = rest * hectares.sum() / pixels.sum()
    strata = Strata(member, np.append(pixels, rest), np.append(hectares, rest_hectares))
    return strata, [*map(str, codes), "whose points were all deleted"]
