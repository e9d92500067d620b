"""Relative normalisation: onto a reference scene, through the pixels that did not change."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from landclass._util.settings import Text, Texts
from landclass.corrections.base import LinearCorrection, as_fitted
from landclass.corrections.calibration import Scale
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning, listing
from landclass.scenes import open_product
from landclass.scenes.probe import probe
from landclass.scenes.scene import Scene, SceneInfo, Selected, TagUse, Units, find_band
from landclass.scenes.stages import onto, side_by_side
lazy from landclass.corrections import correct, make_correction
lazy from landclass.corrections.alteration import fit_alteration

_LEAST_PIXELS = 30
_LEAST_CORRELATION = 0.7
_NO_CHANGE_PROBABILITY = 0.95


@dataclass(kw_only=True, eq=False)
class Normalise(LinearCorrection):
    """Scale each band onto a reference scene, through the pixels that did not change.

    Parameters
    ----------
    reference : str
        A scene of the same ground with the same bands, on any grid.
    corrections : list of str, optional
        The reference's own corrections. The default is `toa`, if the scene holds reflectance and
        the reference holds digital numbers.

    Examples
    --------
    >>> Normalise(reference="june.tif").files()
    ['june.tif']
    """

    name = "normalise"
    file_options = ("reference",)
    mixes_bands = True  # all bands tell which pixels changed
    reference: Text
    corrections: Texts | None = None

    def needless(self, info: SceneInfo) -> str | None:
        return "it has been applied already" if info.has(self.name) else None

    def fit(self, scene: Scene, compute: Compute) -> dict[str, Any]:
        bands = self.chosen(scene)
        with concerning(self.reference):
            reference, theirs = self._reference(scene, bands, compute)
            both = side_by_side(Selected(scene, bands), onto(reference, scene.placement))
            wanted = [*(f"1.{band}" for band in bands), *(f"2.{band}" for band in theirs)]
            own, other = np.hsplit(probe(both, wanted, compute, 8).astype(float), 2)
            if len(own) < _LEAST_PIXELS:
                raise InputError(
                    "shares too few valid pixels with the scene. Choose a clearer reference."
                )
            same = unchanged(own, other)
            scaling, correlations = {}, {}
            for band, x, y in zip(bands, own[same].T, other[same].T):
                scaling[band], correlations[band] = _orthogonal_line(x, y)
            weak = [band for band in bands if correlations[band] < _LEAST_CORRELATION]
            if weak:
                raise InputError(
                    "even its least changed pixels do not follow the scene's in "
                    f"{listing(weak)}. "
                    "Check that the two show the same ground with the same bands. If they show "
                    "different seasons, no correction will do: remove 'normalise' and 'model', and "
                    "train on this scene, or on both with 'scope: batch' under 'training'."
                )
        return as_fitted(
            scaling, units=reference.info.units, pixels=int(same.sum()), correlation=correlations
        )

    def _reference(
        self, scene: Scene, bands: list[str], compute: Compute
    ) -> tuple[Scene, list[str]]:
        """Open and correct the reference, and return it with its names for `bands`."""
        product = open_product(self.reference)
        names = list(product.layers)
        theirs = [find_band(band, names) for band in bands]
        if not any(theirs) and product.plain and len(names) == len(scene.bands):
            theirs = [names[scene.bands.index(band)] for band in bands]  # named only in the config
        lacking = [band for band, found in zip(bands, theirs) if found is None]
        if lacking:
            raise InputError(
                f"has no band {listing(lacking)}; it has {listing(names)}. "
                "Give a reference with the scene's bands, or list the shared ones under 'bands'."
            )
        used = [str(band) for band in theirs]
        specs = self.corrections
        if specs is None:
            needs_toa = scene.info.is_reflectance and product.info.units == Units.DN
            specs = ["toa"] if needs_toa else []
        steps = [make_correction(spec, None) for spec in specs]
        if product.plain:  # its scale tags apply only where the scene's would
            scales = [step for step in steps if isinstance(step, Scale)]
            product.scaling = {
                band: pair
                for band, pair in product.scaling.items()
                if scene.info.tag_use != TagUse.NODATA_ONLY
                and not any(step.replaces_tags(band) for step in scales)
            }
        return correct(product.scene(used), steps, compute), used


def unchanged(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Mark the unchanged rows of two (pixels, bands) tables, by IR-MAD."""
    alteration = fit_alteration(first, second)
    squares = alteration.squares(np.hstack([first, second]).T)
    fewest = max(len(squares) // 50, _LEAST_PIXELS)  # the least changed 2% always count
    limit = np.sort(squares)[min(fewest, len(squares) - 1)]
    return (alteration.no_change_probability(squares) > _NO_CHANGE_PROBABILITY) | (squares <= limit)


def _orthogonal_line(x: np.ndarray, y: np.ndarray) -> tuple[tuple[float, float], float]:
    """Return the (gain, offset) from x to y, which no units affect, and the correlation."""
    if not (x.std() and y.std()):
        return (1, y.mean() - x.mean()), float(x.std() == y.std())
    gain = y.std() / x.std()
    return (gain, y.mean() - gain * x.mean()), float(np.corrcoef(x, y)[0, 1])
