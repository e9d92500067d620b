"""A pixel with a gap in any feature gets no class, and changes no other pixel's."""

import numpy as np
import pytest

from landclass.classifiers.blend import Blend


@pytest.mark.parametrize("context_share", [0, 1])
def test_a_series_blend_leaves_out_a_gap_in_any_feature(context_share):
    rng = np.random.default_rng(0)
    y = np.arange(150) % 3
    X = rng.normal(3 * y[:, None], 1, (150, 9))
    blend = Blend(own=4, logs=2, context_share=context_share, series=True).fit(X, y)
    pixels = np.ascontiguousarray(X.T, np.float32)
    expected = blend.score_pixels(pixels).winner
    holed = 15 * np.arange(9) + 29  # the last lies in a pack that is not full
    pixels[np.arange(9), holed] = np.nan
    expected[holed] = 4
    np.testing.assert_array_equal(blend.score_pixels(pixels).winner, expected)
