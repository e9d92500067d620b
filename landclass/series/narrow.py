"""Storing a pack of small whole numbers in 8, 10, 12 or 16 bits each.

A pack is four vector registers. Their low bytes are joined lane by lane into one register, and so
are their remaining bits. That takes shifts alone, which are much faster than moves between lanes.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types

from landclass._util.jit import address, intrinsic, shuffled
from landclass.classifiers.simd import WIDTH, pack

_LANES = WIDTH // 4
_REGISTER = ir.VectorType(ir.IntType(32), _LANES)
_WHOLE = ir.VectorType(ir.IntType(32), WIDTH)
_LOW_WORDS = 2 * _LANES  # the 16-bit words that the low bytes take


def _constant(value: int) -> Any:
    return _REGISTER([value] * _LANES)


def _fields(builder: Any, bits: Any) -> Iterator[tuple[int, int, int, Any]]:
    """Yield the first word, the lowest bit, the width and the type of each part of the numbers.

    What is emitted for the high bits runs only if there are so many.
    """
    yield 0, 0, 8, _REGISTER
    for width in 2, 4, 8:
        with builder.if_then(builder.icmp_signed("==", bits, bits.type(8 + width))):
            yield _LOW_WORDS, 8, width, ir.VectorType(ir.IntType(4 * width), _LANES)


@intrinsic
def store_narrow(_: Any, words: Any, index: Any, value: Any, bits: Any) -> Any:
    """Store the lowest `bits` of a pack of whole numbers in a uint16 array, unchecked."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        whole = builder.fptosi(args[2], _WHOLE)
        starts = range(0, WIDTH, _LANES)
        registers = [shuffled(builder, whole, whole, range(at, at + _LANES)) for at in starts]
        for word, lowest, width, stored in _fields(builder, args[3]):
            joined = _constant(0)
            for place, register in enumerate(registers):
                field = builder.lshr(register, _constant(lowest))
                field = builder.and_(field, _constant(2**width - 1))
                joined = builder.or_(joined, builder.shl(field, _constant(place * width)))
            at = builder.add(args[1], args[1].type(word))
            target = address(context, builder, words, args[0], at, stored)
            builder.store(builder.trunc(joined, stored), target, align=2)

    return types.void(words, types.intp, pack, types.intp), emit


@intrinsic
def load_narrow(_: Any, words: Any, index: Any, bits: Any) -> Any:
    """Load the pack that `store_narrow` has stored, unchecked."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            slots = [builder.alloca(_REGISTER) for _ in range(4)]
        for word, lowest, width, stored in _fields(builder, args[2]):
            at = builder.add(args[1], args[1].type(word))
            source = address(context, builder, words, args[0], at, stored)
            joined = builder.zext(builder.load(source, align=2), _REGISTER)
            for place, slot in enumerate(slots):
                field = builder.lshr(joined, _constant(place * width))
                field = builder.and_(field, _constant(2**width - 1))
                if lowest:
                    field = builder.or_(builder.shl(field, _constant(lowest)), builder.load(slot))
                builder.store(field, slot)
        a, b, c, d = map(builder.load, slots)
        halves = (shuffled(builder, *pair, range(WIDTH // 2)) for pair in ((a, b), (c, d)))
        whole = shuffled(builder, next(halves), next(halves), range(WIDTH))
        return builder.sitofp(whole, context.get_value_type(pack))

    return pack(words, types.intp, types.intp), emit
