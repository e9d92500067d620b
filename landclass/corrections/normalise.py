"""Relative normalisation: onto a reference scene, through the pixels that did not change."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from landclass._util.settings import Text, Texts
from landclass.corrections.base import LinearCorrection, as_fitted
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning, listing
from landclass.scenes import open_product
from landclass.scenes.probe import probe
from landclass.scenes.scene import Scene, SceneInfo, Selected, Units, find_band
from landclass.scenes.stages import onto, side_by_side

_LEAST_PIXELS = 30
_LEAST_CORRELATION = 0.7


@dataclass(kw_only=True, eq=False)
class Normalise(LinearCorrection):
    name = "normalise"
    file_options = ("reference",)
    mixes_bands = True  # all bands tell which pixels changed
    reference: Text
    #: The reference's own corrections. Default: `toa`, if the scene is in reflectance.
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
            lines, correlations = {}, {}
            for band, x, y in zip(bands, own[same].T, other[same].T):
                lines[band], correlations[band] = _orthogonal_line(x, y)
            if weak := [band for band, r in correlations.items() if r < _LEAST_CORRELATION]:
                raise InputError(
                    "even its least changed pixels do not follow the scene's in "
                    f"{listing(weak)}. "
                    "Check that the two show the same ground with the same bands, or use 'dos1'."
                )
        return as_fitted(
            lines, units=reference.info.units, pixels=int(same.sum()), correlation=correlations
        )

    def _reference(
        self, scene: Scene, bands: list[str], compute: Compute
    ) -> tuple[Scene, list[str]]:
        from landclass.corrections import correct, make_correction

        product = open_product(self.reference)
        names = list(product.layers)
        theirs = [find_band(band, names) for band in bands]
        if not any(theirs) and product.plain and len(names) == len(scene.bands):
            theirs = [names[scene.bands.index(band)] for band in bands]  # named only in the config
        if lacking := [band for band, found in zip(bands, theirs) if found is None]:
            raise InputError(
                f"has no band {listing(lacking)}; it has {listing(names)}. "
                "Give a reference with the scene's bands, or list the shared ones under 'bands'."
            )
        used = [str(band) for band in theirs]
        default = ["toa"] * (scene.info.is_reflectance and product.info.units == Units.DN)
        steps = [
            make_correction(name, None)
            for name in (default if self.corrections is None else self.corrections)
        ]
        return correct(product.scene(used), steps, compute), used


def unchanged(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Which rows of two (pixels, bands) tables did not change, by IR-MAD (Canty and Nielsen)."""
    from scipy.special import chdtrc

    bands = first.shape[1]
    table = np.hstack([first, second])
    table = (table - table.mean(axis=0)) / np.maximum(table.std(axis=0), 1e-30)
    weights, before = np.ones(len(table)), np.zeros(bands)
    for _ in range(50):
        centred = table - np.average(table, 0, weights)
        covariance = (centred.T * weights) @ centred / weights.sum() + 1e-8 * np.eye(2 * bands)
        own, other = (
            np.linalg.inv(np.linalg.cholesky(covariance[part, part]))
            for part in (slice(bands), slice(bands, None))
        )
        left, correlations, right = np.linalg.svd(own @ covariance[:bands, bands:] @ other.T)
        differences = centred[:, :bands] @ own.T @ left - centred[:, bands:] @ other.T @ right.T
        # The floor keeps the weights from closing in on pixels that agree by rounding alone.
        squares = (differences**2 / np.maximum(2 * (1 - correlations), 1e-3)).sum(axis=1)
        weights = chdtrc(bands, squares)
        if np.abs(correlations - before).max() < 1e-3 or weights.sum() < 20 * bands:
            break
        before = correlations
    enough = np.sort(squares)[min(max(len(squares) // 50, _LEAST_PIXELS), len(squares) - 1)]
    return (weights > 0.95) | (squares <= enough)


def _orthogonal_line(x: np.ndarray, y: np.ndarray) -> tuple[tuple[float, float], float]:
    """On standardised values, so that the units of neither matter; and the correlation."""
    if not (x.std() and y.std()):
        return (1, y.mean() - x.mean()), float(x.std() == y.std())
    gain = y.std() / x.std()
    return (gain, y.mean() - gain * x.mean()), float(np.corrcoef(x, y)[0, 1])
