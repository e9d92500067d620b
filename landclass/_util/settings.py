"""Keyword settings that check themselves, for classifiers, corrections and features."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from landclass.errors import InputError, choices


class TypedFloat(float):
    """A number from a config that remembers its spelling, in case text was meant."""

    text: str


def as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return getattr(value, "text", str(value)) if isinstance(value, int | float) else value


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Text = Annotated[str, BeforeValidator(as_text), Field(min_length=1)]
Texts = Annotated[list[Text], BeforeValidator(as_list)]
Whole = Annotated[int, BeforeValidator(_not_boolean)]
Number = Annotated[float, BeforeValidator(_not_boolean), Field(allow_inf_nan=False)]
Count = Annotated[Whole, Field(ge=1)]
Positive = Annotated[Number, Field(gt=0)]
Share = Annotated[Number, Field(ge=0, le=1)]


def complaint(problems: Sequence[Any]) -> str:
    """Pydantic's findings about one value as one clause."""
    wanted = [
        problem["msg"].removeprefix("Value error, ").removeprefix("Input ").split(", unable")[0]
        for problem in problems
    ]
    text = ", or ".join(dict.fromkeys(wanted)).replace(", or should be", ", or")
    if problems[0]["type"] == "value_error" and text.endswith("."):
        return text
    return f"{text}, but is {str(problems[0]['input'])[:80]!r}."


@cache
def _field_adapter(owner: Any, name: str) -> TypeAdapter[Any]:
    kind: Any = next(field.type for field in dataclasses.fields(owner) if field.name == name)
    return TypeAdapter(kind, config=ConfigDict(arbitrary_types_allowed=True))


@dataclasses.dataclass(kw_only=True, eq=False)
class Settings:
    """A dataclass whose fields are converted to, or refused by, their annotations."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not field.default:
                try:
                    setattr(self, field.name, self._adapter(field.name).validate_python(value))
                except ValidationError as error:
                    raise InputError(f"'{field.name}' {complaint(error.errors())}") from None

    def _adapter(self, name: str) -> TypeAdapter[Any]:
        owner: Any = type(self)
        return _field_adapter(owner, name)

    @classmethod
    def from_options(cls, name: str, options: Mapping[str, Any]) -> Self:
        fields = {field.name: field for field in dataclasses.fields(cls)}
        for key in options:
            if key not in fields:
                raise InputError(f"{name} has no option '{key}'. {choices(key, fields)}")
        for key, field in fields.items():
            if key not in options and field.default is field.default_factory:  # neither is set
                raise InputError(f"{name} needs the option '{key}'. Add it.")
        return cls(**options)

    def options(self) -> dict[str, Any]:
        """Every setting, as JSON values."""
        return {
            field.name: self._adapter(field.name).dump_python(
                getattr(self, field.name), mode="json"
            )
            for field in dataclasses.fields(self)
        }
