"""Fill that a raster does not declare. The rule is stated under "Fill" in docs/config.md.

Whether a pixel is fill depends on the scene alone, and never on the window in which it is read.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from landclass._util.jit import compiled
from landclass.engine.compute import Compute
from landclass.grid import Window
from landclass.scenes.fill_runs import (
    DARK,
    LIT,
    RAGGED_EDGE,
    STAGGER_PASSES,
    ZERO,
    in_long_runs,
    staggered_edges,
)
from landclass.scenes.masks import Mask, blanked
from landclass.scenes.scene import Reader, Scene, SceneInfo, Stage

#: Values that no sensor measures.
IMPOSSIBLE = -9999.0, -32767.0, -32768.0, float(np.finfo(np.float32).min)
#: Values that a saturated sensor may give too.
_SATURATED = 32767.0, 65535.0
_WHITE = 255.0
#: Where a value may be real, so many pixels of it in a row or a column are fill.
_LONG_RUN = 16
#: Roofs reach the white of 8 bits far more often, so its runs must be longer.
_LONG_WHITE_RUN = 32
#: One band's fill outreaches the others' by a quarter of an edge at most, and by so many pixels.
_WIDEST_STAGGER = 200
#: A border runs along an eighth of an edge, within these bounds in pixels.
_SHORTEST_BORDER, _LONGEST_BORDER = 3, 64
#: A value is nearly 0 below this share of the scene's median.
_NEARLY_BLACK = 0.1
#: An 8-bit pixel is nearly white if every band reaches this.
_NEARLY_WHITE = 230
#: In a scene of no more pixels, fill is sought and counted in full, whatever the probe met.
_SMALL_SCENE = 2**22


@dataclass(frozen=True)
class _Rule:
    """The values that are fill in one scene, where every spectral band holds the same one."""

    anywhere: tuple[float, ...]
    in_long_runs: tuple[float, ...]
    #: Whether one band with an impossible value is enough.
    any_band: bool
    #: With a white surround: the first and last pixel within it, of each row and of each column.
    inside: tuple[np.ndarray, np.ndarray] | None
    #: With staggered edges: how many pixels wide they may be, and below what a value is nearly 0.
    stagger: int = 0
    dark: float = 0.0

    @property
    def values(self) -> tuple[float, ...]:
        white = () if self.inside is None else (_WHITE,)
        return tuple(dict.fromkeys([*self.anywhere, *self.in_long_runs, *white]))

    @property
    def doubtful(self) -> list[float]:
        """The values that are fill only in some places."""
        return [value for value in self.values if value not in self.anywhere]

    @property
    def reach(self) -> int:
        """How many pixels around one decide whether it is fill."""
        runs = [_run_length(value) + RAGGED_EDGE for value in self.in_long_runs]
        return max(runs, default=0) + STAGGER_PASSES * self.stagger

    def certain(self, values: np.ndarray) -> np.ndarray:
        """Find the fill in (band, ...) values that is fill wherever it lies."""
        fill = _uniform(values, self.anywhere)
        if self.any_band:
            fill |= np.isin(values, IMPOSSIBLE).any(axis=0)
        return fill

    def levels(self, values: np.ndarray) -> np.ndarray:
        """Grade (band, ...) values as `staggered_edges` takes them."""
        levels = np.full(values.shape, LIT, np.uint8)
        levels[np.abs(values) < self.dark] = DARK
        levels[values == 0] = ZERO
        return levels


def without_fill(scene: Scene, probed: np.ndarray, zero_is_data: bool, compute: Compute) -> Scene:
    """Make a scene's undeclared fill invalid.

    Parameters
    ----------
    scene
        It holds the stored values.
    probed : (spectral bands, pixels) array
        A probe of the scene, with NaN where it is invalid.
    zero_is_data
        Whether 0 is an ordinary value, as it is in a DEM.
    compute
        Where a white surround is traced, if there is one.
    """
    dtype = np.dtype(scene.info.dtype)
    anywhere = [value for value in IMPOSSIBLE if _can_hold(dtype, value)]
    in_long_runs = [value for value in _SATURATED if _can_hold(dtype, value)]
    several_bands = len(probed) > 1
    white_may_be_fill = dtype == np.uint8 and several_bands and scene.info.fill != _WHITE
    if white_may_be_fill and not _fades_to_white(probed):
        in_long_runs.append(_WHITE)
    small = scene.grid.window.size <= _SMALL_SCENE
    if not small:  # which spares the usual tile any work on each pixel
        in_long_runs = [value for value in in_long_runs if _uniform(probed, [value]).any()]
    stagger, dark = 0, 0.0
    if not zero_is_data and scene.info.fill != 0:
        if several_bands and _fades_to_black(probed):
            in_long_runs.append(0.0)
        elif several_bands or (scene.info.fill is None and _has_border(scene, 0, _SHORTEST_BORDER)):
            anywhere.append(0.0)
        if several_bands and _has_zero_fill(scene, probed):
            stagger, dark = min(min(scene.grid.shape) // 4, _WIDEST_STAGGER), _nearly_zero(probed)
    inside = None
    if white_may_be_fill:
        length = np.clip(min(scene.grid.shape) // 8, _SHORTEST_BORDER, _LONGEST_BORDER)
        if _has_border(scene, _WHITE, int(length)):
            inside = _inside_white(scene, compute)
    any_band = bool(np.isin(probed, IMPOSSIBLE).any())
    rule = _Rule(tuple(anywhere), tuple(in_long_runs), any_band, inside, stagger, dark)
    if not rule.values:
        return scene

    seen = [value for value in rule.values if _uniform(probed, [value]).any()]
    seen += [value for value in IMPOSSIBLE if value not in seen and (probed == value).any()]
    codes = _FillCodes(scene, rule)
    info = scene.info
    if seen:
        info = info.but(
            f"The scene holds {' and '.join(f'{value:g}' for value in seen)} as fill that it does "
            "not declare, so such pixels were left out. If they are data, set 'nodata: none' "
            "(--nodata none)."
        )
    # Counting reads the bands again, which a large scene with plain nodata gaps is spared.
    if seen or info.fill is None or small:
        mask = Mask("an undeclared value", codes, ("fill",), expensive=True)
        info = info.but(masks=(*info.masks, mask))
    return _WithoutFill(scene, info, codes)


def _can_hold(dtype: np.dtype, value: float) -> bool:
    if dtype.kind not in "iu":
        return dtype.kind == "f"
    return np.iinfo(dtype).min <= value <= np.iinfo(dtype).max


def _uniform(values: np.ndarray, wanted: Sequence[float]) -> np.ndarray:
    """Tell where all bands of (band, ...) values hold the same one of the `wanted` values."""
    found = np.zeros(values.shape[1:], bool)
    for value in wanted:
        found |= values[0] == value
    if found.any():
        for band in values[1:]:
            found &= band == values[0]
    return found


def _fades_to_black(probed: np.ndarray) -> bool:
    """Tell whether real pixels come close to 0 in every band, so that some may reach it."""
    lit = np.abs(probed[:, np.isfinite(probed).all(axis=0)])
    one_band_lit = np.count_nonzero(lit, axis=0) == 1
    if not one_band_lit.any():
        return False
    return bool(lit[:, one_band_lit].max(axis=0).min() < _nearly_zero(probed))


def _nearly_zero(probed: np.ndarray) -> float:
    """Find the size below which a value of this scene is nearly 0."""
    sizes = np.abs(probed[:, np.isfinite(probed).all(axis=0)])
    if not sizes.any():
        return 0.0
    return _NEARLY_BLACK * float(np.median(sizes[sizes > 0]))


def _fades_to_white(probed: np.ndarray) -> bool:
    """Tell whether real pixels come close to white, so that some may reach it."""
    darkest_band = probed.min(axis=0)
    return bool(((darkest_band >= _NEARLY_WHITE) & (darkest_band < _WHITE)).any())


def _has_zero_fill(scene: Scene, probed: np.ndarray) -> bool:
    """Tell whether the probe, or else a corner, shows 0 in every band."""
    if _uniform(probed, [0]).any():
        return True
    return scene.info.fill is None and _has_border(scene, 0, _SHORTEST_BORDER)


def _run_length(value: float) -> int:
    return _LONG_WHITE_RUN if value == _WHITE else _LONG_RUN


def _has_border(scene: Scene, value: float, length: int) -> bool:
    """Tell whether `length` pixels in a row, from a corner along an edge, hold `value`."""
    whole = scene.grid.window
    for top in {0, whole.bottom - 1}:
        for left in {0, whole.right - 1}:
            corner = Window(top, left, top + 1, left + 1).padded(length - 1, whole)
            found = _uniform(scene.read(corner, scene.info.spectral), [value])
            for run in found[top - corner.top], found[:, left - corner.left]:
                if len(run) >= length and run.all():
                    return True
    return False


def _inside_white(scene: Scene, compute: Compute) -> tuple[np.ndarray, np.ndarray]:
    """Find the first and last pixel that is not white: (2, rows) and (2, columns)."""
    height, width = scene.grid.shape
    rows, columns = np.tile([[width], [-1]], height), np.tile([[height], [-1]], width)
    windows = scene.windows(compute, scene.info.spectral)
    found = compute.map(partial(_ends_in, scene), windows, "Tracing the white border")
    for window, (row_ends, column_ends) in zip(windows, found):
        down, across = window.within(scene.grid.window)
        for ends, own in (rows[:, down], row_ends), (columns[:, across], column_ends):
            ends[0] = np.minimum(ends[0], own[0])
            ends[1] = np.maximum(ends[1], own[1])
    return rows, columns


def _ends_in(scene: Scene, window: Window) -> list[np.ndarray]:
    ground = np.empty(window.shape, bool)
    for strip, values in scene.read_strips(window, scene.info.spectral):
        ground[strip.within(window)] = ~(_uniform(values, [_WHITE]) | np.isnan(values[0]))
    ends = []
    for lines, start in (ground, window.left), (ground.T, window.top):
        first = start + lines.argmax(axis=1)
        last = start + lines.shape[1] - 1 - lines[:, ::-1].argmax(axis=1)
        none = [[max(scene.grid.shape)], [-1]]
        ends.append(np.where(lines.any(axis=1), [first, last], none))
    return ends


def _outside(inside: tuple[np.ndarray, np.ndarray], window: Window) -> np.ndarray:
    """Tell which (y, x) pixels lie beyond the ends that `_inside_white` found."""
    rows, columns = inside
    y, x = np.ogrid[window.top : window.bottom, window.left : window.right]
    return (x < rows[0, y]) | (x > rows[1, y]) | (y < columns[0, x]) | (y > columns[1, x])


class _FillCodes(Scene):
    """A one-band scene that is 1 on fill and 0 elsewhere."""

    def __init__(self, scene: Scene, rule: _Rule) -> None:
        info = SceneInfo("fill", ()).at(scene.placement)
        weight = scene.weight(scene.info.spectral)
        super().__init__(scene.grid, ("fill",), info, scene.block, weight)
        self.scene, self.rule = scene, rule

    def find(self, window: Window) -> np.ndarray:
        """Tell which (y, x) pixels of a window are fill."""
        rule, bands = self.rule, self.scene.info.spectral
        padded = window.padded(rule.reach, self.scene.grid.window)
        fill = np.zeros(padded.shape, bool)
        holding = {value: np.zeros(padded.shape, bool) for value in rule.doubtful}
        levels = np.empty((len(bands) if rule.stagger else 0, *padded.shape), np.uint8)
        for strip, values in self.scene.read_strips(padded, bands):
            rows, columns = strip.within(padded)
            fill[rows, columns] = rule.certain(values)
            for value, found in holding.items():
                found[rows, columns] = _uniform(values, [value])
            if rule.stagger:
                levels[:, rows, columns] = rule.levels(values)
        if rule.inside is not None:
            fill |= holding[_WHITE] & _outside(rule.inside, padded)
        for value in rule.in_long_runs:
            if (holding[value] & ~fill).any():
                fill |= in_long_runs(holding[value], _run_length(value))
        if rule.stagger:
            fill |= staggered_edges(levels, fill, rule.stagger)
        return fill[window.within(padded)]

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        fill = self.find(window)
        return lambda part: fill[part.within(window)][None].astype(np.float32)


@compiled
def _holds_any(plane: np.ndarray, wanted: np.ndarray) -> bool:
    for value in wanted:
        count = 0  # unlike an early exit, counting runs on vectors
        for at in range(len(plane)):
            count += plane[at] == value
        if count:
            return True
    return False


class _WithoutFill(Stage):
    """A stage in which fill is NaN. A strip without any costs a glance at one band."""

    def __init__(self, source: Scene, info: SceneInfo, codes: _FillCodes) -> None:
        super().__init__(source, info)
        self.codes, self.spectral = codes, source.info.spectral

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        rule = self.codes.rule
        read = self.source.load(window, bands)
        loaded = [at for at, band in enumerate(bands) if band in self.spectral]
        complete = set(self.spectral) <= set(bands)
        suspects = np.array(rule.values, np.float32)
        zero, doubtful = np.zeros(1, np.float32), rule.doubtful
        # This reads the window again, with all spectral bands and its surroundings.
        fill_of_window = cache(partial(self.codes.find, window))

        def without(part: Window) -> np.ndarray:
            values = read(part)
            by_values = bool(loaded) and not rule.any_band  # fill shows in the loaded bands
            staggered = rule.stagger and any(_holds_any(values[at].ravel(), zero) for at in loaded)
            if by_values and not staggered and not _holds_any(values[loaded[0]].ravel(), suspects):
                return values
            spectral = values[loaded]
            if staggered and complete:
                zeros = spectral == 0
                staggered = not np.array_equal(zeros.any(axis=0), zeros.all(axis=0))
            if complete and not staggered and not _uniform(spectral, doubtful).any():
                return blanked(values, rule.certain(spectral))
            if by_values and not staggered and not _uniform(spectral, rule.values).any():
                return values
            fill = fill_of_window()[part.within(window)]
            if by_values and rule.stagger:  # as with nodata, an unread band's edge hides nothing
                fill = fill & np.isin(spectral, suspects).any(axis=0)
            return blanked(values, fill)

        return without
