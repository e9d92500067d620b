"""The confidence of a thumbnail's pixels, taken while the map is made though no file holds it."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from landclass.engine.compute import Compute
from landclass.grid import Shape, Window
from landclass.legend import MAX_CODE
from landclass.maps.class_map import ClassMap
from landclass.maps.classifying import Classified
from landclass.models.model import Model


class KeepingConfidence(ClassMap):
    """The map `plain`, computed through `scored`, which is the same map with its confidence."""

    def __init__(self, plain: Classified, scored: Classified) -> None:
        super().__init__(scored, plain.legend, plain.footprints, plain.extras)
        self.bands = plain.bands

    def window_shape(
        self,
        compute: Compute,
        bands: Sequence[str] | None = None,
        extra_bytes: int = 0,
        halo: int = 0,
    ) -> Shape:
        return self.source.window_shape(compute, bands, extra_bytes, halo)

    def weight(self, bands: Sequence[str]) -> int:
        return self.source.weight(bands)

    def load(self, window: Window, bands: Sequence[str]) -> ConfidenceReader:
        return ConfidenceReader(cast(Classified, self.source), window, bands)


class ConfidenceReader:
    """Reads a map's bands, and keeps the (y, x) `confidence` of the part that it read last."""

    def __init__(self, scored: Classified, window: Window, bands: Sequence[str]) -> None:
        self._asked = len(bands)
        self._bands = list(dict.fromkeys([*bands, "confidence"]))
        self._read = scored.load(window, self._bands)
        self.features = self._read.features
        self.confidence = np.empty((0, 0), np.float32)

    def __call__(self, part: Window) -> np.ndarray:
        values = self._read(part)
        self.confidence = values[self._bands.index("confidence")]
        return values[: self._asked]


class PixelScorer:
    """Scores single pixels again, for a model whose probabilities ignore their neighbours."""

    def __init__(self, model: Model) -> None:
        self._predictor = model.predictor
        #: The classifier's index of each code, or -1 for what is no trained class.
        self._indexes = np.full(MAX_CODE + 1, -1, np.int16)
        self._indexes[model.legend.values[list(model.trained)]] = np.arange(len(model.trained))

    def __call__(self, planes: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Give the probability of each mapped code, from (planes, pixels) values."""
        probabilities = self._predictor.score(planes, probabilities=True).probabilities
        indexes = self._indexes[codes]
        of_code = probabilities[indexes, np.arange(len(codes))]
        return np.where(indexes >= 0, of_code, probabilities.max(axis=0))
