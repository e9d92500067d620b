"""Looking at every scene before any is mapped, and training those that share a model."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from landclass.batch.inputs import load_inputs, truth_key
from landclass.batch.results import UNKNOWN, cause
from landclass.config.schema import Config, SceneConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError, LandclassError, listing
from landclass.estimators import Estimator
from landclass.geometry.placement import Placement
from landclass.grid import Grid
from landclass.maps.classifying import EXTRAS
from landclass.models.model import Model
from landclass.models.samples import Samples
from landclass.models.training import Training, require_every_class, train
from landclass.opening.registration import Registration
from landclass.opening.sources import Recipe, open_source
from landclass.scenes.scene import Scene
from landclass.truth.reading import source_files
from landclass.workflow import steps
from landclass.workflow.identity import FileCache, scene_identity
from landclass.workflow.record import digest

_SHARED_BY_A_POOL = "features", "classifier", "spatial"


class Plan:
    """A config's scenes with their truth, their identities and their errors so far.

    Making one opens a scene only to read a label raster under it. No scene of a batch stays open,
    so that its memory and file handles do not grow with its length.
    """

    def __init__(self, config: Config) -> None:
        self.config, self.compute = config, Compute.of(config.compute)
        self.entries = {entry.name: entry for entry in config.scenes}
        self.inputs: dict[str, steps.Inputs] = {}
        #: Why each bad scene fails.
        self.errors: dict[str, str] = {}
        #: The grid of each sound scene's map, once `check_scenes` has run.
        self.grids: dict[str, Grid] = {}
        self._identities: dict[str, dict[str, Any]] = {}
        self._registrations: dict[str, dict[str, Registration]] = defaultdict(dict)
        self._searched: dict[str, SceneConfig] = {}
        self._only_scene: steps.Opened | None = None
        self._pool: Training | None = None

        known = FileCache()
        _fingerprint_before_reading(config, known)
        self.legend, loaded = load_inputs(config, self._place)
        tests = Counter(truth_key(entry.test) for entry in config.scenes)
        for name, entry in self.entries.items():
            with self._failing_alone(name):
                own = loaded[name]
                if isinstance(own, InputError):
                    raise own
                shared = tests[truth_key(entry.test)] > 1
                self.inputs[name] = replace(own, test_is_shared=shared, in_batch=self.is_batch)
                series = self._with_items(entry).series
                own_entry = entry.model_copy(update={"series": series})
                identity = scene_identity(own_entry, config, self.legend, own.model, known)
                self._identities[name] = identity
        self._gather_pool()

    @property
    def is_batch(self) -> bool:
        return len(self.entries) > 1

    @property
    def sound(self) -> list[str]:
        """The scenes that have not failed."""
        return [name for name in self.entries if name not in self.errors]

    @property
    def input_files(self) -> list[str]:
        """The config, and every file that any of its scenes reads."""
        files = {path for identity in self._identities.values() for path in identity["inputs"]}
        return [*self.config.files, *sorted(files)]

    def identity(self, name: str) -> dict[str, Any]:
        """Describe all that a scene's results depend on."""
        self._require_sound(name)
        return self._identities[name] | {"pool": self._pool_digest if name in self.pooled else None}

    def check_scenes(self) -> None:
        """Open each scene in turn, note the bad ones, and refuse those that do not fit together."""
        classes_seen = {}
        test_misses: dict[Any, list[str | None]] = defaultdict(list)
        for name in self.sound:
            with self._failing_alone(name):
                opened = self.open(name)
                self.grids[name] = opened.grid
                test_misses[truth_key(opened.method.test)].append(opened.test_missed)
                training = opened.method.training
                if opened.labelled is not None and training and training.scope is None:
                    classes_seen[name] = frozenset(opened.labelled.label.tolist())
        for misses in test_misses.values():
            if all(misses):  # test data that lies on none of its scenes
                raise InputError(str(misses[0]))
        self._gather_pool()
        self._require_scope(classes_seen)
        self._require_one_method()

    def require_all_sound(self) -> None:
        """Refuse if any scene is bad."""
        if self.errors:
            raise InputError("\n".join(f"{name}: {error}" for name, error in self.errors.items()))

    def open(self, name: str, pool: Recipe | None = None) -> steps.Opened:
        """Open and check one scene. A scene of a pool takes the first's features and periods."""
        if self._only_scene is not None:
            return self._only_scene
        entry, inputs, output = self.entries[name], self.inputs[name], self.config.output
        pool = pool or Recipe()
        recipe = steps.recipe_for(entry, inputs.model, pool.features, pool.season)
        if isinstance(entry.classifier, Estimator):
            entry.classifier.require_saveable()
        scene = self._open_scene(entry, recipe)
        extras = [extra for extra in EXTRAS if getattr(output, extra)]
        opened = steps.check_scene(scene, recipe, entry, inputs, output, extras)
        if not self.is_batch:
            self._only_scene = opened
        return opened

    def _with_items(self, entry: SceneConfig) -> SceneConfig:
        """Search a scene's catalogue only once, so that its identity and its map have the same."""
        if not (entry.series and entry.series.catalog):
            return entry
        if entry.name not in self._searched:
            from landclass.batch.searching import searched

            self._searched[entry.name] = searched(entry)
        return self._searched[entry.name]

    def _open_scene(self, entry: SceneConfig, recipe: Recipe) -> Scene:
        name, entry = entry.name, self._with_items(entry)
        if entry.array is None:
            scene = open_source(entry, name, self.compute, recipe, self._registrations[name])
        else:
            from landclass.opening.arrays import open_array_entry  # it imports xarray

            scene = open_array_entry(entry, name, recipe, self.compute)
        return scene

    def _place(self, entry: SceneConfig, model: Model | None) -> Placement:
        return self._open_scene(entry, steps.recipe_for(entry, model)).placement

    def open_with_pool(self, name: str) -> tuple[steps.Opened, Training | None]:
        """Open a scene and, if it has `scope: batch`, give what was learned from all such."""
        if name not in self.pooled:
            return self.open(name), None
        if self._pool is None:
            self._require_sound(name)
            self._pool = self._train_pool()
        self._require_sound(name)
        assert self._pool is not None
        return self.open(name, self._pool.model.recipe), self._pool

    @contextmanager
    def _failing_alone(self, name: str) -> Iterator[None]:
        """In a batch, an error is noted against its scene, and the others go on."""
        try:
            yield
        except Exception as error:
            if not self.is_batch:
                raise
            self.errors[name] = cause(error)

    def _require_sound(self, name: str) -> None:
        if name in self.errors:
            raise LandclassError(self.errors[name])

    def _gather_pool(self) -> None:
        """List the sound scenes that share one model, and take the digest of their identities."""
        scopes = {name: self.entries[name].training for name in self.sound}
        pooled = [name for name, own in scopes.items() if own and own.scope == "batch"]
        self.pooled = pooled if self.is_batch else []
        members = [self._identities[name] for name in self.pooled]
        comparable = all(all(member["inputs"].values()) for member in members)
        self._pool_digest = digest(members) if comparable else UNKNOWN

    def _train_pool(self) -> Training | None:
        """A scene that fails here is left out of the pool; if the pool fails, all its scenes do."""
        samples: dict[str, Samples] = {}
        learner, recipe = None, None  # those of the first scene with samples
        for name in self.pooled:
            with self._failing_alone(name):
                opened = self.open(name, recipe)
                if opened.labelled is None:
                    continue
                prepared = steps.prepare(opened, self.compute)
                own_learner = steps.learner_for(prepared, self.compute)
                own = steps.read_samples(prepared, own_learner, 1 / len(self.pooled))
                if own is not None and len(own.pixels):
                    _require_same_units(own.origins, samples)
                    samples[name] = own
                    learner, recipe = learner or own_learner, recipe or prepared.recipe
        try:
            if learner is None or recipe is None:
                raise InputError(
                    "no scene of the batch has a usable training pixel. Check 'training' and its "
                    "'crs'."
                )
            require_every_class(list(samples.values()), self.legend)
            return train(samples, learner, recipe)
        except InputError as error:
            self.errors = dict.fromkeys(self.pooled, cause(error)) | self.errors
            return None

    def _require_scope(self, classes_seen: Mapping[str, frozenset[int]]) -> None:
        first: dict[Any, str] = {}
        for name, seen in classes_seen.items():
            other = first.setdefault(truth_key(self.entries[name].training), name)
            differing = sorted(seen ^ classes_seen[other])
            if differing:
                raise InputError(
                    f"scenes '{other}' and '{name}' share their training data, but only one of "
                    f"them holds {listing(self.legend.names[at] for at in differing)}. Under "
                    "'training', set 'scope: batch' for one model from all scenes, or 'scope: "
                    "scene' for a model each."
                )

    def _require_one_method(self) -> None:
        shared = set(_SHARED_BY_A_POOL)
        methods = [self.entries[name].model_dump(include=shared) for name in self.pooled]
        for name, method in zip(self.pooled, methods):
            differing = [key for key in _SHARED_BY_A_POOL if method[key] != methods[0][key]]
            if differing:
                raise InputError(
                    f"scenes '{self.pooled[0]}' and '{name}' differ in '{differing[0]}', but "
                    "'scope: batch' trains one model. Give them the same, or give one its own "
                    "'training'."
                )


def _fingerprint_before_reading(config: Config, known: FileCache) -> None:
    """Labels that are saved just after we read them must not pass for the ones that we read."""
    paths = set()
    for entry in config.scenes:
        for truth in (entry.training, entry.test):
            if truth and isinstance(truth.path, str):
                paths.add(truth.path)
            elif truth and isinstance(truth.path, list):
                paths.update(truth.path)
        if entry.model:
            known.fingerprint(entry.model)
    for path in paths:
        # The list is not kept, since reading a GML file gives it a new companion.
        for file in source_files(path):
            known.fingerprint(file)


def _require_same_units(origins: list[dict[str, Any]], earlier: Mapping[str, Samples]) -> None:
    for name, other in earlier.items():
        for own, theirs in zip(origins, other.origins):
            if own["units"] and theirs["units"] and own["units"] != theirs["units"]:
                raise InputError(
                    f"it holds {own['units']}, but scene '{name}' holds {theirs['units']}, so the "
                    "two cannot train one model. Add the corrections 'toa' and 'dos1'."
                )
