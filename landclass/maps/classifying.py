"""The map that a model makes of a scene, computed window by window."""

from collections.abc import Iterable, Sequence

import numpy as np

from landclass._util.jit import compiled
from landclass.engine.compute import Compute
from landclass.features import outputs_of, planes_of
from landclass.grid import Shape, Window
from landclass.maps.class_map import ClassMap, code_table
from landclass.models.model import Model
from landclass.models.predictor import INDEX, require_able
from landclass.scenes.scene import Scene

#: The rasters that a classifier gives besides the map.
SCORES = "confidence", "probabilities", "distance"
#: The rasters that can be asked for besides the map.
EXTRAS = *SCORES, "features"
#: The plane that counts a series' clear dates. No feature of a user's starts with a space.
CLEAR_PLANE = " clear count"


class Classified(ClassMap):
    """A class map on the scene's own pixels, with any of the `EXTRAS`.

    Parameters
    ----------
    features
        The scene as the model sees it. Bands after the model's own are loaded with them, for a
        reducer to read. The extra raster "clear" needs one that is named `CLEAR_PLANE`.
    """

    def __init__(self, features: Scene, model: Model, extras: Sequence[str] = ()) -> None:
        require_able(model.classifier, model.predictor.spatial, scores_among(extras))
        several = {
            "probabilities": [model.legend.names[at] for at in model.trained],
            "features": outputs_of(model.recipe.features),
        }
        titles = {extra: several.get(extra, [extra]) for extra in extras}
        footprints = [model.footprint] if model.footprint else []
        super().__init__(features, model.legend, footprints, titles)
        self.model = model
        #: For each band after the first, its extra raster and its place there.
        self.origins = {
            extra_band(extra, title): (extra, at)
            for extra in extras
            for at, title in enumerate(titles[extra])
        }
        self.bands = ("class", *self.origins)

    def window_shape(
        self,
        compute: Compute,
        bands: Sequence[str] | None = None,
        extra_bytes: int = 0,
        halo: int = 0,
    ) -> Shape:
        predictor = self.model.predictor
        output_bytes = 3 + 4 * len(self.origins)
        working_bytes = 8 if predictor.spatial.label_reach else 0
        if predictor.keeps_probabilities(self.extras):
            working_bytes += 4 * len(self.model.trained)
        extra_bytes += max(output_bytes, working_bytes)
        return self.source.window_shape(compute, None, extra_bytes, halo + predictor.spatial.reach)

    def weight(self, bands: Sequence[str]) -> int:
        return self.source.weight(self.source.bands)

    def inputs(self, bands: Sequence[str]) -> Sequence[str]:
        return self.source.inputs(self.source.bands)

    def load(self, window: Window, bands: Sequence[str]) -> LabelReader:
        return LabelReader(self, window, bands)


def scores_among(extras: Iterable[str]) -> list[str]:
    """Pick the extra rasters that the classifier has to give."""
    return [extra for extra in extras if extra in SCORES]


def extra_band(extra: str, title: str) -> str:
    """Name the band of a class map that holds one band of an extra raster."""
    return extra if title == extra else f"{extra}: {title}"


class LabelReader:
    """Labels any part of a loaded window. `features` reads the pixels behind the labels."""

    def __init__(self, classified: Classified, window: Window, bands: Sequence[str]) -> None:
        model = classified.model
        self._classified, self._bands = classified, bands
        self._planes = len(planes_of(model.recipe.features))
        self._codes = code_table(model.legend)[model.positions]
        self.features = model.predictor.load(classified.source, window)

    def __call__(self, part: Window) -> np.ndarray:
        classified, origins = self._classified, self._classified.origins
        extras = {origins[band][0] for band in self._bands if band in origins}
        predictor = classified.model.predictor
        out = np.empty((len(self._bands), *part.shape), np.float32)
        found = predictor.label(
            classified.source, self._read_own, part, scores_among(extras), self._room_in(out)
        )
        if "features" in extras:
            found["features"] = self._as_seen(part)
        if "clear" in extras:
            found["clear"] = self._clear_counts(part)
        for plane, band in zip(out, self._bands):
            if band in origins:
                extra, at = origins[band]
                plane[:] = found[extra][at]  # which NumPy skips if it is there already
            else:
                _look_up(self._codes, found[INDEX].ravel(), plane.reshape(-1))
        return out

    def _room_in(self, out: np.ndarray) -> np.ndarray | None:
        """Find the planes of `out` that take the probabilities, if all are read and in order."""
        titles = self._classified.extras.get("probabilities", ())
        wanted, bands = [extra_band("probabilities", title) for title in titles], list(self._bands)
        if not wanted or wanted[0] not in bands:
            return None
        first = bands.index(wanted[0])
        places = slice(first, first + len(wanted))
        return out[places] if bands[places] == wanted else None

    def _clear_counts(self, part: Window) -> np.ndarray:
        """Give the (1, y, x) count of clear dates, from the cells that a series has just kept."""
        source, counts = self._classified.source, np.empty((1, *part.shape), np.float32)
        read = source.load(part, [CLEAR_PLANE])
        for strip in source.strips(part, self._planes):
            counts[:, *strip.within(part)] = read(strip)
        return counts

    def _as_seen(self, part: Window) -> np.ndarray:
        """Give the (features, y, x) values that the classifier gets, after any projection."""
        classified = self._classified
        seen = np.empty((len(classified.extras["features"]), *part.shape), np.float32)
        for strip in classified.source.strips(part, self._planes):
            pixels = classified.model.predictor.features(self._read_own(strip))
            seen[:, *strip.within(part)] = pixels.reshape(-1, *strip.shape)
        return seen

    def _read_own(self, part: Window) -> np.ndarray:
        return self.features(part)[: self._planes]


@compiled
def _look_up(table: np.ndarray, index: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(out)):
        out[at] = table[index[at]]
