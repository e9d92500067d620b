"""Which pixels the truth labels: those whose centre lies in a polygon, or that hold a point."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from landclass.errors import concerning
from landclass.geometry.placement import Placement
from landclass.grid import Window
from landclass.truth.burning import centres_inside
from landclass.truth.reading import Truth
from landclass.truth.shapes import no_overlap, to_pixels

#: Beyond this, polygons are read on a coarser lattice of pixels.
MAX_PIXELS = 4_000_000


@dataclass(frozen=True)
class LabelledPixels:
    """One entry a pixel, in row order. `lost` counts, by cause and class, what was left out.

    `feature` is the position in the truth. Overlapping features of one class share a `unit`,
    which is the smallest thing that a fold or a confidence interval may treat as independent.
    """

    row: np.ndarray
    column: np.ndarray
    label: np.ndarray
    feature: np.ndarray
    unit: np.ndarray
    classes: int
    lost: dict[str, np.ndarray] = field(default_factory=dict)
    step: int = 1

    def __len__(self) -> int:
        return len(self.row)

    def counts(self) -> np.ndarray:
        return np.bincount(self.label, minlength=self.classes)

    def units(self) -> np.ndarray:
        """How many units each class has."""
        _, first = np.unique(self.unit, return_index=True)
        return np.bincount(self.label[first], minlength=self.classes)

    def only(self, keep: np.ndarray, cause: str | None = None) -> "LabelledPixels":
        arrays = {
            name: getattr(self, name)[keep]
            for name in ("row", "column", "label", "feature", "unit")
        }
        kept = replace(self, **arrays)
        return (
            replace(kept, lost=self.lost | {cause: self.counts() - kept.counts()})
            if cause
            else kept
        )


def label_pixels(
    truth: Truth,
    labels: np.ndarray,
    classes: int,
    placement: Placement,
    *,
    every_point: bool = False,
    erode: float = 0,
) -> LabelledPixels:
    """`labels` gives each feature's class position.

    A pixel claimed by two classes is dropped, and one claimed twice by a class counts once,
    except that with `every_point` each point is an observation of its own.
    """
    with concerning(truth.name):
        shapes = to_pixels(truth.shapes, truth.crs, placement)
        whole = placement.grid.window
        frame = shapely.box(0, 0, whole.right, whole.bottom)
        if not shapely.intersects(frame, shapes).any():
            raise no_overlap(truth.shapes, truth.crs, placement)
    is_point = truth.is_point
    inside = shapely.area(shapely.clip_by_rect(shapes, *frame.bounds))
    step = max(math.ceil(math.sqrt(inside.sum() / MAX_PIXELS)), 1)
    pixels = _claims(shapes, is_point, labels, classes, whole, step)
    beyond = np.where(
        is_point, ~np.isin(np.arange(len(shapes)), pixels.feature), shapely.area(shapes) - inside
    )
    lost = {"outside": np.bincount(labels, beyond, classes).round().astype(int)}
    if erode:
        before = pixels.counts()
        shapes = np.where(is_point, shapes, shapely.buffer(shapes, -erode, join_style="mitre"))
        pixels = _claims(shapes, is_point, labels, classes, whole, step)
        lost["eroded"] = before - pixels.counts()
    key = pixels.row * whole.right + pixels.column
    if every_point:
        key = np.where(is_point[pixels.feature], -1 - np.arange(len(key)), key)
    return _resolve_overlaps(replace(pixels, lost=lost, step=step), key)


def _claims(
    shapes: np.ndarray,
    is_point: np.ndarray,
    labels: np.ndarray,
    classes: int,
    whole: Window,
    step: int,
) -> LabelledPixels:
    points, owners = shapely.get_coordinates(shapes[is_point], return_index=True)
    on = (points >= 0).all(axis=1) & (points[:, 0] < whole.right) & (points[:, 1] < whole.bottom)
    found = [
        (points[on, 1].astype(int), points[on, 0].astype(int), np.flatnonzero(is_point)[owners[on]])
    ]
    polygons = np.flatnonzero(~is_point & (shapely.area(shapes) > 0))
    found += [
        (rows, columns, polygons[owner])
        for rows, columns, owner in centres_inside(shapes[polygons], whole, step)
    ]
    row, column, feature = map(np.concatenate, zip(*found))
    order = np.argsort((row * whole.right + column) * classes + labels[feature], kind="stable")
    feature = feature[order]
    return LabelledPixels(row[order], column[order], labels[feature], feature, feature, classes)


def linked(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    """The group of each of `size` things, of which these pairs belong together."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first)), (first, second)), (size, size))
    return connected_components(links, directed=False)[1]


def _resolve_overlaps(pixels: LabelledPixels, key: np.ndarray) -> LabelledPixels:
    again = np.flatnonzero(key[1:] == key[:-1]) + 1
    same = again[pixels.label[again] == pixels.label[again - 1]]
    if len(same):
        groups = linked(pixels.feature[same], pixels.feature[same - 1], pixels.feature.max() + 1)
        pixels = replace(pixels, unit=groups[pixels.feature])
    once = np.ones(len(key), bool)
    once[same] = False
    pixels = pixels.only(once).only(~np.isin(key[once], key[np.setdiff1d(again, same)]), "overlap")
    # Numbered by first pixel, so that the order of the file's rows changes nothing.
    _, first, unit = np.unique(pixels.unit, return_index=True, return_inverse=True)
    return replace(pixels, unit=np.argsort(np.argsort(first))[unit])
