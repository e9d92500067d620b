"""The named rules for prior probabilities."""

import numpy as np
import pytest

from landclass.classifiers.priors import prior_shares


@pytest.mark.parametrize(
    ("rule", "shares"), [("equal", [0.5, 0.5]), ("root", [0.25, 0.75]), ("samples", [0.1, 0.9])]
)
def test_priors_follow_their_rule(rule, shares):
    assert prior_shares(rule, np.array([100, 900]), ["a", "b"]) == pytest.approx(shares)
