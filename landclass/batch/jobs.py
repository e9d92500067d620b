"""What is done to one scene of a batch. It needs nothing of the others, so any worker can do it."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from landclass._util.handles import as_one_pass
from landclass._util.stopwatch import Stopwatch
from landclass.batch.results import SceneResult, produce
from landclass.config.schema import Config, Method, SceneConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.estimators import Estimator
from landclass.grid import Grid
from landclass.maps.classifying import EXTRAS
from landclass.models.learner import Learner
from landclass.models.samples import Samples
from landclass.models.scene_training import SceneTraining
from landclass.models.training import Training
from landclass.opening.registration import Registration
from landclass.opening.sources import Recipe, open_source
from landclass.outputs.folders import Claim, require_replaceable
from landclass.scenes.scene import Scene
from landclass.truth.recent import RecentFiles
from landclass.workflow import steps
from landclass.workflow.identity import (
    FileCache,
    config_record,
    corrections_of,
    is_users_own,
    scene_identity,
)
from landclass.workflow.record import Outcome
from landclass.workflow.scene_run import run_scene
lazy from landclass.corrections.hooks import Hook
lazy from landclass.opening.arrays import open_array_entry


class Checked(NamedTuple):
    """What opening a scene has shown."""

    grid: Grid
    #: The legend positions of its training pixels, or None if it has none.
    classes: frozenset[int] | None
    has_test: bool
    test_missed: str | None
    registrations: dict[str, Registration]


class Sampled(NamedTuple):
    """A scene's part in a pool. Its samples count features and patches as the whole truth does."""

    samples: Samples
    #: The truth's coordinate system and notes, once it was placed on the scene.
    crs: Any
    notes: tuple[str, ...]
    learner: Learner
    recipe: Recipe


@dataclass
class SceneJob:
    """One scene, with all that is needed to work on it.

    Attributes
    ----------
    stated, entry
        Its entry as the config has it, and with the items that a catalogue was searched for.
    config
        The batch's config, of whose scenes only the names remain.
    registrations
        The co-registrations that were measured when it was first opened.
    """

    stated: SceneConfig
    entry: SceneConfig
    inputs: steps.Inputs
    config: Config
    recent: RecentFiles
    registrations: dict[str, Registration]
    _only_scene: steps.Opened | None = field(default=None, init=False)

    @property
    def folder(self) -> Path:
        """Where its results belong."""
        return Path(self.config.output.directory) / self.entry.name

    @property
    def holds_pixels(self) -> bool:
        """Whether it was given as an array, which is best worked on where it is."""
        series = self.entry.series
        return self.entry.array is not None or (series is not None and series.array is not None)

    @property
    def has_own_corrections(self) -> bool:
        """Whether its corrections include a hook, or a class of the user's own."""
        corrections = corrections_of(self.entry, self.inputs.model)
        return any(isinstance(step, Hook) or is_users_own(step) for step in corrections)

    def identify(self, known: FileCache, _compute: Compute) -> dict[str, Any]:
        """Describe all that the scene's results depend on, short of a pool's other scenes."""
        entry = self.stated.model_copy(update={"series": self.entry.series})
        return scene_identity(entry, self.config, self.inputs.legend, self.inputs.model, known)

    def open(self, pool: Recipe | None, compute: Compute) -> steps.Opened:
        """Open and check the scene. One of a pool takes the first's features and periods."""
        if self._only_scene is not None:
            return self._only_scene
        entry, output, pool = self.entry, self.config.output, pool or Recipe()
        recipe = steps.recipe_for(self.stated, self.inputs.model, pool.features, pool.season)
        if isinstance(entry.classifier, Estimator):
            entry.classifier.require_saveable()
        extras = [extra for extra in EXTRAS if getattr(output, extra)]
        is_quick = entry.array is None and not (entry.series or entry.stack or entry.register_to)
        with as_one_pass() if is_quick else nullcontext():
            scene = self._open_scene(compute, recipe)
        with self.recent.remembering():
            opened = steps.check_scene(scene, recipe, self.stated, self.inputs, output, extras)
        if not self.inputs.in_batch:
            self._only_scene = opened
        return opened

    def check(self, files: Sequence[str], compute: Compute) -> Checked:
        """Open the scene, after making sure that this machine has all its `files`."""
        for path in files:
            if not os.path.exists(path):
                raise InputError(f"{path}: has gone since the run began. Put it back.")
        opened = self.open(None, compute)
        classes = None
        if opened.labelled is not None:
            classes = frozenset(opened.labelled.counts().nonzero()[0].tolist())
        has_test = opened.test is not None
        return Checked(opened.grid, classes, has_test, opened.test_missed, self.registrations)

    def sample(self, pool: Recipe | None, share: float, compute: Compute) -> Sampled | None:
        """Read the scene's training pixels for a pool, if it has any that are usable."""
        opened = self.open(pool, compute)
        if opened.labelled is None:
            return None
        prepared = steps.prepare(opened, compute)
        learner = steps.learner_for(prepared, compute)
        samples = steps.read_samples(prepared, learner, share)
        if samples is None or not len(samples.pixels):
            return None
        crs, notes = samples.truth.crs, samples.truth.notes
        if excerpt := opened.excerpt:
            pixels, drawn = excerpt.in_whole(samples.pixels), excerpt.in_whole(samples.drawn)
            samples = replace(samples, truth=excerpt.whole, pixels=pixels, drawn=drawn)
        return Sampled(samples, crs, notes, learner, prepared.recipe)

    def map(
        self,
        identity: dict[str, Any],
        inputs_at_risk: Sequence[str],
        pool: Training | None,
        compute: Compute,
        claim: Claim | None = None,
    ) -> SceneResult:
        """Replace the scene's results. With a `claim`, only if that still holds at the end."""

        def make(stage: Path) -> Outcome:
            require_replaceable(self.folder, self._result_names(), inputs_at_risk)
            stopwatch = Stopwatch()
            with stopwatch("open"):
                opened = self.open(pool.model.recipe if pool else None, compute)
            settings = config_record(self.stated, self.config)
            outcome = run_scene(opened, settings, stage, compute, stopwatch, _at_hand(pool, opened))
            if claim:
                claim.require_held()
            return outcome

        return produce(self.folder, identity, True, make)

    def _open_scene(self, compute: Compute, recipe: Recipe) -> Scene:
        with self.recent.remembering():
            return open_entry(self.entry, recipe, compute, self.registrations)

    def _result_names(self) -> list[str]:
        """List the files that the scene's run is known to write before it starts."""
        entry, output = self.entry, self.config.output
        names = ["classes.tif", "classes.tif.aux.xml", "classes.qml", "model.json"]
        names += ["accuracy.json", "error_matrix.csv"]
        names += [f"{extra}.tif" for extra in EXTRAS if getattr(output, extra)]
        if entry.series:
            names.append("clear.tif")
        if entry.objects and entry.objects.parcels:
            names.append("objects.gpkg")
        if output.report:
            names += ["report.html", "map.png"]
        return names


def _at_hand(pool: Training | None, opened: steps.Opened) -> Training | None:
    """Join a scene's part of a pool to its own truth."""
    if isinstance(pool, SceneTraining) and opened.excerpt:
        return pool.within(opened.excerpt)
    return pool


def open_entry(
    entry: SceneConfig, recipe: Recipe, compute: Compute, registrations: dict[str, Registration]
) -> Scene:
    """Open the scene of a config's entry, whether it names files or holds an array."""
    if entry.array is None:
        return open_source(entry, entry.name, compute, recipe, registrations)
    return open_array_entry(entry, entry.name, recipe, compute)


def without_entries(config: Config) -> Config:
    """Copy a config for its jobs. Each of those has its own entry, and needs no other's."""
    names = [SceneConfig.model_construct(name=entry.name) for entry in config.scenes]
    inherited = dict.fromkeys([*Method.model_fields, "aoi"])
    return config.model_copy(update={"scenes": names, "mask": [], **inherited})


def held_by_several(jobs: Iterable[SceneJob]) -> list[Any]:
    """List the objects that several jobs hold, such as their truth, their model and their hooks."""
    objects, holders = {}, Counter[int]()
    for job in jobs:
        entry, inputs = job.stated, job.inputs
        settings = [getattr(entry, key) for key in [*Method.model_fields, "aoi"]]
        frames = [getattr(section, "path", None) for section in settings]
        loaded = [inputs.legend, inputs.training, inputs.test, inputs.model, inputs.held_out]
        for item in job.config, job.recent, *loaded, *settings, *frames:
            if not isinstance(item, str | bool | tuple | None):
                objects[id(item)] = item
                holders[id(item)] += 1
    return [objects[key] for key, count in holders.items() if count > 1]
