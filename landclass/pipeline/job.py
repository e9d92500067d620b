"""One scene's way from its config entry to a folder of results."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from landclass.accuracy.assessment import Assessment
from landclass.classifiers import MaximumLikelihood
from landclass.compute import Compute
from landclass.config.schema import Config, SceneConfig
from landclass.features import FeatureScene
from landclass.geometry.placement import Placement
from landclass.learning.learner import Learner
from landclass.learning.predictor import require_able
from landclass.legend import Legend
from landclass.outputs.staging import write_json
from landclass.outputs.tables import write_accuracy
from landclass.pipeline.checking import check
from landclass.pipeline.class_map import ClassMap
from landclass.pipeline.delivery import output_grid
from landclass.pipeline.mapping import Classified, Coverage, warp_to, write_map
from landclass.pipeline.model import Model
from landclass.pipeline.overview import Overview
from landclass.pipeline.record import Stopwatch, fingerprints, versions, without_secrets
from landclass.pipeline.sources import Recipe, complete, open_source, prepare
from landclass.pipeline.training import Samples, Training, locate_training, take_samples
from landclass.pipeline.validation import assess_map, cross_validate, locate_test, without_trained
from landclass.scenes.masks import masked_shares, share_notes
from landclass.spatial import Spatial
from landclass.truth.reading import Truth


@dataclass(frozen=True)
class Inputs:
    """What a scene shares with others, read once for all."""

    legend: Legend
    training: Truth | None
    test: Truth | None
    model: Model | None


class Job:
    """Creating one checks all that can be checked without reading the scene through."""

    def __init__(
        self, entry: SceneConfig, config: Config, inputs: Inputs, compute: Compute
    ) -> None:
        self.entry, self.config, self.inputs, self.compute = entry, config, inputs, compute
        self.clock = Stopwatch()
        saved, legend = inputs.model, inputs.legend
        with self.clock("open"):
            recipe = saved.recipe if saved else Recipe(entry.features or ())
            if entry.corrections is not None:
                recipe = Recipe(recipe.features, entry.corrections)
            self.scene = open_source(entry, entry.name, compute, recipe)
            self.recipe = complete(recipe, self.scene)
            self.extras = [
                name
                for name in ("confidence", "probabilities", "distance")
                if getattr(config.output, name)
            ]
            self.spatial = entry.spatial or (saved.predictor.spatial if saved else Spatial())
            self.classifier = saved.classifier if saved else entry.classifier or MaximumLikelihood()
            require_able(self.classifier, self.spatial, self.extras)
            self.scope = None
            self.grid = output_grid(self.scene.placement, config.output)
            self.labelled = (
                locate_training(inputs.training, legend, self.scene, entry.training.erode)
                if inputs.training and entry.training
                else None
            )
            self.test = (
                locate_test(inputs.test, entry.test, legend, Placement(self.grid))
                if inputs.test and entry.test
                else None
            )

    @property
    def sources(self) -> list[str]:
        """Every file that the results depend on."""
        truths = [truth.path for truth in (self.entry.training, self.entry.test) if truth]
        others = [
            self.entry.model,
            *self.recipe.files,
        ]
        return [
            path for path in (*self.scene.info.sources, *truths, *others) if isinstance(path, str)
        ]

    @cached_property
    def prepared(self) -> FeatureScene:
        with self.clock("corrections"):
            return prepare(self.scene, self.recipe, self.compute)

    @cached_property
    def learner(self) -> Learner:
        return Learner(
            self.inputs.legend, self.prepared.asked, self.classifier, self.spatial, self.compute
        )

    @cached_property
    def training(self) -> Training | None:
        if self.inputs.training is None or self.labelled is None:
            return None
        scene = self.prepared
        with self.clock("samples"):
            samples = take_samples(scene, self.inputs.training, self.labelled, self.learner)
        return Training(
            {self.entry.name: samples}, self.learner, replace(self.recipe, features=scene.asked)
        )

    @property
    def samples(self) -> Samples | None:
        return self.training.samples[self.entry.name] if self.training else None

    @cached_property
    def model(self) -> Model:
        if self.training is None:
            assert self.inputs.model is not None
            notes = self.inputs.model.likeness.require(
                self.prepared, bool(self.entry.allow_mismatch), self.compute
            )
            self.prepared.info = self.prepared.info.but(*notes)
            return replace(self.inputs.model, recipe=self.recipe).with_spatial(self.spatial)
        with self.clock("train"):
            return self.training.model

    @cached_property
    def overview(self) -> Overview:
        return Overview.of(self.prepared, self.model.likeness, self.compute)

    def check(self) -> dict[str, Any]:
        return check(
            self.samples, self.model.legend, self.prepared.source, self.overview, self.compute
        )

    def run(self, folder: Path) -> tuple[dict[str, Any], Assessment | None]:
        """Write every result into an empty folder. Returns the run's record and its accuracy."""
        inputs = fingerprints(self.sources)
        model, scene, samples, test = self.model, self.prepared, self.samples, self.test
        accuracy = None
        with self.clock("assess"):
            if samples and test:
                test = without_trained(
                    test,
                    Placement(self.grid),
                    samples.pixels,
                    scene.placement,
                    scene.halo + model.predictor.spatial.window_reach,
                )
            elif samples and self.training:
                folds = self.training.folds(self.entry.name)
                accuracy = cross_validate(
                    scene, samples, model.legend, *folds, self.grid.crs, self.compute
                )
        path = folder / "classes.tif"
        warp = warp_to(scene.placement, self.grid)
        planes = Classified(scene, model, self.extras)
        coverage = write_map(planes, model.legend, warp, path, self.compute, self.clock)
        with self.clock("assess"):
            if test:
                accuracy = assess_map(
                    ClassMap.open(path, self.compute, coverage), test, self.compute
                )
            if accuracy:
                write_accuracy(folder, accuracy)
        write_json(folder / "model.json", without_secrets(model.to_dict()))
        record = self._record(inputs, coverage, accuracy)
        if self.config.output.report:
            from landclass.pipeline.reporting import write_report

            with self.clock("report"):
                record["check"] = self.check()
                write_report(
                    folder,
                    Path(self.config.output.directory) / self.entry.name,
                    path,
                    self.grid,
                    model.legend,
                    record,
                    accuracy,
                    self.overview,
                    samples,
                )
        write_json(folder / "run.json", record)
        return record, accuracy

    def _record(
        self, inputs: dict[str, Any], coverage: Coverage, accuracy: Assessment | None
    ) -> dict[str, Any]:
        info, model = self.prepared.info, self.model
        masked = masked_shares(info.masks, self.compute)
        shared = self.config.model_dump(
            include={"classes", "output", "compute"}, exclude_none=True, by_alias=True
        )
        record = {
            "format": 1,
            "scene": self.entry.name,
            "config": {
                "scenes": [self.entry.model_dump(exclude_none=True, by_alias=True)],
                **shared,
            },
            "versions": versions(),
            "inputs": inputs,
            "features": list(self.prepared.bands),
            "scaling": info.scaling,
            "masked": masked,
            "registration": info.registration,
            "corrections": info.fitted,
            "control_points": info.control.report() if info.control else None,
            "training": model.training,
            "selection": model.predictor.selection,
            "mapped": coverage.entries(model.legend),
            "notes": [
                *info.notes,
                *share_notes(masked),
                *(model.notes if self.samples else ()),
                *(accuracy.notes if accuracy else ()),
            ],
            "seconds": self.clock.seconds,
        }
        return dict(without_secrets(record))
