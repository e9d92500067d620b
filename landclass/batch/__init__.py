"""Doing what a config asks, for every scene."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from landclass.accuracy.assessment import Assessment
from landclass.batch.mosaic import MOSAIC, make_mosaic
from landclass.batch.plan import Plan
from landclass.batch.results import BatchError, SceneResult, produce
from landclass.batch.summary import Summary
from landclass.config.schema import Config
from landclass.errors import InputError
from landclass.maps.writing import EXTRAS
from landclass.models.model import Model
from landclass.outputs.destinations import require_free
from landclass.outputs.folders import exclusive, require_replaceable
from landclass.outputs.overwriting import MODEL, place_of
from landclass.workflow import comparison

__all__ = ["BatchError", "SceneResult", "check", "compare", "run", "train"]


def run(
    config: Config, force: bool = False, done: Callable[[SceneResult], object] = lambda _: None
) -> list[SceneResult]:
    """In a batch, a bad scene fails alone, and `BatchError` is raised at the end."""
    plan, directory, results = Plan(config), Path(config.output.directory), []
    names = [entry.name for entry in config.scenes] + [MOSAIC] * config.output.mosaic
    home = place_of(directory)
    at_risk = [path for path in _inputs(plan) if place_of(path).is_relative_to(home)]
    with (
        exclusive(directory),
        Summary(directory, names, plan.legend, config.output.report) as summary,
    ):

        def attempt(name: str, make: Callable[[], SceneResult]) -> None:
            try:
                result = make()
            except Exception as error:
                if len(config.scenes) == 1:
                    raise
                result = SceneResult.failed(name, directory / name, error)
            results.append(result)
            summary.add(result)
            done(result)

        def write(name: str, stage: Path) -> tuple[dict[str, Any], Assessment | None]:
            require_replaceable(directory / name, _result_names(config), at_risk)
            return plan.job(name).run(stage)

        def scene(name: str) -> SceneResult:
            return produce(directory / name, plan.identity(name), force, partial(write, name))

        for name in plan.entries:
            attempt(name, partial(scene, name))
        if config.output.mosaic:
            attempt(
                MOSAIC,
                lambda: make_mosaic(
                    plan, [result for result in results if not result.error], force
                ),
            )
    if any(result.error for result in results):
        raise BatchError(results, directory)
    return results


def _inputs(plan: Plan) -> list[str]:
    """The config, and every file that any of its scenes reads."""
    sound = [name for name in plan.entries if name not in plan.errors]
    files = {path for name in sound for path in plan.identity(name)["inputs"]}
    return [*plan.config.files, *sorted(files)]


def _result_names(config: Config) -> list[str]:
    """The files that a scene's run is known to write before it starts."""
    names = ["classes.tif", "classes.tif.aux.xml", "classes.qml", "model.json"]
    names += ["accuracy.json", "error_matrix.csv"]
    names += [f"{extra}.tif" for extra in EXTRAS if getattr(config.output, extra)]
    if config.output.report:
        names += ["report.html", "map.png"]
    return names


def train(
    config: Config, path: Path | None = None, force: bool = False
) -> Iterator[tuple[Path, Model]]:
    """`path` takes the one model of a config, in place of each scene's folder."""
    plan = Plan(config).whole()
    if path and len(config.scenes) > 1 and len(plan.pooled) < len(config.scenes):
        raise InputError(
            "each scene gets its own model, so there is no one file. Remove -o, or set 'scope: "
            "batch'."
        )
    directory = Path(config.output.directory)
    targets = {entry.name: directory / entry.name / "model.json" for entry in config.scenes}
    if path:
        targets = {config.scenes[0].name: path}
    require_free(dict.fromkeys(targets.values(), MODEL), _inputs(plan), force)
    for name, target in targets.items():
        model = plan.job(name).model
        model.save(target, force=force)
        yield target, model


def check(config: Config) -> Iterator[tuple[str, dict[str, Any]]]:
    plan = Plan(config).whole()
    for entry in config.scenes:
        job = plan.job(entry.name)
        yield entry.name, job.check() | {"notes": job.notes}


def compare(
    config: Config, methods: Sequence[Any] | None
) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    plan = Plan(config).whole()
    for entry in config.scenes:
        yield entry.name, comparison.compare(plan.job(entry.name, alone=True), methods)
