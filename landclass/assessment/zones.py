"""Error-adjusted areas for each zone of a map, from one probability sample of the whole.

Where the sample's strata are the map's classes, their sizes within a zone are known, and the
zone's points are a stratified sample of it. Otherwise, or if a class there has too few points,
the zone is a domain: a class's share of it is a ratio of two totals of the whole sample.
Either way a zone's estimates add up to its mapped area.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import shapely

from landclass.accuracy.estimates import Share, Strata
from landclass.assessment.strata import (
    states_its_design,
    strata_are_classes,
    strata_of_map,
    strata_of_sample,
)
from landclass.assessment.testing import TestSet
from landclass.engine.compute import Compute
from landclass.maps.class_map import ClassMap
from landclass.maps.zones_counting import ZoneCoverage

#: With fewer points in a zone, nothing is estimated for it.
FEWEST_POINTS = 10
#: Nor is it if the classes without a point there cover more than this share of its mapped area.
_MOST_UNSEEN = 0.25
#: Moves a pixel's centre off a zone's edge, to the side that the pixel is counted on.
_NUDGE = 1e-6


class Estimates(NamedTuple):
    """One zone's error-adjusted hectares.

    Attributes
    ----------
    points
        How many labelled points lie on its mapped ground.
    hectares : (classes, 4) array
        The estimate, its margin, and the low and high ends of its 95% interval. NaN if unknown.
    lack
        Why there are no estimates, if there are none.
    """

    points: int
    hectares: np.ndarray
    lack: str | None = None


@dataclass(frozen=True)
class Sample:
    """A probability sample's labelled points on a map. They are the first members of `strata`."""

    strata: Strata
    #: Each point's position on the map, where unclassified follows the map's own classes.
    mapped: np.ndarray
    reference: np.ndarray
    classes: int
    #: Whether all points in one class of the map had the same chance to be drawn.
    follows_map: bool


def of_whole_map(estimates: Mapping[str, Any]) -> Estimates:
    """Take the class areas from the `estimates` of an assessment."""
    ends = [interval or (None, None) for interval in estimates["area_ha_interval"]]
    columns = [estimates["area_ha"], estimates["area_ha_ci95"], *zip(*ends)]
    hectares = np.array(columns, float).T
    lack = "the sample allows no estimate" if np.isnan(hectares[:, 0]).all() else None
    return Estimates(int(estimates["points"]), hectares, lack)


def of_zones(
    class_map: ClassMap,
    test: TestSet,
    whole: Mapping[str, Any],
    placed: np.ndarray,
    coverage: ZoneCoverage,
    compute: Compute,
) -> list[Estimates]:
    """Estimate each zone's class areas.

    `whole` holds the `estimates` of the map's assessment, and `placed` the zones in its pixels.
    """
    mapped = class_map.positions_at(test.pixels.row, test.pixels.column, compute)
    on_map = mapped <= len(class_map.legend)
    points = test.pixels.only(on_map)
    if test.config.strata or states_its_design(test.truth):
        strata, _ = strata_of_sample(
            class_map, test.truth, test.config, test.pixels, on_map, compute
        )
        follows_map = strata_are_classes(strata.member[: len(points)], mapped[on_map])
        strata = replace(strata, finite=not follows_map)
    else:
        strata, _ = strata_of_map(class_map, mapped[on_map], compute)
        follows_map = True
        if whole["design"] == "simple_random":
            sizes = strata.pixels.sum(keepdims=True), strata.hectares.sum(keepdims=True)
            strata = Strata(np.zeros(len(points), int), *sizes)
    sample = Sample(strata, mapped[on_map], points.label, points.classes, follows_map)

    lack = of_whole_map(whole).lack
    if whole["map_share"] < 1:
        lack = "the sample covers only a part of the map"
    centres = shapely.STRtree(
        shapely.points(points.column + 0.5 - _NUDGE, points.row + 0.5 + _NUDGE)
    )
    with_class = slice(len(class_map.legend) + 1)
    found = []
    for shape, pixels, hectares in zip(placed, coverage.pixels, coverage.hectares):
        inside = centres.query(shape, "intersects")
        if lack:
            found.append(_unknown(sample, inside, lack))
        else:
            found.append(of_zone(sample, inside, pixels[with_class], hectares[with_class]))
    return found


def of_zone(
    sample: Sample, inside: np.ndarray, pixels: np.ndarray, hectares: np.ndarray
) -> Estimates:
    """Estimate one zone's class areas.

    Parameters
    ----------
    sample
        The sample of the whole map.
    inside : (points,) int array
        Which of its points lie in the zone.
    pixels, hectares : (map's classes + 1,) arrays
        The zone's mapped size in each class, and then unclassified.
    """
    if len(inside) < FEWEST_POINTS:
        return _unknown(sample, inside, f"too few points: it takes {FEWEST_POINTS}")
    own = Strata(sample.mapped[inside], pixels, hectares)
    unseen = own.weights[~own.sampled].sum()
    if sample.follows_map and unseen > _MOST_UNSEEN:
        return _unknown(sample, inside, f"too few points: none in classes that cover {unseen:.0%}")

    if sample.follows_map and not own.leave_gaps(np.ones(len(inside), bool)):
        strata, reference = own, sample.reference[inside]
        counted = np.ones(len(inside), bool)
    else:
        strata = sample.strata
        counted = np.zeros(len(strata.member), bool)
        counted[inside] = True
        reference = np.zeros(len(strata.member), int)
        reference[inside] = sample.reference[inside]

    anywhere = strata.pixels > 0
    shares = np.empty((sample.classes, 4))
    for position in range(sample.classes):
        hits = counted & (reference == position)
        share = strata.share(hits) / strata.share(counted)
        interval = strata.interval(Share(hits, counted, anywhere, anywhere))
        assert interval is not None
        low, high = interval
        # 1.96 standard errors would be too short here, and 0 wherever no error was seen.
        shares[position] = share, (high - low) / 2, low, high
    return Estimates(len(inside), shares * hectares.sum())


def _unknown(sample: Sample, inside: np.ndarray, lack: str) -> Estimates:
    return Estimates(len(inside), np.full((sample.classes, 4), np.nan), lack)
