"""A batch's maps on one grid, with an accuracy and areas that count each place once."""

import copy
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from landclass._util.notes import Remark
from landclass.accuracy.assessment import Assessment
from landclass.assessment.independence import Trained
from landclass.assessment.testing import assess_map, locate_test
from landclass.batch.plan import Plan
from landclass.batch.results import SceneResult, inherited_warnings, produce
from landclass.errors import InputError, NoPixels, listing
from landclass.maps.class_map import ClassMap
from landclass.maps.mosaic import mosaic
from landclass.maps.unmapped import unmapped_ground
from landclass.maps.writing import write_map
from landclass.outputs.tables import write_accuracy
from landclass.truth.pixels import label_pixels
from landclass.truth.reading import Truth
from landclass.truth.shapes import combined
from landclass.workflow.record import Outcome, fingerprints, run_record
lazy from landclass.report.scene_report import write_report

MOSAIC = "mosaic"


def make_mosaic(plan: Plan, results: Sequence[SceneResult], force: bool) -> SceneResult:
    """Join the maps of the scenes that did not fail, unless none of them has changed."""
    scenes = [result for result in results if not result.error]
    if not scenes:
        raise InputError("no scene was mapped, so there is nothing to join. Correct the scenes.")
    folder = Path(plan.config.output.directory) / MOSAIC
    identity = {
        "inputs": fingerprints(str(scene.folder / "classes.tif") for scene in scenes),
        "scenes": [scene.record["identity"] for scene in scenes],
        "lacking": _lacking(plan, scenes),
    }
    force = force or not all(scene.skipped for scene in scenes)
    return produce(folder, identity, force, partial(_write, plan, scenes, folder))


def _lacking(plan: Plan, scenes: Sequence[SceneResult]) -> list[str]:
    return sorted(plan.entries.keys() - {scene.name for scene in scenes})


def _write(plan: Plan, scenes: Sequence[SceneResult], home: Path, stage: Path) -> Outcome:
    compute, names = plan.compute, [scene.name for scene in scenes]
    joined = mosaic([scene.folder / "classes.tif" for scene in scenes], plan.legend)
    written, _ = write_map(joined, joined.grid, stage / "classes.tif", compute)

    notes: list[str] = [
        Remark(f"Joined from {listing(names)}; where they overlap, the first with a class wins.")
    ]
    lacking = _lacking(plan, scenes)
    if lacking:
        notes.append(f"The mosaic lacks the scenes that failed: {listing(lacking)}.")
    accuracy, tested = None, None
    try:
        accuracy, tested = _assess(plan, scenes, written)
        write_accuracy(stage, accuracy)
        notes += accuracy.notes
    except NoPixels as error:
        notes.append(f"The mosaic's accuracy was not measured: {error}")

    with_gaps = (plan.open(scene.name).scene for scene in scenes if _has_nodata(scene))
    unmapped = unmapped_ground(written, with_gaps, compute)
    sections = {"scenes", "classes", "output"}
    settings = plan.config.model_dump(include=sections, exclude_none=True, by_alias=True)
    record = run_record(MOSAIC, settings, written, notes, compute, unmapped=unmapped)
    record |= {"lacking": lacking, "inherited": inherited_warnings(scenes)}
    if plan.config.output.report:
        write_report(
            stage, home, written, record, accuracy, compute, tested=tested, under_index=True
        )
    return Outcome(record, accuracy)


def _has_nodata(scene: SceneResult) -> bool:
    return any(item["cause"] != "unclassified" for item in scene.record["unmapped"]["causes"])


def _assess(
    plan: Plan, scenes: Sequence[SceneResult], class_map: ClassMap
) -> tuple[Assessment, Truth]:
    """Assess on all test data, which is returned too, less what lies near any training data."""
    place, legend = class_map.placement, plan.legend

    def every(role: str) -> list[Truth]:
        truths = (getattr(plan.jobs[scene.name].inputs, role) for scene in scenes)
        return list({id(truth): truth for truth in truths if truth}.values())

    if not every("test"):
        raise NoPixels("there is no test data. Give some as 'test'.")
    if any(truth.crs == "pixel" for truth in (*every("test"), *every("training"))):
        raise NoPixels("truth with 'crs: pixel' belongs to one image. Draw it in map coordinates.")
    configs = [config for scene in scenes if (config := plan.entries[scene.name].test)]
    if len(every("test")) > 1:  # several samples are no one probability sample
        configs = [config.model_copy(update={"design": None, "strata": None}) for config in configs]
    tested = combined(every("test"), place.crs)
    test = locate_test(tested, configs[0], legend, place)
    trained = None
    drawn = [truth for truth in every("training") if not truth.is_raster]  # rasters gave way
    if drawn:
        training = combined(drawn, place.crs)
        # As one class, so that no pixel is lost to an overlap
        pixels = label_pixels(training, np.zeros(len(training.labels), int), 1, place)
        trained = Trained([(pixels, place)], max(scene.record["reach"] for scene in scenes))
    if len(drawn) == len(every("training")) and not every("model"):
        class_map = copy.copy(class_map)
        class_map.footprints = ()  # one for each scene, and `trained` tells all that they could
    return assess_map(class_map, test, plan.compute, trained), tested
