"""A small view of a whole scene: a colour composite, and where no class resembles it."""

import math
from functools import partial

import numpy as np
from affine import Affine

from landclass.engine.compute import Compute
from landclass.features import FeatureScene, make_feature
from landclass.grid import Grid, Window, compose
from landclass.models.mismatch import MismatchTest
from landclass.scenes.scene import Reader, find_band

_LONGEST = 1000
_BATCH = 1 << 13
_COMPOSITES = ("red", "green", "blue"), ("nir", "red", "green")


class Glimpse:
    """Takes a window's part of the overview. `scene` has the features, then any further colours."""

    def __init__(self, features: FeatureScene, likeness: MismatchTest) -> None:
        self.bands, self.mismatch_test, self.features = (
            _composite_bands(features),
            likeness,
            len(features.bands),
        )
        planes, self.colours = list(features.features.values()), []
        for band in self.bands:
            plain = [getattr(plane, "tree_", None) for plane in planes]
            self.colours.append(plain.index(band) if band in plain else len(planes))
            if band not in plain:
                planes.append(make_feature({"name": f" {band}", "expression": band}).bind([band]))
        self.scene = FeatureScene(features.source, planes)
        self.step = math.ceil(max(features.grid.shape) / _LONGEST)

    def nodes(self, window: Window) -> Window:
        return Window(*(-(-edge // self.step) for edge in window))

    def take(self, read: Reader, window: Window) -> np.ndarray:
        nodes = self.nodes(window)
        out = np.empty((4, *nodes.shape), np.float32)
        for band in (
            nodes.tiles(max(_BATCH // nodes.shape[1], 1), nodes.shape[1]) if nodes.size else ()
        ):
            values = self._at(read, band)
            features = values[: self.features].reshape(self.features, -1)
            strange = np.where(
                np.isnan(features).any(axis=0), np.nan, self.mismatch_test.strange(features.T)
            )
            out[:, *band.within(nodes)] = [*values[self.colours], strange.reshape(band.shape)]
        return out

    def _at(self, read: Reader, nodes: Window) -> np.ndarray:
        step = self.step
        # Row by row if that skips much; strips otherwise, which have less overhead.
        rows = 1 if step > 4 and not self.scene.halo else max(64 // step, 1)
        strips = (
            Window(top * step, left * step, (bottom - 1) * step + 1, (right - 1) * step + 1)
            for top, left, bottom, right in nodes.tiles(rows, nodes.shape[1])
        )
        return np.concatenate([read(strip)[:, ::step, ::step].copy() for strip in strips], axis=1)


class Overview:
    """Filled while the scene is mapped, or by a `survey` of its own.

    `planes` holds three colours, then 1 where no class resembles the scene; NaN where invalid.
    """

    def __init__(self, scene: FeatureScene, likeness: MismatchTest) -> None:
        self.glimpse = Glimpse(scene, likeness)
        shape, step = self.glimpse.nodes(scene.grid.window).shape, self.glimpse.step
        self.planes = np.full((4, *shape), np.nan, np.float32)
        corner = Affine(step, 0, (1 - step) / 2, 0, step, (1 - step) / 2)
        self.placement = scene.placement.on(
            Grid(shape, compose(scene.grid.transform, corner), scene.grid.crs)
        )

    @property
    def strange(self) -> np.ndarray:
        return self.planes[3]

    def store(self, window: Window, values: np.ndarray) -> None:
        self.planes[:, *self.glimpse.nodes(window).within(self.placement.grid.window)] = values

    def survey(self, compute: Compute) -> None:
        windows = self.glimpse.scene.windows(compute)
        compute.each(
            partial(_load_and_take, self.glimpse), windows, self.store, "Surveying the scene"
        )


def _load_and_take(glimpse: Glimpse, window: Window) -> np.ndarray:
    return glimpse.take(glimpse.scene.load(window, glimpse.scene.bands), window)


def _composite_bands(scene: FeatureScene) -> list[str]:
    bands = scene.source.bands
    member, dot, _ = bands[0].rpartition(".")
    for names in _COMPOSITES:
        found = [band for name in names if (band := find_band(member + dot + name, bands))]
        if len(found) == 3:
            return found
    spectral = scene.info.spectral or bands
    order = (0, 1, 2) if len(spectral) == 3 else (3, 2, 1)
    return [spectral[min(at, len(spectral) - 1)] for at in order]
