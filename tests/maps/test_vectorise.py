import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import geopandas
import numpy as np
import pyproj
import pytest
import rasterio.features
import shapely
from affine import Affine
from scipy import ndimage

import landclass
from landclass.maps import vector_tracing
from tests.support import TRANSFORM, refused, write_raster


def seeded_map(seed, shape=(70, 53)):
    """Noise or blobs, with holes, gaps, and regions that touch themselves by corners."""
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.random(shape), [0, 0.6, 2][seed % 3])
    values = 1 + np.digitize(field, np.quantile(field, [[0.62], [0.3, 0.6]][seed % 2]))
    return np.where(rng.random(shape) < 0.03, 0, values).astype("uint8")


def outlines(geometry, codes):
    corners_only = shapely.normalize(shapely.simplify(shapely.normalize(geometry), 0))
    return sorted(zip(map(int, codes), shapely.to_wkb(corners_only)))


@pytest.mark.parametrize("seed", range(6))
def test_polygons_equal_those_of_gdal_whatever_the_windows(tmp_path, monkeypatch, seed):
    values = seeded_map(seed)
    path = write_raster(tmp_path / "map.tif", values, nodata=0)
    shapes, codes = zip(*rasterio.features.shapes(values, values > 0, transform=TRANSFORM))
    ours = landclass.vectorise(path)
    expected = outlines([shapely.geometry.shape(shape) for shape in shapes], codes)
    assert outlines(ours.geometry.values, ours.code) == expected
    assert ours.is_valid.all()
    assert shapely.coverage_is_valid(ours.geometry.values)
    assert ours.exterior.is_ccw.all()
    assert np.allclose(ours.hectares, ours.area / 1e4)

    monkeypatch.setattr(vector_tracing, "_VERTICES", 1)  # many harvests, and a table that grows
    for chunk in 16, 37:
        assert landclass.vectorise(path, chunk=chunk).to_wkb().equals(ours.to_wkb())


def test_hectares_are_true_on_a_geographic_grid(tmp_path):
    place = {"crs": "EPSG:4326", "transform": Affine(0.01, 0, 10, 0, -0.01, 65)}
    path = write_raster(tmp_path / "map.tif", seeded_map(2), nodata=0, **place)
    ours = landclass.vectorise(path)
    measure = pyproj.Geod(ellps="WGS84").geometry_area_perimeter
    expected = [measure(polygon.segmentize(0.002))[0] / 1e4 for polygon in ours.geometry]
    assert np.allclose(ours.hectares, expected, rtol=1e-5)
    assert landclass.vectorise(path, chunk=16).hectares.equals(ours.hectares)


@pytest.mark.parametrize("folder", ["plain", "a; b! c#%"])
def test_the_file_holds_all_batches_and_a_style(tmp_path, monkeypatch, folder):
    monkeypatch.setattr(vector_tracing, "_VERTICES", 1)
    source = write_raster(tmp_path / "map.tif", seeded_map(1), nodata=0)
    named = landclass.recode(source, rename={1: "forêt <a>"}, colour={1: "#102030"})
    path = landclass.vectorise(named, tmp_path / folder / "map.gpkg", nodata=3)
    path = path.rename(tmp_path / "moved.gpkg")
    stored = geopandas.read_file(path, layer="polygons")
    assert stored.geom_equals(landclass.vectorise(source, nodata=3)).all()
    assert set(zip(stored.code, stored.label)) == {(1, "forêt <a>"), (2, "2")}
    with closing(sqlite3.connect(path)) as database:
        query = "SELECT styleQML FROM layer_styles WHERE useAsDefault AND f_table_name = 'polygons'"
        style = ElementTree.fromstring(database.execute(query).fetchone()[0])
        assert database.execute("SELECT count(*) FROM rtree_polygons_geom").fetchone() == (
            len(stored),
        )
    assert style.find(".//category[@value='1']").get("label") == "forêt <a>"
    assert style.find(".//symbol[@name='0']//Option[@name='color']").get("value") == "16,32,48,255"


def test_only_untouched_polygons_are_replaced(tmp_path):
    source, path = write_raster(tmp_path / "map.tif", seeded_map(2)), tmp_path / "map.gpkg"
    landclass.vectorise(source, path)
    landclass.vectorise(source, path)
    geopandas.read_file(path, layer="polygons")[:1].to_file(path, layer="polygons", mode="a")
    with refused("exists already", "--force"):
        landclass.vectorise(source, path)
    landclass.vectorise(source, path, force=True)
    with refused(".gpkg"):
        landclass.vectorise(source, tmp_path / "map.shp")
