"""HLS folders, Landsat's saturation band and Level-1C cloud masks."""

import shutil
import zipfile
from datetime import date

import geopandas
import numpy as np
import pytest
from affine import Affine
from rasterio.features import rasterize

import landclass
from landclass.scenes import open_product
from tests import products
from tests.support import TRANSFORM, refused, shared, stripes, write_raster


def hls(folder, granule):
    folder.mkdir(exist_ok=True)
    for number in 2, 3, 4, 5, 10:
        values = np.full((1, 7), 500 * number, "int16")
        values[0, 6] = -9999
        write_raster(folder / f"{granule}.B{number:02}.tif", values)
    # Clear, water, cloud, beside cloud, shadow, fill, clear
    fmask = np.array([[64, 96, 66, 68, 72, 255, 64]], "uint8")
    write_raster(folder / f"{granule}.Fmask.tif", fmask)
    return folder


@pytest.mark.parametrize(("kind", "fifth"), [("L30", "nir"), ("S30", "rededge1")])
def test_an_hls_folder_opens_as_masked_reflectance(tmp_path, kind, fifth):
    folder = hls(tmp_path / "hls", f"HLS.{kind}.T18MTL.2020239T144556.v2.0")
    for path in str(folder), shutil.make_archive(folder, "zip", folder):
        scene = open_product(path).scene()
        assert scene.info.spectral == ("blue", "green", "red", fifth)
        assert scene.info.date == date(2020, 8, 26)
        np.testing.assert_allclose(scene.read()[3, 0], [0.25] * 2 + [np.nan] * 5, atol=1e-7)
    hls(folder, "HLS.S30.T18MTL.2020240T144556.v2.0")
    with refused("2 HLS granules"):
        open_product(str(folder))


def test_saturated_values_of_the_bands_in_use_are_left_out_and_counted(project):
    values, planted = stripes(bands=7)
    folder = products.landsat(project.folder / "p", values + 6000)
    flags = np.zeros(planted.shape, "uint16")
    flags[24:27], flags[27:30] = 1 << 3, 1 << 0  # red, and coastal
    write_raster(folder / "RADSAT.TIF", flags)
    mtl = folder / "LC08_MTL.txt"
    stated = 'FILE_NAME_QUALITY_L1_RADIOMETRIC_SATURATION = "RADSAT.TIF"\nCOLLECTION_NUMBER'
    mtl.write_text(mtl.read_text().replace("COLLECTION_NUMBER", stated))
    found = project.run(scenes={"name": "scene", "path": "p"})
    assert (found == np.where(flags == 1 << 3, 0, planted + 1)).all()
    assert project.file("run")["masked"] == {"the qa_radsat band": {"saturated": 0.05}}
    missing = np.isnan(open_product(str(folder)).scene().read()).sum(axis=(1, 2))
    assert missing.tolist() == [0, 0, 180, 0, 0, 0]
    assert not np.isnan(open_product(str(folder)).scene(quality=False).read()).any()


def level_1c(folder):
    """A product of 12 x 12 pixels, and the folder for its masks."""
    scl = np.full((12, 12), 4, "uint8")
    products.sentinel2(folder, np.full((7, 12, 12), 1500, "uint16"), scl)
    next(folder.rglob("*SCL*.jp2")).unlink()
    text = (folder / "MTD_MSIL2A.xml").read_text().replace("S2MSI2A", "S2MSI1C")
    text = text.replace("BOA_ADD", "RADIO_ADD").replace("BOA_", "")
    (folder / "MTD_MSIL2A.xml").unlink()
    (folder / "MTD_MSIL1C.xml").write_text(text)
    masks = folder / "GRANULE/L2A_T17/QI_DATA"
    masks.mkdir()
    return masks


def test_level_1c_loses_cloud_and_cirrus_but_not_snow(tmp_path):
    flags = np.zeros((3, 2, 2), "uint8")
    flags[0, 0, 0] = flags[1, 0, 1] = flags[2, 1, 0] = 1
    coarse = Affine(180, 0, TRANSFORM.c, 0, -180, TRANSFORM.f)
    write_raster(level_1c(tmp_path / "s") / "MSK_CLASSI_B00.jp2", flags, transform=coarse)
    scene = landclass.open_scene(tmp_path / "s")
    assert scene[:, :6].isnull().all()
    np.testing.assert_allclose(scene[:, 6:], 0.05, atol=1e-7)


def test_older_level_1c_loses_its_outlined_clouds(tmp_path):
    def ring(first, last):
        corners = (first, first), (last, first), (last, last), (first, last), (first, first)
        text = " ".join(f"{500_000 + 30 * x} {4_000_000 - 30 * y}" for x, y in corners)
        return f'<posList srsDimension="2">{text}</posList>'

    gml = level_1c(tmp_path / "s") / "MSK_CLOUDS_B00.gml"
    gml.write_text(f'<Mask xmlns="urn:gml"><Polygon>{ring(2, 9)}{ring(4, 6)}</Polygon></Mask>')
    cloud = np.zeros((12, 12), bool)
    cloud[2:9, 2:9] = True
    cloud[4:6, 4:6] = False
    assert (landclass.open_scene(tmp_path / "s", chunk=16)[0].isnull() == cloud).all()
    gml.write_text("<Mask/>")
    assert landclass.open_scene(tmp_path / "s").notnull().all()
    gml.write_text("<Mask>")
    with refused("cloud mask is damaged"):
        landclass.open_scene(tmp_path / "s")


def test_real_outlines_agree_with_gdals_reading_of_them(tmp_path):
    (path,) = shared("data/sentinel2/eodatasets").iterdir()
    with zipfile.ZipFile(path) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("MSK_CLOUDS_B00.gml"))
        outlines = geopandas.read_file(archive.extract(name, tmp_path)).geometry
    scene = open_product(str(path)).scene()
    expected = rasterize(outlines, scene.grid.shape, transform=scene.grid.transform)
    assert expected.any()
    assert (scene.info.masks[0].codes.read()[0] == expected).all()
    assert scene.info.date == date(2021, 7, 13)
    landsat = shared("data/landsat/eodatasets/LC08_L2SP_098084_20210503_20210508_02_T1")
    assert open_product(str(landsat)).info.date == date(2021, 5, 3)
