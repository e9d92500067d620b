"""Packing a run, which is `WIDTH` pixels of one row of one plane, into 16-bit words.

A run takes no room if it is all gaps. If it holds a date's stored numbers, it takes their steps
above a base, in as few bits as they need. Any other run stays float32.

Its form is one word. The lowest bit tells whether it has a gap, the next three which of `_BITS` a
pixel takes, and the others are the base.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from landclass._util.jit import inlined, intrinsic
from landclass.classifiers.lanes import lanes_up_to, least
from landclass.classifiers.simd import WIDTH, add, floor, if_less, load, mul, pack, store, sub
from landclass.series.kernels import every_lane, is_all_clear
from landclass.series.narrow import load_narrow, store_narrow

MOST_WORDS = 2 * WIDTH

#: The bits that a pixel may take.
_BITS = np.array([0, 8, 10, 12, 16, 32])
_EMPTY, _BYTES, _WORDS, _FLOATS = 0, 1, 4, 5  # places in `_BITS`
_HAS_GAP, _BASE = 0x0001, 0xFFF0
#: Code 0 stands for this stored number, so that codes span signed and unsigned reflectance.
_LOWEST = -16384
_HIGHEST_CODE = 65534  # since a step with all its bits set is a gap


@inlined
def has_gap(form: int) -> bool:
    """Tell whether a run of this form has a pixel that is not clear."""
    return form & _HAS_GAP != 0


@inlined
def words_of(form: int) -> int:
    """Count the words that a run of this form takes."""
    return _bits_of(form) * (WIDTH // 16)


@inlined
def _bits_of(form: int) -> Any:
    return _BITS[np.uint64(form >> 1 & 7)]


@intrinsic
def _agree(_: Any, first: Any, second: Any) -> Any:
    """Tell whether two packs are equal in every lane in which the first is not NaN."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        is_number = builder.fcmp_ordered("ord", args[0], args[0])
        differ = builder.and_(is_number, builder.fcmp_unordered("!=", *args))
        lanes = ir.IntType(WIDTH)
        return builder.icmp_unsigned("==", builder.bitcast(differ, lanes), lanes(0))

    return types.boolean(pack, pack), emit


@inlined
def _encoded(run: Any, gain: float, offset: float) -> Any:
    """Give the nearest codes, and the highest for NaN."""
    stored = mul(sub(run, every_lane(offset)), every_lane(1 / gain))
    codes = floor(add(stored, every_lane(0.5 - _LOWEST)))
    lowest, highest = every_lane(0), every_lane(_HIGHEST_CODE)
    codes = if_less(codes, highest, codes, highest)
    return if_less(lowest, codes, codes, lowest)


@inlined
def _decoded(steps: Any, base: int, gain: float, offset: float) -> Any:
    stored = add(steps, every_lane(base + _LOWEST))
    return add(mul(stored, every_lane(gain)), every_lane(offset))


@inlined
def pack_run(run: Any, gain: float, offset: float, tight: bool, words: np.ndarray, at: int) -> int:
    """Write a run, and give its form. Unless it is to be `tight`, a stored number takes 16 bits."""
    infinity = every_lane(np.inf)
    gap = 0 if is_all_clear(run) else _HAS_GAP
    if gap and not lanes_up_to(run, infinity):
        return _EMPTY << 1 | gap
    codes = _encoded(run, gain, offset)
    if not _agree(run, _decoded(codes, 0, gain, offset)):
        store(words, at, run)
        return _FLOATS << 1 | gap
    form = _tightest_form(codes, run) if tight else _WORDS << 1
    steps = sub(codes, every_lane(form & _BASE))
    if gap:
        steps = if_less(run, infinity, steps, every_lane(-1))
    store_narrow(words, at, steps, _bits_of(form))
    return form | gap


@inlined
def _tightest_form(codes: Any, run: Any) -> int:
    zero = every_lane(0)
    base = int(least(codes)) & _BASE
    highest = int(-least(if_less(run, every_lane(np.inf), sub(zero, codes), zero)))
    choice = _BYTES
    for narrow in range(_BYTES, _WORDS):
        choice += highest - base >= (1 << _BITS[narrow]) - 1
    return base | choice << 1


@inlined
def unpack_run(form: int, gain: float, offset: float, words: np.ndarray, at: int) -> Any:
    """Read the run that `pack_run` has written."""
    bits, nan = _bits_of(form), every_lane(np.nan)
    if bits == _BITS[_EMPTY]:
        return nan
    if bits == _BITS[_FLOATS]:
        return load(words, at)
    steps = load_narrow(words, at, bits)
    run = _decoded(steps, form & _BASE, gain, offset)
    return if_less(steps, every_lane((1 << bits) - 1), run, nan) if has_gap(form) else run
