"""Finding a user's function from ``file.py:function``, ``module:function`` or an entry point."""

import hashlib
import importlib
import inspect
import sys
import types
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from landclass.errors import InputError, choices

ENTRY_POINTS = "landclass.hooks"


class UserFunction:
    """A file's text travels with it, so that workers need no copy of the file.

    With no `folder` the function is only named: nothing is read, imported or run.
    """

    def __init__(self, target: str | Callable[..., Any], folder: Path | None) -> None:
        self.file: str | None = None
        self._callable, self._source = None, b""
        self.permitted = folder is not None
        if callable(target):
            self._callable = target
            self.name = f"{target.__module__}:{getattr(target, '__name__', 'hook')}"
            return
        self.name = str(target)
        module = self.name.rpartition(":")[0]
        if folder is not None and module.endswith(".py"):
            self.file = str(folder / module)
            try:
                self._source = Path(self.file).read_bytes()
            except OSError as error:
                raise InputError(
                    f"hook {self.name}: {self.file}: {error.strerror}. Check the path."
                ) from None

    def load(self) -> Callable[..., Any]:
        if self._callable is not None:
            return self._callable
        if not self.permitted:
            raise InputError(
                f"the model was trained with the hook {self.name}, and a model file never runs "
                "code by itself. If you trust the hook, name its folder with --hooks (hooks= in "
                "Python), or repeat it under 'corrections' in the config."
            )
        try:
            return _find(self.name, self.file, self._source)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"hook {self.name} cannot be loaded: {type(error).__name__}: {error}. "
                "Name it as file.py:function or module:function, and check that it imports."
            ) from error

    @property
    def origin(self) -> str:
        """The file that holds its code; for a function given as an object, only its name."""
        if self.file or self._callable or not self.permitted:
            return self.file or f"python://{self.name}"
        return getattr(inspect.getmodule(self.load()), "__file__", None) or f"python://{self.name}"

    def accepted(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The options that the function has parameters for."""
        parameters = inspect.signature(self.load()).parameters
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            return dict(options)
        return {key: value for key, value in options.items() if key in parameters}


@cache
def _run_file(path: str, source: bytes) -> types.ModuleType:
    module = types.ModuleType("landclass_hook_" + hashlib.sha256(source).hexdigest()[:12])
    module.__file__ = path
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), module.__dict__)
    return module


@cache
def _find(name: str, file: str | None, source: bytes) -> Callable[..., Any]:
    module_name, colon, function = name.rpartition(":")
    if not colon:
        from importlib.metadata import entry_points

        for point in entry_points(group=ENTRY_POINTS, name=name):
            return point.load()
        raise InputError(
            f"hook '{name}' is no installed entry point. Write it as file.py:function."
        )
    module = _run_file(file, source) if file else importlib.import_module(module_name)
    if not callable(found := getattr(module, function, None)):
        functions = [key for key, value in vars(module).items() if inspect.isfunction(value)]
        raise InputError(
            f"hook {name}: there is no function '{function}'. {choices(function, functions)}"
        )
    return found
