import shutil
import subprocess

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.control import GroundControlPoint

import landclass
from landclass.geometry.control import ControlFit, ControlPoints
from landclass.geometry.points import read_points
from landclass.grid import Grid, parse_crs
from tests.support import (
    CRS,
    SAMPLE,
    TRANSFORM,
    frame,
    on_map,
    read,
    refused,
    shared,
    stripe_boxes,
    write_raster,
)

RAW = {"crs": None, "transform": None}
BENDS = {
    "rotation": (1, lambda u, v: (0.9 * u - 0.43 * v, 0.43 * u + 0.9 * v)),
    "shear": (1, lambda u, v: (u + 0.3 * v, 0.9 * v)),
    "quadratic": (2, lambda u, v: (u + 0.03 * v * v, v + 0.02 * u * v)),
    "cubic": (3, lambda u, v: (u + 0.03 * v**3, v + 0.02 * u * u * v - 0.02 * u * u)),
}


def lattice(across, down, width=60, height=60):
    return np.array(
        [(x, y) for x in np.linspace(0, width, across) for y in np.linspace(0, height, down)]
    )


def write_points(path, pixels, ground, crs=CRS):
    rows = [f"{x},{y},{c},{-r},1" for (c, r), (x, y) in zip(pixels, ground)]
    path.write_text(
        "\n".join([f"#CRS: {parse_crs(crs).to_wkt()}", "mapX,mapY,sourceX,sourceY,enable", *rows])
    )
    return path


def straight(pixels):
    return np.column_stack(on_map(*pixels.T))


def bent(pixels):
    return straight(pixels + 0.002 * (pixels[:, ::-1] - 30) ** 2)


def fit(pixels, ground, *options, shape=(60, 60)):
    return ControlFit(
        ControlPoints(pixels, ground, tuple(f"p{n}" for n in range(len(pixels))), parse_crs(CRS)),
        shape,
        *options,
    )


@pytest.mark.parametrize("bend", BENDS)
def test_a_planted_distortion_of_the_sample_is_recovered(tmp_path, bend):
    order, move = BENDS[bend]
    rng = np.random.default_rng(0)
    with rasterio.open(SAMPLE / "raleigh.tif") as file:
        original, transform, crs = file.read(4), file.transform, file.crs

    def in_raw(places):  # from the sample's pixels
        return np.column_stack(move(*((places - 225) / 150).T)) * 150 + 160

    # The raw image shows the sample's pixel values, and says in two more bands where each is from.
    pixels = np.column_stack([v.ravel() + 0.5 for v in np.mgrid[:320, :320][::-1]])
    places = pixels + 65
    for _ in range(60):
        places += 0.7 * (pixels - in_raw(places))
    shown = original[*places[:, ::-1].astype(int).clip(0, 442).T]
    raw = write_raster(
        tmp_path / "raw.tif",
        np.vstack([shown, places.T]).reshape(3, 320, 320).astype("float32"),
        **RAW,
    )
    marked = places.reshape(320, 320, 2)[4::52, 4::52].reshape(-1, 2)
    clicks = in_raw(marked) + rng.normal(0, 0.2, marked.shape)
    points = write_points(
        tmp_path / "raw.points", clicks, np.column_stack(on_map(*marked.T, transform)), crs
    )
    found = landclass.rectify(
        raw,
        points,
        tmp_path / "o.tif",
        like=SAMPLE / "raleigh.tif",
        resampling="bilinear",
        report=False,
    )
    assert found["order"] == order
    _, columns, rows = read(tmp_path / "o.tif", None)
    misses = np.hypot(
        columns - np.arange(columns.shape[1]) - 0.5, rows - np.arange(len(rows))[:, None] - 0.5
    )
    assert np.isfinite(misses).sum() > 80_000
    assert np.sqrt(np.nanmean(misses**2)) < 0.25


@pytest.mark.parametrize(
    "stored", [RAW, {"transform": Affine(30, 0, TRANSFORM.c + 100, 0, -30, TRANSFORM.f)}]
)
def test_qgis_points_give_an_unmirrored_map_and_beat_a_wrong_geotransform(project, stored):
    project.scene(project.values, **stored)
    pixels = lattice(2, 2)
    source = (
        np.column_stack(on_map(*pixels.T, stored["transform"])) * (1, -1)
        if stored["transform"]
        else pixels
    )
    write_points(project.folder / "p.points", source, straight(pixels))
    assert (
        project.run(scenes={"path": "scene.tif", "gcps": "p.points"}) == project.planted + 1
    ).all()
    with rasterio.open(project.out / "classes.tif") as file:
        assert file.transform.almost_equals(TRANSFORM, 1e-4)


@pytest.mark.parametrize("sign", [1, -1])
def test_truth_drawn_on_the_image_works_with_an_area_of_interest(project, sign):
    project.scene(project.values, **RAW)
    write_points(project.folder / "p.points", lattice(2, 2), straight(lattice(2, 2)))
    drawn = [
        (
            label,
            shapely.transform(
                shape, lambda xy: (xy - (TRANSFORM.c, TRANSFORM.f)) / (30, -30 * sign)
            ),
        )
        for label, shape in stripe_boxes(["crop", "forest", "water"])
    ]
    project.truth(drawn)
    project.truth([("area", shapely.box(*on_map(10, 58), *on_map(55, 1)))], "area")
    found = project.run(
        scenes={"path": "scene.tif", "gcps": "p.points"}, training={"crs": "pixel"}, aoi="area.gpkg"
    )
    assert (found == project.planted[1:58, 10:55] + 1).all()
    assert project.file("accuracy")["overall"] == 1


@pytest.mark.parametrize(
    "text",
    [
        "mapX,mapY,pixelX,pixelY,enable\n1,2,0,0,1\n9,9,9,-9,0\n3,4,10,-20,1",
        "Survey\n\nEasting;Northing;Col;Row\n1,0;2;0;0\n\n3;4;10;20\n",
        "; ENVI Image to Map GCP File\n; Map (x,y), Image (x,y)\n1 2 1 1\n3 4 11 21",
    ],
)
def test_every_format_gives_the_same_points(tmp_path, text):
    (tmp_path / "p").write_text(text)
    points = read_points(str(tmp_path / "p"), Grid((60, 60), Affine.identity(), None))
    assert (points.pixels.tolist(), points.ground.tolist()) == (
        [[0, 0], [10, 20]],
        [[1, 2], [3, 4]],
    )


@pytest.mark.parametrize("order", [1, 2, "tps"])
def test_residuals_describe_the_warp_that_is_used(tmp_path, order):
    pixels = lattice(4, 4, 50, 50) + 5
    raw = write_raster(tmp_path / "raw.tif", np.mgrid[:60, :60][::-1] + 0.5, **RAW)
    gcps = {"path": write_points(tmp_path / "p", pixels, bent(pixels)), "order": order}
    found = landclass.rectify(raw, gcps, tmp_path / "o.tif", resampling="bilinear", resolution=2)
    with rasterio.open(tmp_path / "o.tif") as file:
        really = np.array(list(file.sample(bent(pixels)))) - pixels
    np.testing.assert_allclose([point["residual"] for point in found["points"]], really, atol=0.04)
    assert (np.abs(really).max() > 0.4) == (order == 1)
    assert (
        found["rmse_map"] is None
        if order == "tps"
        else found["rmse_map"] == pytest.approx(30 * found["rmse_pixels"], 0.1)
    )
    assert (tmp_path / "o_residuals.png").exists()


@pytest.mark.parametrize("order", [1, 2, 3, "tps"])
def test_leave_one_out_equals_refitting(order):
    pixels = lattice(4, 5) + np.random.default_rng(1).normal(0, 0.3, (20, 2))
    ground = bent(lattice(4, 5))
    others = fit(np.delete(pixels, 7, 0), np.delete(ground, 7, 0), order)
    np.testing.assert_allclose(
        fit(pixels, ground, order).left_out[7],
        np.ravel(others.to_pixel(*ground[7:8].T)) - pixels[7],
        atol=1e-5,
    )


def test_every_marker_on_the_border_survives_and_chunks_change_nothing(tmp_path):
    values = np.zeros((60, 60), "uint16")
    border = np.pad(np.zeros((58, 58), bool), 1, constant_values=True)
    values[border] = np.arange(1, border.sum() + 1)
    values[~border] = (np.indices((58, 58)).sum(axis=0) % 2).ravel() * 999
    raw = write_raster(tmp_path / "raw.tif", values, **RAW)
    gcps = {
        "path": write_points(
            tmp_path / "p", lattice(4, 4), bent(lattice(4, 4) @ [[0.9, 0.4], [-0.4, 0.9]])
        ),
        "order": 2,
    }
    for chunk in 64, 1000:
        landclass.rectify(
            raw, gcps, tmp_path / f"{chunk}.tif", resolution=15, chunk=chunk, report=False
        )
    assert np.array_equal(read(tmp_path / "64.tif"), read(tmp_path / "1000.tif"))
    assert set(values.flat) == set(read(tmp_path / "64.tif").flat)
    with rasterio.open(tmp_path / "64.tif") as file:  # 0 is a value here, so a mask marks the gaps
        assert file.nodata is None
        assert file.read_masks(1).astype(bool).sum() == pytest.approx(4 * 3600 * 0.97, 0.03)


def test_bad_points_are_refused_or_named():
    pixels = lattice(4, 4)
    with refused("cannot fix order 2"):
        fit(lattice(2, 3), straight(lattice(2, 3)), 2)
    with refused("collinear"):
        fit(lattice(5, 1), straight(lattice(5, 1)))
    with refused("needs 10", "there are 9"):
        fit(lattice(3, 3), straight(lattice(3, 3)), 3)
    exact = fit(pixels[[0, 3, 12]], straight(pixels[[0, 3, 12]]))
    assert (exact.report()["rmse_pixels"], "unverified" in exact.notes[0]) == (None, True)
    marked = pixels + np.random.default_rng(0).normal(0, 0.2, pixels.shape)
    assert not fit(marked, straight(pixels)).notes
    marked[5] += 4
    assert "p5 looks like a blunder" in fit(marked, straight(pixels)).notes[0]
    marked[5] += 30
    with refused("max_rmse", "worst are point p5"):
        fit(marked, straight(pixels))


@pytest.mark.skipif(not shutil.which("gdalwarp"), reason="gdalwarp is not installed")
@pytest.mark.parametrize(
    ("order", "resampling"), [(2, "nearest"), ("tps", "nearest"), (2, "cubic")]
)
def test_we_agree_with_gdalwarp(tmp_path, command, order, resampling):
    pixels = lattice(5, 5, 489, 443)
    ground = straight(pixels @ [[0.97, 0.2], [-0.2, 0.97]] + 4e-5 * pixels[:, ::-1] ** 2)
    gcps = [GroundControlPoint(r, c, x, y, 0) for (c, r), (x, y) in zip(pixels, ground)]
    raw = write_raster(
        tmp_path / "raw.tif", read(SAMPLE / "raleigh.tif", 4), transform=None, gcps=gcps, nodata=0
    )
    assert (
        command(
            "rectify",
            raw,
            "-o",
            tmp_path / "ours.tif",
            "--order",
            order,
            "--resampling",
            resampling,
            "--no-report",
        ).status
        == 0
    )
    with rasterio.open(tmp_path / "ours.tif") as file:
        ours, grid = file.read(1).astype(int), ["-te", *file.bounds, "-ts", file.width, file.height]
    method = ["-tps"] if order == "tps" else ["-order", order]
    options = [
        "-q",
        "-et",
        0,
        "-wo",
        "XSCALE=1",
        "-wo",
        "YSCALE=1",
        "-r",
        resampling.replace("nearest", "near"),
    ]
    subprocess.run(
        list(map(str, ["gdalwarp", *options, *method, *grid, raw, tmp_path / "gdal.tif"])),
        check=True,
    )
    assert (np.abs(ours - read(tmp_path / "gdal.tif")) <= (resampling == "cubic"))[
        ours > 0
    ].mean() > 0.99


def test_real_control_points_work(tmp_path):
    folder = shared("data/gcps")
    many = landclass.rectify(folder / "cog_gcps.tif", None, tmp_path / "a.tif", report=False)
    assert (len(many["points"]), many["leave_one_out_rmse_pixels"] < 1) == (210, True)
    assert not landclass.rectify(
        folder / "white-gemini-iv.vrt", None, tmp_path / "b.tif", report=False
    )["verified"]
    assert read(tmp_path / "b.tif", None).shape[0] == 3
    points = read_points(
        str(folder / "sample_original.jpg.points"), Grid((20000, 20000), Affine.identity(), None)
    )
    assert (points.pixels >= 0).all()
    assert fit(
        points.pixels, points.ground, "auto", 1e3, shape=tuple(points.pixels.max(axis=0)[::-1])
    ).verified


@pytest.mark.parametrize(
    "output", [{"crs": "EPSG:4326"}, {"crs": 3857}, {"resolution": 10}, {"like": "like.tif"}]
)
def test_any_output_grid_keeps_labels_extras_and_true_areas(project, output):
    like = Affine(15, 0, TRANSFORM.c - 90, 0, -15, TRANSFORM.f + 45)
    write_raster(project.folder / "like.tif", np.zeros((140, 150), "uint8"), transform=like)
    found = project.run(
        output={**output, "confidence": True}, classes={"crop": 1, "forest": 5, "water": 9}
    )
    assert set(found.flat) - {0} == {1, 5, 9}
    assert (np.isnan(read(project.out / "confidence.tif")) == (found == 0)).all()
    assert project.file("accuracy")["overall"] == 1
    np.testing.assert_allclose(
        [entry["hectares"] for entry in project.file("run")["mapped"][:3]], 108, 0.04
    )
    assert "like" not in output or found.shape == (140, 150)


def test_impossible_grids_are_refused(project):
    with refused("past the limit", "resolution"):
        project.run(output={"resolution": 0.001})
    with refused("30 degrees"):
        project.run(output={"resolution": 30, "crs": 4326})
    project.truth(frame(stripe_boxes(["a", "b"])))
    write_raster(project.folder / "far.tif", project.values, transform=Affine(30, 0, 0, 0, -30, 0))
    with refused("far.tif", "does not overlap"):
        project.run(output={"like": "far.tif"})
