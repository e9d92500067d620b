"""Whole jobs side by side, one at a time in each worker process.

`schedulers.run_all` spreads the windows of one scene over the workers. A team gives each worker a
scene of its own, so that only small values pass through this process.
"""

import queue
import uuid
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

from landclass._util.environment import InUserEnv
from landclass.engine.team_messages import Label, Shared, process_id, run_jobs, warn_again
from landclass.engine.team_places import Place

#: Takes the number of threads that it may use.
type Job = Callable[[int], Any]

_ATTEMPTS = 3
_TASKS_PER_WORKER = 2  # so that none waits while its result travels
_LEAST_TASKS_PER_WORKER = 4  # short jobs are bundled, but not into fewer tasks than this
_POLL_SECONDS = 0.5


class WorkersDied:
    """In place of a result: the job's worker died at every attempt."""


class HandedBack:
    """In place of a result: no worker can do the job, but this process may."""


@dataclass(frozen=True)
class _Task:
    """The jobs that travel together, by name."""

    names: tuple[str, ...]
    attempt: int = 1
    worker: str = ""


class Team:
    """Worker processes, on this machine or a cluster, with the objects that their jobs share."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._label = Label(uuid.uuid4().hex)
        self._shared = Shared()
        #: What the workers load the shared objects from.
        self._stores: list[Any] = []
        self._warned: dict[Any, Any] = {}

    @property
    def size(self) -> int:
        """The number of workers."""
        return len(self._place.workers())

    def is_ready(self) -> bool:
        """Ask a worker whether it has this landclass, and is a process apart from ours."""
        ((_, answer),) = self.run({"": process_id})
        return isinstance(answer, tuple) and answer != process_id()

    def share(self, objects: Iterable[Any]) -> bool:
        """Send some objects to each worker only once, however many jobs and results hold them.

        Returns whether they could be pickled.
        """
        try:
            pickled = self._shared.add(objects)
        except Exception:
            return False
        self._stores.append(self._place.store(pickled))
        return True

    def run(self, jobs: Mapping[str, Job], bundle: int = 1) -> Generator[tuple[str, Any]]:
        """Start the jobs in order, and yield each one's name and result when it has finished.

        A job whose worker is lost is tried again. Up to `bundle` short jobs travel together.
        """
        bundle = max(min(bundle, len(jobs) // (_LEAST_TASKS_PER_WORKER * self.size)), 1)
        names = tuple(jobs)
        waiting = deque(_Task(names[at : at + bundle]) for at in range(0, len(names), bundle))
        running: dict[Future[bytes], _Task] = {}
        finished: queue.SimpleQueue[Future[bytes]] = queue.SimpleQueue()
        try:
            while waiting or running:
                workers = self._place.workers()
                for future, task in running.items():
                    if task.worker not in workers:
                        future.cancel()
                while waiting and (worker := _free_worker(workers, running.values(), waiting)):
                    task = replace(waiting.popleft(), worker=worker)
                    future = self._submit(task, jobs, workers[worker])
                    running[future] = task
                    future.add_done_callback(finished.put)
                try:
                    future = finished.get(timeout=_POLL_SECONDS)
                except queue.Empty:
                    continue
                yield from self._results(future, running.pop(future), waiting)
        finally:
            self._place.abandon(running)

    def close(self) -> None:
        """End our own processes at once, or have a cluster forget what was shared."""
        self._place.close(self._label)

    def _submit(self, task: _Task, jobs: Mapping[str, Job], threads: int) -> Future[bytes]:
        try:
            pickled = self._shared.dumps([InUserEnv(jobs[name]) for name in task.names])
        except Exception as error:
            failed: Future[bytes] = Future()
            failed.set_exception(error)
            return failed
        arguments = self._label, pickled, threads, *self._stores
        return self._place.submit(task.worker, run_jobs, *arguments)

    def _results(
        self, future: Future[bytes], task: _Task, waiting: deque[_Task]
    ) -> list[tuple[str, Any]]:
        """Give the results of a task that has ended, or else put its jobs back in the queue."""
        if self._place.was_lost(future, task.worker):
            if task.attempt == _ATTEMPTS:
                return [(name, WorkersDied()) for name in task.names]
            waiting.extendleft(_Task((name,), task.attempt + 1) for name in reversed(task.names))
            return []
        if future.exception():  # an object that cannot travel, or code that the worker lacks
            return [(name, HandedBack()) for name in task.names]
        results, warned = self._shared.loads(future.result())
        warn_again(warned, self._warned)
        return list(zip(task.names, results))


def _free_worker(
    workers: Iterable[str], running: Iterable[_Task], waiting: deque[_Task]
) -> str | None:
    """Choose a worker for the next task, if one should take it now."""
    tasks = list(running)
    load = Counter(task.worker for task in tasks)
    # A job that may have killed its worker runs alone, so that no other shares the blame.
    on_trial = {task.worker for task in tasks if task.attempt > 1}
    others = [worker for worker in workers if worker not in on_trial]
    if not others:
        return None
    worker = min(others, key=load.__getitem__)
    # Each of the last tasks waits for whichever worker is free first.
    may_queue = waiting[0].attempt == 1 and len(waiting) > len(others)
    return worker if load[worker] < (_TASKS_PER_WORKER if may_queue else 1) else None
