"""Looking at every scene before any is mapped, and training those that share a model."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from landclass.batch.dispatch import Dispatcher, Failure
from landclass.batch.inputs import load_inputs, truth_key
from landclass.batch.jobs import (
    Checked,
    Sampled,
    SceneJob,
    held_by_several,
    open_entry,
    without_entries,
)
from landclass.batch.results import UNKNOWN, cause
from landclass.config.schema import Config, SceneConfig
from landclass.errors import InputError, LandclassError, listing
from landclass.geometry.placement import Placement
from landclass.grid import Grid
from landclass.models.model import Model
from landclass.models.training import Training
from landclass.opening.registration import Registration
from landclass.opening.sources import Recipe
from landclass.truth.recent import RecentFiles
from landclass.workflow import steps
from landclass.workflow.identity import FileCache
from landclass.workflow.record import digest
lazy from landclass.batch.pool import train_pool, unit_mismatches
lazy from landclass.batch.searching import searched

_SHARED_BY_A_POOL = "features", "classifier", "spatial"


class Plan:
    """A config's scenes with their truth, their identities and their errors so far.

    Making one opens a scene only to read a label raster under it. No scene of a batch stays open,
    so that its memory and file handles do not grow with its length. Without a `dispatcher`, all
    scenes are opened in this process.
    """

    def __init__(self, config: Config, dispatcher: Dispatcher | None = None) -> None:
        self.config, self.dispatcher = config, dispatcher or Dispatcher(config)
        self.compute = self.dispatcher.compute
        self.entries = {entry.name: entry for entry in config.scenes}
        self.jobs: dict[str, SceneJob] = {}
        #: Why each bad scene fails.
        self.errors: dict[str, str] = {}
        #: What was found on each sound scene, once `check_scenes` has run.
        self.checked: dict[str, Checked] = {}
        self._registrations: dict[str, dict[str, Registration]] = defaultdict(dict)
        self._searched: dict[str, SceneConfig] = {}
        self._pool: Training | None = None

        self._known = FileCache()
        self._known.note_labels(config, before_reading=True)
        self.legend, loaded = load_inputs(config, self._place)
        self._known.note_labels(config, before_reading=False)
        self._make_jobs(loaded)
        if dispatcher:
            dispatcher.share([self._known, *held_by_several(self.jobs.values())])
            dispatcher.engage_cluster(wait=False)
        self._identities = self._identify()
        self._gather_pool()

    @property
    def is_batch(self) -> bool:
        return len(self.entries) > 1

    @property
    def sound(self) -> list[str]:
        """The scenes that have not failed."""
        return [name for name in self.entries if name not in self.errors]

    @property
    def grids(self) -> dict[str, Grid]:
        """The grid of each sound scene's map, once `check_scenes` has run."""
        return {name: checked.grid for name, checked in self.checked.items()}

    @property
    def input_files(self) -> list[str]:
        """The config, and every file that any of its scenes reads."""
        files = {*identity["inputs"] for identity in self._identities.values()}
        return [*self.config.files, *sorted(files)]

    def identity(self, name: str) -> dict[str, Any]:
        """Describe all that a scene's results depend on."""
        self._require_sound(name)
        return self._identities[name] | {"pool": self._pool_digest if name in self.pooled else None}

    def file_bytes(self, name: str) -> int | None:
        """Add up the sizes of a scene's files, or give None if it reads anything but files."""
        found = self._own_inputs(name).values()
        if not all(own and "bytes" in own for own in found):
            return None
        return sum(own["bytes"] for own in found)

    def pixels(self, names: Iterable[str]) -> dict[str, int]:
        """Count the pixels in the maps of those of some checked scenes that are sound."""
        sound = [name for name in names if name not in self.errors]
        return {name: self.checked[name].grid.window.size for name in sound}

    def check_scenes(self) -> None:
        """Open every scene, note the bad ones, and refuse those that do not fit together."""
        jobs = {}
        for name in self.sound:
            files = [path for path, own in self._own_inputs(name).items() if own and "bytes" in own]
            jobs[name] = partial(self.jobs[name].check, files)
        self.checked = self._without_failures(self.dispatcher.at_once(jobs, "Checking scenes"))

        classes_seen = {}
        test_misses: dict[Any, list[str | None]] = defaultdict(list)
        for name, checked in self.checked.items():
            entry = self.entries[name]
            self.jobs[name].registrations = checked.registrations
            test_misses[truth_key(entry.test)].append(checked.test_missed)
            if checked.classes is not None and entry.training and entry.training.scope is None:
                classes_seen[name] = checked.classes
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

    def open(self, name: str) -> steps.Opened:
        """Open and check one scene."""
        return self.jobs[name].open(None, self.compute)

    def open_with_pool(self, name: str) -> tuple[steps.Opened, Training | None]:
        """Open a scene and, if it has `scope: batch`, give what was learned from all such."""
        if name not in self.pooled:
            return self.open(name), None
        self._require_sound(name)
        if self._pool is None:
            self._pool = self.with_pool(partial(train_pool, compute=self.compute))
        self._require_sound(name)
        assert self._pool is not None
        return self.jobs[name].open(self._pool.model.recipe, self.compute), self._pool

    def with_pool[Result](self, train: Callable[[dict[str, Sampled]], Result]) -> Result | None:
        """Read the pool's samples for `train`.

        A scene that fails here is left out of the pool. If `train` fails, all its scenes do.
        """
        labelled = [name for name in self.pooled if self.checked[name].classes is not None]
        sampled: dict[str, Sampled] = {}
        while labelled and not sampled:  # the first scene with samples sets the recipe for all
            sampled = self._sample([labelled.pop(0)], None)
        if sampled:
            (first,) = sampled.values()
            sampled |= self._sample(labelled, first.recipe)
        self.errors |= unit_mismatches(sampled)
        sampled = {name: own for name, own in sampled.items() if name not in self.errors}
        try:
            return train(sampled)
        except Exception as error:
            self.errors = dict.fromkeys(self.pooled, cause(error)) | self.errors
            return None

    def _sample(self, names: Iterable[str], recipe: Recipe | None) -> dict[str, Sampled]:
        share = 1 / len(self.pooled)
        jobs = {name: partial(self.jobs[name].sample, recipe, share) for name in names}
        found = self._without_failures(self.dispatcher.at_once(jobs, "Reading samples"))
        return {name: own for name, own in found.items() if own}

    def _make_jobs(self, loaded: Mapping[str, steps.Inputs | InputError]) -> None:
        tests = Counter(truth_key(entry.test) for entry in self.config.scenes)
        config, recent = without_entries(self.config), RecentFiles()
        for name, entry in self.entries.items():
            try:
                own = loaded[name]
                if isinstance(own, InputError):
                    raise own
                shared = tests[truth_key(entry.test)] > 1
                inputs = replace(own, test_is_shared=shared, in_batch=self.is_batch)
                searched, registrations = self._with_items(entry), self._registrations[name]
                self.jobs[name] = SceneJob(entry, searched, inputs, config, recent, registrations)
            except Exception as error:
                if not self.is_batch:
                    raise
                self.errors[name] = cause(error)
        self.dispatcher.at_home |= {name for name, job in self.jobs.items() if job.holds_pixels}

    def _identify(self) -> dict[str, dict[str, Any]]:
        jobs = {name: partial(job.identify, self._known) for name, job in self.jobs.items()}
        identities = self.dispatcher.at_once(jobs, "Comparing files")
        for name, identity in identities.items():
            if self.dispatcher.team and not isinstance(identity, Failure):
                unseen = [path for path, own in identity["inputs"].items() if not own]
                if any(map(os.path.isfile, unseen)):  # only this machine has them
                    self.dispatcher.at_home.add(name)
                    identities[name] = self.dispatcher.here(jobs[name])
        return self._without_failures(identities)

    def _own_inputs(self, name: str) -> dict[str, Any]:
        """Give the fingerprints of what a scene reads, without the truth and models read for it."""
        inputs = self._identities[name]["inputs"]
        return {path: own for path, own in inputs.items() if path not in self._known.label_files}

    def _without_failures[Result](
        self, results: Mapping[str, Result | Failure]
    ) -> dict[str, Result]:
        """Note each failure against its scene, and keep the other results."""
        kept = {}
        for name, result in results.items():
            if isinstance(result, Failure):
                self.errors[name] = result.cause
            else:
                kept[name] = result
        return kept

    def _with_items(self, entry: SceneConfig) -> SceneConfig:
        """Search a scene's catalogue only once, so that its identity and its map have the same."""
        if not (entry.series and entry.series.catalog):
            return entry
        if entry.name not in self._searched:
            self._searched[entry.name] = searched(entry)
        return self._searched[entry.name]

    def _place(self, entry: SceneConfig, model: Model | None) -> Placement:
        recipe, registrations = steps.recipe_for(entry, model), self._registrations[entry.name]
        return open_entry(self._with_items(entry), recipe, self.compute, registrations).placement

    def _require_sound(self, name: str) -> None:
        if name in self.errors:
            raise LandclassError(self.errors[name])

    def _gather_pool(self) -> None:
        """List the sound scenes that share one model, and take the digest of their identities."""
        scopes = {name: self.entries[name].training for name in self.sound}
        pooled = [name for name, own in scopes.items() if own and own.scope == "batch"]
        self.pooled = dict.fromkeys(pooled if self.is_batch else [])
        members = [self._identities[name] for name in self.pooled]
        comparable = all(all(member["inputs"].values()) for member in members)
        self._pool_digest = digest(members) if comparable else UNKNOWN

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
        shared, names = set(_SHARED_BY_A_POOL), list(self.pooled)
        methods = [self.entries[name].model_dump(include=shared) for name in names]
        for name, method in zip(names, methods):
            differing = [key for key in _SHARED_BY_A_POOL if method[key] != methods[0][key]]
            if differing:
                raise InputError(
                    f"scenes '{names[0]}' and '{name}' differ in '{differing[0]}', but "
                    "'scope: batch' trains one model. Give them the same, or give one its own "
                    "'training'."
                )
