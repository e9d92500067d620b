"""From truth to samples, and from the samples of one scene or many to a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from landclass.accuracy.assessment import plain
from landclass.classifiers import Auto
from landclass.compute import Compute
from landclass.config.schema import ClassConfig, TruthConfig
from landclass.errors import InputError, choices, concerning, listing, plural
from landclass.features import FeatureScene, bands_used
from landclass.learning.learner import Learner
from landclass.learning.predictor import Predictor
from landclass.learning.table import Surroundings, Table
from landclass.legend import Legend, Wish, as_label, label_key
from landclass.pipeline.likeness import Likeness, origins_of
from landclass.pipeline.model import Model
from landclass.pipeline.sources import Recipe
from landclass.scenes.probe import probe, values_at
from landclass.scenes.scene import Scene
from landclass.truth.pixels import LabelledPixels, label_pixels, linked
from landclass.truth.reading import Truth, read_truth
from landclass.wording import LOSSES


@dataclass(frozen=True)
class Samples:
    """The usable labelled pixels of one scene, and all else that a model needs of it."""

    truth: Truth
    pixels: LabelledPixels
    table: Table
    #: A probe of the whole scene, and its units and sensors.
    seen: np.ndarray
    origins: list[dict[str, Any]]


def load_truth(
    config: TruthConfig,
    ignore: Sequence[str] = (),
    classes: Mapping[str, ClassConfig] | None = None,
) -> Truth:
    """`ignore` applies unless the config has its own list; either may use names from `classes`."""
    truth = read_truth(config.path, config.field, config.layer, config.crs)
    codes = {
        label_key(name): entry.code
        for name, entry in (classes or {}).items()
        if entry.code is not None
    }
    present = {label_key(label) for label in truth.labels}
    for name in config.ignore or ():
        if not {label_key(as_label(name)), str(codes.get(label_key(name)))} & present:
            raise InputError(
                f"{truth.name}: 'ignore' lists '{name}', which is no label. "
                f"{choices(name, sorted(set(map(str, truth.labels))))}"
            )
    names = ignore if config.ignore is None else config.ignore
    truth = truth.without([*names, *(codes[key] for key in map(label_key, names) if key in codes)])
    if not truth.labels:
        raise InputError(f"{truth.name}: every feature is ignored. Shorten 'ignore'.")
    return truth


def wishes_of(classes: Mapping[str, ClassConfig], ignored: Sequence[str] = ()) -> dict[str, Wish]:
    skipped = set(map(label_key, ignored))
    return {
        name: Wish(entry.code, entry.colour, tuple(map(as_label, entry.parts or ())))
        for name, entry in classes.items()
        if not {label_key(name), str(entry.code)} & skipped
    }


def locate_training(truth: Truth, legend: Legend, scene: Scene, erode: float = 0) -> LabelledPixels:
    return label_pixels(
        truth, legend.positions(truth.labels), len(legend), scene.placement, erode=erode
    )


def _why_empty(position: int, scene: FeatureScene, pixels: LabelledPixels, compute: Compute) -> str:
    own = pixels.only(pixels.label == position)
    if not len(own):
        causes = [LOSSES[cause][1] for cause, counts in pixels.lost.items() if counts[position]]
        return (
            f"its pixels are all {' or '.join(causes)}"
            if causes
            else "its polygons cover no pixel centre in the scene"
        )
    bands = bands_used(list(scene.features.values()))
    missing = np.isnan(values_at(scene.source, own.row, own.column, compute, bands))
    guilty = missing.all(axis=0) if missing.all(axis=0).any() else missing.any(axis=0)
    return (
        f"its {plural(len(own), 'pixel')} are nodata or masked in band "
        f"{listing(np.array(bands)[guilty])}"
    )


def loss_notes(role: str, pixels: LabelledPixels, names: Sequence[str]) -> list[str]:
    notes = []
    for cause, counts in pixels.lost.items():
        if counts.any():
            by_class = listing(
                (f"{name} {count:,}" for name, count in zip(names, counts) if count), 8
            )
            notes.append(
                f"Left out {plural(int(counts.sum()), role + ' pixel')} {LOSSES[cause][1]} "
                f"({by_class})."
            )
    if pixels.step > 1:
        notes.append(
            f"The {role} polygons are very large, so one row and column in {pixels.step} was used."
        )
    return notes


def take_samples(
    scene: FeatureScene,
    truth: Truth,
    pixels: LabelledPixels,
    learner: Learner,
    required: bool = True,
    share: float = 1,
) -> Samples:
    """If `required`, a class of the truth that is left with no pixel is an error.

    `share` is this scene's part in a pool of scenes.
    """
    legend, compute = learner.legend, learner.compute
    values = values_at(scene, pixels.row, pixels.column, compute)
    valid = ~np.isnan(values).any(axis=1)
    usable = pixels.only(valid, "nodata")
    if required and len(empty := np.setdiff1d(legend.positions(truth.labels), usable.label)):
        reasons = (
            f"class '{legend.names[at]}' has no usable pixel: "
            f"{_why_empty(at, scene, pixels, compute)}"
            for at in empty[:5]
        )
        raise InputError(f"{truth.name}: {'; '.join(reasons)}. {_ignore_advice(legend, empty)}")
    near = None
    if isinstance(learner.classifier, Auto):
        near = Surroundings.read(scene, usable, learner.classifier.seed, share, compute)
    part = np.array([legend.part(label) for label in truth.labels])[usable.feature]
    table = Table(scene.bands, values[valid], usable.label, part, usable.unit, near)
    seen = probe(scene, scene.bands, compute)
    return Samples(truth, usable, table, seen[:: round(1 / share)].copy(), origins_of(scene))


def _ignore_advice(legend: Legend, positions: np.ndarray) -> str:
    labels = (label for at in positions for label in legend.classes[at].parts or [legend.names[at]])
    return (
        f"Add training data for it, or leave it out with 'ignore: [{listing(labels)}]' under "
        "'training'."
    )


class Training:
    """What is learned from the samples of some scenes, by name: a model, and its folds."""

    def __init__(self, samples: Mapping[str, Samples], learner: Learner, recipe: Recipe) -> None:
        self.samples, self.learner, self.recipe = samples, learner, recipe
        every = list(samples.values())
        self.table = (
            every[0].table
            if len(every) == 1
            else Table.joined([own.table for own in every], _shared_units(every))
        )

    def require_classes(self) -> None:
        """Refuse a class that has no usable pixel in any of the scenes."""
        legend, every = self.learner.legend, list(self.samples.values())
        labels = {label for own in every for label in own.truth.labels}
        if len(empty := np.setdiff1d(legend.positions(labels), self.table.label)):
            raise InputError(
                f"{every[0].truth.name}: no scene has a usable pixel of "
                f"{listing(legend.names[at] for at in empty)}. {_ignore_advice(legend, empty)}"
            )

    @cached_property
    def model(self) -> Model:
        every, legend, table = list(self.samples.values()), self.learner.legend, self.table
        with concerning(every[0].truth.name):
            predictor = self.learner.fit(table)
        lost = [own.pixels.lost for own in every]
        dropped = {
            cause: sum(counts.get(cause, 0) for counts in lost)
            for cause in LOSSES
            if any(cause in counts for counts in lost)
        }
        first = np.unique(table.unit, return_index=True)[1]
        training: dict[str, Any] = {
            "pixels": np.bincount(table.label, minlength=len(legend)).tolist(),
            "polygons": np.bincount(table.label[first], minlength=len(legend)).tolist(),
            "dropped": plain(dropped),
        }
        notes = [*dict.fromkeys(note for own in every for note in own.truth.notes)]
        if len(every) == 1:
            notes += loss_notes("training", every[0].pixels, legend.names)
        else:
            notes.append(
                f"Trained on {plural(len(table.label), 'pixel')} from {len(every)} scenes."
            )
        if unseen := [name for name, count in zip(legend.names, training["pixels"]) if not count]:
            notes.append(
                f"There are no training pixels of {listing(unseen)} here, so the map cannot show "
                "that."
            )
        notes += [*_choice_notes(predictor), *predictor.classifier.notes_]
        origins = [origin for own in every for origin in own.origins]
        likeness = Likeness.learn(
            table.values, table.label, np.vstack([own.seen for own in every]), origins
        )
        return Model(
            legend,
            predictor.classifier.classes_.tolist(),
            self.recipe,
            predictor,
            likeness,
            training,
            notes,
        )

    @cached_property
    def _folds(self) -> tuple[np.ndarray, dict[int, Predictor]]:
        return self.learner.fit_folds(self.table)

    def folds(self, name: str) -> tuple[np.ndarray, dict[int, Predictor]]:
        """The fold of each of a scene's samples, and each fold's predictor."""
        ends = np.cumsum([len(own.pixels) for own in self.samples.values()])
        return dict(zip(self.samples, np.split(self._folds[0], ends)))[name], self._folds[1]


def _shared_units(every: Sequence[Samples]) -> np.ndarray:
    """Each pooled pixel's unit. A polygon is one unit, in however many scenes or files it is."""
    shapes: dict[tuple[bytes, int], int] = {}
    first, second, units, start = [], [], [], sum(len(own.truth.labels) for own in every)
    for own in every:
        pixels = own.pixels
        present, at = np.unique(pixels.feature, return_index=True)
        keys = zip(shapely.to_wkb(shapely.normalize(own.truth.shapes[present])), pixels.label[at])
        first += [shapes.setdefault(key, len(shapes)) for key in keys]
        second += (start + pixels.unit[at]).tolist()
        units.append(start + pixels.unit)
        start += int(pixels.unit.max(initial=-1)) + 1
    return linked(np.array(first, int), np.array(second, int), start)[np.concatenate(units)]


def _choice_notes(predictor: Predictor) -> list[str]:
    if predictor.selection is None:
        return []
    if not predictor.selection["candidates"]:
        return [
            "With one polygon a class, 'auto' had nothing to choose by and kept the textbook rule."
        ]
    chosen = ", ".join(
        f"{key}: {value or 0}" for key, value in predictor.selection["chosen"].items()
    )
    return [
        f"'auto' chose {chosen}, among {predictor.selection['candidates']} settings, on held-out "
        "training polygons."
    ]
