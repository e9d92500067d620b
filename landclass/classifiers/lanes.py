"""Operations across the lanes of a pack, and memory that packs load from quickly."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from landclass._util.jit import intrinsic
from landclass._util.memory import aligned_empty
from landclass.classifiers.simd import WIDTH, pack


@intrinsic
def least(_: Any, value: Any) -> Any:
    """Give the lowest number of a pack that holds no NaN."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        signature = ir.FunctionType(ir.FloatType(), [args[0].type])
        name = f"llvm.vector.reduce.fmin.v{WIDTH}f32"
        function = builder.module.declare_intrinsic(name, fnty=signature)
        return builder.call(function, args, fastmath=["nnan"])

    return types.float32(pack), emit


@intrinsic
def lanes_up_to(_: Any, value: Any, limit: Any) -> Any:
    """Give a uint64 with a bit for each lane in which ``value <= limit``, both being packs."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *args), ir.IntType(WIDTH))
        return builder.zext(bits, ir.IntType(64))

    return types.uint64(pack, pack), emit


@intrinsic
def first_lane(_: Any, lanes: Any) -> Any:
    """Give the position of the lowest bit that is set in a uint64."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.intp(types.uint64), emit


def aligned(values: np.ndarray) -> np.ndarray:
    """Copy an array as contiguous float32, placed so that no load straddles two cache lines."""
    copy = aligned_empty(values.shape)
    copy[...] = values
    return copy
