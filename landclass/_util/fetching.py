"""Fetching a small file with the GDAL library that rasterio has loaded.

rasterio reads rasters only. Calling the same library gives a STAC item the headers, credentials
and proxy that its assets get.
"""

import ctypes
import sys
from functools import cache
from pathlib import Path
from typing import Any

import rasterio
import rasterio.shutil
from rasterio.env import ensure_env_with_credentials

_BUCKETS = {"s3": "/vsis3/", "gs": "/vsigs/", "az": "/vsiaz/"}


class _HttpResult(ctypes.Structure):
    """The first fields of GDAL's CPLHTTPResult."""

    _fields_ = (
        ("status", ctypes.c_int),
        ("content_type", ctypes.c_char_p),
        ("error", ctypes.c_char_p),
        ("length", ctypes.c_int),
        ("allocated", ctypes.c_int),
        ("data", ctypes.c_void_p),
    )


@cache
def _gdal() -> Any:
    # A look-up in one of rasterio's extensions also searches the libraries that it links to.
    library = rasterio.shutil.__file__
    if sys.platform == "win32":  # but not here: take the wheel's copy, or else conda's
        bundled = Path(rasterio.__file__).parent.with_suffix(".libs").glob("gdal*.dll")
        library = str(next(bundled, "gdal.dll"))
    gdal = ctypes.CDLL(library)
    gdal.CPLHTTPFetch.restype = ctypes.POINTER(_HttpResult)
    gdal.VSIGetLastErrorMsg.restype = ctypes.c_char_p
    return gdal


@ensure_env_with_credentials
def fetch(address: str, max_bytes: int) -> bytes:
    """Read the whole file at a URL, in a bucket or at a /vsi path, or raise an `OSError`."""
    scheme, _, rest = address.removeprefix("/vsicurl/").partition("://")
    if scheme in ("http", "https", "ftp"):
        return _get(f"{scheme}://{rest}", max_bytes)
    if scheme in _BUCKETS:
        return _read(_BUCKETS[scheme] + rest, max_bytes)
    return _read(address, max_bytes)


def _get(url: str, max_bytes: int) -> bytes:
    """Make one plain request, since a catalogue's API serves no byte ranges."""
    gdal = _gdal()
    options = [f"MAX_FILE_SIZE={max_bytes}".encode()]
    headers = rasterio.env.get_gdal_config("GDAL_HTTP_HEADERS", normalize=False)
    if headers:
        options.append(f"HEADERS={headers}".encode())
    ended_by_null = (ctypes.c_char_p * (len(options) + 1))(*options)
    pointer = gdal.CPLHTTPFetch(url.encode(), ended_by_null)
    if not pointer:
        raise OSError("no reply")
    try:
        result = pointer.contents
        if result.status or result.error:
            raise OSError((result.error or b"no reply").decode(errors="replace"))
        return ctypes.string_at(result.data, result.length)
    finally:
        gdal.CPLHTTPDestroyResult(pointer)


def _read(path: str, max_bytes: int) -> bytes:
    gdal = _gdal()
    data, size = ctypes.c_void_p(), ctypes.c_uint64()
    gdal.VSIErrorReset()
    limit = ctypes.c_int64(max_bytes)
    if not gdal.VSIIngestFile(None, path.encode(), ctypes.byref(data), ctypes.byref(size), limit):
        cause = gdal.VSIGetLastErrorMsg().decode(errors="replace")
        raise OSError(cause or "it is missing, refused or too large")
    try:
        return ctypes.string_at(data, size.value)
    finally:
        gdal.VSIFree(data)
