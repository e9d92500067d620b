"""Context: local means and variation at several scales."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from landclass._util.settings import Listed, Number, Texts
from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.features.base import Feature, Part
from landclass.features.projection import project
from landclass.scenes.probe import probe
from landclass.scenes.scene import Scene
from landclass.spatial.windows import window_sum

Sigmas = Annotated[
    list[Annotated[Number, Field(ge=0, le=50)]], Listed, Field(min_length=1, max_length=6)
]

_COMPONENTS = 6
_VARYING_COMPONENTS = 3
_CUT = 2  # sigmas
_BELOW_DARKEST = 0.15  # of the way from the darkest values to the median
_LEAST_BRIGHTNESS = 0.05  # likewise
_LEAST_VARIANCE = 1e-3  # of a component's over the whole scene


@dataclass(kw_only=True, eq=False)
class Context(Feature):
    """Gaussian-weighted means and variation around each pixel, over the valid pixels.

    They are taken of the leading principal components of the inputs' logarithms: the means of
    six, and the log variances of three.

    Parameters
    ----------
    context : list of float
        The sigmas in pixels. A window is cut at twice its sigma. 0 gives the components themselves.
    of : list of str, optional
        Bands, indices or expressions. The default is the spectral bands.
    logs : bool
        Whether the inputs' logarithms are features too.
    basis : list of lists of float, optional
        What was measured on the training scene. A model stores it.

    Examples
    --------
    >>> Context(context=[1.5, 5]).bind(["red", "nir"], ["red", "nir"]).outputs[:3]
    ['pc1_mean1.5', 'pc2_mean1.5', 'pc1_variation1.5']
    """

    key = "context"

    context: Sigmas
    of: Texts | None = None
    logs: bool = False
    basis: list[list[Number]] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.name = self.name or self.key
        self.inputs_: list[Feature] = []
        self.parts_: list[Feature] = []
        if len(set(self.context)) < len(self.context):
            raise InputError("'context' lists a sigma twice. Remove one.")

    @property
    def halo(self) -> int:
        return math.ceil(_CUT * max(self.context))

    @property
    def planes(self) -> Sequence[Feature]:
        return self.parts_

    @property
    def outputs(self) -> list[str]:
        return [part.name for part in self.parts_]

    @property
    def can_be_undefined(self) -> bool:
        return any(plane.can_be_undefined for plane in self.inputs_)

    def bind(self, bands: Sequence[str], spectral: Sequence[str] = ()) -> Self:
        bound = replace(self, of=self.of or list(spectral))
        bound.inputs_ = [bound.expression_of(text, bands) for text in bound.of or ()]
        bound.bands_ = list(dict.fromkeys(b for plane in bound.inputs_ for b in plane.bands_))
        count = len(bound.inputs_)
        expected = [count] * 2 + [1 + count] * min(count, _COMPONENTS)
        if self.basis is not None and list(map(len, self.basis)) != expected:
            raise InputError("its 'basis' does not fit the bands under 'of'. Remove 'basis'.")
        bound.parts_ = [Part(name=name).of(bound) for name in bound._plane_names()]
        return bound

    def _plane_names(self) -> Iterator[str]:
        prefix = "" if self.name == self.key else f"{self.name}_"
        components = [f"{prefix}pc{n + 1}" for n in range(min(len(self.inputs_), _COMPONENTS))]
        for sigma in self.context:
            if not sigma:
                yield from components
                continue
            yield from (f"{name}_mean{sigma:g}" for name in components)
            yield from (f"{name}_variation{sigma:g}" for name in components[:_VARYING_COMPONENTS])
        if self.logs:
            yield from (f"{prefix}{plane.name}_log" for plane in self.inputs_)

    def measured(self, scene: Scene, compute: Compute) -> Self:
        if self.basis is not None:
            return self
        by_band = dict(zip(self.bands_, probe(scene, self.bands_, compute).T))
        values = np.empty((0, 0))
        if len(next(iter(by_band.values()))):
            values = np.array([plane.compute(by_band) for plane in self.inputs_], float)
            values = values[:, np.isfinite(values).all(axis=0)]
        if values.shape[1] < 2:
            raise InputError(
                f"feature '{self.name}': its bands have no valid pixel. Check the masks."
            )
        return replace(self, basis=_measure_basis(values)).bind(scene.bands)

    def compute_parts(self, by_band: Mapping[str, np.ndarray]) -> Iterator[np.ndarray]:
        assert self.basis is not None
        zero, least, *axes = self.basis
        shape = next(iter(by_band.values())).shape
        logs = np.empty((len(self.inputs_), *shape), np.float32)
        for log, plane, own_zero, own_least in zip(logs, self.inputs_, zero, least):
            np.subtract(plane.compute(by_band), own_zero, out=log, casting="same_kind")
            np.log(np.maximum(log, own_least, out=log), out=log)
        components = project(np.array(axes), logs.reshape(len(logs), -1)).reshape(-1, *shape)

        invalid = np.isnan(components[0])
        known = np.where(invalid, np.float32(0), components) if invalid.any() else components
        squares = np.square(known[:_VARYING_COMPONENTS])
        for sigma in self.context:
            yield from _local_moments(known, squares, invalid, sigma) if sigma else components
        if self.logs:
            yield from logs

    def spec(self) -> Any:
        return {key: value for key, value in self.options().items() if value is not None}


def _measure_basis(values: np.ndarray) -> list[list[float]]:
    """From (inputs, pixels), give each input's zero and least value, and the components' axes."""
    darkest, median = np.percentile(values, [0.1, 50], axis=1)
    span = np.where(median > darkest, median - darkest, np.ptp(values, axis=1))
    span[span == 0] = 1
    zero, least = darkest - _BELOW_DARKEST * span, _LEAST_BRIGHTNESS * span
    logs = np.log(np.maximum(values - zero[:, None], least[:, None]))
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(logs)))
    variances, axes = variances[::-1][:_COMPONENTS], axes.T[::-1][:_COMPONENTS]
    largest = np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1)
    spreads = np.sqrt(np.maximum(variances, 1e-6 * variances[0] + 1e-12))
    axes = axes * np.sign(largest) / spreads[:, None]
    return [zero.tolist(), least.tolist(), *np.c_[-axes @ logs.mean(axis=1), axes].tolist()]


def _local_moments(
    known: np.ndarray, squares: np.ndarray, invalid: np.ndarray, sigma: float
) -> Iterator[np.ndarray]:
    """Yield the local means of `known`, which is 0 where invalid, and then the log variances."""
    offsets = np.arange(-math.ceil(_CUT * sigma), math.ceil(_CUT * sigma) + 1)
    weights = np.exp(-0.5 * (offsets / max(sigma, 0.1)) ** 2).astype(np.float32)
    total = np.empty(invalid.shape, np.float32)
    window_sum((~invalid).astype(np.float32), weights, total)
    total[invalid] = np.nan

    def mean_of(plane: np.ndarray) -> np.ndarray:
        mean = np.empty_like(plane)
        window_sum(plane, weights, mean)
        return np.divide(mean, total, out=mean)

    means = [mean_of(plane) for plane in known]
    yield from means
    for square, mean in zip(squares, means):
        variance = mean_of(square)
        variance -= mean * mean
        yield np.log(np.maximum(variance, 0, out=variance) + _LEAST_VARIANCE, out=variance)
