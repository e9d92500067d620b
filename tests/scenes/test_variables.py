"""NetCDF files with one variable for each band, and the paths of subdatasets."""

import re

import numpy as np
import pytest
import rioxarray  # noqa: F401
import xarray as xr

import landclass
from landclass._util.paths import locate, relative_to, stem
from tests.support import BANDS, CRS, refused, stripes


def netcdf(path, values, encoding=None, **more):
    coords = {"x": 500_015.0 + 30 * np.arange(60), "y": 3_999_985.0 - 30 * np.arange(60)}
    variables = {band: (("y", "x"), plane.astype("f4")) for band, plane in zip(BANDS, values)}
    data = xr.Dataset(variables | more, coords).rio.write_crs(CRS).rio.write_coordinate_system()
    data.spatial_ref.encoding["dtype"] = "int32"
    for band in BANDS:
        data[band].encoding.update(encoding or {})
    data.to_netcdf(path, engine="scipy")
    return path


def test_each_variable_is_a_band(project):
    values, planted = stripes()
    values = values.astype("f4")
    values[:, 0, 0] = np.nan
    path = netcdf(project.folder / "a & b.nc", values, {"dtype": "int16", "_FillValue": -1})
    np.testing.assert_array_equal(landclass.open_scene(path).sel(band=BANDS)[:, 1:], values[:, 1:])
    found = project.run(scenes={"name": "scene", "path": path.name}, compute={"chunk": 17})
    assert (found == np.where(np.isnan(values[0]), 0, planted + 1)).all()


def test_variables_that_are_no_bands_are_offered_in_a_form_that_works(tmp_path):
    values, _ = stripes()
    path = netcdf(tmp_path / "my f.nc", values, cube=(("t", "y", "x"), values.astype("f4")))
    with refused("subdatasets") as error:
        landclass.open_scene(path)
    (offered,) = re.findall(r'NETCDF:"[^"]+":red', str(error.value))
    np.testing.assert_array_equal(landclass.open_scene(offered)[0], values[2])


@pytest.mark.parametrize("form", ['NETCDF:"f.nc":{}', "NETCDF:f.nc:{}", "netcdf:f.nc:{}"])
def test_a_subdataset_counts_from_the_config(project, form):
    values, planted = stripes()
    netcdf(project.folder / "f.nc", values)
    files = {band: form.format(band) for band in BANDS}
    assert (project.run(scenes={"name": "scene", "files": files}) == planted + 1).all()
    located = locate(files["red"], project.folder)
    assert relative_to(project.folder, located) == 'NETCDF:"f.nc":red'
    assert stem(located) == "f_red"


def test_a_remote_subdataset_is_left_alone(tmp_path):
    for name in 'NETCDF:"/vsicurl/http://127.0.0.1/f.nc":red', "NETCDF:http://127.0.0.1/f.nc:red":
        assert locate(name, tmp_path) == name
