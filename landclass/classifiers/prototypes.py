"""Classifiers that measure from each class's mean: by distance, within a shape, or by angle."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from landclass._util.jit import compiled
from landclass._util.settings import Number
from landclass.classifiers.base import Classifier, Scores, Verdict, spreads
from landclass.classifiers.covariance import moments
from landclass.classifiers.gaussian import Gaussian, shared_covariance
from landclass.errors import InputError

Coverage = Annotated[Number, Field(gt=0, le=1)]
_BLOCK = 512  # pixels at a time, so that they stay in the cache for every class


@compiled
def _measure_planes(
    pixels: np.ndarray, means: np.ndarray, weights: np.ndarray, manhattan: bool, boxes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return (classes, n) distances of (features, n) pixels, and which boxes hold each."""
    distances = np.zeros((len(means), pixels.shape[1]))
    inside = np.ones((len(boxes), pixels.shape[1]), np.bool_)
    for start in range(0, pixels.shape[1], _BLOCK):
        for k in range(len(means)):
            total = distances[k, start : start + _BLOCK]
            for feature in range(len(pixels)):
                values = pixels[feature, start : start + _BLOCK]
                mean, weight = means[k, feature], weights[feature]
                for at in range(len(total)):
                    gap = abs(values[at] - mean) * weight
                    total[at] += gap if manhattan else gap * gap
                if len(boxes):
                    low, high = boxes[k, 0, feature], boxes[k, 1, feature]
                    within = inside[k, start : start + _BLOCK]
                    for at in range(len(within)):
                        within[at] &= (values[at] >= low) & (values[at] <= high)
            if not manhattan:
                for at in range(len(total)):
                    total[at] = np.sqrt(total[at])
    return distances, inside


@compiled
def _nearest(distances: np.ndarray, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the nearest allowed class of each pixel, and where none is allowed."""
    winner, least = np.zeros(distances.shape[1], np.int64), np.full(distances.shape[1], np.inf)
    for k in range(len(distances)):
        for at in range(len(least)):
            wins = (distances[k, at] < least[at]) & allowed[k, at]
            winner[at] = k if wins else winner[at]
            least[at] = distances[k, at] if wins else least[at]
    return winner, least == np.inf


def _choose_nearest(distances: np.ndarray, allowed: np.ndarray | None = None) -> Verdict:
    """Choose from (classes, n) distances. A pixel with no allowed class is rejected."""
    if allowed is None:
        allowed = np.ones(distances.shape, bool)
    winner, rejected = _nearest(distances, allowed)
    if rejected.any():
        winner[rejected] = distances[:, rejected].argmin(axis=0)
    return Verdict(winner, None, distances, rejected)


def _learn_means(X: np.ndarray, y: np.ndarray, standardise: bool) -> dict[str, np.ndarray]:
    return {"means": moments(X, y).means, "weights": 1 / spreads(X, standardise)}


def _check_shapes(state: dict[str, np.ndarray], features: int) -> None:
    """The compiled loops do not check bounds, and the state may come from a file."""
    classes = len(state["means"])
    shapes = {
        "means": (classes, features),
        "weights": (features,),
        "boxes": (classes, 2, features),
        "radii": (classes,),
    }
    if any(key in state and state[key].shape != shape for key, shape in shapes.items()):
        raise ValueError("the parameters' shapes disagree")


def _measure(
    X: np.ndarray, state: dict[str, np.ndarray], manhattan: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return (classes, samples) distances to the means, and which boxes hold each sample."""
    boxes = state.get("boxes", np.empty((0, 2, X.shape[1])))
    pixels = np.ascontiguousarray(X.T)
    return _measure_planes(pixels, state["means"], state["weights"], manhattan, boxes)


@dataclass(kw_only=True, eq=False)
class Prototypes(Classifier):
    """A rule that measures from each class's mean, and gives no probabilities."""

    has_probabilities = False
    has_distance = True

    standardise: bool = True

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        return _learn_means(X, y, self.standardise)

    def _restore(self) -> None:
        _check_shapes(self.state_, len(self.features_))


@dataclass(kw_only=True, eq=False)
class MinimumDistance(Gaussian):
    """Choose the class whose mean is nearest.

    Parameters
    ----------
    standardise : bool
        Whether to divide each feature by its standard deviation first.
    metric : "euclidean" or "manhattan"
        Only the Euclidean distance gives probabilities.

    Examples
    --------
    >>> from landclass.classifiers import MinimumDistance
    >>> X = [[1, 8], [2, 9], [3, 7], [8, 1], [9, 3], [7, 2]]
    >>> y = ["crop", "crop", "crop", "sand", "sand", "sand"]
    >>> MinimumDistance(metric="manhattan").fit(X, y).predict([[2, 8], [8, 2]]).tolist()
    ['crop', 'sand']
    """

    method = "minimum_distance"

    standardise: bool = True
    metric: Literal["euclidean", "manhattan"] = "euclidean"

    # The Euclidean rule is a Gaussian one, and runs on its kernel. Manhattan's is the exception.
    @property
    def has_probabilities(self) -> bool:  # type: ignore[override]
        return self.metric == "euclidean"

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        if self.metric == "manhattan":
            return _learn_means(X, y, self.standardise)
        return super()._fit(X, y)

    def _restore(self) -> None:
        if self.metric == "manhattan":
            _check_shapes(self.state_, len(self.features_))
        else:
            super()._restore()

    def _decide(self, X: np.ndarray) -> Verdict:
        if self.metric == "manhattan":
            distances, _ = _measure(X, self.state_, manhattan=True)
            return _choose_nearest(distances)
        return super()._decide(X)

    def score_pixels(
        self, pixels: np.ndarray, probabilities: bool = False, distance: bool = False
    ) -> Scores:
        """Score (features, n) pixels, of which those with a NaN are invalid."""
        if self.metric == "manhattan":
            return Classifier.score_pixels(self, pixels, probabilities, distance)
        return super().score_pixels(pixels, probabilities, distance)

    def _describe(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        stats, units = moments(X, y), spreads(X, self.standardise) ** 2
        # One common factor changes no label, and gives the posteriors a meaning.
        return shared_covariance(stats, np.diag(units * np.mean(np.diag(stats.pooled) / units)))


@dataclass(kw_only=True, eq=False)
class Box(Prototypes):
    """Choose the nearest mean among the boxes that hold a pixel. In none, it is unclassified.

    A class's box spans the middle `coverage` of its samples in each feature.

    Parameters
    ----------
    standardise : bool
        Whether to divide each feature by its standard deviation first.
    coverage : float
        The share of a class's samples to enclose, above 0 and up to 1.

    Examples
    --------
    >>> from landclass.classifiers import Box
    >>> X = [[1, 8], [2, 9], [3, 7], [8, 1], [9, 3], [7, 2]]
    >>> y = ["crop", "crop", "crop", "sand", "sand", "sand"]
    >>> Box().fit(X, y).predict([[2, 8], [8, 2]]).tolist()
    ['crop', 'sand']
    """

    method = "box"

    coverage: Coverage = 1

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        ends = (1 - self.coverage) / 2, (1 + self.coverage) / 2
        boxes = np.array([np.quantile(X[y == k], ends, axis=0) for k in range(y.max() + 1)])
        return {**super()._fit(X, y), "boxes": boxes}

    def _decide(self, X: np.ndarray) -> Verdict:
        distances, inside = _measure(X, self.state_)
        return _choose_nearest(distances, inside)


@dataclass(kw_only=True, eq=False)
class Hypersphere(Prototypes):
    """Choose the nearest mean among the spheres that hold a pixel. In none, it is unclassified.

    Parameters
    ----------
    standardise : bool
        Whether to divide each feature by its standard deviation first.
    coverage : float
        The share of a class's samples to enclose, above 0 and up to 1.

    Examples
    --------
    >>> from landclass.classifiers import Hypersphere
    >>> X = [[1, 8], [2, 9], [3, 7], [8, 1], [9, 3], [7, 2]]
    >>> y = ["crop", "crop", "crop", "sand", "sand", "sand"]
    >>> Hypersphere().fit(X, y).predict([[2, 8], [8, 2]]).tolist()
    ['crop', 'sand']
    """

    method = "hypersphere"

    coverage: Coverage = 1

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        state = super()._fit(X, y)
        distances, _ = _measure(X, state)
        radii = [np.quantile(own[y == k], self.coverage) for k, own in enumerate(distances)]
        return {**state, "radii": np.array(radii)}

    def _decide(self, X: np.ndarray) -> Verdict:
        distances, _ = _measure(X, self.state_)
        return _choose_nearest(distances, distances <= self.state_["radii"][:, None])


@dataclass(kw_only=True, eq=False)
class SpectralAngle(Prototypes):
    """Choose the class whose mean is at the smallest angle. A pixel of zeros is unclassified.

    Parameters
    ----------
    standardise : bool
        Whether to divide each feature by its standard deviation first.
    max_angle : float, optional
        Leave unclassified what is further than this from every class, in radians.

    Examples
    --------
    >>> from landclass.classifiers import SpectralAngle
    >>> X = [[1, 8], [2, 9], [3, 7], [8, 1], [9, 3], [7, 2]]
    >>> y = ["crop", "crop", "crop", "sand", "sand", "sand"]
    >>> SpectralAngle(max_angle=0.2).fit(X, y).predict([[2, 8], [8, 2]]).tolist()
    ['crop', 'sand']
    """

    method = "spectral_angle"

    max_angle: Annotated[Number, Field(gt=0, le=3.1416)] | None = None

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        state = super()._fit(X, y)
        if X.shape[1] < 2:
            raise InputError("an angle needs two features, not 1 feature(s). Use another method.")
        if not state["means"].any(axis=1).all():
            raise InputError("a class that is all zeros has no angle. Use another method.")
        return state

    def _decide(self, X: np.ndarray) -> Verdict:
        weights = self.state_["weights"]
        means, pixels = self.state_["means"] * weights, X.T * weights[:, None]
        lengths = np.sqrt(np.einsum("pn,pn->n", pixels, pixels))
        minus_cosines = -means / np.linalg.norm(means, axis=1)[:, None] @ pixels
        minus_cosines /= np.maximum(lengths, 1e-300)
        verdict = _ByAngle(*_choose_nearest(minus_cosines))
        rejected = lengths == 0
        if self.max_angle:
            rejected |= verdict.distance_to(verdict.winner) > self.max_angle
        return verdict._replace(rejected=rejected)


class _ByAngle(Verdict):
    """A verdict whose table holds minus the cosines. They rank as the angles do, for less work."""

    def distance_to(self, positions: np.ndarray) -> np.ndarray:
        return np.arccos(-super().distance_to(positions).clip(-1, 1))
