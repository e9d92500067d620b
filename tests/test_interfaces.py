"""The command line and the Python API do the same job."""

import os
import subprocess
import sys

import geopandas
import numpy as np
import pytest

import landclass
from tests.support import assert_says, load, read


def test_step_by_step_equals_run(project, command):
    folder = project.folder
    assert command("train", project.config()).status == 0
    assert [path.name for path in project.out.iterdir()] == ["model.json"]
    assert (
        command(
            "classify",
            project.out / "model.json",
            folder / "scene.tif",
            "-o",
            folder / "m.tif",
            "--confidence",
        ).status
        == 0
    )
    assessed = command(
        "assess", folder / "m.tif", folder / "test.gpkg", "--field", "label", "-o", folder / "acc"
    )
    ran = command("run", project.config())
    assert ran.status == assessed.status == 0
    assert "Overall accuracy 100.0%" in ran.out
    assert ran.err == ""
    assert np.array_equal(read(folder / "m.tif"), read(project.out / "classes.tif"))
    assert read(folder / "m_confidence.tif").min() > 0.99
    assert load(folder / "acc/accuracy.json")["matrix"] == project.file("accuracy")["matrix"]


def test_the_python_api(project):
    scene = landclass.open_scene(project.folder / "scene.tif")
    model = landclass.train(
        scene, geopandas.read_file(project.folder / "train.gpkg"), field="label"
    )
    lazy = landclass.classify(scene, model)
    assert lazy.chunks
    assert [item["name"] for item in lazy.attrs["legend"]] == ["crop", "forest", "water"]
    stored = landclass.write(lazy, project.folder / "classes.tif")
    assert np.array_equal(stored, project.planted + 1)
    for classes in lazy, stored, lazy.compute(), project.folder / "classes.tif":
        assert (
            landclass.assess(classes, project.folder / "test.gpkg", field="label").matrix.trace()
            == 480
        )


def test_an_edited_map_is_written_as_edited(project):
    scene = landclass.open_scene(project.folder / "scene.tif")
    classes = landclass.classify(
        scene, landclass.train(scene, project.folder / "train.gpkg", "label")
    )
    written = landclass.write(classes.where(classes != 2, 3)[10:], project.folder / "edited.tif")
    assert np.array_equal(written, np.array([1, 3, 3])[project.planted[10:]])
    assert np.array_equal(written.y, classes.y[10:])


def test_a_saved_model_in_a_config(project):
    expected = project.run()
    assert np.array_equal(
        project.run(training=None, model="out/scene/model.json", output={"directory": "again"}),
        expected,
    )


def test_bad_input_exits_2_without_a_traceback(project, command):
    (project.folder / "model.json").write_text('{"format": 1}')
    for arguments, word in [
        (["run", project.folder / "absent.yaml"], "absent.yaml"),
        (["run", project.config(training={"field": "lable"})], "Did you mean 'label'"),
        (
            [
                "classify",
                project.folder / "model.json",
                "scene.tif",
                "-o",
                project.folder / "m.tif",
            ],
            "not a whole",
        ),
        (["assess", project.folder / "scene.tif", "test.gpkg", "--field", "label"], "has 4 bands"),
    ]:
        outcome = command(*arguments)
        assert outcome.status == 2
        assert_says(outcome.err, word)
        assert "Traceback" not in outcome.err


def test_help_imports_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "landclass", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "rasterio", "dask", "numba", "pandas", "pydantic", "matplotlib"}


def test_progress_shows_on_a_terminal(project):
    pty = pytest.importorskip("pty", reason="Windows has no pseudo-terminals")
    ours, theirs = pty.openpty()
    arguments = [sys.executable, "-m", "landclass", "run", project.config(compute={"chunk": 16})]
    with subprocess.Popen(
        arguments, stdout=subprocess.DEVNULL, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        shown = b""
        while b"Mapping" not in shown:
            shown += os.read(ours, 4096)  # raises once the program has ended
    assert process.returncode == 0


def test_stored_machine_code_runs_without_loading_the_compiler():
    script = (
        "import sys, numpy as np; from landclass.maps.coverage import _count; "
        "counts = np.zeros((4, 3), 'int32'); _count(np.uint8([2, 2, 0]), counts); "
        "print(counts.sum(axis=0), 'numba.np.linalg' in sys.modules)"
    )
    for _ in range(2):  # the first run may have to compile
        printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.strip() == "[1 0 2] False"
