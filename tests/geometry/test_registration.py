import numpy as np
import pytest
import rasterio
from affine import Affine
from scipy import ndimage

import landclass
from landclass.grid import compose
from landclass.scenes.arrays import to_scene
from tests.support import SAMPLE, on_map, refused, shared, write_raster

REFERENCE = SAMPLE / "raleigh.tif"


def rewritten(path, source, change=lambda values: values, move=None):
    with rasterio.open(source) as file:
        values = change(file.read(masked=True)[:6].astype("float32").filled(np.nan))
        transform = compose(file.transform, move or Affine.identity())
        return write_raster(path, values, crs=file.crs, transform=transform)


def centre_shift(path, reference, **options):
    found = to_scene(
        landclass.open_scene(path, register={"to": reference, **options})
    ).info.registration
    return np.array([found["columns"], found["rows"]])


@pytest.mark.parametrize("weather", ["clear", "changed"])
@pytest.mark.parametrize("shift", [(0.3, -0.6), (7.5, 3.25), (-19.7, 20)])
def test_a_planted_shift_is_recovered(tmp_path, shift, weather):
    def change(values):
        gaps = ndimage.shift(np.isnan(values) * 1.0, (0, *shift[::-1]), order=1, cval=1) > 0
        values = np.array(
            [ndimage.shift(plane, shift[::-1]) for plane in np.nan_to_num(values, nan=70)]
        )
        if weather == "changed":
            rng = np.random.default_rng(0)
            field = ndimage.gaussian_filter(rng.normal(size=values.shape[1:]), 18)
            cloud = ((field - np.quantile(field, 0.7)) / field.std() * 4).clip(0, 1)
            values = (
                (1 - cloud) * (6 * np.abs(values) ** 0.7 + 40)
                + cloud * 400
                + rng.normal(0, 1, values.shape)
            )
        return np.where(gaps, np.nan, values).astype("float32")

    found = centre_shift(rewritten(tmp_path / "s.tif", REFERENCE, change), REFERENCE)
    assert np.hypot(*(found + shift)) < 0.2


def test_a_planted_affine_is_recovered(tmp_path):
    path = rewritten(tmp_path / "s.tif", REFERENCE, move=Affine(1.004, 0.008, 3, -0.008, 0.997, -5))
    scene = to_scene(landclass.open_scene(path, register=REFERENCE))
    assert scene.info.registration["model"] == "affine"
    columns, rows = np.meshgrid([50.0, 430], [50.0, 400])
    with rasterio.open(REFERENCE) as file:
        misses = np.subtract(
            scene.placement.to_map(columns, rows), on_map(columns, rows, file.transform)
        )
        assert np.abs(misses).max() < 0.2 * file.res[0]


@pytest.mark.parametrize(
    "change", [lambda v: v[:, ::-1], lambda v: v[:, ::-1, ::-1], lambda v: v * 0 + 1]
)
def test_other_ground_gives_no_match(tmp_path, change):
    with refused("no reliable match"):
        centre_shift(rewritten(tmp_path / "s.tif", REFERENCE, change), REFERENCE)


def test_a_stack_member_lands_on_an_earlier_one(tmp_path):
    moved = rewritten(tmp_path / "s.tif", REFERENCE, move=Affine.translation(6.4, -3.3))
    stack = landclass.open_scene(stack={"a": REFERENCE, "b": {"path": moved, "register": "a"}})
    assert np.nanmean(np.abs(stack[3] - stack[9])) < 0.15 * np.nanmean(np.abs(np.diff(stack[3])))


def test_two_real_seasons_register_consistently(tmp_path):
    first, second = sorted(shared("data/chiapas_l7").glob("*_stack.gtif"))
    base = centre_shift(second, first)
    assert np.hypot(*base) < 1
    for shift in (4.4, -7.3), (-15, 11.5):
        moved = rewritten(tmp_path / "s.tif", second, move=Affine.translation(*shift))
        assert np.hypot(*(centre_shift(moved, first) + shift - base)) < 0.2
