"""Reading colours."""

import re

lazy from matplotlib.colors import to_hex

from landclass.errors import InputError


def rgb(colour: str) -> tuple[int, int, int]:
    """Split ``#rrggbb`` into red, green and blue, each from 0 to 255."""
    red, green, blue = bytes.fromhex(colour[1:])
    return red, green, blue


def parse_colour(text: str) -> str:
    """Return ``#rrggbb`` for that form, its short form or a CSS colour name."""
    if re.fullmatch(r"#?[0-9a-fA-F]{6}", text):
        return "#" + text.removeprefix("#").lower()
    try:
        if re.fullmatch(r"#[0-9a-fA-F]{3}|[A-Za-z ]{3,}", text):
            return to_hex(text.lower().replace(" ", ""))
    except ValueError:
        pass
    raise InputError(f"'{text}' is not a colour. Write \"#2b6cb0\", in quotes, or a name: teal.")
