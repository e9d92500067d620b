"""Land-use maps and accuracy reports from multispectral satellite scenes.

`run` does a whole job from a config. Step by step, `open_scene`, `train`, `classify`, `write` and
`assess` do the same.
"""

from landclass.errors import InputError, LandclassError, LandclassWarning
lazy from landclass.accuracy.assessment import Assessment
lazy from landclass.api.areas import areas
lazy from landclass.api.change import change
lazy from landclass.api.cluster import cluster
lazy from landclass.api.detect import detect
lazy from landclass.api.jobs import check, compare, init, run
lazy from landclass.api.maps import assess, plot, sample, write
lazy from landclass.api.models import classify, load_model, train
lazy from landclass.api.recode import recode
lazy from landclass.api.scenes import open_scene, rectify
lazy from landclass.api.segment import segment
lazy from landclass.api.suggest import suggest
lazy from landclass.api.vectorise import vectorise
lazy from landclass.batch.results import BatchError, SceneResult
lazy from landclass.legend import Legend
lazy from landclass.models.model import Model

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
