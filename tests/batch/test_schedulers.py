"""Real worker processes, on loopback."""

import os

import numpy as np
import pytest
from distributed import Client, LocalCluster

import landclass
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


@pytest.fixture(scope="module")
def address():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    ) as cluster:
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
