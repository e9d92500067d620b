"""From truth to samples, and from the samples of one scene or many to a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from landclass._util.json_values import to_json
from landclass._util.wording import LOSSES
from landclass.classifiers import Auto
from landclass.config.schema import ClassConfig, TruthConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError, choices, concerning, listing, plural
from landclass.features import FeatureScene, bands_used
from landclass.geometry.placement import Placement
from landclass.legend import ClassSettings, Legend, as_label, label_key
from landclass.models.learner import Learner
from landclass.models.mismatch import MismatchTest, origins_of
from landclass.models.model import Model
from landclass.models.predictor import Predictor
from landclass.models.table import Surroundings, Table
from landclass.opening.sources import Recipe
from landclass.scenes.probe import probe, values_at
from landclass.scenes.scene import Scene
from landclass.truth.footprint import Footprint, Ground
from landclass.truth.pixels import LabelledPixels, label_pixels
from landclass.truth.reading import Truth, read_truth
from landclass.truth.units import linked, neighbouring_patches


@dataclass(frozen=True)
class Samples:
    """The usable labelled pixels of one scene, and all else that a model needs of it."""

    truth: Truth
    pixels: LabelledPixels
    table: Table
    #: A probe of the whole scene, and its units and sensors.
    seen: np.ndarray
    origins: list[dict[str, Any]]
    placement: Placement
    #: How far the features reach, in pixels.
    halo: int
    #: All labelled pixels, also those on nodata.
    drawn: LabelledPixels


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


def class_settings(
    classes: Mapping[str, ClassConfig], ignored: Sequence[str] = ()
) -> dict[str, ClassSettings]:
    skipped = set(map(label_key, ignored))
    return {
        name: ClassSettings(entry.code, entry.colour, tuple(map(as_label, entry.parts or ())))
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
    if (step := pixels.step.max(initial=1)) > 1:
        notes.append(
            f"The largest {role} polygons were thinned, to as little as one row and column in "
            f"{step}."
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
    place = np.column_stack([usable.row, usable.column])
    table = Table(scene.bands, values[valid], usable.label, part, usable.unit, place, near)
    seen = probe(scene, scene.bands, compute)
    seen = seen[:: round(1 / share)].copy()
    origins = origins_of(scene)
    return Samples(truth, usable, table, seen, origins, scene.placement, scene.halo, pixels)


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
        if len(every) == 1:
            self.table, self.patch = every[0].table, every[0].pixels.patch
        else:
            place, self.patch = _shared_places(every), _shared_patches(every)
            unit = _shared_units(every, place, self.patch)
            self.table = Table.joined([own.table for own in every], unit, place)

    @property
    def units_by_class(self) -> np.ndarray:
        first = np.unique(self.table.unit, return_index=True)[1]
        return np.bincount(self.table.label[first], minlength=len(self.learner.legend))

    @property
    def lost(self) -> dict[str, np.ndarray]:
        """How many labelled pixels of each class were left out, by cause."""
        lost: dict[str, np.ndarray] = {}
        for own in self.samples.values():
            for cause, counts in own.pixels.lost.items():
                lost[cause] = lost.get(cause, 0) + counts
        if len(self.samples) > 1:
            del lost["outside"]  # what lies beyond one scene of a pool is another's
        return lost

    @cached_property
    def grounds(self) -> list[Ground]:
        return [(own.pixels, own.placement) for own in self.samples.values()]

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
        training: dict[str, Any] = {
            "pixels": np.bincount(table.label, minlength=len(legend)).tolist(),
            "polygons": self.units_by_class.tolist(),
            "dropped": to_json(self.lost),
        }
        notes = [*dict.fromkeys(note for own in every for note in own.truth.notes)]
        if len(every) == 1:
            notes += loss_notes("training", every[0].pixels, legend.names)
        else:
            notes.append(
                f"Trained on {plural(len(table.label), 'pixel')} from {len(every)} scenes."
            )
            notes += _unused_notes(every)
        if unseen := [name for name, count in zip(legend.names, training["pixels"]) if not count]:
            notes.append(
                f"There are no training pixels of {listing(unseen)} here, so the map cannot show "
                "that."
            )
        notes += [*_choice_notes(predictor), *predictor.classifier.notes_]
        origins = [origin for own in every for origin in own.origins]
        likeness = MismatchTest.learn(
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
            Footprint.of([(own.drawn, own.placement) for own in every]),
        )

    @cached_property
    def _folds(self) -> list[tuple[np.ndarray, Predictor]]:
        halo = max(own.halo for own in self.samples.values())
        return self.learner.fit_folds(self.table, halo + self.learner.reach)

    def folds(self, name: str) -> list[tuple[np.ndarray, Predictor]]:
        """For each fold, the samples of one scene that it tests, and its predictor."""
        ends = dict(zip(self.samples, np.cumsum([len(s.pixels) for s in self.samples.values()])))
        start, end = ends[name] - len(self.samples[name].pixels), ends[name]
        return [(rows[(rows >= start) & (rows < end)] - start, fit) for rows, fit in self._folds]


def _shared_places(every: Sequence[Samples]) -> np.ndarray:
    """Give each pooled pixel's row and column on the first scene's grid, extended over all."""
    grid, places = every[0].placement, []
    for number, own in enumerate(every):
        if own.placement.crs is None or grid.crs is None:  # taken to lie apart from all others
            places.append(own.table.place + (number << 21))
        else:
            columns, rows = grid.pixels_under(own.placement, own.pixels.column, own.pixels.row)
            places.append(np.column_stack([rows, columns]))
    return np.vstack(places)


def _shared_patches(every: Sequence[Samples]) -> np.ndarray:
    """Give each pooled pixel's patch. A polygon is one, in however many scenes or files it is."""
    numbers: dict[tuple[bytes, int], int] = {}
    parts: dict[int, np.ndarray] = {}
    patches = []
    for own in every:
        if id(own.truth) not in parts:
            parts[id(own.truth)] = shapely.get_parts(own.truth.shapes)
        present, first, patch = np.unique(own.pixels.patch, return_index=True, return_inverse=True)
        outlines = shapely.to_wkb(shapely.normalize(parts[id(own.truth)][present]))
        keys = zip(outlines, own.pixels.label[first])
        patches.append(np.array([numbers.setdefault(key, len(numbers)) for key in keys])[patch])
    return np.concatenate(patches)


def _shared_units(every: Sequence[Samples], place: np.ndarray, patch: np.ndarray) -> np.ndarray:
    """Give each pooled pixel's unit: patches are joined within each scene, and across scenes."""
    label = np.concatenate([own.pixels.label for own in every])
    first, second = neighbouring_patches(place[:, 0], place[:, 1], label, patch)
    ends = np.cumsum([len(own.pixels) for own in every])
    leaders = []  # for each pixel, the first patch of its unit in its own scene
    for own, patches in zip(every, np.split(patch, ends)):
        _, start, unit = np.unique(own.pixels.unit, return_index=True, return_inverse=True)
        leaders.append(patches[start][unit])
    return linked(np.r_[first, patch], np.r_[second, *leaders], patch.max() + 1)[patch]


def _unused_notes(every: Sequence[Samples]) -> list[str]:
    """Count the features of which no scene of a pool has a usable pixel."""
    unused = {id(own.truth): np.ones(len(own.truth.labels), bool) for own in every}
    for own in every:
        unused[id(own.truth)][own.pixels.feature] = False
    count = sum(int(features.sum()) for features in unused.values())
    if not count:
        return []
    return [f"Left out {plural(count, 'training feature')} with no usable pixel in any scene."]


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
