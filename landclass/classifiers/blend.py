"""The classifier that `auto` fits: trees, networks and Gaussian models, with steady weights."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, cast

import numpy as np

from landclass._util.jit import in_place
from landclass._util.settings import Count, Positive, Share
from landclass.classifiers.base import Classifier, Scores, Seed, Verdict
from landclass.classifiers.gaussian import Gaussian, MaximumLikelihood, Tail, chi_square_limit
from landclass.classifiers.network import NeuralNetwork, ShrunkDiscriminant
from landclass.classifiers.shares import ByShares, pick_winners
from landclass.classifiers.trees.classifiers import ExtraTrees

#: Takes (classes, n) shares with NaN for invalid pixels, and gives their local sums.
Smoother = Callable[[np.ndarray], np.ndarray]

#: Each member's weight among those that see the context, or among those that see the pixel alone.
WITH_CONTEXT = {"trees": 0.6, "network": 0.2, "discriminant": 0.2}
PIXEL_ALONE = {"mixture": 0.35, "gaussians": 0.3, "pixel network": 0.35}
#: A series has too many features for Gaussian classes, and networks added nothing to these two.
FOR_SERIES = {"trees": 0.75, "discriminant": 0.25}

_BATCH = 1 << 13  # pixels whose features stay in the processor's cache
_TREES, _LEAVES = 48, 256
_NETWORK_STEPS = 100_000  # samples seen
_SHRINKAGE = 0.3
_MOST_SPLIT_CLASSES, _MOST_SPLIT_WORK = 40, 100_000  # classes, and classes x features²
# A class that the pixel's own spectrum makes this unlikely is held back, but by no more than this.
_IMPLAUSIBLE, _LEAST_PLAUSIBILITY = 1e-3, 0.01


class Evidence(NamedTuple):
    """For n pixels: (classes, n) blended `shares`, and the scores of the Gaussian mixture alone."""

    shares: np.ndarray
    mixture: Scores


@dataclass(kw_only=True, eq=False)
class Blend(Classifier):
    """A weighted mean of six classifiers, on features that end with those of a `Context`.

    Parameters
    ----------
    own, logs : int
        How many features at the start are the user's own, and how many at the end are logarithms.
    context_share : float
        The weight of the members that see the context.
    sharpness : float
        The power that calibrates the probabilities. It changes no label.
    series : bool
        Whether the features are those of a series. Then only the trees and the discriminant vote,
        and see the context unless `context_share` is 0. The mixture only measures distances, on
        the few planes of the logarithms.
    """

    method = "auto"
    has_distance = True

    own: Count
    logs: Count
    context_share: Share
    sharpness: Positive = 1
    series: bool = False
    reject: Tail | None = None
    seed: Seed = 0

    @property
    def weights(self) -> dict[str, float]:
        """Each member's share of the blend."""
        if self.series:
            return dict(FOR_SERIES)
        share = self.context_share
        return {name: share * weight for name, weight in WITH_CONTEXT.items()} | {
            name: (1 - share) * weight for name, weight in PIXEL_ALONE.items()
        }

    def _columns(self, member: str) -> slice:
        if self.series and member == "mixture":
            return slice(-self.logs, None)
        if self.series and not self.context_share:
            return slice(0, self.own)
        if member in WITH_CONTEXT:
            return slice(0, -self.logs)
        return slice(0, self.own) if member == "mixture" else slice(-self.logs, None)

    def _unfitted(self, samples: int) -> dict[str, Classifier]:
        parts = len(self.whole_)
        can_split = parts <= _MOST_SPLIT_CLASSES and parts * self.own**2 <= _MOST_SPLIT_WORK
        epochs = int(np.clip(_NETWORK_STEPS // samples, 10, 200))
        gaussian: Any = {"priors": "samples", "shrinkage": _SHRINKAGE}
        trees = ExtraTrees(trees=_TREES, leaves=max(_LEAVES, 4 * parts), seed=self.seed)
        if self.series:
            mixture = MaximumLikelihood(**gaussian)
            return {"trees": trees, "discriminant": ShrunkDiscriminant(), "mixture": mixture}
        return {
            "trees": trees,
            "network": NeuralNetwork(hidden=[32], epochs=epochs, seed=self.seed),
            "discriminant": ShrunkDiscriminant(),
            "mixture": MaximumLikelihood(subclasses=3 if can_split else 1, **gaussian),
            "gaussians": MaximumLikelihood(**gaussian),
            "pixel network": NeuralNetwork(hidden=[32], epochs=epochs, seed=self.seed),
        }

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        self.members_ = self._unfitted(len(y))
        for name, member in self.members_.items():
            columns = self._columns(name)
            names, features = self.names_, self.features_[columns]
            member.fit(X[:, columns], y, names=names, features=features, whole=self.whole_.tolist())
        return {}

    def to_dict(self) -> dict[str, Any]:
        members = {name: member.to_dict()["parameters"] for name, member in self.members_.items()}
        return {"method": self.method, "options": self.options(), "parameters": members}

    def load(self, parameters: Mapping[str, Any], names: list[str], features: list[str]) -> Self:
        self._take_state({"whole": parameters["trees"]["whole"]}, names, features)
        if self.own + self.logs > len(features):
            raise ValueError("the blend has fewer features than it names")
        self.members_ = self._unfitted(1)
        for name, member in self.members_.items():
            member.load(parameters[name], names, features[self._columns(name)])
        return self

    def evidence(self, pixels: np.ndarray, distance: bool = False) -> Evidence:
        """Let every member score (features, n) pixels."""
        count, classes = pixels.shape[1], len(self.classes_)
        found = Evidence(
            np.zeros((classes, count), np.float32), Scores.blank(count, classes, True, distance)
        )
        weights = self.weights
        if distance:
            weights.setdefault("mixture", 0)
        for start in range(0, count, _BATCH):
            here = slice(start, start + _BATCH)
            batch = np.ascontiguousarray(pixels[:, here])
            for name, weight in weights.items():
                member, own = self.members_[name], batch[self._columns(name)]
                if isinstance(member, Gaussian):
                    scores, _ = member.score_roughly(own, True, distance and name == "mixture")
                    shares = scores.probabilities
                else:
                    shares = cast(ByShares, member).class_shares(own)
                if name == "mixture":
                    for whole, part in zip(found.mixture, scores):
                        whole[..., here] = part
                if name == "trees":  # the others give probabilities, and these give votes
                    weight /= cast(ExtraTrees, member).votes_a_pixel
                _add_weighted(shares, np.float32(weight), found.shares, start)
            if self.series:  # otherwise the Gaussians see to this
                found.shares[:, start + np.flatnonzero(np.isnan(batch).any(axis=0))] = np.nan
        return found

    def own_say(self, evidence: Evidence) -> np.ndarray:
        """Give the (classes, n) factors by which each pixel itself weighs its smoothed shares."""
        if self.series:
            return evidence.shares.copy()
        return plausibility(evidence.mixture.probabilities)

    def score_pixels(
        self,
        pixels: np.ndarray,
        probabilities: bool = False,
        distance: bool = False,
        smoother: Smoother | None = None,
    ) -> Scores:
        """Score (features, n) pixels. A `smoother` lets their neighbours have a say.

        Neither context nor smoothing can give a pixel a class that its own spectrum rules out,
        which keeps roads and rivers.
        """
        classes = len(self.classes_)
        evidence = self.evidence(pixels, distance or self.reject is not None)
        shares, mixture = evidence
        factors = self.own_say(evidence)
        shares = smoother(shares) if smoother else shares
        shares *= factors
        winner = np.empty(pixels.shape[1], np.uint16)
        pick_winners(shares, shares[:0], probabilities, winner)
        if probabilities:
            shares = sharpened(shares, self.sharpness)

        distances = mixture.distance
        if distances.size:
            other = np.flatnonzero(winner != mixture.winner)
            distances[other] = self.distance_to(pixels[:, other], winner[other])
        if self.reject is not None:
            features = len(self.members_["mixture"].state_["kept"])
            winner[distances**2 > chi_square_limit(self.reject, features)] = classes
        return Scores(
            winner,
            shares if probabilities else shares[:0],
            distances if distance else distances[:0],
        )

    def distance_to(self, pixels: np.ndarray, index: np.ndarray) -> np.ndarray:
        return self.members_["mixture"].distance_to(pixels[self._columns("mixture")], index)

    def _decide(self, X: np.ndarray) -> Verdict:
        raise NotImplementedError  # `score_pixels` is the rule


def plausibility(probabilities: np.ndarray) -> np.ndarray:
    """Turn the mixture's probabilities, in place, into factors that hold back unlikely classes."""
    probabilities *= np.float32(1 / _IMPLAUSIBLE)
    return probabilities.clip(_LEAST_PLAUSIBILITY, 1, out=probabilities)


def sharpened(probabilities: np.ndarray, power: float) -> np.ndarray:
    """Raise (classes, n) probabilities to a power, and make them sum to 1 again."""
    powers = np.maximum(probabilities, 1e-6) ** np.float32(power)
    total = powers[0].copy()
    for plane in powers[1:]:  # in one order, however many pixels there are
        total += plane
    return powers / total


@in_place
def _add_weighted(shares: np.ndarray, weight: np.float32, blend: np.ndarray, start: int) -> None:
    """Add (classes, n) shares to the blend's pixels from `start` on."""
    for k in range(len(shares)):
        own, summed = shares[k], blend[k, start : start + shares.shape[1]]
        for at in range(len(own)):
            summed[at] += weight * own[at]
