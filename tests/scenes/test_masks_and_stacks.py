import numpy as np
import pytest
import rasterio
from affine import Affine

import landclass
from landclass.scenes.plain import quality_bands
from tests.support import BANDS, TRANSFORM, box, frame, read, refused, shared, stripes, write_raster


def with_flags(project, name="extra"):
    flags = np.zeros_like(project.planted, "uint16")
    flags[24:30], flags[30:32] = 4, 2
    project.scene(np.vstack([project.values, flags[None]]), [*BANDS, name])
    return flags


@pytest.mark.parametrize("name", ["extra", "Fmask"])
def test_a_quality_band_is_no_feature_and_its_mask_line_works(project, name):
    flags = with_flags(project, name)
    assert (project.run() == project.planted + 1).all()
    assert project.file("run")["features"] == BANDS
    assert f"mask: {{band: {name}, keep: [0]}}" in project.notes
    found = project.run(scenes={"path": "scene.tif", "mask": {"band": name, "keep": [0]}})
    assert (found == np.where(flags, 0, project.planted + 1)).all()
    assert "13.3% masked" in project.notes


@pytest.mark.parametrize(
    ("rule", "rows"), [({}, 8), ({"drop": 4}, 6), ({"bits": [1]}, 2), ({"keep": [0, 2]}, 6)]
)
def test_a_coarser_mask_raster_drops_its_values(project, rule, rows):
    coarse = Affine(60, 0, TRANSFORM.c, 0, -60, TRANSFORM.f)
    write_raster(
        project.folder / "clouds.tif", with_flags(project)[::2, ::2], transform=coarse, nodata=0
    )
    assert (project.run(mask={"path": "clouds.tif", **rule}) == 0).sum() == rows * 60


def test_a_mask_that_lies_elsewhere_is_refused(project):
    write_raster(
        project.folder / "clouds.tif", project.values[0], transform=Affine(30, 0, 0, 0, -30, 0)
    )
    with refused("clouds.tif", "does not overlap"):
        project.run(mask="clouds.tif")


def test_an_area_of_interest_masks_and_crops(project):
    area = box(2, 3, 50, 52).difference(box(24, 0, 6, 30))
    project.truth(frame([("area", area)]).to_crs(4326), "area")
    project.truth([("cloud", box(30, 40, 2, 5))], "cloud")
    expected = project.planted + 1
    expected[24:30, :30] = expected[30:32, 40:45] = 0
    found = project.run(aoi="area.gpkg", mask={"polygons": "cloud.gpkg"}, compute={"chunk": 16})
    assert (found == expected[2:52, 3:55]).all()
    with rasterio.open(project.out / "classes.tif") as file:
        assert tuple(file.bounds) == area.bounds
    assert project.file("run")["masked"]["the area of interest"] == {"outside it": 6 * 27 / 2600}


def test_an_undeclared_zero_border_is_not_mapped(project):
    values = project.values.copy()
    values[:, -5:], values[0, 30] = 0, 0
    project.scene(values)
    assert ((project.run() == 0) == (values == 0).all(axis=0)).all()
    assert "0 as fill" in project.notes
    assert project.run(scenes={"path": "scene.tif", "nodata": "none"}).all()


@pytest.mark.parametrize("names", [None, ["SR_B1", "B02", "band 3", "B4", "B5", "B6", "B7"]])
def test_a_sensor_gives_common_names(project, names):
    project.scene(stripes(bands=7)[0], names)
    project.run(scenes={"path": "scene.tif", "sensor": "Landsat-5"})
    assert project.file("run")["features"] == [*BANDS, "swir1", "swir2"]
    project.scene(project.values, None)
    with refused("unnamed", "bands:"):
        project.run(scenes={"path": "scene.tif", "sensor": "landsat8"})


def test_a_stack_joins_dates_and_layers_each_with_its_own_steps(project):
    # Each date alone confuses two of the three classes.
    may, september = project.values.copy(), project.values.copy()
    may[..., 20:40], september[..., 20:40] = may[:, ::-1, :20], september[:, ::-1, 40:]
    project.scene(may, name="may")
    shifted = Affine(30, 0, TRANSFORM.c + 60, 0, -30, TRANSFORM.f)
    project.scene(september[..., 2:], name="sep", transform=shifted)
    heights = np.random.default_rng(0).normal(100, 5, (20, 20)).astype("float32")
    write_raster(
        project.folder / "dem.tif",
        heights,
        transform=Affine(90, 0, TRANSFORM.c, 0, -90, TRANSFORM.f),
    )
    stack = {
        "may": {"path": "may.tif", "corrections": [{"scale": {"gain": 2}}]},
        "sep": "sep.tif",
        "dem": "dem.tif",
    }
    scenes = {"name": "scene", "stack": stack}
    features = ["may.ndvi", "may.red", "sep.nir - sep.red", "sep.blue", "dem"]
    found = project.run(scenes=scenes, features=features, corrections=["dos1"])
    assert (found[:, :2] == 0).all()
    assert (found[:, 2:] == project.planted[:, 2:] + 1).all()
    steps = [(step["member"], *step["correction"]) for step in project.file("run")["corrections"]]
    assert steps == [("may", "scale"), ("sep", "dos1")]
    (project.out / "model.json").rename(project.folder / "model.json")
    stack["may"] = "may.tif"  # the model brings the corrections
    assert (project.run(scenes=scenes, training=None, model="model.json") == found).all()
    opened = landclass.open_scene(
        stack={name: project.folder / path for name, path in stack.items()}
    )
    assert np.array_equal(opened.sel(band="dem"), heights.repeat(3, 0).repeat(3, 1))


def test_two_real_seasons_run_as_one_masked_stack(tmp_path):
    folder = shared("data/chiapas_l7")
    dates = dict(zip(["nov", "apr"], sorted(folder.glob("*_stack.gtif"))))
    stack = {
        name: {"path": path, "sensor": "etm", "mask": {"band": "b8", "keep": 0}}
        for name, path in dates.items()
    }
    training = {"path": folder / "training_data.shp", "field": "class"}
    (result,) = landclass.run(
        {
            "scenes": {"stack": stack},
            "training": training,
            "output": {"directory": tmp_path, "report": False},
        }
    )
    assert len(result.record["features"]) == 12
    assert ((read(result.folder / "classes.tif") == 0) == (read(dates["apr"], 8) != 0)).all()
    assert result.accuracy.overall > 0.7


def test_the_advised_mask_of_a_wholly_cloudy_date_does_not_keep_the_cloud():
    rng = np.random.default_rng(0)
    probed = {"ndvi": rng.random(500), "nir": rng.random(500), "CLM": np.ones(500)}
    assert quality_bands(probed) == {"CLM": "mask: {band: CLM, keep: [0]}"}
