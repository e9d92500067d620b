"""The pages, in Chromium."""

import csv
import html
import json
import re
import shutil
import subprocess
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

# Loads the page in a frame as narrow as a phone, moves the slider and reports what it finds.
PROBE = """<iframe src="report.html" style="width: 360px"></iframe><pre id="found"></pre><script>
onload = () => {
  const page = frames[0].document, slider = page.querySelector("input");
  const clip = () => frames[0].getComputedStyle(page.querySelector(".swipe .classes")).clipPath;
  const before = clip();
  slider.value = 10;
  slider.dispatchEvent(new Event("input"));
  found.textContent = JSON.stringify({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    broken: [...page.images].filter(image => !image.naturalWidth).length,
    images: page.images.length,
    fetched: frames[0].performance.getEntriesByType("resource").length,
    slides: clip() != before,
    title: page.title,
    first: page.querySelector("h1 + *").innerText,
    legend: [...page.querySelectorAll(".legend tbody th")].map(cell => cell.textContent),
  });
};
</script>"""


def in_chromium(folder):
    if not (browser := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    (folder / "probe.html").write_text(PROBE)
    flags = (
        "headless no-sandbox disable-gpu disable-background-networking "
        "allow-file-access-from-files dump-dom"
    )
    command = [
        browser,
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={folder / 'profile'}",
    ]
    dom = subprocess.run(
        [*command, (folder / "probe.html").as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    return json.loads(html.unescape(re.search(r'id="found">(.*?)</pre>', dom)[1]))


@pytest.mark.parametrize(
    "labels", [["land", "water"], [f"cover type {n:02}" for n in range(40)], AWKWARD]
)
def test_the_report_works_on_a_phone(tmp_path, labels):
    project = Project(tmp_path, labels)
    project.run(output={"report": True, "confidence": True})
    found = in_chromium(project.out)
    assert (found["overflow"], found["broken"], found["fetched"]) == (0, 0, 0)
    assert found["slides"] and found["images"] >= 10 and found["title"] == "scene: land-use map"
    assert "100.0%" in found["first"] and "95% interval" in found["first"]
    assert set(found["legend"]) == {label.removesuffix(" \x1b[31m") for label in labels}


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
