"""Places to label next, on synthetic scenes with planted doubts."""

import geopandas
import numpy as np
import pyogrio
import pytest
import shapely
from scipy.spatial.distance import pdist

import landclass
from tests.support import CRS, TRANSFORM, box, refused, stripe_boxes

pytestmark = pytest.mark.filterwarnings("ignore::landclass.LandclassWarning")
LABELS = "crop", "forest", "water"


def pixels_of(places):
    places = places.to_crs(CRS)
    columns, rows = ~TRANSFORM * (places.geometry.x.values, places.geometry.y.values)
    return rows.astype(int), columns.astype(int)


def label_some(project, path, count):
    places = geopandas.read_file(path, layer="suggested_places")
    truth = np.array(LABELS)[project.planted[pixels_of(places)]]
    places.loc[: count - 1, "label"] = truth[:count]
    places.to_file(path, layer="suggested_places")


def trained_pixels(project):
    return sum(project.file("model")["training"]["pixels"])


@pytest.mark.parametrize("classifier", ["maximum_likelihood", "spectral_angle"])
def test_places_lie_apart_and_away_from_edges_and_truth(project, classifier):
    places = landclass.suggest(project.config(classifier=classifier), n=12).places
    rows, columns = pixels_of(places)
    assert len(places) == 12 and (places["label"] == "").all()
    assert pdist(np.column_stack([rows, columns])).min() >= 3
    assert not {0, 19, 20, 39, 40, 59} & set(columns) and not {0, 59} & set(rows)
    truth = shapely.union_all([shape for _, shape in stripe_boxes(LABELS, (2, 14, 34, 46))])
    assert places.distance(truth).min() > 3 * TRANSFORM.a


def test_an_unknown_cover_is_suggested_and_chunks_do_not_count(project):
    values = project.values.copy()
    values[:, 25:31, 5:13] = 9000
    project.scene(values)
    places = landclass.suggest(project.config(), n=8).places
    rows, columns = pixels_of(places.query("suggested == 'unlike any class'"))
    assert len(rows) and (values[0, rows, columns] == 9000).all()
    again = landclass.suggest(project.config(compute={"chunk": 16}), n=8).places
    assert places.equals(again)


def test_places_gather_where_two_classes_overlap(project):
    means = np.array([1000, 1020, 3000])[project.planted]
    project.scene(np.random.default_rng(0).normal(means, 15, (4, 60, 60)).astype("uint16"))
    places = landclass.suggest(project.config(), n=10).places
    assert (pixels_of(places)[1] < 40).all()
    assert set(places["torn_between"]) <= {"crop or forest", "forest or crop"}


def test_a_wrong_polygon_is_the_second_layer(project):
    wrong = box(25, 44, 6, 10)
    project.truth([*stripe_boxes(LABELS), ("crop", wrong)])
    path = project.folder / "next.gpkg"
    landclass.suggest(project.config(), path, n=5)
    assert pyogrio.list_layers(path)[:, 0].tolist() == ["suggested_places", "doubtful_training"]
    (row,) = geopandas.read_file(path, layer="doubtful_training").itertuples()
    assert row.geometry.equals(wrong) and "looks like 'water'" in row.finding


def test_a_partly_labelled_file_joins_training_and_is_never_overwritten(project):
    path = project.folder / "next.gpkg"
    project.truth(geopandas.read_file(project.folder / "train.gpkg").to_crs(4326))
    project.run(training={"erode": 1})
    before = trained_pixels(project)
    landclass.suggest(project.config(), path, n=9)
    landclass.suggest(project.config(), path, n=10)  # nobody has labelled it yet
    label_some(project, path, 6)
    mapped = project.run(training={"path": ["train.gpkg", "next.gpkg"], "erode": 1})
    assert trained_pixels(project) == before + 6
    assert (mapped == project.planted + 1).all()
    with refused("holds labels"):
        landclass.suggest(project.config(), path, force=True)


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_pixel_coordinates_are_kept(project):
    boxes = [
        (label, shapely.box(20 * at + 4, top, 20 * at + 14, top + 8))
        for at, label in enumerate(LABELS)
        for top in (2, 14)
    ]
    on_map = landclass.suggest(project.config(), n=5).places
    project.truth(boxes, crs=None)
    drawn = landclass.suggest(project.config(training={"crs": "pixel"}), n=5).places
    rows, columns = pixels_of(on_map)
    np.testing.assert_allclose(drawn.geometry.x, columns + 0.5)
    np.testing.assert_allclose(abs(drawn.geometry.y), rows + 0.5)


def test_a_batch_shares_the_places(project):
    project.scene(project.values, name="later")
    config = project.config(scenes=["scene.tif", "later.tif"], training={"scope": "batch"})
    places = landclass.suggest(config, n=7).places
    assert places["on_scene"].value_counts().to_dict() == {"scene": 4, "later": 3}
    assert pdist(np.column_stack(pixels_of(places))).min() >= 3


def test_bad_input_is_refused_and_a_shortfall_is_told(project):
    with refused("n:", "1 to 1,000"):
        landclass.suggest(project.config(), n=0)
    with refused("is an input"):
        landclass.suggest(project.config(), project.folder / "train.gpkg", force=True)
    other = project.truth(stripe_boxes(LABELS), "other")
    with refused("exists already"):
        landclass.suggest(project.config(), other)
    found = landclass.suggest(project.config(), other, n=1000, force=True)
    assert f"Only {len(found.places)} of 1000" in " ".join(found.notes)


@pytest.mark.parametrize("layer", [None, "train"])
def test_a_file_with_both_layers_joins_training(project, layer):
    path = project.folder / "next.gpkg"
    project.truth([*stripe_boxes(LABELS), ("crop", box(25, 44, 6, 10))])
    assert len(landclass.suggest(project.config(), path, n=8).doubtful) == 1
    label_some(project, path, 3)
    project.run(training={"path": ["train.gpkg", "next.gpkg"], "layer": layer})
    assert trained_pixels(project) == 6 * 80 + 60 + 3


@pytest.mark.parametrize("design", ["simple_random", "stratified"])
def test_suggestions_are_no_probability_sample(project, design):
    path = project.folder / "next.gpkg"
    landclass.suggest(project.config(), path, n=12)
    label_some(project, path, 12)
    geopandas.read_file(path)[["label", "suggested", "geometry"]].to_file(path.with_suffix(".shp"))
    project.run(test={"path": "next.gpkg"})
    assert "chosen for being hard" in project.notes
    for name in "next.gpkg", "next.shp":
        with refused("no probability sample"):
            project.run(test={"path": name, "design": design})
