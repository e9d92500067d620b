"""What a plain raster or an array says about itself is honoured. All scenes are synthetic."""

import json
import re

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import rioxarray
import xarray as xr

import landclass
from landclass.scenes.arrays import to_scene
from tests.support import BANDS, CRS, TRANSFORM, load, refused, write_raster


def tagged(path, values, gain=1e-4, offset=-0.1, names=BANDS):
    with rasterio.open(write_raster(path, values, names), "r+") as file:
        file.scales, file.offsets = [gain] * file.count, [offset] * file.count
    return path


def train(project, scene, **keys):
    return landclass.train(scene, project.folder / "train.gpkg", "label", **keys)


def test_scale_tags_apply_and_nodata_speaks_of_stored_values(project):
    path = tagged(project.folder / "a.tif", project.values)
    rasterio.shutil.copy(path, project.folder / "a.vrt", driver="VRT")
    nodata = int(project.values[0, 0, 0])
    expected = np.where(project.values == nodata, np.nan, project.values * 1e-4 - 0.1)
    for source in path, project.folder / "a.vrt":
        found = landclass.open_scene(source, nodata=nodata)
        np.testing.assert_allclose(found, expected, atol=1e-6)
    red = tagged(project.folder / "red.tif", project.values[2:3], names=None)
    found = landclass.open_scene(files={"red": red}, nodata=nodata)
    np.testing.assert_allclose(found, expected[2:3], atol=1e-6)


@pytest.mark.parametrize(
    ("scale", "offset"), [({"gain": 1e-4, "offset": -0.1}, -0.1), ({"offset": -0.05}, -0.15)]
)
def test_a_scale_correction_does_not_scale_twice(project, scale, offset):
    path = tagged(project.folder / "a.tif", project.values)
    found = landclass.open_scene(path, corrections=[{"scale": scale}])
    np.testing.assert_allclose(found, project.values * 1e-4 + offset, atol=1e-6)


def test_a_model_follows_the_tags_of_each_file_and_array(project):
    model = train(project, tagged(project.folder / "a.tif", project.values))
    other = tagged(project.folder / "b.tif", project.values + 700, offset=-0.17)
    forms = [
        other,
        landclass.open_scene(other)[:, :, :59],
        rioxarray.open_rasterio(other),
        rioxarray.open_rasterio(other, masked=True),
        rioxarray.open_rasterio(other, mask_and_scale=True),
        (rioxarray.open_rasterio(other) * 1e-4 - 0.17).assign_attrs(
            scale_factor=1e-4, long_name=tuple(BANDS)
        ),
    ]
    for form in forms:
        assert np.array_equal(landclass.classify(form, model)[:, :59], project.planted[:, :59] + 1)


def test_a_model_of_the_first_release_reads_stored_numbers(project):
    content = train(project, project.folder / "scene.tif").to_dict()
    del content["reading"]
    stored = project.folder / "model.json"
    stored.write_text(json.dumps(content))
    model = landclass.load_model(stored)
    path = tagged(project.folder / "a.tif", project.values)
    with rasterio.open(path, "r+") as file:
        file.update_tags(valid_range="0, 100")
    assert np.array_equal(landclass.classify(path, model), project.planted + 1)
    array = landclass.open_scene(tagged(project.folder / "b.tif", project.values))
    for form in array, array[:, :50]:
        assert np.array_equal(landclass.classify(form, model)[:50], project.planted[:50] + 1)
    model.save(project.folder / "again.json")
    assert "reading" not in load(project.folder / "again.json")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("nodata", [-999.9, 1e20, -3.4e38, -3.40282e38])
def test_float_nodata_is_what_gdal_masks(tmp_path, dtype, nodata):
    shares = np.array([0, 1e-7, 3e-7, 7e-7, 1e-5, 1e-3, 0.5, 0.99])
    path = write_raster(
        tmp_path / "a.tif", (nodata * (1 - shares)).astype(dtype)[None], nodata=nodata
    )
    with rasterio.open(path) as file:
        expected = file.read_masks() == 0
    assert np.array_equal(np.isnan(landclass.open_scene(path)), expected)


@pytest.mark.parametrize(
    "tags", [{"valid_range": "{0,1500}"}, {"valid_max": "1500"}, {"valid_range": "-0.1 0.05005"}]
)
def test_values_beyond_the_valid_range_are_invalid(project, tags):
    path = tagged(project.folder / "a.tif", project.values)
    with rasterio.open(path, "r+") as file:
        file.update_tags(**tags)
    assert np.array_equal(np.isnan(landclass.open_scene(path)), project.values > 1500)


def test_envi_bad_bands_and_ignore_value(project):
    path = write_raster(project.folder / "a.img", project.values, BANDS, driver="ENVI")
    ignored = project.values[0, 0, 0]
    with path.with_suffix(".hdr").open("a") as header:
        header.write(f"bbl = {{1, 0, 1, 1}}\ndata ignore value = {ignored}\n")
    path.with_name("a.img.aux.xml").unlink(missing_ok=True)
    invalid = project.values == ignored
    invalid[1] = True
    assert np.array_equal(np.isnan(landclass.open_scene(path)), invalid)
    assert train(project, path).to_dict()["bands"] == ["blue", "red", "nir"]
    with refused("green", "nodata: none"):
        train(project, path, features=["green", "red"])
    assert not np.isnan(landclass.open_scene(path, nodata="none")).any()


def test_empty_and_other_layers_are_no_default_features(project):
    blank = np.zeros_like(project.values[:1])
    values = np.vstack([project.values, blank, blank + 9, project.values[:3]])
    project.scene(values, [*BANDS, "zero", "gap", "AOT", "TCI_R", "sunZenithAngles"], nodata=9)
    assert np.array_equal(project.run(), project.planted + 1)
    assert project.file("model")["bands"] == BANDS
    assert "2 bands as empty" in project.notes
    assert "3 bands as not spectral" in project.notes


def test_open_scene_gives_nan_and_keeps_precision(tmp_path):
    values = np.array([[-9999, 2**24 + 1]], "int32")
    found = landclass.open_scene(write_raster(tmp_path / "a.tif", values, nodata=-9999))
    np.testing.assert_array_equal(found[0], [[np.nan, 2**24 + 1]])


def shifted(shift, **attrs):
    """An array whose coordinates lie `shift` pixels past the corners."""
    steps = 30 * (np.arange(12) + shift)
    coords = {"band": ["red"], "y": TRANSFORM.f - steps, "x": TRANSFORM.c + steps}
    return xr.DataArray(np.ones((1, 12, 12)), coords, ("band", "y", "x"), attrs=attrs)


@pytest.mark.parametrize(
    "change",
    [
        lambda array: array,
        lambda array: array[:, 3:, 5:9],
        lambda array: array[:, ::-1],
        lambda array: array[:, ::3, 1::3],
        lambda array: array[:, ::2, ::2],
        lambda array: array[:, 1::2, 1::2],
        lambda array: array[:, :, 1::2],
        lambda array: array[:, 2::4, ::-2],
        lambda array: array.coarsen(y=2, x=2).mean(),
        lambda array: array.coarsen(y=3, x=4).mean(),
        lambda array: array.to_dataset("band"),
    ],
)
def test_corner_coordinates_give_the_grid_that_centres_give(change):
    corners = shifted(0, transform=TRANSFORM, crs=CRS, spec="stackstac's")
    expected = to_scene(change(shifted(0.5))).grid.transform
    assert to_scene(change(corners)).grid.transform == expected
    assert to_scene(change(shifted(0.5, transform=TRANSFORM))).grid.transform == expected


def test_coordinates_that_may_be_corners_or_centres_get_a_remedy(project):
    centres = shifted(0.5, transform=TRANSFORM, crs=CRS, spec="stackstac's")
    array = centres.assign_coords(epsg=32617).coarsen(y=2, x=2).mean()
    model = landclass.train(
        project.folder / "scene.tif", project.folder / "train.gpkg", "label", features=["red"]
    )
    with pytest.warns(landclass.LandclassWarning, match="xy_coords='center'") as caught:
        landclass.classify(array, model, allow_mismatch=True)
    remedy = re.search(r"give (\S+) instead", " ".join(str(own.message) for own in caught))[1]
    scene = to_scene(eval(remedy))
    assert scene.grid.transform[:6] == (60, 0, TRANSFORM.c, 0, -60, TRANSFORM.f)
    assert scene.grid.crs == CRS and not scene.info.notes


def test_a_dem_in_decimetres_corrects_as_one_in_metres(project):
    rows, columns = np.indices((60, 60))
    stored = (3000 + 400 * np.sin(rows / 5) + 400 * np.cos(columns / 7)).astype("int16")[None]
    lit = project.scene(np.tile(1000 - 200 * np.cos(rows / 5), (4, 1, 1)).astype("uint16"))
    metres = write_raster(project.folder / "m.tif", stored / np.float32(10))
    decimetres = tagged(project.folder / "dm.tif", stored, 0.1, 0, None)
    sun = {"elevation": 40, "azimuth": 180}
    expected, found = (
        landclass.open_scene(lit, sun=sun, corrections=[{"terrain": str(dem)}])
        for dem in (metres, decimetres)
    )
    assert not np.allclose(expected, landclass.open_scene(lit))
    np.testing.assert_allclose(found, expected, rtol=1e-4)
