"""The classifier that `auto` fits: trees, networks and a Gaussian mixture, with steady weights."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self, cast

import numpy as np
from pydantic import Field

from landclass._util.jit import in_place
from landclass._util.settings import Count, Positive, Share
from landclass.classifiers.base import Classifier, Scores, Seed, Verdict
from landclass.classifiers.covariance import moments
from landclass.classifiers.gaussian import Gaussian, MaximumLikelihood, Tail, chi_square_limit
from landclass.classifiers.network import ShrunkDiscriminant, WhitenedNetwork
from landclass.classifiers.shares import ByShares, pick_winners
from landclass.classifiers.trees.classifiers import ExtraTrees, Forest

#: Takes (classes, n) shares and perhaps a `guide`, as `spatial.windows.local_sums` does.
type Smoother = Callable[..., np.ndarray]

#: Each member's weight among those that see the context. The mixture sees the pixel alone.
WITH_CONTEXT = {"trees": 0.5, "network": 0.25, "logistic regression": 0.25}
#: A series has too many features for Gaussian classes, and networks added nothing to these two.
FOR_SERIES = {"trees": 0.75, "discriminant": 0.25}

_TREES, _SERIES_TREES, _LEAVES = 24, 48, 256
_SHRINKAGE = 0.3
_MOST_SPLIT_CLASSES, _MOST_SPLIT_WORK = 40, 100_000  # classes, and classes x features²
# A class that the pixel's own spectrum makes this unlikely is held back, but by no more than this.
_IMPLAUSIBLE, _LEAST_PLAUSIBILITY = 1e-3, 0.01
# Smoothing stops where the leading components differ by this many deviations within a class.
_LEADING_COMPONENTS, _EDGE = 3, 5.5
_LEAST_VARIANCE = 1e-6  # of a component's over the whole scene


class _CoarseTrees(ExtraTrees):
    """Extra trees with a third of the thresholds. Once blended and smoothed, they do as well."""

    threshold_budget = 512


class Evidence(NamedTuple):
    """For n pixels: (classes, n) blended `shares`, and the scores of the Gaussian mixture alone."""

    shares: np.ndarray
    mixture: Scores


@dataclass(kw_only=True, eq=False)
class Blend(Classifier):
    """A weighted mean of four classifiers, on features that end with those of a `Context`.

    Parameters
    ----------
    own, logs : int
        How many features at the start are the user's own, and how many at the end are logarithms
        or their local means.
    context_share : float
        The weight of the members that see the context.
    pixel_share : float
        The weight of a pixel's own probabilities beside the smoothed ones.
    sharpness, doubt : float
        These calibrate the probabilities, and change no label. They are raised to the power
        `sharpness`, and then a share `doubt` is spread evenly over the classes.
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
    pixel_share: Share = 0
    sharpness: Positive = 1
    doubt: Annotated[Share, Field(lt=1)] = 0
    series: bool = False
    reject: Tail | None = None
    seed: Seed = 0

    @property
    def weights(self) -> dict[str, float]:
        """Each member's share of the blend."""
        if self.series:
            return dict(FOR_SERIES)
        share = self.context_share
        weights = {name: share * weight for name, weight in WITH_CONTEXT.items()}
        return weights | {"mixture": 1 - share}

    @property
    def _leading(self) -> slice:
        """The columns of the leading components."""
        return slice(self.own, self.own + min(self.logs, _LEADING_COMPONENTS))

    def _columns(self, member: str) -> slice:
        if member == "mixture":
            return slice(-self.logs, None) if self.series else slice(0, self.own)
        if self.series and not self.context_share:
            return slice(0, self.own)
        if self.series or member == "trees":
            return slice(0, -self.logs)
        # The means of the logarithms, and the variation of the leading components before them
        return slice(-self.logs - min(self.logs, _LEADING_COMPONENTS), None)

    def _unfitted(self) -> dict[str, Classifier]:
        parts = len(self.whole_)
        can_split = parts <= _MOST_SPLIT_CLASSES and parts * self.own**2 <= _MOST_SPLIT_WORK
        subclasses = 3 if can_split and not self.series else 1
        mixture = MaximumLikelihood(priors="samples", shrinkage=_SHRINKAGE, subclasses=subclasses)
        leaves = max(_LEAVES, 4 * parts)
        if self.series:
            trees = ExtraTrees(trees=_SERIES_TREES, leaves=leaves, seed=self.seed)
            return {"trees": trees, "discriminant": ShrunkDiscriminant(), "mixture": mixture}
        return {
            "trees": _CoarseTrees(trees=_TREES, leaves=leaves, seed=self.seed),
            "network": WhitenedNetwork(hidden=[32], seed=self.seed),
            "logistic regression": WhitenedNetwork(),
            "mixture": mixture,
        }

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        self.members_ = self._unfitted()
        for name, member in self.members_.items():
            columns = self._columns(name)
            names, features = self.names_, self.features_[columns]
            member.fit(X[:, columns], y, names=names, features=features, whole=self.whole_.tolist())
        variances = np.diag(moments(X[:, self._leading], y).pooled)
        return {"edges": _EDGE * np.sqrt(np.maximum(variances, _LEAST_VARIANCE))}

    def to_dict(self) -> dict[str, Any]:
        members = {name: member.to_dict()["parameters"] for name, member in self.members_.items()}
        parameters = members | {"edges": self.state_["edges"].tolist()}
        return {"method": self.method, "options": self.options(), "parameters": parameters}

    def load(self, parameters: Mapping[str, Any], names: list[str], features: list[str]) -> Self:
        state = {"whole": parameters["trees"]["whole"], "edges": parameters["edges"]}
        self._take_state(state, names, features)
        if self.own + self.logs > len(features):
            raise ValueError("the blend has fewer features than it names")
        edges = self.state_["edges"]
        if edges.shape != (len(features[self._leading]),) or not (edges > 0).all():
            raise ValueError("the blend's edges do not fit its features")
        self.members_ = self._unfitted()
        for name, member in self.members_.items():
            member.load(parameters[name], names, features[self._columns(name)])
        return self

    def evidence(self, pixels: np.ndarray, distance: bool = False) -> Evidence:
        """Let every member score (features, n) pixels."""
        count, classes = pixels.shape[1], len(self.classes_)
        blended = np.zeros((classes, count), np.float32)
        for name, weight in self.weights.items():
            member = self.members_[name]
            if isinstance(member, Forest):  # the others give probabilities, and these give votes
                weight /= member.votes_a_pixel
            if isinstance(member, ByShares):
                _add_weighted(member.class_shares(pixels[self._columns(name)]), weight, blended)
        mixture = Scores.blank(count, classes, False, False)
        if distance or not self.series:
            gaussian = cast(Gaussian, self.members_["mixture"])
            mixture, _ = gaussian.score_roughly(pixels[self._columns("mixture")], True, distance)
        if self.series:  # the discriminant gives NaN for a gap in the features that it sees
            unseen = pixels[self._columns("discriminant").stop :]
            blended[:, np.isnan(unseen.max(axis=0))] = np.nan
        else:  # the mixture's probabilities are NaN in the gaps
            _add_weighted(mixture.probabilities, self.weights["mixture"], blended)
        return Evidence(blended, mixture)

    def _in_context(
        self, pixels: np.ndarray, evidence: Evidence, smoother: Smoother | None
    ) -> np.ndarray:
        """Smooth the blended shares, and give each pixel itself its say. It uses up `evidence`."""
        shares = evidence.shares
        if self.series:
            return shares * (smoother(shares) if smoother else shares)
        smoothed = shares
        if smoother:
            guide = np.divide(pixels[self._leading], self.state_["edges"][:, None], dtype="float32")
            smoothed = smoother(shares, guide=guide)
        mixture = evidence.mixture.probabilities
        _settle(shares, self.pixel_share, smoothed, _total(smoothed), mixture)
        return shares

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
        shares, mixture = self._in_context(pixels, evidence, smoother), evidence.mixture
        winner = np.empty(pixels.shape[1], np.uint16)
        pick_winners(shares, shares[:0], probabilities, winner)
        if probabilities:
            shares = sharpened(shares, self.sharpness)
            shares *= np.float32(1 - self.doubt)
            shares += np.float32(self.doubt / classes)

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


def sharpened(probabilities: np.ndarray, power: float) -> np.ndarray:
    """Raise (classes, n) probabilities to a power, and make them sum to 1 again."""
    powers = np.maximum(probabilities, 1e-6) ** np.float32(power)
    return powers / _total(powers)


def _total(shares: np.ndarray) -> np.ndarray:
    """Sum (classes, n) shares over the classes, in one order however many pixels there are."""
    total = shares[0].copy()
    for plane in shares[1:]:
        total += plane
    return total


@in_place
def _add_weighted(shares: np.ndarray, weight: float, blended: np.ndarray) -> None:
    """Add (classes, n) shares to the blend's."""
    factor = np.float32(weight)
    for k in range(len(shares)):
        own, summed = shares[k], blended[k]
        for at in range(len(own)):
            summed[at] += factor * own[at]


@in_place
def _settle(
    shares: np.ndarray, weight: float, smoothed: np.ndarray, total: np.ndarray, mixture: np.ndarray
) -> None:
    """Mix (classes, n) `shares`, by their `weight`, with the `smoothed` ones, in place.

    A class that the `mixture` finds implausible is held back. That matters on thin lines, where
    context misleads. The (n,) `total` of the smoothed shares exceeds 1 in anything wider, and there
    the bar falls with its eighth power, since an odd pixel in a field is mostly noise.
    """
    one, own_weight = np.float32(1), np.float32(weight)
    for k in range(len(shares)):
        own, around, probabilities = shares[k], smoothed[k], mixture[k]
        for at in range(len(own)):
            leniency = max(total[at], one) ** 8 / np.float32(_IMPLAUSIBLE)
            plausibility = min(probabilities[at] * leniency, one)
            mixed = own_weight * own[at] + (one - own_weight) * around[at] / total[at]
            own[at] = mixed * max(plausibility, np.float32(_LEAST_PLAUSIBILITY))
