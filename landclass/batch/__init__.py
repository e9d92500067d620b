"""Doing what a config asks, for every scene."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from landclass.batch.mosaic import MOSAIC, make_mosaic
from landclass.batch.plan import Plan
from landclass.batch.results import BatchError, SceneResult, produce
from landclass.batch.summary import Summary
from landclass.config.schema import Config
from landclass.errors import InputError
from landclass.outputs.folders import exclusive
from landclass.pipeline import comparison
from landclass.pipeline.model import Model

__all__ = ["BatchError", "SceneResult", "check", "compare", "run", "train"]


def run(
    config: Config, force: bool = False, done: Callable[[SceneResult], object] = lambda _: None
) -> list[SceneResult]:
    """In a batch, a bad scene fails alone, and `BatchError` is raised at the end."""
    plan, directory, results = Plan(config), Path(config.output.directory), []
    names = [entry.name for entry in config.scenes] + [MOSAIC] * config.output.mosaic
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

        def scene(name: str) -> SceneResult:
            identity = plan.identity(name)
            return produce(
                directory / name, identity, force, lambda stage: plan.job(name).run(stage)
            )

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


def train(config: Config, path: Path | None = None) -> Iterator[tuple[Path, Model]]:
    """`path` takes the one model of a config, in place of each scene's folder."""
    plan = Plan(config).whole()
    if path and len(config.scenes) > 1 and len(plan.pooled) < len(config.scenes):
        raise InputError(
            "each scene gets its own model, so there is no one file. Remove -o, or set 'scope: "
            "batch'."
        )
    for entry in config.scenes[: 1 if path else None]:
        job = plan.job(entry.name)
        target = path or Path(config.output.directory) / entry.name / "model.json"
        job.model.save(target, job.sources)
        yield target, job.model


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
