"""Doing what a config asks, for every scene."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from landclass._util.windows import require_possible_name
from landclass.batch.dispatch import Dispatcher
from landclass.batch.mapping import BatchRun
from landclass.batch.plan import Plan
from landclass.batch.results import BatchError, SceneResult, current_record
from landclass.batch.summary import Summary
from landclass.config.schema import Config
from landclass.errors import InputError
from landclass.models.model import Model
from landclass.outputs.folders import exclusive
from landclass.outputs.overwriting import MODEL
from landclass.workflow import steps
from landclass.workflow.scene_run import check_scene_data
lazy from landclass.batch.answers import Answers
lazy from landclass.batch.mosaic import MOSAIC, make_mosaic
lazy from landclass.outputs.destinations import require_free
lazy from landclass.workflow.comparison import compare as compare_methods

__all__ = ["BatchError", "SceneResult", "check", "compare", "run", "train"]


def run(
    config: Config, force: bool = False, done: Callable[[SceneResult], object] | None = None
) -> list[SceneResult]:
    """Map every scene that has changed, or with `force` all, and pass each result to `done`.

    `done` gets the results as they come, and the list has them in the config's order. In a batch, a
    bad scene fails alone, and `BatchError` is raised at the end.
    """
    directory = Path(config.output.directory)
    results: list[SceneResult] = []
    with Dispatcher(config) as dispatcher:
        plan = Plan(config, dispatcher)
        for name in plan.entries:
            require_possible_name(directory / name)
        answers = _answers(plan)
        _check_unless_current(plan, answers, force)
        output = config.output
        with (
            exclusive(directory),
            Summary(directory, plan.entries, plan.legend, output.report, output.mosaic) as summary,
        ):

            def take(result: SceneResult) -> None:
                results.append(result)
                summary.add(result)
                if done:
                    done(result)

            with closing(BatchRun(plan, force, bar=done is None).results()) as scenes:
                for result in scenes:
                    take(result)
            order = {name: at for at, name in enumerate(plan.entries)}
            results.sort(key=lambda result: order[result.name])
            for result in _made_from_maps(plan, answers, results, force):
                take(result)
    if any(result.error for result in results):
        raise BatchError(results, directory, plan.entries)
    return results


def _check_unless_current(plan: Plan, answers: Answers | None, force: bool) -> None:
    """If any scene is to be mapped, take on workers and check all that can be checked."""
    directory, to_map = Path(plan.config.output.directory), plan.sound
    if not force:
        to_map = [n for n in to_map if not current_record(directory / n, plan.identity(n))]
    if not to_map:
        return
    plan.dispatcher.engage_cluster(wait=True)
    plan.dispatcher.engage_processes({name: plan.file_bytes(name) for name in plan.sound}, to_map)
    plan.check_scenes()
    if answers:
        answers.check()


def _made_from_maps(
    plan: Plan, answers: Answers | None, results: Sequence[SceneResult], force: bool
) -> Iterator[SceneResult]:
    """Make the mosaic, the change and the areas, each from the `results` that are there by then."""
    makers: dict[str, Callable[[], SceneResult]] = {}
    if plan.config.output.mosaic:
        makers[MOSAIC] = partial(make_mosaic, plan, results, force)
    if answers:
        makers |= answers.makers(results, force)
    for name, make in makers.items():
        try:
            result = make()
        except Exception as error:
            if not plan.is_batch:
                raise
            result = SceneResult.failed(name, Path(plan.config.output.directory) / name, error)
        yield result


def _answers(plan: Plan) -> Answers | None:
    """Read and check what the config asks of its finished maps, if it asks anything."""
    if not (plan.config.change or plan.config.zones):
        return None
    return Answers(plan)


def train(
    config: Config, path: Path | None = None, force: bool = False
) -> Iterator[tuple[Path, Model]]:
    """Save each scene's model in its folder, or the config's one model as `path`."""
    plan = _checked_plan(config)
    if path and plan.is_batch and len(plan.pooled) < len(config.scenes):
        raise InputError(
            "each scene gets its own model, so there is no one file. Remove -o, or set 'scope: "
            "batch'."
        )
    directory = Path(config.output.directory)
    targets = {name: directory / name / "model.json" for name in plan.entries}
    if path:
        targets = {config.scenes[0].name: path}
    require_free(dict.fromkeys(targets.values(), MODEL), plan.input_files, force)
    for name, target in targets.items():
        model = _fit(plan, name).model
        model.save(target, force=force)
        yield target, model


def check(config: Config) -> Iterator[tuple[str, dict[str, Any]]]:
    """Judge each scene and its training data, without mapping."""
    plan = _checked_plan(config)
    if answers := _answers(plan):
        answers.check()
    for name in plan.entries:
        yield name, check_scene_data(_fit(plan, name), plan.compute)


def compare(
    config: Config, methods: Sequence[Any] | None
) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Rank methods on each scene, taken on its own."""
    plan = _checked_plan(config)
    for name in plan.entries:
        prepared = steps.prepare(plan.open(name), plan.compute)
        yield name, compare_methods(prepared, methods, plan.compute)


def _checked_plan(config: Config) -> Plan:
    plan = Plan(config)
    plan.check_scenes()
    plan.require_all_sound()
    return plan


def _fit(plan: Plan, name: str) -> steps.Fitted:
    opened, pool = plan.open_with_pool(name)
    return steps.fit(steps.prepare(opened, plan.compute), plan.compute, pool)
