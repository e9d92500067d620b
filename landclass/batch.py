"""Running every scene of a config."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from landclass.accuracy.assessment import Assessment
from landclass.compute import Compute
from landclass.config.schema import Config, SceneConfig
from landclass.outputs.staging import staged
from landclass.pipeline import comparison
from landclass.pipeline.job import Inputs, Job
from landclass.pipeline.model import Model
from landclass.pipeline.training import load_truth, make_legend


@dataclass(frozen=True)
class SceneResult:
    name: str
    folder: Path
    record: dict[str, Any]
    accuracy: Assessment | None


def _inputs(entry: SceneConfig, config: Config) -> Inputs:
    ignored = (entry.training.ignore if entry.training else None) or ()
    training = load_truth(entry.training, classes=config.classes) if entry.training else None
    test = load_truth(entry.test, ignored, config.classes) if entry.test else None
    if training:
        return Inputs(make_legend([training], config.classes, ignored), training, test, None)
    model = Model.load(str(entry.model))
    return Inputs(model.legend, None, test, model)


def jobs(config: Config) -> Iterator[Job]:
    compute = Compute(**config.compute.model_dump())
    return iter([Job(entry, config, _inputs(entry, config), compute) for entry in config.scenes])


def run(
    config: Config, done: Callable[[SceneResult], object] = lambda _: None
) -> list[SceneResult]:
    results = []
    for job in jobs(config):
        folder = Path(config.output.directory) / job.entry.name
        with staged(folder, job.sources) as stage:
            record, accuracy = job.run(stage)
        results.append(SceneResult(job.entry.name, folder, record, accuracy))
        done(results[-1])
    return results


def train(config: Config) -> Iterator[tuple[Path, Model]]:
    for job in jobs(config):
        path = Path(config.output.directory) / job.entry.name / "model.json"
        job.model.save(path)
        yield path, job.model


def check(config: Config) -> Iterator[tuple[str, dict[str, Any]]]:
    for job in jobs(config):
        yield job.entry.name, job.check() | {"notes": [*job.prepared.info.notes, *job.model.notes]}


def compare(
    config: Config, methods: Sequence[Any] | None
) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    for job in jobs(config):
        yield job.entry.name, comparison.compare(job, methods)
