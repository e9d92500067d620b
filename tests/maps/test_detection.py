"""`detect` against published labels and planted change."""

import numpy as np
import pytest
import rasterio
from affine import Affine
from sklearn.metrics import cohen_kappa_score
from typer.testing import CliRunner

import landclass
from landclass.cli import app
from tests.support import SAMPLE, TRANSFORM, read, refused, shared, write_raster

NAMES = ["blue", "green", "red", "nir", "swir1", "swir2"]
PLANTED = np.s_[30:60, 40:80]


@pytest.fixture(scope="module")
def ground():
    with rasterio.open(SAMPLE / "raleigh.tif") as file:
        return file.read(window=((100, 250), (100, 260))).astype("float32")


def noisy(values, seed):
    return (values + np.random.default_rng(seed).normal(0, 2, values.shape)).astype("float32")


def later(ground):
    """Other light, and one block of other ground."""
    values = ground.copy()
    values[:, *PLANTED] = ground[::-1, 100:130, 100:140]
    return noisy(1.4 * values + 20, 2)


@pytest.fixture
def before(tmp_path, ground):
    return write_raster(tmp_path / "before.tif", noisy(ground, 1), NAMES)


@pytest.fixture
def after(tmp_path, ground):
    return write_raster(tmp_path / "after.tif", later(ground), NAMES)


def assert_finds_the_block(path):
    codes = read(path)
    inside = np.zeros(codes.shape, bool)
    inside[PLANTED] = True
    assert (codes[inside] == 2).mean() > 0.97
    assert (codes[~inside] == 2).mean() < 0.01


@pytest.mark.parametrize("clouded", [False, True])
def test_taizhou_reaches_its_kappa_even_beside_an_unmasked_cloud(tmp_path, clouded):
    folder = shared("data/taizhou_change")
    labels = read(folder / "labels.tif")
    second = landclass.open_scene(folder / "ETM_2003-02-06.tif").compute()
    if clouded:
        second[:, :60, :80] = np.random.default_rng(0).normal(240, 3, (6, 60, 80))
        labels[:62, :82] = 0
    found = landclass.detect(folder / "ETM_2000-03-17.tif", second, tmp_path)
    assert cohen_kappa_score(labels[labels > 0], read(found.changed)[labels > 0]) >= 0.93


def test_a_steady_sea_does_not_make_the_land_seem_changed(tmp_path, ground):
    random = np.random.default_rng(0)
    paths = []
    for name, land in ("before", noisy(ground, 1)), ("after", later(ground)):
        sea = random.normal(20, 0.5, (6, 250, 160)).astype("float32")
        paths.append(write_raster(tmp_path / f"{name}.tif", np.hstack([land, sea]), NAMES))
    assert_finds_the_block(landclass.detect(*paths, tmp_path / "out").changed)


@pytest.mark.parametrize("noise", [1.5, 15])
@pytest.mark.parametrize("seed", range(6))
def test_no_whole_cover_is_taken_for_change_where_the_covers_are_few_and_even(
    tmp_path, seed, noise
):
    random = np.random.default_rng(seed)
    covers = np.tile(np.arange(3).repeat(50), (90, 1))
    ground = random.uniform(300, 3000, (6, 3))[:, covers] + random.normal(0, 4, (6, *covers.shape))
    changed = ground.copy()
    changed[:, *PLANTED] = ground[:, :30, -40:]
    paths = [
        write_raster(tmp_path / name, random.normal(values, noise).astype("uint16"), NAMES)
        for name, values in (("before.tif", ground), ("after.tif", changed))
    ]
    codes = read(landclass.detect(*paths, tmp_path / "out").changed)
    assert (codes[PLANTED] == 2).all()
    assert (codes[65:] == 2).mean() < 0.01


def test_change_that_stands_far_apart_is_not_taken_for_the_land(tmp_path, ground, before):
    values = noisy(ground, 2)
    values[:, *PLANTED] += 600
    values[:, 100:] += 600
    after = write_raster(tmp_path / "after.tif", values, NAMES)
    codes = read(landclass.detect(before, after, tmp_path / "out").changed)
    assert (codes[PLANTED] == 2).all()
    assert (codes[65:95] == 2).mean() < 0.01


def test_planted_change_is_found_and_counted(tmp_path, before, after):
    found = landclass.detect(before, after, tmp_path / "out")
    assert_finds_the_block(found.changed)
    changed = read(found.changed) == 2
    np.testing.assert_array_equal(changed, read(found.magnitude) > found.threshold)
    assert found.pixels["changed"] == changed.sum()
    assert found.hectares["changed"] == pytest.approx(0.09 * changed.sum(), rel=2e-3)


@pytest.mark.parametrize("bands", [1, 3, 6])
def test_noisy_copies_hardly_differ(tmp_path, ground, bands):
    paths = [write_raster(tmp_path / f"{n}.tif", noisy(ground[:bands], n).round()) for n in (1, 2)]
    assert (read(landclass.detect(*paths, tmp_path / "out").changed) == 2).mean() < 0.01


def test_identical_copies_differ_only_where_one_was_edited(tmp_path, before):
    assert (read(landclass.detect(before, before, tmp_path / "out").changed) == 1).all()
    edited = read(before, None)
    edited[3][PLANTED] += 15
    after = write_raster(tmp_path / "edited.tif", edited, NAMES)
    assert_finds_the_block(landclass.detect(before, after, tmp_path / "out").changed)


def test_chunks_never_change_the_result(tmp_path, before, after):
    whole = landclass.detect(before, after, tmp_path / "whole")
    pieces = landclass.detect(before, after, tmp_path / "pieces", chunk=37, workers=2)
    np.testing.assert_array_equal(read(whole.magnitude), read(pieces.magnitude))


def test_bands_are_matched_by_name_and_gaps_are_counted(tmp_path, ground, before):
    values = later(ground)[:0:-1, :, 10:].copy()  # no blue, in reverse, and ten columns short
    values[0, 100:120, 0:30] = np.nan
    moved = Affine(30, 0, TRANSFORM.c + 300, 0, -30, TRANSFORM.f)
    after = write_raster(tmp_path / "after.tif", values, NAMES[:0:-1], transform=moved)
    with pytest.warns(landclass.LandclassWarning) as caught:
        found = landclass.detect(before, after, tmp_path / "out")
    assert found.bands == NAMES[1:]
    assert found.pixels["left out"] == 150 * 10 + 20 * 30
    said = " ".join(str(warning.message) for warning in caught)
    assert "blue" in said
    assert "2,100 pixels" in said
    assert_finds_the_block(found.changed)
    np.testing.assert_array_equal(read(found.changed) == 0, np.isnan(read(found.magnitude)))


def test_a_finer_scene_is_averaged_onto_the_first(tmp_path, ground, before):
    fine = later(ground).repeat(3, axis=1).repeat(3, axis=2)
    transform = Affine(10, 0, TRANSFORM.c, 0, -10, TRANSFORM.f)
    after = write_raster(tmp_path / "after.tif", fine, NAMES, transform=transform)
    assert_finds_the_block(landclass.detect(before, after, tmp_path / "out").changed)


def test_the_command_honours_masks_and_keeps_other_files(tmp_path, before, after):
    cloud = np.zeros((150, 160), "uint8")
    cloud[100:110] = 1
    mask = write_raster(tmp_path / "cloud.tif", cloud)
    (tmp_path / "magnitude.tif").write_text("mine")
    with refused("magnitude.tif", "--force"):
        landclass.detect(before, after, tmp_path)
    words = ["detect", str(before), str(after), "-o", str(tmp_path), "--mask", str(mask)]
    assert CliRunner().invoke(app, [*words, "--force"]).exit_code == 0
    assert CliRunner().invoke(app, words).exit_code == 0  # its own files are replaced
    np.testing.assert_array_equal(read(tmp_path / "changed.tif") == 0, cloud == 1)
    assert_finds_the_block(tmp_path / "changed.tif")


def test_scenes_that_cannot_be_compared_are_refused(tmp_path, ground, before):
    unnamed = write_raster(tmp_path / "unnamed.tif", ground[:4])
    with refused("cannot be matched", "--bands"):
        landclass.detect(before, unnamed, tmp_path / "out")
    elsewhere = write_raster(tmp_path / "elsewhere.tif", noisy(ground[:, ::-1, ::-1], 3), NAMES)
    with refused("too little in common"):
        landclass.detect(before, elsewhere, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_blur_of_resampling_is_no_change(tmp_path, ground):
    before = landclass.open_scene(write_raster(tmp_path / "plain.tif", ground, NAMES))
    after = before.rio.reproject(4326, nodata=np.nan)
    whole = landclass.detect(before, after, tmp_path / "whole")
    assert whole.pixels["changed"] < 0.01 * whole.pixels["unchanged"]
    pieces = landclass.detect(before, after, tmp_path / "pieces", chunk=37)
    np.testing.assert_array_equal(read(whole.magnitude), read(pieces.magnitude))
