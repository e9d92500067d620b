"""A numba value type that holds one bit for each of `BLOCK` pixels in vector registers."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from landclass._util.jit import intrinsic, shuffled
from landclass.classifiers.simd import ONLY_AVX2, WIDTH, pack

#: Pixels a block, and the 64-bit words of one of its masks.
BLOCK = 1024
WORDS = BLOCK // 64

_WORDS = ir.VectorType(ir.IntType(64), WORDS)
_LANES = ir.VectorType(ir.IntType(1), WIDTH)
#: The lane of a pack for which each bit of a mask stands. See `_as_bits`.
_LANE_OF_BIT = list(range(WIDTH))
if ONLY_AVX2:  # the lower halves of all four registers come first
    _LANE_OF_BIT.sort(key=lambda lane: lane % 8 >= 4)


class _Mask(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"Mask{BLOCK}")


mask = _Mask()


@register_model(_Mask)
class _MaskModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _WORDS)


def _address(context: Any, builder: Any, array_type: Any, array: Any, at: Any, kind: Any) -> Any:
    """Point at item `at` of an array that is read as items of `kind`."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, kind.as_pointer()), [at])


@intrinsic
def get(_: Any, masks: Any, number: Any) -> Any:
    """Load one mask of a (masks, WORDS) uint64 array, unchecked."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, masks, args[0], args[1], _WORDS), align=8)

    return mask(masks, types.intp), emit


@intrinsic
def put(_: Any, masks: Any, number: Any, value: Any) -> Any:
    """Store one mask of a (masks, WORDS) uint64 array, unchecked."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, masks, args[0], args[1], _WORDS), align=8)

    return types.void(masks, types.intp, mask), emit


@intrinsic
def no_pixels(_: Any) -> Any:
    """Make the mask that holds no pixel."""
    return mask(), lambda *_: _WORDS(None)


@intrinsic
def all_pixels(_: Any) -> Any:
    """Make the mask that holds every pixel."""
    return mask(), lambda *_: _WORDS([-1] * WORDS)


@intrinsic
def is_empty(_: Any, value: Any) -> Any:
    """Tell whether a mask holds no pixel."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        filled = builder.icmp_unsigned("!=", args[0], _WORDS(None))
        return builder.icmp_unsigned(
            "==", builder.bitcast(filled, ir.IntType(WORDS)), ir.IntType(WORDS)(0)
        )

    return types.boolean(mask), emit


def _bitwise(build: Callable[..., Any]) -> Any:
    def typed(_: Any, first: Any, second: Any) -> Any:
        return mask(mask, mask), lambda _, builder, __, args: build(builder, *args)

    return intrinsic(typed)


both = _bitwise(lambda builder, a, b: builder.and_(a, b))
either = _bitwise(lambda builder, a, b: builder.or_(a, b))
one_of = _bitwise(lambda builder, a, b: builder.xor(a, b))


def _as_bits(builder: Any, lanes: Any) -> Any:
    """Turn the lanes of a comparison into one integer.

    AVX2 narrows the halves of its registers apart. Sorting them back would take a third of the
    time, so there the bits stay in the order that it leaves.
    """
    if not ONLY_AVX2:
        return builder.bitcast(lanes, ir.IntType(WIDTH))

    def narrowed(instruction: str, pair: list[Any]) -> Any:
        wide = pair[0].type
        narrow = ir.VectorType(ir.IntType(wide.element.width // 2), 2 * wide.count)
        name, signature = f"llvm.x86.avx2.{instruction}", ir.FunctionType(narrow, [wide, wide])
        return builder.call(builder.module.declare_intrinsic(name, fnty=signature), pair)

    whole = builder.sext(lanes, ir.VectorType(ir.IntType(32), WIDTH))
    registers = [shuffled(builder, whole, whole, range(at, at + 8)) for at in range(0, WIDTH, 8)]
    words = [narrowed("packssdw", pair) for pair in (registers[:2], registers[2:])]
    signs = narrowed("packsswb", words)
    return builder.bitcast(builder.icmp_signed("<", signs, signs.type(None)), ir.IntType(WIDTH))


@intrinsic
def put_above(_: Any, masks: Any, part: Any, values: Any, threshold: Any) -> Any:
    """Store which of a pack of values exceed their threshold. `part` counts `WIDTH` bits."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        above = _as_bits(builder, builder.fcmp_ordered(">", *args[2:]))
        builder.store(above, _address(context, builder, masks, args[0], args[1], ir.IntType(WIDTH)))

    return types.void(masks, types.intp, pack, pack), emit


@intrinsic
def where_set(_: Any, masks: Any, part: Any, yes: Any, no: Any) -> Any:
    """Choose between two packs by `WIDTH` stored bits. `part` counts as in `put_above`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        chosen = builder.load(
            _address(context, builder, masks, args[0], args[1], ir.IntType(WIDTH))
        )
        bit_of_lane = map(_LANE_OF_BIT.index, range(WIDTH))
        bits = builder.bitcast(chosen, _LANES)
        return builder.select(shuffled(builder, bits, bits, bit_of_lane), *args[2:])

    return pack(masks, types.intp, pack, pack), emit
