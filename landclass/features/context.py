"""Context: local means and variation at several scales."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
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
lazy from landclass.spatial.windows import window_mean, window_sum

Sigma = Annotated[Number, Field(ge=0, le=50)]
Sigmas = Annotated[list[Sigma], Listed, Field(min_length=1, max_length=6)]
type _Filter = Callable[[np.ndarray], np.ndarray]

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
    logs : float, optional
        A sigma at which the means of all inputs' logarithms are features too. 0 gives the
        logarithms themselves.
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
    logs: Sigma | None = None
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
        return math.ceil(_CUT * max(*self.context, self.logs or 0))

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
        bound.bands_ = list(dict.fromkeys([*plane.bands_ for plane in bound.inputs_]))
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
        if self.logs is not None:
            suffix = f"log_mean{self.logs:g}" if self.logs else "log"
            yield from (f"{prefix}{plane.name}_{suffix}" for plane in self.inputs_)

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
            np.log(log.clip(own_least, np.inf, out=log), out=log)
        components = project(np.array(axes), logs.reshape(len(logs), -1)).reshape(-1, *shape)

        invalid = np.isnan(components[0])
        means_at = {
            sigma: _local_mean(invalid, sigma) for sigma in {*self.context, self.logs} if sigma
        }
        for sigma in self.context:
            yield from _local_moments(components, means_at[sigma]) if sigma else components
        if self.logs is not None:
            yield from map(means_at[self.logs], logs) if self.logs else logs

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


def _local_mean(invalid: np.ndarray, sigma: float) -> _Filter:
    """Make the filter that takes Gaussian-weighted means over the valid pixels."""
    offsets = np.arange(-math.ceil(_CUT * sigma), math.ceil(_CUT * sigma) + 1)
    weights = np.exp(-0.5 * (offsets / max(sigma, 0.1)) ** 2).astype(np.float32)
    total = np.empty(invalid.shape, np.float32)
    window_sum((~invalid).astype(np.float32), weights, total)
    total[invalid] = np.nan
    return partial(window_mean, weights=weights, total=total)


def _local_moments(components: np.ndarray, mean_of: _Filter) -> Iterator[np.ndarray]:
    """Yield the components' local means, and then the log variances of the leading ones."""
    means = [mean_of(plane) for plane in components]
    yield from means
    for plane, mean in zip(components[:_VARYING_COMPONENTS], means):
        variance = mean_of(np.square(plane))
        variance -= mean * mean
        variance.clip(0, np.inf, out=variance)
        variance += _LEAST_VARIANCE
        yield np.log(variance, out=variance)
