"""Cutting a scene into windows and running one dask task for each."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from landclass.engine.schedulers import active_client, connect, run_all
from landclass.grid import Shape

Item = TypeVar("Item")
Result = TypeVar("Result")

_MB = 1 << 20
_WINDOW_BYTES = 6 * _MB  # stays in the processor's last cache between reading and scoring
_PADDED_WINDOW_BYTES = 64 * _MB
_LARGEST_WINDOW_BYTES = 160 * _MB


@dataclass(frozen=True)
class Compute:
    """Where and in what pieces the work runs. It never changes a result."""

    workers: int | None = None
    chunk: int | None = None
    progress: bool = True
    #: "threads", "processes", the address of a dask scheduler, or a Client.
    scheduler: Any = "threads"

    @classmethod
    def of(cls, config: Any) -> "Compute":
        """From a config's `compute`. With no scheduler given, an active Client is used."""
        if config.scheduler not in (None, "threads", "processes"):
            connect(config.scheduler).close()
        return cls(
            config.workers, config.chunk, scheduler=config.scheduler or active_client() or "threads"
        )

    @property
    def cores(self) -> int:
        from dask.system import CPU_COUNT

        return self.workers or int(CPU_COUNT)

    def window_shape(
        self, shape: Shape, block: Shape, pixel_bytes: int, ragged: bool = False
    ) -> Shape:
        """Whole file blocks, as many as the budget allows; more for `ragged` reads across them."""
        if self.chunk:
            return self.chunk, self.chunk
        height, width = min(block[0], shape[0]), min(block[1], shape[1])
        if height * width * pixel_bytes > _LARGEST_WINDOW_BYTES:
            return max(_LARGEST_WINDOW_BYTES // (width * pixel_bytes), 1), width
        # A task that is sent to another process has to be worth the trip.
        pixels = (
            _PADDED_WINDOW_BYTES if ragged or self.scheduler != "threads" else _WINDOW_BYTES
        ) // pixel_bytes
        pixels = min(pixels, max(shape[0] * shape[1] // self.cores, 1 << 16))
        across = min(max(math.isqrt(pixels) // width, 1) * width, shape[1])
        return max(pixels // (across * height), 1) * height, across

    def each(
        self,
        task: Callable[[Item], Result],
        items: Sequence[Item],
        consume: Callable[[Item, Result], object],
        title: str,
    ) -> None:
        """Run `task` on all items and hand each result to `consume`, one at a time, in any order.

        Results are dropped once consumed, so memory does not grow with the number of items.
        """
        with self._bar(title, len(items)) as advance:

            def finished(number: int, result: Result) -> None:
                consume(items[number], result)
                advance()

            run_all(task, items, finished, self.cores, self.scheduler)

    def map(
        self, task: Callable[[Item], Result], items: Sequence[Item], title: str
    ) -> list[Result]:
        """The results of `task`, in the order of `items`."""
        results: dict[int, Result] = {}
        self.each(
            partial(_on_second, task),
            list(enumerate(items)),
            lambda item, result: results.__setitem__(item[0], result),
            title,
        )
        return [results[number] for number in range(len(items))]

    def for_arrays(self) -> Any:
        """A context in which a user's own dask arrays keep to the same number of cores."""
        import dask

        return dask.config.set(num_workers=self.cores)

    @contextmanager
    def _bar(self, title: str, total: int) -> Iterator[Callable[[], object]]:
        if not (self.progress and total > 1 and sys.stderr.isatty()):
            yield lambda: None
            return
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            yield partial(bar.advance, bar.add_task(title, total=total))


def _on_second(task: Callable[[Any], Any], pair: tuple[int, Any]) -> Any:
    return task(pair[1])
