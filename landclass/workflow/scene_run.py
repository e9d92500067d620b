"""One scene's way from its config to a folder of results."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from landclass._util.stopwatch import Stopwatch
from landclass.accuracy.assessment import Assessment
from landclass.engine.compute import Compute
from landclass.features import FeatureScene
from landclass.features.temporal import ClearCount
from landclass.maps.class_map import ClassMap
from landclass.maps.classifying import CLEAR_PLANE, Classified
from landclass.maps.unmapped import unmapped_ground
from landclass.maps.writing import write_map
from landclass.models.training import Training
from landclass.outputs.tables import write_accuracy
from landclass.scenes.downloads.items import item_ids
from landclass.scenes.masks import masked_shares, share_notes
from landclass.series.scene import Series
from landclass.workflow import steps
from landclass.workflow.record import Outcome, control_record, run_record
lazy from landclass.report.findings import check_training
lazy from landclass.report.scene_report import write_report
lazy from landclass.report.thumbnail import Thumbnail, ThumbnailMaker
lazy from landclass.workflow import object_accuracy, objects
lazy from landclass.workflow.objects import Decided


def run_scene(
    opened: steps.Opened,
    settings: dict[str, Any],
    folder: Path,
    compute: Compute,
    stopwatch: Stopwatch,
    pool: Training | None = None,
) -> Outcome:
    """Prepare, fit, map, assess and report one scene, into an empty folder.

    Parameters
    ----------
    settings
        The scene's config, as `run.json` holds it.
    pool
        What was learned from all scenes of a batch, if this one is among them.
    """
    with stopwatch("corrections"):
        prepared = steps.prepare(opened, compute)
    with stopwatch("train"):
        fitted = steps.fit(prepared, compute, pool)
    fitted.model.write(folder / "model.json")

    decided, object_notes, of_objects = None, list[str](), {}
    if opened.method.objects:
        with stopwatch("objects"):
            decided = objects.decide(fitted, compute)
            of_objects["objects"], object_notes = objects.deliver(decided, folder)
    path = folder / "classes.tif"
    written, thumbnail = _map(fitted, decided, path, settings["output"], compute, stopwatch)

    with stopwatch("assess"):
        if decided:
            accuracy, notes = object_accuracy.assess_objects(decided, written)
        else:
            accuracy, notes = steps.assess(fitted, written, compute)
        if accuracy:
            write_accuracy(folder, accuracy)
        record = _describe(fitted, written, settings, [*object_notes, *notes], compute) | of_objects

    if thumbnail:
        with stopwatch("report"):
            record["check"] = check_training(
                fitted.training, prepared.features, thumbnail, written.grid.crs, compute
            )
            _report(folder, written, record, accuracy, thumbnail, fitted, compute)
    return Outcome(record | {"seconds": stopwatch.seconds}, accuracy)


def check_scene_data(fitted: steps.Fitted, compute: Compute) -> dict[str, Any]:
    """Judge a scene and its training data without mapping it."""
    features = fitted.prepared.features
    thumbnail = ThumbnailMaker(features, fitted.model.mismatch_test).survey(compute)
    crs = fitted.prepared.opened.grid.crs
    findings = check_training(fitted.training, features, thumbnail, crs, compute)
    return findings | {"notes": list(fitted.notes)}


def _map(
    fitted: steps.Fitted,
    decided: Decided | None,
    path: Path,
    output: dict[str, Any],
    compute: Compute,
    stopwatch: Stopwatch,
) -> tuple[ClassMap, Thumbnail | None]:
    grid = fitted.prepared.opened.grid
    features = fitted.prepared.features
    percent = output["probabilities"] == "percent"
    if not output["report"]:
        plain = _with_objects(_classified(fitted, features), decided)
        return write_map(plain, grid, path, compute, (), stopwatch, percent)[0], None
    maker = ThumbnailMaker(features, fitted.model.mismatch_test)
    class_map = maker.with_confidence(
        lambda more: _with_objects(_classified(fitted, maker.scene, more), decided)
    )
    written, (thumbnail,) = write_map(
        class_map, grid, path, compute, [maker.reducer], stopwatch, percent
    )
    return written, thumbnail


def _classified(
    fitted: steps.Fitted, features: FeatureScene, more: Sequence[str] = ()
) -> Classified:
    """Give the lazy map, with `more` extras. That of a series has its count of clear dates."""
    opened = fitted.prepared.opened
    if opened.series is None:
        return Classified(features, fitted.model, [*opened.extras, *more])
    counting = FeatureScene(features.source, [*features.asked, ClearCount(name=CLEAR_PLANE)])
    return Classified(counting, fitted.model, [*opened.extras, "clear", *more])


def _with_objects(pixel_map: Classified, decided: Decided | None) -> Classified:
    return decided.paint(pixel_map) if decided else pixel_map


def _series_record(series: Series | None) -> dict[str, Any]:
    if series is None:
        return {}
    season = series.season
    return {
        "season": {
            "dates": [str(date) for date in series.dates],
            "composite": season.composite,
            "every": str(season.every) if season.every else None,
            "starts": [str(start) for start in series.starts],
        }
    }


def _describe(
    fitted: steps.Fitted,
    written: ClassMap,
    settings: dict[str, Any],
    accuracy_notes: list[str],
    compute: Compute,
) -> dict[str, Any]:
    scene, features, model = fitted.prepared.opened.scene, fitted.prepared.features, fitted.model
    info = features.info
    masked = masked_shares(info.masks, compute)
    return run_record(
        scene.info.name,
        settings,
        written,
        [*share_notes(masked), *fitted.notes, *accuracy_notes],
        compute,
        unmapped=unmapped_ground(written, [scene], compute, features, masked),
        features=model.classifier.features_,
        reach=fitted.reach,
        items=item_ids(scene.info.sources),
        scaling=info.scaling,
        masked=masked,
        registration=info.registration,
        corrections=info.fitted,
        control_points=control_record(info.control, settings, written.grid)
        if info.control
        else None,
        training=model.training,
        selection=model.predictor.selection,
        **_series_record(fitted.prepared.opened.series),
    )


def _report(
    folder: Path,
    written: ClassMap,
    record: dict[str, Any],
    accuracy: Assessment | None,
    thumbnail: Thumbnail,
    fitted: steps.Fitted,
    compute: Compute,
) -> None:
    home = Path(record["config"]["output"]["directory"]) / record["scene"]
    inputs = fitted.prepared.opened.inputs
    is_cross_validated = accuracy is not None and accuracy["validation"] != "test"
    write_report(
        folder,
        home,
        written,
        record,
        accuracy,
        compute,
        tested=inputs.training if is_cross_validated else inputs.test,
        thumbnail=thumbnail,
        training=fitted.training,
        under_index=True,
    )
