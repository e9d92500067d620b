"""Temporal features, against plain NumPy and planted waves."""

import numpy as np
import pytest

from landclass.features import FeatureScene, make_feature
from landclass.features.temporal import harmonic_terms
from landclass.opening.sources import Recipe, complete, prepare_features
from landclass.scenes.scene import Stage
from landclass.series.summaries import statistics
from tests.series.cloudy import COMPUTE, days_from, ndvi_of, opened, quietly, write_series
from tests.support import refused

OFFSETS = np.arange(0, 360, 20)


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    folder = tmp_path_factory.mktemp("year")
    cube = write_series(folder, days_from("2021-09-01", OFFSETS), cloud=0.2)
    return opened(folder, every="6 months"), cube


def computed(series, *specs):
    recipe = complete(Recipe([make_feature(spec) for spec in specs]), series)
    scene = prepare_features(series, recipe, COMPUTE)
    return dict(zip(scene.bands, scene.read()))


def test_statistics_of_an_index_and_an_expression(year):
    series, cube = year
    shares = {"min": 0, "p2.5": 2.5, "median": 50, "p90": 90, "max": 100}
    found = computed(series, {"statistic": [*shares, "mean", "std"], "of": ["ndvi", "nir / red"]})
    for of, values in ("ndvi", ndvi_of(cube)), ("nir / red", cube[:, 2] / cube[:, 1]):
        expected = {name: quietly(np.nanpercentile, values, q, 0) for name, q in shares.items()}
        expected |= {"mean": quietly(np.nanmean, values, 0), "std": quietly(np.nanstd, values, 0)}
        for name, plane in expected.items():
            np.testing.assert_allclose(found[f"{of}_{name}"], plane, rtol=2e-5, atol=1e-6)


def test_the_day_of_the_maximum_runs_on_past_new_year(year):
    series, cube = year
    found = computed(series, {"statistic": "day_of_max", "of": "red", "name": "peak"})["peak"]
    expected = 244.0 + OFFSETS[np.nan_to_num(cube[:, 1]).argmax(axis=0)]
    expected[0, 0] = np.nan
    assert np.array_equal(found, expected, equal_nan=True)


def test_harmonics_are_least_squares_where_the_dates_allow(year):
    series, cube = year
    found = np.array(list(computed(series, {"harmonics": 2, "of": "ndvi"}).values()))
    angle = 2 * np.pi * (244 + OFFSETS) / 365.25
    waves = np.c_[angle**0, np.cos(angle), np.sin(angle), np.cos(2 * angle), np.sin(2 * angle)]
    for x, values in enumerate(ndvi_of(cube)[:, 5].T):
        clear = np.isfinite(values)
        expected = np.linalg.lstsq(waves[clear], values[clear])[0]
        np.testing.assert_allclose(found[:, 5, x], expected, atol=1e-4)
    assert np.isnan(found[:, 0, 0]).all()


@pytest.mark.parametrize("order", [1, 3, 6])
@pytest.mark.parametrize(
    "days", [[100], [100, 105], [5, 185], range(100, 130, 2), range(90, 240), [1, 366, 731]]
)
def test_harmonics_of_few_or_bunched_dates_stay_in_scale(days, order):
    values = np.random.default_rng(0).uniform(0.2, 0.8, (len(days), 64)).astype("float32")
    terms = np.array(
        list(statistics(values, np.array(days, float), harmonic_terms(order)).values())
    )
    assert np.abs(terms).max() < 2
    if len(days) == 1:
        assert np.allclose(terms[0], values[0]) and np.allclose(terms[1:], 0)


def test_an_index_stands_for_each_period_and_summaries_take_arithmetic(year):
    found = computed(
        year[0],
        "ndvi",
        {"statistic": ["min", "max"], "of": "red"},
        {"name": "range", "expression": "'max of red' - 'min of red'"},
    )
    assert list(found) == ["t1.ndvi", "t2.ndvi", "red_min", "red_max", "range"]
    assert np.array_equal(found["range"], found["red_max"] - found["red_min"], equal_nan=True)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"statistic": "p101", "of": "red"}, ["p101", "p0 to p100"]),
        ({"statistic": "meen", "of": "red"}, ["Did you mean 'mean'"]),
        ({"statistic": "max", "of": "blue"}, ["max of blue", "no band 'blue'"]),
        ({"statistic": "max", "of": "min of red"}, ["summary already"]),
        ({"harmonics": 0, "of": "red"}, ["harmonics"]),
        ({"statistic": "max"}, ["needs the option 'of'"]),
    ],
)
def test_bad_features_are_refused(year, spec, words):
    with refused(*words):
        computed(year[0], spec)


class Cut(Stage):
    """Gives parts of the whole scene by plain slicing."""

    def load(self, window, bands):
        whole = self.source.read(bands=bands)
        return lambda part: whole[:, *part.within(self.grid.window)].copy()


def test_planes_and_context_are_unpacked_as_if_cut_from_the_whole(year):
    series, _ = year
    specs = "t1.red", "t2.nir", {"context": [1.5], "of": ["t2.red", "t1.nir"]}
    recipe = complete(Recipe([make_feature(spec) for spec in specs]), series)
    scene = prepare_features(series, recipe, COMPUTE)
    plain = FeatureScene(Cut(series), scene.asked)
    for window in series.grid.window.tiles(17, 23):
        np.testing.assert_array_equal(scene.read(window), plain.read(window))
