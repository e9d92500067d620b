"""Blocks that are kept on disk, to be fetched once."""

import tempfile
from unittest import mock

import numpy as np

from landclass.grid import Window
from landclass.scenes.spill import Spill


def test_a_long_series_shares_a_few_files_and_each_raster_gets_its_own_blocks_back():
    window, dtype = Window(0, 0, 4, 4), np.dtype("int16")
    spills = [Spill((4, 4), (4, 4), 1, dtype) for _ in range(600)]
    with mock.patch.object(tempfile, "TemporaryFile", wraps=tempfile.TemporaryFile) as opened:
        for number, spill in enumerate(spills):
            spill.read(window, mock.Mock(return_value=np.full((1, 4, 4), number, dtype)))
    assert opened.call_count <= 4
    never = mock.Mock(side_effect=AssertionError("fetched twice"))
    assert [spill.read(window, never).max() for spill in spills] == list(range(600))
