"""The loop that runs a task on many items."""

import threading
import time
import weakref

import numpy as np
import pytest

from landclass.engine.compute import Compute


def test_items_start_in_order():
    started = []
    Compute(workers=1).map(started.append, range(200), "")
    assert started == list(range(200))


def test_no_items():
    assert Compute().map(abs, [], "") == []


def test_few_results_are_alive_though_the_consumer_is_slow():
    results, alive, busy = [], [], threading.Lock()

    def task(item):
        result = np.zeros(1)
        results.append(weakref.ref(result))
        return result

    def consume(item, result):
        assert busy.acquire(blocking=False)
        time.sleep(0.001)
        alive.append(sum(reference() is not None for reference in list(results)))
        busy.release()

    Compute(workers=2).each(task, range(100), consume, "")
    assert len(alive) == 100 and max(alive) <= 6


@pytest.mark.parametrize("failing", ["task", "consume"])
def test_a_failure_stops_the_work_and_leaves_no_thread(failing):
    threads, started = set(threading.enumerate()), []

    def step(name, item):
        if name == failing and item == 3:
            raise KeyError("planted")

    def task(item):
        started.append(item)
        time.sleep(0.001)
        step("task", item)

    with pytest.raises(KeyError, match="planted"):
        Compute(workers=2).each(task, range(1000), lambda item, _: step("consume", item), "")
    assert len(started) < 500
    assert set(threading.enumerate()) <= threads
