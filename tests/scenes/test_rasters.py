import numpy as np
import pytest
import rioxarray
import xarray as xr
from affine import Affine

import landclass
from landclass.scenes.arrays import to_scene
from tests.support import BANDS, TRANSFORM, refused, stripes, write_raster


def test_a_scene_is_lazy_named_and_float(project):
    scene = landclass.open_scene(project.scene(project.values, nodata=0))
    assert scene.chunks
    assert (scene.dims, scene.dtype, list(scene.band.values)) == (
        ("band", "y", "x"),
        "float32",
        BANDS,
    )
    assert (scene.rio.crs, scene.rio.transform()) == ("EPSG:32617", TRANSFORM)
    assert np.isnan(scene.rio.nodata)
    assert np.array_equal(scene, project.values)


def test_one_file_a_band_each_with_its_own_nodata(project):
    files = {}
    for at, (kind, nodata) in enumerate(
        [("uint16", 0), ("int16", -5), ("float32", -3.4028235e38), ("float32", None)]
    ):
        band = project.values[at].astype(kind)
        band[59, at] = np.nan if nodata is None else nodata
        files[BANDS[at]] = write_raster(project.folder / f"B{at}.tif", band, nodata=nodata).name
    expected = project.planted + 1
    expected[59, :4] = 0
    assert np.array_equal(project.run(scenes=[{"name": "scene", "files": files}]), expected)


def test_band_names_and_nodata_from_the_config(project):
    project.values[0, 59] = 7
    project.scene(project.values, names=None)
    assert list(landclass.open_scene(project.folder / "scene.tif").band) == ["b1", "b2", "b3", "b4"]
    classes = project.run(
        scenes=[{"path": "scene.tif", "bands": BANDS, "nodata": 7}], features=["blue", "ndvi"]
    )
    assert not classes[59].any()
    with refused("has 4 bands", "lists 2"):
        project.run(scenes=[{"path": "scene.tif", "bands": BANDS[:2]}])


def test_an_alpha_band_masks_but_infrared_does_not(tmp_path):
    values = (stripes()[0] // 16).astype("uint8")
    rgba = {"photometric": "rgb", "alpha": "yes"}
    values[3, 0] = 0
    infrared = to_scene(landclass.open_scene(write_raster(tmp_path / "a.tif", values, **rgba)))
    assert np.array_equal(infrared.read(), values)
    values[3, 1:] = 255
    masked = to_scene(landclass.open_scene(write_raster(tmp_path / "b.tif", values, **rgba))).read()
    assert np.isnan(masked[:, 0]).all()
    assert np.array_equal(masked[:, 1:], values[:3, 1:])


@pytest.mark.parametrize("options", [{}, {"chunks": 25}, {"masked": True}])
def test_arrays_from_rioxarray(project, options):
    project.values[:, 59] = 0
    scene = rioxarray.open_rasterio(project.scene(project.values, nodata=0), **options)
    classes = landclass.classify(
        scene, landclass.train(scene, project.folder / "train.gpkg", "label")
    )
    assert np.array_equal(classes[:59], project.planted[:59] + 1)
    assert not classes[59].any()
    assert classes.rio.transform() == TRANSFORM


@pytest.mark.parametrize("transform", [TRANSFORM, Affine(28, 9, 500_000, 9, -28, 4_000_000)])
@pytest.mark.parametrize("opener", [landclass.open_scene, rioxarray.open_rasterio])
def test_a_sliced_array_keeps_its_place(project, transform, opener):
    scene = to_scene(opener(project.scene(project.values, transform=transform))[:, 10:50:2, 5:])
    t = transform
    expected = Affine(
        t.a, 2 * t.b, t.c + 5 * t.a + 9.5 * t.b, t.d, 2 * t.e, t.f + 5 * t.d + 9.5 * t.e
    )
    assert scene.grid.transform.almost_equals(expected, 1e-6)
    assert np.array_equal(scene.read(), project.values[:, 10:50:2, 5:])


def test_changes_to_an_opened_scene_are_honoured(project):
    scene = landclass.open_scene(project.folder / "scene.tif")
    assert to_scene(scene.assign_coords(band=list("abcd"))).bands == tuple("abcd")
    assert np.array_equal(to_scene(scene * 2).read(), project.values * 2)
    assert np.isnan(to_scene(scene.rio.write_nodata(project.values[0, 0, 0])).read()[0, 0, 0])
    assert np.array_equal(to_scene(scene.to_dataset("band")).read(), project.values)
    with refused("dimensions"):
        to_scene(xr.concat([scene, scene], "time"))


LAYOUTS = {
    "striped": {},
    "tiled": {"tiled": True, "blockxsize": 64, "blockysize": 64},
    "band": {"interleave": "band"},
    "tiled band": {"interleave": "band", "tiled": True, "blockxsize": 64, "blockysize": 64},
    "deflate": {"compress": "deflate"},
    "lzw tiled": {"compress": "lzw", "tiled": True, "blockxsize": 64, "blockysize": 64},
    "cog": {"driver": "COG"},
    "envi": {"driver": "ENVI"},
    "ehdr": {"driver": "EHdr"},
    "img": {"driver": "HFA"},
    "jpeg 2000": {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100},
    "png": {"driver": "PNG"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kept", [0.6, 0.97])
@pytest.mark.parametrize("bands", [1, 3])
def test_a_truncated_file_fails_loudly(tmp_path, monkeypatch, layout, kept, bands):
    monkeypatch.setenv("GTIFF_DIRECT_IO", "YES")
    values = stripes(4, bands, 192, 64)[0]
    path = write_raster(
        tmp_path / ("scene.jp2" if "jpeg" in layout else "scene.dat"), values, **LAYOUTS[layout]
    )
    assert np.array_equal(to_scene(landclass.open_scene(path)).read(), values)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with refused(path.name):
        to_scene(landclass.open_scene(path)).read()


@pytest.mark.parametrize("layout", ["striped", "tiled", "band", "tiled band"])
@pytest.mark.parametrize(("dtype", "predictor"), [("uint8", 1), ("int16", 2), ("float32", 3)])
def test_a_damaged_deflate_block_fails_loudly(tmp_path, monkeypatch, layout, dtype, predictor):
    values = stripes(4, 3, 150, 32)[0].astype(dtype)
    path = write_raster(
        tmp_path / "scene.tif", values, compress="deflate", predictor=predictor, **LAYOUTS[layout]
    )
    with monkeypatch.context() as patch:
        patch.setattr("zlib.decompress", None)  # a sound file is not inflated twice
        assert np.array_equal(landclass.open_scene(path, chunk=50), values)
    sound = path.read_bytes()
    for start in np.linspace(0.1, 0.9, 12) * len(sound):
        path.write_bytes(sound[: int(start)] + bytes(60) + sound[int(start) + 60 :])
        with refused("scene.tif", "damaged"):
            landclass.open_scene(path).compute()
