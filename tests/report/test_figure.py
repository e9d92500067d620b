"""Class maps as figures."""

import re
import tracemalloc
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from matplotlib.figure import Figure
from PIL import Image
from pyproj import Geod, Transformer

from landclass.engine.compute import Compute
from landclass.errors import LandclassWarning
from landclass.grid import compose
from landclass.legend import rgb
from landclass.maps.class_map import ClassMap
from landclass.report import figure
from landclass.report.figure import draw_map, save_figure
from tests.support import TRANSFORM, Project, on_map, refused, write_raster

QUARTERS = np.array([[1, 2], [3, 4]], "uint8").repeat(20, axis=0).repeat(30, axis=1)
LONG_NAME = "Land principally occupied by agriculture, with areas of natural vegetation"


def opened(path):
    return ClassMap.open(path, Compute())


def foreign_map(folder, codes=QUARTERS, **profile):
    return opened(write_raster(folder / "theirs.tif", codes, **profile))


def our_map(folder, labels):
    project = Project(folder, labels)
    project.run()
    return opened(project.out / "classes.tif")


def colours_in(image):
    return {tuple(colour) for colour in np.unique(image.reshape(-1, image.shape[-1]), axis=0)}


def drawn(class_map, **options):
    return draw_map(class_map, Figure().subplots(), **options)


@pytest.mark.parametrize(
    "transform",
    [TRANSFORM, compose(TRANSFORM, Affine.rotation(30)), compose(TRANSFORM, Affine.scale(1, -2))],
    ids=["north-up", "rotated", "south-up"],
)
def test_classes_are_drawn_at_their_coordinates(tmp_path, transform):
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    class_map = foreign_map(tmp_path, transform=transform)
    with matplotlib.rc_context({"image.origin": "lower"}):
        axes = drawn(class_map)
    screen = FigureCanvasAgg(axes.figure)
    screen.draw()
    picture = np.asarray(screen.buffer_rgba())[::-1]
    assert not axes.yaxis_inverted()
    for item, pixel in zip(class_map.legend, [(28, 18), (32, 18), (28, 22), (32, 22)]):
        x, y = axes.transData.transform(on_map(*pixel, transform)).astype(int)
        assert tuple(picture[y, x, :3]) == rgb(item.colour)


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:32617", TRANSFORM),
        ("EPSG:4326", Affine(0.001, 0, 10, 0, -0.001, 60)),
        ("EPSG:3857", Affine(100, 0, 0, 0, -100, 8_400_000)),
        ("EPSG:6933", Affine(100, 0, 0, 0, -100, 6_300_000)),
        ("EPSG:2264", Affine(90, 0, 2_000_000, 0, -90, 700_000)),
    ],
)
def test_the_scale_bar_is_as_long_on_the_ground_as_it_says(tmp_path, crs, transform):
    (bar,) = drawn(foreign_map(tmp_path, crs=crs, transform=transform)).artists
    number, unit = bar.txt_label.get_text().split()
    length = bar.size_bar.get_children()[0].get_width()
    x, y = on_map(30, 20, transform)
    ends = Transformer.from_crs(crs, 4326, always_xy=True).transform([x, x + length], [y, y])
    metres = Geod(ellps="WGS84").line_length(*ends)
    assert metres == pytest.approx(float(number) * {"m": 1, "km": 1000}[unit], rel=0.002)


def test_averaged_overviews_invent_no_class(tmp_path, monkeypatch):
    monkeypatch.setattr(figure, "_NOTEBOOK_PIXELS", 50)
    codes = np.random.default_rng(0).choice(np.array([1, 3], "uint8"), (400, 400))
    codes[0, 0] = 2  # the mean of the others, in a pixel that is not drawn
    with rasterio.open(write_raster(tmp_path / "m.tif", codes), "r+") as file:
        file.build_overviews([2, 4, 8], rasterio.enums.Resampling.average)
    class_map = opened(tmp_path / "m.tif")
    first, _, third = ((*rgb(item.colour), 255) for item in class_map.legend)
    assert colours_in(np.asarray(drawn(class_map).images[0].get_array())) == {first, third}


def test_only_our_own_overviews_are_trusted(tmp_path, monkeypatch):
    ours = our_map(tmp_path, ["crop", "forest", "water"])
    with rasterio.open(ours.path) as file:
        tags = file.tags()
    codes = np.random.default_rng(0).choice(np.array([1, 3], "uint8"), (600, 600))
    with rasterio.open(write_raster(tmp_path / "edited.tif", codes, ["class"]), "r+") as file:
        file.update_tags(**tags)
    rasterio.shutil.copy(tmp_path / "edited.tif", tmp_path / "copy.tif", driver="COG")
    monkeypatch.setattr(figure, "_NOTEBOOK_PIXELS", 50)
    crop, forest, water = ((*rgb(item.colour), 255) for item in ours.legend)

    def colours(class_map):
        return colours_in(np.asarray(drawn(class_map).images[0].get_array()))

    assert colours(opened(tmp_path / "copy.tif")) == {crop, water}
    monkeypatch.delattr(figure, "_pick")  # which reads every window
    assert colours(ours) == {crop, forest, water}


def test_a_png_blends_no_colours(tmp_path):
    class_map = foreign_map(tmp_path, np.indices((700, 700)).sum(axis=0).astype("uint8") % 3 + 1)
    save_figure(class_map, tmp_path / "f.png", size=(4, 4), dpi=100)
    middle = np.asarray(Image.open(tmp_path / "f.png"))[120:220, 120:220, :3]
    assert colours_in(middle) == {rgb(item.colour) for item in class_map.legend}


def test_a_large_map_is_never_held_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(figure, "_NOTEBOOK_PIXELS", 100)
    monkeypatch.setattr(Compute, "cores", 1)
    drawn(foreign_map(tmp_path))  # imports and compiles
    codes = QUARTERS.repeat(150, axis=0).repeat(100, axis=1)
    class_map = foreign_map(tmp_path, codes, tiled=True)
    tracemalloc.start()
    drawn(class_map)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < codes.nbytes


def test_the_size_is_exact(tmp_path):
    class_map = foreign_map(tmp_path)
    for name in "f.png", "f.pdf", "f.svg":
        save_figure(class_map, tmp_path / name, size=(4.1, 2.3), dpi=100, title="Cover")
    assert Image.open(tmp_path / "f.png").size == (410, 230)
    pdf = (tmp_path / "f.pdf").read_bytes()
    box = re.search(rb"/MediaBox \[ 0 0 (\S+) (\S+) \]", pdf).groups()
    assert [float(side) for side in box] == pytest.approx([4.1 * 72, 2.3 * 72])
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    svg = ElementTree.parse(tmp_path / "f.svg").getroot()
    assert (svg.get("width"), svg.get("height")) == ("295.2pt", "165.6pt")


def test_names_stay_whole_and_stay_text(tmp_path):
    names = ["_hidden", "$x^{2$ <b> & $", LONG_NAME]
    save_figure(our_map(tmp_path, names), tmp_path / "f.svg", title="$5 to $6")
    texts = {node.text for node in ElementTree.parse(tmp_path / "f.svg").iter()}
    assert {*names, "$5 to $6"} <= texts
    assert not {"no data", "unclassified"} & texts


def test_nothing_is_cut_off_with_forty_classes(tmp_path):
    class_map = our_map(tmp_path, [f"{LONG_NAME[:40]} {n}" for n in range(40)])
    save_figure(class_map, tmp_path / "f.png", size=(7, 5), dpi=100, title=LONG_NAME * 2)
    picture = np.asarray(Image.open(tmp_path / "f.png"))[..., :3]
    assert colours_in(picture) >= {rgb(item.colour) for item in class_map.legend}
    for edge in picture[:3], picture[-3:], picture[:, :3], picture[:, -3:]:
        assert (edge == 255).all()


def test_nodata_is_clear_and_named_and_the_legend_is_optional(tmp_path):
    class_map = foreign_map(tmp_path, nodata=2)
    axes = drawn(class_map)
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["1", "3", "4", "no data"]
    assert axes.images[0].get_array()[0, -1, 3] == 0
    assert drawn(class_map, legend=False).get_legend() is None


@pytest.mark.parametrize("name", ["f.pdf", "f.svg", "f.PNG"])
def test_only_our_own_figure_is_replaced_unasked(tmp_path, name):
    class_map, path = foreign_map(tmp_path), tmp_path / name
    Figure().savefig(path)
    mine = path.read_bytes()
    with refused(name, "--force"):
        save_figure(class_map, path)
    with refused("is an input"):
        save_figure(class_map, path, inputs=[str(path)], force=True)
    assert path.read_bytes() == mine
    save_figure(class_map, path, dpi=40, force=True)
    first = path.read_bytes()
    save_figure(class_map, path, dpi=40)
    assert path.read_bytes() == first != mine


def test_bad_options_write_nothing(tmp_path):
    class_map = foreign_map(tmp_path)
    for name, options, words in [
        ("f.jpg", {}, [".pdf, .svg or .png"]),
        ("f.pdf", {"size": (180, 120)}, ["size", "inches"]),
        ("f.pdf", {"size": (0, 3)}, ["size", "above 0"]),
        ("f.pdf", {"size": (1, 0.4), "title": "Cover"}, ["too small"]),
        ("f.png", {"dpi": 0}, ["dpi", "300"]),
        ("f.png", {"size": (10, 10), "dpi": 2400}, ["24,000 x 24,000"]),
    ]:
        with refused(*words):
            save_figure(class_map, tmp_path / name, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["theirs.tif"]


def test_a_letter_that_no_font_has_is_reported(tmp_path):
    with pytest.warns(LandclassWarning, match="no installed font"):
        save_figure(foreign_map(tmp_path), tmp_path / "f.png", title="\U000f1234", dpi=40)
