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
from landclass._util.settings import Text, as_list, as_text
from landclass.classifiers import make_classifier
from landclass.corrections import make_correction
from landclass.errors import choices
from landclass.features import make_feature
from landclass.grid import parse_crs
from landclass.spatial import Spatial


def folder_of(info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", "."))


def _path(value: Any, info: ValidationInfo) -> Any:
    value = as_text(value)
    return (
        locate(value, folder_of(info)) if isinstance(value, str | os.PathLike) and value else value
    )


def _source(value: Any, info: ValidationInfo) -> Any:
    """A path; from Python, a GeoDataFrame too."""
    if not hasattr(value, "geometry") and not (
        isinstance(as_text(value), str | os.PathLike) and value != ""
    ):
        raise ValueError("should be a path")
    return _path(value, info)


def checked_by(parse: Callable[[str], object]) -> AfterValidator:
    """Keeps the text as typed, if `parse` takes it."""
    return AfterValidator(lambda text: (parse(text), text)[1])


def short(key: str) -> BeforeValidator:
    """Lets a section be written as the value of its main key alone."""

    def _alone(value: Any) -> Any:
        return value if isinstance(value, dict | BaseModel) else {key: value}

    return BeforeValidator(_alone)


def _spatial(spec: Any) -> Spatial:
    if not isinstance(spec, dict):
        raise ValueError("should hold keys with values, as in {smooth: 2}.")
    return Spatial.from_options("it", spec)


def _made(make: Callable[..., Any], describe: Callable[[Any], Any]) -> Any:
    return Annotated[Any, AfterValidator(make), PlainSerializer(describe)]


Listed = BeforeValidator(as_list)
Location = Annotated[str, BeforeValidator(_path), Field(min_length=1)]
Source = Annotated[
    Any,
    BeforeValidator(_source),
    PlainSerializer(lambda value: value if isinstance(value, str) else "GeoDataFrame"),
]
Crs = Annotated[Text, checked_by(parse_crs)]
CorrectionEntry: Any = _made(
    lambda spec, info: make_correction(spec, folder_of(info)), lambda made: made.spec()
)
FeatureEntry: Any = _made(lambda spec: make_feature(spec), lambda made: made.spec())
ClassifierEntry: Any = _made(
    lambda spec: make_classifier(spec), lambda made: {"method": made.method, **made.options()}
)
SpatialEntry: Any = _made(_spatial, lambda made: made.options())
Corrections = Annotated[list[CorrectionEntry], Listed]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    @classmethod
    def keys(cls) -> list[str]:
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
