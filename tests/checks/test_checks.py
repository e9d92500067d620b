import geopandas
import numpy as np
import pytest

import landclass
from landclass.checks import separability
from tests.support import box, frame, on_map, refused, shared, stripe_boxes

NAMES = "crop", "forest", "water"


def findings(config, kind=None):
    (result,) = landclass.check(config).values()
    return [finding for finding in result["findings"] if kind in (None, finding["kind"])]


def real(scene, truth, field="class"):
    return {"scenes": str(shared(f"data/{scene}")), "training": {"path": truth, "field": field}}


def test_separability_against_numerical_integration():
    means, covariances = (
        np.array([[0, 0], [3, 1.0]]),
        np.array([[[2, 0.5], [0.5, 1]], [[1, 0], [0, 3]]]),
    )
    assert separability.jeffries_matusita(means, covariances) == pytest.approx(1.178836)
    assert separability.transformed_divergence(means, covariances) == pytest.approx(1.275109)


def test_the_best_subset_finds_features_that_only_work_together():
    covariance = np.eye(4)
    covariance[2, 3] = covariance[3, 2] = 0.99
    means = np.array([[0, 0, 0, 0], [1, 0.5, 0.3, -0.3]])
    best = separability.best_subsets(means, np.array([covariance] * 2), "abcd")
    assert [subset["features"] for subset in best[:2]] == [["a"], ["c", "d"]]


def test_a_swapped_label_is_the_first_finding(project, command):
    polygons = stripe_boxes(NAMES, (2, 12, 22))
    project.truth(polygons)
    assert findings(project.config()) == []
    polygons[4] = "water", polygons[4][1]
    project.truth(polygons)
    outcome = command("check", project.config())
    assert (
        "1. The polygon with feature id 5 is labelled 'water' but looks like 'forest'"
        in outcome.out
    )
    assert outcome.status == 0 and not project.out.parent.exists()


@pytest.mark.parametrize("row", range(0, 36, 5))
def test_a_swapped_label_on_a_real_scene(row):
    polygons = geopandas.read_file(shared("data/rstoolbox_tm/training_polygons.gpkg"))
    others = sorted(set(polygons["class"]) - {polygons["class"][row]})
    polygons.loc[row, "class"] = others[row % len(others)]
    assert findings(real("rstoolbox_tm", polygons))[0]["features"] == [row]


def test_fields_that_disagree(project):
    table = frame(stripe_boxes(NAMES, (2, 12, 22))).assign(
        code=[1, 1, 1, 2, 3, 2, 3, 3, 3], id=range(9)
    )
    project.truth(table)
    assert [finding["features"] for finding in findings(project.config())] == [[5]]


def test_real_untidiness():
    chiapas = real(
        "chiapas_l7/LE70220491999322EDC01_stack.gtif",
        str(shared("data/chiapas_l7/training_data.shp")),
    )
    assert findings(chiapas, "fields") and not findings(chiapas, "offset")
    assert findings(
        real("rstoolbox_s2/sen2.tif", str(shared("data/rstoolbox_s2/training_polygons.gpkg"))),
        "offset",
    )


def test_an_offset_left_in(project):
    project.values[:, :, 40:] = project.values[:, :, 40:] % 60 + 1050
    project.scene(project.values.clip(1050))
    assert "offset: -0.1" in findings(project.config(), "offset")[0]["text"]


def test_a_class_of_two_kinds(project):
    project.truth(stripe_boxes(("land", "land", "water"), (2, 12, 22)))
    assert ["'land'" in finding["text"] for finding in findings(project.config(test=None))] == [
        True
    ]


def test_ground_that_no_class_resembles(project):
    project.values[:, 45:] += 700
    project.scene(project.values)
    result = landclass.check(project.config())["scene"]
    assert result["unrepresented"] == pytest.approx(0.26, abs=0.015)
    assert all(y < on_map(0, 45)[1] for _, y in result["places"])


def test_erode_drops_the_edge(project):
    (result,) = landclass.check(project.config(training={"erode": 1})).values()
    assert [(item["pixels"], item["lost"]["eroded"]) for item in result["classes"]] == [
        (96, 64)
    ] * 3
    with refused("erode"):
        project.run(training={"erode": 4})


def test_buffer_keeps_test_pixels_away(project):
    project.truth([(name, box(22, 20 * at + 4, 8, 10)) for at, name in enumerate(NAMES)], "test")
    project.run(test={"buffer": 3})
    assert project.file("accuracy")["left_out"]["buffer"] == 90
    with refused("within 8 pixels", "buffer"):
        project.run(test={"buffer": 8})
