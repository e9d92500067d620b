"""Classifiers: arrays in, arrays out."""

from collections.abc import Mapping
from typing import Any

from landclass.classifiers.base import Classifier, Scores
from landclass.classifiers.gaussian import Mahalanobis, MaximumLikelihood, MinimumDistance
from landclass.errors import InputError, choices

METHODS: dict[str, type[Classifier]] = {
    kind.method: kind
    for kind in (
        MaximumLikelihood,
        Mahalanobis,
        MinimumDistance,
    )
}

__all__ = [
    "METHODS",
    "Classifier",
    "Mahalanobis",
    "MaximumLikelihood",
    "MinimumDistance",
    "Scores",
    "make_classifier",
]


def make_classifier(spec: Any) -> Classifier:
    """An unfitted classifier from a method's name, or from a mapping with `method` and options."""
    if isinstance(spec, Classifier):
        return spec
    options = dict(spec) if isinstance(spec, Mapping) else {"method": spec}
    method = str(options.pop("method", MaximumLikelihood.method))
    kind = METHODS.get(method.lower().replace("-", "_").replace(" ", "_"))
    if kind is None:
        raise InputError(f"'{method}' is not a method. {choices(method, METHODS)}")
    return kind.from_options(method, options)
