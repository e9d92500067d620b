import numpy as np
import pytest
from scipy.stats import binomtest, t

from landclass.accuracy.intervals import student, unit_interval


@pytest.mark.parametrize("polygons", [20, 60, 200])
@pytest.mark.parametrize("correlation", [0.05, 0.3, 0.9])
@pytest.mark.parametrize("accuracy", [0.7, 0.9])
def test_coverage_with_errors_correlated_inside_polygons(polygons, correlation, accuracy):
    rng, weight = np.random.default_rng(0), 1 / correlation - 1
    sizes = np.ceil(rng.lognormal(4, 0.8, (600, polygons))).astype(int)
    hits = rng.binomial(sizes, rng.beta(accuracy * weight, (1 - accuracy) * weight, sizes.shape))
    low, high = np.array([*map(unit_interval, hits, sizes)]).T
    assert 0.9 <= np.mean((low <= accuracy) & (accuracy <= high)) <= 0.99


def test_a_perfect_score_on_few_polygons_is_uncertain():
    low, high = unit_interval(np.full(6, 5000), np.full(6, 5000))
    assert low < 0.65 and high == 1


def test_points_get_wilsons_interval():
    expected = binomtest(41, 50).proportion_ci(method="wilson")
    assert unit_interval(np.arange(50) < 41, np.ones(50)) == pytest.approx(
        tuple(expected), abs=1e-4
    )


def test_students_t_is_scipys():
    freedoms = [*range(1, 200), 10**4, 10**7]
    assert [student(own) for own in freedoms] == pytest.approx(t.ppf(0.975, freedoms), rel=5e-6)
