"""The votes of support vector machines in float32, with the pixels that rounding leaves in doubt.

A machine's margin is its intercept plus two sums of ``weight * exp(-t)``, one over the support
vectors of each class, where t is gamma times the squared distance. Within a sum the weights have
one sign, so its rounding error is in proportion to the sum itself.
"""

import math
from typing import Any

import numpy as np

from landclass._util.jit import in_place, inlined
from landclass.classifiers.kernel import UNSURE, exp_minus_half
from landclass.classifiers.lanes import aligned
from landclass.classifiers.simd import WIDTH, add, fma, if_less, load, splat, store, sub

_ROUNDING = float(np.finfo(np.float32).eps) / 2
_BLOCK = 32  # vectors that are summed by themselves, which keeps the rounding error small
_HIGHEST_COST = 100.0  # beyond it, products would be denormal numbers, which are slow
_FARTHEST = 1e5  # a pixel's squared length, beyond which the error bound does not hold


class Machines:
    """A fitted `SVC`, laid out for the kernel. `labels` is the answer for each of its classes."""

    def __init__(self, svc: Any, labels: np.ndarray) -> None:
        self._labels = labels[svc.classes_].astype(np.uint16)
        self._centre = svc.support_vectors_.mean(axis=0)
        self._gain = math.sqrt(2 * svc.gamma)  # so that the squared distance is 2 t
        sign = -1 if len(svc.classes_) == 2 else 1  # scikit-learn turns it for two classes
        weights = np.abs(svc.dual_coef_)

        # The kernel takes vectors in pairs, so a class with an odd number gets one of no weight.
        ends = np.cumsum(svc.n_support_)
        odd_ends = ends[svc.n_support_ % 2 == 1]
        vectors = np.insert((svc.support_vectors_ - self._centre) * self._gain, odd_ends, 0, axis=0)
        first = np.r_[0, np.cumsum(svc.n_support_ + svc.n_support_ % 2)].astype(np.intp)
        absolute, relative = _error_bound(svc, np.split(weights, ends[:-1], axis=1))
        with np.errstate(over="ignore"):
            self._arguments = (
                np.ascontiguousarray(vectors, np.float32),
                np.ascontiguousarray(np.insert(weights, odd_ends, 0, axis=1), np.float32),
                first,
                (sign * svc.intercept_).astype(np.float32),
                absolute,
                relative,
            )

    def winners(self, X: np.ndarray) -> np.ndarray:
        """Give the label of each of (n, features) float64 pixels, or `UNSURE`."""
        count, features = X.shape
        classes, packs = len(self._labels), math.ceil(count / WIDTH)
        padded = np.zeros((packs * WIDTH, features), np.float32)
        with np.errstate(over="ignore"):
            padded[:count] = (X - self._centre) * self._gain
        pixels = aligned(padded.reshape(packs, WIDTH, features).transpose(0, 2, 1))
        similarities = aligned(np.zeros(_BLOCK * WIDTH))
        sums = aligned(np.zeros(classes**2 * WIDTH))
        tallies = aligned(np.zeros(2 * classes * WIDTH))
        found = np.empty(packs * WIDTH, np.float32)
        _vote(pixels, *self._arguments, similarities, sums, tallies, found)
        winners = found[:count].astype(np.uint16)
        is_sure = winners != UNSURE
        winners[is_sure] = self._labels[winners[is_sure]]
        return winners


def _error_bound(svc: Any, weights: list[np.ndarray]) -> tuple[np.ndarray, np.float32]:
    """Bound a margin's rounding error by a part for each machine, and a share of its two sums.

    With u for one rounding, t is off by at most ``u ((features + 10) t + |pixel|²)``, of which the
    kernel adds the last term. To be rid of t, ``t exp(-t) <= 4 exp(-t) + exp(-5)``.
    """
    per_cost = svc.support_vectors_.shape[1] + 10
    of_exponential, of_sums = 20, _BLOCK // 2 + svc.n_support_.max() // _BLOCK + 6
    relative = _ROUNDING * (4 * per_cost + of_exponential + of_sums)
    totals = np.array([own.sum(axis=1) for own in weights])  # (class, opponent)
    first, second = np.triu_indices(len(weights), 1)
    total = totals[first, second - 1] + totals[second, first]
    absolute = _ROUNDING * (per_cost * math.exp(-5) * total + 4 * np.abs(svc.intercept_))
    return absolute.astype(np.float32), np.float32(relative)


@in_place
def _vote(
    pixels: np.ndarray,
    vectors: np.ndarray,
    weights: np.ndarray,
    first: np.ndarray,
    intercepts: np.ndarray,
    absolute: np.ndarray,
    relative: np.float32,
    similarities: np.ndarray,
    sums: np.ndarray,
    tallies: np.ndarray,
    winners: np.ndarray,
) -> None:
    """Fill `winners` for (packs, features, WIDTH) pixels.

    Class k owns `vectors` from ``first[k]`` to ``first[k + 1]``, and `weights` has a row for each
    of its opponents. `similarities`, `sums` and `tallies` are scratch memory.
    """
    classes, zero = len(first) - 1, splat(0.0)
    for number in range(len(pixels)):
        own = pixels[number]
        sums[:] = 0
        for k in range(classes):
            for start in range(first[k], first[k + 1], _BLOCK):
                end = min(start + _BLOCK, first[k + 1])
                _compare(own, vectors[start:end], similarities)
                for opponent in range(classes - 1):
                    at = (k * classes + opponent) * WIDTH
                    part = _weighted_sum(similarities, weights[opponent, start:end])
                    store(sums, at, add(load(sums, at), part))

        length = zero
        for feature in range(len(own)):
            value = load(own, feature * WIDTH)
            length = fma(value, value, length)
        share = fma(length, splat(_ROUNDING), splat(relative))
        _tally(sums, intercepts, absolute, share, tallies)
        winner = if_less(length, splat(_FARTHEST), _sure_winner(tallies), splat(UNSURE))
        store(winners, number * WIDTH, winner)


@inlined
def _compare(pixels: np.ndarray, vectors: np.ndarray, similarities: np.ndarray) -> None:
    """Store exp(-t) between a pack of pixels and each of an even number of vectors."""
    highest = splat(_HIGHEST_COST)
    for pair in range(len(vectors) // 2):
        even, odd = vectors[2 * pair], vectors[2 * pair + 1]
        a = b = splat(0.0)
        for feature in range(len(pixels)):
            value = load(pixels, feature * WIDTH)
            gap = sub(value, splat(even[feature]))
            a = fma(gap, gap, a)
            gap = sub(value, splat(odd[feature]))
            b = fma(gap, gap, b)
        store(similarities, 2 * pair * WIDTH, if_less(a, highest, a, highest))
        store(similarities, (2 * pair + 1) * WIDTH, if_less(b, highest, b, highest))
    for vector in range(len(vectors)):
        store(similarities, vector * WIDTH, exp_minus_half(load(similarities, vector * WIDTH)))


@inlined
def _weighted_sum(similarities: np.ndarray, weights: np.ndarray) -> Any:
    even = odd = splat(0.0)  # two sums, so that neither waits for the other
    for pair in range(len(weights) // 2):
        even = fma(splat(weights[2 * pair]), load(similarities, 2 * pair * WIDTH), even)
        odd = fma(splat(weights[2 * pair + 1]), load(similarities, (2 * pair + 1) * WIDTH), odd)
    return add(even, odd)


@inlined
def _tally(
    sums: np.ndarray, intercepts: np.ndarray, absolute: np.ndarray, share: Any, tallies: np.ndarray
) -> None:
    """Store two packs for each class: how many votes it surely wins, and how many it may win."""
    classes, zero, one = len(tallies) // (2 * WIDTH), splat(0.0), splat(1.0)
    tallies[:] = 0
    machine = 0
    for a in range(classes):
        for b in range(a + 1, classes):
            for_a = load(sums, (a * classes + b - 1) * WIDTH)
            for_b = load(sums, (b * classes + a) * WIDTH)
            margin = add(sub(for_a, for_b), splat(intercepts[machine]))
            error = fma(add(for_a, for_b), share, splat(absolute[machine]))
            a_wins = if_less(error, margin, one, zero)
            b_wins = if_less(margin, sub(zero, error), one, zero)
            _count(tallies, 2 * a, a_wins)
            _count(tallies, 2 * a + 1, sub(one, b_wins))
            _count(tallies, 2 * b, b_wins)
            _count(tallies, 2 * b + 1, sub(one, a_wins))
            machine += 1


@inlined
def _count(tallies: np.ndarray, row: int, votes: Any) -> None:
    store(tallies, row * WIDTH, add(load(tallies, row * WIDTH), votes))


@inlined
def _sure_winner(tallies: np.ndarray) -> Any:
    """Pick the class that wins however the doubtful votes fall. The first wins a tie."""
    classes, half = len(tallies) // (2 * WIDTH), splat(0.5)
    winner, most = splat(0.0), splat(-1.0)
    for k in range(classes):
        sure = load(tallies, 2 * k * WIDTH)
        winner = if_less(most, sure, splat(k), winner)
        most = if_less(most, sure, sure, most)
    label = winner
    for k in range(classes):
        possible = load(tallies, (2 * k + 1) * WIDTH)
        earlier = if_less(splat(k), winner, add(possible, half), splat(-1.0))
        rival = if_less(winner, splat(k), possible, earlier)
        label = if_less(most, rival, splat(UNSURE), label)
    return label
