"""Looking at every scene before any is mapped, and training those that share a model."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from landclass.batch.inputs import load_inputs, truth_key
from landclass.batch.results import UNKNOWN, cause
from landclass.config.schema import Config
from landclass.engine.compute import Compute
from landclass.errors import InputError, LandclassError, listing
from landclass.models.training import Samples, Training
from landclass.truth.reading import source_files
from landclass.workflow.identity import FileCache, scene_identity
from landclass.workflow.job import Inputs, Job
from landclass.workflow.record import digest

_SHARED_BY_A_POOL = "features", "classifier", "spatial"


class Plan:
    """No scene stays open, so a batch's memory and file handles do not grow with its length."""

    def __init__(self, config: Config) -> None:
        self.config, self.compute = config, Compute.of(config.compute)
        self.entries = {entry.name: entry for entry in config.scenes}
        known = FileCache()
        _fingerprint_before_reading(config, known)
        self.legend, loaded = load_inputs(config)
        tests = Counter(truth_key(entry.test) for entry in config.scenes)
        self.inputs = {
            name: replace(own, test_is_shared=tests[truth_key(self.entries[name].test)] > 1)
            for name, own in loaded.items()
            if isinstance(own, Inputs)
        }
        self.errors = {
            name: cause(own) for name, own in loaded.items() if isinstance(own, InputError)
        }
        self._identities: dict[str, dict[str, Any]] = {}
        self._only: Job | None = None
        self.pooled: list[str] = []
        classes = {}
        misses: dict[Any, str | None] = {}
        for name in self.inputs:
            try:
                job = self._open(name)
                self._identities[name] = scene_identity(
                    job.entry, config, self.legend, job.inputs.model, known
                )
            except Exception as error:
                if len(self.entries) == 1:
                    raise
                self.errors[name] = cause(error)
                continue
            if misses.get(test := truth_key(job.entry.test), True):
                misses[test] = job.test_missed
            self._only = job if len(self.entries) == 1 else None
            if job.scope == "batch":
                self.pooled.append(name)
            if job.labelled is not None and not job.scope:
                classes[name] = frozenset(job.labelled.label.tolist())
        for miss in filter(None, misses.values()):  # test data that lies on none of its scenes
            raise InputError(miss)
        self._require_scope(classes)

        self._require_one_method()

    def whole(self) -> Self:
        """Refuse if any scene is bad."""
        if self.errors:
            raise InputError("\n".join(f"{name}: {error}" for name, error in self.errors.items()))
        return self

    def identity(self, name: str) -> dict[str, Any]:
        """All that a scene's results depend on."""
        self._require_sound(name)
        return self._identities[name] | {"pool": self._pool_digest if name in self.pooled else None}

    def job(self, name: str, alone: bool = False) -> Job:
        if alone or name not in self.pooled:
            return self._only or self._open(name)
        pool = self._pool
        self._require_sound(name)
        assert pool is not None
        return self._open(name, pool=pool, features=pool.recipe.features)

    def _open(self, name: str, **changes: Any) -> Job:
        return Job(
            self.entries[name], self.config, replace(self.inputs[name], **changes), self.compute
        )

    def _require_sound(self, name: str) -> None:
        if name in self.errors:
            raise (InputError if len(self.entries) == 1 else LandclassError)(self.errors[name])

    @cached_property
    def _pool_digest(self) -> str:
        members = [self._identities[name] for name in self.pooled]
        if not all(all(member["inputs"].values()) for member in members):
            return UNKNOWN
        return digest(members)

    @cached_property
    def _pool(self) -> Training | None:
        """A scene that fails here is left out of the pool; if the pool fails, all its scenes do."""
        samples: dict[str, Samples] = {}
        first = None
        for name in self.pooled:
            try:
                job = self._open(name, features=first[1].features if first else ())
                own = job.take_samples(1 / len(self.pooled))
                if own is not None and len(own.pixels):
                    _require_same_units(own.origins, samples)
                    samples[name] = own
                    first = first or (job.learner, job.trained_recipe)
            except Exception as error:
                self.errors[name] = cause(error)
        try:
            if first is None:
                raise InputError(
                    "no scene of the batch has a usable training pixel. Check 'training' and its "
                    "'crs'."
                )
            pool = Training(samples, *first)
            pool.require_classes()
            pool.model  # noqa: B018  (fitted now, so that its errors are the pool's)
            return pool
        except InputError as error:
            self.errors = dict.fromkeys(self.pooled, cause(error)) | self.errors
            return None

    def _require_scope(self, classes: Mapping[str, frozenset[int]]) -> None:
        first: dict[Any, str] = {}
        for name, seen in classes.items():
            other = first.setdefault(truth_key(self.entries[name].training), name)
            if differing := sorted(seen ^ classes[other]):
                raise InputError(
                    f"scenes '{other}' and '{name}' share their training data, but only one of "
                    f"them holds {listing(self.legend.names[at] for at in differing)}. Under "
                    "'training', set 'scope: batch' for one model from all scenes, or 'scope: "
                    "scene' for a model each."
                )

    def _require_one_method(self) -> None:
        methods = [
            self.entries[name].model_dump(include=set(_SHARED_BY_A_POOL)) for name in self.pooled
        ]
        for name, method in zip(self.pooled, methods):
            for key in (key for key in _SHARED_BY_A_POOL if method[key] != methods[0][key]):
                raise InputError(
                    f"scenes '{self.pooled[0]}' and '{name}' differ in '{key}', but 'scope: batch' "
                    "trains one model. Give them the same, or give one its own 'training'."
                )


def _fingerprint_before_reading(config: Config, known: FileCache) -> None:
    """Labels that are saved just after we read them must not pass for the ones that we read."""
    paths = set()
    for entry in config.scenes:
        for truth in (entry.training, entry.test):
            if truth and isinstance(truth.path, str):
                paths.add(truth.path)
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
