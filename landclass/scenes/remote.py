"""Reading over a network: retries, and logs without signatures."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from landclass.errors import InputError, redact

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


def retried(attempt: Callable[[], Result]) -> Result:
    for pause in _PAUSES:
        try:
            return attempt()
        except InputError as error:
            if any(
                f"{word} {code}" in str(error)
                for word in ("code:", "Error")
                for code in (401, 403, 404)
            ):
                raise
            time.sleep(pause)
    return attempt()


def download(url: str) -> bytes:
    """A small file. A user and password in the address are sent as basic authentication."""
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


def _without_secrets(record: logging.LogRecord) -> bool:
    record.msg, record.args = redact(record.getMessage()), None
    return True


for _module in "", ".env", "._env", "._err", "._base", "._io":
    logging.getLogger("rasterio" + _module).addFilter(_without_secrets)
