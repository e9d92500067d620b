"""The scoring kernel that every Gaussian method shares.

A component's cost at pixel x is ``bias + |W (x - centre) + shift|²`` with W lower triangular, and
a class scores the sum of ``exp(-cost / 2)`` over its components. The kernel works in float32 and
marks each pixel whose label rounding could have changed, for the caller to settle in float64.
"""

from typing import Any

import numpy as np

from landclass._util.jit import in_place, inlined
from landclass._util.memory import aligned_empty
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
    power_of_two,
    splat,
    store,
    store_words,
    sub,
)

#: The index of a pixel that float32 cannot decide.
UNSURE = 0xFFFF

_LN_2 = 0.6931471805599453


@inlined
def exp_minus_half(cost: Any) -> Any:
    """Compute ``exp(-cost / 2)`` for cost >= 0, to a relative error of 1e-6 where it matters."""
    # As 2 ** whole * exp(rest), where rest is small enough for a short Taylor series.
    power = mul(cost, splat(-0.5 / _LN_2))
    power = if_less(splat(-127.0), power, power, splat(-127.0))
    whole = floor(add(power, splat(0.5)))
    rest = mul(sub(power, whole), splat(_LN_2))
    series = fma(splat(1 / 720), rest, splat(1 / 120))
    series = fma(fma(series, rest, splat(1 / 24)), rest, splat(1 / 6))
    series = fma(fma(series, rest, splat(0.5)), rest, splat(1.0))
    return mul(fma(series, rest, splat(1.0)), power_of_two(whole))


@inlined
def _all_nan(values: np.ndarray) -> bool:
    lane = 0
    while lane < len(values) and np.isnan(values[lane]):
        lane += 1
    return lane == len(values)


@inlined
def _emit(value: Any, scratch: np.ndarray, at: int, out: np.ndarray, start: int) -> None:
    """Store a pack in `out`, dropping the lanes past its end."""
    if start + WIDTH <= len(out):
        store(out, start, value)
    else:
        store(scratch, at, value)
        for lane in range(len(out) - start):
            out[start + lane] = scratch[at + lane]


def pack_weights(whiteners: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Order (components, p, p) triangles and (components, p) shifts as `score` walks them."""
    features = shifts.shape[1]
    table = np.concatenate([shifts[:, :, None], whiteners], axis=2)
    # Rows go in pairs, which share each load of a pixel. With an odd number, the first goes alone.
    odd = features % 2
    order = [(0, 0), (0, 1)] if odd else []
    for row in range(odd, features, 2):
        for column in range(row + 2):
            order += [(row, column), (row + 1, column)]
        order.append((row + 1, row + 2))
    rows, columns = np.array(order).T
    return table[:, rows, columns].astype(np.float32).ravel()


def workspace(features: int, components: int) -> np.ndarray:
    """Allocate scratch memory for one call."""
    return aligned_empty(((features + 2 * components + 1) * WIDTH,))


@in_place
def score(
    pixels: np.ndarray,
    centre: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    first: np.ndarray,
    limits: np.ndarray,
    scratch: np.ndarray,
    index: np.ndarray,
    probabilities: np.ndarray,
    distance: np.ndarray,
) -> bool:
    """Fill `index` with each pixel's class, and tell whether any is `UNSURE`.

    Parameters
    ----------
    pixels : (features, n) float32
        A pixel with a NaN or infinity gets index ``classes + 1``, a rejected one ``classes``.
    centre : (features,) float32
        It is subtracted from each pixel first, to keep rounding errors small.
    weights : flat float32
        As laid out by `pack_weights`.
    bias : (components,) float32
        The constant part of each component's cost.
    first : (classes + 1,)
        Class k owns components ``first[k]`` to ``first[k + 1]``.
    limits : (3,) float32
        Absolute and relative bound on a cost's rounding error; squared distance that rejects.
    scratch : flat float32
        From `workspace`.
    probabilities, distance : (classes, n) and (n,) float32
        Filled unless empty. The distance is squared, to the winning class's nearest component.
    """
    features, count = pixels.shape
    classes, components = len(first) - 1, len(bias)
    # `scratch` holds the centred pixels, and then these three parts.
    squares = features * WIDTH
    shares = squares + components * WIDTH
    result = shares + classes * WIDTH
    summing = components > classes or probabilities.size > 0
    measuring = distance.size > 0 or limits[2] < np.inf
    zero, unsure = splat(0.0), splat(UNSURE)
    highest = zero  # of all labels

    for start in range(0, count, WIDTH):
        lanes = min(WIDTH, count - start)
        if probabilities.size == distance.size == 0 and _all_nan(pixels[0, start : start + lanes]):
            index[start : start + lanes] = classes + 1
            continue
        poison = zero  # NaN in the lanes that are not finite
        for j in range(features):
            if lanes == WIDTH:
                x = load(pixels, j * count + start)
            else:
                for lane in range(WIDTH):
                    scratch[result + lane] = pixels[j, min(start + lane, count - 1)]
                x = load(scratch, result)
            poison = fma(x, zero, poison)
            store(scratch, j * WIDTH, sub(x, splat(centre[j])))

        # Each component's squared distance, and then the two lowest costs.
        best = second = splat(np.inf)
        winner = zero
        at = np.uint64(0)  # unsigned, so that numba adds no test for a negative index
        one = np.uint64(1)
        for k in range(components):
            square = zero
            if features & 1:
                a = fma(splat(weights[at + one]), load(scratch, 0), splat(weights[at]))
                square = mul(a, a)
                at += one + one
            for row in range(features & 1, features, 2):
                a, b = splat(weights[at]), splat(weights[at + one])
                at += one + one
                for j in range(row + 1):
                    x = load(scratch, j * WIDTH)
                    a = fma(splat(weights[at]), x, a)
                    b = fma(splat(weights[at + one]), x, b)
                    at += one + one
                b = fma(splat(weights[at]), load(scratch, (row + 1) * WIDTH), b)
                at += one
                square = fma(b, b, fma(a, a, square))
            store(scratch, squares + k * WIDTH, square)
        for k in range(components):
            cost = add(load(scratch, squares + k * WIDTH), splat(bias[k]))
            second = if_less(cost, best, best, if_less(cost, second, cost, second))
            winner = if_less(cost, best, splat(k), winner)
            best = if_less(cost, best, cost, best)
        error = fma(best, splat(limits[1]), splat(limits[0]))
        lead = sub(second, best)

        if summing:  # each class's share of the likelihood
            total = top = second = likeliest = zero
            for k in range(classes):
                share = zero
                for part in range(first[k], first[k + 1]):
                    cost = add(load(scratch, squares + part * WIDTH), splat(bias[part]))
                    share = add(share, exp_minus_half(sub(cost, best)))
                store(scratch, shares + k * WIDTH, share)
                total = add(total, share)
                second = if_less(top, share, top, if_less(second, share, share, second))
                likeliest = if_less(top, share, splat(k), likeliest)
                top = if_less(top, share, share, top)
            if components > classes:
                winner = likeliest
                # Just below 2 ln(top / second), which is the lead in units of cost.
                lead = div(mul(splat(4.0), sub(top, second)), add(top, second))
            for k in range(len(probabilities)):
                share = add(div(load(scratch, shares + k * WIDTH), total), poison)
                _emit(share, scratch, result, probabilities[k], start)

        label = winner
        if measuring:  # the distance to the winning class, which may reject the pixel
            near = splat(np.inf)
            for k in range(classes):
                for part in range(first[k], first[k + 1]):
                    square = load(scratch, squares + part * WIDTH)
                    closer = if_less(square, near, square, near)
                    off = sub(winner, splat(k))
                    near = if_less(mul(off, off), splat(0.5), closer, near)
            beyond = sub(near, splat(limits[2]))
            label = if_less(zero, beyond, splat(classes), label)
            label = if_less(mul(error, error), mul(beyond, beyond), label, unsure)
            if distance.size:
                _emit(add(near, poison), scratch, result, distance, start)
        label = if_less(error, lead, label, unsure)
        label = if_less(poison, splat(1.0), label, splat(classes + 1))
        highest = if_less(highest, label, label, highest)
        if lanes == WIDTH:
            store_words(index, start, label)
        else:
            store(scratch, result, label)
            for lane in range(lanes):
                index[start + lane] = np.int32(scratch[result + lane])
    return lanes_up_to(unsure, highest) != 0
