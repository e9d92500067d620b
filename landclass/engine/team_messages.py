"""What passes between a team and its workers, and what a worker does with it."""

import io
import os
import pickle
import sys
import threading
import uuid
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
lazy import dask

from landclass import __version__
from landclass._util.memory import reusing_freed_memory
from landclass.engine.workers import one_blas_thread
from landclass.errors import LandclassError

_MOST_TEAMS = 4  # whose shared objects a cluster's worker keeps, if their runs were killed
_FEW_VALUES = 200
_PROCESS = uuid.uuid4().hex


@dataclass(frozen=True)
class Label:
    """What a worker must know about a team before it unpickles its jobs."""

    team: str
    version: str = field(default_factory=lambda: __version__)


class Shared:
    """Objects of which both sides hold a copy. In a pickle, a number stands for each."""

    def __init__(self) -> None:
        self._objects: list[Any] = []
        self._numbers: dict[int, int] = {}
        #: How many times objects were added.
        self.additions = 0

    def add(self, objects: Iterable[Any]) -> bytes:
        """Share more objects. Returns what the other side's `receive` takes."""
        added = list(objects)
        pickled = self.dumps(added)
        self._keep(added)
        return pickled

    def receive(self, pickled: bytes) -> None:
        """Take the objects that the other side has added."""
        self._keep(self.loads(pickled))

    def dumps(self, value: Any) -> bytes:
        """Pickle a value without the shared objects that it holds."""
        numbers = self._numbers

        class Pickler(cloudpickle.Pickler):
            def persistent_id(self, item: Any) -> int | None:
                return numbers.get(id(item))

            def reducer_override(self, item: Any) -> Any:
                if type(item) is np.ndarray and item.dtype == np.int64 and item.size > _FEW_VALUES:
                    return _widened, (_narrowed(item),)
                return super().reducer_override(item)

        file = io.BytesIO()
        Pickler(file).dump(value)
        return file.getvalue()

    def loads(self, pickled: bytes) -> Any:
        """Unpickle a value, with this side's copies of the shared objects."""
        objects = self._objects

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, number: int) -> Any:
                return objects[number]

        return Unpickler(io.BytesIO(pickled)).load()

    def _keep(self, objects: Sequence[Any]) -> None:
        for item in objects:
            self._numbers[id(item)] = len(self._objects)
            self._objects.append(item)
        self.additions += 1


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Give integers in the fewest bytes. Those of samples then take a quarter of the room."""
    least, most = int(values.min()), int(values.max())
    for kind in np.int8, np.int16, np.int32:
        if np.iinfo(kind).min <= least and most <= np.iinfo(kind).max:
            return values.astype(kind)
    return values.view(np.uint64)  # which is not narrowed again


def _widened(values: np.ndarray) -> np.ndarray:
    return values.astype(np.int64)


class Warned(NamedTuple):
    """A warning from a worker. Its class goes by name, since it may be one of a hook's own."""

    text: str
    module: str
    category: str
    file: str
    line: int


def warn_again(warned: Iterable[Warned], registry: dict[Any, Any]) -> None:
    """Give a worker's warnings in this process, under the user's own filters."""
    for item in warned:
        category = getattr(sys.modules.get(item.module), item.category, UserWarning)
        warnings.warn_explicit(item.text, category, item.file, item.line, registry=registry)


# In a worker: the shared objects of each team.
_SHARED: dict[Label, Shared] = {}
# Python's lock would slow two jobs in one process, and warnings could not be told apart.
_ONE_AT_A_TIME = threading.Lock()


def run_jobs(label: Label, pickled: bytes, threads: int, *stores: bytes | Path) -> bytes:
    """Run some jobs in a worker. Returns their results and warnings, pickled."""
    if label.version != __version__:
        raise LandclassError(f"a worker has landclass {__version__}, not {label.version}.")
    with (
        _ONE_AT_A_TIME,
        one_blas_thread(),
        reusing_freed_memory(),
        # A hook's dask arrays would otherwise wait for the cluster, whose workers wait for them.
        dask.config.set(scheduler="threads"),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", append=True)
        shared = _shared_by(label, stores)
        results = [job(threads) for job in shared.loads(pickled)]
        warned = dict.fromkeys(map(_as_text, caught))
        return shared.dumps((results, list(warned)))


def forget(label: Label) -> None:
    """Free a team's shared objects in a worker."""
    _SHARED.pop(label, None)


def process_id(_threads: int = 1) -> tuple[str, int]:
    """Tell this process from any other, on any machine."""
    return _PROCESS, os.getpid()


def _shared_by(label: Label, stores: Sequence[bytes | Path]) -> Shared:
    shared = _SHARED.setdefault(label, Shared())
    if len(_SHARED) > _MOST_TEAMS:
        forget(next(iter(_SHARED)))
    for store in stores[shared.additions :]:
        shared.receive(store.read_bytes() if isinstance(store, Path) else store)
    return shared


def _as_text(warning: warnings.WarningMessage) -> Warned:
    kind = warning.category
    text = str(warning.message)
    return Warned(text, kind.__module__, kind.__name__, warning.filename, warning.lineno)
