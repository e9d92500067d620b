"""Moving pixels from one placement onto a grid, with the same result for any windows."""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

from landclass.geometry.placement import TURN, Placement, near
from landclass.grid import Points, Window
lazy from landclass.geometry.sampling import interpolate, nearest

Resampling = Literal["nearest", "bilinear", "cubic"]
#: Takes the needed (band, y, x) values of the source, and gives those of the target.
type Move = Callable[[np.ndarray], np.ndarray]

_TOLERANCE = 0.002  # source pixels
_REACH = {"nearest": 0, "bilinear": 1, "cubic": 2}


class Warp:
    """Evaluates the transform on a lattice fixed to the whole target grid, and linearly between."""

    def __init__(
        self, source: Placement, target: Placement, resampling: Resampling = "nearest"
    ) -> None:
        self.source, self._place, self.resampling = source, target, resampling
        self.target = target.grid
        corner = np.array(
            self.exact(
                *np.array([[0, 1, 0], [0, 0, 1]]) + np.array(self.target.shape)[::-1, None] / 2
            )
        )
        #: Source pixels along the sides of one target pixel.
        self.scale = np.nan_to_num(np.hypot(*(corner[:, 1:] - corner[:, :1])), nan=1, posinf=1)
        steps = (step for step in (128, 64, 32, 16, 8, 4) if step * self.scale.max() <= 256)
        self._step = next((step for step in steps if self._is_close(step)), 1)
        if self._crosses_far_meridian():
            self._step = 1

    def exact(self, columns: np.ndarray, rows: np.ndarray) -> Points:
        """Where target pixel coordinates lie in the source."""
        return self.source.to_pixel(*self._place.to_map(columns, rows), self._place.crs)

    def _crosses_far_meridian(self) -> bool:
        """Tell whether a lon/lat source's longitudes jump somewhere in the target."""
        if self.source.crs is None or not self.source.crs.is_geographic:
            return False
        rows, columns = np.meshgrid(*(np.linspace(0, size, 23) for size in self.target.shape))
        centre, _ = self.source.centre()
        longitudes = near(self._place.to_map(columns, rows, self.source.crs)[0], centre)
        return any((np.abs(np.diff(longitudes, axis=axis)) > TURN / 2).any() for axis in (0, 1))

    def _is_close(self, step: int) -> bool:
        rows, columns = np.meshgrid(*(np.linspace(0, size, 23) for size in self.target.shape))
        here = np.array(self.exact(columns, rows))
        inside = (
            (here >= 0).all(axis=0)
            & (here[0] <= self.source.grid.shape[1])
            & (here[1] <= self.source.grid.shape[0])
        )
        sag = np.zeros(inside.sum())
        for across, down in (step / 2, 0), (0, step / 2):
            ends = [
                np.array(self.exact(columns[inside] + s * across, rows[inside] + s * down))
                for s in (-1, 1)
            ]
            sag += np.abs((ends[0] + ends[1]) / 2 - here[:, inside]).max(axis=0)
        return bool((sag <= _TOLERANCE).all())

    def resample(
        self, window: Window, read: Callable[[Window], np.ndarray], bands: int
    ) -> np.ndarray:
        """Fill a window of the target grid with floats (band, y, x), NaN beyond the source.

        `read` gives any window of the source as floats of `bands` bands.
        """
        out = None
        for part, needed, move in self._plans(window):
            moved = move(read(needed))
            if part == window:
                return moved
            if out is None:
                out = np.full((bands, *window.shape), np.nan, moved.dtype)
            out[:, *part.within(window)] = moved
        return np.full((bands, *window.shape), np.nan, np.float32) if out is None else out

    def _plans(self, window: Window) -> Iterator[tuple[Window, Window, Move]]:
        """The parts of `window` that the source reaches, what each needs of it, and their moves.

        A window is split while it would need much more of the source than its own size.
        """
        needed, move = self._plan(window)
        if needed.size > max(4 * window.size, 1 << 20) and window.size > 1:
            for part in window.tiles(*(-(-size // 2) for size in window.shape)):
                yield from self._plans(part)
        elif needed.size:
            yield window, needed, move

    def _plan(self, window: Window) -> tuple[Window, Move]:
        step = self._step
        first_row, first_column = window.top // step, window.left // step
        rows = np.arange(first_row, (window.bottom - 1) // step + 2) * step + 0.5
        columns = np.arange(first_column, (window.right - 1) // step + 2) * step + 0.5
        nodes = np.array(self.exact(*np.meshgrid(columns, rows)))
        nodes[:, ~np.isfinite(nodes).all(axis=0)] = np.nan
        nodes += 1e-6  # a centre exactly on an edge goes to the same side everywhere
        top, left = window.top - first_row * step, window.left - first_column * step
        needed = self._needed(nodes, window.moved(top - window.top, left - window.left))
        offsets = top, left, needed.top, needed.left

        def move(values: np.ndarray) -> np.ndarray:
            out = np.empty((len(values), *window.shape), values.dtype)
            values = np.ascontiguousarray(values)
            if self.resampling == "nearest":
                nearest(values, nodes, step, offsets, values.dtype.type(np.nan), out)
            else:
                interpolate(values, nodes, step, offsets, _REACH[self.resampling], out)
            return out

        return needed, move

    def _needed(self, nodes: np.ndarray, window: Window) -> Window:
        """Between nodes the map is linear, so its extremes lie on nodes or the window's edges."""
        for axis, (start, end) in enumerate(window.ranges, 1):
            at = np.clip(np.arange(nodes.shape[axis]), start / self._step, (end - 1) / self._step)
            low = at.astype(int)
            rest = (at - low).reshape(-1, *[1] * (2 - axis))
            nodes = nodes.take(low, axis) * (1 - rest) + nodes.take(low + 1, axis) * rest
        known = nodes[:, np.isfinite(nodes[0])].clip(-1e9, 1e9)
        if not known.size:
            return Window(0, 0, 0, 0)
        columns, rows = np.floor(np.hstack([known - 1e-7, known + 1e-7]))
        needed = Window.around(rows, columns).padded(
            _REACH[self.resampling], self.source.grid.window
        )
        return needed if needed.size else Window(0, 0, 0, 0)
