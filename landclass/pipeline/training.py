"""From truth to samples, and from samples to a model."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from landclass.classifiers import Classifier, MaximumLikelihood
from landclass.compute import Compute
from landclass.config.schema import ClassConfig, TruthConfig
from landclass.errors import InputError, choices, concerning, listing, plural
from landclass.features import FeatureScene, bands_used
from landclass.legend import Legend, Wish, label_key
from landclass.pipeline.likeness import Likeness, origins_of
from landclass.pipeline.model import Model
from landclass.pipeline.sources import Recipe
from landclass.scenes.probe import probe, values_at
from landclass.scenes.scene import Scene
from landclass.truth.pixels import LabelledPixels, label_pixels
from landclass.truth.reading import Truth, as_label, read_truth
from landclass.wording import LOSSES


@dataclass(frozen=True)
class Samples:
    """The usable labelled pixels of one scene, with their (pixels, features) values."""

    scene: FeatureScene
    truth: Truth
    pixels: LabelledPixels
    values: np.ndarray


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


def make_legend(
    truths: Sequence[Truth], classes: Mapping[str, ClassConfig], ignored: Sequence[str] = ()
) -> Legend:
    skipped = set(map(label_key, ignored))
    wishes = {
        name: Wish(entry.code, entry.colour)
        for name, entry in classes.items()
        if not {label_key(name), str(entry.code)} & skipped
    }
    with concerning(truths[0].name):
        return Legend.from_labels([label for truth in truths for label in truth.labels], wishes)


def locate_training(truth: Truth, legend: Legend, scene: Scene, erode: float = 0) -> LabelledPixels:
    labels = np.array([legend.position(label) for label in truth.labels])
    return label_pixels(truth, labels, len(legend), scene.placement, erode=erode)


def take_samples(
    scene: FeatureScene,
    truth: Truth,
    pixels: LabelledPixels,
    legend: Legend,
    compute: Compute,
    every_class: bool = True,
) -> Samples:
    """With `every_class`, a class that is left with no pixel is an error."""
    values = values_at(scene, pixels.row, pixels.column, compute)
    valid = ~np.isnan(values).any(axis=1)
    usable = pixels.only(valid, "nodata")
    if every_class and not usable.counts().all():
        empty = np.flatnonzero(usable.counts() == 0)
        reasons = (
            f"class '{legend.names[at]}' has no usable pixel: "
            f"{_why_empty(at, scene, pixels, compute)}"
            for at in empty[:5]
        )
        raise InputError(
            f"{truth.name}: {'; '.join(reasons)}. Add training data for it, or leave it out with "
            f"'ignore: [{listing(legend.names[at] for at in empty)}]' under 'training'."
        )
    return Samples(scene, truth, usable, values[valid])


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


def fit_classifier(
    template: Classifier | None,
    values: np.ndarray,
    labels: np.ndarray,
    legend: Legend,
    features: Sequence[str],
) -> Classifier:
    """A fitted copy of `template`, whose classes are legend positions."""
    classifier = copy.copy(template or MaximumLikelihood())
    names = [legend.names[at] for at in np.unique(labels)]
    if isinstance(priors := getattr(classifier, "priors", None), dict):
        known = {key: legend.position(as_label(key)) for key in priors}
        named = {
            key if known[key] is None else legend.names[known[key] or 0]: share
            for key, share in priors.items()
        }
        absent = set(legend.names) - set(names)
        classifier.priors = {name: share for name, share in named.items() if name not in absent}  # type: ignore[attr-defined]
    return classifier.fit(values, labels, names=names, features=features)


def fit_model(
    samples: Samples, legend: Legend, template: Classifier | None, recipe: Recipe, compute: Compute
) -> Model:
    pixels, scene = samples.pixels, samples.scene
    with concerning(samples.truth.name):
        classifier = fit_classifier(
            template, samples.values, pixels.label, legend, samples.scene.bands
        )
    training: dict[str, Any] = {
        "pixels": pixels.counts().tolist(),
        "polygons": pixels.units().tolist(),
        "dropped": {cause: counts.tolist() for cause, counts in pixels.lost.items()},
    }
    notes = [
        *samples.truth.notes,
        *loss_notes("training", pixels, legend.names),
        *classifier.notes_,
    ]
    likeness = Likeness.learn(
        samples.values, pixels.label, probe(scene, scene.bands, compute), origins_of(scene)
    )
    return Model(
        legend, classifier.classes_.tolist(), recipe, classifier, likeness, training, notes
    )
