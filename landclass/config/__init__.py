"""Reading and checking a config. Errors give the file, the line, the key and the remedy."""

import itertools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from landclass._util.paths import is_local
from landclass._util.settings import complaint
from landclass.config.document import Document, Key
from landclass.config.schema import Config
from landclass.errors import InputError, concerning
from landclass.truth.formats import is_raster

_MOST_PROBLEMS = 10


def load_config(source: str | os.PathLike[str] | Mapping[str, Any] | Config) -> Config:
    """Read a YAML file, or a mapping whose paths are relative to the current folder."""
    if isinstance(source, Config):
        return source
    if isinstance(source, Mapping):
        return validate(Config, dict(source))
    with concerning(source):
        document = Document(Path(source))
        config = validate(
            Config, document.content, Path(source).absolute().parent, document.line_of
        )
    config._files = (os.path.abspath(source),)
    return config


def mask_from_text(text: str) -> Any:
    """Read a mask from the command line: none, a file, a band, or a config's ``{...}`` entry."""
    if text.lstrip().startswith("{"):
        try:
            return YAML(typ="safe").load(text)
        except YAMLError:
            raise InputError(
                f'--mask {text}: cannot be read. Write it as in "{{band: qa, keep: [0]}}".'
            ) from None
    if os.path.exists(text) or not is_local(text) or Path(text).suffix:
        return {"path": text} if is_raster(text) else {"polygons": text}
    return {"band": text}


def validate[Checked: BaseModel](
    kind: type[Checked],
    content: Any,
    folder: Path = Path(),
    line_of: Callable[[Key], int | None] = lambda _: None,
) -> Checked:
    """Check `content` as a section of a config. `line_of` finds a key's line, for messages."""
    try:
        return kind.model_validate(content, context={"folder": folder})
    except ValidationError as error:
        groups = itertools.groupby(error.errors(), lambda problem: _key(problem, content))
        messages = dict.fromkeys(
            _message(key, list(problems), line_of(key)) for key, problems in groups
        )
        raise InputError("\n".join(list(messages)[:_MOST_PROBLEMS])) from None


def _key(problem: Any, content: Any) -> Key:
    """Keep the part of pydantic's location that the user wrote, without union members' names."""
    key: list[str | int] = []
    for part in problem["loc"]:
        if part == "colour" and isinstance(content, dict) and "color" in content:
            part = "color"
        is_key = isinstance(content, dict) and part in content
        is_index = isinstance(content, list) and isinstance(part, int) and part < len(content)
        if is_key or is_index:
            content = content[part]
            key.append(part)
    return (*key, problem["ctx"]["key"]) if problem["type"] == "unknown_key" else tuple(key)


def _message(key: Key, problems: list[Any], line: int | None) -> str:
    steps = [f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in key]
    name = "".join(steps).lstrip(".")
    kind = problems[0]["type"]
    if kind == "missing":
        absent = [repr(problem["loc"][-1]) for problem in problems if problem["type"] == kind]
        text = f"needs the key {' and '.join(absent)}. Add it."
    elif kind == "unknown_key":
        text = problems[0]["msg"]
    elif kind in ("model_type", "dict_type"):
        text = (
            "should hold keys with values, as in 'key: "
            f"value', but is {str(problems[0]['input'])[:80]!r}."
        )
    else:
        text = complaint(problems)
    if name:
        text = f"{name}: {text}"
    return f"line {line}: {text}" if line else text
