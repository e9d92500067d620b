"""The two steps of every correction: a scene-wide fit, then a local step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from landclass.compute import Compute
from landclass.grid import Window
from landclass.scenes.scene import Reader, Scene, SceneInfo, Stage
from landclass.settings import Settings, Texts


@dataclass(kw_only=True, eq=False)
class Correction(Settings):
    name: ClassVar[str]
    #: The options that name files, which a config gives relative to itself.
    file_options: ClassVar[tuple[str, ...]] = ()
    #: Whether one band's result may depend on other bands.
    mixes_bands: ClassVar[bool] = False

    def check(self, scene: Scene) -> None:
        """Refuse now whatever can be seen to be wrong without reading pixels."""

    def fit(self, scene: Scene, compute: Compute) -> dict[str, Any]:
        """Scene-wide values, measured on the scene as corrected so far."""
        raise NotImplementedError

    def record(self, fitted: Mapping[str, Any]) -> dict[str, Any]:
        """The fitted values as JSON."""
        return dict(fitted)

    def apply(self, scene: Scene, fitted: Mapping[str, Any], info: SceneInfo) -> Scene:
        """The corrected scene, which is described by `info` unless the correction knows better."""
        raise NotImplementedError

    def spec(self) -> dict[str, Any]:
        """The config entry that makes this correction."""
        return {self.name: self.options()}

    def files(self) -> list[str]:
        return [value for key in self.file_options if isinstance(value := getattr(self, key), str)]


@dataclass(kw_only=True, eq=False)
class LinearCorrection(Correction):
    """One whose fit gives each band a `gain` and an `offset`."""

    bands: Texts | None = None

    def check(self, scene: Scene) -> None:
        self.chosen(scene)

    def chosen(self, scene: Scene) -> list[str]:
        return list(scene.info.spectral if self.bands is None else map(scene.band, self.bands))

    def apply(self, scene: Scene, fitted: Mapping[str, Any], info: SceneInfo) -> Scene:
        return Rescaled(scene, fitted.get("gain", {}), fitted.get("offset", {}), info)


class Rescaled(Stage):
    """``gain * value + offset``; a band that neither names stays as it is."""

    def __init__(
        self, source: Scene, gain: Mapping[str, float], offset: Mapping[str, float], info: SceneInfo
    ) -> None:
        super().__init__(source, info)
        self.gain, self.offset = gain, offset

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        read = self.source.load(window, bands)
        gain = np.array([self.gain.get(band, 1) for band in bands], np.float32)[:, None, None]
        offset = np.array([self.offset.get(band, 0) for band in bands], np.float32)[:, None, None]

        def rescaled(part: Window) -> np.ndarray:
            values = read(part)
            if self.gain:
                values *= gain
            values += offset
            return values

        return rescaled
