"""The two steps of every correction: a scene-wide fit, then a local step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from landclass._util.settings import Settings, Texts
from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.scenes.scene import Scene, SceneInfo, Sun
from landclass.scenes.stages import Rescaled

#: Bright cloud can pass 1, but a value above this is in other units than reflectance.
MAX_REFLECTANCE = 1.5


@dataclass(kw_only=True, eq=False)
class Correction(Settings):
    """A change to a scene's values, in two steps so that chunks cannot affect the result.

    `fit` measures scene-wide values once. `apply` then returns a lazy scene that uses them on each
    window. A subclass sets `name`, declares its options as fields, and defines both steps.

    Examples
    --------
    A `LinearCorrection` needs only the fit.

    >>> class Halve(LinearCorrection):
    ...     name = "halve"
    ...     def fit(self, scene, compute):
    ...         return as_fitted({band: (0.5, 0) for band in self.chosen(scene)})
    >>> Halve(bands="red").spec()
    {'halve': {'bands': ['red']}}
    """

    name: ClassVar[str]
    #: The options that name files, which a config gives relative to itself.
    file_options: ClassVar[tuple[str, ...]] = ()
    #: Whether one band's result may depend on other bands.
    mixes_bands: ClassVar[bool] = False

    def needless(self, info: SceneInfo) -> str | None:
        """Return the reason to skip this correction, or None if the scene needs it."""
        return None

    def check(self, scene: Scene) -> None:
        """Refuse now whatever can be seen to be wrong without reading pixels."""

    def fit(self, scene: Scene, compute: Compute) -> dict[str, Any]:
        """Measure scene-wide values, on the scene as corrected so far."""
        raise NotImplementedError

    def record(self, fitted: Mapping[str, Any]) -> dict[str, Any]:
        """Convert the fitted values to JSON, for the run's record."""
        return dict(fitted)

    def apply(self, scene: Scene, fitted: Mapping[str, Any], info: SceneInfo) -> Scene:
        """Return the corrected lazy scene, described by `info` or an amended copy of it."""
        raise NotImplementedError

    def spec(self) -> dict[str, Any]:
        """Return the config entry that makes this correction."""
        return {self.name: self.options()}

    def files(self) -> list[str]:
        """List the files that the result depends on."""
        values = [getattr(self, key) for key in self.file_options]
        return [value for value in values if isinstance(value, str)]


@dataclass(kw_only=True, eq=False)
class BandCorrection(Correction):
    """A correction that treats each of `bands`, by default the spectral ones, on its own."""

    bands: Texts | None = None

    def check(self, scene: Scene) -> None:
        self.chosen(scene)

    def chosen(self, scene: Scene) -> list[str]:
        """List the bands to correct, as the scene spells them."""
        if self.bands is not None:
            return list(map(scene.band, self.bands))
        info = scene.info  # a product's coastal or cirrus band is reflectance too, when it is used
        extra = {*info.calibration, *info.scaling} - {"thermal", "thermal2"}
        return [band for band in scene.bands if band in info.spectral or band in extra]


@dataclass(kw_only=True, eq=False)
class LinearCorrection(BandCorrection):
    """A correction whose fit gives each band a `gain` and an `offset`, and may name new `units`."""

    def apply(self, scene: Scene, fitted: Mapping[str, Any], info: SceneInfo) -> Scene:
        gains, offsets = fitted["gain"], fitted["offset"]
        scaling = {band: (gains[band], offset) for band, offset in offsets.items()}
        return Rescaled(scene, scaling, info.but(units=fitted.get("units", info.units)))


def as_fitted(scaling: Mapping[str, tuple[float, float]], **more: Any) -> dict[str, Any]:
    """Lay out each band's (gain, offset) as a linear fit, with `more` values to record."""
    gains = {band: float(gain) for band, (gain, _) in scaling.items()}
    offsets = {band: float(offset) for band, (_, offset) in scaling.items()}
    return {"gain": gains, "offset": offsets, **more}


def require_sun(scene: Scene, azimuth: bool = False) -> Sun:
    """Return the sun's position, or refuse a scene that lacks it or was taken at night."""
    sun = scene.info.sun
    if sun is None or (azimuth and sun.azimuth is None):
        raise InputError(
            f"scene '{scene.info.name}' does not say where the sun was. "
            f"Give it 'sun: {{elevation: 47.0, azimuth: 150.0}}', in degrees."
        )
    if sun.elevation <= 0:
        raise InputError(f"scene '{scene.info.name}' was taken at night. Remove this correction.")
    return sun
