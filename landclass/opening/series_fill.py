"""Sparing the dates of a series the search for undeclared fill, until one shows a trace of it.

A probe decodes a good share of a date's blocks, and a series has many dates.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from landclass._util.jit import compiled, inlined
from landclass.engine.compute import Compute
from landclass.grid import Window
from landclass.scenes.fill import IMPOSSIBLE, without_fill
from landclass.scenes.probe import by_cell, probe_pixels, read_pixels, spread_windows
from landclass.scenes.scene import Reader, Scene, Stage

_PATCH = 128
#: A scene of no more pixels costs no more to probe all over.
_SMALL_SCENE = 512 * 512
#: A band with fewer distinct values in the patch may be empty, or a quality layer.
_LEAST_DISTINCT = 32
#: As float32, or each value would be widened to be compared.
_SUSPECTS = tuple(map(np.float32, (0, 32767, 65535, max(IMPOSSIBLE))))


def ordinary_patch(scene: Scene, bands: Sequence[str]) -> np.ndarray | None:
    """Read (bands, pixels) from the middle of a date, or give None if it needs a whole probe.

    It needs none if it declares its nodata, and if each band of the patch looks like ground.
    """
    is_small = scene.grid.window.size <= _SMALL_SCENE
    if is_small or scene.info.fill is None or scene.info.dtype == "uint8":  # white may be fill
        return None
    (patch,) = spread_windows(scene.grid.window, 1, _PATCH)
    values = scene.read(patch, bands).reshape(len(bands), -1)
    if any(len(np.unique(band)) < _LEAST_DISTINCT or _has_suspects(band) for band in values):
        return None
    return values


def _is_suspect(values: np.ndarray) -> np.ndarray:
    """Tell which values `without_fill` might take for fill."""
    zero, signed, unsigned, impossible = _SUSPECTS
    return (values == zero) | (values == signed) | (values == unsigned) | (values <= impossible)


_is_one_suspect = inlined(_is_suspect)


@compiled
def _has_suspects(values: np.ndarray) -> bool:
    found = np.int32(0)  # as wide as a value, so that the loop runs on full vectors
    for at in range(len(values)):
        found = np.int32(found | _is_one_suspect(values[at]))
    return bool(found)


class FillOnSight(Stage):
    """A date that is probed for fill once it shows a value that may be.

    `probe` holds the `across` and `pixels` of `probe_pixels`.
    """

    def __init__(self, source: Scene, probe: tuple[int, int], compute: Compute) -> None:
        super().__init__(source)
        self._probe, self._compute = probe, compute

    @cached_property
    def _without_fill(self) -> Scene:
        # This runs on a worker, which reads the probe by itself.
        scene = self.source
        rows, columns = probe_pixels(scene.grid.shape, *self._probe)
        groups = [(rows[own], columns[own]) for own in by_cell(rows, columns, scene.block)]
        probed = np.vstack([read_pixels(scene, scene.info.spectral, own) for own in groups])
        return without_fill(scene, probed.T, False, self._compute)

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        read = self.source.load(window, bands)
        checked: Reader | None = None

        def without(part: Window) -> np.ndarray:
            nonlocal checked
            values = read(part)
            if not _has_suspects(values.ravel()):
                return values
            checked = checked or self._without_fill.load(window, bands)
            # Only where a pixel itself is suspect, so that it does not matter what else was read.
            return np.where(_is_suspect(values).any(axis=0), checked(part), values)

        return without
