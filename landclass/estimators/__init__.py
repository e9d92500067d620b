"""Users' own scikit-learn estimators as classifiers, under the same rule as hooks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from landclass import classifiers
from landclass.classifiers import Method
from landclass.estimators.adapter import Estimator

__all__ = ["Estimator", "make_classifier"]


def make_classifier(spec: Any, folder: Path | None) -> Method:
    """Make what a config's `classifier` asks for, and refuse a bad option at once.

    Parameters
    ----------
    spec : str, mapping or estimator
        One of landclass's methods, a scikit-learn estimator, or a mapping with `estimator`.
    folder : Path or None
        The folder that ``file.py:name`` is relative to. With None no import path is followed:
        such an estimator can be loaded and described, but refuses to score.

    Examples
    --------
    >>> from landclass.estimators import make_classifier
    >>> make_classifier({"estimator": "sklearn.svm:SVC", "C": 3}, None).options()["parameters"]
    {'C': 3}
    """
    if isinstance(spec, Mapping) and "estimator" in spec:
        return Estimator.from_spec(spec, folder)
    if isinstance(spec, type) and issubclass(spec, Method):
        spec = spec()
    if hasattr(spec, "fit") and not isinstance(spec, Method):
        return Estimator.from_spec({"estimator": spec}, folder)
    return classifiers.make_classifier(spec)
