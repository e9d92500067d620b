"""The three places where a task can run: threads, processes and a dask cluster."""

import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

lazy import cloudpickle
lazy from distributed import Client, KilledWorker
lazy from loky import get_reusable_executor  # it neither forks nor reruns the user's script
lazy from threadpoolctl import ThreadpoolController

from landclass import __version__
from landclass._util.handles import reusing_handles
from landclass._util.memory import keep_freed_memory, reusing_freed_memory
from landclass._util.scratch import TemporaryFolder
from landclass.errors import InputError, LandclassError

type Task = Callable[[Any], Any]

#: The scheduler that stands for the user's active Client. Settings hold this name and never the
#: Client itself, which cannot be pickled and may be closed before a lazy result is used.
ACTIVE_CLIENT = "active client"

_CONNECT_SECONDS = 10
_FIRST_WORKER_SECONDS = 30


@dataclass(frozen=True)
class Workers:
    """Workers that are ready to run one task on any number of items."""

    #: Starts the task on an item, and returns a future with `result` and `cancel`.
    submit: Callable[[Any], Any]
    #: How many items they work on at once.
    count: int


def start_workers(task: Task, cores: int, scheduler: str) -> AbstractContextManager[Workers]:
    """Return a context that holds the workers for `task`.

    Parameters
    ----------
    task : callable
        It takes one item. Off threads, it is pickled once and unpickled once in each worker.
    cores : int
        The number of threads or processes. A cluster has its own number.
    scheduler : str
        "threads", "processes", `ACTIVE_CLIENT`, or the address of a dask scheduler.
    """
    if scheduler == "threads":
        return _threads(task, cores)
    if scheduler == "processes":
        return _processes(task, cores)
    if scheduler != ACTIVE_CLIENT:
        return _cluster_at(task, scheduler)
    client = active_client()
    if client is None:
        return _threads(task, cores)
    return _cluster(task, client)


def active_client() -> Any:
    """Return the user's own dask Client, or None. It never imports `distributed`."""
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


def connect(address: str) -> Any:
    """Connect a Client of our own to `address`. The user's dask arrays do not pick it up."""
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except ImportError:
        raise InputError(
            'a dask cluster needs an extra. Run: pip install "landclass[distributed]"'
        ) from None
    except (OSError, ValueError) as error:
        raise InputError(
            f"compute.scheduler: {error}. Start `dask scheduler` there, or correct the address."
        ) from None


def require_workers(client: Any) -> None:
    """Wait a while for a cluster's first worker, and refuse if none comes."""
    try:
        client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
    except TimeoutError:
        raise LandclassError(
            "the dask cluster has no workers. Start some with `dask worker`."
        ) from None


def one_blas_thread() -> Any:
    """Return a context in which matrix products do not compete with the workers for cores."""
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


@contextmanager
def _threads(task: Task, cores: int) -> Iterator[Workers]:
    keep_freed_memory()
    with reusing_handles() as join_pass, ThreadPoolExecutor(cores, initializer=join_pass) as pool:
        yield Workers(lambda item: pool.submit(task, item), cores)


@contextmanager
def _processes(task: Task, cores: int) -> Iterator[Workers]:
    with TemporaryFolder() as folder:
        pickled = folder / "task"
        pickled.write_bytes(_pickle(task))
        try:
            pool = get_reusable_executor(cores)
            yield Workers(partial(pool.submit, _run_pickled, _Label(), pickled), cores)
        except BrokenExecutor:
            raise LandclassError(
                "a worker process died, perhaps for lack of memory. Lower 'workers' or 'chunk'."
            ) from None


@contextmanager
def _cluster_at(task: Task, address: str) -> Iterator[Workers]:
    with connect(address) as client, _cluster(task, client) as workers:
        yield workers


@contextmanager
def _cluster(task: Task, client: Any) -> Iterator[Workers]:
    require_workers(client)
    # Made by a task, not scattered, so that it outlives the worker that holds it.
    pickled = client.submit(bytes, _pickle(task), pure=False)
    submit = partial(client.submit, _run_pickled, _Label(), pickled, pure=False)
    try:
        yield Workers(submit, max(sum(client.nthreads().values()), 1))
    except KilledWorker:
        raise LandclassError(
            "dask workers keep dying on one window. Give them more memory, or lower 'chunk'."
        ) from None
    finally:
        pickled.cancel()


def _pickle(task: Task) -> bytes:
    return bytes(cloudpickle.dumps(task))


@dataclass(frozen=True)
class _Label:
    """What a worker must know about a pickled task before it unpickles it."""

    version: str = field(default_factory=lambda: __version__)
    sender_pid: int = field(default_factory=os.getpid)
    token: str = field(default_factory=lambda: uuid.uuid4().hex)


# In a worker: the latest task by its token.
_UNPICKLED: dict[str, Task] = {}


def _run_pickled(label: _Label, pickled: bytes | Path, item: Any) -> Any:
    """Run a task in a worker, which unpickles it once however many items it gets."""
    task = _UNPICKLED.get(label.token)
    if task is None:
        if label.version != __version__:
            raise LandclassError(
                f"a worker has landclass {__version__}. Install {label.version} on every worker."
            )
        keep_freed_memory()
        if label.sender_pid != os.getpid():  # the limit stays, so never set it in the user's own
            one_blas_thread()
        _UNPICKLED.clear()
        if isinstance(pickled, Path):
            pickled = pickled.read_bytes()
        task = _UNPICKLED[label.token] = pickle.loads(pickled)
    with reusing_freed_memory():
        return task(item)
