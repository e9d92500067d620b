"""Vector files that all scenes of a batch use, such as masks and parcels, are read only once."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_MOST_FILES = 8  # so that those which serve a single scene do not pile up


class RecentFiles:
    """What was lately read for the scenes of one run. A pickled copy starts with nothing.

    Examples
    --------
    >>> with RecentFiles().remembering():
    ...     read_once("fields.gpkg", list) is read_once("fields.gpkg", list)
    True
    >>> read_once("fields.gpkg", list) is read_once("fields.gpkg", list)
    False
    """

    def __init__(self) -> None:
        #: From the least recently used to the most.
        self.contents: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return RecentFiles, ()

    @contextmanager
    def remembering(self) -> Iterator[None]:
        """Have `read_once` keep here what this thread reads."""
        token = _ACTIVE.set(self)
        try:
            yield
        finally:
            _ACTIVE.reset(token)


_ACTIVE: ContextVar[RecentFiles | None] = ContextVar("recent files", default=None)


def read_once[Content](key: Hashable, read: Callable[[], Content]) -> Content:
    """Call `read`, unless an earlier scene of this batch has done so under the same `key`."""
    recent = _ACTIVE.get()
    if recent is None:
        return read()
    content: Content = recent.contents.pop(key) if key in recent.contents else read()
    recent.contents[key] = content
    if len(recent.contents) > _MOST_FILES:
        del recent.contents[next(iter(recent.contents))]
    return content


def source_key(source: Any) -> Hashable:
    """Give what is equal for two mentions of the same files, or of the same GeoDataFrame."""
    return repr(source) if isinstance(source, str | list) else id(source)
