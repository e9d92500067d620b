"""Kills, full disks, rival runs and other people's files."""

import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import landclass
from landclass.outputs.folders import exclusive, recover
from tests.support import load, refused

#: `make kills` raises it to 20.
KILLS = int(os.environ.get("LANDCLASS_KILLS", 3))
OLD, NEW = {"output": {"confidence": True}}, {"classes": {"water": 9}, "output": {"distance": True}}
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def contents(folder, hidden=False):
    """All but the records, which hold timings."""
    return {
        file.relative_to(folder).as_posix(): file.name == "run.json" or file.read_bytes()
        for file in folder.rglob("*")
        if file.is_file() and (hidden or "/." not in f"/{file.relative_to(folder).as_posix()}")
    }


def start(config, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "landclass", "run", config],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        **options,
    )


@posix
def test_a_kill_at_any_moment_is_mended_by_a_rerun(years):
    scenes = [{"name": f"s{n}", "path": "scene.tif"} for n in range(8)]
    years.run(scenes=scenes, **OLD)
    old = shutil.copytree(years.out, years.folder / "old")
    new = {**NEW, "output": {"mosaic": True, "distance": True}}
    config = years.config(scenes=scenes, **new)
    with start(config) as unbroken:
        unbroken.stdout.readline()
        began = time.monotonic()
        unbroken.communicate()
    duration, expected, before = time.monotonic() - began, contents(years.out), contents(old)
    for n, moment in enumerate(np.random.default_rng(0).uniform(0, 0.9 * duration, KILLS)):
        shutil.rmtree(years.out)
        shutil.copytree(old, years.out)
        with start(config) as process:
            process.stdout.readline()  # the first scene is done
            time.sleep(moment)
            process.send_signal(signal.SIGINT if n % 3 == 2 else signal.SIGKILL)
            process.communicate()
        for scene in scenes:
            found = {
                name: data
                for name, data in contents(years.out).items()
                if name.startswith(scene["name"] + "/")
            }
            assert found.items() <= before.items() or found.items() <= expected.items()
        landclass.run(config)
        assert contents(years.out, hidden=True) == expected


def test_a_stop_at_every_step_of_the_swap(project, monkeypatch):
    project.run(**NEW)
    new = contents(project.out)
    for step in range(100):
        project.run(**OLD)
        old, calls = contents(project.out), []

        def stopping(real, step=step, calls=calls):
            def call(path, *arguments, **options):
                if str(path).startswith(str(project.out)) and "-tmp-" not in str(path):
                    calls.append(path)
                    if len(calls) > step:
                        raise KeyboardInterrupt
                return real(path, *arguments, **options)

            return call

        with monkeypatch.context() as patch:
            for name in "replace", "unlink":
                patch.setattr(os, name, stopping(getattr(os, name)))
            try:
                project.run(**NEW)
                break
            except KeyboardInterrupt:
                pass
        found = contents(project.out)
        assert found.items() <= old.items() or found.items() <= new.items()
        assert "run.json" not in found or found in (old, new)
        recover(project.out)
        assert contents(project.out, hidden=True) == new
    assert 10 < step < 99


@posix
@pytest.mark.parametrize("limit", [2000, 10_000])  # too little for the model, or for a raster
def test_a_full_disk_keeps_the_last_result(project, limit):
    import resource

    project.run()
    before = contents(project.out.parent)
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    process = start(
        project.config(**NEW),
        env=environment,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    error = process.communicate()[1].decode()
    assert process.returncode == 1 and "cannot be written" in error and "Traceback" not in error
    assert contents(project.out.parent, hidden=True) == before


def test_a_truncated_input_keeps_the_last_result(project):
    project.run()
    before, scene = contents(project.out), project.folder / "scene.tif"
    scene.write_bytes(scene.read_bytes()[:20_000])
    with refused("scene.tif"):
        project.run()
    assert contents(project.out, hidden=True) == before


def test_a_second_run_is_turned_away(project):
    with exclusive(project.out.parent):
        process = start(project.config())
        assert b"another run" in process.communicate()[1] and process.returncode == 1
    project.run()


def test_other_peoples_files_stay(project):
    project.run(**OLD)
    (project.out / "notes.txt").write_text("mine")
    (project.out / "map.png").write_text("mine")
    project.run(**NEW)
    assert set(os.listdir(project.out)) == {
        *load(project.out / "run.json")["files"],
        "notes.txt",
        "map.png",
    }
    assert not (project.out / "confidence.tif").exists()
    with refused("map.png", "not written by"):
        project.run(output={"report": True})
    (project.out.parent / "summary.csv").write_text("mine")
    with refused("summary.csv", "not written by"):
        project.run()
    assert (project.out / "map.png").read_text() == "mine"


def test_an_input_is_never_overwritten(project):
    project.run()
    with refused("model.json", "is an input"):
        project.run(training=None, model="out/scene/model.json")


def test_single_steps_leave_a_finished_run_whole(project, command):
    assert command("train", project.config()).status == 0
    project.run()
    before = contents(project.out)
    assert command("train", project.config()).status == 0
    config = project.config(features=["red", "nir"])
    assert "finished run" in command("train", config).err
    assert command("train", config, "-o", project.folder / "other.json").status == 0
    assert contents(project.out) == before


def test_the_lock_leaves_nothing_and_a_stale_one_stops_nobody(tmp_path):
    with exclusive(tmp_path):
        (lock,) = tmp_path.iterdir()
        for _ in range(2):  # a run that is turned away must not take the lock's file with it
            with pytest.raises(landclass.LandclassError, match="another run"), exclusive(tmp_path):
                pass
    assert not os.listdir(tmp_path)
    lock.touch()  # as a killed run leaves it
    with exclusive(tmp_path):
        pass
    assert not os.listdir(tmp_path)
