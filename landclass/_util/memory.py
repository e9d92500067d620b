"""Memory that vector instructions use quickly, and handing freed memory back to the system."""

import ctypes
import math
import sys

import numpy as np
from numpy.typing import DTypeLike

CACHE_LINE_BYTES = 64


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Allocate an array that starts with a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + CACHE_LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE_BYTES
    return memory[start : start + size].view(dtype).reshape(shape)


def release_freed_memory() -> None:
    """Return what glibc holds back for each thread, which would add to the next pass's peak.

    Other systems' allocators return large arrays as soon as they are freed.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
