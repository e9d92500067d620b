"""Clusters of unlabelled pixels, as Gaussian components that the shared kernel can score."""

import warnings
from dataclasses import dataclass

import numpy as np
lazy from sklearn.cluster import KMeans
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.mixture import GaussianMixture
lazy from threadpoolctl import threadpool_limits

from landclass.classifiers.base import spreads
from landclass.classifiers.components import Components
from landclass.errors import InputError, plural

METHODS = "kmeans", "mixture"

_SAMPLE_PIXELS = 20_000
_PIXELS_PER_CLUSTER = 200  # many clusters get a larger sample
_STARTS = 3
_MIXTURE_ROUNDS = 50
_MOST_CORRELATED = 30  # features
# Added to each standardised variance, so that no component collapses onto one digital number.
_RIDGE = 1e-3


@dataclass(frozen=True)
class Clusters:
    """A rule that gives each pixel a cluster, with the sample that it was fitted to.

    Attributes
    ----------
    components : Components
        One for each cluster, in the features' own units.
    sample : (pixels, features) array
    members : (pixels,) array
        The cluster of each pixel of the sample. Every cluster has some.
    """

    components: Components
    sample: np.ndarray
    members: np.ndarray

    def __len__(self) -> int:
        return len(self.components.means)

    @property
    def means(self) -> np.ndarray:
        """The (clusters, features) means of the sample."""
        return np.array([self.sample[self.members == at].mean(axis=0) for at in range(len(self))])

    @property
    def deviations(self) -> np.ndarray:
        """The (clusters, features) standard deviations of the sample."""
        return np.array([self.sample[self.members == at].std(axis=0) for at in range(len(self))])


def assign(components: Components, pixels: np.ndarray) -> np.ndarray:
    """Give the cluster of (features, n) pixels. An invalid pixel gets a position beyond them."""
    scores, unsure = components.score(pixels, False, False)
    if len(unsure):
        values = pixels[:, unsure].T.astype(float)
        valid = np.isfinite(values).all(axis=1)
        scores.winner[unsure] = len(components.means) + 1
        if valid.any():
            scores.winner[unsure[valid]] = components.decide(values[valid]).winner
    return scores.winner


def fit_clusters(values: np.ndarray, count: int, method: str, seed: int) -> Clusters:
    """Fit at most `count` clusters to a seeded sample of finite (pixels, features) values.

    The clusters are ordered by the mean of their standardised features: from dark to bright.
    """
    size = max(_SAMPLE_PIXELS, _PIXELS_PER_CLUSTER * count)
    sample = np.random.default_rng(seed).permutation(values)[:size].astype(float)
    distinct = len(np.unique(sample, axis=0))
    if distinct < 2:
        raise InputError("its valid pixels are all alike. Check the file, its masks and nodata.")
    if distinct < count:
        raise InputError(
            f"its sample holds only {plural(distinct, 'different pixel')}, which cannot make "
            f"{count} clusters. Set k to {distinct} or less."
        )
    centre, scale = sample.mean(axis=0), spreads(sample, standardise=True)
    means, covariances, bias = _fit((sample - centre) / scale, count, method, seed)
    order = np.argsort(means.mean(axis=1), kind="stable")
    means, covariances = centre + scale * means, covariances * np.outer(scale, scale)

    def keeping(kept: np.ndarray) -> Clusters:
        owners = np.arange(len(kept))
        components = Components(means[kept], covariances[kept], bias[kept], owners, np.inf)
        return Clusters(components, sample, assign(components, sample.T))

    clusters = keeping(order)
    winning = np.unique(clusters.members)  # a mixture's component may be outweighed everywhere
    return clusters if len(winning) == count else keeping(order[winning])


def _fit(
    standard: np.ndarray, count: int, method: str, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the means, covariances and biases that `Components` takes, in standard units."""
    features = standard.shape[1]
    identity = np.eye(features)
    # On one thread, sums run in one order on every machine. A mixture that has not quite settled
    # after its rounds is still a sound set of clusters.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        if method == "kmeans":
            fitted = KMeans(count, n_init=_STARTS, random_state=seed).fit(standard)
            return fitted.cluster_centers_, np.tile(identity, (count, 1, 1)), np.zeros(count)

        # A full covariance needs several pixels for each feature, and costs their square.
        is_full = features <= _MOST_CORRELATED and len(standard) >= 5 * features * count
        mixture = GaussianMixture(
            count,
            covariance_type="full" if is_full else "diag",
            reg_covar=_RIDGE,
            max_iter=_MIXTURE_ROUNDS,
            tol=5e-3,
            random_state=seed,
        ).fit(standard)
    covariances = mixture.covariances_ if is_full else mixture.covariances_[:, None] * identity
    bias = np.linalg.slogdet(covariances)[1] - 2 * np.log(mixture.weights_)
    return mixture.means_, covariances, bias
