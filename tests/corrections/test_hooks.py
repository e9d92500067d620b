import numpy as np
import pytest
from scipy import ndimage

import landclass
from landclass.corrections import correct, make_correction
from landclass.engine.compute import Compute
from landclass.scenes.arrays import to_scene
from tests.support import refused

HOOKS = """
from pathlib import Path
Path(__file__).with_name("ran").touch()

def measure(scene, share=1):
    return {"level": scene.mean(("y", "x")) * share}

def subtract(piece, level, **options):
    assert piece.dtype == "float32" and piece.dims == ("band", "y", "x")
    return piece - level

def centre(piece):
    return piece - piece.mean()

def blur(piece):
    return piece.rolling(x=5, center=True, min_periods=1).mean()

def crop(piece):
    return piece[:, 1:]

def fill(piece):
    return piece.fillna(1000)

def broken(piece):
    return 1 / 0
"""


@pytest.fixture
def hooks(project):
    (project.folder / "hooks.py").write_text(HOOKS)
    return project


def test_fit_runs_once_and_is_recorded(hooks):
    classes = hooks.run(
        corrections=[{"hook": "hooks.py:subtract", "fit": "hooks.py:measure", "share": 0.5}],
        compute={"chunk": 16},
    )
    assert np.array_equal(classes, hooks.planted + 1)
    level = hooks.values.mean(axis=(1, 2)) / 2
    assert np.allclose(hooks.file("run")["corrections"][0]["fitted"]["level"], level)
    means = hooks.file("model")["classifier"]["parameters"]["means"]
    assert np.allclose(means[0], hooks.values[:, :, :20].mean(axis=(1, 2)) - level, atol=5)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("hooks.py:centre", ["not local", "'fit'"]),
        ("hooks.py:blur", ["not local", "'halo'"]),
        ({"hook": "hooks.py:blur", "halo": 1}, ["not local"]),
        ("hooks.py:crop", ["changed the grid"]),
        ("hooks.py:broken", ["ZeroDivisionError", "line 25"]),
        ("hooks.py:blurr", ["Did you mean 'blur'"]),
        ("absent.py:blur", ["absent.py", "No such file"]),
        ({"hook": "hooks.py:fill", "typo": 1}, ["no option 'typo'"]),
    ],
)
def test_bad_hooks_are_refused(hooks, spec, words):
    with refused(*words):
        hooks.run(corrections=[spec])
    assert not hooks.out.exists() or not list(hooks.out.iterdir())


def test_a_halo_gives_the_whole_array_result(hooks):
    scene = to_scene(landclass.open_scene(hooks.folder / "scene.tif"))
    blurred = correct(
        scene, [make_correction({"hook": "hooks.py:blur", "halo": 2}, hooks.folder)] * 2, Compute()
    )
    expected = hooks.values.astype(float)
    for _ in range(2):
        expected = ndimage.uniform_filter1d(
            expected, 5, mode="constant"
        ) / ndimage.uniform_filter1d(np.ones(60), 5, mode="constant")
    for window in scene.grid.window.tiles(25, 7):
        assert np.allclose(
            blurred.read(window), expected[:, *window.within(scene.grid.window)], rtol=1e-5
        )


def test_no_hook_makes_an_invalid_pixel_valid(hooks):
    hooks.values[1, 30] = 0
    hooks.scene(hooks.values, nodata=0)
    assert not hooks.run(corrections=["hooks.py:fill"])[30].any()


def test_a_model_file_never_runs_its_hook_unasked(hooks):
    hooks.run(corrections=["hooks.py:fill"])
    (hooks.folder / "hooks.py").write_text(HOOKS + "# changed")
    (hooks.folder / "ran").unlink()
    scene, model = hooks.folder / "scene.tif", hooks.out / "model.json"
    with refused("hooks.py:fill", "--hooks"):
        landclass.classify(scene, model)
    assert not (hooks.folder / "ran").exists()
    assert np.array_equal(
        landclass.classify(scene, landclass.load_model(model, hooks=hooks.folder)),
        hooks.planted + 1,
    )


def test_a_function_from_python(project):
    model = landclass.train(
        project.folder / "scene.tif",
        project.folder / "train.gpkg",
        "label",
        corrections=[lambda piece: piece / 1000],
    )
    assert model.classifier.state_["means"].max() < 4
