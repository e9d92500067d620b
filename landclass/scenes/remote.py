"""Reading over a network, where a first failure need not be the last word."""

import re
import time
from collections.abc import Callable
from typing import TypeVar

from landclass.errors import InputError

Result = TypeVar("Result")

_PAUSES = 0.2, 1, 3  # seconds
GDAL_OPTIONS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_HTTP_CONNECTTIMEOUT": 30,
    "GDAL_HTTP_LOW_SPEED_TIME": 60,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
    "GDAL_HTTP_MULTIRANGE": "SERIAL",
    "CPL_VSIL_CURL_NON_CACHED": "/vsi",  # or a retry would get the same broken reply again
}
REMEDY = "Check the address, its signature and the connection."
# HTTP statuses that no retry mends, as GDAL and urllib word them
_REFUSED = re.compile(r"(code:|Error) (401|403|404)")


def retried(attempt: Callable[[], Result]) -> Result:
    """Call `attempt`, and again after growing pauses while it raises a passing `InputError`."""
    for pause in _PAUSES:
        try:
            return attempt()
        except InputError as error:
            if _REFUSED.search(str(error)):
                raise
            time.sleep(pause)
    return attempt()


def download(url: str) -> bytes:
    """Fetch a small file. A user and password in the address are sent as basic authentication."""
    import base64
    import http.client
    import urllib.parse
    import urllib.request

    parts = urllib.parse.urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    request = urllib.request.Request(parts._replace(netloc=host).geturl())
    if login:
        token = base64.b64encode(urllib.parse.unquote_to_bytes(login)).decode()
        request.add_unredirected_header("Authorization", f"Basic {token}")

    def attempt() -> bytes:
        try:
            with urllib.request.urlopen(request, timeout=60) as response:
                return bytes(response.read())
        except (OSError, http.client.HTTPException) as error:
            raise InputError(f"{url}: cannot be fetched ({error}). {REMEDY}") from None

    return retried(attempt)
