"""The request to choose a Gaussian model. `landclass.models.auto` answers it."""

from dataclasses import dataclass

import numpy as np

from landclass.classifiers.base import Classifier, Seed
from landclass.classifiers.gaussian import Tail
from landclass.errors import InputError


@dataclass(kw_only=True, eq=False)
class Auto(Classifier):
    method = "auto"
    has_distance = True

    reject: Tail | None = None
    seed: Seed = 0

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        raise InputError(
            "'auto' chooses by polygons and their surroundings, which a table lacks. Use "
            "landclass.train, or MaximumLikelihood(subclasses='auto')."
        )
