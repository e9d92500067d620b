"""From stored numbers to reflectance: by given factors, by metadata, or by known targets."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from landclass._util.settings import Number, Text
from landclass.corrections.base import MAX_REFLECTANCE, LinearCorrection, as_fitted, require_sun
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning, listing
from landclass.legend import Label
from landclass.scenes.probe import values_at
from landclass.scenes.scene import Scene, SceneInfo, Units, find_band
from landclass.truth.pixels import label_pixels
from landclass.truth.reading import Truth, frame_crs, read_frame, tidy_shapes

PerBand = Number | list[Number] | dict[Text, Number]

_CALIBRATION_GAIN = 0.01  # only a factor for stored numbers is smaller than this


@dataclass(kw_only=True, eq=False)
class Scale(LinearCorrection):
    """Replace each value by ``gain * value + offset``.

    It takes the place of a plain raster's scale and offset tags.

    Parameters
    ----------
    gain, offset : float, list or dict
        Each is one number, a list in band order, or a mapping by band.
    bands : list of str, optional
        The bands that a number or a list applies to. The default is the spectral ones.

    Examples
    --------
    >>> Scale(gain=0.0001, offset=-0.1).spec()
    {'scale': {'bands': None, 'gain': 0.0001, 'offset': -0.1}}
    """

    name = "scale"
    gain: PerBand = 1.0
    offset: PerBand = 0.0

    @property
    def mixes_bands(self) -> bool:  # type: ignore[override]
        """A list or mapping speaks of bands that the features may not use."""
        return any(isinstance(factor, list | dict) for factor in (self.gain, self.offset))

    def needless(self, info: SceneInfo) -> str | None:
        gains = list(self.gain.values()) if isinstance(self.gain, dict) else self.gain
        if info.is_reflectance and np.max(gains, initial=0) < _CALIBRATION_GAIN:
            return f"the scene is already {info.units}"
        return None

    def replaces_tags(self, band: str) -> bool:
        """Tell whether this speaks of a band's stored numbers, so that its tags must not apply."""
        if self.gain == 1 and isinstance(self.offset, float) and 0 < abs(self.offset) < 1:
            return False  # so small a shift can only be meant for scaled values
        named = list(self.bands or ())
        for factor, neutral in (self.gain, 1), (self.offset, 0):
            if isinstance(factor, dict):
                named += factor
            elif factor != neutral and not self.bands:
                return True
        return not named or find_band(band, named) is not None

    def check(self, scene: Scene) -> None:
        self.fit(scene, Compute())

    def fit(self, scene: Scene, compute: Compute) -> dict[str, Any]:
        gain = self._by_band(scene, "gain")
        offset = self._by_band(scene, "offset")
        if 0 in gain.values():
            raise InputError("a gain of 0 would erase its band. Correct it.")
        scaling = {band: (gain.get(band, 1), offset.get(band, 0)) for band in gain | offset}
        return as_fitted(scaling, units=None)

    def _by_band(self, scene: Scene, key: str) -> dict[str, float]:
        factor = getattr(self, key)
        bands = self.chosen(scene)
        if isinstance(factor, dict):
            return {scene.band(band): value for band, value in factor.items()}
        if not isinstance(factor, list):
            return dict.fromkeys(bands, factor)
        if len(factor) != len(bands):
            raise InputError(
                f"'{key}' has {len(factor)} values for the bands {listing(bands)}. "
                "Give one for each."
            )
        return dict(zip(bands, factor))


@dataclass(kw_only=True, eq=False)
class Toa(LinearCorrection):
    """Convert digital numbers to top-of-atmosphere reflectance, by the scene's own metadata.

    Examples
    --------
    >>> Toa(bands=["red", "nir"]).spec()
    {'toa': {'bands': ['red', 'nir']}}
    """

    name = "toa"

    def needless(self, info: SceneInfo) -> str | None:
        return f"the scene is already {info.units}" if info.is_reflectance else None

    def check(self, scene: Scene) -> None:
        if scene.info.units != Units.DN:
            raise InputError(
                f"scene '{scene.info.name}' has no calibration. Point 'path' at the Landsat "
                "product or its MTL file and put 'toa' first, or give the factors with 'scale'."
            )
        require_sun(scene)
        lacking = [band for band in self.chosen(scene) if band not in scene.info.calibration]
        if lacking:
            raise InputError(
                f"the metadata cannot turn {listing(lacking)} into reflectance. "
                "Leave it out of 'bands'."
            )

    def fit(self, scene: Scene, compute: Compute) -> dict[str, Any]:
        if scene.info.fitted:
            raise InputError(
                "it holds only for the numbers as stored. Put it first in 'corrections'."
            )
        scaling = {band: scene.info.calibration[band] for band in self.chosen(scene)}
        return as_fitted(scaling, units=Units.TOA, sun_elevation=require_sun(scene).elevation)


@dataclass(kw_only=True, eq=False)
class EmpiricalLine(LinearCorrection):
    """Convert to surface reflectance by a line through targets of known reflectance.

    Parameters
    ----------
    targets : str
        A vector file with a field for each band, which holds reflectance from 0 to 1.
    layer, crs : str, optional
        The layer to read, and the targets' coordinate system.

    Examples
    --------
    >>> EmpiricalLine(targets="tarpaulins.gpkg").files()
    ['tarpaulins.gpkg']
    """

    name = "empirical_line"
    file_options = ("targets",)
    targets: Text
    layer: Text | None = None
    crs: Text | None = None

    def needless(self, info: SceneInfo) -> str | None:
        return "it has been applied already" if info.has(self.name) else None

    def fit(self, scene: Scene, compute: Compute) -> dict[str, Any]:
        bands = self.chosen(scene)
        with concerning(self.targets):
            frame = read_frame(self.targets, self.layer)
            known = np.column_stack([_reflectances(frame, band) for band in bands])
            count = len(frame)
            shapes = tidy_shapes(frame)
            labels: list[Label] = list(range(count))  # each target is a class of its own
            targets = Truth(self.targets, shapes, labels, frame, frame_crs(frame, self.crs), "")
            pixels = label_pixels(targets, np.arange(count), count, scene.placement)
            values = values_at(scene, pixels.row, pixels.column, compute, bands)
            scaling, errors = {}, {}
            for band, seen, truth in zip(bands, values.T, known.T):
                valid = ~np.isnan(seen)
                sizes = np.bincount(pixels.label[valid], minlength=count)
                usable = (sizes > 0) & ~np.isnan(truth)
                sums = np.bincount(pixels.label[valid], seen[valid], count)
                means = sums[usable] / sizes[usable]
                scaling[band], errors[band] = _fit_line(band, means, truth[usable])
        return as_fitted(scaling, units=Units.SURFACE, rmse=errors)


def _fit_line(
    band: str, means: np.ndarray, reflectances: np.ndarray
) -> tuple[tuple[float, float], float | None]:
    """Return the (gain, offset) through the targets, and its RMSE if there are more than two."""
    if len(set(means)) >= 2 and np.ptp(reflectances):
        gain, offset = np.polyfit(means, reflectances, 1)
        if gain > 0:
            residuals = gain * means + offset - reflectances
            rmse = float(np.std(residuals)) if len(means) > 2 else None
            return (gain, offset), rmse
    raise InputError(
        f"band '{band}' needs two or more targets on valid pixels, of which the "
        "brighter has the higher reflectance. Add a dark and a bright one."
    )


def _reflectances(frame: Any, band: str) -> np.ndarray:
    column = find_band(band, list(map(str, frame.columns)))
    if column is None or frame[column].dtype.kind not in "fiu":
        raise InputError(
            f"has no numeric field '{band}'. Add one with each target's reflectance in that band."
        )
    values = frame[column].to_numpy(float)
    if (values > MAX_REFLECTANCE).any():
        raise InputError(
            f"'{column}' holds {np.nanmax(values):g}. Give reflectance from 0 to 1, not in percent."
        )
    return np.asarray(values)
