"""Outputs that another program has open, which Windows lets nobody replace."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

from landclass.errors import InputError

_PAUSES = 0.02, 0.1, 0.4  # seconds


class FileInUse(InputError):
    """An output cannot be replaced until another program closes it."""

    @classmethod
    def at(cls, path: Path) -> FileInUse:
        """Make the refusal for the file at `path`."""
        return cls(
            f"{path}: cannot be replaced, because it is open in another program or protected. "
            "Close the file there (in QGIS, remove its layer), and run again. "
            "The last result is untouched."
        )


def require_closed(paths: Iterable[Path]) -> None:
    """Refuse if any of these files exists and could not be replaced now."""
    for path in sorted(paths):
        if path.is_file():
            try:
                # This changes nothing, but Windows refuses it as it would any other move.
                os.rename(path, path)
            except PermissionError:
                raise FileInUse.at(path) from None
            except OSError:
                continue  # writing will name any other obstacle


def move(source: Path, target: Path) -> None:
    """Move a file or folder, with a short wait for a virus scanner that is reading it."""
    for pause in _PAUSES:
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(pause)
    return os.replace(source, target)
