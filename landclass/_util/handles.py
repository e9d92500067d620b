"""Open files are reused within one pass over a scene, and none stays open after it.

Windows cannot delete, rename or replace an open file. Since nothing is open between passes, no
code that moves files has to know who has read them.
"""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# In a thread that works for a pass, `pools` is the set that the pass will close.
_thread = threading.local()


class HandlePool:
    """The idle handles of one file. A pickled copy starts with none.

    Parameters
    ----------
    lasting : bool
        Whether handles outlast a pass. That suits a URL, which is slow to open and locks nothing.
    """

    def __init__(self, lasting: bool) -> None:
        self._lasting = lasting
        self._idle: list[Any] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return HandlePool, (self._lasting,)

    def take(self) -> Any:
        """Take an idle handle, or return None if there is none."""
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def give_back(self, handle: Any) -> None:
        """Keep a handle for the next read of this pass, or close it if there is no pass."""
        if self._lasting:
            self._idle.append(handle)
        elif hasattr(_thread, "pools"):
            _thread.pools.add(self)
            self._idle.append(handle)
        else:
            handle.close()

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
