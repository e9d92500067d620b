"""Open files are reused within one pass over a scene, and none stays open after it.

Windows cannot delete, rename or replace an open file. Since nothing is open between passes, no
code that moves files has to know who has read them. A long series has more files than a process
may keep open, so the idle handles are bounded too.
"""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

# In a thread that works for a pass, `pools` is the set that the pass will close.
_thread = threading.local()


#: The newest idle handles are about to be used again, as for the bands after their mask.
_SPARED = 8


class _Ledger:
    """The idle handles of many pools, bounded in number and in the memory that they hold."""

    def __init__(self, most_handles: int, most_bytes: int) -> None:
        self._most_handles, self._most_bytes = most_handles, most_bytes
        #: Reentrant, since the collector may drop a pool's entries at any moment.
        self.lock = threading.RLock()
        self._entries: dict[int, tuple[weakref.ref[HandlePool], int]] = {}
        self._bytes = 0

    def add(self, pool: HandlePool, handle: Any) -> None:
        key, size = id(handle), _buffer_bytes(handle)
        self._entries[key] = weakref.ref(pool, lambda _: self.remove(key)), size
        self._bytes += size

    def remove(self, key: int) -> None:
        with self.lock:
            _, size = self._entries.pop(key, (None, 0))
            self._bytes -= size

    def surplus(self) -> list[Any]:
        """Take handles from their pools until the rest is within bounds.

        Dates are read round and round, so the oldest handle is the next to be needed. A recent one
        has the longest to wait.
        """
        handles = []
        while len(self._entries) > _SPARED and (
            len(self._entries) > self._most_handles or self._bytes > self._most_bytes
        ):
            key, (reference, _) = list(self._entries.copy().items())[-_SPARED - 1]
            self.remove(key)
            if (pool := reference()) is not None:
                handles.append(pool.idle.pop(key))
        return handles


def _buffer_bytes(handle: Any) -> int:
    """Estimate what an open raster holds: its last block, both as stored and decoded."""
    height, width = handle.block_shapes[0]
    return int(2 * height * width * handle.count * np.dtype(handle.dtypes[0]).itemsize)


# macOS allows a process 256 open files. A URL's handle is none of them.
_LOCAL, _LASTING = _Ledger(160, 48 << 20), _Ledger(2000, 300 << 20)


class HandlePool:
    """The idle handles of one file. A pickled copy starts with none.

    Parameters
    ----------
    lasting : bool
        Whether handles outlast a pass. That suits a URL, which is slow to open and locks nothing.
    """

    def __init__(self, lasting: bool) -> None:
        self._lasting = lasting
        self._ledger = _LASTING if lasting else _LOCAL
        #: By their ids, from the oldest to the newest.
        self.idle: dict[int, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return HandlePool, (self._lasting,)

    def take(self) -> Any:
        """Take an idle handle, or return None if there is none."""
        with self._ledger.lock:
            if not self.idle:
                return None
            key, handle = self.idle.popitem()
            self._ledger.remove(key)
            return handle

    def give_back(self, handle: Any) -> None:
        """Keep a handle for the next read of this pass, or close it if there is no pass."""
        if not self._lasting:
            if not hasattr(_thread, "pools"):
                handle.close()
                return
            _thread.pools.add(self)
        with self._ledger.lock:
            self.idle[id(handle)] = handle
            self._ledger.add(self, handle)
            surplus = self._ledger.surplus()
        for other in surplus:
            other.close()

    def close(self) -> None:
        """Close the idle handles."""
        while (handle := self.take()) is not None:
            handle.close()


@contextmanager
def reusing_handles() -> Iterator[Callable[[], None]]:
    """Span a pass. Yield the initializer of its threads, which must end inside the context."""
    pools: weakref.WeakSet[HandlePool] = weakref.WeakSet()

    def join_pass() -> None:
        _thread.pools = pools

    try:
        yield join_pass
    finally:
        for pool in list(pools):
            pool.close()


@contextmanager
def as_one_pass() -> Iterator[None]:
    """Let this thread's own reads share their handles, as those of a pass do."""
    if hasattr(_thread, "pools"):
        yield
        return
    with reusing_handles() as join_pass:
        join_pass()
        try:
            yield
        finally:
            del _thread.pools
