"""An estimator as JSON values, and back, with no pickle.

An estimator is described as ``{"estimator": "module:Class", "parameters": {...}}``. A parameter
that JSON cannot hold is a mapping of one tag, such as ``{"$tuple": [0, 1]}``.
"""

import inspect
import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from landclass.errors import InputError

#: Stands for a value that cannot be made again from JSON, and holds its name.
UNSAVED = "$unsaved"
_TAGS = {"$tuple", "$items", "$array", "$float", "$import", UNSAVED}


def describe(value: Any) -> Any:
    """Describe an estimator, or one of its parameters, as JSON values."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else {"$float": str(value)}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | range):
        return [describe(item) for item in value]
    if isinstance(value, tuple):
        return {"$tuple": [describe(item) for item in value]}
    if isinstance(value, np.ndarray):
        return {"$array": describe(value.tolist())}
    if isinstance(value, Mapping):
        return {"$items": [[describe(key), describe(item)] for key, item in value.items()]}
    if hasattr(value, "get_params") and not isinstance(value, type):
        return _describe_estimator(value)
    if path := import_path(value):
        return {"$import": path}
    return {UNSAVED: getattr(value, "__name__", type(value).__name__)}


def _describe_estimator(estimator: Any) -> dict[str, Any]:
    path = import_path(type(estimator))
    is_frozen = type(estimator).__name__ == "FrozenEstimator"  # what it learned is no parameter
    if path is None or is_frozen:
        return {UNSAVED: type(estimator).__name__}
    declared = inspect.signature(type(estimator).__init__).parameters
    parameters = {}
    for name, value in estimator.get_params(deep=False).items():
        # Defaults are left out, so that a later version may drop a parameter that was not used.
        if name not in declared or not _is_default(value, declared[name].default):
            parameters[name] = describe(value)
    return {"estimator": path, "parameters": parameters}


def _is_default(value: Any, default: Any) -> bool:
    if value is default:
        return True
    is_simple = type(value) in (str, int, float)
    return is_simple and type(value) is type(default) and value == default


def import_path(value: Any) -> str | None:
    """Name a class or function as ``module:name``, by the shortest module that offers it."""
    name = getattr(value, "__name__", "")
    parts = (getattr(value, "__module__", None) or "").split(".")
    for depth in range(1, len(parts) + 1):
        module = ".".join(parts[:depth])
        if getattr(sys.modules.get(module), "__dict__", {}).get(name) is value:
            return f"{module}:{name}"
    # Loading a hook or an estimator imports the user's modules afresh, which outdates old classes.
    if isinstance(value, type) and value.__qualname__ == name:
        current = sys.modules.get(value.__module__)
        if current is None or hasattr(current, name):
            return f"{value.__module__}:{name}"
    return None


def from_config(value: Any) -> Any:
    """Describe a config's value, in which parameters may stand beside `estimator`."""
    if isinstance(value, list):
        return [from_config(item) for item in value]
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        return describe(value)
    if not isinstance(value.get("estimator"), str):
        return {key: from_config(item) for key, item in value.items()}
    parameters = parameters_in(value)
    path = value["estimator"]
    if ":" not in path:
        module, _, name = path.rpartition(".")
        if not module or not name or name == "py":
            raise InputError(
                f"estimator '{path}' is no import path. Write it as module:Class or file.py:name."
            )
        path = f"{module}:{name}"
    return {"estimator": path, "parameters": {k: from_config(v) for k, v in parameters.items()}}


def parameters_in(entry: Mapping[str, Any]) -> dict[str, Any]:
    """Gather the parameters beside an entry's `estimator`, and those under `parameters`."""
    nested = entry.get("parameters") or {}
    if not isinstance(nested, Mapping):
        raise InputError("'parameters' should hold keys with values, as in {max_depth: 8}.")
    beside = {key: entry[key] for key in entry if key not in ("estimator", "parameters")}
    if twice := sorted(beside.keys() & nested.keys()):
        raise InputError(f"the parameter '{twice[0]}' is given twice. Keep one.")
    return {**beside, **nested}


def build(value: Any, find: Callable[[str], Any]) -> Any:
    """Make what a description describes. `find` imports a path, so this runs code."""
    if isinstance(value, list):
        return [build(item, find) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("estimator"), str):
        parameters = {key: build(item, find) for key, item in value["parameters"].items()}
        return find(value["estimator"])(**parameters)
    if len(value) != 1 or not value.keys() & _TAGS:
        return {key: build(item, find) for key, item in value.items()}
    ((tag, content),) = value.items()
    if tag == UNSAVED:
        raise InputError(f"a {content} cannot go with an import path. Give the estimator itself.")
    if tag == "$import":
        return find(content)
    makers: dict[str, Any] = {"$tuple": tuple, "$items": dict, "$array": np.array, "$float": float}
    return makers[tag](build(content, find))


def texts_under(value: Any, *keys: str) -> Iterator[str]:
    """Yield the text under any of these keys, at any depth of a description."""
    if isinstance(value, list):
        for item in value:
            yield from texts_under(item, *keys)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in keys and isinstance(item, str):
                yield item
            yield from texts_under(item, *keys)
