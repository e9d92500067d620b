"""A fitted rule from a scene's planes to labels: projection, classifier and context."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from landclass.classifiers import Classifier, Method, Scores
from landclass.errors import InputError
from landclass.features.projection import project
from landclass.grid import Window
from landclass.scenes.scene import Reader, Scene
from landclass.spatial import Spatial
from landclass.spatial.windows import smooth

INDEX = "index"


def require_able(classifier: Method, spatial: Spatial, extras: Collection[str] = ()) -> None:
    """Refuse extra rasters or smoothing that a method cannot give."""
    for extra in extras:
        if not (classifier.has_distance if extra == "distance" else classifier.has_probabilities):
            raise InputError(
                f"{classifier.method} gives no {extra}. Turn that output off, or choose another "
                "method."
            )
    if spatial.smooth and not classifier.has_probabilities:
        raise InputError(
            f"{classifier.method} gives no probabilities to 'smooth'. Use 'majority', or choose "
            "another method."
        )


@dataclass(frozen=True)
class Predictor:
    classifier: Classifier
    spatial: Spatial
    #: From `learn_projection`.
    projection: np.ndarray | None = None
    #: What `auto` tried and chose.
    selection: Mapping[str, Any] | None = None

    def features(self, planes: np.ndarray) -> np.ndarray:
        """(features, n) from (planes, ...)."""
        pixels = np.ascontiguousarray(planes.reshape(len(planes), -1))
        return pixels if self.projection is None else project(self.projection, pixels)

    def score(
        self, planes: np.ndarray, probabilities: bool = False, distance: bool = False
    ) -> Scores:
        return self.classifier.score_pixels(self.features(planes), probabilities, distance)

    def keeps_probabilities(self, extras: Collection[str]) -> bool:
        return "probabilities" in extras or (
            "confidence" in extras and self.spatial.label_reach > 0
        )

    def load(self, scene: Scene, window: Window) -> Reader:
        """What `label` needs for any part of `window`."""
        return scene.load(window.padded(self.spatial.reach, scene.grid.window), scene.bands)

    def label(
        self, scene: Scene, read: Reader, window: Window, extras: Collection[str] = ()
    ) -> dict[str, np.ndarray]:
        """(band, y, x) planes: the `INDEX` of `Scores.winner`, and each of `extras`."""
        spatial, classes, whole = self.spatial, len(self.classifier.classes_), scene.grid.window
        outer = window.padded(spatial.label_reach, whole)
        posterior = "confidence" in extras or "probabilities" in extras
        counts = dict.fromkeys(extras, 1) | (
            {"probabilities": classes} if self.keeps_probabilities(extras) else {}
        )
        planes = {
            name: np.empty((count, *outer.shape), np.float32) for name, count in counts.items()
        }
        planes[INDEX] = np.empty((1, *outer.shape), np.uint16)
        for strip in scene.strips(outer, len(scene.bands), spatial.radius):
            wide = strip.padded(spatial.radius, whole)
            scores = self.score(
                read(wide),
                posterior or spatial.radius > 0,
                "distance" in extras and not spatial.reach,
            )
            if spatial.radius:
                smooth(
                    scores.probabilities.reshape(-1, *wide.shape),
                    scores.winner.reshape(wide.shape),
                    spatial.weights,
                    posterior,
                )
            if posterior:  # to multiples of 2⁻²⁰: the noise below that is slow to compress
                np.subtract(
                    scores.probabilities + np.float32(8), np.float32(8), out=scores.probabilities
                )
            found = {
                INDEX: scores.winner,
                "probabilities": scores.probabilities,
                "distance": scores.distance,
            }
            if "confidence" in extras:
                found["confidence"] = scores.probabilities.max(axis=0)
            for name, plane in planes.items():
                if found[name].size:
                    plane[:, *strip.within(outer)] = found[name].reshape(-1, *wide.shape)[
                        :, *strip.within(wide)
                    ]
        if spatial.label_reach:
            before = planes[INDEX][0]
            planes[INDEX] = spatial.tidy(before, classes)[None]
            if "confidence" in extras:
                rows, columns = np.nonzero(before != planes[INDEX][0])
                planes["confidence"][0, rows, columns] = planes["probabilities"][
                    planes[INDEX][0, rows, columns], rows, columns
                ]
        planes = {name: planes[name][:, *window.within(outer)] for name in (INDEX, *extras)}
        if "distance" in extras and spatial.reach:  # to the class that the context decided on
            for strip in scene.strips(window, len(scene.bands) + classes):
                here = 0, *strip.within(window)
                distance = self.classifier.distance_to(
                    self.features(read(strip)), planes[INDEX][here].ravel()
                )
                planes["distance"][here] = distance.reshape(strip.shape)
        return planes
