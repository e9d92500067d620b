"""Only our own files are replaced without force, and an input never is."""

import shutil
from contextlib import suppress

import geopandas
import pytest

import landclass
from tests.support import ROOT, SAMPLE, assert_says, refused

STEPS = {
    "train": ["config.yaml", "-o", "new.json"],
    "classify": ["model.json", "scene.tif", "-o", "m.tif", "--confidence", "--probabilities"],
    "assess": ["map.tif", "test.gpkg", "--field", "label", "-o", ".", "--no-report"],
    "sample": ["map.tif", "-o", "points.gpkg", "-n", "30"],
}


@pytest.fixture
def here(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.config()
    landclass.train("scene.tif", "train.gpkg", "label").save("model.json")
    landclass.write(landclass.classify("scene.tif", "model.json"), "map.tif")
    return project.folder


@pytest.mark.parametrize(
    ("step", "name"),
    [
        ("train", "new.json"),
        ("classify", "m.tif"),
        ("classify", "m.qml"),
        ("classify", "m.tif.aux.xml"),
        ("classify", "m_confidence.tif"),
        ("classify", "m_probabilities.tif"),
        ("assess", "accuracy.json"),
        ("assess", "error_matrix.csv"),
        ("sample", "points.gpkg"),
    ],
)
def test_a_users_file_needs_force_and_ours_does_not(here, command, step, name):
    (here / name).write_text("mine")
    outcome = command(step, *STEPS[step])
    assert outcome.status == 2
    assert_says(outcome.err, name, "--force")
    assert (here / name).read_text() == "mine"
    assert command(step, *STEPS[step], "--force").status == 0
    assert command(step, *STEPS[step]).status == 0


def test_our_file_of_another_kind_is_kept(here, command):
    assert command("classify", *STEPS["classify"]).status == 0
    with refused("is no map"):
        landclass.write(landclass.classify("scene.tif", "model.json"), "m_confidence.tif")


def test_files_of_the_first_release_are_ours(here):
    for name in "gaussian.json", "gaussian.tif":
        shutil.copy(ROOT / "tests/format1" / name, here)
    model = landclass.load_model("model.json")
    model.save("gaussian.json")
    assert landclass.write(landclass.classify("scene.tif", model), "gaussian.tif").shape == (60, 60)
    assert (here / "gaussian.json").read_text() == (here / "model.json").read_text()


def test_force_never_replaces_an_input(here, command):
    with suppress(OSError):
        (here / "link.tif").symlink_to("scene.tif")
    if not (here / "link.tif").is_symlink():
        pytest.skip("Windows lets only administrators and developers make symbolic links")
    (here / "hard.tif").hardlink_to("scene.tif")
    classes = landclass.classify("scene.tif", "model.json")
    for name in "scene.tif", "link.tif", "hard.tif", "SCENE.TIF":
        for array in classes, classes[5:], classes.compute():
            with refused("is an input"):
                landclass.write(array, name, force=True)
    shutil.copy("config.yaml", "config.json")
    assert "is an input" in command("train", "config.json", "-o", "config.json", "--force").err


def test_an_extension_matches_its_format(here, command):
    for arguments, word in [
        (["classify", "model.json", "scene.tif", "-o", "m.png"], "m.tif"),
        (["train", "config.yaml", "-o", "model.yaml"], "model.json"),
        (["init", "scene.tif", "train.gpkg", "-o", "job.tif"], "job.yaml"),
        (["sample", "map.tif", "-o", "points.shp"], "points.gpkg"),
        (["assess", "map.tif", "test.gpkg", "--field", "label", "-o", "a.html"], "folder"),
    ]:
        assert_says(command(*arguments, "--force").err, word)


def test_force_spares_a_labelled_sample(here):
    landclass.sample("map.tif", size=30).assign(label="crop").to_file("points.gpkg")
    with refused("labels are never overwritten"):
        landclass.sample("map.tif", "points.gpkg", size=30, force=True)
    assert set(geopandas.read_file("points.gpkg")["label"]) == {"crop"}


def test_a_forced_run_spares_what_the_user_put_in_its_folder(project):
    project.run()
    (project.out / "error_matrix.csv").write_text("mine")
    with refused("error_matrix.csv", "not written by"):
        landclass.run(project.config(), force=True)
    assert (project.out / "error_matrix.csv").read_text() == "mine"


def test_rectify_replaces_only_its_own_files(tmp_path):
    inputs = SAMPLE / "raleigh_rotated.tif", SAMPLE / "raleigh_rotated.points"
    (tmp_path / "r_residuals.png").write_bytes(b"\x89PNG of mine")
    with refused("r_residuals.png"):
        landclass.rectify(*inputs, tmp_path / "r.tif", resolution=300)
    landclass.rectify(*inputs, tmp_path / "r.tif", resolution=300, force=True)
    landclass.rectify(*inputs, tmp_path / "r.tif", resolution=300)
    assert len(list(tmp_path.iterdir())) == 3
