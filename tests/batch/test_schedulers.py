"""Real worker processes, on loopback."""

import os
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from distributed import Client, LocalCluster

import landclass
from landclass.engine.compute import Compute
from tests import products
from tests.support import read, refused

# Notes who ran it. The first worker to find the fuse dies.
HOOK = """
import os, pathlib
def step(piece, folder, client):
    if os.getpid() != client:
        pathlib.Path(folder, f"{os.getpid()}.pid").touch()
        try:
            if piece.x[-1] > 501_700 and piece.y[-1] < 3_998_300:
                os.remove(f"{folder}/fuse")
                os._exit(1)
        except FileNotFoundError:
            pass
    return piece * 2
"""
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},  # it serves HTTP even so
    "silence_logs": 50,
}


@pytest.fixture(scope="module")
def address():
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def mapped(project):
    """Runs a job with every kind of stage, and returns its rasters."""
    (project.folder / "hook.py").write_text(HOOK)
    hook = {"hook": "hook.py:step", "folder": str(project.folder), "client": os.getpid()}

    def run(**compute):
        config = project.config(
            corrections=["dos1", hook],
            features=["red", "ndvi", {"fisher": 2}, {"texture": "contrast", "band": "nir"}],
            spatial={"smooth": 1, "sieve": 4},
            test=None,
            output={"crs": "EPSG:4326", "confidence": True},
            compute={"chunk": 16, **compute},
        )
        (result,) = landclass.run(config, force=True)
        return [
            read(project.out / "classes.tif").tolist(),
            read(project.out / "confidence.tif").tobytes(),
            result.accuracy,
        ]

    return run


def test_four_processes_write_the_same_map(project, mapped):
    assert mapped() == mapped(scheduler="processes", workers=4)
    assert any(project.folder.glob("*.pid"))


def test_a_cluster_writes_the_same_map_though_a_worker_dies(project, mapped, address):
    expected = mapped()
    assert mapped(scheduler=address) == expected
    (project.folder / "fuse").touch()
    assert mapped(scheduler=address) == expected
    assert not (project.folder / "fuse").exists() and len([*project.folder.glob("*.pid")]) >= 2


def test_an_active_client_is_used(project, mapped, address):
    with Client(address):
        mapped(scheduler="threads")
        assert not any(project.folder.glob("*.pid"))
        mapped()
    assert any(project.folder.glob("*.pid"))


def test_a_product_on_a_cluster(project, address):
    planes = np.concatenate([project.values, project.values[:3] + 7]) + 5000
    products.landsat(project.folder / "LC08", planes, np.full((60, 60), products.CLEAR))
    classes = project.run(
        scenes="LC08",
        corrections="toa",
        aoi="test.gpkg",
        training={"path": "test.gpkg"},
        test=None,
        compute={"scheduler": address, "chunk": 16},
    )
    assert set(np.unique(classes)) == {0, 1, 2, 3}


def test_a_dead_process_is_an_error(project, mapped):
    (project.folder / "fuse").touch()
    with pytest.raises(landclass.LandclassError, match="worker process died"):
        mapped(scheduler="processes")


def test_a_misspelt_scheduler(project):
    with refused("compute.scheduler", "processes"):
        project.run(compute={"scheduler": "process"})


@pytest.mark.parametrize("workers", ["processes", "threads"])
def test_lazy_arrays_compute_under_an_active_client(project, address, workers):
    project.run()
    scene, model = project.folder / "scene.tif", project.out / "model.json"
    options = {"chunk": 32, "spatial": {"smooth": 1, "sieve": 4}, "crs": "EPSG:4326"}
    expected = landclass.classify(scene, model, **options).values
    if workers == "processes":
        client = Client(address)
    else:
        client = Client(processes=False, protocol="tcp", n_workers=1, **LOOPBACK)
    with client:
        opened = landclass.open_scene(scene, chunk=32)
        assert np.array_equal(opened.values, project.values)
        for source in scene, opened, opened + 0:
            classes = landclass.classify(source, model, **options)
            assert np.array_equal(client.compute(classes.data).result(), expected)
        stored = landclass.write(classes, project.folder / "during.tif")
        assert np.array_equal(stored.values, expected)
    # The map outlives the Client that it was made under.
    assert np.array_equal(landclass.write(classes, project.folder / "after.tif").values, expected)


def test_settings_made_under_a_client_can_be_pickled(address):
    unset = SimpleNamespace(workers=None, chunk=None, scheduler=None)
    with Client(address):
        compute = pickle.loads(pickle.dumps(Compute.of(unset)))
        assert os.getpid() not in compute.map(lambda _: os.getpid(), range(4), "")
