"""The warp's inner loops.

`nodes` is (2, rows, columns): source coordinates on a lattice of `step` target pixels. `offsets`
holds the output's top and left within that lattice, then the top and left of `values`.
"""

import numpy as np

from landclass._util.jit import compiled, inlined

type Offsets = tuple[int, int, int, int]


@inlined
def _row(nodes: np.ndarray, step: int, y: int, left: int, out: np.ndarray) -> None:
    """Interpolate the source coordinates along one target row into `out`, which is (2, x)."""
    upper, down = y // step, y % step / step
    for axis in range(2):
        above, below, line = nodes[axis, upper], nodes[axis, upper + 1], out[axis]
        for cell in range((left + len(line) - 1) // step + 1):
            start = above[cell] + (below[cell] - above[cell]) * down
            slope = (above[cell + 1] + (below[cell + 1] - above[cell + 1]) * down - start) / step
            skipped = max(left - cell * step, 0)
            part = line[cell * step + skipped - left : (cell + 1) * step - left]
            for x in range(len(part)):
                part[x] = start + slope * (x + skipped)


@compiled
def nearest(
    values: np.ndarray, nodes: np.ndarray, step: int, offsets: Offsets, fill: float, out: np.ndarray
) -> None:
    """Fill (band, y, x) `out` with the nearest pixel of `values`, or with `fill` beyond them."""
    bands, height, width = values.shape
    out_top, out_left, top, left = offsets
    flat = values.reshape(bands, height * width)
    coordinates = np.empty((2, out.shape[2]))
    where = np.empty(out.shape[2], np.int64)  # in `flat`, or -1 beyond the source
    for y in range(out.shape[1]):
        _row(nodes, step, y + out_top, out_left, coordinates)
        for x in range(len(where)):
            column, row = np.floor(coordinates[0, x]) - left, np.floor(coordinates[1, x]) - top
            inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
            where[x] = np.int64(row * width + column if inside else -1.0)
        for band in range(bands):
            source, line = flat[band], out[band, y]
            for x in range(len(where)):
                line[x] = source[np.uint64(where[x])] if where[x] >= 0 else fill


@inlined
def _weights(fraction: float, reach: int, out: np.ndarray) -> None:
    """Fill `out` with linear weights (reach 1), or with those of Keys's cubic with a = -0.5."""
    for tap in range(2 * reach):
        d = abs(tap + 1 - reach - fraction)
        if reach == 1:
            out[tap] = 1 - d
        elif d < 1:
            out[tap] = (1.5 * d - 2.5) * d * d + 1
        else:
            out[tap] = ((2.5 - 0.5 * d) * d - 4) * d + 2


@compiled
def interpolate(
    values: np.ndarray, nodes: np.ndarray, step: int, offsets: Offsets, reach: int, out: np.ndarray
) -> None:
    """Fill (band, y, x) `out` from float `values`, bilinearly (reach 1) or cubically (reach 2).

    A pixel is NaN exactly where its nearest is. Next to NaN or an edge, the valid ones among the
    four neighbours are weighted linearly.
    """
    bands, height, width = values.shape
    out_top, out_left, source_top, source_left = offsets
    coordinates = np.empty((2, out.shape[2]))
    across, down = np.empty(4), np.empty(4)  # the weights of up to four taps
    for y in range(out.shape[1]):
        _row(nodes, step, y + out_top, out_left, coordinates)
        for x in range(out.shape[2]):
            column, row = coordinates[0, x] - source_left, coordinates[1, x] - source_top
            if not (0 <= column < width and 0 <= row < height):
                for band in range(bands):
                    out[band, y, x] = np.nan
                continue
            left, top = int(np.floor(column - 0.5)), int(np.floor(row - 0.5))
            u, v = column - 0.5 - left, row - 0.5 - top
            all_taps_inside = (
                reach - 1 <= left < width - reach and reach - 1 <= top < height - reach
            )
            _weights(u, reach, across)
            _weights(v, reach, down)
            for band in range(bands):
                total = np.nan
                if all_taps_inside:
                    total = 0.0
                    for j in range(2 * reach):
                        line, partial = np.uint64(top + 1 - reach + j), 0.0
                        for i in range(2 * reach):
                            partial += (
                                across[i] * values[band, line, np.uint64(left + 1 - reach + i)]
                            )
                        total += down[j] * partial
                if np.isnan(total) and not np.isnan(values[band, int(row), int(column)]):
                    total = weight = 0.0
                    for j in range(max(top, 0), min(top + 2, height)):
                        for i in range(max(left, 0), min(left + 2, width)):
                            if not np.isnan(values[band, j, i]):
                                share = (1 - abs(i - left - u)) * (1 - abs(j - top - v))
                                total += share * values[band, j, i]
                                weight += share
                    total /= weight
                out[band, y, x] = total
