"""What a series is made of."""

import json
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pystac
import pytest
import xarray as xr

import landclass
from landclass.config import load_config, validate
from landclass.config.sources import SourceConfig
from landclass.opening.series_listing import list_dates
from landclass.workflow.identity import input_files
from tests.support import refused, shared, write_raster

DAYS = [date(2020, 3, 1), date(2020, 5, 1), date(2020, 7, 1)]


def listed(folder, **keys):
    return list_dates(validate(SourceConfig, keys, folder))


def days(scenes):
    return [scene.date for scene in scenes]


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "year [1]"
    folder.mkdir()
    for day in DAYS:
        for kind in "red", "nir", "cloud":
            write_raster(folder / f"{kind}_{day:%Y%m%d}.tif", np.ones((2, 2), "uint8"))
    (folder / "red_20200301.tif.aux.xml").write_text("<PAMDataset/>")
    return folder


def item(day):
    properties = {"datetime": f"{day}T10:00:00Z"}
    assets = {"red": {"href": f"./red_{day:%Y%m%d}.tif"}}
    head = {"type": "Feature", "stac_version": "1.0.0", "id": f"on-{day:%b}", "geometry": None}
    return head | {"links": [], "properties": properties, "assets": assets}


def test_a_pattern_skips_sidecars_and_its_scenes_take_the_shared_keys(folder):
    scenes = listed(folder, series="red_*", bands=["red"], nodata=7, mask={"band": "red"})
    assert days(scenes) == DAYS
    assert all(s.entry.bands == ["red"] and s.entry.nodata == 7 and s.entry.mask for s in scenes)


def test_a_stated_date_and_a_scenes_own_keys_win(folder):
    own = {"path": "red_20200301.tif", "date": "2021-01-01", "nodata": 1}
    scenes = listed(folder, series=[own, "red_20200501.tif"], nodata=7)
    assert [(s.date, s.entry.nodata) for s in scenes] == [(DAYS[1], 7), (date(2021, 1, 1), 1)]


def test_dates_hold_both_ends_and_count_the_rest(folder):
    scenes = listed(folder, series="red_*", dates=DAYS[:2])
    assert days(scenes) == DAYS[:2]
    assert "1 of 3" in scenes.notes[0]
    with refused("2020-03-01 to 2020-07-01", "'dates'"):
        listed(folder, series="red_*", dates=["2019-01-01", "2019-12-31"])


def test_patterns_of_bands_and_masks_are_paired_by_day(folder):
    keys = {"series": {"files": {"red": "red_*", "nir": "nir_*"}}, "mask": "cloud_*"}
    for scene, day in zip(listed(folder, **keys), DAYS, strict=True):
        paths = [*scene.entry.files.values(), scene.entry.mask[0].path]
        assert [path[-12:-4] for path in paths] == [f"{day:%Y%m%d}"] * 3
    (folder / "cloud_20200501.tif").unlink()
    with refused("2020-05-01", "0 files"):
        listed(folder, **keys)
    (folder / "nir_20200701.tif").unlink()
    with refused("2020-07-01", "0 files of nir"):
        listed(folder, **keys)


def test_an_item_collection_as_a_file_a_dict_or_an_object(folder):
    content = {"type": "FeatureCollection", "features": [item(day) for day in DAYS[::-1]]}
    (folder / "items.json").write_text(json.dumps(content))
    for series in "items.json", content, pystac.ItemCollection.from_dict(content):
        assert days(listed(folder, series=series)) == DAYS


def test_arrays_and_datasets_are_cut_by_time(folder):
    coords = {"time": pd.to_datetime(DAYS), "band": ["red", "nir"], "y": [15, 5], "x": [5, 15]}
    array = xr.DataArray(np.arange(24.0).reshape(3, 2, 2, 2), coords, tuple(coords))
    for keys in {"series": array}, {"path": array}, {"path": array.to_dataset("band")}:
        scenes = listed(folder, **keys)
        assert days(scenes) == DAYS
        assert np.array_equal([scene.array for scene in scenes], array)
    with refused("'time'", "date"):
        listed(folder, series=array.drop_vars("time"))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"series": "blue_*"}, "no file matches"),
        ({"series": ["red_*", "red_20200301.tif"]}, "twice"),
        ({"series": "red_*", "every": "fortnight"}, "16 days"),
        ({"series": "red_*", "dates": DAYS[::-1][:2]}, "first day first"),
        ({"series": "red_*", "dates": ["2020-02-30", "2020-12-31"]}, "calendar"),
        ({"path": "red_20200301.tif", "composite": "median"}, "is for a series"),
        ({"series": {"catalog": "http://127.0.0.1/", "collection": "a"}}, "needs 'dates'"),
    ],
)
def test_mistakes_are_named(folder, keys, words):
    with refused(words):
        listed(folder, **keys)


def test_every_file_of_a_series_counts_for_a_rerun(folder, project):
    content = {"type": "FeatureCollection", "features": [item(day) for day in DAYS]}
    (folder / "items.json").write_text(json.dumps(content))
    scene = {"series": [f"{folder}/nir_*", f"{folder}/items.json"], "mask": f"{folder}/cloud_*"}
    config = load_config(project.config(scenes=scene))
    watched = {Path(path) for path in input_files(config.scenes[0], config, None)}
    assert set(folder.iterdir()) <= watched


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [("slovenia_s2_series", 68, date(2015, 7, 11)), ("sinop_modis", 12, date(2013, 9, 14))],
)
def test_real_series(name, count, first):
    scenes = listed(shared(f"data/{name}"), series="series/*")
    assert (len(scenes), scenes[0].date) == (count, first)


@pytest.mark.parametrize("timeline", ["bands", DAYS])
def test_a_file_whose_bands_are_dates(tmp_path, timeline):
    values = np.random.default_rng(0).integers(1, 999, (3, 4, 5), "int16")
    values[0, 0, 0] = -1
    path = write_raster(
        tmp_path / "ndvi.tif", values, [f"X{day:%Y.%m.%d}" for day in DAYS], nodata=-1
    )
    series = {"files": {"ndvi": path}, "timeline": timeline}
    found = landclass.open_scene(series=series, dates=DAYS[:2], composite="mean")
    assert np.allclose(found.sel(band="ndvi"), np.ma.masked_equal(values[:2], -1).mean(axis=0))
    with refused("3 bands", "2 days"):
        listed(tmp_path, series={"path": path, "timeline": DAYS[:2]})


@pytest.mark.parametrize("as_dataset", [False, True])
def test_an_array_of_dates_goes_straight_to_train_and_classify(project, as_dataset):
    one = landclass.open_scene(project.folder / "scene.tif").load()
    array = xr.concat([one.where(one.x > one.x[30]), one], pd.DatetimeIndex(DAYS[:2], name="time"))
    series = array.to_dataset("band") if as_dataset else array
    model = landclass.train(series, project.folder / "train.gpkg", field="label", classifier="auto")
    assert (landclass.classify(series, model).values == project.planted + 1).mean() > 0.95


def test_the_mask_of_an_array_of_dates_travels_with_a_model(project):
    one = landclass.open_scene(project.folder / "scene.tif").load()
    cloud = (one[:1] * 0 + (one.y > one.y[55]) * (one.y < one.y[50])).assign_coords(band=["cloud"])
    one = xr.concat([one, cloud], "band")
    array = xr.concat([one, one], pd.DatetimeIndex(DAYS[:2], name="time"))
    masked = landclass.open_scene(series=array, mask={"band": "cloud"}, composite="median")
    model = landclass.train(masked, project.folder / "train.gpkg", field="label")
    assert np.array_equal(landclass.classify(array, model) == 0, cloud[0] == 1)
