"""Quantity and allocation disagreement, on a map that rejects pixels."""

import numpy as np
import pytest

from landclass.accuracy.matrix import ErrorMatrix


def test_rejected_pixels_are_quantity_disagreement():
    matrix = ErrorMatrix(np.array([[40, 5], [5, 30]]), unclassified=np.array([12, 8]))
    assert (matrix.overall, matrix.quantity, matrix.allocation) == pytest.approx((0.7, 0.2, 0.1))
