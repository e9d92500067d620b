"""Dates that differ, dates that fail, and models that carry to another year."""

import numpy as np
import pytest
import rasterio
import xarray as xr
from affine import Affine
from rasterio.warp import transform as reproject

import landclass
from landclass._util import handles
from landclass.grid import compose
from landclass.opening import series_fill
from landclass.scenes.files import RasterFile
from landclass.scenes.fill import IMPOSSIBLE
from tests.products import S2_BANDS, sentinel2
from tests.series.cloudy import BANDS, MASK, days_from, opened, write_date, write_series
from tests.support import (
    CRS,
    TRANSFORM,
    Project,
    box,
    frame,
    read,
    refused,
    stripe_boxes,
    write_raster,
)

FEATURES = ["ndvi", {"statistic": "p90", "of": "ndvi"}, {"harmonics": 1, "of": "nir"}]
PLANTED = np.tile(np.arange(3).repeat(20), (60, 1))


def flat(value, shape=(20, 30)):
    return np.full((3, *shape), value) + np.arange(3)[:, None, None]


def shifted(down, across):
    return compose(TRANSFORM, Affine.translation(across, down))


def write_year(folder, first, offsets=range(0, 300, 25)):
    """Three stripes that differ only in when they are green. The first pixel is never clear."""
    rng = np.random.default_rng(int(first[:4]))
    for date in days_from(first, offsets):
        green = np.cos(2 * np.pi * (date.timetuple().tm_yday - 100 - 70 * PLANTED) / 365)
        values = np.array([900 + 0 * green, 1000 - 500 * green, 2500 + 1000 * green])
        cloud = rng.random(PLANTED.shape) < 0.15
        cloud[0, 0] = True
        write_date(folder, date, values + rng.normal(0, 60, values.shape), cloud)
    return str(folder / "*.tif")


def test_footprints_are_united_and_tiles_of_a_day_joined(tmp_path):
    write_date(tmp_path, "2021-05-01", flat(100), name="A")
    write_date(tmp_path, "2021-05-01", flat(500), name="B", transform=shifted(0, 20))
    write_date(tmp_path, "2021-06-01", flat(300), transform=shifted(-5, 10))
    series = opened(tmp_path, composite="mean")
    assert series.grid.shape == (25, 50) and series.grid.transform == shifted(-5, 0)
    green, clear = series.read(bands=["green", "clear"])
    assert green[10, [5, 15, 25, 35, 45]].tolist() == [100, 200, 200, 400, 500]
    assert clear[10, [5, 25, 45]].tolist() == [1, 2, 1]
    assert np.isnan(green[0, 0]) and clear[0, 0] == 0


def test_an_area_of_interest_crops_and_sets_distant_dates_aside(tmp_path):
    write_date(tmp_path, "2021-05-01", flat(100))
    write_date(tmp_path, "2021-06-01", flat(300), transform=shifted(0, 100))
    area = frame([("a", box(2, 3, 4, 5)), ("b", box(10, 12, 4, 5))])
    series = opened(tmp_path, composite="mean", aoi=area)
    assert series.grid.shape == (12, 14) and len(series.dates) == 1
    assert np.count_nonzero(series.read()[0] == 100) == np.isfinite(series.read()[0]).sum() == 40


def test_a_date_in_the_next_zone_and_with_other_pixels_lands_on_its_ground(tmp_path):
    for day in "01", "02":
        write_date(tmp_path, f"2021-05-{day}", flat(100), cloud=True)
    other = rasterio.CRS.from_epsg(rasterio.CRS.from_user_input(CRS).to_epsg() + 1)
    x, y = rasterio.transform.xy(TRANSFORM, 10, 15)
    (east,), (north,) = reproject(CRS, other, [x], [y])
    size = 2 * TRANSFORM.a
    values = flat(100, (9, 9))
    values[:, 4, 4] = 900
    corner = Affine(size, 0, east - 4.5 * size, 0, -size, north + 4.5 * size)
    write_date(tmp_path, "2021-05-03", values, crs=other, transform=corner)
    series = opened(tmp_path, composite="median")
    row, column = rasterio.transform.rowcol(series.grid.transform, x, y)
    green = series.read()[0]
    assert series.grid.crs == CRS and series.grid.resolution[0] == TRANSFORM.a
    assert green[row, column] == 900 and green[row + 3, column] == 100


def test_sensors_meet_by_common_names(tmp_path):
    rng = np.random.default_rng(0)
    seven, eight = rng.integers(100, 900, (2, 3, 20, 30)).astype("uint16")
    write_raster(tmp_path / "LE07_20210501.tif", seven, ["B3", "B4", "B5"])
    write_raster(tmp_path / "LC08_20210509.tif", eight, ["B3", "B4", "B5"])
    entries = [
        {"path": str(tmp_path / "LE07*.tif"), "sensor": "landsat7"},
        {"path": str(tmp_path / "LC08*.tif"), "sensor": "landsat8"},
    ]
    with pytest.warns(landclass.LandclassWarning, match="leaves out the band"):
        scene = landclass.open_scene(series=entries, composite="mean")
    assert scene.band.values.tolist() == ["red", "nir"]
    assert np.array_equal(scene.values, (seven[:2] + eight[1:]) / 2)


def test_sentinel2_dates_on_both_sides_of_the_offset_change_agree(tmp_path):
    rng = np.random.default_rng(0)
    ground = rng.integers(1, 4000, (3, len(S2_BANDS), 12, 12)).repeat(2, 2).repeat(2, 3)
    scl = np.full((3, 24, 24), 4, "uint8")
    scl[1, :8] = 9
    for at, (day, baseline, offset) in enumerate(
        [("20211210", "03.01", 0), ("20220120", "03.01", 0), ("20220130", "04.00", 1000)]
    ):
        name = f"S2A_MSIL2A_{day}T160000_N{baseline.replace('.', '')}_R097_T17SQV_{day}T200000.SAFE"
        sentinel2(tmp_path / name, (ground[at] + offset).astype("uint16"), scl[at], baseline)
    red = ground[:, list(S2_BANDS).index("04")] / 1e4
    red[scl == 9] = np.nan
    keys = {"series": str(tmp_path / "*.SAFE"), "dates": ["2021-12-01", "2022-01-31"]}
    months = landclass.open_scene(**keys, every="1 month").sel(band=["t1.red", "t2.red"])
    np.testing.assert_allclose(months, [red[0], np.nanmedian(red[1:], axis=0)], atol=1e-6)
    mean = landclass.open_scene(**keys, composite="mean").sel(band="red")
    np.testing.assert_allclose(mean, np.nanmean(red, axis=0), atol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "nodata", "fill", "bands"),
    [
        ("uint16", 0, 65535, slice(None)),
        ("uint16", 0, 32767, slice(None)),
        ("uint16", 65535, 0, slice(None)),
        *(("float32", np.nan, fill, 1) for fill in IMPOSSIBLE),
    ],
)
def test_a_date_is_probed_only_if_it_shows_fill(tmp_path, monkeypatch, dtype, nodata, fill, bands):
    monkeypatch.setattr(series_fill, "_SMALL_SCENE", 0)
    monkeypatch.setattr(series_fill, "_PATCH", 16)
    values = np.random.default_rng(0).integers(1000, 5000, (2, 3, 70, 70)).astype(dtype)
    values[1, bands, :20, :20] = fill  # far from the middle
    for day, own in enumerate(values, 1):
        write_raster(tmp_path / f"2021-05-0{day}.tif", own, BANDS, nodata=nodata)
    probed, without_fill = [], series_fill.without_fill
    monkeypatch.setattr(
        series_fill, "without_fill", lambda *args: probed.append(args) or without_fill(*args)
    )
    series = opened(tmp_path, composite="mean", mask=[])
    assert not probed
    expected = values.mean(axis=0)
    expected[:, :20, :20] = values[0, :, :20, :20]
    np.testing.assert_allclose(series.read(), expected, rtol=1e-6)
    assert len(probed) == 1


def test_mixed_units_are_refused_until_corrected(tmp_path):
    values = np.random.default_rng(0).integers(100, 5000, (3, 20, 30))
    stored = write_raster(tmp_path / "2021-05-01.tif", values.astype("uint16"), BANDS)
    scaled = write_raster(tmp_path / "2021-06-01.tif", (values / 1e4).astype("float32"), BANDS)
    with refused("mixes units", "2021-05-01", "2021-06-01", "'scale'"):
        landclass.open_scene(series=[stored, scaled], composite="mean")
    entries = [{"path": stored, "corrections": [{"scale": {"gain": 1e-4}}]}, scaled]
    scene = landclass.open_scene(series=entries, composite="mean")
    np.testing.assert_allclose(scene.values, values / 1e4, rtol=1e-5)


def test_each_date_loses_its_own_haze_and_a_cloudy_one_is_no_error(tmp_path):
    ground = np.random.default_rng(0).integers(0, 900, (3, 20, 30))
    ground[:, 0, 0] = 0
    write_date(tmp_path, "2021-05-01", ground + 100)
    write_date(tmp_path, "2021-05-11", ground, cloud=True)
    write_date(tmp_path, "2021-05-21", ground + 700)
    keys = {"mask": MASK, "composite": "mean", "corrections": "dos1"}
    assert np.array_equal(landclass.open_scene(series=str(tmp_path / "*.tif"), **keys), ground)


def test_an_unreadable_date_is_named(tmp_path):
    write_series(tmp_path, days_from("2021-05-01", [0, 10, 20]), compress="deflate")
    path = tmp_path / "S2_2021-05-11.tif"
    path.write_bytes(path.read_bytes()[:3000])
    with refused("2021-05-11"):
        opened(tmp_path, composite="median").read()


def test_open_files_are_bounded(tmp_path, monkeypatch):
    write_series(tmp_path, days_from("2021-05-01", range(30)), shape=(8, 8))
    series = opened(tmp_path, composite="median")
    monkeypatch.setattr(handles._LOCAL, "_most_handles", 10)
    datasets, counts, open_file = [], [], RasterFile._open

    def counted(file):
        datasets.append(open_file(file))
        counts.append(sum(not dataset.closed for dataset in datasets))
        return datasets[-1]

    monkeypatch.setattr(RasterFile, "_open", counted)
    landclass.engine.compute.Compute(workers=1).map(series.read, [series.grid.window], "Reading")
    assert len(datasets) == 30 and max(counts) == 11
    assert all(dataset.closed for dataset in datasets)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    scene = landclass.open_scene(
        series=write_year(folder / "2021", "2021-03-01"),
        mask=MASK,
        dates=["2021-03-01", "2021-12-31"],
        composite="medoid",
        every="5 months",
    )
    truth = frame(stripe_boxes([1, 2, 3]))
    landclass.train(scene, truth, "label", features=FEATURES).save(folder / "model.json")
    return folder / "model.json"


def assert_planted(classes):
    assert classes[0, 0] == 0 and np.mean(classes == PLANTED + 1) > 0.97


def test_a_stored_model_brings_its_periods_and_mask_to_another_year(tmp_path, trained):
    pattern = write_year(tmp_path / "2024", "2024-01-11", range(0, 340, 25))
    with pytest.warns(landclass.LandclassWarning, match="No date is masked"):
        scene = landclass.open_scene(series=pattern)
    classes = landclass.classify(scene, landclass.load_model(trained)).values
    assert_planted(classes)

    project = Project(tmp_path)
    scenes = [{"name": "scene", "series": pattern}]
    assert np.array_equal(
        project.run(scenes=scenes, model=str(trained), training=None, test=None), classes
    )
    assert "2024-03-01 to 2024-12-31" in project.notes
    (gaps,) = project.file("run")["unmapped"]["causes"]
    assert (gaps["cause"], gaps["pixels"]) == ("never clear in the series", 1)


@pytest.mark.parametrize(
    ("offsets", "keys", "words"),
    [
        (range(0, 60, 25), {}, ["span", "dates: [2022-03-01, 2022-12-31]"]),
        (range(0, 660, 50), {}, ["more than once", "dates: ["]),
        (range(0, 300, 50), {"every": "1 month"}, ["'every: 5 months'", "Remove 'every'"]),
        (range(0, 300, 50), {"composite": "mean"}, ["'composite: medoid'"]),
    ],
)
def test_a_series_that_does_not_fit_the_model_is_refused(tmp_path, trained, offsets, keys, words):
    pattern = write_year(tmp_path, "2022-03-01", offsets)
    scene = landclass.open_scene(series=pattern, mask=MASK, **keys)
    with refused(*words):
        landclass.classify(scene, landclass.load_model(trained))


def test_one_date_is_no_series(tmp_path, trained):
    path = write_date(tmp_path, "2022-05-01", flat(100))
    with refused("is no series", "every 5 months"):
        landclass.classify(path, landclass.load_model(trained))
    with refused("p90 of ndvi", "needs the dates of a series"):
        landclass.train(path, frame(stripe_boxes([1, 2])), "label", features=FEATURES)


def test_an_array_with_a_time_axis_gives_the_files_result(tmp_path):
    pattern = write_year(tmp_path, "2021-03-01")
    dates = []
    for path in sorted(tmp_path.glob("*.tif")):
        with pytest.warns(landclass.LandclassWarning):
            dates.append(landclass.open_scene(path).load().drop_attrs(deep=False))
    times = np.array(days_from("2021-03-01", range(0, 300, 25)), "datetime64[ns]")
    cube = xr.concat(dates, xr.Variable("time", times))
    keys = {"mask": MASK, "every": "3 months"}
    scene = landclass.open_scene(series=cube, **keys)
    assert np.array_equal(scene, landclass.open_scene(series=pattern, **keys), equal_nan=True)
    model = landclass.train(scene, frame(stripe_boxes([1, 2, 3])), "label", features=FEATURES)
    assert_planted(landclass.classify(landclass.open_scene(series=cube, mask=MASK), model).values)


def test_the_defaults_give_one_map_on_any_chunks_and_scheduler(tmp_path):
    project = Project(tmp_path, labels=(1, 2, 3))
    keys = {"scenes": [{"name": "scene", "series": write_year(tmp_path / "S2", "2021-03-01")}]}
    assert_planted(project.run(mask=MASK, **keys))
    first = read(project.out / "classes.tif")
    compute = {"chunk": 32, "scheduler": "processes", "workers": 1}
    assert np.array_equal(
        project.run(mask=MASK, compute=compute, output={"directory": "b"}, **keys), first
    )
