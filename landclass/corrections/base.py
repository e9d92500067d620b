"""The two steps of every correction: a scene-wide fit, then a local step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from landclass._util.settings import Settings, Texts
from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.scenes.scene import Scene, SceneInfo, Sun
from landclass.scenes.stages import Rescaled


@dataclass(kw_only=True, eq=False)
class Correction(Settings):
    name: ClassVar[str]
    #: The options that name files, which a config gives relative to itself.
    file_options: ClassVar[tuple[str, ...]] = ()
    #: Whether one band's result may depend on other bands.
    mixes_bands: ClassVar[bool] = False

    def needless(self, info: SceneInfo) -> str | None:
        """Why the scene already has what this correction does, if it has."""
        return None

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
class BandCorrection(Correction):
    """One that treats `bands`, by default the spectral ones, each on its own."""

    bands: Texts | None = None

    def check(self, scene: Scene) -> None:
        self.chosen(scene)

    def chosen(self, scene: Scene) -> list[str]:
        if self.bands is not None:
            return list(map(scene.band, self.bands))
        info = scene.info  # a product's coastal or cirrus band is reflectance too, when it is used
        extra = {*info.calibration, *info.scaling} - {"thermal", "thermal2"}
        return [band for band in scene.bands if band in info.spectral or band in extra]


@dataclass(kw_only=True, eq=False)
class LinearCorrection(BandCorrection):
    """One whose fit gives each band a `gain` and an `offset`, and may name the new `units`."""

    def apply(self, scene: Scene, fitted: Mapping[str, Any], info: SceneInfo) -> Scene:
        lines = {band: (fitted["gain"][band], offset) for band, offset in fitted["offset"].items()}
        return Rescaled(scene, lines, info.but(units=fitted.get("units", info.units)))


def as_fitted(lines: Mapping[str, tuple[float, float]], **more: Any) -> dict[str, Any]:
    gain, offset = ({band: float(line[at]) for band, line in lines.items()} for at in (0, 1))
    return {"gain": gain, "offset": offset, **more}


def require_sun(scene: Scene, azimuth: bool = False) -> Sun:
    sun = scene.info.sun
    if sun is None or (azimuth and sun.azimuth is None):
        raise InputError(
            f"scene '{scene.info.name}' does not say where the sun was. "
            f"Give it 'sun: {{elevation: 47.0, azimuth: 150.0}}', in degrees."
        )
    if sun.elevation <= 0:
        raise InputError(f"scene '{scene.info.name}' was taken at night. Remove this correction.")
    return sun
