"""One scene's way from its config entry to a folder of results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from landclass._util.json_values import to_json, without_secrets
from landclass.accuracy.assessment import Assessment
from landclass.assessment.independence import Trained
from landclass.assessment.testing import (
    TestSet,
    assess_map,
    cross_validate,
    locate_test,
)
from landclass.classifiers import MaximumLikelihood
from landclass.config.schema import Config, SceneConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError, NoPixels
from landclass.features import Feature, FeatureScene
from landclass.geometry.placement import Placement
from landclass.legend import Legend
from landclass.maps.class_map import ClassMap
from landclass.maps.delivery import output_grid
from landclass.maps.unmapped import unmapped_ground
from landclass.maps.writing import EXTRAS, Classified, Coverage, warp_to, write_map
from landclass.models.learner import Learner
from landclass.models.model import Model
from landclass.models.predictor import require_able
from landclass.models.training import Samples, Training, locate_training, take_samples
from landclass.opening.sources import Recipe, complete, open_source, prepare
from landclass.outputs.staging import write_json
from landclass.outputs.tables import write_accuracy
from landclass.report.findings import check
from landclass.report.thumbnail import Overview
from landclass.scenes.masks import masked_shares, share_notes
from landclass.spatial import Spatial
from landclass.truth.pixels import LabelledPixels
from landclass.truth.reading import Truth, source_files
from landclass.workflow.record import Stopwatch, fingerprints, versions


@dataclass(frozen=True)
class Inputs:
    """What a scene shares with others, read once for all."""

    legend: Legend
    training: Truth | None
    test: Truth | None
    model: Model | None
    #: If so, it may well miss this scene.
    test_is_shared: bool = False
    #: With `scope: batch`: the features of all scenes, and in the end what was learned from all.
    features: Sequence[Feature] = ()
    pool: Training | None = None


class Job:
    """Creating one checks all that can be checked without reading the scene through."""

    def __init__(
        self, entry: SceneConfig, config: Config, inputs: Inputs, compute: Compute
    ) -> None:
        self.entry, self.config, self.inputs, self.compute = entry, config, inputs, compute
        self.clock, self._notes = Stopwatch(), list[str]()
        self.test_missed: str | None = None
        saved = inputs.model
        self.scope = entry.training.scope if entry.training else None
        self.extras = [name for name in EXTRAS if getattr(config.output, name)]
        self.spatial = entry.spatial or (saved.predictor.spatial if saved else Spatial())
        self.classifier = saved.classifier if saved else entry.classifier or MaximumLikelihood()
        require_able(self.classifier, self.spatial, self.extras)
        with self.clock("open"):
            recipe = saved.recipe if saved else Recipe(inputs.features or entry.features or ())
            if entry.corrections is not None:
                recipe = replace(recipe, corrections=entry.corrections, members={})
            self.scene = open_source(entry, entry.name, compute, recipe)
            self.recipe = complete(recipe, self.scene)
            self.grid = output_grid(self.scene.placement, config.output)
            self.labelled, self.test = self._locate_training(), self._locate_test()

    def _locate_training(self) -> LabelledPixels | None:
        if not (self.inputs.training and self.entry.training):
            return None
        try:
            return locate_training(
                self.inputs.training, self.inputs.legend, self.scene, self.entry.training.erode
            )
        except NoPixels as error:
            if self.scope == "batch":
                return None
            hint = " To map it by other scenes' training data, set 'scope: batch'."
            raise InputError(str(error) + hint * (len(self.config.scenes) > 1)) from None

    def _locate_test(self) -> TestSet | None:
        if not (self.inputs.test and self.entry.test):
            return None
        try:
            return locate_test(
                self.inputs.test, self.entry.test, self.inputs.legend, Placement(self.grid)
            )
        except NoPixels as error:
            self._do_without_test(error)
            return None

    def _do_without_test(self, error: NoPixels) -> None:
        if not self.inputs.test_is_shared:
            raise error
        self.test_missed = str(error)
        self._notes.append("No usable test pixel lies on this scene.")

    @property
    def sources(self) -> list[str]:
        """Every file that the results depend on."""
        entry = self.entry
        paths = [
            *self.scene.info.sources,
            *(truth.path for truth in (entry.training, entry.test) if truth),
            *(entry.model, entry.test and entry.test.strata, self.config.output.like),
            *self.recipe.files,
        ]
        return [file for path in paths if path is not None for file in source_files(path)]

    @property
    def identity(self) -> dict[str, Any]:
        """What the results depend on, short of the version and of other scenes in a pool."""
        config = self._config
        del config["compute"], config["output"]["directory"], config["output"]["mosaic"]
        return {
            "config": config,
            "legend": self.inputs.legend.to_dict(),
            "inputs": fingerprints(self.sources),
        }

    @property
    def _config(self) -> dict[str, Any]:
        options: Any = {"exclude_none": True, "by_alias": True}
        shared = self.config.model_dump(include={"classes", "output", "compute"}, **options)
        return dict(
            to_json(without_secrets({"scenes": [self.entry.model_dump(**options)], **shared}))
        )

    @cached_property
    def prepared(self) -> FeatureScene:
        with self.clock("corrections"):
            return prepare(self.scene, self.recipe, self.compute)

    @property
    def trained_recipe(self) -> Recipe:
        return replace(self.recipe, features=self.prepared.asked)

    @cached_property
    def learner(self) -> Learner:
        return Learner(
            self.inputs.legend, self.prepared.asked, self.classifier, self.spatial, self.compute
        )

    def take_samples(self, share: float = 1) -> Samples | None:
        if self.inputs.training is None or self.labelled is None:
            return None
        scene = self.prepared
        with self.clock("samples"):
            return take_samples(
                scene, self.inputs.training, self.labelled, self.learner, not self.scope, share
            )

    @cached_property
    def training(self) -> Training | None:
        if self.inputs.pool or not (samples := self.take_samples()):
            return self.inputs.pool
        return Training({self.entry.name: samples}, self.learner, self.trained_recipe)

    @property
    def samples(self) -> Samples | None:
        return self.training.samples.get(self.entry.name) if self.training else None

    @cached_property
    def model(self) -> Model:
        training = self.training
        with self.clock("train"):
            model = training.model if training else self.inputs.model
        assert model is not None
        if not self.samples:
            self._notes += model.mismatch_test.require(
                self.prepared, bool(self.entry.allow_mismatch), self.compute
            )
        model = replace(model, recipe=self.trained_recipe)
        return model if training else model.with_spatial(self.spatial)

    @property
    def reach(self) -> int:
        """How far the windows of hooks, texture and smoothing reach."""
        return self.prepared.halo + self.model.predictor.spatial.window_reach

    @property
    def notes(self) -> list[str]:
        learned = self.model.notes
        return [*self.prepared.info.notes, *self._notes, *(learned if self.training else ())]

    def check(self, overview: Overview | None = None) -> dict[str, Any]:
        if overview is None:
            overview = Overview(self.prepared, self.model.mismatch_test)
            overview.survey(self.compute)
        return check(self.training, self.prepared.source, overview, self.compute)

    def run(self, folder: Path) -> tuple[dict[str, Any], Assessment | None]:
        """Write the results into an empty folder. Returns the run's record and its accuracy."""
        model, scene, test = self.model, self.prepared, self.test
        with self.clock("assess"):
            accuracy = None if test else self._cross_validate()
        trained = Trained(self.training.grounds, self.reach) if self.training else None
        path = folder / "classes.tif"
        overview = Overview(scene, model.mismatch_test) if self.config.output.report else None
        planes = Classified(scene, model, self.extras, overview.glimpse if overview else None)
        coverage = write_map(
            planes,
            model.legend,
            warp_to(scene.placement, self.grid),
            path,
            self.compute,
            self.clock,
            overview.store if overview else None,
        )
        with self.clock("assess"):
            if test:
                try:
                    accuracy = assess_map(
                        ClassMap.open(path, self.compute, coverage), test, self.compute, trained
                    )
                except NoPixels as error:
                    self._do_without_test(error)
                    accuracy = self._cross_validate()
            if accuracy:
                write_accuracy(folder, accuracy)
        write_json(folder / "model.json", without_secrets(model.to_dict()))
        record = self._record(coverage, accuracy)
        written = ClassMap.open(path, self.compute, coverage)
        record["unmapped"] = unmapped_ground(
            written, [self.scene], self.compute, scene, record["masked"]
        )
        if overview:
            from landclass.report.scene_report import write_report

            with self.clock("report"):
                record["check"] = self.check(overview)
                home = Path(self.config.output.directory) / self.entry.name
                write_report(
                    folder,
                    home,
                    path,
                    self.grid,
                    model.legend,
                    record,
                    accuracy,
                    overview,
                    self.samples,
                )
        return record | {"seconds": self.clock.seconds}, accuracy

    def _cross_validate(self) -> Assessment | None:
        if not (self.training and self.samples):
            return None
        folds = self.training.folds(self.entry.name)
        return cross_validate(
            self.prepared, self.samples, self.inputs.legend, folds, self.grid.crs, self.compute
        )

    def _record(self, coverage: Coverage, accuracy: Assessment | None) -> dict[str, Any]:
        info, model = self.prepared.info, self.model
        masked = masked_shares(info.masks, self.compute)
        record = {
            "format": 1,
            "scene": self.entry.name,
            "config": self._config,
            "versions": versions(),
            "features": model.classifier.features_,
            "reach": self.reach,
            "scaling": info.scaling,
            "masked": masked,
            "registration": info.registration,
            "corrections": info.fitted,
            "control_points": info.control.report() if info.control else None,
            "training": model.training,
            "selection": model.predictor.selection,
            "mapped": coverage.entries(model.legend),
            "notes": [*share_notes(masked), *self.notes, *(accuracy.notes if accuracy else ())],
        }
        return dict(without_secrets(record))
