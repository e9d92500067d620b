"""The Python interface, as a notebook user meets it."""

import inspect
import warnings

import numpy as np
import pytest
import rasterio
import xarray as xr

import landclass
from docs.make_reference import reference
from landclass.opening import rasters
from tests.support import BANDS, ROOT, frame, read, refused, stripe_boxes

NAMES = "crop", "forest", "water"
EXTRAS = {"confidence": True, "probabilities": True, "distance": True}


@pytest.fixture
def trained(project):
    scene = landclass.open_scene(project.folder / "scene.tif")
    return scene, landclass.train(scene, project.folder / "train.gpkg", "label")


def test_every_function_shows_its_keywords():
    for name in dir(landclass):
        item = getattr(landclass, name)
        if inspect.isfunction(item):
            for parameter in inspect.signature(item).parameters.values():
                assert parameter.kind != parameter.VAR_KEYWORD
                assert parameter.name in item.__doc__, (name, parameter.name)
    assert {"run", "classify", "Model", "Assessment"} <= set(dir(landclass))
    with pytest.raises(TypeError, match="model"):
        landclass.train("scene.tif", "train.gpkg", "label", model="nope.json")


def test_the_reference_is_current():
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == reference()


@pytest.mark.parametrize("grid", [{}, {"crs": "EPSG:4326"}])
def test_classify_gives_the_extras_of_a_run(project, trained, grid):
    project.run(output=EXTRAS | grid, test=None)
    result = landclass.classify(*trained, **EXTRAS, **grid)
    assert result["probabilities"].band.values.tolist() == list(NAMES)
    stored = landclass.write(result, project.folder / "m.tif")
    edited = landclass.write(result.isel(y=slice(5, None)), project.folder / "cut.tif")
    for name in "classes", *EXTRAS:
        expected = read(project.out / f"{name}.tif", None).squeeze()
        assert np.array_equal(result[name], expected, equal_nan=True)
        assert np.array_equal(stored[name], expected, equal_nan=True)
        assert np.array_equal(edited[name], expected[..., 5:, :], equal_nan=True)
    assert (project.folder / "m_confidence.tif").exists()


def test_write_takes_any_scene(project, trained):
    scene = trained[0]
    assert np.array_equal(landclass.write(scene, project.folder / "copy.tif"), project.values)
    ratio = scene.sel(band="nir") / scene.sel(band="red")
    landclass.write(ratio.where(ratio.x > ratio.x[0]), project.folder / "ratio.tif")
    with rasterio.open(project.folder / "copy.tif") as file:
        assert list(file.descriptions) == BANDS
    written = read(project.folder / "ratio.tif")
    assert np.isnan(written[:, 0]).all()
    assert np.allclose(written[:, 1:], (project.values[3] / project.values[2])[:, 1:])
    with refused("is an input"):
        landclass.write(scene, project.folder / "scene.tif", force=True)


def test_run_takes_arrays_and_frames(project, trained):
    expected = project.run()
    scene = xr.DataArray(trained[0].compute())
    for scenes in scene, [{"name": "a", "path": trained[0]}, {"name": "b", "path": scene}]:
        results = landclass.run(
            {
                "scenes": scenes,
                "training": {"path": frame(stripe_boxes(NAMES)), "field": "label"},
                "output": {"directory": project.folder / "arrays"},
            }
        )
        for result in results:
            assert np.array_equal(read(result.folder / "classes.tif"), expected)
            assert not result.skipped


def test_a_badly_fitting_model_warns(project, trained):
    project.values[:, :, :34] += 900
    other = project.scene(project.values, name="other")
    with pytest.warns(landclass.LandclassWarning, match="fits this scene poorly") as caught:
        landclass.classify(other, trained[1])
    assert caught[0].filename == __file__


def test_a_clean_job_gives_no_warning(project):
    with warnings.catch_warnings(action="error", category=landclass.LandclassWarning):
        project.run(test=None, classifier={"subclasses": 2})


def test_a_model_shows_its_classes_as_text(project):
    truth = frame(stripe_boxes(("<b>crop", "forest", "water")))
    page = landclass.train(project.folder / "scene.tif", truth, "label")._repr_html_()
    assert "&lt;b&gt;crop</th><td>1</td><td>2</td><td>160</td>" in page


def test_each_scene_is_registered_once_and_a_skipped_one_never(project, monkeypatch):
    calls = []

    def in_place(scene, *_):
        calls.append(scene.info.name)
        record = {"model": "shift", "columns": 0, "rows": 0, "tie_points": 9, "rmse_pixels": 0}
        return rasters.Registration(scene.placement, record, ())

    monkeypatch.setattr(rasters, "register", in_place)
    scenes = [{"name": name, "path": "scene.tif", "register": "scene.tif"} for name in "ab"]
    for _ in range(2):
        project.run(scenes=scenes, training={"scope": "batch"})
    assert calls == ["a", "b"]
    assert all(result.skipped for result in project.results)
