"""Probabilities as whole percents, and the overviews of large rasters."""

import numpy as np
import pytest
import rasterio
from typer.testing import CliRunner

import landclass
from landclass.cli import app
from landclass.outputs import tiles
from tests.support import Project, refused, stripes


@pytest.fixture
def doubtful(project):
    """A project whose classes overlap, with a gap."""
    values = project.values + np.random.default_rng(0).normal(0, 400, project.values.shape)
    values[:, 28:31, 5:9] = np.nan
    project.scene(values.astype("float32"))
    return project


def stored(path):
    with rasterio.open(path) as file:
        return file.read(), file.nodata, file.units


@pytest.mark.parametrize("grid", [{}, {"crs": "EPSG:4326"}])
def test_percents_are_the_rounded_probabilities(doubtful, grid):
    doubtful.run(output={"probabilities": True, **grid})
    floats, *_ = stored(doubtful.out / "probabilities.tif")
    doubtful.run(output={"probabilities": "percent", **grid})
    percents, nodata, units = stored(doubtful.out / "probabilities.tif")
    assert (percents.dtype, nodata, units[0]) == (np.uint8, 255, "%")
    np.testing.assert_array_equal(percents, np.nan_to_num(np.rint(100 * floats), nan=255))
    assert {0, 100, 255} <= set(np.unique(percents)) and len(np.unique(percents)) > 20


def test_every_interface_gives_the_same_percents(doubtful):
    doubtful.run(output={"probabilities": "percent"})
    expected, *_ = stored(doubtful.out / "probabilities.tif")
    scene, model, folder = (
        doubtful.folder / "scene.tif",
        doubtful.out / "model.json",
        doubtful.folder,
    )

    result = landclass.classify(scene, model, probabilities="percent")
    np.testing.assert_array_equal(result["probabilities"], expected)
    landclass.write(result, folder / "python.tif")
    np.testing.assert_array_equal(stored(folder / "python_probabilities.tif")[0], expected)

    arguments = ["classify", model, scene, "-o", folder / "command.tif", "--percent"]
    assert CliRunner().invoke(app, [str(argument) for argument in arguments]).exit_code == 0
    np.testing.assert_array_equal(stored(folder / "command_probabilities.tif")[0], expected)

    with refused("probabilities", "percent"):
        landclass.classify(scene, model, probabilities="bytes")


def test_a_very_large_map_has_no_overview_at_half_size(tmp_path, monkeypatch):
    monkeypatch.setattr(tiles, "_MOST_PIXELS_HALVED", 1000**2)
    project = Project(tmp_path, (1, 5, 9))
    project.scene(np.tile(stripes()[0], (1, 19, 21))[..., :1237])
    project.run()
    with rasterio.open(project.out / "classes.tif") as file:
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert file.overviews(1) == [4]
        assert set(np.unique(file.read(out_shape=(200, 200)))) == {1, 5, 9}
