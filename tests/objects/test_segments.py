import numpy as np
import pytest
from skimage.measure import label

import landclass
from benchmarks.segments import least_slic_variance, standardised, variance_left
from landclass.engine.compute import Compute
from landclass.grid import Window
from landclass.objects.segments import Segments
from landclass.scenes import open_product
from tests.support import BANDS, ROOT, Project, read, refused, stripes, write_raster

SAMPLE = str(ROOT / "sample_scenes" / "raleigh.tif")


def segments_of(folder, values, size):
    path = write_raster(folder / "scene.tif", values.astype(np.float32), nodata=np.nan)
    return Segments(open_product(str(path)).scene(), size, Compute(1))


def noise_with_gaps(shape, bands=3, gaps=0.2):
    random = np.random.default_rng(0)
    values = random.normal(size=(bands, *shape))
    values[-1, random.random(shape) < gaps] = np.nan
    return values


@pytest.mark.parametrize(("size", "gaps"), [(4, 0), (11, 0.35), (50, 0.1)])
def test_windows_agree_with_the_whole_scene(tmp_path, size, gaps):
    segments = segments_of(tmp_path, noise_with_gaps((230, 251), gaps=gaps), size)
    whole = segments.read()[0]
    for window in segments.grid.window.tiles(61, 47):
        expected = whole[window.within(segments.grid.window)]
        np.testing.assert_array_equal(segments.read(window)[0], expected)


@pytest.mark.parametrize("shape", [(90, 70), (1, 300), (300, 2), (3, 3)])
@pytest.mark.parametrize("bands", [1, 9])
def test_segments_are_connected_and_cover_just_the_valid_pixels(tmp_path, shape, bands):
    values = noise_with_gaps(shape, bands)
    numbers = segments_of(tmp_path, values, 30).read()[0]
    valid = ~np.isnan(values).any(axis=0)
    np.testing.assert_array_equal(~np.isnan(numbers), valid)
    pieces = label(np.nan_to_num(numbers).astype(int), connectivity=1)
    assert pieces.max() == len(np.unique(numbers[valid]))


def test_segments_follow_a_planted_edge(tmp_path):
    rows, columns = np.indices((120, 120))
    disc = np.hypot(rows - 57, columns - 63) < 37
    values = disc + np.random.default_rng(0).normal(0, 0.05, (3, 120, 120))
    numbers = segments_of(tmp_path, values, 50).read()[0]
    assert not set(numbers[disc]) & set(numbers[~disc])


def test_flat_ground_gets_the_squares_of_the_grid(tmp_path):
    numbers = segments_of(tmp_path, np.full((2, 50, 60), 0.1), 25).read()[0]
    rows, columns = np.indices((50, 60)) // 5 * 5
    np.testing.assert_array_equal(numbers, rows * 60 + columns + 1)


def test_numbers_are_exact_beyond_the_integers_of_float32(tmp_path):
    values = np.ones((5000, 5000), np.uint8)
    path = write_raster(tmp_path / "large.tif", values, tiled=True, compress="packbits")
    segments = Segments(open_product(str(path)).scene(), 25, Compute(1))
    rows, columns = np.mgrid[4980:5000, 4980:5000] // 5 * 5
    numbers = segments.read(Window(4980, 4980, 5000, 5000))[0]
    np.testing.assert_array_equal(numbers, rows * 5000 + columns + 1)


def test_the_sample_keeps_about_the_variance_that_slic_leaves(tmp_path):
    values = standardised(open_product(SAMPLE).scene().read(Window(100, 100, 260, 260)))
    numbers = segments_of(tmp_path, values, 50).read()[0]
    count = len(np.unique(numbers))
    assert numbers.size / count == pytest.approx(50, rel=0.1)
    assert variance_left(values, numbers) <= 1.1 * least_slic_variance(values, count)


def test_the_file_holds_the_counted_segments_whatever_the_chunks(tmp_path):
    made = landclass.segment(SAMPLE, tmp_path / "segments.tif")
    numbers = read(made.path)
    assert numbers.dtype == np.uint32
    assert made.count == len(np.unique(numbers[numbers > 0]))
    assert made.pixels == np.isfinite(open_product(SAMPLE).scene().read()).all(axis=0).sum()
    again = landclass.segment(SAMPLE, made.path, chunk=128)
    np.testing.assert_array_equal(read(again.path), numbers)
    assert again.count == made.count


def test_bad_requests_are_refused_and_nothing_is_written(tmp_path):
    empty = write_raster(tmp_path / "empty.tif", np.full((2, 20, 20), np.nan, np.float32))
    before = empty.read_bytes()
    with refused("mean size", "10000"):
        landclass.segment(SAMPLE, tmp_path / "out.tif", size=1)
    with refused("no band"):
        landclass.segment(SAMPLE, tmp_path / "out.tif", use="thermal")
    with refused("valid"):
        landclass.segment(empty, tmp_path / "out.tif")
    with refused("force"):
        landclass.segment(SAMPLE, empty)
    assert not (tmp_path / "out.tif").exists()
    assert empty.read_bytes() == before


def test_a_series_shows_an_edge_that_only_one_period_has(tmp_path):
    rows, columns = np.indices((60, 60))
    sown = rows + 2 * columns < 85
    random = np.random.default_rng(0)
    for month in 3, 4, 5, 6:
        values = random.normal(0.2, 0.002, (4, 60, 60)) + 0.2 * sown * (month == 5)
        write_raster(tmp_path / f"2021-0{month}-15.tif", values.astype(np.float32), BANDS)
    series = landclass.open_scene(series=str(tmp_path / "2021*.tif"), every="month")
    numbers = read(landclass.segment(series, tmp_path / "segments.tif").path)
    assert not set(numbers[sown]) & set(numbers[~sown])


def test_a_run_gives_one_class_to_each_segment_of_the_command(tmp_path):
    project = Project(tmp_path)
    values, _ = stripes(noise=400)
    scene = project.scene(values)
    by_pixel = project.run().copy()
    by_segment = project.run(objects={"segments": 25})
    numbers = read(landclass.segment(scene, tmp_path / "segments.tif", size=25).path)

    def is_uniform(classes):
        return all(np.ptp(classes[numbers == number]) == 0 for number in np.unique(numbers))

    assert is_uniform(by_segment)
    assert not is_uniform(by_pixel)
