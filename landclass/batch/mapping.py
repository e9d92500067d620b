"""Mapping the scenes of a plan: keeping those that are unchanged, and having the rest made."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from landclass._util.scratch import TemporaryFolder
from landclass.batch.dispatch import Failure
from landclass.batch.jobs import SceneJob
from landclass.batch.plan import Plan
from landclass.batch.results import SceneResult, kept_result
from landclass.engine.compute import Compute
from landclass.errors import LandclassError
from landclass.models.training import Training
from landclass.outputs.folders import Claim, NotClaimed, tidy
from landclass.outputs.overwriting import place_of
from landclass.outputs.staging import writing
lazy from landclass.batch.pool import FoldsNeeded, Pool
lazy from landclass.report.views import thumbnail


class BatchRun:
    """One run over a plan's scenes, in an output directory that it holds.

    With `bar`, a terminal shows how many of the scenes that run side by side have finished.
    """

    def __init__(self, plan: Plan, force: bool, bar: bool) -> None:
        self._progress = replace(plan.compute, progress=bar)
        self._plan, self._force, self._dispatcher = plan, force, plan.dispatcher
        self._directory = Path(plan.config.output.directory)
        self._pool: Pool | None = None
        #: The scenes that have no result yet, in the config's order.
        self._waiting: dict[str, None] = {}
        self._inputs_by_folder: dict[Path, list[str]] = defaultdict(list)
        for path in plan.input_files:
            self._inputs_by_folder[place_of(path).parent].append(path)

    def results(self) -> Generator[SceneResult]:
        """Yield each scene's result as soon as there is one."""
        plan = self._plan
        for name in plan.entries:
            kept = None
            if not (self._force or name in plan.errors):
                kept = self._dispatcher.here(partial(self._kept, name))
            if kept:
                yield self._as_result(name, kept)
            else:
                self._waiting[name] = None
        if not plan.checked and self._waiting.keys() - plan.errors.keys():  # changed just now
            plan.check_scenes()
        self._train_pool()
        yield from self._side_by_side()
        self._dispatcher.dismiss()
        for name in list(self._waiting):
            yield self._as_result(name, self._dispatcher.here(partial(self._map_here, name)))

    def _kept(self, name: str, _compute: Compute) -> SceneResult | None:
        return kept_result(self._directory / name, self._plan.identity(name))

    def _as_result(self, name: str, outcome: SceneResult | Failure) -> SceneResult:
        self._waiting.pop(name, None)
        if isinstance(outcome, Failure):
            return SceneResult(name, self._directory / name, error=outcome.cause)
        return outcome

    def _train_pool(self) -> None:
        plan = self._plan
        entries = [plan.entries[name] for name in self._waiting if name in plan.pooled]
        if not entries:
            return
        checked = [plan.checked[entry.name] for entry in entries]
        reported = {own.grid.crs for own in checked} if plan.config.output.report else set()
        with_folds = any(
            own.classes and not (own.has_test or entry.objects)
            for entry, own in zip(entries, checked)
        )
        self._pool = plan.with_pool(
            lambda sampled: Pool(sampled, entries, reported, with_folds, self._dispatcher)
        )

    def _arguments(self, name: str, travels: bool) -> tuple[Any, list[str], Training | None]:
        """Give what `SceneJob.map` takes before its settings."""
        plan, training = self._plan, None
        identity = plan.identity(name)
        if self._pool and name in plan.pooled:
            training = self._pool.part_for(plan.entries[name], plan.checked[name].grid, travels)
        at_risk = self._inputs_by_folder.get(place_of(self._directory / name), [])
        return identity, at_risk, training

    def _map_here(self, name: str, compute: Compute) -> SceneResult:
        arguments = self._arguments(name, travels=False)
        return self._plan.jobs[name].map(*arguments, compute)

    def _side_by_side(self) -> Iterator[SceneResult]:
        plan = self._plan
        names = self._dispatcher.for_team(plan.pixels(self._waiting))
        if not names:
            return
        with writing(self._directory):
            claims = TemporaryFolder(self._directory)
        try:
            need_folds: list[str] = []
            yield from self._on_team(names, claims.path, need_folds)
            if self._pool and need_folds:
                self._pool.fit_folds()
                yield from self._on_team(need_folds, claims.path, [])
        finally:
            self._dispatcher.dismiss()
            claims.close()  # from now on, no worker commits
            if not self._dispatcher.has_cluster:  # ours have ended, perhaps in mid-commit
                for name in self._waiting:
                    with suppress(LandclassError):
                        tidy(self._directory / name)

    def _on_team(
        self, names: Sequence[str], claims: Path, need_folds: list[str]
    ) -> Iterator[SceneResult]:
        """Have the workers map some scenes. Those that they cannot do go on waiting."""
        files = {name: claims / str(number) for number, name in enumerate(names)}
        jobs: dict[str, Callable[[Compute], Any]] = {}
        for name in names:
            files[name].unlink(missing_ok=True)
            arguments = self._arguments(name, travels=True)
            jobs[name] = partial(_map_on_worker, self._plan.jobs[name], arguments, files[name])
        with (
            self._progress.progress_bar("Mapping scenes", len(jobs)) as advance,
            closing(self._dispatcher.on_team(jobs)) as outcomes,
        ):
            for name, outcome in outcomes:
                advance()
                if isinstance(outcome, FoldsNeeded):
                    need_folds.append(name)
                elif isinstance(outcome, Failure):
                    with suppress(LandclassError):
                        tidy(self._directory / name)  # after a worker that died
                    # Users' code may need what only this machine has.
                    if outcome.is_fatal or not self._plan.jobs[name].has_own_corrections:
                        yield self._as_result(name, outcome)
                # Seeing the worker's claim shows that we also see what else it has written.
                elif isinstance(outcome, SceneResult) and files[name].exists():
                    yield self._as_result(name, outcome)


def _map_on_worker(
    job: SceneJob, arguments: Any, claim: Path, compute: Compute
) -> SceneResult | NotClaimed | FoldsNeeded:
    """Map a scene, if this worker can write to the client's output directory."""
    identity, at_risk, training = arguments
    try:
        result = job.map(identity, at_risk, training, compute, Claim(claim))
    except (NotClaimed, FoldsNeeded) as reason:
        return reason
    if not job.config.output.report:
        return result
    return replace(result, thumbnail=thumbnail(result.folder / "classes.tif", job.inputs.legend))
