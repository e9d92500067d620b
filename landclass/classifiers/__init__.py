"""Classifiers: arrays in, arrays out."""

from collections.abc import Mapping
from typing import Any

from landclass.classifiers.auto import Auto
from landclass.classifiers.base import Classifier, Method, Scores
from landclass.classifiers.gaussian import LinearDiscriminant, Mahalanobis, MaximumLikelihood
from landclass.classifiers.histogram import Histogram
from landclass.classifiers.neighbours import NearestNeighbour
from landclass.classifiers.network import NeuralNetwork
from landclass.classifiers.prototypes import Box, Hypersphere, MinimumDistance, SpectralAngle
from landclass.classifiers.svm import Svm
from landclass.classifiers.trees.classifiers import ExtraTrees, GradientBoosting, RandomForest
from landclass.errors import InputError, choices

METHODS: dict[str, type[Method]] = {
    kind.method: kind
    for kind in (
        MaximumLikelihood,
        Mahalanobis,
        MinimumDistance,
        LinearDiscriminant,
        SpectralAngle,
        Box,
        Hypersphere,
        Histogram,
        NearestNeighbour,
        NeuralNetwork,
        Svm,
        RandomForest,
        ExtraTrees,
        GradientBoosting,
        Auto,
    )
}

__all__ = [
    "METHODS",
    "Auto",
    "Box",
    "Classifier",
    "ExtraTrees",
    "GradientBoosting",
    "Histogram",
    "Hypersphere",
    "LinearDiscriminant",
    "Mahalanobis",
    "MaximumLikelihood",
    "Method",
    "MinimumDistance",
    "NearestNeighbour",
    "NeuralNetwork",
    "RandomForest",
    "Scores",
    "SpectralAngle",
    "Svm",
    "make_classifier",
]


def make_classifier(spec: Any) -> Method:
    """Make one of `METHODS`, and refuse a bad option at once.

    `landclass.estimators.make_classifier` takes users' own estimators as well.

    Parameters
    ----------
    spec : str, mapping or Method
        A method's name, a mapping with `method` and options, or a method, which is copied.

    Examples
    --------
    >>> from landclass.classifiers import make_classifier
    >>> make_classifier({"method": "box", "coverage": 0.9})
    Box(standardise=True, coverage=0.9)
    """
    if isinstance(spec, Method):
        return spec.checked()
    options = dict(spec) if isinstance(spec, Mapping) else {"method": spec}
    method = str(options.pop("method", MaximumLikelihood.method))
    name = method.lower().replace("-", "_").replace(" ", "_").replace("neighbor", "neighbour")
    if name not in METHODS:
        raise InputError(f"'{method}' is not a method. {choices(method, METHODS)}")
    if "standardize" in options:
        options["standardise"] = options.pop("standardize")
    return METHODS[name].from_options(method, options)
