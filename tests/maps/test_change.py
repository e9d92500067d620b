"""`change`, against a published matrix, planted change and plain NumPy on synthetic maps."""

import csv
import json
import shutil

import numpy as np
import pytest
import rasterio
from affine import Affine
from pyproj import Geod
from rasterio.vrt import WarpedVRT

import landclass
from landclass.legend import ClassSettings, Legend
from landclass.outputs.sidecars import LEGEND_TAG
from tests.support import (
    CRS,
    TRANSFORM,
    frame,
    load,
    read,
    refused,
    shared,
    stripe_boxes,
    stripes,
    write_raster,
)

pytestmark = pytest.mark.filterwarnings("ignore::landclass.LandclassWarning")

NAMES = {1: "forest", 2: "crop", 3: "built"}
PIXEL_HA = 0.09


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def class_map(path, codes, names=None, tags=None, **profile):
    write_raster(path, np.asarray(codes, "uint8"), **{"nodata": 0, **profile})
    with rasterio.open(path, "r+") as file:
        file.update_tags(**tags or {})
        if names:
            settings = {name: ClassSettings(code) for code, name in names.items()}
            legend = Legend.from_labels(names.values(), settings)
            file.update_tags(**{LEGEND_TAG: json.dumps(legend.to_dict())})
    return path


def random_codes(seed, classes=3, shape=(70, 90), lowest=1):
    return np.random.default_rng(seed).integers(lowest, classes + 1, shape)


def crosstab(before, after, classes=3):
    codes = range(1, classes + 1)
    return [[int(((before == a) & (after == b)).sum()) for b in codes] for a in codes]


def names_in(path):
    with rasterio.open(path) as file:
        legend = json.loads(file.tags()[LEGEND_TAG])
        names = {item["code"]: item["name"] for item in legend["classes"]} | {0: ""}
        return np.vectorize(names.get)(file.read(1))


@pytest.fixture
def planted():
    """Half forest and half crop. Then 200 pixels of forest are cleared, and 100 built on."""
    before = np.ones((40, 40), int)
    before[20:] = 2
    after = before.copy()
    after[:10, :20], after[:10, 20:30] = 2, 3
    after[30:35, :10] = 3
    return class_map("a.tif", before, NAMES), class_map("b.tif", after, NAMES)


def test_plum_island_gives_its_published_matrix():
    maps = [shared(f"data/plum_island_maps/landuse_{year}.tif") for year in (1985, 1991)]
    figures = landclass.change(maps, output="out")
    assert figures["pixels"] == [[46672, 1926, 415], [0, 37085, 37], [359, 1339, 25730]]


def test_the_command_writes_gain_loss_and_rates(planted, command):
    outcome = command("change", *planted, "-o", "out", "--dates", "2000,2010")
    assert outcome.status == 0, outcome.err
    figures = load("out/change.json")
    assert figures["pixels"] == [[500, 200, 100], [0, 750, 50], [0, 0, 0]]
    assert np.allclose(figures["hectares"], np.array(figures["pixels"]) * PIXEL_HA)
    forest, crop, built = figures["balance"]
    assert (crop["gain_pixels"], crop["loss_pixels"], crop["net_pixels"]) == (200, 50, 150)
    assert forest["net_ha_a_year"] == pytest.approx(-2.7)
    assert 800 * (1 + forest["yearly_rate"]) ** 10 == pytest.approx(500)
    assert built["yearly_rate"] is None  # it grew from nothing
    with open("out/transitions.csv", encoding="utf-8") as file:
        rows = {(row["from"], row["to"]): row for row in csv.DictReader(file)}
    assert float(rows["forest", "crop"]["hectares"]) == 18
    assert (read("out/change.tif") == int(rows["forest", "crop"]["code"])).sum() == 200
    assert names_in("out/change.tif")[0, [0, 25, 39]].tolist() == [
        "forest > crop",
        "forest > built",
        "stable forest",
    ]


@pytest.mark.parametrize("options", [{}, {"chunk": 32, "workers": 2}])
def test_three_maps_are_compared_on_the_ground_that_all_cover(options):
    codes = [random_codes(seed, lowest=0) for seed in range(3)]
    maps = [class_map(f"{at}.tif", values) for at, values in enumerate(codes)]
    figures = landclass.change(*maps, output="out", **options)
    common = np.all(codes, axis=0)
    first, second, third = (values[common] for values in codes)
    assert figures["pixels"] == crosstab(first, third)
    steps = [step["pixels"] for step in figures["steps"]]
    assert steps == [crosstab(first, second), crosstab(second, third)]
    for entry, values in zip(figures["maps"], codes):
        assert entry["left_out"]["pixels"] == np.count_nonzero(values[~common])
    expected = np.where(common, (codes[0] - 1) * 3 + codes[2], 0)
    assert np.array_equal(read("out/change.tif"), expected)


def test_names_match_whatever_their_codes_and_case():
    codes = random_codes(0)
    before = class_map("a.tif", codes, NAMES)
    after = class_map("b.tif", 4 - codes, {3: "Forest", 2: "crop", 1: "built"})
    assert landclass.change(before, after, output="out")["pixels"] == crosstab(codes, codes)


def test_a_map_without_names_takes_those_of_the_other():
    maps = class_map("a.tif", [[1, 2, 3, 9]]), class_map("b.tif", [[1, 2, 3, 1]], NAMES)
    landclass.change(maps, output="out")
    assert names_in("out/change.tif")[0, 2:].tolist() == ["stable built", "9 > forest"]


@pytest.mark.parametrize(
    "names, words",
    [
        ({1: "woodland", 2: "crop"}, ["code 1", "'forest' in a.tif", "'woodland' in b.tif"]),
        ({7: "bosque", 8: "cultivo"}, ["share no class name"]),
    ],
)
def test_conflicting_names_are_refused(names, words):
    maps = class_map("a.tif", [[1, 2]], NAMES), class_map("b.tif", [list(names)], names)
    with refused(*words, "recode"):
        landclass.change(maps, output="out")


def test_a_code_outside_the_legend_is_refused_until_it_is_nodata():
    maps = class_map("a.tif", [[1, 2]], NAMES), class_map("b.tif", [[1, 99]], NAMES)
    with refused("b.tif", "--nodata 99"):
        landclass.change(maps, output="out")
    assert landclass.change(maps, output="out", nodata=99)["compared"]["pixels"] == 1


def test_shifted_maps_are_cut_to_their_overlap():
    codes = random_codes(0)
    moved = TRANSFORM * Affine.translation(30, 10)
    maps = class_map("a.tif", codes[:, :80]), class_map("b.tif", codes[10:, 30:], transform=moved)
    figures = landclass.change(maps, output="out")
    assert figures["pixels"] == crosstab(codes[10:, 30:80], codes[10:, 30:80])
    assert [entry["left_out"]["pixels"] for entry in figures["maps"]] == [2600, 600]
    assert not any(entry["resampled"] for entry in figures["maps"])


def test_a_coarser_map_is_brought_to_the_finer_grid():
    coarse, fine = random_codes(0, shape=(20, 30)), random_codes(1, shape=(60, 90))
    before = class_map("a.tif", coarse, transform=TRANSFORM * Affine.scale(3))
    figures = landclass.change(before, class_map("b.tif", fine), output="out")
    assert figures["pixels"] == crosstab(np.kron(coarse, np.ones((3, 3))), fine)
    assert [entry["resampled"] for entry in figures["maps"]] == [True, False]


def test_a_finer_mask_is_not_blended(planted):
    fine = random_codes(0, classes=2, shape=(120, 120))
    mask = class_map("changed.tif", fine, transform=TRANSFORM * Affine.scale(1 / 3))
    figures = landclass.change(planted, output="out", where=mask)
    differs = read("a.tif") != read("b.tif")
    assert figures["changed"]["pixels"] == (differs & (fine[1::3, 1::3] == 2)).sum()


def test_hectares_are_true_in_degrees():
    place = {"crs": "EPSG:4326", "transform": Affine(0.5, 0, 10, 0, -0.5, 70)}
    after = np.ones((40, 2))
    after[:20] = 2
    maps = class_map("a.tif", np.ones((40, 2)), **place), class_map("b.tif", after, **place)
    along = np.linspace(10, 11, 50)
    area, _ = Geod(ellps="WGS84").polygon_area_perimeter(
        [*along, *along[::-1]], [60] * 50 + [70] * 50
    )
    figures = landclass.change(maps, output="out")
    assert figures["changed"]["hectares"] == pytest.approx(area / 1e4, rel=1e-3)


def test_maps_without_a_coordinate_system_are_counted_in_pixels():
    place = {"crs": None, "transform": None}
    maps = class_map("a.tif", [[1, 1]], **place), class_map("b.tif", [[1, 2]], **place)
    figures = landclass.change(maps, output="out", dates=[2000, 2001])
    assert figures["changed"] == {"pixels": 1, "hectares": None, "share": 0.5}
    assert "nan" not in open("out/transitions.csv").read()


def test_maps_of_different_places_are_refused(tmp_path):
    far = TRANSFORM * Affine.translation(500, 0)
    maps = class_map("a.tif", [[1, 0]]), class_map("b.tif", [[1, 2]], transform=far)
    with refused("a.tif", "b.tif", "do not overlap"):
        landclass.change(maps, output="out")
    with refused("a.tif", "c.tif", "do not overlap"):
        landclass.change("a.tif", class_map("c.tif", [[0, 1]]), output="out")
    assert not list(tmp_path.glob("out/*"))


def test_more_than_255_transitions():
    before, after = random_codes(0, classes=20), random_codes(1, classes=20)
    figures = landclass.change(class_map("a.tif", before), class_map("b.tif", after), output="out")
    assert len(figures["mapped"]) == 400
    assert np.array_equal(read("out/change.tif"), (before - 1) * 20 + after)


def test_groups_become_the_classes_and_the_first_wins(planted):
    groups = ["forest loss=forest>*", "sprawl=*>built"]
    with pytest.warns(landclass.LandclassWarning, match="leaves out forest > built"):
        figures = landclass.change(planted, output="out", group=groups)
    sizes = {entry["name"]: entry["pixels"] for entry in figures["mapped"]}
    assert sizes == {"forest loss": 300, "sprawl": 50, "stable forest": 500, "stable crop": 750}
    assert (names_in("out/change.tif") == "forest loss").sum() == 300


def test_a_group_takes_codes_lists_and_names_with_arrows():
    names = {1: "trees, open (>15%)", 2: "crop", 3: "built"}
    maps = class_map("a.tif", [[1, 2, 3, 3]], names), class_map("b.tif", [[2, 3, 2, 1]], names)
    groups = {"loss": "trees, open (>15%) > *", "swap": "2>3, built>crop"}
    landclass.change(maps, output="out", group=groups)
    assert names_in("out/change.tif").tolist() == [["loss", "swap", "swap", "other change"]]


@pytest.mark.parametrize(
    "options, words",
    [
        ({"group": "loss=forst>*"}, ["'forst'", "Did you mean 'forest'"]),
        ({"group": "forest>*"}, ["NAME=FROM>TO"]),
        ({"group": "stable crop=forest>*"}, ["Rename"]),
        ({"dates": [2020, 2000]}, ["b.tif (2000) is not later than a.tif (2020)"]),
        ({"dates": ["01/02/2020", 2021]}, ["2020-06-30"]),
        ({"dates": [2020]}, ["one for each"]),
        ({"accuracy": [85, 90]}, ["0.85"]),
        ({"where": "a.tif"}, ["a.tif", "1 for unchanged"]),
        ({"output": "change.tif"}, ["folder"]),
    ],
)
def test_bad_options_are_refused(planted, options, words):
    with refused(*words):
        landclass.change(planted, **{"output": "out", **options})


def test_dates_come_from_tags_but_never_from_names_or_the_time_of_saving():
    def years(first, second):
        maps = class_map("2000.tif", [[1]], tags=first), class_map("2010.tif", [[1]], tags=second)
        return landclass.change(maps, output="out")["years"]

    saved = [{"TIFFTAG_DATETIME": f"{year}:01:01 00:00:00"} for year in (2020, 2021)]
    assert years(*saved) is None
    taken = [{"ACQUISITION_DATE": f"{year}-06-01"} for year in (2000, 2004)]
    assert years(*taken) == pytest.approx(4)


def test_where_keeps_only_the_change_that_the_mask_shows(planted):
    mask = np.ones((40, 40))
    mask[:20], mask[-1] = 2, 0
    figures = landclass.change(
        planted, output="out", where=class_map("changed.tif", mask), accuracy=[0.95, 0.98]
    )
    assert figures["pixels"] == [[500, 200, 100], [0, 760, 0], [0, 0, 0]]
    assert figures["where"]["rejected"]["pixels"] == 50
    assert figures["maps"][0]["left_out"]["pixels"] == 40
    explained = figures["explained_by_error"]
    assert explained["share_of_difference"] == pytest.approx(0.07 / (350 / 1560))
    page = open("out/report.html", encoding="utf-8").read()
    assert "could explain 31%" in page and "estimate" not in page


def test_the_change_map_goes_into_sample_and_assess(planted):
    landclass.change(planted, output="out", group="forest loss=forest>*")
    points = landclass.sample("out/change.tif", size=120, allocation="equal")
    pixels = rasterio.transform.rowcol(TRANSFORM, points.geometry.x, points.geometry.y)
    before, after = read("a.tif")[pixels], read("b.tif")[pixels]
    points["label"] = [f"{NAMES[a]}>{NAMES[b]}" for a, b in zip(before, after)]
    accuracy = landclass.assess("out/change.tif", points, "label")
    assert accuracy.classes[0]["name"] == "forest loss"
    assert accuracy.overall == 1
    assert accuracy.estimates["area_ha"][0] == pytest.approx(300 * PIXEL_HA)


def test_only_its_own_files_are_replaced(planted, tmp_path):
    landclass.change(planted, output="out")
    landclass.change(planted, output="out", group="loss=forest>*")
    with refused("change.tif", "is an input"):
        landclass.change("out/change.tif", "b.tif", output="out", force=True)
    (tmp_path / "out" / "transitions.csv").write_text("mine")
    with refused("transitions.csv", "--force"):
        landclass.change(planted, output="out")
    landclass.change(planted, output="out", force=True)


def test_a_map_in_its_runs_folder_brings_its_accuracy():
    values, _ = stripes(noise=150)
    write_raster("scene.tif", values)
    frame(stripe_boxes(NAMES.values())).to_file("train.gpkg")
    frame(stripe_boxes(NAMES.values(), tops=(32, 44))).to_file("test.gpkg")
    truth = {role: {"path": f"{role}.gpkg", "field": "label"} for role in ("train", "test")}
    landclass.run(
        {
            "scenes": [{"name": "scene", "path": "scene.tif"}],
            "training": truth["train"],
            "test": truth["test"],
            "output": {"directory": "run", "report": False},
        }
    )
    shutil.copy("run/scene/classes.tif", "run/scene/edited.tif")
    figures = landclass.change("run/scene/classes.tif", "run/scene/edited.tif", output="out")
    accuracies = [entry["accuracy"] for entry in figures["maps"]]
    assert accuracies == [load("run/scene/accuracy.json")["overall"], None]
    assert figures["explained_by_error"] is None


def test_a_map_in_another_system_is_aligned_as_gdal_does(planted):
    with rasterio.open("b.tif") as file, WarpedVRT(file, crs="EPSG:4326", tolerance=1e-9) as warped:
        class_map("c.tif", warped.read(1), NAMES, crs=warped.crs, transform=warped.transform)
    place = {"crs": CRS, "transform": TRANSFORM, "width": 40, "height": 40}
    with rasterio.open("c.tif") as file, WarpedVRT(file, tolerance=1e-9, **place) as warped:
        expected = crosstab(read("a.tif"), warped.read(1))
    assert landclass.change("a.tif", "c.tif", output="out")["pixels"] == expected
