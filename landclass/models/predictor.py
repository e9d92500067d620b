"""A fitted rule from a scene's planes to labels: projection, classifier and context."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from landclass._util.jit import in_place
from landclass.classifiers import Classifier, Method, Scores
from landclass.errors import InputError
from landclass.features.projection import project
from landclass.grid import Window
from landclass.models.tidying import Tidier
from landclass.scenes.scene import Reader, Scene
from landclass.spatial import Spatial
lazy from landclass.classifiers.blend import Blend
lazy from landclass.spatial.windows import local_sums, smooth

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
    """A fitted classifier, with the projection before it and the spatial steps after it."""

    classifier: Classifier
    spatial: Spatial
    #: From `learn_projection`.
    projection: np.ndarray | None = None
    #: What `auto` tried and chose.
    selection: Mapping[str, Any] | None = None

    def features(self, planes: np.ndarray) -> np.ndarray:
        """Turn (planes, ...) values into the (features, pixels) that the classifier takes."""
        pixels = np.ascontiguousarray(planes.reshape(len(planes), -1))
        return pixels if self.projection is None else project(self.projection, pixels)

    def score(
        self, planes: np.ndarray, probabilities: bool = False, distance: bool = False
    ) -> Scores:
        """Score (planes, ...) values pixel by pixel, without the spatial steps."""
        return self.classifier.score_pixels(self.features(planes), probabilities, distance)

    def keeps_probabilities(self, extras: Collection[str]) -> bool:
        """Tell whether these extras need the probabilities of a whole window at once."""
        may_relabel = self.spatial.label_reach > 0
        return "probabilities" in extras or ("confidence" in extras and may_relabel)

    def load(self, scene: Scene, window: Window) -> Reader:
        """Load what `label` needs for any part of `window`."""
        return scene.load(window.padded(self.spatial.reach, scene.grid.window), scene.bands)

    def label(
        self,
        scene: Scene,
        read: Reader,
        window: Window,
        extras: Collection[str] = (),
        room: np.ndarray | None = None,
    ) -> dict[str, np.ndarray]:
        """Label a window, with the spatial steps.

        `room` is a (classes, y, x) float32 array, in which the probabilities are returned if they
        are not needed beyond the window.

        Returns
        -------
        dict
            A (band, y, x) array under `INDEX`, as in `Scores.winner`, and under each of `extras`.
        """
        tidier = Tidier.of(self.spatial, scene)
        outer = tidier.outer(window)
        scored = self._score_window(scene, read, outer, extras, room if outer == window else None)
        found = {name: values[:, *window.within(outer)] for name, values in scored.items()}
        if tidier.spatial.label_reach:
            classes, label_more = len(self.classifier.classes_), partial(self._label_more, scene)
            self._relabel(found, tidier.tidy(scored[INDEX][0], window, classes, label_more))
        found = {name: found[name] for name in (INDEX, *extras)}
        if "distance" in extras and self.spatial.reach:
            self._measure_distances(scene, read, window, found)
        return found

    def _score_window(
        self,
        scene: Scene,
        read: Reader,
        window: Window,
        extras: Collection[str],
        room: np.ndarray | None = None,
    ) -> dict[str, np.ndarray]:
        """Score and smooth a window strip by strip, into (band, y, x) arrays by name."""
        radius = self.spatial.radius
        found = self._empty_results(window, extras)
        if room is not None:
            found["probabilities"] = room
        for strip in scene.strips(window, len(scene.bands), radius):
            wide = strip.padded(radius, scene.grid.window)
            for name, values in self._score_strip(read(wide), extras).items():
                if name in found:
                    values = values.reshape(-1, *wide.shape)
                    found[name][:, *strip.within(window)] = values[:, *strip.within(wide)]
        return found

    def _label_more(self, scene: Scene, window: Window) -> np.ndarray:
        """Load and label a window beyond the halo, where a large sieve has to look further."""
        planes = len(self.classifier.features_)
        if self.projection is not None:
            planes = self.projection.shape[1] - 1
        read = scene.load(window.padded(self.spatial.radius, scene.grid.window), scene.bands)
        return self._score_window(scene, lambda part: read(part)[:planes], window, ())[INDEX][0]

    def _empty_results(self, window: Window, extras: Collection[str]) -> dict[str, np.ndarray]:
        bands = dict.fromkeys(extras, 1)
        if self.keeps_probabilities(extras):
            bands["probabilities"] = len(self.classifier.classes_)
        found = {name: np.empty((n, *window.shape), np.float32) for name, n in bands.items()}
        return found | {INDEX: np.empty((1, *window.shape), np.uint16)}

    def _score_strip(self, planes: np.ndarray, extras: Collection[str]) -> dict[str, np.ndarray]:
        """Score and smooth (planes, y, x) values, into flat arrays by name."""
        spatial, shape = self.spatial, planes.shape[1:]
        wants_probabilities = "confidence" in extras or "probabilities" in extras
        wants_distance = "distance" in extras and not spatial.reach
        if spatial.radius and isinstance(self.classifier, Blend):  # it smooths within its rule
            smoother = partial(local_sums, shape=shape, weights=spatial.weights)
            winner, probabilities, distance = self.classifier.score_pixels(
                self.features(planes), wants_probabilities, wants_distance, smoother
            )
        else:
            winner, probabilities, distance = self.score(
                planes, wants_probabilities or spatial.radius > 0, wants_distance
            )
            if spatial.radius:
                by_class = probabilities.reshape(-1, *shape)
                smooth(by_class, winner.reshape(shape), spatial.weights, wants_probabilities)
        found = {INDEX: winner}
        if wants_distance:
            found["distance"] = distance
        if wants_probabilities:
            probabilities = np.ascontiguousarray(probabilities)
            _drop_noise(probabilities.reshape(-1))
            found["probabilities"] = probabilities
        if "confidence" in extras:
            found["confidence"] = probabilities.max(axis=0)
        return found

    def _relabel(self, found: dict[str, np.ndarray], after: np.ndarray) -> None:
        """Put in the filtered labels. Confidence follows a pixel's new class."""
        before = found[INDEX][0]
        found[INDEX] = after[None]
        if "confidence" in found:
            rows, columns = np.nonzero(before != after)
            new_class = found["probabilities"][after[rows, columns], rows, columns]
            found["confidence"][0, rows, columns] = new_class

    def _measure_distances(
        self, scene: Scene, read: Reader, window: Window, found: dict[str, np.ndarray]
    ) -> None:
        """Fill in the distance to the class that the spatial steps decided on."""
        for strip in scene.strips(window, len(scene.bands) + len(self.classifier.classes_)):
            here = 0, *strip.within(window)
            features, labels = self.features(read(strip)), found[INDEX][here].ravel()
            distance = self.classifier.distance_to(features, labels)
            found["distance"][here] = distance.reshape(strip.shape)


@in_place
def _drop_noise(probabilities: np.ndarray) -> None:
    """Round to multiples of 2⁻²⁰, by way of adding 8. The noise below that is slow to compress."""
    for at in range(len(probabilities)):
        probabilities[at] = probabilities[at] + np.float32(8) - np.float32(8)
