import numpy as np
import pytest

from landclass.accuracy.matrix import ErrorMatrix

# Congalton 1991, Remote Sensing of Environment 37:35-46
CONGALTON = [[65, 4, 22, 24], [6, 81, 5, 8], [0, 11, 85, 19], [4, 7, 3, 90]]


def matrix(cells):
    return ErrorMatrix(np.array(cells), np.zeros(len(cells), int))


def test_congalton():
    errors = matrix(CONGALTON)
    assert errors.overall == 321 / 434
    assert errors.users.round(2).tolist() == [0.57, 0.81, 0.74, 0.87]
    assert errors.producers.round(2).tolist() == [0.87, 0.79, 0.74, 0.64]
    assert errors.kappa == pytest.approx(92_500 / 141_542)


def test_rows_are_the_map():
    errors = ErrorMatrix.of(np.array([0, 0, 0, 0]), np.array([0, 0, 0, 1]), 2)
    assert errors.cells.tolist() == [[3, 1], [0, 0]]
    assert (errors.users[0], errors.producers[0]) == (0.75, 1.0)
    assert np.isnan(errors.users[1])


@pytest.mark.parametrize("times", [1, 100_000])
def test_kappa_does_not_overflow(times):
    assert matrix(np.array([[40_000, 10_000], [10_000, 40_000]]) * times).kappa == pytest.approx(
        0.6
    )


def test_a_rejected_pixel_is_an_error():
    errors = ErrorMatrix.of(np.array([0, 1, 2, 2]), np.array([0, 1, 1, 1]), 2)
    assert errors.unclassified.tolist() == [0, 2]
    assert errors.overall == 0.5
    assert errors.producers.tolist() == [1, 1 / 3]
    assert errors.users.tolist() == [1, 1]
