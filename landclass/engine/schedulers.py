"""Running one task on many items: on threads, on processes, or on a dask cluster."""

import itertools
import pickle
import sys
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from landclass import __version__
from landclass._util.scratch import TemporaryFolder
from landclass.errors import InputError, LandclassError

Task = Callable[[Any], Any]
#: Takes an item's position and its result.
Finished = Callable[[int, Any], None]

_PATIENCE = 30  # seconds
_UNPACKED: dict[str, Task] = {}  # in a worker: the latest task, with the files that it holds open


def active_client() -> Any:
    """The user's own dask Client, if there is one."""
    try:
        return sys.modules["distributed"].default_client()
    except (KeyError, ValueError):
        return None


def run_all(
    task: Task, items: Sequence[Any], finished: Finished, cores: int, scheduler: Any
) -> None:
    if scheduler == "threads":
        _keep_freed_memory()
        with one_blas_thread(), ThreadPoolExecutor(cores) as pool:
            _on_pool(pool, task, items, finished, cores)
    elif scheduler == "processes":
        _on_processes(task, items, finished, cores)
    else:
        with ExitStack() as cleanup:
            client = (
                cleanup.enter_context(connect(scheduler))
                if isinstance(scheduler, str)
                else scheduler
            )
            _on_cluster(client, task, items, finished)


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_blas_thread() -> Any:
    """A context in which matrix products do not compete with the workers for cores."""
    return _thread_pools().limit(limits=1)


@cache
def _keep_freed_memory() -> None:
    """After freeing one large block, glibc reuses smaller ones rather than mapping them afresh."""
    np.empty(31 << 20, np.uint8)


def _on_pool(pool: Any, task: Task, items: Sequence[Any], finished: Finished, cores: int) -> None:
    from dask.local import get_async

    # dask starts the last key first; windows in file order read fastest.
    last = len(items) - 1
    graph = {("window", last - number): (partial(task, item),) for number, item in enumerate(items)}

    def collect(key: tuple[str, int], result: Any, _: Any, state: Any, __: Any) -> None:
        state["cache"][key] = None
        finished(last - key[1], result)

    # Twice as many tasks in flight as workers, so that none waits while a result is stored.
    callbacks = [(None, None, None, collect, None)]
    get_async(pool.submit, 2 * cores, graph, list(graph), callbacks=callbacks, chunksize=1)


def _packed(task: Task) -> bytes:
    import cloudpickle

    return bytes(cloudpickle.dumps(task))


def _run_packed(token: str, packed: bytes | Path, item: Any) -> Any:
    """In a worker. A task is unpacked once, however many items it gets."""
    if (task := _UNPACKED.get(token)) is None:
        if not token.startswith(f"{__version__} "):
            raise LandclassError(
                f"a worker has landclass {__version__}. Install {token.split()[0]} on every worker."
            )
        _keep_freed_memory()
        one_blas_thread()
        _UNPACKED.clear()
        task = _UNPACKED[token] = pickle.loads(
            packed.read_bytes() if isinstance(packed, Path) else packed
        )
    return task(item)


def _token() -> str:
    return f"{__version__} {uuid.uuid4()}"


def _on_processes(task: Task, items: Sequence[Any], finished: Finished, cores: int) -> None:
    from loky import get_reusable_executor  # it neither forks nor runs the user's script again

    with TemporaryFolder() as room:
        (room / "task").write_bytes(_packed(task))
        try:
            pool = get_reusable_executor(cores)
            _on_pool(pool, partial(_run_packed, _token(), room / "task"), items, finished, cores)
        except BrokenExecutor:
            raise LandclassError(
                "a worker process died, perhaps for lack of memory. Lower 'workers' or 'chunk'."
            ) from None


def connect(address: str) -> Any:
    """A Client of our own, which the user's dask arrays do not pick up."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "a dask cluster needs an extra. Run: pip install 'landclass[distributed]'"
        ) from None
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"compute.scheduler: {error}. Start `dask scheduler` there, or correct the address."
        ) from None


def _on_cluster(client: Any, task: Task, items: Sequence[Any], finished: Finished) -> None:
    from distributed import KilledWorker, as_completed

    try:
        client.wait_for_workers(1, timeout=_PATIENCE)
    except TimeoutError:
        raise LandclassError(
            "the dask cluster has no workers. Start some with `dask worker`."
        ) from None
    # Made by a task, not scattered, so that it outlives the worker that holds it.
    packed, token = client.submit(bytes, _packed(task), pure=False), _token()
    waiting, numbers, running = enumerate(items), {}, as_completed(loop=client.loop)

    def start(count: int) -> None:
        for number, item in itertools.islice(waiting, count):
            future = client.submit(_run_packed, token, packed, item, pure=False)
            numbers[future] = number
            running.add(future)

    start(2 * max(sum(client.nthreads().values()), 1))
    try:
        for future in running:
            start(1)
            finished(numbers.pop(future), future.result())
            future.release()
    except KilledWorker:
        raise LandclassError(
            "dask workers keep dying on one window. Give them more memory, or lower 'chunk'."
        ) from None
    finally:
        client.cancel([*numbers, packed])
