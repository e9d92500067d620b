"""Every command that refuses an offset that was applied already also takes the remedy."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import landclass
from landclass.cli import app
from tests import products
from tests.support import read, refused


@pytest.fixture
def item(project, monkeypatch):
    """An item of the project's scene, so dark that its declared offset cannot be right."""
    monkeypatch.chdir(project.folder)
    return products.stac_item(project.folder, project.values // 4).name


def with_the_remedy(line):
    with refused("applied already", "--offset 0"):
        CliRunner().invoke(app, line.split(), catch_exceptions=False)
    result = CliRunner().invoke(app, [*line.split(), "--offset", "0"], catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("scene", ["item.json", "item*.json"])
def test_init_writes_it_into_a_config_that_runs(project, item, scene):
    with_the_remedy(f"init {scene} train.gpkg")
    (result,) = landclass.run("landclass.yaml")
    assert np.array_equal(read(result.folder / "classes.tif"), project.planted + 1)


def test_classify_takes_it(project, item):
    content = json.loads((project.folder / item).read_text())
    for asset in content["assets"].values():
        for band in asset.get("raster:bands", ()):
            band["offset"] = 0
    (project.folder / "right.json").write_text(json.dumps(content))
    landclass.train("right.json", "train.gpkg", field="label").save("model.json")
    with_the_remedy(f"classify model.json {item} -o map.tif")
    assert np.array_equal(read("map.tif"), project.planted + 1)


@pytest.mark.parametrize("command", ["cluster -k 3", "segment"])
def test_clusters_and_segments_follow_the_stripes(project, item, command):
    with_the_remedy(f"{command} {item} -o map.tif")
    numbers = read("map.tif")
    assert all(np.ptp(project.planted[numbers == own]) == 0 for own in np.unique(numbers))


def test_detect_takes_it_for_both_scenes(project, item):
    later = project.values // 4 + np.random.default_rng(0).integers(0, 5, project.values.shape)
    later[:, :10, :10] = later[:, :10, -10:]
    (project.folder / "later").mkdir()
    products.stac_item(project.folder / "later", later.astype("uint16"))
    with_the_remedy(f"detect {item} later/{item} -o found")
    changed = read("found/changed.tif") == 2
    assert changed[:9, :9].all() and changed[20:].mean() < 0.01
