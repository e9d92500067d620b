"""The kinds of value that a config holds."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from landclass._util.paths import locate
from landclass._util.settings import ShortForm, Text, as_text
from landclass.errors import choices
from landclass.grid import parse_crs


def folder_of(info: ValidationInfo) -> Path:
    """Return the folder that the config's paths are relative to."""
    return Path((info.context or {}).get("folder", "."))


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and value != ""


def _path(value: Any, info: ValidationInfo) -> Any:
    value = as_text(value)
    return locate(value, folder_of(info)) if _is_path(value) else value


def _source(value: Any, info: ValidationInfo) -> Any:
    """Take a path or, from Python, a GeoDataFrame."""
    if hasattr(value, "geometry"):
        return value
    if not _is_path(as_text(value)):
        raise ValueError("should be a path")
    return _path(value, info)


def checked_by(parse: Callable[[str], object]) -> AfterValidator:
    """Keep the text as it was typed, if `parse` takes it."""

    def check(text: str) -> str:
        parse(text)
        return text

    return AfterValidator(check)


def short(key: str) -> ShortForm:
    """Let a section be written as the value of its main key alone."""

    def expand(value: Any) -> Any:
        return value if isinstance(value, dict | BaseModel) else {key: value}

    return ShortForm(expand, ("string",))


Location = Annotated[str, BeforeValidator(_path), Field(min_length=1)]
Source = Annotated[
    Any,
    BeforeValidator(_source),
    PlainSerializer(lambda value: value if isinstance(value, str) else "GeoDataFrame"),
]
Crs = Annotated[Text, checked_by(parse_crs)]


class Section(BaseModel):
    """A mapping in a config. It refuses an unknown key, and takes an empty one as not given."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    @classmethod
    def keys(cls) -> list[str]:
        """List the keys as a config spells them."""
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = {"colour" if key == "color" else key: value for key, value in data.items()}
        known = cls.keys()
        for key in data:
            if key not in known:
                context = {"key": key, "advice": choices(key, known)}
                raise PydanticCustomError("unknown_key", "is an unknown key. {advice}", context)
        return {key: value for key, value in data.items() if value is not None}
