"""Paths as users write them: relative, remote, or GDAL's connection strings."""

import os
import re
from pathlib import Path
from typing import Any


def is_remote(path: str) -> bool:
    """Tell whether a path is read over a network.

    Examples
    --------
    >>> is_remote("s3://bucket/scene.tif"), is_remote("/vsizip/scenes.zip/a.tif")
    (True, False)
    """
    return bool(re.match(r"(/vsi\w+/)*(https?|ftp|s3|gs|az)://|/vsi(s3|gs|az|curl)", path))


def is_local(path: str) -> bool:
    """Tell whether a path is an ordinary one: no URL, /vsi path or ``NETCDF:file.nc:band``."""
    return not re.match(r"/vsi|[A-Za-z][\w+]+://|[A-Z][A-Z0-9_]{2,}:", path)


def locate(path: str | os.PathLike[str], folder: Path) -> str:
    """Make a local path absolute, counting from `folder`. Any other is returned as it is."""
    text = os.fspath(path)
    if not is_local(text):
        return text
    found = os.path.join(folder, os.path.expanduser(text))
    if "\\" in text and not os.path.exists(found):  # typed on Windows
        found = found.replace("\\", "/")
    # Only the system knows where ".." leads from a linked folder.
    short = os.path.abspath(found)
    if os.path.realpath(short) == os.path.realpath(found):
        return short
    return os.path.realpath(found)


def stem(path: str) -> str:
    """Return a file's name without folders, query string or extensions.

    Examples
    --------
    >>> stem("downloads/LC08_2020.tar.gz"), stem("S2A_2020.SAFE/MTD_MSIL2A.xml")
    ('LC08_2020', 'S2A_2020')
    """
    if is_remote(path):
        path = path.split("?")[0]
    *folders, name = re.split(r"[/\\]", path.rstrip("/\\"))
    # Every Sentinel-2 product has these files, so its folder names it.
    if folders and re.match(r"MTD_MSIL|manifest\.safe", name):
        name = folders[-1]
    return re.sub(r"(?i)(?<=.)(_MTL|\.SAFE|\.tar)?\.[a-z]\w{1,4}$", "", name)


def relative_to(folder: Path, value: Any) -> Any:
    """Copy nested lists and dicts, with every absolute local path given from `folder`."""
    if isinstance(value, dict):
        return {key: relative_to(folder, item) for key, item in value.items()}
    if isinstance(value, list):
        return [relative_to(folder, item) for item in value]
    if not isinstance(value, str) or not is_local(value):
        return value
    if Path(value).anchor != folder.absolute().anchor:  # relative already, or on another drive
        return value
    return Path(os.path.relpath(value, folder)).as_posix()
