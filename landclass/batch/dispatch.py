"""Who works on which scene: this process, or a team that takes scenes side by side.

Whatever a team cannot do is done in this process, which spreads the windows of one scene after
another over the workers.
"""

import os
import sys
from collections.abc import Callable, Collection, Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

from landclass.batch.results import cause
from landclass.config.schema import Config
from landclass.engine.compute import Compute
from landclass.engine.workers import ACTIVE_CLIENT, active_client, connect
lazy from landclass.engine.team import HandedBack, Team, WorkersDied
lazy from landclass.engine.team_places import Cluster, Place, Processes

#: By default, a scene goes to a process if its files hold no more bytes than this.
SMALL_SCENE_BYTES = 200 << 20
#: So many small scenes, without reports and with, repay the start of a process twice over.
SCENES_PER_PROCESS, REPORTS_PER_PROCESS = 32, 6
_CHECKS_PER_SCENE = 4  # that cost as much as mapping one
_MOST_PROCESSES = 8  # unless `workers` is set, since each holds its own copy of the libraries
#: This process writes a scene that is split, which does not pay for more scenes than this.
_MOST_SPLIT = 4
_LARGE_SCENE_PIXELS = 1 << 24
_BUNDLE = 16
_WORKERS_DIED = (
    "its worker died at every attempt, perhaps for lack of memory. Give the workers more memory, "
    "or lower 'workers' or 'chunk'."
)


class Failure(NamedTuple):
    """In place of a job's result: why it failed."""

    cause: str
    #: Whether the job ended its workers, and so must not be tried in this process.
    is_fatal: bool = False


class Dispatcher:
    """Runs the jobs of a config's scenes. It has no team until one of the `engage` methods says so.

    Attributes
    ----------
    compute
        The settings for the jobs that run in this process.
    at_home
        The scenes that no team may take.
    """

    def __init__(self, config: Config) -> None:
        self.compute = Compute.of(config.compute)
        self.at_home: set[str] = set()
        self.team: Team | None = None
        self._is_batch = len(config.scenes) > 1
        self._is_default = config.compute.scheduler is None
        self._scenes_per_process = SCENES_PER_PROCESS
        if config.output.report:
            self._scenes_per_process = REPORTS_PER_PROCESS
        self._shared: list[Any] = []
        self._has_tried = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.dismiss()

    @property
    def has_cluster(self) -> bool:
        """Whether the settings name a cluster."""
        return self.compute.scheduler not in ("threads", "processes")

    def share(self, objects: Iterable[Any]) -> None:
        """Name objects that many jobs hold, so that a worker gets each only once."""
        if self.team is None:
            self._shared += objects
        elif not self.team.share(objects):
            self.dismiss()

    def engage_cluster(self, wait: bool) -> None:
        """Take on the cluster, if the settings name one. Without `wait`, only if it has workers."""
        if not (self._is_batch and self.has_cluster) or self._has_tried:
            return
        is_ours = self.compute.scheduler != ACTIVE_CLIENT
        client = connect(self.compute.scheduler) if is_ours else active_client()
        if client is not None and (wait or client.nthreads()):
            self._engage(Cluster(client, is_ours))
        elif is_ours:
            client.close()

    def engage_processes(self, sizes: Mapping[str, int | None], to_map: Collection[str]) -> None:
        """Start processes on this machine, if the settings ask for them or the scenes repay them.

        `sizes` holds the bytes of each scene's files, or None if it reads anything else.
        """
        if not self._is_batch or self.has_cluster:
            return
        cores = count = self.compute.cores
        if self.compute.scheduler == "processes":
            count = min(cores, len(sizes))
            if _is_better_split(len(to_map), cores):
                return
        elif self._is_default and _can_start_python():
            small = {
                name
                for name, size in sizes.items()
                if size is not None and size <= SMALL_SCENE_BYTES
            }
            self.at_home |= sizes.keys() - small
            work = max(len(small.intersection(to_map)), len(small) // _CHECKS_PER_SCENE)
            count = min(cores, work // self._scenes_per_process)
            if not self.compute.workers:
                count = min(count, _MOST_PROCESSES)
        else:
            return
        if count > 1:
            try:
                processes = Processes(count, cores // count)
            except AssertionError, OSError, NotImplementedError:
                return  # a daemon may have no children, and some sandboxes allow none
            self._engage(processes)

    def dismiss(self) -> None:
        """Let the team go. Processes of our own end at once."""
        team, self.team = self.team, None
        if team:
            team.close()

    def for_team(self, pixels: Mapping[str, int]) -> list[str]:
        """Choose the scenes to work on side by side, given their sizes. The largest go first."""
        if self.team is None:
            return []
        names = [name for name in pixels if name not in self.at_home]
        names.sort(key=pixels.__getitem__, reverse=True)
        workers = self.team.size
        if _is_better_split(len(names), workers):
            return []
        last = len(names) % workers  # which would leave the other workers idle
        are_large = last > 0 and pixels[names[-last]] >= _LARGE_SCENE_PIXELS
        if are_large and _is_better_split(2 * last, workers):
            return names[:-last]
        return names

    def at_once[Result](
        self, jobs: Mapping[str, Callable[[Compute], Result]], title: str
    ) -> dict[str, Result | Failure]:
        """Run a short job for each scene. A scene that fails on a worker stays here from now on."""
        away = [name for name in jobs if name not in self.at_home]
        results: dict[str, Any] = {}
        with self.compute.progress_bar(title, len(jobs)) as advance:
            for name, result in self.on_team({name: jobs[name] for name in away}, _BUNDLE):
                if isinstance(result, Failure) and not result.is_fatal:
                    self.at_home.add(name)  # the worker may only lack a file or a module
                    continue
                results[name] = result
                advance()
            for name, job in jobs.items():
                if name not in results:
                    results[name] = self.here(job, bar=not self._is_batch)
                    advance()
        return {name: results[name] for name in jobs}

    def on_team[Result](
        self, jobs: Mapping[str, Callable[[Compute], Result]], bundle: int = 1
    ) -> Generator[tuple[str, Result | Failure]]:
        """Yield each job's name and result as it finishes, unless no worker can do it."""
        if self.team is None or not jobs:
            return
        sent = {name: partial(_on_worker, job, self.compute.chunk) for name, job in jobs.items()}
        with closing(self.team.run(sent, bundle)) as results:
            for name, result in results:
                if isinstance(result, HandedBack):
                    self.at_home.add(name)
                elif isinstance(result, WorkersDied):
                    yield name, Failure(_WORKERS_DIED, is_fatal=True)
                else:
                    yield name, result

    def on_cluster[Result](self, job: Callable[[Compute], Result]) -> Result:
        """Have a cluster's worker do one long job. If there is none or it fails, do it here."""
        if self.has_cluster:
            for _, result in list(self.on_team({"": job})):
                if not isinstance(result, Failure):
                    return result
        return job(self.compute)

    def here[Result](self, job: Callable[[Compute], Result], bar: bool = True) -> Result | Failure:
        """Run a job in this process. In a batch, its error is its result."""
        compute = self.compute if bar else replace(self.compute, progress=False)
        return _failing_alone(job, compute) if self._is_batch else job(compute)

    def _engage(self, place: Place) -> None:
        self._has_tried = True
        self.team = Team(place)
        if not (self.team.is_ready() and self.team.share(self._shared)):
            self.dismiss()


def _is_better_split(scenes: int, workers: int) -> bool:
    return scenes <= min(workers // 2, _MOST_SPLIT)


def _can_start_python() -> bool:
    """In QGIS or a frozen program, starting `sys.executable` would open that program again."""
    return os.path.basename(sys.executable or "").lower().startswith("python")


def _on_worker[Result](
    job: Callable[[Compute], Result], chunk: int | None, threads: int
) -> Result | Failure:
    return _failing_alone(job, Compute(threads, chunk, progress=False))


def _failing_alone[Result](job: Callable[[Compute], Result], compute: Compute) -> Result | Failure:
    try:
        return job(compute)
    except Exception as error:
        return Failure(cause(error))
