"""The day of a scene, from its tags and its names."""

from datetime import date

import numpy as np
import pytest
import rasterio

from landclass.opening.dates import acquisition_date, date_in_name, date_in_path, shared_folder
from tests.support import refused, write_raster


@pytest.mark.parametrize(
    ("name", "day"),
    [
        ("S2_2015-07-11.tif", "2015-07-11"),
        ("S2_2015-12-08T100409.tif", "2015-12-08"),
        ("ndvi_2015_07_11.tif", "2015-07-11"),
        ("2015.07.11.tif", "2015-07-11"),
        ("x20150711.tif", "2015-07-11"),
        ("20150711101530_red.tif", "2015-07-11"),
        ("20200503_101530_1003_3B_AnalyticMS.tif", "2020-05-03"),
        ("ndvi_2016366.tif", "2016-12-31"),
        ("ndvi_2017_060.tif", "2017-03-01"),
        ("MOD13Q1.A2013257.h12v10.061.2021234123456.hdf", "2013-09-14"),
        ("MOD13Q1.061__250m_16_days_NDVI_doy2013257_aid0001.tif", "2013-09-14"),
        ("HLS.S30.T33TVM.2020123T101031.v2.0.B04.tif", "2020-05-02"),
        ("LC08_L2SP_028030_20200114_20200824_02_T1_SR_B4.TIF", "2020-01-14"),
        ("LC08_CU_003009_20200114_20210504_02_SR_B4.TIF", "2020-01-14"),
        ("LE70350322008118EDC00", "2008-04-27"),
        ("S2A_MSIL2A_20170301T100021_N0500_R122_T33TVM_20231012T043710.SAFE", "2017-03-01"),
        ("T33TVM_20170301T100021_B04_10m.jp2", "2017-03-01"),
        ("S2A_28QCH_20200714_0_L2A", "2020-07-14"),
        ("2020-07-14_S2_20200714.tif", "2020-07-14"),
    ],
)
def test_names(name, day):
    assert date_in_name(name) == date.fromisoformat(day)


@pytest.mark.parametrize("name", ["red", "2017-03", "2017366", "20171301", "tile_120170301"])
def test_names_without_a_day(name):
    assert date_in_name(f"{name}.tif") is None


@pytest.mark.parametrize("name", ["20170301_20170331.tif", "03-04-2017.tif"])
def test_an_ambiguous_name_is_refused(name):
    with refused("ambiguous", "date: 2017-03-01"):
        date_in_path(name)


def test_a_folder_dates_its_files_unless_all_scenes_share_it():
    paths = [r"C:\2024-01-05\20170301\red.tif", r"C:\2024-01-05\20170311\red.tif"]
    assert date_in_path(paths[1], shared_folder(paths)) == date(2017, 3, 11)
    paths = ["/2024-01-05/may.tif", "/2024-01-05/march.tif"]
    assert date_in_path(paths[0], shared_folder(paths)) is None


def test_a_tag_of_acquisition_beats_the_name_and_the_time_of_writing_never_counts(tmp_path):
    def tagged(name, **tags):
        path = write_raster(tmp_path / name, np.ones((2, 2), "uint8"))
        with rasterio.open(path, "r+") as file:
            file.update_tags(TIFFTAG_DATETIME="2024:01:05 10:00:00", **tags)
        return [str(path)]

    assert acquisition_date(tagged("20200101.tif", DATE_ACQUIRED="2019-05-06")) == date(2019, 5, 6)
    assert acquisition_date(tagged("20200102.tif")) == date(2020, 1, 2)
    with refused("may.tif", "no date"):
        acquisition_date(tagged("may.tif"), str(tmp_path))
