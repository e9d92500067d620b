"""The part of a batch's truth that one scene needs, so that its cost does not grow with the file.

An excerpt holds the rows near its scene, and a few witnesses from elsewhere: a row of each label,
the outermost rows, and one that was suggested. Whatever is asked of the truth as a whole, such as
its classes or its extent, therefore has the same answer for the excerpt.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
import shapely

from landclass.geometry.placement import Placement
from landclass.grid import parse_crs
from landclass.legend import Label, label_key
from landclass.truth.pixels import LabelledPixels
from landclass.truth.reading import Truth
from landclass.truth.shapes import to_pixels
from landclass.truth.suggested import REASON_FIELD, UNCERTAIN, UNLIKE
lazy from landclass.truth.shape_index import ShapeIndex
lazy from landclass.truth.tables import WGS84


class _Census:
    """What is worked out once for a whole truth. Its arrays have one entry a row."""

    def __init__(self, truth: Truth) -> None:
        shapes = truth.shapes
        self.index = ShapeIndex(shapes)
        numbers: dict[Label, int] = {}
        self.label = np.array([numbers.setdefault(label, len(numbers)) for label in truth.labels])
        #: The distinct labels, which `label` counts.
        self.labels = list(numbers)
        parts = shapely.get_num_geometries(shapes)
        self.first_patch = np.cumsum(parts) - parts
        self.points = parts * truth.is_point
        self.area = shapely.area(shapes)
        self.all_points = self.by_label(self.points, slice(None))
        self.all_area = self.by_label(self.area, slice(None))

        _, of_each_kind = np.unique(2 * self.label + truth.is_point, return_index=True)
        fields = [field for field in truth.table.columns if label_key(field) == REASON_FIELD]
        suggested = np.flatnonzero(truth.table[fields].isin([UNCERTAIN, UNLIKE]).any(axis=1))
        self.witnesses = np.concatenate([of_each_kind, self.index.outermost, suggested[:1]])

    def by_label(self, values: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        """Sum the values of some rows for each of `labels`."""
        return np.bincount(self.label[rows], values[rows], len(self.labels))


_CENSUSES: WeakKeyDictionary[Truth, _Census] = WeakKeyDictionary()


@dataclass(frozen=True)
class Excerpt:
    """Some `rows` of a `whole` truth, which are the `truth` of the scene at `placement`."""

    whole: Truth
    rows: np.ndarray
    truth: Truth
    placement: Placement

    @classmethod
    def of(cls, whole: Truth, placement: Placement) -> Excerpt:
        """Take the rows that may touch a scene, in the file's order."""
        if whole not in _CENSUSES:
            _CENSUSES[whole] = _Census(whole)
        census = _CENSUSES[whole]
        crs = whole.crs
        if crs is None and whole.is_table:  # only as degrees can it be placed at all
            crs = parse_crs(WGS84)
        rows = np.union1d(census.index.near(placement, crs), census.witnesses)
        return cls(whole, rows, whole.take(rows).placed_on(placement), placement)

    def with_rest_outside(
        self, pixels: LabelledPixels, position: Callable[[Label], int | None]
    ) -> LabelledPixels:
        """Count the rows that the excerpt lacks among the pixels that lie outside the scene.

        `position` gives the class of a label, as `pixels` number them.
        """
        census, placement = _CENSUSES[self.whole], self.placement
        if len(self.rows) == len(census.label):
            return pixels
        classes = np.array([position(label) for label in census.labels])

        def by_class(amounts: np.ndarray) -> np.ndarray:
            return np.bincount(classes, amounts, pixels.classes)

        rest = by_class(census.all_points - census.by_label(census.points, self.rows))
        # In another system a distant polygon has no size in pixels, and is never counted.
        if self.truth.crs == placement.crs and not placement.control:
            area = by_class(census.all_area - census.by_label(census.area, self.rows))
            own = np.bincount(classes[census.label[self.rows]], self._own_area_outside(), len(rest))
            both = own + area / abs(placement.grid.transform.determinant)
            rest += both.round() - own.round()  # the sum is rounded once
        outside = pixels.lost["outside"] + rest.astype(int)
        return replace(pixels, lost=pixels.lost | {"outside": outside})

    def in_whole(self, pixels: LabelledPixels) -> LabelledPixels:
        """Number the features and patches of the excerpt's pixels as the whole truth does."""
        parts = shapely.get_num_geometries(self.truth.shapes)
        shift = _CENSUSES[self.whole].first_patch[self.rows] - (np.cumsum(parts) - parts)
        patch = pixels.patch + shift[pixels.feature]
        return replace(pixels, feature=self.rows[pixels.feature], patch=patch)

    def from_whole(self, pixels: LabelledPixels) -> LabelledPixels:
        """Number the features of the scene's pixels as the excerpt does again."""
        return replace(pixels, feature=self.rows.searchsorted(pixels.feature))

    def _own_area_outside(self) -> np.ndarray:
        """Measure in pixels how much of each of the excerpt's rows lies beyond the scene."""
        height, width = self.placement.grid.shape
        shapes = to_pixels(self.truth.shapes, self.truth.crs, self.placement)
        inside = shapely.clip_by_rect(shapes, 0, 0, width, height)
        return shapely.area(shapes) - shapely.area(inside)
