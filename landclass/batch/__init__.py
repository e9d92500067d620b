"""Doing what a config asks, for every scene."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from landclass._util.stopwatch import Stopwatch
from landclass._util.windows import require_possible_name
from landclass.batch.mosaic import MOSAIC, make_mosaic
from landclass.batch.plan import Plan
from landclass.batch.results import BatchError, SceneResult, current_record, produce
from landclass.batch.summary import Summary
from landclass.config.schema import Config, SceneConfig
from landclass.errors import InputError
from landclass.maps.classifying import EXTRAS
from landclass.models.model import Model
from landclass.outputs.destinations import require_free
from landclass.outputs.folders import exclusive, require_replaceable
from landclass.outputs.overwriting import MODEL, place_of
from landclass.workflow import comparison, steps
from landclass.workflow.identity import config_record
from landclass.workflow.record import Outcome
from landclass.workflow.scene_run import check_scene_data, run_scene

if TYPE_CHECKING:
    from landclass.batch.answers import Answers

__all__ = ["BatchError", "SceneResult", "check", "compare", "run", "train"]


def run(
    config: Config, force: bool = False, done: Callable[[SceneResult], object] = lambda _: None
) -> list[SceneResult]:
    """Map every scene that has changed, or with `force` all, and pass each result to `done`.

    In a batch, a bad scene fails alone, and `BatchError` is raised at the end.
    """
    plan, directory = Plan(config), Path(config.output.directory)
    for name in plan.entries:
        require_possible_name(directory / name)
    answers = _answers(plan)
    if force or not all(current_record(directory / n, plan.identity(n)) for n in plan.sound):
        plan.check_scenes()
        if answers:
            answers.check()

    results: list[SceneResult] = []
    home = place_of(directory)
    at_risk = [path for path in plan.input_files if place_of(path).is_relative_to(home)]
    makers: dict[str, Callable[[], SceneResult]] = {
        name: partial(_scene_result, plan, name, at_risk, force) for name in plan.entries
    }
    if config.output.mosaic:
        makers[MOSAIC] = partial(make_mosaic, plan, results, force)
    if answers:
        makers |= answers.makers(results, force)
    with (
        exclusive(directory),
        Summary(
            directory, plan.entries, plan.legend, config.output.report, config.output.mosaic
        ) as summary,
    ):
        for name, make in makers.items():
            try:
                result = make()
            except Exception as error:
                if not plan.is_batch:
                    raise
                result = SceneResult.failed(name, directory / name, error)
            results.append(result)
            summary.add(result)
            done(result)
    if any(result.error for result in results):
        raise BatchError(results, directory, plan.entries)
    return results


def _answers(plan: Plan) -> "Answers | None":
    """Read and check what the config asks of its finished maps, if it asks anything."""
    if not (plan.config.change or plan.config.zones):
        return None
    from landclass.batch.answers import Answers  # most runs need none of its imports

    return Answers(plan)


def _scene_result(plan: Plan, name: str, inputs_at_risk: Sequence[str], force: bool) -> SceneResult:
    config = plan.config
    folder = Path(config.output.directory) / name

    def make(stage: Path) -> Outcome:
        require_replaceable(folder, _result_names(config, plan.entries[name]), inputs_at_risk)
        stopwatch = Stopwatch()
        with stopwatch("open"):
            opened, pool = plan.open_with_pool(name)
        settings = config_record(plan.entries[name], config)
        return run_scene(opened, settings, stage, plan.compute, stopwatch, pool)

    return produce(folder, plan.identity(name), force, make)


def _result_names(config: Config, entry: SceneConfig) -> list[str]:
    """List the files that a scene's run is known to write before it starts."""
    names = ["classes.tif", "classes.tif.aux.xml", "classes.qml", "model.json"]
    names += ["accuracy.json", "error_matrix.csv"]
    names += [f"{extra}.tif" for extra in EXTRAS if getattr(config.output, extra)]
    if entry.series:
        names.append("clear.tif")
    if entry.objects and entry.objects.parcels:
        names.append("objects.gpkg")
    if config.output.report:
        names += ["report.html", "map.png"]
    return names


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
        yield name, comparison.compare(prepared, methods, plan.compute)


def _checked_plan(config: Config) -> Plan:
    plan = Plan(config)
    plan.check_scenes()
    plan.require_all_sound()
    return plan


def _fit(plan: Plan, name: str) -> steps.Fitted:
    opened, pool = plan.open_with_pool(name)
    return steps.fit(steps.prepare(opened, plan.compute), plan.compute, pool)
