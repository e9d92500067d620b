"""Calling GDAL through rasterio, while leaving the user's logging and warnings as they were.

This is the only module that imports from rasterio's private modules.
"""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from landclass.errors import redact

#: Some of rasterio's functions raise GDAL's own errors, which have no public name.
GDAL_ERRORS = (RasterioError, CPLE_BaseError)

# A logger's filter does not see the records of its children, so each is named.
_LOGGERS = [f"rasterio{module}" for module in ("", ".env", "._env", "._err", "._base", "._io")]


def _remove_secrets(record: logging.LogRecord) -> bool:
    record.msg = redact(record.getMessage())
    record.args = None
    return True


class _RedactedLogs:
    """A context that filters rasterio's logs for as long as any thread is inside it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                for name in _LOGGERS:
                    logging.getLogger(name).addFilter(_remove_secrets)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                for name in _LOGGERS:
                    logging.getLogger(name).removeFilter(_remove_secrets)


_redacted_logs = _RedactedLogs()


@contextmanager
def quiet_gdal() -> Iterator[None]:
    """Keep signed URLs out of rasterio's logs, and silence its warning about georeferencing.

    landclass reports missing georeferencing in its own words. The context may be nested, and
    entered from many threads at once.

    Examples
    --------
    >>> before = list(warnings.filters)
    >>> with quiet_gdal():
    ...     warnings.warn("not shown", NotGeoreferencedWarning)
    >>> warnings.filters == before
    True
    """
    # `warnings.catch_warnings` swaps the whole list, so threads would restore each other's
    # filters. Adding one entry and removing it again is safe in any order.
    filters: Any = warnings.filters
    entry = ("ignore", None, NotGeoreferencedWarning, None, 0)
    filters.insert(0, entry)
    try:
        with _redacted_logs:
            yield
    finally:
        with suppress(ValueError):  # the filters were reset meanwhile
            filters.remove(entry)
