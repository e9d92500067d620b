"""Reading over a network, where a first failure need not be the last word."""

import re
import time
from collections.abc import Callable
from typing import Any

from landclass._util.environment import gdal_env, unless_set
from landclass._util.gdal import quiet_gdal
from landclass.errors import InputError
lazy from landclass._util.fetching import fetch

_PAUSES = 0.2, 1, 3  # seconds
NO_SIDECARS = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"}
_GDAL_OPTIONS: dict[str, Any] = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",  # ask for each sidecar, and never list a folder
    # GDAL takes a sidecar for absent if the server is busy.
    "GDAL_HTTP_MAX_RETRY": 2,
    "GDAL_HTTP_RETRY_DELAY": 0.1,
    "GDAL_HTTP_CONNECTTIMEOUT": 30,
    "GDAL_HTTP_LOW_SPEED_TIME": 60,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
    "GDAL_HTTP_MULTIRANGE": "SERIAL",
    "CPL_VSIL_CURL_NON_CACHED": "/vsi",  # or a retry would get the same broken reply again
}
REMEDY = "Check the address, its signature or credentials, and the connection."
# HTTP statuses that no retry mends, as GDAL words them
_REFUSED = re.compile(r"code ?: (401|403|404)|AccessDenied|Access Denied|NoSuchKey")


def retried[Result](attempt: Callable[[], Result]) -> Result:
    """Call `attempt`, and again after growing pauses while it raises a passing `InputError`."""
    for pause in _PAUSES:
        try:
            return attempt()
        except InputError as error:
            if _REFUSED.search(str(error)):
                raise
            time.sleep(pause)
    return attempt()


def remote_options(path: str) -> dict[str, Any]:
    """Choose GDAL's options for a remote file, as far as the user has not."""
    if "?" in path:  # a signature holds for one file only
        return unless_set(_GDAL_OPTIONS | NO_SIDECARS)
    return unless_set(_GDAL_OPTIONS)


def download(address: str, max_bytes: int) -> bytes:
    """Fetch a small file through GDAL, with the settings that a raster there would get."""

    def attempt() -> bytes:
        try:
            with quiet_gdal(), gdal_env(remote_options(address)):
                return bytes(fetch(address, max_bytes))
        except OSError as error:
            raise InputError(f"{address}: cannot be fetched ({error}). {REMEDY}") from None

    return retried(attempt)
