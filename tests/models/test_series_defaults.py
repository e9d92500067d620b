"""A synthetic series with `classifier: auto` and nothing else."""

import datetime
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio

import landclass
from landclass.models.folds import make_folds
from landclass.models.training import train
from landclass.series.defaults import choose
from landclass.series.season import Every, Season
from tests.support import box, frame, load, point, read, refused, write_raster

SHAPE = 40, 60
STRIPES = np.tile(np.arange(2).repeat(30), (40, 1))
FIELDS = [("ab"[at], box(top, 30 * at + 8, 4, 10)) for at in (0, 1) for top in (2, 18, 34)]


def write_year(folder, planted, year=2020, gap=30):
    """Two classes that differ only in when they are green. Returns the count of clear dates."""
    random, clear = np.random.default_rng(year), np.zeros(SHAPE, int)
    folder.mkdir(exist_ok=True)
    for day in range(5, 360, gap):
        ndvi = 0.5 + 0.3 * np.cos(2 * np.pi * day / 365 + np.pi * planted)
        ndvi += random.normal(0, 0.03, SHAPE)
        cloud = random.random(SHAPE) < 0.3
        cloud[20:22, :3] = True
        clear += ~cloud
        date = datetime.date(year, 1, 1) + datetime.timedelta(day)
        values = np.array([np.where(cloud, 0.01, ndvi), cloud], np.float32)
        write_raster(folder / f"{date}.tif", values, ["ndvi", "cloud"])
    return clear


def test_from_init_to_the_report(tmp_path):
    clear = write_year(tmp_path / "year", STRIPES)
    frame(FIELDS).to_file(tmp_path / "train.gpkg")
    config = tmp_path / "c.yaml"
    text = landclass.init(tmp_path / "year/*.tif", tmp_path / "train.gpkg", config)
    assert "\n    mask: {band: cloud, drop: [1]}" in text
    landclass.run(config)

    folder = tmp_path / "out/series"
    assert np.array_equal(read(folder / "clear.tif"), clear)
    assert np.array_equal(read(folder / "classes.tif"), np.where(clear, STRIPES + 1, 0))
    report = (folder / "report.html").read_text("utf-8")
    assert 'alt="ndvi through the year"' in report and "The dates used: 2020-01-06, " in report
    assert "_log through" not in report


def test_pixels_in_random_order_get_no_context(tmp_path):
    planted = np.random.default_rng(0).integers(0, 2, SHAPE)
    clear = write_year(tmp_path / "year", planted)
    places = [(row, column) for row in range(0, 40, 6) for column in range(4, 60, 6)]
    frame([("ab"[planted[at]], point(*at)) for at in places]).to_file(tmp_path / "train.gpkg")
    landclass.run(
        {
            "scenes": [{"series": str(tmp_path / "year/*.tif")}],
            "mask": {"band": "cloud", "drop": [1]},
            "training": {"path": str(tmp_path / "train.gpkg"), "field": "label"},
            "classifier": "auto",
            "output": {"directory": str(tmp_path / "out"), "report": False, "distance": True},
        }
    )
    folder = tmp_path / "out/series"
    assert load(folder / "run.json")["selection"]["chosen"]["smooth"] == 0
    assert np.mean(read(folder / "classes.tif") == np.where(clear, planted + 1, 0)) > 0.995
    assert np.array_equal(np.isnan(read(folder / "distance.tif")), clear == 0)


def pool_of_years(tmp_path, second_gap):
    """The fields swap their crops in the second year."""
    scenes = []
    for year, planted, gap in (2021, STRIPES, 30), (2022, 1 - STRIPES, second_gap):
        write_year(tmp_path / str(year), planted, year, gap)
        names = {"a": "b", "b": "a"} if year == 2022 else {"a": "a", "b": "b"}
        truth = tmp_path / f"{year}.gpkg"
        frame([(names[label], shape) for label, shape in FIELDS]).to_file(truth)
        training = {"path": str(truth), "field": "label", "scope": "batch"}
        series = str(tmp_path / f"{year}/*.tif")
        scenes.append({"name": f"y{year}", "series": series, "training": training})
    output = {"directory": str(tmp_path / "out"), "report": False}
    mask = {"band": "cloud", "drop": [1]}
    return {"scenes": scenes, "mask": mask, "classifier": "auto", "output": output}


def test_a_pool_keeps_the_labels_of_every_year(tmp_path):
    landclass.run(pool_of_years(tmp_path, 30))
    assert load(tmp_path / "out/y2021/run.json")["training"]["pixels"] == [240, 240]
    for name, planted in ("y2021", STRIPES), ("y2022", 1 - STRIPES):
        with rasterio.open(tmp_path / "out" / name / "classes.tif") as file:
            assert np.array_equal(file.read(1)[:20], planted[:20] + 1)


def test_no_fold_trains_on_another_year_of_a_place_that_it_tests():
    places = np.tile(np.column_stack([np.arange(40), np.zeros(40, int)]), (2, 1))
    labels = np.r_[np.arange(40) % 2, 1 - np.arange(40) % 2]
    folds = make_folds(labels, np.arange(80), places, reach=0)
    assert sum(len(fold.tested) for fold in folds) == 80
    for trained, tested in folds:
        assert not set(places[trained, 0]) & set(places[tested, 0])


@pytest.mark.parametrize(
    ("gap", "count", "bands", "every"),
    [(16, 23, 2, "16 days"), (16, 23, 13, "48 days"), (1, 365, 1, "11 days"), (5, 1, 4, "5 days")],
)
def test_periods_follow_the_cadence_within_a_budget(gap, count, bands, every):
    dates = [datetime.date(2021, 1, 1) + datetime.timedelta(gap * n) for n in range(count)]
    assert str(choose(dates, [f"b{n}" for n in range(bands)]).every) == every


def test_series_of_unlike_periods_never_train_one_model():
    def samples(days):
        span = datetime.date(2021, 1, 1), datetime.date(2021, 12, 31)
        every = Every(count=days, unit="days")
        return SimpleNamespace(season=Season.over(span, span, "median", every))

    with refused("same periods", "every 30 days", "every 12 days"):
        train({"a": samples(30), "b": samples(12)}, SimpleNamespace(legend=None), None)


def test_a_pool_takes_the_periods_of_its_first_year(tmp_path):
    landclass.run(pool_of_years(tmp_path, 12))
    assert load(tmp_path / "out/y2022/run.json")["season"]["every"] == "30 days"
    assert np.array_equal(read(tmp_path / "out/y2022/classes.tif")[:20], 2 - STRIPES[:20])


def test_maps_of_two_years_carry_the_dates_for_yearly_rates(tmp_path):
    landclass.run(pool_of_years(tmp_path, 30))
    maps = [tmp_path / "out" / name / "classes.tif" for name in ("y2021", "y2022")]
    assert landclass.change(maps, output=tmp_path / "change")["years"] == pytest.approx(1, abs=0.01)
