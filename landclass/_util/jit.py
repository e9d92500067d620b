"""How hot loops are compiled: GIL released, NaN rules intact, cached where a folder allows."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


_njit: Any = numba.njit


def compiled(function: Function) -> Function:
    loop = _njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # neither the install nor the home folder is writable
        loop.enable_caching()
    return cast(Function, loop)


def inlined(function: Function) -> Function:
    """A helper of a compiled loop."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, _njit(forceinline=True, error_model="numpy", **options)(function))
