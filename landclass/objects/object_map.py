"""The class map in which every object has one class."""

from collections.abc import Sequence

import numpy as np

from landclass.engine.compute import Compute
from landclass.grid import Shape, Window
from landclass.maps.class_map import code_table
from landclass.maps.classifying import Classified, LabelReader
from landclass.objects.base import read_numbers
from landclass.objects.voting import winners
from landclass.scenes.scene import Scene

_NUMBER_BYTES = 16


class ObjectMap(Classified):
    """A map of pixels, painted over with the class, confidence and shares of each object.

    An invalid pixel stays nodata, and one outside every decided object keeps its own label.

    Parameters
    ----------
    pixels
        The map that the model makes pixel by pixel.
    objects
        The object numbers on the same grid.
    shares : (count + 1, classes) array
        As in a `Decision`.
    """

    def __init__(self, pixels: Classified, objects: Scene, shares: np.ndarray) -> None:
        super().__init__(pixels.source, pixels.model, list(pixels.extras))
        self.objects = objects
        self.info = self.info.but(sources=(*self.info.sources, *objects.info.sources))
        #: For each band that objects overrule, its value by object number, or NaN.
        self.painted = {"class": code_table(self.legend)[winners(shares)]}
        for band, (extra, at) in self.origins.items():
            if extra == "confidence":
                self.painted[band] = shares.max(axis=1)
            elif extra == "probabilities":
                self.painted[band] = shares[:, self.model.trained[at]]

    def window_shape(
        self,
        compute: Compute,
        bands: Sequence[str] | None = None,
        extra_bytes: int = 0,
        halo: int = 0,
    ) -> Shape:
        extra_bytes += _NUMBER_BYTES
        return super().window_shape(compute, bands, extra_bytes, halo + self.objects.halo)

    def load(self, window: Window, bands: Sequence[str]) -> LabelReader:
        return _ObjectReader(self, window, bands)


class _ObjectReader(LabelReader):
    def __init__(self, object_map: ObjectMap, window: Window, bands: Sequence[str]) -> None:
        super().__init__(object_map, window, bands)
        self._window, self._painted = window, object_map.painted
        self._numbers = read_numbers(object_map.objects, window)

    def __call__(self, part: Window) -> np.ndarray:
        planes = super().__call__(part)
        numbers = self._numbers[part.within(self._window)]
        for plane, band in zip(planes, self._bands):
            if band in self._painted:
                values = self._painted[band][numbers]
                np.copyto(plane, values, where=~np.isnan(values) & ~np.isnan(plane))
        return planes
