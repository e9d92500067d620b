"""Keeping test data independent of what a model was trained on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from landclass.engine.compute import Compute
from landclass.errors import InputError, NoPixels
from landclass.geometry.placement import Placement
from landclass.maps.class_map import ClassMap
from landclass.truth.footprint import Ground, beyond_chance
from landclass.truth.pixels import LabelledPixels
from landclass.truth.reading import Truth
from landclass.truth.units import POINT_LIKE_PIXELS
lazy from landclass.models.folds import within_reach

_MARGIN = 1.5  # for training pixels whose label is not that of the point on them
_SEPARATE = "Give separate polygons or points to test on."
_TRAINED_SAMPLE = (
    "this probability sample was also used for training, so it would flatter the map. Take its "
    "points out of 'training' and map again, or draw and label a new sample with `landclass sample "
    "--seed` and another seed."
)


class WithinReach(NoPixels):
    """All test pixels lie so near the training pixels that the model reaches them."""


class Trained(NamedTuple):
    """The training pixels of every scene behind a model, and how far the model reaches."""

    grounds: Sequence[Ground]
    reach: int


def independent(
    truth: Truth,
    pixels: LabelledPixels,
    class_map: ClassMap,
    trained: Trained | None,
    buffer: float | None,
    probability_sample: bool,
    compute: Compute,
) -> LabelledPixels:
    """Leave out the test pixels on or near training ground, or refuse the test data.

    A probability sample keeps all of its points, since those that fall on training ground by
    chance stand for a part of the map too. It is refused if more do than chance allows.

    Parameters
    ----------
    pixels
        The pixels of `truth` on the map's grid.
    trained
        The training pixels, where they are at hand. The map's footprints stand in for the rest.
    buffer
        How many pixels to keep from training pixels, in place of the model's reach.
    """
    if not len(pixels):
        return pixels
    placement = class_map.placement
    if trained is None and buffer:
        raise InputError(
            "'buffer' needs the training pixels, which a saved model or a map does not hold. "
            "Remove it, or give 'training' in the config."
        )
    if trained is not None and probability_sample:
        _require_chance_overlap(truth, pixels, class_map, trained, compute)
    elif trained is not None:
        pixels = _away_from(pixels, placement, trained, trained.reach if buffer is None else buffer)
    if trained is not None and len(class_map.footprints) <= 1:
        return pixels

    for footprint in class_map.footprints:
        same, overlapping = footprint.recognise(pixels, placement)
        if probability_sample and (same.any() or overlapping):
            raise InputError(_TRAINED_SAMPLE)
        if same.all():
            raise InputError(f"every test pixel was also trained on. {_SEPARATE}")
        if overlapping:
            raise InputError(f"much of it lies on the ground that was trained on. {_SEPARATE}")
        pixels = pixels.only(~same, "trained")
    return pixels


def _away_from(
    pixels: LabelledPixels, placement: Placement, trained: Trained, buffer: float
) -> LabelledPixels:
    on, near = np.zeros((2, len(pixels)), bool)
    for ground, places in _places_on_grounds(pixels, placement, trained, buffer):
        for some in pixels.batches():
            on[some] |= _on_trained(places[some], ground)
        if buffer:
            near |= within_reach(places, np.column_stack([ground.row, ground.column]), buffer)
    if on.all():
        raise InputError(
            "every test pixel was also trained on. Give separate polygons as 'test', or remove "
            "'test' to cross-validate."
        )
    if (on | near).all():
        raise WithinReach(
            f"every test pixel lies within {buffer:g} pixels of a training pixel. Draw test data "
            "farther away, or lower 'buffer' under 'test'."
        )
    pixels = pixels.only(~on, "trained")
    return pixels.only(~near[~on], "buffer") if buffer else pixels


def _places_on_grounds(
    pixels: LabelledPixels, placement: Placement, trained: Trained, margin: float = 0
) -> list[tuple[LabelledPixels, np.ndarray]]:
    """Pair the training pixels of each nearby scene with the test's (n, 2) places on its grid."""
    outline = placement.to_map(*placement.grid.outline(8))
    found = []
    for ground, scene in trained.grounds:
        if (scene.crs is None) != (placement.crs is None) or not len(ground):
            continue
        columns, rows = scene.to_pixel(*outline, placement.crs)
        height, width = scene.grid.shape
        gap = max(-rows.max(), rows.min() - height, -columns.max(), columns.min() - width)
        if gap > margin + 1:  # most scenes of a large pool
            continue
        places = np.empty((len(pixels), 2), int)
        for some in pixels.batches():
            columns, rows = scene.pixels_under(placement, pixels.column[some], pixels.row[some])
            places[some] = np.column_stack([rows, columns])
        found.append((ground, places))
    return found


def _on_trained(places: np.ndarray, ground: LabelledPixels) -> np.ndarray:
    """Tell which places were trained on, or lie between the pixels of a thinned polygon."""
    on = np.zeros(len(places), bool)
    for step in np.unique(ground.step).tolist():
        own = ground.step == step
        cells = (ground.row[own] // step << 32) + ground.column[own] // step
        wanted = (places[:, 0] // step << 32) + places[:, 1] // step
        cells.sort()  # sorting only these is quicker than `np.isin`
        on |= cells[np.searchsorted(cells, wanted).clip(max=len(cells) - 1)] == wanted
    return on


def _require_chance_overlap(
    truth: Truth, points: LabelledPixels, class_map: ClassMap, trained: Trained, compute: Compute
) -> None:
    """Refuse a sample that lies on training pixels more often than a random draw would.

    A point's chance is at most the training pixels of one class over the pixels of its stratum.
    Training points are also tried alone, since the chance hits on polygons would drown theirs.
    """
    placement = class_map.placement
    if "stratum_px" in truth.table.columns:
        strata = truth.table["stratum_px"].fillna(np.inf).to_numpy(float)[points.feature]
    else:
        mapped = class_map.positions_at(points.row, points.column, compute)
        strata = class_map.coverage(compute).pixels[mapped]
    for ground, places in _places_on_grounds(points, placement, trained):
        point_like = np.bincount(ground.patch)[ground.patch] <= POINT_LIKE_PIXELS
        for part in ground, ground.only(point_like):
            by_class = np.bincount(part.label, part.weight, max(part.classes, points.classes))
            training = by_class[points.label] if part.classes > 1 else by_class[0]
            chance = np.minimum(_MARGIN * training / np.maximum(strata, 1), 1).mean()
            if beyond_chance(_on_trained(places, part).sum(), len(points), chance):
                raise InputError(_TRAINED_SAMPLE)
