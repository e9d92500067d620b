"""Whatever undermines a map reaches its verdict, the index and summary.csv, also on a rerun."""

import csv
import html
import re

import numpy as np
import pyproj
import pytest

import landclass
from landclass.report.caveats import from_warnings, map_caveats
from tests.support import CRS, TRANSFORM, box, point, read, stripe_boxes

pytestmark = [
    pytest.mark.filterwarnings("ignore::landclass.LandclassWarning"),
    pytest.mark.usefixtures("no_charts"),
]
REPORT = {"report": True}


def summary(project):
    with open(project.folder / "out" / "summary.csv", encoding="utf-8") as file:
        return {row["scene"]: row for row in csv.DictReader(file)}


def page_text(project, name):
    """Give a page's markup, without its styles and scripts."""
    page = (project.folder / "out" / name).read_text("utf-8")
    return html.unescape(re.sub(r"(?s)<(style|script).*?</\1>", "", page))


def verdict_of(page):
    return page.partition('id="verdict"')[2].partition("</section>")[0]


def serious(markup):
    return " ".join(re.findall(r'(?s)<li class="serious">(.*?)</li>', markup))


def serious_caveats(project):
    (result,) = project.results
    caveats = map_caveats(result.record, result.accuracy)
    found = [caveat.text for caveat in caveats if caveat.serious]
    row = summary(project)["scene"]
    assert int(row["serious warnings"]) == len(found)
    assert all(caveat.text in row["warnings"] for caveat in caveats)
    return " ".join(found)


def with_a_blunder(project):
    """Give a raw scene whose fifth control point lies 9 pixels off, and that point's place."""
    project.scene(project.values, crs=None, transform=None)
    pixels = np.array([(column, row) for column in (3, 20, 40, 57) for row in (3, 30, 57)])
    ground = (TRANSFORM.c, TRANSFORM.f) + pixels * (30, -30)
    ground += np.random.default_rng(0).integers(-3, 4, ground.shape)
    ground[4, 0] += 9 * 30
    rows = [",".join(map(str, row)) for row in np.hstack([pixels, ground])]
    (project.folder / "marks.csv").write_text("\n".join(["column,row,x,y", *rows]))
    return {"path": "scene.tif", "gcps": {"path": "marks.csv", "crs": CRS, "order": 1}}, ground[4]


def test_a_blunder_is_told_first_and_survives_a_rerun(project):
    scene, (x, y) = with_a_blunder(project)
    for skipped in False, True:
        project.run(scenes=scene, output=REPORT | {"crs": "EPSG:4326"})
        assert project.results[0].skipped == skipped
        verdict = serious(verdict_of(page_text(project, "scene/report.html")))
        index = page_text(project, "index.html")
        for text in verdict, serious(index), summary(project)["scene"]["warnings"]:
            assert "looks like a blunder" in text and "fit poorly" in text
            assert f"({x:.0f}, {y:.0f}) in marks.csv" in text
        assert "1 with warnings" in verdict_of(index) and ">ok<" not in index
        (project.folder / "out" / "index.html").unlink()

    place = [float(value) for value in re.search(r'data-place="(.*?)"', verdict)[1].split(",")]
    to_degrees = pyproj.Transformer.from_crs(CRS, 4326, always_xy=True)
    assert place == pytest.approx(to_degrees.transform(x, y), abs=1e-7)


def test_a_stack_names_the_file_of_its_first_member(project):
    scene, _ = with_a_blunder(project)
    project.run(scenes={"name": "scene", "stack": {"may": scene}})
    assert re.search(r"may: Control point 5.* in marks\.csv", serious_caveats(project))


def test_a_sound_run_has_no_serious_warning(project):
    project.run(training={"erode": 1})
    assert serious_caveats(project) == ""
    assert "along polygon edges" in summary(project)["scene"]["warnings"]


def test_a_class_without_test_data_is_named(project):
    project.truth(stripe_boxes(["crop", "forest"], (34, 46)), "test")
    project.run()
    assert "no usable pixel of water" in serious_caveats(project)


def test_a_class_that_cannot_be_cross_validated_is_named(project):
    project.truth(stripe_boxes(["crop", "forest", "water"])[:-1])
    project.run(test=None)
    assert "cannot be cross-validated: water" in serious_caveats(project)


def test_test_data_that_leans_on_the_training_data_is_serious(project):
    project.truth(stripe_boxes(["crop", "forest", "water"], (14, 46)), "test")
    project.run(test={"buffer": 0}, spatial={"majority": 3})
    found = serious_caveats(project)
    assert "240 test pixels that were trained on" in found and "50% of the test pixels" in found
    assert "may not be independent" in found


def test_much_unmapped_ground_is_serious_before_it_is_most(project):
    project.truth([("cloud", box(42, 0, 18, 60))], "clouds")
    project.run(mask={"polygons": "clouds.gpkg"}, test=None)
    assert "30.0% masked by clouds.gpkg" in serious_caveats(project)
    assert "shares of the whole raster" not in serious_caveats(project)


def test_ground_that_no_class_resembles_is_in_the_verdict(project):
    project.values[:, 24:34] = 9000
    project.scene(project.values)
    project.run(output=REPORT)
    assert "No class resembles" in serious_caveats(project)
    assert "No class resembles" in serious(verdict_of(page_text(project, "scene/report.html")))


def test_a_mismatch_is_serious(project):
    project.run()
    (project.folder / "model.json").write_bytes((project.out / "model.json").read_bytes())
    project.scene(project.values * 3)
    project.run(training=None, model="model.json", allow_mismatch=True)
    assert "in spite of a mismatch" in serious_caveats(project)


def test_an_unknown_warning_comes_before_a_routine_one():
    routine = "The largest training polygons were thinned, to as little as one row and column in 2."
    ranked = from_warnings([routine, "Something new."])
    assert [caveat[:2] for caveat in ranked] == [("Something new.", True), (routine, False)]


def test_a_mosaic_that_lacks_a_scene_is_partial_and_no_scene(project):
    scene, _ = with_a_blunder(project)
    output = REPORT | {"mosaic": True}
    project.run(scenes=[scene], output=output)
    assert summary(project)["mosaic"]["status"] == "ok"

    # No map has changed, and yet the mosaic is no longer whole.
    with pytest.raises(landclass.BatchError, match="1 of 2 scenes failed"):
        project.run(scenes=[scene, "gone.tif"], output=output)
    assert summary(project)["mosaic"]["status"] == "partial"
    index = page_text(project, "index.html")
    assert "1 of 2 scenes done" in index and "partial: lacks 1 scene" in index
    assert "mosaic (partial)" in index.partition('id="areas-mapped"')[2]
    verdict = serious(verdict_of(page_text(project, "mosaic/report.html")))
    assert "lacks the scenes that failed: gone" in verdict and "scene: Control point 5" in verdict


def test_error_adjusted_areas_come_before_mapped_ones(project):
    project.run()
    points = landclass.sample(project.out / "classes.tif", size=150)
    columns = ((points.geometry.x - TRANSFORM.c) // 30).astype(int)
    # In truth, the crop reaches 5 pixels farther than it looks.
    points["label"] = np.select([columns < 25, columns < 40], ["crop", "forest"], "water")
    project.truth(points, "test")
    project.run(output=REPORT)
    estimated = project.file("accuracy")["estimates"]["area_ha"][0]
    mapped = (read(project.out / "classes.tif") == 1).sum() * 0.09
    assert estimated > mapped + 10

    for name in "scene/report.html", "index.html":
        page = page_text(project, name)
        assert page.index(f">{estimated:.1f}<") < page.index(f">{mapped:.1f}<")
    row = summary(project)["scene"]
    assert list(row).index("water estimated ha high") < list(row).index("crop mapped ha")
    low, area, high = (float(row[f"crop estimated ha{end}"]) for end in (" low", "", " high"))
    assert low < area < high and area == pytest.approx(estimated)


@pytest.mark.parametrize(
    ("wrong", "words"), [(5, "5 wrong points"), (320, "the first 300 of 320 wrong points")]
)
def test_the_page_says_which_of_the_wrong_points_it_shows(project, wrong, words):
    in_forest = [("crop", point(30 + at // 16, 22 + at % 16)) for at in range(wrong)]
    project.truth([("crop", point(50, 5)), *in_forest], "test")
    project.run(output=REPORT)
    page = page_text(project, "scene/report.html")
    assert f"Test errors ({words})" in page and f"Test errors: {words}." in page
    assert "'crop' is mapped as 'forest': feature id 2 in test.gpkg" in page


def test_errors_of_cross_validation_are_not_called_test_errors(project):
    project.values[:, 3, 5] = project.values[:, 3, 25]
    project.scene(project.values)
    project.run(test=None, output=REPORT)
    page = page_text(project, "scene/report.html")
    assert "Cross-validation errors (" in page and "test error" not in page.lower()
    assert "wrongly on 1 of 80 pixels, as 'forest': feature id 1 in train.gpkg" in page


def test_the_change_report_opens_with_its_warnings(project):
    project.run()
    project.truth([("cloud", box(42, 0, 18, 60))], "clouds")
    project.run(scenes={"path": "scene.tif", "name": "later"}, mask={"polygons": "clouds.gpkg"})
    maps = [project.out / "classes.tif", project.results[0].folder / "classes.tif"]
    landclass.change(*maps, output=project.folder / "out" / "change")
    page = page_text(project, "change/report.html")
    assert "30.0% of the classified ground" in serious(verdict_of(page))
    assert "state no dates" in page and "state no dates" not in verdict_of(page)
    assert "index.html" not in page  # the index above it is another run's
