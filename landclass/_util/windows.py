"""Where Windows differs in names: those that files may have, and those typed in a shell."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from landclass.errors import InputError

ON_WINDOWS = os.name == "nt"

_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com[1-9¹²³]|lpt[1-9¹²³]) *(\.|$)")
_FORBIDDEN = re.compile(r'[<>:"|?*\x00-\x1f]')
_NEEDS_NO_QUOTES = re.compile(r"[\w.:/\\-]+")


def require_possible_name(path: Path) -> None:
    """On Windows, refuse an output that would go to a device, a hidden stream or another name."""
    if not ON_WINDOWS:
        return
    for name in path.parts:
        if name in (path.anchor, ".."):
            continue
        if _DEVICE.match(name):
            cause = "Windows reserves it for a device"
        elif forbidden := _FORBIDDEN.search(name):
            cause = f"Windows forbids {forbidden[0]!r} in names"
        elif name.endswith((".", " ")):
            cause = "Windows drops a dot or space at the end"
        else:
            continue
        raise InputError(f"{path}: '{name}' cannot be a name, since {cause}. Choose another name.")


def command_line(words: Sequence[str]) -> str:
    """Join words into a command for this system's shell. cmd knows only double quotes."""
    if not ON_WINDOWS:
        return shlex.join(words)
    return " ".join(word if _NEEDS_NO_QUOTES.fullmatch(word) else f'"{word}"' for word in words)
