"""Which pixels the truth labels: those whose centre lies in a polygon, or that hold a point."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import shapely

from landclass.errors import concerning
from landclass.geometry.placement import Placement
from landclass.grid import Window
from landclass.truth.burning import centres_inside
from landclass.truth.reading import Truth, as_shapes
from landclass.truth.shapes import bounds_after, no_overlap, single_parts, to_pixels
from landclass.truth.units import linked, neighbouring_patches

#: Beyond this many pixels in all, the largest polygons are read on a coarser lattice.
MAX_PIXELS = 4_000_000
#: The same for a label raster that is trained on, which labels millions with no effort.
MAX_RASTER_SAMPLES = 1_000_000

_BATCH = 1_000_000
_PER_PIXEL = "row", "column", "label", "feature", "patch", "unit", "step"


@dataclass(frozen=True)
class LabelledPixels:
    """The pixels that some truth labels, in row order. Every array has one entry a pixel.

    Attributes
    ----------
    row, column
        The pixel's place on the grid.
    label
        Its class, as a position in the legend.
    feature
        The position of its row in the truth.
    patch
        The position of its polygon or point among the parts of all features.
    unit
        Its group of neighbouring patches: the least that may be treated as independent.
    step
        1, or more if only one row and column in so many of its large patch was read.
    classes
        The number of classes.
    lost
        How many pixels of each class were left out, by cause.
    """

    row: np.ndarray
    column: np.ndarray
    label: np.ndarray
    feature: np.ndarray
    patch: np.ndarray
    unit: np.ndarray
    step: np.ndarray
    classes: int
    lost: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.row)

    @property
    def weight(self) -> np.ndarray:
        """How many pixels of the grid each one stands for."""
        return self.step.astype(int) ** 2

    def counts(self) -> np.ndarray:
        """Count the pixels of each class."""
        return np.bincount(self.label, minlength=self.classes)

    def batches(self) -> list[slice]:
        """Cut the pixels into runs, for work that takes much memory for each."""
        return [slice(start, start + _BATCH) for start in range(0, len(self), _BATCH)]

    def only(self, keep: np.ndarray, cause: str | None = None) -> LabelledPixels:
        """Keep some pixels. With a `cause`, the others are counted as lost to it."""
        kept = self  # millions of pixels are not copied for nothing
        if keep.dtype != bool or not keep.all():
            kept = replace(self, **{name: getattr(self, name)[keep] for name in _PER_PIXEL})
        if cause is None:
            return kept
        lost = self.lost.get(cause, 0) + self.counts() - kept.counts()
        return replace(kept, lost=self.lost | {cause: lost})


@dataclass(frozen=True)
class _Patches:
    """The separate polygons and points of a truth, in pixel coordinates."""

    #: The polygons, and the (points, 2) columns and rows, each in the order of the patches.
    polygons: np.ndarray
    points: np.ndarray
    is_point: np.ndarray
    feature: np.ndarray
    label: np.ndarray


def label_pixels(
    truth: Truth,
    labels: np.ndarray,
    classes: int,
    placement: Placement,
    *,
    every_point: bool = False,
    erode: float = 0,
    most: int | None = None,
) -> LabelledPixels:
    """Find the pixels of a grid that the truth labels.

    A pixel claimed by two classes is dropped, and one claimed twice by a class counts once.

    Parameters
    ----------
    truth
        The labelled polygons and points, in any coordinate system.
    labels : (shapes,) int array
        The class of each shape, as a position in the legend.
    classes
        The number of classes.
    placement
        The grid, and where it lies.
    every_point
        Whether each point is an observation of its own, even if it shares its pixel.
    erode
        How many pixels to strip from the edges of polygons.
    most
        How many pixels the polygons may give in all, if not `MAX_PIXELS`.
    """
    whole = placement.grid.window
    patches = _patches_on(truth, labels, placement)
    is_polygon, count = ~patches.is_point, len(patches.label)
    areas = np.zeros(count)
    inside = shapely.clip_by_rect(patches.polygons, 0, 0, whole.right, whole.bottom)
    areas[is_polygon] = shapely.area(inside)
    steps = lattice_steps(areas, most or MAX_PIXELS)
    pixels = _claims(patches, steps, classes, whole)

    beyond = (np.bincount(pixels.patch, minlength=count) == 0).astype(float)
    beyond[is_polygon] = shapely.area(patches.polygons) - areas[is_polygon]
    lost = {"outside": np.bincount(patches.label, beyond, classes).round().astype(int)}
    if erode:
        before = pixels.counts()
        inner = shapely.buffer(patches.polygons, -erode, join_style="mitre")
        pixels = _claims(replace(patches, polygons=inner), steps, classes, whole)
        lost["eroded"] = before - pixels.counts()

    pixels = _in_units(replace(pixels, lost=lost), count)
    place = pixels.row * whole.right + pixels.column
    if every_point:
        own_place = -1 - np.arange(len(place))  # negative, so that no pixel shares it
        place = np.where(patches.is_point[pixels.patch], own_place, place)
    return _without_overlaps(pixels, place)


def _patches_on(truth: Truth, labels: np.ndarray, placement: Placement) -> _Patches:
    """Bring the truth's parts onto a grid, or raise `NoPixels` if none touches it."""
    height, width = placement.grid.shape
    parts, feature = single_parts(truth.geometry)
    is_point = truth.is_point[feature]
    place = partial(to_pixels, crs=truth.crs, placement=placement)
    with concerning(truth.name):
        polygons = place(as_shapes(parts[~is_point]))
        points = bounds_after(place, parts[is_point])[:, :2].copy()
        has_point = ((points >= 0) & (points <= (width, height))).all(axis=1).any()
        if not (has_point or shapely.intersects(shapely.box(0, 0, width, height), polygons).any()):
            raise no_overlap(truth.shapes, truth.crs, placement)
    return _Patches(polygons, points, is_point, feature, labels[feature])


def lattice_steps(areas: np.ndarray, total: int) -> np.ndarray:
    """Choose each patch's step, so that all fit in `total` pixels and small ones stay whole."""
    if areas.sum() <= total:
        return np.ones(len(areas), np.int32)
    ascending = np.sort(areas)
    smaller = np.cumsum(ascending) - ascending
    # What each remaining patch may have, if all the smaller ones are kept whole
    allowances = (total - smaller) / np.arange(len(areas), 0, -1)
    most = allowances[np.argmax(ascending > allowances)]
    return np.maximum(np.ceil(np.sqrt(areas / most)), 1).astype(np.int32)


def _claims(patches: _Patches, steps: np.ndarray, classes: int, whole: Window) -> LabelledPixels:
    """List each patch's pixels, sorted by place and then by class."""
    points = patches.points
    on_grid = ((points >= 0) & (points < (whole.right, whole.bottom))).all(axis=1)
    columns, rows = points[on_grid].astype(int).T
    found = [(rows, columns, np.flatnonzero(patches.is_point)[on_grid])]

    has_area = shapely.area(patches.polygons) > 0
    polygons, numbers = patches.polygons[has_area], np.flatnonzero(~patches.is_point)[has_area]
    for step in np.unique(steps[numbers]).tolist():
        own = np.flatnonzero(steps[numbers] == step)
        for rows, columns, owner in centres_inside(polygons[own], whole, step):
            found.append((rows, columns, numbers[own[owner]]))

    row, column, patch = map(np.concatenate, zip(*found))
    found.clear()
    place = row * whole.right + column
    order = np.argsort(place * classes + patches.label[patch], kind="stable")
    row, column, patch = row[order], column[order], patch[order].astype(np.int32)
    return LabelledPixels(
        row=row,
        column=column,
        label=patches.label[patch],
        feature=patches.feature.astype(np.int32)[patch],
        patch=patch,
        unit=patch,
        step=steps[patch],
        classes=classes,
    )


def _in_units(pixels: LabelledPixels, patches: int) -> LabelledPixels:
    """Join neighbouring patches into units."""
    pairs = neighbouring_patches(pixels.row, pixels.column, pixels.label, pixels.patch)
    groups = linked(*pairs, patches)[pixels.patch]
    # Numbered by first pixel, so that the order of the file's rows changes nothing.
    _, first, unit = np.unique(groups, return_index=True, return_inverse=True)
    rank = np.argsort(np.argsort(first))
    return replace(pixels, unit=rank.astype(np.int32)[unit])


def _without_overlaps(pixels: LabelledPixels, place: np.ndarray) -> LabelledPixels:
    """Keep one pixel for each place that one class claims, and none if two do."""
    again = np.flatnonzero(place[1:] == place[:-1]) + 1
    same_class = pixels.label[again] == pixels.label[again - 1]
    once = np.ones(len(place), bool)
    once[again[same_class]] = False
    disputed = np.isin(place[once], place[again[~same_class]])
    return pixels.only(once).only(~disputed, "overlap")
