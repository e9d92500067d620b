"""What one scene of a batch costs does not grow with the truth, nor with the other scenes."""

import pickle
from collections import Counter

import geopandas
import numpy as np
import pytest
import shapely
from affine import Affine

import landclass
from landclass.batch.jobs import SceneJob
from landclass.geometry.placement import Placement
from landclass.grid import Grid, compose, parse_crs
from landclass.truth import formats
from landclass.truth.pixels import label_pixels
from landclass.truth.reading import Truth
from landclass.truth.shape_index import ShapeIndex
from landclass.truth.shapes import to_pixels
from tests.support import CRS, TRANSFORM, box, frame, load, point, stripe_boxes

LABELS = "crop", "forest", "water"
pytestmark = pytest.mark.filterwarnings("ignore::landclass.LandclassWarning")


def far_away(count, top=1000):
    """Polygons with no whole number of pixels, and some points, that touch no scene."""
    shapes = [box(top + n // 50 * 5, n % 50 * 5, 2.3, 1.7) for n in range(count)]
    shapes[::10] = shapely.centroid(shapes[::10])
    return [(LABELS[n % 3], shape) for n, shape in enumerate(shapes)]


def row_of_tiles(project, count, distant=0, crs=CRS):
    """Tiles 100 pixels apart, each with its own rows in the shared training and test files."""
    rows = {"train": far_away(distant), "test": far_away(distant, top=3000)}
    for n in range(count):
        project.scene(
            project.values,
            name=f"t{n}",
            transform=compose(TRANSFORM, Affine.translation(100 * n, 0)),
        )
        for name, tops in ("train", (2, 14)), ("test", (34, 54.5)):
            moved = Affine.translation(100 * n * TRANSFORM.a, 0).to_shapely()
            for label, shape in stripe_boxes(LABELS, tops):
                rows[name].append((label, shapely.affinity.affine_transform(shape, moved)))
    for name, features in rows.items():
        project.truth(frame(features).to_crs(crs), name)
    return [f"t{n}.tif" for n in range(count)]


@pytest.fixture
def work(monkeypatch):
    """Counts the files read and, scene by scene, the shapes that are moved or measured."""
    counts, current = Counter(), []

    def counting(function):
        def call(shapes, *arguments, **options):
            if current:
                counts[current[0]] += np.size(shapes)
            return function(shapes, *arguments, **options)

        return call

    def in_scene(method):
        def call(job, *arguments):
            current.append(job.entry.name)
            try:
                return method(job, *arguments)
            finally:
                current.clear()

        return call

    def reading(path, *arguments, read=formats.read_vectors):
        counts["files"] += 1
        return read(path, *arguments)

    for name in "transform", "area", "bounds", "get_parts", "get_type_id", "is_valid":
        monkeypatch.setattr(shapely, name, counting(getattr(shapely, name)))
    for name in "check", "sample", "map":
        monkeypatch.setattr(SceneJob, name, in_scene(getattr(SceneJob, name)))
    monkeypatch.setattr(formats, "read_vectors", reading)
    return counts


@pytest.mark.parametrize(
    "settings",
    [
        {"training": {"scope": "scene"}},
        {"training": {"scope": "batch"}, "test": None},
        {"objects": {"parcels": "test.gpkg"}},
        {"aoi": "train.gpkg", "test": None},
        {"mask": {"polygons": "test.gpkg"}, "test": None},
    ],
    ids=["own models", "pool", "parcels", "aoi", "mask"],
)
def test_distant_rows_cost_a_scene_nothing(project, work, settings):
    counts = []
    for distant in 1200, 2400:
        work.clear()
        project.run(scenes=row_of_tiles(project, 2, distant), **settings)
        counts.append(work.copy())
    assert 0 < counts[0]["t1"] == counts[1]["t1"] < 1200  # the first scene makes the index
    assert counts[0]["files"] == counts[1]["files"] <= 3


def test_a_scene_gets_no_more_of_a_larger_pool(project, monkeypatch):
    sizes, original = [], SceneJob.map

    def measuring(job, identity, at_risk, pool, compute):
        if job.entry.name == "t1":
            own = pool.samples["t1"]
            sizes.append((len(pool.samples), len(pickle.dumps([own.table, pool.grounds]))))
        return original(job, identity, at_risk, pool, compute)

    monkeypatch.setattr(SceneJob, "map", measuring)
    for count in 3, 6:
        project.run(scenes=row_of_tiles(project, count), training={"scope": "batch"})
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize("crs", [CRS, "EPSG:4326"])
def test_a_scene_has_the_results_that_it_has_alone(project, crs):
    scenes = row_of_tiles(project, 2, distant=70, crs=crs)
    test = geopandas.read_file(project.folder / "test.gpkg")
    test.loc[[3, 20], "label"] = "quarry"  # a class that only distant test data has
    project.truth(test, "test")
    project.run(scenes=scenes)
    in_batch = project.results[1]
    model = load(in_batch.folder / "model.json")
    project.run(scenes=scenes[1:], output={"directory": "alone"})
    (alone,) = project.results
    assert in_batch.record["notes"] == alone.record["notes"]
    assert in_batch.accuracy == alone.accuracy and alone.accuracy["left_out"]["outside"] > 7
    assert model == load(alone.folder / "model.json")


def test_truth_that_misses_a_scene_is_described_whole(project):
    scenes = row_of_tiles(project, 1, distant=70)
    project.scene(project.values, name="lost", transform=Affine(30, 0, 0, 0, -30, 0))
    messages = []
    for names in ["lost.tif"], [*scenes, "lost.tif"]:
        with pytest.raises(landclass.LandclassError) as caught:
            project.run(scenes=names, test=None)
        messages.append(str(caught.value))
    assert "Its extent is" in messages[0] and messages[0] in messages[1]


def test_a_pool_of_a_table_in_degrees_counts_unused_rows_once(project):
    scenes = row_of_tiles(project, 2)
    places = [
        (row, 100 * n + 20 * at + 10) for n in range(2) for at in range(3) for row in range(40)
    ]
    rows = [(LABELS[column % 100 // 20], point(row, column)) for row, column in places]
    table = frame([*rows, ("crop", point(500, 500))]).to_crs(4326)
    table = table.assign(x=table.geometry.x, y=table.geometry.y).drop(columns="geometry")
    table.to_csv(project.folder / "points.csv", index=False)
    project.run(scenes=scenes, training={"path": "points.csv", "scope": "batch"}, test=None)
    notes = " ".join(project.results[1].record["notes"])
    assert "Left out 1 training feature with" in notes and "WGS 84" in notes


def test_a_pool_keeps_test_data_away_from_a_neighbours_training(project):
    """The second tile starts where the first ends, and has a test polygon at that edge."""
    project.scene(project.values, name="t0")
    project.scene(
        project.values, name="t1", transform=compose(TRANSFORM, Affine.translation(60, 0))
    )
    project.truth([*stripe_boxes(LABELS), ("water", box(30, 50, 10, 4))])
    project.truth([("crop", box(30, 60, 10, 10)), ("crop", box(50, 2, 4, 4))], "test")
    project.run(scenes=["t0.tif", "t1.tif"], training={"scope": "batch"}, test={"buffer": 9})
    # Columns 60 to 62 lie within 9 pixels of column 53.
    assert project.results[1].accuracy["left_out"]["buffer"] == 30


@pytest.mark.parametrize("distant, listed", [(70, 82), (1200, 6)])
def test_very_many_distant_parcels_and_zones_get_no_rows(project, distant, listed):
    scenes = row_of_tiles(project, 2, distant)
    polygons = geopandas.read_file(project.folder / "test.gpkg")
    project.truth(polygons.set_geometry(polygons.buffer(1)), "fields")
    project.run(scenes=scenes, objects={"parcels": "fields.gpkg"}, zones="fields.gpkg", test=None)
    _, second, areas = project.results
    parcels = geopandas.read_file(second.folder / "objects.gpkg")
    assert len(parcels) == listed and (parcels["pixels"] > 0).sum() == 6
    assert ("no rows for 1,206 parcels" in " ".join(second.record["notes"])) == (distant > 1000)
    zones = {line.split(",")[0] for line in (areas.folder / "t1.csv").read_text().splitlines()[1:]}
    assert len(zones) == listed
    assert ("no rows for those" in " ".join(areas.record["notes"])) == (distant > 1000)


@pytest.mark.parametrize(
    "crs, transform",
    [
        ("EPSG:32660", Affine(20_000, 0, 400_000, 0, -20_000, 6_000_000)),  # across 180 degrees
        ("EPSG:3413", Affine(60_000, 0, -900_000, 0, -60_000, 900_000)),  # round the pole
        ("EPSG:4326", Affine(0.5, 0, 350, 0, -0.5, 60)),  # counted from 0 to 360
    ],
)
def test_the_index_misses_no_shape_that_labels_a_pixel(crs, transform):
    x, y = np.random.default_rng(0).uniform((-180, 40), (178, 88), (1500, 2)).T
    shapes, degrees = shapely.box(x, y, x + 2, y + 2), parse_crs("EPSG:4326")
    scene = Placement(Grid((30, 30), transform, parse_crs(crs)))
    truth = Truth("random", shapes, ["a"] * len(shapes), None, degrees, "label")
    labelling = set(label_pixels(truth, np.zeros(len(shapes), int), 1, scene).feature)
    kept = set(
        np.flatnonzero(
            shapely.intersects(shapely.box(0, 0, 30, 30), to_pixels(shapes, degrees, scene))
        )
    )
    near = set(ShapeIndex(shapes).near(scene, degrees))
    assert labelling and labelling <= kept <= near
    assert len(near) < 100 or scene.poles()
