"""YAML text as plain values that keep what was typed, with the line of every key."""

import io
import json
import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from landclass._util.settings import TypedFloat
from landclass.errors import InputError

MAX_BYTES = 1 << 20
MAX_VALUES = 200_000  # after aliases are expanded
MAX_DEPTH = 30

Key = tuple[str | int, ...]
_STANDARD = "tag:yaml.org,2002:"


class Document:
    """A YAML file's `content`, and the line of each of its keys."""

    def __init__(self, path: Path) -> None:
        self.lines: dict[Key, int] = {}
        self._values = 0
        try:
            if path.stat().st_size > MAX_BYTES:
                raise InputError(
                    f"is larger than a config may be ({MAX_BYTES:,} bytes). "
                    "List many scenes with a glob."
                )
            content = path.read_bytes()
            self._text = content.decode(errors="replace").splitlines()
            root = YAML(typ="safe", pure=True).compose(content)
        except OSError as error:
            raise InputError(f"{error.strerror}. Give the path of a YAML config.") from None
        except MarkedYAMLError as error:
            raise InputError(
                f"line {error.problem_mark.line + 1}: {error.problem}. {_hint(error)}"
            ) from None
        except YAMLError:
            raise InputError("is not UTF-8 text. Save the config as UTF-8.") from None
        except RecursionError:
            raise InputError(f"nests deeper than {MAX_DEPTH} levels. Flatten it.") from None
        self.content = {} if root is None else self._convert(root, ())

    def line_of(self, key: Key) -> int | None:
        """Find the line of a key or, if it was not written, of the nearest key above it."""
        while key and key not in self.lines:
            key = key[:-1]
        return self.lines[key] if key else None

    def _convert(self, node: Node, key: Key) -> Any:
        self._values += 1
        line = node.start_mark.line + 1
        self.lines.setdefault(key, line)
        if self._values > MAX_VALUES or len(key) > MAX_DEPTH:
            raise InputError(
                f"line {line}: the config expands past {MAX_VALUES:,} values or "
                f"{MAX_DEPTH} levels. "
                "Check its aliases."
            )
        if not str(node.tag).startswith(_STANDARD) or "python" in str(node.tag):
            raise InputError(f"line {line}: the tag {node.tag} has no meaning here. Remove it.")
        if isinstance(node, SequenceNode):
            return [self._convert(item, (*key, at)) for at, item in enumerate(node.value)]
        return self._mapping(node, key) if isinstance(node, MappingNode) else _scalar(node)

    def _mapping(self, node: MappingNode, key: Key) -> dict[str, Any]:
        own: dict[str, Any] = {}
        lines: dict[str, int] = {}
        for name_node, value in node.value:
            line, name = name_node.start_mark.line + 1, name_node.value
            if not isinstance(name_node, ScalarNode):
                raise InputError(
                    f"line {line}: a key must be a word. Check the brackets and colons."
                )
            if name in own:
                raise InputError(
                    f"line {line}: duplicate key '{name}', first given on line {lines[name]}. "
                    "Keep one."
                )
            self.lines[*key, name] = lines[name] = line
            own[name] = self._convert(value, (*key, name))
            if own[name] is None and (
                colour := re.search(r":\s+(#[0-9a-fA-F]{3,6})\b", self._text[line - 1])
            ):
                raise InputError(
                    f"line {line}: # starts a comment, so '{name}' is empty. "
                    f'Put the colour in quotes: "{colour[1]}".'
                )
        inherited = own.pop("<<", [])
        for parent in inherited if isinstance(inherited, list) else [inherited]:
            if not isinstance(parent, dict):
                raise InputError(f"line {lines['<<']}: '<<' merges mappings only. Check the alias.")
            own = parent | own
        return own


def _scalar(node: Node) -> Any:
    """Numbers remember their spelling: 044034 may be a name, and 1.10 a version."""
    text, kind = node.value, str(node.tag).removeprefix(_STANDARD)
    if kind in ("null", "bool"):
        return None if kind == "null" else text.lower() == "true"
    if kind in ("int", "float"):
        if re.fullmatch(r"0|-?[1-9]\d{0,17}", text):
            return int(text)
        if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|\.(nan|NaN|NAN)", text):
            number = TypedFloat("nan" if text.lower() == ".nan" else text)
            number.text = text
            return number
    return text


def _hint(error: MarkedYAMLError) -> str:
    problem, near = str(error.problem), (error.problem_mark.get_snippet() or "")
    if "\xa0" in near:
        return "Replace its no-break space by an ordinary one."
    if "'`'" in problem:
        return "Remove the Markdown fence around the config."
    if "'\\t'" in problem:
        return "Indent with spaces, not tabs."
    if "escape" in problem or "escape" in str(error.context) or "hexdecimal" in problem:
        return "Write paths with / or in single quotes."
    if "alias" in problem or "alias" in str(error.context):
        return "Put a pattern that starts with * in quotes."
    if "flow" in str(error.context):
        start = error.context_mark.line + 1
        return (
            f'Close the bracket opened on line {start}; a colour such as "#00ff00" needs quotes, '
            "or # starts a comment."
        )
    return "Check the indentation, colons and quotes there." + (f"\n{near}" if near else "")


def as_yaml(content: Any) -> str:
    """Write JSON values as YAML, with the keys in their order."""
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style, writer.width = None, 100
    writer.representer.sort_base_mapping_type_on_output = False
    writer.dump(json.loads(json.dumps(content)), text)
    return text.getvalue()
