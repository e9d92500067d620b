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
from landclass.scenes.masks import Mask, blanked
from landclass.scenes.scene import Reader, Scene, SceneInfo, Stage

#: Values that no sensor measures.
IMPOSSIBLE = -9999.0, -32767.0, -32768.0, float(np.finfo(np.float32).min)
#: Values that a saturated sensor may give too.
_SATURATED = 32767.0, 65535.0
_WHITE = 255.0
#: Where a value may be real, so many pixels of it in a row or a column are fill.
_LONG_RUN = 16
#: A border runs along an eighth of an edge, within these bounds in pixels.
_SHORTEST_BORDER, _LONGEST_BORDER = 3, 64
#: A value is nearly 0 below this share of the scene's median.
_NEARLY_BLACK = 0.1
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

    @property
    def values(self) -> tuple[float, ...]:
        white = () if self.inside is None else (_WHITE,)
        return *self.anywhere, *self.in_long_runs, *white

    def certain(self, values: np.ndarray) -> np.ndarray:
        """Find the fill in (band, ...) values that is fill wherever it lies."""
        fill = _uniform(values, self.anywhere)
        if self.any_band:
            fill |= np.isin(values, IMPOSSIBLE).any(axis=0)
        return fill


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
    small = scene.grid.window.size <= _SMALL_SCENE
    if not small:  # which spares the usual tile any work on each pixel
        in_long_runs = [value for value in in_long_runs if _uniform(probed, [value]).any()]
    several_bands = len(probed) > 1
    if not zero_is_data and scene.info.fill != 0:
        if several_bands and _fades_to_black(probed):
            in_long_runs.append(0.0)
        elif several_bands or (scene.info.fill is None and _has_border(scene, 0, _SHORTEST_BORDER)):
            anywhere.append(0.0)
    inside = None
    if dtype == np.uint8 and several_bands and scene.info.fill != _WHITE:
        length = np.clip(min(scene.grid.shape) // 8, _SHORTEST_BORDER, _LONGEST_BORDER)
        if _has_border(scene, _WHITE, int(length)):
            inside = _inside_white(scene, compute)
    any_band = bool(np.isin(probed, IMPOSSIBLE).any())
    rule = _Rule(tuple(anywhere), tuple(in_long_runs), any_band, inside)
    if not rule.values:
        return scene

    seen = [value for value in rule.values if _uniform(probed, [value]).any()]
    seen += [value for value in IMPOSSIBLE if value not in seen and (probed == value).any()]
    codes = _FillCodes(scene, rule)
    info = scene.info
    if seen:
        info = info.but(
            f"The scene holds {' and '.join(f'{value:g}' for value in seen)} as fill that it does "
            "not declare, so such pixels were left out. If they are data, set 'nodata: none'."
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
    return bool(lit[:, one_band_lit].max(axis=0).min() < _NEARLY_BLACK * np.median(lit[lit > 0]))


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


def _in_long_runs(found: np.ndarray) -> np.ndarray:
    """Keep those of the (y, x) pixels that lie in a long run along a row or a column."""
    from scipy.ndimage import binary_opening

    across = np.ones((1, _LONG_RUN), bool)
    return np.asarray(binary_opening(found, across) | binary_opening(found, across.T))


class _FillCodes(Scene):
    """A one-band scene that is 1 on fill and 0 elsewhere."""

    def __init__(self, scene: Scene, rule: _Rule) -> None:
        info = SceneInfo("fill", ()).at(scene.placement)
        weight = scene.weight(scene.info.spectral)
        super().__init__(scene.grid, ("fill",), info, scene.block, weight)
        self.scene, self.rule = scene, rule

    def find(self, window: Window) -> np.ndarray:
        """Tell which (y, x) pixels of a window are fill."""
        rule = self.rule
        reach = _LONG_RUN - 1 if rule.in_long_runs else 0
        padded = window.padded(reach, self.scene.grid.window)
        fill, doubtful, white = np.zeros((3, *padded.shape), bool)
        for strip, values in self.scene.read_strips(padded, self.scene.info.spectral):
            at = strip.within(padded)
            fill[at] = rule.certain(values)
            doubtful[at] = _uniform(values, rule.in_long_runs)
            if rule.inside is not None:
                white[at] = _uniform(values, [_WHITE])
        if doubtful.any():
            fill |= _in_long_runs(doubtful)
        if rule.inside is not None:
            rows, columns = rule.inside
            y, x = np.ogrid[padded.top : padded.bottom, padded.left : padded.right]
            outside = (x < rows[0, y]) | (x > rows[1, y])
            outside |= (y < columns[0, x]) | (y > columns[1, x])
            fill |= white & outside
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
        doubtful = [value for value in rule.values if value not in rule.anywhere]
        # This reads the window again, with all spectral bands and its surroundings.
        fill_of_window = cache(partial(self.codes.find, window))

        def without(part: Window) -> np.ndarray:
            values = read(part)
            if loaded and not rule.any_band and not _holds_any(values[loaded[0]].ravel(), suspects):
                return values
            spectral = values[loaded]
            if complete and not _uniform(spectral, doubtful).any():
                return blanked(values, rule.certain(spectral))
            if loaded and not rule.any_band and not _uniform(spectral, rule.values).any():
                return values
            return blanked(values, fill_of_window()[part.within(window)])

        return without
