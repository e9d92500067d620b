"""The kinds of value that only truth takes."""

import os
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer, ValidationInfo

from landclass._util.paths import locate
from landclass._util.settings import Text, as_text
from landclass.config.fields import checked_by, folder_of


def _sources(value: Any, info: ValidationInfo) -> Any:
    """Take a path or pattern, a list of them or, from Python, a GeoDataFrame."""
    if hasattr(value, "geometry"):
        return value
    is_list = isinstance(value, list | tuple)
    paths = [as_text(path) for path in (value if is_list else [value])]
    if not paths or not all(isinstance(path, str | os.PathLike) and path for path in paths):
        raise ValueError("should be a path, or a list of paths")
    located = [locate(path, folder_of(info)) for path in paths]
    return located if is_list else located[0]


def _require_encoding(name: str) -> None:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"'{name}' is no encoding. Write one such as cp1252 or gbk.") from None


Sources = Annotated[
    Any,
    BeforeValidator(_sources),
    PlainSerializer(lambda value: value if isinstance(value, str | list) else "GeoDataFrame"),
]
Encoding = Annotated[Text, checked_by(_require_encoding)]
