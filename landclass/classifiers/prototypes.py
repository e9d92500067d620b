"""Classifiers that measure from each class's mean: by distance, within a shape, or by angle."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from landclass._util.jit import compiled
from landclass._util.settings import Number
from landclass.classifiers.base import Classifier, Scores, Verdict, spreads
from landclass.classifiers.covariance import moments
from landclass.classifiers.gaussian import Gaussian, shared_covariance
from landclass.errors import InputError

Coverage = Annotated[Number, Field(gt=0, le=1)]


@compiled
def _measure(
    pixels: np.ndarray, means: np.ndarray, weights: np.ndarray, manhattan: bool, boxes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(classes, n) distances of (features, n) pixels, and whether each is in each box, if given."""
    distances = np.zeros((len(means), pixels.shape[1]))
    inside = np.ones((len(boxes), pixels.shape[1]), np.bool_)
    for start in range(0, pixels.shape[1], 512):
        for k in range(len(means)):
            total = distances[k, start : start + 512]
            for feature in range(len(pixels)):
                values, mean, weight = (
                    pixels[feature, start : start + 512],
                    means[k, feature],
                    weights[feature],
                )
                for at in range(len(total)):
                    gap = abs(values[at] - mean) * weight
                    total[at] += gap if manhattan else gap * gap
                if len(boxes):
                    low, high, within = (
                        boxes[k, 0, feature],
                        boxes[k, 1, feature],
                        inside[k, start : start + 512],
                    )
                    for at in range(len(within)):
                        within[at] &= (values[at] >= low) & (values[at] <= high)
            for at in range(0 if manhattan else len(total)):
                total[at] = np.sqrt(total[at])
    return distances, inside


@compiled
def _nearest(distances: np.ndarray, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest allowed class of each pixel, and where none is allowed."""
    winner, least = np.zeros(distances.shape[1], np.int64), np.full(distances.shape[1], np.inf)
    for k in range(len(distances)):
        for at in range(len(least)):
            wins = (distances[k, at] < least[at]) & allowed[k, at]
            winner[at] = k if wins else winner[at]
            least[at] = distances[k, at] if wins else least[at]
    return winner, least == np.inf


def _verdict(distances: np.ndarray, allowed: np.ndarray | None = None) -> Verdict:
    winner, rejected = _nearest(
        distances, np.ones(distances.shape, bool) if allowed is None else allowed
    )
    if rejected.any():
        winner[rejected] = distances[:, rejected].argmin(axis=0)
    return Verdict(winner, None, distances, rejected)


@dataclass(kw_only=True, eq=False)
class Prototypes(Classifier):
    has_probabilities = False
    has_distance = True

    standardise: bool = True

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        return {"means": moments(X, y).means, "weights": 1 / spreads(X, self.standardise)}

    def _restore(self) -> None:
        # The loops do not check bounds, and the state may come from a file.
        classes, features = self.state_["means"].shape
        shapes = {"weights": (features,), "boxes": (classes, 2, features), "radii": (classes,)}
        if features != len(self.features_) or any(
            self.state_[key].shape != shapes[key] for key in shapes.keys() & self.state_
        ):
            raise ValueError("the parameters' shapes disagree")

    def _measure(
        self, X: np.ndarray, state: dict[str, np.ndarray], manhattan: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        boxes = state.get("boxes", np.empty((0, 2, X.shape[1])))
        return _measure(
            np.ascontiguousarray(X.T), state["means"], state["weights"], manhattan, boxes
        )


@dataclass(kw_only=True, eq=False)
class MinimumDistance(Gaussian, Prototypes):
    """The class whose mean is nearest. The Euclidean case is a Gaussian rule."""

    method = "minimum_distance"

    metric: Literal["euclidean", "manhattan"] = "euclidean"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.has_probabilities = self.metric == "euclidean"
        self._rule: Any = Gaussian if self.metric == "euclidean" else Prototypes

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        return self._rule._fit(self, X, y)

    def _restore(self) -> None:
        self._rule._restore(self)

    def score_pixels(
        self, pixels: np.ndarray, probabilities: bool = False, distance: bool = False
    ) -> Scores:
        return self._rule.score_pixels(self, pixels, probabilities, distance)

    def _decide(self, X: np.ndarray) -> Verdict:
        if self._rule is Gaussian:
            return super()._decide(X)
        return _verdict(self._measure(X, self.state_, manhattan=True)[0])

    def _describe(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        stats, units = moments(X, y), spreads(X, self.standardise) ** 2
        # One common factor changes no label, and gives the posteriors a meaning.
        return shared_covariance(stats, np.diag(units * np.mean(np.diag(stats.pooled) / units)))


@dataclass(kw_only=True, eq=False)
class Box(Prototypes):
    """Among the boxes that hold a pixel, the one with the nearest mean; unclassified in none.

    A box spans the middle `coverage` of its class in each feature.
    """

    method = "box"

    coverage: Coverage = 1

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        ends = (1 - self.coverage) / 2, (1 + self.coverage) / 2
        boxes = np.array([np.quantile(X[y == k], ends, axis=0) for k in range(y.max() + 1)])
        return {**super()._fit(X, y), "boxes": boxes}

    def _decide(self, X: np.ndarray) -> Verdict:
        return _verdict(*self._measure(X, self.state_))


@dataclass(kw_only=True, eq=False)
class Hypersphere(Prototypes):
    """As `Box`, with the sphere around each mean that holds `coverage` of its class."""

    method = "hypersphere"

    coverage: Coverage = 1

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        state = super()._fit(X, y)
        distances = self._measure(X, state)[0]
        radii = [np.quantile(own[y == k], self.coverage) for k, own in enumerate(distances)]
        return {**state, "radii": np.array(radii)}

    def _decide(self, X: np.ndarray) -> Verdict:
        distances = self._measure(X, self.state_)[0]
        return _verdict(distances, distances <= self.state_["radii"][:, None])


@dataclass(kw_only=True, eq=False)
class SpectralAngle(Prototypes):
    """The smallest angle, in radians, to a class's mean. A pixel of zeros has none."""

    method = "spectral_angle"

    max_angle: Annotated[Number, Field(gt=0, le=3.1416)] | None = None

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        state = super()._fit(X, y)
        if X.shape[1] < 2 or not state["means"].any(axis=1).all():
            raise InputError(
                "an angle needs two features, and no class that is all zeros. Use another method."
            )
        return state

    def _decide(self, X: np.ndarray) -> Verdict:
        weights = self.state_["weights"]
        means, pixels = self.state_["means"] * weights, X.T * weights[:, None]
        lengths = np.sqrt(np.einsum("pn,pn->n", pixels, pixels))
        cosines = means / np.linalg.norm(means, axis=1)[:, None] @ pixels
        cosines /= np.maximum(lengths, 1e-300)
        angles = np.arccos(cosines.clip(-1, 1, out=cosines), out=cosines)
        return _verdict(angles, (angles <= (self.max_angle or np.inf)) & (lengths > 0))
