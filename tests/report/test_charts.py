"""Charts name their classes whole, and no text meets another or leaves the picture."""

import datetime
from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextPath, text_to_path
from matplotlib.transforms import Bbox

from landclass.legend import Legend, MapClass
from landclass.report import line_charts, residuals, spectra
from landclass.report.change_flow import flow_diagram
from landclass.report.class_marks import class_marks
from landclass.report.labelling import text_width, wrapped
from landclass.report.profiles import profiles

LONG = "Land principally occupied by agriculture, with significant areas of natural vegetation"
FEATURES = ["blue", "green", "red", "mean of near infrared within 5 pixels", "swir1", "swir2"]


def names_of(count):
    return [f"{LONG[: 86 if at % 3 == 0 else 16]} {at:02}" for at in range(count)]


def synthetic_groups(count):
    """Classes that are all but the same, so that their names compete for one place."""
    chance = np.random.default_rng(count)
    legend = Legend.from_labels(names_of(count))
    return [(item, chance.normal(1000, 100, (50, len(FEATURES)))) for item in legend]


@pytest.fixture(autouse=True)
def texts_instead_of_pictures(monkeypatch):
    """Make each chart check its layout, and return its texts."""

    def checked_texts(figure, dpi=None):
        FigureCanvasAgg(figure).draw()
        texts = []
        for axes in figure.axes:
            texts += [*axes.texts, axes.xaxis.label, axes.yaxis.label]
            if axes.axison:
                low, high = sorted(axes.get_xlim())
                texts += [x for x in axes.get_xticklabels() if low <= x.get_position()[0] <= high]
        boxes = [(text.get_text(), text.get_window_extent()) for text in texts if text.get_text()]
        assert_apart(boxes, figure.bbox)
        return [" ".join(text.split()) for text, _ in boxes]

    for module in line_charts, spectra, residuals:
        monkeypatch.setattr(module, "encode", checked_texts)


def assert_apart(boxes, frame):
    for text, box in boxes:
        assert frame.padded(0.5).count_contains(box.corners()) == 4, text
    for (first, one), (second, other) in combinations(boxes, 2):
        assert not one.overlaps(other), (first, second)


@pytest.mark.parametrize("count", [2, 8, 12, 40])
def test_signatures_name_every_class(count):
    assert set(names_of(count)) <= set(spectra.signatures(synthetic_groups(count), FEATURES))


@pytest.mark.parametrize("count", [2, 12])
def test_profiles_name_every_class_even_at_uneven_dates(count):
    starts = [
        datetime.date(2020, 1, 1) + datetime.timedelta(day) for day in (0, 5, 10, 90, 95, 300)
    ]
    features = [f"t{period}.ndvi" for period in range(1, 7)]
    [(_, texts)] = profiles(synthetic_groups(count), features, starts)
    assert {*names_of(count), "1 Jan 2020"} <= set(texts)


@pytest.mark.parametrize("count", [2, 8])
def test_histograms_and_feature_space_name_every_class(count):
    groups, expected = synthetic_groups(count), {*names_of(count), FEATURES[3]}
    assert expected <= set(spectra.histogram(groups, 3, FEATURES[3]))
    assert expected <= set(spectra.scatter(groups, (2, 3), FEATURES[2:4]))


def test_each_name_is_joined_to_its_own_line(monkeypatch):
    monkeypatch.setattr(line_charts, "encode", lambda figure, dpi: figure.axes[0])
    levels = {"a": 2, "b": 3, "c": 1}
    groups = [(item, np.full((5, 2), levels[item.name])) for item in Legend.from_labels(levels)]
    axes = spectra.signatures(groups, ["red", "nir"])
    leaders = [line.get_xydata() for line in axes.lines if len(line.get_xydata()) == 3]
    starts = {path[-1, 1]: axes.transLimits.inverted().transform(path[0])[1] for path in leaders}
    named = [text for text in axes.texts if text.get_text() in levels]
    found = {text.get_text(): starts[text.get_position()[1]] for text in named}
    assert found == pytest.approx(levels)


def test_twin_colours_differ_in_dashes_and_markers():
    colours = "#80ff00", "#0064c8", "#4dff00"  # CORINE's broad-leaved and mixed forest, and a blue
    first, blue, twin = class_marks([MapClass(1, "", colour) for colour in colours])
    assert first.dashes == blue.dashes != twin.dashes
    assert len({first.marker, blue.marker, twin.marker}) == 3


def test_a_blunder_in_a_crowd_of_control_points_is_named():
    points = [
        {
            "name": f"church tower at the crossing {at} (line {at})",
            "column": 400 + at,
            "row": 200 + at,
            "residual": (1 / (at + 1), 0),
            "blunder": at == 11,
        }
        for at in range(12)
    ]
    fit = {"points": points, "order": 1, "verified": True}
    assert "church tower at the crossing 11" in residuals.residual_picture(fit, (500, 900))


@pytest.mark.parametrize("count", [2, 12, 40])
def test_a_flow_diagram_names_even_its_thinnest_bars(count):
    matrix = np.eye(count) + 0.01
    matrix[0, 0] = 1e6
    flow = flow_diagram([matrix], names_of(count), [LONG, "2020"])
    assert [" ".join(name.lines) for name in flow.names] == names_of(count) * 2
    boxes = []
    for name in flow.names + flow.titles:
        paths = [TextPath((0, 0), line, flow.font_size) for line in name.lines]
        width = max(path.vertices[:, 0].max() for path in paths)
        left = name.x - width * {"start": 0, "middle": 0.5, "end": 1}[name.anchor]
        top, height = name.y - 0.85 * flow.font_size, flow.line_height * len(name.lines)
        boxes.append((name.lines, Bbox.from_bounds(left, top, width, height)))
    assert_apart(boxes, Bbox([[0, -flow.head], [flow.width, flow.height]]))


def test_a_class_of_the_middle_map_alone_is_named():
    to_flood = np.array([[5, 5], [0, 0]])
    flow = flow_diagram([to_flood, to_flood.T], ["crop", "flood"], ["May", "June", "July"])
    assert [name.lines for name in flow.names] == [["crop"], ["flood"], ["crop"]]


@pytest.mark.parametrize("name", ["W" * 50, "常绿阔叶林" * 9, "a_long_name_" * 6, LONG])
def test_wrapping_loses_no_letter(name):
    lines = wrapped(name, 12)
    assert "".join(lines).replace(" ", "") == name.replace(" ", "")
    assert max(map(text_width, lines)) <= 12


@pytest.mark.parametrize("name", ["cover <10%", "</script><b>=1+1", "OAK & ASH ≥ 5 m", "Water"])
def test_the_width_of_a_name_is_not_underestimated(name):
    font = FontProperties(family="DejaVu Sans", size=100)  # the widest of the usual fonts
    width, _, _ = text_to_path.get_text_width_height_descent(name, font, ismath=False)
    assert text_width(name) >= 0.98 * width / 100
