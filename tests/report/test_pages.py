"""Tables, links and charts of every kind of page, in Chromium: on screen, printed and copied."""

import csv
import io
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pypdfium2
import pytest

import landclass
from landclass.report import canvas
from tests.support import Project, box, load, stripes

LONG = "Land principally occupied by agriculture, with significant areas of natural vegetation"
LEGENDS = {
    "2": ["=SUM(A1)", "1-2"],
    "12": [f"{LONG[: 24 + 5 * at].strip()} {at:02}" for at in range(12)],
    "40": [f"{LONG[: 24 + 7 * at % 60].strip()} {at:02}" for at in range(40)],
}
MARGIN = 14 / 25.4 * 72  # of the printed page, in points

READ_CLIPBOARD = """async () => {
  const [item] = await navigator.clipboard.read();
  const read = async (type) => item.types.includes(type) ? (await item.getType(type)).text() : "";
  return [await read("text/plain"), await read("text/html")];
}"""


@dataclass
class Pages:
    """The results of a synthetic batch of two dates and one scene that failed."""

    names: list[str]
    folder: Path

    def uri(self, page):
        return (self.folder / page).as_uri()

    def counts(self):
        """The error matrix with its totals, from accuracy.json."""
        matrix = np.array(load(self.folder / "out/scene/accuracy.json")["matrix"])
        matrix = np.column_stack([matrix, matrix.sum(axis=1)])
        return np.vstack([matrix, matrix.sum(axis=0)])


def build(folder, labels):
    project = Project(folder, labels)
    project.scene(stripes(len(labels), height=140, noise=150)[0])
    # Each class has its own count of test pixels, above a thousand.
    tests = [(label, box(30, 20 * at + 2, 70 + at, 16)) for at, label in enumerate(labels)]
    project.truth(tests, "test")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", landclass.LandclassWarning)
        with pytest.raises(landclass.BatchError):
            project.run(scenes=["scene.tif", "gone.tif"], output={"report": True})
        classes = project.out / "classes.tif"
        landclass.change(classes, classes, output=folder / "change")
    names = [item["name"] for item in load(project.out / "accuracy.json")["classes"]]
    assert sorted(names) == sorted(labels)
    return Pages(names, folder)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Gives the pages of a legend, which are built once."""
    made = {}

    def pages_of(legend):
        if legend not in made:
            made[legend] = build(tmp_path_factory.mktemp("pages"), LEGENDS[legend])
        return made[legend]

    return pages_of


@pytest.fixture(params=LEGENDS)
def pages(request, built):
    return built(request.param)


@pytest.fixture(scope="module")
def others(built):
    """The pages of 12 classes, and beside them those of `cluster` and `assess`."""
    pages = built("12")
    folder = pages.folder
    landclass.cluster(folder / "scene.tif", folder / "clusters" / "k #1.tif", k=3)
    landclass.assess(
        folder / "out/scene/classes.tif", folder / "test.gpkg", "label", output=folder / "assessed"
    )
    return pages


@pytest.fixture
def tab(new_page):
    tab = new_page()
    tab.context.grant_permissions(["clipboard-read", "clipboard-write"])
    return tab


def squeezed(text):
    return "".join(text.split())


def printed(page):
    """Print to A4, check that all type is readable and within the margins, and give the text."""
    texts = []
    for sheet in pypdfium2.PdfDocument(page.pdf(format="A4")):
        text = sheet.get_textpage()
        for at in range(text.count_rects()):
            assert text.get_rect(at)[2] <= sheet.get_width() - MARGIN + 2
        content = text.get_text_range()
        # A page that is too wide is shrunk, which shows in the height of its lines.
        for count in re.finditer(r"\b\d,\d{3}\b", content):
            _, bottom, _, top = text.get_charbox(count.start(), loose=True)
            assert top - bottom >= 7.5
        texts.append(content)
    return "\n".join(texts)


def cells(text):
    return list(csv.reader(io.StringIO(text), delimiter="\t"))


def as_in_a_spreadsheet(names):
    return [f"'{name}" if name.startswith("=") else name for name in names]


def select_and_copy(tab, selector):
    tab.eval_on_selector(selector, "node => getSelection().selectAllChildren(node)")
    tab.keyboard.press("ControlOrMeta+c")
    return tab.evaluate(READ_CLIPBOARD)


def test_the_screen_shows_every_count_and_name(pages, page):
    page.goto(pages.uri("out/scene/report.html"))
    shown = page.eval_on_selector_all(
        "#matrix tbody tr", "rows => rows.map(row => [...row.cells].map(cell => cell.innerText))"
    )
    counts = pages.counts()
    assert counts.diagonal().max() > 1000
    for row, name, expected in zip(shown, [*pages.names, "Total"], counts):
        assert row[0].endswith(name)
        assert row[1:-1] == [f"{count:,}" for count in expected]
    assert len(shown) == len(counts) + 1  # and the producer's accuracies


def test_the_printed_matrix_holds_every_count_beside_its_name(pages, page):
    page.goto(pages.uri("out/scene/report.html"))
    text = printed(page)
    text = text[text.index("Error matrix in sample counts") : text.index("Training data")]
    for name, expected in zip(pages.names, pages.counts()):
        # In each block of columns, the row's figures follow its name, which may take some lines.
        pattern = r"\s*".join(map(re.escape, squeezed(name))) + r"\s+((?:[\d,.%–]+ ?)+)\r?$"
        figures = " ".join(re.findall(pattern, text, re.MULTILINE)).split()
        assert figures[:-1] == [f"{count:,}" for count in expected], name


def test_the_printed_index_and_change_hold_every_class(pages, page):
    mapped = load(pages.folder / "out/scene/run.json")["mapped"][:-2]
    areas = [f"{item['hectares']:,.1f}" for item in mapped]
    page.goto(pages.uri("out/index.html"))
    text = printed(page).partition("Mapped areas")[2]
    assert " ".join(re.findall(r"^scene (.*?)\r?$", text, re.MULTILINE)).split()[:-1] == areas
    assert all(squeezed(name) in squeezed(text) for name in pages.names)

    page.goto(pages.uri("change/report.html"))
    legend, _, text = printed(page).partition("Transitions")
    # On screen, the smaller classes are folded away.
    assert all(squeezed(f"stable {name}") in squeezed(legend) for name in pages.names)
    assert " ".join(re.findall(r"^Total (.*?)\r?$", text, re.MULTILINE)).split()[:-1] == areas
    assert all(squeezed(name) in squeezed(text) for name in pages.names)


def test_the_button_and_a_selection_copy_the_whole_matrix(pages, tab):
    tab.goto(pages.uri("out/scene/report.html"))
    tab.locator(".sheet:has(#matrix)").get_by_role("button", name="Copy").click()
    text, markup = tab.evaluate(READ_CLIPBOARD)
    heading, *rows, _producers = cells(text)
    names = as_in_a_spreadsheet(pages.names)
    assert heading[1:] == [*names, "Total", "User's"]
    assert [row[0] for row in rows] == [*names, "Total"]
    assert np.array_equal([[int(cell) for cell in row[1:-1]] for row in rows], pages.counts())

    tab.evaluate("navigator.clipboard.writeText('something else')")
    assert select_and_copy(tab, "#matrix") == [text, markup]

    tab.set_content(markup)
    pasted = tab.eval_on_selector_all(
        "tr", "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    assert pasted == cells(text)
    assert tab.locator("th:not([style*=mso-number-format])").count() == 0


def test_no_selection_hands_a_formula_to_a_spreadsheet(built, tab):
    tab.goto(built("2").uri("out/scene/report.html"))
    text, _ = select_and_copy(tab, "main")
    assert "'=SUM(A1)\t" in text and not re.search(r"(^|\t)=", text, re.MULTILINE)


def test_a_drag_with_the_mouse_copies_the_cells_that_it_covers(built, tab):
    pages = built("2")
    tab.goto(pages.uri("out/scene/report.html"))
    rows = tab.locator("#matrix tbody tr")
    rows.nth(1).scroll_into_view_if_needed()
    first = rows.nth(0).locator("th").bounding_box()
    last = rows.nth(1).locator("td").last.bounding_box()
    tab.mouse.move(first["x"] + 2, first["y"] + 10)
    tab.mouse.down()
    tab.mouse.move(last["x"] + last["width"] - 2, last["y"] + 10)
    tab.mouse.up()
    tab.keyboard.press("ControlOrMeta+c")
    copied = cells(tab.evaluate(READ_CLIPBOARD)[0])
    assert [row[0] for row in copied] == as_in_a_spreadsheet(pages.names)
    assert [[int(cell) for cell in row[1:-1]] for row in copied] == pages.counts()[:2].tolist()


def test_on_a_phone_names_stay_beside_their_rows_and_causes_show(built, phone):
    pages = built("40")
    phone.goto(pages.uri("out/scene/report.html"))
    phone.eval_on_selector("#matrix", "table => table.parentNode.scrollLeft = 500")
    corner = phone.locator("#matrix thead th").first.bounding_box()
    name = phone.locator("#matrix tbody th").first.bounding_box()
    assert (corner["x"], corner["width"]) == (name["x"], name["width"])
    assert 0 <= name["x"] < name["x"] + name["width"] < 200
    phone.wait_for_selector(".overflowing #matrix")

    phone.goto(pages.uri("out/index.html"))
    cause = phone.get_by_text("no such file").bounding_box()
    assert 0 <= cause["x"] < cause["x"] + cause["width"] <= 390 and cause["width"] > 300


EVERY_PAGE = {
    "out/index.html": {"summary.csv", "scene/report.html", "scene/classes.tif"},
    "out/scene/report.html": {"../index.html", "classes.tif", "error_matrix.csv", "run.json"},
    "change/report.html": {"change.tif", "transitions.csv", "change.json"},
    "clusters/k #1_report.html": {"k #1.tif"},
    "assessed/report.html": {"accuracy.json", "error_matrix.csv"},
}


@pytest.mark.parametrize("name", EVERY_PAGE)
def test_every_link_leads_somewhere_and_the_page_fits_a_phone(others, phone, name):
    phone.goto(others.uri(name))
    assert phone.evaluate("document.documentElement.scrollWidth") == 390
    titles = phone.locator("h2").all_inner_texts()
    assert len(titles) > 2 and phone.locator(".contents a").all_inner_texts() == titles

    links = set(phone.eval_on_selector_all("a", "all => all.map(a => a.getAttribute('href'))"))
    ids = phone.eval_on_selector_all("[id]", "all => all.map(node => node.id)")
    assert all(ids.count(link[1:]) == 1 for link in links if link.startswith("#"))
    files = {unquote(link.partition("#")[0]) for link in links} - {""}
    assert EVERY_PAGE[name] <= files
    assert all(((others.folder / name).parent / file).is_file() for file in files)


@pytest.mark.parametrize(
    ("name", "word"),
    [
        ("out/scene/report.html", "nir"),
        ("change/report.html", "principally"),
        ("clusters/k #1_report.html", "nir"),
    ],
)
def test_charts_are_saved_as_svg_whose_text_is_text(others, page, name, word):
    page.goto(others.uri(name))
    # Every picture that is not a map is a chart.
    charts = page.locator(":is(img, svg):not(.frame *, .viewer *)").count()
    buttons = page.get_by_role("button", name="Save as SVG")
    assert buttons.count() == charts > 0
    with page.expect_download() as saving:
        page.locator("figure:not(.errors) .tools button, img + .tools button").first.click()
    assert saving.value.suggested_filename.endswith(".svg")
    drawing = ElementTree.parse(saving.value.path()).getroot()
    assert drawing.tag == "{http://www.w3.org/2000/svg}svg"
    texts = drawing.iterfind(".//{*}text")
    assert any(word in "".join(text.itertext()) for text in texts)


def test_the_map_of_errors_is_saved_with_its_map(others, page):
    page.goto(others.uri("out/scene/report.html"))
    with page.expect_download() as saving:
        page.locator("figure.errors").get_by_role("button").click()
    drawing = ElementTree.parse(saving.value.path()).getroot()
    errors = load(others.folder / "out/scene/accuracy.json")["errors"]
    assert len(drawing.findall("{*}circle")) == len(errors) > 0
    picture = drawing.find("{*}image").get("{http://www.w3.org/1999/xlink}href")
    assert picture.startswith("data:image/")


def test_the_axis_of_a_cluster_keeps_its_minus_sign(project, page):
    project.scene(project.values * -100.0)
    result = landclass.cluster(project.folder / "scene.tif", project.folder / "c.tif", k=3)
    page.goto(result.report.as_uri())
    chart = page.locator(".panels svg").first
    lowest = chart.locator("text").nth(1)
    assert re.fullmatch(r"-\d{3},\d{3}", lowest.text_content())
    assert lowest.bounding_box()["x"] >= chart.bounding_box()["x"]


def test_a_dense_scatter_is_an_image_inside_a_valid_svg():
    with canvas.canvas(3, 3) as figure:
        axes = figure.subplots()
        axes.plot(*np.random.default_rng(0).normal(size=(2, 20_000)), ".")
        axes.set_xlabel("red \x1b <b>")
        file = canvas.svg(figure)
    drawing = ElementTree.fromstring(file)
    assert len(file) < 300_000 and drawing.find(".//{*}image") is not None
    assert "<b>" in "".join(drawing.itertext())
