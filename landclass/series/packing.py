"""A cell's planes as they wait on disk: without loss, and in about half their size.

A run is `WIDTH` pixels of one row of one plane. It takes no room if it is all gaps, 16 bits a pixel
if it holds a date's stored numbers, and float32 otherwise. Periods are packed with their gaps,
which are filled on unpacking, since an interpolated value is no stored number.

A line is the runs of all planes at one place: first each run's size, then the runs themselves.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from landclass._util.jit import in_place, inlined, intrinsic
from landclass.classifiers.simd import (
    WIDTH,
    add,
    floor,
    if_less,
    load,
    load_words,
    mul,
    pack,
    prefetch,
    store,
    store_words,
    sub,
)
from landclass.grid import Window
from landclass.scenes.scene import Request
from landclass.series.kernels import every_lane, fill_gaps

#: The sizes of a run, in 16-bit words.
_EMPTY, _CODES, _FLOATS = 0, WIDTH, 2 * WIDTH
#: Code 0 stands for this stored number, so that codes span signed and unsigned reflectance.
_LOWEST = -16384
_GAP = 65535  # the code of NaN


#: A request for the kernel: its bands' places among the planes, its top and left, and its array.
type _Target = tuple[np.ndarray, int, int, np.ndarray]


class Selection(NamedTuple):
    """What to unpack for some requests."""

    #: For each packed plane, whether it is asked for or is needed to fill one that is.
    needed: np.ndarray
    targets: tuple[_Target, ...]


@dataclass(frozen=True, eq=False)
class Packing:
    """How the planes of a cell are packed.

    Attributes
    ----------
    planes
        Their names. They start with `courses` bands, each in all of its `periods`.
    scaling
        (planes, 2) float32: the gain and offset that probably made each from stored numbers. A
        wrong pair costs room, and changes no value.
    """

    planes: Sequence[str]
    courses: int
    periods: int
    scaling: np.ndarray

    @cached_property
    def places(self) -> dict[str, int]:
        """Each plane's place, by its name."""
        return {plane: at for at, plane in enumerate(self.planes)}

    def select(self, requests: Sequence[Request]) -> Selection:
        """Plan the unpacking of some of the planes."""
        needed, targets = np.zeros(len(self.planes), bool), []
        for bands, window, out in requests:
            places = np.array([self.places[band] for band in bands], np.intp)
            needed[places] = True
            targets.append((places, int(window.top), int(window.left), out))
        by_course = needed[: self.courses * self.periods].reshape(self.courses, self.periods)
        by_course[by_course.any(axis=1)] = True
        return Selection(needed, tuple(targets))

    def most_words(self, values: np.ndarray) -> int:
        """Count the words that packing `values` may take at worst."""
        return values[0].size // WIDTH * (len(values) * (1 + _FLOATS) + 1)

    def pack(
        self, values: np.ndarray, room: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pack contiguous float32 (planes, y, x) values, whose width is a multiple of `WIDTH`.

        The words are the start of `room`, if that is given. It must hold `most_words`.

        Returns
        -------
        words : uint16 array
            The lines, down one slab of `WIDTH` columns after another.
        starts : (slabs, y + 1) array
            Where each line starts among the words, and where each slab ends.
        """
        _, rows, columns = values.shape
        words = np.empty(self.most_words(values), np.uint16) if room is None else room
        starts = np.empty((columns // WIDTH, rows + 1), np.int32)
        _pack(values, self.scaling, words, starts)
        return words[: starts[-1, -1]], starts

    def unpack(self, words: np.ndarray, chosen: Selection, lines: Window) -> None:
        """Give each request its part of some lines of one slab. `lines` starts with the slab."""
        runs = np.empty((len(self.planes), WIDTH), np.float32)
        scratch = np.empty((self.periods, 2, WIDTH), np.float32)
        _unpack(words, self.scaling, self.courses, self.periods, *chosen, *lines, runs, scratch)


@intrinsic
def _are_same(_: Any, first: Any, second: Any) -> Any:
    """Tell whether two packs are equal in every lane, where NaN equals NaN."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        both_nan = builder.and_(*(builder.fcmp_unordered("uno", own, own) for own in args))
        same = builder.or_(builder.fcmp_ordered("==", *args), both_nan)
        lanes = ir.IntType(WIDTH)
        return builder.icmp_unsigned("==", builder.bitcast(same, lanes), lanes(-1))

    return types.boolean(pack, pack), emit


@inlined
def _encoded(run: Any, gain: float, offset: float) -> Any:
    """Give the nearest codes, and `_GAP` for NaN and for what is out of their range."""
    stored = mul(sub(run, every_lane(offset)), every_lane(1 / gain))
    codes = floor(add(stored, every_lane(0.5 - _LOWEST)))
    gap = every_lane(_GAP)
    return if_less(codes, every_lane(0), gap, if_less(codes, gap, codes, gap))


@inlined
def _decoded(codes: Any, gain: float, offset: float) -> Any:
    stored = add(codes, every_lane(_LOWEST))
    run = add(mul(stored, every_lane(gain)), every_lane(offset))
    return if_less(codes, every_lane(_GAP), run, every_lane(np.nan))


@inlined
def _header_size(planes: int) -> int:
    return planes + planes % 2  # so that floats start at even words


@in_place
def _pack(values: np.ndarray, scaling: np.ndarray, words: np.ndarray, starts: np.ndarray) -> None:
    planes, rows, columns = values.shape
    end = 0
    for slab in range(len(starts)):
        for y in range(rows):
            line = starts[slab, y] = end
            end += _header_size(planes)
            for plane in range(planes):
                run = load(values, (plane * rows + y) * columns + slab * WIDTH)
                prefetch(values, (plane * rows + y + 1) * columns + slab * WIDTH)
                gain, offset = scaling[plane, 0], scaling[plane, 1]
                codes = _encoded(run, gain, offset)
                if _are_same(run, every_lane(np.nan)):
                    size = _EMPTY
                elif _are_same(run, _decoded(codes, gain, offset)):
                    size = _CODES
                    store_words(words, end, codes)
                else:
                    size = _FLOATS
                    store(words, end, run)
                words[line + plane] = size
                end += size
        starts[slab, rows] = end


@in_place
def _unpack(
    words: np.ndarray,
    scaling: np.ndarray,
    courses: int,
    periods: int,
    needed: np.ndarray,
    targets: tuple[_Target, ...],
    top: int,
    left: int,
    bottom: int,
    right: int,
    runs: np.ndarray,
    scratch: np.ndarray,
) -> None:
    planes = len(needed)
    end = 0
    for y in range(top, bottom):
        line = end
        end += _header_size(planes)
        for plane in range(planes):
            size = words[line + plane]
            if needed[plane]:
                run = every_lane(np.nan)
                if size == _CODES:
                    run = _decoded(load_words(words, end), scaling[plane, 0], scaling[plane, 1])
                elif size == _FLOATS:
                    run = load(words, end)
                store(runs, plane * WIDTH, run)
            end += size
        for course in range(courses):
            if periods > 1 and needed[course * periods]:
                fill_gaps(runs, course * periods, periods, scratch)
        for places, own_top, own_left, out in targets:
            _deliver(runs, places, y - own_top, left - own_left, right - left, out)


@inlined
def _deliver(
    runs: np.ndarray, places: np.ndarray, y: int, left: int, lanes: int, out: np.ndarray
) -> None:
    """Copy some of a line's runs to row `y` of `out`, from `left` on, as far as they lie in it."""
    _, height, width = out.shape
    first, last = max(-left, 0), min(lanes, width - left)
    if not (0 <= y < height and first < last):
        return
    for band in range(len(places)):
        prefetch(out, (band * height + y + 1) * width + left)
        if last - first == WIDTH:
            store(out, (band * height + y) * width + left, load(runs, places[band] * WIDTH))
        else:
            source, target = runs[places[band], first:last], out[band, y, left + first :]
            for lane in range(len(source)):
                target[lane] = source[lane]
