"""Windows' rules on open files and on names. `tests.open_files` brings the first to Linux."""

import gc
import os
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import landclass
from landclass._util import windows
from landclass._util.scratch import TemporaryFolder, clear_leftovers
from landclass.batch import jobs, summary
from landclass.engine.compute import Compute
from landclass.grid import Window
from landclass.outputs import folders
from landclass.scenes.files import RasterFile
from tests import products
from tests.open_files import held_open
from tests.support import assert_says, read, refused

pytestmark = pytest.mark.skipif(
    sys.platform not in ("linux", "win32"), reason="the rule on open files cannot be enforced"
)
CHANGED = {"classes": {"water": 9}}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_the_rule_is_enforced(tmp_path, breaches):
    folder, other = tmp_path / "folder", tmp_path / "other"
    folder.mkdir()
    other.touch()
    with open(folder / "file", "w"):
        attempts = [
            (folder / "file").unlink,
            lambda: other.replace(folder / "file"),
            lambda: shutil.rmtree(folder),
        ]
        if os.name != "nt":  # Windows refuses this too, but Wine does not
            attempts.append(lambda: folder.rename(tmp_path / "moved"))
        for attempt in attempts:
            with pytest.raises(PermissionError):
                attempt()
    assert len(breaches) == (0 if os.name == "nt" else 4)
    breaches.clear()
    shutil.rmtree(folder)


def test_a_warped_run_leaves_only_its_results(project):
    project.run(output={"crs": "EPSG:4326", "confidence": True})
    assert set(os.listdir(project.out)) == set(project.file("run")["files"])
    (project.folder / "scene.tif").unlink()
    shutil.rmtree(project.out.parent)


def test_a_pass_reuses_its_handles_and_then_closes_them(project):
    file = RasterFile(project.folder / "scene.tif")

    def borrow(_):
        with file.handle() as dataset:
            assert not dataset.closed
            return dataset

    (dataset,) = set(Compute(workers=1).map(borrow, range(5), ""))
    assert dataset.closed and borrow(0).closed


def test_worker_processes_let_go_of_files(project):
    import psutil

    file = RasterFile(project.folder / "scene.tif")
    compute = Compute(workers=1, scheduler="processes")
    (pid,) = compute.map(lambda at: (file.read(at, [0]), os.getpid())[1], [Window(0, 0, 9, 9)], "")
    assert pid != os.getpid()
    if os.name != "nt":
        assert file.path not in [item.path for item in psutil.Process(pid).open_files()]
    os.unlink(file.path)


def test_a_returned_map_can_be_written_again(project):
    project.run()
    scene, model = project.folder / "scene.tif", project.out / "model.json"
    path = project.folder / "map.tif"
    first = landclass.write(landclass.classify(scene, model), path)
    pixels = first.values
    landclass.write(landclass.classify(scene, model), path)
    assert np.array_equal(first.values, pixels)
    second = landclass.write(landclass.classify(scene, model, crs="EPSG:4326"), path)
    assert np.array_equal(second.values, read(path))
    with refused("map.tif", "replaced", ".load()"):  # not the new pixels on the old grid
        first.compute()


@pytest.mark.parametrize("name", ["scene/classes.tif", "scene/error_matrix.csv", "summary.csv"])
def test_a_rerun_says_to_close_a_file_before_it_works(project, monkeypatch, name):
    project.run()
    directory = project.out.parent
    before = contents(project.out)
    with held_open(directory / name), monkeypatch.context() as patch:
        patch.setattr(jobs, "run_scene", lambda *_: pytest.fail("the work began"))
        with refused(directory / name, "Close the file"):
            project.run(**CHANGED)
    assert contents(project.out) == before
    assert project.run(**CHANGED).max() == 9


def test_an_unchanged_run_does_not_mind_an_open_map(project):
    project.run()
    with held_open(project.out / "classes.tif"):
        project.run()
    assert project.results[0].skipped


@pytest.mark.parametrize(
    "module, step", [(jobs, "run_scene"), (folders, "_set_aside")], ids=["work", "swap"]
)
def test_a_map_that_is_opened_during_a_rerun(project, monkeypatch, module, step):
    project.run()
    before, real = contents(project.out), getattr(module, step)
    with ExitStack() as qgis:

        def open_first(*arguments):
            qgis.enter_context(held_open(project.out / "classes.tif"))
            return real(*arguments)

        monkeypatch.setattr(module, step, open_first)
        with refused("classes.tif", "Close the file"):
            project.run(**CHANGED)
    assert contents(project.out) == before


def test_a_look_at_the_summary_does_not_stop_a_batch(project, monkeypatch):
    monkeypatch.setattr(summary, "_EVERY", -1)
    scenes, directory = [{"name": name, "path": "scene.tif"} for name in "abc"], project.out.parent
    real = jobs.run_scene
    with ExitStack() as excel:

        def look(opened, settings, stage, *rest):
            if stage.is_relative_to(directory / "b"):
                excel.enter_context(held_open(directory / "summary.csv"))
            return real(opened, settings, stage, *rest)

        monkeypatch.setattr(jobs, "run_scene", look)
        with refused("summary.csv", "Close the file"):
            project.run(scenes=scenes)
    project.run(scenes=scenes)
    assert all(result.skipped for result in project.results)
    assert "waiting" not in (directory / "summary.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "line, held",
    [
        ("classify out/scene/model.json scene.tif -o new/m.tif", "m.tif"),
        ("classify out/scene/model.json scene.tif -o new/m.tif", "m.tif.aux.xml"),
        ("assess out/scene/classes.tif test.gpkg --field label -o new", "error_matrix.csv"),
        ("sample out/scene/classes.tif -o new/points.gpkg --force", "points.gpkg"),
        ("train config.yaml -o new/model.json", "model.json"),
    ],
)
def test_single_commands_say_to_close_a_file(project, command, monkeypatch, line, held):
    project.run()
    monkeypatch.chdir(project.folder)
    assert command(*line.split()).status == 0
    before = contents(Path("new"))
    with held_open(Path("new", held)):
        outcome = command(*line.split())
    assert outcome.status == 2 and contents(Path("new")) == before
    assert_says(outcome.err, held, "Close the file")
    assert command(*line.split()).status == 0


def test_an_unpacked_tar_goes_with_its_scene(project, monkeypatch):
    planes = np.concatenate([project.values, project.values[:3]]) + 5000
    products.landsat(project.folder / "LC08", planes, np.full((60, 60), products.CLEAR))
    archive = shutil.make_archive(project.folder / "LC08", "gztar", project.folder / "LC08")
    temporary = project.folder / "temporary"
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    scene = landclass.open_scene(archive)
    assert scene.values.any() and any(temporary.rglob("product.tar"))
    del scene
    gc.collect()
    assert not os.listdir(temporary)


def test_a_killed_runs_folder_is_cleared_whole(tmp_path):
    (tmp_path / ".landclass-tmp-killed" / "new").mkdir(parents=True)
    with TemporaryFolder(tmp_path) as living:
        clear_leftovers(tmp_path)
        assert list(tmp_path.iterdir()) == [living.parent]
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("name", ["aux", "NUL.2020", "com1", "may."])
def test_a_scene_name_that_windows_cannot_hold(project, monkeypatch, name):
    monkeypatch.setattr(windows, "ON_WINDOWS", True)
    with refused(f"'{name}'", "Windows", "another name"):
        project.run(scenes=[{"name": name, "path": "scene.tif"}])
    assert not project.out.parent.exists()


def test_a_file_name_that_windows_cannot_hold(project, command, monkeypatch):
    monkeypatch.setattr(windows, "ON_WINDOWS", True)
    for name in "con.json", "at 10:30.json":
        assert_says(command("train", project.config(), "-o", project.folder / name).err, "Windows")
    assert command("train", project.config(), "-o", project.folder / "console.json").status == 0


def test_a_printed_command_suits_the_shell(monkeypatch):
    words = ["landclass", "assess", r"C:\maps\m.tif", "R&D points.gpkg"]
    monkeypatch.setattr(windows, "ON_WINDOWS", True)
    assert windows.command_line(words) == r'landclass assess C:\maps\m.tif "R&D points.gpkg"'
    monkeypatch.setattr(windows, "ON_WINDOWS", False)
    assert windows.command_line(words) == r"landclass assess 'C:\maps\m.tif' 'R&D points.gpkg'"


def test_a_missing_file_on_a_drive_is_called_missing():
    with refused("no such file"):
        RasterFile(r"C:\scenes\absent.tif")
