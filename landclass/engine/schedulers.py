"""The one loop that runs a task on many items, whether on threads, processes or a cluster.

dask runs one task for each item. That task hands the item to a worker, waits for the result and
passes it on. It returns nothing, so dask has no result to keep and memory stays bounded.
"""

import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

lazy import dask.threaded

from landclass._util.environment import InUserEnv
from landclass._util.gdal import quiet_gdal
from landclass.engine.workers import Task, Workers, one_blas_thread, start_workers

__all__ = ["one_blas_thread", "run_all"]

#: Takes an item's index and its result.
type Finished = Callable[[int, Any], None]

# A second item is queued for each worker, so that none waits while a result is stored.
_ITEMS_PER_WORKER = 2


def run_all(
    task: Task, items: Sequence[Any], finished: Finished, cores: int, scheduler: str
) -> None:
    """Run `task` on every item, starting them in order.

    Parameters
    ----------
    task : callable
        It takes one item and returns its result.
    items : sequence
        Usually windows, in the order in which the file stores them.
    finished : callable
        It gets each item's index and result, in this process and on one thread at a time. It is
        never called after this function has returned or raised.
    cores, scheduler
        As for `start_workers`.

    Examples
    --------
    >>> results = {}
    >>> run_all(abs, [-4, 5], results.__setitem__, cores=2, scheduler="threads")
    >>> sorted(results.items())
    [(0, 4), (1, 5)]
    """
    with (
        # Libraries that swap the warning filters on several threads at once, as rasterio's
        # `rasterize` does, can leave the wrong ones behind.
        warnings.catch_warnings(),
        quiet_gdal(),
        one_blas_thread(),
        start_workers(InUserEnv(task), cores, scheduler) as workers,
    ):
        if len(items) == 1 and scheduler == "threads":  # a small scene has many such passes
            finished(0, workers.submit(items[0]).result())
        else:
            _run_in_order(items, workers, finished)


def _run_in_order(items: Sequence[Any], workers: Workers, finished: Finished) -> None:
    with ThreadPoolExecutor(_ITEMS_PER_WORKER * workers.count) as pool:
        queue = _Queue(items, workers, finished)
        graph = {("window", index): (queue.run_next,) for index in range(len(items))}
        try:
            dask.threaded.get(graph, list(graph), pool=pool)
        finally:
            queue.stop()


class _Queue:
    """Items that go to the workers in order, whichever of its tasks dask starts first."""

    def __init__(self, items: Sequence[Any], workers: Workers, finished: Finished) -> None:
        self._waiting = enumerate(items)
        self._workers = workers
        self._finished = finished
        self._running: dict[int, Any] = {}
        self._stopped = False
        self._submitting = threading.Lock()
        self._finishing = threading.Lock()

    def run_next(self) -> None:
        """Have a worker run the next item, and pass on its result."""
        with self._submitting:
            if self._stopped:
                return
            index, item = next(self._waiting)
            future = self._running[index] = self._workers.submit(item)
        result = future.result()
        del self._running[index]
        with self._finishing:
            if self._stopped:
                return
            try:
                self._finished(index, result)
            except BaseException:
                self._stopped = True  # what failed to take this result must not get another
                raise

    def stop(self) -> None:
        """Start no more items, and cancel those that are under way."""
        with self._submitting:
            self._stopped = True
        for future in self._running.copy().values():
            future.cancel()
