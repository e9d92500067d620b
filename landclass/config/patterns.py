"""Finding the scenes that a pattern such as ``S2/*.tif`` stands for."""

import glob
import os
from pathlib import Path

from landclass._util.paths import is_local, locate
from landclass.outputs.overwriting import SIDECARS
from landclass.outputs.staging import read_record

_SIDECARS = *SIDECARS, ".hdr", ".qml"


def is_pattern(path: str, folder: Path = Path()) -> bool:
    """Tell whether a path has wildcards, and is not simply a file with such a name."""
    has_wildcards = is_local(path) and glob.escape(path) != path
    return has_wildcards and not os.path.exists(locate(path, folder))


def matching(pattern: str, folder: Path = Path()) -> list[str]:
    """List what a pattern matches in `folder`, but for sidecars and landclass's own results."""
    pattern = os.path.expanduser(pattern)
    if os.path.isabs(pattern):  # a folder that exists is meant as it is, even with [] in its name
        top = next((parent for parent in Path(pattern).parents if os.path.isdir(parent)), None)
        if top is not None:
            pattern = os.path.join(glob.escape(str(top)), Path(pattern).relative_to(top))
    found = sorted(glob.glob(pattern, root_dir=folder, recursive=True))
    return [
        path for path in found if not path.endswith(_SIDECARS) and not _is_result(folder / path)
    ]


def _is_result(path: Path) -> bool:
    return path.name in (read_record(path.parent) or {}).get("files", ())
