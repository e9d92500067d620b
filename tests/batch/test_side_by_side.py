"""Whole scenes on real worker processes, on loopback."""

import csv
import os
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
import rasterio
from distributed import Client, LocalCluster

import landclass
from landclass import batch
from landclass.batch import dispatch
from landclass.config import load_config
from landclass.corrections.hooks import Hook
from landclass.outputs.folders import Claim, NotClaimed
from tests.batch.test_faults import contents, posix
from tests.batch.test_schedulers import LOOPBACK
from tests.support import box, load, stripe_boxes

pytestmark = pytest.mark.filterwarnings("ignore::landclass.LandclassWarning")

# `fit` runs once for a scene, in the process that has the whole scene. It tells who that is, and
# dies on the brightest scene if there is a fuse. A fuse that is a folder cannot be used up.
HOOK = """
import os, pathlib, warnings, rasterio

def fit(scene):
    fuse = pathlib.Path(__file__).with_suffix(".fuse")
    if float(scene.min()) > 20_000 and fuse.exists():
        if fuse.is_file():
            fuse.unlink()
        os._exit(1)
    warnings.warn("from the hook", FutureWarning)
    env = rasterio.env.getenv() if rasterio.env.hasenv() else {}
    return {"pid": os.getpid(), "agent": env.get("GDAL_HTTP_USERAGENT")}

def step(piece):
    return piece
"""
WITH_HOOK = {"corrections": [{"hook": "hook.py:step", "fit": "hook.py:fit"}]}


@pytest.fixture(scope="module")
def address():
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def four(project):
    """Four years of the same ground, of which `c` is far brighter."""
    for name, shift in zip("abcd", (0, 10, 20_000, 30)):
        project.scene(project.values + shift, name=name)
    (project.folder / "hook.py").write_text(HOOK)
    project.out = project.out.parent
    return project


def run(project, scheduler=None, **changes):
    compute = {"scheduler": scheduler} if scheduler else {"workers": 2}
    changes = {"scenes": [f"{name}.tif" for name in "abcd"], "compute": compute, **changes}
    return landclass.run(project.config(**changes), force=True)


def fitted(result, key):
    (hook,) = result.record["corrections"]
    return hook["fitted"][key]


def pids(results):
    return {fitted(result, "pid") for result in results}


def on_workers(address, statement):
    with Client(address, set_as_default=False) as client:
        client.run(exec, statement, {})


@pytest.mark.parametrize(
    "changes",
    [
        {"output": {"mosaic": True}},
        {"training": {"scope": "batch"}, "test": None, "spatial": {"smooth": 1}},
        # Only when it is mapped does a scene find that its test data is of no use.
        {"training": {"scope": "batch"}, "test": {"buffer": 50}},
    ],
    ids=["own models", "pool", "late folds"],
)
def test_workers_write_the_same_files(four, address, changes, monkeypatch):
    expected = run(four, "threads", **changes)
    files = contents(four.out, hidden=True)
    monkeypatch.setattr(batch.mapping.BatchRun, "_map_here", None)
    results = run(four, address, **changes)
    assert contents(four.out, hidden=True) == files
    for key in "identity", "notes":
        assert [one.record[key] for one in results] == [one.record[key] for one in expected]
    config = four.folder / "config.yaml"
    assert all(result.skipped for result in landclass.run(config))


def test_reports_of_a_pool_have_the_findings_of_check(four, address):
    features = stripe_boxes(("crop", "forest", "water"), (2, 14, 26, 38))
    four.truth([("water", features[0][1]), *features[1:]])
    changes = {"scenes": ["a.tif", "b.tif"], "training": {"scope": "batch"}, "test": None}
    _, result = run(four, address, output={"report": True}, **changes)
    found = result.record["check"]["findings"]
    assert found == landclass.check(four.config(**changes))["b"]["findings"]
    assert found[0]["kind"] == "mislabelled" and result.thumbnail.startswith(b"\x89PNG")


def test_warnings_and_the_env_travel_and_a_bad_scene_fails_alone(four, address):
    (four.folder / "b.tif").write_text("no raster")
    with (
        rasterio.Env(GDAL_HTTP_USERAGENT="survey"),
        pytest.warns(FutureWarning, match="from the hook"),
        pytest.raises(landclass.BatchError) as caught,
    ):
        run(four, address, **WITH_HOOK)
    a, b, c, d = caught.value.results
    assert [result.name for result in (a, b, c, d)] == list("abcd") and "b.tif" in b.error
    assert len(pids([a, c, d]) - {os.getpid()}) == 2 and fitted(a, "agent") == "survey"
    rows = list(csv.DictReader((four.out / "summary.csv").read_text().splitlines()))
    assert [row["scene"] + row["status"] for row in rows] == ["aok", "bfailed", "cok", "dok"]


@pytest.mark.filterwarnings("ignore:from the hook")
def test_the_client_writes_what_workers_cannot(four, address):
    """Each worker has a disk of its own under the output directory's name."""
    elsewhere = four.folder / "elsewhere"
    elsewhere.mkdir()
    on_workers(
        address,
        "import pathlib\n"
        "write = pathlib.Path.real_write = pathlib.Path.write_bytes\n"
        "pathlib.Path.write_bytes = lambda path, data: write(pathlib.Path(\n"
        f"    str(path).replace({str(four.out)!r}, {str(elsewhere)!r})), data)",
    )
    try:
        results = run(four, address, **WITH_HOOK)
    finally:
        on_workers(address, "import pathlib; pathlib.Path.write_bytes = pathlib.Path.real_write")
    assert pids(results) == {os.getpid()} and not os.listdir(elsewhere)
    assert all((result.folder / "classes.tif").exists() for result in results)


@pytest.mark.filterwarnings("ignore:from the hook")
def test_a_file_that_only_the_client_has_keeps_its_scene_there(four, address):
    area = four.truth([("all", box(0, 0, 60, 60))], "area")
    scenes = ["a.tif", "b.tif", "c.tif", {"path": "d.tif", "aoi": area.name}]
    on_workers(
        address,
        "import os\n"
        "os.real = stat, isfile = os.stat, os.path.isfile\n"
        "os.stat = lambda path, **k: stat(path + '-' if 'area.gpkg' in str(path) else path, **k)\n"
        # On Windows, `isfile` does not call `stat`.
        "os.path.isfile = lambda path: 'area.gpkg' not in str(path) and isfile(path)",
    )
    try:
        *others, last = run(four, address, scenes=scenes, **WITH_HOOK)
    finally:
        on_workers(address, "import os; os.stat, os.path.isfile = os.real")
    assert pids([last]) == {os.getpid()} and os.getpid() not in pids(others)
    assert all(last.record["inputs"].values())


def test_a_fit_that_works_only_on_the_client_runs_there(four, address):
    client = os.getpid()

    def fit(scene):
        return {"pid": client // (os.getpid() == client)}

    config = load_config(four.config(scenes=["a.tif", "b.tif"], compute={"scheduler": address}))
    hook = Hook.from_spec({"hook": lambda piece: piece, "fit": fit}, four.folder)
    for entry in config.scenes:
        entry.corrections = [hook]
    assert pids(batch.run(config)) == {client}


def test_python_objects_on_a_cluster(four, address):
    import geopandas
    from sklearn.naive_bayes import GaussianNB

    def config(scheduler):
        return {
            "scenes": [
                *(str(four.folder / f"{name}.tif") for name in "abc"),
                {"name": "array", "path": landclass.open_scene(four.folder / "d.tif").load()},
            ],
            "training": {"path": geopandas.read_file(four.folder / "train.gpkg"), "field": "label"},
            "classifier": GaussianNB(),
            "corrections": [{"hook": lambda piece: piece * 2}],
            "output": {"directory": str(four.out), "report": False},
            "compute": {"scheduler": scheduler},
        }

    landclass.run(config("threads"))
    expected = contents(four.out)
    landclass.run(config(address))
    assert contents(four.out) == expected


@pytest.mark.filterwarnings("ignore:from the hook")
def test_a_lost_worker_costs_only_its_own_work(four, address):
    fuse = four.folder / "hook.fuse"
    fuse.touch()
    results = run(four, address, **WITH_HOOK)
    assert not fuse.exists() and os.getpid() not in pids(results)
    assert contents(four.out) == contents(four.out, hidden=True)


@pytest.mark.filterwarnings("ignore:from the hook")
def test_a_scene_that_kills_every_process_fails_alone(four, monkeypatch):
    monkeypatch.setattr(dispatch, "SCENES_PER_PROCESS", 2)
    monkeypatch.setattr("landclass.engine.team._ATTEMPTS", 2)
    (four.folder / "hook.fuse").mkdir()
    with pytest.raises(landclass.BatchError, match="1 of 4 scenes") as caught:
        run(four, **WITH_HOOK)
    a, b, c, d = caught.value.results
    assert "worker died" in c.error and not c.folder.exists()
    assert os.getpid() not in pids([a, b, d])


@posix
@pytest.mark.parametrize("stop", ["interrupt", "kill"])
def test_a_stopped_script_leaves_whole_results_and_no_process(project, stop):
    """The script has no `__main__` guard, and its settings are the default ones."""
    scenes = [{"name": f"s{n}", "path": "scene.tif"} for n in range(64)]
    config = project.config(scenes=scenes, compute={"workers": 2})
    script = project.folder / "script.py"
    script.write_text(
        "import multiprocessing, signal, sys\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it\n"
        "from landclass import batch, config\n"
        "say = lambda _: print(len(multiprocessing.active_children()), flush=True)\n"
        "batch.run(config.load_config(sys.argv[1]), done=say)\n"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, script, config], start_new_session=True, **pipes
    ) as process:
        assert process.stdout.readline() == b"2\n"
        time.sleep(0.1)
        if stop == "interrupt":
            os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        else:
            process.kill()
        _, errors = process.communicate(timeout=60)  # which waits for the workers too
    out = project.out.parent
    finished = [path.parent.name for path in out.glob("*/run.json")]
    assert 0 < len(finished) < 64
    if stop == "interrupt":
        assert errors.count(b"KeyboardInterrupt") == 1
        assert contents(out) == contents(out, hidden=True)
        assert sorted(os.listdir(out)) == sorted([*finished, "summary.csv"])
        for name in finished:
            assert set(os.listdir(out / name)) == set(load(out / name / "run.json")["files"])
    kept = [scene for scene in scenes if scene["name"] in finished]
    first, *others = landclass.run(project.config(scenes=[scenes[-1], *kept]))
    assert not first.skipped and all(result.skipped for result in others)


def test_a_claim_ends_with_its_run_or_with_a_later_claim(tmp_path):
    with pytest.raises(NotClaimed):
        Claim(tmp_path / "absent" / "0")
    first, second = Claim(tmp_path / "0"), Claim(tmp_path / "0")
    second.require_held()
    with pytest.raises(NotClaimed):
        first.require_held()
    (tmp_path / "0").unlink()
    with pytest.raises(NotClaimed):
        second.require_held()


@pytest.mark.parametrize(
    "scenes, size, settings, processes",
    [
        (63, 10**6, {}, None),
        (64, 10**6, {}, (2, 2)),
        (500, 10**6, {}, (4, 1)),
        (12, 10**6, {"output": {"report": True}}, (2, 2)),
        (500, 10**9, {}, None),
        (500, None, {}, None),  # URLs or Python objects
        (500, 10**6, {"compute": {"scheduler": "threads"}}, None),
        (500, 10**6, {"compute": {"workers": 1}}, None),
        (3, 10**9, {"compute": {"scheduler": "processes", "workers": 4}}, (3, 1)),
        (2, 10**9, {"compute": {"scheduler": "processes", "workers": 4}}, None),
    ],
)
def test_when_processes_are_started(project, monkeypatch, scenes, size, settings, processes):
    monkeypatch.setattr("landclass.batch.dispatch.Processes", lambda *counts: counts)
    started = []
    monkeypatch.setattr(dispatch.Dispatcher, "_engage", lambda _, counts: started.append(counts))
    settings = {"scenes": ["a.tif", "b.tif"], "compute": {"workers": 4}, **settings}
    sizes = dict.fromkeys(map(str, range(scenes)), size)
    dispatch.Dispatcher(load_config(project.config(**settings))).engage_processes(sizes, sizes)
    assert started == ([processes] if processes else [])


@pytest.mark.parametrize(
    "scenes, pixels, workers, side_by_side",
    [
        (1, 10**8, 2, 0),
        (2, 10**8, 2, 2),
        (4, 10**8, 100, 0),
        (50, 10**8, 100, 50),
        (17, 10**8, 8, 16),  # the last would keep seven workers waiting
        (17, 10**5, 8, 17),
        (21, 10**8, 8, 21),
    ],
)
def test_which_scenes_are_split(project, scenes, pixels, workers, side_by_side):
    dispatcher = dispatch.Dispatcher(load_config(project.config()))
    dispatcher.team = SimpleNamespace(size=workers)
    sizes = {str(n): pixels + n for n in range(scenes)}
    assert dispatcher.for_team(sizes) == list(sizes)[::-1][:side_by_side]
