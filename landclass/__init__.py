"""Land-use maps and accuracy reports from multispectral satellite scenes.

`run` does a whole job from a config. Step by step, `open_scene`, `train`, `classify`, `write` and
`assess` do the same.
"""

import importlib
from typing import TYPE_CHECKING, Any

from landclass.errors import InputError, LandclassError, LandclassWarning

if TYPE_CHECKING:
    from landclass.accuracy.assessment import Assessment
    from landclass.api.areas import areas
    from landclass.api.change import change
    from landclass.api.cluster import cluster
    from landclass.api.detect import detect
    from landclass.api.jobs import check, compare, init, run
    from landclass.api.maps import assess, plot, sample, write
    from landclass.api.models import classify, load_model, train
    from landclass.api.recode import recode
    from landclass.api.scenes import open_scene, rectify
    from landclass.api.segment import segment
    from landclass.api.suggest import suggest
    from landclass.api.vectorise import vectorise
    from landclass.batch.results import BatchError, SceneResult
    from landclass.legend import Legend
    from landclass.models.model import Model

__version__ = "0.2.0"
__all__ = [
    "Assessment",
    "BatchError",
    "InputError",
    "LandclassError",
    "LandclassWarning",
    "Legend",
    "Model",
    "SceneResult",
    "areas",
    "assess",
    "change",
    "check",
    "classify",
    "cluster",
    "compare",
    "detect",
    "init",
    "load_model",
    "open_scene",
    "plot",
    "recode",
    "rectify",
    "run",
    "sample",
    "segment",
    "suggest",
    "train",
    "vectorise",
    "write",
]

# Each name is imported on first use, so that `landclass --help` loads nothing heavy.
_NAMES_BY_MODULE = {
    "accuracy.assessment": ["Assessment"],
    "api.areas": ["areas"],
    "api.detect": ["detect"],
    "api.change": ["change"],
    "api.cluster": ["cluster"],
    "api.jobs": ["check", "compare", "init", "run"],
    "api.maps": ["assess", "plot", "sample", "write"],
    "api.models": ["classify", "load_model", "train"],
    "api.recode": ["recode"],
    "api.scenes": ["open_scene", "rectify"],
    "api.segment": ["segment"],
    "api.suggest": ["suggest"],
    "api.vectorise": ["vectorise"],
    "batch.results": ["BatchError", "SceneResult"],
    "legend": ["Legend"],
    "models.model": ["Model"],
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(importlib.import_module(f"landclass.{module}"), name)
    raise AttributeError(f"module 'landclass' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
