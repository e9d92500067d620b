"""Worked examples from the literature."""

import numpy as np
import pytest

from landclass.accuracy.design import Allocation, allocate, sample_size
from landclass.accuracy.estimates import Strata, estimate
from landclass.accuracy.matrix import ErrorMatrix
from tests.support import load, shared


def from_counts(counts, pixels):
    counts, pixels = np.array(counts), np.array(pixels)
    mapped, reference = (axis.ravel().repeat(counts.ravel()) for axis in np.indices(counts.shape))
    return estimate(mapped, reference, len(counts), Strata(mapped, pixels, 0.09 * pixels))


def case(name):
    found = load(shared("reference/accuracy_cases.json"))[name]
    return found["inputs"], found["recomputed"]


def assert_reproduced(figures, expected):
    for key, value in expected.items():
        assert np.allclose(figures[key], value, 0, 1e-7), key


def test_olofsson_as_printed():
    counts = [[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]]
    figures = from_counts(counts, [200_000, 150_000, 3_200_000, 6_450_000])
    assert figures["area_ha"].round().tolist() == [21_158, 11_686, 285_770, 581_386]
    assert figures["area_ha_ci95"].round().tolist() == [6158, 3756, 15_510, 16_282]
    assert sample_size([0.02, 0.015, 0.32, 0.645], [0.7, 0.6, 0.9, 0.95], 0.01) == 641


@pytest.mark.parametrize("name", ["olofsson_2014", "pontius_millones"])
def test_strata_that_are_the_maps_classes(name):
    inputs, expected = case(name)
    figures = from_counts(inputs["counts"], inputs["mapped_pixels"])
    exchange = ErrorMatrix(figures["matrix"], figures["unclassified"]).exchange
    more = {
        "proportion_matrix": figures["matrix"],
        "exchange": exchange,
        "shift": figures["allocation"] - exchange,
    }
    assert_reproduced(figures | more, expected)


def test_strata_that_differ_from_the_map():
    inputs, expected = case("stehman_2014")
    mapped, reference = (
        np.searchsorted(inputs["classes"], inputs[key]) for key in ("map", "reference")
    )
    pixels = np.array([*inputs["stratum_sizes"].values()])
    figures = estimate(
        mapped, reference, 4, Strata(np.array(inputs["stratum"]) - 1, pixels, pixels * 1.0, True)
    )
    assert_reproduced(figures | {"proportion_matrix": figures["matrix"]}, expected)


def test_congalton():
    inputs, expected = case("congalton_1991")
    errors = ErrorMatrix(np.array(inputs["counts"]), np.zeros(4))
    figures = {key: getattr(errors, key) for key in expected if key != "shift"}
    cells = np.repeat(np.arange(16), errors.cells.ravel())
    figures["kappa_variance"] = errors.kappa_variance(*np.divmod(cells, 4), np.arange(len(cells)))
    assert_reproduced(figures | {"shift": errors.allocation - errors.exchange}, expected)


def test_a_stratum_of_one_point_has_no_interval():
    figures = from_counts([[1, 0], [2, 8]], [100, 100])
    assert figures["overall"] == pytest.approx(0.9)
    assert np.isnan(figures["overall_ci95"])


@pytest.mark.parametrize("rule", Allocation)
def test_allocation_keeps_its_bounds(rule):
    rng = np.random.default_rng(0)
    for _ in range(100):
        pixels = (rng.lognormal(5, 3, 6) * (rng.random(6) < 0.9)).astype(int) + np.eye(
            6, dtype=int
        )[0]
        total = rng.integers(120, 2000)
        points = allocate(total, pixels, rng.uniform(0.5, 0.99, 6), rule, 20)
        assert points.sum() == min(total, pixels.sum())
        assert (np.minimum(pixels, 20) <= points).all() and (points <= pixels).all()


def test_proportional_allocation_lifts_rare_classes():
    points = allocate(650, np.array([100, 6000, 3000, 0]), 0.8, Allocation.PROPORTIONAL, 50)
    assert points.tolist() == [50, 400, 200, 0]
