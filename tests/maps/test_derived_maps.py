"""A map that is computed from another never gets a legend that does not belong to it."""

import numpy as np
import pytest
import rasterio
import rioxarray

import landclass
from tests.support import box, frame, refused


@pytest.fixture
def classes(project):
    scene = project.folder / "scene.tif"
    return landclass.classify(scene, landclass.train(scene, project.folder / "train.gpkg", "label"))


def names(array):
    return {item["code"]: item["name"] for item in array.attrs["legend"]}


@pytest.mark.parametrize(
    "derive",
    [
        lambda c: (c == 3).astype("uint8"),
        lambda c: (c == 1).astype("uint8"),
        lambda c: c + 1,
        lambda c: (c + 1)[:, :20],
        lambda c: 4 - c.compute(),
        lambda c: c - 1,
        lambda c: c.copy(data=np.array([0, 2, 1, 3], "uint8")[c.values]),
    ],
)
def test_recoded_maps_are_refused(project, classes, derive):
    derived = derive(classes).assign_attrs(classes.attrs)
    with refused("legend="):
        landclass.write(derived, project.folder / "m.tif")
    with refused("legend="):
        landclass.assess(derived, project.folder / "test.gpkg", "label")
    with refused("legend="):
        landclass.sample(derived, size=30)


@pytest.mark.parametrize(
    "edit",
    [
        lambda c: c[5::3, ::2],
        lambda c: c.where(c == 3),
        lambda c: c.where(c.x < c.x[30], 0),
        lambda c: c.compute().copy(deep=True),
    ],
)
def test_edits_that_keep_the_meaning_keep_the_legend(project, classes, edit):
    written = landclass.write(edit(classes), project.folder / "m.tif")
    assert names(written) == {1: "crop", 2: "forest", 3: "water"}
    assert np.array_equal(written, edit(classes).fillna(0))


@pytest.mark.parametrize("dtype", [bool, "uint8"])
def test_a_given_legend_keeps_zeros_as_data(project, classes, dtype):
    water, legend = (classes == 3).astype(dtype), {0: "land", 1: ("water", "blue")}
    assert names(landclass.write(water, project.folder / "m.tif", legend)) == {
        0: "land",
        1: "water",
    }
    with rasterio.open(project.folder / "m.tif") as file:
        assert file.read(1, masked=True).count() == 3600
        assert file.colormap(1)[1] == (0, 0, 255, 255)
    truth = frame([("land", box(0, 0, 5, 5)), ("water", box(0, 50, 5, 5))])
    assert landclass.assess(water, truth, "label", legend=legend).matrix.trace() == 50
    assert set(landclass.sample(water, size=20, legend=legend)["stratum"]) == {0, 1}
    with refused("value 0", "does not name"):
        landclass.write(water, project.folder / "m.tif", {1: "water"})


def test_a_boolean_map_needs_no_legend(project, classes):
    assert names(landclass.write(classes == 3, project.folder / "m.tif")) == {0: "0", 1: "1"}


def test_another_maps_attrs_are_a_legend(project, classes):
    only_water = classes.where(classes == 3, 0)
    with refused("legend=classes.attrs"):
        landclass.write(only_water, project.folder / "m.tif")
    written = landclass.write(only_water, project.folder / "m.tif", legend=classes.attrs)
    assert names(written)[3] == "water"


def test_nodata_inherited_from_a_file_is_doubted(project, classes):
    landclass.write(classes, project.folder / "m.tif")
    stored = rioxarray.open_rasterio(project.folder / "m.tif")
    with refused("only 0 and 1"):
        landclass.write((stored == 3).astype("uint8").rio.write_nodata(0), project.folder / "w.tif")
