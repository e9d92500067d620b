"""Where a pixel stops resembling its class."""

import numpy as np
import pytest
from scipy.stats import chi2

from landclass.models.mismatch import TAIL, MismatchTest


@pytest.mark.parametrize("features", [1, 2, 3, 10, 60])
def test_the_limit_is_within_a_percent_of_the_chi_square_quantile(features):
    rng = np.random.default_rng(0)
    near = rng.normal(size=(500, features))
    test = MismatchTest.learn(np.vstack([near, near + 100]), np.repeat([0, 1], 500), near, [])
    step = np.linalg.cholesky(np.atleast_2d(np.cov(near.T)))[:, 0]  # one standard deviation
    distances = np.sqrt(chi2.isf(TAIL, features) * np.array([0.99, 1.01]))
    assert test.outliers(near.mean(axis=0) + np.outer(distances, step)).tolist() == [False, True]
