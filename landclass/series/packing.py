"""A cell's planes as they wait on disk: without loss, and in about a third of their size.

A line is the runs of all planes at one place: first a header with each run's form, and then the
runs themselves. Periods are packed with their gaps, which are filled on unpacking, since an
interpolated value is no stored number.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from landclass._util.jit import in_place, inlined
from landclass._util.memory import aligned_empty
from landclass.classifiers.simd import WIDTH, load, prefetch, store
from landclass.grid import Window
from landclass.scenes.scene import Request
from landclass.series.kernels import every_lane, fill_gaps
from landclass.series.runs import MOST_WORDS, has_gap, pack_run, unpack_run, words_of

#: A request for the kernel: its bands' places among the planes, its top and left, and its array.
type _Target = tuple[np.ndarray, int, int, np.ndarray]


class Packed(NamedTuple):
    """Some planes as lines."""

    #: uint16: the lines, down one slab of `WIDTH` columns after another.
    words: np.ndarray
    #: (slabs, y + 1): where each line starts among the words, and where each slab ends.
    starts: np.ndarray


class Selection(NamedTuple):
    """What to unpack for some requests, and the memory in which one thread does that."""

    #: For each packed plane, whether it is asked for or is needed to fill one that is.
    needed: np.ndarray
    targets: tuple[_Target, ...]
    runs: np.ndarray
    scratch: np.ndarray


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
    tight
        Whether to spend time on saving another third, as is worth it for the disk.
    """

    planes: Sequence[str]
    courses: int
    periods: int
    scaling: np.ndarray
    tight: bool = True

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
        runs, scratch = (aligned_empty((rows, WIDTH)) for rows in (len(needed), 2 * self.periods))
        return Selection(needed, tuple(targets), runs, scratch)

    def most_words(self, values: np.ndarray) -> int:
        """Count the words that packing `values` may take at worst."""
        return values[0].size // WIDTH * (len(self.planes) * (1 + MOST_WORDS) + 1)

    def pack(
        self, values: np.ndarray, layers: np.ndarray | None = None, room: np.ndarray | None = None
    ) -> Packed:
        """Pack contiguous float32 (layers, y, x) values, whose width is a multiple of `WIDTH`.

        Parameters
        ----------
        layers : int array, optional
            The layer that holds each plane. By default they are in order.
        room : uint16 array, optional
            Memory for the words, which must hold `most_words`.
        """
        layers = np.arange(len(self.planes)) if layers is None else layers
        _, rows, columns = values.shape
        words = np.empty(self.most_words(values), np.uint16) if room is None else room
        starts = np.empty((columns // WIDTH, rows + 1), np.int32)
        _pack(values, layers, self.scaling, self.tight, words, starts)
        return Packed(words[: starts[-1, -1]], starts)

    def unpack(self, words: np.ndarray, chosen: Selection, lines: Window) -> None:
        """Give each request its part of some lines of one slab. `lines` starts with the slab."""
        _unpack(words, self.scaling, self.courses, self.periods, *chosen, *lines)


@inlined
def _header_size(planes: int) -> int:
    return planes + planes % 2  # so that floats start at even words


@in_place
def _pack(
    values: np.ndarray,
    layers: np.ndarray,
    scaling: np.ndarray,
    tight: bool,
    words: np.ndarray,
    starts: np.ndarray,
) -> None:
    planes, (_, rows, columns) = len(layers), values.shape
    end = 0
    for slab in range(len(starts)):
        for y in range(rows):
            line = starts[slab, y] = end
            end += _header_size(planes)
            for plane in range(planes):
                at = (layers[plane] * rows + y) * columns + slab * WIDTH
                run = load(values, at)
                prefetch(values, at + columns)
                form = pack_run(run, scaling[plane, 0], scaling[plane, 1], tight, words, end)
                words[line + plane] = form
                end += words_of(form)
        starts[slab, rows] = end


@in_place
def _unpack(
    words: np.ndarray,
    scaling: np.ndarray,
    courses: int,
    periods: int,
    needed: np.ndarray,
    targets: tuple[_Target, ...],
    runs: np.ndarray,
    scratch: np.ndarray,
    top: int,
    left: int,
    bottom: int,
    right: int,
) -> None:
    planes = len(needed)
    end = 0
    for y in range(top, bottom):
        line = end
        end += _header_size(planes)
        for plane in range(planes):
            form = words[line + plane]
            if needed[plane]:
                run = unpack_run(form, scaling[plane, 0], scaling[plane, 1], words, end)
                store(runs, plane * WIDTH, run)
            end += words_of(form)
        for course in range(courses):
            if periods > 1 and needed[course * periods]:
                _fill_course(words[line:], runs, course * periods, (course + 1) * periods, scratch)
        for places, own_top, own_left, out in targets:
            _deliver(runs, places, y - own_top, left - own_left, right - left, out)


@inlined
def _fill_course(
    header: np.ndarray, runs: np.ndarray, start: int, end: int, scratch: np.ndarray
) -> None:
    """Fill each stretch of periods with gaps among the `runs` from `start` up to `end`."""
    first = start
    for period in range(start, end + 1):
        if period < end and has_gap(header[period]):
            continue
        if first < period:
            before = load(runs, (first - 1) * WIDTH) if first > start else every_lane(np.nan)
            after = load(runs, period * WIDTH) if period < end else every_lane(np.nan)
            fill_gaps(runs, first, period, before, after, scratch)
        first = period + 1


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
