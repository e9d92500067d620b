"""Compiled loops that turn stored values, however they are interleaved, into planes of floats."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from landclass._util.jit import address, compiled, in_place, inlined, intrinsic, shuffled

#: GDAL takes two floats as equal if they differ by less than this share of their sum.
_TOLERANCE = 2 * np.finfo(np.float32).eps
#: Interleaved values are sorted by band in squares of this side, two squares at a time.
_SIDE = 8
_PIXELS = 2 * _SIDE
_RUN = 512  # pixels, whose sorted values stay in the processor's first cache


@intrinsic
def _transpose(_: Any, flat: Any, start: Any, step: Any, rows: Any, at: Any) -> Any:
    """Sort `_SIDE` values each of `_PIXELS` pixels into as many `rows` of `_RUN`, unchecked.

    The pixels lie `step` apart from `start` on, and go to the columns from `at` on.
    """

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        number = args[1].type

        def vector_at(array_type: Any, array: Any, index: Any, count: int) -> Any:
            vector = ir.VectorType(context.get_data_type(array_type.dtype), count)
            return address(context, builder, array_type, array, index, vector)

        def zipped(a: Any, b: Any, first: int) -> Any:
            own = [square + first + lane for square in (0, _SIDE) for lane in range(_SIDE // 2)]
            return shuffled(builder, a, b, [*(lane, _PIXELS + lane) for lane in own])

        places = (builder.add(args[1], builder.mul(args[2], number(n))) for n in range(_PIXELS))
        pixels = [builder.load(vector_at(flat, args[0], own, _SIDE), align=1) for own in places]
        lines = [shuffled(builder, a, b, range(_PIXELS)) for a, b in zip(pixels, pixels[_SIDE:])]
        if rows.dtype != flat.dtype:
            widen = builder.sext if flat.dtype.signed else builder.zext
            lines = [widen(line, ir.VectorType(ir.IntType(16), _PIXELS)) for line in lines]
        for _ in range(3):  # zipping the upper lines with the lower ones thrice transposes eight
            pairs = zip(lines, lines[_SIDE // 2 :])
            lines = [zipped(a, b, first) for a, b in pairs for first in (0, _SIDE // 2)]
        for row, line in enumerate(lines):
            place = builder.add(args[4], number(row * _RUN))
            builder.store(line, vector_at(rows, args[3], place, _PIXELS), align=1)

    return types.void(flat, types.intp, types.intp, rows, types.intp), emit


@inlined
def _sort_by_band(flat: np.ndarray, start: int, step: int, count: int, rows: np.ndarray) -> None:
    """Put `_SIDE` consecutive values of `count` pixels into `rows`, as far as `flat` goes."""
    x = 0
    while x + _PIXELS <= count and start + (x + _PIXELS - 1) * step + _SIDE <= len(flat):
        _transpose(flat, start + x * step, step, rows, x)
        x += _PIXELS
    for rest in range(x, count):
        own = start + rest * step
        for row in range(min(_SIDE, len(flat) - own)):
            rows[row * _RUN + rest] = flat[own + row]


@inlined
def _convert(source: np.ndarray, start: int, missing: float, also: float, row: np.ndarray) -> None:
    """Fill `row` from ``source[start:]``, with NaN for the two invalid values and infinity."""
    for x in range(len(row)):
        value = row.dtype.type(source[np.uint64(start + x)])
        invalid = (value == missing) | (value == also) | (abs(value) == np.inf)
        row[x] = row.dtype.type(np.nan) if invalid else value


def room_for(dtype: np.dtype) -> np.ndarray:
    """Allocate the memory in which `to_planes` sorts values. Bytes sort faster widened."""
    return np.empty(_SIDE * _RUN, np.int16 if dtype.itemsize == 1 else dtype)


@in_place
def to_planes(
    flat: np.ndarray,
    starts: np.ndarray,
    pitch: int,
    step: int,
    top: int,
    left: int,
    nodata: np.ndarray,
    targets: np.ndarray,
    room: np.ndarray,
    out: np.ndarray,
) -> None:
    """Copy strided bands into ``out[targets]`` as floats, with NaN for nodata and infinity.

    In `flat`, each band begins at its entry of `starts`, its rows lie `pitch` values apart and its
    columns `step`. `nodata` is (bands, 2), and `room` is from `room_for`.
    """
    _, height, width = out.shape
    for y in range(height):  # outermost, so that an interleaved row is fetched once
        for x in range(0, width, _RUN):
            pixel, count = (top + y) * pitch + (left + x) * step, min(_RUN, width - x)
            in_room = -_SIDE  # the start of the first band there
            for band in range(len(targets)):
                row, start = out[targets[band], y, x : x + count], starts[band]
                missing, also = nodata[band, 0], nodata[band, 1]
                if step == 1:
                    _convert(flat, pixel + start, missing, also, row)
                    continue
                if not in_room <= start < in_room + _SIDE:
                    in_room = start
                    _sort_by_band(flat, pixel + start, step, count, room)
                _convert(room, (start - in_room) * _RUN, missing, also, row)


@compiled
def blank_close(plane: np.ndarray, nodata: np.ndarray) -> None:
    """Set values close to ``nodata[0]`` to NaN. The sum may overflow, as it does in GDAL."""
    for at in range(len(plane)):
        value = nodata.dtype.type(plane[at])
        close = abs(value - nodata[0]) < _TOLERANCE * abs(value + nodata[0])
        plane[at] = plane.dtype.type(np.nan) if close else plane[at]
