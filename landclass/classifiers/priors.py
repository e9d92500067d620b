"""Prior probabilities of the classes."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from landclass._util.settings import Positive, Text
from landclass.errors import InputError, choices, listing
from landclass.legend import label_key

Priors = Literal["equal", "root", "samples"] | dict[Text, Positive]
_EXPONENTS = {"equal": 0.0, "root": 0.5, "samples": 1.0}  # of the sample counts


def prior_shares(priors: Priors, counts: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Return (classes,) priors that sum to 1, for classes with these sample counts and names."""
    if not isinstance(priors, dict):
        weights = counts ** _EXPONENTS[priors]
        return weights / weights.sum()
    given = {label_key(name): share for name, share in priors.items()}
    for name in priors:
        if label_key(name) not in map(label_key, names):
            raise InputError(f"priors: '{name}' is not a class. {choices(name, names)}")
    if missing := [name for name in names if label_key(name) not in given]:
        raise InputError(f"priors: none is given for {listing(missing)}. List every class.")
    shares = np.array([given[label_key(name)] for name in names])
    return shares / shares.sum()
