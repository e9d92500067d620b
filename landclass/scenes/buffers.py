"""Widening a mask, since the thin edge of a cloud or a shadow is seldom flagged."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from landclass._util.jit import compiled
from landclass.grid import Window
from landclass.scenes.masks import Mask, Rule
from landclass.scenes.scene import Reader, Scene, Stage

BUFFER_REASON = "buffer"
#: The reasons of the codes that `with_likely_fill` gives.
MASKED_OR_FILL = "masked", "fill"
_MASKED, _FILL = 1, 2
_USUAL_FILL = 0, 255  # in SCL and Fmask
_FAR = 255  # more pixels than any buffer


def widened(mask: Mask, radius: float, ground: Scene | None = None) -> Mask:
    """Also leave out each pixel within `radius` pixels of a masked one, centre to centre.

    Fill, such as a scene's edge, is not widened. With `ground`, the scene before any mask, a pixel
    counts as fill only if that has no data there.
    """
    if not radius:
        return mask
    codes = _Widened(mask, radius, ground)
    return replace(mask, codes=codes, reasons=(*mask.reasons, BUFFER_REASON))


def with_likely_fill(
    rule: Rule, nodata: float | None, has_fill_bit: bool, values: np.ndarray
) -> np.ndarray:
    """Apply a user's rule, and give a code of its own to the values that may stand for fill.

    `has_fill_bit` tells that the rule reads bit 0, which is Landsat's flag for fill.
    """
    codes = rule(values)
    likely = np.isnan(values)
    for value in _USUAL_FILL:
        likely |= values == value
    if nodata is not None:
        likely |= values == nodata
    if has_fill_bit:
        likely |= values % 2 == 1
    codes[likely & (codes > 0)] = _FILL
    return codes


class _Widened(Stage):
    """A mask's codes, with one more code for the pixels near those that it leaves out."""

    def __init__(self, mask: Mask, radius: float, ground: Scene | None) -> None:
        super().__init__(mask.codes)
        self.ground = ground
        self.reach = int(radius)
        rows = np.arange(-self.reach, self.reach + 1)
        #: How far the disc reaches to either side, in each of its rows.
        self.half_widths = np.sqrt(radius**2 - rows**2).astype(np.uint8)
        self.buffer_code = len(mask.reasons) + 1
        self.fill_code = mask.reasons.index("fill") + 1 if "fill" in mask.reasons else 0

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        around = window.padded(self.reach, self.grid.window)
        codes = np.empty(around.shape, np.float32)
        for strip, values in self.source.read_strips(around, bands):
            codes[strip.within(around)] = values[0]
        if self.ground is not None and (codes == _FILL).any():
            for strip, values in self.ground.read_strips(around, self.ground.info.spectral[:1]):
                own = codes[strip.within(around)]
                own[(own == _FILL) & ~np.isnan(values[0])] = _MASKED
        _widen(codes, self.half_widths, self.fill_code, self.buffer_code)
        return lambda part: codes[np.newaxis, *part.within(around)].copy()


@compiled
def _widen(codes: np.ndarray, half_widths: np.ndarray, fill_code: int, buffer_code: int) -> None:
    """Give `buffer_code` to the kept pixels of (y, x) `codes` within a disc around masked ones."""
    height, width = codes.shape
    # How far along its row each pixel is from a masked one
    gaps = np.empty((height, width), np.uint8)
    for y in range(height):
        gap = _FAR
        for x in range(width):
            is_masked = (codes[y, x] > 0) & (codes[y, x] != fill_code)
            gap = 0 if is_masked else min(gap + 1, _FAR)
            gaps[y, x] = gap
        for x in range(width - 1, -1, -1):
            gap = min(gap + 1, gaps[y, x])
            gaps[y, x] = gap
    reach = len(half_widths) // 2
    near = np.empty(width, np.bool_)
    for y in range(height):
        near[:] = False
        for other in range(max(y - reach, 0), min(y + reach + 1, height)):
            row, half_width = gaps[other], half_widths[other - y + reach]
            for x in range(width):
                near[x] |= row[x] <= half_width
        for x in range(width):
            if near[x] and not codes[y, x] > 0:
                codes[y, x] = buffer_code
