"""Reading colours, and choosing them for classes that have none."""

import colorsys
import itertools
import re
from collections.abc import Collection, Iterator

from landclass.errors import InputError

# The first pattern that matches a name gives its colour; a later class takes the next shade.
_CONVENTIONAL = {
    r"wetland|marsh|swamp|mangrove|\bbog|\bfen\b": ["#4aa79b", "#86cfc4", "#24706a"],
    r"water|lake|river|\bsea\b|ocean|pond|reservoir": ["#2b6cb0", "#6aaede", "#173f73"],
    r"snow|\bice\b|glacier|cloud": ["#e8f1f8", "#c3d4e3"],
    r"shadow": ["#454552"],
    r"burn|deforest|clear": ["#8a4b2a", "#c98f6b"],
    r"non.?forest": ["#d9cf9c"],
    r"shrub|scrub|heath|bush": ["#9a9a3c", "#6f7328"],
    r"forest|wood|tree|conifer|decid|evergreen|pine|\boak": ["#1f7a3a", "#54a85a", "#0e4a24"],
    r"urban|built|develop|resid|city|village|settle|industr": ["#d03a34", "#f08c82", "#8c1d26"],
    r"road|asphalt|paved|concrete": ["#707078", "#a9a9b0"],
    r"crop|agri|farm|arable|field|orchard|rice": ["#eec643", "#e69a2e", "#f7e59a"],
    r"grass|herb|pasture|meadow|savann|veget": ["#a8d66f", "#d0e8a4", "#7bb545"],
    r"bare|barren|soil|sand|sediment|rock|desert|beach": ["#c9a87c", "#96795a", "#e6d3b3"],
}
_DISTINCT = ["#7b52ab", "#f28e2b", "#17becf", "#e377c2", "#59a14f", "#4e79a7", "#bcbd22", "#8c564b"]
_GOLDEN_ANGLE = 0.381966  # of a turn: steps of it keep hues far apart


def rgb(colour: str) -> tuple[int, int, int]:
    """Split ``#rrggbb`` into red, green and blue, each from 0 to 255."""
    red, green, blue = bytes.fromhex(colour[1:])
    return red, green, blue


def parse_colour(text: str) -> str:
    """Return ``#rrggbb`` for that form, its short form or a CSS colour name."""
    if re.fullmatch(r"#?[0-9a-fA-F]{6}", text):
        return "#" + text.removeprefix("#").lower()
    from matplotlib.colors import to_hex

    try:
        if re.fullmatch(r"#[0-9a-fA-F]{3}|[A-Za-z ]{3,}", text):
            return to_hex(text.lower().replace(" ", ""))
    except ValueError:
        pass
    raise InputError(f"'{text}' is not a colour. Write \"#2b6cb0\", in quotes, or a name: teal.")


def pick_colour(name: str, used: Collection[str]) -> str:
    """Choose a colour that is not in `used`: the conventional one for a class's name, if any."""
    candidates = itertools.chain(_conventional_shades(name), _DISTINCT, _endless_colours())
    return next(colour for colour in candidates if colour not in used)


def _conventional_shades(name: str) -> list[str]:
    for pattern, shades in _CONVENTIONAL.items():
        if re.search(pattern, name, re.IGNORECASE):
            return shades
    return []


def _endless_colours() -> Iterator[str]:
    for step in itertools.count():
        hue = step * _GOLDEN_ANGLE % 1
        saturation = 0.4 + 0.25 * (step % 3)
        brightness = 0.95 - 0.17 * (step // 3 % 3)
        channels = colorsys.hsv_to_rgb(hue, saturation, brightness)
        yield "#" + bytes(round(255 * channel) for channel in channels).hex()
