"""The user's own modules behind a hook, found by reading its imports."""

import ast
import importlib
import os
import re
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import cache_from_source, resolve_name
from pathlib import Path
lazy import pkgutil

_IMPORTERS = {"import_module", "__import__"}
_RUNNERS = {"spec_from_file_location", "SourceFileLoader", "run_path", "run_module"}
_FILE_NAME = re.compile(r"[^\n*?]{1,250}\.[A-Za-z]\w{0,7}")


@dataclass
class UserCode:
    """What a hook's text leads to, short of the standard library and installed packages."""

    #: A folder to look in after `sys.path`. Hooks often add their own folder for a moment.
    folder: str | None = None
    #: Each module's file, by the module's name.
    modules: dict[str, str] = field(default_factory=dict)
    #: Each file's content when it was read.
    texts: dict[str, bytes] = field(default_factory=dict)
    #: Strings in the code that look like names of files.
    literals: set[str] = field(default_factory=set)
    _computes_imports: bool = False
    _changes_path: bool = False
    _lacks_module: bool = False

    @property
    def is_complete(self) -> bool:
        """False if the code may import something that reading it does not show."""
        return not (self._computes_imports or (self._changes_path and self._lacks_module))

    def add_file(self, path: str, text: bytes, package: str = "") -> None:
        """Add a file, and all that it imports anywhere in its text."""
        self.texts[path] = text
        try:
            tree = ast.parse(text)
        except SyntaxError, ValueError:  # a compiled module, or a fault that importing reports
            return
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                if _FILE_NAME.fullmatch(node.value):
                    self.literals.add(node.value)
            elif isinstance(node, ast.Attribute) and ast.unparse(node) == "sys.path":
                self._changes_path = True
            for name in self._imported_by(node, package):
                self.add_module(name)

    def add_module(self, name: str) -> None:
        """Add a module and the packages above it, if they are the user's own."""
        parts = name.split(".")
        if parts[0] == "__main__":
            self._computes_imports = True
        if parts[0] in ("landclass", "__main__", *sys.builtin_module_names):
            return
        spec = self._find_top_level(parts[0])
        if spec is None and parts[0] not in sys.stdlib_module_names:
            self._lacks_module = True
        for depth in range(1, len(parts) + 1):
            if spec is None or (spec.origin and not _is_users_file(spec)):
                return
            module = ".".join(parts[:depth])
            folders = list(spec.submodule_search_locations or ())
            if spec.origin and module not in self.modules:
                self.modules[module] = spec.origin
                package = module if folders else module.rpartition(".")[0]
                self.add_file(spec.origin, Path(spec.origin).read_bytes(), package)
            if depth == len(parts):
                return
            if parts[depth] == "*":  # a package's __all__ may name any of its modules
                for child in _modules_in(folders):
                    self.add_module(f"{module}.{child}")
                return
            spec = _find_in(parts[depth], folders)

    def _find_top_level(self, name: str) -> ModuleSpec | None:
        """Find a module as `import` would, without running it or trusting `sys.modules`."""
        for finder in sys.meta_path:
            if spec := finder.find_spec(name, None):
                return spec
        return _find_in(name, [self.folder] if self.folder else [])

    def _imported_by(self, node: ast.AST, package: str) -> Iterator[str]:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # a relative import that leads nowhere
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call):
            called = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
            argument = getattr(node.args[0], "value", None) if node.args else None
            if called in _IMPORTERS and isinstance(argument, str) and argument[:1].isalpha():
                yield argument
            elif called in _IMPORTERS | _RUNNERS:
                self._computes_imports = True


def forget_modules(modules: dict[str, str]) -> None:
    """Make the next import of each module, given with its file, run the text that is on disk."""
    for name, path in modules.items():
        if not path.endswith(".py"):  # a compiled extension cannot be loaded twice
            continue
        sys.modules.pop(name, None)
        package, _, child = name.rpartition(".")
        with suppress(KeyError, AttributeError):  # `from package import child` would find it here
            delattr(sys.modules[package], child)
        # Python's bytecode cache misses an edit within a second that keeps the file's size.
        with suppress(OSError):
            os.unlink(cache_from_source(path))
    importlib.invalidate_caches()


def _find_in(name: str, folders: Sequence[str]) -> ModuleSpec | None:
    spec = PathFinder.find_spec(name, folders)
    if spec is not None and spec.origin is None:  # a namespace package would search sys.path anew
        inner = [os.path.join(folder, name) for folder in folders]
        spec.submodule_search_locations = inner
    return spec


def _modules_in(folders: Sequence[str]) -> list[str]:
    return [module.name for module in pkgutil.iter_modules(folders)]


def _is_users_file(spec: ModuleSpec) -> bool:
    path = Path(spec.origin or "")
    if not spec.has_location or {"site-packages", "dist-packages"} & set(path.parts):
        return False
    if _is_installed(path):
        return False
    standard = spec.name in sys.stdlib_module_names and path.is_relative_to(sys.base_prefix)
    return path.is_file() and not standard and not path.is_relative_to(sysconfig.get_path("stdlib"))


def _is_installed(path: Path) -> bool:
    """Tell whether an installer put a file in its place, as ``pip install --target`` does."""
    for folder in path.parents:
        for record in folder.glob("*.dist-info/RECORD"):
            listed = f"\n{path.relative_to(folder).as_posix()},".encode()
            if listed in b"\n" + record.read_bytes():
                return True
    return False
