"""Handing freed memory back to the system."""

import ctypes
import sys


def release_freed_memory() -> None:
    """Return what glibc holds back for each thread, which would add to the next pass's peak.

    Other systems' allocators return large arrays as soon as they are freed.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
