"""A quicker start for the command line.

This tunes the garbage collector of the whole process, so the library itself never calls it.
"""

import gc
import importlib
import sys


def import_quickly(*modules: str) -> None:
    """Import without the garbage collector walking every new object again and again."""
    if not (missing := [module for module in modules if module not in sys.modules]):
        return
    collecting = gc.isenabled()
    gc.disable()
    try:
        for module in missing:
            importlib.import_module(module)
        if not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()  # together, these file everything as old without looking at it
    finally:
        if collecting:
            gc.enable()


def import_core() -> None:
    """Import what every job needs. numba would import scipy.linalg on its first call."""
    import_quickly("landclass.api", "pyogrio", "dask.threaded", "scipy.linalg")
