"""The library leaves the user's process as it found it."""

import subprocess
import sys
import warnings

import numpy as np
import rasterio

from landclass.grid import Window
from landclass.scenes.files import RasterFile

SCRIPT = """
import gc, logging, sys, warnings
# What other libraries do as they are imported is their own affair.
import dask.threaded, geopandas, numba, pyogrio, rasterio.features, scipy.linalg, scipy.ndimage
import ruamel.yaml, scipy.sparse, scipy.spatial, scipy.special

tuned = []
for name in "disable", "freeze", "unfreeze", "set_threshold":
    setattr(gc, name, lambda *_, name=name: tuned.append(name))

def state():
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    configured = {
        logger.name: (logger.level, list(logger.filters), list(logger.handlers))
        for logger in loggers
        if isinstance(logger, logging.Logger)
        and (logger.level or logger.filters or logger.handlers)
    }
    return list(warnings.filters), configured, list(tuned)

before = state()
import landclass
run = landclass.run
assert state() == before, (before, state())
run(sys.argv[1])
assert state() == before, (before, state())
assert not {"dask.array", "distributed"} & set(sys.modules)
"""


def test_importing_and_running_change_no_collector_filter_or_logger(project):
    command = [sys.executable, "-c", SCRIPT, project.config(compute={"chunk": 16})]
    outcome = subprocess.run(command, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stderr
    assert (project.out / "classes.tif").exists()


def test_a_raster_without_georeferencing_is_read_without_a_warning(tmp_path):
    path = tmp_path / "photo.tif"
    with rasterio.open(path, "w", width=2, height=2, count=1, dtype="uint8") as dataset:
        dataset.write(np.ones((1, 2, 2), np.uint8))
    with warnings.catch_warnings(action="error"):
        assert RasterFile(path).read(Window(0, 0, 2, 2), [0]).sum() == 4


def test_the_command_lets_a_hook_flush_the_file_that_it_left_open(project):
    hook = "log = open('log.txt', 'w')\ndef note(piece):\n    log.write('seen')\n    return piece\n"
    (project.folder / "noting.py").write_text(hook)
    config = project.config(corrections=[{"hook": "noting:note"}])
    command = [sys.executable, "-m", "landclass", "run", config]
    subprocess.run(command, cwd=project.folder, check=True, capture_output=True)
    assert (project.folder / "log.txt").read_text().startswith("seen")
