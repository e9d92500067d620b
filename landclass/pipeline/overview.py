"""A small view of a whole scene: a colour composite, and where no class resembles it."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from affine import Affine

from landclass.compute import Compute
from landclass.features import FeatureScene, make_feature
from landclass.geometry.placement import Placement
from landclass.grid import Grid, Window, compose
from landclass.pipeline.likeness import Likeness
from landclass.scenes.scene import find_band

_LONGEST = 1000
_COMPOSITES = ("red", "green", "blue"), ("nir", "red", "green")


@dataclass(frozen=True)
class Overview:
    placement: Placement
    bands: list[str]
    #: (3, y, x) values of those bands, and (y, x) 1 where strange; both NaN where invalid.
    colours: np.ndarray
    strange: np.ndarray

    @classmethod
    def of(cls, scene: FeatureScene, likeness: Likeness, compute: Compute) -> "Overview":
        bands = _composite_bands(scene)
        extra = [
            make_feature({"name": f" colour {n}", "expression": band})
            for n, band in enumerate(bands)
        ]
        both = FeatureScene(scene.source, [*scene.features.values(), *extra])
        step = math.ceil(max(scene.grid.shape) / _LONGEST)
        shape = math.ceil(scene.grid.shape[0] / step), math.ceil(scene.grid.shape[1] / step)
        planes = np.full((4, *shape), np.nan, np.float32)

        def store(window: Window, values: np.ndarray) -> None:
            planes[:, *_on_lattice(window, step).within(Window(0, 0, *shape))] = values

        windows = [window for window in both.windows(compute) if _on_lattice(window, step).size]
        compute.each(partial(_glimpse, both, likeness, step), windows, store, "Surveying the scene")
        corner = Affine(step, 0, (1 - step) / 2, 0, step, (1 - step) / 2)
        grid = Grid(shape, compose(scene.grid.transform, corner), scene.grid.crs)
        return cls(scene.placement.on(grid), bands, planes[:3], planes[3])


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


def _on_lattice(window: Window, step: int) -> Window:
    return Window(*(-(-edge // step) for edge in window))


def _glimpse(scene: FeatureScene, likeness: Likeness, step: int, window: Window) -> np.ndarray:
    read, nodes = scene.load(window, scene.bands), _on_lattice(window, step)
    # Row by row if that skips much; strips otherwise, which have less overhead.
    rows = 1 if step > 4 and not scene.halo else max(64 // step, 1)
    parts = [
        read(Window(part.top * step, part.left * step, (part.bottom - 1) * step + 1, window.right))[
            :, ::step, ::step
        ].copy()
        for part in nodes.tiles(rows, nodes.shape[1])
    ]
    values = np.concatenate(parts, axis=1)
    features = values[:-3].reshape(len(values) - 3, -1)
    strange = np.where(np.isnan(features).any(axis=0), np.nan, likeness.strange(features.T))
    return np.concatenate([values[-3:], strange.reshape(1, *nodes.shape)], dtype=np.float32)
