"""The classifiers that describe a class by means and covariances, all on one kernel."""

from dataclasses import dataclass
from typing import Annotated, Literal, cast

import numpy as np
from pydantic import Field
lazy from scipy.special import chdtri

from landclass._util.notes import Remark
from landclass._util.settings import Count, Number, Share
from landclass.classifiers.base import Classifier, Scores, Verdict, thinned
from landclass.classifiers.components import Components
from landclass.classifiers.covariance import (
    PIXELS_PER_FEATURE,
    Moments,
    independent_features,
    is_singular,
    moments,
    needed_shrinkage,
)
from landclass.classifiers.priors import Priors, prior_shares
from landclass.errors import InputError, listing, plural
lazy from landclass.classifiers.mixture import grow_subclasses, shrunk_subclasses

MAX_PARAMETERS = 50_000_000
Tail = Annotated[Number, Field(gt=0, lt=1)]


def chi_square_limit(tail: float, features: int) -> float:
    """Return the squared distance that a share `tail` of a Gaussian class lies beyond."""
    return float(chdtri(features, tail))


@dataclass(kw_only=True, eq=False)
class Gaussian(Classifier):
    """Subclasses say in `_describe` which means, covariances and biases stand for the classes."""

    has_distance = True

    def _describe(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        classes, features = y.max() + 1, X.shape[1]
        if classes * features**2 > MAX_PARAMETERS:
            raise InputError(
                f"{classes} classes of {features} features need more than the limit of "
                f"{MAX_PARAMETERS:,} covariances. List fewer 'features'."
            )
        kept = independent_features(X)
        if not len(kept):
            raise InputError("every feature is constant over the training pixels. Check the bands.")
        if dropped := [name for at, name in enumerate(self.features_) if at not in kept]:
            self.notes_.append(
                f"Dropped {listing(dropped)}: constant, or a linear combination of other "
                "features, over the training pixels."
            )
        used = X[:, kept] if dropped else X
        state = {"kept": kept, "owner": np.arange(classes), **self._describe(used, y)}
        return state | {"owner": self.whole_[state["owner"]]}  # the kernel sums a class's parts

    def _restore(self) -> None:
        state, tail = self.state_, getattr(self, "reject", None)
        limit = chi_square_limit(tail, len(state["kept"])) if tail else np.inf
        self.components_ = Components(
            state["means"], state["covariances"], state["bias"], state["owner"], limit
        )
        if state["owner"][-1] + 1 != len(self.classes_):
            raise ValueError("the parameters and the legend hold different classes")

    def _decide(self, X: np.ndarray) -> Verdict:
        return self.components_.decide(X[:, self.state_["kept"]])

    def score_pixels(
        self, pixels: np.ndarray, probabilities: bool = False, distance: bool = False
    ) -> Scores:
        scores, doubtful = self.score_roughly(pixels, probabilities, distance)
        self._settle(pixels, doubtful, scores)
        return scores

    def score_roughly(
        self, pixels: np.ndarray, probabilities: bool, distance: bool
    ) -> tuple[Scores, np.ndarray]:
        """Score in float32 alone. Also returns the pixels whose label that leaves in doubt."""
        kept, used = self.state_["kept"], pixels
        if len(kept) < len(pixels):
            used = pixels[kept]
            used[0, ~np.isfinite(pixels).all(axis=0)] = np.nan  # a dropped feature still masks
        return self.components_.score(used, probabilities, distance)

    def _own_covariances(self, stats: Moments, shrinkage: float | None) -> np.ndarray:
        """Shrink each class's covariance toward the pooled one, as asked or as needed."""
        pooled, features = stats.pooled, stats.means.shape[1]
        shrunk = []
        for name, count, own in zip(self.names_, stats.counts, stats.covariances):
            weight = needed_shrinkage(count, own, pooled)
            if shrinkage == 0:
                _require_invertible(name, count, own, pooled)
                weight = 0.0
            elif weight > (shrinkage or 0):
                wanted = PIXELS_PER_FEATURE * features
                cause = (
                    f"has {plural(count, 'pixel')}, fewer than {wanted} for {features} features"
                    if count < wanted
                    else "has a singular covariance (a feature does not vary within it)"
                )
                self.notes_.append(
                    f"Class '{name}' {cause}, so its covariance was shrunk {weight:.0%} "
                    "toward the pooled one."
                )
            weight = max(weight, shrinkage or 0)
            shrunk.append((1 - weight) * own + weight * pooled)
        return np.array(shrunk)


def _require_invertible(name: str, count: int, own: np.ndarray, pooled: np.ndarray) -> None:
    if count <= len(own):
        raise InputError(
            f"class '{name}' has {plural(count, 'pixel')}, but {len(own)} features need at least "
            f"{len(own) + 1}. Add training pixels, or remove 'shrinkage: 0'."
        )
    if is_singular(own, np.diag(pooled)):
        raise InputError(
            f"class '{name}' has a singular covariance: its {count} pixels do not vary in every "
            "feature. Add more varied pixels, or remove 'shrinkage: 0'."
        )


def shared_covariance(
    stats: Moments, covariance: np.ndarray, bias: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Describe classes that differ in their means and `bias` alone."""
    classes = len(stats.means)
    return {
        "means": stats.means,
        "covariances": np.repeat(covariance[None], classes, axis=0),
        "bias": np.zeros(classes) if bias is None else bias,
    }


@dataclass(kw_only=True, eq=False)
class MaximumLikelihood(Gaussian):
    """Choose the class of highest ``ln prior - ln|C| / 2 - d² / 2``, or mixture density.

    C is the class's covariance, and d the Mahalanobis distance in standard deviations.

    Parameters
    ----------
    priors : "equal", "samples", "root" or dict
        The prior weights: alike, by the sample counts, by the roots of those, or by class name.
    reject : float, optional
        Leave unclassified what lies beyond this tail of its class, such as 0.01.
    shrinkage : float, optional
        The pooled covariance's least share in each class's, from 0 to 1. 0 forbids any.
    subclasses : int or "auto"
        The most Gaussians a class, up to 32. "auto" chooses on a held-out third of the samples.

    Examples
    --------
    >>> from landclass.classifiers import MaximumLikelihood
    >>> X = [[1, 8], [2, 9], [3, 7], [8, 1], [9, 3], [7, 2]]
    >>> y = ["crop", "crop", "crop", "sand", "sand", "sand"]
    >>> MaximumLikelihood().fit(X, y).predict([[2, 8], [8, 2]]).tolist()
    ['crop', 'sand']
    """

    method = "maximum_likelihood"

    priors: Priors = "equal"
    reject: Tail | None = None
    shrinkage: Share | None = None
    subclasses: Annotated[Count, Field(le=32)] | Literal["auto"] = 1

    #: Lets fits to the same samples share their mixtures, by class; the largest must be first.
    #: It is no option, and so has no annotation.
    grown = cast(dict[int, list[Moments]] | None, None)

    def _describe(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        stats = moments(X, y)
        priors = prior_shares(self.priors, stats.counts, self.names_)
        count = self._needed_subclasses(X, y) if self.subclasses == "auto" else self.subclasses
        if count == 1:
            covariances = self._own_covariances(stats, self.shrinkage)
            bias = np.linalg.slogdet(covariances)[1] - 2 * np.log(priors)
            return {"means": stats.means, "covariances": covariances, "bias": bias}
        grown = {} if self.grown is None else self.grown
        mixtures = []
        for k in range(len(priors)):
            if k not in grown:
                grown[k] = grow_subclasses(X[y == k], count, stats.pooled)
            supported = min(count, len(grown[k]))
            mixtures.append(grown[k][supported - 1])
        # Classes too small to split are shrunk alike, or their narrower shapes would always win.
        mixtures = shrunk_subclasses(mixtures, self.shrinkage)
        sizes = (f"{name} {len(own.counts)}" for name, own in zip(self.names_, mixtures))
        self.notes_.append(Remark(f"Subclasses: {listing(sizes)}."))
        counts, means, covariances = map(np.concatenate, zip(*mixtures))
        owner = np.arange(len(priors)).repeat([len(own.counts) for own in mixtures])
        weights = priors[owner] * counts / np.bincount(owner, counts)[owner]
        bias = np.linalg.slogdet(covariances)[1] - 2 * np.log(weights)
        return {"means": means, "covariances": covariances, "bias": bias, "owner": owner}

    def _needed_subclasses(self, X: np.ndarray, y: np.ndarray) -> int:
        """Find the fewest that classify a held-out third of the samples as well as any number."""
        held = np.zeros(len(y), bool)
        held[thinned(y, np.bincount(y) // 3, seed=0)] = True
        grown: dict[int, list[Moments]] = {}
        wrong = {}
        for count in 12, 8, 6, 4, 3, 2, 1:
            trial = MaximumLikelihood(
                priors=self.priors, shrinkage=self.shrinkage or None, subclasses=count
            )
            trial.grown = grown
            trial.fit(X[~held], y[~held], names=self.names_)
            wrong[count] = trial.predict(X[held]) != y[held]
        best = min(wrong.values(), key=np.sum)
        good_enough = []
        for count, errors in wrong.items():
            standard_error = np.sqrt(np.sum(errors != best))  # of the difference, as in McNemar
            if errors.sum() - best.sum() <= standard_error:
                good_enough.append(count)
        return min(good_enough)


@dataclass(kw_only=True, eq=False)
class Mahalanobis(Gaussian):
    """Choose the nearest class in standard deviations, by its own covariance or a shared one.

    Parameters
    ----------
    covariance : "class" or "pooled"
        Whose covariance measures the distance.
    reject : float, optional
        Leave unclassified what lies beyond this tail of its class, such as 0.01.
    shrinkage : float, optional
        The pooled covariance's least share in each class's, from 0 to 1. 0 forbids any.

    Examples
    --------
    >>> from landclass.classifiers import Mahalanobis
    >>> X = [[1, 8], [2, 9], [3, 7], [8, 1], [9, 3], [7, 2]]
    >>> y = ["crop", "crop", "crop", "sand", "sand", "sand"]
    >>> Mahalanobis().fit(X, y).predict([[2, 8], [8, 2]]).tolist()
    ['crop', 'sand']
    """

    method = "mahalanobis"
    covariance: Literal["class", "pooled"] = "class"
    reject: Tail | None = None
    shrinkage: Share | None = None

    def _check_options(self) -> None:
        if self.covariance == "pooled" and self.shrinkage is not None:
            raise InputError("a pooled covariance cannot be shrunk. Remove 'shrinkage'.")

    def _describe(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        stats = moments(X, y)
        # Weighted by n, not n - 1, as in ENVI and Spectral Python.
        described = shared_covariance(stats, stats._replace(counts=stats.counts + 1).pooled)
        if self.covariance == "class":
            described["covariances"] = self._own_covariances(stats, self.shrinkage)
        return described


@dataclass(kw_only=True, eq=False)
class LinearDiscriminant(Gaussian):
    """Choose by maximum likelihood with one covariance, the pooled one, for all classes.

    Parameters
    ----------
    priors : "equal", "samples", "root" or dict
        The prior weights: alike, by the sample counts, by the roots of those, or by class name.
    reject : float, optional
        Leave unclassified what lies beyond this tail of its class, such as 0.01.

    Examples
    --------
    >>> from landclass.classifiers import LinearDiscriminant
    >>> X = [[1, 8], [2, 9], [3, 7], [8, 1], [9, 3], [7, 2]]
    >>> y = ["crop", "crop", "crop", "sand", "sand", "sand"]
    >>> LinearDiscriminant().fit(X, y).predict([[2, 8], [8, 2]]).tolist()
    ['crop', 'sand']
    """

    method = "linear_discriminant"

    priors: Priors = "equal"
    reject: Tail | None = None

    def _describe(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        stats = moments(X, y)
        priors = prior_shares(self.priors, stats.counts, self.names_)
        return shared_covariance(stats, stats.pooled, bias=-2 * np.log(priors))
