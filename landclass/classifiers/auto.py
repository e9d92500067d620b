"""The request for the best map with no tuning. `landclass.models.auto` answers it."""

from dataclasses import dataclass

from landclass.classifiers.base import Method, Seed
from landclass.classifiers.gaussian import Tail


@dataclass(kw_only=True, eq=False)
class Auto(Method):
    """Blend trees with context and Gaussian models, and calibrate that on held-out polygons.

    It needs polygons and their surroundings, so this is no classifier of tables: pass it to
    `landclass.train`. On a table, use `ExtraTrees`.

    Parameters
    ----------
    reject : float, optional
        The share of a Gaussian class, between 0 and 1, that is far enough to be unclassified.
    seed : int
        Seeds the trees and the networks.

    Examples
    --------
    >>> from landclass.classifiers import Auto
    >>> Auto(reject=0.01).options()
    {'reject': 0.01, 'seed': 0}
    """

    method = "auto"
    has_distance = True

    reject: Tail | None = None
    seed: Seed = 0
