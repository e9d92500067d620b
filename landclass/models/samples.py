"""The samples of one scene: its labelled pixels, with their features."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from landclass._util.wording import LOSSES
from landclass.engine.compute import Compute
from landclass.errors import InputError, listing, plural
from landclass.features import FeatureScene, bands_used, pixel_planes
from landclass.geometry.placement import Placement
from landclass.legend import Label, Legend
from landclass.models.learner import Learner
from landclass.models.mismatch import origins_of
from landclass.models.table import Table, read_with_surroundings
from landclass.opening.reading import reading_of_whole
from landclass.scenes.probe import probe, values_at
from landclass.scenes.scene import Scene
from landclass.series.season import Season
from landclass.truth.pixels import MAX_RASTER_SAMPLES, LabelledPixels, label_pixels
from landclass.truth.reading import Truth
lazy from landclass.models.thinning import fewer
lazy from landclass.truth.products import product_pixels

_MOST_PROBED_VALUES = 2**22


@dataclass(frozen=True)
class Samples:
    """The usable labelled pixels of one scene, and all else that a model needs of it."""

    truth: Truth
    pixels: LabelledPixels
    table: Table
    #: A probe of the whole scene, and its units and sensors.
    probe: np.ndarray
    origins: list[dict[str, Any]]
    placement: Placement
    #: How far the features reach, in pixels.
    halo: int
    #: All labelled pixels, also those on nodata.
    drawn: LabelledPixels
    #: The periods, if the scene is a series.
    season: Season | None = None
    notes: tuple[str, ...] = ()


def of_each_row(look_up: Callable[[Label], int | None], truth: Truth) -> np.ndarray:
    """Give a number for each row's label, and look up each distinct label only once."""
    numbers = {label: look_up(label) for label in set(truth.labels)}
    return np.array([numbers[label] for label in truth.labels], int)


def locate_training(truth: Truth, legend: Legend, scene: Scene, erode: float = 0) -> LabelledPixels:
    """Find the pixels of a scene that the training data labels."""
    labels = of_each_row(legend.position, truth)
    if truth.product:
        return product_pixels(truth, labels, len(legend), erode)
    placed = truth.placed_on(scene.placement)
    most = MAX_RASTER_SAMPLES if truth.is_raster else None
    return label_pixels(placed, labels, len(legend), scene.placement, erode=erode, most=most)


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
        if guilty.any()
        else f"a feature is undefined, as by x / 0, at its {plural(len(own), 'pixel')}"
    )


def loss_notes(role: str, pixels: LabelledPixels, names: Sequence[str]) -> list[str]:
    """Say how many training or test pixels of each class were left out, and why."""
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
    """Read the features at the labelled pixels, and leave out those that are invalid.

    If `required`, a class of the truth that is left with no pixel is an error. `share` is this
    scene's part in a pool of scenes.
    """
    legend, compute = learner.legend, learner.compute
    drawn, near, notes = pixels, None, tuple[str, ...]()
    if learner.needs_surroundings:
        if share == 1:
            pixels, notes = fewer(pixels)
        seed = getattr(learner.classifier, "seed", 0)
        values, near = read_with_surroundings(scene, pixels, seed, share, compute)
    else:
        values = values_at(scene, pixels.row, pixels.column, compute)
    valid = ~np.isnan(values).any(axis=1)
    values, usable = values[valid], pixels.only(valid, "nodata")
    if required and len(empty := np.setdiff1d(legend.positions(set(truth.labels)), usable.label)):
        reasons = (
            f"class '{legend.names[at]}' has no usable pixel: "
            f"{_why_empty(at, scene, pixels, compute)}"
            for at in empty[:5]
        )
        raise InputError(f"{truth.name}: {'; '.join(reasons)}. {ignore_advice(legend, empty)}")
    part = of_each_row(legend.part, truth)[usable.feature]
    place = np.column_stack([usable.row, usable.column])
    table = Table(scene.bands, values, usable.label, part, usable.unit, place, near)
    planes = pixel_planes(scene.asked)
    seen = probe(scene, planes, compute, pixels=min(2**16, _MOST_PROBED_VALUES // len(planes)))
    seen = seen[:: round(1 / share)].copy()
    origins = origins_of(scene)
    season = reading_of_whole(scene.info.readings).season
    placement = scene.placement
    return Samples(truth, usable, table, seen, origins, placement, scene.halo, drawn, season, notes)


def ignore_advice(legend: Legend, positions: np.ndarray) -> str:
    """Tell the user what to do about classes that have no usable pixel."""
    parts = [legend.classes[at].parts or [legend.names[at]] for at in positions]
    labels = [str(label) for own in parts for label in own]
    # A comma or a colon in a bare label would mean something else in YAML.
    words = [text if text.isalnum() else json.dumps(text, ensure_ascii=False) for text in labels]
    return (
        f"Add training data for it, or leave it out with 'ignore: [{', '.join(words)}]' under "
        "'training'."
    )
