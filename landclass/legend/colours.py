"""The colours of classes that were given none."""

import re
from collections import Counter
from collections.abc import Sequence

from landclass._util.distinct_colours import distinct_colours, has_twins
from landclass.legend.palettes import recognise

UNCLASSIFIED_COLOUR = "#1a1a1a"
#: What else a map shows: unclassified pixels, and the page where there is no data.
BACKGROUNDS = UNCLASSIFIED_COLOUR, "#ffffff"

# The first pattern that matches a name gives its colour; a later class prefers the next shade.
_CONVENTIONAL = {
    r"wetland|marsh|swamp|mangrove|\bbog|\bfen\b|peat": ["#4aa79b", "#86cfc4", "#24706a"],
    r"water|lake|river|\bsea\b|ocean|pond|reservoir|lagoon|estuar": [
        "#2b6cb0",
        "#6aaede",
        "#173f73",
    ],
    r"snow|\bice\b|glacier|cloud": ["#b4dcf5", "#b9b9dc"],
    r"shadow": ["#55556a"],
    r"burn|deforest|\bclear": ["#8a4b2a", "#c98f6b"],
    r"non.?forest": ["#d9cf9c"],
    r"shrub|scrub|heath|bush|\bmoor": ["#b3953a", "#6f7328"],
    r"forest|wood|\btree|conifer|decid|evergreen|\bpine|\boak|spruce|beech|birch": [
        "#1a6634",
        "#54a85a",
        "#8fd19a",
    ],
    r"urban|built|develop|resid|city|village|settle|industr": ["#cf2f35", "#f5a097", "#8c1d26"],
    r"road|street|asphalt|paved|concrete": ["#707078", "#a9a9b0"],
    r"crop|agri|farm|arable|field|orchard|\brice|cultivat|wheat|maize|\bcorn\b|\bsoy": [
        "#f5c431",
        "#e08a2e",
        "#f7e59a",
    ],
    r"grass|herb|pasture|meadow|savann|veget": ["#b5e08a", "#7bb545", "#d0e8a4"],
    r"bare|barren|soil|sand|sediment|rock|desert|beach": ["#cdb8a8", "#96795a", "#e6d3b3"],
}
#: What the first classes with other names prefer.
_NEUTRAL = ["#7b52ab", "#f28e2b", "#17becf", "#e377c2", "#59a14f", "#4e79a7", "#bcbd22", "#8c564b"]


def choose_colours(
    names: Sequence[str],
    given: Sequence[str | None] | None = None,
    codes: Sequence[int | None] | None = None,
) -> list[str]:
    """Give each class of a legend a colour that suits its name and is unlike the others.

    Parameters
    ----------
    names
        The classes' names.
    given
        The colour that each class must keep, or None.
    codes
        Each class's code, or None where landclass chose it. Codes help to recognise a legend
        that has a published palette.

    Examples
    --------
    >>> choose_colours(["water", "forest"], [None, "#00aa00"])
    ['#2b6cb0', '#00aa00']
    >>> choose_colours(["Tree cover", "Built-up"], codes=[10, 50])  # WorldCover
    ['#006400', '#fa0000']
    """
    settled = {at: colour for at, colour in enumerate(given or ()) if colour}
    if len(settled) == len(names):
        return list(settled.values())

    published, is_certain = recognise(names, codes or [None] * len(names))
    if is_certain or not has_twins(list((published | settled).values())):
        settled = published | settled

    preferred = _preferences(names, published)
    waiting = [at for at in preferred if at not in settled]
    chosen = distinct_colours(
        [preferred[at] for at in waiting], list(settled.values()), BACKGROUNDS
    )
    settled.update(zip(waiting, chosen))
    return [settled[at] for at in range(len(names))]


def _preferences(names: Sequence[str], published: dict[int, str]) -> dict[int, str | None]:
    """Find the preferred colour at each position, in the order in which the classes choose.

    The first class of each kind comes first, so that five forests leave water its blue.
    """
    seen: Counter[str] = Counter()
    turns, others = [], []
    for at, name in enumerate(names):
        if at in published:
            turns.append((0, at, published[at]))
        elif kind := _kind_of(name):
            shades = _CONVENTIONAL[kind]
            turns.append((seen[kind], at, shades[seen[kind] % len(shades)]))
            seen[kind] += 1
        else:
            others.append(at)
    preferred: dict[int, str | None] = {at: colour for _, at, colour in sorted(turns)}
    preferred.update(dict.fromkeys(others))
    preferred.update(zip(others, _NEUTRAL))
    return preferred


def _kind_of(name: str) -> str | None:
    """Find the first conventional pattern that a name matches."""
    name = name.lower().replace("_", " ")
    return next((pattern for pattern in _CONVENTIONAL if re.search(pattern, name)), None)
