"""Aligned arrays, and the allocator of a process that was started as dask starts its workers."""

import multiprocessing
import platform
import sys

import numpy as np
import pytest

from landclass._util.memory import aligned_empty

SCRIPT = """
import resource, numpy as np
from landclass._util.memory import reusing_freed_memory

def page_faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(50):
        np.ones(2 << 20, np.uint8)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

before = page_faults()
with reusing_freed_memory():
    during = page_faults()
assert 10 * during < min(before, page_faults())
"""


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.uint64])
def test_an_aligned_array_starts_with_a_cache_line(dtype):
    arrays = [aligned_empty((rows, 3), dtype) for rows in range(1, 40)]
    assert {array.ctypes.data % 64 for array in arrays} == {0}
    assert (arrays[-1].shape, arrays[-1].dtype) == ((39, 3), dtype)


@pytest.mark.skipif(
    sys.platform != "linux" or platform.libc_ver()[0] != "glibc", reason="it is glibc's setting"
)
def test_a_worker_reuses_freed_arrays_only_while_it_works_for_us(monkeypatch):
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    worker = multiprocessing.get_context("spawn").Process(target=exec, args=(SCRIPT, {}))
    worker.start()
    worker.join()
    assert worker.exitcode == 0
