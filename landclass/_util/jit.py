"""How hot loops are compiled: GIL released, NaN rules intact, cached where a folder allows.

This is the only module that uses numba's private interface.
"""

import hashlib
import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, cast

import numba
import numba.extending
import numpy as np
from llvmlite import ir
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

_njit: Any = numba.njit
_intrinsic: Any = numba.extending.intrinsic

# The digest of each file that holds compiled code, as the file was when it was imported.
_DIGESTS: dict[str, str] = {}


def compiled[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile a loop on its first call, and keep the machine code on disk.

    The stored code is used again only on the same kind of processor, and while the loop, its
    helpers and the constants that they read are unchanged, whichever files hold them.
    """
    _note_source(function.__code__.co_filename)
    loop = _njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    with suppress(RuntimeError):  # neither the install nor the home folder is writable
        loop._cache = _Cache(function)
    return cast(Function, loop)


def in_place[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a loop that makes no arrays. It then counts no references, which can be slow."""
    return compiled(function, _nrt=False)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper into each loop that calls it. Python itself cannot call it."""
    _note_source(function.__code__.co_filename)
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, _njit(forceinline=True, error_model="numpy", **options)(function))


def intrinsic(function: Callable[..., Any]) -> Any:
    """Define a helper by the LLVM code that it emits, as `numba.extending.intrinsic` does."""
    _note_source(function.__code__.co_filename)
    return _intrinsic(function)


def address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, to: Any) -> Any:
    """In an `intrinsic`, emit a pointer `to` an LLVM type at a flat index of a contiguous array."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), to.as_pointer())


def shuffled(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    """In an `intrinsic`, emit a vector of some `lanes`, counted through `first` and `second`."""
    places = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(places))(places))


class _Cache(FunctionCache):
    """numba's cache, which by itself watches only the processor and the loop's own file."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would first load its whole compiler. Stored code needs only the memory manager.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)
        return None

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        ingredients = [_DIGESTS.get(__file__), *_ingredients(self._py_func, set())]
        fingerprint = hashlib.sha256(repr(ingredients).encode()).hexdigest()
        return (*super()._index_key(sig, codegen), fingerprint)


def _note_source(path: str) -> None:
    with suppress(OSError):  # generated code has no file
        _DIGESTS[path] = hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _ingredients(value: Any, seen: set[Any]) -> Iterator[str]:
    """Yield what numba builds into machine code that uses `value`: constants and source files."""
    if isinstance(value, int | float | str | bytes | np.generic):
        yield repr(value)
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.shape, value.tobytes()))
    elif isinstance(value, tuple):
        for item in value:
            yield from _ingredients(item, seen)
    elif callable(value):
        function = inspect.unwrap(value)
        if not inspect.isfunction(function) or function in seen:
            return
        seen.add(function)
        if function.__code__.co_filename in _DIGESTS:
            yield _DIGESTS[function.__code__.co_filename]
            for used in _globals_used(function):
                yield from _ingredients(used, seen)


def _globals_used(function: Any) -> Iterator[Any]:
    """Yield the globals that a function names, also those written as ``module.name``."""
    names = sorted(_names_in(function.__code__))
    for name in names:
        value = function.__globals__.get(name)
        if not isinstance(value, ModuleType):
            yield value
        else:
            yield from (vars(value).get(attribute) for attribute in names)


def _names_in(code: CodeType) -> set[str]:
    names = set(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):  # a nested function
            names |= _names_in(constant)
    return names


_note_source(__file__)  # the options above shape every loop
