"""Single steps on their own, as the command line and the Python API both offer them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from landclass._util import wording
from landclass._util.json_values import without_secrets
from landclass.accuracy.assessment import Assessment
from landclass.assessment.testing import assess_map, locate_test
from landclass.classifiers import MaximumLikelihood
from landclass.config.schema import ClassConfig, Method, SourceConfig, TestConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning
from landclass.geometry.placement import delivery_grid
from landclass.geometry.warp import Warp
from landclass.legend import Legend
from landclass.maps.class_map import ClassMap
from landclass.maps.planes import Planes
from landclass.maps.writing import Classified, Coverage, warp_to, write_map
from landclass.models.learner import Learner
from landclass.models.model import Model
from landclass.models.predictor import require_able
from landclass.models.training import (
    Training,
    class_settings,
    load_truth,
    locate_training,
    take_samples,
)
from landclass.opening.sources import Recipe, complete, open_source, prepare
from landclass.outputs.destinations import map_files, require_free
from landclass.outputs.staging import staged
from landclass.outputs.tables import write_accuracy
from landclass.scenes.scene import Scene
from landclass.spatial import Spatial
from landclass.truth.reading import source_files
from landclass.workflow.record import versions


def train(
    scene: Scene, method: Method, classes: Mapping[str, ClassConfig], compute: Compute
) -> Model:
    assert method.training is not None
    truth = load_truth(method.training, classes=classes)
    with concerning(truth.name):
        legend = Legend.from_labels(
            truth.labels, class_settings(classes, method.training.ignore or ())
        )
    pixels = locate_training(truth, legend, scene, method.training.erode)
    recipe = complete(Recipe(method.features or (), method.corrections or ()), scene)
    classifier, spatial = method.classifier or MaximumLikelihood(), method.spatial or Spatial()
    require_able(classifier, spatial)
    prepared = prepare(scene, recipe, compute)
    learner = Learner(legend, prepared.asked, classifier, spatial, compute)
    samples = {scene.info.name: take_samples(prepared, truth, pixels, learner)}
    model = Training(samples, learner, replace(recipe, features=prepared.asked)).model
    sources = *scene.info.sources, *source_files(method.training.path), *recipe.files
    return replace(model, sources=sources)


def classify(
    scene: Scene, model: Model, extras: Sequence[str], allow_mismatch: bool, compute: Compute
) -> Classified:
    prepared = prepare(scene, complete(model.recipe, scene), compute)
    prepared.info = prepared.info.but(
        *model.mismatch_test.require(prepared, allow_mismatch, compute)
    )
    return Classified(prepared, model, extras)


def save_map(
    planes: Planes,
    legend: Legend,
    warp: Warp | None,
    path: Path,
    inputs: Iterable[str],
    compute: Compute,
) -> Coverage:
    """Write a map to a place that `require_free` has passed."""
    with staged(path.parent, inputs) as stage:
        return write_map(planes, legend, warp, stage / path.name, compute)


def classify_file(
    model_path: Path,
    hooks: Path | None,
    source: SourceConfig,
    path: Path,
    extras: Sequence[str],
    allow_mismatch: bool,
    compute: Compute,
    force: bool = False,
) -> Sequence[str]:
    """Apply a saved model and write the map. Returns notes about the scene."""
    model = Model.load(model_path, hooks)
    scene = open_source(source, source.default_name, compute, model.recipe)
    inputs = [str(model_path), str(source.path), *scene.info.sources, *model.recipe.files]
    require_free(map_files(path, extras, model.legend.names), inputs, force)
    warp = warp_to(scene.placement, delivery_grid(scene.placement))
    planes = classify(scene, model, extras, allow_mismatch, compute)
    info = planes.scene.info
    save_map(planes, model.legend, warp, path, [*inputs, *info.sources], compute)
    return info.notes


def assess(
    class_map: ClassMap, config: TestConfig, folder: Path | None, report: bool, compute: Compute
) -> Assessment:
    if config.buffer:
        raise InputError(
            "'buffer' needs the training pixels, which a map does not hold. Set it in a config."
        )
    named = {item.name: ClassConfig(code=item.code) for item in class_map.legend}
    test = locate_test(
        load_truth(config, classes=named), config, class_map.legend, class_map.scene.placement
    )
    accuracy = assess_map(class_map, test, compute)
    mapped = class_map.coverage(compute).entries(class_map.legend)
    accuracy = Assessment({**accuracy, "unmapped": wording.unmapped({"mapped": mapped})})
    if folder is not None:
        earlier = ["area_matrix.csv"]
        with staged(
            folder, [*class_map.scene.info.sources, *source_files(config.path)], earlier
        ) as stage:
            write_accuracy(stage, accuracy)
            if report and class_map.path:
                from landclass.report.scene_report import write_report

                record = {
                    "scene": class_map.scene.info.name,
                    "config": {"map": class_map.path, "test": config.model_dump(exclude_none=True)},
                    "versions": versions(),
                    "mapped": class_map.coverage(compute).entries(class_map.legend),
                    "notes": accuracy.notes,
                }
                write_report(
                    stage,
                    folder,
                    class_map.path,
                    class_map.scene.grid,
                    class_map.legend,
                    without_secrets(record),
                    accuracy,
                    picture=False,
                )
    return accuracy
