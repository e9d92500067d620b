"""Default colours, measured with scikit-image, and the published palettes."""

import csv
import random
from pathlib import Path

import numpy as np
import pytest
from skimage.color import deltaE_ciede2000, rgb2lab, xyz2lab
from skimage.color.colorconv import xyz_from_rgb

import landclass.legend
from landclass._util.colour_distance import ciede2000, to_lab
from landclass.legend import UNCLASSIFIED_COLOUR, ClassSettings, Legend, MapClass, rgb
from landclass.maps.change.classes import match_classes
from landclass.maps.change.transitions import plan_transitions
from landclass.workflow.clustering import _legend as cluster_legend

BACKGROUNDS = [UNCLASSIFIED_COLOUR, "#ffffff"]
# Machado, Oliveira and Fernandes (2009), at severities 1 and 0.5.
DEUTERANOPIA = [
    [0.367322, 0.860646, -0.227968],
    [0.280085, 0.672501, 0.047413],
    [-0.011820, 0.042940, 0.968881],
]
DEUTERANOMALY = [
    [0.547494, 0.607765, -0.155259],
    [0.181692, 0.781742, 0.036566],
    [-0.010410, 0.027275, 0.983136],
]
KINDS = [
    "forest",
    "water",
    "urban",
    "crop",
    "grass",
    "bare",
    "shrub",
    "wetland",
    "snow",
    "road",
    "burn",
    "shadow",
    "other",
]
TWELVE_OF_CORINE = [
    "Continuous urban fabric",
    "Discontinuous urban fabric",
    "Non-irrigated arable land",
    "Pastures",
    "Complex cultivation patterns",
    "Broad-leaved forest",
    "Coniferous forest",
    "Mixed forest",
    "Natural grasslands",
    "Transitional woodland-shrub",
    "Inland marshes",
    "Water bodies",
]


def lab_of(colours, vision=None):
    values = np.array([rgb(colour) for colour in colours]) / 255
    if vision is None:
        return rgb2lab(values)
    linear = np.where(values > 0.04045, ((values + 0.055) / 1.055) ** 2.4, values / 12.92)
    return xyz2lab((linear @ np.transpose(vision)).clip(0, 1) @ xyz_from_rgb.T)


def least_distance(chosen, fixed=(), vision=None):
    """Of any chosen colour from any other colour."""
    lab = lab_of([*chosen, *fixed, *BACKGROUNDS], vision)
    first, second = np.triu_indices(len(lab), 1)
    distances = deltaE_ciede2000(lab[first], lab[second])
    return distances[first < len(chosen)].min()


def assert_distinct(chosen, fixed=()):
    is_few = len(chosen) + len(fixed) <= 12
    assert least_distance(chosen, fixed) >= (15 if is_few else 10)
    if is_few:
        assert least_distance(chosen, fixed, DEUTERANOPIA) >= 10
        assert least_distance(chosen, fixed, DEUTERANOMALY) >= 9


def colours_of(legend):
    return [item.colour for item in legend]


def by_name(names, settings=None):
    return {item.name: item.colour for item in Legend.from_labels(names, settings)}


def coded(names):
    settings = {name: ClassSettings(code) for code, name in names.items()}
    return colours_of(Legend.from_labels(names, settings))


def published(legend):
    path = Path(landclass.legend.__file__).with_name("palettes.csv")
    rows = csv.DictReader(path.read_text(encoding="utf-8").splitlines())
    return [row for row in rows if row["legend"] == legend]


def test_distances_equal_scikit_images():
    first, second = np.random.default_rng(0).integers(0, 256, (2, 3, 5000))
    expected = deltaE_ciede2000(rgb2lab(first.T / 255), rgb2lab(second.T / 255))
    np.testing.assert_allclose(ciede2000(to_lab(first), to_lab(second)), expected, atol=0.002)


@pytest.mark.parametrize("count", [2, 3, 5, 8, 12, 13, 25, 40])
def test_colours_keep_their_distance_whatever_the_names_and_the_users_colours(count):
    chance = random.Random(count)
    for _ in range(15):
        kinds = chance.sample(KINDS, chance.choice([1, 2, 5, 13]))
        names = [f"{chance.choice(kinds)} {at}" for at in range(count)]
        own = chance.sample(names, chance.choice([0, 1, count // 2]))
        fixed = {name: "#" + chance.randbytes(3).hex() for name in own}
        colours = by_name(names, {name: ClassSettings(colour=fixed[name]) for name in own})
        assert fixed.items() <= colours.items()
        assert_distinct([colours[name] for name in names if name not in own], fixed.values())


@pytest.mark.parametrize(("count", "distance"), [(100, 7), (300, 5), (1000, 3)])
def test_hundreds_of_classes_still_differ(count, distance):
    names = [f"{KINDS[at % len(KINDS)]} {at}" for at in range(count)]
    assert least_distance(list(by_name(names).values())) >= distance


def test_five_forests_are_green_and_leave_the_others_their_colours():
    forests = [f"{kind} forest" for kind in ("oak", "pine", "mixed", "young", "old")]
    colours = by_name([*forests, "water", "urban"])
    assert_distinct(list(colours.values()))
    strongest = {name: np.argmax(rgb(colour)) for name, colour in colours.items()}
    assert strongest == dict.fromkeys(forests, 1) | {"urban": 0, "water": 2}


def test_some_of_corines_names_keep_its_colours_only_where_they_differ():
    colours = by_name(TWELVE_OF_CORINE)
    assert_distinct(list(colours.values()))
    assert colours["Broad-leaved forest"] == "#80ff00" and colours["Mixed forest"] != "#4dff00"
    unlike = ["Coniferous forest", "Water courses", "Vineyards"]
    assert list(by_name(unlike).values()) == ["#00a600", "#e68000", "#00ccf2"]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ({311: "Broad-leaved forest", 313: "Mixed forest"}, "80ff00 4dff00"),
        (
            {23: "broadleaved forests", 25: "MIXED_FOREST", 44: "Sea & ocean"},
            "80ff00 4dff00 e6f2ff",
        ),
        ({1: "3.1.1 Broad-leaved forest", 2: "313 - Mixed forest"}, "80ff00 4dff00"),
        ({c: str(c) for c in (112, 211, 311, 313, 512)}, "ff0000 ffffa8 80ff00 4dff00 80f2e6"),
        ({11: "Urban fabric", 31: "Forests"}, "e6004d 80ff00"),
        ({1: "Artificial surfaces", 5: "Water bodies"}, "e6004d 00ccf2"),
        ({11: "Open Water", 43: "Mixed Forest", 81: "Hay/Pasture"}, "466b9f b5c58f dcd939"),
        ({c: str(c) for c in (11, 21, 41, 82, 90)}, "466b9f dec5c5 68ab5f ab6c28 b8d9eb"),
        ({10: "Tree cover", 40: "Cropland", 70: "Snow and Ice"}, "006400 f096ff f0f0f0"),
    ],
)
def test_published_legends_get_their_palettes(names, expected):
    assert coded(names) == ["#" + colour for colour in expected.split()]


@pytest.mark.parametrize(
    ("legend", "count"),
    [("CORINE 3", 44), ("CORINE 2", 15), ("CORINE 1", 5), ("NLCD", 20), ("WorldCover", 11)],
)
def test_a_whole_legend_is_known_by_its_names_alone(legend, count):
    expected = {row["names"].split("|")[0]: row["colour"] for row in published(legend)}
    assert len(expected) == count
    assert by_name(expected) == expected


@pytest.mark.parametrize(
    "names",
    [
        {1: "water"},
        {11: "Open water", 12: "rock"},
        {10: "forest", 20: "water", 30: "urban"},
        {10: "Tree cover", 20: "water", 30: "urban", 40: "Cropland"},
        {1: "Cropland", 2: "Grassland", 3: "Built-up"},
        {111: "apples", 112: "pears", 211: "plums", 311: "figs", 312: "limes"},
        {code: str(code) for code in range(10, 70, 10)},
        {code: str(code) for code in range(1, 45)},
        {code: str(code) for code in (11, 12, 21, 22, 31)},
    ],
)
def test_a_coincidence_is_no_published_legend(names):
    rows = [row for name in ("CORINE 3", "NLCD", "WorldCover") for row in published(name)]
    assert not set(coded(names)) & {row["colour"] for row in rows}


def test_a_published_legend_takes_a_users_colour_and_a_further_class():
    codes = {"Tree cover": 10, "Grassland": 30, "Cropland": 40, "pine": 200}
    settings = {name: ClassSettings(code) for name, code in codes.items()}
    settings["Cropland"] = ClassSettings(40, "#123456")
    *others, pine = colours_of(Legend.from_labels(codes, settings))
    assert others == ["#006400", "#ffff4c", "#123456"]
    assert_distinct([pine], others)


def test_a_stored_legend_keeps_its_twins():
    twins = Legend.of([MapClass(1, "Tree cover", "#4aa79b"), MapClass(2, "marsh", "#4aa79c")])
    assert Legend.from_dict(twins.to_dict()) == twins
    assert match_classes([twins, twins], ["a", "b"]).legend == twins


def test_a_later_maps_class_whose_colour_is_taken_gets_a_distinct_one():
    before = Legend.from_labels(["oak", "water"])
    after = Legend.from_labels(["pine", "water"], {"pine": ClassSettings(7)})
    *kept, pine = colours_of(match_classes([before, after], ["a", "b"]).legend)
    assert kept == colours_of(before)
    assert_distinct([pine], kept)


@pytest.mark.parametrize("count", [2, 12, 40])
def test_clusters_keep_their_distance(count):
    assert_distinct(colours_of(cluster_legend(count)))


@pytest.mark.parametrize(
    ("count", "groups"),
    [(2, []), (3, []), (6, []), (12, []), (6, ["loss=forest>*", "new=*>urban"])],
)
def test_a_change_map_keeps_its_distance_and_its_stable_ground_is_palest(count, groups):
    transitions = plan_transitions(Legend.from_labels(KINDS[:count]), groups)
    pixels = np.eye(count)
    pixels[:2] = 1
    legend = transitions.legend(pixels if count == 12 else np.ones((count, count)))
    assert_distinct(colours_of(legend))
    lightness = lab_of(colours_of(legend))[:, 0]
    is_stable = np.array([name.startswith("stable") for name in legend.names])
    assert lightness[is_stable].min() > lightness[~is_stable].max()


def test_a_transition_has_one_colour_whichever_others_occur():
    transitions = plan_transitions(Legend.from_labels(KINDS[:4]))
    every = set(transitions.legend(np.ones((4, 4))))
    assert set(transitions.legend(np.tri(4))) < every
