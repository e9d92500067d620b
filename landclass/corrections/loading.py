"""Finding a user's function from ``file.py:function``, ``module:function`` or an entry point."""

import glob
import hashlib
import importlib.util
import inspect
import itertools
import os
import re
import sys
import threading
import types
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any
lazy from importlib.metadata import entry_points

from landclass._util.fingerprints import fingerprint
from landclass._util.paths import is_local, is_remote, locate
from landclass.corrections.user_code import UserCode, forget_modules
from landclass.errors import InputError, choices
from landclass.scenes.dependencies import file_on_disk, untraceable

ENTRY_POINTS = "landclass.hooks"
_MOST_MATCHES = 10_000

_LOADING = threading.RLock()
# What the hooks that this process has loaded were made from: modules' files, and files' states.
_MODULES: dict[str, str] = {}
_STATES: dict[str, object] = {}


class UserFunction:
    """A user's function, given as itself or by name, and loaded when it is first needed.

    A file's text travels with it, so that workers need no copy of the file.

    With no `folder` the function is only named: nothing is read, imported or run.
    """

    def __init__(
        self, target: str | Callable[..., Any], folder: Path | None, options: Any = ()
    ) -> None:
        self.file: str | None = None
        self._callable: Callable[..., Any] | None = None
        self._source = b""
        self.permitted = folder is not None
        self._folder = os.path.abspath(folder or ".")
        self._option_texts = list(_texts_in(options))
        self._loaded: Callable[..., Any] | None = None
        self._code = UserCode()
        self._data: list[str] = []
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

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_loaded": None, "_code": UserCode(), "_data": []}

    def load(self) -> Callable[..., Any]:
        """Return the function. The first call loads it, from the files as they are then."""
        if self._callable is not None:
            return self._callable
        if not self.permitted:
            raise InputError(
                f"the model was trained with the hook {self.name}, and a model file never runs "
                "code by itself. If you trust the hook, name its folder with --hooks (in Python, "
                "load_model(path, hooks=...)), or repeat it under 'corrections' in the config."
            )
        try:
            with _LOADING:
                self._loaded = self._loaded or self._load_current()
            return self._loaded
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"hook {self.name} cannot be loaded: {type(error).__name__}: {error}. "
                "Name it as file.py:function or module:function, and check that it imports."
            ) from error

    def _load_current(self) -> Callable[..., Any]:
        self._forget_outdated()
        function = _find(self.name, self.file, self._source)
        # Running the hook's file may have added to sys.path, and so show more of its modules.
        if self._forget_outdated():
            function = _find(self.name, self.file, self._source)
        return function

    def _forget_outdated(self) -> bool:
        """Read the hook's files, and if any is new or changed, drop all loaded code and say so."""
        code = UserCode(os.path.dirname(os.path.abspath(self.file)) if self.file else None)
        importlib.invalidate_caches()
        if self.file:
            code.add_file(self.file, self._source)
        else:
            code.add_module(_module_of(self.name))
        folders = [os.getcwd(), self._folder, *map(os.path.dirname, code.texts)]
        named = _named_files(self._option_texts, folders)
        literals = filter(os.path.isfile, _named_files(sorted(code.literals), folders))
        self._code = code
        self._data = list(dict.fromkeys([*named, *literals]))
        # Data counts too, since a hook may keep in memory what it once read.
        states = {path: _state(path) for path in self._data} | code.texts
        if states.items() <= _STATES.items() and code.modules.items() <= _MODULES.items():
            return False
        _STATES.update(states)
        _MODULES.update(code.modules)
        forget_modules(_MODULES)
        _run_file.cache_clear()
        _find.cache_clear()
        return True

    def code_files(self) -> list[str]:
        """List the files that hold its code. A function given as an object has only a name."""
        if self._callable is not None or not self.permitted:
            return [untraceable(self.name)]
        function = self.load()
        files = list(self._code.texts)
        if not files:  # an installed package
            module_file = getattr(inspect.getmodule(function), "__file__", None)
            files.append(module_file or untraceable(self.name))
        if not self._code.is_complete:
            files.append(untraceable(self.name))
        return files

    def data_files(self) -> list[str]:
        """List the files and folders that its options or its code name."""
        if self._callable is not None or not self.permitted:
            return _named_files(self._option_texts, [os.getcwd(), self._folder])
        self.load()
        return self._data

    def digest(self) -> str:
        """Return a digest of the code as it was loaded, whatever its files hold by now."""
        if self.permitted:
            self.load()
        texts = [text for _, text in sorted(self._code.texts.items())]
        return hashlib.sha256(b"\0".join(texts)).hexdigest()

    def accepted(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Pick out the options that the function has parameters for."""
        parameters = inspect.signature(self.load()).parameters
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            return dict(options)
        return {key: value for key, value in options.items() if key in parameters}


def _texts_in(value: Any) -> Iterator[str]:
    """Yield every string and path in nested options."""
    if isinstance(value, str | os.PathLike):
        yield os.fspath(value)
    elif isinstance(value, Mapping):
        yield from _texts_in(list(value.items()))
    elif isinstance(value, list | tuple | set):
        for item in value:
            yield from _texts_in(item)


def _named_files(texts: list[str], folders: list[str]) -> list[str]:
    """List what exists under these names or patterns, from any folder that a hook may mean."""
    found = []
    for text in texts:
        if not re.search(r"[\w.]", text) or "\0" in text:  # a separator, such as "/"
            continue
        if not is_local(text):
            if is_remote(text) or re.search(r"[/\\.]", text):  # and not a code such as EPSG:4326
                found.append(file_on_disk(text))
            continue
        for folder in dict.fromkeys(folders):
            path = locate(text, Path(folder))
            if os.path.exists(path):
                found.append(path)
            elif "*" in text or "?" in text:
                matches = glob.iglob(os.path.expanduser(text), root_dir=folder, recursive=True)
                names = sorted(itertools.islice(matches, _MOST_MATCHES))
                found += [os.path.join(folder, name) for name in names]
                if len(names) == _MOST_MATCHES:
                    found.append(untraceable(text))
    return [path for path in found if not is_local(path) or os.path.exists(path)]


def _state(path: str) -> object:
    """Return something that differs once a file has changed. A folder always counts as changed."""
    if not os.path.exists(path):
        return None
    if os.path.isdir(path):
        return object()
    return fingerprint(path)


def _module_of(name: str) -> str:
    """Return the module of ``module:function`` or of an entry point."""
    module, colon, _ = name.rpartition(":")
    return module if colon else str(_entry_point(name).module)


def _entry_point(name: str) -> Any:
    points = list(entry_points(group=ENTRY_POINTS, name=name))
    if not points:
        raise InputError(
            f"hook '{name}' is no installed entry point. Write it as file.py:function."
        )
    return points[0]


@cache
def _run_file(path: str, source: bytes) -> types.ModuleType:
    name = "landclass_hook_" + hashlib.sha256(source).hexdigest()[:12]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None  # its name ends in .py
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(compile(source, path, "exec"), module.__dict__)
    return module


@cache
def _find(name: str, file: str | None, source: bytes) -> Callable[..., Any]:
    module_name, colon, function = name.rpartition(":")
    if not colon:
        return _entry_point(name).load()
    module = _run_file(file, source) if file else importlib.import_module(module_name)
    found = getattr(module, function, None)
    if not callable(found):
        functions = [key for key, value in vars(module).items() if inspect.isfunction(value)]
        raise InputError(
            f"hook {name}: there is no function '{function}'. {choices(function, functions)}"
        )
    return found
