"""A numba value type that holds `WIDTH` float32 pixels in vector registers.

LLVM's auto-vectoriser keeps accumulators in memory as soon as a loop's length is known only at
run time. Spelling the vectors out keeps them in registers for any number of features; LLVM maps
them to whatever the processor has (AVX-512, AVX2, NEON).
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.extending import models, register_model

from landclass._util.jit import address, intrinsic
from landclass._util.memory import CACHE_LINE_BYTES


def _has(feature: str) -> bool:
    """Tell whether numba compiles for a kind of AVX: its settings may rule out the host's."""
    settings = vars(config)
    if settings["CPU_FEATURES"] is not None:
        return f"+{feature}" in settings["CPU_FEATURES"].split(",")
    return bool(settings["ENABLE_AVX"] and binding.get_host_cpu_features().get(feature))


# Four registers a value: two accumulators, a sum and an operand then fill AVX2's sixteen.
WIDTH = 64 if _has("avx512f") else 32
ONLY_AVX2 = WIDTH == 32 and _has("avx2")

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_WORDS = ir.VectorType(ir.IntType(16), WIDTH)


class _Pack(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"Pack{WIDTH}")


pack = _Pack()


@register_model(_Pack)
class _PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _llvm(builder: Any, name: str, *operands: Any) -> Any:
    """Call one of LLVM's built-in functions on whole vectors."""
    signature = ir.FunctionType(_FLOATS, [_FLOATS] * len(operands))
    function = builder.module.declare_intrinsic(f"llvm.{name}.v{WIDTH}f32", fnty=signature)
    return builder.call(function, operands)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Load the `WIDTH` values at a flat index of a contiguous float32 array, unchecked."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(address(context, builder, array, args[0], args[1], _FLOATS), align=4)

    return pack(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Store a pack at a flat index of a contiguous float32 array, unchecked."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        # Without the fence, LLVM stores only the lanes that changed. AMD's processors do so slowly.
        whole = _llvm(builder, "arithmetic.fence", args[2])
        builder.store(whole, address(context, builder, array, args[0], args[1], _FLOATS), align=4)

    return types.void(array, types.intp, pack), emit


@intrinsic
def store_words(_: Any, words: Any, index: Any, value: Any) -> Any:
    """Store a pack of whole numbers from 0 to 65535 in a contiguous uint16 array, unchecked."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        target = address(context, builder, words, args[0], args[1], _WORDS)
        builder.store(builder.fptoui(args[2], _WORDS), target, align=2)

    return types.void(words, types.intp, pack), emit


@intrinsic
def prefetch(_: Any, values: Any, index: Any) -> Any:
    """Have the pack at a flat index of a float32 array cached. Any index is harmless.

    The processor by itself cannot foresee its way through very many planes.
    """

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        byte, number = ir.IntType(8), ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [byte.as_pointer(), number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [byte.as_pointer()], signature)
        start = address(context, builder, values, args[0], args[1], byte)
        as_data_to_read = number(0), number(2), number(1)
        for offset in range(0, 4 * WIDTH + 1, CACHE_LINE_BYTES):
            builder.call(function, [builder.gep(start, [number(offset)]), *as_data_to_read])

    return types.void(values, types.intp), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """Make a pack that holds one number in every lane."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        first = builder.insert_element(_FLOATS(ir.Undefined), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INTEGERS(None))

    return pack(types.float32), emit


def _lanewise(arity: int, build: Callable[..., Any]) -> Any:
    """Make an operation on `arity` packs from `build`, which emits its instructions."""

    def typed(_: Any, *operands: Any) -> Any:
        def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
            vectors = [builder.extract_value(args[0], index) for index in range(arity)]
            return build(builder, *vectors)

        return pack(types.StarArgTuple.from_types([pack] * arity)), emit

    return intrinsic(typed)


def _power_of_two(builder: Any, whole: Any) -> Any:
    """Write the exponent's bits directly: a float32 has a bias of 127 and 23 bits below it."""
    biased = builder.add(builder.fptosi(whole, _INTEGERS), _INTEGERS([127] * WIDTH))
    return builder.bitcast(builder.shl(biased, _INTEGERS([23] * WIDTH)), _FLOATS)


add = _lanewise(2, lambda builder, a, b: builder.fadd(a, b))
sub = _lanewise(2, lambda builder, a, b: builder.fsub(a, b))
mul = _lanewise(2, lambda builder, a, b: builder.fmul(a, b))
div = _lanewise(2, lambda builder, a, b: builder.fdiv(a, b))
floor = _lanewise(1, lambda builder, a: _llvm(builder, "floor", a))
#: ``a * b + c``
fma = _lanewise(3, lambda builder, a, b, c: _llvm(builder, "fmuladd", a, b, c))
#: ``yes if a < b else no``; a NaN gives `no`
if_less = _lanewise(
    4, lambda builder, a, b, yes, no: builder.select(builder.fcmp_ordered("<", a, b), yes, no)
)
#: ``2 ** n`` for whole n from -126 to 127; -127 gives 0
power_of_two = _lanewise(1, _power_of_two)
