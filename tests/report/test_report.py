"""A scene's report as a whole, and users' text in every output."""

import csv
import html
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import landclass
from tests.support import Project, read

AWKWARD = [
    "<script>document.title='ran'</script>",
    "=SUM(A1) & $x^{2$ \x1b[31m",
    '_</style>"[bold]{{7*7}}',
]


@pytest.mark.parametrize(
    "labels", [["land", "water"], [f"cover type {n:02}" for n in range(40)], AWKWARD]
)
def test_the_report_works_on_a_phone(tmp_path, phone, labels):
    project = Project(tmp_path, labels)
    project.run(output={"report": True, "confidence": True})
    phone.goto((project.out / "report.html").as_uri())
    assert phone.evaluate("document.documentElement.scrollWidth") == 390
    widths = phone.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) >= 10 and all(widths)
    assert phone.title() == "scene: land-use map"
    first = phone.inner_text("h1 + *")
    assert "100.0%" in first and "95% interval" in first
    legend = phone.locator(".legend tbody th").all_text_contents()
    assert set(legend) == {label.removesuffix(" \x1b[31m") for label in labels}


def test_users_text_stays_text(tmp_path, command):
    project = Project(tmp_path, AWKWARD)
    outcome = command("run", project.config())
    assert "\x1b" not in outcome.out and "[bold]{{7*7}}" in outcome.out
    for name in "classes.qml", "classes.tif.aux.xml":
        texts = {
            text
            for node in ElementTree.parse(project.out / name).iter()
            for text in (node.text, node.get("label"))
        }
        assert AWKWARD[0] in texts
    with open(project.out / "error_matrix.csv") as file:
        assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row)


def test_the_distance_is_to_the_pixels_class(project):
    project.run(output={"distance": True})
    own = project.values[:, np.r_[2:10, 14:22], 4:14].reshape(4, -1).astype(float)
    gap = project.values[:, 50, 3] - own.mean(axis=1)
    expected = np.sqrt(gap @ np.linalg.solve(np.cov(own), gap))
    assert read(project.out / "distance.tif")[50, 3] == pytest.approx(expected, 1e-4)


def test_counts_sum_to_the_maps_size(project):
    project.values[:, 55:], project.values[:, :, 0] = 9000, 0
    project.scene(project.values, nodata=0)
    project.run(classifier={"reject": 1e-9}, compute={"chunk": 17})
    counts = [entry["pixels"] for entry in project.file("run")["mapped"]]
    assert counts == [55 * 19, 55 * 20, 55 * 20, 5 * 59, 60]


def test_the_settings_repeat_the_run_and_name_no_private_folder(project):
    first = project.run(output={"report": True}, features=["red", "ndvi"], corrections="dos1")
    page = (project.out / "report.html").read_text("utf-8")
    assert str(project.folder) not in page
    (project.out / "again.yaml").write_text(
        html.unescape(re.search(r'(?s)id="settings">(.*?)</pre>', page)[1])
    )
    (project.out / "classes.tif").unlink()
    landclass.run(project.out / "again.yaml")
    assert np.array_equal(read(project.out / "classes.tif"), first)
