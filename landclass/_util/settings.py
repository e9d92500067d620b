"""Keyword settings that check themselves, for classifiers, corrections and features."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from landclass.errors import InputError, choices


class TypedFloat(float):
    """A number from a config that remembers its spelling, in case text was meant."""

    text: str


@dataclasses.dataclass(frozen=True)
class ShortForm:
    """An annotation that accepts a shorter way to write a value, and says so in the JSON Schema."""

    #: Turns the short form into the full one, and passes anything else through.
    expand: Callable[..., Any]
    #: The short form's JSON types, or its few words. With neither, it is one item for a list.
    types: tuple[str, ...] = ()
    words: tuple[str, ...] = ()

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return BeforeValidator(self.expand).__get_pydantic_core_schema__(source, handler)

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        full = handler(schema)
        if self.types:
            return {"anyOf": [full, {"type": list(self.types)}]}
        if self.words:
            return {"anyOf": [full, {"enum": list(self.words)}]}
        return {"anyOf": [full, full["items"]]}


def as_text(value: Any) -> Any:
    """Turn a number or a boolean back into the text that was typed."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, TypedFloat):
        return value.text
    if isinstance(value, int | float):
        return str(value)
    return value


def as_list(value: Any) -> Any:
    """Wrap a single value in a list."""
    return value if isinstance(value, list | tuple) else [value]


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Listed = ShortForm(as_list)
Text = Annotated[str, ShortForm(as_text, ("number", "boolean")), Field(min_length=1)]
Texts = Annotated[list[Text], Listed]
Whole = Annotated[int, BeforeValidator(_not_boolean)]
Number = Annotated[float, BeforeValidator(_not_boolean), Field(allow_inf_nan=False)]
Count = Annotated[Whole, Field(ge=1)]
Positive = Annotated[Number, Field(gt=0)]
Share = Annotated[Number, Field(ge=0, le=1)]


def complaint(problems: Sequence[Any]) -> str:
    """Word pydantic's findings about one value as one clause."""
    wanted = [
        problem["msg"].removeprefix("Value error, ").removeprefix("Input ").split(", unable")[0]
        for problem in problems
    ]
    text = ", or ".join(dict.fromkeys(wanted)).replace(", or should be", ", or")
    if problems[0]["type"] == "value_error" and text.endswith("."):
        return text
    return f"{text}, but is {str(problems[0]['input'])[:80]!r}."


@cache
def options_type(kind: Any) -> Any:
    """Make a dataclass with the fields of `kind` and none of its behaviour, for pydantic."""
    fields = []
    for field in dataclasses.fields(kind):
        same: Any = {"default": field.default, "default_factory": field.default_factory}
        fields.append((field.name, field.type, dataclasses.field(**same)))
    config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)
    namespace = {"__pydantic_config__": config, "__doc__": f"The options of {kind.__name__}."}
    made = dataclasses.make_dataclass(
        kind.__name__, fields, namespace=namespace, kw_only=True, repr=False, eq=False
    )
    made.__module__ = kind.__module__  # where annotations that are text are looked up
    return made


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(options_type(kind))


def _validated(kind: Any, name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Convert `options` to the types of `kind`'s fields. `name` is its name in messages."""
    try:
        values = _adapter(kind).validate_python({str(key): options[key] for key in options})
    except ValidationError as error:
        raise InputError(_refusal(kind, name, error.errors())) from None
    return {key: getattr(values, key) for key in options}


def _refusal(kind: Any, name: str, problems: Sequence[Any]) -> str:
    """Word one problem. A misspelt key comes first, since it also explains a missing one."""
    keys = {problem["type"]: problem["loc"][0] for problem in reversed(problems)}
    if (key := keys.get("unexpected_keyword_argument")) is not None:
        known = [field.name for field in dataclasses.fields(kind)]
        return f"{name} has no option '{key}'. {choices(key, known)}"
    if (key := keys.get("missing")) is not None:
        return f"{name} needs the option '{key}'. Add it."
    key = problems[0]["loc"][0]
    return f"'{key}' {complaint([problem for problem in problems if problem['loc'][0] == key])}"


@dataclasses.dataclass(kw_only=True, eq=False)
class Settings:
    """A dataclass whose fields pydantic converts to, or refuses by, their annotations."""

    def __post_init__(self) -> None:
        self._convert_options()

    def _convert_options(self) -> None:
        given = {
            field.name: getattr(self, field.name)
            for field in dataclasses.fields(self)
            if getattr(self, field.name) is not field.default
        }
        if given:  # defaults alone are not worth building a validator
            vars(self).update(_validated(type(self), type(self).__name__, given))

    @classmethod
    def from_options(cls, name: str, options: Mapping[str, Any]) -> Self:
        """Make one from a config's keys. Messages call it `name`."""
        return cls(**_validated(cls, name, options))

    def options(self) -> dict[str, Any]:
        """Return every setting, as JSON values."""
        kind: Any = type(self)
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return _adapter(kind).dump_python(options_type(kind)(**values), mode="json", warnings=False)
