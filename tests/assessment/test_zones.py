"""How often the intervals of zones hold the true areas of a synthetic population."""

import numpy as np
import pytest

from landclass.accuracy.estimates import Strata
from landclass.assessment.zones import Sample, of_zone

CLASSES, ZONES, PIXELS = 3, 4, 40_000


def coverage(points_a_stratum, follows_map, draws, error=0.3, rare=0.15, seed=0):
    """Give the share of the intervals, and of the margins, that hold the true area."""
    random = np.random.default_rng(seed)
    zone = random.choice(ZONES, PIXELS, p=[0.4, 0.3, 0.2, 0.1])
    truth = random.choice(CLASSES, PIXELS, p=[0.65, 0.35 - rare, rare])
    wrong = random.random(PIXELS) < error * (0.5 + zone / 2)  # the zones differ in accuracy
    mapped = np.where(wrong, random.permutation(truth), truth)
    stratum = mapped if follows_map else np.where(zone == 0, truth, random.permutation(mapped))
    members = [np.flatnonzero(stratum == at) for at in range(CLASSES)]
    sizes = np.bincount(stratum)
    true_areas = [np.bincount(truth[zone == at]) for at in range(ZONES)]
    mapped_areas = [np.bincount(mapped[zone == at]) for at in range(ZONES)]
    held = []
    for _ in range(draws):
        drawn = np.concatenate([random.choice(own, points_a_stratum, False) for own in members])
        strata = Strata(stratum[drawn], sizes, sizes.astype(float), finite=not follows_map)
        sample = Sample(strata, mapped[drawn], truth[drawn], CLASSES, follows_map)
        for at, (true, pixels) in enumerate(zip(true_areas, mapped_areas)):
            found = of_zone(sample, np.flatnonzero(zone[drawn] == at), pixels, pixels.astype(float))
            if found.lack is None:
                estimate, margin, low, high = found.hectares.T
                assert estimate.sum() == pytest.approx(pixels.sum())
                held.append([(low <= true) & (true <= high), abs(estimate - true) <= margin])
    assert len(held) > draws * ZONES / 2
    return np.mean(held, axis=(0, 2))


@pytest.mark.parametrize("points_a_stratum", [100, 300])
@pytest.mark.parametrize("follows_map", [True, False])
def test_intervals_and_margins_cover_90_to_99_percent(points_a_stratum, follows_map):
    intervals, margins = coverage(points_a_stratum, follows_map, draws=120)
    assert 0.90 <= intervals <= 0.99
    assert 0.90 <= margins <= 0.99


def test_a_small_sample_of_a_good_map_errs_on_the_safe_side():
    assert coverage(50, True, draws=60, error=0.1, rare=0.05).min() >= 0.95


def test_a_zone_whose_main_class_has_no_point_gets_no_estimate():
    mapped = np.repeat([0, 1], 20)
    sample = Sample(
        Strata(mapped, np.array([900, 100]), np.array([9.0, 1])), mapped, mapped, 2, True
    )
    found = of_zone(sample, np.arange(20, 40), np.array([60, 40]), np.array([0.6, 0.4]))
    assert np.isnan(found.hectares).all()
    assert found.lack == "too few points: none in classes that cover 60%"
