"""The C-correction, which evens out the light on slopes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from landclass._util.settings import Text
from landclass.corrections.base import BandCorrection, require_sun
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning, listing
from landclass.grid import Window
from landclass.scenes.fill import without_fill
from landclass.scenes.plain import band_layers
from landclass.scenes.probe import probe
from landclass.scenes.raster import RasterScene
from landclass.scenes.scene import Reader, Scene, SceneInfo, Selected, Stage, Sun, TagUse
from landclass.scenes.stages import Rescaled, onto, side_by_side
from landclass.scenes.tags import tagged_scaling
lazy from landclass.spatial.gradients import continued, horn_gradients

_MOST_BRIGHTENING = 5
_LEAST_CORRELATION = 0.05
_LEAST_COVERED = 0.5
_LEAST_RELIEF = 1e-4  # the standard deviation of the illumination


@dataclass(kw_only=True, eq=False)
class Terrain(BandCorrection):
    """Even out sunlit and shaded slopes by the C-correction.

    The scene must give the sun's elevation and azimuth. Gaps in the DEM are left unmapped.

    Parameters
    ----------
    dem : str
        A raster of elevations in metres, on any grid.

    Examples
    --------
    >>> Terrain(dem="srtm.tif").files()
    ['srtm.tif']
    """

    name = "terrain"
    file_options = ("dem",)
    dem: Text

    def needless(self, info: SceneInfo) -> str | None:
        return "it has been applied already" if info.has(self.name) else None

    def check(self, scene: Scene) -> None:
        super().check(scene)
        self._light(scene)

    def _light(self, scene: Scene) -> Illumination:
        sun = require_sun(scene, azimuth=True)
        with concerning(self.dem):
            layers = band_layers({"height": self.dem})
            heights: Scene = RasterScene(layers, SceneInfo(self.dem, ("height",)))
            if scene.info.tag_use != TagUse.NODATA_ONLY:
                unprobed = np.empty((1, 0))  # voids are found without a probe
                heights = without_fill(heights, unprobed, True, Compute(progress=False))
                heights = Rescaled(heights, tagged_scaling(layers))
            return Illumination(onto(heights, scene.placement, "bilinear"), sun)

    def fit(self, scene: Scene, compute: Compute) -> dict[str, Any]:
        bands = self.chosen(scene)
        light = self._light(scene)
        own = Selected(scene, bands)
        both = side_by_side(own, light)
        table = probe(both, both.bands, compute, 8).astype(float)
        covered = len(table) / max(len(probe(own, own.bands, compute, 8)), 1)
        if covered < _LEAST_COVERED:
            raise InputError(
                f"{self.dem}: covers less than half of the scene. "
                "Give a larger DEM, or crop the scene with 'aoi'."
            )
        cosine = table[:, -1]  # the illumination comes after the bands
        c = {band: _fit_c(cosine, values) for band, values in zip(own.bands, table.T)}
        return {"c": c, "covered": min(covered, 1), "sun": light.sun._asdict()}

    def apply(self, scene: Scene, fitted: Mapping[str, Any], info: SceneInfo) -> Scene:
        light = self._light(scene)
        c = {band: c for band, c in fitted["c"].items() if c is not None and c + light.flat > 0}
        left = [band for band in fitted["c"] if band not in c]
        if left:
            info = info.but(
                f"'terrain' left {listing(left)} unchanged: brightness does not follow the light "
                "on the slopes."
            )
        return Levelled(scene, light, c, info)


def _fit_c(cosine: np.ndarray, values: np.ndarray) -> float | None:
    """Regress a band on the illumination. Return intercept / slope, or None if it is unrelated."""
    centred = cosine - cosine.mean()
    slope = centred @ values / max(centred @ centred, 1e-12)
    spread = centred.std()
    if spread > _LEAST_RELIEF and slope * spread > _LEAST_CORRELATION * values.std():
        return float(values.mean() / slope - cosine.mean())
    return None


class Illumination(Stage):
    """The cosine of the angle between the sun and the ground's normal, by Horn's slopes."""

    def __init__(self, heights: Scene, sun: Sun) -> None:
        super().__init__(heights, halo=1)
        self.sun = sun
        elevation, azimuth = math.radians(sun.elevation), math.radians(sun.azimuth or 0)
        self.flat = math.sin(elevation)
        self._toward_sun = math.cos(elevation) * np.array([math.sin(azimuth), math.cos(azimuth)])
        self._per_metre = np.linalg.inv(heights.placement.metres_per_pixel()).T

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        whole = self.grid.window
        read = self.source.load(window.padded(1, whole), bands)

        def cosines(part: Window) -> np.ndarray:
            outer = part.padded(1, whole)
            # At the scene's edges there is no halo, so the slope is continued outwards.
            lacking = 1 - np.abs(np.subtract(outer, part)).reshape(2, 2).T
            across, down = horn_gradients(continued(read(outer)[0], lacking))
            to_east, to_north = self._per_metre.tolist()
            east = to_east[0] * across + to_east[1] * down
            north = to_north[0] * across + to_north[1] * down
            sun_east, sun_north = self._toward_sun.tolist()
            facing = self.flat - sun_east * east - sun_north * north
            return (facing / np.sqrt(1 + east**2 + north**2))[None]

        return cosines


class Levelled(Stage):
    """A scene lit as if it were flat: ``value * (cos z + c) / (cos i + c)``.

    Here z is the sun's zenith angle, and i its angle to the ground's normal.
    """

    def __init__(
        self, source: Scene, light: Illumination, c: Mapping[str, float], info: SceneInfo
    ) -> None:
        super().__init__(source, info)
        self.light, self.c = light, c

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        read = self.source.load(window, bands)
        cosines = self.light.load(window, self.light.bands)

        def levelled(part: Window) -> np.ndarray:
            values = read(part)
            cosine = cosines(part)[0]
            for band, band_values in zip(bands, values):
                if band in self.c:
                    level = self.light.flat + self.c[band]
                    band_values *= level / np.maximum(
                        cosine + self.c[band], level / _MOST_BRIGHTENING
                    )
            return values

        return levelled
