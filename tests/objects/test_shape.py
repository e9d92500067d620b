"""The description of whole objects, and `decide: features`. All scenes are synthetic."""

import geopandas
import numpy as np
import pytest
import shapely
from affine import Affine
from skimage import draw, measure

from landclass.engine.compute import Compute
from landclass.grid import Grid
from landclass.objects.base import OBJECT
from landclass.objects.describing import describe
from landclass.objects.learning import labelling_pixels
from landclass.objects.shape import on_even_scales
from landclass.scenes.scene import Scene, SceneInfo
from landclass.truth.pixels import LabelledPixels
from tests.support import Project, box, on_map, point, refused

HOOK = np.array([(0, 0), (30, 2), (28, 20), (20, 18), (21, 9), (2, 7)], float)


class Planted(Scene):
    def __init__(self, values, bands):
        grid = Grid(shape=values.shape[1:], transform=Affine.identity(), crs=None)
        super().__init__(grid, tuple(bands), SceneInfo("planted", tuple(bands)))
        self.values = values

    def load(self, window, bands):
        at = [self.bands.index(band) for band in bands]
        return lambda part: self.values[at, part.top : part.bottom, part.left : part.right]


def described(numbers, values=None, chunk=None):
    values = np.ones((2, *numbers.shape), np.float32) if values is None else values
    objects = Planted(np.where(numbers > 0, numbers, np.nan)[None], [OBJECT])
    count = int(numbers.max())
    return describe(objects, count, Planted(values, "ab"), ["a", "b"], Compute(2, chunk))


def hook(scale=1, degrees=0):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    corners = scale * HOOK @ np.array([[cos, -sin], [sin, cos]])
    corners += 0.3 - corners.min(axis=0)
    return draw.polygon2mask(corners.max(axis=0).astype(int) + 2, corners).astype(int)


@pytest.fixture
def planted():
    """A hook, a ring, an object in two pieces, and one on the scene's edge. Number 4 is unused."""
    numbers = np.zeros((70, 90), int)
    numbers[draw.polygon(*(HOOK + 3).T)] = 1
    numbers[draw.disk((40, 55), 20)] = 2
    numbers[draw.disk((44, 57), 8)] = 0
    numbers[40:50, 5:9] = numbers[55:58, 10:30] = 3
    numbers[draw.polygon([50, 69, 69], [89, 89, 70])] = 5
    values = np.random.default_rng(0).normal(5000, 30, (2, 70, 90)).astype(np.float32)
    values[1, 25:35] = np.nan
    return numbers, values


def test_shapes_equal_scikit_images(planted):
    numbers, values = planted
    found = described(numbers, values, chunk=16)
    for region in measure.regionprops(numbers):
        area, compactness, elongation, *moments = found.shape[region.label]
        long, short = np.array(region.inertia_tensor_eigvals) + 1 / 12
        assert area == region.area
        assert compactness == pytest.approx(4 * np.pi * area / region.perimeter_crofton**2, 1e-6)
        assert elongation == pytest.approx(np.sqrt(long / short), 1e-6)
        np.testing.assert_allclose(moments, region.moments_hu, rtol=1e-5, atol=1e-16)


def test_mean_and_spread_are_those_of_the_valid_pixels(planted):
    numbers, values = planted
    found = described(numbers, values, chunk=16)
    for number in 1, 2, 3, 5:
        own = values[:, (numbers == number) & ~np.isnan(values[1])].astype(float)
        assert found.pixels[number] == own.shape[1]
        np.testing.assert_allclose(found.mean[number], own.mean(axis=1), atol=1e-3)
        np.testing.assert_allclose(found.spread[number], own.std(axis=1), atol=1e-3)
    assert np.isnan(found.mean[[0, 4]]).all()
    assert not found.pixels[[0, 4]].any()


@pytest.mark.parametrize("chunk", [7, 33])
def test_no_bit_depends_on_the_windows(planted, chunk):
    whole, pieced = described(*planted), described(*planted, chunk=chunk)
    for name in "mean", "spread", "shape", "pixels":
        np.testing.assert_array_equal(getattr(pieced, name), getattr(whole, name))


def test_a_shift_or_a_quarter_turn_changes_nothing():
    shape = described(hook()).shape[1]
    np.testing.assert_array_equal(described(np.pad(hook(), ((41, 0), (700, 3)))).shape[1], shape)
    np.testing.assert_allclose(described(np.rot90(hook())).shape[1], shape, rtol=1e-6)


@pytest.mark.parametrize(("scale", "degrees"), [(12, 0), (6, 37), (9, 200)])
def test_scale_and_rotation_change_only_the_area(scale, degrees):
    before, after = described(hook(6)).shape[1], described(hook(scale, degrees)).shape[1]
    assert after[0] / before[0] == pytest.approx((scale / 6) ** 2, 0.01)
    assert after[1] == pytest.approx(before[1], 0.1)  # a perimeter from four directions
    np.testing.assert_allclose(after[2:], before[2:], rtol=0.05)


def test_one_pixel_and_a_line_have_finite_shapes():
    numbers = np.array([[1, 0, 0, 0, 0], [2, 2, 2, 2, 2]])
    found = described(numbers)
    np.testing.assert_allclose(found.shape[1:, 2], [1, 5], rtol=1e-6)
    assert np.isfinite(on_even_scales(found.shape[1:])).all()
    assert not found.spread[1:].any()


def test_objects_take_labels_from_cover_or_points_but_not_from_slivers():
    # Patch 0 covers object 1 and strays into 2. Point 1 lies in 3, and points 2 and 3 contest 4.
    numbers = np.array([1] * 8 + [2, 3, 4, 4, 0])
    patch = np.array([0] * 9 + [1, 2, 3, 4])
    label = np.array([0] * 9 + [1, 0, 1, 1])
    ones = np.ones(len(patch), int)
    pixels = LabelledPixels(ones, ones, label, patch, patch, patch, ones, 2)
    teaches, mixed = labelling_pixels(numbers, pixels, np.array([0, 10, 10, 10, 10]))
    assert numbers[teaches].tolist() == [1] * 8 + [3]
    assert mixed == 1


SIDE, CELLS = 30, 8


class Fields(Project):
    """Round and square fields of one spectrum, at random sizes and angles, on bare ground.

    The upper half is for training, and the lower for testing.
    """

    def __init__(self, folder):
        super().__init__(folder)
        rng = np.random.default_rng(0)
        self.fields = []
        for row, column in np.ndindex(CELLS, CELLS):
            is_round, area = rng.random() < 0.5, rng.uniform(150, 380)
            angles = rng.uniform(0, np.pi) + np.linspace(0, 2 * np.pi, 65 if is_round else 5)
            radius = np.sqrt(area / (np.pi if is_round else 2))
            x = (column + 0.5) * SIDE + radius * np.cos(angles)
            y = (row + 0.5) * SIDE + radius * np.sin(angles)
            outline = shapely.Polygon(np.column_stack(on_map(x, y)))
            self.fields.append(("pivot" if is_round else "square", outline))
        self.scene(rng.normal(1000, 30, (4, CELLS * SIDE, CELLS * SIDE)).astype("uint16"))
        self.truth(self.fields, "parcels")
        self.truth(self.fields[:32])
        self.truth(self.fields[32:], "test")

    def by_features(self, **changes):
        return self.run(objects={"parcels": "parcels.gpkg", "decide": "features"}, **changes)


@pytest.fixture
def fields(tmp_path):
    return Fields(tmp_path)


@pytest.mark.filterwarnings("ignore:.*For objects. Dropped")
@pytest.mark.parametrize("classifier", [None, "linear_discriminant"])
def test_shape_tells_apart_two_classes_of_one_spectrum(fields, classifier):
    codes = fields.by_features(classifier=classifier)
    rows = geopandas.read_file(fields.out / "objects.gpkg")
    centres = codes[SIDE // 2 :: SIDE, SIDE // 2 :: SIDE].ravel()
    planted = np.array([1 if label == "pivot" else 2 for label, _ in fields.fields])
    assert np.mean(centres[32:] == planted[32:]) >= 0.95
    assert rows["code"].tolist() == centres.tolist()
    assert fields.results[0].accuracy["overall"] >= 0.95
    assert "model.json" in fields.notes


def test_folds_keep_an_object_whole(fields):
    # The labels are random, so only a fold that saw another point of the field could know them.
    labels = np.random.default_rng(1).choice(["a", "b"], CELLS**2)
    points = [
        (label, point(row * SIDE + 15 + down, column * SIDE + 15 + across))
        for label, (row, column) in zip(labels, np.ndindex(CELLS, CELLS))
        for down, across in ((-4, 0), (3, -4), (3, 3))
    ]
    fields.truth(points)
    codes = fields.by_features(test=None)
    assert (codes[15::SIDE, 15::SIDE].ravel() == np.where(labels == "a", 1, 2)).all()
    assert fields.results[0].accuracy["overall"] < 0.7


def test_cross_validation_measures_the_objects_and_not_the_pixels(fields):
    fields.by_features(test=None)
    figures = fields.results[0].accuracy["objects"]
    assert figures["by_area"] >= 0.95
    assert figures["per_pixel"] < 0.7


def test_segments_are_decided_by_features_whatever_the_windows(tmp_path):
    project = Project(tmp_path)
    objects = {"segments": 16, "decide": "features"}
    codes = project.run(objects=objects, classifier="auto")
    assert np.mean(codes == project.planted + 1) >= 0.95
    assert "by extra_trees" in project.notes
    pieced = project.run(
        objects=objects, classifier="auto", compute={"chunk": 32}, output={"directory": "pieced"}
    )
    np.testing.assert_array_equal(pieced, codes)


def test_a_class_without_an_object_is_refused(fields):
    fields.truth([*fields.fields[:32], ("road", box(0, 0, 1, 200))])
    with refused("no object takes the label of road", "decide: vote"):
        fields.by_features()


def test_a_saved_model_cannot_decide_by_features(fields):
    fields.run()
    with refused("decide: features", "training"):
        fields.by_features(
            training=None, model="out/scene/model.json", output={"directory": "again"}
        )
