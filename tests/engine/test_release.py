"""A finished pass keeps nothing of its task, which may hold a whole scene."""

import gc
import weakref
from functools import partial

from landclass.engine.compute import Compute


def test_a_task_is_freed_after_its_pass():
    task = partial(pow, 2)
    alive = weakref.ref(task)
    assert Compute(workers=2).map(task, [1, 2, 3], "Doubling") == [2, 4, 8]
    del task
    gc.collect()
    assert alive() is None
