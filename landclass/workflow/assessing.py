"""Measuring a finished map on its own, as `landclass assess` does."""

from pathlib import Path

from landclass._util import wording
from landclass.accuracy.assessment import Assessment
from landclass.assessment.testing import assess_map, locate_test
from landclass.config.schema import ClassConfig, TestConfig
from landclass.engine.compute import Compute
from landclass.maps.class_map import ClassMap
from landclass.models.labels import load_truth
from landclass.outputs.staging import staged
from landclass.outputs.tables import write_accuracy
from landclass.truth.reading import source_files
from landclass.workflow.record import run_record
lazy from landclass.report.scene_report import write_report


def assess_finished_map(
    class_map: ClassMap, config: TestConfig, folder: Path | None, report: bool, compute: Compute
) -> Assessment:
    """Compare a map with test truth and, with a `folder`, write the accuracy files there."""
    classes = {item.name: ClassConfig(code=item.code) for item in class_map.legend}
    truth = load_truth(config, classes=classes, scene=class_map.placement)
    test = locate_test(truth, config, class_map.legend, class_map.placement)
    accuracy = assess_map(class_map, test, compute)
    settings = {"map": class_map.path, "test": config.model_dump(exclude_none=True)}
    record = run_record(class_map.info.name, settings, class_map, accuracy.notes, compute)
    accuracy = Assessment({**accuracy, "unmapped": wording.unmapped(record)})
    if folder is None:
        return accuracy

    inputs = [*class_map.info.sources, *source_files(config.path)]
    with staged(folder, inputs, outdates=["area_matrix.csv"]) as stage:
        write_accuracy(stage, accuracy)
        if report and class_map.path:
            write_report(stage, folder, class_map, record, accuracy, compute, truth, picture=False)
    return accuracy
