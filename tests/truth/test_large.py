"""What keeps very large truth small: it must give what the plain way gives."""

import pickle
import tracemalloc

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.crs import CRS
from rasterio.features import shapes

from landclass.checks import labels as label_checks
from landclass.checks import shortlist
from landclass.checks.places import Place, Row
from landclass.errors import InputError
from landclass.geometry.placement import Placement
from landclass.grid import Grid
from landclass.models import thinning
from landclass.truth import patches, rasters, units
from landclass.truth import shapes as placing
from landclass.truth.pixels import LabelledPixels, label_pixels
from landclass.truth.reading import read_truth

UTM, TRANSFORM = CRS.from_epsg(32633), Affine(10, 0, 500_000, 0, -10, 5_000_000)


def write(path, values, nodata):
    height, width = values.shape
    profile = {"height": height, "width": width, "count": 1, "dtype": values.dtype}
    with rasterio.open(path, "w", crs=UTM, transform=TRANSFORM, nodata=nodata, **profile) as file:
        file.write(values, 1)
    return str(path)


@pytest.mark.parametrize("crs", [UTM, 4326])
def test_points_kept_as_coordinates_label_their_own_pixels(monkeypatch, crs):
    monkeypatch.setattr(placing, "_SHAPES_AT_ONCE", 64)
    rows, columns = np.divmod(np.random.default_rng(0).permutation(100 * 150)[:300], 150)
    points = shapely.points(500_005 + 10 * columns, 4_999_995 - 10 * rows)
    frame = geopandas.GeoDataFrame({"label": rows % 2}, geometry=points, crs=UTM).to_crs(crs)
    truth = pickle.loads(pickle.dumps(read_truth(frame, "label")))
    assert truth.geometry.shape == (300, 2)
    assert shapely.equals(truth.shapes, np.array(frame.geometry)).all()

    pixels = label_pixels(truth, rows % 2, 2, Placement(Grid((100, 100), TRANSFORM, UTM)))
    assert sorted(pixels.feature) == np.flatnonzero(columns < 100).tolist()
    assert np.array_equal(pixels.row, rows[pixels.feature])
    assert np.array_equal(pixels.column, columns[pixels.feature])
    assert pixels.lost["outside"].sum() == np.sum(columns >= 100)


def test_planted_clusters_are_found_across_batches(monkeypatch):
    monkeypatch.setattr(units, "_POINTS_AT_ONCE", 7)
    plot = np.arange(20).repeat(4)
    rows, columns = plot // 5 * 90 + np.tile([0, 0, 3, 3], 20), plot % 5 * 90 + np.tile([0, 3], 40)
    pairs = units.neighbouring_patches(rows, columns, np.zeros(80, int), np.arange(80))
    assert np.array_equal(units.linked(*pairs, 80), plot)


@pytest.mark.parametrize(("dtype", "nodata"), [("uint8", None), ("int32", -9), ("float32", np.nan)])
def test_patches_across_tiles_are_those_of_the_whole_raster(tmp_path, monkeypatch, dtype, nodata):
    monkeypatch.setattr(patches, "_TILE", (16, 24))
    monkeypatch.setattr(patches, "_MANY_EDGES", 0)
    codes = (
        np.random.default_rng(0).choice(3, (20, 25), p=[0.6, 0.2, 0.2]).repeat(3, 0).repeat(3, 1)
    )
    codes[:20, :30] = 0
    path = write(tmp_path / "l.tif", np.where(codes, codes, nodata or 0).astype(dtype), nodata)
    whole = list(shapes(codes.astype("uint8"), codes > 0, connectivity=8, transform=TRANSFORM))

    monkeypatch.setattr(rasters, "MAX_PATCHES", len(whole))
    frame = rasters.read_labels(path)
    assert frame["code"].tolist() == [code for _, code in whole]
    assert frame.geometry.tolist() == [shapely.geometry.shape(shape) for shape, _ in whole]
    monkeypatch.setattr(rasters, "MAX_PATCHES", len(whole) - 1)
    with pytest.raises(InputError, match="patches"):
        rasters.read_labels(path)


def test_a_map_of_too_many_patches_is_refused_before_it_is_traced(tmp_path, monkeypatch):
    monkeypatch.setattr(patches, "_MANY_EDGES", 100)
    monkeypatch.setattr(patches, "shapes", None)
    monkeypatch.setattr(rasters, "MAX_PATCHES", 50)
    noise = np.random.default_rng(0).integers(1, 9, (60, 60), np.uint8)
    with pytest.raises(InputError, match="patches"):
        rasters.read_labels(write(tmp_path / "l.tif", noise, 0))


def test_a_label_raster_is_never_in_memory_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(patches, "_TILE", (256, 512))
    codes = np.zeros((3000, 3000), np.uint8)
    codes[100:700, 400:600] = 4
    path = write(tmp_path / "l.tif", codes, None)
    tracemalloc.start()
    frame = rasters.read_labels(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert frame.area.tolist() == [6000 * 2000]
    assert peak < codes.nbytes / 2


def test_a_wrong_label_is_found_among_more_points_than_are_judged(monkeypatch):
    monkeypatch.setattr(shortlist, "MOST_PATCHES", 300)
    labels = np.arange(9000) % 3
    values = np.random.default_rng(0).normal(size=(9000, 3)) + 12 * np.eye(3)[labels]
    wrong, numbers = [17, 4000, 8888], 2 * np.arange(9000)
    labels[wrong] = (labels[wrong] + 1) % 3
    assert shortlist.shortlisted(values, labels, numbers).sum() < 340

    def locate(patch):
        return Row(patch // 2, "id", Place("here", 0, 0, None))

    found = label_checks.mislabelled(values, labels, numbers, locate, list("abc"), "point")
    assert sorted(finding.features[0] for finding in found) == wrong


def labelled(rows, columns, labels, patch):
    return LabelledPixels(rows, columns, labels, patch, patch, patch, np.ones_like(rows), 2)


def test_fewer_points_keep_every_one_of_a_rare_class(monkeypatch):
    monkeypatch.setattr(thinning, "MOST_SAMPLES", 5000)
    odd = 2 * np.arange(20_000) + 1  # which a lattice would miss
    kept, (note,) = thinning.fewer(labelled(odd, odd, (odd < 200).astype(int), odd))
    assert kept.counts().tolist() == [4975, 100]
    assert "5,075 of 20,000" in note


def test_fewer_pixels_of_a_large_patch_still_stand_for_its_area(monkeypatch):
    monkeypatch.setattr(thinning, "MOST_SAMPLES", 1000)
    rows, columns = np.indices((121, 120)).reshape(2, -1)
    patch = (rows == 120).astype(int)
    kept, _ = thinning.fewer(labelled(rows, columns, patch, patch))
    assert kept.counts().tolist() == [576, 120]
    assert np.bincount(kept.label, kept.weight).tolist() == [120 * 120, 120]
