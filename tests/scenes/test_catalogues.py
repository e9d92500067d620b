"""STAC items. Every link of a real item is pointed at a local file before the item is opened."""

import json
import re
from datetime import date
from pathlib import PurePosixPath

import numpy as np
import pystac
import pytest

import landclass
from landclass.scenes import open_product
from landclass.scenes.scene import Units
from tests import products
from tests.support import read, refused, shared, stripes, write_raster

LANDSAT = {"blue", "green", "red", "nir", "swir1", "swir2"}
SENTINEL2 = LANDSAT | {"rededge1", "rededge2", "rededge3", "nir08"}
MSS = {"green", "red", "nir", "nir09"}
FOUR = {"blue", "green", "red", "nir"}
SURFACE, TOA, DN = Units.SURFACE, Units.TOA, Units.DN
# The bands for land, the units, what a stored 10000 means, and whether clouds are masked
REAL = {
    "cdse_mosaic": (FOUR, SURFACE, 1, False),
    "cdse_s2_l2a_0500": (SENTINEL2, SURFACE, 0.9, True),
    "cdse_s2_l2a_0512": (SENTINEL2, SURFACE, 0.9, True),
    "dea_ls8": (LANDSAT, SURFACE, 1, True),
    "dea_s2": (SENTINEL2, SURFACE, 1, True),
    "es_s2_c1": (SENTINEL2, SURFACE, 0.9, True),
    "es_s2_c1_b": (SENTINEL2, SURFACE, 0.9, True),
    "es_s2_c1_rel": (SENTINEL2, SURFACE, 0.9, True),
    "es_v0_s2": (SENTINEL2, SURFACE, 1, True),
    "es_v1_landsat-c2-l2": (LANDSAT, SURFACE, 0.075, True),
    "es_v1_s2_2020": (SENTINEL2, SURFACE, 1, True),
    "es_v1_sentinel-2-c1-l2a": (SENTINEL2, SURFACE, 0.9, True),
    "es_v1_sentinel-2-l1c": (SENTINEL2, TOA, 0.9, False),
    "es_v1_sentinel-2-l2a_applied_True": (SENTINEL2, SURFACE, 1, True),
    "hls_l30_v15": (LANDSAT, SURFACE, 1, True),
    "hls_l30_v2": (LANDSAT, SURFACE, 1, True),
    "hls_s30_v2": (SENTINEL2, SURFACE, 1, True),
    "pc_landsat_l1_mss": (MSS, DN, 10000, True),
    "pc_landsat_l2": (LANDSAT, SURFACE, 0.075, True),
    "pc_naip": (FOUR, None, 10000, False),
    "pc_planet_nicfi": (FOUR, None, 10000, False),
    "pc_s2_l2a": (SENTINEL2, SURFACE, 0.9, True),
    "pc_s2_l2a_0400": (SENTINEL2, SURFACE, 0.9, True),
    "planet_raster": (FOUR, None, [100, 0.196237, 0.218499, 0.218499], False),
    "stactools_ls5": (LANDSAT, SURFACE, 0.075, True),
    "stactools_s2_l1c": (SENTINEL2, TOA, 1, False),
    "usgs_ls7_sr": (LANDSAT, SURFACE, 0.075, True),
    "usgs_ls8_008059": (LANDSAT, SURFACE, 0.075, True),
    "usgs_ls8_beta2_odc": (LANDSAT, SURFACE, 0.075, True),
    "usgs_ls8_sr": (LANDSAT, SURFACE, 0.075, True),
    "usgs_ls8_sr_b": (LANDSAT, SURFACE, 0.075, True),
    "usgs_mss": (MSS, DN, 10000, True),
}
# Cloud, then clear
FLAGS = {"scl": (9, 4), "qa_pixel": (22280, 21824), "oa_fmask": (2, 1), "fmask": (66, 64)}
FLAGS["qa_radsat"] = 0, 0


def localised(item, folder):
    """Give every asset a local file of 10000s, or flags that make the top row cloud."""
    item["links"] = []
    for key, asset in item["assets"].items():
        asset.pop("alternate", None)
        suffix = PurePosixPath(asset["href"].split("?")[0]).suffix
        path = folder / (re.sub(r"\W", "_", key) + suffix)
        asset["href"] = str(path)
        if suffix.lower() not in (".tif", ".jp2"):
            continue
        values = np.full((len(asset.get("eo:bands", [])) or 1, 2, 2), 10000, "uint16")
        for name, flags in FLAGS.items():
            if key.lower().startswith(name):
                values[0] = np.array(flags)[:, None]
        write_raster(path, values)
    (folder / "item.json").write_text(json.dumps(item))
    return str(folder / "item.json")


def real(name):
    return json.loads(shared(f"data/stac/{name}.json").read_text())


def check(path, bands, units, value, masked):
    scene = open_product(path).scene()
    assert set(scene.info.spectral) == bands
    assert scene.info.units == units
    values = scene.read(bands=scene.info.spectral)
    np.testing.assert_allclose(values[:, 1, 0], value, rtol=1e-5)
    np.testing.assert_allclose(values[:, 0, 0], np.nan if masked else value, rtol=1e-5)
    assert ("clouds are not masked" in " ".join(scene.info.notes)) != masked
    return scene


@pytest.mark.parametrize("name", REAL)
def test_a_real_item_has_the_right_names_units_and_mask(tmp_path, name):
    item = real(name)
    scene = check(localised(item, tmp_path), *REAL[name])
    assert item["properties"]["datetime"].startswith(scene.info.date.isoformat())


def test_the_only_other_real_item_is_not_optical(tmp_path):
    assert {path.stem for path in shared("data/stac").glob("*.json")} - set(REAL) == {"pc_dem"}
    with refused("no asset names a spectral band"):
        open_product(localised(real("pc_dem"), tmp_path))


def item_of(keys, name="scene", collection=None, **properties):
    return {
        "type": "Feature",
        "id": name,
        "collection": collection,
        "properties": {"datetime": "2023-08-21T10:00:00Z", **properties},
        "assets": {key: {"href": "band.tif"} for key in keys.split()},
    }


NEW_S2 = {"platform": "sentinel-2a", "s2:processing_baseline": "05.00"}
APPLIED = {**NEW_S2, "earthsearch:boa_offset_applied": True}
OLD_USGS = {"eo:instrument": "ETM"}


@pytest.mark.parametrize(
    ("item", "band", "units", "value", "masked"),
    [
        (item_of("B04 SCL", "S2A_L2A", **NEW_S2), "red", SURFACE, 0.9, True),
        (item_of("B04 SCL", "S2A_L2A", **APPLIED), "red", SURFACE, 1, True),
        (item_of("red-jp2", "S2A_L2A", **APPLIED), "red", SURFACE, 0.9, False),
        (item_of("B04", "tile", "sentinel2-l1c", **NEW_S2), "red", TOA, 0.9, False),
        (item_of("SR_B4.TIF QA_PIXEL.TIF", "LE07_L2SP_1", **OLD_USGS), "nir", SURFACE, 0.075, True),
        (item_of("B05 Fmask", "G1", "HLSL30.v2.0"), "nir", SURFACE, 1, True),
        (item_of("B05 Fmask", "G1", "HLSS30.v2.0"), "rededge1", SURFACE, 1, True),
        (item_of("nbart_swir_2 oa_fmask", platform="sentinel-2a"), "swir1", SURFACE, 1, True),
        (item_of("nbart_swir_2 oa_fmask", platform="landsat-8"), "swir2", SURFACE, 1, True),
    ],
)
def test_a_synthetic_item_is_read_by_its_family(tmp_path, item, band, units, value, masked):
    check(localised(item, tmp_path), {band}, units, value, masked)


def test_a_level_1_item_takes_its_calibration_from_its_mtl(tmp_path):
    folder = products.landsat(tmp_path / "p", np.full((7, 2, 2), 10000, "uint16"))
    item = item_of("", "LC08_L1TP_193024", platform="landsat-8")
    item["properties"]["view:sun_elevation"] = 47.03107233
    item["assets"] = {
        "red": {"href": "LC08_B4.TIF", "raster:bands": [{"scale": 0.0098, "offset": -48.9}]},
        "mtl.txt": {"href": "LC08_MTL.txt"},
    }
    (folder / "item.json").write_text(json.dumps(item))
    scene = landclass.open_scene(folder / "item.json", corrections="toa")
    np.testing.assert_allclose(scene, 0.136664, atol=1e-6)


@pytest.fixture
def item(tmp_path):
    folder = tmp_path / "my items é"
    folder.mkdir()
    path = products.stac_item(folder, np.full((4, 4, 4), 1500, "uint16"))
    item = json.loads(path.read_text())
    for asset in item["assets"].values():
        asset["href"] = (folder / asset["href"]).as_uri()
    return item


def test_an_item_opens_from_python_with_file_links(item):
    for given in item, pystac.Item.from_dict(item):
        assert open_product(given).info.date == date(2023, 8, 21)
        scene = landclass.open_scene(given)
        assert scene.name == "S2A_L2A"
        np.testing.assert_allclose(scene, 0.05, atol=1e-7)
        stack = landclass.open_scene(stack={"may": given, "june": {"path": given, "offset": 0}})
        np.testing.assert_allclose(stack[[0, 4], 0, 0], [0.05, 0.15], atol=1e-7)


def test_an_alternate_link_serves_when_the_first_does_not(item, tmp_path):
    (tmp_path / "login.tif").write_text("<html>Please log in</html>")
    red = item["assets"]["asset-red"]
    red["alternate"] = {"mirror": {"href": red["href"]}}
    red["href"] = str(tmp_path / "login.tif")
    np.testing.assert_allclose(landclass.open_scene(item), 0.05, atol=1e-7)
    red["alternate"]["mirror"]["href"] = str(tmp_path / "absent.tif")
    with refused("login.tif", "absent.tif"):
        landclass.open_scene(item)


def test_a_run_takes_an_item_from_python_and_records_none_of_it(project):
    values, planted = stripes()
    path = products.stac_item(project.folder, values + 1000)
    item = pystac.Item.from_file(path)
    item.properties["token"] = "TOPSECRET"
    training = {"path": project.folder / "train.gpkg", "field": "label"}
    (result,) = landclass.run({"scenes": [item], "training": training, "output": project.out})
    assert (read(result.folder / "classes.tif") == planted + 1).all()
    for file in project.out.rglob("*.*"):
        assert b"TOPSECRET" not in file.read_bytes()
