"""Compiled loops over time. Each works on `WIDTH` pixels at once, in vector registers.

Observations are contiguous float32 (dates, pixels) arrays with NaN where a date is not clear, and
the number of pixels is a multiple of `WIDTH`. A pixel's result never depends on its neighbours.
"""

from functools import cache
from typing import Any

import numpy as np

from landclass._util.jit import compiled, inlined
from landclass.classifiers.lanes import lanes_up_to
from landclass.classifiers.simd import (
    WIDTH,
    add,
    div,
    floor,
    fma,
    if_less,
    load,
    mul,
    splat,
    store,
    sub,
)

#: A fit is damped if the dates say less about one of its terms than one well-placed date would,
#: or than this share of them would at its crest.
_LEAST_EVIDENCE, _LEAST_SHARE = 0.5, 0.02
#: Sums of distances that differ by less than this share are a tie, which the earlier date wins.
_TIE = 1e-6
_LARGEST = float(np.finfo(np.float32).max)
_ALL_LANES = np.uint64(2**WIDTH - 1)


@inlined
def every_lane(value: float) -> Any:
    """Make a pack that holds one number in every lane."""
    return splat(np.float32(value))


@inlined
def _if_clear(value: Any, yes: Any, no: Any) -> Any:
    return if_less(value, every_lane(np.inf), yes, no)


@inlined
def is_all_clear(value: Any) -> bool:
    """Tell whether a pack has no gap."""
    return lanes_up_to(value, every_lane(_LARGEST)) == _ALL_LANES


@cache
def sorting_network(count: int) -> np.ndarray:
    """List the (pairs, 2) positions to compare and swap: Batcher's merge exchange sort."""
    pairs = []
    top = 1 << max(count - 1, 0).bit_length() >> 1
    bit = top
    while bit:
        merged, wanted, distance = top, 0, bit
        while distance:
            pairs += [(at, at + distance) for at in range(count - distance) if at & bit == wanted]
            merged, wanted, distance = merged >> 1, bit, merged - bit
        bit >>= 1
    return np.array(pairs, np.intp).reshape(-1, 2)


@compiled
def quantiles(values: np.ndarray, network: np.ndarray, shares: np.ndarray, out: np.ndarray) -> None:
    """Fill (shares, pixels) with quantiles from one sort, interpolated as NumPy's are."""
    dates, pixels = values.shape
    ranked = np.empty(dates * WIDTH, np.float32)
    zero, one = every_lane(0), every_lane(1)
    for x in range(0, pixels, WIDTH):
        count = zero
        for date in range(dates):
            value = load(values, date * pixels + x)
            count = add(count, _if_clear(value, one, zero))
            store(
                ranked, date * WIDTH, _if_clear(value, value, every_lane(np.inf))
            )  # gaps sort last
        for pair in range(len(network)):
            first, second = network[pair, 0] * WIDTH, network[pair, 1] * WIDTH
            a, b = load(ranked, first), load(ranked, second)
            store(ranked, first, if_less(a, b, a, b))
            store(ranked, second, if_less(b, a, a, b))
        for at in range(len(shares)):
            rank = mul(sub(count, one), every_lane(shares[at]))
            below = above = load(ranked, 0)
            for date in range(1, min(int((dates - 1) * shares[at]) + 2, dates)):
                value = load(ranked, date * WIDTH)
                below = if_less(rank, every_lane(date), below, value)
                above = if_less(every_lane(date - 1), rank, value, above)
            part = sub(rank, floor(rank))
            mixed = add(mul(below, sub(one, part)), mul(above, part))
            mixed = if_less(below, above, mixed, below)
            store(out, at * pixels + x, if_less(zero, count, mixed, every_lane(np.nan)))


@inlined
def _mean_and_count(values: np.ndarray, x: int) -> tuple[Any, Any]:
    dates, pixels = values.shape
    total = count = zero = every_lane(0)
    for date in range(dates):
        value = load(values, date * pixels + x)
        total = add(total, _if_clear(value, value, zero))
        count = add(count, _if_clear(value, every_lane(1), zero))
    return div(total, count), count


@compiled
def moments(values: np.ndarray, out: np.ndarray) -> None:
    """Fill (3, pixels) with the mean, the variance and the count of the clear values."""
    dates, pixels = values.shape
    zero = every_lane(0)
    for x in range(0, pixels, WIDTH):
        mean, count = _mean_and_count(values, x)
        squares = zero
        for date in range(dates):
            value = load(values, date * pixels + x)
            miss = sub(value, mean)
            squares = add(squares, _if_clear(value, mul(miss, miss), zero))
        store(out, x, mean)
        store(out, pixels + x, div(squares, count))
        store(out, 2 * pixels + x, count)


@compiled
def at_highest(scores: np.ndarray, labels: np.ndarray, out: np.ndarray) -> None:
    """Give each pixel the label of the first date with its highest score, or NaN if it has none."""
    dates, pixels = scores.shape
    for x in range(0, pixels, WIDTH):
        best, label = every_lane(-np.inf), every_lane(np.nan)
        for date in range(dates):
            score = load(scores, date * pixels + x)
            label = if_less(best, score, every_lane(labels[date]), label)
            best = if_less(best, score, score, best)
        store(out, x, label)


@compiled
def take_dates(values: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
    """Give each pixel its value on the date whose position is `chosen`, or NaN for NaN."""
    dates, pixels = values.shape
    for x in range(0, pixels, WIDTH):
        position, taken = load(chosen, x), every_lane(np.nan)
        for date in range(dates):
            taken = if_less(
                every_lane(date - 0.5), position, load(values, date * pixels + x), taken
            )
        store(out, x, taken)


@compiled
def medoids(values: np.ndarray, first: int, last: int, out: np.ndarray) -> None:
    """Find the date whose Euclidean distances to the others have the least sum.

    `values` is (bands, dates, pixels). Dates from `first` to before `last` count, if all their
    bands are valid. `out` gets positions from `first`, or NaN.
    """
    bands, dates, pixels = values.shape
    count = last - first
    near = np.empty((count, bands, WIDTH), np.float32)
    sums = np.empty((count, WIDTH), np.float32)
    squares = np.empty(WIDTH, np.float32)
    zero = every_lane(0)
    for x in range(0, pixels, WIDTH):
        for date in range(count):
            start = zero  # which turns NaN if any band is
            for band in range(bands):
                value = load(values, (band * dates + first + date) * pixels + x)
                store(near, (date * bands + band) * WIDTH, value)
                start = add(start, mul(value, zero))
            store(sums, date * WIDTH, start)
        for a in range(count):
            for b in range(a):
                square = zero
                for band in range(bands):
                    miss = sub(
                        load(near, (a * bands + band) * WIDTH),
                        load(near, (b * bands + band) * WIDTH),
                    )
                    square = add(square, mul(miss, miss))
                store(squares, 0, _if_clear(square, square, zero))
                for lane in range(WIDTH):
                    squares[lane] = np.sqrt(squares[lane])
                distance = load(squares, 0)
                store(sums, a * WIDTH, add(load(sums, a * WIDTH), distance))
                store(sums, b * WIDTH, add(load(sums, b * WIDTH), distance))
        to_beat, chosen = every_lane(np.inf), every_lane(np.nan)
        for date in range(count):
            total = load(sums, date * WIDTH)
            chosen = if_less(total, to_beat, every_lane(date), chosen)
            to_beat = if_less(total, to_beat, mul(total, every_lane(1 - _TIE)), to_beat)
        store(out, x, chosen)


@inlined
def fill_gaps(
    runs: np.ndarray, first: int, last: int, before: Any, after: Any, earlier: np.ndarray
) -> None:
    """Fill the NaN in the rows from `first` up to `last` of (rows, `WIDTH`), which are periods.

    `before` and `after` are the periods on either side, or NaN at an end of the season. Gaps are
    filled linearly, and with the nearest at the ends. `earlier` is room for two packs a period.
    """
    known, when = before, every_lane(-1)
    for step in range(last - first):
        value = load(runs, (first + step) * WIDTH)
        known, when = _if_clear(value, value, known), _if_clear(value, every_lane(step), when)
        store(earlier, 2 * step * WIDTH, known)
        store(earlier, (2 * step + 1) * WIDTH, when)
    known, when = after, every_lane(last - first)
    for step in range(last - first - 1, -1, -1):
        value, now = load(runs, (first + step) * WIDTH), every_lane(step)
        known, when = _if_clear(value, value, known), _if_clear(value, now, when)
        before, then = load(earlier, 2 * step * WIDTH), load(earlier, (2 * step + 1) * WIDTH)
        part = div(sub(now, then), sub(when, then))
        line = add(before, mul(sub(known, before), part))
        nearest = _if_clear(known, known, before)
        store(runs, (first + step) * WIDTH, _if_clear(line, line, nearest))


@inlined
def _eliminate(equations: np.ndarray, size: int, lowest: Any) -> Any:
    """Make normal equations triangular, with inverse pivots. Return the least pivot of a wave."""
    pitch = (size + 1) * WIDTH
    least = every_lane(np.inf)
    for row in range(size):
        pivot = load(equations, row * pitch + row * WIDTH)
        if row:
            least = if_less(pivot, least, pivot, least)
        inverse = div(every_lane(1), if_less(pivot, lowest, lowest, pivot))
        store(equations, row * pitch + row * WIDTH, inverse)
        for lower in range(row + 1, size):
            factor = mul(load(equations, row * pitch + lower * WIDTH), inverse)
            for column in range(lower, size + 1):
                at = lower * pitch + column * WIDTH
                step = mul(factor, load(equations, row * pitch + column * WIDTH))
                store(equations, at, sub(load(equations, at), step))
    return least


@inlined
def _weighted_sum(packs: np.ndarray, weights: np.ndarray, first: int, count: int) -> Any:
    """Sum `count` packs by the `weights` from `first` on, in two halves that overlap in time."""
    even = odd = every_lane(0)
    for pair in range(count // 2):
        at = np.uint64(first + 2 * pair)  # unsigned, so that numba adds no test for a negative one
        even = fma(load(packs, 2 * pair * WIDTH), splat(weights[at]), even)
        odd = fma(load(packs, (2 * pair + 1) * WIDTH), splat(weights[at + np.uint64(1)]), odd)
    if count % 2:
        even = fma(load(packs, (count - 1) * WIDTH), splat(weights[first + count - 1]), even)
    return add(even, odd)


@compiled
def fit_terms(values: np.ndarray, terms: np.ndarray, out: np.ndarray) -> None:
    """Fit (dates, terms) to each pixel's clear values by least squares, into (terms, pixels).

    The first term is the constant. A trial elimination finds the least pivot, which tells how well
    the dates tell the terms apart. What that falls short by is added as a ridge to all but the
    constant. So a well-determined fit is left as it is, and few or bunched dates give flat waves.
    """
    dates, pixels = values.shape
    size = terms.shape[1]
    pitch = (size + 1) * WIDTH  # a row of the equations ends with its right-hand side
    equations = np.zeros(size * pitch, np.float32)
    trial = np.empty_like(equations)
    clear = np.empty(dates * WIDTH, np.float32)
    misses = np.empty(dates * WIDTH, np.float32)
    products = np.empty(size * size * dates, np.float32)
    for at, (row, column, date) in enumerate(np.ndindex(size, size, dates)):
        products[at] = terms[date, row] * terms[date, column]
    zero = every_lane(0)
    for x in range(0, pixels, WIDTH):
        mean, count = _mean_and_count(values, x)
        for date in range(dates):
            value = load(values, date * pixels + x)
            store(clear, date * WIDTH, _if_clear(value, every_lane(1), zero))
            store(misses, date * WIDTH, _if_clear(value, sub(value, mean), zero))
        for row in range(size):
            for column in range(row, size):
                total = _weighted_sum(clear, products, (row * size + column) * dates, dates)
                store(equations, row * pitch + column * WIDTH, total)
            total = _weighted_sum(misses, products, row * dates, dates)  # times the constant
            store(equations, row * pitch + size * WIDTH, total)
        for at in range(0, len(equations), WIDTH):
            store(trial, at, load(equations, at))
        needed = mul(count, every_lane(_LEAST_SHARE))
        needed = if_less(needed, every_lane(_LEAST_EVIDENCE), every_lane(_LEAST_EVIDENCE), needed)
        lowest = mul(needed, every_lane(0.01))  # which only keeps rounding from dividing by 0
        ridge = sub(needed, _eliminate(trial, size, lowest))
        solved = trial
        if lanes_up_to(ridge, zero) != _ALL_LANES:
            ridge, solved = if_less(ridge, zero, zero, ridge), equations
            for row in range(1, size):
                at = row * pitch + row * WIDTH
                store(equations, at, add(load(equations, at), ridge))
            _eliminate(equations, size, lowest)
        never_clear = mul(mean, zero)  # NaN there, and otherwise 0
        for row in range(size - 1, -1, -1):
            rest = add(load(solved, row * pitch + size * WIDTH), never_clear)
            for column in range(row + 1, size):
                weight = load(solved, row * pitch + column * WIDTH)
                rest = sub(rest, mul(weight, load(out, column * pixels + x)))
            store(out, row * pixels + x, mul(rest, load(solved, row * pitch + row * WIDTH)))
        store(out, x, add(load(out, x), mean))


@compiled
def count_clear(values: np.ndarray, bands: np.ndarray, out: np.ndarray) -> None:
    """Count the dates of (bands, dates, pixels) on which all the numbered `bands` are valid."""
    _, dates, pixels = values.shape
    zero = every_lane(0)
    for x in range(0, pixels, WIDTH):
        store(out, x, zero)
    for date in range(dates):
        for x in range(0, pixels, WIDTH):
            clear = every_lane(1)
            for band in bands:
                clear = _if_clear(load(values, (band * dates + date) * pixels + x), clear, zero)
            store(out, x, add(load(out, x), clear))
