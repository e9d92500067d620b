"""Paths as users write them: relative, remote, or GDAL's connection strings."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

# Part of a file, as GDAL or rasterio names it: a driver, the file, and the part.
_SUBDATASET = re.compile(
    r"(?i)(?P<driver>netcdf|hdf5|zarr|gpkg|sentinel2_\w+|hdf4_\w+:\w+|(gtiff_dir|nitf_im):\d+):"
    r'(?P<file>"[^"]+"|(?!/vsi|(https?|ftp|s3|gs|az)://)([a-z]:[/\\])?[^:"]+)(?P<part>:.*)?'
)
_QUOTING_DRIVERS = "NETCDF", "HDF", "ZARR"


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
    if _SUBDATASET.fullmatch(path):
        return False
    return not re.match(r"/vsi|[A-Za-z][\w+]+://|[A-Z][A-Z0-9_]{2,}:", path)


def from_file_url(path: str) -> str:
    """Turn a ``file://`` link into a path. Anything else is returned as it is.

    Examples
    --------
    >>> from_file_url("file:///C:/my%20scenes/red.tif"), from_file_url("file://localhost/red.tif")
    ('C:/my scenes/red.tif', '/red.tif')
    """
    link = re.fullmatch(r"(?i)file://(?:localhost(?=/))?(?:/(?=[a-z]:))?(.*)", path)
    if link is None:
        return path
    if os.path.exists(link[1]):  # many programs write the path without escaping it
        return link[1]
    local = unquote(link[1])
    names_host = re.match(r"[\w-][\w.-]*/", local)
    return f"//{local}" if names_host and os.name == "nt" else local


def _with_file(subdataset: re.Match[str], file: str) -> str:
    """Name the same part of another file."""
    driver = subdataset["driver"].upper()
    if driver.startswith(_QUOTING_DRIVERS) or subdataset["file"].startswith('"'):
        file = f'"{file}"'
    return f"{driver}:{file}{subdataset['part'] or ''}"


def locate(path: str | os.PathLike[str], folder: Path) -> str:
    """Make a local path, or the file in a subdataset's name, absolute, counting from `folder`.

    Any other path is returned as it is.
    """
    text = from_file_url(os.fspath(path))
    if subdataset := _SUBDATASET.fullmatch(text):
        return _with_file(subdataset, locate(subdataset["file"].strip('"'), folder))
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
    if subdataset := _SUBDATASET.fullmatch(path):
        words = re.findall(r"\w+", subdataset["part"] or "")
        return "_".join([stem(subdataset["file"].strip('"')), *words])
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
    if isinstance(value, str) and (subdataset := _SUBDATASET.fullmatch(value)):
        return _with_file(subdataset, relative_to(folder, subdataset["file"].strip('"')))
    if not isinstance(value, str) or not is_local(value):
        return value
    if Path(value).anchor != folder.absolute().anchor:  # relative already, or on another drive
        return value
    return Path(os.path.relpath(value, folder)).as_posix()


def with_paths_from(folder: Path, text: str) -> str:
    """Give the absolute paths in a message from `folder`, if they share more than its root."""
    folder = Path(os.path.abspath(folder))
    for steps, shared in enumerate([folder, *folder.parents][:-1]):
        start = r"(?<![\w./\\-])" + re.escape(f"{shared}{os.sep}")
        text = re.sub(start, "../" * steps, text)
    return text
