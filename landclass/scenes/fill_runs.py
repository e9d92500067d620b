"""Telling fill from ground by its shape, where a pixel's values alone leave doubt."""

import numpy as np
lazy from scipy.ndimage import binary_dilation, grey_opening

from landclass._util.jit import compiled

#: How many pixels the ragged edge of fill may stand out from a long run.
RAGGED_EDGE = 16
#: A second pass closes the corner where two staggered edges meet.
STAGGER_PASSES = 2
#: What a band holds at a pixel, for `staggered_edges`.
ZERO, DARK, LIT = 0, 1, 2


def in_long_runs(found: np.ndarray, length: int) -> np.ndarray:
    """Keep the (y, x) pixels in runs of `length` along a row or a column, and those joining them.

    The result at a pixel depends on those within `length` + `RAGGED_EDGE` of it.
    """
    runs = grey_opening(found, size=(1, length), mode="constant")
    runs |= grey_opening(found, size=(length, 1), mode="constant")
    if not runs.any() or np.array_equal(runs, found):
        return np.asarray(runs)
    return np.asarray(binary_dilation(runs, iterations=RAGGED_EDGE, mask=found))


def staggered_edges(levels: np.ndarray, fill: np.ndarray, widest: int) -> np.ndarray:
    """Find where one band's fill reaches further than that of all bands, as it does in Landsat.

    Such zeros lead from the fill straight to lit ground. Dark water either goes on for more than
    `widest` pixels, or has values near 0 among its zeros.

    Parameters
    ----------
    levels : (band, y, x) uint8 array
        `ZERO`, `DARK` or `LIT`.
    fill : (y, x) bool array
        Where all bands are fill.
    widest
        The longest run of zeros, in pixels, that may be an edge.
    """
    edges = np.zeros(fill.shape, bool)
    for band in levels:
        if not ((band == ZERO) & ~fill).any():
            continue
        own = fill.copy()
        for _ in range(STAGGER_PASSES):
            known = own.copy()
            _mark_along_rows(band, known, widest, own)
            _mark_along_rows(band.T, known.T, widest, own.T)
        edges |= own
    return edges & ~fill


@compiled
def _mark_along_rows(levels: np.ndarray, fill: np.ndarray, widest: int, edges: np.ndarray) -> None:
    for row in range(levels.shape[0]):
        before = -1  # the pixel before a run of zeros
        for after in range(levels.shape[1]):
            if levels[row, after] == ZERO and not fill[row, after]:
                continue
            if before >= 0 and 0 < after - before - 1 <= widest:
                touches_fill = fill[row, before] or fill[row, after]
                fades = levels[row, before] == DARK or levels[row, after] == DARK
                if touches_fill and not fades:
                    edges[row, before + 1 : after] = True
            before = after
