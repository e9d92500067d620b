"""Linear combinations that are learned from the training pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
lazy from scipy.linalg import eigh

from landclass._util.jit import compiled
from landclass._util.settings import Count, Texts
from landclass.classifiers.base import spreads
from landclass.classifiers.covariance import independent_features, moments
from landclass.errors import InputError, plural
from landclass.features.base import Expression, Feature

_BLOCK = 512  # pixels whose sums stay in the cache


@dataclass(kw_only=True, eq=False)
class Projection(Feature):
    """Linear combinations of the bands or expressions in `of`, by default the spectral bands."""

    of: Texts | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.name = self.name or self.key
        self.inputs_ = [Expression(expression=name) for name in self.of or ()]

    @property
    def planes(self) -> Sequence[Feature]:
        return self.inputs_

    @property
    def outputs(self) -> list[str]:
        return [f"{self.name}{n + 1}" for n in range(getattr(self, self.key))]

    def bind(self, bands: Sequence[str], spectral: Sequence[str] = ()) -> Self:
        bound = replace(self, of=self.of or list(spectral))
        count = getattr(self, self.key)
        if count > len(bound.inputs_):
            raise InputError(
                f"{plural(len(bound.inputs_), 'band')} cannot give {count} axes. Ask for fewer."
            )
        bound.undefined_is_zero_ = self.undefined_is_zero_
        bound.inputs_ = [self.expression_of(text, bands) for text in bound.of or ()]
        bound.bands_ = [*plane.bands_ for plane in bound.inputs_]
        return bound

    def learn(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Learn (outputs, inputs) weights from (samples, inputs) values and class positions."""
        best_first = self._axes(X, y)[:, ::-1]
        axes = best_first[:, : len(self.outputs)].T
        # An axis has no sign of its own, so its largest weight is made positive.
        largest = np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1)
        return axes * np.sign(largest)

    def _axes(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return all axes as columns, with the most telling last."""
        raise NotImplementedError


@dataclass(kw_only=True, eq=False)
class PrincipalComponents(Projection):
    """The directions in which the training samples vary most.

    Parameters
    ----------
    pca : int
        The number of components.
    standardise : bool
        Whether to divide each input by its standard deviation first.

    Examples
    --------
    >>> PrincipalComponents(pca=2, of=["red", "nir", "swir1"]).outputs
    ['pca1', 'pca2']
    """

    key = "pca"

    pca: Count
    standardise: bool = False

    def _axes(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        scale = spreads(X, self.standardise)
        covariance = np.atleast_2d(np.cov((X / scale).T))
        _, axes = np.linalg.eigh(covariance)
        return axes / scale[:, None]


@dataclass(kw_only=True, eq=False)
class Fisher(Projection):
    """The directions with the most spread between classes for their spread within classes.

    Parameters
    ----------
    fisher : int
        The number of axes, which is less than the number of classes.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.array([[0.0, 0], [1, 9], [0, 9], [1, 0], [5, 0], [6, 9], [5, 9], [6, 0]])
    >>> weights = Fisher(fisher=1).learn(X, np.repeat([0, 1], 4))
    >>> (abs(weights) > 1e-9).tolist()  # only the first input tells the classes apart
    [[True, False]]
    """

    key = "fisher"

    fisher: Count

    def _axes(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        kept = independent_features(X)
        most = min(y.max(), len(kept))
        if self.fisher > most:
            raise InputError(
                f"{plural(y.max() + 1, 'class')} in {plural(len(kept), 'independent band')} give "
                f"at most {most} Fisher axes. Lower 'fisher'."
            )
        stats = moments(X[:, kept], y)
        between = np.atleast_2d(np.cov(stats.means.T, fweights=stats.counts))
        axes = np.zeros((X.shape[1], len(kept)))
        axes[kept] = eigh(between, stats.pooled)[1]
        return axes


def learn_projection(
    features: Sequence[Feature], planes: Sequence[str], X: np.ndarray, y: np.ndarray
) -> np.ndarray | None:
    """Learn the matrix that turns planes into the features' outputs.

    Parameters
    ----------
    features : sequence of Feature
        The bound features.
    planes : sequence of str
        The names of the columns of `X`.
    X, y : ndarray
        The (samples, planes) values and the (samples,) classes.

    Returns
    -------
    ndarray of shape (outputs, 1 + planes) or None
        Each row holds an offset and then the weights. It is None if no feature is a projection.
    """
    if not any(isinstance(feature, Projection) for feature in features):
        return None
    rows = []
    for feature in features:
        at = np.array([planes.index(plane.name) for plane in feature.planes])
        own = np.zeros((len(feature.outputs), 1 + len(planes)))
        if isinstance(feature, Projection):
            values = X[:, at].astype(float)
            weights = feature.learn(values, np.unique(y, return_inverse=True)[1])
            np.add.at(own.T, at + 1, weights.T)
            own[:, 0] = -weights @ values.mean(axis=0)
        else:
            own[np.arange(len(at)), at + 1] = 1
        rows.append(own)
    return np.vstack(rows)


@compiled
def project(matrix: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Apply a matrix from `learn_projection` to (planes, n) pixels, to give (outputs, n).

    Unlike BLAS, it rounds a pixel alike wherever it lies.
    """
    out = np.empty((len(matrix), pixels.shape[1]), pixels.dtype)
    sums = np.empty(_BLOCK)
    for start in range(0, pixels.shape[1], len(sums)):
        end = min(start + len(sums), pixels.shape[1])
        for row in range(len(matrix)):
            sums[:] = matrix[row, 0]
            for plane in range(len(pixels)):
                weight = matrix[row, plane + 1]
                values = pixels[plane, start:end]
                for at in range(len(values)):
                    sums[at] += weight * values[at]
            result = out[row, start:end]
            for at in range(len(result)):
                result[at] = sums[at]
    return out
