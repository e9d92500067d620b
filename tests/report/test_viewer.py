"""The map viewer in Chromium, held against the GeoTIFFs of synthetic scenes."""

import json
import re
from types import SimpleNamespace as Stub

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from pandas import DataFrame
from PIL import ImageColor
from pyproj import Geod, Transformer

import landclass
from landclass.engine.compute import Compute
from landclass.grid import Grid, parse_crs
from landclass.legend import Legend
from landclass.maps.class_map import ClassMap
from landclass.report import thumbnail, viewer
from landclass.report.pages import write_page
from landclass.report.viewer_outlines import training_outlines
from landclass.report.views import View, class_colours
from landclass.truth.reading import Truth
from tests.support import TRANSFORM, Project, box, frame, on_map, read, stripe_boxes, write_raster

pytestmark = pytest.mark.usefixtures("no_charts")
NAMES = "crop", "forest", "water"
CRS32617 = parse_crs("EPSG:32617")
HOSTILE = "</script><img src=x onerror=alert(1)> <!-- {{7*7}}"
GRIDS = {
    "rotated": ("EPSG:32617", Affine(26, 15, 500_000, 15, -26, 4_000_000)),
    "oblong pixels": ("EPSG:32617", Affine(10, 0, 500_000, 0, -35, 4_000_000)),
    "south-up": ("EPSG:32617", Affine(30, 0, 500_000, 0, 30, 4_000_000)),
    "lon/lat": ("EPSG:4326", Affine(0.001, 0, 24.5, 0, -0.001, 60.2)),
    "feet": ("EPSG:2264", Affine(100, 0, 2_000_000, 0, -100, 750_000)),
    "around the pole": ("EPSG:3413", Affine(25_000, 0, -900_000, 0, -25_000, 800_000)),
}


class Map:
    """A page's viewer as a user handles it."""

    def __init__(self, page, path):
        self.page = page
        page.goto(path.as_uri())
        self.canvas = page.locator(".viewer canvas")
        self.settle()
        self.canvas.scroll_into_view_if_needed()

    def settle(self):
        self.page.wait_for_function(
            "() => document.querySelector('.viewer.live') && !document.querySelector("
            "'[aria-busy=true]')"
        )

    def at(self, across, down):
        """Give the window's whole coordinates of shares of the canvas."""
        area = self.canvas.bounding_box()
        return round(area["x"] + across * area["width"]), round(area["y"] + down * area["height"])

    def spot(self):
        self.settle()
        cells = self.page.locator(".viewer-spot > *").all_text_contents()
        return dict(zip(cells[::2], cells[1::2]))

    def click(self, across, down):
        self.page.mouse.click(*self.at(across, down))
        return self.spot()

    def drag(self, start, end):
        self.page.mouse.move(*self.at(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.at(*end), steps=2)
        self.page.mouse.up()

    def colour(self, across, down):
        """Give the RGBA that is drawn at the point that `click` would hit."""
        self.settle()
        script = """(canvas, [x, y]) => {
            const { left, top, width } = canvas.getBoundingClientRect();
            const scale = canvas.width / width;
            const at = [x - left, y - top].map((value) => Math.floor(value * scale));
            return [...canvas.getContext("2d").getImageData(...at, 1, 1).data];
        }"""
        return tuple(self.canvas.evaluate(script, self.at(across, down)))

    def metres_a_pixel(self):
        self.settle()
        bar = self.page.locator(".viewer-frame .viewer-scale")
        length, unit = bar.inner_text().replace(",", "").split()
        return float(length) * {"m": 1, "km": 1000}[unit] / bar.bounding_box()["width"]


def numbers(text):
    return [float(number) for number in re.findall(r"-?[\d.]+", text)]


def place(spot):
    return numbers(spot["Coordinates"])[:2]


def code(text):
    return int(re.search(r"\(code (\d+)\)$", text)[1])


def value_at(path, spot):
    with rasterio.open(path) as file:
        return next(file.sample([place(spot)]))[0]


def assert_true_to(path, spot):
    """Check a spot's class, pixel and coordinates against rasterio and pyproj."""
    column, row = map(int, numbers(spot["Pixel"]))
    with rasterio.open(path) as file:
        centre, size = file.xy(row, column), min(file.res)
        degrees = Transformer.from_crs(file.crs, 4326, always_xy=True).transform(*centre)
    assert place(spot) == pytest.approx(centre, abs=size / 1000)
    assert numbers(spot["Lon, lat"]) == pytest.approx(degrees, abs=2e-6)
    assert code(spot["Class"]) == value_at(path, spot)


def speckled_report(folder, classes=5, shape=(64, 80), crs="EPSG:32617", transform=None):
    """Assess a map of random codes, in which a pixel's neighbours say nothing about it."""
    transform = transform or Affine(30, 0, 500_000, 0, -30, 4_000_000)
    codes = 7 * np.random.default_rng(0).integers(1, classes + 1, shape).astype("uint16")
    path = write_raster(folder / "map.tif", codes, crs=crs, transform=transform, nodata=0)
    test = frame([(7, box(top, 10, 3, 3, transform)) for top in (10, 30)], crs)
    landclass.assess(path, test, field="label", output=folder / "out")
    return path, folder / "out/report.html"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run with a mislabelled polygon, a wrong test polygon, and ground that no class has."""
    project = Project(tmp_path_factory.mktemp("viewer"), (*NAMES[:2], HOSTILE))
    project.values[:, 50:] += 700
    project.scene(project.values)
    polygons = stripe_boxes((*NAMES[:2], HOSTILE), (2, 12, 22))
    polygons[4] = "crop", polygons[4][1]
    project.truth(frame(polygons).assign(id=range(101, 110)).to_crs(4326))
    project.truth([*stripe_boxes(NAMES[:2], (32, 41)), ("crop", box(34, 46, 4, 4))], "test")
    project.run(output={"report": True})
    return project


@pytest.mark.parametrize("grid", GRIDS)
def test_a_spot_is_exact_on_any_grid(tmp_path, page, grid):
    crs, transform = GRIDS[grid]
    path, report = speckled_report(tmp_path, crs=crs, transform=transform)
    shown = Map(page, report)
    assert_true_to(path, shown.click(0.52, 0.45))
    page.click("[aria-label='Zoom in']")
    shown.drag((0.5, 0.5), (0.56, 0.47))
    centre, east, north = shown.click(0.5, 0.5), shown.click(0.8, 0.5), shown.click(0.5, 0.2)
    for spot in centre, east, north:
        assert_true_to(path, spot)

    # North is up, and the bar measures the ground in both directions.
    assert place(east)[0] > place(centre)[0] and place(north)[1] > place(centre)[1]
    area = shown.canvas.bounding_box()
    for spot, side in (east, area["width"]), (north, area["height"]):
        ends = numbers(centre["Lon, lat"]) + numbers(spot["Lon, lat"])
        metres = Geod(ellps="WGS84").inv(*ends)[2]
        assert metres == pytest.approx(0.3 * side * shown.metres_a_pixel(), rel=0.12)


@pytest.mark.parametrize("classes", [2, 12, 40])
def test_what_is_drawn_is_the_class_that_is_read(tmp_path, page, classes):
    path, report = speckled_report(tmp_path, classes, (530, 600))
    shown = Map(page, report)
    assert "at full resolution." in page.inner_text(".viewer-detail")
    for _ in range(5):
        shown.canvas.press("+")
    for across, down in (0.5, 0.5), (0.1, 0.1):  # to the far corner's tile
        shown.drag((0.8, 0.8), (across, down))
        spot = shown.click(0.4, 0.4)
        assert_true_to(path, spot)
        swatch = page.locator(".viewer-spot .swatch").evaluate("node => node.style.background")
        assert shown.colour(0.4, 0.4)[:3] == ImageColor.getrgb(swatch)


def test_more_classes_than_a_byte_holds(tmp_path, page):
    codes = (200 * np.arange(300, dtype="uint16")).reshape(15, 20)
    path, compute = write_raster(tmp_path / "map.tif", codes), Compute()
    class_map = ClassMap.open(path, compute)
    # The viewer alone, since a matrix of 300 classes is slow to lay out.
    alone, view = viewer.Viewer({"Map": class_map}), View(class_map.grid, 20)
    still = alone.still("Map", class_colours(view.read(path), class_map.legend), view)
    write_page(tmp_path / "viewer.html", "viewer.html", viewer=still)
    alone.embed(tmp_path / "viewer.html", compute)
    spot = Map(page, tmp_path / "viewer.html").click(0.6, 0.95)
    assert_true_to(path, spot)
    assert code(spot["Class"]) > 200 * 255


def test_a_map_too_large_for_the_page_says_so_and_stays_exact(tmp_path, page, monkeypatch):
    monkeypatch.setattr(viewer, "PAGE_BYTES", 3_000_000)
    path, report = speckled_report(tmp_path, 12, (2100, 2300))
    assert report.stat().st_size <= 3_000_000
    shown = Map(page, report)
    assert "not at full resolution" in page.inner_text(".viewer-detail")
    for across, down in (0.2, 0.3), (0.85, 0.2), (0.6, 0.97):
        assert_true_to(path, shown.click(across, down))


def test_the_mouse_zooms_about_the_pointer_and_leaves_the_wheel_to_the_page(run, page):
    shown = Map(page, run.out / "report.html")
    before, scale = shown.click(0.7, 0.3), shown.metres_a_pixel()
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    page.wait_for_selector(".viewer.zoomed")
    assert shown.metres_a_pixel() == pytest.approx(scale / 2, rel=0.02)
    assert shown.click(0.7, 0.3) == before
    shown.drag((0.7, 0.3), (0.5, 0.6))
    assert shown.click(0.5, 0.6) == before

    top = page.evaluate("scrollY")
    page.mouse.wheel(0, 200)
    page.wait_for_function("top => scrollY > top", arg=top)
    assert shown.metres_a_pixel() == pytest.approx(scale / 2, rel=0.02)


def test_the_keyboard_reaches_every_pixel(run, page):
    shown = Map(page, run.out / "report.html")
    scale = shown.metres_a_pixel()
    for key in "+", "ArrowLeft", "ArrowUp":
        shown.canvas.press(key)
    column, row = numbers(shown.spot()["Pixel"])
    assert column < 30 and row < 30 and shown.metres_a_pixel() < scale
    shown.canvas.press("Shift+ArrowRight")
    assert numbers(shown.spot()["Pixel"]) == [column + 1, row]
    assert_true_to(run.out / "classes.tif", shown.spot())
    shown.canvas.press("0")
    assert shown.metres_a_pixel() == pytest.approx(scale)


def test_fingers_scroll_the_page_and_pinch_the_map(run, phone):
    shown = Map(phone, run.out / "report.html")
    assert phone.evaluate("document.documentElement.scrollWidth <= innerWidth")
    device = phone.context.new_cdp_session(phone)

    def touch(*strokes):
        """Move a finger along each (start, end)."""
        ends = np.array([[shown.at(*end) for end in stroke] for stroke in strokes], float)
        for share in np.linspace(0, 1, 5):
            now = ends[:, 0] + share * (ends[:, 1] - ends[:, 0])
            points = [{"x": x, "y": y, "id": at} for at, (x, y) in enumerate(now.tolist())]
            kind = "touchMove" if share else "touchStart"
            device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    scale, top = shown.metres_a_pixel(), phone.evaluate("scrollY")
    touch([(0.6, 0.4), (0.6, 0.2)], [(0.6, 0.6), (0.6, 0.8)])
    assert shown.metres_a_pixel() == pytest.approx(scale / 3, rel=0.1)
    phone.touchscreen.tap(*shown.at(0.6, 0.6))
    first = shown.spot()
    assert_true_to(run.out / "classes.tif", first)
    touch([(0.6, 0.6), (0.6, 0.2)])
    shown.canvas.press("Enter")
    assert place(shown.spot())[1] < place(first)[1] and phone.evaluate("scrollY") == top

    shown.canvas.press("0")
    shown.settle()
    touch([(0.6, 0.8), (0.6, 0.2)])
    phone.wait_for_function("top => scrollY > top", arg=top)


def test_the_swipe_and_one_class_alone(run, page):
    shown = Map(page, run.out / "report.html")
    colours = {item["name"]: item["colour"] for item in run.file("run")["mapped"]}
    crop, forest = ((*ImageColor.getrgb(colours[name]), 255) for name in NAMES[:2])
    assert shown.colour(0.2, 0.4) != crop and shown.colour(0.5, 0.7) == forest
    shown.drag((0.3, 0.4), (0.6, 0.4))
    assert shown.colour(0.5, 0.7) != forest
    divider, _ = shown.at(0.6, 0)
    image, classes = (
        page.locator(".viewer-label span", has_text=name).bounding_box()
        for name in ("Image", "Map")
    )
    assert divider - 20 < image["x"] + image["width"] < divider < classes["x"] < divider + 20

    page.get_by_role("slider").press("Home")
    assert shown.colour(0.2, 0.4) == crop
    page.select_option("[name=only]", "forest")
    assert shown.colour(0.2, 0.4)[3] < 100 and shown.colour(0.5, 0.7) == forest


def test_a_finding_leads_to_its_polygon(run, page):
    finding = run.file("run")["check"]["findings"][0]
    (where,) = finding["places"]
    assert (where["file"], where["feature"], where["crs"]) == ("train.gpkg", 5, "EPSG:32617")
    assert where["bounds"] == [*on_map(24.5, 19.5), *on_map(33.5, 12.5)]
    assert "feature id 5 (GDAL's" in finding["text"] and "'id', which holds 105" in finding["text"]

    shown = Map(page, run.out / "report.html")
    assert page.inner_text("#findings li") == finding["text"]
    scale = shown.metres_a_pixel()
    page.click("#findings a")
    spot = shown.spot()
    assert place(spot) == [where["x"], where["y"]] and shown.metres_a_pixel() < scale
    assert spot["Class"].startswith("forest")
    assert spot["Training"].startswith("crop: feature id 5 in train.gpkg")
    assert 0 <= shown.canvas.bounding_box()["y"] < 100


def test_the_layers_lie_where_they_belong(run, page):
    shown = Map(page, run.out / "report.html")
    error = run.file("accuracy")["errors"][0]
    page.click(f"a[data-layer=errors][data-place='{error['x']},{error['y']}']")
    assert shown.spot()["Test error"] == (
        f"'crop' is mapped wrongly on 16 of 16 pixels, most often as '{HOSTILE}': "
        "feature id 5 in test.gpkg"
    )

    shown.canvas.press("0")
    plain = [shown.colour(0.5, down) for down in (0.7, 0.92)]
    page.check("[name=outliers]")
    assert shown.colour(0.5, 0.7) == plain[0] and shown.colour(0.5, 0.92) != plain[1]
    assert "Unrepresented" in shown.click(0.5, 0.92)
    assert "Unrepresented" not in shown.click(0.5, 0.7)

    picture = shown.canvas.screenshot()
    page.check("[name=training]")
    shown.settle()
    assert shown.canvas.screenshot() != picture
    assert "Training" not in shown.click(0.5, 0.7)


def test_the_map_is_drawn_without_waiting_for_a_frame(run, new_page):
    page = new_page(device_scale_factor=1)  # a tab of its own, since the script stays in it
    page.add_init_script("window.requestAnimationFrame = () => {}")
    page.goto((run.out / "report.html").as_uri())
    page.wait_for_function("() => document.querySelector('.viewer.live')", polling=50)
    opacity = page.evaluate("""() => {
        const canvas = document.querySelector(".viewer canvas");
        const at = [canvas.width * 0.6, canvas.height * 0.5];
        return canvas.getContext("2d").getImageData(...at, 1, 1).data[3];
    }""")
    assert opacity == 255


def test_a_class_name_stays_text(run, page):
    shown = Map(page, run.out / "report.html")
    assert shown.click(0.8, 0.3)["Class"].startswith(HOSTILE)
    assert HOSTILE in page.locator("[name=only] option").all_text_contents()
    assert page.locator("img[src=x]").count() == 0


def test_print_and_a_page_without_script_show_the_whole_map(run, page, new_page):
    Map(page, run.out / "report.html").canvas.press("+")
    page.emulate_media(media="print")
    plain = new_page(java_script_enabled=False)
    plain.goto((run.out / "report.html").as_uri())
    for tab in page, plain:
        assert tab.locator(".viewer :is(button, select, input, canvas):visible").count() == 0
        picture, bar = tab.locator(".viewer-still img"), tab.locator(".viewer-still .viewer-scale")
        share = bar.bounding_box()["width"] / picture.bounding_box()["width"]
        assert share * 60 * 30 == pytest.approx(numbers(bar.inner_text())[0], rel=0.01)


@pytest.fixture
def noisy(project):
    """A project whose classes overlap, so that confidence differs from pixel to pixel."""
    noise = np.random.default_rng(0).integers(0, 3000, project.values.shape)
    project.scene((project.values + noise).astype("uint16"))
    return project


@pytest.mark.parametrize(
    ("longest", "changes"),
    [
        (1000, {}),
        (1000, {"spatial": {"smooth": 1}}),
        (1000, {"output": {"crs": "EPSG:4326"}}),
        (15, {"spatial": {"majority": 3}, "compute": {"chunk": 17}}),
        (15, {"spatial": {"smooth": 1}, "compute": {"chunk": 17}}),
    ],
)
def test_confidence_is_there_by_default(noisy, page, monkeypatch, longest, changes):
    monkeypatch.setattr(thumbnail, "_LONGEST", longest)
    output = changes.get("output", {})
    alone = noisy.run(**changes | {"output": output | {"confidence": True}})
    truth = (noisy.out / "confidence.tif").rename(noisy.folder / "confidence.tif")
    assert np.array_equal(noisy.run(**changes | {"output": output | {"report": True}}), alone)
    assert not (noisy.out / "confidence.tif").exists()

    shown, confidence, step = Map(page, noisy.out / "report.html"), read(truth), -(-60 // longest)
    for across, down in np.random.default_rng(0).uniform(0.35, 0.8, (6, 2)):
        spot = shown.click(across, down)
        assert_true_to(noisy.out / "classes.tif", spot)
        column, row = map(int, numbers(spot["Pixel"]))
        held = [(at + step // 2) // step * step for at in (row, column)]
        assert numbers(spot["Confidence"]) == pytest.approx([confidence[*held]], abs=0.0051)
        assert ("nearby" in spot["Confidence"]) == (held != [row, column])


def test_a_confidence_file_is_read_in_full(noisy, page, monkeypatch):
    monkeypatch.setattr(thumbnail, "_LONGEST", 15)
    noisy.run(output={"report": True, "confidence": True})
    spot = Map(page, noisy.out / "report.html").click(0.45, 0.42)
    expected = value_at(noisy.out / "confidence.tif", spot)
    assert float(spot["Confidence"]) == pytest.approx(expected, abs=0.0051)


def test_without_confidence_a_spot_says_how_to_get_it(project, page, monkeypatch):
    monkeypatch.setattr(thumbnail, "_MOST_PROBABILITIES", 0)
    project.run(output={"report": True})
    spot = Map(page, project.out / "report.html").click(0.5, 0.5)
    assert "output: {confidence: true}" in spot["Confidence"]


def test_places_are_in_the_system_of_a_warped_map(project, page, monkeypatch):
    monkeypatch.setattr(thumbnail, "_LONGEST", 50)
    polygons = stripe_boxes(NAMES, (2, 12, 22))
    polygons[4] = "water", polygons[4][1]
    project.truth(polygons)
    project.values[:, 45:] += 700
    project.scene(project.values)
    project.run(output={"report": True, "crs": "EPSG:3413"})
    shown = Map(page, project.out / "report.html")
    assert "in full around the first findings" in page.inner_text(".viewer-detail")
    page.click("#findings a[data-layer=training]")
    assert shown.spot()["Training"] == "water: feature id 5 in train.gpkg"
    page.locator("#findings a[data-layer=outliers]").last.click()
    to_scene = Transformer.from_crs(3413, 32617, always_xy=True)
    x, y = to_scene.transform(*place(shown.spot()))
    assert box(0, 0, 60, 60).buffer(30).contains(shapely.Point(x, y))


@pytest.mark.filterwarnings("ignore::landclass.LandclassWarning")
def test_the_change_report_reads_all_three_maps(tmp_path, page):
    rng = np.random.default_rng(0)
    before = write_raster(tmp_path / "a.tif", rng.integers(1, 4, (50, 60), "uint8"))
    shifted = Affine(30, 0, on_map(7, 0)[0], 0, -30, on_map(0, 3)[1])
    after = write_raster(
        tmp_path / "b.tif", rng.integers(2, 6, (50, 60), "uint8"), transform=shifted
    )
    landclass.change([before, after], output=tmp_path / "out")
    shown = Map(page, tmp_path / "out/report.html")
    for across, down in rng.uniform(0.35, 0.8, (4, 2)):
        spot = shown.click(across, down)
        found = [code(spot[name]) for name in ("Before", "After", "Change")]
        assert found == [
            value_at(path, spot) for path in (before, after, tmp_path / "out/change.tif")
        ]


def test_a_hundred_thousand_polygons_stay_small():
    rng = np.random.default_rng(0)
    x, y = on_map(*rng.uniform(0, 10_980, (2, 100_000)))
    shapes = shapely.box(x, y, x + 100, y + 100)
    truth = Truth("t.gpkg", shapes, [1] * len(x), DataFrame(index=range(len(x))), CRS32617, "label")
    grid = Grid((10_990, 10_990), TRANSFORM, CRS32617)
    training = Stub(samples={"a": Stub(truth=truth)}, learner=Stub(legend=Legend.from_labels([1])))
    (outlines,) = training_outlines(training, "a", grid)
    assert outlines["shown"] == 100_000 and len(json.dumps(outlines)) < 2_500_000


def test_the_cluster_report_swipes_against_the_image(project, page):
    result = landclass.cluster(project.folder / "scene.tif", project.folder / "c.tif", k=3)
    shown = Map(page, result.report)
    assert_true_to(result.path, shown.click(0.7, 0.4))
    assert page.locator(".viewer-label").all_inner_texts() == ["Image", "Clusters"]
