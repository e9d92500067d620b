"""Labels, and what their different spellings share."""

import re
import unicodedata
from typing import Any

#: What a truth file calls a class: an integer is its code, text its name.
Label = int | str

_STOPS = ". \u3002"
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff]"
)


def tidy_text(text: str) -> str:
    """Remove stray spaces, and the control characters that XML cannot hold."""
    text = re.sub(r"\x1b\[[\d;]*m", "", text)  # a terminal's colour codes
    return re.sub("[\x00-\x1f\x7f-\x9f\ufffe\uffff]", "", " ".join(text.split()))


def _visible(text: str) -> str:
    """Remove what has no width, such as a zero-width space, a soft hyphen or a byte-order mark."""
    if text.isascii():
        return text
    return tidy_text(_INVISIBLE.sub("", text))


def spelling(label: object) -> str:
    """Return a label without its case and stray spaces."""
    return unicodedata.normalize("NFKC", tidy_text(str(label))).casefold()


def label_key(label: object) -> str:
    """Return what all spellings of a label share.

    Case, stray spaces, invisible characters and a trailing stop do not count.

    Examples
    --------
    >>> label_key("Forest. ") == label_key("for\\u200best")
    True
    """
    key = _visible(spelling(label))
    return key.rstrip(_STOPS) or key


def as_label(value: Any) -> Label:
    """Read a whole number, however it is stored or spelt, as a code, and the rest as text.

    Examples
    --------
    >>> as_label("3.0"), as_label(" open  water")
    (3, 'open water')
    """
    text = tidy_text(str(value))
    visible = _visible(text)
    if re.fullmatch(r"-?\d{1,18}(\.0*)?", visible, re.ASCII):
        return int(visible.split(".")[0])
    return text if visible else ""
