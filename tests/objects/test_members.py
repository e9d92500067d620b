"""Finding the objects among pixels, against NumPy's sorting."""

import numpy as np
import pytest

from landclass.objects.members import members


@pytest.mark.parametrize("count", [0, 1, 2, 3, 64, 5000])
@pytest.mark.parametrize("spacing", [1, 2**20, 2**40])
@pytest.mark.parametrize("distinct", [3, 10**6])
def test_members_agree_with_unique(count, spacing, distinct):
    numbers = np.random.default_rng(count).integers(0, distinct, count) * spacing
    present, member = members(numbers)
    assert sorted(present) == np.unique(numbers[numbers > 0]).tolist()
    assert np.array_equal(np.append(present, 0)[member], numbers)
