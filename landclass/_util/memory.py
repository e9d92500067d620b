"""Memory that vector instructions use quickly, and what becomes of freed memory."""

import ctypes
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
lazy import multiprocessing

import numpy as np
from numpy.typing import DTypeLike

CACHE_LINE_BYTES = 64

# glibc's numbers for two of its settings, its first value of the second, and the most that it takes
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_FIRST_MAPPED_BYTES, _MOST_MAPPED_BYTES = 128 << 10, 32 << 20


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Allocate an array that starts with a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + CACHE_LINE_BYTES, np.uint8)
    start = -memory.__array_interface__["data"][0] % CACHE_LINE_BYTES
    return memory[start : start + size].view(dtype).reshape(shape)


@cache
def keep_freed_memory() -> None:
    """Free one large block, after which glibc reuses smaller ones instead of mapping new ones."""
    np.empty(31 << 20, np.uint8)


def release_freed_memory() -> None:
    """Return what glibc holds back for each thread, which would add to the next pass's peak.

    Other systems' allocators return large arrays as soon as they are freed.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


@contextmanager
def reusing_freed_memory() -> Iterator[None]:
    """Let a dask worker on Linux reuse freed arrays for a while, as any other process does.

    dask starts its workers with a setting under which glibc fetches each array from the system
    anew. That adds a fifth to the work on a scene. The setting is put back afterwards.
    """
    stated = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    # dask also leaves the variable in the process that starts the workers, where it has no effect.
    applies = sys.platform == "linux" and stated.isdecimal() and multiprocessing.parent_process()
    if not applies or not (set_option := getattr(ctypes.CDLL(None), "mallopt", None)):
        yield
        return
    mapped = os.environ.get("MALLOC_MMAP_THRESHOLD_", "")
    set_option(_MMAP_THRESHOLD, _MOST_MAPPED_BYTES)
    set_option(_TRIM_THRESHOLD, 2 * _MOST_MAPPED_BYTES)
    try:
        yield
    finally:
        set_option(_MMAP_THRESHOLD, int(mapped) if mapped.isdecimal() else _FIRST_MAPPED_BYTES)
        set_option(_TRIM_THRESHOLD, int(stated))
