"""Linear combinations that are learned from the training pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from landclass._util.jit import compiled
from landclass._util.settings import Count, Texts
from landclass.classifiers.base import spreads
from landclass.classifiers.covariance import independent_features, moments
from landclass.errors import InputError, plural
from landclass.features.base import Expression, Feature


@dataclass(kw_only=True, eq=False)
class Projection(Feature):
    """Several features made from those in `of`, by default the spectral bands."""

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
        if (count := getattr(self, self.key)) > len(bound.inputs_):
            raise InputError(
                f"{plural(len(bound.inputs_), 'band')} cannot give {count} axes. Ask for fewer."
            )
        bound.inputs_ = [plane.bind(bands) for plane in bound.inputs_]
        bound.bands_ = [band for plane in bound.inputs_ for band in plane.bands_]
        return bound

    def learn(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """(outputs, inputs) weights, from (samples, inputs) and class positions."""
        axes = self._axes(X, y)[:, ::-1][:, : len(self.outputs)].T
        largest = np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1)
        return axes * np.sign(largest)

    def _axes(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """As columns, the most telling last."""
        raise NotImplementedError


@dataclass(kw_only=True, eq=False)
class PrincipalComponents(Projection):
    key = "pca"

    pca: Count
    standardise: bool = False

    def _axes(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        scale = spreads(X, self.standardise)
        return np.linalg.eigh(np.atleast_2d(np.cov((X / scale).T)))[1] / scale[:, None]


@dataclass(kw_only=True, eq=False)
class Fisher(Projection):
    """The directions of most spread between classes for their spread within."""

    key = "fisher"

    fisher: Count

    def _axes(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        from scipy.linalg import eigh

        kept = independent_features(X)
        if self.fisher > (most := min(y.max(), len(kept))):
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
    """(outputs, 1 + planes) offsets and weights that give `features`; None with no projection."""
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
            own[0, at + 1] = 1
        rows.append(own)
    return np.vstack(rows)


@compiled
def project(matrix: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """(outputs, n) from (planes, n). Unlike BLAS, it rounds a pixel alike wherever it lies."""
    out, sums = np.empty((len(matrix), pixels.shape[1]), pixels.dtype), np.empty(512)
    for start in range(0, pixels.shape[1], len(sums)):
        end = min(start + len(sums), pixels.shape[1])
        for row in range(len(matrix)):
            sums[:] = matrix[row, 0]
            for plane in range(len(pixels)):
                weight, values = matrix[row, plane + 1], pixels[plane, start:end]
                for at in range(len(values)):
                    sums[at] += weight * values[at]
            result = out[row, start:end]
            for at in range(len(result)):
                result[at] = sums[at]
    return out
