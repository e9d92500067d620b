import math
import shutil
import zipfile

import numpy as np
import pytest
import rasterio

import landclass
from landclass.scenes.downloads import mtl, sentinel2
from tests import products
from tests.products import CLEAR, CLOUD, SHADOW
from tests.support import frame, point, read, refused, shared, stripes

LAND = ["blue", "green", "red", "nir", "swir1", "swir2"]


def flat(value, bands=7, side=12):
    return np.full((bands, side, side), value, "uint16")


def test_level_2_opens_as_reflectance_and_is_never_corrected_twice(tmp_path):
    folder = products.landsat(tmp_path / "l2", flat(10000), level=2)
    for corrections in (
        [],
        ["toa", "dos1"],
        ["cost"],
        [{"scale": {"gain": 2.75e-5, "offset": -0.2}}],
    ):
        scene = landclass.open_scene(folder, corrections=corrections)
        assert scene.band.values.tolist() == LAND
        np.testing.assert_allclose(scene, 0.075, 1e-6)


@pytest.mark.parametrize(
    ("corrections", "red", "swir"),
    [
        (["toa"], 0.136664, 0.136664),
        (["toa", "toa"], 0.136664, 0.136664),
        (["toa", "dos1"], 0.119331, 0.119331),
        (["toa", "dos1", "cost"], 0.119331, 0.119331),
        (["toa", "cost"], 0.159416, 0.119331),
        (["cost"], 0.159416, 0.119331),
    ],
)
def test_worked_reflectances(tmp_path, corrections, red, swir):
    values = flat(10000)
    values[:, 0, :2] = 6000, 0
    scene = landclass.open_scene(products.landsat(tmp_path / "l1", values), corrections=corrections)
    np.testing.assert_allclose(scene.sel(band=["red", "swir1"])[:, 5, 5], [red, swir], atol=1e-6)
    assert scene[:, 0, 1].isnull().all()
    if corrections[-1] != "toa":
        np.testing.assert_allclose(scene[:, 0, 0], 0.01, atol=1e-7)


def old_mtl(date):
    """As before August 2012: no reflectance factors, and other key names."""
    groups = {
        "PRODUCT_METADATA": {
            "SPACECRAFT_ID": "Landsat7",
            "SENSOR_ID": "ETM+",
            "ACQUISITION_DATE": date,
            "BAND3_FILE_NAME": "B30.TIF",
            "BAND61_FILE_NAME": "B61.TIF",
        },
        "MIN_MAX_RADIANCE": {"LMAX_BAND3": 152.9, "LMIN_BAND3": -5},
        "MIN_MAX_PIXEL_VALUE": {"QCALMAX_BAND3": 255, "QCALMIN_BAND3": 1},
        "PRODUCT_PARAMETERS": {"SUN_ELEVATION": 30, "SUN_AZIMUTH": 150},
    }
    return mtl.read_metadata(products.mtl_text(groups).encode())


def test_equal_radiance_in_january_and_july_differs_by_the_suns_distance():
    january, july = (
        np.polyval(old_mtl(date).scaling["3"], 255) for date in ("2001-01-04", "2001-07-05")
    )
    assert january == pytest.approx(math.pi * 152.9 * 0.98328**2 / (1533 * 0.5), 1e-5)
    assert july / january == pytest.approx(1.069, abs=0.001)


@pytest.mark.parametrize(
    ("collection", "flags", "kept"),
    [
        (2, [CLEAR, 21952, CLOUD, SHADOW, 1, 2720], [1, 1, 0, 0, 0, 1]),
        (1, [2720, 2728, 2800, 2976, 1, 6816], [1, 1, 0, 0, 0, 0]),
    ],
)
def test_quality_bits_follow_the_collection(tmp_path, collection, flags, kept):
    folder = products.landsat(
        tmp_path / "p", flat(9000, side=6), np.tile(flags, (6, 1)), collection=collection
    )
    scene = landclass.open_scene(folder)
    assert scene[0, 0].notnull().values.tolist() == kept
    assert (landclass.open_scene(folder, quality=False) == 9000).all()


@pytest.mark.parametrize("form", ["folder", "mtl", "tar", "gztar", "zip"])
def test_a_product_in_any_wrapping_gives_the_planted_map(project, form):
    values, planted = stripes(bands=7)
    quality = np.full(planted.shape, CLEAR)
    quality[24:30], quality[30:33] = CLOUD, SHADOW
    path = products.landsat(
        project.folder / "my product é", values + 6000, quality, compress="deflate"
    )
    if form != "folder":
        path = (
            path / "LC08_MTL.txt"
            if form == "mtl"
            else shutil.make_archive(path, form, path.parent, path.name)
        )
    found = project.run(scenes={"name": "scene", "path": str(path)}, corrections=["toa", "dos1"])
    assert (found == np.where(quality == CLEAR, planted + 1, 0)).all()
    run = project.file("run")
    assert run["features"] == LAND
    assert run["masked"] == {"the qa_pixel band": {"cloud": 0.1, "shadow": 0.05, "fill": 0}}
    assert run["corrections"][1]["fitted"]["dark"].keys() == set(LAND)


@pytest.mark.parametrize("form", ["tar", "gztar", "zip"])
def test_a_cut_archive_is_refused(tmp_path, form):
    folder = products.landsat(tmp_path / "p", stripes(bands=7)[0])
    path = tmp_path / shutil.make_archive(folder, form, folder)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with refused(path.name, "download it again"):
        landclass.open_scene(path).load()


def test_missing_files_and_several_products_are_named(project):
    folder = products.landsat(project.folder / "p", stripes(bands=7)[0])
    (folder / "LC08_B7.TIF").unlink()
    project.run(scenes={"name": "scene", "path": "p"})
    assert "lacks the files of swir2" in project.notes
    assert "clouds are not masked" in project.notes
    shutil.copy(folder / "LC08_MTL.txt", folder / "LC09_MTL.txt")
    with refused("2 products", "LC09_MTL"):
        landclass.open_scene(folder)


@pytest.mark.parametrize(("baseline", "expected"), [("05.00", 0.05), ("02.12", 0.15)])
def test_the_sentinel_2_offset_comes_from_the_metadata(tmp_path, baseline, expected):
    values, scl = flat(1500), np.full((12, 12), 4, "uint8")
    values[2, 0, 0], values[2, 0, 1], scl[2:4, :4] = 0, 65535, [3, 3, 9, 9]
    folder = products.sentinel2(tmp_path / "S2.SAFE", values, scl, baseline)
    for path in (
        folder,
        folder / "MTD_MSIL2A.xml",
        shutil.make_archive(folder, "zip", tmp_path, folder.name),
    ):
        scene = landclass.open_scene(path)
        assert (scene.name, scene.shape, scene.band.values.tolist()) == ("S2", (6, 12, 12), LAND)
        assert scene.isnull().sum(["x", "y"]).values.tolist() == [8, 8, 10, 8, 8, 8]
        np.testing.assert_allclose(scene.fillna(expected), expected, atol=1e-7)


def test_bands_meet_on_the_finest_grid_in_use_or_on_a_chosen_one(project):
    values, planted = stripes(bands=7)
    folder = products.sentinel2(
        project.folder / "scene.SAFE", values, np.full(planted.shape, 4, "uint8")
    )
    reflectance = (values - 1000.0) / 1e4
    fine, coarse = landclass.open_scene(folder), landclass.open_scene(folder, resolution=60)
    np.testing.assert_allclose(
        fine[4], reflectance[4, ::2, ::2].repeat(2, 0).repeat(2, 1), atol=1e-7
    )
    np.testing.assert_allclose(
        coarse[0], reflectance[0].reshape(30, 2, 30, 2).mean((1, 3)), atol=1e-7
    )
    assert (project.run(scenes="scene.SAFE", compute={"chunk": 17}) == planted + 1).all()
    assert (
        project.run(scenes="scene.SAFE", features=["swir1", "swir2"]) == planted[::2, ::2] + 1
    ).all()
    assert project.run(scenes="scene.SAFE", features=["coastal", "swir2"]).shape == (30, 30)


def test_a_cut_jpeg_2000_band_is_an_error(tmp_path):
    values, planted = stripes(bands=7, height=200)
    folder = products.sentinel2(tmp_path / "s.SAFE", values, np.full(planted.shape, 4, "uint8"))
    band = next(folder.rglob("*B03*.jp2"))
    band.write_bytes(band.read_bytes()[:-3000])
    with refused(band.name):
        landclass.open_scene(folder).load()


@pytest.mark.parametrize("version", ["1.0.0", "1.1.0"])
def test_a_stac_item_opens_as_reflectance(tmp_path, version):
    scene = landclass.open_scene(products.stac_item(tmp_path, flat(1500), version))
    assert scene.band.values.tolist() == LAND[:4]
    np.testing.assert_allclose(scene, 0.05, atol=1e-7)


def test_an_offset_that_was_already_applied_stops_the_run(tmp_path):
    item = products.stac_item(tmp_path, flat(500))
    with refused("applied already", "offset: 0"):
        landclass.open_scene(item)
    np.testing.assert_allclose(landclass.open_scene(item, offset=0), 0.05, atol=1e-7)


def test_every_real_metadata_file_parses():
    files = [path for path in shared("data").rglob("*") if "MTL." in path.name]
    by_product = {}
    for path in files:
        found = mtl.read_metadata(path.read_bytes())
        assert by_product.setdefault(path.stem, found) == found  # as text, XML and JSON alike
        red = next(n for n, name in found.sensor.bands.items() if name == "red")
        if found.level == 2:
            assert found.scaling[red] == (2.75e-5, -0.2)
        else:
            assert (
                0.2
                < np.polyval(found.scaling[red], 65535 if found.sensor.name == "OLI" else 255)
                < 3
            )
    assert len(files) > 30
    worked = by_product["LC08_L1TP_193024_20180824_20200831_02_T1_MTL"]
    assert np.polyval(worked.scaling["4"], 10000) == pytest.approx(0.136664, abs=1e-6)
    for path in shared("data/sentinel2").rglob("MTD_*.xml"):
        if path.name == "MTD_TL.xml":
            assert 0 < sentinel2.read_sun(path.read_bytes()).elevation < 90
        else:
            found, new = (
                sentinel2.read_metadata(path.read_bytes()),
                "N04" in str(path) or "N05" in str(path),
            )
            assert np.polyval(found.scaling["red"], 1500) == pytest.approx(0.05 if new else 0.15)
            assert ("scl" in found.files) == ("2A.xml" in path.name)
            assert "B8A" in found.files["nir08"][0]


def test_every_real_product_classifies():
    data = shared("data")
    paths = [
        *data.glob("*/eodatasets/*"),
        data / "landsat/stactools/assets3",
        data / "rstoolbox_tm",
    ]
    assert len(paths) == 15
    for path in paths:
        landclass.open_scene(path).load()
        scene = landclass.open_scene(path, quality=False, corrections=["toa", "dos1"])
        nir = scene.sel(band="nir").where(scene.notnull().all("band")).values
        rows, columns = np.unravel_index(
            np.argsort(nir, axis=None)[: np.isfinite(nir).sum()], nir.shape
        )
        picks = np.linspace(0, len(rows) - 1, 60).astype(int)
        truth = [
            ("dark" if n < 30 else "bright", point(rows[at], columns[at], scene.rio.transform()))
            for n, at in enumerate(picks)
        ]
        model = landclass.train(scene, frame(truth, scene.rio.crs), "label")
        classes = landclass.classify(scene, model).values
        assert ((classes > 0) == np.isfinite(nir)).all(), path.name
        assert nir[classes == 1].mean() > nir[classes == 2].mean(), path.name


def test_real_reflectances_match_a_calculation_by_hand():
    folder = shared("data/rstoolbox_tm")
    radiance = -1.52 + (169 + 1.52) / 254 * (read(folder / "LT52240631988227CUB02_B1.TIF") - 1.0)
    expected = math.pi * radiance * 1.0128**2 / (1983 * math.sin(math.radians(49.75588889)))
    np.testing.assert_allclose(landclass.open_scene(folder, corrections="toa")[0], expected, 3e-4)
    (path,) = shared("data/sentinel2/eodatasets").iterdir()
    (name,) = (name for name in zipfile.ZipFile(path).namelist() if name.endswith("B8A.jp2"))
    with rasterio.open(f"/vsizip/{path.resolve()}/{name}") as file:
        np.testing.assert_allclose(
            landclass.open_scene(path, quality=False).sel(band="nir08").fillna(0),
            file.read(1) / 1e4,
            1e-6,
        )
