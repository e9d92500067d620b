"""The kernel that scores every tree ensemble, on a block of pixels at a time.

A set of pixels is a mask with one bit for each. Once there is a mask for every threshold, a split
is one AND and one XOR on whole masks, whatever the pixels hold. The votes add up in binary, with
one mask for each digit.
"""

import numpy as np

from landclass._util.jit import in_place, inlined
from landclass._util.memory import aligned_empty
from landclass.classifiers.simd import WIDTH, add, load, prefetch, splat, store
from landclass.classifiers.trees.bits import (
    BLOCK,
    WORDS,
    all_pixels,
    both,
    either,
    get,
    is_empty,
    no_pixels,
    one_of,
    put,
    put_above,
    where_set,
)
from landclass.classifiers.trees.program import SEGMENT_SPLITS, Program

_PARTS = BLOCK // WIDTH  # packs of floats in a block


def count_votes(program: Program, pixels: np.ndarray) -> np.ndarray:
    """Sum the trees' votes for (features, n) pixels, as (classes, n) whole numbers in float32.

    A pixel with a NaN gets some votes too, which mean nothing.
    """
    if len(pixels) != len(program.threshold_ends) - 1:
        raise ValueError(f"{len(pixels)} features do not fit these trees")
    with np.errstate(over="ignore"):
        pixels = np.ascontiguousarray(pixels, np.float32)
    votes = np.empty((program.classes, pixels.shape[1]), np.float32)
    above, slots = _masks(len(program.thresholds)), _masks(4 * SEGMENT_SPLITS)
    registers, sums = _masks(program.register_count), _masks(program.classes * program.sum_bits)
    registers[:] = 0
    _score(program, pixels, above, slots, registers, sums, np.zeros(BLOCK, np.float32), votes)
    return votes


def _masks(count: int) -> np.ndarray:
    return aligned_empty((count, WORDS), np.uint64)


@in_place
def _score(
    program: Program,
    pixels: np.ndarray,
    above: np.ndarray,
    slots: np.ndarray,
    registers: np.ndarray,
    sums: np.ndarray,
    row: np.ndarray,
    votes: np.ndarray,
) -> None:
    for start in range(0, pixels.shape[1], BLOCK):
        count = min(BLOCK, pixels.shape[1] - start)
        if _all_nan(pixels[0, start : start + count]):
            for label in range(program.classes):
                _copy(row[:count], votes[label, start : start + count])
            continue
        for feature in range(len(pixels)):
            _copy(pixels[feature, start : start + count], row)
            following = pixels[min(feature + 1, len(pixels) - 1), start:]
            _compare(program, feature, row, above, following)
        for digit in range(len(sums)):
            put(sums, digit, no_pixels())
        for tree in range(len(program.segment_ends) - 1):
            first = program.segment_ends[tree]
            put(registers, program.roots[first], all_pixels())
            for segment in range(first, program.segment_ends[tree + 1]):
                _run_segment(program, segment, above, slots, registers)
            for at in range(program.voted_ends[tree], program.voted_ends[tree + 1]):
                _add_vote(program, program.voted[at], registers, sums)
        for label in range(program.classes):
            _read_sum(program, label, sums, row)
            _copy(row[:count], votes[label, start : start + count])


@inlined
def _all_nan(values: np.ndarray) -> bool:
    at = 0
    while at < len(values) and np.isnan(values[at]):
        at += 1
    return at == len(values)


@inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for at in range(len(source)):
        target[at] = source[at]


@inlined
def _compare(
    program: Program, feature: int, row: np.ndarray, above: np.ndarray, following: np.ndarray
) -> None:
    """Make the mask of each of one feature's thresholds, and have the `following` row cached."""
    first, last = program.threshold_ends[feature], program.threshold_ends[feature + 1]
    for part in range(_PARTS):
        prefetch(following, part * WIDTH)
        values = load(row, part * WIDTH)
        for at in range(first, last):
            put_above(above, at * _PARTS + part, values, splat(program.thresholds[np.uint64(at)]))


@inlined
def _run_segment(
    program: Program, segment: int, above: np.ndarray, slots: np.ndarray, registers: np.ndarray
) -> None:
    # Indexes are unsigned, so that numba adds no test for a negative one.
    arriving = get(registers, program.roots[segment])
    if is_empty(arriving):
        return
    put(registers, program.roots[segment], no_pixels())
    put(slots, 0, arriving)
    splits, child = program.splits, 1
    for split in range(program.split_ends[segment], program.split_ends[segment + 1]):
        here = get(slots, splits[np.uint64(split), 0])
        right = both(here, get(above, splits[np.uint64(split), 1]))
        put(slots, child, one_of(here, right))
        put(slots, child + 1, right)
        child += 2
    for output in range(program.output_ends[segment], program.output_ends[segment + 1]):
        register = program.registers[np.uint64(output)]
        gathered = get(registers, register)
        for at in range(
            program.slot_ends[np.uint64(output)], program.slot_ends[np.uint64(output + 1)]
        ):
            gathered = either(gathered, get(slots, program.slots[np.uint64(at)]))
        put(registers, register, gathered)


@inlined
def _add_vote(program: Program, label: int, registers: np.ndarray, sums: np.ndarray) -> None:
    """Add one tree's vote for a class to its sum, digit by digit, and clear the vote."""
    carry = no_pixels()
    for digit in range(program.vote_bits):
        vote_at, sum_at = label * program.vote_bits + digit, label * program.sum_bits + digit
        vote, before = get(registers, vote_at), get(sums, sum_at)
        odd = one_of(vote, before)
        put(registers, vote_at, no_pixels())
        put(sums, sum_at, one_of(odd, carry))
        carry = either(both(vote, before), both(odd, carry))
    for sum_at in range(
        label * program.sum_bits + program.vote_bits, (label + 1) * program.sum_bits
    ):
        before = get(sums, sum_at)
        put(sums, sum_at, one_of(before, carry))
        carry = both(before, carry)


@inlined
def _read_sum(program: Program, label: int, sums: np.ndarray, row: np.ndarray) -> None:
    """Turn the binary digits of a class's sum into one number for each pixel."""
    for part in range(_PARTS):
        total = splat(0.0)
        for digit in range(program.sum_bits):
            more = add(total, splat(1 << digit))
            total = where_set(sums, (label * program.sum_bits + digit) * _PARTS + part, more, total)
        store(row, part * WIDTH, total)
