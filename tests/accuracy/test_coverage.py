"""How often the intervals of area-weighted estimates cover a planted truth."""

import numpy as np
import pytest

from landclass.accuracy.estimates import Strata, estimate

# The strata's weights, and in each stratum the shares of the reference classes
BALANCED = [0.5, 0.3, 0.2], [[0.85, 0.1, 0.05], [0.1, 0.8, 0.1], [0.15, 0.1, 0.75]]
RARE = [0.8, 0.19, 0.01], [[0.94, 0.05, 0.01], [0.1, 0.88, 0.02], [0.2, 0.1, 0.7]]


def coverage(population, points, draws=250):
    weights, rows = map(np.array, population)
    cells = weights[:, None] * rows
    truth = {
        "overall": [cells.trace()],
        "users": rows.diagonal(),
        "producers": cells.diagonal() / cells.sum(axis=0),
        "area_ha": 1000 * cells.sum(axis=0),
    }
    rng = np.random.default_rng(0)
    mapped = np.arange(3).repeat(points)
    covered = {key: [] for key in truth}
    for _ in range(draws):
        reference = np.concatenate([rng.choice(3, points, p=row) for row in rows])
        figures = estimate(mapped, reference, 3, Strata(mapped, 1e7 * weights, 1000 * weights))
        figures["overall_interval"] = [figures["overall_interval"]]
        for key, values in truth.items():
            pairs = zip(values, figures[f"{key}_interval"])
            covered[key].append([bool(ends) and ends[0] <= v <= ends[1] for v, ends in pairs])
    return {key: np.mean(found, axis=0) for key, found in covered.items()}


@pytest.mark.parametrize(("population", "points"), [(BALANCED, 10), (BALANCED, 200), (RARE, 50)])
def test_intervals_cover_the_truth(population, points):
    for key, shares in coverage(population, points).items():
        assert shares.min() >= 0.9 and shares.mean() <= 0.99, key


def test_a_few_right_points_leave_a_real_width():
    right = np.zeros(3, int)
    figures = estimate(right, right, 1, Strata(right, np.array([1000]), np.array([90.0])))
    low, high = figures["overall_interval"]
    # Clopper and Pearson's lower end for 3 of 3 is 0.29, and Wilson's 0.44.
    assert figures["overall_se"] == 0 and 0.29 < low < 0.5 and high == 1


def test_intervals_hold_their_estimate_and_stay_in_range():
    rng = np.random.default_rng(0)
    for _ in range(100):
        member = np.arange(3).repeat(rng.integers(1, 6, 3))
        mapped, reference = rng.integers(0, 5, len(member)), rng.integers(0, 3, len(member))
        pixels = rng.integers(6, 10_000, 3)
        figures = estimate(mapped, reference, 3, Strata(member, pixels, pixels * 1.0, True), 50)
        for key, most in ("users", 1), ("producers", 1), ("area_ha", 50):
            for value, ends in zip(figures[key], figures[f"{key}_interval"]):
                assert np.isnan(value) or 0 <= ends[0] <= value <= ends[1] <= most
                assert np.isnan(value) or ends[0] < ends[1]
