"""A quicker start for the command line.

This tunes the garbage collector of the whole process, so the library itself never calls it.
"""

import gc
import importlib

_CORE = "landclass.config", "dask.threaded"
_FOR_TRUTH = "landclass.batch", "pyogrio"


def import_core(reads_truth: bool) -> None:
    """Import what a job needs, without the collector walking each new object many times."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        for module in (*_FOR_TRUTH, *_CORE) if reads_truth else _CORE:
            importlib.import_module(module)
        if not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()  # together, these file everything as old without looking at it
    finally:
        if collecting:
            gc.enable()
