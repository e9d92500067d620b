"""Cutting a scene into windows and running one dask task for each."""

import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

lazy import dask
lazy from dask.system import CPU_COUNT
lazy from rich.console import Console
lazy from rich.progress import Progress

from landclass._util.memory import release_freed_memory
from landclass.engine.schedulers import run_all
from landclass.engine.workers import ACTIVE_CLIENT, active_client, connect
from landclass.grid import Shape

_MB = 1 << 20
_WINDOW_BYTES = 6 * _MB  # stays in the processor's last cache between reading and scoring
_PADDED_WINDOW_BYTES = 64 * _MB
_LARGEST_WINDOW_BYTES = 160 * _MB
_LEAST_SHARE_PIXELS = 1 << 16  # a scene this small is not worth sharing among cores
_LEAST_TASKS_PER_CORE = 32  # so that the last one leaves the other cores little to wait for
_LONG_PASS_SECONDS = 0.25  # after a shorter pass, releasing memory is not worth its time


@dataclass(frozen=True)
class Compute:
    """Where and in what pieces the work runs. It never changes a result, and it can be pickled.

    Parameters
    ----------
    workers : int, optional
        The number of threads or processes. The default is one for each core.
    chunk : int, optional
        The side of a window in pixels. By default, windows follow the file's blocks.
    progress : bool
        Whether to show a progress bar on a terminal.
    scheduler : str
        "threads", "processes", the address of a dask scheduler, or `ACTIVE_CLIENT`.

    Examples
    --------
    >>> Compute(workers=2).map(abs, [-1, 2, -3], "Measuring")
    [1, 2, 3]
    """

    workers: int | None = None
    chunk: int | None = None
    progress: bool = True
    scheduler: str = "threads"

    @classmethod
    def of(cls, config: Any) -> Compute:
        """Read a config's `compute` section. If it names no scheduler, an active Client is used."""
        scheduler = config.scheduler
        if not scheduler:
            scheduler = "threads" if active_client() is None else ACTIVE_CLIENT
        elif scheduler not in ("threads", "processes"):
            connect(scheduler).close()  # a wrong address fails before the first long step
        return cls(config.workers, config.chunk, scheduler=scheduler)

    @property
    def cores(self) -> int:
        """The number of cores to use on this machine."""
        return self.workers or int(CPU_COUNT)

    def window_shape(
        self, shape: Shape, block: Shape, pixel_bytes: int, ragged: bool = False
    ) -> Shape:
        """Choose windows of as many whole file blocks as the memory budget allows.

        Parameters
        ----------
        shape, block : (rows, columns)
            The size of the scene, and of the blocks in which its file is stored.
        pixel_bytes : int
            The memory that a task needs for each pixel.
        ragged : bool
            Whether reads cross the edges of blocks, as with a halo. Larger windows waste less.

        Returns
        -------
        (rows, columns)

        Examples
        --------
        >>> Compute(workers=2).window_shape((10980, 10980), (512, 512), pixel_bytes=6)
        (1024, 1024)
        """
        if self.chunk:
            return self.chunk, self.chunk
        block_rows, block_columns = min(block[0], shape[0]), min(block[1], shape[1])
        if block_rows * block_columns * pixel_bytes > _LARGEST_WINDOW_BYTES:
            rows_that_fit = _LARGEST_WINDOW_BYTES // (block_columns * pixel_bytes)
            return max(rows_that_fit, 1), block_columns

        budget = _WINDOW_BYTES
        # A task that is sent to another process has to be worth the trip.
        if ragged or self.scheduler != "threads":
            budget = _PADDED_WINDOW_BYTES
        share_of_one_core = max(shape[0] * shape[1] // self.cores, _LEAST_SHARE_PIXELS)
        pixels = min(budget // pixel_bytes, share_of_one_core)

        blocks_across = max(math.isqrt(pixels) // block_columns, 1)
        columns = min(blocks_across * block_columns, shape[1])
        blocks_down = max(pixels // (columns * block_rows), 1)
        return blocks_down * block_rows, columns

    def each[Item, Result](
        self,
        task: Callable[[Item], Result],
        items: Sequence[Item],
        consume: Callable[[Item, Result], object],
        title: str,
    ) -> None:
        """Run `task` on all items, and hand each result to `consume`.

        Results are dropped once consumed, so memory does not grow with the number of items.

        Parameters
        ----------
        task : callable
            It takes one item, and may run in another process.
        items : sequence
            They start in this order, and may finish in any.
        consume : callable
            It takes an item and its result, in this process and on one thread at a time.
        title : str
            The label of the progress bar.
        """

        def finished(index: int, result: Result) -> None:
            consume(items[index], result)

        self._run(task, items, finished, title)

    def map[Item, Result](
        self, task: Callable[[Item], Result], items: Sequence[Item], title: str
    ) -> list[Result]:
        """Run `task` on all items as `each` does, and return the results in the items' order."""
        results: dict[int, Result] = {}
        self._run(task, items, results.__setitem__, title)
        return [results[index] for index in range(len(items))]

    def bundled[Item](self, items: Sequence[Item], most: int | None = None) -> list[Sequence[Item]]:
        """Group neighbouring items, up to `most` of them, so that fewer tasks have to be started.

        Examples
        --------
        >>> Compute(workers=1).bundled(range(100))[:2]
        [range(0, 3), range(3, 6)]
        """
        size = len(items) // (_LEAST_TASKS_PER_CORE * self.cores)
        size = max(size if most is None else min(size, most), 1)
        return [items[start : start + size] for start in range(0, len(items), size)]

    def for_arrays(self) -> Any:
        """Return a context in which a user's own dask arrays keep to the same number of cores."""
        return dask.config.set(num_workers=self.cores)

    def _run[Item, Result](
        self,
        task: Callable[[Item], Result],
        items: Sequence[Item],
        finished: Callable[[int, Result], None],
        title: str,
    ) -> None:
        start = time.perf_counter()
        with self.progress_bar(title, len(items)) as advance:

            def finish_and_advance(index: int, result: Result) -> None:
                finished(index, result)
                advance()

            run_all(task, items, finish_and_advance, self.cores, self.scheduler)
        if time.perf_counter() - start > _LONG_PASS_SECONDS:
            release_freed_memory()

    @contextmanager
    def progress_bar(self, title: str, total: int) -> Iterator[Callable[[], object]]:
        """Show a bar on a terminal, and yield the function that moves it on by one item."""
        if not (self.progress and total > 1 and sys.stderr.isatty()):
            yield lambda: None
            return
        with Progress(console=Console(stderr=True), transient=True) as bar:
            yield partial(bar.advance, bar.add_task(title, total=total))


def for_each[Item, Result](task: Callable[[Item], Result], bundle: Sequence[Item]) -> list[Result]:
    """Run a task on each item of a bundle from `Compute.bundled`."""
    return [task(item) for item in bundle]
