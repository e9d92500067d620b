"""What arithmetic gives where it is undefined.

Noise takes the reflectance of dark water to zero and below. A logarithm or a root of that gives
the darkest value that it can, so the water stays water. Any other undefined result is NaN, and
the pixel is left out.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from landclass.features.expressions import Call, Tree, bands_in, normalised_difference

#: Under a logarithm this stands for zero and less. It is one step of a reflectance product.
DARKEST = 1e-4

_LOGARITHMS = np.log, np.log10
_FLOORED = *_LOGARITHMS, np.sqrt, np.power
_CAN_BE_UNDEFINED = *_FLOORED, np.divide, np.exp


def nan_if_undefined(values: np.ndarray) -> np.ndarray:
    """Replace infinite results, such as that of x / 0, by NaN."""
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values


def zero_if_undefined(values: np.ndarray) -> np.ndarray:
    """Replace undefined results by 0, which is the rule of the first release's models."""
    finite = np.isfinite(values)
    return values if finite.all() else np.where(finite, values, 0)


def can_be_undefined(tree: Tree) -> bool:
    """Tell whether a tree holds an operation that has no result for some numbers."""
    if not isinstance(tree, Call):
        return False
    return tree.function in _CAN_BE_UNDEFINED or any(map(can_be_undefined, tree.operands))


def guarded(tree: Tree, under_floor: bool = False) -> Tree:
    """Rewrite a tree so that no undefined step of it turns into an ordinary value.

    `under_floor` says that a logarithm, a root or a power will be taken of the result.
    """
    if not isinstance(tree, Call):
        return tree
    function = tree.function
    operands = tuple(guarded(part, under_floor or function in _FLOORED) for part in tree.operands)
    if function is zero_if_undefined:
        return operands[0]
    if function in _LOGARITHMS:
        function = partial(_logarithm, function)
    elif function is np.sqrt:
        function = _root
    elif function is np.power and not _is_whole(operands[1]):
        function = _power
    elif function is np.divide and under_floor and bands_in(operands[1]):
        function = _quotient_under_floor
    elif function is normalised_difference and can_be_undefined(tree):
        function = _difference_of_defined
    return Call(function, operands)


def _is_whole(exponent: Tree) -> bool:
    return isinstance(exponent, np.float32) and exponent % 1 == 0


def _logarithm(function: Callable[..., Any], values: np.ndarray) -> Any:
    return function(np.where(values <= 0, DARKEST, values))


def _root(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(values, 0))


def _power(base: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    has_no_root = (base < 0) & (exponent % 1 != 0)
    return np.power(np.where(has_no_root, 0, base), exponent)


def _quotient_under_floor(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Divide, but give NaN where the divisor alone makes the result negative.

    A divisor that sinks below zero was making the quotient very large, so a floor would put the
    pixel at the wrong end of the scale.
    """
    return np.where((bottom < 0) & (top > 0), np.nan, top / bottom)


def _difference_of_defined(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(a) & np.isfinite(b), normalised_difference(a, b), np.nan)
