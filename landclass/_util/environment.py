"""Carrying the user's `rasterio.Env` to other threads and processes.

An Env belongs to the thread that entered it. Its options may hold credentials, so they travel
with tasks and open files only, and are never part of a config, a model or a record.
"""

import os
from collections.abc import Callable, Mapping
from typing import Any

import rasterio
from rasterio.session import DummySession

# rasterio's own marker, and a size that holds for a whole process
_NOT_CARRIED = {"RASTERIO_ENV", "GDAL_CACHEMAX"}


def user_options() -> dict[str, Any]:
    """Copy the GDAL options, with any credentials, of this thread's `rasterio.Env`."""
    if not rasterio.env.hasenv():
        return {}
    options = rasterio.env.getenv()
    return {key: value for key, value in options.items() if key not in _NOT_CARRIED}


def unless_set(defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Keep the default options that the user has set neither in an Env nor as a variable."""
    stated = {key.upper() for key in user_options()}
    return {
        key: value for key, value in defaults.items() if key not in stated and key not in os.environ
    }


def gdal_env(options: Mapping[str, Any], **required: Any) -> rasterio.Env:
    """Make an Env of `options` that were taken earlier, and of the `required` ones.

    This thread's own Env overrules `options`, since it may hold a renewed token.

    Examples
    --------
    >>> with gdal_env({"GDAL_HTTP_USERAGENT": "survey"}):
    ...     user_options()["GDAL_HTTP_USERAGENT"]
    'survey'
    """
    merged = {**options, **user_options(), **required}
    # Without a session, rasterio would put the keys of the process's environment in their place.
    env = rasterio.Env(session=DummySession() if "AWS_ACCESS_KEY_ID" in merged else None)
    env.options.update(merged)  # the constructor refuses a session's keys
    return env


class InUserEnv:
    """A function that runs, wherever and whenever it is called, in the Env it was made in."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function
        self._options = user_options()

    def __call__(self, argument: Any) -> Any:
        if not self._options:
            return self._function(argument)
        with gdal_env(self._options):
            return self._function(argument)
