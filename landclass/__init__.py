"""Land-use maps and accuracy reports from multispectral satellite scenes."""

from typing import TYPE_CHECKING, Any

from landclass._util.imports import import_core
from landclass.errors import InputError, LandclassError

if TYPE_CHECKING:
    from landclass.api import (
        assess,
        check,
        classify,
        compare,
        init,
        load_model,
        open_scene,
        rectify,
        run,
        sample,
        train,
        write,
    )
    from landclass.batch import BatchError

__version__ = "0.2.0"
__all__ = [
    "BatchError",
    "InputError",
    "LandclassError",
    "assess",
    "check",
    "classify",
    "compare",
    "init",
    "load_model",
    "open_scene",
    "rectify",
    "run",
    "sample",
    "train",
    "write",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `landclass --help` loads nothing heavy.
    if name in __all__:
        import_core()
        from landclass import api

        return getattr(api.batch if name == "BatchError" else api, name)
    raise AttributeError(f"module 'landclass' has no attribute {name!r}")
