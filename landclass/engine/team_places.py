"""Where a team works: in processes of our own, or on a dask cluster."""

import os
import signal
import threading
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from typing import Any

lazy from distributed import KilledWorker, fire_and_forget
lazy from loky import ProcessPoolExecutor
lazy from loky.backend import get_context  # it neither forks nor reruns the user's script

from landclass._util.scratch import TemporaryFolder
from landclass.engine.team_messages import Label, forget
from landclass.engine.workers import require_workers
from landclass.errors import LandclassError
lazy from landclass._util.imports import import_core

_ROLL_CALL_SECONDS = 1


class Place(ABC):
    """Workers that each take the tasks that are meant for them."""

    @abstractmethod
    def workers(self) -> dict[str, int]:
        """Give the number of threads of each living worker, by its name. There is at least one."""

    @abstractmethod
    def store(self, pickled: bytes) -> Any:
        """Return what to give to a task, so that it gets these bytes or the path of their file."""

    @abstractmethod
    def submit(self, worker: str, function: Callable[..., bytes], *arguments: Any) -> Future[bytes]:
        """Start a task on one worker."""

    @abstractmethod
    def was_lost(self, future: Future[bytes], worker: str) -> bool:
        """Tell whether a task ended because its worker did."""

    @abstractmethod
    def abandon(self, futures: Iterable[Future[bytes]]) -> None:
        """Give up on tasks that have not ended."""

    @abstractmethod
    def close(self, label: Label) -> None:
        """Free all that a team holds here."""


class Processes(Place):
    """Fresh processes. Each has an executor of its own, since one death breaks a whole executor."""

    def __init__(self, count: int, threads: int) -> None:
        self._threads = threads
        self._folder = TemporaryFolder()
        self._context = get_context("loky")
        self._lifeline, self._our_end = self._context.Pipe(duplex=False)
        self._executors: dict[str, Any] = {}
        self._started = 0
        try:
            for _ in range(count):
                self._start()
        except BaseException:
            self._end_all()
            raise

    def workers(self) -> dict[str, int]:
        return dict.fromkeys(self._executors, self._threads)

    def store(self, pickled: bytes) -> Any:
        path = self._folder.path / str(len(os.listdir(self._folder.path)))
        path.write_bytes(pickled)
        return path

    def submit(self, worker: str, function: Callable[..., bytes], *arguments: Any) -> Future[bytes]:
        try:
            future: Future[bytes] = self._executors[worker].submit(function, *arguments)
        except BrokenExecutor as error:
            future = Future()
            future.set_exception(error)
        return future

    def was_lost(self, future: Future[bytes], worker: str) -> bool:
        if not (future.cancelled() or isinstance(future.exception(), BrokenExecutor)):
            return False
        if worker in self._executors:
            self._executors.pop(worker).shutdown(kill_workers=True)
            self._start()
        return True

    def abandon(self, futures: Iterable[Future[bytes]]) -> None:
        """Leave them to `close`, which ends their processes."""

    def close(self, label: Label) -> None:
        self._end_all()

    def _start(self) -> None:
        variables = {
            "OPENBLAS_NUM_THREADS": "1",
            "OMP_NUM_THREADS": str(self._threads),
            # loky would take the libraries that a scene loads for a leak, and start afresh.
            "LOKY_MAX_MEMORY_LEAK_SIZE": str(1 << 50),
        }
        executor = ProcessPoolExecutor(
            1, context=self._context, initializer=_serve, initargs=(self._lifeline,), env=variables
        )
        self._started += 1
        self._executors[f"process {self._started}"] = executor
        executor.submit(int)  # a process starts with its first task

    def _end_all(self) -> None:
        while self._executors:
            _, executor = self._executors.popitem()
            executor.shutdown(kill_workers=True)
        self._our_end.close()
        self._lifeline.close()
        self._folder.close()


def _serve(lifeline: Any) -> None:
    """Ready a new process. Ctrl-C is for its parent, which it must never outlive."""

    def end_with_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    import_core(reads_truth=True)


class Cluster(Place):
    """The workers of a dask cluster, which may come and go.

    Each task is tied to one worker. dask would otherwise take a scene that kills its worker to one
    worker after another, and would give several scenes to a worker with several threads.
    """

    def __init__(self, client: Any, is_ours: bool) -> None:
        self._client, self._is_ours = client, is_ours
        self._stores: list[Any] = []
        self._workers: dict[str, int] = {}
        self._next_roll_call = 0.0

    def workers(self) -> dict[str, int]:
        if time.monotonic() > self._next_roll_call:
            try:
                self._workers = self._client.nthreads()
                while not self._workers:
                    require_workers(self._client)
                    self._workers = self._client.nthreads()
            except (OSError, RuntimeError) as error:
                raise LandclassError(
                    f"the dask scheduler does not answer ({error}). Start it again, and run again "
                    "to map the remaining scenes."
                ) from None
            self._next_roll_call = time.monotonic() + _ROLL_CALL_SECONDS
        return self._workers

    def store(self, pickled: bytes) -> Any:
        # Made by a task, not scattered, so that it outlives the worker that holds it.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self._stores.append(self._client.submit(bytes, pickled, pure=False))
        return self._stores[-1]

    def submit(self, worker: str, function: Callable[..., bytes], *arguments: Any) -> Future[bytes]:
        executor = self._client.get_executor(workers=[worker], pure=False)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            future: Future[bytes] = executor.submit(function, *arguments)
        return future

    def was_lost(self, future: Future[bytes], worker: str) -> bool:
        is_lost = future.cancelled() or isinstance(future.exception(), KilledWorker)
        if is_lost:
            self._next_roll_call = 0
        return is_lost

    def abandon(self, futures: Iterable[Future[bytes]]) -> None:
        for future in futures:
            future.cancel()

    def close(self, label: Label) -> None:
        with suppress(Exception):  # the cluster may be gone
            self._client.cancel(self._stores)
            for worker in self._workers:
                options = {"workers": [worker], "allow_other_workers": True, "pure": False}
                fire_and_forget(self._client.submit(forget, label, **options))
        if self._is_ours:
            self._client.close()
