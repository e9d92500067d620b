"""Paths as users write them: relative, remote, or GDAL's connection strings."""

import os
import re
from pathlib import Path
from typing import Any


def is_remote(path: str) -> bool:
    return bool(re.match(r"(/vsi\w+/)*(https?|ftp|s3|gs|az)://|/vsi(s3|gs|az|curl)", path))


def is_local(path: str) -> bool:
    """False for a URL, a /vsi path, or a form such as ``NETCDF:file.nc:band``."""
    return not re.match(r"/vsi|[A-Za-z][\w+]+://|[A-Z][A-Z0-9_]{2,}:", path)


def locate(path: str | os.PathLike[str], folder: Path) -> str:
    text = os.fspath(path)
    if not is_local(text):
        return text
    found = os.path.join(folder, os.path.expanduser(text))
    if "\\" in text and not os.path.exists(found):  # typed on Windows
        found = found.replace("\\", "/")
    # Only the system knows where ".." leads from a linked folder.
    short = os.path.abspath(found)
    return short if os.path.realpath(short) == os.path.realpath(found) else os.path.realpath(found)


def stem(path: str) -> str:
    """A file's name without folders, query string or extensions such as .tar.gz."""
    parts = re.split(r"[/\\]", (path.split("?")[0] if is_remote(path) else path).rstrip("/\\"))
    # Every Sentinel-2 product has these files, so its folder names it.
    name = (
        parts[-2]
        if len(parts) > 1 and re.match(r"MTD_MSIL|manifest\.safe", parts[-1])
        else parts[-1]
    )
    return re.sub(r"(?i)(?<=.)(_MTL|\.SAFE|\.tar)?\.[a-z]\w{1,4}$", "", name)


def relative_to(folder: Path, value: Any) -> Any:
    """Nested values with every absolute local path given from `folder`."""
    if isinstance(value, dict):
        return {key: relative_to(folder, item) for key, item in value.items()}
    if isinstance(value, list):
        return [relative_to(folder, item) for item in value]
    if (
        isinstance(value, str)
        and is_local(value)
        and Path(value).anchor == folder.absolute().anchor
    ):
        return Path(os.path.relpath(value, folder)).as_posix()
    return value
