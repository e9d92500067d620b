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
from landclass.scenes.plain import band_layers
from landclass.scenes.probe import probe
from landclass.scenes.raster import RasterScene
from landclass.scenes.scene import Reader, Scene, SceneInfo, Selected, Stage, Sun
from landclass.scenes.stages import onto, side_by_side

_MOST_BRIGHTENING = 5
_LEAST_CORRELATION = 0.05


@dataclass(kw_only=True, eq=False)
class Terrain(BandCorrection):
    name = "terrain"
    file_options = ("dem",)
    #: Elevations in metres, on any grid.
    dem: Text

    def needless(self, info: SceneInfo) -> str | None:
        return "it has been applied already" if info.has(self.name) else None

    def check(self, scene: Scene) -> None:
        super().check(scene)
        self._light(scene)

    def _light(self, scene: Scene) -> "Illumination":
        sun = require_sun(scene, azimuth=True)
        with concerning(self.dem):
            heights = RasterScene(band_layers({"height": self.dem}), SceneInfo(self.dem, ()))
            return Illumination(onto(heights, scene.placement, "bilinear"), sun)

    def fit(self, scene: Scene, compute: Compute) -> dict[str, Any]:
        bands, light = self.chosen(scene), self._light(scene)
        own = Selected(scene, bands)
        both = side_by_side(own, light)
        table = probe(both, both.bands, compute, 8).astype(float)
        covered = len(table) / max(len(probe(own, own.bands, compute, 8)), 1)
        if covered < 0.5:
            raise InputError(
                f"{self.dem}: covers less than half of the scene. "
                "Give a larger DEM, or crop the scene with 'aoi'."
            )
        cosine, c = table[:, -1] - table[:, -1].mean(), {}
        for band, values in zip(own.bands, table.T):
            slope = cosine @ values / max(cosine @ cosine, 1e-12)
            telling = (
                cosine.std() > 1e-4 and slope * cosine.std() > _LEAST_CORRELATION * values.std()
            )
            c[band] = float(values.mean() / slope - table[:, -1].mean()) if telling else None
        return {"c": c, "covered": min(covered, 1), "sun": light.sun._asdict()}

    def apply(self, scene: Scene, fitted: Mapping[str, Any], info: SceneInfo) -> Scene:
        light = self._light(scene)
        c = {band: c for band, c in fitted["c"].items() if c is not None and c + light.flat > 0}
        if left := [band for band in fitted["c"] if band not in c]:
            info = info.but(
                f"'terrain' left {listing(left)} unchanged: brightness does not follow the light "
                "on the slopes."
            )
        if fitted["covered"] < 0.999:
            info = info.but(
                f"The DEM lacks about {1 - fitted['covered']:.1%} of the scene, which is left "
                "unmapped."
            )
        return Levelled(scene, light, c, info)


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
            lacking = 1 - np.abs(np.subtract(outer, part)).reshape(2, 2).T
            z = np.pad(read(outer)[0], lacking, "reflect", reflect_type="odd")
            across, down = z[:, 2:] - z[:, :-2], z[2:] - z[:-2]
            across = across[:-2] + 2 * across[1:-1] + across[2:]
            down = down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
            east, north = (a * across + b * down for a, b in (self._per_metre / 8).tolist())
            x, y = self._toward_sun.tolist()
            return ((self.flat - x * east - y * north) / np.sqrt(1 + east**2 + north**2))[None]

        return cosines


class Levelled(Stage):
    """``value * (cos z + c) / (cos i + c)``"""

    def __init__(
        self, source: Scene, light: Illumination, c: Mapping[str, float], info: SceneInfo
    ) -> None:
        super().__init__(source, info)
        self.light, self.c = light, c

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        read, cosines = self.source.load(window, bands), self.light.load(window, self.light.bands)

        def levelled(part: Window) -> np.ndarray:
            values, cosine = read(part), cosines(part)[0]
            for band, plane in zip(bands, values):
                if band in self.c:
                    level = self.light.flat + self.c[band]
                    plane *= level / np.maximum(cosine + self.c[band], level / _MOST_BRIGHTENING)
            return values

        return levelled
