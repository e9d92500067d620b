"""Areas by zone, against GDAL's rasteriser, geodesic areas and planted answers. All synthetic."""

import csv

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from pyproj import Geod
from rasterio.features import geometry_mask
from typer.testing import CliRunner

import landclass
from landclass import InputError, LandclassWarning
from landclass.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::landclass.LandclassWarning")

UTM, WEST, NORTH = "EPSG:32633", 500_000, 5_000_000
TRANSFORM = Affine(10, 0, WEST, 0, -10, NORTH)


def write_map(path, codes, transform=TRANSFORM, crs=UTM, nodata=0):
    height, width = codes.shape
    profile = {"crs": crs, "transform": transform, "nodata": nodata, "dtype": codes.dtype}
    with rasterio.open(path, "w", "GTiff", width, height, 1, **profile) as file:
        file.write(codes, 1)
    return path


def box(left, top, right, bottom):
    """A rectangle given in pixels."""
    return shapely.box(WEST + 10 * left, NORTH - 10 * bottom, WEST + 10 * right, NORTH - 10 * top)


def zones_of(shapes, names=None, crs=UTM):
    names = range(len(shapes)) if names is None else names
    return geopandas.GeoDataFrame({"name": names}, geometry=list(shapes), crs=crs)


def figures(table, zone, column="pixels"):
    rows = table[table["zone"] == zone]
    return dict(zip(rows["class"], rows[column]))


@pytest.fixture
def codes():
    return np.random.default_rng(0).integers(0, 4, (200, 300), np.uint8)


@pytest.fixture
def map_file(tmp_path, codes):
    return write_map(tmp_path / "map.tif", codes)


def test_the_whole_map_has_its_classes_and_its_gaps(map_file, codes):
    table = landclass.areas(map_file)
    counts = np.bincount(codes.ravel())
    assert figures(table, "all") == dict(zip(["nodata", "1", "2", "3"], counts))
    assert table["hectares"].sum() == pytest.approx(600)


@pytest.mark.parametrize("chunk", [64, 512])
def test_overlapping_zones_with_holes_count_as_gdal_burns_them(map_file, codes, chunk):
    random = np.random.default_rng(1)
    shapes = []
    for _ in range(30):
        corners = random.uniform(-40, 320, (9, 2)) * (10, -10) + (WEST, NORTH)
        shape = shapely.make_valid(shapely.Polygon(corners), method="structure")
        shapes.append(shape - shape.centroid.buffer(150))
    table = landclass.areas(map_file, zones=zones_of(shapes), by="name", chunk=chunk)
    for zone, shape in enumerate(shapes):
        inside = geometry_mask([shape], codes.shape, TRANSFORM, invert=True)
        found = figures(table, zone)
        counts = [found.get(name, 0) for name in ("nodata", "1", "2", "3")]
        assert counts == np.bincount(codes[inside], minlength=4).tolist()
        assert sum(found.values()) == pytest.approx(shape.area / 100, rel=0.02)


def test_zones_whose_edges_run_through_centres_share_no_pixel(map_file):
    cuts = [(0, 0, 100.5, 50.5), (100.5, 0, 300, 50.5), (0, 50.5, 300, 200)]
    table = landclass.areas(map_file, zones=zones_of([box(*cut) for cut in cuts]), by="name")
    assert table["pixels"].sum() == 200 * 300


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:3857"])
def test_ground_beyond_the_map_is_counted_in_any_system(map_file, codes, crs):
    island = shapely.MultiPolygon([box(0, 0, 10, 10), box(900, 0, 920, 10)])
    shapes = [box(250, 0, 1250, 100), box(2000, 0, 2100, 100), box(5.1, 5.1, 5.3, 5.3), island]
    zones = zones_of(shapely.segmentize(shapes, 50), ["edge", "far", "tiny", "island"]).to_crs(crs)
    with pytest.warns(LandclassWarning) as caught:
        table = landclass.areas(map_file, zones=zones, by="name")
    assert figures(table, "edge")["2"] == (codes[:100, 250:] == 2).sum()
    for zone, hectares in {"edge": 950, "far": 100, "island": 2}.items():
        found = figures(table, zone, "hectares")["outside the map"]
        assert found == pytest.approx(hectares, rel=0.002)
    assert figures(table, "tiny") == {"1": 0, "2": 0, "3": 0}
    assert any("(tiny) too small" in str(warning.message) for warning in caught)


def test_hectares_on_a_lon_lat_map_are_those_of_the_ellipsoid(tmp_path):
    degrees = Affine(0.1, 0, 170, 0, -0.1, 70)  # it crosses the date line
    path = write_map(tmp_path / "map.tif", np.ones((200, 200), np.uint8), degrees, "EPSG:4326")
    shapes = [shapely.box(171, 52, 175, 55), shapely.box(-178, 65, -175, 75)]
    zones = zones_of(shapes, crs="EPSG:4326")
    table = landclass.areas(path, zones=zones, by="name", chunk=64)
    for zone, shape in enumerate(shapes):
        metres, _ = Geod(ellps="WGS84").geometry_area_perimeter(shape.segmentize(0.01))
        assert sum(figures(table, zone, "hectares").values()) == pytest.approx(metres / 1e4, 1e-4)
    assert table.equals(landclass.areas(path, zones=zones, by="name", chunk=512))


def test_names_stay_text_and_shared_ones_are_joined(map_file, tmp_path):
    bow_tie = shapely.Polygon(np.array(box(0, 0, 40, 20).exterior.coords)[[0, 2, 1, 3]])
    shapes = [box(0, 0, 10, 10), box(5, 0, 15, 10), box(0, 0, 2, 2), bow_tie, box(0, 0, 3, 3), None]
    names = ["007", "007", "7", "=Süd", None, "NA"]
    zones_of(shapes, names).to_file(tmp_path / "zones.gpkg")
    output = tmp_path / "areas.csv"
    line = ["areas", map_file, "-o", output, "--zones", tmp_path / "zones.gpkg", "--by", "NAME"]
    for _ in range(2):  # its own table may be replaced
        result = CliRunner().invoke(app, list(map(str, line)), catch_exceptions=False)
    assert "share a name count as one zone (007)" in result.output
    totals = {}
    for row in csv.DictReader(output.read_text("utf-8").splitlines()):
        totals[row["zone"]] = totals.get(row["zone"], 0) + int(row["pixels"])
    assert totals == {"007": 150, "7": 4, "'=Süd": 400, "(feature 5)": 9, "NA": 0}


def test_bad_input_is_refused(map_file, tmp_path):
    zones = zones_of([box(0, 0, 9, 9)])
    points = zones_of([shapely.Point(WEST + 15, NORTH - 15)], [1])
    (tmp_path / "mine.csv").write_text("my own")
    for message, keywords in {
        "no field 'nom'": {"zones": zones, "by": "nom"},
        "needs 'zones'": {"by": "name"},
        "is a point": {"zones": points},
        "does not overlap": {"zones": zones_of([box(900, 0, 909, 9)])},
        "no coordinate system": {"zones": zones_of([box(0, 0, 9, 9)], crs=None)},
        "only a probability sample": {"sample": points, "field": "name"},
        "--force": {"output": tmp_path / "mine.csv"},
    }.items():
        with pytest.raises(InputError, match=message):
            landclass.areas(map_file, **keywords)


def test_nodata_adds_a_value_to_the_gaps(map_file, codes):
    table = landclass.areas(map_file, zones=zones_of([box(0, 0, 300, 200)]), by="name", nodata=3)
    assert figures(table, 0)["nodata"] == np.isin(codes, [0, 3]).sum()


def test_a_sample_finds_an_error_that_was_planted_in_one_zone(map_file, codes):
    truth = codes.copy()
    truth[:, :150][codes[:, :150] == 1] = 2
    points = landclass.sample(map_file, size=300)
    rows, columns = rasterio.transform.rowcol(TRANSFORM, points.geometry.x, points.geometry.y)
    points["label"] = truth[rows, columns]
    shapes = [box(0, 0, 150, 200), box(150, 0, 300, 200), box(0, 0, 9, 9)]
    zones = zones_of(shapes, ["west", "east", "plot"])
    with pytest.warns(LandclassWarning, match=r"too few points .* 1 of 3 zones \(plot\)"):
        table = landclass.areas(map_file, zones=zones, by="name", sample=points, field="label")
    for zone, part in {"west": truth[:, :150], "east": truth[:, 150:]}.items():
        found = figures(table, zone, "estimate_ha")
        assert [found[name] for name in "123"] == pytest.approx(np.bincount(part.ravel())[1:] / 100)
        assert figures(table, zone, "estimate_ha_ci95")["3"] > 0
    plot = table[table["zone"] == "plot"]
    assert plot["estimate_ha"].isna().all() and plot["note"].str.startswith("too few").all()

    whole = landclass.areas(map_file, sample=points, field="label")
    estimates = landclass.assess(map_file, points, "label").estimates
    assert whole["estimate_ha"][:3].tolist() == pytest.approx(estimates["area_ha"])
    assert whole["estimate_ha_ci95"][:3].tolist() == pytest.approx(estimates["area_ha_ci95"])
