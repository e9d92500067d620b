"""A small neural network: fitted by scikit-learn, stored as weights, and scored by a kernel."""

import itertools
import warnings
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.neural_network import MLPClassifier

from landclass._util.jit import in_place, inlined
from landclass._util.memory import aligned_empty
from landclass._util.settings import Count, Listed
from landclass.classifiers.base import Seed, spreads
from landclass.classifiers.kernel import exp_minus_half
from landclass.classifiers.shares import ByShares, Sampled, SampleLimit
from landclass.classifiers.simd import (
    WIDTH,
    add,
    div,
    fma,
    if_less,
    load,
    mul,
    prefetch,
    splat,
    store,
    sub,
)

Layers = Annotated[list[Annotated[Count, Field(le=2048)]], Listed, Field(max_length=8)]

_WHITENING_SHRINKAGE = 0.003
_SAMPLES_SEEN = 100_000
# The pixels of a field are alike, so any number of them counts as this many against weight decay.
_WORTH_OF_SAMPLES = 100


@dataclass(kw_only=True, eq=False)
class NeuralNetwork(Sampled, ByShares):
    """Choose by a multilayer perceptron with rectified units.

    Parameters
    ----------
    hidden : int or list of int
        The number of units in each hidden layer.
    epochs : int
        The most passes over the samples.
    standardise : bool
        Whether to divide each feature by its standard deviation first.
    samples : int
        Past this many training samples, a random share of each class is used.
    seed : int
        Seeds all that is random.

    Examples
    --------
    >>> from landclass.classifiers import NeuralNetwork
    >>> X = [[1, 8], [2, 9], [3, 7], [8, 1], [9, 3], [7, 2]]
    >>> y = ["crop", "crop", "crop", "sand", "sand", "sand"]
    >>> NeuralNetwork().fit(X, y).predict([[2, 8], [8, 2]]).tolist()
    ['crop', 'sand']
    """

    method = "neural_network"

    samples: SampleLimit = 20_000
    hidden: Layers = (64,)  # type: ignore[assignment]  # scikit-learn allows no list as a default
    epochs: Annotated[Count, Field(le=10_000)] = 300
    standardise: bool = True

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        X, y = self._limited(X, y)
        centre = X.mean(axis=0) if self.standardise else np.zeros(X.shape[1])
        return self._train(X, y, centre, spreads(X, self.standardise))

    def _train(
        self, X: np.ndarray, y: np.ndarray, centre: np.ndarray, scale: np.ndarray
    ) -> dict[str, np.ndarray]:
        network = MLPClassifier(
            self.hidden, max_iter=self.epochs, learning_rate_init=0.005, random_state=self.seed
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Stochastic Optimizer|The number of unique classes")
            network.fit(((X - centre) / scale).astype(np.float32, order="C"), y)
        return network_state(network.coefs_, network.intercepts_, centre, scale)

    def _restore(self) -> None:
        state = self.state_
        if "X" in state:  # format 1 stored the samples, so its network is trained once more
            self.state_ = self._train(state["X"], state["y"], state["centre"], state["scale"])
        self._network = Network(self.state_, len(self.features_), len(self.whole_))

    def shares(self, pixels: np.ndarray) -> np.ndarray:
        return self._network.probabilities(pixels)


@dataclass(kw_only=True, eq=False)
class ShrunkDiscriminant(ByShares):
    """A linear discriminant whose pooled covariance is shrunk a tenth of the way to a sphere.

    That is a network with no hidden layer.
    """

    method = "shrunk_discriminant"

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        centre, scale = X.mean(axis=0), spreads(X, True)
        means, pooled = _means_and_pooled((X - centre) / scale, y, shrinkage=0.1)
        weights = np.linalg.solve(pooled, means.T)
        biases = np.log(np.bincount(y) / len(y)) - np.sum(means.T * weights, axis=0) / 2
        return network_state([weights], [biases], centre, scale)

    def _restore(self) -> None:
        self._network = Network(self.state_, len(self.features_), len(self.whole_))

    def shares(self, pixels: np.ndarray) -> np.ndarray:
        return self._network.probabilities(pixels)


@dataclass(kw_only=True, eq=False)
class WhitenedNetwork(ByShares):
    """A network with strong weight decay, on features whitened by their within-class covariance.

    Crops often differ in small contrasts between correlated bands. Whitening lets those count as
    much as brightness does. With no `hidden` layer, this is logistic regression.
    """

    method = "whitened_network"

    hidden: Layers = ()  # type: ignore[assignment]  # scikit-learn allows no list as a default
    seed: Seed = 0

    def _fit(self, X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        centre, scale = X.mean(axis=0), spreads(X, True)
        standard = (X - centre) / scale
        _, pooled = _means_and_pooled(standard, y, _WHITENING_SHRINKAGE)
        whitener = np.linalg.inv(np.linalg.cholesky(pooled)).T
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Stochastic Optimizer|lbfgs|The number of unique")
            weights, biases = self._train((standard @ whitener).astype(np.float32), y)
        # Whitening is linear, so it becomes part of the first layer.
        return network_state([whitener @ weights[0], *weights[1:]], biases, centre, scale)

    def _train(self, X: np.ndarray, y: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Give each layer's (inputs, outputs) weights, and each layer's biases."""
        if not self.hidden:
            linear = LogisticRegression(alpha=len(y) / _WORTH_OF_SAMPLES, max_iter=50).fit(X, y)
            return [linear.coef_.T], [linear.intercept_]
        epochs = int(np.clip(_SAMPLES_SEEN // len(y), 10, 200))
        network = MLPClassifier(
            self.hidden, alpha=1, max_iter=epochs, learning_rate_init=0.005, random_state=self.seed
        ).fit(X, y)
        return network.coefs_, network.intercepts_

    def _restore(self) -> None:
        self._network = Network(self.state_, len(self.features_), len(self.whole_))

    def shares(self, pixels: np.ndarray) -> np.ndarray:
        return self._network.probabilities(pixels)


def _means_and_pooled(
    X: np.ndarray, y: np.ndarray, shrinkage: float
) -> tuple[np.ndarray, np.ndarray]:
    """Give the classes' means, and the covariance within them, shrunk toward a sphere."""
    means = np.array([X[y == k].mean(axis=0) for k in range(y.max() + 1)])
    within = X - means[y]
    pooled = within.T @ within / len(y)
    sphere = max(pooled.trace() / len(pooled), 1e-6) * np.eye(len(pooled))
    return means, (1 - shrinkage) * pooled + shrinkage * sphere


def network_state(
    weights: list[np.ndarray], biases: list[np.ndarray], centre: np.ndarray, scale: np.ndarray
) -> dict[str, np.ndarray]:
    """Store (inputs, outputs) weights as layers of (outputs, 1 + inputs), bias first."""
    layers = [np.column_stack([bias, own.T]) for own, bias in zip(weights, biases)]
    if len(layers[-1]) == 1:  # two classes share one output: the log odds of the second
        layers[-1] = np.vstack([np.zeros_like(layers[-1]), layers[-1]])
    stored = {f"layer{n + 1}": layer.astype(np.float32) for n, layer in enumerate(layers)}
    return {"centre": centre, "scale": scale, **stored}


class Network:
    """The layers of a `network_state`, checked and laid out for the kernel."""

    def __init__(self, state: dict[str, np.ndarray], features: int, classes: int) -> None:
        count = sum(name.startswith("layer") for name in state)
        layers = [state[f"layer{n + 1}"] for n in range(count)]
        sizes = [features, *map(len, layers)]
        expected = [(outputs, 1 + inputs) for inputs, outputs in itertools.pairwise(sizes)]
        fits = state["centre"].shape == state["scale"].shape == (features,) and state["scale"].all()
        if (
            not (fits and layers)
            or [own.shape for own in layers] != expected
            or sizes[-1] != classes
        ):
            raise ValueError("the network's layers do not fit together")
        # The kernel takes outputs in pairs, so each layer is padded to an even number.
        paired = [np.pad(own, ((0, len(own) % 2), (0, 0))) for own in layers]
        interleaved = [
            own.reshape(-1, 2, own.shape[1]).transpose(0, 2, 1).ravel() for own in paired
        ]
        self._weights = np.concatenate(interleaved).astype(np.float32)
        self._sizes = np.array(sizes)
        self._scaling = np.array([state["centre"], 1 / state["scale"]], np.float32)

    def probabilities(self, pixels: np.ndarray) -> np.ndarray:
        """Score (features, n) pixels as (classes, n) float32, which are NaN if a feature is."""
        if len(pixels) != self._sizes[0]:
            raise ValueError(f"{len(pixels)} features do not fit this network")
        with np.errstate(over="ignore"):
            pixels = np.ascontiguousarray(pixels, np.float32)
        out = np.empty((self._sizes[-1], pixels.shape[1]), np.float32)
        scratch = aligned_empty((2 * (self._sizes.max() + 1) * WIDTH,))
        scratch[:] = 0
        _forward(pixels, self._scaling, self._weights, self._sizes, scratch, out)
        return out


@in_place
def _forward(
    pixels: np.ndarray,
    scaling: np.ndarray,
    weights: np.ndarray,
    sizes: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """Run packs of pixels through the layers, which use the two halves of `scratch` in turn."""
    zero, one = splat(0.0), np.uint64(1)
    for start in range(0, pixels.shape[1], WIDTH):
        lanes = min(WIDTH, pixels.shape[1] - start)
        for feature in range(len(pixels)):
            prefetch(pixels, feature * pixels.shape[1] + start + WIDTH)
            values, scaled = pixels[feature, start : start + lanes], scratch[feature * WIDTH :]
            centre, gain = scaling[0, feature], scaling[1, feature]
            if lanes == WIDTH:
                store(scaled, 0, mul(sub(load(values, 0), splat(centre)), splat(gain)))
                continue
            for lane in range(lanes):
                scaled[lane] = (values[lane] - centre) * gain
        source, target = 0, len(scratch) // 2
        at = np.uint64(0)  # unsigned, so that numba adds no test for a negative index
        for layer in range(1, len(sizes)):
            for output in range(0, sizes[layer], 2):
                first, second = splat(weights[at]), splat(weights[at + one])
                at += one + one
                for unit in range(sizes[layer - 1]):
                    value = load(scratch, source + unit * WIDTH)
                    first = fma(splat(weights[at]), value, first)
                    second = fma(splat(weights[at + one]), value, second)
                    at += one + one
                if layer < len(sizes) - 1:
                    first = if_less(first, zero, zero, first)
                    second = if_less(second, zero, zero, second)
                store(scratch, target + output * WIDTH, first)
                store(scratch, target + (output + 1) * WIDTH, second)
            source, target = target, source
        _softmax(scratch, source, len(out))
        for label in range(len(out)):
            found, result = scratch[source + label * WIDTH :], out[label, start : start + lanes]
            for lane in range(lanes):
                result[lane] = found[lane]


@inlined
def _softmax(scratch: np.ndarray, first: int, classes: int) -> None:
    """Turn the packs of log odds from `first` on into probabilities."""
    end, top, total = first + classes * WIDTH, splat(-np.inf), splat(0.0)
    for at in range(first, end, WIDTH):
        top = if_less(top, load(scratch, at), load(scratch, at), top)
    for at in range(first, end, WIDTH):
        behind = sub(top, load(scratch, at))
        # Anything less would become a denormal number, which is slow.
        share = exp_minus_half(if_less(behind, splat(30.0), add(behind, behind), splat(60.0)))
        share = fma(behind, splat(0.0), share)  # NaN for a pixel with a gap
        store(scratch, at, share)
        total = add(total, share)
    for at in range(first, end, WIDTH):
        store(scratch, at, div(load(scratch, at), total))
