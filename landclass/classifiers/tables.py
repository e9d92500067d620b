"""Checking the tables that `fit` and `predict` are given.

A clean table passes at once. Anything else goes to scikit-learn, which converts it or words the
refusal as its users expect, and which is too slow to import for every run.
"""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
lazy from sklearn.utils import assert_all_finite, check_array, column_or_1d
lazy from sklearn.utils.multiclass import check_classification_targets

from landclass.errors import InputError


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None


def feature_table(X: Any) -> np.ndarray:
    """Return `X` as a (samples, features) array of numbers, with NaN where it is masked."""
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    with _as_input_error():
        table = np.asarray(X)
        if table.ndim == 2 and table.shape[1] > 0 and table.dtype.kind in "biuf":
            return table
        values = check_array(X, dtype=None, **_allowing_nan(check_array))
        return values.astype(np.float64)


def _allowing_nan(check_array: Any) -> dict[str, bool]:
    """Name the keyword as this scikit-learn does: 1.6 renamed it."""
    is_renamed = "ensure_all_finite" in inspect.signature(check_array).parameters
    return {"ensure_all_finite" if is_renamed else "force_all_finite": False}


def label_column(y: Any, samples: int) -> np.ndarray:
    """Return `y` as a (samples,) array of class labels."""
    with _as_input_error():
        labels = np.asarray(y)
        if labels.ndim != 1 or labels.dtype.kind not in "biuU":
            labels = column_or_1d(y, warn=True)
            assert_all_finite(labels, input_name="y")
            check_classification_targets(labels)
    if len(labels) != samples:
        raise InputError(f"X has {samples} rows and y has {len(labels)}. Give one label a row.")
    return labels


def column_names(X: Any) -> list[str] | None:
    """Return the names of a data frame's columns, if all are text."""
    columns = list(getattr(X, "columns", ()))
    if columns and all(isinstance(name, str) for name in columns):
        return columns
    return None
