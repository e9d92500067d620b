"""The helpers that other tests trust."""

import pytest

import landclass
from tests.support import QUICK, ROOT, assert_says, refused


def test_erode_in_a_path_is_not_in_the_message(tmp_path):
    path = tmp_path / "train.gpkg"
    relative = f"../pytest-0/{tmp_path.name}/train.gpkg"
    for message in f"{path}: is empty.", f"Remove '{path}' ({relative}); it is empty.":
        assert_says(message, "is empty", "train.gpkg", path)
        for word in "erode", "train":
            with pytest.raises(AssertionError), refused(word):
                raise landclass.InputError(message)


def test_no_quick_test_has_moved_away():
    assert [name for name in QUICK if not (ROOT / name).exists()] == []
